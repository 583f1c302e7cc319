//! Loops.
//!
//! At first nothing is taken to change. The body is run, whatever did change becomes a parameter, and so
//! on until it leaves a state of the form that it took. So constants stay known inside a loop, and a list
//! gets its items' shape from the body. A loop whose shapes change is unrolled if its trips can be counted.

use rustc_hash::{FxHashMap, FxHashSet};
use wootz_interpret::fold;
use wootz_ir::{ElementType, Op, TensorType};

use super::tape::{self, Outlined, Recording};
use super::unify::Difference;
use super::{Executor, Id, List, Value};
use crate::proto::NodeDef;
use crate::{Error, Result};

/// Each trip gets code of its own, and a loop that never ends must be given up soon.
const MAX_UNROLLED_TRIPS: usize = 1000;
/// A bound that rises on more passes than this is taken to rise on every trip.
const MAX_RISES: usize = 3;

pub(crate) struct Loop<'a> {
    pub node: &'a NodeDef,
    /// Whether to go on. Its effects are dropped, so `step` and the caller must repeat them.
    pub test: &'a dyn Fn(&[Value]) -> Result<Id>,
    pub step: &'a dyn Fn(&[Value]) -> Result<Vec<Value>>,
}

/// Which values of each inner loop changed when it last ran. Without these, each level of nesting would
/// multiply the number of passes.
#[derive(Default)]
pub(super) struct Hints {
    depth: usize,
    changing: FxHashMap<*const NodeDef, Vec<usize>>,
}

/// The loop's values, and then the state of every resource.
type LoopState = Vec<Value>;

/// A run of the body, and how the state that it left joins the state that it took.
struct Trip {
    body: Recording,
    /// Their sources are what the body took, what the loop starts with, and what the body left.
    slots: Vec<Difference>,
    parameters: Vec<Id>,
    unified: LoopState,
    /// The position of each list that got longer, and by how much at most.
    growth: Vec<(usize, usize)>,
}

impl Executor<'_> {
    /// The values that a loop ends with.
    pub(crate) fn repeat(&self, initial: Vec<Value>, the_loop: &Loop) -> Result<Vec<Value>> {
        let (_, starts, _) = self.region(|| (the_loop.test)(&initial))?;
        if self.known_flag(starts) == Some(false) {
            return Ok(initial);
        }
        self.loop_hints.borrow_mut().depth += 1;
        let rolled = self.rolled(&initial, the_loop);
        let mut hints = self.loop_hints.borrow_mut();
        hints.depth -= 1;
        if hints.depth == 0 || rolled.is_err() {
            hints.changing.clear();
        }
        drop(hints);
        match rolled {
            Err(error) if error.wants_unrolling && self.builder.status().is_ok() => {
                self.unrolled(initial, the_loop, error)
            }
            other => other,
        }
    }

    /// Fails with `refusal` unless the loop is known to end soon.
    fn unrolled(&self, mut values: Vec<Value>, the_loop: &Loop, refusal: Error) -> Result<Vec<Value>> {
        for _ in 0..=MAX_UNROLLED_TRIPS {
            let (_, continues, _) = self.region(|| (the_loop.test)(&values))?;
            match self.constant(continues).map(|flag| flag.bits_at(0) != 0) {
                Some(true) => values = (the_loop.step)(&values)?,
                Some(false) => return Ok(values),
                None => return Err(refusal.unless_known(continues)),
            }
        }
        Err(refusal)
    }

    fn rolled(&self, values: &[Value], the_loop: &Loop) -> Result<Vec<Value>> {
        let count = values.len();
        let initial = [values, &self.state()].concat();
        let mut state = initial.clone();
        // The parameters that stand for this loop's state.
        let mut own = FxHashSet::default();
        // Only the first trip may show what the items of an empty list are.
        let is_blank =
            |value: &Value| matches!(value, Value::List(list) if matches!(list.items, Value::Undefined(_)));
        let hints = self.loop_hints.borrow().changing.get(&std::ptr::from_ref(the_loop.node)).cloned();
        for position in hints.filter(|_| !initial.iter().any(is_blank)).unwrap_or_default() {
            if let Some(&Value::Tensor(value)) = values.get(position) {
                let parameter = self.builder.parameter(self.builder.tensor(value).ty());
                own.insert(parameter.value());
                state[position] = parameter.into();
            }
        }
        // For each list that grows, a bound on its last length.
        let mut ends = FxHashMap::default();
        let mut rises = vec![0; count];
        // Each pass but the last makes something a parameter or gives a list room, unless that never ends.
        for _ in 0..4 * initial.len() + 16 {
            let pass = self.pass(the_loop, count, &initial, &mut state, &mut own)?;
            if pass.unified != state {
                for (position, rises) in rises.iter_mut().enumerate() {
                    *rises += usize::from(self.room(&state[position]) < self.room(&pass.unified[position]));
                    if *rises > MAX_RISES {
                        return Err(
                            unsupported!("loop variable {position} grows on each trip").unless_unrolled()
                        );
                    }
                }
                state = pass.unified;
                continue;
            }
            let (outlined, operands) = self.outline_loop(the_loop, count, &state, &pass)?;
            let [condition, body] = outlined.functions.try_into().expect("there are two regions");
            let is_planned = |&(position, growth): &(usize, usize)| matches!((&state[position], ends.get(&position)), (Value::List(list), Some(&end)) if list.most + growth <= end);
            if !pass.growth.iter().all(is_planned) {
                let known = operands.iter().map(|&operand| self.small_constant(operand)).collect();
                let trips = fold::most_trips(&condition, &body, known);
                for (position, growth) in pass.growth {
                    ends.insert(
                        position,
                        self.make_room(&initial[position], &mut state[position], growth, trips)?,
                    );
                }
                continue;
            }

            let results = self.builder.push(Op::While { condition, body }, &operands)?;
            let results = FxHashMap::from_iter(pass.parameters.into_iter().zip(results));
            let changing = (0..count).filter(
                |&position| matches!(&state[position], Value::Tensor(value) if results.contains_key(value)),
            );
            self.loop_hints.borrow_mut().changing.insert(the_loop.node, changing.collect());
            let mut last = Vec::from_iter(state.iter().map(|value| substituted(value, &results)));
            for (position, most) in ends {
                if let Value::List(list) = &last[position] {
                    last[position] = List { most, ..List::clone(list) }.into();
                }
            }
            self.set_state(last.split_off(count));
            return Ok(last);
        }
        Err(unsupported!("the loop's state takes another form on each trip").unless_unrolled())
    }

    /// How many elements a bounded tensor has room for.
    fn room(&self, value: &Value) -> Option<usize> {
        let Value::Bounded(bounded) = value else { return None };
        Some(self.tensor(None, &bounded.buffer).ok()?.ty().count())
    }

    /// Runs `execute` on a state, in a region of its own.
    fn inside_loop<T>(
        &self,
        state: &[Value],
        count: usize,
        execute: impl FnOnce(&[Value]) -> Result<T>,
    ) -> Result<(Recording, T, Vec<Value>)> {
        self.region(|| {
            self.set_state(state[count..].to_vec());
            self.with_guard(None, || execute(&state[..count]))
        })
    }

    fn pass(
        &self,
        the_loop: &Loop,
        count: usize,
        initial: &[Value],
        state: &mut LoopState,
        own: &mut FxHashSet<Id>,
    ) -> Result<Trip> {
        let (body, values, resources) = self.inside_loop(state, count, the_loop.step)?;
        ensure!(values.len() == count, "the body takes {count} values, but returns {}", values.len());
        let extended = |state: &[Value]| [&state[..count], &self.extended(state[count..].to_vec())].concat();
        *state = extended(state);
        let mut next = [values, resources].concat();
        let mut growth = Vec::new();
        for (position, (before, after)) in state.iter().zip(&mut next).enumerate() {
            if let (Value::List(before), Value::List(list)) = (before, &*after)
                && list.most > before.most
            {
                growth.push((position, list.most - before.most));
                *after = List { most: before.most, ..List::clone(list) }.into();
            }
        }

        let (mut slots, mut parameters) = (Vec::new(), Vec::new());
        let paths = [state.clone(), extended(initial), next];
        let unified = self.unify_paths(&paths, count, "loop variable", &mut |slot| {
            let fits = |taken: &Id| own.contains(taken) && self.builder.tensor(*taken).ty() == slot.ty;
            let parameter = slot.sources[0]
                .filter(fits)
                .unwrap_or_else(|| self.builder.parameter(slot.ty.clone()).value());
            own.insert(parameter);
            parameters.push(parameter);
            slots.push(slot);
            parameter
        })?;
        Ok(Trip { body, slots, parameters, unified, growth })
    }

    /// The condition and the body, and the loop's operands.
    fn outline_loop(
        &self,
        the_loop: &Loop,
        count: usize,
        state: &LoopState,
        pass: &Trip,
    ) -> Result<(Outlined, Vec<Id>)> {
        let guard = self.guard.get().map(|guard| self.builder.tensor(guard));
        let (condition, continues, _) = self.inside_loop(state, count, |values| {
            let continues = self.builder.tensor((the_loop.test)(values)?);
            Ok(guard.map_or(continues, |guard| continues & guard).value())
        })?;
        let regions = [
            (&condition, vec![(Some(continues), TensorType::scalar(ElementType::Bool))]),
            (&pass.body, pass.slots.iter().map(|slot| (slot.sources[2], slot.ty.clone())).collect()),
        ];
        let outlined = tape::outline(&self.builder.so_far(), "loop", &pass.parameters, &regions)?;
        let starts =
            pass.slots.iter().map(|slot| tape::conformed(&self.builder, slot.sources[1], &slot.ty).value());
        let operands = starts.chain(outlined.captures.iter().copied()).collect();
        Ok((outlined, operands))
    }

    /// Only the likes of counters and bounds decide how often a loop runs.
    fn small_constant(&self, value: Id) -> Option<wootz_ir::Literal> {
        (self.builder.tensor(value).ty().count() <= 32).then(|| self.constant(value)).flatten()
    }

    /// Prepares a list for the last trip of a loop that adds to it, and gives a bound on its last length.
    fn make_room(
        &self,
        initial: &Value,
        state: &mut Value,
        growth: usize,
        trips: Option<usize>,
    ) -> Result<usize> {
        let (Value::List(first), Value::List(list)) = (initial, &*state) else {
            return Err(unsupported!("a list that the loop makes longer does not exist before it"));
        };
        let counted = trips.map(|trips| first.most.saturating_add(growth.saturating_mul(trips.max(1))));
        let end = counted.into_iter().chain(list.limit).min().ok_or_else(|| {
            unsupported!(
                "the loop adds to a list on each trip, as it does for a gradient or a TensorArray of dynamic size, so \
                 its trips must be bounded at compile time: give it `maximum_iterations`"
            )
            .unless_unrolled()
        })?;
        let most = end.saturating_sub(growth).max(list.most);
        *state = List { most, items: self.with_capacity(&list.items, end), ..List::clone(list) }.into();
        Ok(end.max(most + growth))
    }
}

fn substituted(value: &Value, results: &FxHashMap<Id, Id>) -> Value {
    value.map(&mut |leaf| {
        let mut leaf = leaf.clone();
        if let Value::Tensor(id) | Value::Stacked(super::Stacked { buffer: id, .. }) = &mut leaf {
            *id = *results.get(id).unwrap_or(id);
        }
        leaf
    })
}
