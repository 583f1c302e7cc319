//! Elementary functions of `F32` and `F64`, written once in the vector IR for any lane count and target.
//!
//! Results are within 2 ULP over the whole range, and special values are C's. Rounding, `Remainder` and
//! `Fma` are exact. No bit of a lane's result depends on its neighbours. Nor does its value depend on the number of
//! lanes, but it may differ between targets with and without FMA, and between a constant exponent and a variable one.
//!
//! An instruction costs time to compile as well as to run, so usual paths are short and straight, and
//! rare arguments go to subroutines that a module has once.

#![forbid(unsafe_code)]

mod binomial;
mod coefficients;
mod erf;
mod exact;
mod exp;
mod float;
mod half;
mod hyperbolic;
mod inverse_trig;
mod log;
mod power;
mod subroutine;
mod trig;
mod wide;

use wootz_vir::{Effort, V};

pub use half::{float_to_half, half_to_float};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    Exp,
    Exp2,
    Expm1,
    Log,
    Log2,
    Log1p,
    Logistic,
    Sin,
    Cos,
    Tan,
    Tanh,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Asinh,
    Acosh,
    Atanh,
    Erf,
    Erfc,
    Cbrt,
    Rsqrt,
    Floor,
    Ceil,
    RoundEven,
    RoundAway,
    Pow,
    /// Of `y`, then `x`.
    Atan2,
    /// C's `fmod`: the result has the dividend's sign.
    Remainder,
    Fma,
}

/// Functions of a few instructions are always inline, and the emulation of `Fma` is always shared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Linkage {
    Inline,
    /// A call of the module's one copy for this type.
    Shared,
}

/// `function` of `arguments`, which have one float type. Scalars among vectors are repeated.
pub fn apply<'b>(function: Function, arguments: &[V<'b>], linkage: Linkage) -> V<'b> {
    use Function::*;
    let lanes = arguments.iter().map(|argument| argument.lanes()).max().expect("there is an argument");
    let arguments: Vec<_> = arguments.iter().map(|argument| argument.splat(lanes)).collect();
    assert!(arguments[0].scalar().is_float(), "{function:?} takes floats");
    let is_shared = match function {
        Rsqrt | Floor | Ceil | RoundEven | RoundAway => false,
        Fma => !arguments[0].builder().machine().has_fma,
        _ => linkage == Linkage::Shared,
    };
    let fraction = (function == Pow).then(|| power::known_fraction(arguments[1])).flatten();
    if is_shared {
        let suffix = fraction.map_or(String::new(), |y| format!("_{:x}", y.to_bits()));
        let name = format!("{function:?}{suffix}").to_lowercase();
        let shared =
            subroutine::define(&name, Effort::Full, &arguments, |x| vec![emit(function, x, fraction)]);
        arguments[0].builder().call_pure(shared, &arguments)
    } else {
        emit(function, &arguments, fraction)
    }
}

fn emit<'b>(function: Function, arguments: &[V<'b>], fraction: Option<f64>) -> V<'b> {
    let x = arguments[0];
    match function {
        Function::Exp => exp::exp(x),
        Function::Exp2 => exp::exp2(x),
        Function::Expm1 => exp::expm1(x),
        Function::Logistic => exp::logistic(x),
        Function::Log => log::log(x),
        Function::Log2 => log::log2(x),
        Function::Log1p => log::log1p(x),
        Function::Sin => trig::evaluate(trig::Kind::Sin, x),
        Function::Cos => trig::evaluate(trig::Kind::Cos, x),
        Function::Tan => trig::evaluate(trig::Kind::Tan, x),
        Function::Asin => inverse_trig::asin(x),
        Function::Acos => inverse_trig::acos(x),
        Function::Atan => inverse_trig::atan(x),
        Function::Atan2 => inverse_trig::atan2(x, arguments[1]),
        Function::Sinh => hyperbolic::sinh(x),
        Function::Cosh => hyperbolic::cosh(x),
        Function::Tanh => hyperbolic::tanh(x),
        Function::Asinh => hyperbolic::asinh(x),
        Function::Acosh => hyperbolic::acosh(x),
        Function::Atanh => hyperbolic::atanh(x),
        Function::Erf => erf::erf(x),
        Function::Erfc => erf::erfc(x),
        Function::Pow => fraction.map_or_else(|| power::pow(x, arguments[1]), |y| power::pow_fraction(x, y)),
        Function::Cbrt => power::cbrt(x),
        Function::Rsqrt => 1.0 / x.sqrt(),
        Function::Floor => exact::floor(x),
        Function::Ceil => exact::ceil(x),
        Function::RoundEven => exact::round_even(x),
        Function::RoundAway => exact::round_away(x),
        Function::Remainder => exact::remainder(x, arguments[1]),
        Function::Fma => exact::fma(x, arguments[1], arguments[2]),
    }
}
