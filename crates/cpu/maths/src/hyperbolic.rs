//! The hyperbolic functions and their inverses.

use wootz_vir::V;

use crate::coefficients::TANH;
use crate::exp::{Reduced, clamped, growth, two_factors};
use crate::float::{Float, into_exponent};
use crate::log::log_of_wide;
use crate::wide::Wide;

pub fn tanh(x: V<'_>) -> V<'_> {
    let (a, z) = (x.abs(), x * x);
    let small = (a * z).mul_add(z.fitted(TANH), a);
    let reduced = Reduced::new((a + a).at_most(40.0), x.exponent_bias());
    let scale = into_exponent(reduced.shifted);
    let large = 1.0 - 2.0 / growth(reduced.r()).mul_add(scale, scale + 1.0);
    a.lt(0.55).select(small, large).times_sign_of(x)
}

/// `(exp(a) + sign * exp(-a)) / 2` for `a >= 0`.
fn mean_of_exponentials(a: V<'_>, sign: f64) -> V<'_> {
    let reduced = Reduced::new(clamped(a), 2 * a.exponent_bias() - 1);
    let rising = reduced.exp_wide(a.like(-0.0)).normalized();
    let falling = Wide::exact((reduced.n * -2.0).at_least(-70.0).power_of_two() * sign) / rising;
    let [first, second] = two_factors(reduced.shifted);
    (rising + falling).rounded() * first * second
}

pub fn sinh(x: V<'_>) -> V<'_> {
    odd(x, mean_of_exponentials(x.abs(), -1.0))
}

pub fn cosh(x: V<'_>) -> V<'_> {
    mean_of_exponentials(x.abs(), 1.0)
}

/// Completes an odd function with slope 1 at the origin from its value at `|x|`.
fn odd<'b>(x: V<'b>, of_magnitude: V<'b>) -> V<'b> {
    x.abs().lt(x.tiny()).select(x, of_magnitude.times_sign_of(x))
}

/// `log(a + sqrt(a² + one))`, which for large `a` is `log(2a)`.
fn log_with_root(a: V<'_>, one: f64) -> V<'_> {
    let root = (Wide::product(a, a) + Wide::exact(a.like(one))).normalized().sqrt();
    let is_large = a.gt(1.0 / a.tiny());
    let sum = Wide::select(is_large, Wide::exact(a), root + Wide::exact(a));
    log_of_wide(sum, is_large.select(a.like(1.0), 0.0))
}

pub fn asinh(x: V<'_>) -> V<'_> {
    odd(x, log_with_root(x.abs(), 1.0))
}

pub fn acosh(x: V<'_>) -> V<'_> {
    x.lt(1.0).select(x.like(f64::NAN), log_with_root(x, -1.0))
}

pub fn atanh(x: V<'_>) -> V<'_> {
    let (a, one) = (x.abs(), x.like(1.0));
    // Far beyond 1 the ratio is -1 or NaN, whose logarithm is still NaN.
    let ratio = Wide::ordered_sum(one, a) / Wide::ordered_sum(one, -a);
    odd(x, log_of_wide(ratio, x.like(-0.0)) * 0.5)
}
