//! Makes long reductions, scans and windows of narrow floats accumulate in `f32`.
//!
//! A `bf16` sum that rounds at each step stops growing at 256 times its terms. Short ones do round at each
//! step, as the specification's reference does.

use wootz_ir::{Builder, Computation, Op, Result, Tensor, TensorType};

use super::is_narrow_float;
use crate::rebuild::Replacement;

/// The most elements that are combined in their own type.
const SHORT: usize = 32;

pub(super) fn replace<'b>(builder: &'b Builder, op: &Op, operands: &[Tensor<'b>]) -> Replacement<'b> {
    let (combiner, length) = match op {
        Op::Reduce { axes, combiner } => {
            (combiner, axes.iter().map(|&axis| operands[0].dims()[axis]).fold(1, usize::saturating_mul))
        }
        Op::ReduceWindow { window, combiner } => {
            (combiner, window.iter().map(|axis| axis.size).fold(1, usize::saturating_mul))
        }
        Op::Scan { axis, combiner, .. } => (combiner, operands[0].dims()[*axis]),
        _ => return Ok(None),
    };
    if length <= SHORT || !operands.iter().any(|x| is_narrow_float(x.element())) {
        return Ok(None);
    }
    let wide = Vec::from_iter(operands.iter().map(|x| x.promoted()));
    let results = builder.apply_many(op.map_computations(|_| promote_combiner(combiner, &wide))?, &wide)?;
    Ok(Some(results.iter().zip(operands).map(|(result, x)| result.convert(x.element())).collect()))
}

/// The combiner with `f32` for every narrow float. Only an op that names a type or reads bits still rounds.
fn promote_combiner(old: &Computation, operands: &[Tensor]) -> Result<Computation> {
    let types = Vec::from_iter(operands.iter().map(|x| TensorType::scalar(x.element())));
    Builder::try_function(old.name(), &types, |builder, parameters| {
        old.replay(parameters.iter().copied(), |node, operands| {
            builder.set_location(node.location.clone());
            let takes_any_float = matches!(
                node.op,
                Op::Unary(_) | Op::Binary(_) | Op::Fma | Op::Compare { .. } | Op::Select | Op::Convert(_)
            );
            let operands: Vec<_> = (operands.iter().zip(&node.operands))
                .map(|(&x, &was)| if takes_any_float { x } else { x.convert(old.ty(was).element) })
                .collect();
            Ok(builder.apply_many(node.op.clone(), &operands)?.into_iter().map(Tensor::promoted))
        })
    })
}
