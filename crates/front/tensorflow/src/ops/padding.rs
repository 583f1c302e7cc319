//! Padding with a constant or a mirror image.

use wootz_ir::{Dims, ElementType, PadAxis, Tensor};

use super::operands::scalar;
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, one};

pub(super) const OPS: &[OpRow] = &[
    one("Pad(input, size paddings) -> output", |cx| pad(cx, cx.input(0).scalar_like(0.0))),
    one("PadV2(input, size paddings, constant_values) -> output", |cx| {
        pad(cx, scalar(cx.input(2), "constant_values")?)
    }),
    one("MirrorPad(input, const paddings) -> output", mirror_pad),
    one("MirrorPadGrad(input, const paddings) -> output", mirror_pad_gradient),
];

/// The amount for each end of each axis.
fn margins(cx: Context) -> Result<Vec<[usize; 2]>> {
    let (axes, given) = (cx.input(0).rank(), cx.input(1).ty());
    ensure!(given.dims[..] == [axes, 2], "the margins must have shape [{axes}, 2], but are a {given}");
    Ok(cx.sizes(1)?.chunks(2).map(|ends| [ends[0], ends[1]]).collect())
}

/// Margins that only a run knows make an axis bounded.
fn pad_at_run_time<'b>(cx: Context<'b>, value: Tensor<'b>) -> Result<Tensor<'b>> {
    let (x, given) = (cx.executor.padded(cx.input(0))?, cx.input(1));
    let rank = x.buffer.rank();
    ensure!(
        given.dims()[..] == [rank, 2],
        "the margins must have shape [{rank}, 2], but are a {}",
        given.ty()
    );
    cx.check(given.ge(0), "a margin is negative")?;
    let (mut shape, mut starts) = (x.extents(), Vec::new());
    for (extent, ends) in shape.iter_mut().zip(cx.scalars(1)?.chunks(2)) {
        let [low, high] = [0, 1].map(|end| ends[end].convert(ElementType::I64).max(0));
        let size = cx.executor.size_of(*extent).convert(ElementType::I64);
        *extent = cx.sized_by(1, size + low + high, None)?;
        starts.push(low);
    }
    // What lies past a length must not push the start back.
    let spare = |axis: usize| if x.lengths[axis].is_some() { x.buffer.size(axis) } else { 0 };
    let room = Dims::from_iter((0..rank).map(|axis| shape[axis].bound + spare(axis)));
    Ok(value.splat(&room).dynamic_update_slice(x.filled(0..rank, value), &starts).with_extents(&shape))
}

fn pad<'b>(cx: Context<'b>, value: Tensor<'b>) -> Result<Tensor<'b>> {
    if !cx.is_constant(1) {
        return pad_at_run_time(cx, value);
    }
    let padding = |[low, high]: [usize; 2]| PadAxis { low: low as i64, high: high as i64, interior: 0 };
    Ok(cx.input(0).pad(value, margins(cx)?.into_iter().map(padding)))
}

/// How many elements at an edge a mirror leaves out, having checked that the margins fit in what remains.
fn mirror_gap(cx: Context, size: usize, ends: [usize; 2]) -> Result<usize> {
    let gap = match cx.attr("mode")? {
        "REFLECT" => 1,
        "SYMMETRIC" => 0,
        mode => return Err(invalid!("there is no mode '{mode}'")),
    };
    let fits = ends.iter().all(|&margin| margin == 0 || margin + gap <= size);
    ensure!(fits, "an axis of size {size} is too short to mirror by {ends:?}");
    Ok(gap.min(size))
}

fn mirror_pad(cx: Context<'_>) -> Result<Tensor<'_>> {
    let (mut x, dims) = (cx.input(0), cx.input(0).dims());
    for (axis, [low, high]) in margins(cx)?.into_iter().enumerate() {
        let gap = mirror_gap(cx, dims[axis], [low, high])?;
        let [before, after] = [gap..gap + low, dims[axis] - gap - high..dims[axis] - gap]
            .map(|mirrored| x.slice_axis(axis, mirrored).reverse(&[axis]));
        x = cx.builder().concatenate(&[before, x, after], axis);
    }
    Ok(x)
}

fn mirror_pad_gradient(cx: Context<'_>) -> Result<Tensor<'_>> {
    let (mut x, dims) = (cx.input(0), cx.input(0).dims());
    for (axis, [low, high]) in margins(cx)?.into_iter().enumerate() {
        let size = dims[axis].checked_sub(low + high);
        let size =
            size.ok_or_else(|| invalid!("axis {axis} is shorter than its margins {low} and {high}"))?;
        let gap = mirror_gap(cx, size, [low, high])?;
        let mut sum = x.slice_axis(axis, low..low + size);
        for (start, width, onto) in [(0, low, gap), (low + size, high, size - gap - high)] {
            if width > 0 {
                let folded = x.slice_axis(axis, start..start + width).reverse(&[axis]);
                sum = sum
                    + folded.pad_axis(x.scalar_like(0.0), axis, onto as i64, (size - onto - width) as i64);
            }
        }
        x = sum;
    }
    Ok(x)
}
