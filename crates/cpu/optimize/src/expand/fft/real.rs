//! Transforms between a real last axis and the first half of its spectrum.
//!
//! An even length costs a complex transform of half that length, whose real parts are the even samples and
//! whose imaginary parts are the odd ones.

use wootz_ir::{ElementType, Result, Tensor};

use super::roots::{Exponent, table};
use crate::expand::complex::Complex;

pub fn forward(x: Tensor) -> Result<Complex> {
    let (builder, axis) = (x.builder(), x.rank() - 1);
    let length = x.size(axis);
    let half = length / 2;
    if length % 2 == 1 {
        let whole = super::forward(Complex::real(x), axis)?;
        return Ok(with_real_ends(whole.map(|x| x.slice_axis(axis, 0..half + 1)), axis, length));
    }
    let pairs = x.reshape(&x.dims_with(axis, &[half, 2]));
    let packed = super::forward(Complex::from_pairs(pairs), axis)?;
    let Complex { re, im } = packed.map(|x| x.slice_axis(axis, 0..1));
    let mut pieces = vec![Complex::real(re + im), Complex::real(re - im)];
    if half > 1 {
        let inside = packed.map(|x| x.slice_axis(axis, 1..half)).scale(0.5);
        let mirror = inside.map(|x| x.reverse(&[axis])).conj();
        let twiddles = table(builder, x.element(), half, length, Exponent::Times(1))?;
        let twiddles = twiddles.map(|x| x.slice_axis(0, 1..half)).along(inside, axis);
        pieces.insert(1, (inside + mirror).plus_minus_i((inside - mirror) * twiddles)[1]);
    }
    // The pieces are joined as pairs, which is how they are most often wanted.
    Ok(Complex::from_pairs(
        builder.concatenate(&Vec::from_iter(pieces.iter().map(|piece| piece.pairs())), axis),
    ))
}

/// The inverse of `forward`.
pub fn backward(spectrum: Complex, length: usize) -> Result<Tensor> {
    let builder = spectrum.re.builder();
    builder.status()?;
    let (axis, half) = (spectrum.re.rank() - 1, length / 2);
    let spectrum = with_real_ends(spectrum, axis, length);
    let mirror = spectrum.map(|x| x.slice_axis(axis, 1..half + 1).reverse(&[axis])).conj();
    if length % 2 == 1 {
        let whole = Complex::merge(&[spectrum, mirror], |parts| builder.concatenate(parts, axis));
        return Ok(super::backward(whole, axis)?.re);
    }
    let (low, mirror) = (spectrum.map(|x| x.slice_axis(axis, 0..half)).scale(0.5), mirror.scale(0.5));
    let twiddles =
        table(builder, low.re.element(), half, length, Exponent::Times(length - 1))?.along(low, axis);
    let packed = super::backward((low + mirror).plus_minus_i((low - mirror) * twiddles)[0], axis)?;
    Ok(packed.pairs().reshape(&packed.re.dims_with(axis, &[length])))
}

/// The frequencies that are their own mirror images have no imaginary part.
fn with_real_ends(spectrum: Complex, axis: usize, length: usize) -> Complex {
    let k = spectrum.im.positions(axis, ElementType::I32);
    let inside = k.gt(0) & k.le(((length - 1) / 2) as i64);
    Complex { im: inside.select(spectrum.im, 0.0), ..spectrum }
}
