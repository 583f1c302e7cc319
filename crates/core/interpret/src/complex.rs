//! Complex elementary functions, accurate in each part over the whole plane. Branch cuts and signed
//! zeros are as in C.

use std::f64::consts::{E, FRAC_1_SQRT_2, FRAC_PI_2, LN_2};

use libm::{atan2 as angle, cos, hypot, log as ln, log1p as ln_1p, scalbn, sin};
use num_complex::{Complex64, c64};

use crate::number::{sum_of_products, two_sum};

/// Beyond this, 1 is nothing beside a number, and its square may overflow.
const HUGE: f64 = 1e150;
/// Beyond this, `exp(-x)` is nothing beside `exp(x)`, and `exp(x)` is about to overflow.
const STEEP: f64 = 700.0;

/// `-i f(iz)`, which turns an odd circular function into its hyperbolic twin, and back.
pub fn turned(f: fn(Complex64) -> Complex64, z: Complex64) -> Complex64 {
    let w = f(c64(-z.im, z.re));
    c64(w.im, -w.re)
}

/// The power of two that is near the greater part of `z`, or 0 if that is zero or not finite.
fn exponent_of(z: Complex64) -> i32 {
    let (_, exponent) = libm::frexp(z.re.abs().max(z.im.abs()));
    if z.is_finite() { exponent } else { 0 }
}

/// `z` as `w * 2^exponent`, where the greater part of `w` is near 1 unless `z` is zero or not finite.
fn normalize(z: Complex64) -> (Complex64, i32) {
    let exponent = exponent_of(z);
    (scale(z, -exponent), exponent)
}

fn scale(z: Complex64, exponent: i32) -> Complex64 {
    c64(scalbn(z.re, exponent), scalbn(z.im, exponent))
}

fn is_infinite(z: Complex64) -> bool {
    z.re.is_infinite() || z.im.is_infinite()
}

/// The corner or side of the unit square that an infinite number lies toward.
fn heading(z: Complex64) -> Complex64 {
    let unit = |x: f64| f64::from(x.is_infinite()).copysign(x);
    c64(unit(z.re), unit(z.im))
}

pub fn divide(a: Complex64, b: Complex64) -> Complex64 {
    if b == Complex64::ZERO {
        return a * f64::INFINITY.copysign(b.re);
    }
    if b.im == 0.0 && a.is_finite() {
        return a / b.re;
    }
    let ((a, a_exponent), (b, b_exponent)) = (normalize(a), normalize(b));
    let numerator =
        c64(sum_of_products(&[(a.re, b.re), (a.im, b.im)]), sum_of_products(&[(a.im, b.re), (-a.re, b.im)]));
    let quotient = scale(numerator / b.norm_sqr(), a_exponent - b_exponent);
    match quotient.re.is_nan() && quotient.im.is_nan() {
        true if is_infinite(a) && b.is_finite() => heading(a) * b.conj() * f64::INFINITY,
        true if is_infinite(b) && a.is_finite() => a * heading(b).conj() * 0.0,
        _ => quotient,
    }
}

pub fn sign(z: Complex64) -> Complex64 {
    let (w, _) = normalize(z);
    if z == Complex64::ZERO { z } else { w / hypot(w.re, w.im) }
}

pub fn square(z: Complex64) -> Complex64 {
    let (x, y) = (z.re, z.im);
    let re = if x.is_finite() && x.abs() == y.abs() { 0.0 } else { (x - y) * (x + y) };
    let im = if x.abs() < y.abs() { 2.0 * x * y } else { x * (2.0 * y) };
    c64(re, im)
}

pub fn sqrt(z: Complex64) -> Complex64 {
    if z.im.is_infinite() {
        return c64(f64::INFINITY, z.im);
    }
    if z == Complex64::ZERO {
        return c64(0.0, z.im);
    }
    let half_exponent = exponent_of(z) / 2;
    let w = scale(z, -2 * half_exponent);
    let greater = scalbn(((w.re.abs() + hypot(w.re, w.im)) / 2.0).sqrt(), half_exponent);
    let lesser = z.im.abs() / (2.0 * greater);
    if z.re >= 0.0 { c64(greater, lesser.copysign(z.im)) } else { c64(lesser, greater.copysign(z.im)) }
}

pub fn cbrt(z: Complex64) -> Complex64 {
    let (w, exponent) = normalize(z);
    let size = libm::cbrt(scalbn(hypot(w.re, w.im), exponent % 3));
    let third = angle(z.im, z.re) / 3.0;
    scale(c64(size * cos(third), if third == 0.0 { third } else { size * sin(third) }), exponent / 3)
}

/// `factor * exp(x)`, which may be finite though `exp(x)` is not.
fn times_exp(factor: f64, x: f64) -> f64 {
    match x {
        _ if factor == 0.0 => factor,
        _ if x > 2.0 * STEEP => factor * libm::exp(STEEP) * libm::exp(STEEP) * libm::exp(x - 2.0 * STEEP),
        _ if x > STEEP => factor * libm::exp(STEEP) * libm::exp(x - STEEP),
        _ => factor * libm::exp(x),
    }
}

pub fn exp(z: Complex64) -> Complex64 {
    c64(times_exp(cos(z.im), z.re), times_exp(sin(z.im), z.re))
}

pub fn exp2(z: Complex64) -> Complex64 {
    let whole = z.re.round().clamp(-4096.0, 4096.0);
    scale(exp((z - whole) * LN_2), whole as i32)
}

pub fn expm1(z: Complex64) -> Complex64 {
    let w = exp(z);
    if z.re.abs() > 1.0 {
        return w - 1.0;
    }
    let half_sine = sin(z.im / 2.0);
    c64(libm::expm1(z.re) * cos(z.im) - 2.0 * half_sine * half_sine, w.im)
}

/// `ln |z|`.
fn log_size(z: Complex64) -> f64 {
    let (greater, lesser) = (z.re.abs().max(z.im.abs()), z.re.abs().min(z.im.abs()));
    if (0.5..2.0).contains(&greater) && !z.is_nan() {
        return ln_1p(sum_of_products(&[(-1.0, 1.0), (greater, greater), (lesser, lesser)])) / 2.0;
    }
    let exponent = if (1.0 / HUGE..HUGE).contains(&greater) { 0 } else { exponent_of(z) };
    let w = scale(z, -exponent);
    f64::from(exponent).mul_add(LN_2, ln(hypot(w.re, w.im)))
}

pub fn log(z: Complex64) -> Complex64 {
    c64(log_size(z), angle(z.im, z.re))
}

pub fn log1p(z: Complex64) -> Complex64 {
    let (x, y) = (z.re, z.im);
    if (0.5..2.0).contains(&hypot(1.0 + x, y)) {
        // |1 + z|² - 1, without rounding 1 + x.
        let excess = sum_of_products(&[(2.0, x), (x, x), (y, y)]);
        return c64(ln_1p(excess) / 2.0, angle(y, 1.0 + x));
    }
    log(c64(1.0 + x, y))
}

pub fn power(base: Complex64, exponent: Complex64) -> Complex64 {
    match base {
        _ if exponent == Complex64::ZERO || base == Complex64::ONE => Complex64::ONE,
        _ if base == Complex64::ZERO && exponent.re > 0.0 => Complex64::ZERO,
        _ if exponent.im == 0.0 => {
            let (size, turn) = (libm::pow(hypot(base.re, base.im), exponent.re), log(base).im * exponent.re);
            c64(size * cos(turn), if turn == 0.0 { turn } else { size * sin(turn) })
        }
        _ => exp(exponent * log(base)),
    }
}

/// `-i log((x + iy) / sqrt(x² + y²))`.
pub fn atan2(y: Complex64, x: Complex64) -> Complex64 {
    let w = log(divide(x + c64(-y.im, y.re), sqrt(x * x + y * y)));
    c64(w.im, -w.re)
}

/// `a sinh(x)` and `b cosh(x)`.
fn times_sinh_cosh(a: f64, b: f64, x: f64) -> (f64, f64) {
    if x.abs() > STEEP {
        let half = |factor: f64| times_exp(factor, x.abs() - 1.0) * (E / 2.0);
        return (half(a * x.signum()), half(b));
    }
    (if x == 0.0 && a.is_nan() { x } else { a * libm::sinh(x) }, b * libm::cosh(x))
}

pub fn sinh(z: Complex64) -> Complex64 {
    let (re, im) = times_sinh_cosh(cos(z.im), sin(z.im), z.re);
    c64(re, im)
}

pub fn cosh(z: Complex64) -> Complex64 {
    let (im, re) = times_sinh_cosh(sin(z.im), cos(z.im), z.re);
    c64(re, im)
}

pub fn tanh(z: Complex64) -> Complex64 {
    let (x, y) = (z.re, z.im);
    if x.is_infinite() && !y.is_finite() {
        return c64(x.signum(), 0.0);
    }
    if x == 0.0 {
        return c64(x, libm::tan(y));
    }
    if x.abs() > 22.0 {
        return c64(x.signum() + 0.0 * y, 4.0 * sin(y) * cos(y) * libm::exp(-2.0 * x.abs()));
    }
    let (sinh, cosine) = (libm::sinh(x), cos(y));
    c64(sinh * libm::cosh(x), sin(y) * cosine) / (sinh * sinh + cosine * cosine)
}

/// For `z` in the first quadrant: the side adjacent to the angle `Re asin z` in a right triangle whose
/// opposite side is `Re z`, and `Im asin z`.
///
/// With `a` the mean distance from `z` to 1 and -1, they are `sqrt(a² - x²)` and `acosh a`. The
/// differences `a - x` and `a - 1` are formed without cancellation, after Hull, Fairgrieve and Tang.
fn arcsine_parts(x: f64, y: f64) -> (f64, f64) {
    if x > HUGE || y > HUGE {
        return (y, log_size(c64(x, y)) + LN_2);
    }
    let (gap, far) = ((1.0 - x).abs(), hypot(1.0 + x, y));
    let near = hypot(gap, y);
    let mean = (far + near) / 2.0;
    // The square roots of the lesser and the greater of the two differences. They keep `y` unsquared,
    // since its square may underflow.
    let (lesser, greater) = if gap == 0.0 && y < 1.0 / HUGE {
        let root = y.sqrt() * FRAC_1_SQRT_2;
        ((root, 1.0), (root, 1.0))
    } else {
        let lesser = (1.0 / (far + 1.0 + x) + 1.0 / (near + gap)) / 2.0;
        ((y, lesser), (1.0, (y * y / (far + 1.0 + x) + near + gap) / 2.0))
    };
    let (above_one, above_x) = if x < 1.0 { (lesser, greater) } else { (greater, lesser) };
    let root_of_product = |(outside, inside): (f64, f64), other: f64| outside * (inside * other).sqrt();
    let (outside, inside) = above_one;
    let excess = outside * outside * inside;
    (root_of_product(above_x, mean + x), ln_1p(excess + root_of_product(above_one, mean + 1.0)))
}

pub fn asin(z: Complex64) -> Complex64 {
    let (adjacent, im) = arcsine_parts(z.re.abs(), z.im.abs());
    c64(angle(z.re, adjacent), im.copysign(z.im))
}

pub fn acos(z: Complex64) -> Complex64 {
    let (adjacent, im) = arcsine_parts(z.re.abs(), z.im.abs());
    c64(angle(adjacent, z.re), -im.copysign(z.im))
}

pub fn acosh(z: Complex64) -> Complex64 {
    let w = acos(z);
    c64(w.im.abs(), w.re.copysign(z.im))
}

pub fn atanh(z: Complex64) -> Complex64 {
    let (x, y) = (z.re.abs(), z.im.abs());
    let (re, im) = if is_infinite(z) {
        (0.0, if y.is_nan() { y } else { FRAC_PI_2 })
    } else if x > HUGE || y > HUGE {
        (divide(Complex64::ONE, c64(x, y)).re, FRAC_PI_2)
    } else if x == 1.0 && y < 1.0 / HUGE {
        ((LN_2 - ln(y)) / 2.0, angle(y, 0.0) / 2.0)
    } else {
        let (gap, lost) = two_sum(1.0, -x);
        let distance_squared = sum_of_products(&[(gap, gap), (2.0 * gap, lost), (y, y)]);
        let inside = sum_of_products(&[(1.0, 1.0), (-x, x), (-y, y)]);
        (ln_1p(4.0 * x / distance_squared) / 4.0, angle(2.0 * y, inside) / 2.0)
    };
    c64(re.copysign(z.re), im.copysign(z.im))
}
