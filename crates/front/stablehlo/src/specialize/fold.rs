//! Computes the small tensors that shapes depend on, as the function is built.

use rustc_hash::{FxHashMap, FxHashSet};
use wootz_ir::{BinaryOp, Function, Literal, Op, Value};

/// Shape arithmetic works on vectors with an element for each axis, so this is generous.
const MAX_ELEMENTS: usize = 256;

#[derive(Default)]
pub(super) struct Folder {
    known: FxHashMap<Value, Literal>,
    /// How many nodes have been tried. Nothing is until a value is asked for.
    visited: usize,
}

impl Folder {
    pub(super) fn value(&mut self, function: &Function, value: Value) -> Option<Literal> {
        for node in &function.nodes()[self.visited..] {
            let is_small = node.results.iter().all(|&result| function.ty(result).count() <= MAX_ELEMENTS);
            // A loop may never end, and a window may be vast even if its operands are not.
            let is_cheap = !node.op.is_control_flow()
                && !matches!(
                    node.op,
                    Op::ReduceWindow { .. } | Op::SelectAndScatter { .. } | Op::Convolution(_)
                )
                && node.op.computations().iter().all(|nested| nested.depth() == 0);
            let operands = node.operands.iter().map(|operand| self.known.get(operand).cloned());
            if is_small
                && is_cheap
                && let Some(operands) = operands.collect::<Option<Vec<_>>>()
                && let Ok(results) =
                    wootz_interpret::evaluate_op(&node.op, &operands, &function.types(&node.results))
            {
                self.known.extend(node.results.iter().copied().zip(results));
            }
        }
        self.visited = function.nodes().len();
        self.known.get(&value).cloned()
    }
}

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
