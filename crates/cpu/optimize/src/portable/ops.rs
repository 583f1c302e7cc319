//! Spells out the ops that another compiler lacks, or would take in another sense.

use std::f64::consts::LOG2_E;

use wootz_ir::{
    BinaryOp, Builder, Computation, ElementType, Error, Op, Result, Tensor, TensorType, UnaryOp, WindowAxis,
};

use super::Version;
use crate::Options;
use crate::expand::{linalg, special};
use crate::rebuild::{Replacement, rebuild};

const TAN: Version = [1, 4, 0];
const FMA: Version = [1, 24, 0];
/// The first that is known to have `exp2` and `log2`.
const BASE_TWO: Version = [1, 25, 3];

/// The ops that no version of StableHLO has. Their expansions may use any element-wise op.
pub fn expand_own(function: &Computation, options: &Options) -> Result<Computation> {
    let venue = linalg::Venue { machine: options.machine, has_routines: false };
    rebuild(function, |_, op, x| match op {
        Op::TriangularSolve(_) | Op::ReducePrecision { .. } => Ok(None),
        // StableHLO leaves the other triangle open.
        Op::Cholesky { lower } => {
            let factor = x[0].apply(op.clone());
            let [row, column] = [2, 1].map(|back| factor.positions(factor.rank() - back, ElementType::I32));
            Ok(Some(vec![if *lower { row.ge(column) } else { row.le(column) }.select(factor, 0.0)]))
        }
        Op::Scan { axis, reverse, combiner } => scan(*axis, *reverse, combiner, x),
        Op::Infeed { .. } | Op::Outfeed => Err(Error::new("infeed and outfeed run only on the device `cpu`")),
        Op::CustomCall(call) => Err(Error::new(format!(
            "the custom call `{}` is to a function of the host, so it runs only on the device `cpu`",
            call.target
        ))),
        _ => match special::expand(op, x) {
            Some(result) => Ok(Some(vec![result])),
            None => linalg::replace(op, x, venue),
        },
    })
}

/// A window over each prefix, which compilers know as a scan. A scan's initial values are identities.
fn scan<'b>(axis: usize, reverse: bool, combiner: &Computation, operands: &[Tensor<'b>]) -> Replacement<'b> {
    let (inputs, initial) = operands.split_at(operands.len() / 2);
    let in_order = |x: &Tensor<'b>| if reverse { x.reverse(&[axis]) } else { *x };
    let (mut window, size) = (vec![WindowAxis::UNIT; inputs[0].rank()], inputs[0].dims()[axis]);
    window[axis] = WindowAxis { size, low: size as i64 - 1, ..WindowAxis::UNIT };
    let operands = Vec::from_iter(inputs.iter().map(in_order).chain(initial.iter().copied()));
    let op = Op::ReduceWindow { window, combiner: combiner.clone() };
    Ok(Some(operands[0].builder().apply_many(op, &operands)?.iter().map(in_order).collect()))
}

/// The ops that `version` lacks, and those that print in a form of our own.
pub fn respell(function: &Computation, version: Version) -> Result<Computation> {
    rebuild(function, |builder, op, x| {
        let result = match op {
            Op::Fma if version < FMA => widened(x, |x| x[0] * x[1] + x[2]),
            Op::Unary(UnaryOp::Exp2) if version < BASE_TWO => widened(x, |x| x[0].full_like(2.0).pow(x[0])),
            Op::Unary(UnaryOp::Log2) if version < BASE_TWO => widened(x, |x| x[0].log() * LOG2_E),
            Op::Unary(UnaryOp::Tan) if version < TAN => widened(x, |x| x[0].sin() / x[0].cos()),
            Op::Unary(UnaryOp::Cbrt) if x[0].element().is_complex() => x[0].pow(x[0].full_like(1.0 / 3.0)),
            Op::Binary(BinaryOp::Maximum) if x[0].element().is_complex() => {
                precedes(x[1], x[0]).select(x[0], x[1])
            }
            Op::Binary(BinaryOp::Minimum) if x[0].element().is_complex() => {
                precedes(x[0], x[1]).select(x[0], x[1])
            }
            Op::Constant(literal) if literal.ty().element == ElementType::Token => {
                builder.apply(Op::AfterAll, &[])
            }
            Op::Dot { result, .. } => contraction(op, x, *result),
            Op::Convolution(convolution) => contraction(op, x, convolution.result),
            Op::Bitcast(to) => bitcast(x[0], *to)?,
            _ if !op.is_control_flow() && op.has_effects() => {
                return Err(Error::new("a check inside a combiner runs only on the device `cpu`"));
            }
            _ => return Ok(None),
        };
        Ok(Some(vec![result]))
    })
}

/// Rounds to a narrow type only once, at the end of `formula`.
fn widened<'b>(x: &[Tensor<'b>], formula: impl FnOnce(&[Tensor<'b>]) -> Tensor<'b>) -> Tensor<'b> {
    formula(&Vec::from_iter(x.iter().map(|x| x.promoted()))).convert(x[0].element())
}

/// Complex numbers are ordered by their real parts and then their imaginary ones, which XLA ignores.
fn precedes<'b>(a: Tensor<'b>, b: Tensor<'b>) -> Tensor<'b> {
    a.real().lt(b.real()) | (a.real().eq(b.real()) & a.imag().lt(b.imag()))
}

/// Operands of one type that the result merely widens are what an accelerator's matrix units take.
fn contraction<'b>(op: &Op, x: &[Tensor<'b>], result: ElementType) -> Tensor<'b> {
    let given = x[0].element();
    let widens = given == x[1].element() && given.kind() == result.kind() && given.bits() < result.bits();
    let element = if widens { given } else { result };
    x[0].builder().apply(op.clone(), &[x[0].convert(element), x[1].convert(element)])
}

/// StableHLO has no bitcast between complex and real types, so a number's parts lie along the last axis.
fn bitcast(x: Tensor, to: ElementType) -> Result<Tensor> {
    let from = x.element();
    Ok(match (from.is_complex(), to.is_complex()) {
        (true, false) => Tensor::stack(&[x.real(), x.imag()], x.rank()),
        (false, true) => x.at(x.rank() - 1, 0).with_imag(x.at(x.rank() - 1, 1)),
        // XLA keeps these types in whole bytes, and crashes on packing them.
        _ if from.bits() != to.bits() && [from, to].iter().any(|ty| matches!(ty.bits(), 1 | 6)) => {
            return Err(Error::new(format!("a bitcast from {from} to {to} runs only on the device `cpu`")));
        }
        _ => x.bitcast(to),
    })
}

/// A token cannot be copied to or from a device, and orders nothing in a function with no effects.
pub fn without_tokens(function: &Computation) -> Result<Computation> {
    let is_token = |ty: &TensorType| ty.element == ElementType::Token;
    if !function.parameters().iter().chain(function.results()).any(|&value| is_token(function.ty(value))) {
        return Ok(function.clone());
    }
    let (builder, nothing) = (Builder::new(function.name()), TensorType::new(ElementType::Bool, &[0]));
    let arguments = function.types(function.parameters()).into_iter().map(|ty| match is_token(&ty) {
        true => {
            builder.parameter(nothing.clone());
            builder.apply(Op::AfterAll, &[]).value()
        }
        false => builder.parameter(ty).value(),
    });
    let mut results = builder.inline(function, &Vec::from_iter(arguments))?;
    for result in results.iter_mut().filter(|result| is_token(&builder.tensor(**result).ty())) {
        *result = builder.full(&nothing, 0.0).value();
    }
    builder.finish(&results)
}
