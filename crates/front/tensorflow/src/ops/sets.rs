//! Ops that select elements by their values. The size of what they select from bounds that of the result.

use wootz_ir::ElementType::{Bool, I32, I64, U8};
use wootz_ir::{Builder, Direction, Op, Tensor, element_count, repeat, row_major_strides};

use super::indexing::check_indices;
use super::reduction::running;
use super::scatter::{Merge, scatter_rows};
use super::shapes::{axis, dims_of};
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, many, one};

pub(super) const OPS: &[OpRow] = &[
    one("Where(input) -> index", nonzero),
    many("Unique(x; out_idx=int32) -> y, idx", |cx| Ok(unique(cx)?[..2].to_vec())),
    many("UniqueV2(x, const axis; out_idx=int32) -> y, idx", |cx| Ok(unique(cx)?[..2].to_vec())),
    many("UniqueWithCounts(x; out_idx=int32) -> y, idx, count", unique),
    many("UniqueWithCountsV2(x, const axis; out_idx=int32) -> y, idx, count", unique),
    many("ListDiff(x, y; out_idx=int32) -> out, idx", list_difference),
    many("DynamicPartition(data, partitions) -> outputs*num_partitions", partition),
];

/// How many elements of a vector are true, up to and including each.
fn ranks(mask: Tensor<'_>) -> Result<Tensor<'_>> {
    ensure!(i32::try_from(mask.size(0)).is_ok(), "cannot select among the elements of a {}", mask.ty());
    running(mask.convert(I32), 0, false, mask.builder().zero(I32), |a, b| a + b)
}

/// The positions at which a vector is true.
fn positions_of(mask: Tensor<'_>) -> Result<Tensor<'_>> {
    // Every element is written, so that no branch is mispredicted. The next true one overwrites those before it.
    let (positions, places) = (mask.positions(0, I32), ranks(mask)? - mask.convert(I32));
    let found = scatter_rows(positions.full_like(0.0), places, positions, Merge::Replace)?;
    Ok(found.with_length(0, mask.convert(I32).sum(&[0])))
}

fn nonzero(cx: Context<'_>) -> Result<Tensor<'_>> {
    // Positions in the buffer give the same coordinates in the same order.
    let (x, dims) = (cx.input(0), cx.input(0).dims());
    let mask = cx.executor.padded(if x.element() == Bool { x } else { x.ne(0) })?.zeroed(0..dims.len());
    let found = positions_of(mask.flatten())?;
    let coordinate = |(axis, stride): (usize, usize)| {
        let quotient = if stride > 1 { found / stride as i64 } else { found };
        if axis > 0 { quotient % dims[axis].max(1) as i64 } else { quotient }.convert(I64)
    };
    let coordinates = Vec::from_iter(row_major_strides(&dims).into_iter().enumerate().map(coordinate));
    if dims.is_empty() || dims.contains(&0) {
        let none = cx.builder().zero(I64).splat(&[found.size(0), dims.len()]);
        return Ok(none.with_length(0, found.length(0)));
    }
    Ok(Tensor::stack(&coordinates, 1))
}

/// `order`, stably sorted by the keys that it picks.
fn sorted_by<'b>(order: Tensor<'b>, keys: Tensor<'b>) -> wootz_ir::Result<Tensor<'b>> {
    let (is_less, element) =
        (Op::Compare { direction: Direction::Lt, total_order: keys.element().is_float() }, keys.element());
    let comparator = Builder::scalar_function("is_less", &[element, element, I32, I32], |builder, x| {
        vec![builder.apply(is_less, &x[..2])]
    })?;
    Ok(order.builder().apply_many(Op::Sort { axis: 0, comparator }, &[keys.take(0, order), order])?[1])
}

/// For each row of a matrix, the position of the first that is equal to it. A row with a NaN equals no other.
fn first_equals<'b>(cx: Context<'b>, rows: Tensor<'b>) -> Result<Tensor<'b>> {
    /// More columns than this are sorted by in a loop.
    const UNROLLED: usize = 4;
    let rows = match rows.element() {
        Bool => rows.convert(U8),
        element if element.is_complex() => cx.builder().concatenate(&[rows.real(), rows.imag()], 1),
        _ => rows,
    };
    // The two zeros are equal.
    let rows = if rows.element().is_float() { rows.promoted().unless(rows.eq(0), 0) } else { rows };
    let positions = cx.builder().iota(I32, &[rows.size(0)], 0).with_extents(&[cx.extent(rows, 0)?]);
    let order = match rows.size(1) {
        columns @ ..=UNROLLED => {
            (0..columns).try_fold(positions, |order, column| sorted_by(order, rows.at(1, column)))?
        }
        columns => repeat(cx.builder().up_to(columns), &[positions], &[rows], |column, order, rows| {
            Ok(vec![sorted_by(order[0], rows[0].read(1, column))?])
        })?[0],
    };
    let sorted = rows.take(0, order);
    let is_new = sorted.ne(sorted.take(0, positions - 1)).any(&[1]);
    let starts = running(is_new.select(positions, 0), 0, false, cx.builder().zero(I32), |a, b| a.max(b))?;
    scatter_rows(positions, order, order.take(0, starts), Merge::Replace)
}

/// The distinct slices in the order in which they first come, each slice's place among them, and their counts.
fn unique(cx: Context<'_>) -> Result<Vec<Tensor<'_>>> {
    let x = cx.input(0);
    let listed = if cx.input_count() > 1 { cx.integers(1)? } else { Vec::new() };
    let axis = match listed[..] {
        [] => dims_of::<1>(x, "x").map(|_| 0)?,
        [listed] => axis(listed, x.rank())?,
        _ => return Err(invalid!("there may be only one axis, but {listed:?} are given")),
    };
    let others = Vec::from_iter((0..x.rank()).filter(|&other| other != axis));
    cx.require_fixed(x, others.iter().copied())?;
    let rows = x.transpose(&[&[axis], &others[..]].concat());
    let firsts = first_equals(cx, rows.reshape(&[x.size(axis), element_count(&rows.dims()[1..])]))?;
    let is_first = firsts.eq(firsts.positions(0, I32));
    let (kept, places) = (positions_of(is_first)?, (ranks(is_first)? - 1).take(0, firsts));
    let counts = places.full_like(1.0).add_at(0, places, x.size(axis))?.with_length(0, kept.length(0));
    let element = cx.attr("out_idx")?;
    Ok(vec![x.take(axis, kept), places.convert(element), counts.convert(element)])
}

/// An element of `x` is in `y` if its first equal in the two together is.
fn list_difference(cx: Context<'_>) -> Result<Vec<Tensor<'_>>> {
    let [x, y] = cx.inputs();
    let ([size], [others]) = (dims_of(x, "x")?, dims_of(y, "y")?);
    let firsts = first_equals(cx, cx.builder().concatenate(&[y, x], 0).reshape(&[others + size, 1]))?;
    let own = cx.builder().iota(I32, &[size], 0).with_extents(&[cx.extent(x, 0)?]) + y.length(0);
    let kept = positions_of(firsts.take(0, own).ge(y.length(0)))?;
    Ok(vec![x.take(0, kept), kept.convert(cx.attr("out_idx")?)])
}

fn partition(cx: Context<'_>) -> Result<Vec<Tensor<'_>>> {
    let (mut inputs, count) = (cx.inputs::<2>(), cx.attr::<usize>("num_partitions")?);
    (0..inputs[1].rank()).try_for_each(|axis| cx.agree(&mut inputs, |_| axis))?;
    let ([data, parts], outer) = (inputs, inputs[1].dims());
    ensure!(data.dims().starts_with(&outer), "partitions of shape {outer:?} do not fit a {}", data.ty());
    check_indices(cx, parts, count, "a partition")?;
    let (rows, parts) = (data.regroup(0..outer.len(), &[element_count(&outer)]), parts.flatten());
    (0..count).map(|part| Ok(rows.take(0, positions_of(parts.eq(part as i64))?))).collect()
}
