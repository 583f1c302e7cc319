//! Writes several iterations of a nest's parallel axes out as one.
//!
//! ```text
//! for p in 0..n, k in 0..3:                   for p in 0..n:
//!     y[p, k] = x[p, k] * w[k]          →         y[p, 0] = x[p, 0] * w[0]
//!                                                 y[p, 1] = x[p, 1] * w[1]
//!                                                 y[p, 2] = x[p, 2] * w[2]
//! ```
//!
//! That turns short rows into straight-line code with a long axis in the lanes, turns the strided
//! accesses of a transposition into runs, and lets neighbouring sums share their loads.

use wootz_vir::{Cycles, Machine};

use crate::expr::all_positions;
use crate::setting::Setting;
use crate::{Atom, AxisRole, Exprs, Index, Nest, Output, Reduction, Schedule, Store};

/// What unrolling must save in a whole run to be worth its compile time.
const LEAST_SAVING: Cycles = 20_000.0;
/// The share of a nest's work that may remain.
const GREATEST_SHARE: f64 = 0.75;
const MOST_ITERATIONS: usize = 36;
const MOST_EXPRESSIONS: usize = 1200;
const MOST_ACCUMULATORS: usize = 9;

/// How many iterations of each axis become one.
type Factors = Vec<usize>;

pub(crate) struct Unrolled {
    pub nest: Nest,
    pub schedule: Schedule,
    /// Whether the last iteration of an axis is moved back to end with it, so that it repeats some work.
    pub overlaps: bool,
}

/// The quickest unrolling of `nest`, if any is much quicker than `plain`.
pub(crate) fn best(nest: &Nest, plain: &Schedule, setting: Setting, may_overlap: bool) -> Option<Unrolled> {
    let bound = (plain.cycles * GREATEST_SHARE).min(plain.cycles - LEAST_SAVING / setting.repeats as f64);
    let is_settled = plain.is_contiguous && nest.reductions.is_empty();
    if bound <= 0.0 || is_settled || nest.guard.is_some() || nest.roles.contains(&AxisRole::Ordered) {
        return None;
    }
    let extents = nest.exprs.extents();
    let attempt = |factors: Factors| {
        let iterations: usize = factors.iter().product();
        let overlaps = factors.iter().zip(extents).any(|(factor, extent)| extent % factor != 0);
        if overlaps && !may_overlap || iterations * nest.outputs().count() > MOST_ACCUMULATORS {
            return None;
        }
        let nest = unrolled(nest, &factors)?;
        let schedule = Schedule::new(&nest, setting);
        // Partial results are kept for one reduction at a time, and these share their outputs.
        (schedule.cycles < bound && schedule.partials(&nest) == 1).then_some(Unrolled {
            nest,
            schedule,
            overlaps,
        })
    };
    candidates(nest, setting.machine)
        .into_iter()
        .filter_map(attempt)
        .min_by(|a, b| a.schedule.cycles.total_cmp(&b.schedule.cycles))
}

fn candidates(nest: &Nest, machine: Machine) -> Vec<Factors> {
    let extents = nest.exprs.extents();
    let is_free = |&axis: &usize| nest.roles[axis] == AxisRole::Parallel && extents[axis] > 1;
    let axes = Vec::from_iter((0..extents.len()).rev().filter(is_free));
    let mut candidates = Vec::new();

    let mut innermost = vec![1; extents.len()];
    for &axis in &axes {
        innermost[axis] = extents[axis];
        if innermost.iter().fold(1usize, |iterations, &factor| iterations.saturating_mul(factor))
            > MOST_ITERATIONS
        {
            break;
        }
        candidates.push(innermost.clone());
    }

    // A transposition is quickest when it moves whole cache lines.
    let line =
        nest.stores.first().map_or(1, |store| machine.line_bytes / nest.exprs.element(store.value).bytes());
    let tile = if nest.reductions.is_empty() && nest.body().len() <= 6 { line.min(16) } else { 4 };
    for &axis in axes.iter().take(4) {
        let mut factors = vec![1; extents.len()];
        factors[axis] = if extents[axis] < 2 * tile { extents[axis] } else { tile };
        if !candidates.contains(&factors) {
            candidates.push(factors);
        }
    }
    candidates
}

/// `None` if the code would be too long.
fn unrolled(nest: &Nest, factors: &[usize]) -> Option<Nest> {
    let (old, evaluated) = (&nest.exprs, nest.evaluated());
    let mut exprs = Exprs::new(old.extents().iter().zip(factors).map(|(e, &f)| e.div_ceil(f)).collect());
    let first = |(axis, (&extent, &factor)): (usize, (&usize, &usize))| {
        if extent == factor {
            return Index::default();
        }
        let start =
            exprs.position(&Index::from(Atom::Axis(axis)) * factor as i64, wootz_ir::ElementType::I64);
        exprs.clamp(start, 0, (extent - factor) as i64)
    };
    let firsts: Vec<_> = old.extents().iter().zip(factors).enumerate().map(first).collect();

    let (mut stores, mut reductions) = (Vec::new(), Vec::new());
    for within in all_positions(factors) {
        let at = Vec::from_iter(firsts.iter().zip(within).map(|(first, within)| first.clone() + within));
        let copies = exprs.substitute(old, &evaluated, at);
        if exprs.count() > MOST_EXPRESSIONS {
            return None;
        }
        stores.extend(nest.stores.iter().map(|store| Store {
            offset: copies.index(&store.offset),
            value: copies.expr(store.value),
            ..*store
        }));
        let all = |ids: &Vec<_>| ids.iter().map(|&id| copies.expr(id)).collect();
        let output = |output: &Output| Output { offset: copies.index(&output.offset), ..*output };
        reductions.extend(nest.reductions.iter().map(|reduction| Reduction {
            combine: reduction.combine.clone(),
            inputs: all(&reduction.inputs),
            initial: all(&reduction.initial),
            neutral: reduction.neutral.as_ref().map(all),
            merge: reduction.merge.clone(),
            outputs: reduction.outputs.iter().map(output).collect(),
            running: reduction.running,
        }));
    }
    Some(Nest { exprs, roles: nest.roles.clone(), guard: None, stores, reductions })
}
