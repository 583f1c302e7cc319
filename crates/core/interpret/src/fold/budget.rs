//! What evaluating a node costs, and how much may be spent.

use wootz_ir::{Function, Literal, Node, Op};

use crate::evaluate_op;

/// A node of no more work is always evaluated: it costs about as much to keep.
const TINY_WORK: usize = 64;

#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// The most elements of any operand or result.
    pub elements: usize,
    /// Roughly, the scalar operations that are left.
    pub work: usize,
}

impl Budget {
    /// Whether `node` may be evaluated, if its operands are known.
    pub fn admits(self, function: &Function, node: &Node) -> bool {
        self.price(function, node).is_some()
    }

    /// The results of `node`, if what is left pays for them.
    pub fn evaluate(
        &mut self,
        function: &Function,
        node: &Node,
        operands: &[Literal],
    ) -> Option<Vec<Literal>> {
        self.work -= self.price(function, node)?;
        evaluate_op(&node.op, operands, &function.types(&node.results)).ok()
    }

    fn price(self, function: &Function, node: &Node) -> Option<usize> {
        let largest = node.operands.iter().chain(&node.results).map(|&x| function.ty(x).count()).max()?;
        if largest > self.elements || node.op.has_effects() || node.op.is_control_flow() {
            return None;
        }
        let work = work(function, node, largest)?;
        if work <= TINY_WORK { Some(0) } else { (work <= self.work).then_some(work) }
    }
}

/// `None` if nothing bounds it, as when a combiner holds a loop.
fn work(function: &Function, node: &Node, largest: usize) -> Option<usize> {
    let operand = |index: usize| function.ty(node.operands[index]);
    let longest_axis = || operand(0).dims.iter().copied().fold(1, usize::max);
    let result = function.ty(*node.results.first()?).count();
    let (elements, each) = match &node.op {
        Op::Reshape { .. } => (1, 1),
        Op::Slice(_) | Op::DynamicSlice { .. } | Op::Gather { .. } => (result, 1),
        Op::Dot { axes, .. } => {
            (result, axes.lhs_contracted.iter().map(|&axis| operand(0).dims[axis]).product())
        }
        Op::Convolution(_) => (result, operand(1).count()),
        // A window may be vast even if its operands are not.
        Op::ReduceWindow { window, .. } | Op::SelectAndScatter { window, .. } => {
            (largest, window.iter().map(|axis| axis.size).fold(1, usize::saturating_mul))
        }
        Op::Sort { .. } | Op::TopK { .. } => (largest, 1 + longest_axis().ilog2() as usize),
        op if op.is_linear_algebra() || matches!(op, Op::Fft { .. } | Op::Dft { .. }) => {
            (largest, longest_axis())
        }
        _ => (largest, 1),
    };
    let steps = node.op.computations().into_iter().map(|f| (f.depth() == 0).then(|| 4 * f.nodes().len()));
    Some(elements.saturating_mul(each).saturating_mul(1 + steps.sum::<Option<usize>>()?))
}
