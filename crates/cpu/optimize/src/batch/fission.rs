//! Moves a loop's sums over its rows to a second loop, so that the first keeps its rows apart.
//!
//! The gradient of a parameter that all rows share is such a sum.
//!
//! ```text
//! for t:                                      for t:
//!     x = f(x)                          →         x = f(x); saved[t] = g(x)
//!     total += sum(g(x))                      for t: total += sum(saved[t])
//! ```

use rustc_hash::FxHashSet;
use wootz_ir::{Computation, ElementType, Function, Node, Op, Result, Value};

use super::serial::stages::{Division, in_turn, saved_bytes};
use super::serial::sweep::{CountedLoop, Sweep};
use super::{Batcher, region};

/// What is saved may take so many times the memory of the loop's operands and of the caches together.
const MOST_GROWTH: usize = 8;

impl Batcher<'_> {
    /// Two loops to stand for `node`, if the first would have independent rows, which `node` has not.
    pub(super) fn split(&mut self, function: &Function, node: &Node) -> Result<Option<Computation>> {
        let options = self.options;
        let sizes = node.results.iter().flat_map(|&result| function.ty(result).dims.iter().copied());
        let sizes = std::collections::BTreeSet::from_iter(sizes.filter(|&size| size >= 2 * options.lanes()));
        if !matches!(node.op, Op::While { .. })
            || sizes.is_empty()
            || region::has_large_products(function, node, options)
            || region::best_axis(function, node, &mut self.axes, options).is_some()
        {
            return Ok(None);
        }
        let Some(counted) = CountedLoop::of(function, node)? else { return Ok(None) };
        let whole = &counted.sweep;
        let operands = node.operands.iter().map(|&operand| function.ty(operand).bytes());
        let allowed = operands.fold(options.machine.cached_bytes(), usize::saturating_add);
        for rows in sizes.into_iter().rev() {
            let stages = summing_later(whole, rows).stages(whole);
            if stages.len() < 2
                || saved_bytes(&stages, whole).saturating_mul(whole.trips) / MOST_GROWTH > allowed
            {
                continue;
            }
            let split = whole.function(|builder, operands| {
                in_turn(&stages, &operands, |number, operands| {
                    stages[number].sweep(whole)?.run(builder.zero(ElementType::I64), operands)
                })
            })?;
            let first = split.nodes().iter().find(|node| matches!(node.op, Op::While { .. }));
            let axis = first.and_then(|first| region::best_axis(&split, first, &mut self.axes, options));
            if axis.is_some_and(|axis| axis.extent == rows) {
                return counted.replacement(function, node, &split).map(Some);
            }
        }
        Ok(None)
    }
}

/// Puts off the sums over any axis of so many `rows`, and all that follows from them.
fn summing_later(whole: &Sweep, rows: usize) -> Division {
    let step = &whole.step;
    let sums_rows = |node: &&Node| {
        let summed = match &node.op {
            Op::Reduce { axes, .. } => axes,
            Op::Dot { axes, .. } => &axes.lhs_contracted,
            _ => return false,
        };
        summed.iter().any(|&axis| step.ty(node.operands[0]).dims[axis] == rows)
    };
    let sums = step.nodes().iter().filter(sums_rows).flat_map(|node| node.results.iter().copied());
    let (put_off, varying) = (following(whole, sums), following(whole, whole.parameters().carried));
    let stage = |value: &Value| usize::from(put_off.contains(value));
    // The second loop makes again what needs nothing that is carried, and any view.
    let of_node = |node: &Node| {
        let result = node.results.first()?;
        (put_off.contains(result) || varying.contains(result) && !node.op.is_view()).then(|| stage(result))
    };
    let (carried, outputs) = step.results().split_at(whole.carried);
    Division {
        nodes: step.nodes().iter().map(of_node).collect(),
        carried: carried.iter().map(stage).collect(),
        outputs: outputs.iter().map(stage).collect(),
        remakes: vec![false; 2],
    }
}

/// `values`, and all that follows from them in the same trip or a later one.
fn following(whole: &Sweep, values: impl IntoIterator<Item = Value>) -> FxHashSet<Value> {
    let (step, mut found, mut count) = (&whole.step, FxHashSet::from_iter(values), None);
    while count.replace(found.len()) != Some(found.len()) {
        for node in step.nodes() {
            if node.operands.iter().any(|operand| found.contains(operand)) {
                found.extend(&node.results);
            }
        }
        for (old, new) in whole.parameters().carried.into_iter().zip(step.results()) {
            if found.contains(new) {
                found.insert(old);
            }
        }
    }
    found
}
