//! Conversions between narrow floats and wide types, as arithmetic on bits.

use wootz_ir::ElementType::{self, Bf16, F16, F32, F64, I32, U32};
use wootz_ir::{FloatFormat, Specials, Tensor};

use super::widen;

// The layout of `f32`.
const MANTISSA_BITS: i64 = 23;
const BIAS: i64 = 127;
const INFINITY: i64 = 0xff << MANTISSA_BITS;
const QUIET_NAN: i64 = INFINITY | 1 << (MANTISSA_BITS - 1);

/// The `f32` with the value of `x`, which has `format`.
pub(super) fn decode(x: Tensor<'_>, format: FloatFormat) -> Tensor<'_> {
    if x.element() == F16 {
        return x.convert(F32);
    }
    let bits = x.encode().convert(I32);
    let (kept, bias, sign_bit) =
        (i64::from(format.mantissa_bits), i64::from(format.bias), format.sign_bit() as i64);
    if x.element() == Bf16 {
        return (bits << (MANTISSA_BITS - kept)).bitcast(F32);
    }
    let magnitude = bits & (sign_bit - 1);
    let aligned = magnitude << (MANTISSA_BITS - kept);
    let subnormal = match format.specials {
        Specials::PowersOfTwo => x.builder().full(&x.ty().with_element(F32), format.decode(0)),
        _ => magnitude.convert(F32) * format.decode(1),
    };
    let finite = (aligned + ((BIAS - bias) << MANTISSA_BITS))
        .unless(magnitude.lt(1_i64 << kept), subnormal.bitcast(I32));
    let is_beyond = magnitude.gt(format.max_finite() as i64);
    let unsigned = match format.specials {
        Specials::Ieee => finite.unless(is_beyond, aligned | INFINITY),
        Specials::NanIsAllOnes | Specials::PowersOfTwo => finite.unless(is_beyond, QUIET_NAN),
        Specials::NanIsNegativeZero => finite.unless(bits.eq(sign_bit), QUIET_NAN),
        Specials::Finite => finite,
    };
    (unsigned | (bits & sign_bit) << (31 - i64::from(sign_bit.ilog2()))).bitcast(F32)
}

/// The `element`, which has `format`, nearest to a value of a wide type.
pub(super) fn encode(x: Tensor<'_>, element: ElementType, format: FloatFormat) -> Tensor<'_> {
    let x = to_f32_for_rounding(x, format);
    if element == F16 {
        return x.convert(F16);
    }
    let bits = x.bitcast(I32);
    let (kept, bias, sign_bit) =
        (i64::from(format.mantissa_bits), i64::from(format.bias), format.sign_bit() as i64);
    let (max_finite, nan) = (format.max_finite() as i64, format.nan() as i64);
    if format.specials == Specials::PowersOfTwo {
        // Ties round up. The least value is subnormal in `f32`, and so is the tie above it.
        let half = 1_i64 << (MANTISSA_BITS - 1);
        let exponent = (bits + half).shift_right_logical(MANTISSA_BITS).unless(bits.lt(half + half / 2), 0);
        return exponent.unless(!(x.gt(0.0) & x.is_finite()), nan).decode(element);
    }
    let sign = bits.shift_right_logical(31 - i64::from(sign_bit.ilog2())) & sign_bit;
    if element == Bf16 {
        // With the exponents of `f32`, subnormals and overflow need no care.
        return bits.round_off(MANTISSA_BITS - kept).unless(x.is_nan(), sign | nan).decode(element);
    }

    let size = x.abs();
    let normal = size.bitcast(I32).round_off(MANTISSA_BITS - kept) - ((BIAS - bias) << kept);
    // Neighbours of `anchor` are one subnormal step apart, so adding it rounds to a count of steps.
    let anchor = size.full_like(format.decode(1) * f64::from(1 << MANTISSA_BITS));
    let subnormal = (size + anchor).bitcast(I32) - anchor.bitcast(I32);
    let magnitude = normal.unless(size.lt(format.decode(1 << kept)), subnormal);
    let overflow = if format.specials == Specials::Finite { max_finite } else { max_finite + 1 };
    let magnitude = magnitude.min(overflow).unless(x.is_nan(), nan);
    let has_sign = format.specials != Specials::NanIsNegativeZero;
    (if has_sign { magnitude | sign } else { (magnitude | sign).unless(magnitude.eq(0), 0) }).decode(element)
}

/// `a * b + c`, rounded once.
pub(super) fn fma<'b>(a: Tensor<'b>, b: Tensor<'b>, c: Tensor<'b>) -> Tensor<'b> {
    let wide = |x| widen(x).convert(F64);
    let (sum, error) = (wide(a) * wide(b)).exact_sum(wide(c));
    super::convert(round_to_odd(sum, error), a.element())
}

/// An `f32` that rounds to the same value of `format` as `x` does.
fn to_f32_for_rounding(x: Tensor<'_>, format: FloatFormat) -> Tensor<'_> {
    let element = x.element();
    let overflows_first = format.decode(format.max_finite()) < f64::from(1 << MANTISSA_BITS);
    if element == F32 || element.bits() <= 16 || (element.is_integer() && overflows_first) {
        return x.convert(F32);
    }
    let mut wide = x.convert(F64);
    if ![F64, I32, U32].contains(&element) {
        // An integer too long for `f64` is rounded to odd at its twelfth bit.
        let odd = (x | ((x & 0x7ff) + 0x7ff)) & !0x7ff_i64;
        wide = wide.unless(wide.abs().ge((1_u64 << 53) as f64), odd.convert(F64));
    }
    let nearest = wide.convert(F32);
    round_to_odd(nearest, wide - nearest.convert(F64))
}

/// Of the two floats around an inexact `nearest + error`, the one whose last bit is set. That bit records
/// that something was lost, so rounding again to a format at least two bits shorter is as rounding once.
fn round_to_odd<'b>(nearest: Tensor<'b>, error: Tensor<'b>) -> Tensor<'b> {
    let bits = nearest.encode();
    let overshot = (error.lt(0.0) & nearest.gt(0.0)) | (error.gt(0.0) & nearest.lt(0.0));
    let odd = bits.unless(overshot, bits - 1) | 1;
    nearest.unless(error.abs().gt(0.0), odd.bitcast(nearest.element()))
}
