//! Makes long reductions, scans and windows of narrow floats accumulate in `f32`.
//!
//! A `bf16` sum that rounds at each step stops growing at 256 times its terms. Short ones do round at each
//! step, as the specification's reference does.

use rustc_hash::FxHashMap;
use wootz_ir::{Builder, Computation, ElementType, Op, Result, Tensor, TensorType};

use super::is_narrow_float;
use crate::rebuild::{Replacement, rebuild};

/// The most elements that are combined in their own type.
const SHORT: usize = 32;

pub(super) fn run(function: &Computation) -> Result<Computation> {
    rebuild(function, replace)
}

fn replace<'b>(builder: &'b Builder, op: &Op, operands: &[Tensor<'b>]) -> Replacement<'b> {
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
    let wide_op = op.map_computations(|_| promote_combiner(combiner))?;
    let results = builder.apply_many(wide_op, &operands.iter().copied().map(promote).collect::<Vec<_>>())?;
    Ok(Some(results.iter().zip(operands).map(|(result, x)| result.convert(x.element())).collect()))
}

fn promoted(element: ElementType) -> ElementType {
    if is_narrow_float(element) { ElementType::F32 } else { element }
}

fn promote(x: Tensor<'_>) -> Tensor<'_> {
    x.convert(promoted(x.element()))
}

/// The combiner with `f32` for every narrow float. Only an op that names a type or reads bits still rounds.
fn promote_combiner(old: &Computation) -> Result<Computation> {
    let builder = Builder::new(old.name());
    let mut values = FxHashMap::default();
    for &parameter in old.parameters() {
        values.insert(parameter, builder.parameter(TensorType::scalar(promoted(old.ty(parameter).element))));
    }
    for node in old.nodes() {
        builder.set_location(node.location.clone());
        let takes_any_float = matches!(
            node.op,
            Op::Unary(_) | Op::Binary(_) | Op::Fma | Op::Compare { .. } | Op::Select | Op::Convert(_)
        );
        let operands: Vec<_> = (node.operands.iter())
            .map(|x| if takes_any_float { values[x] } else { values[x].convert(old.ty(*x).element) })
            .collect();
        let results = builder.apply_many(node.op.clone(), &operands)?;
        values.extend(node.results.iter().copied().zip(results.into_iter().map(promote)));
    }
    let results: Vec<_> = old.results().iter().map(|result| values[result].value()).collect();
    builder.finish(&results)
}
