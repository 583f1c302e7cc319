//! Rules for reductions and contractions, which may take their terms in any order.

use wootz_ir::{BinaryOp, Builder, Dims, DotAxes, Op, TensorType, UnaryOp, Value};

use super::Rule;
use super::rewriter::{Expr, Rewriter};
use crate::core_ops::is_native;

pub const RULES: &[Rule] = &[
    Rule::exact("reduce-of-one", reduce_of_one),
    Rule::exact("merge-reductions", merge_reductions),
    Rule::exact("sum-of-negation", sum_of_negation),
    Rule::exact("narrow-sum", narrow_sum),
    Rule::exact("transpose-of-dot", transpose_of_dot),
];

/// `reduce(x, initial)` over axes of size 1 → `combine(initial, reshape(x))`
fn reduce_of_one(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let Op::Reduce { combiner, .. } = &expr.op else { return None };
    let op = combiner.as_binary().filter(|_| cx.ty(expr.operands[0]).count() == ty.count())?;
    let (x, initial) = (cx.reshape(expr.operands[0], &ty.dims), cx.splat(expr.operands[1], &ty.dims));
    Some(cx.binary(op, initial, x))
}

/// `sum(sum(x, a), b)` → `sum(x, a and b)`, and likewise for the greatest and the least
fn merge_reductions(cx: &mut Rewriter, expr: &Expr, _: &TensorType) -> Option<Value> {
    let Op::Reduce { axes: outer, combiner } = &expr.op else { return None };
    let producer = cx.producer(expr.operands[0]).filter(|_| cx.is_used_once(expr.operands[0]))?;
    let Op::Reduce { axes: inner, combiner: inner_combiner } = &producer.op else { return None };
    let initial = expr.operands[1];
    // Merging changes how many times the initial value counts.
    let counts_once = match combiner.as_binary()? {
        BinaryOp::Add => cx.float(initial) == Some(0.0) || cx.integer(initial) == Some(0),
        op => matches!(op, BinaryOp::Maximum | BinaryOp::Minimum | BinaryOp::And | BinaryOp::Or),
    };
    if !counts_once || combiner != inner_combiner || initial != producer.operands[1] {
        return None;
    }
    let kept: Dims = (0..cx.ty(producer.operands[0]).rank()).filter(|axis| !inner.contains(axis)).collect();
    let mut axes: Dims = outer.iter().map(|&axis| kept[axis]).chain(inner.iter().copied()).collect();
    axes.sort_unstable();
    Some(cx.emit(Op::Reduce { axes, combiner: combiner.clone() }, &producer.operands))
}

/// `sum(-x)` → `0 - sum(x)`, which unlike `-sum(x)` gives +0 when the terms cancel
fn sum_of_negation(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let Op::Reduce { combiner, .. } = &expr.op else { return None };
    let (x, zero) = (cx.as_unary(expr.operands[0], UnaryOp::Negate)?, expr.operands[1]);
    if combiner.as_binary()? != BinaryOp::Add || cx.float(zero)?.to_bits() != 0 {
        return None;
    }
    let (sum, zero) = (cx.emit(expr.op.clone(), &[x, zero]), cx.splat(zero, &ty.dims));
    Some(cx.binary(BinaryOp::Subtract, zero, sum))
}

/// `narrow(sum(widen(x)))` of integers → the sum in the narrow type, which wraps alike
fn narrow_sum(cx: &mut Rewriter, expr: &Expr, _: &TensorType) -> Option<Value> {
    let Op::Convert(to) = expr.op else { return None };
    let sum = cx.producer(expr.operands[0]).filter(|_| cx.is_used_once(expr.operands[0]))?;
    let Op::Reduce { axes, combiner } = &sum.op else { return None };
    let wide = cx.ty(expr.operands[0]).element;
    let terms = cx.ty(cx.operands_of(sum.operands[0], &Op::Convert(wide))?[0]).element;
    let are_integers =
        [terms, wide, to].into_iter().all(|element| element.is_integer() && is_native(element));
    if combiner.as_binary()? != BinaryOp::Add
        || !are_integers
        || !(terms.bits()..wide.bits()).contains(&to.bits())
    {
        return None;
    }
    let operands = [0, 1].map(|at| cx.convert(sum.operands[at], to));
    let combiner = Builder::combiner(BinaryOp::Add, to).ok()?;
    Some(cx.emit(Op::Reduce { axes: axes.clone(), combiner }, &operands))
}

/// `transpose(dot(a, b))` → `dot(b, a)`, if it swaps the free axes of the two sides
fn transpose_of_dot(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let Op::Transpose { permutation } = &expr.op else { return None };
    let producer = cx.producer(expr.operands[0]).filter(|_| cx.is_used_once(expr.operands[0]))?;
    let Op::Dot { axes, result } = &producer.op else { return None };
    let (a, b, batch) = (producer.operands[0], producer.operands[1], axes.lhs_batch.len());
    let middle = cx.ty(a).rank() - axes.lhs_contracted.len();
    if !permutation.iter().copied().eq((0..batch).chain(middle..ty.rank()).chain(batch..middle)) {
        return None;
    }
    let axes = Box::new(DotAxes {
        lhs_batch: axes.rhs_batch.clone(),
        rhs_batch: axes.lhs_batch.clone(),
        lhs_contracted: axes.rhs_contracted.clone(),
        rhs_contracted: axes.lhs_contracted.clone(),
    });
    Some(cx.emit(Op::Dot { axes, result: *result }, &[b, a]))
}
