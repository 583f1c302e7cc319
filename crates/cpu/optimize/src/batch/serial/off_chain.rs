//! Takes out of a serial loop the work that no later trip waits for, and puts its trips in lanes.
//!
//! ```text
//! for t:                                      batch: noise[t] = normal(keys[t])
//!     x = a * x + normal(keys[t])       →     for t: x = a * x + noise[t]; saved[t] = x
//!     total += log(x)                         batch: terms[t] = log(saved[t])
//!                                             for t: total += terms[t]
//! ```
//!
//! A long loop does this for one strip of trips after another, so that what is saved stays in the cache.

use std::collections::BTreeSet;

use wootz_ir::{Builder, Computation, ElementType, Op, Result, Tensor, TensorType, Value, repeat};
use wootz_machine::Cycles;

use super::chain::Chain;
use super::even_length;
use super::stages::{Division, Stage, in_turn, saved_bytes};
use super::sweep::{Operands, Sweep};
use crate::batch::Batcher;
use crate::batch::copier::is_free;

/// The stages must be expected to take no more than this part of the time, since they take longer to compile.
const WORTHWHILE: f64 = 0.75;
/// What one more loop adds to each trip.
const STAGE_CYCLES: Cycles = 1.0;
/// With fewer trips than so many vectors, the stages mostly start and end.
const FEWEST_VECTORS: usize = 8;

impl Batcher<'_> {
    /// A [function](Sweep::function) that does the sweep in stages, if that is quicker.
    pub(super) fn in_stages(&mut self, whole: &Sweep, chain: &Chain) -> Result<Option<Computation>> {
        let (shortest, machine) = (FEWEST_VECTORS * chain.lanes, self.options.machine);
        let Some(stages) = (whole.trips >= shortest).then(|| best_stages(whole, chain)).flatten() else {
            return Ok(None);
        };
        let longest = (machine.cached_bytes() / saved_bytes(&stages, whole).max(1)).max(2 * shortest);
        let strip = whole.of_length(if whole.trips <= longest {
            whole.trips
        } else {
            even_length(whole.trips, longest / 2..=longest)
        });

        let mut parts = Vec::new();
        for stage in &stages {
            let sweep = stage.sweep(&strip)?;
            let mut batch = None;
            if sweep.carried == 0 {
                let position = || vec![TensorType::scalar(ElementType::I64)];
                let row = Builder::try_function(
                    "row",
                    &[position(), sweep.operand_types(), position()].concat(),
                    |_, x| sweep.at(x[0], x[x.len() - 1], &sweep.operands(&x[1..x.len() - 1])),
                )?;
                let Some(found) = self.trips_in_lanes(&row, strip.trips, &sweep.outputs)? else {
                    return Ok(None);
                };
                batch = Some(Op::Batch(Box::new(found)));
            }
            parts.push(Part { sweep, batch });
        }
        let staged = Staged { stages, parts };
        whole.function(|builder, operands| staged.in_strips(builder, whole, strip.trips, operands)).map(Some)
    }
}

struct Staged {
    stages: Vec<Stage>,
    parts: Vec<Part>,
}

/// A stage for one strip.
struct Part {
    sweep: Sweep,
    /// If it carries nothing. It takes the position of the first row, and then the sweep's operands.
    batch: Option<Op>,
}

impl Staged {
    fn strip<'b>(&self, first: Tensor<'b>, operands: &Operands<Tensor<'b>>) -> Result<Vec<Tensor<'b>>> {
        in_turn(&self.stages, operands, |number, operands| match &self.parts[number] {
            Part { batch: Some(op), .. } => {
                first.builder().apply_many(op.clone(), &[vec![first], operands.all()].concat())
            }
            Part { sweep, .. } => sweep.run(first, operands),
        })
    }

    fn in_strips<'b>(
        &self,
        builder: &'b Builder,
        whole: &Sweep,
        length: usize,
        mut operands: Operands<Tensor<'b>>,
    ) -> Result<Vec<Tensor<'b>>> {
        let (zero, strips) = (builder.zero(ElementType::I64), whole.trips / length);
        if length == whole.trips {
            return self.strip(zero, &operands);
        }
        let state = [operands.carried.clone(), whole.blank_outputs(builder)].concat();
        let fixed = [&operands.inputs[..], &operands.invariants].concat();
        let mut state =
            repeat(builder.range(ElementType::I64, strips), &state, &fixed, |strip, state, fixed| {
                let done = strip * length as i64;
                let first = if whole.is_reversed { -done + (whole.trips - length) as i64 } else { done };
                let mut operands = whole.operands(&[&state[..whole.carried], fixed].concat());
                operands
                    .inputs
                    .iter_mut()
                    .zip(&whole.inputs)
                    .for_each(|(input, &axis)| *input = input.read_range(axis, first, length));
                let mut next = self.strip(first, &operands)?;
                for (at, &axis) in (whole.carried..).zip(&whole.outputs) {
                    next[at] = state[at].write_range(axis, first, next[at]);
                }
                Ok(next)
            })?;
        let outputs = state.split_off(whole.carried);
        operands.carried = state;
        let [done, all] = [strips * length, whole.trips].map(|trips| builder.index(ElementType::I64, trips));
        whole.run_trips(done..all, zero, &operands, &outputs)
    }
}

/// Starts with a stage for all the work that could be in lanes, and drops each that does not pay.
fn best_stages(whole: &Sweep, chain: &Chain) -> Option<Vec<Stage>> {
    let levels = Levels::of(whole, chain);
    let cheapest = |kept: &BTreeSet<usize>| {
        let costed = |remakes| {
            let stages = levels.division(kept, remakes).stages(whole);
            (stages.iter().map(|stage| cycles(stage, whole, chain)).sum::<Cycles>(), stages)
        };
        [false, true].map(costed).into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are two")
    };
    let mut kept = BTreeSet::from_iter(levels.nodes.iter().flatten().copied().filter(|level| level % 2 == 0));
    let (mut least, mut stages) = cheapest(&kept);
    for level in kept.clone() {
        kept.remove(&level);
        match cheapest(&kept) {
            (without, fewer) if without <= least => (least, stages) = (without, fewer),
            _ => _ = kept.insert(level),
        }
    }
    let (plain, _) = cheapest(&BTreeSet::new());
    (least < WORTHWHILE * plain).then_some(stages)
}

fn cycles(stage: &Stage, whole: &Sweep, chain: &Chain) -> Cycles {
    let inputs = stage.inputs.iter().map(|at| whole.step.parameters()[1 + whole.carried + at]);
    let outputs = stage.outputs.iter().map(|at| whole.step.results()[whole.carried + at]);
    let moved = Vec::from_iter(inputs.chain(outputs).chain(stage.loaded.iter().chain(&stage.saved).copied()));
    let each = if stage.carried.is_empty() { Chain::lanes_cycles } else { Chain::serial_cycles };
    STAGE_CYCLES + each(chain, &stage.nodes, &moved)
}

/// An order for the parts of a step, in which chains have odd levels and all else even ones.
struct Levels {
    /// `None` for those that cost nothing.
    nodes: Vec<Option<usize>>,
    carried: Vec<usize>,
    outputs: usize,
    /// That of the outputs.
    last: usize,
}

impl Levels {
    fn of(whole: &Sweep, chain: &Chain) -> Self {
        let step = &whole.step;
        let slots = Vec::from_iter(step.parameters()[1..].iter().zip(&step.results()[..whole.carried]));
        let mut earliest = vec![0usize; step.value_count()];
        let mut is_settled = false;
        while !is_settled {
            for node in step.nodes() {
                let ready = node.operands.iter().map(|operand| earliest[operand.index()]).max().unwrap_or(0);
                let level = match &node.op {
                    op if is_free(op) => ready,
                    _ if chain.has(node) => ready | 1,
                    _ => ready.next_multiple_of(2),
                };
                node.results.iter().for_each(|result| earliest[result.index()] = level);
            }
            is_settled = true;
            for (old, new) in &slots {
                let level = earliest[new.index()] | 1;
                is_settled &= std::mem::replace(&mut earliest[old.index()], level) == level;
            }
        }
        let carried = Vec::from_iter(slots.iter().map(|(old, _)| earliest[old.index()]));
        let last = carried.iter().max().map_or(0, |level| level + 1);

        // What follows from a chain waits as long as it can, so that it gathers in few levels.
        let (mut latest, mut nodes) = (vec![last; step.value_count()], vec![None; step.nodes().len()]);
        let needed_by = |latest: &mut [usize], value: &Value, level: usize| {
            latest[value.index()] = latest[value.index()].min(level)
        };
        slots.iter().zip(&carried).for_each(|((_, new), &level)| needed_by(&mut latest, new, level));
        for (position, node) in step.nodes().iter().enumerate().rev() {
            let needed = node.results.iter().map(|result| latest[result.index()]).min().unwrap_or(last);
            let ready = node.results.first().map_or(last, |result| earliest[result.index()]);
            let is_early = chain.has(node) || ready == 0 && chain.is_carried_on(node);
            nodes[position] = (!is_free(&node.op)).then_some(if is_early { ready } else { needed & !1 });
            node.operands.iter().for_each(|x| needed_by(&mut latest, x, nodes[position].unwrap_or(needed)));
        }
        Self { nodes, carried, outputs: whole.outputs.len(), last }
    }

    /// Each of the even levels that are `kept` is a stage, and all that lies between two of them is one.
    fn division(&self, kept: &BTreeSet<usize>, remakes: bool) -> Division {
        let stage = |&level: &usize| 2 * kept.range(..level).count() + usize::from(kept.contains(&level));
        Division {
            nodes: self.nodes.iter().map(|level| level.as_ref().map(stage)).collect(),
            carried: self.carried.iter().map(stage).collect(),
            outputs: vec![stage(&self.last); self.outputs],
            remakes: (0..=2 * kept.len()).map(|stage| remakes && stage % 2 == 1).collect(),
        }
    }
}
