//! Finds the length of a slice whose start is not known.

use rustc_hash::FxHashSet;
use wootz_ir::{BinaryOp, Function, Op, Value};

/// `sum - term`, if `sum` is written as that term plus another.
pub(super) fn difference(function: &Function, sum: Value, term: Value) -> Option<Value> {
    let terms = &function.producer(sum).filter(|node| node.op == Op::Binary(BinaryOp::Add))?.operands;
    let position = terms.iter().position(|&candidate| is_same(function, candidate, term))?;
    Some(terms[1 - position])
}

/// Whether two values are computed in the same way from the same values.
fn is_same(function: &Function, a: Value, b: Value) -> bool {
    let (mut pending, mut seen) = (vec![(a, b)], FxHashSet::default());
    while let Some((a, b)) = pending.pop() {
        if a == b || !seen.insert((a, b)) {
            continue;
        }
        match (function.producer(a), function.producer(b)) {
            (Some(a), Some(b))
                if a.op == b.op
                    && a.operands.len() == b.operands.len()
                    && a.results.len() == 1
                    && !a.op.has_effects() =>
            {
                pending.extend(a.operands.iter().copied().zip(b.operands.iter().copied()));
            }
            _ => return false,
        }
    }
    true
}
