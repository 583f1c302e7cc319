//! Conditions that several shape rules share. `what` names the checked thing in the message.

use std::fmt::Display;

use super::MAX_ELEMENTS;
use crate::{Computation, Dims, ElementKind, ElementType, Error, Result, TensorType, WindowAxis};

pub(super) fn predicate() -> TensorType {
    TensorType::scalar(ElementType::Bool)
}

/// Prints as `(a, b, c)`.
pub(super) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    format!("({})", items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", "))
}

pub(super) fn exactly<'t, const N: usize>(operands: &[&'t TensorType]) -> Result<[&'t TensorType; N]> {
    operands.try_into().map_err(|_| Error::new(format!("expected {N} operands, found {}", operands.len())))
}

pub(super) fn tensors<'t>(types: impl IntoIterator<Item = &'t TensorType>) -> Result<()> {
    types.into_iter().try_for_each(|ty| data_element(ty.element))
}

pub(super) fn data_element(element: ElementType) -> Result<()> {
    ensure!(element != ElementType::Token, "expected a tensor, found a token");
    Ok(())
}

pub(super) fn of_kind(what: &str, ty: &TensorType, kinds: &[ElementKind]) -> Result<()> {
    let name = |kind: &ElementKind| match kind {
        ElementKind::Bool => "boolean",
        ElementKind::Signed => "signed integer",
        ElementKind::Unsigned => "unsigned integer",
        ElementKind::Float => "floating-point",
        ElementKind::Complex => "complex",
        ElementKind::Token => "token",
    };
    ensure!(
        kinds.contains(&ty.element.kind()),
        "{what} must have {} elements, but is a {ty}",
        kinds.iter().map(name).collect::<Vec<_>>().join(" or ")
    );
    Ok(())
}

pub(super) fn has_type(what: &str, found: &TensorType, expected: &TensorType) -> Result<()> {
    ensure!(found == expected, "{what} must be a {expected}, but is a {found}");
    Ok(())
}

pub(super) fn same_type(what: &str, a: &TensorType, b: &TensorType) -> Result<()> {
    ensure!(a == b, "{what} differ in type: {a} and {b}");
    Ok(())
}

pub(super) fn same_element(what: &str, a: &TensorType, b: &TensorType) -> Result<()> {
    ensure!(a.element == b.element, "{what} differ in element type: {a} and {b}");
    Ok(())
}

/// The first of one or more types that all have one shape.
pub(super) fn same_shape<'t>(what: &str, types: &[&'t TensorType]) -> Result<&'t TensorType> {
    let first =
        types.first().ok_or_else(|| Error::new(format!("expected one or more {what}, found none")))?;
    for ty in types {
        ensure!(ty.dims == first.dims, "the {what} differ in shape: {first} and {ty}");
    }
    Ok(first)
}

pub(super) fn one_per_axis(what: &str, count: usize, ty: &TensorType) -> Result<()> {
    ensure!(count == ty.rank(), "expected {} {what} for a {ty}, found {count}", ty.rank());
    Ok(())
}

/// Checks that `axes` are in range and distinct, and returns the other axes in order.
pub(super) fn distinct_axes<'a>(
    what: &str,
    axes: impl IntoIterator<Item = &'a usize>,
    rank: usize,
) -> Result<Dims> {
    let mut listed = smallvec::SmallVec::<[bool; 16]>::from_elem(false, rank);
    for &axis in axes {
        ensure!(axis < rank, "{what} axis {axis} is out of range for rank {rank}");
        ensure!(!listed[axis], "{what} axis {axis} is listed twice");
        listed[axis] = true;
    }
    Ok((0..rank).filter(|&axis| !listed[axis]).collect())
}

pub(super) fn sizes_of(ty: &TensorType, axes: &[usize]) -> Dims {
    axes.iter().map(|&axis| ty.dims[axis]).collect()
}

pub(super) fn scalars(types: &[&TensorType]) -> Vec<TensorType> {
    types.iter().map(|ty| TensorType::scalar(ty.element)).collect()
}

pub(super) fn takes<'t>(
    what: &str,
    function: &Computation,
    expected: impl IntoIterator<Item = &'t TensorType> + Clone,
) -> Result<()> {
    let found = || function.parameters().iter().map(|&value| function.ty(value));
    ensure!(found().eq(expected.clone()), "{what} must take {}, but takes {}", list(expected), list(found()));
    Ok(())
}

pub(super) fn returns(what: &str, function: &Computation, expected: &[TensorType]) -> Result<()> {
    let found = || function.results().iter().map(|&value| function.ty(value));
    ensure!(found().eq(expected), "{what} must return {}, but returns {}", list(expected), list(found()));
    Ok(())
}

/// Checks that `function` combines two scalars of each of `inputs` into one.
pub(super) fn combines(function: &Computation, inputs: &[&TensorType]) -> Result<()> {
    let scalars = scalars(inputs);
    takes("the combiner", function, scalars.iter().chain(&scalars))?;
    returns("the combiner", function, &scalars)
}

/// The length of `size` elements set `spacing` apart, with padding at both ends. It may be negative.
pub(super) fn padded_size(size: usize, spacing: usize, low: i64, high: i64) -> Result<i64> {
    let limit = MAX_ELEMENTS as u128;
    let spread = size.checked_sub(1).map_or(0, |gaps| gaps as u128 * spacing as u128 + 1);
    let parts = [spread, spacing as u128, low.unsigned_abs().into(), high.unsigned_abs().into()];
    ensure!(parts.iter().all(|&part| part <= limit), "padding or dilation spans more than 2^56 elements");
    Ok(spread as i64 + low + high)
}

/// The number of places that a window takes along an axis of `size` elements.
pub(super) fn window_count(size: usize, window: &WindowAxis) -> Result<usize> {
    for (name, value) in [
        ("size", window.size),
        ("stride", window.stride),
        ("base dilation", window.base_dilation),
        ("dilation", window.window_dilation),
    ] {
        ensure!(
            (1..=MAX_ELEMENTS).contains(&value),
            "a window's {name} must be from 1 to 2^56, but is {value}"
        );
    }
    let padded = padded_size(size, window.base_dilation, window.low, window.high)?;
    let span = padded_size(window.size, window.window_dilation, 0, 0)?;
    Ok(usize::try_from(padded - span).map_or(0, |room| room / window.stride + 1))
}
