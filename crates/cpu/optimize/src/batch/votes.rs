//! Batches a loop whose rows are independent only by an agreement that cannot be proved, and checks it as they run.
//!
//! Solver libraries write such loops. Each row has a flag, and changes only while that is set; the loop goes on while
//! any row's own test holds; and rare work is done for all rows if any of them asks for it.
//!
//! ```text
//! while any(p(x)):                            while any(p(x)) and any(asks(x)): the plain trip
//!     y = g(x) if any(asks(x)) else h(x)  →   batch: while any(flag):
//!     x = select(flag, y, x)                      doubt |= flag & (asks(x) | !p(x))
//!     flag &= q(y)                                x = select(flag, h(x), x); flag &= q(h(x))
//!                                             if any(doubt): the plain loop, from where it was
//! ```
//!
//! With no doubt, each row has had the trips that the plain loop gives it, and nobody has asked.

use rustc_hash::FxHashSet;
use wootz_ir::analysis::{Flagged, Loop, reduction_by};
use wootz_ir::{
    BinaryOp, Builder, Computation, ElementType, Function, Node, Op, Result, Tensor, Value, repeat,
};

use super::Batcher;
use super::edit::standing_for;
use super::shape::CYCLES_FOR_EACH_COPIED;
use crate::search::any_node;
use crate::simplify;

impl Batcher<'_> {
    /// What to put in place of the loop `node`, if it can be a batch for as long as its rows agree.
    pub(super) fn by_agreement(
        &mut self,
        function: &Function,
        node: &Node,
        is_in_loop: bool,
    ) -> Result<Option<Computation>> {
        let Op::While { condition, body } = &node.op else { return Ok(None) };
        let Some(flagged) = Flagged::of(function, node) else { return Ok(None) };
        // A row that goes on under a wrong belief might never end.
        let is_endless = |function: &Function, node: &Node| {
            Loop::of(function, &node.op, node.operands.iter().copied())
                .is_some_and(|known| known.trips().is_none())
        };
        if is_endless(function, node) || any_node(body, is_endless) || self.axes.needs_the_host(&node.op) {
            return Ok(None);
        }
        // An inner loop of a solver often has one trip or none, and a batch copies its state however few there are.
        let state: usize = node.results.iter().map(|&result| function.ty(result).count()).sum();
        if is_in_loop && self.estimates.scalar_cycles(body) < CYCLES_FOR_EACH_COPIED * state as f64 {
            return Ok(None);
        }
        let votes = votes(body, &flagged);
        let agreeing = standing_for(function, node, |builder, operands| {
            let (mut last, doubts) =
                Agreeing { condition, body, flagged: &flagged, votes: &votes }.run(operands)?;
            // A row that has stopped goes on asking.
            let doubts = asks(body, &votes, &[&last, &operands[last.len()..]].concat())?
                .into_iter()
                .fold(doubts, |a, b| a | b);
            let is_right = !doubts.any(&[0]);
            for (slot, (last, &old)) in last.iter_mut().zip(operands).enumerate() {
                *last = if flagged.counters.contains(&slot) { old } else { is_right.select(*last, old) };
            }
            builder.status().map(|()| [vec![is_right], last].concat())
        })?;
        let agreeing = self.batched(&simplify::run(&agreeing, self.options)?, true)?;
        if agreeing.nodes().iter().any(|node| matches!(node.op, Op::While { .. })) {
            return Ok(None);
        }

        let plain = Op::While { condition: condition.clone(), body: self.function(body, true)? };
        let replacement = standing_for(function, node, |builder, operands| {
            let (state, invariants) = operands.split_at(node.results.len());
            let state = [&[builder.zero(ElementType::Bool)], state].concat();
            // The plain loop comes before the batch and after it, and is compiled once.
            let last = repeat(
                builder.range(ElementType::I32, 2),
                &state,
                invariants,
                |round, state, invariants| {
                    let (builder, is_done) = (round.builder(), state[0]);
                    let operands = [&state[1..], invariants, &[round.eq(1), is_done]].concat();
                    let mut state =
                        builder.apply_many(while_asking(&plain, body, &votes, &operands)?, &operands)?;
                    state.extend(invariants);
                    let skip = Builder::function("skip", &function.types(&node.operands), |builder, x| {
                        [&[builder.zero(ElementType::Bool)], &x[..node.results.len()]].concat()
                    })?;
                    builder.apply_many(
                        Op::Case { branches: vec![agreeing, skip] },
                        &[vec![round], state].concat(),
                    )
                },
            )?;
            Ok(last[1..].to_vec())
        });
        replacement.map(Some)
    }
}

/// An `any` over the rows, in the body itself.
struct Vote {
    result: Value,
    asks: Value,
}

/// Those that only look at what the trip starts with, and so stay the same for a row that has stopped.
fn votes(body: &Function, flagged: &Flagged) -> Vec<Vote> {
    let mut moving = FxHashSet::from_iter(flagged.counters.iter().map(|&slot| body.parameters()[slot]));
    let mut votes = Vec::new();
    for node in body.nodes() {
        let is_moving =
            node.op.is_control_flow() || node.operands.iter().any(|operand| moving.contains(operand));
        if let [result] = node.results[..]
            && !is_moving
            && reduction_by(body, result, BinaryOp::Or).is_some()
            && body.ty(result).rank() == 0
            && body.ty(node.operands[0]) == body.ty(body.parameters()[flagged.flag])
        {
            votes.push(Vote { result, asks: node.operands[0] });
            moving.insert(result);
        } else if is_moving {
            moving.extend(&node.results);
        }
    }
    votes
}

/// Some values of a function that has no effects.
fn values_of<'b>(function: &Function, wanted: &[Value], arguments: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
    let builder = arguments[0].builder();
    function.replay_for(wanted, arguments.iter().copied(), |node, operands| {
        builder.set_location(node.location.clone());
        builder.apply_many(node.op.clone(), operands)
    })
}

fn asks<'b>(body: &Function, votes: &[Vote], arguments: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
    values_of(body, &Vec::from_iter(votes.iter().map(|vote| vote.asks)), arguments)
}

/// The loop `plain` with two more operands: whether it goes on when nobody asks, and whether it has nothing left to do.
fn while_asking(plain: &Op, voting: &Function, votes: &[Vote], operands: &[Tensor]) -> Result<Op> {
    let (types, count) = (Vec::from_iter(operands.iter().map(|operand| operand.ty())), operands.len() - 2);
    let mut is_condition = true;
    plain.map_computations(|function| {
        Builder::try_function(function.name(), &types, |builder, x| {
            let results = builder.expand(function, &x[..count])?;
            if !std::mem::take(&mut is_condition) {
                return Ok(results);
            }
            let is_wanted = asks(voting, votes, &x[..count])?
                .into_iter()
                .fold(x[count], |any, asks| any | asks.any(&[0]));
            Ok(vec![results[0] & is_wanted & !x[count + 1]])
        })
    })
}

/// A loop that goes by its flags, and in which nobody asks.
struct Agreeing<'l> {
    condition: &'l Computation,
    body: &'l Computation,
    flagged: &'l Flagged,
    votes: &'l [Vote],
}

impl Agreeing<'_> {
    /// The last state, and the rows that have cause for doubt.
    fn run<'b>(&self, operands: &[Tensor<'b>]) -> Result<(Vec<Tensor<'b>>, Tensor<'b>)> {
        let (builder, flag) = (operands[0].builder(), self.flagged.flag);
        let operands = [&[operands[flag].full_like(0.0)], operands].concat();
        let types = Vec::from_iter(operands.iter().map(|operand| operand.ty()));
        let condition = Builder::try_function(self.condition.name(), &types, |builder, x| {
            self.condition.replay(x[1..].iter().copied(), |node, operands| {
                let is_test = node.results.contains(&self.flagged.any);
                if is_test {
                    Ok(vec![x[1 + flag].any(&[0])])
                } else {
                    builder.apply_many(node.op.clone(), operands)
                }
            })
        })?;
        let body = Builder::try_function(self.body.name(), &types, |_, x| {
            let (mut next, doubts) = self.trip(&x[1..])?;
            let doubts = x[1 + flag].select(x[0] | doubts, x[0]);
            next[flag] = next[flag] & !doubts;
            Ok([vec![doubts], next].concat())
        })?;
        let mut last = builder.apply_many(Op::While { condition, body }, &operands)?;
        let doubts = last.remove(0);
        Ok((last, doubts))
    }

    fn trip<'b>(&self, arguments: &[Tensor<'b>]) -> Result<(Vec<Tensor<'b>>, Tensor<'b>)> {
        let (builder, mut doubts) =
            (arguments[0].builder(), !values_of(self.condition, &[self.flagged.test], arguments)?[0]);
        let next = self.body.replay(arguments.iter().copied(), |node, operands| {
            builder.set_location(node.location.clone());
            if self.votes.iter().any(|vote| node.results.contains(&vote.result)) {
                doubts = doubts | operands[0];
                return Ok(vec![builder.zero(ElementType::Bool)]);
            }
            match (&node.op, Flagged::of(self.body, node)) {
                (Op::While { condition, body }, Some(flagged))
                    if operands[flagged.flag].ty() == doubts.ty() =>
                {
                    let (last, inner) =
                        Agreeing { condition, body, flagged: &flagged, votes: &[] }.run(operands)?;
                    doubts = doubts | inner;
                    Ok(last)
                }
                (op, _) => builder.apply_many(op.clone(), operands),
            }
        })?;
        Ok((next, doubts))
    }
}
