//! Quantising floats to a symmetric range of integers, and back.

use wootz_ir::{Dims, Tensor};

use super::window::check_gradient;
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, many, one};

pub(super) const OPS: &[OpRow] = &[
    one(
        "QuantizeAndDequantizeV2(input, input_min, input_max; signed_input=true, num_bits=8, range_given=false, \
         round_mode='HALF_TO_EVEN', narrow_range=false, axis=-1) -> output",
        by_attributes,
    ),
    one(
        "QuantizeAndDequantizeV3(input, input_min, input_max, const num_bits; signed_input=true, range_given=true, \
         narrow_range=false, axis=-1) -> output",
        |cx| round(cx, cx.integer(3)?, [cx.input(1), cx.input(2)], "HALF_TO_EVEN"),
    ),
    one(
        "QuantizeAndDequantizeV4(input, input_min, input_max; signed_input=true, num_bits=8, range_given=false, \
         round_mode='HALF_TO_EVEN', narrow_range=false, axis=-1) -> output",
        by_attributes,
    ),
    many(
        "QuantizeAndDequantizeV4Grad(gradients, input, input_min, input_max; axis=-1) \
         -> input_backprop, input_min_backprop, input_max_backprop",
        |cx| {
            let [gradient, x, least, greatest] = cx.inputs();
            check_gradient(gradient, &x.dims())?;
            let is_inside = x.ge(spread(cx, least, x)?) & x.le(spread(cx, greatest, x)?);
            Ok(vec![gradient * is_inside.convert(x.element()), least.full_like(0.0), greatest.full_like(0.0)])
        },
    ),
];

fn by_attributes(cx: Context<'_>) -> Result<Tensor<'_>> {
    round(cx, cx.attr("num_bits")?, [cx.input(1), cx.input(2)], cx.attr("round_mode")?)
}

/// The axis of `x` along which each channel has a range of its own, if there is one.
fn channel_axis(cx: Context, x: Tensor) -> Result<Dims> {
    let axis = cx.attr::<i64>("axis")?;
    ensure!((-1..x.rank() as i64).contains(&axis), "a {} has no axis {axis}", x.ty());
    Ok(usize::try_from(axis).into_iter().collect())
}

/// A number for each channel, at each of its elements.
fn spread<'b>(cx: Context<'b>, numbers: Tensor<'b>, x: Tensor<'b>) -> Result<Tensor<'b>> {
    let axis = channel_axis(cx, x)?;
    ensure!(
        numbers.dims() == wootz_ir::pick(&x.dims(), &axis),
        "a range whose end is a {} does not suit a {}",
        numbers.ty(),
        x.ty()
    );
    Ok(numbers.broadcast(&x.dims(), &axis))
}

fn round<'b>(cx: Context<'b>, bits: i64, given: [Tensor<'b>; 2], mode: &str) -> Result<Tensor<'b>> {
    let (x, is_signed, is_given) = (cx.input(0), cx.attr::<bool>("signed_input")?, cx.attr("range_given")?);
    ensure!((1..63 - i64::from(is_signed)).contains(&bits), "`num_bits` is out of range: {bits}");
    let is_narrow: bool = cx.attr("narrow_range")?;
    let (lowest, highest) = match is_signed {
        true => (i64::from(is_narrow) - (1 << (bits - 1)), (1 << (bits - 1)) - 1),
        false => (0, (1 << bits) - 1),
    };
    let channel = channel_axis(cx, x)?;
    let others = Dims::from_iter((0..x.rank()).filter(|axis| !channel.contains(axis)));
    let [least, greatest] = if is_given { given } else { [x.reduce_min(&others), x.reduce_max(&others)] };
    if is_given {
        cx.check(least.le(greatest), "`input_min` is above `input_max`")?;
    }

    // The end that needs the smaller scale keeps its place, and the other moves out to a level.
    let limit = super::operands::finite_limit(x.element());
    let scale_for = |level: i64, end: Tensor<'b>| (end * level).gt(0.0).select(level as f64 / end, limit);
    let (below, above) = (scale_for(lowest, least), scale_for(highest, greatest));
    let keeps_least = below.lt(above);
    let (scale, step) =
        (keeps_least.select(below, above), keeps_least.select(least / lowest, greatest / highest));
    let (least, greatest) =
        (keeps_least.select(least, step * lowest), keeps_least.select(step * highest, greatest));

    let clamped = if is_given { x.min(spread(cx, greatest, x)?).max(spread(cx, least, x)?) } else { x };
    let scaled = clamped * spread(cx, scale, x)?;
    let level = match mode {
        "HALF_TO_EVEN" => scaled.round_even(),
        "HALF_UP" => (scaled + 0.5).floor(),
        _ => return Err(invalid!("there is no round_mode '{mode}'")),
    };
    Ok(level * spread(cx, step, x)?)
}
