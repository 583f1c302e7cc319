//! Rules for element-wise ops.
//!
//! Much that holds for real numbers fails for floats: `x + 0` clears the sign of -0, `x * 0` keeps a NaN,
//! and `x / 3` is not `x * (1 / 3)`. Those are inexact rules.

use wootz_ir::BinaryOp::{
    Add, And, Complex, Divide, Maximum, Minimum, Multiply, Or, Power, Remainder, ShiftLeft,
    ShiftRightArithmetic, ShiftRightLogical, Subtract, Xor,
};
use wootz_ir::ElementType::{Bf16, Bool, F16, F32, F64};
use wootz_ir::UnaryOp::{Abs, Imag, Negate, Not, Real, Rsqrt, Sqrt};
use wootz_ir::analysis::{Range, opposite};
use wootz_ir::{BinaryOp, Direction, ElementType, Literal, Op, TensorType, Value, Values};

use super::Rule;
use super::rewriter::{Expr, Rewriter};
use crate::core_ops::is_native;

pub const RULES: &[Rule] = &[
    Rule::exact("order-operands", order_operands),
    Rule::exact("integer-identity", integer_identity),
    Rule::exact("float-identity", float_identity),
    Rule::exact("equal-operands", equal_operands),
    Rule::exact("merge-offsets", merge_offsets),
    Rule::exact("cancel-unary", cancel_unary),
    Rule::exact("absorb-negation", absorb_negation),
    Rule::exact("divide-by-power-of-two", divide_by_power_of_two),
    Rule::exact("small-power", small_power),
    Rule::exact("parts-of-complex", parts_of_complex),
    Rule::exact("invert-comparison", invert_comparison),
    Rule::exact("truth-of-boolean", truth_of_boolean),
    Rule::exact("decided-select", decided_select),
    Rule::exact("select-of-not", select_of_not),
    Rule::exact("nested-select", nested_select),
    Rule::exact("merge-converts", merge_converts),
    Rule::exact("merge-bitcasts", merge_bitcasts),
    Rule::exact("narrow-index", narrow_index),
    Rule::inexact("ignore-special-values", ignore_special_values),
    Rule::inexact("multiply-by-reciprocal", multiply_by_reciprocal),
];

fn as_binary(expr: &Expr) -> Option<(BinaryOp, Value, Value)> {
    let Op::Binary(op) = expr.op else { return None };
    Some((op, expr.operands[0], expr.operands[1]))
}

/// The floats that have both zeros, both infinities and NaN.
fn is_ieee(element: ElementType) -> bool {
    matches!(element, Bf16 | F16 | F32 | F64)
}

/// `c + x` → `x + c`, and otherwise the older operand first, so that equal nodes look alike
fn order_operands(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let (op @ (Add | Multiply | Maximum | Minimum | And | Or | Xor), x, y) = as_binary(expr)? else {
        return None;
    };
    let key = |value| (cx.as_scalar_constant(value).is_some(), value);
    (key(y) < key(x) && !ty.element.is_complex()).then(|| cx.binary(op, y, x))
}

/// `p != false` → `p`
fn truth_of_boolean(cx: &mut Rewriter, expr: &Expr, _: &TensorType) -> Option<Value> {
    let (Op::Compare { direction: Direction::Ne, .. }, &[p, other]) = (&expr.op, &expr.operands[..]) else {
        return None;
    };
    (cx.ty(p).element == Bool && cx.facts(other).range == Some(Range::point(0))).then_some(p)
}

/// `x + 0` → `x`, `x | ones` → `ones`, `max(x, y)` → `x` where ranges show it, and their like
fn integer_identity(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let (op, x, y) = as_binary(expr)?;
    let (a, b) = (cx.facts(x).range?, cx.facts(y).range?);
    let ones = if ty.element.is_signed() { -1 } else { Range::of_type(ty.element)?.max };
    match (op, b.as_point()) {
        (Add | Subtract | Or | Xor | ShiftLeft | ShiftRightArithmetic | ShiftRightLogical, Some(0)) => {
            Some(x)
        }
        (Multiply | Divide, Some(1)) => Some(x),
        (And, Some(mask)) if mask == ones => Some(x),
        (Or, Some(mask)) if mask == ones => Some(y),
        (Maximum, _) if a.min >= b.max => Some(x),
        (Maximum, _) if b.min >= a.max => Some(y),
        (Minimum, _) if a.max <= b.min => Some(x),
        (Minimum, _) if b.max <= a.min => Some(y),
        (Remainder, _) if a.min >= 0 && a.max < b.min => Some(x),
        _ => None,
    }
}

/// `x * 1` → `x`, `x + -0` → `x`, `x * -1` → `-x`, `max(x, -∞)` → `x`, and their like
fn float_identity(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let (op, x, y) = as_binary(expr).filter(|_| is_ieee(ty.element))?;
    let c = cx.float(y)?;
    let is_identity = match op {
        Add | Subtract => {
            c == 0.0 && (c.is_sign_negative() == (op == Add) || cx.facts(x).lacks_negative_zero)
        }
        Multiply | Divide if c == -1.0 => return Some(cx.unary(Negate, x)),
        Multiply | Divide | Power => c == 1.0,
        Maximum => c == f64::NEG_INFINITY,
        Minimum => c == f64::INFINITY,
        _ => false,
    };
    is_identity.then_some(x)
}

/// `x & x` → `x`; for integers, `x - x` → `0` and `x <= x` → `true`; and their like
fn equal_operands(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let x = match expr.operands[..] {
        [x, y] if x == y => x,
        _ => return None,
    };
    let is_integer = cx.facts(x).range.is_some();
    match expr.op {
        Op::Binary(And | Or | Maximum | Minimum) => Some(x),
        Op::Binary(Subtract | Xor) if is_integer => Some(cx.number(ty, 0.0)),
        Op::Compare { direction, .. } if is_integer => {
            let holds = matches!(direction, Direction::Eq | Direction::Le | Direction::Ge);
            Some(cx.full(ty, Literal::scalar(holds)))
        }
        _ => None,
    }
}

/// For integers, `(x + a) + b` → `x + (a + b)` and `(a - x) + b` → `(a + b) - x`
fn merge_offsets(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let signed = |cx: &Rewriter, op, value| match op {
        Add => cx.integer(value),
        Subtract => cx.integer(value).map(|offset| -offset),
        _ => None,
    };
    let (outer, inner, b) = as_binary(expr).filter(|_| ty.element.is_integer())?;
    let b = signed(cx, outer, b)?;
    let (op, x, y) = as_binary(&*cx.producer(inner)?)?;
    if let Some(a) = signed(cx, op, y) {
        let sum = cx.full(ty, Literal::from_integer(ty.element, a + b));
        return Some(cx.binary(Add, x, sum));
    }
    let a = cx.integer(x).filter(|_| op == Subtract)?;
    let sum = cx.full(ty, Literal::from_integer(ty.element, a + b));
    Some(cx.binary(Subtract, sum, y))
}

/// `-(-x)` → `x`, `!!x` → `x`, and `abs(-x)` or `abs(abs(x))` → `abs(x)`
fn cancel_unary(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let Op::Unary(op) = expr.op else { return None };
    let x = expr.operands[0];
    match op {
        Negate | Not if is_native(ty.element) || is_ieee(ty.element) => cx.as_unary(x, op),
        Abs if is_ieee(cx.ty(x).element) => match cx.as_unary(x, Negate) {
            Some(inner) => Some(cx.unary(Abs, inner)),
            None => cx.as_unary(x, Abs).map(|_| x),
        },
        _ => None,
    }
}

/// `x + -y` → `x - y`, `x - -y` → `x + y`, and `-x * -y` → `x * y`
fn absorb_negation(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let (op, x, y) = as_binary(expr).filter(|_| is_ieee(ty.element) || ty.element.is_integer())?;
    match (op, cx.as_unary(x, Negate), cx.as_unary(y, Negate)) {
        (Add, _, Some(y)) => Some(cx.binary(Subtract, x, y)),
        (Add, Some(x), _) => Some(cx.binary(Subtract, y, x)),
        (Subtract, _, Some(y)) => Some(cx.binary(Add, x, y)),
        (Multiply, Some(x), Some(y)) => Some(cx.binary(Multiply, x, y)),
        _ => None,
    }
}

/// `x / 2^k` → `x * 2^-k` for floats; a shift, or a mask for `%`, for integers that are not negative
fn divide_by_power_of_two(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let (op @ (Divide | Remainder), x, y) = as_binary(expr)? else { return None };
    let (op, operand) = if let Some(range) = cx.facts(x).range {
        let divisor = cx.integer(y).filter(|&y| y > 0 && y.count_ones() == 1 && range.min >= 0)?;
        let (op, operand) =
            if op == Divide { (ShiftRightLogical, divisor.ilog2().into()) } else { (And, divisor - 1) };
        (op, Literal::from_integer(ty.element, operand))
    } else {
        let divisor = cx.float(y).filter(|y| y.is_normal() && y.to_bits() << 12 == 0)?;
        let reciprocal = Literal::from_f64(ty.element, 1.0 / divisor);
        let is_exact = op == Divide && is_ieee(ty.element) && reciprocal.float_at(0)? * divisor == 1.0;
        (Multiply, is_exact.then_some(reciprocal)?)
    };
    let operand = cx.full(ty, operand);
    Some(cx.binary(op, x, operand))
}

/// `pow(x, 2)` → `x * x`, and the other powers that products and roots give within `pow`'s own 2 ULP
fn small_power(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let (Power, x, y) = as_binary(expr).filter(|_| matches!(ty.element, F32 | F64))? else { return None };
    let exponent = cx.float(y)?;
    let root = match exponent {
        0.0 => return Some(cx.number(ty, 1.0)),
        2.0 => return Some(cx.binary(Multiply, x, x)),
        3.0 => {
            let square = cx.binary(Multiply, x, x);
            return Some(cx.binary(Multiply, square, x));
        }
        -1.0 => {
            let one = cx.number(ty, 1.0);
            return Some(cx.binary(Divide, one, x));
        }
        -0.5 => cx.unary(Rsqrt, x),
        0.5 => cx.unary(Sqrt, x),
        1.5 => {
            let root = cx.unary(Sqrt, x);
            cx.binary(Multiply, x, root)
        }
        _ => return None,
    };
    // Unlike a root, `pow` takes -0 and -∞ as it takes +0 and +∞.
    let (root, lowest) = (cx.unary(Abs, root), cx.number(ty, f64::NEG_INFINITY));
    let (is_lowest, limit) =
        (cx.compare(Direction::Eq, x, lowest), cx.number(ty, f64::INFINITY.powf(exponent)));
    Some(cx.emit(Op::Select, &[is_lowest, limit, root]))
}

/// `real(complex(a, b))` → `a`, `imag(complex(a, b))` → `b`, and `complex(real(z), imag(z))` → `z`
fn parts_of_complex(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    match expr.op {
        Op::Unary(part @ (Real | Imag)) => cx
            .operands_of(expr.operands[0], &Op::Binary(Complex))
            .map(|parts| parts[usize::from(part == Imag)]),
        Op::Binary(Complex) => cx
            .as_unary(expr.operands[0], Real)
            .filter(|&z| cx.ty(z) == ty && cx.as_unary(expr.operands[1], Imag) == Some(z)),
        _ => None,
    }
}

/// `!(x < y)` → `x >= y`, unless a NaN could make both false
fn invert_comparison(cx: &mut Rewriter, expr: &Expr, _: &TensorType) -> Option<Value> {
    let Op::Unary(Not) = expr.op else { return None };
    let inner = cx.producer(expr.operands[0]).filter(|_| cx.is_used_once(expr.operands[0]))?;
    let Op::Compare { direction, total_order } = inner.op else { return None };
    let is_ordered = total_order || cx.facts(inner.operands[0]).range.is_some();
    (is_ordered || matches!(direction, Direction::Eq | Direction::Ne))
        .then(|| cx.emit(Op::Compare { direction: opposite(direction), total_order }, &inner.operands))
}

/// `select(true, x, y)` → `x`, `select(p, x, x)` → `x`, and `select(p, true, false)` → `p`
fn decided_select(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let (Op::Select, &[p, x, y]) = (&expr.op, &expr.operands[..]) else { return None };
    match (cx.integer(p), cx.integer(x), cx.integer(y)) {
        (Some(p), ..) => Some(if p == 1 { x } else { y }),
        (_, Some(1), Some(0)) if ty.element == Bool => Some(p),
        _ => (x == y).then_some(x),
    }
}

/// `select(!p, x, y)` → `select(p, y, x)`
fn select_of_not(cx: &mut Rewriter, expr: &Expr, _: &TensorType) -> Option<Value> {
    let (Op::Select, &[p, x, y]) = (&expr.op, &expr.operands[..]) else { return None };
    let p = cx.as_unary(p, Not)?;
    Some(cx.emit(Op::Select, &[p, y, x]))
}

/// `select(p, select(p, a, b), select(p, c, d))` → `select(p, a, d)`
fn nested_select(cx: &mut Rewriter, expr: &Expr, _: &TensorType) -> Option<Value> {
    let (Op::Select, &[p, x, y]) = (&expr.op, &expr.operands[..]) else { return None };
    let arm = |value, side: usize| {
        cx.operands_of(value, &Op::Select).filter(|inner| inner[0] == p).map_or(value, |inner| inner[side])
    };
    let operands = [p, arm(x, 1), arm(y, 2)];
    (operands != [p, x, y]).then(|| cx.emit(Op::Select, &operands))
}

/// `convert(convert(x))` → `convert(x)`, if the first keeps the value and whether it is an integer
fn merge_converts(cx: &mut Rewriter, expr: &Expr, _: &TensorType) -> Option<Value> {
    let Op::Convert(to) = expr.op else { return None };
    let middle = cx.ty(expr.operands[0]).element;
    if middle == to {
        return Some(expr.operands[0]);
    }
    let x = cx.operands_of(expr.operands[0], &Op::Convert(middle))?[0];
    let from = cx.ty(x).element;
    let keeps_value = match (cx.facts(x).range, Range::of_type(middle)) {
        (Some(range), Some(room)) => room.contains(range),
        _ => is_ieee(from) && is_ieee(middle) && from.bits() < middle.bits(),
    };
    (keeps_value && (from == to || is_native(from) && is_native(to))).then(|| cx.convert(x, to))
}

/// `bitcast(bitcast(x))` → `x`, or one bitcast
fn merge_bitcasts(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let Op::Bitcast(to) = expr.op else { return None };
    let middle = cx.ty(expr.operands[0]).element;
    if middle == to {
        return Some(expr.operands[0]);
    }
    let x = cx.operands_of(expr.operands[0], &Op::Bitcast(middle))?[0];
    let from = cx.ty(x);
    let is_plain =
        from.dims == ty.dims && from.element.bits() == to.bits() && is_native(from.element) && is_native(to);
    if from == ty { Some(x) } else { is_plain.then(|| cx.emit(Op::Bitcast(to), &[x])) }
}

/// `convert(iota * c + iota)` to a narrower integer → the same arithmetic in that type, which wraps alike
fn narrow_index(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let Op::Convert(to) = expr.op else { return None };
    let x = expr.operands[0];
    if !cx.facts(x).is_index || !to.is_integer() || !is_native(to) || to.bits() >= cx.ty(x).element.bits() {
        return None;
    }
    let inner = cx.producer(x)?;
    match inner.op {
        Op::Constant(_) => None,
        Op::Iota { axis, .. } => Range::of_type(to)?
            .contains(cx.facts(x).range?)
            .then(|| cx.emit(Op::Iota { ty: ty.clone(), axis }, &[])),
        _ => {
            let operands: Values = inner.operands.iter().map(|&operand| cx.convert(operand, to)).collect();
            Some(cx.emit(inner.op.clone(), &operands))
        }
    }
}

/// `x + 0` → `x`, `x * 0` → `0`, and `x - x` → `0`
fn ignore_special_values(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    match as_binary(expr).filter(|_| is_ieee(ty.element))? {
        (Add | Subtract, x, y) if cx.float(y) == Some(0.0) => Some(x),
        (Multiply, _, y) if cx.float(y) == Some(0.0) => Some(y),
        (Subtract, x, y) if x == y => Some(cx.number(ty, 0.0)),
        _ => None,
    }
}

/// `x / broadcast(y)` → `x * broadcast(1 / y)`, and likewise for a constant `y`
fn multiply_by_reciprocal(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let (Divide, x, y) = as_binary(expr).filter(|_| matches!(ty.element, F32 | F64))? else { return None };
    let is_repeated = matches!(cx.producer(y)?.op, Op::Broadcast { .. } | Op::Constant(_));
    if !is_repeated || cx.float(x).is_some() {
        return None;
    }
    let one = cx.number(ty, 1.0);
    let reciprocal = cx.binary(Divide, one, y);
    Some(cx.binary(Multiply, x, reciprocal))
}
