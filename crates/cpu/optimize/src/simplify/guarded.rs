//! Rules for a choice between a tensor and its own update, which as written needs both to exist whole.
//!
//! The updates are made anyway, in place, and then undone where they are not wanted. That touches only their
//! windows, and holds for any predicate, combiner and overlap.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use wootz_ir::{BinaryOp, Builder, Computation, Direction, Literal, Op, TensorType, Value, Values};

use super::Rule;
use super::rewriter::{Expr, Rewriter};

pub const RULES: &[Rule] = &[Rule::exact("select-of-updates", select_of_updates)];

/// A tensor of no more elements may live in registers, where an update is no cheaper than a select.
const FEW_ELEMENTS: usize = 80;
/// Undoing an element costs about as much as copying and selecting this many.
const UNDO_COST: usize = 4;
/// How many updates back a common origin is looked for.
const LONGEST_HISTORY: usize = 256;

fn is_update(expr: &Expr) -> bool {
    matches!(expr.op, Op::DynamicUpdateSlice | Op::Scatter { .. })
}

/// `value`, the tensor that it is an update of, and so on back.
fn history(cx: &Rewriter, value: Value) -> Vec<Value> {
    let before =
        |&value: &Value| Some(cx.producer(value).filter(|producer| is_update(producer))?.operands[0]);
    std::iter::successors(Some(value), before).take(LONGEST_HISTORY).collect()
}

/// Two tensors as the updates that lead to each, first to last, from their common origin.
struct Fork {
    origin: Value,
    arms: [Vec<Value>; 2],
}

impl Fork {
    /// `None` unless the updates are small beside the tensor.
    fn of(cx: &Rewriter, ends: [Value; 2]) -> Option<Self> {
        let count = Some(cx.ty(ends[0]).count()).filter(|&count| count > FEW_ELEMENTS)?;
        let histories = ends.map(|end| history(cx, end));
        let origin = *histories[0].iter().find(|value| histories[1].contains(value))?;
        let arms: [Vec<_>; 2] = histories
            .map(|history| history.into_iter().rev().skip_while(|&value| value != origin).skip(1).collect());
        let written = arms
            .iter()
            .flatten()
            .filter_map(|&value| cx.producer(value))
            .map(|update| cx.ty(windows(&update)).count());
        (written.fold(0, usize::saturating_add) <= count / UNDO_COST).then_some(Self { origin, arms })
    }
}

/// The operand that holds what an update writes.
fn windows(update: &Expr) -> Value {
    update.operands[if update.op == Op::DynamicUpdateSlice { 1 } else { 2 }]
}

/// `select(p, update(x, u, i), x)` → `y = update(x, u, i)`, then `y[i] = select(p[i], y[i], x[i])`; and likewise
/// for any number of updates on either side
fn select_of_updates(cx: &mut Rewriter, expr: &Expr, _: &TensorType) -> Option<Value> {
    let (Op::Select, &[predicate, on_true, on_false]) = (&expr.op, &expr.operands[..]) else { return None };
    let Fork { origin, arms: [if_true, if_false] } = Fork::of(cx, [on_true, on_false])?;
    let is_short_true = if_true.len() < if_false.len();
    let (short, long) = if is_short_true { (if_true, if_false) } else { (if_false, if_true) };

    // One line of updates runs, and is taken back once its outcome has been noted. Then the other runs.
    let outcome = windows_of(cx, &short, |step, _| step)?;
    let (mut tensor, undone) = match short.split_last() {
        Some((&last, earlier)) => {
            without_last(cx, last).map_or((last, &short[..]), |before| (before, earlier))
        }
        None => (origin, &short[..]),
    };
    for (update, old) in windows_of(cx, undone, |_, before| before)?.into_iter().rev() {
        tensor = write(cx, &update, tensor, old)?;
    }
    let long = replayed(cx, &long, tensor)?;
    tensor = *long.last()?;

    let mut instead = without_last(cx, tensor);
    for (update, other) in windows_of(cx, &long, |_, before| before)?.into_iter().rev().chain(outcome) {
        let (holds, present) = (read(cx, &update, predicate), read(cx, &update, tensor));
        let sides = if is_short_true { [holds, other, present] } else { [holds, present, other] };
        let chosen = cx.emit(Op::Select, &sides);
        tensor = write(cx, &update, instead.take().unwrap_or(tensor), chosen)?;
    }
    Some(tensor)
}

/// The tensor before `step`, if that is an update of a slice which need never be made, because nothing else
/// reads it and its slice is about to be written again.
fn without_last(cx: &Rewriter, step: Value) -> Option<Value> {
    cx.operands_of(step, &Op::DynamicUpdateSlice)
        .filter(|_| cx.is_used_once(step))
        .map(|operands| operands[0])
}

/// The update that made each of `steps`, and what its windows hold in the tensor that `source` picks from those
/// after and before it.
fn windows_of(
    cx: &mut Rewriter,
    steps: &[Value],
    source: fn(Value, Value) -> Value,
) -> Option<Vec<(Rc<Expr>, Value)>> {
    let with_windows = |&step: &Value| {
        let update = cx.producer(step).filter(|producer| is_update(producer))?;
        let part = read(cx, &update, source(step, update.operands[0]));
        Some((update, part))
    };
    steps.iter().map(with_windows).collect()
}

/// The steps of a line of updates, made again from `start`, which equals the tensor that they began with. What
/// one of them reads of another is read again too, so that the old line is left dead.
fn replayed(cx: &mut Rewriter, steps: &[Value], start: Value) -> Option<Vec<Value>> {
    let (first, last) = (*steps.first()?, *steps.last()?);
    let update = cx.producer(first)?;
    if update.operands[0] == start {
        return Some(steps.to_vec());
    }
    let (mut between, mut pending) = (BTreeMap::new(), vec![last]);
    while let Some(value) = pending.pop() {
        if value > first
            && let Some(producer) = cx.producer(value).filter(|producer| !producer.op.has_effects())
            && between.insert(value, producer.clone()).is_none()
        {
            pending.extend(&producer.operands);
        }
    }
    let mut copies = FxHashMap::from_iter([(
        first,
        cx.emit(update.op.clone(), &[&[start], &update.operands[1..]].concat()),
    )]);
    for (value, producer) in between {
        let operands = Values::from_iter(
            producer.operands.iter().map(|operand| *copies.get(operand).unwrap_or(operand)),
        );
        if operands != producer.operands {
            copies.insert(value, cx.emit(producer.op.clone(), &operands));
        }
    }
    // A rule may have turned a step into something else, and then they are no line.
    let again: Vec<_> = steps.iter().map(|step| copies.get(step).copied()).collect::<Option<_>>()?;
    history(cx, *again.last()?)
        .into_iter()
        .take(again.len() + 1)
        .eq(again.iter().rev().copied().chain([start]))
        .then_some(again)
}

/// The part of `tensor` that `update` would write. A window that a scatter skips reads some other part.
fn read(cx: &mut Rewriter, update: &Expr, tensor: Value) -> Value {
    let dims = cx.dims(windows(update));
    if let Some(scalar) = cx.as_splat(tensor) {
        return cx.splat(scalar, &dims);
    }
    match &update.op {
        Op::Scatter { axes, .. } => {
            let slice_sizes = axes.window_sizes(cx.ty(tensor).rank(), &dims);
            cx.emit(Op::Gather { axes: axes.clone(), slice_sizes }, &[tensor, update.operands[1]])
        }
        _ => cx.emit(Op::DynamicSlice { sizes: dims }, &[&[tensor], &update.operands[2..]].concat()),
    }
}

/// `tensor` with `part` where `update` would write.
fn write(cx: &mut Rewriter, update: &Expr, tensor: Value, part: Value) -> Option<Value> {
    let Op::Scatter { axes, .. } = &update.op else {
        return Some(cx.emit(Op::DynamicUpdateSlice, &[&[tensor, part], &update.operands[2..]].concat()));
    };
    let combiner =
        Builder::scalar_function("replace", &[cx.ty(tensor).element; 2], |_, x| vec![x[1]]).ok()?;
    Some(cx.emit(Op::Scatter { axes: axes.clone(), combiner }, &[tensor, update.operands[1], part]))
}

/// A case's arguments, where two that differ by a few updates, and that no branch uses both of, have become one:
/// the select between them, by the branch that runs.
pub fn merge_arguments(
    cx: &mut Rewriter,
    index: Value,
    branches: &[Computation],
    arguments: &[Value],
) -> Values {
    let mut merged = Values::from(arguments);
    // For each tensor, the first slot whose argument stems from it.
    let mut heirs = FxHashMap::default();
    for slot in 0..merged.len() {
        let history = history(cx, merged[slot]);
        if let Some(&relative) = history.iter().find_map(|value| heirs.get(value))
            && let pair = [merged[relative], merged[slot]]
            && pair[0] != pair[1]
            && Fork::of(cx, pair).is_some()
            && let [first, second] = pair.map(|value| users(branches, &merged, value))
            && !first.is_empty()
            && !second.is_empty()
            && !first.iter().any(|branch| second.contains(branch))
        {
            let (runs, dims) = (runs_any(cx, index, &first, branches.len()), cx.dims(pair[0]));
            let runs = cx.splat(runs, &dims);
            let chosen = cx.emit(Op::Select, &[runs, pair[0], pair[1]]);
            merged.iter_mut().filter(|value| pair.contains(value)).for_each(|value| *value = chosen);
        }
        history.into_iter().for_each(|value| _ = heirs.entry(value).or_insert(slot));
    }
    merged
}

/// The positions of the branches that use the argument `value`.
fn users(branches: &[Computation], arguments: &[Value], value: Value) -> Vec<usize> {
    let uses = |branch: &Computation| {
        let given = branch.parameters().iter().zip(arguments).filter(|&(_, &argument)| argument == value);
        let parameters = Values::from_iter(given.map(|(&parameter, _)| parameter));
        let mut used = branch.nodes().iter().flat_map(|node| &node.operands).chain(branch.results());
        used.any(|used| parameters.contains(used))
    };
    (0..branches.len()).filter(|&position| uses(&branches[position])).collect()
}

/// Whether `index` picks one of `chosen`, among `count` branches.
fn runs_any(cx: &mut Rewriter, index: Value, chosen: &[usize], count: usize) -> Value {
    let mut any = cx.constant(Literal::scalar(false));
    for &branch in chosen {
        let mut test = |direction, bound: usize| {
            let bound = cx.constant(Literal::scalar(bound as i32));
            cx.compare(direction, index, bound)
        };
        let tests = if branch + 1 < count {
            vec![test(Direction::Eq, branch)]
        } else {
            vec![test(Direction::Ge, branch), test(Direction::Lt, 0)]
        };
        any = tests.into_iter().fold(any, |any, holds| cx.binary(BinaryOp::Or, any, holds));
    }
    any
}
