//! Calls, branches and loops.

use wootz_ir::{ElementType, Literal, Tensor, TensorType};

use crate::Result;
use crate::attr::RawType;
use crate::context::Context;
use crate::execute::{Loop, Value};
use crate::proto::NameAttrList;
use crate::table::{OpRow, general, identity, one, routing};
use crate::types::{self, PartialShape};

pub(super) const OPS: &[OpRow] = &[
    general("PartitionedCall(any args*Tin) -> output*Tout", |cx| call(cx, "f")),
    general("StatefulPartitionedCall(any args*Tin) -> output*Tout", |cx| call(cx, "f")),
    general(
        "_XlaLaunch(const constants*Tconstants, any args*Targs, any resources*Nresources) -> results*Tresults",
        launch,
    ),
    general(
        "XlaLaunch(const constants*Tconstants, any args*Targs, any resources*Nresources) -> results*Tresults",
        launch,
    ),
    general("XlaLaunchV2(any args*Targs) -> results*Tresults", launch),
    general("If(cond, any input*Tin) -> output*Tout", conditional),
    general("StatelessIf(cond, any input*Tin) -> output*Tout", conditional),
    general("XlaIf(cond, any inputs*Tin) -> output*Tout", conditional),
    general("Case(branch_index, any input*Tin) -> output*Tout", case),
    general("StatelessCase(branch_index, any input*Tin) -> output*Tout", case),
    general("While(any input*T) -> output*T", while_loop),
    general("StatelessWhile(any input*T) -> output*T", while_loop),
    general("XlaWhile(any input*T) -> output*T", while_loop),
    general("For(start, limit, delta, any input*T) -> output*T", for_loop),
    one("ToBool(input) -> output", |cx| Ok(truth(cx.input(0)))),
    general("FakeParam() -> output", |cx| {
        let (RawType(ty), shape) = (cx.attr("dtype")?, cx.attr::<PartialShape>("shape")?);
        let ty = types::element_type(ty)
            .ok()
            .zip(shape.known())
            .map(|(element, dims)| TensorType { element, dims });
        Ok(vec![Value::Undefined(ty)])
    }),
    routing("Switch(any data, pred) -> output_false, output_true"),
    routing("RefSwitch(any data, pred) -> output_false, output_true"),
    routing("Merge(any inputs*N) -> output, value_index"),
    routing("RefMerge(any inputs*N) -> output, value_index"),
    routing("LoopCond(input) -> output"),
    routing("ControlTrigger()"),
    identity("Enter(any data) -> output"),
    identity("RefEnter(any data) -> output"),
    identity("Exit(any data) -> output"),
    identity("RefExit(any data) -> output"),
    identity("NextIteration(any data) -> output"),
    identity("RefNextIteration(any data) -> output"),
];

fn call(cx: Context, attribute: &str) -> Result<Vec<Value>> {
    cx.call(&*cx.function(attribute)?, &cx.values_from(0)?)
}

fn launch(cx: Context) -> Result<Vec<Value>> {
    call(cx, "function")
}

/// A scalar is true unless it is zero, and any other tensor unless it is empty.
fn truth(x: Tensor) -> Tensor {
    match (x.rank(), x.element()) {
        (0, ElementType::Bool) => x,
        (0, _) => x.ne(0.0),
        _ => x.builder().constant(Literal::scalar(x.ty().count() > 0)),
    }
}

fn conditional(cx: Context) -> Result<Vec<Value>> {
    let (index, arguments) = (truth(cx.input(0)).convert(ElementType::I32), cx.values_from(1)?);
    cx.executor.branch(index, 2, &|branch| {
        cx.call(&*cx.function(["else_branch", "then_branch"][branch])?, &arguments)
    })
}

fn index(cx: Context, input: usize) -> Result<Tensor> {
    let x = cx.input(input);
    ensure!(
        x.ty() == TensorType::scalar(ElementType::I32),
        "input {input} must be one i32, but is a {}",
        x.ty()
    );
    Ok(x)
}

fn case(cx: Context) -> Result<Vec<Value>> {
    let (branches, arguments) = (cx.attr::<Vec<&NameAttrList>>("branches")?, cx.values_from(1)?);
    let run = |branch: usize| cx.call(&*cx.executor.functions.named(branches[branch])?, &arguments);
    cx.executor.branch(index(cx, 0)?, branches.len(), &run)
}

fn while_loop(cx: Context) -> Result<Vec<Value>> {
    let (condition, body) = (cx.function("cond")?, cx.function("body")?);
    let test = |values: &[Value]| match &cx.call(&condition, values)?[..] {
        [result] => Ok(truth(cx.tensor(result)?).value()),
        results => Err(invalid!("the condition must have one result, but has {}", results.len())),
    };
    let step = |values: &[Value]| test(values).and_then(|_| cx.call(&body, values));
    let last =
        cx.executor.repeat(cx.values_from(0)?, &Loop { node: cx.site().node, test: &test, step: &step })?;
    test(&last).map(|_| last)
}

fn for_loop(cx: Context) -> Result<Vec<Value>> {
    let (start, limit, delta, body) = (index(cx, 0)?, index(cx, 1)?, index(cx, 2)?, cx.function("body")?);
    let ends = (delta.gt(0i64) & start.le(limit)) | (delta.lt(0i64) & start.ge(limit)) | start.eq(limit);
    cx.check(ends, "`delta` does not lead from `start` to `limit`")?;
    // The counter is wide, so that it cannot wrap past the limit.
    let [start, limit, delta] = [start, limit, delta].map(|x| x.convert(ElementType::I64));
    let test = |values: &[Value]| Ok(((limit - cx.tensor(&values[0])?) * delta.sign()).gt(0i64).value());
    let step = |values: &[Value]| {
        let counter = cx.tensor(&values[0])?;
        let next = cx.call(&body, &[&[counter.convert(ElementType::I32).into()], &values[1..]].concat())?;
        Ok([vec![(counter + delta).into()], next].concat())
    };
    let initial = [vec![start.into()], cx.values_from(3)?].concat();
    Ok(cx.executor.repeat(initial, &Loop { node: cx.site().node, test: &test, step: &step })?.split_off(1))
}
