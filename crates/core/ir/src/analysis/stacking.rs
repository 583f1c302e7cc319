//! Finds the tensors that a scan goes through a row at a time: its inputs, and the state in which it stacks its outputs.

use crate::{BinaryOp, Definition, Function, Node, Op, Value};

use super::Range;
use super::{Loop, constant};

/// An operand of a loop, all of which it reads or writes, a row at a time.
#[derive(Clone, Copy)]
pub struct Stacked {
    pub slot: usize,
    pub axis: usize,
    /// Whether the last row comes first.
    pub is_reversed: bool,
    /// In the body.
    pub row: Value,
}

/// The reads of invariants by `node`, if it is a `While` of `function`.
pub fn stacked_inputs(function: &Function, node: &Node) -> Vec<Stacked> {
    let Some(known) = Loop::of(function, &node.op, node.operands.iter().copied()) else { return Vec::new() };
    let Some(trips) = known.trip_count() else { return Vec::new() };
    let stacked = |read: &Node| {
        let (Op::DynamicSlice { .. }, Some(&whole)) = (&read.op, read.operands.first()) else { return None };
        let Definition::Parameter(slot) = known.body.definition(whole) else { return None };
        swept(&known, trips, slot, read.results[0], &read.operands[1..])
            .filter(|_| slot >= node.results.len())
    };
    known.body.nodes().iter().filter_map(stacked).collect()
}

/// The state that `node` never reads, so that nobody sees its first value, if it is a `While` of `function`.
pub fn stacked_outputs(function: &Function, node: &Node) -> Vec<Stacked> {
    let Some(known) = Loop::of(function, &node.op, node.operands.iter().copied()) else { return Vec::new() };
    let Loop { condition, body, .. } = known;
    let Some(trips) = known.trip_count() else { return Vec::new() };
    let [tested, used] = [condition, body].map(Function::use_counts);

    let stacked = |slot: usize| {
        let (old, new) = (body.parameters()[slot], body.results()[slot]);
        let update = body.producer(new).filter(|update| update.op == Op::DynamicUpdateSlice)?;
        let uses = (tested[condition.parameters()[slot].index()], used[old.index()], used[new.index()]);
        swept(&known, trips, slot, update.operands[1], &update.operands[2..])
            .filter(|_| update.operands[0] == old && uses == (0, 1, 1))
    };
    (0..node.results.len()).filter_map(stacked).collect()
}

/// If `row`, at `starts`, is each row of the operand in `slot` in turn.
fn swept(known: &Loop, trips: u64, slot: usize, row: Value, starts: &[Value]) -> Option<Stacked> {
    let [whole, part] = [known.body.parameters()[slot], row].map(|value| &known.body.ty(value).dims);
    // On an axis that the row fills, any start is clamped to 0.
    let [axis] = Vec::from_iter((0..whole.len()).filter(|&axis| part[axis] != whole[axis]))[..] else {
        return None;
    };
    let (rows, is_reversed) = visited(known, starts[axis], trips)?;
    let is_whole = part[axis] == 1 && rows.contains(Range { min: 0, max: whole[axis] as i128 - 1 });
    is_whole.then_some(Stacked { slot, axis, is_reversed, row })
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
