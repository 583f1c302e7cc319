//! Evaluates nodes whose operands are known, under budgets of bytes and of work.

use wootz_interpret::evaluate_op;
use wootz_ir::{Literal, Op, TensorType, Value, Values};

use super::rewriter::{Expr, Rewriter};

/// Roughly, the scalar operations that one run of the pass may spend on nodes that are not tiny.
pub const TOTAL_WORK: usize = 1 << 20;
/// A node of no more work is always folded: it costs about as much to keep.
const TINY_WORK: usize = 64;
/// An iota or broadcast of more elements is not written out, and a larger result may take no more
/// bytes than the constants that it comes from.
pub const SMALL_ELEMENTS: usize = 256;

/// Whether the node is a constant in the form that is cheapest to keep: a literal, or one scalar repeated.
pub fn is_cheap_constant(cx: &Rewriter, expr: &Expr) -> bool {
    match expr.op {
        Op::Constant(_) => true,
        Op::Broadcast { .. } | Op::Reshape { .. } => {
            cx.ty(expr.operands[0]).rank() == 0 && cx.as_scalar_constant(expr.operands[0]).is_some()
        }
        _ => false,
    }
}

pub fn fold(cx: &mut Rewriter, expr: &Expr, results: &[Value]) -> Option<Values> {
    let stays = match expr.op {
        Op::Iota { .. }
        | Op::Broadcast { .. }
        | Op::Barrier
        | Op::AfterAll
        | Op::CustomCall(_)
        | Op::Rank => true,
        // This is how a complex result leaves core ops.
        Op::Bitcast(element) => element.is_complex(),
        _ => expr.op.is_control_flow() || is_cheap_constant(cx, expr),
    };
    if stays {
        return None;
    }
    let stored = expr.operands.iter().try_fold(0, |sum, &operand| Some(sum + stored_bytes(cx, operand)?))?;
    let types: Vec<_> = results.iter().map(|&result| cx.ty(result).clone()).collect();
    if types.iter().any(|ty| ty.count() > SMALL_ELEMENTS && ty.bytes() > stored) {
        return None;
    }
    let work = work(cx, expr, types.first()?);
    if work > TINY_WORK {
        cx.pass.fold_budget.set(cx.pass.fold_budget.get().checked_sub(work)?);
    }
    let operands: Vec<_> =
        expr.operands.iter().map(|&operand| literal(cx, operand)).collect::<Option<_>>()?;
    let literals = evaluate_op(&expr.op, &operands, &types).ok()?;
    Some(literals.into_iter().map(|literal| cx.constant(literal)).collect())
}

/// If `value` is known and may be written out, the bytes of constants that it takes now.
fn stored_bytes(cx: &Rewriter, value: Value) -> Option<usize> {
    let producer = cx.producer(value)?;
    match &producer.op {
        Op::Constant(literal) => Some(literal.ty().bytes()),
        _ if cx.ty(value).count() > SMALL_ELEMENTS => None,
        Op::Iota { .. } => Some(0),
        Op::Broadcast { .. } | Op::Reshape { .. } => {
            let source = cx.producer(producer.operands[0])?;
            matches!(source.op, Op::Constant(_) | Op::Iota { .. }).then_some(0)
        }
        _ => None,
    }
}

/// The elements of `value`, if they are known and either stored or few.
pub fn literal(cx: &Rewriter, value: Value) -> Option<Literal> {
    stored_bytes(cx, value)?;
    let producer = cx.producer(value)?;
    if let Op::Constant(literal) = &producer.op {
        return Some(literal.clone());
    }
    let operands: Vec<_> =
        producer.operands.iter().map(|&operand| literal(cx, operand)).collect::<Option<_>>()?;
    evaluate_op(&producer.op, &operands, std::slice::from_ref(cx.ty(value))).ok()?.pop()
}

fn work(cx: &Rewriter, expr: &Expr, result: &TensorType) -> usize {
    let operand = |index: usize| cx.ty(expr.operands[index]);
    let largest =
        expr.operands.iter().map(|&operand| cx.ty(operand).count()).fold(result.count(), usize::max);
    let (elements, each) = match &expr.op {
        Op::Reshape { .. } => (1, 1),
        Op::Slice(_) | Op::DynamicSlice { .. } | Op::Gather { .. } => (result.count(), 1),
        Op::Dot { axes, .. } => {
            (result.count(), axes.lhs_contracted.iter().map(|&axis| operand(0).dims[axis]).product())
        }
        Op::Convolution(_) => (result.count(), operand(1).count()),
        Op::ReduceWindow { window, .. } | Op::SelectAndScatter { window, .. } => {
            (largest, window.iter().fold(1, |size: usize, axis| size.saturating_mul(axis.size)))
        }
        op if op.is_linear_algebra() || matches!(op, Op::Sort { .. } | Op::TopK { .. } | Op::Fft { .. }) => {
            (largest, operand(0).dims.iter().copied().max().unwrap_or(1))
        }
        _ => (largest, 1),
    };
    let nested = expr.op.computations();
    // Nothing bounds the time that a loop in a combiner takes.
    let steps = nested.iter().map(|f| if f.depth() > 0 { usize::MAX } else { 4 * f.nodes().len() });
    elements.saturating_mul(each).saturating_mul(steps.fold(1, usize::saturating_add))
}
