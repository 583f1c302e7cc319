//! True values: from `libm` in `f64` for `f32` results, and from big floats for `f64` results.

use std::cell::RefCell;

use astro_float_num::{BigFloat, Consts, RoundingMode, Sign};
use wootz_maths::Function::{self, *};
use wootz_vir::Scalar;

use crate::{Arguments, same};

/// The true value is `value + correction * last_place`.
pub struct Reference {
    value: f64,
    correction: f64,
    last_place: f64,
    largest: f64,
    /// C fixes the result for these arguments.
    is_exact: bool,
}

impl Reference {
    pub fn new(function: Function, scalar: Scalar, [x, y, _]: Arguments) -> Self {
        let (digits, least, largest) =
            if scalar == Scalar::F32 { (24, -149, f32::MAX.into()) } else { (53, -1074, f64::MAX) };
        let value = in_f64(function, x, y);
        let is_special = |x: f64| x == 0.0 || !x.is_finite();
        let has_special = is_special(x) || matches!(function, Pow | Atan2) && is_special(y);
        let is_exact =
            value.is_nan() || (has_special || x.abs() == 1.0) && (is_special(value) || value.abs() == 1.0);

        let truth =
            (scalar == Scalar::F64 && !has_special && !is_special(value)).then(|| in_big(function, x, y));
        let exponent = match &truth {
            Some(truth) => truth.exponent().expect("the value is finite"),
            None if value == 0.0 => least,
            None => libm::frexp(value.abs().min(largest)).1,
        };
        let last_place = libm::ldexp(1.0, (exponent - digits).max(least));
        let places =
            |truth: BigFloat| to_f64(&truth.sub(&big(value), BITS, MODE).div(&big(last_place), BITS, MODE));
        let correction = truth.map_or(0.0, places);
        assert!(
            correction.abs() < 8.0,
            "the references differ by {correction} on {function:?}({x:e}, {y:e})"
        );
        Self { value, correction, last_place, largest, is_exact }
    }

    /// In last places. Infinity counts as the number after the largest.
    pub fn error(&self, found: f64) -> f64 {
        if self.is_exact || found.is_nan() || found.is_sign_negative() != self.value.is_sign_negative() {
            return if same(found, self.value) { 0.0 } else { f64::INFINITY };
        }
        let places =
            |x: f64| (x.abs() / self.last_place).min(self.largest / self.last_place + 1.0).copysign(x);
        (places(found) - places(self.value) - self.correction).abs()
    }
}

fn in_f64(function: Function, x: f64, y: f64) -> f64 {
    match function {
        Exp => libm::exp(x),
        Exp2 => libm::exp2(x),
        Expm1 => libm::expm1(x),
        Log => libm::log(x),
        Log2 => libm::log2(x),
        Log1p => libm::log1p(x),
        Logistic => libm::exp(x.min(0.0)) / (1.0 + libm::exp(-x.abs())),
        Sin => libm::sin(x),
        Cos => libm::cos(x),
        Tan => libm::tan(x),
        Tanh => libm::tanh(x),
        Asin => libm::asin(x),
        Acos => libm::acos(x),
        Atan => libm::atan(x),
        Sinh => libm::sinh(x),
        Cosh => libm::cosh(x),
        Asinh => libm::asinh(x),
        Acosh if x < 1.0 => f64::NAN,
        Acosh => libm::acosh(x),
        Atanh => libm::atanh(x),
        Erf => libm::erf(x),
        Erfc => libm::erfc(x),
        Cbrt => libm::cbrt(x),
        Rsqrt => 1.0 / x.sqrt(),
        Pow => x.powf(y),
        Atan2 => libm::atan2(x, y),
        Floor | Ceil | RoundEven | RoundAway | Remainder | Fma => unreachable!("{function:?} is exact"),
    }
}

const BITS: usize = 192;
const MODE: RoundingMode = RoundingMode::None;

fn big(x: f64) -> BigFloat {
    let (fraction, exponent) = libm::frexp(x);
    let mut result = BigFloat::from_f64(fraction, BITS);
    if x != 0.0 {
        result.set_exponent(exponent);
    }
    result
}

fn to_f64(x: &BigFloat) -> f64 {
    let (words, _, sign, exponent, _) = x.as_raw_parts().expect("the value is finite");
    let magnitude = libm::ldexp(words.last().map_or(0.0, |&word| word as f64), exponent - 64);
    if sign == Sign::Neg { -magnitude } else { magnitude }
}

fn in_big(function: Function, x: f64, y: f64) -> BigFloat {
    thread_local!(static CONSTANTS: RefCell<Consts> = RefCell::new(Consts::new().unwrap()));
    let (a, one, (p, m)) = (big(x), big(1.0), (BITS, MODE));
    CONSTANTS.with_borrow_mut(|cache| match function {
        // The second term of the series is below 2^-100 of the first.
        Expm1 | Log1p | Sin | Tan | Tanh | Asin | Atan | Sinh | Asinh | Atanh if x.abs() < 1e-31 => a,
        // These are within e^-100 of their limits.
        Expm1 if x < -100.0 => one.neg(),
        Logistic | Tanh | Erf if x > 100.0 => one,
        Tanh | Erf if x < -100.0 => one.neg(),
        Exp => a.exp(p, m, cache),
        Exp2 => a.mul(&cache.ln_2(p, m), p, m).exp(p, m, cache),
        Expm1 => a.exp(p, m, cache).sub(&one, p, m),
        Log => a.ln(p, m, cache),
        Log2 => a.ln(p, m, cache).div(&cache.ln_2(p, m), p, m),
        Log1p => a.add(&one, p, m).ln(p, m, cache),
        Logistic => a.neg().exp(p, m, cache).add(&one, p, m).reciprocal(p, m),
        Sin => a.sin(p, m, cache),
        Cos => a.cos(p, m, cache),
        Tan => a.tan(p, m, cache),
        Tanh => a.tanh(p, m, cache),
        Asin => a.asin(p, m, cache),
        Acos => a.acos(p, m, cache),
        Atan => a.atan(p, m, cache),
        Sinh => a.sinh(p, m, cache),
        Cosh => a.cosh(p, m, cache),
        Asinh => a.asinh(p, m, cache),
        Acosh => a.acosh(p, m, cache),
        Atanh => a.atanh(p, m, cache),
        Erf => erf_and_erfc(x, cache).0,
        Erfc => erf_and_erfc(x, cache).1,
        Cbrt => a.cbrt(p, m),
        Rsqrt => a.sqrt(p, m).reciprocal(p, m),
        Pow => {
            let sign = if x < 0.0 && y % 2.0 != 0.0 { one.neg() } else { one };
            a.abs().ln(p, m, cache).mul(&big(y), p, m).exp(p, m, cache).mul(&sign, p, m)
        }
        Atan2 => {
            let half_turns = big(if y < 0.0 { x.signum() } else { 0.0 });
            a.div(&big(y), p, m).atan(p, m, cache).add(&cache.pi(p, m).mul(&half_turns, p, m), p, m)
        }
        Floor | Ceil | RoundEven | RoundAway | Remainder | Fma => unreachable!("{function:?} is exact"),
    })
}

/// By a series of positive terms below 4, and by Laplace's continued fraction from there on.
fn erf_and_erfc(x: f64, cache: &mut Consts) -> (BigFloat, BigFloat) {
    let (a, one, (p, m)) = (big(x.abs().min(100.0)), big(1.0), (BITS, MODE));
    let square = a.mul(&a, p, m);
    let gaussian = square.neg().exp(p, m, cache).div(&cache.pi(p, m).sqrt(p, m), p, m);
    let (erf, erfc) = if x.abs() < 4.0 {
        let nest =
            |inner: BigFloat, k| inner.mul(&square, p, m).div(&big(f64::from(k) + 0.5), p, m).add(&one, p, m);
        let erf = (1..100).rev().fold(one.clone(), nest).mul(&a.add(&a, p, m), p, m).mul(&gaussian, p, m);
        (erf.clone(), one.sub(&erf, p, m))
    } else {
        let nest = |inner: BigFloat, k| big(f64::from(k) / 2.0).div(&inner, p, m).add(&a, p, m);
        let erfc = gaussian.div(&(1..100).rev().fold(a.clone(), nest), p, m);
        (one.sub(&erfc, p, m), erfc)
    };
    if x < 0.0 { (erf.neg(), one.add(&erf, p, m)) } else { (erf, erfc) }
}
