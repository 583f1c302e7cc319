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
    match exponent {
        Exponent::Times(factor) => constant(builder, element, length, |k| root(k * factor, order)),
        Exponent::Square => {
            let roots = Roots::new(order);
            constant(builder, element, length, |k| roots.get(k * k))
        }
    }
}

fn root(power: usize, order: usize) -> Complex64 {
    let [re, im] = root_of_unity(power, order);
    Complex64::new(re, im)
}

/// All the roots of one order, for the price of a few thousand. Each is a coarse root, turned by so small an angle that
/// only the last addition adds to its error.
pub struct Roots {
    order: usize,
    fine_bits: u32,
    coarse: Vec<Complex64>,
    /// The first roots, less one.
    fine: Vec<Complex64>,
}

impl Roots {
    const COARSE_BITS: u32 = 9;

    pub fn new(order: usize) -> Self {
        let fine_bits = order.ilog2().saturating_sub(Self::COARSE_BITS);
        let less_one = |power| {
            let half = root(power, 2 * order);
            Complex64::new(-half.im, half.re) * (2.0 * half.im)
        };
        let coarse = (0..order).step_by(1 << fine_bits).map(|power| root(power, order)).collect();
        Self { order, fine_bits, coarse, fine: (0..1 << fine_bits).map(less_one).collect() }
    }

    pub fn get(&self, power: usize) -> Complex64 {
        let power = if power < self.order { power } else { power % self.order };
        let coarse = self.coarse[power >> self.fine_bits];
        coarse + coarse * self.fine[power & (self.fine.len() - 1)]
    }
}

/// A vector of `length` values, with parts of type `element`.
pub fn constant(
    builder: &Builder,
    element: ElementType,
    length: usize,
    value: impl Fn(usize) -> Complex64,
) -> Result<Complex<'_>> {
    let (ty, mut im) = (TensorType::new(element, &[length]), None);
    let re = Literal::build(ty.clone(), |re| {
        im = Some(Literal::build(ty, |im| match element {
            ElementType::F64 => fill([re, im], value, f64::to_ne_bytes),
            _ => fill([re, im], value, |part| (part as f32).to_ne_bytes()),
        }));
    })?;
    Ok(Complex { re: builder.constant(re), im: builder.constant(im.expect("the real parts were filled")?) })
}

fn fill<const N: usize>(
    parts: [&mut [u8]; 2],
    value: impl Fn(usize) -> Complex64,
    encode: impl Fn(f64) -> [u8; N],
) {
    let [re, im] = parts.map(|bytes| bytes.as_chunks_mut().0);
    for (k, (re, im)) in re.iter_mut().zip(im).enumerate() {
        let z = value(k);
        (*re, *im) = (encode(z.re), encode(z.im));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn roots_from_two_tables_are_within_a_rounding_of_those_from_the_sine_and_cosine() {
        for order in [74, 1023, 1024, 4099, 200_006] {
            let roots = Roots::new(order);
            for power in (0..order).chain([order, order * order - 1]) {
                let gap = roots.get(power) - root(power, order);
                assert!(gap.re.abs().max(gap.im.abs()) <= 1.5 * f64::EPSILON, "{power} of {order}: {gap}");
            }
        }
    }
}
