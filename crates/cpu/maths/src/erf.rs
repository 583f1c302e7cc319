//! The error function and its complement.

use wootz_vir::{Scalar, V};

use crate::coefficients::{ERF_LARGE, ERF_SMALL, ERFC_DOUBLE, ERFC_SHORT};
use crate::exp::{Reduced, exp2_short, two_factors};
use crate::float::{Float, LOG2_E};
use crate::wide::Wide;

pub fn erf(x: V<'_>) -> V<'_> {
    let a = x.abs().at_most(x.pick(3.95, 5.95));
    let small = a.mul_add((a * a).fitted(ERF_SMALL), a);
    // The fourth root of erfc is tame enough for a polynomial, which is cheaper than an exponential.
    let root = constant_last(a - 1.0, x.pick(ERF_LARGE[0], ERF_LARGE[1]));
    let square = root * root;
    a.lt(1.0).select(small, square.mul_add(-square, 1.0)).times_sign_of(x)
}

pub fn erfc(x: V<'_>) -> V<'_> {
    let of_magnitude = x.pick(erfc_single as fn(V) -> V, erfc_double)(x.abs());
    x.lt(0.0).select(2.0 - of_magnitude, of_magnitude)
}

fn erfc_single(a: V<'_>) -> V<'_> {
    let a = a.at_most(10.1).convert(Scalar::F64);
    let [above, below] = ERFC_SHORT.map(|coefficients| a.horner(coefficients));
    (above / below * exp2_short(a * a, a.like(-LOG2_E.0))).convert(Scalar::F32)
}

fn erfc_double(a: V<'_>) -> V<'_> {
    let a = a.at_most(28.0);
    let exponent = -Wide::product(a, a);
    let reduced = Reduced::for_any_result(exponent.high);
    let gaussian = reduced.exp_wide(exponent.low).normalized();
    let u = a / (a + 4.0);
    let series = constant_last(u.mul_add(2.0, -1.0), ERFC_DOUBLE);
    let ratio = gaussian * Wide::product(u, series).added_to(1.0) / Wide::ordered_sum(a.like(1.0), a + a);
    let [first, second] = two_factors(reduced.shifted);
    ratio.rounded() * first * second
}

/// A polynomial whose constant term, which dominates, passes through just one rounding.
fn constant_last<'b>(x: V<'b>, coefficients: &[f64]) -> V<'b> {
    x.mul_add(x.polynomial(&coefficients[1..]), coefficients[0])
}
