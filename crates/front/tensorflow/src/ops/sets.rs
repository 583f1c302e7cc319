//! Ops whose results have shapes that depend on the values of an input, which must be a constant.

use rustc_hash::{FxHashMap, FxHashSet};
use wootz_ir::{ElementType, Literal, Tensor, TensorType, element_count, row_major_strides};

use super::indexing::take_rows;
use super::shapes::{axis, dims_of, integers, shape_vector};
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, many, one};

pub(super) const OPS: &[OpRow] = &[
    one("Where(selector input) -> index", nonzero),
    many("Unique(selector x; out_idx=int32) -> y, idx", |cx| Ok(unique(cx)?[..2].to_vec())),
    many("UniqueV2(selector x, const axis; out_idx=int32) -> y, idx", |cx| Ok(unique(cx)?[..2].to_vec())),
    many("UniqueWithCounts(selector x; out_idx=int32) -> y, idx, count", unique),
    many("UniqueWithCountsV2(selector x, const axis; out_idx=int32) -> y, idx, count", unique),
    many("ListDiff(selector x, selector y; out_idx=int32) -> out, idx", list_difference),
    many("DynamicPartition(data, selector partitions) -> outputs*num_partitions", partition),
];

/// Equal for equal numbers, and `None` for one that equals nothing. It is 0 for either zero.
type NumberKey = Option<u128>;

/// The key of each element of a constant input.
fn keys(cx: Context, index: usize) -> Result<Vec<NumberKey>> {
    let literal = cx.constant(index)?;
    let (element, size) = (literal.ty().element, literal.ty().count());
    let width = if element.is_complex() { 2 } else { 1 };
    let parts = Literal::from_bytes(TensorType::new(element.real(), &[size, width]), literal.bytes())?;
    let part = |position| match parts.float_at(position) {
        Some(float) if float.is_nan() => None,
        Some(0.0) => Some(0),
        _ => Some(parts.bits_at(position)),
    };
    let key = |position| (0..width).try_fold(0, |key, own| Some((key << 64) | part(position * width + own)?));
    Ok((0..size).map(key).collect())
}

fn nonzero(cx: Context<'_>) -> Result<Tensor<'_>> {
    let (keys, dims) = (keys(cx, 0)?, cx.input(0).dims());
    let found: Vec<_> = (0..keys.len()).filter(|&position| keys[position] != Some(0)).collect();
    let strides = row_major_strides(&dims);
    let coordinates = found.iter().flat_map(|position| {
        strides.iter().zip(&dims).map(move |(stride, size)| (position / stride % size) as i64)
    });
    integers(cx.builder(), ElementType::I64, &[found.len(), dims.len()], coordinates)
}

/// The distinct slices in the order in which they first come, each slice's place among them, and their counts.
fn unique(cx: Context<'_>) -> Result<Vec<Tensor<'_>>> {
    let (x, keys) = (cx.input(0), keys(cx, 0)?);
    let listed = if cx.input_count() > 1 { cx.integers(1)? } else { Vec::new() };
    let axis = match listed[..] {
        [] => dims_of::<1>(x, "x").map(|_| 0)?,
        [listed] => axis(listed, x.rank())?,
        _ => return Err(invalid!("there may be only one axis, but {listed:?} are given")),
    };
    let (size, inner) = (x.dims()[axis], element_count(&x.dims()[axis + 1..]));
    let (mut seen, mut firsts, mut places, mut counts) = (FxHashMap::default(), vec![], vec![], vec![]);
    for position in 0..size {
        let runs = keys.chunks(inner.max(1)).skip(position).step_by(size);
        let slice: Option<Vec<_>> = runs.flatten().copied().collect();
        let place = slice.map_or(firsts.len(), |slice| *seen.entry(slice).or_insert(firsts.len()));
        if place == firsts.len() {
            firsts.push(position);
            counts.push(0);
        }
        counts[place] += 1;
        places.push(place);
    }
    let vector = |values: &[usize]| shape_vector(cx.builder(), cx.attr("out_idx")?, values);
    Ok(vec![x.take(axis, vector(&firsts)?), vector(&places)?, vector(&counts)?])
}

fn list_difference(cx: Context<'_>) -> Result<Vec<Tensor<'_>>> {
    let ([size], [_]) = (dims_of(cx.input(0), "x")?, dims_of(cx.input(1), "y")?);
    let (own, removed): (_, FxHashSet<_>) = (keys(cx, 0)?, keys(cx, 1)?.into_iter().flatten().collect());
    let kept: Vec<_> =
        (0..size).filter(|&position| own[position].is_none_or(|key| !removed.contains(&key))).collect();
    Ok(vec![take_rows(cx.input(0), &kept)?, shape_vector(cx.builder(), cx.attr("out_idx")?, &kept)?])
}

fn partition(cx: Context<'_>) -> Result<Vec<Tensor<'_>>> {
    let (data, outer, parts) = (cx.input(0), cx.input(1).dims(), cx.attr::<usize>("num_partitions")?);
    ensure!(data.dims().starts_with(&outer), "partitions of shape {outer:?} do not fit a {}", data.ty());
    let mut members: FxHashMap<usize, Vec<usize>> = FxHashMap::default();
    for (row, part) in cx.sizes(1)?.into_iter().enumerate() {
        ensure!(part < parts, "partition {part} is not in [0, {parts})");
        members.entry(part).or_default().push(row);
    }
    let rows = data.regroup(0..outer.len(), &[element_count(&outer)]);
    (0..parts).map(|part| take_rows(rows, members.get(&part).map_or(&[], Vec::as_slice))).collect()
}
