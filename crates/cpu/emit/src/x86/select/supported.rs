//! The ops that are selected here. `legalize` spells out the rest.

use wootz_vir::Scalar::{F32, F64, I8, I16, I32, I64};
use wootz_vir::{Binary, Cast, Condition, Instructions, Op, Operation, Unary};

use super::X86;
use crate::instruction::{Class, Target};

impl Instructions for X86 {
    fn register_bytes(&self) -> usize {
        Target::register_bytes(*self, Class::Vector)
    }

    fn has(&self, operation: Operation<'_>) -> bool {
        let Operation { op, from, to, is_vector, .. } = operation;
        match *op {
            Op::Cast(cast @ (Cast::Signed | Cast::Unsigned)) if from.is_float() != to.is_float() => {
                match (if from.is_float() { to } else { from }, cast) {
                    (I8 | I16, _) => false,
                    // Bochs, on which AVX-512 code is tested, has the range of these instructions wrong.
                    (I64, Cast::Unsigned) if from.is_float() => false,
                    _ if is_vector && self.has_avx512() => true,
                    (integer, cast) => cast == Cast::Signed && (integer == I32 || !is_vector),
                }
            }
            Op::MaskedLoad => is_vector && (self.has_avx512() || to.bytes() >= 4),
            _ if matches!(from, F32 | F64) => true,
            _ if is_vector => self.has_on_integer_vectors(operation),
            Op::Unary(op) => op == Unary::Negate || op != Unary::Abs && from.bytes() >= 4,
            Op::Binary(op) => from.bytes() >= 4 || !needs_upper_bits(op),
            _ => true,
        }
    }
}

/// A narrow scalar is in a register whose upper bits are arbitrary.
fn needs_upper_bits(op: Binary) -> bool {
    use Binary::*;
    is_division(op) || matches!(op, MultiplyHigh | MultiplyHighUnsigned | ShiftRight | ShiftRightUnsigned)
}

fn is_division(op: Binary) -> bool {
    matches!(op, Binary::Divide | Binary::DivideUnsigned | Binary::Remainder | Binary::RemainderUnsigned)
}

impl X86 {
    fn has_on_integer_vectors(self, Operation { op, from, is_by_constant, .. }: Operation<'_>) -> bool {
        use Binary::*;
        let is_avx512 = self.has_avx512();
        match *op {
            Op::Unary(Unary::Abs) | Op::Binary(Min | Max | MinUnsigned | MaxUnsigned) => {
                from != I64 || is_avx512
            }
            Op::Unary(Unary::CountLeadingZeros) => is_avx512 && from.bytes() >= 4,
            Op::Unary(op) => op == Unary::Negate,
            Op::Binary(Multiply) => from != I8,
            Op::Binary(MultiplyHigh | MultiplyHighUnsigned) => matches!(from, I16 | I32),
            Op::Binary(op @ (ShiftLeft | ShiftRight | ShiftRightUnsigned)) => match from {
                I8 => is_by_constant && op != ShiftRight,
                I16 => is_by_constant || is_avx512,
                I32 => true,
                _ => op != ShiftRight || is_avx512,
            },
            Op::Binary(op) => !is_division(op),
            Op::Compare(condition) => is_avx512 || matches!(condition, Condition::Eq | Condition::Lt),
            _ => true,
        }
    }
}
