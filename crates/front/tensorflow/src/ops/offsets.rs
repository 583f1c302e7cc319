//! What is known at compile time about each element of a vector of offsets.
//!
//! `x[i, 2:5]` reaches its op as the vectors `[i, 2]` and `[i + 1, 5]`. Neither is a constant, but the
//! shape of the result is. So each element is traced back, to a multiple of one unknown plus a constant.

use wootz_ir::{BinaryOp, ElementType, Op, Tensor, Value};

use crate::Result;
use crate::context::Context;

/// How many operations an element is traced through.
const DEPTH: usize = 10;

#[derive(Clone, Copy)]
pub(super) struct Offset<'b> {
    vector: Tensor<'b>,
    position: usize,
    form: Linear,
}

impl<'b> Offset<'b> {
    /// The elements of an input, which is a scalar or a vector of integers.
    pub(super) fn all(cx: Context<'b>, index: usize) -> Result<Vec<Self>> {
        let (input, ty) = (cx.input(index), cx.input(index).ty());
        let is_valid = ty.rank() <= 1 && ty.count() <= usize::from(u8::MAX) && ty.element.is_integer();
        ensure!(is_valid, "expected an integer for each of some axes, but found a {ty}");
        cx.require_fixed(input, 0..ty.rank())?;
        let vector = input.flatten();
        let offset = |position| Self { vector, position, form: trace(cx, input, position, DEPTH) };
        Ok((0..ty.count()).map(offset).collect())
    }

    /// Like [`known`](Self::known), at any cost.
    pub(super) fn constant(self, cx: Context<'b>) -> Result<Option<i64>> {
        match self.known() {
            Some(known) => Ok(Some(known)),
            None => Ok(cx.range(self.value())?.as_point().map(|known| known as i64)),
        }
    }

    pub(super) fn known(self) -> Option<i64> {
        self.form.unknown.is_none().then_some(self.form.constant)
    }

    /// How far this lies beyond `start`, if that is always the same.
    pub(super) fn beyond(self, start: Self) -> Option<i64> {
        self.form
            .constant
            .checked_sub(start.form.constant)
            .filter(|_| self.form.unknown == start.form.unknown)
    }

    /// The element at run time, as an `i64`.
    pub(super) fn value(self) -> Tensor<'b> {
        self.vector.at(0, self.position).convert(ElementType::I64)
    }
}

#[derive(Clone, Copy)]
struct Linear {
    /// An element of a value, and its factor.
    unknown: Option<((Value, usize), i64)>,
    constant: i64,
}

impl Linear {
    fn times(self, factor: i64) -> Option<Self> {
        let unknown = match self.unknown {
            Some((element, own)) => Some((element, own.checked_mul(factor)?)),
            None => None,
        };
        Some(Self { unknown, constant: self.constant.checked_mul(factor)? })
    }

    fn combined(self, op: BinaryOp, other: Self) -> Option<Self> {
        match (op, self.unknown, other.unknown) {
            (BinaryOp::Add, None, unknown) | (BinaryOp::Add, unknown, None) => {
                Some(Self { unknown, constant: self.constant.checked_add(other.constant)? })
            }
            (BinaryOp::Subtract, ..) => self.combined(BinaryOp::Add, other.times(-1)?),
            (BinaryOp::Multiply, None, _) => other.times(self.constant),
            (BinaryOp::Multiply, _, None) => self.times(other.constant),
            _ => None,
        }
    }
}

/// The element of `x` at a row-major position.
fn trace<'b>(cx: Context<'b>, x: Tensor<'b>, position: usize, depth: usize) -> Linear {
    let constant = || cx.known(x)?.integer_at(position)?.try_into().ok();
    constant()
        .map(|constant| Linear { unknown: None, constant })
        .or_else(|| trace_operands(cx, x, position, depth.checked_sub(1)?))
        .unwrap_or(Linear { unknown: Some(((x.value(), position), 1)), constant: 0 })
}

fn trace_operands<'b>(cx: Context<'b>, x: Tensor<'b>, mut position: usize, depth: usize) -> Option<Linear> {
    let node = cx.builder().so_far().producer(x.value())?.clone();
    let operands: Vec<_> = node.operands.iter().map(|&operand| cx.builder().tensor(operand)).collect();
    let operand = |index: usize, position| trace(cx, operands[index], position, depth);
    match node.op {
        Op::Reshape { .. } => Some(operand(0, position)),
        Op::Convert(ElementType::I64) if operands[0].element().is_signed() => Some(operand(0, position)),
        Op::Broadcast { .. } if operands[0].ty().count() == 1 => Some(operand(0, 0)),
        Op::Binary(op @ (BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Multiply)) => {
            operand(0, position).combined(op, operand(1, position))
        }
        Op::Concatenate { axis: 0 } => operands.iter().enumerate().find_map(|(index, part)| {
            let Some(later) = position.checked_sub(part.ty().count()) else {
                return Some(operand(index, position));
            };
            position = later;
            None
        }),
        _ => None,
    }
}
