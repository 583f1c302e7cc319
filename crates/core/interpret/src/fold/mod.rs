//! Constant folding: computing values at compile time, within a budget.
//!
//! Every node that is folded goes through [`Budget::evaluate`]. A [`Folder`] finds the nodes that a value needs.

mod budget;
mod simulation;

use rustc_hash::FxHashMap;
use wootz_ir::{Function, Literal, Node, Op, Value};

pub use self::budget::Budget;
use self::simulation::Simulation;
pub use self::simulation::most_trips;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effort {
    /// The value is welcome if it is cheap.
    Little,
    /// Compilation cannot go on without it, so control flow is followed too.
    Full,
}

impl Effort {
    /// For each node.
    fn budget(self) -> Budget {
        match self {
            // Shape arithmetic works on vectors with an element for each axis, so this is generous.
            Self::Little => Budget { elements: 1 << 10, work: 1 << 20 },
            Self::Full => Budget { elements: 1 << 24, work: 1 << 30 },
        }
    }

    fn follows(self, function: &Function, node: &Node) -> bool {
        if node.op.is_control_flow() { self == Self::Full } else { self.budget().admits(function, node) }
    }
}

/// Computes the values of one function as they are asked for. The function may grow between questions.
#[derive(Default)]
pub struct Folder {
    known: FxHashMap<Value, Literal>,
    /// The greatest effort that has failed.
    unknown: FxHashMap<Value, Effort>,
}

impl Folder {
    pub fn value(&mut self, function: &Function, wanted: Value, effort: Effort) -> Option<Literal> {
        let mut pending = vec![wanted];
        while let Some(&value) = pending.last() {
            if self.is_settled(value, effort) {
                pending.pop();
                continue;
            }
            match function.producer(value) {
                Some(Node { op: Op::Constant(literal), .. }) => {
                    drop(self.known.insert(value, literal.clone()))
                }
                Some(node) if effort.follows(function, node) => match self.next_operand(node, effort) {
                    Some(operand) => pending.push(operand),
                    None => self.settle(function, node, effort),
                },
                _ => drop(self.unknown.insert(value, effort)),
            }
        }
        self.known.get(&wanted).cloned()
    }

    fn is_settled(&self, value: Value, effort: Effort) -> bool {
        self.known.contains_key(&value) || self.unknown.get(&value).is_some_and(|&tried| tried >= effort)
    }

    /// Control flow can give some results without all its operands. Anything else stops at the first unknown.
    fn next_operand(&self, node: &Node, effort: Effort) -> Option<Value> {
        let mut not_known = node.operands.iter().copied().filter(|operand| !self.known.contains_key(operand));
        let is_open = |operand: &Value| !self.is_settled(*operand, effort);
        if node.op.is_control_flow() { not_known.find(is_open) } else { not_known.next().filter(is_open) }
    }

    fn settle(&mut self, function: &Function, node: &Node, effort: Effort) {
        let operands = node.operands.iter().map(|operand| self.known.get(operand).cloned()).collect();
        let results = Simulation::default().node(function, node, operands, effort.budget());
        for (&result, literal) in node.results.iter().zip(results) {
            match literal {
                Some(literal) => drop(self.known.insert(result, literal)),
                None => drop(self.unknown.insert(result, effort)),
            }
        }
    }
}
