//! The handles that formulas are written with.

use std::{fmt, ops};

use wootz_ir::{self as ir, BinaryOp, Direction, ElementKind, Literal, Op, UnaryOp};

use super::{locate, unwrapped};
use crate::{ElementType, Type};

/// A value in a [`Builder`](crate::Builder).
///
/// It has the arithmetic and bitwise operators, all element-wise. `>>` is arithmetic for signed integers.
/// Operands have one element type and one shape, except that a scalar is repeated to fit.
#[derive(Clone, Copy)]
pub struct Tensor<'b>(pub(super) ir::Tensor<'b>);

/// The other side of an element-wise operation: a [`Tensor`], or an `f64` or `i64` that takes on the
/// element type of its partner. It is an error if an integer type cannot hold the number.
pub trait Operand<'b>: sealed::Operand<'b> {}

impl<'b, T: sealed::Operand<'b>> Operand<'b> for T {}

mod sealed {
    pub trait Operand<'b> {
        fn beside(self, partner: super::Tensor<'b>) -> super::Tensor<'b>;
    }
}

impl<'b> sealed::Operand<'b> for Tensor<'b> {
    fn beside(self, _: Tensor<'b>) -> Tensor<'b> {
        self
    }
}

impl<'b> sealed::Operand<'b> for i64 {
    fn beside(self, partner: Tensor<'b>) -> Tensor<'b> {
        let literal = Literal::from_integer(partner.0.element(), self.into());
        partner.number(self, literal.integer_at(0).is_none_or(|held| held == self.into()), literal)
    }
}

impl<'b> sealed::Operand<'b> for f64 {
    fn beside(self, partner: Tensor<'b>) -> Tensor<'b> {
        let literal = Literal::from_f64(partner.0.element(), self);
        partner.number(self, literal.integer_at(0).is_none_or(|held| held as f64 == self), literal)
    }
}

macro_rules! unary_methods {
    ($($method:ident $op:ident $doc:literal,)*) => {$(
        #[doc = $doc]
        #[track_caller]
        pub fn $method(self) -> Self { Self(self.here().unary(UnaryOp::$op)) }
    )*};
}

macro_rules! binary_methods {
    ($general:ident $enum:ident: $($method:ident $op:ident $doc:literal,)*) => {$(
        #[doc = $doc]
        #[track_caller]
        pub fn $method(self, other: impl Operand<'b>) -> Self {
            Self(self.here().$general($enum::$op, other.beside(self).0))
        }
    )*};
}

impl<'b> Tensor<'b> {
    #[track_caller]
    fn here(self) -> ir::Tensor<'b> {
        locate(self.0.builder());
        self.0
    }

    fn fail(self, message: String) -> Self {
        Self(self.0.builder().fail(ir::Error::new(message)))
    }

    fn number(self, number: impl fmt::Display, fits: bool, literal: Literal) -> Self {
        match fits {
            true => Self(self.0.builder().constant(literal)),
            false => self.fail(format!("{number} is not a value of {}", self.0.element())),
        }
    }

    /// The element type and the shape.
    pub fn ty(self) -> Type {
        Type::from_ir(self.0.ty())
    }

    unary_methods! {
        abs Abs "The absolute value.",
        sign Sign "-1, 0 or 1.",
        floor Floor "Rounds down.",
        ceil Ceil "Rounds up.",
        round RoundAway "Rounds to the nearest integer, and halves away from zero.",
        round_ties_even RoundEven "Rounds to the nearest integer, and halves to the even one.",
        is_finite IsFinite "Whether each element is neither infinite nor NaN.",
        real Real "The real part.",
        imag Imag "The imaginary part.",
        sqrt Sqrt "The square root.",
        rsqrt Rsqrt "The reciprocal of the square root.",
        exp Exp "The exponential.",
        exp_m1 Expm1 "`exp(x) - 1`, accurate near zero.",
        ln Log "The natural logarithm.",
        ln_1p Log1p "`ln(1 + x)`, accurate near zero.",
        logistic Logistic "`1 / (1 + exp(-x))`.",
        sin Sin "The sine.",
        cos Cos "The cosine.",
        tan Tan "The tangent.",
        tanh Tanh "The hyperbolic tangent.",
        erf Erf "The error function.",
    }

    binary_methods! { binary BinaryOp:
        max Maximum "The greater of each pair, or NaN if either is.",
        min Minimum "The lesser of each pair, or NaN if either is.",
        pow Power "Raises to a power.",
        atan2 Atan2 "The angle of the point (`other`, `self`).",
        with_imag Complex "The complex number with these real and imaginary parts.",
    }

    binary_methods! { compare Direction:
        eq Eq "Element-wise `==`.",
        ne Ne "Element-wise `!=`.",
        lt Lt "Element-wise `<`.",
        le Le "Element-wise `<=`.",
        gt Gt "Element-wise `>`.",
        ge Ge "Element-wise `>=`.",
    }

    /// `on_true` where this predicate holds, and `on_false` elsewhere.
    #[track_caller]
    pub fn select(self, on_true: Self, on_false: impl Operand<'b>) -> Self {
        Self(self.here().select(on_true.0, on_false.beside(on_true).0))
    }

    /// The nearest values of another element type. Float to integer truncates and saturates.
    #[track_caller]
    pub fn convert(self, element: ElementType) -> Self {
        Self(self.here().convert(element.to_ir()))
    }

    /// The same bits as another element type.
    #[track_caller]
    pub fn bitcast(self, element: ElementType) -> Self {
        Self(self.here().bitcast(element.to_ir()))
    }

    /// Repeats this tensor to `shape`. Its axis `i` becomes axis `axes[i]`.
    #[track_caller]
    pub fn broadcast(self, shape: &[usize], axes: &[usize]) -> Self {
        Self(self.here().broadcast(shape, axes))
    }

    /// The same elements, in row-major order, in another shape.
    #[track_caller]
    pub fn reshape(self, shape: &[usize]) -> Self {
        Self(self.here().reshape(shape))
    }

    /// Axis `i` of the result is axis `permutation[i]` of this tensor.
    #[track_caller]
    pub fn transpose(self, permutation: &[usize]) -> Self {
        Self(self.here().transpose(permutation))
    }

    /// Reverses the order of elements along `axes`.
    #[track_caller]
    pub fn reverse(self, axes: &[usize]) -> Self {
        Self(self.here().reverse(axes))
    }

    /// The part that lies in `range` along `axis`.
    #[track_caller]
    pub fn slice(self, axis: usize, range: ops::Range<usize>) -> Self {
        Self(self.here().slice_axis(axis, range))
    }

    /// Puts `value` around this tensor: for each axis, a number of elements before and a number after.
    #[track_caller]
    pub fn pad(self, widths: &[(usize, usize)], value: impl Operand<'b>) -> Self {
        let width = |width: usize| i64::try_from(width).unwrap_or(i64::MAX);
        let axes =
            widths.iter().map(|&(low, high)| ir::PadAxis { low: width(low), high: width(high), interior: 0 });
        Self(self.here().pad(value.beside(self).0, axes))
    }

    /// The part of shape `shape` at the scalar `starts`, which are clamped so that it lies inside.
    #[track_caller]
    pub fn dynamic_slice(self, starts: &[Self], shape: &[usize]) -> Self {
        Self(self.here().dynamic_slice(&unwrapped(starts), shape))
    }

    /// This tensor with `update` at the scalar `starts`, which are clamped so that it lies inside.
    #[track_caller]
    pub fn dynamic_update_slice(self, starts: &[Self], update: Self) -> Self {
        Self(self.here().dynamic_update_slice(update.0, &unwrapped(starts)))
    }

    /// The slices along `axis` that `indices` name, clamped. The axes of `indices` take its place.
    #[track_caller]
    pub fn take(self, axis: usize, indices: Self) -> Self {
        let (mut slice_sizes, index_rank) = (self.here().dims(), indices.0.rank());
        let Some(size) = slice_sizes.get_mut(axis) else {
            return self.fail(format!("a {} has no axis {axis}", self.ty()));
        };
        *size = 1;
        let axes = ir::IndexingAxes {
            window: (0..axis).chain(axis + index_rank..self.0.rank() - 1 + index_rank).collect(),
            collapsed: [axis][..].into(),
            indexed: [axis][..].into(),
            index_vector: index_rank,
            ..ir::IndexingAxes::default()
        };
        Self(self.0.builder().apply(Op::Gather { axes: Box::new(axes), slice_sizes }, &[self.0, indices.0]))
    }

    /// Adds up the elements along `axes`, which are removed.
    #[track_caller]
    pub fn sum(self, axes: &[usize]) -> Self {
        Self(self.here().sum(axes))
    }

    /// Multiplies the elements along `axes`, which are removed.
    #[track_caller]
    pub fn product(self, axes: &[usize]) -> Self {
        self.reduce(BinaryOp::Multiply, 1.0, axes)
    }

    /// The greatest element along `axes`, which are removed.
    #[track_caller]
    pub fn reduce_max(self, axes: &[usize]) -> Self {
        self.reduce(BinaryOp::Maximum, self.extreme(-1.0), axes)
    }

    /// The least element along `axes`, which are removed.
    #[track_caller]
    pub fn reduce_min(self, axes: &[usize]) -> Self {
        self.reduce(BinaryOp::Minimum, self.extreme(1.0), axes)
    }

    /// What converts to the element type's greatest value, or with a negative `sign` to its least.
    fn extreme(self, sign: f64) -> f64 {
        let Some(format) = self.0.element().float_format() else { return sign * f64::INFINITY };
        let values = (0..1 << self.0.element().bits().min(8)).map(|bits| sign * format.decode(bits));
        // Some formats of a byte or less have no infinity.
        sign * if self.0.element().bytes() == 1 {
            values.fold(f64::NEG_INFINITY, f64::max)
        } else {
            f64::INFINITY
        }
    }

    #[track_caller]
    fn reduce(self, op: BinaryOp, initial: f64, axes: &[usize]) -> Self {
        let tensor = self.here();
        Self(tensor.reduce(op, tensor.builder().constant(Literal::from_f64(tensor.element(), initial)), axes))
    }

    /// Sorts along `axis`, least first. Floats are in IEEE 754's total order.
    #[track_caller]
    pub fn sort(self, axis: usize) -> Self {
        let element = self.here().element();
        let less = Op::Compare { direction: Direction::Lt, total_order: element.is_float() };
        Self(match ir::Builder::scalar_function("less", &[element; 2], |b, x| vec![b.apply(less, x)]) {
            Ok(comparator) => self.0.apply(Op::Sort { axis, comparator }),
            Err(error) => self.0.builder().fail(error),
        })
    }

    /// The matrix product over the last two axes; those before them are batch axes. Either side may be a vector.
    #[track_caller]
    pub fn matmul(self, other: Self) -> Self {
        Self(self.here().matmul(other.0))
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident: $($number:ty)*;)*) => {$(
        impl<'b, T: Operand<'b>> ops::$trait<T> for Tensor<'b> {
            type Output = Self;

            #[track_caller]
            fn $method(self, other: T) -> Self {
                Self(self.here().binary(BinaryOp::$op, other.beside(self).0))
            }
        }

        $(impl<'b> ops::$trait<Tensor<'b>> for $number {
            type Output = Tensor<'b>;

            #[track_caller]
            fn $method(self, other: Tensor<'b>) -> Tensor<'b> {
                sealed::Operand::beside(self, Tensor(other.here())).$method(other)
            }
        })*
    )*};
}

operators! {
    Add add Add: f64 i64;
    Sub sub Subtract: f64 i64;
    Mul mul Multiply: f64 i64;
    Div div Divide: f64 i64;
    Rem rem Remainder: f64 i64;
    BitAnd bitand And: i64;
    BitOr bitor Or: i64;
    BitXor bitxor Xor: i64;
    Shl shl ShiftLeft: i64;
}

impl<'b, T: Operand<'b>> ops::Shr<T> for Tensor<'b> {
    type Output = Self;

    #[track_caller]
    fn shr(self, other: T) -> Self {
        let is_signed = self.0.element().kind() == ElementKind::Signed;
        let op = if is_signed { BinaryOp::ShiftRightArithmetic } else { BinaryOp::ShiftRightLogical };
        Self(self.here().binary(op, other.beside(self).0))
    }
}

impl ops::Neg for Tensor<'_> {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        Self(-self.here())
    }
}

impl ops::Not for Tensor<'_> {
    type Output = Self;

    #[track_caller]
    fn not(self) -> Self {
        Self(!self.here())
    }
}

impl fmt::Debug for Tensor<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.0.value(), self.ty())
    }
}
