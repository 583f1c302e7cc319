//! Writes out the trips of short counted loops whose bodies fuse, so that the state is never stored.

use wootz_ir::{BinaryOp, Computation, Function, Node, Op, Result, UnaryOp, Value};

use crate::counter::Loop;
use crate::rebuild::rebuild;
use crate::search::any_node;

const MAX_TRIPS: u64 = 16;
/// The cost that one loop may have, unrolled. A unit is about one instruction.
const LOOP_BUDGET: usize = 400;
/// The cost that all unrolled loops may have.
const PROGRAM_BUDGET: usize = 16_000;
/// A tensor of no more elements is computed one element at a time, whatever its op.
const TINY_ELEMENTS: usize = 16;

pub fn run(function: &Computation) -> Result<Computation> {
    if !any_node(function, |_, node| matches!(node.op, Op::While { .. })) {
        return Ok(function.clone());
    }
    let mut budget = PROGRAM_BUDGET;
    rebuild(function, |builder, op, operands| {
        let Op::While { body, .. } = op else { return Ok(None) };
        let mut values: Vec<Value> = operands.iter().map(|operand| operand.value()).collect();
        let trips =
            Loop::of(&builder.so_far(), op, values.iter().copied()).and_then(|known| known.trip_count());
        let Some(trips) = trips.filter(|&trips| trips <= MAX_TRIPS && !op.has_effects()) else {
            return Ok(None);
        };
        let each: Option<usize> = body.nodes().iter().map(|node| cost(body, node)).sum();
        match each.map(|each| each * trips as usize) {
            Some(total) if total <= LOOP_BUDGET.min(budget) => budget -= total,
            _ => return Ok(None),
        }
        let states = body.results().len();
        for _ in 0..trips {
            let next = builder.inline(body, &values)?;
            values[..states].copy_from_slice(&next);
        }
        Ok(Some(values[..states].iter().map(|&value| builder.tensor(value)).collect()))
    })
}

/// What a copy of `node` adds to the code. `None` if it would be a kernel of its own, or would make
/// fusion compute elements more than once.
fn cost(body: &Function, node: &Node) -> Option<usize> {
    let largest = node.operands.iter().chain(&node.results).map(|&value| body.ty(value).count()).max()?;
    let is_tiny = largest <= TINY_ELEMENTS;
    match node.op {
        Op::Constant(_) | Op::Broadcast { .. } | Op::Reshape { .. } | Op::Bitcast(_) => Some(0),
        Op::Unary(UnaryOp::Abs | UnaryOp::Negate | UnaryOp::Not | UnaryOp::Sqrt) => Some(1),
        Op::Unary(_) | Op::Binary(BinaryOp::Power | BinaryOp::Atan2 | BinaryOp::Remainder) => Some(20),
        Op::Binary(_) | Op::Fma | Op::Compare { .. } | Op::Select | Op::Convert(_) | Op::Iota { .. } => {
            Some(1)
        }
        Op::DynamicSlice { .. } => Some(1),
        Op::Slice(_) | Op::Transpose { .. } | Op::Reverse { .. } | Op::Pad(_) | Op::Concatenate { .. } => {
            is_tiny.then_some(0)
        }
        Op::DynamicUpdateSlice | Op::Reduce { .. } | Op::Gather { .. } => is_tiny.then_some(largest),
        Op::Dot { .. } => is_tiny.then_some(4 * largest),
        _ => None,
    }
}
