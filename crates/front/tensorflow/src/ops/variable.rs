//! Variables, by handle and by reference.

use wootz_ir::{BinaryOp, Extent, Tensor};

use super::shapes::shape_vector;
use crate::Result;
use crate::context::Context;
use crate::execute::Value;
use crate::graph::variable_key;
use crate::table::{OpRow, effect, general, one};

pub(super) const OPS: &[OpRow] = &[
    general("VarHandleOp(; container='', shared_name='') -> resource", |cx| {
        Ok(vec![Value::Handle(local(cx))])
    }),
    general("Variable(; container='', shared_name='') -> ref", |cx| Ok(vec![Value::Reference(local(cx))])),
    general("VariableV2(; container='', shared_name='') -> ref", |cx| Ok(vec![Value::Reference(local(cx))])),
    one("ReadVariableOp(var resource) -> value", |cx| cx.read(0)),
    one("VariableShape(var input; out_type=int32) -> output", |cx| {
        shape_vector(cx.builder(), cx.attr("out_type")?, &cx.read(0)?.dims())
    }),
    one("VarIsInitializedOp(var resource) -> is_initialized", is_initialised),
    one("IsVariableInitialized(var ref) -> is_initialized", is_initialised),
    effect("AssignVariableOp(var resource, value; validate_shape=false)", assign),
    effect("Assign(var ref, value; validate_shape=true) -> output_ref", assign),
    effect("AssignAddVariableOp(var resource, value)", |cx| update(cx, BinaryOp::Add)),
    effect("AssignAdd(var ref, value) -> output_ref", |cx| update(cx, BinaryOp::Add)),
    effect("AssignSubVariableOp(var resource, value)", |cx| update(cx, BinaryOp::Subtract)),
    effect("AssignSub(var ref, value) -> output_ref", |cx| update(cx, BinaryOp::Subtract)),
    one("ResourceCountUpTo(var resource) -> output", count_up),
    one("CountUpTo(var ref) -> output", count_up),
    effect("DisableCopyOnRead(var resource)", |cx| cx.resource(0).map(drop)),
];

/// The variable that a node names. Unless it is an argument, it starts uninitialised, and lasts for one call.
fn local(cx: Context) -> usize {
    let node = cx.site().node;
    let make = || cx.executor.variable(&node.name, None);
    match variable_key(node) {
        Some(key) => cx.executor.shared_resource(key, make),
        None => cx.executor.add_resource(make()),
    }
}

fn is_initialised(cx: Context) -> Result<Tensor> {
    Ok(cx.executor.variable_state(cx.resource(0)?)?.0)
}

fn assign(cx: Context) -> Result<()> {
    if cx.attr("validate_shape")?
        && let (_, Some(old)) = cx.executor.variable_state(cx.resource(0)?)?
    {
        expect_same_shape(cx, old, cx.input(1))?;
    }
    cx.write(0, cx.input(1))
}

/// Combines the variable's value with the second input, which must be like it.
fn update(cx: Context, op: BinaryOp) -> Result<()> {
    let (old, mut given) = (cx.read(0)?, cx.input(1));
    cx.executor.expect_element(cx.resource(0)?, old, given.element())?;
    for (axis, size) in old.dims().into_iter().enumerate() {
        given = cx.expect_size(given, axis, Extent::fixed(size))?;
    }
    expect_same_shape(cx, old, given)?;
    cx.write(0, old.binary(op, given))
}

fn expect_same_shape(cx: Context, old: Tensor, given: Tensor) -> Result<()> {
    if old.dims() == given.dims() {
        return Ok(());
    }
    let name = cx.executor.resource(cx.resource(0)?).name;
    Err(invalid_argument!("the variable `{name}` holds a {}, but is given a {}", old.ty(), given.ty()))
}

fn count_up(cx: Context) -> Result<Tensor> {
    let (count, limit) = (cx.read(0)?, cx.attr::<i64>("limit")?);
    ensure!(
        count.rank() == 0 && count.element().is_integer(),
        "the variable must hold one integer, not a {}",
        count.ty()
    );
    cx.check(count.lt(limit), &format!("the count has reached its limit of {limit}"))?;
    cx.write(0, count + 1i64).map(|()| count)
}
