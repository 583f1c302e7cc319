//! Ops that work element by element.

use super::checks::{data_element, has_type, list, of_kind, same_shape, same_type, scalars, takes};
use crate::ElementKind::{self, Bool, Complex, Float, Signed, Unsigned};
use crate::{BinaryOp, Computation, ElementType, Error, Result, TensorType, UnaryOp};

const INTEGERS: &[ElementKind] = &[Signed, Unsigned];
const BITS: &[ElementKind] = &[Bool, Signed, Unsigned];
const INEXACT: &[ElementKind] = &[Float, Complex];
const NUMBERS: &[ElementKind] = &[Signed, Unsigned, Float, Complex];

pub(super) fn unary([x]: [&TensorType; 1], op: UnaryOp) -> Result<TensorType> {
    use UnaryOp::*;
    let kinds = match op {
        Abs | Sign => &[Signed, Float, Complex],
        Negate | Square => NUMBERS,
        Not => BITS,
        Popcount | CountLeadingZeros => INTEGERS,
        Floor | Ceil | RoundAway | RoundEven | IsFinite => &[Float],
        Erf | Erfc | ErfInv | Lgamma | Digamma | BesselI1e => &[Float],
        Real | Imag | Sqrt | Rsqrt | Cbrt | Exp | Exp2 | Expm1 | Log | Log2 | Log1p | Logistic => INEXACT,
        Sin | Cos | Tan | Tanh | Asin | Acos | Atan | Sinh | Cosh | Asinh | Acosh | Atanh => INEXACT,
    };
    of_kind("the operand", x, kinds)?;
    Ok(x.with_element(match op {
        Abs | Real | Imag => x.element.real(),
        IsFinite => ElementType::Bool,
        _ => x.element,
    }))
}

pub(super) fn binary([a, b]: [&TensorType; 2], op: BinaryOp) -> Result<TensorType> {
    use BinaryOp::*;
    same_type("the operands", a, b)?;
    let kinds = match op {
        Add | Multiply | Maximum | Minimum => return Ok(a.clone()),
        Subtract | Divide | Remainder | Power => NUMBERS,
        And | Or | Xor => BITS,
        ShiftLeft | ShiftRightArithmetic | ShiftRightLogical | MultiplyHigh => INTEGERS,
        Atan2 => INEXACT,
        NextAfter | Zeta | Polygamma => &[Float],
        BinaryOp::Complex => {
            let wrong_parts = || Error::new(format!("the parts must be f32 or f64, but each is a {a}"));
            return Ok(a.with_element(a.element.complex().ok_or_else(wrong_parts)?));
        }
    };
    of_kind("each operand", a, kinds)?;
    Ok(a.clone())
}

pub(super) fn fma([a, b, c]: [&TensorType; 3]) -> Result<TensorType> {
    same_type("the operands", a, b)?;
    same_type("the operands", a, c)?;
    of_kind("each operand", a, &[Float])?;
    Ok(a.clone())
}

pub(super) fn compare([a, b]: [&TensorType; 2]) -> Result<TensorType> {
    same_type("the operands", a, b)?;
    Ok(a.with_element(ElementType::Bool))
}

pub(super) fn select([predicate, on_true, on_false]: [&TensorType; 3]) -> Result<TensorType> {
    same_type("the two choices", on_true, on_false)?;
    has_type("the predicate", predicate, &on_true.with_element(ElementType::Bool))?;
    Ok(on_true.clone())
}

pub(super) fn convert([x]: [&TensorType; 1], element: ElementType) -> Result<TensorType> {
    data_element(element)?;
    Ok(x.with_element(element))
}

pub(super) fn bitcast([x]: [&TensorType; 1], element: ElementType) -> Result<TensorType> {
    data_element(element)?;
    ensure!(
        x.element.is_complex() == element.is_complex() || x.element.real() == element.real(),
        "cannot bitcast between complex and real types: {} and {element}",
        x.element
    );
    if (x.element.bits(), element) == (6, ElementType::U8)
        || (x.element, element.bits()) == (ElementType::U8, 6)
    {
        return Ok(x.with_element(element));
    }
    let (from, to) = (x.element.bits() as usize, element.bits() as usize);
    let (wide, narrow) = (from.max(to), from.min(to));
    ensure!(wide % narrow == 0, "cannot bitcast {from}-bit elements to {to}-bit elements");
    let mut result = x.with_element(element);
    if from > to {
        result.dims.push(from / to);
    } else if from < to {
        ensure!(
            result.dims.pop() == Some(to / from),
            "a bitcast to {element} needs a last axis of size {}, but the operand is a {x}",
            to / from
        );
    }
    Ok(result)
}

pub(super) fn reduce_precision([x]: [&TensorType; 1], exponent_bits: u32) -> Result<TensorType> {
    of_kind("the operand", x, &[Float])?;
    ensure!(exponent_bits >= 1, "a format needs at least one exponent bit");
    Ok(x.clone())
}

pub(super) fn map(operands: &[&TensorType], function: &Computation) -> Result<TensorType> {
    let first = same_shape("operands", operands)?;
    takes("the mapped function", function, &scalars(operands))?;
    let results = function.types(function.results());
    ensure!(
        matches!(&results[..], [result] if result.rank() == 0 && result.element != ElementType::Token),
        "the mapped function must return one scalar, but returns {}",
        list(&results)
    );
    Ok(first.with_element(results[0].element))
}
