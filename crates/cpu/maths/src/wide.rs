//! Unevaluated sums of two floats, for the steps that need more digits than the format has.
//!
//! Nothing here guards against overflow or underflow, and results are not renormalised, so that the high
//! parts do not wait for the low ones.

use std::ops::{Add, Div, Mul, Neg};

use wootz_vir::{Operand, V};

use crate::float::Float;

#[derive(Clone, Copy)]
pub struct Wide<'b> {
    pub high: V<'b>,
    pub low: V<'b>,
}

/// `a * b + c`, where `c` nearly cancels the product. Without FMA the product's error is found by Dekker's
/// method.
pub fn residual<'b>(a: V<'b>, b: impl Operand<'b>, c: V<'b>) -> V<'b> {
    let b = a.like(b);
    if a.has_fma() {
        return a.mul_add(b, c);
    }
    let halves = |x: V<'b>| {
        let scaled = x * x.pick(4097.0, 134_217_729.0);
        let head = scaled - (scaled - x);
        (head, x - head)
    };
    let (product, (a1, a2), (b1, b2)) = (a * b, halves(a), halves(b));
    (product + c) + (a1 * b1 - product + a1 * b2 + a2 * b1 + a2 * b2)
}

impl<'b> Wide<'b> {
    pub fn exact(x: V<'b>) -> Self {
        // Adding -0 is the identity, so back ends drop it.
        Self { high: x, low: x.like(-0.0) }
    }

    pub fn sum(a: V<'b>, b: V<'b>) -> Self {
        let high = a + b;
        let from_b = high - a;
        Self { high, low: (a - (high - from_b)) + (b - from_b) }
    }

    /// A shorter `sum`, for an `a` that is a multiple of `b`'s last place, as it is when it is the larger.
    pub fn ordered_sum(a: V<'b>, b: V<'b>) -> Self {
        let high = a + b;
        Self { high, low: (a - high) + b }
    }

    pub fn product(a: V<'b>, b: V<'b>) -> Self {
        let high = a * b;
        Self { high, low: residual(a, b, -high) }
    }

    /// `larger + self`, under the condition of `ordered_sum`.
    pub fn added_to(self, larger: impl Operand<'b>) -> Self {
        Self::ordered_sum(self.high.like(larger), self.high).with_small(self.low)
    }

    /// Adds a number that is of the low part's size.
    pub fn with_small(self, small: impl Operand<'b>) -> Self {
        Self { high: self.high, low: self.low + small }
    }

    pub fn times(self, factor: V<'b>) -> Self {
        let product = Self::product(self.high, factor);
        Self { high: product.high, low: self.low.mul_add(factor, product.low) }
    }

    pub fn normalized(self) -> Self {
        Self::ordered_sum(self.high, self.low)
    }

    pub fn rounded(self) -> V<'b> {
        self.high + self.low
    }

    pub fn sqrt(self) -> Self {
        let high = self.high.sqrt();
        Self { high, low: (residual(high, -high, self.high) + self.low) / (high + high).at_least(1e-30) }
    }

    pub fn select(condition: V<'b>, on_true: Self, on_false: Self) -> Self {
        Self {
            high: condition.select(on_true.high, on_false.high),
            low: condition.select(on_true.low, on_false.low),
        }
    }
}

impl Add for Wide<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::sum(self.high, other.high).with_small(self.low + other.low)
    }
}

impl Neg for Wide<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        Self { high: -self.high, low: -self.low }
    }
}

impl Mul for Wide<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let partial = self.times(other.high);
        Self { high: partial.high, low: self.high.mul_add(other.low, partial.low) }
    }
}

impl Div for Wide<'_> {
    type Output = Self;

    fn div(self, divisor: Self) -> Self {
        let high = self.high / divisor.high;
        let rest = divisor.low.mul_add(-high, residual(divisor.high, -high, self.high) + self.low);
        Self { high, low: rest / divisor.high }
    }
}
