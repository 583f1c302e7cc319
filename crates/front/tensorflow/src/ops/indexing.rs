//! Ops that read elements at indices. An index that is out of range fails the run.

use wootz_ir::{Dims, ElementType, Extent, IndexingAxes, Op, Tensor, element_count, index_type, spliced};

use super::operands::axes;
use super::scatter::{Merge, scatter_rows};
use super::shapes::{axis, dims_of, integers};
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, one};

pub(super) const OPS: &[OpRow] = &[
    one("Gather(params, indices) -> output", |cx| gather(cx, cx.input(0), 0, 0)),
    one("GatherV2(params, indices, const axis; batch_dims=0) -> output", |cx| {
        let (axis, batch) = (axis(cx.integer(2)?, cx.input(0).rank())?, batch_axes(cx)?);
        gather(cx, cx.input(0), axis, batch)
    }),
    one("ResourceGather(var resource, indices; batch_dims=0) -> output", |cx| {
        gather(cx, cx.read(0)?, batch_axes(cx)?, batch_axes(cx)?)
    }),
    one("GatherNd(params, indices; bad_indices_policy='') -> output", |cx| {
        gather_nd(cx, cx.input(0), ignores_bad_indices(cx)?)
    }),
    one("ResourceGatherNd(var resource, indices) -> output", |cx| gather_nd(cx, cx.read(0)?, false)),
    one("DynamicStitch(size indices*N, data*N) -> merged", stitch),
    one("ParallelDynamicStitch(size indices*N, data*N) -> merged", stitch),
    one("UnravelIndex(indices, dims) -> output", unravel_index),
];

/// Indices in a signed type that also holds `limit`.
pub(super) fn comparable(indices: Tensor<'_>, limit: usize) -> Result<Tensor<'_>> {
    let element = indices.element();
    ensure!(element.is_integer(), "indices must be integers, but are a {}", indices.ty());
    let is_short = element.bits() < 32 || element == ElementType::I32;
    Ok(indices.convert(if is_short { index_type(limit) } else { ElementType::I64 }))
}

pub(super) fn in_range(indices: Tensor<'_>, limit: usize) -> Result<Tensor<'_>> {
    let indices = comparable(indices, limit)?;
    Ok(indices.ge(0) & indices.lt(limit as i64))
}

pub(super) fn check_indices<'b>(
    cx: Context<'b>,
    indices: Tensor<'b>,
    limit: usize,
    what: &str,
) -> Result<()> {
    cx.check(in_range(indices, limit)?, &format!("{what} is not in [0, {limit})"))
}

/// Like [`check_indices`], for an axis that may be bounded.
pub(super) fn check_indices_into<'b>(
    cx: Context<'b>,
    indices: Tensor<'b>,
    axis: Extent<'b>,
    what: &str,
) -> Result<()> {
    match axis.length {
        Some(_) => cx.check(in_axis(indices, axis)?, &format!("{what} is outside its axis")),
        None => check_indices(cx, indices, axis.bound, what),
    }
}

fn in_axis<'b>(indices: Tensor<'b>, axis: Extent<'b>) -> Result<Tensor<'b>> {
    let Some(length) = axis.length else { return in_range(indices, axis.bound) };
    let indices = comparable(indices, axis.bound)?;
    Ok(indices.ge(0) & indices.lt(length.convert(indices.element())))
}

/// Whether each index vector, along the last axis of `indices`, lies within the shape `limits`.
pub(super) fn vectors_in_range<'b>(indices: Tensor<'b>, limits: &[usize]) -> Result<Tensor<'b>> {
    vectors_in_shape(indices, &Vec::from_iter(limits.iter().copied().map(Extent::fixed)))
}

pub(super) fn vectors_in_shape<'b>(indices: Tensor<'b>, limits: &[Extent<'b>]) -> Result<Tensor<'b>> {
    let last = indices.rank().saturating_sub(1);
    let always = integers(indices.builder(), ElementType::Bool, &[], [1])?.splat(&indices.dims()[..last]);
    let mut components = limits.iter().enumerate();
    components.try_fold(always, |valid, (axis, &limit)| Ok(valid & in_axis(indices.at(last, axis), limit)?))
}

pub(super) fn ignores_bad_indices(cx: Context) -> Result<bool> {
    match cx.attr("bad_indices_policy")? {
        "" | "DEFAULT" | "ERROR" => Ok(false),
        "IGNORE" => Ok(true),
        policy => Err(invalid!("there is no bad_indices_policy '{policy}'")),
    }
}

/// The slices of `x`'s first axis at positions known at compile time.
pub(super) fn take_rows<'b>(x: Tensor<'b>, rows: &[usize]) -> Result<Tensor<'b>> {
    let element = index_type(rows.iter().copied().max().unwrap_or(0));
    Ok(x.take(0, integers(x.builder(), element, &[rows.len()], rows.iter().map(|&row| row as i64))?))
}

/// How index vectors of `depth` components, along the last axis of indices of rank `outer + 1`, pick slices
/// of a tensor of rank `rank`.
pub(super) fn vector_layout(rank: usize, outer: usize, depth: usize) -> Box<IndexingAxes> {
    Box::new(IndexingAxes {
        window: axes(outer..outer + rank.saturating_sub(depth)),
        collapsed: axes(0..depth),
        indexed: axes(0..depth),
        index_vector: outer,
        ..IndexingAxes::default()
    })
}

fn batch_axes(cx: Context) -> Result<usize> {
    let (batch, rank) = (cx.attr::<i64>("batch_dims")?, cx.input(1).rank() as i64);
    ensure!((-rank..=rank).contains(&batch), "batch_dims {batch} is out of range for indices of rank {rank}");
    Ok(if batch < 0 { batch + rank } else { batch } as usize)
}

fn gather<'b>(cx: Context<'b>, x: Tensor<'b>, axis: usize, batch: usize) -> Result<Tensor<'b>> {
    let mut inputs = [x, cx.input(1)];
    (0..batch).try_for_each(|axis| cx.agree(&mut inputs, |_| axis))?;
    let ([x, indices], dims) = (inputs, inputs[0].dims());
    ensure!(axis < dims.len(), "a {} has no axis {axis} to gather from", x.ty());
    ensure!(batch <= axis, "axis {axis} is one of the {batch} batch axes");
    let shares_batch = dims[..batch] == indices.dims()[..batch];
    ensure!(shares_batch, "a {} and a {} differ in their {batch} batch axes", x.ty(), indices.ty());
    let result = x.take_batched(axis, indices, batch);
    if result.ty().count() > 0 {
        check_indices_into(cx, indices, cx.extent(x, axis)?, "an index")?;
    }
    Ok(result)
}

fn gather_nd<'b>(cx: Context<'b>, x: Tensor<'b>, ignores_bad: bool) -> Result<Tensor<'b>> {
    let (indices, dims) = (cx.input(1), x.dims());
    let depth = indices.dims().last().copied().filter(|&depth| depth <= dims.len());
    let depth =
        depth.ok_or_else(|| invalid!("a {} does not hold indices into a {}", indices.ty(), x.ty()))?;
    let slice_sizes =
        dims.iter().enumerate().map(|(axis, &size)| if axis < depth { size.min(1) } else { size });
    let layout = vector_layout(dims.len(), indices.rank() - 1, depth);
    let result =
        cx.builder().apply(Op::Gather { axes: layout, slice_sizes: slice_sizes.collect() }, &[x, indices]);
    let valid = vectors_in_shape(indices, &cx.extents(x)?[..depth])?;
    if ignores_bad {
        return Ok(valid.extend(&result.dims()).select(result, 0));
    }
    cx.check(valid, &format!("an index is outside shape {dims:?}"))?;
    Ok(result)
}

/// Each row of the result is the last slice that names it, or else zeros.
fn stitch(cx: Context<'_>) -> Result<Tensor<'_>> {
    let (mut parts, mut indices, mut row) = (Vec::new(), Vec::new(), None);
    for (index, data) in cx.list("data").into_iter().enumerate() {
        let mut pair = [cx.input(index), data];
        (0..pair[0].rank()).try_for_each(|axis| cx.agree(&mut pair, |_| axis))?;
        let (data, [outer, dims]) = (pair[1], pair.map(Tensor::dims));
        cx.require_fixed(data, outer.len()..dims.len())?;
        let fits = dims
            .strip_prefix(&outer[..])
            .is_some_and(|own| *row.get_or_insert_with(|| Dims::from(own)) == Dims::from(own));
        ensure!(fits, "a {} does not hold a slice like the others for each of {outer:?} indices", data.ty());
        parts.push(data.regroup(0..outer.len(), &[element_count(&outer)]));
        indices.push(pair[0].flatten());
    }
    let row = row.ok_or_else(|| invalid!("there is nothing to stitch"))?;
    if let Some(unknown) = (0..indices.len()).find(|&index| !cx.is_constant(index)) {
        let indices = cx.builder().concatenate(&indices, 0);
        cx.check(indices.ge(0), "an index is negative")?;
        let rows =
            cx.sized_by(unknown, indices.reduce_max(&[0]).convert(ElementType::I64).max(-1) + 1, None)?;
        let zeros = parts[0].scalar_like(0.0).splat(&spliced(&row, 0..0, &[rows.bound]));
        let merged = scatter_rows(zeros, indices, cx.builder().concatenate(&parts, 0), Merge::Replace)?;
        return Ok(merged.with_length(0, rows.size(cx.builder())));
    }
    let targets = (0..indices.len()).map(|index| cx.sizes(index)).collect::<Result<Vec<_>>>()?;
    let targets = Vec::from_iter(targets.into_iter().flatten());
    let rows = targets.iter().max().map_or(0, |last| last + 1);
    let mut sources = Vec::new();
    sources.try_reserve_exact(rows).map_err(|_| invalid!("there is no memory for {rows} rows"))?;
    sources.resize(rows, targets.len());
    for (source, &target) in targets.iter().enumerate() {
        sources[target] = source;
    }
    parts.push(parts[0].scalar_like(0.0).splat(&spliced(&row, 0..0, &[1])));
    take_rows(cx.builder().concatenate(&parts, 0), &sources)
}

fn unravel_index(cx: Context<'_>) -> Result<Tensor<'_>> {
    let [mut rest, dims] = cx.inputs();
    let [rank] = dims_of(dims, "dims")?;
    ensure!(
        rest.rank() <= 1 && (1..=usize::from(u8::MAX)).contains(&rank),
        "cannot unravel a {} into {rank} axes",
        rest.ty()
    );
    cx.check(dims.gt(0), "the shape has an axis whose size is not positive")?;
    let (is_natural, mut coordinates) = (rest.ge(0), Vec::new());
    for axis in (0..rank).rev() {
        coordinates.insert(0, rest % dims.at(0, axis));
        rest = rest / dims.at(0, axis);
    }
    cx.check(is_natural & rest.eq(0), "an index is outside the shape")?;
    Ok(Tensor::stack(&coordinates, 0))
}
