//! Tables of roots of unity.

use std::f64::consts::TAU;

use num_complex::Complex64;
use wootz_ir::{Builder, ElementType, Literal, Result, root_of_unity};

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
    constant(builder, element, &powers(length, order, exponent))
}

pub fn powers(length: usize, order: usize, exponent: Exponent) -> Vec<Complex64> {
    let power = |k| match exponent {
        Exponent::Times(factor) => k * factor,
        Exponent::Square => k * k,
    };
    (0..length).map(|k| root_of_unity(power(k), order)).map(|[re, im]| Complex64::new(re, im)).collect()
}

pub fn constant<'b>(builder: &'b Builder, element: ElementType, values: &[Complex64]) -> Result<Complex<'b>> {
    let literal = |part: Vec<f64>| match element {
        ElementType::F64 => Literal::from_slice(&[part.len()], &part),
        _ => Literal::from_slice(&[part.len()], &part.iter().map(|&x| x as f32).collect::<Vec<_>>()),
    };
    let (re, im) = values.iter().map(|z| (z.re, z.im)).unzip();
    Ok(Complex { re: builder.constant(literal(re)?), im: builder.constant(literal(im)?) })
}
