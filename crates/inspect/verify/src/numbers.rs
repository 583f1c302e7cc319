//! The elements of tensors of any type, as numbers.

use num_complex::{Complex64, c64};
use wootz_ir::{ElementType, Literal, Result};

pub fn is_inexact(element: ElementType) -> bool {
    element.real().is_float()
}

/// The distance from 1 to the next number.
pub fn epsilon(element: ElementType) -> f64 {
    element.real().float_format().map_or(0.0, |format| 0.5f64.powi(format.mantissa_bits as i32))
}

pub fn least_positive(element: ElementType) -> f64 {
    element.real().float_format().map_or(0.0, |format| format.decode(1))
}

pub fn at(literal: &Literal, position: usize) -> Complex64 {
    let element = literal.ty().element;
    let Some(format) = element.real().float_format() else {
        return (literal.integer_at(position).unwrap_or(0) as f64).into();
    };
    let (bits, width) = (literal.bits_at(position), element.real().bits());
    let part = |bits: u128| format.decode(bits as u64 & u64::MAX >> (64 - width));
    c64(part(bits), if element.is_complex() { part(bits >> width) } else { 0.0 })
}

/// Changes each element of a float or complex tensor, given its position. Other tensors stay as they are.
pub fn map(literal: &Literal, mut change: impl FnMut(usize, Complex64) -> Complex64) -> Result<Literal> {
    let element = literal.ty().element;
    let Some(format) = element.real().float_format() else { return Ok(literal.clone()) };
    Literal::build(literal.ty().clone(), |bytes| {
        for (position, cell) in bytes.chunks_exact_mut(element.bytes()).enumerate() {
            let Complex64 { re, im } = change(position, at(literal, position));
            for (part, value) in cell.chunks_exact_mut(element.real().bytes()).zip([re, im]) {
                part.copy_from_slice(&format.encode(value).to_le_bytes()[..part.len()]);
            }
        }
    })
}

/// Of the finite elements.
pub fn greatest_magnitude(literal: &Literal) -> f64 {
    let magnitudes = (0..literal.ty().count()).map(|position| at(literal, position).norm());
    magnitudes.filter(|magnitude| magnitude.is_finite()).fold(0.0, f64::max)
}

/// All NaNs are alike, and so are the two zeros, and complex numbers that are not finite.
pub fn distance(a: &Literal, b: &Literal, position: usize) -> f64 {
    if a.bits_at(position) == b.bits_at(position) {
        return 0.0;
    }
    if let Some((a, b)) = a.integer_at(position).zip(b.integer_at(position)) {
        return a.abs_diff(b) as f64;
    }
    let (x, y) = (at(a, position), at(b, position));
    match [x, y].map(Complex64::is_finite) {
        [true, true] => (x - y).norm(),
        [false, false] if a.ty().element.is_complex() || x.is_nan() && y.is_nan() => 0.0,
        _ => f64::INFINITY,
    }
}

pub fn show(literal: &Literal, position: usize) -> String {
    let (element, Complex64 { re, im }) = (literal.ty().element, at(literal, position));
    let part = |x: f64| {
        if element.real() == ElementType::F64 { format!("{x:?}") } else { format!("{:?}", x as f32) }
    };
    match literal.integer_at(position) {
        Some(integer) => integer.to_string(),
        None if element.is_complex() => format!("({}, {})", part(re), part(im)),
        None => part(re),
    }
}
