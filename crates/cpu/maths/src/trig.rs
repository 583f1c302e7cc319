//! Sine, cosine and tangent: `|x| = n π/2 + r` with `|r|` about π/4 at most.

use std::f64::consts::FRAC_2_PI;

use wootz_vir::{Effort, Scalar, V};

use crate::coefficients::{COS, SIN, TWO_OVER_PI};
use crate::float::{Float, HALF_PI};
use crate::subroutine::{define, unless_rare};
use crate::wide::{Wide, residual};

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Sin,
    Cos,
    Tan,
}

/// From here on, three floats of π/2 are too few.
fn is_huge(x: V<'_>) -> V<'_> {
    x.abs().ge(2f64.powi(x.pick(20, 30)))
}

/// The sine and the cosine of one argument share all but their last few instructions.
pub fn evaluate(kind: Kind, x: V<'_>) -> V<'_> {
    let (quadrant, r) = reduce(x.abs());
    let usual = finish(kind, x, quadrant, r);
    let name = format!("{kind:?}_huge").to_lowercase();
    unless_rare(&name, is_huge(x), &[usual], &[x, usual], |arguments| {
        let (x, usual) = (arguments[0], arguments[1]);
        let a = [x.abs()];
        let parts = x.builder().call(define("reduce_huge", Effort::Full, &a, |a| reduce_huge(a[0])), &a);
        // The product is NaN for an infinite argument, and otherwise 0.
        let general = finish(kind, x, parts[0], Wide { high: parts[1], low: parts[2] }) + x * 0.0;
        vec![is_huge(x).select(general, usual)]
    })[0]
}

/// Cody and Waite's reduction. The integer's low bits hold `n`.
fn reduce(a: V<'_>) -> (V<'_>, Wide<'_>) {
    let single = [1.5707963705062866, -4.371138828673793e-8, -1.7151245100058819e-15];
    let [first, second, third] = a.pick(single, [HALF_PI.0, HALF_PI.1, -1.4973849048591698e-33]);
    let shifted = a.mul_add(FRAC_2_PI, a.rounder());
    let n = shifted - a.rounder();
    let exact = residual(n, -first, a);
    let high = exact - n * second;
    (shifted.to_bits(), Wide { high, low: n.mul_add(-third, residual(n, -second, exact - high)) })
}

/// How many bits of the table lie after the point.
const TWO_OVER_PI_BITS: usize = 1168;
/// The bits of 2/π in each of its digits. A digit's product with half of an `F64` is exact, with two bits to spare.
const DIGIT_BITS: usize = 24;

/// The digits of 2/π as `F64`s, and the zeros that the greatest argument reads after them.
fn digits_of_two_over_pi() -> Vec<u8> {
    let bytes =
        Vec::from_iter(TWO_OVER_PI.iter().flat_map(|word| word.to_le_bytes()).take(TWO_OVER_PI_BITS / 8));
    let digit = |bytes: &[u8]| bytes.iter().rev().fold(0.0, |sum, &byte| sum * 256.0 + f64::from(byte));
    bytes.rchunks_exact(DIGIT_BITS / 8).map(digit).chain([0.0; 2]).flat_map(f64::to_le_bytes).collect()
}

/// Payne and Hanek's reduction, in `F64`: `n`, and the two parts of `r`.
///
/// `a` is multiplied by one digit of 2/π after another. Each product is exact, and loses its whole part before it is
/// added. They come in order of size, so a sum that is going to cancel has not been rounded.
fn reduce_huge<'b>(a: V<'b>) -> Vec<V<'b>> {
    let (b, is_double, radix) = (a.builder(), a.pick(false, true), 2f64.powi(DIGIT_BITS as i32));
    // Digits are left out once they are negligible beside the sum, of which at most 30 bits cancel, or 62. That goes lane
    // by lane, so that no lane affects another.
    let (negligible, least) = (2f64.powi(a.pick(-29, -58)), 2f64.powi(a.pick(-58, -120)));
    let wide = a.is_finite().select(a, 0.0).convert(Scalar::F64);
    let head = if is_double { (wide.to_bits() & (-1 << 27)).to_float() } else { wide };
    let table = b.data_address(b.module().data(&digits_of_two_over_pi()));
    let next_digit =
        |x: &[V<'b>]| vec![x[0].offset(size_of::<f64>() as i64), x[1] * radix.recip(), x[2] * radix.recip()];

    // The first digits add only whole turns.
    let start = b.repeat(&[table, head, wide - head], |x| {
        b.break_if(x[1].lt(2f64.powi(55 + DIGIT_BITS as i32)).any(), x);
        next_digit(x)
    });
    let zero = wide.like(0.0);
    let found = b.repeat(&[&start[..], &[zero, zero.to_bits(), zero, zero]].concat(), |state| {
        let (is_live, late) = (state[1].gt((state[5].abs() * negligible).max(least)), state[3]);
        b.break_if(!is_live.any(), &state[4..]);
        let (digit, mut next) = (state[0].load(Scalar::F64), next_digit(state));
        next[1..].iter_mut().for_each(|x| *x = is_live.select(*x, 0.0));
        let terms = [next[1] * digit].into_iter().chain(is_double.then(|| is_live.select(late, 0.0)));
        let (quadrant, sum) = terms.fold((state[4], Wide { high: state[5], low: state[6] }), add_fraction);
        let [late, low] = if is_double { [next[2] * digit, sum.low] } else { [zero; 2] };
        [next, vec![late, quadrant, sum.high, low]].concat()
    });

    let half_pi = Wide { high: wide.like(HALF_PI.0), low: wide.like(HALF_PI.1) };
    if is_double {
        let r = (Wide::sum(found[1], found[2]) * half_pi).normalized();
        return vec![found[0], r.high, r.low];
    }
    let r = found[1] * half_pi.high;
    let high = r.convert(Scalar::F32);
    vec![found[0].convert(Scalar::I32), high, (r - high.convert(Scalar::F64)).convert(Scalar::F32)]
}

/// Adds a `term` that is not negative to a number of quadrants: an integer, whose low bits count, and a fraction.
fn add_fraction<'b>((quadrant, sum): (V<'b>, Wide<'b>), term: V<'b>) -> (V<'b>, Wide<'b>) {
    let split = |x: V<'b>, rounder: f64| ((x + rounder).to_bits(), x - (x + rounder - rounder));
    // A larger term is a multiple of 4.
    let (whole, fraction) = split(term.lt(2f64.powi(52)).select(term, 0.0), 2f64.powi(52));
    let sum = Wide::sum(sum.high, fraction).with_small(sum.low);
    let (carry, high) = split(sum.high, term.rounder());
    (quadrant + whole + carry, Wide { high, ..sum })
}

fn finish<'b>(kind: Kind, x: V<'b>, quadrant: V<'b>, r: Wide<'b>) -> V<'b> {
    let z = r.high * r.high;
    let sine = Wide { high: r.high, low: (r.high * z).mul_add(z.fitted(SIN), r.low) };
    let (cosine_series, cosine_shift) = (z.fitted(COS), -r.high * r.low);
    // The 1 comes last, so that only one rounding is as coarse as the result.
    let cosine = z.mul_add(z.mul_add(cosine_series, -0.5), cosine_shift) + 1.0;
    // Bit `index` of an integer, as the sign of a float.
    let bit = |integer: V<'b>, index: i64| integer << (i64::from(x.scalar().bits()) - 1 - index);
    let is_odd = bit(quadrant, 0).lt(0);
    match kind {
        Kind::Sin => is_odd.select(cosine, sine.rounded()).times_sign_of(bit(quadrant, 1) ^ x.to_bits()),
        Kind::Cos => is_odd.select(sine.rounded(), cosine).times_sign_of(bit(quadrant + 1, 1)),
        Kind::Tan => {
            let tail = (z * z).mul_add(cosine_series, cosine_shift);
            let cosine = Wide::product(r.high, r.high * -0.5).added_to(1.0).with_small(tail).normalized();
            let sine = sine.normalized();
            let ratio = Wide::select(is_odd, -cosine, sine) / Wide::select(is_odd, sine, cosine);
            x.abs().lt(x.tiny()).select(x, ratio.rounded().times_sign_of(x))
        }
    }
}
