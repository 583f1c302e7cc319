//! Conversions between `F32` and the `I16` bits of an IEEE half.

use wootz_vir::{Cast, Scalar, V};

use crate::float::Float;

/// What takes a half's exponent field to a float's, in place.
const REBIAS: i64 = (127 - 15) << 23;
/// How many more fraction bits a float has.
const EXTRA_BITS: i64 = 13;
const LEAST_NORMAL: f64 = 1.0 / 16384.0;
const HALF_INFINITY: i64 = 0x7c00;

pub fn half_to_float(bits: V<'_>) -> V<'_> {
    if bits.builder().machine().has_half_conversion {
        return bits.cast(Cast::HalfToFloat, Scalar::F32);
    }
    let bits = bits.cast(Cast::Signed, Scalar::I32);
    let magnitude = bits & 0x7fff;
    let normal =
        (magnitude << EXTRA_BITS) + magnitude.lt(HALF_INFINITY).select(bits.like(REBIAS), 2 * REBIAS);
    let subnormal = magnitude.convert(Scalar::F32) * (LEAST_NORMAL / 1024.0);
    magnitude.lt(1024).select(subnormal, normal.to_float()).times_sign_of(bits)
}

/// Rounds to nearest, ties to even.
pub fn float_to_half(x: V<'_>) -> V<'_> {
    if x.builder().machine().has_half_conversion {
        return x.cast(Cast::FloatToHalf, Scalar::I16);
    }
    let (a, bits) = (x.abs(), x.abs().to_bits());
    let normal = (bits + (bits >> EXTRA_BITS & 1) + ((1 << (EXTRA_BITS - 1)) - 1 - REBIAS)) >> EXTRA_BITS;
    // The last place of a float beside 0.5 is that of a subnormal half.
    let subnormal = (a + 0.5).to_bits() - x.bits_of(0.5);
    let nan = bits >> EXTRA_BITS & 0x3ff | HALF_INFINITY | 0x200;
    let magnitude = x.is_nan().select(nan, a.lt(LEAST_NORMAL).select(subnormal, normal.min(HALF_INFINITY)));
    (magnitude | x.sign_bit() >> 16).cast(Cast::Signed, Scalar::I16)
}
