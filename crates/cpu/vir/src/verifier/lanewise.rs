//! The rules of the ops that work on registers alone.

use super::{BOOL, Verdict, ensure};
use crate::Scalar::{Bool, F32, I8, I16, I32, I64, Ptr};
use crate::{ANY_LANE, Binary, Cast, Condition, Dot, Machine, Op, Scalar, Ty, Unary};

pub(super) fn verify(op: &Op, operands: &[Ty], results: &[Ty], machine: Machine) -> Verdict {
    let is_typed = matches!(*results, [result] if is_well_typed(op, operands, result));
    ensure(is_typed, "an op has the wrong operands or results")?;
    let lanes_exist = match op {
        &Op::Extract { lane } | &Op::Insert { lane } => lane < operands[0].lanes,
        Op::Shuffle(lanes) => {
            lanes.iter().all(|&lane| lane == ANY_LANE || (lane as usize) < 2 * operands[0].lanes)
        }
        _ => true,
    };
    ensure(lanes_exist, "a lane does not exist")?;
    let is_available = match op {
        Op::Fma => machine.has_fma,
        &Op::Dot(dot) => machine.runs_dot(dot, results[0].lanes),
        Op::Unary(Unary::Floor | Unary::Ceil | Unary::Trunc | Unary::RoundEven) => machine.has_rounding,
        Op::Cast(Cast::HalfToFloat | Cast::FloatToHalf) => machine.has_half_conversion,
        _ => true,
    };
    ensure(is_available, "the machine lacks an op")
}

fn is_well_typed(op: &Op, operands: &[Ty], result: Ty) -> bool {
    let all_are_the_result = |types: &[Ty]| types.iter().all(|&ty| ty == result);
    match (op, operands) {
        (&Op::Unary(op), [_]) => all_are_the_result(operands) && unary_takes(op, result.scalar),
        (&Op::Binary(op), [_, _]) => all_are_the_result(operands) && binary_takes(op, result.scalar),
        (Op::Fma, [_, _, _]) => all_are_the_result(operands) && result.scalar.is_float(),
        (&Op::Dot(dot), &[sum, a, b]) => {
            let scalar = if dot == Dot::Bf16 { F32 } else { I32 };
            sum == result && result.scalar == scalar && [a, b] == [I32.lanes(result.lanes); 2]
        }
        (&Op::Compare(condition), &[a, b]) => {
            a == b && is_mask_of(result, a) && comparison_takes(condition, a.scalar)
        }
        (Op::Select, &[chooser, a, b]) => {
            all_are_the_result(&[a, b]) && (is_mask_of(chooser, result) || chooser == BOOL)
        }
        (&Op::Cast(cast), &[from]) => cast_takes(cast, from, result),
        (Op::Splat, &[scalar]) => is_lane_of(scalar, result),
        (Op::Extract { .. }, &[vector]) => is_lane_of(result, vector),
        (Op::Insert { .. }, &[vector, scalar]) => vector == result && is_lane_of(scalar, vector),
        (Op::Shuffle(lanes), &[a, b]) => {
            a == b && a.lanes > 1 && lanes.len() > 1 && result == a.scalar.lanes(lanes.len())
        }
        (Op::Any, &[vector]) => result == BOOL && vector.lanes > 1 && is_mask_of(vector, vector),
        _ => false,
    }
}

pub(super) fn is_mask_of(mask: Ty, ty: Ty) -> bool {
    mask == Bool.lanes(ty.lanes) || ty.lanes > 1 && mask == ty.scalar.as_integer().lanes(ty.lanes)
}

fn is_lane_of(scalar: Ty, vector: Ty) -> bool {
    vector.lanes > 1 && scalar == vector.scalar.into()
}

fn is_integer(scalar: Scalar) -> bool {
    matches!(scalar, I8 | I16 | I32 | I64)
}

fn is_number(scalar: Scalar) -> bool {
    is_integer(scalar) || scalar.is_float()
}

fn unary_takes(op: Unary, scalar: Scalar) -> bool {
    use Unary::*;
    match op {
        Negate | Abs => is_number(scalar),
        Sqrt | Floor | Ceil | Trunc | RoundEven => scalar.is_float(),
        Popcount | CountLeadingZeros => is_integer(scalar),
    }
}

fn binary_takes(op: Binary, scalar: Scalar) -> bool {
    use Binary::*;
    match op {
        Add | Subtract | Multiply | Divide | Min | Max => is_number(scalar),
        DivideUnsigned | Remainder | RemainderUnsigned | MinUnsigned | MaxUnsigned => is_integer(scalar),
        MultiplyHigh | MultiplyHighUnsigned | ShiftLeft | ShiftRight | ShiftRightUnsigned => {
            is_integer(scalar)
        }
        And | Or | Xor => is_integer(scalar) || scalar == Bool,
    }
}

fn comparison_takes(condition: Condition, scalar: Scalar) -> bool {
    match condition {
        Condition::Eq | Condition::Ne => true,
        Condition::Lt | Condition::Le | Condition::Unordered => scalar != Ptr,
        Condition::LtUnsigned | Condition::LeUnsigned => is_integer(scalar) || scalar == Bool,
    }
}

fn cast_takes(cast: Cast, from: Ty, to: Ty) -> bool {
    let width = |ty: Ty| ty.lanes * ty.scalar.bits() as usize;
    let changes_each_lane = from.lanes == to.lanes && from.scalar != to.scalar;
    match cast {
        Cast::Bits => width(from) == width(to),
        Cast::Signed | Cast::Unsigned => changes_each_lane && from.scalar != Ptr && to.scalar != Ptr,
        Cast::HalfToFloat => changes_each_lane && (from.scalar, to.scalar) == (I16, F32),
        Cast::FloatToHalf => changes_each_lane && (from.scalar, to.scalar) == (F32, I16),
    }
}
