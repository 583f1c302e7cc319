//! Chooses a nest's loop order, vector axis and width, and how it is cut into chunks. All of it depends
//! on shapes and the target alone, so results do not depend on the number of threads.

use wootz_ir::{ElementType, Function, Node};
use wootz_vir::Machine;

use crate::setting::Setting;
use crate::{Access, AxisSet, Combine, Expr, ExprId, InRun, Index, Nest, Reduction, Role, Runs, ScalarOp};

/// Less work than this, in instructions, does not pay for a fork and a join.
const CHUNK_WORK: f64 = 30_000.0;
/// From this much work in a whole run, a longer loop body is worth its compile time.
const HOT_WORK: f64 = 500_000.0;
/// From this much, so is a body that keeps four chains of dependent operations in flight.
const VERY_HOT_WORK: f64 = 2_000_000.0;
const MAX_CHUNKS: usize = 64;
/// A float accumulator takes no more steps than this, which keeps long sums as accurate as pairwise ones.
const MAX_CHAIN: usize = 512;
/// Sums down the columns of a large matrix take this many rows at a time, to stay within cache and TLB.
const COLUMN_ROWS: usize = 32;
/// Rows that lie a multiple of this apart fall in one set of the first-level cache, which holds only so many.
const CACHE_WAY_BYTES: usize = 4096;
const CACHE_WAYS: usize = 8;

#[derive(Clone, Debug)]
pub struct Schedule {
    /// The axes that have more than one step, outermost first. Folded ones are last.
    pub order: Vec<usize>,
    pub vector_axis: Option<usize>,
    /// It may span several registers, which is how loops are unrolled.
    pub lanes: usize,
    /// For each axis, how much of it one chunk does. On the vector axis that is whole vectors, and the
    /// last chunk also does the lanes left over.
    pub tiles: Vec<usize>,
    /// For each axis, into how many tiles it is cut.
    pub parts: Vec<usize>,
    /// Whether the chunks are worth sharing among threads.
    pub is_parallel: bool,
    /// About how many instructions the nest runs.
    pub work: f64,
    /// Whether the vectors are full, and are loaded and stored as they lie in memory.
    pub(crate) is_contiguous: bool,
}

impl Schedule {
    pub(crate) fn new(nest: &Nest, Setting { machine, repeats, .. }: Setting) -> Self {
        let body = nest.body();
        let model = Model { nest, runs: Runs::of(nest, &body), body, machine };
        let vectorised = (0..nest.roles.len()).rev().filter(|&axis| model.can_vectorise(axis)).map(Some);
        let candidates = vectorised.chain([None]).map(|axis| model.candidate(axis));
        let mut best =
            candidates.min_by(|a, b| a.work.total_cmp(&b.work)).expect("scalar code is a candidate");
        model.unroll(&mut best, repeats);
        model.cut(&mut best);
        best
    }

    pub fn chunks(&self) -> usize {
        self.parts.iter().product()
    }

    /// How many partial results each reduction leaves.
    pub fn partials(&self, nest: &Nest) -> usize {
        self.parts.iter().zip(&nest.roles).filter(|pair| *pair.1 == Role::Folded).map(|pair| pair.0).product()
    }

    /// How far one step of `axis` goes.
    pub fn step(&self, axis: usize) -> usize {
        if self.vector_axis == Some(axis) { self.lanes } else { 1 }
    }
}

/// What the elementary functions in a combiner cost.
fn maths_cost(combiner: &Function) -> f64 {
    let cost = |node: &Node| Some(ScalarOp::of(&node.op)?.cost(combiner.ty(node.results[0]).element));
    combiner.nodes().iter().filter_map(cost).filter(|&cost| cost > 8).sum::<usize>() as f64
}

struct Model<'n> {
    nest: &'n Nest,
    body: Vec<ExprId>,
    runs: Runs,
    machine: Machine,
}

impl Model<'_> {
    fn extent(&self, axis: usize) -> usize {
        self.nest.exprs.extents()[axis]
    }

    fn may_reorder(&self) -> bool {
        self.nest.reductions.iter().all(|reduction| reduction.merge.is_some())
    }

    fn can_vectorise(&self, axis: usize) -> bool {
        let guards_agree = self.nest.guard.is_none_or(|guard| !self.varies(guard, axis));
        let role = self.nest.roles[axis];
        self.extent(axis) > 1
            && guards_agree
            && (role == Role::Parallel || role == Role::Folded && self.may_reorder())
    }

    fn varies(&self, id: ExprId, axis: usize) -> bool {
        self.nest.exprs.axes(id) >> axis & 1 == 1
    }

    fn loads(&self) -> impl Iterator<Item = &Index> {
        self.body.iter().filter_map(|&id| {
            if let Expr::Load { offset, .. } = &self.nest.exprs[id] { Some(offset) } else { None }
        })
    }

    /// How many of the commonest elements along `axis` fill a register.
    fn register_lanes(&self, axis: usize) -> usize {
        let mut counts = [0usize; 9];
        let stored = self.nest.stores.iter().map(|store| store.value);
        for id in self.body.iter().copied().filter(|&id| self.varies(id, axis)).chain(stored) {
            let is_mask = self.nest.exprs.element(id) == ElementType::Bool
                && !matches!(self.nest.exprs[id], Expr::Load { .. });
            counts[self.nest.exprs.element(id).bytes()] += usize::from(!is_mask);
        }
        let commonest = [1, 2, 8, 4].into_iter().max_by_key(|&bytes| counts[bytes]).unwrap_or(4);
        let widest = [8, 4, 2].into_iter().find(|&bytes| counts[bytes] > 0).unwrap_or(1);
        self.machine.vector_bytes / commonest.max(widest / 2)
    }

    fn candidate(&self, vector_axis: Option<usize>) -> Schedule {
        let roles = &self.nest.roles;
        let mut order: Vec<_> = (0..roles.len()).filter(|&axis| self.extent(axis) > 1).collect();
        let innermost = vector_axis.and_then(|axis| {
            if roles[axis] == Role::Folded { Some(axis) } else { self.transposed_axis(axis) }
        });
        order.sort_by_key(|&axis| (roles[axis] == Role::Folded, Some(axis) == innermost));
        let lanes = vector_axis.map_or(1, |axis| self.register_lanes(axis).min(self.extent(axis)));
        let (tiles, parts) = (self.nest.exprs.extents().to_vec(), vec![1; roles.len()]);
        let mut schedule = Schedule {
            order,
            vector_axis,
            lanes,
            tiles,
            parts,
            is_parallel: false,
            work: 0.0,
            is_contiguous: false,
        };
        schedule.work = self.work(&schedule);
        schedule.is_contiguous = vector_axis.is_some_and(|axis| self.extent(axis) >= 2 * lanes)
            && self.accesses(&schedule).all(|access| access.cost(lanes) <= 1.0);
        schedule
    }

    /// The axis to run innermost where the vector axis is `axis`, if some accesses jump about on that.
    /// Along the axis on which those are contiguous, their cache lines are used whole; along `axis`
    /// itself, the others are streams.
    fn transposed_axis(&self, axis: usize) -> Option<usize> {
        let exprs = &self.nest.exprs;
        let offsets = self.loads().chain(self.nest.stores.iter().map(|store| &store.offset));
        let (jumping, streams): (Vec<_>, Vec<_>) = offsets
            .filter(|offset| exprs.stride(offset, axis) != Some(0))
            .partition(|offset| exprs.stride(offset, axis).is_some_and(|stride| stride.abs() >= 64));
        let contiguous = |offset: &&Index| {
            let is_parallel = |&other: &usize| self.nest.roles[other] == Role::Parallel;
            (0..self.nest.roles.len())
                .filter(is_parallel)
                .find(|&other| exprs.stride(offset, other) == Some(1))
        };
        let other = jumping.iter().find_map(contiguous)?;
        Some(if streams.len() > 4 * jumping.len() { axis } else { other })
    }

    fn stride(&self, schedule: &Schedule, offset: &Index) -> Option<i64> {
        schedule.vector_axis.map_or(Some(0), |axis| self.nest.exprs.stride(offset, axis))
    }

    fn load(&self, schedule: &Schedule, id: ExprId) -> Option<Access> {
        let Expr::Load { offset, .. } = &self.nest.exprs[id] else { return None };
        let bytes = self.nest.exprs.element(id).bytes();
        Some(Access::of_load(self.stride(schedule, offset), self.runs.of_load(id), bytes, schedule.lanes))
    }

    /// One for each store.
    fn stores(&self, schedule: &Schedule) -> impl Iterator<Item = Access> {
        self.runs.stores.iter().flat_map(move |run| {
            let (store, place) = (&self.nest.stores[run[0]], InRun { position: 0, length: run.len() });
            let bytes = self.nest.exprs.element(store.value).bytes();
            let access = Access::of_store(self.stride(schedule, &store.offset), place, bytes, schedule.lanes);
            std::iter::repeat_n(access, run.len())
        })
    }

    fn accesses(&self, schedule: &Schedule) -> impl Iterator<Item = Access> {
        self.body.iter().filter_map(|&id| self.load(schedule, id)).chain(self.stores(schedule))
    }

    fn work(&self, schedule: &Schedule) -> f64 {
        let Nest { exprs, reductions, roles, .. } = self.nest;
        // Whatever does not depend on the inner loops is hoisted out of them.
        let runs = |axes: AxisSet| {
            let depth =
                schedule.order.iter().rposition(|axis| axes >> axis & 1 == 1).map_or(0, |depth| depth + 1);
            schedule.order[..depth]
                .iter()
                .map(|&axis| self.extent(axis).div_ceil(schedule.step(axis)) as f64)
                .product::<f64>()
        };
        let lanes = schedule.lanes as f64;
        let store_cost = |access: Access| access.cost(schedule.lanes) + 0.5;
        let cost = |id: ExprId| match &exprs[id] {
            Expr::Constant(_) | Expr::Register { .. } => 0.0,
            Expr::Load { .. } => self.load(schedule, id).map_or(0.0, |access| access.cost(schedule.lanes)),
            Expr::Apply(op, _) => op.cost(exprs.element(id)) as f64,
            Expr::Position(_) | Expr::Within { .. } | Expr::Clamp { .. } => 2.0,
            Expr::Quotient(..) | Expr::Remainder(..)
                if schedule.vector_axis.is_some_and(|axis| self.varies(id, axis)) =>
            {
                5.0 * lanes
            }
            Expr::Quotient(..) | Expr::Remainder(..) => 3.0,
        };

        let steps = runs(AxisSet::MAX);
        let results = runs(
            (0..roles.len())
                .filter(|&axis| roles[axis] != Role::Folded)
                .fold(0, |axes, axis| axes | 1 << axis),
        );
        let folds_lanes = schedule.vector_axis.is_some_and(|axis| roles[axis] == Role::Folded);
        let mut work =
            steps + results + self.body.iter().map(|&id| cost(id) * runs(exprs.axes(id))).sum::<f64>();
        work += self.stores(schedule).map(store_cost).sum::<f64>() * steps;
        for reduction in reductions {
            let combine = if let Combine::Function(function) = &reduction.combine {
                function.nodes().len() as f64 + maths_cost(function)
            } else {
                1.0
            };
            let strides = reduction.outputs.iter().map(|output| self.stride(schedule, &output.offset));
            let stored: f64 = strides
                .map(|stride| store_cost(Access::of_store(stride, InRun::ALONE, 1, schedule.lanes)))
                .sum();
            work += combine * steps + stored * if reduction.running { steps } else { results };
            work += if folds_lanes { (combine + 2.0) * lanes.log2() * results } else { 0.0 };
        }
        work
    }

    /// Widens the vectors, so that more independent operations are in flight.
    fn unroll(&self, schedule: &mut Schedule, repeats: u64) {
        let Some(axis) = schedule.vector_axis else { return };
        let steps: f64 = schedule
            .order
            .iter()
            .map(|&axis| self.extent(axis).div_ceil(schedule.step(axis)) as f64)
            .product();
        let (per_step, accumulators) = (schedule.work / steps, self.nest.outputs().count());
        let held = self
            .body
            .iter()
            .filter(|&&id| self.varies(id, axis) && self.nest.exprs.axes(id).count_ones() == 1)
            .count();
        let hoists_vectors = schedule.order.last() != Some(&axis) && held > 4;
        let transposes = self
            .accesses(schedule)
            .any(|access| matches!(access, Access::Transposed { .. } | Access::ByLane));
        let whole_run = schedule.work * repeats as f64;
        let waits_on_maths =
            |reduction: &Reduction| matches!(&reduction.combine, Combine::Function(f) if maths_cost(f) > 0.0);
        let mut factor = match accumulators {
            1 if whole_run > HOT_WORK && self.nest.reductions.iter().any(waits_on_maths) => 2,
            _ if hoists_vectors || self.combines_masks(axis) || transposes => 1,
            1 | 2 if per_step < 12.0 => 4,
            0..=2 if whole_run > VERY_HOT_WORK && (24.0..250.0).contains(&per_step) => 4,
            0..=4 if per_step < 12.0 || whole_run > HOT_WORK && per_step < 500.0 => 2,
            _ => 1,
        };
        // What is left over is a second copy of the loop's body, and for a short axis much of its time.
        let suits = |lanes: usize| self.extent(axis).is_multiple_of(lanes) || self.extent(axis) >= 4 * lanes;
        while factor > 1 && !(suits(schedule.lanes * factor) && schedule.lanes * factor <= 64) {
            factor /= 2;
        }
        schedule.lanes *= factor;
    }

    /// Logic on masks that span several registers packs and unpacks them, which costs more than
    /// unrolling gains.
    fn combines_masks(&self, axis: usize) -> bool {
        let is_logic = |id: &ExprId| {
            matches!(self.nest.exprs[*id], Expr::Apply(ScalarOp::Binary(_), _))
                && self.nest.exprs.element(*id) == ElementType::Bool
        };
        let chooses = |reduction: &Reduction| matches!(&reduction.combine, Combine::Function(f) if f.nodes().len() > 2 * f.results().len());
        8 * self.body.iter().filter(|id| is_logic(id) && self.varies(**id, axis)).count() > self.body.len()
            || self.nest.reductions.iter().any(chooses)
    }

    fn cut(&self, schedule: &mut Schedule) {
        let wanted = ((schedule.work / CHUNK_WORK) as usize).clamp(1, MAX_CHUNKS);
        let wanted = 1 << wanted.ilog2();
        let with_role = |role| {
            schedule.order.iter().copied().filter(|&axis| self.nest.roles[axis] == role).collect::<Vec<_>>()
        };
        let (parallel, folded) = (with_role(Role::Parallel), with_role(Role::Folded));
        let steps = |axes: &[usize]| {
            axes.iter().fold(1usize, |n, &axis| n.saturating_mul(self.extent(axis) / schedule.step(axis)))
        };

        let mut partials = 1;
        if self.may_reorder() {
            let (chain, independent) = (steps(&folded), steps(&parallel));
            let is_float = |&id: &ExprId| self.nest.exprs.element(id).is_float();
            let sums_floats =
                self.nest.reductions.iter().any(|reduction| reduction.initial.iter().any(is_float));
            let row_bytes = |&id: &ExprId| {
                let Expr::Load { offset, .. } = &self.nest.exprs[id] else { return None };
                let stride = self.nest.exprs.stride(offset, *folded.last()?)?.unsigned_abs() as usize;
                (stride >= 256).then(|| stride.wrapping_mul(self.nest.exprs.element(id).bytes()))
            };
            let far_rows = Vec::from_iter(self.body.iter().filter_map(row_bytes));
            let walks_columns = schedule.vector_axis.is_some_and(|axis| {
                parallel.contains(&axis)
                    && self.extent(axis) > schedule.lanes
                    && wanted > 1
                    && !far_rows.is_empty()
            });
            let longest = if walks_columns {
                if far_rows.iter().any(|bytes| bytes.is_multiple_of(CACHE_WAY_BYTES)) {
                    CACHE_WAYS
                } else {
                    COLUMN_ROWS
                }
            } else if sums_floats {
                MAX_CHAIN
            } else {
                usize::MAX
            };
            partials = chain.div_ceil(longest).max((wanted / independent).min(chain / 16));
        }
        // Every chunk of a scatter goes through all its indices, so a few wide ones are best.
        let scatters = !with_role(Role::Ordered).is_empty() && schedule.order.first() != parallel.first();
        let wanted_parallel = if scatters { wanted.min(2) } else { wanted.div_ceil(partials.max(1)) };
        self.cut_axes(schedule, &folded, partials);
        self.cut_axes(schedule, &parallel, wanted_parallel);
        schedule.is_parallel = wanted > 1 && schedule.chunks() > 1;
    }

    /// Cuts `axes`, outermost first, into about `parts` tiles in all.
    fn cut_axes(&self, schedule: &mut Schedule, axes: &[usize], mut parts: usize) {
        for &axis in axes {
            let steps = self.extent(axis) / schedule.step(axis);
            let tile = steps.div_ceil(parts.clamp(1, steps));
            (schedule.tiles[axis], schedule.parts[axis]) = (tile * schedule.step(axis), steps.div_ceil(tile));
            parts = if tile == 1 { parts.div_ceil(steps) } else { 1 };
        }
    }
}
