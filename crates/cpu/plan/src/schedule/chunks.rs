//! Cuts a nest into chunks: for the threads, and to keep long sums accurate and in the cache.

use super::model::Model;
use crate::{AxisRole, Expr, ExprId, Schedule};

/// A float accumulator takes no more terms than this, which keeps long sums as accurate as pairwise ones.
const LONGEST_CHAIN: usize = 512;
/// With fewer terms than this, a partial result costs about as much to merge as to make.
const SHORTEST_CHAIN: usize = 16;
/// Sums down the columns of a large matrix take this many rows at a time, to stay within cache and TLB.
const COLUMN_ROWS: usize = 32;
/// Rows that are this many elements apart are not fetched as one stream.
const FAR_ROWS: usize = 256;
/// What it costs to load a scatter's index, check it, and start on its row.
const INDEX_CYCLES: f64 = 6.0;

impl Model<'_> {
    pub fn cut(&self, schedule: &mut Schedule) {
        let wanted = self.machine.chunks(schedule.cycles);
        let [parallel, reduced, ordered] =
            [AxisRole::Parallel, AxisRole::Reduced, AxisRole::Ordered].map(|role| {
                Vec::from_iter(schedule.order.iter().copied().filter(|&axis| self.nest.roles[axis] == role))
            });
        let iterations = |axes: &[usize]| {
            axes.iter().fold(1usize, |n, &axis| n.saturating_mul(self.extent(axis) / schedule.lanes_on(axis)))
        };

        let mut partials = 1;
        if self.may_reorder() {
            let (chain, longest) =
                (iterations(&reduced), self.longest_chain(schedule, reduced.last(), wanted));
            partials =
                chain.div_ceil(longest).max((wanted / iterations(&parallel)).min(chain / SHORTEST_CHAIN));
        }
        let mut shares = wanted.div_ceil(partials.max(1));
        if !ordered.is_empty() && schedule.order.first() != parallel.first() {
            // Every chunk of a scatter goes through all its indices. This many balance that work against the rest.
            let row_cycles = schedule.cycles / iterations(&ordered) as f64;
            shares = wanted.min(1 << ((row_cycles / INDEX_CYCLES).sqrt() as usize).max(1).ilog2());
        }
        self.cut_axes(schedule, &reduced, partials);
        self.cut_axes(schedule, &parallel, shares);
        schedule.is_parallel = wanted > 1 && schedule.chunks() > 1;
    }

    /// The most terms that an accumulator should take, where `innermost` is the last reduced axis.
    fn longest_chain(&self, schedule: &Schedule, innermost: Option<&usize>, chunks: usize) -> usize {
        let exprs = &self.nest.exprs;
        let row_bytes = |&id: &ExprId| {
            let Expr::Load { offset, .. } = &exprs[id] else { return None };
            let stride = exprs.stride(offset, *innermost?)?.unsigned_abs() as usize;
            (stride >= FAR_ROWS).then(|| stride.wrapping_mul(exprs.element(id).bytes()))
        };
        let far_rows = Vec::from_iter(self.body.iter().filter_map(row_bytes));
        let is_long_and_parallel =
            |axis| self.nest.roles[axis] == AxisRole::Parallel && self.extent(axis) > schedule.lanes;
        if chunks > 1 && !far_rows.is_empty() && schedule.vector_axis.is_some_and(is_long_and_parallel) {
            let share_a_set =
                far_rows.iter().any(|bytes| bytes.is_multiple_of(self.machine.cache_way_bytes()));
            return if share_a_set { self.machine.first_cache_ways } else { COLUMN_ROWS };
        }
        let mut accumulators = self.nest.reductions.iter().flat_map(|reduction| &reduction.initial);
        if accumulators.any(|&id| exprs.element(id).is_float()) { LONGEST_CHAIN } else { usize::MAX }
    }

    /// Cuts `axes`, outermost first, into about `pieces` in all.
    fn cut_axes(&self, schedule: &mut Schedule, axes: &[usize], mut pieces: usize) {
        for &axis in axes {
            let iterations = self.extent(axis) / schedule.lanes_on(axis);
            let length = iterations.div_ceil(pieces.clamp(1, iterations));
            schedule.chunk_extents[axis] = length * schedule.lanes_on(axis);
            schedule.cuts[axis] = iterations.div_ceil(length);
            pieces = if length == 1 { pieces.div_ceil(iterations) } else { 1 };
        }
    }
}
