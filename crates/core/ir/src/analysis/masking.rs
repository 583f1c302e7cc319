//! Recognises a loop that goes on while any of its elements does, and leaves the others as they are.
//!
//! ```text
//! while any(p(x)):
//!     x = select(p(x), f(x), x)
//! ```
//!
//! An element that has stopped stays stopped, so some of the elements may be run alone, and stop when they have.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Loop;
use super::idle::Idle;
use crate::{BinaryOp, Definition, Function, Node, Op, Value};

pub struct Masking {
    /// The position in the condition of the `any`.
    pub any: usize,
    /// For each part of the state, its next value in the elements that go on.
    pub next: Vec<Value>,
    /// The parts that go on changing in the others. `p` does not depend on them, but their last values depend on
    /// which elements run together.
    pub unmasked: Vec<usize>,
}

impl Masking {
    pub fn of(condition: &Function, body: &Function) -> Option<Self> {
        let verdicts = conjuncts(condition, condition.results()[0]);
        let any = verdicts.iter().find_map(|&verdict| reduction_by(condition, verdict, BinaryOp::Or))?;
        if condition.has_effects() || condition.use_counts()[condition.nodes()[any].results[0].index()] > 1 {
            return None;
        }
        let mut numbering = FxHashMap::default();
        let [tested, computed] = [condition, body].map(|function| numbers(function, &mut numbering));
        let predicate = condition.nodes()[any].operands[0];
        let required =
            FxHashSet::from_iter(conjuncts(condition, predicate).iter().map(|part| tested[part.index()]));

        let is_false = |parts: &[Value]| {
            required.iter().all(|&number| parts.iter().any(|part| computed[part.index()] == number))
        };
        let idle = Idle { function: body, is_false: &is_false };
        let mut masking = Self { any, next: body.results().to_vec(), unmasked: Vec::new() };
        for (slot, (&old, &new)) in body.parameters().iter().zip(body.results()).enumerate() {
            let select = body.producer(new).filter(|node| node.op == Op::Select && node.operands[2] == old);
            let mask =
                select.map_or(Vec::new(), |select| conjuncts(body, behind_views(body, select.operands[0])));
            let mask = FxHashSet::from_iter(mask.iter().map(|part| computed[part.index()]));
            match select {
                Some(select) if mask == required => masking.next[slot] = select.operands[1],
                _ if idle.keeps(new, old) => {}
                _ => masking.unmasked.push(slot),
            }
        }
        let moving = masking.unmasked.iter().map(|&slot| condition.parameters()[slot]);
        (!depends(condition, predicate, moving.collect())).then_some(masking)
    }
}

/// A loop that goes on while any row passes a test, and changes only the rows whose flag is set.
///
/// ```text
/// while any(p(x)) and i < n:
///     x = select(flag, f(x), x); flag &= q(x); i += 1
/// ```
pub struct Flagged {
    /// In the condition: `p(x)`, and whether any holds.
    pub test: Value,
    pub any: Value,
    /// Parts of the state. Nothing needs the last values of the counters.
    pub flag: usize,
    pub counters: Vec<usize>,
}

impl Flagged {
    pub fn of(function: &Function, node: &Node) -> Option<Self> {
        let known =
            Loop::of(function, &node.op, node.operands.iter().copied()).filter(|_| !node.op.has_effects())?;
        let Loop { condition, body, .. } = known;
        let verdicts = conjuncts(condition, condition.results()[0]);
        let any =
            verdicts.into_iter().find(|&verdict| reduction_by(condition, verdict, BinaryOp::Or).is_some())?;
        let test = condition.producer(any)?.operands[0];
        if condition.ty(test).rank() != 1 || condition.use_counts()[any.index()] > 1 {
            return None;
        }
        let slots = || body.parameters().iter().copied().zip(body.results().iter().copied()).enumerate();
        let is_flag = |&(_, (old, new)): &(usize, _)| {
            body.ty(old) == condition.ty(test) && conjuncts(body, new).contains(&old)
        };
        let (flag, (mask, _)) = slots().find(is_flag)?;
        let (idle, uses) =
            (Idle { function: body, is_false: &|parts| parts.contains(&mask) }, function.use_counts());
        let counters = Vec::from_iter(
            slots().filter(|&(slot, (old, new))| slot != flag && !idle.keeps(new, old)).map(|(slot, _)| slot),
        );
        let is_counter = |&slot: &usize| {
            known.step(slot).is_some()
                && body.ty(body.results()[slot]).rank() == 0
                && uses[node.results[slot].index()] == 0
        };
        counters.iter().all(is_counter).then_some(Self { test, any, flag, counters })
    }
}

/// The position of the node that makes `value`, if that is a reduction of booleans by `op` from its identity.
pub fn reduction_by(function: &Function, value: Value, op: BinaryOp) -> Option<usize> {
    let Definition::Result { node, .. } = function.definition(value) else { return None };
    let (Op::Reduce { combiner, .. }, &[_, initial]) =
        (&function.nodes()[node].op, &function.nodes()[node].operands[..])
    else {
        return None;
    };
    let is_identity = super::constant(function, initial)?.min == i128::from(op == BinaryOp::And);
    (is_identity && combiner.as_binary() == Some(op)).then_some(node)
}

/// The booleans that must all hold if `value` does.
pub(super) fn conjuncts(function: &Function, value: Value) -> Vec<Value> {
    let (mut pending, mut seen, mut found) = (vec![value], FxHashSet::default(), Vec::new());
    while let Some(value) = pending.pop() {
        match function.producer(value) {
            _ if !seen.insert(value) => {}
            Some(node) if node.op == Op::Binary(BinaryOp::And) => pending.extend(&node.operands),
            _ => found.push(value),
        }
    }
    found
}

pub(super) fn behind_views(function: &Function, mut value: Value) -> Value {
    while let Some(node) = function.producer(value)
        && matches!(node.op, Op::Broadcast { .. } | Op::Reshape { .. })
    {
        value = node.operands[0];
    }
    value
}

type Numbering<'f> = FxHashMap<(&'f Op, SmallVec<[usize; 4]>, usize), usize>;

/// A number for each value. Values that are computed alike from the parameters get the same, in any function.
fn numbers<'f>(function: &'f Function, numbering: &mut Numbering<'f>) -> Vec<usize> {
    let mut numbers = vec![0; function.value_count()];
    function.parameters().iter().enumerate().for_each(|(slot, parameter)| numbers[parameter.index()] = slot);
    for node in function.nodes() {
        for (index, result) in node.results.iter().enumerate() {
            let fresh = function.parameters().len() + numbering.len();
            let operands = node.operands.iter().map(|operand| numbers[operand.index()]).collect();
            numbers[result.index()] = *numbering.entry((&node.op, operands, index)).or_insert(fresh);
        }
    }
    numbers
}

fn depends(function: &Function, value: Value, mut sources: FxHashSet<Value>) -> bool {
    for node in function.nodes() {
        if node.operands.iter().any(|operand| sources.contains(operand)) {
            sources.extend(&node.results);
        }
    }
    sources.contains(&value)
}
