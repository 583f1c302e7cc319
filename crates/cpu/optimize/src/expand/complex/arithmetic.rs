//! Complex arithmetic on pairs of real tensors.

use std::ops;

use wootz_ir::{Direction, ElementType, Op, Operand, Tensor};

#[derive(Clone, Copy)]
pub struct Complex<'b> {
    pub re: Tensor<'b>,
    pub im: Tensor<'b>,
}

/// An `f64` pair times a power of four, such that its squared modulus neither overflows nor underflows.
pub struct Scaled<'b> {
    pub z: Complex<'b>,
    pub squared_modulus: Tensor<'b>,
    is_huge: Tensor<'b>,
    is_tiny: Tensor<'b>,
}

impl<'b> Scaled<'b> {
    const STEP: f64 = f64::from_bits((1023 + 600) << 52);

    /// `function` of the factor that undoes the scaling.
    pub fn of_factor(&self, function: fn(f64) -> f64) -> Tensor<'b> {
        (self.z.re.full_like(function(1.0)))
            .unless(self.is_huge, function(Self::STEP))
            .unless(self.is_tiny, function(1.0 / Self::STEP))
    }
}

impl<'b> Complex<'b> {
    pub fn new(re: Tensor<'b>, im: Tensor<'b>) -> Self {
        Self { re, im }
    }

    pub fn real(re: Tensor<'b>) -> Self {
        Self::new(re, re.full_like(0.0))
    }

    /// A number of this type whose every element is `re + i im`.
    pub fn full_like(self, re: f64, im: f64) -> Self {
        Self::new(self.re.full_like(re), self.re.full_like(im))
    }

    pub fn map(self, function: impl Fn(Tensor<'b>) -> Tensor<'b>) -> Self {
        Self::new(function(self.re), function(self.im))
    }

    pub fn convert(self, part: ElementType) -> Self {
        self.map(|x| x.convert(part))
    }

    pub fn scale(self, factor: impl Operand<'b>) -> Self {
        let factor = factor.beside(self.re);
        self.map(|x| x * factor)
    }

    pub fn conj(self) -> Self {
        Self::new(self.re, -self.im)
    }

    pub fn times_i(self) -> Self {
        Self::new(-self.im, self.re)
    }

    pub fn over_i(self) -> Self {
        Self::new(self.im, -self.re)
    }

    pub fn unless(self, condition: Tensor<'b>, replacement: Self) -> Self {
        Self::new(self.re.unless(condition, replacement.re), self.im.unless(condition, replacement.im))
    }

    pub fn equals(self, real: f64) -> Tensor<'b> {
        self.re.eq(real) & self.im.eq(0.0)
    }

    /// Whether either part is infinite, even if the other is NaN.
    pub fn is_infinite(self) -> Tensor<'b> {
        self.re.is_infinite() | self.im.is_infinite()
    }

    pub fn greater_magnitude(self) -> Tensor<'b> {
        self.re.abs().max(self.im.abs())
    }

    /// The order is lexicographic.
    pub fn compare(self, direction: Direction, total_order: bool, other: Self) -> Tensor<'b> {
        let compare =
            |direction, a, b| self.re.builder().apply(Op::Compare { direction, total_order }, &[a, b]);
        let (re, im) = (compare(direction, self.re, other.re), compare(direction, self.im, other.im));
        match direction {
            Direction::Eq => re & im,
            Direction::Ne => re | im,
            _ => compare(Direction::Eq, self.re, other.re).select(im, re),
        }
    }

    fn squared_modulus(self) -> Tensor<'b> {
        self.re.fma(self.re, self.im * self.im)
    }

    pub fn scaled(self) -> Scaled<'b> {
        let size = self.greater_magnitude();
        let (is_huge, is_tiny) = (size.gt(1e140), size.lt(1e-140));
        let factor = size.full_like(1.0).unless(is_huge, 1.0 / Scaled::STEP).unless(is_tiny, Scaled::STEP);
        let z = self.scale(factor);
        Scaled { z, squared_modulus: z.squared_modulus(), is_huge, is_tiny }
    }

    pub fn abs(self) -> Tensor<'b> {
        let modulus = if self.re.element() == ElementType::F32 {
            self.convert(ElementType::F64).map(|x| x * x).sum_of_parts().sqrt().convert(ElementType::F32)
        } else {
            let scaled = self.scaled();
            scaled.squared_modulus.sqrt() * scaled.of_factor(|factor| factor)
        };
        modulus.unless(self.is_infinite(), f64::INFINITY)
    }

    fn sum_of_parts(self) -> Tensor<'b> {
        self.re + self.im
    }

    pub fn square(self) -> Self {
        let Self { re: x, im: y } = self;
        // With equal magnitudes one factor is zero, and the other may have overflowed.
        let cancels = x.abs().eq(y.abs()) & x.is_finite();
        Self::new(((x - y) * (x + y)).unless(cancels, 0.0), x * y * 2.0)
    }

    /// The quotient of finite numbers.
    fn finite_quotient(self, divisor: Self) -> Self {
        if self.re.element() == ElementType::F32 {
            // In `f64`, products of the parts are exact and in range.
            let (a, b) = (self.convert(ElementType::F64), divisor.convert(ElementType::F64));
            return (a * b.conj()).scale(1.0 / b.map(|x| x * x).sum_of_parts()).convert(ElementType::F32);
        }
        // Smith's method, after a quarter turn of both sides if that makes the divisor's real part the greater.
        let turns = divisor.re.abs().lt(divisor.im.abs());
        let (a, b) = (self.unless(turns, self.over_i()), divisor.unless(turns, divisor.over_i()));
        let ratio = b.im / b.re;
        let denominator = b.re + b.im * ratio;
        Self::new(a.re + a.im * ratio, a.im - a.re * ratio).map(|x| x / denominator)
    }

    /// For an infinite number, a finite one in the same direction.
    fn direction(self) -> Self {
        self.map(|x| x.is_infinite().convert(x.element()).with_sign_of(x))
    }
}

impl ops::Add for Complex<'_> {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::new(self.re + other.re, self.im + other.im)
    }
}

impl ops::Sub for Complex<'_> {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self::new(self.re - other.re, self.im - other.im)
    }
}

impl ops::Neg for Complex<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.map(|x| -x)
    }
}

impl ops::Mul for Complex<'_> {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        Self::new(self.re * other.re - self.im * other.im, self.re * other.im + self.im * other.re)
    }
}

/// Zeros and infinities behave as in Annex G of the C standard.
impl ops::Div for Complex<'_> {
    type Output = Self;

    fn div(self, divisor: Self) -> Self {
        let quotient = self.finite_quotient(divisor);
        let is_finite = |z: Self| z.greater_magnitude().is_finite();
        let infinity = self.re.full_like(f64::INFINITY);
        let limit = quotient
            .unless(
                self.is_infinite() & is_finite(divisor),
                (self.direction() * divisor.conj()).scale(infinity),
            )
            .unless(
                divisor.is_infinite() & is_finite(self),
                (self.scale(0.5) * divisor.direction().conj()).scale(0.0),
            )
            .unless(divisor.equals(0.0), self.scale(infinity.with_sign_of(divisor.re)));
        quotient.unless(quotient.re.is_nan() & quotient.im.is_nan(), limit)
    }
}
