//! Biases, activations and their gradients.

use wootz_ir::{Dims, Tensor, UnaryOp};

use super::operands::{common_element, widened};
use super::window::{ImageAxes, check_gradient};
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, one};

const SELU_SCALE: f64 = 1.050_700_987_355_480_5;
/// The negative of the least value that `Selu` approaches.
const SELU_DEPTH: f64 = 1.758_099_340_847_376_8;

pub(super) const OPS: &[OpRow] = &[
    one("BiasAdd(value, bias; data_format='NHWC') -> output", |cx| add_bias(cx, ImageAxes::of(cx)?)),
    one("BiasAddV1(value, bias) -> output", |cx| add_bias(cx, ImageAxes::NHWC)),
    one("BiasAddGrad(out_backprop; data_format='NHWC') -> output", |cx| {
        let gradient = cx.input(0);
        let channel = channel_axis(gradient, ImageAxes::of(cx)?)?;
        Ok(gradient.sum(&(0..gradient.rank()).filter(|&axis| axis != channel).collect::<Dims>()))
    }),
    one("Relu(features) -> activations", |cx| Ok(cx.input(0).max(0.0))),
    one("ReluGrad(gradients, features) -> backprops", |cx| backward(cx, |dy, x| masked(dy, x.gt(0.0)))),
    one("Relu6(features) -> activations", |cx| Ok(cx.input(0).max(0.0).min(6.0))),
    one("Relu6Grad(gradients, features) -> backprops", |cx| {
        backward(cx, |dy, x| masked(dy, x.gt(0.0) & x.lt(6.0)))
    }),
    one("LeakyRelu(features; alpha=0.2) -> activations", |cx| {
        let x = cx.input(0);
        Ok(x.gt(0.0).select(x, x * leak(cx)?))
    }),
    one("LeakyReluGrad(gradients, features; alpha=0.2) -> backprops", |cx| {
        let alpha = leak(cx)?;
        backward(cx, |dy, x| x.gt(0.0).select(dy, dy * alpha))
    }),
    one("Elu(features) -> activations", |cx| smooth(cx, |x| x.lt(0.0).select(x.expm1(), x))),
    one("EluGrad(gradients, outputs) -> backprops", |cx| {
        backward(cx, |dy, y| y.lt(0.0).select((y + 1.0) * dy, dy))
    }),
    one("Selu(features) -> activations", |cx| {
        smooth(cx, |x| x.lt(0.0).select(x.expm1() * SELU_DEPTH, x * SELU_SCALE))
    }),
    one("SeluGrad(gradients, outputs) -> backprops", |cx| {
        backward(cx, |dy, y| y.ge(0.0).select(dy * SELU_SCALE, dy * (y + SELU_DEPTH)))
    }),
    one("Softplus(features) -> activations", |cx| smooth(cx, |x| x.max(0.0) + (-x.abs()).exp().log1p())),
    one("SoftplusGrad(gradients, features) -> backprops", |cx| {
        backward(cx, |dy, x| dy * x.unary(UnaryOp::Logistic))
    }),
    one("Softsign(features) -> activations", |cx| smooth(cx, |x| x / (x.abs() + 1.0))),
    one("SoftsignGrad(gradients, features) -> backprops", |cx| {
        backward(cx, |dy, x| dy / (x.abs() + 1.0).unary(UnaryOp::Square))
    }),
    one("Softmax(logits) -> softmax", |cx| {
        Ok(Softmax::of(cx.input(0))?.probabilities().convert(cx.input(0).element()))
    }),
    one("LogSoftmax(logits) -> logsoftmax", |cx| {
        Ok(Softmax::of(cx.input(0))?.logarithms().convert(cx.input(0).element()))
    }),
];

/// Biases suit any rank from 2, whatever rank the data format's name has.
fn channel_axis(x: Tensor, layout: ImageAxes) -> Result<usize> {
    ensure!(x.rank() >= 2, "the input must have rank 2 or more, but is a {}", x.ty());
    Ok(ImageAxes { rank: x.rank(), ..layout }.channel())
}

fn add_bias(cx: Context, layout: ImageAxes) -> Result<Tensor> {
    let (mut inputs, channel) = (cx.inputs(), channel_axis(cx.input(0), layout)?);
    cx.agree(&mut inputs, |input| [channel, 0][input])?;
    let ([x, bias], dims) = (inputs, inputs[0].dims());
    ensure!(
        bias.dims()[..] == [dims[channel]],
        "the bias has shape {:?}, but the input, of shape {dims:?}, has {} channels",
        bias.dims(),
        dims[channel]
    );
    Ok(x + bias.broadcast(&dims, &[channel]))
}

/// The attribute is an `f32` whatever the element type, and so is its default.
fn leak(cx: Context) -> Result<f64> {
    Ok((cx.attr::<f64>("alpha")? as f32).into())
}

/// A product rather than a choice, so that a gradient that is not finite still shows.
fn masked<'b>(gradient: Tensor<'b>, passes: Tensor<'b>) -> Tensor<'b> {
    gradient * passes.convert(gradient.element())
}

fn smooth<'b>(cx: Context<'b>, formula: impl Fn(Tensor<'b>) -> Tensor<'b>) -> Result<Tensor<'b>> {
    Ok(formula(widened(cx.input(0))?).convert(cx.input(0).element()))
}

fn backward<'b>(
    cx: Context<'b>,
    formula: impl Fn(Tensor<'b>, Tensor<'b>) -> Tensor<'b>,
) -> Result<Tensor<'b>> {
    let [gradient, x] = cx.inputs();
    common_element(&[gradient, x])?;
    check_gradient(gradient, &x.dims())?;
    Ok(formula(gradient, x))
}

/// The parts of a softmax along the last axis, in at least `f32`.
pub(super) struct Softmax<'b> {
    /// The logits less their greatest, so that no exponential overflows.
    shifted: Tensor<'b>,
    powers: Tensor<'b>,
    totals: Tensor<'b>,
}

impl<'b> Softmax<'b> {
    pub fn of(logits: Tensor<'b>) -> Result<Self> {
        ensure!(logits.rank() > 0, "the logits must have an axis, but are a {}", logits.ty());
        let (logits, last) = (widened(logits)?, [logits.rank() - 1]);
        let shifted = logits - logits.reduce_max(&last).extend(&logits.dims());
        let powers = shifted.exp();
        Ok(Self { shifted, powers, totals: powers.sum(&last) })
    }

    pub fn probabilities(&self) -> Tensor<'b> {
        self.powers * (1.0 / self.totals).extend(&self.powers.dims())
    }

    pub fn logarithms(&self) -> Tensor<'b> {
        self.shifted - self.totals.log().extend(&self.shifted.dims())
    }
}
