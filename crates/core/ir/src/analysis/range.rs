//! Bounds on the elements of integer and boolean tensors.

use crate::{BinaryOp, Direction, ElementType, Literal, Op, TensorType, UnaryOp};

/// Larger constants are not searched for their bounds.
const MAX_SCANNED_ELEMENTS: usize = 4096;

/// Both ends are included. False is 0 and true is 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub min: i128,
    pub max: i128,
}

impl Range {
    pub fn point(value: i128) -> Self {
        Self { min: value, max: value }
    }

    pub fn of_type(element: ElementType) -> Option<Self> {
        element.integer_range().map(|(min, max)| Self { min, max })
    }

    pub fn of_literal(literal: &Literal) -> Option<Self> {
        let count = Some(literal.ty().count()).filter(|&count| count <= MAX_SCANNED_ELEMENTS)?;
        Self::hull((0..count).map(|position| literal.integer_at(position).map(Self::point)))
    }

    /// The bounds of the result of `op`, of type `ty`, from those of its operands.
    pub fn of_result(op: &Op, operands: &[Option<Self>], ty: &TensorType) -> Option<Self> {
        let whole = Self::of_type(ty.element)?;
        // Bounds that leave the type mean that the op may wrap.
        Some(Self::unwrapped(op, operands, ty).filter(|&range| whole.contains(range)).unwrap_or(whole))
    }

    pub fn as_point(self) -> Option<i128> {
        (self.min == self.max).then_some(self.min)
    }

    pub fn contains(self, other: Self) -> bool {
        self.min <= other.min && other.max <= self.max
    }

    pub fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }

    fn hull(mut ranges: impl Iterator<Item = Option<Self>>) -> Option<Self> {
        let first = ranges.next()??;
        ranges.try_fold(first, |hull, range| Some(hull.union(range?)))
    }

    fn unwrapped(op: &Op, operands: &[Option<Self>], ty: &TensorType) -> Option<Self> {
        match op {
            Op::Constant(literal) => Self::of_literal(literal),
            Op::Iota { axis, .. } => Some(Self { min: 0, max: ty.dims[*axis].saturating_sub(1) as i128 }),
            Op::Broadcast { .. }
            | Op::Reshape { .. }
            | Op::Transpose { .. }
            | Op::Reverse { .. }
            | Op::Slice(_)
            | Op::DynamicSlice { .. }
            | Op::Gather { .. }
            | Op::Convert(_) => operands[0],
            Op::Pad(_) | Op::DynamicUpdateSlice => Self::hull(operands[..2].iter().copied()),
            Op::Concatenate { .. } => Self::hull(operands.iter().copied()),
            Op::Select => Self::hull(operands[1..].iter().copied()),
            Op::Unary(UnaryOp::Negate) => operands[0].map(|x| Self { min: -x.max, max: -x.min }),
            Op::Unary(UnaryOp::Sign) => {
                operands[0].map(|x| Self { min: x.min.signum(), max: x.max.signum() })
            }
            Op::Binary(op) => Self::binary(*op, operands[0]?, operands[1]?, ty.element),
            Op::Compare { direction, .. } => {
                operands[0]?.decide(*direction, operands[1]?).map(|outcome| Self::point(outcome.into()))
            }
            _ => None,
        }
    }

    fn binary(op: BinaryOp, x: Self, y: Self, element: ElementType) -> Option<Self> {
        // For a function that is monotonic in each operand.
        let corners = |f: fn(i128, i128) -> Option<i128>| {
            let corners = [f(x.min, y.min), f(x.min, y.max), f(x.max, y.min), f(x.max, y.max)];
            Self::hull(corners.into_iter().map(|corner| corner.map(Self::point)))
        };
        let is_shift = Self { min: 0, max: i128::from(element.bits()) - 1 }.contains(y);
        match op {
            BinaryOp::Add => corners(i128::checked_add),
            BinaryOp::Subtract => corners(i128::checked_sub),
            BinaryOp::Multiply => corners(i128::checked_mul),
            BinaryOp::Maximum => corners(|x, y| Some(x.max(y))),
            BinaryOp::Minimum => corners(|x, y| Some(x.min(y))),
            BinaryOp::Divide if y.min > 0 => corners(i128::checked_div),
            BinaryOp::Remainder if y.min > 0 => {
                Some(Self { min: x.min.clamp(1 - y.max, 0), max: x.max.clamp(0, y.max - 1) })
            }
            BinaryOp::And => [x, y]
                .iter()
                .filter(|side| side.min >= 0)
                .map(|side| side.max)
                .min()
                .map(|max| Self { min: 0, max }),
            BinaryOp::ShiftRightLogical if is_shift && x.min >= 0 => corners(|x, by| Some(x >> by)),
            BinaryOp::ShiftRightArithmetic if is_shift && element.is_signed() => {
                corners(|x, by| Some(x >> by))
            }
            _ => None,
        }
    }

    /// The outcome of a comparison, if it is the same for all values in the ranges.
    fn decide(self, direction: Direction, other: Self) -> Option<bool> {
        let (always, never) = match direction {
            Direction::Lt => (self.max < other.min, self.min >= other.max),
            Direction::Eq => {
                (self.union(other).as_point().is_some(), self.max < other.min || other.max < self.min)
            }
            Direction::Gt => return other.decide(Direction::Lt, self),
            Direction::Ne | Direction::Le | Direction::Ge => {
                return self.decide(opposite(direction), other).map(|outcome| !outcome);
            }
        };
        (always || never).then_some(always)
    }
}

/// The direction that gives the other outcome, for totally ordered operands.
pub fn opposite(direction: Direction) -> Direction {
    match direction {
        Direction::Eq => Direction::Ne,
        Direction::Ne => Direction::Eq,
        Direction::Lt => Direction::Ge,
        Direction::Le => Direction::Gt,
        Direction::Gt => Direction::Le,
        Direction::Ge => Direction::Lt,
    }
}
