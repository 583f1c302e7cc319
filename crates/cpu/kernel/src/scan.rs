//! The loops of a scan, which stores its accumulators after every iteration.
//!
//! One accumulator would drift, so a long scan that rounds has *levels* of them, like the digits of a counter.
//! The innermost takes in a few elements, is handed to the level above, and starts again. An output is the
//! combination of all the levels. It is still one pass in order, so threads change nothing.
//!
//! ```text
//! total = initial
//! for group in (0..n).step_by(g):
//!     part = neutral
//!     for i in group..group + g:
//!         part = combine(part, x[i])
//!         y[i] = combine(total, part)
//!     total = combine(total, part)
//! ```

use std::ops::Range;

use wootz_ir::Computation;
use wootz_maths::Linkage;
use wootz_plan::{Combine, ExprId, Nest, Reduction, ScalarOp};
use wootz_vir::V;

use crate::arithmetic;
use crate::iteration::{Iteration, Scope};

/// The most iterations that one level takes before it starts again.
const LONGEST_CHAIN: usize = 64;
/// Chains of simple ops that are this short run side by side in the processor, which pays for the levels above.
const OVERLAPPED_CHAINS: [usize; 2] = [8, 16];

/// A loop over `axis`, or over a part of it that the loop outside picks.
#[derive(Clone, Copy)]
struct Level {
    axis: usize,
    stride: usize,
}

/// The accumulators of one level, for each of the nest's scans.
type State<'b> = Vec<V<'b>>;

struct Scan<'s, 'b> {
    scope: &'s Scope<'s, 'b>,
    nest: &'s Nest,
    body: &'s [ExprId],
    lanes: usize,
    levels: Vec<Level>,
    /// What each level but the outermost starts from. Without it, one set of accumulators goes through them all.
    neutral: Option<State<'b>>,
}

/// Runs the loops over `axes` of a nest whose reductions are all running ones.
pub fn run<'b>(
    scope: &Scope<'_, 'b>,
    nest: &Nest,
    body: &[ExprId],
    axes: &[usize],
    counters: &[V<'b>],
    lanes: usize,
) {
    let outside = Iteration::evaluate(scope, counters, lanes, &nest.surroundings());
    let values = |ids: &Vec<ExprId>| Vec::from_iter(ids.iter().map(|&id| outside.value(id).splat(lanes)));
    let initial = Vec::from_iter(nest.reductions.iter().flat_map(|reduction| values(&reduction.initial)));
    let neutral: Option<Vec<_>> =
        nest.reductions.iter().map(|scan| scan.neutral.as_ref().map(values)).collect();

    let extent = |axis: usize| nest.exprs.extents()[axis];
    let iterations = axes.iter().fold(1usize, |iterations, &axis| iterations.saturating_mul(extent(axis)));
    let neutral = neutral.filter(|_| iterations > LONGEST_CHAIN).map(|each| each.concat());
    let is_dear = combiner(&nest.reductions[0])
        .nodes()
        .iter()
        .filter_map(|node| ScalarOp::of(&node.op))
        .any(|op| arithmetic::maths_function(op).is_some());
    let lengths = if is_dear { &[LONGEST_CHAIN][..] } else { &OVERLAPPED_CHAINS };
    let levels = axes.iter().flat_map(|&axis| {
        let strides = if neutral.is_some() { strides(extent(axis), lengths) } else { vec![1] };
        strides.into_iter().map(move |stride| Level { axis, stride })
    });
    let levels = levels.collect();
    Scan { scope, nest, body, lanes, levels, neutral }.level(0, None, counters, &[], &initial);
}

/// The strides of the fewest nested loops that cover `extent` in chains that are short enough, outermost first.
/// The innermost loop has one of `lengths`.
fn strides(extent: usize, lengths: &[usize]) -> Vec<usize> {
    let with_innermost = |&length: &usize| {
        let groups = extent.div_ceil(length);
        let levels = (groups - 1).checked_ilog(LONGEST_CHAIN).map_or(0, |log| log + 1);
        let radix =
            (2..LONGEST_CHAIN).find(|radix| radix.saturating_pow(levels) >= groups).unwrap_or(LONGEST_CHAIN);
        Vec::from_iter((0..levels).rev().map(|level| length * radix.pow(level)).chain([1]))
    };
    lengths.iter().map(with_innermost).min_by_key(Vec::len).expect("there is a length")
}

impl<'b> Scan<'_, 'b> {
    /// Runs the loops from `depth` inwards, over `part` of the axis or else all of it. `above` has the
    /// accumulators of the levels outside. Takes and returns this level's.
    fn level(
        &self,
        depth: usize,
        part: Option<Range<V<'b>>>,
        counters: &[V<'b>],
        above: &[State<'b>],
        state: &[V<'b>],
    ) -> State<'b> {
        let Some(&Level { axis, stride }) = self.levels.get(depth) else {
            return self.iteration(counters, above, state);
        };
        let builder = self.scope.builder;
        let range =
            part.unwrap_or_else(|| builder.index(0)..builder.index(self.nest.exprs.extents()[axis] as i64));
        builder.counted(range.clone(), stride as i64, state, |counter, state| {
            let mut counters = counters.to_vec();
            counters[axis] = counter;
            let part = (stride > 1).then(|| counter..(counter + stride as i64).min(range.end));
            match self.neutral.as_ref().filter(|_| depth + 1 < self.levels.len()) {
                Some(neutral) => {
                    let above = self.with_level(above, state, counter.eq(range.start));
                    let inner = self.level(depth + 1, part, &counters, &above, neutral);
                    self.combine(state, &inner, Linkage::Shared)
                }
                None => self.level(depth + 1, part, &counters, above, state),
            }
        })
    }

    /// `above` and one more level. A combiner of several ops joins them here, and so runs only twice for each element.
    fn with_level(&self, above: &[State<'b>], level: &[V<'b>], is_empty: V<'b>) -> Vec<State<'b>> {
        match above {
            [before] if combiner(&self.nest.reductions[0]).nodes().len() > 1 => {
                // Two identities need not make one: the complex `logaddexp` of two infinities is NaN.
                let joined = || self.combine(before, level, Linkage::Shared);
                vec![self.scope.builder.branch(is_empty, || before.clone(), joined)]
            }
            _ => [above, &[level.to_vec()]].concat(),
        }
    }

    fn iteration(&self, counters: &[V<'b>], above: &[State<'b>], state: &[V<'b>]) -> State<'b> {
        let (reductions, linkage) = (&self.nest.reductions, self.scope.linkage);
        let iteration = Iteration::evaluate(self.scope, counters, self.lanes, self.body);
        let inputs =
            reductions.iter().flat_map(|reduction| &reduction.inputs).map(|&input| iteration.value(input));
        let next = self.combine(state, &Vec::from_iter(inputs), linkage);

        // These are the very roundings by which levels are handed up, so a sum of positive terms never falls.
        let total =
            above.iter().rev().fold(next.clone(), |inner, outer| self.combine(outer, &inner, linkage));
        for (output, value) in self.nest.outputs().zip(total) {
            iteration.store(self.scope.bases[&output.storage], &output.offset, &[value]);
        }
        next
    }

    fn combine(&self, mut earlier: &[V<'b>], mut later: &[V<'b>], linkage: Linkage) -> State<'b> {
        let combined = self.nest.reductions.iter().flat_map(|reduction| {
            let (left, right);
            (left, earlier) = earlier.split_at(reduction.outputs.len());
            (right, later) = later.split_at(reduction.outputs.len());
            arithmetic::call(combiner(reduction), &[left, right].concat(), linkage)
        });
        combined.map(|value| value.splat(self.lanes)).collect()
    }
}

fn combiner(scan: &Reduction) -> &Computation {
    let Combine::Function(function) = &scan.combine else { unreachable!("a scan has a combiner") };
    function
}
