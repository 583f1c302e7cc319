//! Finds the operands of a product that are cheap to make from something smaller: those that are converted,
//! dequantised or padded. The product makes them a window at a time, so that they are never whole in memory.

use std::collections::BTreeSet;

use wootz_ir::{Definition, Dims, Op, Value, inverse};
use wootz_vir::Cycles;

use super::{Lowered, Lowering};

/// An operand is computed again for each block of the other, so a dearer formula is better stored.
const MOST_CYCLES: Cycles = 24.0;
/// How far back from an operand its sources are looked for.
const MOST_STEPS: usize = 64;

impl Lowered<'_> {
    /// The smallest values that `value` is cheap to make from, and whether that is worth not storing it.
    pub(super) fn narrow_sources(&self, value: Value) -> (Vec<Value>, bool) {
        let bytes = |values: &BTreeSet<Value>| {
            values.iter().map(|&value| self.function.ty(value).bytes()).fold(0, usize::saturating_add)
        };
        let (mut sources, mut cycles) = (BTreeSet::from([value]), 0.0);
        let (whole, mut best) = (bytes(&sources), sources.clone());
        for _ in 0..MOST_STEPS {
            // Users come first, so that a value that several of them share is passed once.
            let Some((latest, (operands, cost))) =
                sources.iter().rev().find_map(|&x| Some((x, self.made_of(x)?)))
            else {
                break;
            };
            cycles += cost;
            if cycles > MOST_CYCLES {
                break;
            }
            sources.remove(&latest);
            sources.extend(operands);
            // What costs nothing is passed even if it is no larger, for it would be stored as a mere copy.
            if bytes(&sources) < bytes(&best)
                || cost == 0.0 && best.contains(&latest) && bytes(&sources) == bytes(&best)
            {
                best.clone_from(&sources);
            }
        }
        let saved = whole - bytes(&best);
        let pays =
            saved > self.setting.machine.block_bytes() / 2 || saved > 0 && whole > self.setting.cached_bytes;
        (Vec::from_iter(best), pays)
    }

    /// The operands of a value that any reader could compute, and what that would cost.
    fn made_of(&self, value: Value) -> Option<(&[Value], Cycles)> {
        let Definition::Result { node, .. } = self.function.definition(value) else { return None };
        let (op, operands) = (&self.node(node).op, &self.node(node).operands[..]);
        match self.lowering(node) {
            _ if self.setting.is_small(self.function.ty(value)) => None,
            Lowering::View | Lowering::Alias if op.is_view() => Some((operands, 0.0)),
            Lowering::Formula(_) if matches!(op, Op::Bitcast(_)) => Some((operands, 0.0)),
            &Lowering::Formula(cycles) if op.is_elementwise() || matches!(op, Op::Pad(_)) => {
                Some((operands, cycles))
            }
            _ => None,
        }
    }

    /// The axes of `value`, from the one that moves furthest in the memory that it comes from to the nearest.
    pub(super) fn memory_order(&self, mut value: Value) -> Dims {
        let function = self.function;
        // For each axis of the value that the search has reached, which of the first one's it is.
        let mut order: Dims = (0..function.ty(value).rank()).collect();
        let is_whole = |&&operand: &&Value| {
            function.ty(operand).rank() > 0
                && !matches!(function.producer(operand), Some(node) if matches!(node.op, Op::Broadcast { .. }))
        };
        for _ in 0..MOST_STEPS {
            let Some((node, (operands, _))) = function.producer(value).zip(self.made_of(value)) else {
                break;
            };
            match &node.op {
                Op::Transpose { permutation } => {
                    order = inverse(permutation).iter().map(|&axis| order[axis]).collect()
                }
                Op::Reshape { .. } | Op::Broadcast { .. } => break,
                _ => {}
            }
            let Some(&operand) = operands.iter().find(is_whole) else { break };
            value = operand;
        }
        order
    }
}
