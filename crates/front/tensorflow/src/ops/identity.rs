//! Ops that pass their inputs on, and those that check them.

use wootz_ir::{Extent, Tensor};

use crate::Result;
use crate::context::Context;
use crate::execute::Value;
use crate::table::{OpRow, effect, general, identity, one};
use crate::types::PartialShape;

pub(super) const OPS: &[OpRow] = &[
    identity("Identity(any input) -> output"),
    identity("IdentityN(any input*T) -> output*T"),
    identity("RefIdentity(any input) -> output"),
    identity("StopGradient(any input) -> output"),
    identity("PreventGradient(any input) -> output"),
    identity("DebugGradientIdentity(any input) -> output"),
    identity("GuaranteeConst(any input) -> output"),
    identity("PlaceholderWithDefault(any input) -> output"),
    identity("Snapshot(input) -> output"),
    identity("DeepCopy(x) -> y"),
    identity("XlaSharding(any input) -> output"),
    identity("XlaOptimizationBarrier(any input*T) -> output*T"),
    identity("NoOp()"),
    general("Placeholder() -> output", unfed),
    general("PlaceholderV2() -> output", unfed),
    one("EnsureShape(input) -> output", |cx| {
        let (mut x, shape) = (cx.input(0), cx.attr::<PartialShape>("shape")?);
        for (axis, size) in shape.0.iter().flatten().enumerate() {
            if let (&Some(size), Some(length)) = (size, cx.extent(x, axis)?.length) {
                cx.check(
                    length.eq(size as i64),
                    &format!("expected the shape {shape}, but axis {axis} has another size"),
                )?;
                x = cx.expect_size(x, axis, Extent::fixed(size))?;
            }
        }
        ensure!(shape.accepts(&x.dims()), "expected the shape {shape}, found a {}", x.ty());
        Ok(x)
    }),
    effect("Assert(condition, any data*T)", assert),
    one("CheckNumerics(tensor) -> output", check_numerics),
    one("CheckNumericsV2(tensor) -> output", check_numerics),
];

fn unfed(_: Context) -> Result<Vec<Value>> {
    Err(invalid_argument!("its value is needed, but it is not an input"))
}

/// The message has the strings among the data. Tensors are not printed.
fn assert(cx: Context) -> Result<()> {
    let condition = cx.input(0);
    ensure!(condition.ty().count() == 1, "the condition must be one bool, but is a {}", condition.ty());
    let part = |value: &Value| match value {
        Value::Text(text) => format!(" [{text}]"),
        _ => " [...]".into(),
    };
    cx.check(condition, &format!("assertion failed:{}", String::from_iter(cx.values()[1..].iter().map(part))))
}

fn check_numerics(cx: Context) -> Result<Tensor> {
    let (x, message) = (cx.input(0), cx.attr::<&str>("message")?);
    cx.check(x.eq(x), &format!("{message}: the tensor has NaN values"))?;
    cx.check(x.is_finite(), &format!("{message}: the tensor has Inf values"))?;
    Ok(x)
}
