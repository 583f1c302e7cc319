//! The regularised incomplete gamma and beta functions, in `f64`. Continued fractions go by Lentz's method.

use wootz_ir::{ElementType, Tensor, UnaryOp};

use crate::Result;
use crate::ops::loops::settle;

/// The steps needed grow as the root of the parameters, and these are enough for 10^10.
const STEPS: usize = 1_000_000;

/// Stands in for a zero that would be divided by.
const TINY: f64 = 1e-300;

fn lgamma(x: Tensor<'_>) -> Tensor<'_> {
    x.unary(UnaryOp::Lgamma)
}

/// `P(a, x)` or, where `is_upper`, `Q(a, x)`, as `scale * ratio`. Its derivative by `a` is `scale * slope`.
struct Gamma<'b> {
    is_upper: Tensor<'b>,
    is_undefined: Tensor<'b>,
    /// `x^a exp(-x) / gamma(a)`
    scale: Tensor<'b>,
    ratio: Tensor<'b>,
    slope: Tensor<'b>,
}

impl<'b> Gamma<'b> {
    fn new(a: Tensor<'b>, x: Tensor<'b>) -> Result<Self> {
        let is_upper = (x.gt(1.0) & x.gt(a)) | x.eq(f64::INFINITY);
        let is_undefined = !(a.gt(0.0) & x.ge(0.0));
        let is_finite = a.is_finite() & x.is_finite();
        let iterates = is_finite & !is_undefined;
        let [sum, sum_slope] = series(a, x, iterates & !is_upper)?;
        let [fraction, log_slope] = fraction(a, x, iterates & is_upper)?;
        let scale_slope = x.log() - a.unless(!is_upper, a + 1.0).unary(UnaryOp::Digamma);
        Ok(Self {
            is_upper,
            is_undefined,
            scale: is_finite.select((a * x.log() - x - lgamma(a)).exp(), 0.0),
            ratio: is_finite.select(is_upper.select(fraction, sum / a), 0.0),
            slope: is_upper.select(fraction * (scale_slope + log_slope), (sum * scale_slope + sum_slope) / a),
        })
    }

    /// `P` or `Q`, whichever is asked for.
    fn share(&self, wants_upper: bool) -> Tensor<'b> {
        let own = self.scale * self.ratio;
        own.unless(self.is_upper.ne(i64::from(wants_upper)), 1.0 - own).unless(self.is_undefined, f64::NAN)
    }

    /// The derivative of `P` by `a`, with `factor` in place of the scale.
    fn lower_slope(&self, factor: Tensor<'b>, x: Tensor<'b>) -> Tensor<'b> {
        let slope = factor * self.slope.unless(self.is_upper, -self.slope);
        slope.unless(x.eq(f64::INFINITY), 0.0).unless(self.is_undefined, f64::NAN).unless(x.eq(0.0), 0.0)
    }
}

/// The sum of `x^n / ((a + 1) ... (a + n))` over `n >= 0`, and its derivative by `a`.
fn series<'b>(a: Tensor<'b>, x: Tensor<'b>, active: Tensor<'b>) -> Result<[Tensor<'b>; 2]> {
    let (one, zero) = (x.full_like(1.0), x.full_like(0.0));
    let [sum, slope, ..] = settle(STEPS, active, [one, zero, one, zero], [a, x], |step, state, [a, x]| {
        let [sum, slope, term, term_slope] = state;
        let inverse = 1.0 / (a + (step + 1).convert(ElementType::F64));
        let term = term * x * inverse;
        let term_slope = (term_slope * x - term) * inverse;
        (term.gt(sum * (f64::EPSILON / 4.0)), [sum + term, slope + term_slope, term, term_slope])
    })?;
    Ok([sum, slope])
}

/// Legendre's continued fraction for `Q` over its scale, and the derivative of its logarithm by `a`.
fn fraction<'b>(a: Tensor<'b>, x: Tensor<'b>, active: Tensor<'b>) -> Result<[Tensor<'b>; 2]> {
    // The ratios of successive numerators and denominators are `c` and `d`. Every slope is a logarithm's.
    let first = 1.0 / (x - a + 1.0);
    let state = [first, first, x.full_like(1.0 / TINY), x.full_like(0.0), first, first];
    let [value, slope, ..] = settle(STEPS, active, state, [a, x], |step, state, [a, x]| {
        let [value, slope, c, c_slope, d, d_slope] = state;
        let n = (step + 1).convert(ElementType::F64);
        let (above, beside) = ((a - n) * n, x - a + (2.0 * n + 1.0));
        let (next_c, next_d) = (beside + above / c, 1.0 / (beside + above * d));
        let c_slope = ((-above * c_slope + n) / c - 1.0) / next_c;
        let d_slope = (1.0 - (above * d_slope + n) * d) * next_d;
        let (factor, change) = (next_c * next_d, c_slope + d_slope);
        let goes_on = is_not_one(factor) | change.abs().gt(slope.abs() * (16.0 * f64::EPSILON));
        (goes_on, [value * factor, slope + change, next_c, c_slope, next_d, d_slope])
    })?;
    Ok([value, slope])
}

fn is_not_one(factor: Tensor<'_>) -> Tensor<'_> {
    (factor - 1.0).abs().gt(2.0 * f64::EPSILON)
}

pub(super) fn lower_gamma([a, x]: [Tensor<'_>; 2]) -> Result<Tensor<'_>> {
    Ok(Gamma::new(a, x)?.share(false).unless(x.eq(0.0), 0.0))
}

pub(super) fn upper_gamma([a, x]: [Tensor<'_>; 2]) -> Result<Tensor<'_>> {
    Ok(Gamma::new(a, x)?.share(true))
}

pub(super) fn lower_gamma_slope([a, x]: [Tensor<'_>; 2]) -> Result<Tensor<'_>> {
    let gamma = Gamma::new(a, x)?;
    Ok(gamma.lower_slope(gamma.scale, x))
}

/// How a sample `x` of a gamma distribution moves with `a`: against `P`, over the density `scale / x`.
pub(super) fn gamma_sample_slope([a, x]: [Tensor<'_>; 2]) -> Result<Tensor<'_>> {
    Ok(Gamma::new(a, x)?.lower_slope(-x, x))
}

pub(super) fn beta([a, b, x]: [Tensor<'_>; 3]) -> Result<Tensor<'_>> {
    // The fraction converges quickly below the mean, and `I(a, b, x) = 1 - I(b, a, 1 - x)`.
    let mirrors = x.gt((a + 1.0) / (a + b + 2.0));
    let (p, q, y) = (mirrors.select(b, a), mirrors.select(a, b), x.unless(mirrors, 1.0 - x));
    let is_inside = a.gt(0.0) & b.gt(0.0) & x.gt(0.0) & x.lt(1.0);
    let first = 1.0 / (1.0 - (p + q) * y / (p + 1.0));
    let [fraction, ..] =
        settle(STEPS, is_inside, [first, x.full_like(1.0), first], [p, q, y], |step, state, fixed| {
            let ([mut value, mut c, mut d], [p, q, y]) = (state, fixed);
            let n = (step + 1).convert(ElementType::F64);
            let middle = p + 2.0 * n;
            let even = (q - n) * n * y / ((middle - 1.0) * middle);
            let odd = -(p + n) * (p + q + n) * y / (middle * (middle + 1.0));
            for above in [even, odd] {
                let [upper, lower] =
                    [1.0 + above / c, 1.0 + above * d].map(|sum| sum.unless(sum.eq(0.0), TINY));
                (c, d) = (upper, 1.0 / lower);
                value = value * c * d;
            }
            (is_not_one(c * d), [value, c, d])
        })?;
    let scale = (lgamma(a + b) - lgamma(a) - lgamma(b) + a * x.log() + b * (-x).log1p()).exp();
    let own = scale * fraction / p;
    let is_undefined = a.lt(0.0) | b.lt(0.0) | (a.eq(0.0) & b.eq(0.0)) | x.lt(0.0) | x.gt(1.0);
    Ok(own
        .unless(mirrors, 1.0 - own)
        .unless(x.eq(0.0) | x.eq(1.0), x)
        .unless(a.eq(0.0), 1.0)
        .unless(b.eq(0.0), 0.0)
        .unless(is_undefined, f64::NAN))
}
