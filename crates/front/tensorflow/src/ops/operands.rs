//! What several families ask of their inputs' types.

use std::ops::Range;

use wootz_ir::{Dims, ElementType, Tensor};

use crate::Result;

pub(crate) fn axes(range: Range<usize>) -> Dims {
    range.collect()
}

/// The greatest finite value of a float type, and infinity for any other.
pub(crate) fn finite_limit(element: ElementType) -> f64 {
    element.float_format().map_or(f64::INFINITY, |format| format.decode(format.max_finite()))
}

/// An input that must be a scalar.
pub(crate) fn scalar<'b>(x: Tensor<'b>, what: &str) -> Result<Tensor<'b>> {
    ensure!(x.rank() == 0, "{what} must be a scalar, but is a {}", x.ty());
    Ok(x)
}

/// The one element type of an op's operands.
pub(crate) fn common_element(tensors: &[Tensor]) -> Result<ElementType> {
    let element = tensors.first().ok_or_else(|| invalid!("the op needs an input"))?.element();
    for other in tensors.iter().map(|x| x.element()) {
        ensure!(other == element, "the inputs differ in element type: {element} and {other}");
    }
    Ok(element)
}

/// Floats in at least `f32`, so that a formula of many steps rounds to a narrow type only once.
pub(crate) fn widened(x: Tensor) -> Result<Tensor> {
    ensure!(x.element().is_float(), "expected floating-point elements, found a {}", x.ty());
    Ok(x.promoted())
}
