//! Ops that make a tensor from a few numbers.

use wootz_ir::{ElementType, Literal, Tensor, TensorType, index_type, spliced};

use super::indexing::comparable;
use super::operands::scalar;
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, one};

pub(super) const OPS: &[OpRow] = &[
    one("Fill(const dims, value) -> output", |cx| {
        let value = cx.input(1);
        ensure!(value.ty().count() == 1, "the value must be a scalar, but is a {}", value.ty());
        Ok(value.reshape(&[]).splat(&cx.sizes(0)?))
    }),
    one("Empty(const shape) -> output", |cx| {
        Ok(cx.builder().full(&TensorType::new(cx.attr("dtype")?, &cx.sizes(0)?), 0.0))
    }),
    one("ZerosLike(shape x) -> y", |cx| Ok(cx.input(0).full_like(0.0))),
    one("OnesLike(shape x) -> y", |cx| Ok(cx.input(0).full_like(1.0))),
    one("Range(const start, const limit, const delta) -> output", range),
    one("LinSpace(start, stop, const num) -> output", lin_space),
    one("OneHot(indices, const depth, on_value, off_value; axis=-1) -> output", one_hot),
];

fn range(cx: Context<'_>) -> Result<Tensor<'_>> {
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
    let (indices, depth) = (cx.input(0), cx.integer(1)?);
    let depth = usize::try_from(depth).map_err(|_| invalid!("the depth is negative: {depth}"))?;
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
    Ok(indices.eq(cx.builder().iota(indices.element(), &dims, axis)).select(on, off))
}
