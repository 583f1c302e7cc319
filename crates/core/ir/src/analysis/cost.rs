//! What ops and functions cost, in cycles, where a simple op on one register takes one.

use rustc_hash::{FxHashMap, FxHashSet};

use super::trip_count;
use crate::{BinaryOp, Computation, ElementType, Function, Node, Op, UnaryOp, Value};

impl UnaryOp {
    pub fn cycles(self) -> f64 {
        use UnaryOp::*;
        match self {
            Abs | Negate | Not | Floor | Ceil | RoundEven => 1.0,
            Sign | IsFinite | RoundAway | Popcount | CountLeadingZeros => 4.0,
            Sqrt | Rsqrt => 8.0,
            _ => 24.0,
        }
    }
}

impl BinaryOp {
    pub fn cycles(self, element: ElementType) -> f64 {
        use BinaryOp::*;
        match self {
            Divide if element.is_float() => 6.0,
            Divide | Remainder | Power | Atan2 => 48.0,
            Maximum | Minimum => 2.0,
            _ => 1.0,
        }
    }
}

impl Op {
    /// `None` unless it is a core element-wise op or a bitcast. `element` is the type of the result.
    pub fn cycles(&self, element: ElementType) -> Option<f64> {
        match *self {
            Op::Unary(op) => Some(op.cycles()),
            Op::Binary(op) => Some(op.cycles(element)),
            Op::Fma | Op::Compare { .. } | Op::Select | Op::Convert(_) => Some(1.0),
            Op::Bitcast(_) => Some(0.0),
            _ => None,
        }
    }
}

/// What a loop whose length is not known is taken to run for.
pub const GUESSED_TRIPS: u64 = 256;

/// Estimates whole functions, and remembers them.
#[derive(Default)]
pub struct Estimates {
    known: FxHashMap<Computation, f64>,
    /// Whether it has met a loop whose trips only a run knows.
    pub has_guessed: bool,
}

impl Estimates {
    /// About how many cycles one call would take if it computed one element at a time.
    pub fn scalar_cycles(&mut self, function: &Computation) -> f64 {
        if let Some(&cycles) = self.known.get(function) {
            return cycles;
        }
        let cycles = function.nodes().iter().map(|node| self.of_node(function, node)).sum();
        *self.known.entry(function.clone()).or_insert(cycles)
    }

    pub fn of_node(&mut self, function: &Function, node: &Node) -> f64 {
        let count = |value: &Value| function.ty(*value).count() as f64;
        match &node.op {
            Op::While { condition, body } => {
                let trips = trip_count(function, node);
                self.has_guessed |= trips.is_none();
                trips.unwrap_or(GUESSED_TRIPS) as f64
                    * (self.scalar_cycles(condition) + self.scalar_cycles(body))
            }
            Op::Case { branches } => {
                branches.iter().map(|branch| self.scalar_cycles(branch)).fold(0.0, f64::max)
            }
            Op::Call(callee) => self.scalar_cycles(callee),
            Op::Batch(batch) => batch.bands() as f64 * self.scalar_cycles(&batch.body),
            Op::Constant(_) => 0.0,
            op if op.is_view() => 0.0,
            Op::DynamicSlice { .. } | Op::Gather { .. } => count(&node.results[0]),
            Op::DynamicUpdateSlice => count(&node.operands[1]),
            Op::Scatter { .. } => count(&node.operands[node.operands.len() - 1]),
            Op::Dot { axes, .. } => {
                let summed =
                    axes.lhs_contracted.iter().map(|&axis| function.ty(node.operands[0]).dims[axis] as f64);
                count(&node.results[0]) * summed.product::<f64>()
            }
            Op::Convolution(convolution) => {
                let features = function.ty(node.operands[1]).dims[convolution.kernel.batch];
                count(&node.results[0]) * count(&node.operands[1]) / features as f64
            }
            Op::Dft { axis, .. } => {
                count(&node.operands[0])
                    * (4.0 + 2.0 * (function.ty(node.operands[0]).dims[*axis] as f64).log2())
            }
            op if op.is_linear_algebra() || matches!(op, Op::Sort { .. } | Op::TopK { .. }) => {
                // Each element meets about as many others as a row has; a small matrix is mostly overhead.
                let side = function.ty(node.operands[0]).dims.last().map_or(1, |&side| side);
                count(&node.operands[0])
                    * if op.is_linear_algebra() { side + 64 } else { side.min(32) } as f64
            }
            op => {
                let each = node.results.first().and_then(|&result| op.cycles(function.ty(result).element));
                each.unwrap_or(1.0) * node.operands.iter().chain(&node.results).map(count).fold(0.0, f64::max)
            }
        }
    }
}

/// The size of the elements that most of the arithmetic of a function, and of those in it, works on.
pub fn commonest_bytes(function: &Computation) -> usize {
    let (mut counts, mut pending, mut seen) = ([0usize; 2], vec![function], FxHashSet::default());
    while let Some(function) = pending.pop() {
        for node in function.nodes() {
            let ty = node.results.first().map(|&result| function.ty(result)).filter(|ty| ty.rank() > 0);
            if let Some(ty) = ty.filter(|ty| node.op.is_elementwise() && ty.element != ElementType::Bool) {
                counts[usize::from(ty.element.bytes() > 4)] += 1;
            }
            pending.extend(node.op.computations().into_iter().filter(|&nested| seen.insert(nested)));
        }
    }
    if counts[1] > counts[0] { 8 } else { 4 }
}
