//! The wide numbers in which contractions and factorisations are computed.

use std::num::Wrapping;
use std::ops::{Add, Mul};

use num_complex::{Complex64, ComplexFloat};
use wootz_ir::ElementType;

use crate::complex;
use crate::scalar::Scalar;

pub trait Ring: Copy + Default + Add<Output = Self> + Mul<Output = Self> {
    fn widen(scalar: Scalar) -> Self;
    fn narrow(self, element: ElementType) -> Scalar;
}

/// Serves `Bool` too: a sum of products is nonzero where an `or` of `and`s is true.
impl Ring for Wrapping<u64> {
    fn widen(scalar: Scalar) -> Self {
        Self(scalar.bits as u64)
    }

    fn narrow(self, element: ElementType) -> Scalar {
        Scalar::from_integer(element, self.0.into())
    }
}

impl Ring for f64 {
    fn widen(scalar: Scalar) -> Self {
        scalar.float()
    }

    fn narrow(self, element: ElementType) -> Scalar {
        Scalar::from_float(element, self)
    }
}

impl Ring for Complex64 {
    fn widen(scalar: Scalar) -> Self {
        scalar.complex()
    }

    fn narrow(self, element: ElementType) -> Scalar {
        Scalar::from_complex(element, self)
    }
}

pub trait Field: Ring + ComplexFloat<Real = f64> {
    fn real(value: f64) -> Self;
    /// Division that does not overflow on the way.
    fn over(self, divisor: Self) -> Self;
}

impl Field for f64 {
    fn real(value: f64) -> Self {
        value
    }

    fn over(self, divisor: Self) -> Self {
        self / divisor
    }
}

impl Field for Complex64 {
    fn real(value: f64) -> Self {
        value.into()
    }

    fn over(self, divisor: Self) -> Self {
        complex::divide(self, divisor)
    }
}

/// The rounded sum, and exactly what the rounding lost.
pub fn two_sum(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let b_kept = sum - a;
    (sum, (a - (sum - b_kept)) + (b - b_kept))
}

/// The sum of the products of the pairs, as if computed in three times the precision.
pub fn sum_of_products(pairs: &[(f64, f64)]) -> f64 {
    let (mut sum, mut lost, mut rest) = (0.0, 0.0, 0.0);
    for &(a, b) in pairs {
        let (next, error) = two_sum(sum, a * b);
        sum = next;
        for error in [error, a.mul_add(b, -(a * b))] {
            let (next, error) = two_sum(lost, error);
            (lost, rest) = (next, rest + error);
        }
    }
    if lost.is_finite() { sum + lost + rest } else { sum }
}
