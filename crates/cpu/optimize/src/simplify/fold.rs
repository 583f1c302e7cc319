//! Decides which nodes with known operands are better as constants.

use wootz_interpret::fold::{Budget, Effort, Folder};
use wootz_ir::{Literal, Op, Value, Values};

use super::rewriter::{Expr, Rewriter};

/// What one run of the pass may spend.
pub const BUDGET: Budget = Budget { elements: usize::MAX, work: 1 << 20 };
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
        // It reads as quickly as a copy, which would stand beside the original.
        Op::Reverse { .. }
            if cx.ty(expr.operands[0]).count() > SMALL_ELEMENTS && !cx.is_used_once(expr.operands[0]) =>
        {
            true
        }
        Op::Transpose { .. } | Op::Reverse { .. } => {
            cx.pass.keeps_weights && super::is_weights(cx.ty(expr.operands[0]))
        }
        // This is how a complex result leaves core ops.
        Op::Bitcast(element) => element.is_complex(),
        _ => expr.op.is_control_flow() || is_cheap_constant(cx, expr),
    };
    if stays {
        return None;
    }
    let stored = expr.operands.iter().try_fold(0, |sum, &operand| Some(sum + stored_bytes(cx, operand)?))?;
    if results
        .iter()
        .map(|&result| cx.ty(result))
        .any(|ty| ty.count() > SMALL_ELEMENTS && ty.bytes() > stored)
    {
        return None;
    }
    let operands: Vec<_> =
        expr.operands.iter().map(|&operand| literal(cx, operand)).collect::<Option<_>>()?;
    let literals = {
        let function = cx.so_far();
        cx.pass.fold_budget.borrow_mut().evaluate(
            &function,
            function.producer(*results.first()?)?,
            &operands,
        )?
    };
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
    match &cx.producer(value)?.op {
        Op::Constant(literal) => Some(literal.clone()),
        _ => Folder::default().value(&cx.so_far(), value, Effort::Little),
    }
}
