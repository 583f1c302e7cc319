//! Pieces that the formulas for complex numbers, special functions and narrow types share.

use wootz_ir::{ElementKind, ElementType, Op, Operand, Tensor, UnaryOp};

pub(super) trait Formula<'b>: Copy {
    /// `self * factor + addend`, rounded once.
    fn fma(self, factor: impl Operand<'b>, addend: impl Operand<'b>) -> Self;
    fn round_even(self) -> Self;
    fn is_nan(self) -> Self;
    fn is_infinite(self) -> Self;
    /// The magnitude of this `f32` or `f64` with the sign of `other`.
    fn with_sign_of(self, other: Self) -> Self;
    /// `replacement` where `condition` holds, and this value elsewhere.
    fn unless(self, condition: Self, replacement: impl Operand<'b>) -> Self;
    /// The polynomial with these coefficients, the highest power's first, at this point.
    fn polynomial(self, coefficients: &[f64]) -> Self;
    /// The rounded sum, and what rounding took from it (Knuth).
    fn exact_sum(self, other: Self) -> (Self, Self);
    /// The rounded product, and what rounding took from it.
    fn exact_product(self, other: Self) -> (Self, Self);
}

impl<'b> Formula<'b> for Tensor<'b> {
    fn fma(self, factor: impl Operand<'b>, addend: impl Operand<'b>) -> Self {
        self.builder().apply(Op::Fma, &[self, factor.beside(self), addend.beside(self)])
    }

    fn round_even(self) -> Self {
        self.unary(UnaryOp::RoundEven)
    }

    fn is_nan(self) -> Self {
        self.ne(self)
    }

    fn is_infinite(self) -> Self {
        self.abs().eq(f64::INFINITY)
    }

    fn with_sign_of(self, other: Self) -> Self {
        let bits = unsigned(self.element().bits());
        let sign = other.bitcast(bits) & (1_i64 << (bits.bits() - 1));
        (self.abs().bitcast(bits) | sign).bitcast(self.element())
    }

    fn unless(self, condition: Self, replacement: impl Operand<'b>) -> Self {
        condition.select(replacement.beside(self), self)
    }

    fn polynomial(self, coefficients: &[f64]) -> Self {
        coefficients[1..].iter().fold(self.full_like(coefficients[0]), |sum, &next| sum.fma(self, next))
    }

    fn exact_sum(self, other: Self) -> (Self, Self) {
        let sum = self + other;
        let other_kept = sum - self;
        (sum, (self - (sum - other_kept)) + (other - other_kept))
    }

    fn exact_product(self, other: Self) -> (Self, Self) {
        let product = self * other;
        (product, self.fma(other, -product))
    }
}

/// The narrowest unsigned type of whole bytes that has at least this many bits.
pub(super) fn unsigned(bits: u32) -> ElementType {
    match bits {
        0..=8 => ElementType::U8,
        9..=16 => ElementType::U16,
        17..=32 => ElementType::U32,
        _ => ElementType::U64,
    }
}

/// The type through which `element`'s bits are reached by a `Bitcast` that keeps the shape.
fn storage(element: ElementType) -> ElementType {
    ElementType::integer(ElementKind::Unsigned, element.bits()).unwrap_or(ElementType::U8)
}

/// The encodings of a real tensor's elements, as unsigned integers of whole bytes.
pub(super) fn to_bits(x: Tensor<'_>) -> Tensor<'_> {
    match x.element() {
        ElementType::Bool => x.convert(ElementType::U8),
        element => x.bitcast(storage(element)).convert(unsigned(element.bits())),
    }
}

/// The elements that the low bits of some integers encode.
pub(super) fn from_bits(bits: Tensor<'_>, element: ElementType) -> Tensor<'_> {
    let bytes = bits.convert(unsigned(element.bits()));
    match element {
        ElementType::Bool => (bytes & 1).ne(0),
        _ => bytes.convert(storage(element)).bitcast(element),
    }
}

/// Drops the low bits of integers, rounding to nearest with ties to even.
pub(super) fn round_off(bits: Tensor<'_>, dropped: i64) -> Tensor<'_> {
    let is_odd = bits.shift_right_logical(dropped) & 1;
    (bits + is_odd + ((1_i64 << (dropped - 1)) - 1)).shift_right_logical(dropped)
}
