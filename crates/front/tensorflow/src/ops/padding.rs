//! Padding with a constant or a mirror image.

use wootz_ir::{PadAxis, Tensor};

use super::operands::scalar;
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, one};

pub(super) const OPS: &[OpRow] = &[
    one("Pad(input, const paddings) -> output", |cx| pad(cx, cx.input(0).scalar_like(0.0))),
    one("PadV2(input, const paddings, constant_values) -> output", |cx| {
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

fn pad<'b>(cx: Context<'b>, value: Tensor<'b>) -> Result<Tensor<'b>> {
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
