//! Handles that let vector code be written as formulas: `x.mul_add(x, 1.0).sqrt()`.

use std::ops;

use smallvec::SmallVec;

use crate::{Binary, Builder, Cast, Condition, Op, Scalar, Ty, Unary, Value};

/// A value in a [`Builder`]. Mixing types wrongly is a bug in the compiler, and panics.
#[derive(Clone, Copy)]
pub struct V<'b> {
    pub(crate) builder: &'b Builder<'b>,
    pub(crate) value: Value,
    pub(crate) ty: Ty,
}

/// The other side of a lane-wise operation: a value, or a number that takes on its partner's type.
/// A scalar on either side is repeated to the lanes of the other.
pub trait Operand<'b> {
    fn beside(self, partner: V<'b>) -> V<'b>;
}

impl<'b> Operand<'b> for V<'b> {
    fn beside(self, partner: V<'b>) -> V<'b> {
        if self.lanes() == 1 { self.splat(partner.lanes()) } else { self }
    }
}

impl<'b> Operand<'b> for f64 {
    fn beside(self, partner: V<'b>) -> V<'b> {
        partner.builder.float(partner.ty, self)
    }
}

impl<'b> Operand<'b> for i64 {
    fn beside(self, partner: V<'b>) -> V<'b> {
        assert!(!partner.scalar().is_float(), "{:?} is no integer type", partner.ty);
        partner.builder.bits(partner.ty, self as u64)
    }
}

macro_rules! methods {
    ($general:ident $enum:ident: $($method:ident $variant:ident),*) => {
        $(pub fn $method(self, other: impl Operand<'b>) -> Self { self.$general($enum::$variant, other) })*
    };
}

impl<'b> V<'b> {
    pub fn builder(self) -> &'b Builder<'b> {
        self.builder
    }

    pub fn ty(self) -> Ty {
        self.ty
    }

    pub fn scalar(self) -> Scalar {
        self.ty.scalar
    }

    pub fn lanes(self) -> usize {
        self.ty.lanes
    }

    /// Whether both handles are of one value.
    pub fn is(self, other: Self) -> bool {
        self.value == other.value
    }

    /// The bits of every lane, if this is a constant and they agree.
    pub fn known_bits(self) -> Option<u64> {
        self.builder.known_bits(self.value)
    }

    /// The signed value of every lane, if this is an integer constant and they agree.
    pub fn known_integer(self) -> Option<i64> {
        let unused = 64 - self.scalar().bits();
        self.known_bits().filter(|_| !self.scalar().is_float()).map(|bits| (bits as i64) << unused >> unused)
    }

    pub(crate) fn is_constant(self) -> bool {
        self.builder.constant(self.value, |_| ()).is_some()
    }

    /// The bits of each lane, if this is a constant.
    pub(crate) fn constant(self) -> Option<SmallVec<[u64; 8]>> {
        self.builder.constant(self.value, SmallVec::from_slice)
    }

    /// See [`Builder::definition`].
    pub(crate) fn definition<T>(self, look: impl FnOnce(&Op, &[Self]) -> Option<T>) -> Option<T> {
        self.builder.definition(self.value, look)
    }

    /// The operands, if this is the result of `op`.
    pub(crate) fn made_by<const N: usize>(self, op: &Op) -> Option<[Self; N]> {
        self.definition(|own, operands| operands.try_into().ok().filter(|_| own == op))
    }

    /// A constant of this type.
    pub fn like(self, number: impl Operand<'b>) -> Self {
        number.beside(self)
    }

    fn paired(self, other: impl Operand<'b>) -> [Self; 2] {
        let other = other.beside(self);
        let this = self.beside(other);
        assert_eq!(this.ty, other.ty, "the operands have one type");
        [this, other]
    }

    pub fn unary(self, op: Unary) -> Self {
        self.builder.pure(Op::Unary(op), &[self], self.ty)
    }

    pub fn abs(self) -> Self {
        self.unary(Unary::Abs)
    }

    pub fn sqrt(self) -> Self {
        self.unary(Unary::Sqrt)
    }

    pub fn binary(self, op: Binary, other: impl Operand<'b>) -> Self {
        use Binary::*;
        let [a, b] = self.paired(other);
        match (op, a.known_integer(), b.known_integer()) {
            (Add, Some(x), Some(y)) => a.like(x.wrapping_add(y)),
            (Subtract, Some(x), Some(y)) => a.like(x.wrapping_sub(y)),
            (Multiply, Some(x), Some(y)) => a.like(x.wrapping_mul(y)),
            (Min, Some(x), Some(y)) => a.like(x.min(y)),
            (Max, Some(x), Some(y)) => a.like(x.max(y)),
            (Add | Subtract | Or | Xor | ShiftLeft | ShiftRight | ShiftRightUnsigned, _, Some(0))
            | (Multiply | Divide | DivideUnsigned, _, Some(1))
            | (And, _, Some(-1))
            | (Multiply | And, Some(0), _) => a,
            (Add | Or | Xor, Some(0), _)
            | (Multiply, Some(1), _)
            | (And, Some(-1), _)
            | (Multiply | And, _, Some(0)) => b,
            _ => self.builder.pure(Op::Binary(op), &[a, b], a.ty),
        }
    }

    methods!(binary Binary: min Min, max Max, min_unsigned MinUnsigned, max_unsigned MaxUnsigned);
    methods!(binary Binary: shr_unsigned ShiftRightUnsigned, div_unsigned DivideUnsigned, rem_unsigned RemainderUnsigned);

    /// `self * factor + addend`, rounded once where the target can and twice where it cannot.
    pub fn mul_add(self, factor: impl Operand<'b>, addend: impl Operand<'b>) -> Self {
        let [a, b] = self.paired(factor);
        if !(self.scalar().is_float() && self.builder.machine().has_fma) {
            return a * b + addend;
        }
        let [a, c] = a.paired(addend);
        self.builder.pure(Op::Fma, &[a, b.beside(a), c], a.ty)
    }

    pub fn compare(self, condition: Condition, other: impl Operand<'b>) -> Self {
        let [a, b] = self.paired(other);
        let ty = Scalar::Bool.lanes(a.lanes());
        match (condition, a.known_integer().zip(b.known_integer())) {
            (Condition::Eq, Some((x, y))) => self.builder.bits(ty, (x == y).into()),
            (Condition::Lt, Some((x, y))) => self.builder.bits(ty, (x < y).into()),
            (Condition::Le, Some((x, y))) => self.builder.bits(ty, (x <= y).into()),
            _ => self.builder.pure(Op::Compare(condition), &[a, b], ty),
        }
    }

    methods!(compare Condition: eq Eq, ne Ne, lt Lt, le Le, lt_unsigned LtUnsigned, le_unsigned LeUnsigned);

    pub fn gt(self, other: impl Operand<'b>) -> Self {
        other.beside(self).lt(self)
    }

    pub fn ge(self, other: impl Operand<'b>) -> Self {
        other.beside(self).le(self)
    }

    pub fn is_nan(self) -> Self {
        self.compare(Condition::Unordered, self)
    }

    /// `on_true` in the lanes where this `Bool` holds, and `on_false` in the rest.
    pub fn select(self, on_true: Self, on_false: impl Operand<'b>) -> Self {
        let [a, b] = on_true.beside(self).paired(on_false);
        match self.known_bits() {
            Some(0) => b,
            Some(_) => a,
            None if a.is(b) => a,
            None => self.builder.pure(Op::Select, &[self, a, b], a.ty),
        }
    }

    pub fn cast(self, cast: Cast, to: Scalar) -> Self {
        if to == self.scalar() {
            self
        } else {
            self.builder.pure(Op::Cast(cast), &[self], to.lanes(self.lanes()))
        }
    }

    /// The same bits as another type of the same total width.
    pub fn reinterpret(self, ty: Ty) -> Self {
        if ty == self.ty { self } else { self.builder.pure(Op::Cast(Cast::Bits), &[self], ty) }
    }

    /// The bits of each lane, as an integer.
    pub fn to_bits(self) -> Self {
        self.cast(Cast::Bits, self.scalar().as_integer())
    }

    /// This scalar in each of `lanes` lanes. A vector of that many is returned as it is.
    pub fn splat(self, lanes: usize) -> Self {
        if self.lanes() == lanes {
            return self;
        }
        assert_eq!(self.lanes(), 1, "only a scalar can be repeated");
        let ty = self.scalar().lanes(lanes);
        self.known_bits()
            .map_or_else(|| self.builder.pure(Op::Splat, &[self], ty), |bits| self.builder.bits(ty, bits))
    }

    /// One lane. A scalar stands for all of them.
    pub fn lane(self, lane: usize) -> Self {
        if self.lanes() == 1 {
            self
        } else {
            self.builder.pure(Op::Extract { lane }, &[self], self.scalar().into())
        }
    }

    pub fn with_lane(self, lane: usize, scalar: Self) -> Self {
        if self.lanes() == 1 {
            scalar
        } else {
            self.builder.pure(Op::Insert { lane }, &[self, scalar], self.ty)
        }
    }

    /// A vector of the given scalars, of which there is at least one.
    pub fn from_lanes(scalars: &[Self]) -> Self {
        let first = scalars[0].splat(scalars.len());
        scalars
            .iter()
            .enumerate()
            .skip(1)
            .fold(first, |vector, (lane, &scalar)| vector.with_lane(lane, scalar))
    }

    /// Picks lanes from this value and `other`, laid end to end.
    pub fn shuffle(self, other: Self, lanes: impl IntoIterator<Item = usize>) -> Self {
        assert_eq!(self.ty, other.ty, "the operands have one type");
        let lanes: Box<[u32]> = lanes.into_iter().map(|lane| lane as u32).collect();
        if lanes.iter().copied().eq(0..self.lanes() as u32) {
            return self;
        }
        if self.lanes() == 1 || lanes.len() == 1 {
            let pick =
                |&lane: &u32| [self, other][lane as usize / self.lanes()].lane(lane as usize % self.lanes());
            return Self::from_lanes(&lanes.iter().map(pick).collect::<Vec<_>>());
        }
        let ty = self.scalar().lanes(lanes.len());
        self.builder.pure(Op::Shuffle(lanes), &[self, other], ty)
    }

    pub fn any(self) -> Self {
        if self.lanes() == 1 { self } else { self.builder.pure(Op::Any, &[self], Scalar::Bool.into()) }
    }

    /// This pointer, moved by a number of bytes.
    pub fn offset(self, bytes: impl Operand<'b>) -> Self {
        let bytes = bytes.beside(self.builder.index(0));
        if bytes.known_bits() == Some(0) {
            self
        } else {
            self.builder.pure(Op::Offset, &[self, bytes], self.ty)
        }
    }

    /// The address of a field that is so many bytes after this pointer.
    pub fn at(self, bytes: usize) -> Self {
        self.offset(bytes as i64)
    }

    pub fn load(self, ty: impl Into<Ty>) -> Self {
        self.builder.ordered(Op::Load, &[self], &[ty.into()])[0]
    }

    /// Loads memory that does not change while the function runs, so that the load is numbered and
    /// hoisted. It must be readable even where an enclosing loop breaks before reaching it.
    pub fn load_invariant(self, ty: impl Into<Ty>) -> Self {
        self.builder.pure(Op::Load, &[self], ty.into())
    }

    pub fn load_masked(self, scalar: Scalar, mask: Self) -> Self {
        self.builder.ordered(Op::MaskedLoad, &[self, mask], &[scalar.lanes(mask.lanes())])[0]
    }

    pub fn load_atomic(self, scalar: Scalar) -> Self {
        self.builder.ordered(Op::AtomicLoad, &[self], &[scalar.into()])[0]
    }

    pub fn store(self, value: Self) {
        self.builder.ordered(Op::Store, &[self, value], &[]);
    }

    pub fn prefetch(self) {
        self.builder.ordered(Op::Prefetch, &[self], &[]);
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        impl<'b, T: Operand<'b>> ops::$trait<T> for V<'b> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary(Binary::$op, other)
            }
        }

        impl<'b> ops::$trait<V<'b>> for f64 {
            type Output = V<'b>;

            fn $method(self, other: V<'b>) -> V<'b> {
                other.like(self).binary(Binary::$op, other)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Subtract, Mul mul Multiply, Div div Divide, Rem rem Remainder);
operators!(BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor, Shl shl ShiftLeft, Shr shr ShiftRight);

impl ops::Neg for V<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Unary::Negate)
    }
}

impl ops::Not for V<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ -1
    }
}
