//! The functions whose results are exact, on targets with and without instructions for them.

use wootz_vir::{Effort, Scalar, Unary, V};

use crate::float::{Float, INFINITY};
use crate::log::split_finite;
use crate::subroutine::{define, lane_by_lane};
use crate::wide::Wide;

fn has_rounding(x: V<'_>) -> bool {
    x.builder().machine().has_rounding
}

/// From here on, every float is an integer.
fn least_without_fraction(x: V<'_>) -> f64 {
    2f64.powi(x.fraction_bits() as i32)
}

pub fn round_even(x: V<'_>) -> V<'_> {
    if has_rounding(x) {
        return x.unary(Unary::RoundEven);
    }
    let (a, large) = (x.abs(), least_without_fraction(x));
    a.lt(large).select((a + large - large).times_sign_of(x), x)
}

pub fn floor(x: V<'_>) -> V<'_> {
    if has_rounding(x) {
        return x.unary(Unary::Floor);
    }
    let nearest = round_even(x);
    nearest - nearest.gt(x).select(x.like(1.0), 0.0)
}

pub fn ceil(x: V<'_>) -> V<'_> {
    if has_rounding(x) { x.unary(Unary::Ceil) } else { -floor(-x) }
}

pub fn round_away(x: V<'_>) -> V<'_> {
    // Adding a whole half would round the float just below it up to 1.
    floor(x.abs() + x.pick(0.5f32.next_down().into(), 0.5f64.next_down())).times_sign_of(x)
}

pub fn remainder<'b>(x: V<'b>, y: V<'b>) -> V<'b> {
    let (builder, a, b) = (x.builder(), x.abs(), y.abs());
    let general = |effort| {
        let body = define("long_division", effort, &[a, b], |v| {
            vec![lane_by_lane(v, |v| long_division(v[0], v[1]))]
        });
        builder.call(body, &[a, b])[0]
    };
    let rest = if x.has_fma() {
        // While the quotient has a fraction, its floor is right or, through rounding, one too large.
        let quotient = a / b;
        let rest = floor(quotient).mul_add(-b, a);
        let (is_rare, usual) = (quotient.ge(least_without_fraction(x)), rest.lt(0.0).select(rest + b, rest));
        // The two ways make different NaNs, so a lane keeps to its own whatever its neighbours need.
        builder.rarely(is_rare.any(), || vec![is_rare.select(general(Effort::Quick), usual)], &[usual])[0]
    } else {
        general(Effort::Full)
    };
    a.lt(b).select(x, rest.times_sign_of(x))
}

/// The remainder of `F64` scalars with `a >= b >= 0`, eleven bits at a time. NaN is allowed.
fn long_division<'b>(a: V<'b>, b: V<'b>) -> V<'b> {
    let builder = a.builder();
    let parts = |x: V<'b>| {
        let exponent = (x.to_bits() >> 52).max(1);
        (x.to_bits() - ((exponent - 1) << 52), exponent)
    };
    let ((dividend, dividend_exponent), (divisor, exponent)) = (parts(a), parts(b));
    let rest = builder.repeat(&[dividend, (dividend_exponent - exponent).max(0)], |state| {
        let step = state[1].min(11);
        let next = [(state[0] << step).rem_unsigned(divisor.max(1)), state[1] - step];
        builder.break_if(next[1].eq(0), &next[..1]);
        next.to_vec()
    })[0];
    let result = rest.convert(Scalar::F64) * f64::EPSILON * (exponent << 52).to_float();
    (a.lt(INFINITY) & b.gt(0.0)).select(result, f64::NAN)
}

pub fn fma<'b>(a: V<'b>, b: V<'b>, c: V<'b>) -> V<'b> {
    if a.has_fma() {
        a.mul_add(b, c)
    } else if a.scalar() == Scalar::F32 {
        let [a, b, c] = [a, b, c].map(|x| x.convert(Scalar::F64));
        round_to_odd(Wide::sum(a * b, c)).convert(Scalar::F32)
    } else {
        fma_double(a, b, c)
    }
}

/// Of the two floats around an inexact sum, the odd one. Rounding that again, to fewer digits, is as good
/// as rounding the sum once.
fn round_to_odd(sum: Wide<'_>) -> V<'_> {
    let bits = sum.high.to_bits();
    let toward_zero = bits - (bits ^ sum.low.to_bits()).shr_unsigned(63);
    sum.low.abs().gt(0.0).select((toward_zero | 1).to_float(), sum.high)
}

/// Boldo and Melquiond's emulation, on significands so that nothing overflows or underflows on the way.
fn fma_double<'b>(a: V<'b>, b: V<'b>, c: V<'b>) -> V<'b> {
    let [(ma, ea), (mb, eb), (mc, ec)] = [a, b, c].map(|x| {
        let [m, e] = split_finite(x.abs());
        (m.times_sign_of(x), e)
    });
    // An addend far below the product only breaks ties, and one far above it is the result.
    let (product, gap) = (Wide::product(ma, mb), ec - (ea + eb));
    let leading = Wide::sum(product.high, mc * gap.max(-120.0).min(60.0).power_of_two());
    let sum = Wide::sum(leading.high, round_to_odd(Wide::sum(leading.low, product.low)));

    let exponent = (ea + eb).max(-1200.0).min(1200.0);
    let half = round_even(exponent * 0.5);
    let [first, second] = [half, exponent - half].map(Float::power_of_two);
    let result = sum.high * first * second;
    // A subnormal result was rounded twice, which is wrong if the first rounding made a tie.
    let (lost, least) = (sum.high - result / second / first, a.like(f64::from_bits(1)));
    let is_false_tie = (lost.abs() * first * 2.0).eq(least / second) & (lost * sum.low).gt(0.0);
    let result = is_false_tie.select(result + least.times_sign_of(lost), result);

    let is_ordinary = |x: V<'b>| x.ne(0.0) & x.is_finite();
    let result = c.eq(0.0).select(a * b, (gap.gt(60.0) | !c.is_finite()).select(c, result));
    (is_ordinary(a) & is_ordinary(b)).select(result, a * b + c)
}
