//! Sine, cosine and tangent: `|x| = n π/2 + r` with `|r|` about π/4 at most.

use std::f64::consts::FRAC_2_PI;

use wootz_vir::{Cast, Effort, Scalar, V};

use crate::coefficients::{COS, SIN, TWO_OVER_PI};
use crate::float::{Float, HALF_PI};
use crate::subroutine::{define, lane_by_lane, unless_rare};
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
        let general = lane_by_lane(&[x], |x| {
            let a = [x[0].abs().max(2f64.powi(20))];
            let parts =
                x[0].builder().call(define("reduce_huge", Effort::Quick, &a, |a| reduce_huge(a[0])), &a);
            // The product is NaN for an infinite argument, and otherwise 0.
            finish(kind, x[0], parts[0], Wide { high: parts[1], low: parts[2] }) + x[0] * 0.0
        });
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

/// Payne and Hanek's reduction of an `F64` scalar of at least 2^20: `n`, and the two parts of `r`.
///
/// With `a = m 2^e`, the bits of 2/π above `2^(1 - e)` add only whole turns. The next 192 are multiplied by
/// `m` in 32-bit limbs, which leaves 130 good bits after the point, of which at most 62 cancel.
fn reduce_huge(a: V<'_>) -> Vec<V<'_>> {
    let b = a.builder();
    let table: Vec<_> = TWO_OVER_PI.iter().flat_map(|word| word.to_le_bytes()).collect();
    // The table is read at a byte boundary, and `m` is shifted to make up for it.
    let unwanted_bits = b.index(1168 - 190 + 1075) - (a.to_bits() >> 52);
    let window = b.data_address(b.module().data(&table)).offset((unwanted_bits + 7) >> 3);
    let m = (a.to_bits() & ((1 << 52) - 1) | 1 << 52) << (-unwanted_bits & 7);

    let mut limbs = [b.index(0); 6];
    for (row, factor) in [m & 0xffff_ffff, m >> 32].into_iter().enumerate() {
        let mut carry = b.index(0);
        for (limb, column) in limbs[row..].iter_mut().zip(0..) {
            let digit =
                window.offset(4 * column).load_invariant(Scalar::I32).cast(Cast::Unsigned, Scalar::I64);
            let sum = factor * digit + *limb + carry;
            (*limb, carry) = (sum & 0xffff_ffff, sum.shr_unsigned(32));
        }
    }
    // The top limb has two bits of whole quadrants. Reading the rest as signed rounds to the nearest.
    let quadrant = (limbs[5] + (1 << 29)) >> 30;
    limbs[5] = limbs[5] << 34 >> 34;
    let term = |index: usize| limbs[index].convert(Scalar::F64) * 2f64.powi(32 * index as i32 - 190);
    let fraction = (1..5).rev().fold(Wide::exact(term(5)), |sum, index| {
        Wide::ordered_sum(sum.high, term(index)).with_small(sum.low)
    });
    let r = (fraction * Wide { high: a.like(HALF_PI.0), low: a.like(HALF_PI.1) }).normalized();
    vec![quadrant, r.high, r.low]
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
