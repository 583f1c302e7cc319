//! Steps of element-wise ops.

use wootz_ir::ElementType::{self, C64, C128, F32, F64, U8, U16, U32, U64};
use wootz_ir::{BinaryOp, Builder, Direction, ElementKind, Op, RngAlgorithm, Tensor, TensorType, UnaryOp};

use super::compare::{ELEMENTARY, SPECIAL};
use super::data::{self, SMALL};
use super::scope::{Scope, cast};

pub fn unary(s: &mut Scope) -> Option<()> {
    use UnaryOp::*;
    let x = s.any();
    let op = s.one_of(match x.element().kind() {
        ElementKind::Bool => &[Not],
        ElementKind::Signed => &[Abs, Sign, Negate, Not, Popcount, CountLeadingZeros, Square],
        ElementKind::Unsigned => &[Negate, Not, Popcount, CountLeadingZeros],
        ElementKind::Float => {
            &[Abs, Sign, Negate, Negate, Floor, Ceil, RoundAway, RoundEven, IsFinite, Sqrt, Square]
        }
        _ => &[Negate, Real, Imag],
    });
    s.keep(x.unary(op))
}

pub fn binary(s: &mut Scope) -> Option<()> {
    use BinaryOp::*;
    let (x, is_arithmetic) = (s.any(), s.rng.bool());
    let op = s.one_of(match x.element().kind() {
        ElementKind::Bool => &[And, Or, Xor, Add, Multiply, Maximum, Minimum],
        ElementKind::Float if is_arithmetic => &[Add, Add, Subtract, Multiply, Divide],
        ElementKind::Float => &[Add, Subtract, Multiply, Remainder, Maximum, Minimum, NextAfter],
        ElementKind::Complex => &[Add, Subtract],
        _ if is_arithmetic => &[Add, Add, Subtract, Multiply, Divide, Remainder, Maximum, Minimum, Power],
        _ => &[And, Or, Xor, ShiftLeft, ShiftRightArithmetic, ShiftRightLogical, MultiplyHigh, Add],
    });
    let y = partner(s, x);
    let (x, y) = if s.one_in(3) { (y, x) } else { (x, y) };
    s.keep(x.binary(op, y))
}

/// A second operand for `x`, often one of the constants that rewrites look for.
fn partner<'b>(s: &mut Scope<'b>, x: Tensor<'b>) -> Tensor<'b> {
    if s.one_in(3) {
        x.full_like(s.one_of(&[0.0, -0.0, 1.0, -1.0, 2.0, 3.0, 8.0, 0.25, -f64::INFINITY]))
    } else {
        s.like(x)
    }
}

/// A comparison of the shape of `x`.
pub fn predicate<'b>(s: &mut Scope<'b>, x: Tensor<'b>) -> Tensor<'b> {
    let x = cast(x, x.element().real());
    let (y, direction) = (partner(s, x), s.one_of(Direction::ALL));
    if x.element().is_float() && s.one_in(4) {
        let operands = [s.without_nan(x), s.without_nan(y)];
        return s.builder.apply(Op::Compare { direction, total_order: true }, &operands);
    }
    let holds = x.compare(direction, y);
    if s.one_in(6) { !holds } else { holds }
}

pub fn select(s: &mut Scope) -> Option<()> {
    let x = s.any();
    let holds =
        if s.rng.bool() { predicate(s, x) } else { s.of_type(&x.ty().with_element(ElementType::Bool)) };
    if s.one_in(4) {
        s.keep(holds)?;
    }
    let y = partner(s, x);
    s.keep(holds.select(x, y))
}

pub fn convert(s: &mut Scope) -> Option<()> {
    let (x, element) = (s.any(), data::element(&mut s.rng));
    s.keep(cast(x, element))
}

pub fn bitcast(s: &mut Scope) -> Option<()> {
    let (x, to) = (s.any(), data::element(&mut s.rng));
    let (from, bits) = (x.element(), to.bits() as usize);
    let has_room = bits <= from.bits() as usize || x.dims().last() == Some(&(bits / from.bits() as usize));
    let is_plain = |element: &ElementType| element.bits().is_power_of_two() && !element.is_complex();
    let x = (has_room && [from, to].iter().all(is_plain)).then(|| s.without_nan(x))?;
    s.keep(x.bitcast(to))
}

pub fn fma(s: &mut Scope) -> Option<()> {
    let x = Some(s.any()).filter(|x| matches!(x.element(), F32 | F64))?;
    let operands = [x, s.like(x), s.like(x)];
    s.keep_all(Op::Fma, &operands)
}

pub fn elementary(s: &mut Scope) -> Option<()> {
    let x = Some(s.any()).filter(|x| matches!(x.element(), F32 | F64))?;
    let x = s.whole(x, SMALL as f64);
    let y = match s.rng.usize(..8) {
        0 | 1 => x.pow(s.one_of(&[0.0, 1.0, 2.0, 3.0, -1.0, 0.5, -0.5, 1.5, 0.3])),
        2 => x.atan2(s.one_of(&[-2.0, 0.0, 3.0])),
        _ => x.unary(s.one_of(ELEMENTARY)),
    };
    if s.rng.bool() {
        s.inexact.push(y.value());
    }
    // None of the few values that `y` can take lies near a tie, once scaled by this.
    s.keep((y * 7.31).unary(UnaryOp::RoundEven))
}

/// Away from the poles. A result is not used again, since its error is bounded only near its own size.
pub fn special(s: &mut Scope) -> Option<()> {
    let x = Some(s.any()).filter(|x| matches!(x.element(), F32 | F64) && x.ty().count() <= 3000)?;
    let x = s.whole(x, SMALL as f64);
    let y = match s.rng.usize(..6) {
        0 => x.full_like(s.one_of(&[2.0, 3.5])).binary(BinaryOp::Zeta, x.abs() + 0.75),
        1 => x.full_like(s.one_of(&[1.0, 2.0])).binary(BinaryOp::Polygamma, x.abs() + 0.75),
        _ => match s.one_of(SPECIAL) {
            UnaryOp::ErfInv => (x * 0.125).unary(UnaryOp::ErfInv),
            op => (x + 0.25).unary(op),
        },
    };
    s.inexact.push(y.value());
    Some(())
}

/// Arithmetic on whole numbers, or a function away from its cuts.
pub fn complex(s: &mut Scope) -> Option<()> {
    use UnaryOp::{Abs, Erf, Erfc, Sign, Square};
    let x = s.any();
    let x = if x.element().is_complex() { x } else { cast(x, s.one_of(&[C64, C128])) };
    if s.one_in(5) {
        let imaginary = s.like(x.real());
        return s.keep(x.real().with_imag(imaginary));
    }
    let y = s.like(x);
    let [x, y] = [x, y].map(|x| s.whole(x, SMALL as f64));
    let inexact = match s.rng.usize(..8) {
        0 | 1 => return s.keep_rounded(x * y),
        2 => return s.keep_rounded(x * shifted(y) / shifted(y)),
        3 => {
            let extreme = s.one_of(&[BinaryOp::Maximum, BinaryOp::Minimum]);
            return s.keep(x.binary(extreme, y) + 0.0);
        }
        4 => shifted(x).binary(s.one_of(&[BinaryOp::Power, BinaryOp::Divide]), shifted(y)),
        5 => shifted(x).unary(s.one_of(&[Abs, Sign, Square])),
        _ => shifted(x).unary(Some(s.one_of(ELEMENTARY)).filter(|op| ![Erf, Erfc].contains(op))?),
    };
    s.inexact.push(inexact.value());
    Some(())
}

fn shifted(x: Tensor) -> Tensor {
    x + x.real().full_like(0.25).with_imag(0.375)
}

pub fn reduce_precision(s: &mut Scope) -> Option<()> {
    let x = Some(s.any()).filter(|x| x.element().is_float())?;
    let (exponent_bits, mantissa_bits) = (s.rng.u32(1..=12), s.one_of(&[0, 1, 2, 7, 10, 22, 23, 52]));
    s.keep(x.apply(Op::ReducePrecision { exponent_bits, mantissa_bits }))
}

pub fn map(s: &mut Scope) -> Option<()> {
    let x = s.any();
    let other = x.ty().with_element(data::element(&mut s.rng));
    let operands = [x, s.of_type(&other)];
    let function =
        Builder::scalar_function("mapped", &operands.map(Tensor::element), |builder, parameters| {
            let mut inner = Scope::new(builder, s.rng.fork(), s.choices, 1, s.depth + 1, parameters.to_vec());
            inner.grow(&[(1, unary), (3, binary), (1, select), (1, convert)], s.rng.usize(..4));
            vec![inner.any()]
        });
    s.keep_all(Op::Map(function.unwrap()), &operands)
}

pub fn random_bits(s: &mut Scope) -> Option<()> {
    let ty = s.any().ty().with_element(s.one_of(&[U8, U16, U32, U32, U64]));
    let algorithm = s.one_of(RngAlgorithm::ALL);
    let words = if algorithm == RngAlgorithm::Philox { s.rng.usize(2..=3) } else { 2 };
    let state = s.of_type(&TensorType::new(U64, &[words]));
    s.keep_all(Op::RngBits { algorithm, ty }, &[state])
}
