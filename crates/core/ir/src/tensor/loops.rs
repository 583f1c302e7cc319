//! Loops, for formulas whose code must not grow with their operands.

use std::ops::Range;

use crate::{Builder, ElementType, Op, Result, Tensor, index_type};

impl Builder {
    /// The range `0..count` for [`repeat`], with counters of the narrowest [`index_type`].
    pub fn up_to(&self, count: usize) -> Range<Tensor<'_>> {
        self.range(index_type(count), count)
    }

    /// The range `0..count` for [`repeat`], with counters of type `element`.
    pub fn range(&self, element: ElementType, count: usize) -> Range<Tensor<'_>> {
        self.index(element, 0)..self.index(element, count)
    }
}

/// Runs `state = body(counter, state, invariants)` for each counter in `range`, and gives the last state.
pub fn repeat<'b>(
    range: Range<Tensor<'b>>,
    state: &[Tensor<'b>],
    invariants: &[Tensor<'b>],
    body: impl for<'c> FnOnce(Tensor<'c>, &[Tensor<'c>], &[Tensor<'c>]) -> Result<Vec<Tensor<'c>>>,
) -> Result<Vec<Tensor<'b>>> {
    repeat_while(range, state, invariants, |in_range, _| in_range, body)
}

/// Like [`repeat`], for as long as `goes_on(in_range, state)` holds.
pub fn repeat_while<'b>(
    range: Range<Tensor<'b>>,
    state: &[Tensor<'b>],
    invariants: &[Tensor<'b>],
    goes_on: impl for<'c> FnOnce(Tensor<'c>, &[Tensor<'c>]) -> Tensor<'c>,
    body: impl for<'c> FnOnce(Tensor<'c>, &[Tensor<'c>], &[Tensor<'c>]) -> Result<Vec<Tensor<'c>>>,
) -> Result<Vec<Tensor<'b>>> {
    let builder = range.start.builder;
    builder.status()?;
    let operands = [&[range.start], state, invariants, &[range.end]].concat();
    let types = Vec::from_iter(operands.iter().map(|operand| operand.ty()));
    let end = operands.len() - 1;
    let condition =
        Builder::function("in_range", &types, |_, x| vec![goes_on(x[0].lt(x[end]), &x[1..][..state.len()])])?;
    let body = Builder::try_function("step", &types, |inner, x| {
        inner.set_location(builder.location());
        let (state, invariants) = x[1..end].split_at(state.len());
        let next = body(x[0], state, invariants)?;
        Ok([vec![x[0] + 1], next].concat())
    })?;
    Ok(builder.apply_many(Op::While { condition, body }, &operands)?.split_off(1))
}
