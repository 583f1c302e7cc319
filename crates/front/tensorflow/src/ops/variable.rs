//! Variables, by handle and by reference.

use wootz_ir::Tensor;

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
    effect("AssignAddVariableOp(var resource, value)", |cx| cx.write(0, operand(cx)? + cx.input(1))),
    effect("AssignAdd(var ref, value) -> output_ref", |cx| cx.write(0, operand(cx)? + cx.input(1))),
    effect("AssignSubVariableOp(var resource, value)", |cx| cx.write(0, operand(cx)? - cx.input(1))),
    effect("AssignSub(var ref, value) -> output_ref", |cx| cx.write(0, operand(cx)? - cx.input(1))),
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
        expect_same_shape(cx, old)?;
    }
    cx.write(0, cx.input(1))
}

/// The variable's value, which the second input must be like.
fn operand(cx: Context) -> Result<Tensor> {
    let old = cx.read(0)?;
    cx.executor.expect_element(cx.resource(0)?, old, cx.input(1).element())?;
    expect_same_shape(cx, old).map(|()| old)
}

fn expect_same_shape(cx: Context, old: Tensor) -> Result<()> {
    if old.dims() == cx.input(1).dims() {
        return Ok(());
    }
    let name = cx.executor.resource(cx.resource(0)?).name;
    Err(invalid_argument!("the variable `{name}` holds a {}, but is given a {}", old.ty(), cx.input(1).ty()))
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
