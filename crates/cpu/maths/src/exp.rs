//! The exponential and its near relatives: `exp(x) = 2^n exp(r)` with `|r| <= log(2) / 2`.

use wootz_vir::V;

use crate::coefficients::{EXP, EXP2_SHORT, EXPM1};
use crate::float::{Float, LN_2, LOG2_E, into_exponent};
use crate::wide::Wide;

/// `x = n log(2) + head + tail`, where `head` is exact.
pub struct Reduced<'b> {
    /// Its low bits hold `n + offset`.
    pub shifted: V<'b>,
    pub n: V<'b>,
    head: V<'b>,
    tail_per_n: f64,
}

impl<'b> Reduced<'b> {
    pub fn new(x: V<'b>, offset: i64) -> Self {
        let rounder = x.rounder() + offset as f64;
        let shifted = x.mul_add(LOG2_E.0, rounder);
        let n = shifted - rounder;
        let (head, tail) = LN_2.split(x, x.pick(8, 11));
        Self { shifted, n, head: n.mul_add(-head, x), tail_per_n: -tail }
    }

    /// A reduction for `two_factors`.
    pub fn for_any_result(x: V<'b>) -> Self {
        Self::new(x, 2 * x.exponent_bias())
    }

    pub fn r(&self) -> V<'b> {
        self.n.mul_add(self.tail_per_n, self.head)
    }

    /// `expm1(r + small) - head`, to a precision relative to the `expm1`.
    fn excess(&self, small: V<'b>) -> V<'b> {
        let tail = self.n * self.tail_per_n + small;
        let r = self.head + tail;
        (r * r).mul_add(r.fitted(EXPM1), tail)
    }

    /// `exp(r + small)`, to about a tenth of a last place.
    pub fn exp_wide(&self, small: V<'b>) -> Wide<'b> {
        Wide::ordered_sum(self.head.like(1.0), self.head).with_small(self.excess(small))
    }
}

/// Two floats whose product is `2^n`, where the low bits of `shifted` hold `n` plus twice the bias. One
/// would not reach the ends of the range.
pub fn two_factors(shifted: V<'_>) -> [V<'_>; 2] {
    let half = shifted.to_bits().shr_unsigned(1);
    [half, shifted.to_bits() - half].map(into_exponent)
}

/// At this power of two the first of `two_factors` is 0. So the far negative arguments that mask a softmax
/// give 0 without an underflow, which is slow on some processors.
fn vanishing_power(x: V<'_>) -> f64 {
    (1 - 2 * x.exponent_bias()) as f64
}

/// Brings `x` within reach of `two_factors` without changing its rounded exponential.
pub fn clamped(x: V<'_>) -> V<'_> {
    x.at_least(vanishing_power(x) * LN_2.0).at_most(x.pick(90.0, 711.0))
}

/// `exp(r) - 1`, to a precision relative to `exp(r)`.
pub fn growth(r: V<'_>) -> V<'_> {
    (r * r).mul_add(r.fitted(EXP), r)
}

fn scaled_exp<'b>(r: V<'b>, shifted: V<'b>) -> V<'b> {
    let [first, second] = two_factors(shifted);
    growth(r).mul_add(first, first) * second
}

pub fn exp(x: V<'_>) -> V<'_> {
    let reduced = Reduced::for_any_result(clamped(x));
    scaled_exp(reduced.r(), reduced.shifted)
}

pub fn exp2(x: V<'_>) -> V<'_> {
    let x = x.at_least(vanishing_power(x)).at_most(x.exponent_bias() as f64 + 2.0);
    let rounder = x.rounder() + 2.0 * x.exponent_bias() as f64;
    let shifted = x + rounder;
    scaled_exp((x - (shifted - rounder)) * LN_2.0, shifted)
}

/// `2^(x * y)` in `F64`, with just the precision and the range for an `F32` result.
pub fn exp2_short<'b>(x: V<'b>, y: V<'b>) -> V<'b> {
    let rounder = x.rounder() + x.exponent_bias() as f64;
    let shifted = x.mul_add(y, rounder);
    let r = x.mul_add(y, rounder - shifted);
    r.mul_add(r.horner(EXP2_SHORT), 1.0) * into_exponent(shifted)
}

pub fn expm1(x: V<'_>) -> V<'_> {
    // Half of the result is formed, since 2^n may overflow where the result does not.
    let reduced = Reduced::new(x.at_least(-40.0).at_most(x.pick(89.0, 710.0)), x.exponent_bias() - 1);
    let scale = into_exponent(reduced.shifted);
    let half = reduced.excess(x.like(-0.0)).mul_add(scale, reduced.head.mul_add(scale, scale - 0.5));
    x.abs().lt(1e-20).select(x, half + half)
}

/// With `u = 2^-|n|`, this is `1 / (1 + u exp(r))` for positive `x` and `u / (exp(-r) + u)` for negative.
/// The divisor's `1 + u` is kept exact, so that just one rounding counts.
pub fn logistic(x: V<'_>) -> V<'_> {
    let reduced = Reduced::for_any_result((-x.abs()).at_least(vanishing_power(x) * LN_2.0));
    let [first, second] = two_factors(reduced.shifted);
    let (u, one, is_negative) = (first * second, x.like(1.0), x.is_sign_negative());
    let leading = Wide::ordered_sum(one, u);
    let excess = growth(reduced.r().times_sign_of(x)).mul_add(is_negative.select(one, u), leading.low);
    is_negative.select(u, one) / (leading.high + excess)
}
