//! Tables of roots of unity.

use std::f64::consts::TAU;

use num_complex::Complex64;
use wootz_ir::{Builder, ElementType, Literal, Result, TensorType, root_of_unity};

use crate::expand::complex::Complex;

/// A longer table would bloat the program, and is computed when it runs.
pub const LONGEST_CONSTANT: usize = 1 << 20;

/// The power to which entry `k` of a table raises its root.
#[derive(Clone, Copy)]
pub enum Exponent {
    Times(usize),
    Square,
}

/// A vector of `length` powers of `exp(-2πi / order)`, with parts of type `element`.
pub fn table(
    builder: &Builder,
    element: ElementType,
    length: usize,
    order: usize,
    exponent: Exponent,
) -> Result<Complex<'_>> {
    if length > LONGEST_CONSTANT {
        let k = builder.iota(ElementType::I64, &[length], 0);
        let power = match exponent {
            Exponent::Times(factor) => k * factor as i64,
            Exponent::Square => k * k,
        };
        let half = (order / 2) as i64;
        let angle = ((power + half) % order as i64 - half).convert(ElementType::F64) / order as f64 * -TAU;
        return Ok(Complex { re: angle.cos(), im: angle.sin() }.map(|part| part.convert(element)));
    }
    let powers = powers(length, order, exponent);
    constant(builder, element, length, |k| powers[k])
}

pub fn root(power: usize, order: usize) -> Complex64 {
    let [re, im] = root_of_unity(power, order);
    Complex64::new(re, im)
}

pub fn powers(length: usize, order: usize, exponent: Exponent) -> Vec<Complex64> {
    let mut powers = Vec::<Complex64>::with_capacity(length);
    for k in 0..length {
        powers.push(match exponent {
            Exponent::Times(factor) => root(k * factor, order),
            // A chirp's second half mirrors its first, since (n - k)² = k² + n² modulo 2n.
            Exponent::Square if order == 2 * length && 2 * k > length => {
                powers[length - k] * [1.0, -1.0][length % 2]
            }
            Exponent::Square => root(k * k, order),
        });
    }
    powers
}

/// A vector of `length` values, with parts of type `element`.
pub fn constant(
    builder: &Builder,
    element: ElementType,
    length: usize,
    value: impl Fn(usize) -> Complex64,
) -> Result<Complex<'_>> {
    let part = |part: fn(Complex64) -> f64| {
        let literal = Literal::build(TensorType::new(element, &[length]), |bytes| match element {
            ElementType::F64 => fill(bytes, |k| part(value(k)).to_ne_bytes()),
            _ => fill(bytes, |k| (part(value(k)) as f32).to_ne_bytes()),
        });
        literal.map(|literal| builder.constant(literal))
    };
    Ok(Complex { re: part(|z| z.re)?, im: part(|z| z.im)? })
}

fn fill<const N: usize>(bytes: &mut [u8], element: impl Fn(usize) -> [u8; N]) {
    bytes.as_chunks_mut().0.iter_mut().enumerate().for_each(|(k, place)| *place = element(k));
}
