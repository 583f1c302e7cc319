//! Removes `Map`, and leaves only scalar element-wise ops in combiners and comparators.
//!
//! A function that holds anything else is flattened to that form if it can be. If not, as when it holds
//! a loop or has effects, its op becomes a loop that runs it on one element at a time.

mod flatten;
mod serial;

use wootz_ir::{Builder, Computation, Op, Result, Tensor};

use self::flatten::{flatten, is_flat};
use crate::rebuild::{Replacement, rebuild};
use crate::search::any_node;

pub fn run(function: &Computation) -> Result<Computation> {
    if !any_node(function, |_, node| needs_work(&node.op)) {
        return Ok(function.clone());
    }
    rebuild(function, replace)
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
        (Op::Map(_), Some(flat)) => widen(builder, &flat, operands)?,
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

/// Runs the ops of a flat function on whole tensors.
fn widen<'b>(builder: &'b Builder, flat: &Computation, operands: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
    let dims = operands[0].dims();
    let mut wide = vec![operands[0]; flat.value_count()];
    for (parameter, &operand) in flat.parameters().iter().zip(operands) {
        wide[parameter.index()] = operand;
    }
    for node in flat.nodes() {
        let operands: Vec<_> = node.operands.iter().map(|operand| wide[operand.index()]).collect();
        let result = builder.apply(node.op.clone(), &operands);
        wide[node.results[0].index()] = if operands.is_empty() { result.splat(&dims) } else { result };
    }
    Ok(flat.results().iter().map(|result| wide[result.index()]).collect())
}
