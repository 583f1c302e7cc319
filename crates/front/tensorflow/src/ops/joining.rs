//! Ops that join tensors along an axis, or part them.

use wootz_ir::{Extent, Tensor, spliced};

use super::shapes::{axis, shape_vector};
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, many, one};

pub(super) const OPS: &[OpRow] = &[
    one("Concat(const concat_dim, values*N) -> output", |cx| concat(cx, cx.integer(0)?)),
    one("ConcatV2(values*N, const axis) -> output", |cx| concat(cx, cx.integer(cx.input_count() - 1)?)),
    one("ParallelConcat(values*N) -> output", |cx| concat(cx, 0)),
    many("ConcatOffset(const concat_dim, shape*N) -> offset*N", concat_offset),
    one("Pack(values*N; axis=0) -> output", pack),
    many("Unpack(value; axis=0) -> output*num", unpack),
    many("Split(const split_dim, value) -> output*num_split", split_evenly),
    many("SplitV(value, const size_splits, const split_dim) -> output*num_split", split),
];

fn first<'b>(parts: &[Tensor<'b>]) -> Result<Tensor<'b>> {
    parts.first().copied().ok_or_else(|| invalid!("there is nothing to join"))
}

fn concat(cx: Context<'_>, along: i64) -> Result<Tensor<'_>> {
    let mut parts = cx.list("values");
    let (along, rank) = (axis(along, first(&parts)?.rank())?, parts[0].rank());
    (0..rank).filter(|&other| other != along).try_for_each(|other| cx.agree(&mut parts, |_| other))?;
    Ok(cx.builder().concatenate(&parts, along))
}

/// Where each part starts in a concatenation.
fn concat_offset(cx: Context<'_>) -> Result<Vec<Tensor<'_>>> {
    if !(1..cx.input_count()).all(|index| cx.is_constant(index)) {
        let (shapes, mut offset) = (cx.list("shape"), cx.input(1).full_like(0.0));
        let is_joined =
            offset.positions(0, offset.element()).eq(axis(cx.integer(0)?, offset.size(0))? as i64);
        let next = |shape| {
            let end = offset + is_joined.select(shape, 0);
            std::mem::replace(&mut offset, end)
        };
        return Ok(shapes.into_iter().map(next).collect());
    }
    let (mut offsets, mut start) = (Vec::new(), 0usize);
    for index in 1..cx.input_count() {
        let (shape, first) = (cx.sizes(index)?, cx.sizes(1)?);
        let axis = axis(cx.integer(0)?, first.len())?;
        let matches = shape.len() == first.len() && spliced(&shape, axis..axis + 1, &[first[axis]]) == first;
        ensure!(matches, "shapes {first:?} and {shape:?} may differ only along axis {axis}");
        let offset = spliced(&vec![0; shape.len()], axis..axis + 1, &[start]);
        offsets.push(shape_vector(cx.builder(), cx.input(index).element(), &offset)?);
        start = start.saturating_add(shape[axis]);
    }
    Ok(offsets)
}

fn pack(cx: Context<'_>) -> Result<Tensor<'_>> {
    let parts = cx.list("values");
    let ty = first(&parts)?.ty();
    for part in &parts {
        ensure!(part.ty() == ty, "cannot stack a {} on a {ty}", part.ty());
    }
    Ok(Tensor::stack(&parts, axis(cx.attr("axis")?, ty.rank() + 1)?))
}

fn unpack(cx: Context<'_>) -> Result<Vec<Tensor<'_>>> {
    let (x, parts) = (cx.input(0), cx.attr::<usize>("num")?);
    let axis = axis(cx.attr("axis")?, x.rank())?;
    let x = cx.expect_size(x, axis, Extent::fixed(parts))?;
    ensure!(x.dims()[axis] == parts, "axis {axis} of a {} does not hold {parts} parts", x.ty());
    Ok((0..parts).map(|position| x.at(axis, position)).collect())
}

fn split_evenly(cx: Context<'_>) -> Result<Vec<Tensor<'_>>> {
    let (x, parts) = (cx.input(1), cx.attr::<usize>("num_split")?);
    let axis = axis(cx.integer(0)?, x.rank())?;
    cx.require_fixed(x, [axis])?;
    let total = x.dims()[axis];
    ensure!(
        total.checked_rem(parts) == Some(0),
        "cannot split an axis of size {total} into {parts} equal parts"
    );
    let size = total / parts;
    Ok((0..parts).map(|part| x.slice_axis(axis, part * size..(part + 1) * size)).collect())
}

fn split(cx: Context<'_>) -> Result<Vec<Tensor<'_>>> {
    let (x, sizes, parts) = (cx.input(0), cx.integers(1)?, cx.attr::<usize>("num_split")?);
    ensure!(sizes.len() == parts, "there are {} sizes for {parts} parts", sizes.len());
    let axis = axis(cx.integer(2)?, x.rank())?;
    cx.require_fixed(x, [axis])?;
    let total = x.dims()[axis];
    let rest = total as i128 - sizes.iter().map(|&size| i128::from(size.max(0))).sum::<i128>();
    let fits = match sizes.iter().filter(|&&size| size < 0).collect::<Vec<_>>()[..] {
        [] => rest == 0,
        [-1] => rest >= 0,
        _ => false,
    };
    ensure!(fits, "cannot split an axis of size {total} into {sizes:?}");
    let mut end = 0;
    let part = |&size: &i64| {
        let start = end;
        end += usize::try_from(size).unwrap_or(rest as usize);
        x.slice_axis(axis, start..end)
    };
    Ok(sizes.iter().map(part).collect())
}
