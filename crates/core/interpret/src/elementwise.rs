//! Element-wise ops, by the kind of their elements.
//!
//! A narrower float is computed in `f64` and then rounded. For `+ - * /` and square root that is the
//! correctly rounded result, since `f64` has more than twice the digits.

use std::cmp::Ordering;

use num_complex::Complex64;
use wootz_ir::{
    BinaryOp, Direction, ElementKind, ElementType, Error, FloatFormat, Literal, Op, Result, Specials,
    TensorType, UnaryOp,
};

use crate::number::two_sum;
use crate::scalar::Scalar;
use crate::storage::generate;
use crate::{complex, special};

pub fn tensor(op: &Op, operands: &[Literal], ty: &TensorType) -> Result<Literal> {
    generate(ty, |position| scalar(op, |index| Scalar::at(&operands[index], position), ty.element))
}

/// Applies an op to the scalars `operand(0)`, `operand(1)` and so on.
pub fn scalar(op: &Op, operand: impl Fn(usize) -> Scalar, result: ElementType) -> Result<Scalar> {
    let value = match *op {
        Op::Constant(ref literal) => Some(Scalar::at(literal, 0)),
        Op::Unary(op) => unary(op, operand(0), result),
        Op::Binary(op) => binary(op, operand(0), operand(1), result),
        Op::Fma => fma(operand(0), operand(1), operand(2)),
        Op::Compare { direction, total_order } => {
            Some(holds(direction, order(operand(0), operand(1), total_order)).into())
        }
        Op::Select => Some(operand(if operand(0).is_true() { 1 } else { 2 })),
        Op::Convert(_) => Some(operand(0).convert(result)),
        Op::Bitcast(_) => Some(Scalar::from_bits(result, operand(0).bits)),
        Op::ReducePrecision { exponent_bits, mantissa_bits } => {
            reduce_precision(operand(0), exponent_bits, mantissa_bits)
        }
        _ => None,
    };
    value.ok_or_else(|| Error::new(format!("{op:?} is not defined on {}", operand(0).element)))
}

fn unary(op: UnaryOp, x: Scalar, result: ElementType) -> Option<Scalar> {
    // These touch only the sign bit, even of a NaN.
    let sign =
        || x.element.float_format().filter(|format| format.specials == Specials::Ieee).map(|f| f.sign_bit());
    match (op, x.element.kind()) {
        (UnaryOp::Real, _) => Some(x.parts()[0]),
        (UnaryOp::Imag, _) => Some(x.parts()[1]),
        (UnaryOp::Negate, _) if let Some(sign) = sign() => {
            Some(Scalar { bits: x.bits ^ u128::from(sign), ..x })
        }
        (UnaryOp::Abs, _) if let Some(sign) = sign() => {
            Some(Scalar { bits: x.bits & !u128::from(sign), ..x })
        }
        (_, ElementKind::Float) => Some(float_result(result, float_unary(op, x.float())?)),
        (_, ElementKind::Complex) => Some(Scalar::from_complex(result, complex_unary(op, x.complex())?)),
        _ => Some(Scalar::from_bits(result, integer_unary(op, x)? as u128)),
    }
}

fn binary(op: BinaryOp, a: Scalar, b: Scalar, result: ElementType) -> Option<Scalar> {
    match (op, a.element.kind()) {
        (BinaryOp::Complex, _) => Some(Scalar::from_parts(result, [a, b])),
        (BinaryOp::NextAfter, _) => Some(next_after(a, b, a.element.float_format()?)),
        (BinaryOp::Maximum, _) => Some(extreme(a, b, Ordering::Greater)),
        (BinaryOp::Minimum, _) => Some(extreme(a, b, Ordering::Less)),
        (BinaryOp::Multiply, ElementKind::Complex) => complex_product(a, b),
        (_, ElementKind::Float) => Some(float_result(result, float_binary(op, a.float(), b.float())?)),
        (_, ElementKind::Complex) => {
            Some(Scalar::from_complex(result, complex_binary(op, a.complex(), b.complex())?))
        }
        _ => Some(Scalar::from_integer(result, integer_binary(op, a, b)?)),
    }
}

/// XLA and NumPy do narrow arithmetic in `f32`. That shows only where it underflows and the type has no zero.
fn float_result(element: ElementType, value: f64) -> Scalar {
    Scalar::from_float(
        element,
        if element == ElementType::F8E8M0Fnu && value as f32 == 0.0 { 0.0 } else { value },
    )
}

fn integer_unary(op: UnaryOp, scalar: Scalar) -> Option<i128> {
    let x = scalar.integer();
    Some(match op {
        UnaryOp::Abs => x.abs(),
        UnaryOp::Negate => -x,
        UnaryOp::Sign => x.signum(),
        UnaryOp::Not => !x,
        UnaryOp::Square => x.wrapping_mul(x),
        UnaryOp::Popcount => scalar.bits.count_ones().into(),
        UnaryOp::CountLeadingZeros => (scalar.bits.leading_zeros() - (128 - scalar.element.bits())).into(),
        _ => return None,
    })
}

fn integer_binary(op: BinaryOp, lhs: Scalar, rhs: Scalar) -> Option<i128> {
    let (a, b, width) = (lhs.integer(), rhs.integer(), lhs.element.bits());
    let shift = rhs.bits.min(width.into()) as u32;
    Some(match op {
        BinaryOp::Add => a + b,
        BinaryOp::Subtract => a - b,
        BinaryOp::Multiply => a.wrapping_mul(b),
        BinaryOp::MultiplyHigh => a.wrapping_mul(b) >> width,
        BinaryOp::Divide => a.checked_div(b).unwrap_or(-1),
        BinaryOp::Remainder => a.checked_rem(b).unwrap_or(a),
        BinaryOp::And => a & b,
        BinaryOp::Or => a | b,
        BinaryOp::Xor => a ^ b,
        BinaryOp::ShiftLeft => a << shift,
        BinaryOp::ShiftRightArithmetic => lhs.sign_extended() >> shift,
        BinaryOp::ShiftRightLogical => (lhs.bits >> shift) as i128,
        // A reciprocal truncates to 0, unless it is that of 1 or -1.
        BinaryOp::Power if b < 0 && a.abs() != 1 => 0,
        BinaryOp::Power => (0..width).rev().fold(1i128, |power, bit| {
            power.wrapping_mul(power).wrapping_mul(if b >> bit & 1 == 1 { a } else { 1 })
        }),
        _ => return None,
    })
}

fn float_unary(op: UnaryOp, x: f64) -> Option<f64> {
    Some(match op {
        UnaryOp::Abs => x.abs(),
        UnaryOp::Negate => -x,
        UnaryOp::Sign if x == 0.0 || x.is_nan() => x,
        UnaryOp::Sign => x.signum(),
        UnaryOp::Floor => x.floor(),
        UnaryOp::Ceil => x.ceil(),
        UnaryOp::RoundAway => x.round(),
        UnaryOp::RoundEven => x.round_ties_even(),
        UnaryOp::IsFinite => x.is_finite().into(),
        UnaryOp::Square => x * x,
        UnaryOp::Sqrt => x.sqrt(),
        UnaryOp::Rsqrt => 1.0 / x.sqrt(),
        UnaryOp::Cbrt => libm::cbrt(x),
        UnaryOp::Exp => libm::exp(x),
        UnaryOp::Exp2 => libm::exp2(x),
        UnaryOp::Expm1 => libm::expm1(x),
        UnaryOp::Log => libm::log(x),
        UnaryOp::Log2 => libm::log2(x),
        UnaryOp::Log1p => libm::log1p(x),
        UnaryOp::Logistic if x < 0.0 => libm::exp(x) / (1.0 + libm::exp(x)),
        UnaryOp::Logistic => 1.0 / (1.0 + libm::exp(-x)),
        UnaryOp::Sin => libm::sin(x),
        UnaryOp::Cos => libm::cos(x),
        UnaryOp::Tan => libm::tan(x),
        UnaryOp::Tanh => libm::tanh(x),
        UnaryOp::Asin => libm::asin(x),
        UnaryOp::Acos => libm::acos(x),
        UnaryOp::Atan => libm::atan(x),
        UnaryOp::Sinh => libm::sinh(x),
        UnaryOp::Cosh => libm::cosh(x),
        UnaryOp::Asinh => libm::asinh(x),
        UnaryOp::Acosh if x < 1.0 => f64::NAN,
        UnaryOp::Acosh => libm::acosh(x),
        UnaryOp::Atanh => libm::atanh(x),
        UnaryOp::Erf => libm::erf(x),
        UnaryOp::Erfc => libm::erfc(x),
        UnaryOp::ErfInv => special::erf_inv(x),
        UnaryOp::Lgamma => libm::lgamma(x),
        UnaryOp::Digamma => special::digamma(x),
        UnaryOp::BesselI1e => special::bessel_i1e(x),
        UnaryOp::Real | UnaryOp::Imag | UnaryOp::Not | UnaryOp::Popcount | UnaryOp::CountLeadingZeros => {
            return None;
        }
    })
}

fn float_binary(op: BinaryOp, a: f64, b: f64) -> Option<f64> {
    Some(match op {
        BinaryOp::Add => a + b,
        BinaryOp::Subtract => a - b,
        BinaryOp::Multiply => a * b,
        BinaryOp::Divide => a / b,
        BinaryOp::Remainder => libm::fmod(a, b),
        BinaryOp::Power => libm::pow(a, b),
        BinaryOp::Atan2 => libm::atan2(a, b),
        BinaryOp::Zeta => special::zeta(a, b),
        BinaryOp::Polygamma => special::polygamma(a, b),
        _ => return None,
    })
}

fn complex_unary(op: UnaryOp, z: Complex64) -> Option<Complex64> {
    use complex::{divide, turned};
    Some(match op {
        UnaryOp::Abs => libm::hypot(z.re, z.im).into(),
        UnaryOp::Negate => -z,
        UnaryOp::Sign => complex::sign(z),
        UnaryOp::Square => complex::square(z),
        UnaryOp::Sqrt => complex::sqrt(z),
        UnaryOp::Rsqrt => divide(Complex64::ONE, complex::sqrt(z)),
        UnaryOp::Cbrt => complex::cbrt(z),
        UnaryOp::Exp => complex::exp(z),
        UnaryOp::Exp2 => complex::exp2(z),
        UnaryOp::Expm1 => complex::expm1(z),
        UnaryOp::Log => complex::log(z),
        UnaryOp::Log2 => complex::log(z) / std::f64::consts::LN_2,
        UnaryOp::Log1p => complex::log1p(z),
        UnaryOp::Logistic if z.re < 0.0 => divide(complex::exp(z), 1.0 + complex::exp(z)),
        UnaryOp::Logistic => divide(Complex64::ONE, 1.0 + complex::exp(-z)),
        UnaryOp::Sin => turned(complex::sinh, z),
        UnaryOp::Cos => complex::cosh(Complex64::new(-z.im, z.re)),
        // Where the real part is NaN so is the other, as in XLA.
        UnaryOp::Tan => match turned(complex::tanh, z) {
            Complex64 { re, .. } if re.is_nan() => Complex64::new(re, re),
            tangent => tangent,
        },
        UnaryOp::Sinh => complex::sinh(z),
        UnaryOp::Cosh => complex::cosh(z),
        UnaryOp::Tanh => complex::tanh(z),
        UnaryOp::Asin => complex::asin(z),
        UnaryOp::Acos => complex::acos(z),
        UnaryOp::Atan => turned(complex::atanh, z),
        UnaryOp::Asinh => turned(complex::asin, z),
        UnaryOp::Acosh => complex::acosh(z),
        UnaryOp::Atanh => complex::atanh(z),
        _ => return None,
    })
}

fn complex_binary(op: BinaryOp, a: Complex64, b: Complex64) -> Option<Complex64> {
    Some(match op {
        BinaryOp::Add => a + b,
        BinaryOp::Subtract => a - b,
        BinaryOp::Divide => complex::divide(a, b),
        BinaryOp::Power => complex::power(a, b),
        BinaryOp::Atan2 => complex::atan2(a, b),
        _ => return None,
    })
}

/// The schoolbook product, with each step rounded to the type of the parts.
fn complex_product(lhs: Scalar, rhs: Scalar) -> Option<Scalar> {
    let ([a, b], [c, d]) = (lhs.parts(), rhs.parts());
    let step = |op, x, y| binary(op, x, y, a.element);
    let product = |x, y| step(BinaryOp::Multiply, x, y);
    let re = step(BinaryOp::Subtract, product(a, c)?, product(b, d)?)?;
    let im = step(BinaryOp::Add, product(a, d)?, product(b, c)?)?;
    Some(Scalar::from_parts(lhs.element, [re, im]))
}

fn fma(a: Scalar, b: Scalar, c: Scalar) -> Option<Scalar> {
    let element = a.element;
    match element {
        ElementType::F64 => Some(Scalar::from_float(element, libm::fma(a.float(), b.float(), c.float()))),
        _ if element.is_float() => {
            // The product is exact.
            let (sum, residual) = two_sum(a.float() * b.float(), c.float());
            Some(Scalar::from_inexact(element, sum, residual))
        }
        _ => binary(BinaryOp::Add, binary(BinaryOp::Multiply, a, b, element)?, c, element),
    }
}

/// Complex numbers are ordered by their real parts, and then by their imaginary parts.
fn order(a: Scalar, b: Scalar, total: bool) -> Option<Ordering> {
    match a.element.kind() {
        ElementKind::Float if !total => a.float().partial_cmp(&b.float()),
        ElementKind::Complex => match order(a.parts()[0], b.parts()[0], total) {
            Some(Ordering::Equal) => order(a.parts()[1], b.parts()[1], total),
            by_real_part => by_real_part,
        },
        _ => Some(a.total_order_key().cmp(&b.total_order_key())),
    }
}

fn holds(direction: Direction, order: Option<Ordering>) -> bool {
    match direction {
        Direction::Eq => order.is_some_and(Ordering::is_eq),
        Direction::Ne => order.is_none_or(Ordering::is_ne),
        Direction::Lt => order.is_some_and(Ordering::is_lt),
        Direction::Le => order.is_some_and(Ordering::is_le),
        Direction::Gt => order.is_some_and(Ordering::is_gt),
        Direction::Ge => order.is_some_and(Ordering::is_ge),
    }
}

/// The operand further to `side`. Among floats a NaN wins, and -0 is less than +0.
fn extreme(a: Scalar, b: Scalar, side: Ordering) -> Scalar {
    let is_float = a.element.is_float();
    let is_nan = |x: Scalar| is_float && x.float().is_nan();
    if is_nan(a) || !is_nan(b) && order(a, b, is_float) == Some(side) { a } else { b }
}

fn next_after(from: Scalar, toward: Scalar, format: FloatFormat) -> Scalar {
    let (x, y) = (from.float(), toward.float());
    let bits = match x.partial_cmp(&y) {
        None => return Scalar::from_float(from.element, f64::NAN),
        Some(Ordering::Equal) => toward.bits,
        Some(_) if x == 0.0 => 1 | toward.bits & u128::from(format.sign_bit()),
        Some(order) if order.is_lt() == (x > 0.0) => from.bits + 1,
        Some(_) => from.bits - 1,
    };
    let is_missing_zero = format.specials == Specials::NanIsNegativeZero && bits == format.sign_bit().into();
    Scalar::from_bits(from.element, if is_missing_zero { 0 } else { bits })
}

/// Rounds the mantissa, ties to even. Then what a narrower exponent could not hold as a normal number
/// becomes infinity or zero. With no mantissa there is no NaN, which becomes infinity.
fn reduce_precision(x: Scalar, exponent_bits: u32, mantissa_bits: u32) -> Option<Scalar> {
    let (format, value) = (x.element.float_format()?, x.float());
    if value.is_nan() && mantissa_bits == 0 {
        return Some(Scalar::from_float(x.element, f64::INFINITY));
    }
    if !value.is_finite() {
        return Some(x);
    }
    let mut magnitude = x.bits as u64 & (format.sign_bit() - 1);
    let dropped = format.mantissa_bits.saturating_sub(mantissa_bits);
    if dropped > 0 {
        magnitude = (magnitude + (1 << (dropped - 1)) - 1 + (magnitude >> dropped & 1)) >> dropped << dropped;
    }
    let mut rounded = if magnitude > format.max_finite() { f64::INFINITY } else { format.decode(magnitude) };
    if exponent_bits < format.exponent_bits {
        let max_exponent = (1 << exponent_bits.saturating_sub(1)) - 1;
        if rounded >= libm::scalbn(2.0, max_exponent) {
            rounded = f64::INFINITY;
        } else if rounded < libm::scalbn(2.0, -max_exponent) {
            rounded = 0.0;
        }
    }
    Some(Scalar::from_float(x.element, rounded.copysign(value)))
}
