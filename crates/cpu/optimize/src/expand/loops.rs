//! Counted loops, for expansions whose code must not grow with their operands.

use std::ops::Range;

use wootz_ir::{Builder, Computation, Op, Result, Tensor, TensorType};

use super::views::{index, index_type};

/// Like `Builder::function`, for a body that can fail.
pub fn function(
    name: &str,
    parameters: &[TensorType],
    body: impl for<'c> FnOnce(&'c Builder, &[Tensor<'c>]) -> Result<Vec<Tensor<'c>>>,
) -> Result<Computation> {
    let builder = Builder::new(name);
    let parameters: Vec<_> = parameters.iter().map(|ty| builder.parameter(ty.clone())).collect();
    let results = body(&builder, &parameters);
    builder.status()?;
    let results: Vec<_> = results?.iter().map(|result| result.value()).collect();
    builder.finish(&results)
}

/// Copies `callee` in, applied to `arguments`.
pub fn inline<'b>(
    builder: &'b Builder,
    callee: &Computation,
    arguments: &[Tensor<'b>],
) -> Result<Vec<Tensor<'b>>> {
    let arguments: Vec<_> = arguments.iter().map(|argument| argument.value()).collect();
    Ok(builder.inline(callee, &arguments)?.into_iter().map(|value| builder.tensor(value)).collect())
}

/// The range `0..count`, for `repeat`.
pub fn up_to(builder: &Builder, count: usize) -> Range<Tensor<'_>> {
    let element = index_type(count);
    index(builder, element, 0)..index(builder, element, count)
}

/// Runs `state = body(counter, state, invariants)` for each counter in `range`, and gives the last state.
pub fn repeat<'b>(
    range: Range<Tensor<'b>>,
    state: &[Tensor<'b>],
    invariants: &[Tensor<'b>],
    body: impl for<'c> FnOnce(Tensor<'c>, &[Tensor<'c>], &[Tensor<'c>]) -> Result<Vec<Tensor<'c>>>,
) -> Result<Vec<Tensor<'b>>> {
    let builder = range.start.builder();
    builder.status()?;
    let operands = [&[range.start], state, invariants, &[range.end]].concat();
    let types: Vec<_> = operands.iter().map(|operand| operand.ty()).collect();
    let end = operands.len() - 1;
    let condition = Builder::function("in_range", &types, |_, x| vec![x[0].lt(x[end])])?;
    let location = builder.location();
    let body = function("step", &types, |inner, x| {
        inner.set_location(location);
        let (state, invariants) = x[1..end].split_at(state.len());
        let next = body(x[0], state, invariants)?;
        Ok([vec![x[0] + 1], next].concat())
    })?;
    Ok(builder.apply_many(Op::While { condition, body }, &operands)?.split_off(1))
}
