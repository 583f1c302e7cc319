//! The one dialect in which IR is written: `(x * x + 1.0).sqrt()`.
//!
//! This file has the handle and its element-wise arithmetic, and each module below adds the methods for one job.
//! An operation that breaks a shape rule goes on with a scalar, so none of them indexes a shape unchecked.

mod formulas;
mod indexing;
mod lengths;
mod loops;
mod matrices;
mod philox;
mod reductions;
mod switch;
mod tridiagonal;
mod views;

use std::ops;

pub use self::indexing::index_type;
pub use self::lengths::Extent;
pub use self::loops::{repeat, repeat_while};
pub use self::philox::{PhiloxStream, PhiloxWords};
pub use self::switch::Branch;
pub use self::tridiagonal::Tridiagonal;
use crate::{BinaryOp, Builder, Dims, Direction, ElementType, Literal, Op, TensorType, UnaryOp, Value};

/// A value in a [`Builder`]. An operation that breaks a shape rule is reported by [`Builder::finish`].
#[derive(Clone, Copy)]
pub struct Tensor<'b> {
    pub(crate) builder: &'b Builder,
    pub(crate) value: Value,
}

/// The other side of an element-wise operation: a tensor, or a number that takes on its partner's
/// element type. A scalar on either side is repeated to the shape of the other.
pub trait Operand<'b> {
    fn beside(self, partner: Tensor<'b>) -> Tensor<'b>;
}

impl<'b> Operand<'b> for Tensor<'b> {
    fn beside(self, partner: Tensor<'b>) -> Tensor<'b> {
        if self.rank() == 0 { self.splat(&partner.dims()) } else { self }
    }
}

impl<'b> Operand<'b> for f64 {
    fn beside(self, partner: Tensor<'b>) -> Tensor<'b> {
        partner.builder.full(&partner.ty(), self)
    }
}

impl<'b> Operand<'b> for i64 {
    fn beside(self, partner: Tensor<'b>) -> Tensor<'b> {
        partner.builder.constant(Literal::from_integer(partner.element(), self.into())).beside(partner)
    }
}

macro_rules! unary_methods {
    ($($method:ident $op:ident),*) => {
        $(pub fn $method(self) -> Self { self.unary(UnaryOp::$op) })*
    };
}

macro_rules! binary_methods {
    ($($method:ident $op:ident),*) => {
        $(pub fn $method(self, other: impl Operand<'b>) -> Self { self.binary(BinaryOp::$op, other) })*
    };
}

macro_rules! comparisons {
    ($($method:ident $direction:ident),*) => {
        $(pub fn $method(self, other: impl Operand<'b>) -> Self { self.compare(Direction::$direction, other) })*
    };
}

impl<'b> Tensor<'b> {
    pub fn builder(self) -> &'b Builder {
        self.builder
    }

    pub fn value(self) -> Value {
        self.value
    }

    pub fn ty(self) -> TensorType {
        self.builder.so_far().ty(self.value).clone()
    }

    pub fn element(self) -> ElementType {
        self.ty().element
    }

    pub fn dims(self) -> Dims {
        self.ty().dims
    }

    pub fn rank(self) -> usize {
        self.ty().rank()
    }

    /// The size of `axis`. The stand-in for a failed operation has no axes, and counts as one element.
    pub fn size(self, axis: usize) -> usize {
        self.dims().get(axis).copied().unwrap_or(1)
    }

    /// Applies an op that has this one operand and one result.
    pub fn apply(self, op: Op) -> Self {
        self.builder.apply(op, &[self])
    }

    pub fn unary(self, op: UnaryOp) -> Self {
        self.apply(Op::Unary(op))
    }

    pub fn binary(self, op: BinaryOp, other: impl Operand<'b>) -> Self {
        self.pairwise(Op::Binary(op), other)
    }

    pub fn compare(self, direction: Direction, other: impl Operand<'b>) -> Self {
        self.pairwise(Op::Compare { direction, total_order: false }, other)
    }

    fn pairwise(self, op: Op, other: impl Operand<'b>) -> Self {
        let other = other.beside(self);
        self.builder.apply(op, &[self.beside(other), other])
    }

    unary_methods!(abs Abs, sign Sign, floor Floor, sqrt Sqrt, exp Exp, expm1 Expm1, log Log, log1p Log1p);
    unary_methods!(sin Sin, cos Cos, tanh Tanh, real Real, imag Imag, is_finite IsFinite, round_even RoundEven);
    binary_methods!(max Maximum, min Minimum, pow Power, atan2 Atan2, with_imag Complex);
    binary_methods!(shift_right_logical ShiftRightLogical, shift_right_arithmetic ShiftRightArithmetic);
    comparisons!(eq Eq, ne Ne, lt Lt, le Le, gt Gt, ge Ge);

    /// The complex conjugate; a real tensor is its own.
    pub fn conj(self) -> Self {
        if self.element().is_complex() { self.real().with_imag(-self.imag()) } else { self }
    }

    /// A tensor of this type whose every element is `value`.
    pub fn full_like(self, value: f64) -> Self {
        value.beside(self)
    }

    /// A scalar of this tensor's element type.
    pub fn scalar_like(self, value: f64) -> Self {
        self.builder.constant(Literal::from_f64(self.element(), value))
    }

    /// `on_true` where this predicate holds, and `on_false` elsewhere.
    pub fn select(self, on_true: Self, on_false: impl Operand<'b>) -> Self {
        let on_false = on_false.beside(on_true).beside(self);
        let on_true = on_true.beside(on_false);
        self.builder.apply(Op::Select, &[self.beside(on_true), on_true, on_false])
    }

    /// `replacement` where `condition` holds, and this value elsewhere.
    pub fn unless(self, condition: Self, replacement: impl Operand<'b>) -> Self {
        condition.select(replacement.beside(self), self)
    }

    pub fn convert(self, element: ElementType) -> Self {
        if self.element() == element { self } else { self.apply(Op::Convert(element)) }
    }

    pub fn bitcast(self, element: ElementType) -> Self {
        if self.element() == element { self } else { self.apply(Op::Bitcast(element)) }
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        impl<'b, T: Operand<'b>> ops::$trait<T> for Tensor<'b> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(BinaryOp::$op, other)
            }
        }

        impl<'b> ops::$trait<Tensor<'b>> for f64 {
            type Output = Tensor<'b>;

            fn $method(self, other: Tensor<'b>) -> Tensor<'b> {
                self.beside(other).binary(BinaryOp::$op, other)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide, Rem rem Remainder);
operators!(BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor, Shl shl ShiftLeft);

impl ops::Neg for Tensor<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(UnaryOp::Negate)
    }
}

impl ops::Not for Tensor<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(UnaryOp::Not)
    }
}
