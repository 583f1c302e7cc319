//! Finds the loop state in which a scan stacks its outputs, whose first value nobody sees.

use crate::{BinaryOp, Definition, Function, Node, Op, Value};

use super::Range;
use super::{Loop, constant};

/// The parts of the state that `node`, a `While` of `function`, never reads, and writes whole a row at a time.
pub fn stacked_outputs(function: &Function, node: &Node) -> Vec<usize> {
    let Some(known) = Loop::of(function, &node.op, node.operands.iter().copied()) else { return Vec::new() };
    let Loop { condition, body, .. } = known;
    let Some(trips) = known.trip_count() else { return Vec::new() };
    let [tested, used] = [condition, body].map(use_counts);

    let is_stacked = |&slot: &usize| {
        let (old, new) = (body.parameters()[slot], body.results()[slot]);
        let Some(update) = body.producer(new).filter(|update| update.op == Op::DynamicUpdateSlice) else {
            return false;
        };
        let [whole, row] = [old, update.operands[1]].map(|value| &body.ty(value).dims);
        // On an axis that the row fills, any start is clamped to 0.
        let partial = Vec::from_iter((0..whole.len()).filter(|&axis| row[axis] != whole[axis]));
        update.operands[0] == old
            && (tested[condition.parameters()[slot].index()], used[old.index()], used[new.index()])
                == (0, 1, 1)
            && matches!(partial[..], [axis] if row[axis] == 1
                && visited(&known, update.operands[2 + axis], trips)
                    .is_some_and(|rows| rows.contains(Range { min: 0, max: whole[axis] as i128 - 1 })))
    };
    (0..node.results.len()).filter(is_stacked).collect()
}

fn use_counts(function: &Function) -> Vec<usize> {
    let mut counts = vec![0; function.value_count()];
    let operands = function.nodes().iter().flat_map(|node| &node.operands);
    operands.chain(function.results()).for_each(|value| counts[value.index()] += 1);
    counts
}

/// The values of `index`, if it takes every one between two ends: it is a counter, or a constant minus a counter.
fn visited(known: &Loop, index: Value, trips: u64) -> Option<Range> {
    let body = known.body;
    let counted = |counter: Value| {
        let Definition::Parameter(slot) = body.definition(counter) else { return None };
        let range = known.after(slot, Range { min: 0, max: i128::from(trips.checked_sub(1)?) })?;
        (known.step(slot)?.abs() == 1).then_some(range)
    };
    match body.producer(index) {
        Some(node) if node.op == Op::Binary(BinaryOp::Subtract) => {
            let (last, counter) = (constant(body, node.operands[0])?.min, counted(node.operands[1])?);
            let range = Range { min: last - counter.max, max: last - counter.min };
            Range::of_type(body.ty(index).element)?.contains(range).then_some(range)
        }
        _ => counted(index),
    }
}
