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

/// Transforms the middle axis of `x`.
pub fn transform(x: Complex, [outer, length, inner]: [usize; 3], lanes: usize) -> Result<Complex> {
    let (builder, element) = (x.re.builder(), x.re.element());
    let least = 2 * length - 1;
    let padded = [1, 3, 5]
        .map(|odd| odd * least.div_ceil(odd).next_power_of_two())
        .into_iter()
        .fold(usize::MAX, usize::min);
    let chirp = table(builder, element, length, 2 * length, Exponent::Square)?;
    let filter = match padded {
        ..=LONGEST_CONSTANT => constant_filter(builder, element, length, padded)?,
        _ => computed_filter(chirp, length, padded, lanes)?,
    };
    let chirp = chirp.along(x, 1);
    let spectrum = forward((x * chirp).map(|x| x.resize(&[outer, padded, inner])), 1, lanes)?;
    let convolution = backward(spectrum * filter.along(spectrum, 1), 1, lanes)?;
    Ok(convolution.map(|x| x.slice_axis(1, 0..length)) * chirp)
}

/// The spectrum of the conjugate chirp, wrapped around `padded` points, and divided by that number.
fn computed_filter(chirp: Complex, length: usize, padded: usize, lanes: usize) -> Result<Complex> {
    let wrapped = chirp.conj().scale((padded as f64).recip()).map(|x| {
        x.builder()
            .concatenate(&[x.resize(&[padded - length + 1]), x.slice_axis(0, 1..length).reverse(&[0])], 0)
    });
    forward(wrapped, 0, lanes)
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
        wrapped[k] = power.conj() / padded as f64;
        wrapped[(padded - k) % padded] = wrapped[k];
    }
    let wrapped = Literal::from_slice(&[padded], &wrapped)?;
    let (op, ty) = (Op::Fft { kind: FftKind::Forward, lengths: [padded][..].into() }, wrapped.ty().clone());
    let spectrum = &evaluate_op(&op, &[wrapped], &[ty])?[0];
    constant(builder, element, spectrum.as_slice().expect("the spectrum has its signal's type"))
}
