//! Control flow, and ops with effects.

use super::checks::{has_type, list, predicate, returns, takes, tensors};
use crate::{Batch, Computation, CustomCall, ElementType, Error, Result, TensorType};

pub(super) fn while_loop(
    operands: &[&TensorType],
    condition: &Computation,
    body: &Computation,
) -> Result<Vec<TensorType>> {
    takes("the condition", condition, operands.iter().copied())?;
    returns("the condition", condition, &[predicate()])?;
    takes("the body", body, operands.iter().copied())?;
    let state = body.types(body.results());
    let initial = || operands.iter().copied().take(state.len());
    ensure!(initial().eq(&state), "the body must return {}, but returns {}", list(initial()), list(&state));
    Ok(state)
}

pub(super) fn case(operands: &[&TensorType], branches: &[Computation]) -> Result<Vec<TensorType>> {
    let (index, arguments) = operands.split_first().ok_or_else(|| Error::new("expected a branch index"))?;
    has_type("the index", index, &TensorType::scalar(ElementType::I32))?;
    let first = branches.first().ok_or_else(|| Error::new("expected at least one branch"))?;
    let results = first.types(first.results());
    for branch in branches {
        takes("each branch", branch, arguments.iter().copied())?;
        returns("each branch", branch, &results)?;
    }
    Ok(results)
}

pub(super) fn call(arguments: &[&TensorType], callee: &Computation) -> Result<Vec<TensorType>> {
    takes("the called function", callee, arguments.iter().copied())?;
    Ok(callee.types(callee.results()))
}

pub(super) fn batch(operands: &[&TensorType], batch: &Batch) -> Result<Vec<TensorType>> {
    let Batch { body, rows, height, axes, .. } = batch;
    takes("the body", body, operands.iter().copied().chain([&TensorType::scalar(ElementType::I64)]))?;
    ensure!((1..=*rows).contains(height), "{rows} rows have no band of {height}");
    let bands = body.types(body.results());
    let is_band = |(ty, &axis): (&TensorType, &usize)| ty.dims.get(axis) == Some(height);
    ensure!(
        bands.len() == axes.len() && bands.iter().zip(axes).all(is_band),
        "the body must return {height} rows of each result"
    );
    Ok(batch.result_types())
}

pub(super) fn after_all(tokens: &[&TensorType]) -> Result<TensorType> {
    tokens.iter().try_for_each(|token| has_type("each operand", token, &TensorType::token()))?;
    Ok(TensorType::token())
}

pub(super) fn infeed([token]: [&TensorType; 1], types: &[TensorType]) -> Result<Vec<TensorType>> {
    has_type("the operand", token, &TensorType::token())?;
    tensors(types)?;
    Ok(types.iter().chain([token]).cloned().collect())
}

pub(super) fn outfeed(operands: &[&TensorType]) -> Result<TensorType> {
    let (token, values) = operands.split_last().ok_or_else(|| Error::new("expected a token"))?;
    has_type("the last operand", token, &TensorType::token())?;
    tensors(values.iter().copied())?;
    Ok(TensorType::token())
}

pub(super) fn custom_call(operands: &[&TensorType], call: &CustomCall) -> Result<Vec<TensorType>> {
    for &(from, to) in &call.aliases {
        let (Some(&operand), Some(result)) = (operands.get(from), call.results.get(to)) else {
            return Err(Error::new(format!(
                "operand {from} cannot alias result {to}: there are {} operands and {} results",
                operands.len(),
                call.results.len()
            )));
        };
        ensure!(
            operand.element == result.element && operand.count() == result.count(),
            "operand {from}, a {operand}, cannot alias result {to}, a {result}"
        );
    }
    let (shapes, buffers) = (call.logical_dims.len(), operands.len() + call.results.len());
    ensure!(shapes == 0 || shapes == buffers, "{shapes} shapes are given for {buffers} buffers");
    for (buffer, dims) in operands.iter().copied().chain(&call.results).zip(&call.logical_dims) {
        ensure!(buffer.with_dims(dims).count() == buffer.count(), "a {buffer} cannot have shape {dims:?}");
    }
    Ok(call.results.clone())
}

pub(super) fn check([condition]: [&TensorType; 1]) -> Result<Vec<TensorType>> {
    has_type("the condition", condition, &predicate()).map(|()| Vec::new())
}
