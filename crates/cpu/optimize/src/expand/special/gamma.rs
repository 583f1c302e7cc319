//! The gamma function's logarithm, its derivatives, and Hurwitz's zeta function, in `f64`.

use std::f64::consts::{PI, TAU};

use wootz_ir::{Tensor, UnaryOp};

/// From here on the asymptotic series are accurate. Below, recurrences lead to a polynomial about 2.
const ASYMPTOTIC: i32 = 10;

/// The Bernoulli numbers B2, B4, B6 and so on.
const BERNOULLI: [f64; 12] = [
    1.0 / 6.0,
    -1.0 / 30.0,
    1.0 / 42.0,
    -1.0 / 30.0,
    5.0 / 66.0,
    -691.0 / 2730.0,
    7.0 / 6.0,
    -3617.0 / 510.0,
    43867.0 / 798.0,
    -174611.0 / 330.0,
    854513.0 / 138.0,
    -236364091.0 / 2730.0,
];

/// `lgamma(2 + t) / t`, interpolated at the Chebyshev points of `|t| <= 1/2`.
#[rustfmt::skip]
const LGAMMA_NEAR_TWO: &[f64] = &[
    2.7475390051909663e-7, -5.811277768921246e-7, 9.242852225162277e-7, -1.9743106888421067e-6,
    4.3828545383846665e-6, -9.45628851510172e-6, 2.050601970174762e-5, -4.4923727564247656e-5,
    9.945761692157133e-5, -0.00022315497746292723, 0.0005096695196526673, -0.0011927539009983087,
    0.002890510330865901, -0.007385551028935545, 0.02058080842778338, -0.06735230105319563,
    0.3224670334241132, 0.42278433509846713,
];

/// `digamma(2 + t)`, likewise.
#[rustfmt::skip]
const DIGAMMA_NEAR_TWO: &[f64] = &[
    1.3137798782020037e-6, -2.627891771944428e-6, 3.6145567803015683e-6, -7.231701017698152e-6,
    1.53436270842166e-5, -3.0710978704203905e-5, 6.123704338305966e-5, -0.00012269116296546469,
    0.0002460877865122942, -0.0004941910706674096, 0.000994575044648632, -0.0020083926597339397,
    0.004077356201158327, -0.008349277388351162, 0.01734306198438618, -0.036927755143244, 0.08232323371113867,
    -0.20205690315959524, 0.6449340668482264, 0.42278433509846713,
];

/// An argument of at least -1/2, related to the nearest `2 + offset` with `|offset| <= 1/2`.
struct Shifted<'b> {
    offset: Tensor<'b>,
    /// The greater of the two gammas is this multiple of the other.
    product: Tensor<'b>,
    /// The product's derivative.
    slope: Tensor<'b>,
    /// 1 where the argument was lowered, and -1 where it was raised.
    direction: Tensor<'b>,
}

impl<'b> Shifted<'b> {
    fn new(x: Tensor<'b>) -> Self {
        let nearest = x.round_even();
        let (mut product, mut slope) = (x.full_like(1.0), x.full_like(0.0));
        let raising = [0.0, 1.0].map(|step| (nearest.le(1.0 - step), x + step));
        let lowering = (1..ASYMPTOTIC - 1).map(f64::from).map(|step| (nearest.ge(step + 2.0), x - step));
        for (applies, factor) in raising.into_iter().chain(lowering) {
            slope = slope.unless(applies, slope.fma(factor, product));
            product = product.unless(applies, product * factor);
        }
        let direction = x.full_like(1.0).unless(nearest.lt(2.0), -1.0);
        Self { offset: x - nearest, product, slope, direction }
    }
}

/// The sum of `B(2k) / (divisor(2k) x^(2k - 2))` over `k = 1..=8`, given `1 / x`.
fn bernoulli_series(inverse: Tensor<'_>, divisor: fn(f64) -> f64) -> Tensor<'_> {
    let coefficients: Vec<_> = (1..=8).rev().map(|k| BERNOULLI[k - 1] / divisor(2.0 * k as f64)).collect();
    (inverse * inverse).polynomial(&coefficients)
}

/// `pi x`, less the nearest multiple of pi.
fn reduced_angle(x: Tensor<'_>) -> Tensor<'_> {
    (x - x.round_even()) * PI
}

fn is_whole(x: Tensor<'_>) -> Tensor<'_> {
    x.eq(x.floor())
}

fn is_pole(x: Tensor<'_>) -> Tensor<'_> {
    x.le(0.0) & is_whole(x)
}

/// -1 to the power of a whole number.
fn alternating(n: Tensor<'_>) -> Tensor<'_> {
    n.full_like(-1.0).unless(is_whole(n * 0.5), 1.0)
}

pub(super) fn lgamma(x: Tensor<'_>) -> Tensor<'_> {
    let reflects = x.lt(-0.5);
    let y = x.unless(reflects, -x);
    let (is_far, shifted) = (y.ge(f64::from(ASYMPTOTIC)), Shifted::new(y));
    let log = shifted.product.abs().unless(is_far, y).log();
    let near = shifted.offset.fma(shifted.offset.polynomial(LGAMMA_NEAR_TWO), shifted.direction * log);
    let inverse = 1.0 / y;
    let correction = inverse.fma(bernoulli_series(inverse, |n| n * (n - 1.0)), 0.5 * TAU.ln() - 0.5);
    let direct = near.unless(is_far, (y - 0.5).fma(log - 1.0, correction));
    // Where it is unused, the logarithm gets an argument that keeps it off its slow path.
    let reflected = reflects.select(PI / (y * reduced_angle(y).sin().abs()), 1.0).log() - direct;
    direct.unless(reflects, reflected).unless(is_pole(x) | x.is_infinite(), f64::INFINITY)
}

pub(super) fn digamma(x: Tensor<'_>) -> Tensor<'_> {
    let reflects = x.lt(-0.5);
    let y = x.unless(reflects, -x);
    let shifted = Shifted::new(y);
    let near =
        shifted.direction.fma(shifted.slope / shifted.product, shifted.offset.polynomial(DIGAMMA_NEAR_TWO));
    let inverse = 1.0 / y;
    let far = y.abs().log() - inverse * inverse.fma(bernoulli_series(inverse, |n| n), 0.5);
    let direct = near.unless(y.ge(f64::from(ASYMPTOTIC)), far);
    let reflected = direct + inverse + PI / reduced_angle(y).unary(UnaryOp::Tan);
    direct.unless(reflects, reflected).unless(is_pole(x), f64::NAN).unless(x.eq(0.0), -inverse)
}

/// The sum of `(q + k)^-s` over `k >= 0` for a positive `q`: some terms, and Euler and Maclaurin's
/// formula for the rest.
fn zeta_series<'b>(s: Tensor<'b>, q: Tensor<'b>) -> Tensor<'b> {
    let start = q + f64::from(ASYMPTOTIC - 1);
    let inverse = 1.0 / start;
    let mut series = s.full_like(0.0);
    for (k, bernoulli) in BERNOULLI.iter().enumerate().rev() {
        let n = 2 * (k as u32 + 1);
        let factorial: f64 = (1..=n).map(f64::from).product();
        let growth = (s + f64::from(n - 1)) * inverse * ((s + f64::from(n)) * inverse);
        series = series.fma(growth, bernoulli / factorial);
    }
    let scale = start.pow(1.0 - s);
    let rest = scale * inverse.fma(series.fma(s * inverse, 0.5), 1.0 / (s - 1.0));
    (0..ASYMPTOTIC - 1).rev().fold(rest.unless(scale.eq(0.0), 0.0), |sum, k| sum + (q + f64::from(k)).pow(-s))
}

pub(super) fn zeta<'b>(s: Tensor<'b>, q: Tensor<'b>) -> Tensor<'b> {
    let is_negative = q.lt(0.0);
    let floor = q.floor();
    let positive_terms = zeta_series(s, q.unless(is_negative, q - floor));
    // The terms with q + k < 0, mirrored, are the difference of two more series.
    let mirrored_terms = zeta_series(s, (floor + 1.0) - q) - zeta_series(s, 1.0 - q);
    let sign = alternating(s);
    positive_terms
        .unless(is_negative, sign.fma(mirrored_terms, positive_terms))
        .unless(is_pole(q), s.full_like(f64::INFINITY).unless(sign.lt(0.0), f64::NAN))
        .unless(s.lt(1.0) | (q.le(0.0) & !is_whole(s)), f64::NAN)
        .unless(s.eq(1.0), f64::INFINITY)
}

pub(super) fn polygamma<'b>(n: Tensor<'b>, x: Tensor<'b>) -> Tensor<'b> {
    let s = n + 1.0;
    let factorial = lgamma(s).exp().round_even();
    (alternating(s) * factorial * zeta(s, x))
        .unless(n.eq(0.0), digamma(x))
        .unless(n.lt(0.0) | !is_whole(n), f64::NAN)
}
