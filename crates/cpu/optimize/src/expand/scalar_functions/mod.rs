//! Removes `Map`, and leaves only scalar element-wise ops in combiners and comparators.
//!
//! A function that holds anything else is flattened to that form if it can be. If not, as when it holds
//! a loop or has effects, its op becomes a loop that runs it on one element at a time.

mod flatten;
mod serial;

use wootz_ir::{Builder, Computation, Function, Op, Result, Tensor, Value};

use self::flatten::flatten;
use crate::core_ops::is_flat;
use crate::rebuild::{Replacement, rebuild_if};

pub fn run(function: &Computation) -> Result<Computation> {
    rebuild_if(function, needs_work, replace)
}

fn needs_work(op: &Op) -> bool {
    matches!(op, Op::Map(_)) || !op.is_control_flow() && !op.computations().into_iter().all(|f| is_flat(f))
}

fn replace<'b>(builder: &'b Builder, op: &Op, operands: &[Tensor<'b>]) -> Replacement<'b> {
    let [function] = op.computations()[..] else { return Ok(None) };
    if !needs_work(op) {
        return Ok(None);
    }
    Ok(Some(match (op, flatten(function)?) {
        (Op::Map(_), Some(flat)) => widen(&flat, flat.results(), operands)?,
        (_, Some(flat)) => {
            builder.apply_many(op.map_computations(|_| Result::<_>::Ok(flat.clone()))?, operands)?
        }
        (Op::Reduce { axes, .. }, None) => serial::reduce(function, axes, operands)?,
        (Op::ReduceWindow { window, .. }, None) => serial::reduce_window(function, window, operands)?,
        (Op::Scan { axis, reverse, .. }, None) => serial::scan(function, *axis, *reverse, operands)?,
        (Op::Scatter { axes, .. }, None) => serial::scatter(function, axes, operands)?,
        (Op::Sort { axis, .. }, None) => serial::sort(function, *axis, operands)?,
        (_, None) => serial::map(function, operands)?,
    }))
}

/// Runs the ops of a flat function on whole tensors, and gives what its `wanted` values are for each element.
pub fn widen<'b>(flat: &Function, wanted: &[Value], operands: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
    flat.replay_for(wanted, operands.iter().copied(), |node, inputs| {
        let result = operands[0].builder().apply(node.op.clone(), inputs);
        Ok([if inputs.is_empty() { result.splat(&operands[0].dims()) } else { result }])
    })
}
