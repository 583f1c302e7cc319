//! Logarithms: `log(x) = e log(2) + log(m)` with `√½ <= m < √2`.

use std::f64::consts::FRAC_1_SQRT_2;

use wootz_vir::{Scalar, V};

use crate::coefficients::{LOG_DOUBLE, LOG_LONG, LOG_SINGLE, LOG2_SHORT};
use crate::float::{Float, INFINITY, LN_2, LOG2_E};
use crate::subroutine::unless_rare;
use crate::wide::{Wide, residual};

/// `[m, e]` of a positive normal number. For any other, both are at least finite.
fn split_normal(x: V<'_>) -> [V<'_>; 2] {
    let (least, fraction) = (x.bits_of(FRAC_1_SQRT_2), x.fraction_bits());
    let offset = x.to_bits() - least;
    let m = ((offset & ((1 << fraction) - 1)) + least).to_float();
    if x.scalar() == Scalar::F32 {
        return [m, (offset >> fraction).convert(Scalar::F32)];
    }
    // Before AVX-512, x86 neither converts vectors of `I64` nor shifts them with their sign.
    let biased = (offset + x.bits_of(1.0)).shr_unsigned(fraction) | x.bits_of(x.rounder());
    [m, biased.to_float() - (x.rounder() + x.exponent_bias() as f64)]
}

fn least_normal(x: V<'_>) -> f64 {
    x.pick(f32::MIN_POSITIVE.into(), f64::MIN_POSITIVE)
}

/// `[m, e]` of a positive finite number.
pub fn split_finite(x: V<'_>) -> [V<'_>; 2] {
    let is_subnormal = x.lt(least_normal(x));
    let [m, e] = split_normal(is_subnormal.select(x * 2f64.powi(64), x));
    [m, is_subnormal.select(e - 64.0, e)]
}

/// `[m, e]` of any number. Where the logarithm is not finite, `e` is that logarithm.
pub fn split(x: V<'_>) -> [V<'_>; 2] {
    let least = x.bits_of(least_normal(x));
    let is_rare = !(x.to_bits() - least).lt_unsigned(x.bits_of(INFINITY) - least);
    let parts = unless_rare("log_split", is_rare, &split_normal(x), &[x], |x| {
        let (x, [m, e]) = (x[0], split_finite(x[0]));
        // The root of a negative number is NaN, and that of infinity is infinity.
        let special = x.eq(0.0).select(x.like(-INFINITY), x.sqrt());
        vec![m, (x.gt(0.0) & x.lt(INFINITY)).select(e, special)]
    });
    [parts[0], parts[1]]
}

/// Two factors of `log(1 + f) - f`.
fn excess(f: V<'_>) -> [V<'_>; 2] {
    if f.scalar() == Scalar::F32 {
        return [f * f, f.polynomial(LOG_SINGLE)];
    }
    // log(1 + f) = 2 atanh(s), and 2s = f - sf.
    let s = f / (f + 2.0);
    let z = s * s;
    [s, z.mul_add(z.polynomial(LOG_DOUBLE), -f)]
}

/// `e log(2) + log(m) + small`.
fn assemble<'b>([m, e]: [V<'b>; 2], small: Option<V<'b>>) -> V<'b> {
    let f = m - 1.0;
    let [a, b] = excess(f);
    // The nearest `F32` to log(2) happens to be good for four more bits.
    if small.is_none() && f.scalar() == Scalar::F32 && f.has_fma() {
        return e.mul_add(LN_2.0, a.mul_add(b, f));
    }
    let (head, tail) = LN_2.split(f, f.pick(8, 11));
    let small = small.map_or(e * tail, |small| e.mul_add(tail, small));
    e.mul_add(head, f + a.mul_add(b, small))
}

pub fn log(x: V<'_>) -> V<'_> {
    assemble(split(x), None)
}

/// `log(x * 2^power)`. The low part may be NaN where the high one is 0 or infinite.
pub fn log_of_wide<'b>(x: Wide<'b>, power: V<'b>) -> V<'b> {
    let [m, e] = split(x.high);
    assemble([m, e + power], Some((x.low / x.high).min(1.0)))
}

pub fn log1p(x: V<'_>) -> V<'_> {
    // The sum's error is wrong only where `x` is too large for it to count.
    let result = log_of_wide(Wide::ordered_sum(x.like(1.0), x), x.like(-0.0));
    (result.to_bits() | x.sign_bit()).to_float()
}

pub fn log2(x: V<'_>) -> V<'_> {
    let [m, e] = split(x);
    let f = m - 1.0;
    let ([a, b], (head, tail)) = (excess(f), LOG2_E.split(x, 0));
    let leading = Wide::product(f, f.like(head)).added_to(e.is_finite().select(e, 0.0));
    let result = leading.with_small((a * b).mul_add(LOG2_E.0, f * tail)).rounded();
    e.is_finite().select(result, e)
}

/// The base-2 logarithm in `F64` of a positive finite `F32`, with the precision for an `F32` power.
pub fn log2_short(x: V<'_>) -> V<'_> {
    let [m, e] = split_normal(x.convert(Scalar::F64));
    let s = (m - 1.0) / (m + 1.0);
    s.mul_add((s * s).polynomial(LOG2_SHORT), e)
}

/// The logarithm of a positive finite `F64` to 64 bits, as `2 atanh(s) = 2s + 2s³/3 + s⁵ P(s²)`.
///
/// The series takes the rounded `s`, so that it does not wait for the quotient's error.
pub fn log_long(x: V<'_>) -> Wide<'_> {
    let [m, e] = split(x);
    let divisor = Wide::ordered_sum(m.like(1.0), m);
    let s = (m - 1.0) / divisor.high;
    let z = Wide::product(s, s);
    // The division's remainder adds `rest / (1 + s)` to the logarithm, which is `rest (1 - s) (1 + s² + s⁴ …)`.
    let rest = divisor.low.mul_add(-s, residual(divisor.high, -s, m - 1.0));
    let lost = rest.mul_add(-s, rest);
    let lost = lost.mul_add(z.high.mul_add(z.high, z.high), lost);

    let cube = z.times(s);
    let two_thirds = Wide { high: m.like(2.0 / 3.0), low: m.like(3.700743415417188e-17) };
    let (head, tail) = LN_2.split(x, 11);
    let leading = Wide::ordered_sum(e * head, s + s);
    let sum = (cube * two_thirds).added_to(leading.high).with_small(e.mul_add(tail, leading.low + lost));
    Wide::ordered_sum(sum.high, cube.high * z.high * z.high.polynomial(LOG_LONG)).with_small(sum.low)
}
