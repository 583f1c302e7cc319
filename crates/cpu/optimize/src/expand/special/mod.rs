//! Spells out the element-wise functions that the back end lacks, for real operands.

mod bits;
mod gamma;
mod polynomials;
#[cfg(test)]
mod tests;

use wootz_ir::{BinaryOp, Computation, ElementType, Op, Result, Tensor, UnaryOp};

use crate::core_ops::is_core;
use crate::rebuild::rebuild;
use crate::search::any_node;

pub fn run(function: &Computation) -> Result<Computation> {
    if !any_node(function, |function, node| !is_core(function, node)) {
        return Ok(function.clone());
    }
    rebuild(function, |_, op, operands| Ok(expand(op, operands).map(|result| vec![result])))
}

pub fn expand<'b>(op: &Op, x: &[Tensor<'b>]) -> Option<Tensor<'b>> {
    // The formulas lose a few bits to cancellation, which `f64` has to spare for every narrower type.
    let wide = |index: usize| x[index].convert(ElementType::F64);
    let result = match *op {
        Op::Unary(UnaryOp::Square) => x[0] * x[0],
        Op::Unary(UnaryOp::ErfInv) => polynomials::erf_inv(x[0]),
        Op::Unary(UnaryOp::BesselI1e) => polynomials::bessel_i1e(wide(0)),
        Op::Unary(UnaryOp::Lgamma) => gamma::lgamma(wide(0)),
        Op::Unary(UnaryOp::Digamma) => gamma::digamma(wide(0)),
        Op::Binary(BinaryOp::Zeta) => gamma::zeta(wide(0), wide(1)),
        Op::Binary(BinaryOp::Polygamma) => gamma::polygamma(wide(0), wide(1)),
        Op::Binary(BinaryOp::NextAfter) => bits::next_after(x[0], x[1])?,
        Op::Binary(BinaryOp::MultiplyHigh) => bits::multiply_high(x[0], x[1]),
        Op::Binary(BinaryOp::Power) if x[0].element().is_integer() => bits::integer_power(x[0], x[1]),
        Op::ReducePrecision { exponent_bits, mantissa_bits } => {
            bits::reduce_precision(x[0], exponent_bits, mantissa_bits)?
        }
        _ => return None,
    };
    Some(result.convert(x[0].element()))
}
