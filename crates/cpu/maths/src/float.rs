//! What the functions need of either float format: its parameters, its bits, and polynomials.

use wootz_vir::{Cast, Scalar, V};

use crate::coefficients::ByFormat;

pub const INFINITY: f64 = f64::INFINITY;

pub trait Float<'b>: Copy {
    /// `single` for `F32` and `double` for `F64`.
    fn pick<T>(self, single: T, double: T) -> T;
    fn has_fma(self) -> bool;
    /// The width of the fraction field.
    fn fraction_bits(self) -> i64 {
        self.pick(23, 52)
    }
    fn exponent_bias(self) -> i64 {
        self.pick(127, 1023)
    }
    /// The bits of `value` in this format.
    fn bits_of(self, value: f64) -> i64 {
        self.pick((value as f32).to_bits().into(), value.to_bits() as i64)
    }
    /// Added to a much smaller number, this rounds it to an integer, which the sum's low bits then hold.
    fn rounder(self) -> f64 {
        1.5 * 2f64.powi(self.fraction_bits() as i32)
    }
    /// Below this, `x²` is lost beside 1.
    fn tiny(self) -> f64 {
        2f64.powi(self.pick(-12, -27))
    }

    /// These bits as a float.
    fn to_float(self) -> V<'b>;
    fn convert(self, to: Scalar) -> V<'b>;
    fn sign_bit(self) -> V<'b>;
    fn is_sign_negative(self) -> V<'b>;
    fn is_finite(self) -> V<'b>;
    /// Negated where `other`'s sign bit is set.
    fn times_sign_of(self, other: V<'b>) -> V<'b>;
    /// These two keep NaN.
    fn at_most(self, limit: f64) -> V<'b>;
    fn at_least(self, limit: f64) -> V<'b>;
    /// `2^self`, for an integer in the normal range.
    fn power_of_two(self) -> V<'b>;
    /// Estrin's scheme on groups of four and Horner's between them: nearly the latency of the one, at
    /// nearly the length of the other.
    fn polynomial(self, coefficients: &[f64]) -> V<'b>;
    fn horner(self, coefficients: &[f64]) -> V<'b>;
    fn fitted(self, coefficients: ByFormat) -> V<'b> {
        self.polynomial(self.pick(coefficients[0], coefficients[1]))
    }
}

impl<'b> Float<'b> for V<'b> {
    fn pick<T>(self, single: T, double: T) -> T {
        if self.scalar().bytes() == 4 { single } else { double }
    }

    fn has_fma(self) -> bool {
        self.builder().machine().has_fma
    }

    fn to_float(self) -> Self {
        self.cast(Cast::Bits, self.pick(Scalar::F32, Scalar::F64))
    }

    fn convert(self, to: Scalar) -> Self {
        self.cast(Cast::Signed, to)
    }

    fn sign_bit(self) -> Self {
        self.to_bits() & self.bits_of(-0.0)
    }

    fn is_sign_negative(self) -> Self {
        self.to_bits().lt(0)
    }

    fn is_finite(self) -> Self {
        self.abs().lt(INFINITY)
    }

    fn times_sign_of(self, other: Self) -> Self {
        (self.to_bits() ^ other.sign_bit()).to_float()
    }

    fn at_most(self, limit: f64) -> Self {
        self.like(limit).min(self)
    }

    fn at_least(self, limit: f64) -> Self {
        self.like(limit).max(self)
    }

    fn power_of_two(self) -> Self {
        into_exponent(self + (self.rounder() + self.exponent_bias() as f64))
    }

    fn polynomial(self, coefficients: &[f64]) -> Self {
        let square = self * self;
        let group = |group: &[f64]| combine(square, group.chunks(2).map(|pair| self.horner(pair)));
        combine(square * square, coefficients.chunks(4).map(group))
    }

    fn horner(self, coefficients: &[f64]) -> Self {
        combine(self, coefficients.iter().map(|&coefficient| self.like(coefficient)))
    }
}

fn combine<'b>(x: V<'b>, terms: impl DoubleEndedIterator<Item = V<'b>>) -> V<'b> {
    terms.rev().reduce(|sum, term| sum.mul_add(x, term)).expect("a polynomial has a term")
}

/// The float whose exponent field is the low bits of `x`.
pub fn into_exponent(x: V<'_>) -> V<'_> {
    (x.to_bits() << x.fraction_bits()).to_float()
}

/// A real constant, as the nearest `f64` and the rest.
#[derive(Clone, Copy)]
pub struct Constant(pub f64, pub f64);

pub const LN_2: Constant = Constant(std::f64::consts::LN_2, 2.3190468138462996e-17);
pub const LOG2_E: Constant = Constant(std::f64::consts::LOG2_E, 2.0355273740931033e-17);
pub const HALF_PI: Constant = Constant(std::f64::consts::FRAC_PI_2, 6.123233995736766e-17);

impl Constant {
    /// A head whose product with any integer of `spare` bits is exact in `x`'s format, and the rest.
    pub fn split(self, x: V<'_>, spare: i64) -> (f64, f64) {
        let head = f64::from_bits(self.0.to_bits() & u64::MAX << (52 - x.fraction_bits() + spare));
        (head, self.0 - head + self.1)
    }
}
