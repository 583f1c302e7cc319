//! Element-wise formulas on floats and on their bits.

use crate::ElementType::{self, Bool, F32, U8, U32, U64};
use crate::{ElementKind, Op, Operand, Tensor};

impl<'b> Tensor<'b> {
    /// `self * factor + addend`, rounded once.
    pub fn fma(self, factor: impl Operand<'b>, addend: impl Operand<'b>) -> Self {
        self.builder.apply(Op::Fma, &[self, factor.beside(self), addend.beside(self)])
    }

    pub fn is_nan(self) -> Self {
        self.ne(self)
    }

    pub fn is_infinite(self) -> Self {
        self.abs().eq(f64::INFINITY)
    }

    /// In `f32` if the type is a narrower float.
    pub fn promoted(self) -> Self {
        if self.element().is_float() && self.element().bits() < 32 { self.convert(F32) } else { self }
    }

    /// The magnitude of this `f32` or `f64` with the sign of `other`.
    pub fn with_sign_of(self, other: Self) -> Self {
        let bits = ElementType::unsigned_bytes(self.element().bits());
        let sign = other.bitcast(bits) & (1_i64 << (bits.bits() - 1));
        (self.abs().bitcast(bits) | sign).bitcast(self.element())
    }

    /// The polynomial with these coefficients, the highest power's first, at this point.
    pub fn polynomial(self, coefficients: &[f64]) -> Self {
        coefficients[1..].iter().fold(self.full_like(coefficients[0]), |sum, &next| sum.fma(self, next))
    }

    /// The rounded sum, and what rounding took from it (Knuth).
    pub fn exact_sum(self, other: Self) -> (Self, Self) {
        let sum = self + other;
        let other_kept = sum - self;
        (sum, (self - (sum - other_kept)) + (other - other_kept))
    }

    /// The rounded product, and what rounding took from it.
    pub fn exact_product(self, other: Self) -> (Self, Self) {
        let product = self * other;
        (product, self.fma(other, -product))
    }

    /// The encodings of a real tensor's elements, as unsigned integers of whole bytes.
    pub fn encode(self) -> Self {
        match self.element() {
            Bool => self.convert(U8),
            element => self.bitcast(storage(element)).convert(ElementType::unsigned_bytes(element.bits())),
        }
    }

    /// The elements that the low bits of these integers encode.
    pub fn decode(self, element: ElementType) -> Self {
        let bytes = self.convert(ElementType::unsigned_bytes(element.bits()));
        match element {
            Bool => (bytes & 1).ne(0),
            _ => bytes.convert(storage(element)).bitcast(element),
        }
    }

    /// Drops the low bits of integers, rounding to nearest with ties to even.
    pub fn round_off(self, dropped: i64) -> Self {
        let is_odd = self.shift_right_logical(dropped) & 1;
        (self + is_odd + ((1_i64 << (dropped - 1)) - 1)).shift_right_logical(dropped)
    }

    /// The low and the high 32 bits of a `u64`.
    pub fn halves(self) -> [Self; 2] {
        [self, self.shift_right_logical(32)].map(|half| half.convert(U32))
    }

    /// The `u64` whose low half is this `u32`.
    pub fn with_high_half(self, high: Self) -> Self {
        self.convert(U64) | (high.convert(U64) << 32)
    }
}

/// The type through which `element`'s bits are reached by a `Bitcast` that keeps the shape.
fn storage(element: ElementType) -> ElementType {
    ElementType::integer(ElementKind::Unsigned, element.bits()).unwrap_or(U8)
}
