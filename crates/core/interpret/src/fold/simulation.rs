//! Follows control flow with only some of its operands known.

use wootz_ir::{BinaryOp, Function, Literal, Node, Op, Value};

use super::Budget;

/// How many nodes may be visited in following one loop.
const FUEL: usize = 20_000_000;
/// An evaluation costs about as much as this many visits.
const EVALUATION: usize = 10;
/// For each node inside control flow, which may run millions of times.
const NESTED: Budget = Budget { elements: 32, work: 1 << 14 };
/// A condition is not taken apart into more terms.
const MOST_TERMS: usize = 1024;

/// The most times that a loop's body can run, if that follows from the operands that are known.
pub fn most_trips(condition: &Function, body: &Function, operands: Vec<Option<Literal>>) -> Option<usize> {
    Simulation::default().repeat(condition, body, operands).map(|end| end.trips)
}

/// Runs the part of some IR that depends only on known values.
#[derive(Default)]
pub(super) struct Simulation {
    visited: usize,
}

struct LoopEnd {
    trips: usize,
    /// Absent if the loop may have ended sooner.
    state: Option<Vec<Option<Literal>>>,
}

impl Simulation {
    pub(super) fn node(
        &mut self,
        function: &Function,
        node: &Node,
        operands: Vec<Option<Literal>>,
        mut budget: Budget,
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
            _ => operands.into_iter().collect::<Option<Vec<_>>>().and_then(|operands| {
                Some(budget.evaluate(function, node, &operands)?.into_iter().map(Some).collect())
            }),
        };
        let mut results = results.unwrap_or_default();
        results.resize(node.results.len(), None);
        results
    }

    /// What is known of every value of a function.
    fn values(&mut self, function: &Function, arguments: &[Option<Literal>]) -> Vec<Option<Literal>> {
        let mut values = vec![None; function.value_count()];
        for (parameter, argument) in function.parameters().iter().zip(arguments) {
            values[parameter.index()].clone_from(argument);
        }
        self.visited += 1 + function.nodes().len();
        for node in function.nodes() {
            let is_ready = || node.operands.iter().all(|operand| values[operand.index()].is_some());
            if self.visited < FUEL
                && (node.op.is_control_flow() || is_ready() && NESTED.admits(function, node))
            {
                self.visited += EVALUATION;
                let operands = node.operands.iter().map(|operand| values[operand.index()].clone()).collect();
                for (result, literal) in node.results.iter().zip(self.node(function, node, operands, NESTED))
                {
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
fn conjuncts(condition: &Function) -> Vec<Value> {
    let (mut terms, mut pending) = (Vec::new(), condition.results().to_vec());
    while let Some(value) = pending.pop() {
        match condition.producer(value) {
            Some(node) if node.op == Op::Binary(BinaryOp::And) && terms.len() < MOST_TERMS => {
                pending.extend(&node.operands)
            }
            _ => terms.push(value),
        }
    }
    terms
}
