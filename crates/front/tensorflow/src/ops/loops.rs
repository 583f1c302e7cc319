//! A loop in which each element takes as many steps as it needs.

use std::array::from_fn;

use wootz_ir::{ElementType, Tensor, repeat_while};

use super::operands::axes;
use crate::Result;

/// Iterates on the elements that are `active` until none is, or for `limit` steps. `body` tells which go
/// on, and their next state. The shape of each part of the state starts with that of `active`.
pub(super) fn settle<'b, const S: usize, const F: usize>(
    limit: usize,
    active: Tensor<'b>,
    state: [Tensor<'b>; S],
    invariants: [Tensor<'b>; F],
    body: impl for<'c> FnOnce(Tensor<'c>, [Tensor<'c>; S], [Tensor<'c>; F]) -> (Tensor<'c>, [Tensor<'c>; S]),
) -> Result<[Tensor<'b>; S]> {
    let results = repeat_while(
        active.builder().range(ElementType::I64, limit),
        &[&state[..], &[active]].concat(),
        &invariants,
        |in_range, x| in_range & x[S].any(&axes(0..x[S].rank())),
        |counter, x, invariants| {
            let (goes_on, next) = body(counter, from_fn(|i| x[i]), from_fn(|i| invariants[i]));
            let kept = next.iter().zip(x).map(|(&new, &old)| x[S].extend(&old.dims()).select(new, old));
            Ok(kept.chain([x[S] & goes_on]).collect())
        },
    )?;
    Ok(from_fn(|i| results[i]))
}
