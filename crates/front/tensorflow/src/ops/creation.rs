//! Ops that make a tensor from a few numbers.

use wootz_ir::{BinaryOp, ElementType, Extent, Literal, Op, Tensor, index_type, spliced};

use super::indexing::comparable;
use super::operands::scalar;
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, one};

pub(super) const OPS: &[OpRow] = &[
    one("Fill(size dims, value) -> output", |cx| {
        let value = cx.input(1);
        ensure!(value.ty().count() == 1, "the value must be a scalar, but is a {}", value.ty());
        Ok(filled(value.reshape(&[]), &cx.shape(0)?))
    }),
    one("Empty(size shape) -> output", |cx| Ok(filled(cx.builder().zero(cx.attr("dtype")?), &cx.shape(0)?))),
    one("ZerosLike(shape x) -> y", |cx| Ok(filled(cx.input(0).scalar_like(0.0), &cx.extents(cx.input(0))?))),
    one("OnesLike(shape x) -> y", |cx| Ok(filled(cx.input(0).scalar_like(1.0), &cx.extents(cx.input(0))?))),
    one("Range(start, size limit, delta) -> output", range),
    one("LinSpace(start, stop, const num) -> output", lin_space),
    one("OneHot(indices, size depth, on_value, off_value; axis=-1) -> output", one_hot),
];

pub(super) fn filled<'b>(scalar: Tensor<'b>, shape: &[Extent<'b>]) -> Tensor<'b> {
    scalar.splat(&Extent::bounds(shape)).with_extents(shape)
}

/// A range of integers that only a run knows.
fn bounded_range(cx: Context<'_>) -> Result<Tensor<'_>> {
    let [start, limit, delta] = cx.inputs().map(|end| end.reshape(&[]));
    let [first, last, step] = [start, limit, delta].map(|end| end.convert(ElementType::I64));
    let is_from_zero = cx.range(start)?.as_point() == Some(0);
    let distance = if is_from_zero { last } else { last - first };
    let distance = distance.unless(step.lt(0), -distance);
    cx.check(step.ne(0) & distance.ge(0), "the steps do not lead from `start` to `limit`")?;
    let size = match (cx.range(delta)?.as_point(), multiple(cx, limit, delta).filter(|_| is_from_zero)) {
        (Some(1), _) => distance,
        (Some(step), _) => (distance.max(0) + (step.abs() - 1) as i64) / step.abs().max(1) as i64,
        (None, Some(count)) => count,
        (None, None) => ((distance - 1).max(0) / step.max(-step).max(1) + 1).min(distance),
    };
    let extent =
        cx.sized(size, None)?.ok_or_else(|| cx.unbounded(1).unless_sized([start.value(), delta.value()]))?;
    let steps = cx.builder().iota(index_type(extent.bound), &[extent.bound], 0);
    Ok((steps.convert(start.element()) * delta + start).with_extents(&[extent]))
}

/// `n`, if `x` is made as `n * factor`, as the end of the offsets of `n` rows is.
fn multiple<'b>(cx: Context<'b>, x: Tensor<'b>, factor: Tensor<'b>) -> Option<Tensor<'b>> {
    let tape = cx.builder().so_far();
    let product = tape.producer(x.value()).filter(|node| node.op == Op::Binary(BinaryOp::Multiply))?;
    let side = product.operands.iter().position(|&operand| operand == factor.value())?;
    Some(cx.builder().tensor(product.operands[1 - side]))
}

fn range(cx: Context<'_>) -> Result<Tensor<'_>> {
    if cx.input(0).element().is_integer() && !(0..3).all(|index| cx.is_constant(index)) {
        return bounded_range(cx);
    }
    let (start, limit, delta) = (cx.constant(0)?, cx.constant(1)?, cx.constant(2)?);
    for bound in [&start, &limit, &delta] {
        ensure!(bound.ty().count() == 1, "a range is made from scalars, not from a {}", bound.ty());
    }
    let size = range_size([&start, &limit, &delta])
        .ok_or_else(|| invalid!("steps of {delta:?} do not lead from {start:?} to {limit:?}"))?;
    let element = start.ty().element;
    let [start, delta] = [start, delta].map(|bound| cx.builder().constant(bound).reshape(&[]));
    Ok(cx.builder().iota(index_type(size), &[size], 0).convert(element) * delta + start)
}

fn range_size(bounds: [&Literal; 3]) -> Option<usize> {
    if let [Some(start), Some(limit), Some(delta)] = bounds.map(|bound| bound.integer_at(0)) {
        let distance = u128::try_from((limit - start) * delta.signum()).ok().filter(|_| delta != 0)?;
        return distance.div_ceil(delta.unsigned_abs()).try_into().ok();
    }
    // TensorFlow counts in the range's own type, and its rounding decides whether there is one step more.
    let [start, limit, delta] = bounds.map(|bound| bound.float_at(0));
    let rounded = |value| Literal::from_f64(bounds[0].ty().element, value).float_at(0);
    let steps = rounded(rounded(limit? - start?)? / delta?)?;
    (steps >= 0.0 && steps.is_finite()).then_some(steps.ceil() as usize)
}

fn lin_space(cx: Context<'_>) -> Result<Tensor<'_>> {
    let (start, stop) = (scalar(cx.input(0), "start")?, scalar(cx.input(1), "stop")?);
    let size = cx.integer(2)?;
    ensure!(size > 0, "the number of points must be positive, but is {size}");
    if size == 1 {
        return Ok(start.reshape(&[1]));
    }
    let steps = cx.builder().iota(ElementType::I64, &[size as usize], 0);
    let points = steps.convert(start.element()) * ((stop - start) / (size - 1)) + start;
    Ok(points.unless(steps.eq(size - 1), stop))
}

fn one_hot(cx: Context<'_>) -> Result<Tensor<'_>> {
    let (indices, Extent { bound: depth, length }) = (cx.input(0), cx.count(1, "classes")?);
    let (on, off) = (scalar(cx.input(2), "on_value")?, scalar(cx.input(3), "off_value")?);
    let axis = match cx.attr::<i64>("axis")? {
        -1 => indices.rank(),
        axis => usize::try_from(axis)
            .ok()
            .filter(|&axis| axis <= indices.rank())
            .ok_or_else(|| invalid!("axis {axis} is out of range for indices of rank {}", indices.rank()))?,
    };
    let dims = spliced(&indices.dims(), axis..axis, &[depth]);
    let others: Vec<_> = (0..dims.len()).filter(|&other| other != axis).collect();
    let indices = comparable(indices, depth)?.broadcast(&dims, &others);
    let result = indices.eq(cx.builder().iota(indices.element(), &dims, axis)).select(on, off);
    Ok(length.map_or(result, |length| result.with_length(axis, length)))
}
