//! Powers and the cube root.

use wootz_vir::{Scalar, V};

use crate::binomial;
use crate::coefficients::CBRT;
use crate::exact::round_even;
use crate::exp::{Reduced, clamped, exp2_short, two_factors};
use crate::float::{Float, INFINITY, LN_2};
use crate::log::{log_long, log2_short, split};
use crate::subroutine::unless_rare;
use crate::wide::Wide;

pub fn pow<'b>(x: V<'b>, y: V<'b>) -> V<'b> {
    let magnitude = if x.scalar() == Scalar::F32 { pow_single(x.abs(), y) } else { pow_double(x.abs(), y) };
    with_special_cases(x, y, magnitude)
}

/// The exponent `y`, if it is a constant for which there is `pow_fraction`.
pub fn known_fraction(y: V<'_>) -> Option<f64> {
    y.known_bits().map(f64::from_bits).filter(|value| y.scalar() == Scalar::F64 && value.abs() < 1.0)
}

/// `x^y` as `2^(e y) m^y`. Neither factor waits for a logarithm, or for the other.
pub fn pow_fraction(x: V<'_>, y: f64) -> V<'_> {
    let [m, e] = split(x.abs());
    let per_octave = y * LN_2.0;
    let error = y.mul_add(LN_2.0, -per_octave) + y * LN_2.1;
    let exponent = Wide { high: x.like(per_octave), low: x.like(error) }.times(e);
    let reduced = Reduced::for_any_result(exponent.high);
    let (scale, [first, second]) = (reduced.exp_wide(exponent.low), two_factors(reduced.shifted));

    let f = m - 1.0;
    let linear = Wide::product(f, x.like(y)).added_to(1.0);
    let rest = (f * f).mul_add(f.polynomial(&binomial::series(y)), linear.low);
    let leading = Wide::product(scale.high, linear.high);
    let low = scale.low.mul_add(linear.high + rest, scale.high.mul_add(rest, leading.low));
    with_special_cases(x, x.like(y), (leading.high + low) * first * second)
}

fn with_special_cases<'b>(x: V<'b>, y: V<'b>, magnitude: V<'b>) -> V<'b> {
    let is_usual = x.gt(0.0) & x.lt(INFINITY) & y.is_finite();
    unless_rare("pow_special", !is_usual, &[magnitude], &[x, y, magnitude], |v| {
        vec![special(v[0], v[1], v[2])]
    })[0]
}

fn pow_single<'b>(x: V<'b>, y: V<'b>) -> V<'b> {
    let exponent = (log2_short(x) * y.convert(Scalar::F64)).max(-200.0).min(200.0);
    exp2_short(exponent, exponent.like(1.0)).convert(Scalar::F32)
}

fn pow_double<'b>(x: V<'b>, y: V<'b>) -> V<'b> {
    // Unless x is 1, these limits on y overflow or underflow as surely as anything beyond them.
    let exponent = log_long(x).times(y.max(-1e20).min(1e20));
    let high = clamped(exponent.high);
    let reduced = Reduced::for_any_result(high);
    let [first, second] = two_factors(reduced.shifted);
    reduced.exp_wide(high.eq(exponent.high).select(exponent.low, 0.0)).rounded() * first * second
}

/// `x^y`, given `|x|^y` for the lanes where both are finite and `x` is not 0.
fn special<'b>(x: V<'b>, y: V<'b>, magnitude: V<'b>) -> V<'b> {
    let a = x.abs();
    let is_ordinary = a.gt(0.0) & x.is_finite();
    let limit = (a.lt(1.0) ^ y.lt(0.0)).select(x.like(0.0), INFINITY);
    let magnitude = a.eq(1.0).select(a, (is_ordinary & y.is_finite()).select(magnitude, limit));
    let is_integer = |y: V<'b>| round_even(y).eq(y);
    let signed = (is_integer(y) & !is_integer(y * 0.5)).select(magnitude.times_sign_of(x), magnitude);
    let is_undefined = x.is_nan() | y.is_nan() | x.lt(0.0) & is_ordinary & !is_integer(y);
    (x.eq(1.0) | y.eq(0.0)).select(x.like(1.0), is_undefined.select(x.like(f64::NAN), signed))
}

pub fn cbrt(x: V<'_>) -> V<'_> {
    let [m, e] = split(x.abs());
    let third = e.mul_add(1.0 / 3.0, x.rounder()) - x.rounder();
    let m = m * third.mul_add(-3.0, e).power_of_two();
    // Newton's method. The last step has an exact residual, so that a cube gives its root exactly.
    let rough = (0..x.pick(1, 2)).fold(m.polynomial(CBRT), |y, _| y.mul_add(2.0, m / (y * y)) * (1.0 / 3.0));
    let cube = Wide::product(rough, rough).times(rough);
    let root = rough - ((cube.high - m) + cube.low) / (rough * rough * 3.0);
    e.is_finite().select((root * third.power_of_two()).times_sign_of(x), x)
}
