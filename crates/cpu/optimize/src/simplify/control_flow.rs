//! Simplifies loops and cases with what is known of their operands.
//!
//! Constants, iotas and broadcasts are made again inside each region, where they fold and fuse. State
//! that never changes becomes a capture, and states that are always equal become one.

use std::hash::Hash;

use rustc_hash::{FxHashMap, FxHashSet};
use wootz_ir::analysis::{Loop, Range, constant};
use wootz_ir::{Computation, Definition, Function, Literal, Location, Op, Result, Value, Values};

use super::fold::SMALL_ELEMENTS;
use super::guarded::merge_arguments;
use super::rewriter::Rewriter;

/// The search for equal states gives up after this many walks over the body.
const MAX_REFINEMENTS: usize = 4;

pub fn emit_loop(
    cx: &mut Rewriter,
    condition: &Computation,
    body: &Computation,
    operands: &[Value],
    location: &Location,
) -> Result<Values> {
    let initial = &operands[..body.results().len()];
    let ranges: Vec<_> = operands.iter().map(|&operand| cx.facts(operand).range).collect();
    let counters = Loop { condition, body, operands: ranges };
    let trips = counters.trips();
    match trips.and_then(Range::as_point).filter(|_| !condition.has_effects()) {
        Some(0) => return Ok(initial.into()),
        Some(1) => return cx.inline(body, operands),
        _ => {}
    }

    // For each old slot, the new state that holds it; `None` if it keeps its operand's value.
    let mut slots: Vec<Option<usize>> = vec![None; operands.len()];
    let mut carried = Vec::new();
    for (slot, leader) in equal_states(body, operands).into_iter().enumerate() {
        if leader != slot {
            slots[slot] = slots[leader];
        } else if !is_unchanged(body, operands, slot) {
            slots[slot] = Some(carried.len());
            carried.push(slot);
        }
    }
    let captures =
        Captures::new(cx, operands.iter().zip(&slots).filter(|(_, slot)| slot.is_none()).map(|(&x, _)| x));
    let region = |old: &Function, steps: Option<Range>, results: &[usize]| {
        let mut inner = Rewriter::new(cx.pass, old);
        let range = |slot| counters.after(slot, steps?);
        let state: Vec<_> =
            carried.iter().map(|&s| inner.parameter(cx.ty(operands[s]).clone(), range(s))).collect();
        let imports = captures.declare(cx, &mut inner);
        let arguments: Vec<_> = (operands.iter().zip(&slots))
            .map(|(&x, slot)| slot.map_or_else(|| import(cx, &mut inner, &imports, x), |slot| state[slot]))
            .collect();
        let values = inner.inline(old, &arguments)?;
        inner.finish(&results.iter().map(|&result| values[result]).collect::<Values>())
    };
    // The condition is told nothing, so that it keeps the comparison that these bounds rest on.
    let new_condition = region(condition, None, &[0])?;
    let new_body = region(body, trips.map(|trips| Range { min: 0, max: (trips.max - 1).max(0) }), &carried)?;

    let new_operands: Values = carried.iter().map(|&slot| operands[slot]).chain(captures.values).collect();
    let new_ranges: Vec<_> = new_operands.iter().map(|&operand| cx.facts(operand).range).collect();
    if (0..carried.len()).any(|slot| is_unchanged(&new_body, &new_operands, slot))
        || trips.is_none()
            && (Loop { condition: &new_condition, body: &new_body, operands: new_ranges }).trips().is_some()
    {
        cx.pass.again.set(true);
    }
    if constant(&new_condition, new_condition.results()[0]) == Some(Range::point(0))
        && !condition.has_effects()
    {
        return Ok(initial.into());
    }
    cx.set_location(location);
    let last = cx.emit_many(Op::While { condition: new_condition, body: new_body }, &new_operands)?;
    let results = initial.iter().enumerate().map(|(slot, &operand)| {
        let ty = cx.ty(operand).clone();
        match trips.and_then(|trips| counters.after(slot, trips)?.as_point()) {
            Some(count) => cx.full(&ty, Literal::from_integer(ty.element, count)),
            None => slots[slot].map_or(operand, |slot| last[slot]),
        }
    });
    Ok(results.collect())
}

/// Whether the body hands `slot` its own value, or a capture that it started equal to.
fn is_unchanged(body: &Function, operands: &[Value], slot: usize) -> bool {
    matches!(body.definition(body.results()[slot]), Definition::Parameter(source)
        if source == slot || source >= body.results().len() && operands[source] == operands[slot])
}

/// For each state, the first that equals it on every trip.
///
/// States that start equal are taken to stay so, until numbering the body's values parts them.
fn equal_states(body: &Function, operands: &[Value]) -> Vec<usize> {
    let states = body.results().len();
    let distinct: Vec<_> = (0..states).collect();
    let mut leaders = first_equal(&operands[..states]);
    for _ in 0..MAX_REFINEMENTS {
        if leaders == distinct {
            break;
        }
        let mut numbers: Vec<_> = body.values().collect();
        for (slot, &leader) in leaders.iter().enumerate() {
            numbers[body.parameters()[slot].index()] = body.parameters()[leader];
        }
        let mut seen = FxHashMap::default();
        for node in body.nodes().iter().filter(|node| !node.op.has_effects()) {
            let operands: Values = node.operands.iter().map(|operand| numbers[operand.index()]).collect();
            let first = *seen.entry((&node.op, operands)).or_insert(&node.results);
            node.results.iter().zip(first).for_each(|(result, &first)| numbers[result.index()] = first);
        }
        let refined =
            first_equal(leaders.iter().zip(body.results()).map(|(l, next)| (*l, numbers[next.index()])));
        if refined == leaders {
            return leaders;
        }
        leaders = refined;
    }
    distinct
}

/// For each key, the position of the first that equals it.
fn first_equal(keys: impl IntoIterator<Item = impl Hash + Eq>) -> Vec<usize> {
    let mut firsts = FxHashMap::default();
    keys.into_iter().enumerate().map(|(position, key)| *firsts.entry(key).or_insert(position)).collect()
}

pub fn emit_case(
    cx: &mut Rewriter,
    branches: &[Computation],
    operands: &[Value],
    location: &Location,
) -> Result<Values> {
    let (index, arguments) = (operands[0], &operands[1..]);
    let last = branches.len() - 1;
    let taken = cx.facts(index).range.and_then(|range| match range.as_point() {
        _ if last == 0 || range.max < 0 || range.min >= last as i128 => Some(last),
        point => point.map(|index| index as usize),
    });
    if let Some(taken) = taken {
        return cx.inline(&branches[taken], arguments);
    }

    let arguments = merge_arguments(cx, index, branches, arguments);
    let captures = Captures::new(cx, arguments.iter().copied());
    let branches = branches.iter().map(|old| {
        let mut inner = Rewriter::new(cx.pass, old);
        let imports = captures.declare(cx, &mut inner);
        let arguments: Vec<_> = arguments.iter().map(|&x| import(cx, &mut inner, &imports, x)).collect();
        let results = inner.inline(old, &arguments)?;
        inner.finish(&results)
    });
    let branches = branches.collect::<Result<Vec<_>>>()?;
    // An argument that every branch hands back need not go through the case.
    let passed_through = |result: usize| {
        let mut sources = branches.iter().map(|branch| branch.definition(branch.results()[result]));
        let first @ Definition::Parameter(slot) = sources.next()? else { return None };
        sources.all(|source| source == first).then(|| captures.values[slot])
    };
    let shortcuts: Vec<_> = (0..branches[0].results().len()).map(passed_through).collect();
    cx.set_location(location);
    let results = cx.emit_many(Op::Case { branches }, &[&[index], &captures.values[..]].concat())?;
    Ok(shortcuts.into_iter().zip(results).map(|(shortcut, result)| shortcut.unwrap_or(result)).collect())
}

/// The distinct outer values that a region must be given, to make the values that it uses.
struct Captures {
    values: Vec<Value>,
}

impl Captures {
    fn new(outer: &Rewriter, used: impl Iterator<Item = Value>) -> Self {
        let source = |value| match outer.producer(value).filter(|_| sinks(outer, value)) {
            Some(producer) => producer.operands.first().copied().filter(|&x| !is_literal(outer, x)),
            None => Some(value),
        };
        let mut seen = FxHashSet::default();
        Self { values: used.filter_map(source).filter(|&value| seen.insert(value)).collect() }
    }

    /// Declares the captures as parameters. Gives the inner value for each outer one.
    fn declare(&self, outer: &Rewriter, inner: &mut Rewriter) -> FxHashMap<Value, Value> {
        self.values.iter().map(|&x| (x, inner.parameter(outer.ty(x).clone(), outer.facts(x).range))).collect()
    }
}

fn is_literal(outer: &Rewriter, value: Value) -> bool {
    outer.producer(value).is_some_and(|producer| match &producer.op {
        Op::Constant(literal) => literal.ty().count() <= SMALL_ELEMENTS,
        Op::Iota { .. } => true,
        _ => false,
    })
}

/// Whether a region should make `value` for itself.
fn sinks(outer: &Rewriter, value: Value) -> bool {
    let is_repeated = |op: &Op| {
        matches!(op, Op::Broadcast { .. }) || outer.ty(value).rank() > 0 && outer.as_splat(value).is_some()
    };
    is_literal(outer, value) || outer.producer(value).is_some_and(|producer| is_repeated(&producer.op))
}

/// The value in a region that equals the outer `value`.
fn import(outer: &Rewriter, inner: &mut Rewriter, imports: &FxHashMap<Value, Value>, value: Value) -> Value {
    match outer.producer(value).filter(|_| !imports.contains_key(&value)) {
        Some(producer) => {
            let operands: Values =
                producer.operands.iter().map(|&x| import(outer, inner, imports, x)).collect();
            inner.emit(producer.op.clone(), &operands)
        }
        None => imports[&value],
    }
}
