//! Finds the loop state in which a scan stacks its outputs, whose first value nobody sees.

use crate::{BinaryOp, Definition, Function, Node, Op, Value};

use super::Range;
use super::{Loop, constant};

/// A part of a loop's state that it never reads, and writes whole, a row at a time.
#[derive(Clone, Copy)]
pub struct Stacked {
    pub slot: usize,
    pub axis: usize,
    /// Whether the last row is written first.
    pub is_reversed: bool,
}

/// Those of `node`, if it is a `While` of `function`.
pub fn stacked_outputs(function: &Function, node: &Node) -> Vec<Stacked> {
    let Some(known) = Loop::of(function, &node.op, node.operands.iter().copied()) else { return Vec::new() };
    let Loop { condition, body, .. } = known;
    let Some(trips) = known.trip_count() else { return Vec::new() };
    let [tested, used] = [condition, body].map(Function::use_counts);

    let stacked = |slot: usize| {
        let (old, new) = (body.parameters()[slot], body.results()[slot]);
        let update = body.producer(new).filter(|update| update.op == Op::DynamicUpdateSlice)?;
        let [whole, row] = [old, update.operands[1]].map(|value| &body.ty(value).dims);
        // On an axis that the row fills, any start is clamped to 0.
        let [axis] = Vec::from_iter((0..whole.len()).filter(|&axis| row[axis] != whole[axis]))[..] else {
            return None;
        };
        let (rows, is_reversed) = visited(&known, update.operands[2 + axis], trips)?;
        let uses = (tested[condition.parameters()[slot].index()], used[old.index()], used[new.index()]);
        let is_whole = row[axis] == 1 && rows.contains(Range { min: 0, max: whole[axis] as i128 - 1 });
        (update.operands[0] == old && uses == (0, 1, 1) && is_whole).then_some(Stacked {
            slot,
            axis,
            is_reversed,
        })
    };
    (0..node.results.len()).filter_map(stacked).collect()
}

/// The values of `index`, if it takes every one between two ends: it is a counter, or a constant minus a counter.
/// Also whether it falls.
fn visited(known: &Loop, index: Value, trips: u64) -> Option<(Range, bool)> {
    let body = known.body;
    let counted = |counter: Value| {
        let Definition::Parameter(slot) = body.definition(counter) else { return None };
        let range = known.after(slot, Range { min: 0, max: i128::from(trips.checked_sub(1)?) })?;
        known.step(slot).filter(|step| step.abs() == 1).map(|step| (range, step < 0))
    };
    match body.producer(index) {
        Some(node) if node.op == Op::Binary(BinaryOp::Subtract) => {
            let (last, (counter, falls)) =
                (constant(body, node.operands[0])?.min, counted(node.operands[1])?);
            let range = Range { min: last - counter.max, max: last - counter.min };
            Range::of_type(body.ty(index).element)?.contains(range).then_some((range, !falls))
        }
        _ => counted(index),
    }
}
