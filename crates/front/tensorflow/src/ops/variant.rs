//! Optionals, and the arithmetic that gradients do on Optionals and TensorLists.

use wootz_ir::{Builder, Dims, Op, Tensor};

use super::sequence::MAX_NESTING;
use crate::Result;
use crate::context::Context;
use crate::execute::{Bounded, List, Optional, Stacked, Value, needs_sizes};
use crate::table::{OpRow, general, one};

pub(super) const OPS: &[OpRow] = &[
    general("OptionalFromValue(any components*Toutput_types) -> optional", |cx| {
        let optional = cx.executor.optional(Some(cx.values_from(0)?));
        ensure!(optional.nesting() <= MAX_NESTING, "Optionals nest more than {MAX_NESTING} deep");
        Ok(vec![optional])
    }),
    general("OptionalNone() -> optional", |cx| Ok(vec![cx.executor.optional(None)])),
    one("OptionalHasValue(any optional) -> has_value", |cx| cx.tensor(&optional(cx)?.is_present)),
    general("OptionalGetValue(any optional) -> components*output_types", |cx| {
        let Optional { is_present, parts } = optional(cx)?;
        ensure!(!parts.is_empty(), "the Optional has no value");
        cx.check(cx.tensor(is_present)?, "the Optional has no value")?;
        Ok(parts.clone())
    }),
];

fn optional(cx: Context<'_>) -> Result<&Optional> {
    match &cx.values()[0] {
        Value::Optional(optional) => Ok(optional),
        other => Err(invalid!("expected an Optional, found {}", other.kind())),
    }
}

type VariantLowering = fn(Context) -> Result<Vec<Value>>;

/// What an op on tensors does when it is given lists or Optionals.
pub(crate) fn lowering(op: &str) -> Option<VariantLowering> {
    match op {
        "ZerosLike" => Some(|cx| Ok(vec![zeros_like(cx.builder(), &cx.values()[0])])),
        "AddN" => Some(|cx| {
            Ok(vec![cx.values()[1..].iter().try_fold(cx.values()[0].clone(), |sum, x| add(cx, &sum, x))?])
        }),
        _ => None,
    }
}

fn buffer<'b>(builder: &'b Builder, value: &Value) -> Option<Tensor<'b>> {
    match value {
        &(Value::Tensor(buffer) | Value::Stacked(Stacked { buffer, .. })) => Some(builder.tensor(buffer)),
        _ => None,
    }
}

/// `buffer`, stacked as deeply as `model`.
fn like(model: &Value, buffer: Tensor) -> Value {
    match model {
        &Value::Stacked(Stacked { depth, .. }) => Value::Stacked(Stacked::new(buffer.value(), depth)),
        _ => buffer.into(),
    }
}

fn zeros_like(builder: &Builder, value: &Value) -> Value {
    match value {
        Value::List(list) => {
            List { items: zeros_like(builder, &list.items), has_gaps: true, ..List::clone(list) }.into()
        }
        Value::Optional(optional) => {
            let parts = optional.parts.iter().map(|part| zeros_like(builder, part)).collect();
            Optional { is_present: optional.is_present.clone(), parts }.into()
        }
        Value::Bounded(bounded) => {
            Bounded { buffer: zeros_like(builder, &bounded.buffer), lengths: bounded.lengths.clone() }.into()
        }
        leaf => buffer(builder, leaf).map_or_else(|| leaf.clone(), |x| like(leaf, x.full_like(0.0))),
    }
}

fn add(cx: Context, a: &Value, b: &Value) -> Result<Value> {
    match (a, b) {
        (Value::Undefined(_), other) | (other, Value::Undefined(_)) => Ok(other.clone()),
        (Value::Bounded(bounded), _) | (_, Value::Bounded(bounded)) => Err(needs_sizes(bounded)),
        (Value::List(a), Value::List(b)) => {
            ensure!(a.element == b.element, "lists of different types cannot be added");
            let length = if let (Value::Tensor(_), Value::Tensor(_)) = (&a.length, &b.length) {
                cx.check(cx.tensor(&a.length)?.eq(cx.tensor(&b.length)?), "the lists differ in length")?;
                a.length.clone()
            } else {
                combine(cx, &a.length, &b.length, |a, b| a.max(b))?
            };
            Ok(List {
                length,
                items: add(cx, &a.items, &b.items)?,
                shape: a.shape.refined(&b.shape)?,
                has_gaps: true,
                was_popped: a.was_popped || b.was_popped,
                ..List::clone(a)
            }
            .into())
        }
        (Value::Optional(a), Value::Optional(b)) => {
            let [ours, theirs] = [a, b].map(|optional| present_parts(cx.builder(), optional));
            let parts = match (ours.len(), theirs.len()) {
                (0, _) => theirs,
                (_, 0) => ours,
                _ => ours.iter().zip(&theirs).map(|(a, b)| add(cx, a, b)).collect::<Result<_>>()?,
            };
            Ok(Optional { is_present: combine(cx, &a.is_present, &b.is_present, |a, b| a | b)?, parts }
                .into())
        }
        _ => combine(cx, a, b, |a, b| {
            add_at_update(a, b).or_else(|| add_at_update(b, a)).unwrap_or_else(|| a + b)
        }),
    }
}

/// The parts of an Optional, with zeros for tensors where it is absent.
fn present_parts(builder: &Builder, optional: &Optional) -> Vec<Value> {
    let masked = |part: &Value| {
        let (is_present, x) = (buffer(builder, &optional.is_present)?, buffer(builder, part)?);
        Some(like(
            part,
            is_present.broadcast(&x.dims(), &Dims::from_iter(0..is_present.rank())).select(x, 0.0),
        ))
    };
    optional.parts.iter().map(|part| masked(part).unwrap_or_else(|| part.clone())).collect()
}

fn combine<'b>(
    cx: Context<'b>,
    a: &Value,
    b: &Value,
    op: impl Fn(Tensor<'b>, Tensor<'b>) -> Tensor<'b>,
) -> Result<Value> {
    cx.executor.aligned(a, b).map(|[x, y]| like(a, op(x, y)))
}

/// `x + update(zeros, part, starts)` → `update(x, slice(x, starts) + part, starts)`
///
/// The gradient of reading an item is a list with one item written. Adding the whole of it on each trip
/// would make a loop's gradient quadratic.
fn add_at_update<'b>(x: Tensor<'b>, sparse: Tensor<'b>) -> Option<Tensor<'b>> {
    let builder = x.builder();
    let operands = {
        let tape = builder.so_far();
        let update = tape.producer(sparse.value()).filter(|node| node.op == Op::DynamicUpdateSlice)?;
        let base =
            tape.producer(update.operands[0]).filter(|node| matches!(node.op, Op::Broadcast { .. }))?;
        let is_zero =
            |op: &Op| matches!(op, Op::Constant(literal) if literal.bytes().iter().all(|&byte| byte == 0));
        tape.producer(base.operands[0]).filter(|node| is_zero(&node.op))?;
        Vec::from_iter(update.operands.iter().map(|&operand| builder.tensor(operand)))
    };
    let (part, starts) = (operands[1], &operands[2..]);
    Some(x.dynamic_update_slice(x.dynamic_slice(starts, &part.dims()) + part, starts))
}
