//! Losses, and accuracy.

use wootz_ir::{Dims, ElementType, Literal, Tensor};

use super::activation::Softmax;
use super::operands::{common_element, widened};
use super::shapes::{broadcast, dims_of};
use crate::Result;
use crate::table::{OpRow, many, one};

pub(super) const OPS: &[OpRow] = &[
    many("SoftmaxCrossEntropyWithLogits(features, labels) -> loss, backprop", |cx| {
        let element = common_element(&cx.inputs::<2>())?;
        let [logits, labels] = broadcast(cx.inputs())?;
        dims_of::<2>(logits, "the logits")?;
        let (softmax, labels) = (Softmax::of(logits)?, widened(labels)?);
        let loss = (labels * -softmax.logarithms()).sum(&[1]);
        Ok(vec![loss.convert(element), (softmax.probabilities() - labels).convert(element)])
    }),
    many("SparseSoftmaxCrossEntropyWithLogits(features, labels) -> loss, backprop", |cx| {
        let [logits, labels] = cx.inputs();
        let Targets { chosen, in_range, classes } = Targets::new(logits, labels)?;
        ensure!(classes > 0, "the logits must have at least one class, but are a {}", logits.ty());
        cx.check(in_range, &format!("a label is outside the range [0, {classes})"))?;
        let softmax = Softmax::of(logits)?;
        let (loss, probabilities) =
            (chosen.select(-softmax.logarithms(), 0.0).sum(&[1]), softmax.probabilities());
        let gradient = chosen.select(probabilities - 1.0, probabilities);
        Ok(vec![loss.convert(logits.element()), gradient.convert(logits.element())])
    }),
    one("L2Loss(t) -> output", |cx| {
        let x = widened(cx.input(0))?;
        Ok(((x * x).sum(&(0..x.rank()).collect::<Dims>()) * 0.5).convert(cx.input(0).element()))
    }),
    one("InTopK(predictions, targets) -> precision", |cx| {
        in_top_k(cx.input(0), cx.input(1), cx.builder().constant(Literal::scalar(cx.attr::<i64>("k")?)))
    }),
    one("InTopKV2(predictions, targets, k) -> precision", |cx| {
        dims_of::<0>(cx.input(2), "`k`")?;
        in_top_k(cx.input(0), cx.input(1), cx.input(2).convert(ElementType::I64))
    }),
];

/// One class for each row of a matrix of scores.
struct Targets<'b> {
    /// Whether each score is its row's target.
    chosen: Tensor<'b>,
    in_range: Tensor<'b>,
    classes: usize,
}

impl<'b> Targets<'b> {
    fn new(scores: Tensor<'b>, labels: Tensor<'b>) -> Result<Self> {
        let [rows, classes] = dims_of(scores, "the scores")?;
        ensure!(
            labels.dims()[..] == [rows] && labels.element().is_integer(),
            "expected an integer label for each of {rows} rows, found a {}",
            labels.ty()
        );
        let in_range = labels.ge(0) & labels.convert(ElementType::I64).lt(classes as i64);
        // A comparison in 32 bits fills twice the lanes. A label that it cuts short is out of range anyway.
        let element = if i32::try_from(classes).is_ok() { ElementType::I32 } else { ElementType::I64 };
        let chosen = scores
            .builder()
            .iota(element, &[rows, classes], 1)
            .eq(labels.convert(element).extend(&scores.dims()));
        Ok(Self { chosen, in_range, classes })
    }
}

/// Ties count in the target's favour. A row with a score that is not finite is never a hit.
fn in_top_k<'b>(scores: Tensor<'b>, labels: Tensor<'b>, k: Tensor<'b>) -> Result<Tensor<'b>> {
    let targets = Targets::new(scores, labels)?;
    let count = |holds: Tensor<'b>| holds.convert(ElementType::I64).sum(&[1]);
    let own = targets.chosen.select(scores, 0.0).sum(&[1]);
    Ok(targets.in_range
        & count(!scores.is_finite()).eq(0)
        & count(scores.gt(own.extend(&scores.dims()))).lt(k))
}
