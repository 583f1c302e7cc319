//! Real and complex numbers alike, so that each algorithm is written once.

use std::ops::{Add, Mul, Neg, Sub};

use wootz_ir::ElementType;
use wootz_vir::{Builder, Cast, Scalar, V};

/// The type of the numbers that a routine works on.
#[derive(Clone, Copy, Debug)]
pub struct Field {
    /// That of each part.
    pub scalar: Scalar,
    pub is_complex: bool,
}

impl Field {
    pub fn of(element: ElementType) -> Self {
        let scalar = if element.real() == ElementType::F32 { Scalar::F32 } else { Scalar::F64 };
        Self { scalar, is_complex: element.is_complex() }
    }

    pub fn parts(self) -> usize {
        1 + usize::from(self.is_complex)
    }

    pub fn bytes(self) -> usize {
        self.parts() * self.scalar.bytes()
    }

    pub fn name(self) -> String {
        format!("{}{}", if self.is_complex { 'c' } else { 'f' }, 8 * self.bytes())
    }

    pub fn constant<'b>(self, b: &'b Builder<'b>, lanes: usize, value: f64) -> Number<'b> {
        self.real(b.float(self.scalar.lanes(lanes), value))
    }

    pub fn real(self, re: V<'_>) -> Number<'_> {
        Number { re, im: self.is_complex.then(|| re.like(0.0)) }
    }
}

/// One entry, or one in each lane.
#[derive(Clone, Copy)]
pub struct Number<'b> {
    pub re: V<'b>,
    pub im: Option<V<'b>>,
}

impl<'b> Number<'b> {
    pub fn from_parts(parts: &[V<'b>]) -> Self {
        Self { re: parts[0], im: parts.get(1).copied() }
    }

    pub fn parts(self) -> Vec<V<'b>> {
        [self.re].into_iter().chain(self.im).collect()
    }

    pub fn map(self, change: impl Fn(V<'b>) -> V<'b>) -> Self {
        Self { re: change(self.re), im: self.im.map(change) }
    }

    pub fn zip(self, other: Self, join: impl Fn(V<'b>, V<'b>) -> V<'b>) -> Self {
        Self { re: join(self.re, other.re), im: self.im.zip(other.im).map(|(a, b)| join(a, b)) }
    }

    pub fn conj(self) -> Self {
        Self { im: self.im.map(Neg::neg), ..self }
    }

    pub fn splat(self, lanes: usize) -> Self {
        self.map(|part| part.splat(lanes))
    }

    pub fn scaled(self, factor: V<'b>) -> Self {
        self.map(|part| part * factor)
    }

    /// This where `condition` holds, and `other` elsewhere.
    pub fn only_if(self, condition: V<'b>, other: Self) -> Self {
        self.zip(other, |a, b| condition.select(a, b))
    }

    /// `self * factor + addend`
    pub fn mul_add(self, factor: Self, addend: Self) -> Self {
        let re = self.re.mul_add(factor.re, addend.re);
        match (self.im, factor.im, addend.im) {
            (Some(a), Some(b), Some(c)) => {
                Self { re: (-a).mul_add(b, re), im: Some(a.mul_add(factor.re, self.re.mul_add(b, c))) }
            }
            _ => Self { re, im: None },
        }
    }

    /// The product, in fewer instructions than `*` takes. Its parts are not rounded alike, so a number times its conjugate
    /// may not be real.
    pub fn times(self, factor: Self) -> Self {
        match self.im.zip(factor.im) {
            Some((a, b)) => {
                Self { re: (-a).mul_add(b, self.re * factor.re), im: Some(a.mul_add(factor.re, self.re * b)) }
            }
            None => self * factor,
        }
    }

    /// `|re| + |im|`, by which LAPACK compares sizes.
    pub fn magnitude(self) -> V<'b> {
        self.im.map_or(self.re.abs(), |im| self.re.abs() + im.abs())
    }

    /// `|self|² + addend`
    pub fn add_square(self, addend: V<'b>) -> V<'b> {
        self.parts().into_iter().fold(addend, |sum, part| part.mul_add(part, sum))
    }

    pub fn over(self, divisor: Self) -> Self {
        let Some(im) = divisor.im else { return self.map(|part| part / divisor.re) };
        let scale = inverse_power(divisor.re.abs().max(im.abs()));
        let near_one = divisor.scaled(scale);
        let square = near_one.add_square(scale.like(0.0));
        (self * near_one.conj()).map(|part| part / square * scale)
    }
}

/// A normal power of two that brings `size` as near to the range from 1 to 2 as any does.
pub fn inverse_power(size: V<'_>) -> V<'_> {
    let least = if size.scalar() == Scalar::F32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
    let exponent = size.max(least).min(1.0 / least).to_bits() & size.like(f64::INFINITY).to_bits();
    (size.like(2.0 / least).to_bits() - exponent).cast(Cast::Bits, size.scalar())
}

impl Add for Number<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.zip(other, Add::add)
    }
}

impl Sub for Number<'_> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.zip(other, Sub::sub)
    }
}

impl Neg for Number<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.map(Neg::neg)
    }
}

impl Mul for Number<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let re = self.re * other.re;
        match self.im.zip(other.im) {
            Some((a, b)) => Self { re: re - a * b, im: Some(self.re * b + a * other.re) },
            None => Self { re, im: None },
        }
    }
}
