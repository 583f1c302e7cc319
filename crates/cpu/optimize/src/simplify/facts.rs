//! What is known of a value without running the program.

use smallvec::SmallVec;
use wootz_ir::analysis::Range;
use wootz_ir::{BinaryOp, Op, TensorType, UnaryOp};

#[derive(Clone, Copy)]
pub struct Facts {
    /// For integers and booleans.
    pub range: Option<Range>,
    /// No element is -0, so adding +0 changes nothing.
    pub lacks_negative_zero: bool,
    /// Made of iotas and scalar constants by sums and products alone.
    pub is_index: bool,
}

impl Facts {
    pub fn unknown(ty: &TensorType) -> Self {
        Self { range: Range::of_type(ty.element), lacks_negative_zero: false, is_index: false }
    }

    /// The facts of the only result of `op`.
    pub fn of_result(op: &Op, operands: &[Self], ty: &TensorType) -> Self {
        let ranges: SmallVec<[_; 4]> = operands.iter().map(|operand| operand.range).collect();
        let is_index = match op {
            Op::Constant(_) => ty.rank() == 0,
            Op::Iota { .. }
            | Op::Broadcast { .. }
            | Op::Reshape { .. }
            | Op::Binary(BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply) => {
                operands.iter().all(|operand| operand.is_index)
            }
            _ => false,
        };
        Self {
            range: Range::of_result(op, &ranges, ty),
            lacks_negative_zero: ty.element.is_float() && lacks_negative_zero(op, operands),
            is_index: is_index && ty.element.is_integer(),
        }
    }
}

fn lacks_negative_zero(op: &Op, operands: &[Facts]) -> bool {
    let all = |operands: &[Facts]| operands.iter().all(|operand| operand.lacks_negative_zero);
    match op {
        Op::Constant(literal) if literal.ty().rank() == 0 => {
            literal.float_at(0).is_some_and(|value| value != 0.0 || value.is_sign_positive())
        }
        Op::Unary(UnaryOp::Abs | UnaryOp::Exp) => true,
        Op::Convert(_) => operands[0].range.is_some(),
        // A sum is -0 only if all its terms are.
        Op::Binary(BinaryOp::Add) => operands.iter().any(|operand| operand.lacks_negative_zero),
        Op::Reduce { combiner, .. } => {
            combiner.as_binary() == Some(BinaryOp::Add) && operands[1].lacks_negative_zero
        }
        _ if op.is_view() || *op == Op::Binary(BinaryOp::Subtract) => operands[0].lacks_negative_zero,
        Op::Pad(_) | Op::Concatenate { .. } => all(operands),
        Op::Select => all(&operands[1..]),
        _ => false,
    }
}
