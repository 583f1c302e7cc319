//! Moves a loop's sums over its rows to a second loop, so that the first keeps its rows apart.
//!
//! The gradient of a parameter that all rows share is such a sum.
//!
//! ```text
//! for t:                                      for t:
//!     x = f(x)                          →         x = f(x); saved[t] = g(x)
//!     total += sum(g(x))                      for t: total += sum(saved[t])
//! ```

use rustc_hash::{FxHashMap, FxHashSet};
use wootz_ir::analysis::{Loop, RowAxes};
use wootz_ir::{Builder, Computation, ElementType, Function, Node, Op, Result, Tensor, Value, repeat};

use super::{copy, region};
use crate::Options;

/// What is saved may take so many times the memory of the loop's operands and of the caches together.
const MOST_GROWTH: usize = 8;

pub(super) struct Fission {
    trips: usize,
    /// The parts of the state that the second loop has: its own, and the counters, which both have.
    own: Vec<usize>,
    counters: Vec<usize>,
    /// The positions in the body of the nodes that each loop runs.
    early: Vec<usize>,
    late: Vec<usize>,
    saved: Vec<Value>,
}

impl Fission {
    /// `None` unless the first loop would have independent rows, which `node` has not.
    pub fn of(
        function: &Function,
        node: &Node,
        axes: &mut RowAxes,
        options: &Options,
    ) -> Result<Option<Self>> {
        let Some(known) = Loop::of(function, &node.op, node.operands.iter().copied()) else {
            return Ok(None);
        };
        let Some(trips) = known.trip_count().filter(|_| !node.op.has_effects()) else { return Ok(None) };
        if region::has_large_products(function, node, options)
            || region::best_axis(function, node, axes, options).is_some()
        {
            return Ok(None);
        }
        let sizes = node.results.iter().flat_map(|&result| function.ty(result).dims.iter().copied());
        let mut sizes = Vec::from_iter(sizes.filter(|&size| size >= 2 * options.lanes()));
        sizes.sort_unstable_by(|a, b| b.cmp(a));
        sizes.dedup();
        for rows in sizes {
            let Some(fission) = Self::summing(&known, rows, trips as usize) else { continue };
            let bytes = |function: &Function, values: &[Value]| {
                values.iter().map(|&x| function.ty(x).bytes()).fold(0, usize::saturating_add)
            };
            let allowed = bytes(function, &node.operands).saturating_add(options.machine.cached_bytes());
            if bytes(known.body, &fission.saved).saturating_mul(fission.trips) / MOST_GROWTH > allowed {
                continue;
            }
            let trial = Builder::try_function("trial", &function.types(&node.operands), |builder, x| {
                fission.apply(builder, &node.op, x)
            })?;
            let first = trial
                .nodes()
                .iter()
                .find(|node| matches!(node.op, Op::While { .. }))
                .expect("it has two loops");
            if region::best_axis(&trial, first, axes, options).is_some_and(|axis| {
                axis.extent == rows && axis.results[1..=fission.saved.len()].iter().any(Option::is_some)
            }) {
                return Ok(Some(fission));
            }
        }
        Ok(None)
    }

    /// Puts off the sums over any axis of so many `rows`, and all that follows from them.
    fn summing(known: &Loop, rows: usize, trips: usize) -> Option<Self> {
        let (body, states) = (known.body, known.body.results().len());
        let sums_rows = |node: &Node| match &node.op {
            Op::Reduce { axes, .. } => axes.iter().any(|&axis| body.ty(node.operands[0]).dims[axis] == rows),
            Op::Dot { axes, .. } => {
                axes.lhs_contracted.iter().any(|&axis| body.ty(node.operands[0]).dims[axis] == rows)
            }
            _ => false,
        };
        let sums =
            body.nodes().iter().filter(|node| sums_rows(node)).flat_map(|node| node.results.iter().copied());
        let (mut put_off, mut own) = (FxHashSet::from_iter(sums), Vec::new());
        loop {
            spread(body, &mut put_off);
            let reached = Vec::from_iter((0..states).filter(|&slot| put_off.contains(&body.results()[slot])));
            if reached == own {
                break;
            }
            put_off.extend(reached.iter().map(|&slot| body.parameters()[slot]));
            own = reached;
        }
        let tests = known.condition.use_counts();
        let is_tested = |&slot: &usize| tests[known.condition.parameters()[slot].index()] > 0;
        if own.is_empty() || own.iter().any(is_tested) {
            return None;
        }

        // The second loop makes again what needs only counters and invariants, and any view.
        let counters =
            Vec::from_iter((0..states).filter(|slot| known.step(*slot).is_some() && !own.contains(slot)));
        let moving = (0..states).filter(|slot| !counters.contains(slot));
        let mut varying = FxHashSet::from_iter(moving.map(|slot| body.parameters()[slot]));
        spread(body, &mut varying);
        let mut wanted = FxHashSet::from_iter(own.iter().chain(&counters).map(|&slot| body.results()[slot]));
        let (mut early, mut late) = (Vec::new(), Vec::new());
        for (position, node) in body.nodes().iter().enumerate().rev() {
            let has = |values: &FxHashSet<Value>| node.results.iter().any(|result| values.contains(result));
            if has(&wanted) && (has(&put_off) || !has(&varying) || node.op.is_view()) {
                node.results.iter().for_each(|result| _ = wanted.remove(result));
                wanted.extend(&node.operands);
                late.insert(0, position);
            }
            if !has(&put_off) {
                early.insert(0, position);
            }
        }
        let saved = body
            .values()
            .filter(|value| wanted.contains(value) && varying.contains(value) && !put_off.contains(value));
        Some(Self { trips, saved: saved.collect(), own, counters, early, late })
    }

    /// Builds the two loops in place of `op`, and gives its results.
    pub fn apply<'b>(
        &self,
        builder: &'b Builder,
        op: &Op,
        operands: &[Tensor<'b>],
    ) -> Result<Vec<Tensor<'b>>> {
        let Op::While { condition, body } = op else { unreachable!("only a loop is split") };
        let blank = |&value: &Value| {
            builder.zero(body.ty(value).element).splat(&[&[self.trips], &body.ty(value).dims[..]].concat())
        };
        let added =
            Vec::from_iter([builder.zero(ElementType::I64)].into_iter().chain(self.saved.iter().map(blank)));
        let types = Vec::from_iter(added.iter().chain(operands).map(|operand| operand.ty()));
        let condition = Builder::try_function(condition.name(), &types, |builder, x| {
            builder.expand(condition, &x[added.len()..])
        })?;
        let saving = Builder::try_function(body.name(), &types, |builder, x| {
            let copies = run(
                builder,
                body,
                &self.early,
                body.parameters().iter().copied().zip(x[added.len()..].iter().copied()),
            )?;
            let stacks =
                self.saved.iter().zip(&x[1..]).map(|(value, stack)| stack.write(0, x[0], copies[value]));
            let state = body
                .results()
                .iter()
                .zip(&x[added.len()..])
                .map(|(next, &old)| copies.get(next).copied().unwrap_or(old));
            Ok([x[0] + 1].into_iter().chain(stacks).chain(state).collect())
        })?;
        let mut stacks =
            builder.apply_many(Op::While { condition, body: saving }, &[&added, operands].concat())?;
        let mut results = stacks.split_off(added.len());

        let slots = [&self.own[..], &self.counters].concat();
        let state = Vec::from_iter(slots.iter().map(|&slot| operands[slot]));
        let invariants = [&stacks[1..], &operands[results.len()..]].concat();
        let last = repeat(
            builder.range(ElementType::I64, self.trips),
            &state,
            &invariants,
            |trip, state, invariants| {
                let (stacks, invariants) = invariants.split_at(self.saved.len());
                let parameters = slots
                    .iter()
                    .map(|&slot| body.parameters()[slot])
                    .chain(body.parameters()[body.results().len()..].iter().copied());
                let given = parameters.zip(state.iter().chain(invariants).copied());
                let saved = self.saved.iter().zip(stacks).map(|(&value, stack)| (value, stack.read(0, trip)));
                let copies = run(trip.builder(), body, &self.late, given.chain(saved))?;
                Ok(slots.iter().map(|&slot| copies[&body.results()[slot]]).collect())
            },
        )?;
        self.own.iter().zip(last).for_each(|(&slot, total)| results[slot] = total);
        Ok(results)
    }
}

/// Adds to `values` all that follows from them.
fn spread(function: &Function, values: &mut FxHashSet<Value>) {
    for node in function.nodes() {
        if node.operands.iter().any(|operand| values.contains(operand)) {
            values.extend(&node.results);
        }
    }
}

/// Copies some nodes of a function, given what stands for their operands.
fn run<'b>(
    builder: &'b Builder,
    function: &Computation,
    nodes: &[usize],
    given: impl Iterator<Item = (Value, Tensor<'b>)>,
) -> Result<FxHashMap<Value, Tensor<'b>>> {
    let mut copies = FxHashMap::from_iter(given);
    nodes.iter().try_for_each(|&position| copy(builder, function, position, &mut copies))?;
    Ok(copies)
}
