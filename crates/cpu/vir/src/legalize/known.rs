//! What is known of an integer from the last few ops that made it. It holds for every lane.

use std::ops::RangeInclusive;

use crate::{Binary, Cast, Condition, Op, Scalar, V};

/// How many ops to look back through.
const DEPTH: usize = 4;

/// How `x` was converted, and from what.
pub(super) fn conversion(x: V<'_>) -> Option<(Cast, V<'_>)> {
    x.definition(|op, operands| match *op {
        Op::Cast(cast @ (Cast::Signed | Cast::Unsigned)) => Some((cast, operands[0])),
        _ => None,
    })
}

fn binary(x: V<'_>) -> Option<(Binary, [V<'_>; 2])> {
    x.definition(
        |op, operands| if let Op::Binary(op) = *op { Some((op, [operands[0], operands[1]])) } else { None },
    )
}

/// Whether each lane of a vector is -1 or 0.
pub(super) fn is_mask(x: V<'_>) -> bool {
    x.lanes() > 1 && x.definition(|op, _| matches!(op, Op::Compare(_)).then_some(())).is_some()
}

/// The signed numbers that it may be.
pub(super) fn range(x: V<'_>) -> RangeInclusive<i64> {
    let (least, greatest) = bounds(x, DEPTH);
    least..=greatest
}

fn bounds(x: V<'_>, depth: usize) -> (i64, i64) {
    let greatest = i64::MAX >> (64 - x.scalar().bits());
    let (any, inner) = ((!greatest, greatest), |x| bounds(x, depth - 1));
    if let Some(number) = x.known_integer() {
        return (number, number);
    }
    if depth == 0 {
        return any;
    }
    if let Some((op, [a, b])) = binary(x) {
        let by = b.known_bits().filter(|&bits| (1..x.scalar().bits().into()).contains(&bits));
        return match op {
            Binary::Min | Binary::Max | Binary::And | Binary::MinUnsigned => match (op, inner(a), inner(b)) {
                (Binary::Min, a, b) => (a.0.min(b.0), a.1.min(b.1)),
                (Binary::Max, a, b) => (a.0.max(b.0), a.1.max(b.1)),
                (_, a, b) => {
                    [a, b].into_iter().filter(|side| side.0 >= 0).map(|side| (0, side.1)).min().unwrap_or(any)
                }
            },
            Binary::ShiftRightUnsigned => by.map_or(any, |by| (0, greatest >> (by - 1))),
            _ => any,
        };
    }
    match conversion(x) {
        Some((cast, from)) if !from.scalar().is_float() && from.scalar().bits() < x.scalar().bits() => {
            Some(inner(from))
                .filter(|bounds| cast == Cast::Signed || bounds.0 >= 0)
                .unwrap_or((0, (1 << from.scalar().bits()) - 1))
        }
        _ => any,
    }
}

/// Whether a comparison of integers always holds, or never does.
pub(super) fn outcome<'b>(condition: Condition, x: V<'b>, y: V<'b>) -> Option<bool> {
    (!x.scalar().is_float() && x.scalar() != Scalar::Ptr && (x.is_constant() || y.is_constant()))
        .then_some(())?;
    let (a, b) = (bounds(x, DEPTH), bounds(y, DEPTH));
    let decided = |holds: bool, fails: bool| (holds || fails).then_some(holds);
    match condition {
        Condition::LtUnsigned | Condition::LeUnsigned if a.0 < 0 || b.0 < 0 => None,
        Condition::Lt | Condition::LtUnsigned => decided(a.1 < b.0, a.0 >= b.1),
        Condition::Le | Condition::LeUnsigned => decided(a.1 <= b.0, a.0 > b.1),
        _ => None,
    }
}
