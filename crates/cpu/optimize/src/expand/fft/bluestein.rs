//! A transform of any length, as a convolution that is done by transforms of a convenient length.
//!
//! Since `2jk = j² + k² - (k - j)²`, with the chirp `c(k) = exp(-πi k² / n)`, the transform of `x` is
//! `c · ((c · x) ∗ conj c)`.

use num_complex::Complex64;
use wootz_interpret::evaluate_op;
use wootz_ir::{Builder, ElementType, FftKind, Literal, Op, Result};

use super::roots::{Exponent, LONGEST_CONSTANT, constant, powers, table};
use super::{backward, forward};
use crate::expand::complex::Complex;

/// A padded length is one of these times a power of two. Few stages then have odd radices, and little is wasted.
const ODD_FACTORS: [usize; 8] = [1, 3, 5, 7, 9, 15, 25, 27];

pub fn transform(x: Complex, axis: usize, inverse: bool) -> Result<Complex> {
    let (builder, element, length) = (x.re.builder(), x.re.element(), x.re.size(axis));
    if inverse {
        return Ok(transform(x.swap_parts(), axis, false)?.swap_parts().scale((length as f64).recip()));
    }
    let least = 2 * length - 1;
    let padded = ODD_FACTORS
        .map(|odd| odd * least.div_ceil(odd).next_power_of_two())
        .into_iter()
        .fold(usize::MAX, usize::min);
    let chirp = table(builder, element, length, 2 * length, Exponent::Square)?;
    let filter = match padded {
        ..=LONGEST_CONSTANT => constant_filter(builder, element, length, padded)?,
        _ => computed_filter(chirp, length, padded)?,
    };
    let chirp = chirp.along(x, axis);
    let spectrum = forward((x * chirp).map(|x| x.resize(&x.dims_with(axis, &[padded]))), axis)?;
    let convolution = backward(spectrum * filter.along(spectrum, axis), axis)?;
    Ok(convolution.map(|x| x.slice_axis(axis, 0..length)) * chirp)
}

/// The spectrum of the conjugate chirp, wrapped around `padded` points.
fn computed_filter(chirp: Complex, length: usize, padded: usize) -> Result<Complex> {
    let wrapped = chirp.conj().map(|x| {
        x.builder()
            .concatenate(&[x.resize(&[padded - length + 1]), x.slice_axis(0, 1..length).reverse(&[0])], 0)
    });
    forward(wrapped, 0)
}

/// The same, as a constant that is computed in double precision.
fn constant_filter(
    builder: &Builder,
    element: ElementType,
    length: usize,
    padded: usize,
) -> Result<Complex<'_>> {
    let mut wrapped = vec![Complex64::ZERO; padded];
    for (k, power) in powers(length, 2 * length, Exponent::Square).into_iter().enumerate() {
        wrapped[k] = power.conj();
        wrapped[(padded - k) % padded] = wrapped[k];
    }
    let wrapped = Literal::from_slice(&[padded], &wrapped)?;
    let (op, ty) = (Op::Fft { kind: FftKind::Forward, lengths: [padded][..].into() }, wrapped.ty().clone());
    let spectrum = &evaluate_op(&op, &[wrapped], &[ty])?[0];
    constant(builder, element, spectrum.as_slice().expect("the spectrum has its signal's type"))
}
