//! Spells out an op that a back end lacks, in simpler ones.
//!
//! In the end all comes down to what every back end must have: float arithmetic, bitwise ops, sums, shifts by
//! constants, `Eq` and `Lt`, casts between integers, and all other ops on `I32` and `I64` scalars but for unsigned
//! conversions.

use super::divide::{signed_quotient, unsigned_quotient};
use super::{Instructions, Operation};
use crate::Scalar::{Bool, F32, F64, I8, I16, I32, I64};
use crate::{Binary, Cast, Condition, Op, Scalar, Ty, Unary, V};

pub(super) fn is_needed(operation: Operation<'_>, instructions: &dyn Instructions) -> bool {
    use Binary::{Divide, DivideUnsigned, Remainder, RemainderUnsigned};
    let Operation { op, from, to, is_vector, is_by_constant } = operation;
    let has_flags = from == Bool || to == Bool;
    match *op {
        Op::Binary(_) if has_flags => false,
        Op::Binary(Divide | DivideUnsigned | Remainder | RemainderUnsigned)
            if is_by_constant && !to.is_float() =>
        {
            true
        }
        Op::Compare(condition) if from == Bool || condition == Condition::Unordered && !from.is_float() => {
            true
        }
        Op::Cast(Cast::Bits) => has_flags,
        Op::Cast(cast) if has_flags => {
            from.is_float() || to.is_float() || is_vector && (to == Bool || cast == Cast::Unsigned)
        }
        _ => !instructions.has(operation),
    }
}

pub(super) fn expand<'b>(op: &Op, x: &[V<'b>], ty: Ty, instructions: &dyn Instructions) -> V<'b> {
    let expanded = match *op {
        Op::Unary(op) => unary(op, x[0]),
        Op::Binary(op) => binary(op, x[0], x[1]),
        Op::Compare(condition) => Some(compare(condition, x[0], x[1], instructions)),
        Op::Cast(Cast::Bits) => Some(flag_bits(x[0], ty)),
        Op::Cast(cast) => convert(cast, x[0], ty.scalar),
        Op::MaskedLoad => Some(masked_load(x[0], x[1], ty)),
        _ => None,
    };
    expanded.unwrap_or_else(|| {
        assert!(ty.lanes > 1, "every back end has {op:?} of {:?}", x[0].ty());
        let lane = |lane| {
            let operands = Vec::from_iter(x.iter().map(|operand| operand.lane(lane)));
            x[0].builder().pure(op.clone(), &operands, ty.scalar.into())
        };
        V::from_lanes(&Vec::from_iter((0..ty.lanes).map(lane)))
    })
}

/// The type to compute with in place of a narrow one.
fn wider(x: V<'_>) -> Option<Scalar> {
    match x.scalar() {
        I8 if x.lanes() > 1 => Some(I16),
        I8 | I16 => Some(I32),
        _ => None,
    }
}

/// Only the sign bit.
fn least(x: V<'_>) -> V<'_> {
    x.like(1 << (x.scalar().bits() - 1))
}

fn unary(op: Unary, x: V<'_>) -> Option<V<'_>> {
    let bits = i64::from(x.scalar().bits());
    Some(match op {
        Unary::Negate => x.like(0) - x,
        Unary::Abs => x.lt(0).select(-x, x),
        Unary::Popcount | Unary::CountLeadingZeros if x.lanes() == 1 => {
            let padding = if op == Unary::Popcount { 0 } else { 32 - bits };
            (x.cast(Cast::Unsigned, wider(x)?).unary(op) - padding).cast(Cast::Unsigned, x.scalar())
        }
        Unary::Popcount => {
            // Sums of ever longer runs of bits.
            let pairs = x - (x.shr_unsigned(1) & 0x5555_5555_5555_5555);
            let nibbles = (pairs & 0x3333_3333_3333_3333) + (pairs.shr_unsigned(2) & 0x3333_3333_3333_3333);
            let bytes = (nibbles + nibbles.shr_unsigned(4)) & 0x0f0f_0f0f_0f0f_0f0f;
            [8, 16, 32]
                .into_iter()
                .filter(|&shift| shift < bits)
                .fold(bytes, |sum, shift| sum + sum.shr_unsigned(shift))
                & 0x7f
        }
        Unary::CountLeadingZeros => {
            let filled = (0..bits.ilog2()).fold(x, |x, power| x | x.shr_unsigned(1 << power));
            (!filled).unary(Unary::Popcount)
        }
        _ => return None,
    })
}

fn binary<'b>(op: Binary, x: V<'b>, y: V<'b>) -> Option<V<'b>> {
    use Binary::*;
    // No run reaches a division by zero, but folding can show one.
    let (divisor, signed_divisor) = (
        y.known_bits().map(|bits| bits.max(1)),
        y.known_integer().map(|number| number | i64::from(number == 0)),
    );
    Some(match op {
        Divide if let Some(divisor) = signed_divisor => signed_quotient(x, divisor),
        DivideUnsigned if let Some(divisor) = divisor => unsigned_quotient(x, divisor),
        Remainder if let Some(divisor) = signed_divisor => x - signed_quotient(x, divisor) * y,
        RemainderUnsigned if let Some(divisor) = divisor => match divisor.is_power_of_two() {
            true => x & (divisor - 1) as i64,
            false => x - unsigned_quotient(x, divisor) * y,
        },
        Min => x.lt(y).select(x, y),
        Max => y.lt(x).select(x, y),
        MinUnsigned => x.lt_unsigned(y).select(x, y),
        MaxUnsigned => y.lt_unsigned(x).select(x, y),
        ShiftRight if x.lanes() > 1 && y.known_integer() == Some(i64::from(x.scalar().bits()) - 1) => {
            x.lt(0).cast(Cast::Signed, x.scalar())
        }
        ShiftRight if x.lanes() > 1 && (x.scalar() == I64 || divisor.is_some()) => {
            let sign = least(x).shr_unsigned(y);
            (x.shr_unsigned(y) ^ sign) - sign
        }
        _ => {
            let cast = if matches!(op, Divide | Remainder | ShiftRight | MultiplyHigh) {
                Cast::Signed
            } else {
                Cast::Unsigned
            };
            let [a, b] = [x, y].map(|side| Some(side.cast(cast, wider(x)?)));
            let wide = match op {
                MultiplyHigh | MultiplyHighUnsigned => (a? * b?).shr_unsigned(i64::from(x.scalar().bits())),
                _ => a?.binary(op, b?),
            };
            wide.cast(cast, x.scalar())
        }
    })
}

fn compare<'b>(condition: Condition, x: V<'b>, y: V<'b>, instructions: &dyn Instructions) -> V<'b> {
    let (op, scalar) = (&Op::Binary(Binary::MinUnsigned), x.scalar());
    let has_minimum = || {
        instructions.has(Operation { op, from: scalar, to: scalar, is_vector: true, is_by_constant: false })
    };
    match condition {
        Condition::Unordered => x.builder().bits(Bool.lanes(x.lanes()), 0),
        // As a signed number, true is -1.
        Condition::Eq if scalar == Bool => !(x ^ y),
        Condition::Ne if scalar == Bool => x ^ y,
        Condition::Lt if scalar == Bool => x & !y,
        Condition::LtUnsigned if scalar == Bool => !x & y,
        Condition::Ne => !x.eq(y),
        Condition::Le => !y.lt(x),
        Condition::LeUnsigned if scalar != Bool && has_minimum() => x.min_unsigned(y).eq(x),
        Condition::LeUnsigned => !y.lt_unsigned(x),
        Condition::LtUnsigned if x.known_integer() == Some(i64::MAX >> (64 - scalar.bits())) => y.lt(0),
        Condition::LtUnsigned => (x ^ least(x)).lt(y ^ least(x)),
        Condition::Eq | Condition::Lt => unreachable!("every back end has {condition:?}"),
    }
}

/// A mask as the bits of other lanes, or the other way round.
fn flag_bits(x: V<'_>, ty: Ty) -> V<'_> {
    let other = if ty.scalar == Bool { x.scalar() } else { ty.scalar };
    let (integer, bits) = (other.as_integer(), other.bits() as usize);
    let flag =
        |at: usize| x.to_bits().lane(at / bits).shr_unsigned((at % bits) as i64).cast(Cast::Unsigned, Bool);
    let word = |at: usize| {
        let placed = (0..bits).map(|bit| x.lane(at * bits + bit).cast(Cast::Unsigned, integer) << bit as i64);
        placed.reduce(|a, b| a | b).expect("a lane has bits").cast(Cast::Bits, ty.scalar)
    };
    V::from_lanes(&Vec::from_iter(
        (0..ty.lanes).map(|at| if ty.scalar == Bool { flag(at) } else { word(at) }),
    ))
}

fn convert(cast: Cast, x: V<'_>, to: Scalar) -> Option<V<'_>> {
    let (b, ty, is_signed) = (x.builder(), to.lanes(x.lanes()), cast == Cast::Signed);
    Some(match (x.scalar(), to) {
        (Bool, F32 | F64) => x.select(b.float(ty, if is_signed { -1.0 } else { 1.0 }), 0.0),
        (Bool, _) => x.cast(Cast::Signed, to) & 1,
        (F32 | F64, Bool | I8 | I16) => x.cast(Cast::Signed, I32).cast(cast, to),
        (_, Bool) => (x & 1).eq(1),
        (I8 | I16, F32 | F64) => x.cast(cast, I32).cast(Cast::Signed, to),
        (F32 | F64, I32) if !is_signed && x.lanes() == 1 => x.cast(Cast::Signed, I64).cast(cast, to),
        // The last digits of a float of that size count in ones.
        (F64, I32) if !is_signed => {
            (x.unary(Unary::Trunc) + 2f64.powi(52)).cast(Cast::Bits, I64).cast(cast, to)
        }
        (F32 | F64, I32 | I64) if !is_signed => {
            let half = 2f64.powi(to.bits() as i32 - 1);
            let (low, high) = (x.cast(Cast::Signed, to), (x - half).cast(Cast::Signed, to));
            x.lt(half).select(low, high ^ least(high))
        }
        (I32, F32 | F64) if !is_signed && x.lanes() == 1 => x.cast(cast, I64).cast(Cast::Signed, to),
        (I32, F64) if !is_signed => (x ^ least(x)).cast(Cast::Signed, to) + 2f64.powi(31),
        // Both halves convert exactly, so only the sum rounds.
        (I32, F32) if !is_signed => {
            x.shr_unsigned(16).cast(Cast::Signed, to) * 65536.0 + (x & 0xffff).cast(Cast::Signed, to)
        }
        (I64, F64) => {
            // Each half becomes the last digits of a float whose exponent makes them worth what they are.
            let [low_unit, high_unit] = [52, 84].map(|power| 2f64.powi(power));
            let (shifted, bias) = if is_signed { (x ^ least(x), 2f64.powi(63)) } else { (x, 0.0) };
            let low = (x & 0xffff_ffff | low_unit.to_bits() as i64).cast(Cast::Bits, to);
            let high = (shifted.shr_unsigned(32) | high_unit.to_bits() as i64).cast(Cast::Bits, to);
            high - (high_unit + bias + low_unit) + low
        }
        (I64, F32) if !is_signed => {
            // The bit that halving drops still counts in the rounding.
            let half = (x.shr_unsigned(1) | x & 1).cast(Cast::Signed, to);
            x.lt(0).select(half + half, x.cast(Cast::Signed, to))
        }
        _ => return None,
    })
}

fn masked_load<'b>(address: V<'b>, mask: V<'b>, ty: Ty) -> V<'b> {
    let b = address.builder();
    // A lane that is masked off is loaded from memory of ours.
    let zeros = b.stack_slot(ty.scalar.bytes());
    zeros.store(b.bits(ty.scalar, 0));
    let lane = |lane: usize| {
        mask.lane(lane).select(address.offset((lane * ty.scalar.bytes()) as i64), zeros).load(ty.scalar)
    };
    V::from_lanes(&Vec::from_iter((0..ty.lanes).map(lane)))
}
