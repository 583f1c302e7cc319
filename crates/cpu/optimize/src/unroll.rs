//! Writes out the trips of short counted loops whose bodies fuse, so that the state is never stored.

use wootz_ir::analysis::Loop;
use wootz_ir::{Computation, Function, Node, Op, Result, Value};

use crate::rebuild::rebuild_if;

const MAX_TRIPS: u64 = 16;
/// The cycles that one unrolled loop may take for each element, which is also about the length of its code.
const LOOP_BUDGET: f64 = 512.0;
/// The same for all unrolled loops together.
const PROGRAM_BUDGET: f64 = 16_000.0;
/// A tensor of no more elements is computed one element at a time, whatever its op.
const TINY_ELEMENTS: usize = 16;

pub fn run(function: &Computation) -> Result<Computation> {
    let mut budget = PROGRAM_BUDGET;
    let has_work = |op: &Op| matches!(op, Op::While { .. });
    rebuild_if(function, has_work, |builder, op, operands| {
        let Op::While { body, .. } = op else { return Ok(None) };
        let mut values: Vec<Value> = operands.iter().map(|operand| operand.value()).collect();
        let trips =
            Loop::of(&builder.so_far(), op, values.iter().copied()).and_then(|known| known.trip_count());
        let Some(trips) = trips.filter(|&trips| trips <= MAX_TRIPS && !op.has_effects()) else {
            return Ok(None);
        };
        let each: Option<f64> = body.nodes().iter().map(|node| cost(body, node)).sum();
        match each.map(|each| each * trips as f64) {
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
fn cost(body: &Function, node: &Node) -> Option<f64> {
    let largest = node.operands.iter().chain(&node.results).map(|&value| body.ty(value).count()).max()?;
    let if_tiny = |each_element: f64| (largest <= TINY_ELEMENTS).then_some(each_element * largest as f64);
    match node.op {
        Op::Constant(_) | Op::Broadcast { .. } | Op::Reshape { .. } => Some(0.0),
        Op::Iota { .. } | Op::DynamicSlice { .. } => Some(1.0),
        Op::Slice(_) | Op::Transpose { .. } | Op::Reverse { .. } | Op::Pad(_) | Op::Concatenate { .. } => {
            if_tiny(0.0)
        }
        Op::DynamicUpdateSlice | Op::Reduce { .. } | Op::Gather { .. } => if_tiny(1.0),
        Op::Dot { .. } => if_tiny(4.0),
        _ => node.op.cycles(body.ty(*node.results.first()?).element),
    }
}
