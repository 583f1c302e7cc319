//! Handles that let IR be written as formulas: `(x * x + 1.0).sqrt()`.

use std::ops;

use crate::{
    BinaryOp, Builder, Dims, Direction, DotAxes, ElementType, Literal, Op, PadAxis, SliceAxis, TensorType,
    UnaryOp, Value,
};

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
    unary_methods!(sin Sin, cos Cos, tanh Tanh, real Real, imag Imag, is_finite IsFinite);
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

    /// `on_true` where this predicate holds, and `on_false` elsewhere.
    pub fn select(self, on_true: Self, on_false: impl Operand<'b>) -> Self {
        let on_false = on_false.beside(on_true).beside(self);
        let on_true = on_true.beside(on_false);
        self.builder.apply(Op::Select, &[self.beside(on_true), on_true, on_false])
    }

    pub fn convert(self, element: ElementType) -> Self {
        if self.element() == element { self } else { self.apply(Op::Convert(element)) }
    }

    pub fn bitcast(self, element: ElementType) -> Self {
        if self.element() == element { self } else { self.apply(Op::Bitcast(element)) }
    }

    /// Axis `i` of this tensor becomes axis `axes[i]` of a tensor of shape `dims`.
    pub fn broadcast(self, dims: &[usize], axes: &[usize]) -> Self {
        self.apply(Op::Broadcast { dims: dims.into(), axes: axes.into() })
    }

    /// This scalar, repeated to a shape.
    pub fn splat(self, dims: &[usize]) -> Self {
        if dims.is_empty() && self.rank() == 0 { self } else { self.broadcast(dims, &[]) }
    }

    pub fn reshape(self, dims: &[usize]) -> Self {
        if self.dims()[..] == *dims { self } else { self.apply(Op::Reshape { dims: dims.into() }) }
    }

    pub fn transpose(self, permutation: &[usize]) -> Self {
        let is_identity = permutation.iter().copied().eq(0..self.rank());
        if is_identity { self } else { self.apply(Op::Transpose { permutation: permutation.into() }) }
    }

    pub fn reverse(self, axes: &[usize]) -> Self {
        self.apply(Op::Reverse { axes: axes.into() })
    }

    /// The part that lies in `range` along `axis`.
    pub fn slice_axis(self, axis: usize, range: ops::Range<usize>) -> Self {
        let mut axes: Vec<_> =
            self.dims().iter().map(|&limit| SliceAxis { start: 0, limit, stride: 1 }).collect();
        match axes.get_mut(axis) {
            Some(sliced) => *sliced = SliceAxis { start: range.start, limit: range.end, stride: 1 },
            None => {
                return self.builder.fail(crate::Error::new(format!("a {} has no axis {axis}", self.ty())));
            }
        }
        self.apply(Op::Slice(axes))
    }

    pub fn pad(self, scalar: Self, axes: Vec<PadAxis>) -> Self {
        self.builder.apply(Op::Pad(axes), &[self, scalar])
    }

    pub fn dynamic_slice(self, starts: &[Self], sizes: &[usize]) -> Self {
        self.builder.apply(Op::DynamicSlice { sizes: sizes.into() }, &[&[self], starts].concat())
    }

    pub fn dynamic_update_slice(self, update: Self, starts: &[Self]) -> Self {
        self.builder.apply(Op::DynamicUpdateSlice, &[&[self, update], starts].concat())
    }

    /// Combines the elements along `axes` by `op`, starting from the scalar `initial`.
    pub fn reduce(self, op: BinaryOp, initial: Self, axes: &[usize]) -> Self {
        match Builder::scalar_function("combine", &[self.element(); 2], |_, x| vec![x[0].binary(op, x[1])]) {
            Ok(combiner) => self.builder.apply(Op::Reduce { axes: axes.into(), combiner }, &[self, initial]),
            Err(error) => self.builder.fail(error),
        }
    }

    pub fn sum(self, axes: &[usize]) -> Self {
        self.reduce(BinaryOp::Add, self.builder.constant(Literal::from_bits(self.element(), 0)), axes)
    }

    pub fn dot_general(self, other: Self, axes: DotAxes) -> Self {
        self.builder.apply(Op::Dot { axes: Box::new(axes), result: self.element() }, &[self, other])
    }

    /// The matrix product over the last two axes; those before them are batch axes.
    pub fn matmul(self, other: Self) -> Self {
        let batch: Dims = (0..self.rank().saturating_sub(2)).collect();
        let axes = DotAxes {
            lhs_contracted: [self.rank().saturating_sub(1)][..].into(),
            rhs_contracted: [batch.len()][..].into(),
            lhs_batch: batch.clone(),
            rhs_batch: batch,
        };
        self.dot_general(other, axes)
    }

    /// The eigenvectors and eigenvalues: see [`Op::Eigh`].
    pub fn eigh(self, lower: bool) -> [Self; 2] {
        self.decompose(Op::Eigh { lower })
    }

    /// `s`, `u` and `vh`: see [`Op::Svd`].
    pub fn svd(self, full: bool) -> [Self; 3] {
        self.decompose(Op::Svd { full })
    }

    fn decompose<const N: usize>(self, op: Op) -> [Self; N] {
        match self.builder.apply_many(op, &[self]) {
            Ok(results) => std::array::from_fn(|index| results[index]),
            Err(error) => [self.builder.fail(error); N],
        }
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
