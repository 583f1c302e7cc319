//! Element-wise formulas that take real and complex numbers alike.

use wootz_ir::Tensor;

/// The real part, and the imaginary part if there is one.
pub fn parts(x: Tensor) -> Vec<Tensor> {
    if x.element().is_complex() { vec![x.real(), x.imag()] } else { vec![x] }
}

pub fn real_part(x: Tensor) -> Tensor {
    if x.element().is_complex() { x.real() } else { x }
}

/// Changes each part alike, as multiplying or dividing by a real number does.
pub fn each_part<'b>(x: Tensor<'b>, change: impl Fn(Tensor<'b>) -> Tensor<'b>) -> Tensor<'b> {
    if x.element().is_complex() { change(x.real()).with_imag(change(x.imag())) } else { change(x) }
}

/// `|re| + |im|`, by which LAPACK compares sizes.
pub fn magnitude(x: Tensor) -> Tensor {
    total(parts(x).into_iter().map(Tensor::abs)).unwrap_or(x)
}

/// `|x|²`
pub fn squared_norm(x: Tensor) -> Tensor {
    total(parts(x).into_iter().map(|part| part * part)).unwrap_or(x)
}

pub fn total<'b>(terms: impl Iterator<Item = Tensor<'b>>) -> Option<Tensor<'b>> {
    terms.reduce(|sum, term| sum + term)
}
