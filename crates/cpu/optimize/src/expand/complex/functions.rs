//! Elementary functions of complex numbers.
//!
//! All are computed in `f64`, with formulas that keep each part accurate on its own: no difference of close
//! numbers is rounded first, and no intermediate leaves the range before the result does.

use std::f64::consts::{FRAC_PI_2, LN_2, LOG2_E};

use wootz_ir::{BinaryOp, Direction, ElementType, Error, Result, Tensor, UnaryOp};

use super::arithmetic::Complex;

/// Above this, `exp`, `sinh` and `cosh` are near overflow, though their product with a sine may not be.
const EXP_LIMIT: f64 = 700.0;

/// Above this, 1 is negligible beside a number's square.
const LARGE: f64 = 1e9;

pub(super) fn unary(op: UnaryOp, z: Complex<'_>) -> Result<Complex<'_>> {
    let function: fn(Complex<'_>) -> Complex<'_> = match op {
        UnaryOp::Negate => return Ok(-z),
        UnaryOp::Square => return Ok(z.square()),
        UnaryOp::Sign => sign,
        UnaryOp::Sqrt => sqrt,
        UnaryOp::Rsqrt => rsqrt,
        UnaryOp::Cbrt => cbrt,
        UnaryOp::Exp => exp,
        UnaryOp::Exp2 => |z| exponential(z.re, UnaryOp::Exp2, z.im * LN_2),
        UnaryOp::Expm1 => expm1,
        UnaryOp::Log => log,
        UnaryOp::Log2 => |z| log(z).scale(LOG2_E),
        UnaryOp::Log1p => log1p,
        UnaryOp::Logistic => |z| z.full_like(1.0, 0.0) / (z.full_like(1.0, 0.0) + exp(-z)),
        UnaryOp::Sin => |z| sinh(z.times_i()).over_i(),
        UnaryOp::Cos => |z| cosh(z.times_i()),
        UnaryOp::Tan => tan,
        UnaryOp::Sinh => sinh,
        UnaryOp::Cosh => cosh,
        UnaryOp::Tanh => tanh,
        UnaryOp::Asin => asin,
        UnaryOp::Acos => acos,
        UnaryOp::Atan => |z| atanh(z.times_i()).over_i(),
        UnaryOp::Asinh => |z| asin(z.times_i()).over_i(),
        UnaryOp::Acosh => acosh,
        UnaryOp::Atanh => atanh,
        _ => return Err(unsupported(op.name())),
    };
    Ok(function(z.convert(ElementType::F64)).convert(z.re.element()))
}

pub(super) fn binary<'b>(op: BinaryOp, a: Complex<'b>, b: Complex<'b>) -> Result<Complex<'b>> {
    let in_f64 = |function: fn(Complex<'b>, Complex<'b>) -> Complex<'b>| {
        function(a.convert(ElementType::F64), b.convert(ElementType::F64)).convert(a.re.element())
    };
    Ok(match op {
        BinaryOp::Add => a + b,
        BinaryOp::Subtract => a - b,
        BinaryOp::Multiply => a * b,
        BinaryOp::Divide => a / b,
        BinaryOp::Maximum => b.unless(a.compare(Direction::Gt, false, b), a),
        BinaryOp::Minimum => b.unless(a.compare(Direction::Lt, false, b), a),
        BinaryOp::Power => in_f64(power),
        BinaryOp::Atan2 => in_f64(|y, x| log((x + y.times_i()) / sqrt(x.square() + y.square())).over_i()),
        _ => return Err(unsupported(op.name())),
    })
}

fn unsupported(name: &str) -> Error {
    Error::new(format!("{name} of complex numbers is not supported"))
}

fn sign(z: Complex<'_>) -> Complex<'_> {
    let scaled = z.scaled();
    let modulus = scaled.squared_modulus.sqrt();
    scaled.z.map(|x| x / modulus).unless(z.equals(0.0), z)
}

fn sqrt(z: Complex<'_>) -> Complex<'_> {
    let scaled = z.scaled();
    let mean = (scaled.z.re.abs() + scaled.squared_modulus.sqrt()) * 0.5;
    let greater = (mean.sqrt() * scaled.of_factor(f64::sqrt)).unless(z.is_infinite(), f64::INFINITY);
    let lesser = (z.im.abs() / (greater * 2.0)).unless(greater.eq(0.0) | z.im.is_infinite(), greater);
    let is_left = z.re.lt(0.0);
    Complex::new(is_left.select(lesser, greater), is_left.select(greater, lesser).with_sign_of(z.im))
}

fn rsqrt(z: Complex<'_>) -> Complex<'_> {
    let scaled = z.scaled();
    let modulus = scaled.squared_modulus.sqrt();
    (sqrt(z).conj().map(|x| x / modulus).scale(scaled.of_factor(f64::recip)))
        .unless(z.equals(0.0), z.full_like(f64::INFINITY, f64::NAN))
        .unless(z.is_infinite(), z.full_like(0.0, 0.0))
}

fn cbrt(z: Complex<'_>) -> Complex<'_> {
    let scaled = z.scaled();
    // The factor is a power of eight, so its root is exact.
    let modulus = scaled.squared_modulus.sqrt().unary(UnaryOp::Cbrt)
        * scaled.of_factor(|factor| factor).unary(UnaryOp::Cbrt);
    let angle = z.im.atan2(z.re) / 3.0;
    Complex::new(modulus * angle.cos(), (modulus * angle.sin()).unless(angle.eq(0.0), angle))
}

fn exp(z: Complex<'_>) -> Complex<'_> {
    exponential(z.re, UnaryOp::Exp, z.im)
}

/// The number whose modulus is `op(x)`, for an exponential `op`, and whose argument is `angle`.
fn exponential<'b>(x: Tensor<'b>, op: UnaryOp, angle: Tensor<'b>) -> Complex<'b> {
    let is_large = x.gt(EXP_LIMIT);
    let first = x.unless(is_large, x * 0.5).unary(op);
    let z = Complex::new(angle.cos(), angle.sin()).scale(first).scale(is_large.select(first, 1.0));
    Complex::new(z.re, z.im.unless(angle.eq(0.0), angle))
}

fn expm1(z: Complex<'_>) -> Complex<'_> {
    let whole = exp(z);
    let half_sine = (z.im * 0.5).sin();
    let near_zero = z.re.expm1().fma(z.im.cos(), half_sine * half_sine * -2.0);
    Complex::new(near_zero.unless(z.re.abs().gt(1.0), whole.re - 1.0), whole.im)
}

/// `addend + |z|^2`, accurate even where the terms all but cancel.
fn plus_squared_modulus<'b>(addend: Tensor<'b>, z: Complex<'b>) -> Tensor<'b> {
    let ((xx, xx_error), (yy, yy_error)) = (z.re.exact_product(z.re), z.im.exact_product(z.im));
    let (partial, first_error) = addend.exact_sum(xx);
    let (sum, second_error) = partial.exact_sum(yy);
    let (product_errors, third_error) = xx_error.exact_sum(yy_error);
    let (correction, fourth_error) = first_error.exact_sum(product_errors);
    (sum + correction) + (second_error + third_error + fourth_error)
}

fn log_modulus(z: Complex<'_>) -> Tensor<'_> {
    let scaled = z.scaled();
    scaled.squared_modulus.log().fma(0.5, scaled.of_factor(f64::ln)).unless(z.is_infinite(), f64::INFINITY)
}

/// The logarithm of `z`, given an accurate `|z|^2 - 1`.
fn log_with_excess<'b>(z: Complex<'b>, excess: Tensor<'b>) -> Complex<'b> {
    let re = log_modulus(z).unless(excess.gt(-0.75) & excess.lt(LARGE), excess.log1p() * 0.5);
    Complex::new(re, z.im.atan2(z.re))
}

fn log(z: Complex<'_>) -> Complex<'_> {
    log_with_excess(z, plus_squared_modulus(z.re.full_like(-1.0), z))
}

fn log1p(z: Complex<'_>) -> Complex<'_> {
    log_with_excess(Complex::new(z.re + 1.0, z.im), plus_squared_modulus(z.re * 2.0, z))
}

fn power<'b>(base: Complex<'b>, exponent: Complex<'b>) -> Complex<'b> {
    let is_real_power = base.re.ge(0.0) & base.im.eq(0.0) & exponent.im.eq(0.0);
    exp(exponent * log(base))
        .unless(base.equals(0.0) & exponent.re.gt(0.0), base.full_like(0.0, 0.0))
        .unless(is_real_power, Complex::real(base.re.abs().pow(exponent.re)))
        .unless(exponent.equals(0.0) | base.equals(1.0), base.full_like(1.0, 0.0))
}

/// `sinh(x) * a` and `cosh(x) * b`, in which a zero factor outweighs an infinity or a NaN.
fn hyperbolic_products<'b>(x: Tensor<'b>, a: Tensor<'b>, b: Tensor<'b>) -> (Tensor<'b>, Tensor<'b>) {
    // sinh(x) = 2 sinh(x/2) cosh(x/2), and that far out cosh(x) has the same magnitude.
    let is_large = x.abs().gt(EXP_LIMIT);
    let argument = x.unless(is_large, x * 0.5);
    let (sinh, cosh) = (argument.unary(UnaryOp::Sinh), argument.unary(UnaryOp::Cosh));
    let rest = is_large.select(cosh * 2.0, 1.0);
    let odd = (sinh * a * rest).unless(a.eq(0.0), a * x.full_like(1.0).with_sign_of(x));
    (odd.unless(x.eq(0.0) & a.is_nan(), x), (cosh * b * rest).unless(b.eq(0.0), b))
}

fn sinh(z: Complex<'_>) -> Complex<'_> {
    let (re, im) = hyperbolic_products(z.re, z.im.cos(), z.im.sin());
    Complex::new(re, im)
}

fn cosh(z: Complex<'_>) -> Complex<'_> {
    let (im, re) = hyperbolic_products(z.re, z.im.sin(), z.im.cos());
    Complex::new(re, im)
}

/// Kahan's formula, from "Branch cuts for complex elementary functions".
/// Where the real part is NaN so is the other, as in XLA. C's would keep a zero.
fn tan(z: Complex<'_>) -> Complex<'_> {
    let Complex { re, im } = tanh(z.times_i()).over_i();
    Complex::new(re, im.unless(re.is_nan(), re))
}

fn tanh(z: Complex<'_>) -> Complex<'_> {
    let Complex { re: x, im: y } = z;
    let (tan, sinh) =
        (y.unary(UnaryOp::Tan).unless(x.is_infinite() & !y.is_finite(), 0.0), x.unary(UnaryOp::Sinh));
    let secant_squared = tan.fma(tan, 1.0);
    let denominator = (secant_squared * sinh).fma(sinh, 1.0);
    let near = Complex::new(secant_squared * sinh.fma(sinh, 1.0).sqrt() * sinh, tan).map(|x| x / denominator);
    let far =
        Complex::new(x.sign().unless(tan.is_nan(), tan), tan / secant_squared * 4.0 * (x.abs() * -2.0).exp());
    let result = near.unless(x.abs().gt(22.0), far);
    Complex::new(result.re.unless(x.eq(0.0), x), result.im.unless(y.eq(0.0), y))
}

/// What the inverse sine and cosine share, after Hull, Fairgrieve and Tang. With `a` the mean of the
/// distances from `z` to 1 and to -1, these are `sqrt(a^2 - re(z)^2)` and `acosh(a)`.
fn ellipse<'b>(z: Complex<'b>) -> (Tensor<'b>, Tensor<'b>) {
    let (x, y) = (z.re.abs(), z.im.abs());
    let (far_leg, near_leg) = (x + 1.0, (x - 1.0).abs());
    let (far, near) = (Complex::new(far_leg, y).abs(), Complex::new(near_leg, y).abs());
    let a = (far + near) * 0.5;
    let (far_sum, near_sum) = (far + far_leg, near + near_leg);
    // 2(a - min(x, 1)) = wide and 2(a - max(x, 1)) = y^2 narrow, both free of cancellation.
    let wide = y * y / far_sum + near_sum;
    let narrow = 1.0 / far_sum + 1.0 / near_sum;
    let root = |is_narrow: Tensor<'b>, sum: Tensor<'b>| {
        (is_narrow.select(narrow, wide) * (sum * 0.5)).sqrt() * is_narrow.select(y, 1.0)
    };
    let is_inside = x.lt(1.0);
    let a_minus_one = is_inside.select(y * y * narrow, wide) * 0.5;
    let acosh = (a_minus_one + root(is_inside, a + 1.0)).log1p();

    let is_large = x.gt(LARGE) | y.gt(LARGE);
    (root(x.gt(1.0), a + x).unless(is_large, y), acosh.unless(is_large, log_modulus(z) + LN_2))
}

fn asin(z: Complex<'_>) -> Complex<'_> {
    let (leg, acosh) = ellipse(z);
    Complex::new(z.re.atan2(leg).unless(z.re.eq(0.0), z.re), acosh.with_sign_of(z.im))
}

fn acos(z: Complex<'_>) -> Complex<'_> {
    let (leg, acosh) = ellipse(z);
    Complex::new(leg.atan2(z.re).unless(z.re.eq(0.0), FRAC_PI_2), -acosh.with_sign_of(z.im))
}

fn acosh(z: Complex<'_>) -> Complex<'_> {
    let acos = acos(z);
    Complex::new(acos.im.abs(), acos.re.with_sign_of(z.im))
}

fn atanh(z: Complex<'_>) -> Complex<'_> {
    let (x, y) = (z.re.abs(), z.im.abs());
    let gap = 1.0 - x;
    let re = (x * 4.0 / gap.fma(gap, y * y)).log1p() * 0.25;
    let re = re.unless(x.eq(1.0) & y.lt(1.0 / LARGE), (LN_2 - y.log()) * 0.5);
    let im = (y * 2.0).atan2(0.0 - plus_squared_modulus(x.full_like(-1.0), z)) * 0.5;

    // Far out, atanh(z) = 1/z + i pi/2.
    let scaled = z.scaled();
    let inverse = (scaled.z.map(|part| part.abs() / scaled.squared_modulus))
        .scale(scaled.of_factor(f64::recip))
        .unless(z.is_infinite(), z.full_like(0.0, 0.0));
    let far = Complex::new(inverse.re, (FRAC_PI_2 - inverse.im).unless(y.is_nan(), y));
    let result = Complex::new(re.unless(x.eq(0.0), x), im).unless(x.gt(LARGE) | y.gt(LARGE), far);
    Complex::new(result.re.with_sign_of(z.re), result.im.with_sign_of(z.im))
}
