//! Loops, for lowerings whose code must not grow with their inputs.

use std::array::from_fn;

use wootz_ir::{Builder, Literal, Op, Tensor};

use super::formulas::{Formulas, axes};
use crate::Result;

/// Runs `state = body(counter, state, invariants)` for each `i64` counter below `count`.
pub(crate) fn repeat<'b>(
    builder: &'b Builder,
    count: usize,
    state: &[Tensor<'b>],
    invariants: &[Tensor<'b>],
    body: impl for<'c> FnOnce(Tensor<'c>, &[Tensor<'c>], &[Tensor<'c>]) -> Result<Vec<Tensor<'c>>>,
) -> Result<Vec<Tensor<'b>>> {
    counted(builder, state, invariants, |counter, _| counter.lt(count as i64), body)
}

/// Iterates on the elements that are `active` until none is, or for `limit` steps. `body` tells which go
/// on, and their next state. The shape of each part of the state starts with that of `active`.
pub(super) fn settle<'b, const S: usize, const F: usize>(
    limit: usize,
    active: Tensor<'b>,
    state: [Tensor<'b>; S],
    invariants: [Tensor<'b>; F],
    body: impl for<'c> FnOnce(Tensor<'c>, [Tensor<'c>; S], [Tensor<'c>; F]) -> (Tensor<'c>, [Tensor<'c>; S]),
) -> Result<[Tensor<'b>; S]> {
    let results = counted(
        active.builder(),
        &[&state[..], &[active]].concat(),
        &invariants,
        |counter, x| counter.lt(limit as i64) & x[S].any(&axes(0..x[S].rank())),
        |counter, x, invariants| {
            let (goes_on, next) = body(counter, from_fn(|i| x[i]), from_fn(|i| invariants[i]));
            let kept = next.iter().zip(x).map(|(&new, &old)| x[S].extended(&old.dims()).select(new, old));
            Ok(kept.chain([x[S] & goes_on]).collect())
        },
    )?;
    Ok(from_fn(|i| results[i]))
}

/// Like `repeat`, for as long as `condition(counter, state)` holds.
fn counted<'b>(
    builder: &'b Builder,
    state: &[Tensor<'b>],
    invariants: &[Tensor<'b>],
    condition: impl for<'c> FnOnce(Tensor<'c>, &[Tensor<'c>]) -> Tensor<'c>,
    body: impl for<'c> FnOnce(Tensor<'c>, &[Tensor<'c>], &[Tensor<'c>]) -> Result<Vec<Tensor<'c>>>,
) -> Result<Vec<Tensor<'b>>> {
    builder.status()?;
    let operands = [&[builder.constant(Literal::scalar(0i64))], state, invariants].concat();
    let types: Vec<_> = operands.iter().map(|operand| operand.ty()).collect();
    let condition = Builder::function("goes_on", &types, |_, x| vec![condition(x[0], &x[1..])])?;
    let step = Builder::new("step");
    step.set_location(builder.location());
    let x: Vec<_> = types.into_iter().map(|ty| step.parameter(ty)).collect();
    let next = body(x[0], &x[1..=state.len()], &x[state.len() + 1..])?;
    let next: Vec<_> = std::iter::once(x[0] + 1).chain(next).map(Tensor::value).collect();
    Ok(builder.apply_many(Op::While { condition, body: step.finish(&next)? }, &operands)?.split_off(1))
}
