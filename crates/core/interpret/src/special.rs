//! Special functions, from their series and asymptotic expansions. Poles and domains are as in XLA.

use std::f64::consts::{FRAC_2_SQRT_PI, PI};

use libm::{exp, log, pow};

use crate::number::sum_of_products;

/// The Bernoulli numbers B₂, B₄ and so on.
const BERNOULLI: [f64; 9] = [
    1.0 / 6.0,
    -1.0 / 30.0,
    1.0 / 42.0,
    -1.0 / 30.0,
    5.0 / 66.0,
    -691.0 / 2730.0,
    7.0 / 6.0,
    -3617.0 / 510.0,
    43867.0 / 798.0,
];

/// From here on, the expansions in Bernoulli numbers reach full precision.
const ASYMPTOTIC: f64 = 16.0;

/// Newton's method, on `erf` near 0 and on `ln erfc` in the tails.
pub fn erf_inv(y: f64) -> f64 {
    let size = y.abs();
    if size >= 1.0 {
        return if size == 1.0 { y * f64::INFINITY } else { f64::NAN };
    }
    let mut x = if size < 0.5 { size / FRAC_2_SQRT_PI } else { (-log(1.0 - size)).sqrt() };
    for _ in 0..7 {
        let slope = FRAC_2_SQRT_PI * exp(-x * x);
        let residual = match libm::erfc(x) {
            _ if size < 0.5 => size - libm::erf(x),
            tail => tail * libm::log1p((tail - (1.0 - size)) / (1.0 - size)),
        };
        x += residual / slope;
    }
    x.copysign(y)
}

pub fn digamma(mut x: f64) -> f64 {
    if x < 0.0 {
        let fraction = x - x.round();
        return if fraction == 0.0 { f64::NAN } else { digamma(1.0 - x) - PI / libm::tan(PI * fraction) };
    }
    let mut parts = Vec::new();
    while x < ASYMPTOTIC {
        parts.push((-1.0, 1.0 / x));
        x += 1.0;
    }
    let terms = BERNOULLI.iter().enumerate().map(|(k, bernoulli)| bernoulli / (2 * k + 2) as f64);
    let series = terms.rev().fold(0.0, |sum, term| (sum + term) / (x * x));
    parts.extend([(1.0, log(x)), (-1.0, 0.5 / x + series)]);
    sum_of_products(&parts)
}

/// `exp(-|x|) I₁(x)`.
pub fn bessel_i1e(x: f64) -> f64 {
    let size = x.abs();
    let series = |terms: u32, ratio: &dyn Fn(f64) -> f64| {
        (1..terms).rev().fold(1.0, |sum, k| 1.0 + sum * ratio(k.into()))
    };
    let value = if size < 20.0 {
        size / 2.0 * series(50, &|k| size * size / (4.0 * k * (k + 1.0))) * exp(-size)
    } else {
        series(36, &|k| ((2.0 * k - 1.0).powi(2) - 4.0) / (8.0 * k * size)) / (2.0 * PI).sqrt() / size.sqrt()
    };
    value.copysign(x)
}

/// Hurwitz's zeta function: the sum of `(q + k)^-s` over all `k >= 0`.
pub fn zeta(s: f64, q: f64) -> f64 {
    let is_even = s % 2.0 == 0.0;
    match () {
        _ if s == 1.0 => f64::INFINITY,
        _ if s < 1.0 || s.is_nan() || q.is_nan() => f64::NAN,
        _ if q > 0.0 => zeta_of_positive(s, q),
        _ if q == q.floor() => {
            if is_even {
                f64::INFINITY
            } else {
                f64::NAN
            }
        }
        _ if s != s.floor() => f64::NAN,
        _ => {
            // The terms with a negative base are themselves a difference of two tails.
            let negative = zeta_of_positive(s, q.ceil() - q) - zeta_of_positive(s, 1.0 - q);
            zeta_of_positive(s, q - q.floor()) + if is_even { negative } else { -negative }
        }
    }
}

/// The Euler-Maclaurin formula.
fn zeta_of_positive(s: f64, q: f64) -> f64 {
    let (mut sum, mut base) = (0.0, q);
    while base < ASYMPTOTIC + 2.0 * s {
        let term = pow(base, -s);
        if sum + term == sum || term.is_infinite() || s.is_infinite() {
            return sum + term;
        }
        sum += term;
        base += 1.0;
    }
    let first = pow(base, -s);
    let (mut corrections, mut factor) = (0.5, s / (2.0 * base));
    for (k, bernoulli) in BERNOULLI.iter().enumerate() {
        let order = (2 * k + 2) as f64;
        corrections += bernoulli * factor;
        factor *= (s + order - 1.0) / base * (s + order) / base / ((order + 1.0) * (order + 2.0));
    }
    sum + (pow(base, 1.0 - s) / (s - 1.0) + first * corrections)
}

/// The `n`th derivative of `digamma`.
pub fn polygamma(n: f64, x: f64) -> f64 {
    match n {
        0.0 => digamma(x),
        _ if n < 0.0 || n != n.floor() => f64::NAN,
        _ => (if n % 2.0 == 0.0 { -1.0 } else { 1.0 }) * libm::tgamma(n + 1.0) * zeta(n + 1.0, x),
    }
}
