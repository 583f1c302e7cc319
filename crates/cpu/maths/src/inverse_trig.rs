//! The inverse trigonometric functions. Each is a multiple of π/4 plus or minus a short odd series.

use wootz_vir::{Scalar, V};

use crate::coefficients::{ASIN, ATAN};
use crate::float::{Float, HALF_PI, INFINITY};
use crate::wide::Wide;

/// `right_angles * π/2 + factor * angle`, where the factor is a power of two of either sign.
fn assemble<'b>(right_angles: V<'b>, factor: V<'b>, angle: Wide<'b>) -> V<'b> {
    let (head, tail) = HALF_PI.split(factor, 2);
    let leading = Wide::ordered_sum(right_angles * head, factor * angle.high);
    leading.with_small(factor.mul_add(angle.low, right_angles * tail)).rounded()
}

/// Whether `|x| > 1/2`, and then `acos|x| / 2`, else `asin|x|`.
fn reduced_asin(x: V<'_>) -> (V<'_>, Wide<'_>) {
    let a = x.abs();
    let (is_large, rest) = (a.gt(0.5), a.mul_add(-0.5, 0.5));
    let sine = Wide::select(is_large, Wide::exact(rest).sqrt(), Wide::exact(a));
    let z = is_large.select(rest, a * a);
    (is_large, Wide { high: sine.high, low: (sine.high * z).mul_add(z.fitted(ASIN), sine.low) })
}

pub fn asin(x: V<'_>) -> V<'_> {
    let (is_large, angle) = reduced_asin(x);
    assemble(is_large.select(x.like(1.0), 0.0), is_large.select(x.like(-2.0), 1.0), angle).times_sign_of(x)
}

pub fn acos(x: V<'_>) -> V<'_> {
    let (is_large, angle) = reduced_asin(x);
    let right_angles = is_large.select(x.lt(0.0).select(x.like(2.0), 0.0), 1.0);
    assemble(right_angles, is_large.select(x.like(2.0), -1.0).times_sign_of(x), angle)
}

/// The angle of `(x, y)`, both positive and with a finite sum, from the left axis if `is_mirrored`.
fn angle<'b>(y: V<'b>, x: V<'b>, is_mirrored: V<'b>) -> V<'b> {
    let (is_flat, is_steep) = (y.le(x * 0.55), x.lt(y * 0.55));
    let by_sector =
        |flat: V<'b>, steep: V<'b>, diagonal: V<'b>| is_flat.select(flat, is_steep.select(steep, diagonal));
    let t = by_sector(y, -x, y - x) / by_sector(x, y, y + x);
    let z = t * t;
    let right_angles = by_sector(t.like(0.0), t.like(1.0), t.like(0.5));
    let series = Wide { high: t, low: t * z * z.fitted(ATAN) };
    assemble(
        is_mirrored.select(2.0 - right_angles, right_angles),
        is_mirrored.select(t.like(-1.0), 1.0),
        series,
    )
}

pub fn atan(x: V<'_>) -> V<'_> {
    angle(x.abs(), x.like(1.0), x.builder().bits(Scalar::Bool, 0)).times_sign_of(x)
}

pub fn atan2<'b>(y: V<'b>, x: V<'b>) -> V<'b> {
    let (rise, run) = (y.abs(), x.abs());
    // Scaling keeps the sum finite and the sector tests clear of subnormal numbers.
    let scale = rise
        .max(run)
        .gt(1e30)
        .select(x.like(0.25), rise.max(run).lt(1e-30).select(x.like(2f64.powi(60)), 1.0));
    // Two infinities lie on the diagonal, and two zeros on the axis.
    let (both_infinite, both_zero) = (rise.eq(INFINITY) & run.eq(INFINITY), rise.eq(0.0) & run.eq(0.0));
    let rise = both_infinite.select(x.like(1.0), rise * scale);
    let run = (both_infinite | both_zero).select(x.like(1.0), run * scale);
    angle(rise, run, x.is_sign_negative()).times_sign_of(y)
}
