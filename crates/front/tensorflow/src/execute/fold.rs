//! Computes values at compile time, when they are asked for.

use rustc_hash::FxHashMap;
use wootz_ir::{BinaryOp, Function, Literal, Node, Op};

use super::{Id, tape};

/// Shape arithmetic works on vectors with an element for each axis, so this is generous.
const SMALL: usize = 1024;
const LARGE: usize = 1 << 24;
/// How many nodes may be visited in following one loop.
const FUEL: usize = 20_000_000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Effort {
    /// The value is welcome if it is cheap.
    Little,
    /// Compilation cannot go on without it.
    Full,
}

#[derive(Default)]
pub(super) struct Folder {
    known: FxHashMap<Id, Literal>,
    /// The greatest effort that has failed.
    unknown: FxHashMap<Id, Effort>,
}

impl Folder {
    pub(super) fn value(&mut self, tape: &Function, wanted: Id, effort: Effort) -> Option<Literal> {
        let mut pending = vec![wanted];
        while let Some(&value) = pending.last() {
            let is_settled = |folder: &Self, value: &Id| {
                folder.known.contains_key(value)
                    || folder.unknown.get(value).is_some_and(|&tried| tried >= effort)
            };
            if is_settled(self, &value) {
                pending.pop();
                continue;
            }
            if let Some(literal) = tape::constant(tape, value) {
                self.known.insert(value, literal.clone());
                continue;
            }
            let limit = if effort == Effort::Full { LARGE } else { SMALL };
            let follows = |node: &&Node| {
                if node.op.is_control_flow() { effort == Effort::Full } else { is_cheap(tape, node, limit) }
            };
            let Some(node) = tape.producer(value).filter(follows) else {
                self.unknown.insert(value, effort);
                continue;
            };
            // Control flow can give some results without all its operands. Anything else stops at the first unknown.
            let is_partial = node.op.is_control_flow();
            let is_open = |operand: &&Id| {
                if is_partial { !is_settled(self, operand) } else { !self.known.contains_key(operand) }
            };
            if let Some(operand) =
                node.operands.iter().find(is_open).filter(|operand| !is_settled(self, operand))
            {
                pending.push(*operand);
                continue;
            }
            let operands = node.operands.iter().map(|operand| self.known.get(operand).cloned()).collect();
            for (&result, literal) in
                node.results.iter().zip(Simulation::default().node(tape, node, operands))
            {
                match literal {
                    Some(literal) => drop(self.known.insert(result, literal)),
                    None => drop(self.unknown.insert(result, effort)),
                }
            }
        }
        self.known.get(&wanted).cloned()
    }
}

/// A window may be vast even if its operands are not, and a combiner may hold a loop.
fn is_cheap(function: &Function, node: &Node, limit: usize) -> bool {
    node.operands.iter().chain(&node.results).all(|&value| function.ty(value).count() <= limit)
        && !matches!(node.op, Op::ReduceWindow { .. } | Op::SelectAndScatter { .. } | Op::Convolution(_))
        && !node.op.has_effects()
        && node.op.computations().iter().all(|nested| nested.depth() == 0)
}

/// The most times that a loop's body can run, if that follows from the operands that are known.
pub(super) fn most_trips(
    condition: &Function,
    body: &Function,
    operands: Vec<Option<Literal>>,
) -> Option<usize> {
    Simulation::default().repeat(condition, body, operands).map(|end| end.trips)
}

/// Runs the part of some IR that depends only on known values.
#[derive(Default)]
struct Simulation {
    visited: usize,
}

struct LoopEnd {
    trips: usize,
    /// Absent if the loop may have ended sooner.
    state: Option<Vec<Option<Literal>>>,
}

impl Simulation {
    fn node(
        &mut self,
        function: &Function,
        node: &Node,
        operands: Vec<Option<Literal>>,
    ) -> Vec<Option<Literal>> {
        let results = match &node.op {
            Op::While { condition, body } => self.repeat(condition, body, operands).and_then(|end| end.state),
            Op::Call(callee) => Some(self.results(callee, &operands)),
            Op::Case { branches } => {
                operands[0].as_ref().and_then(|index| index.integer_at(0)).map(|index| {
                    let branch = usize::try_from(index).unwrap_or(usize::MAX).min(branches.len() - 1);
                    self.results(&branches[branch], &operands[1..])
                })
            }
            op => operands.into_iter().collect::<Option<Vec<_>>>().and_then(|operands| {
                let results = wootz_interpret::evaluate_op(op, &operands, &function.types(&node.results));
                Some(results.ok()?.into_iter().map(Some).collect())
            }),
        };
        let mut results = results.unwrap_or_default();
        results.resize(node.results.len(), None);
        results
    }

    /// What is known of every value of a function.
    fn values(&mut self, function: &Function, arguments: &[Option<Literal>]) -> Vec<Option<Literal>> {
        /// An evaluation costs about as much as this many visits.
        const EVALUATION: usize = 10;
        const TINY: usize = 32;
        let mut values = vec![None; function.value_count()];
        for (parameter, argument) in function.parameters().iter().zip(arguments) {
            values[parameter.index()].clone_from(argument);
        }
        self.visited += 1 + function.nodes().len();
        for node in function.nodes() {
            let is_ready = || node.operands.iter().all(|operand| values[operand.index()].is_some());
            if self.visited < FUEL
                && (node.op.is_control_flow() || is_ready() && is_cheap(function, node, TINY))
            {
                self.visited += EVALUATION;
                let operands = node.operands.iter().map(|operand| values[operand.index()].clone()).collect();
                for (result, literal) in node.results.iter().zip(self.node(function, node, operands)) {
                    values[result.index()] = literal;
                }
            }
        }
        values
    }

    fn results(&mut self, function: &Function, arguments: &[Option<Literal>]) -> Vec<Option<Literal>> {
        let values = self.values(function, arguments);
        function.results().iter().map(|result| values[result.index()].clone()).collect()
    }

    fn repeat(
        &mut self,
        condition: &Function,
        body: &Function,
        mut state: Vec<Option<Literal>>,
    ) -> Option<LoopEnd> {
        let terms = conjuncts(condition);
        let (mut trips, mut is_exact) = (0, true);
        while self.visited < FUEL {
            let values = self.values(condition, &state);
            let holds = Vec::from_iter(terms.iter().filter_map(|term| values[term.index()].as_ref()));
            if holds.iter().any(|holds| holds.bits_at(0) == 0) {
                return Some(LoopEnd { trips, state: is_exact.then_some(state) });
            }
            is_exact &= holds.len() == terms.len();
            let next = self.results(body, &state);
            if holds.is_empty() || state.starts_with(&next) {
                break;
            }
            state.splice(..next.len(), next);
            trips += 1;
        }
        None
    }
}

/// The values that must all be true for a condition to hold.
fn conjuncts(condition: &Function) -> Vec<Id> {
    let (mut terms, mut pending) = (Vec::new(), condition.results().to_vec());
    while let Some(value) = pending.pop() {
        match condition.producer(value) {
            Some(node) if node.op == Op::Binary(BinaryOp::And) && terms.len() < SMALL => {
                pending.extend(&node.operands)
            }
            _ => terms.push(value),
        }
    }
    terms
}
