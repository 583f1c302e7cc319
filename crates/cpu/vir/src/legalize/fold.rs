//! Computes the cheap ops of constants, so that masks and shifts which are known choose no code at run time.

use smallvec::SmallVec;

use crate::{Binary, Cast, Condition, Op, Scalar, Ty, Unary, V};

pub(super) fn fold<'b>(op: &Op, x: &[V<'b>], ty: Ty) -> Option<V<'b>> {
    let operands = x.iter().map(|operand| operand.constant()).collect::<Option<SmallVec<[_; 3]>>>()?;
    let (from, lanes) = (x[0].scalar(), (x[0].lanes() == ty.lanes).then_some(0..ty.lanes)?);
    let lane =
        |lane: usize| one_lane(op, from, ty.scalar, [0, operands.len() - 1].map(|at| operands[at][lane]));
    Some(x[0].builder().constant_lanes(ty.scalar, lanes.map(lane).collect::<Option<SmallVec<[_; 8]>>>()?))
}

fn signed(scalar: Scalar, bits: u64) -> i64 {
    (bits as i64) << (64 - scalar.bits()) >> (64 - scalar.bits())
}

pub(super) fn float(scalar: Scalar, bits: u64) -> f64 {
    if scalar == Scalar::F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

fn one_lane(op: &Op, from: Scalar, to: Scalar, [a, b]: [u64; 2]) -> Option<u64> {
    let (sign, is_integer) = (1 << (from.bits() - 1), !from.is_float() && !to.is_float());
    let shift = (b < from.bits().into()).then_some(b);
    Some(match *op {
        Op::Unary(Unary::Negate) if from.is_float() => a ^ sign,
        Op::Unary(Unary::Negate) => a.wrapping_neg(),
        Op::Unary(Unary::Abs) if from.is_float() => a & !sign,
        Op::Binary(Binary::Add) if is_integer => a.wrapping_add(b),
        Op::Binary(Binary::And) => a & b,
        Op::Binary(Binary::Or) => a | b,
        Op::Binary(Binary::Xor) => a ^ b,
        Op::Binary(Binary::ShiftLeft) => a << shift?,
        Op::Binary(Binary::ShiftRightUnsigned) => a >> shift?,
        Op::Binary(Binary::ShiftRight) => (signed(from, a) >> shift?) as u64,
        Op::Cast(Cast::Bits) => a,
        Op::Cast(Cast::Signed) if is_integer => signed(from, a) as u64,
        Op::Cast(Cast::Unsigned) if is_integer => a,
        Op::Compare(condition) => {
            let order = match condition {
                _ if from.is_float() => float(from, a).partial_cmp(&float(from, b)),
                Condition::LtUnsigned | Condition::LeUnsigned => Some(a.cmp(&b)),
                _ => Some(signed(from, a).cmp(&signed(from, b))),
            };
            let holds = order.map_or(matches!(condition, Condition::Ne | Condition::Unordered), |order| {
                match condition {
                    Condition::Eq => order.is_eq(),
                    Condition::Ne => order.is_ne(),
                    Condition::Lt | Condition::LtUnsigned => order.is_lt(),
                    Condition::Le | Condition::LeUnsigned => order.is_le(),
                    Condition::Unordered => false,
                }
            });
            u64::from(holds).wrapping_neg()
        }
        _ => return None,
    })
}
