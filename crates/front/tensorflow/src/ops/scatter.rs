//! Ops that write elements at indices, in the order of the indices. One that is out of range fails the run.

use wootz_ir::{BinaryOp, Builder, Op, Tensor, element_count, spliced};

use super::creation::filled;
use super::indexing::{
    check_indices, comparable, ignores_bad_indices, vector_layout, vectors_in_range, vectors_in_shape,
};
use super::operands::scalar;
use super::shapes::dims_of;
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, effect, one};

/// How an element and its update make the new element.
#[derive(Clone, Copy)]
pub(super) enum Merge {
    Replace,
    With(BinaryOp),
    /// The update if it is greater, so that one that is NaN changes nothing.
    Greater,
    Less,
}

pub(super) const ADD: Merge = Merge::With(BinaryOp::Add);
const SUBTRACT: Merge = Merge::With(BinaryOp::Subtract);
const MULTIPLY: Merge = Merge::With(BinaryOp::Multiply);

pub(super) const OPS: &[OpRow] = &[
    one("ScatterNd(indices, updates, size shape; bad_indices_policy='') -> output", |cx| {
        let zeros = filled(cx.input(1).scalar_like(0.0), &cx.shape(2)?);
        at_vectors(cx, zeros, cx.inputs(), ADD)
    }),
    one("ScatterNdNonAliasingAdd(input, indices, updates; bad_indices_policy='') -> output", |cx| {
        copy(cx, ADD)
    }),
    one("TensorScatterUpdate(tensor, indices, updates; bad_indices_policy='') -> output", |cx| {
        copy(cx, Merge::Replace)
    }),
    one("TensorScatterAdd(tensor, indices, updates; bad_indices_policy='') -> output", |cx| copy(cx, ADD)),
    one("TensorScatterSub(tensor, indices, updates; bad_indices_policy='') -> output", |cx| {
        copy(cx, SUBTRACT)
    }),
    one("TensorScatterMin(tensor, indices, updates; bad_indices_policy='') -> output", |cx| {
        copy(cx, Merge::Less)
    }),
    one("TensorScatterMax(tensor, indices, updates; bad_indices_policy='') -> output", |cx| {
        copy(cx, Merge::Greater)
    }),
    effect("ResourceScatterUpdate(var resource, indices, updates)", |cx| rows(cx, Merge::Replace)),
    effect("ResourceScatterAdd(var resource, indices, updates)", |cx| rows(cx, ADD)),
    effect("ResourceScatterSub(var resource, indices, updates)", |cx| rows(cx, SUBTRACT)),
    effect("ResourceScatterMul(var resource, indices, updates)", |cx| rows(cx, MULTIPLY)),
    effect("ResourceScatterDiv(var resource, indices, updates)", divide_rows),
    effect("ResourceScatterMin(var resource, indices, updates)", |cx| rows(cx, Merge::Less)),
    effect("ResourceScatterMax(var resource, indices, updates)", |cx| rows(cx, Merge::Greater)),
    effect("ResourceScatterNdUpdate(var ref, indices, updates; bad_indices_policy='')", |cx| {
        slices(cx, Merge::Replace)
    }),
    effect("ResourceScatterNdAdd(var ref, indices, updates; bad_indices_policy='')", |cx| slices(cx, ADD)),
    effect("ResourceScatterNdSub(var ref, indices, updates; bad_indices_policy='')", |cx| {
        slices(cx, SUBTRACT)
    }),
    effect("ResourceScatterNdMin(var ref, indices, updates; bad_indices_policy='')", |cx| {
        slices(cx, Merge::Less)
    }),
    effect("ResourceScatterNdMax(var ref, indices, updates; bad_indices_policy='')", |cx| {
        slices(cx, Merge::Greater)
    }),
    effect("ScatterUpdate(var ref, indices, updates) -> output_ref", |cx| rows(cx, Merge::Replace)),
    effect("ScatterAdd(var ref, indices, updates) -> output_ref", |cx| rows(cx, ADD)),
    effect("ScatterSub(var ref, indices, updates) -> output_ref", |cx| rows(cx, SUBTRACT)),
    effect("ScatterMul(var ref, indices, updates) -> output_ref", |cx| rows(cx, MULTIPLY)),
    effect("ScatterDiv(var ref, indices, updates) -> output_ref", divide_rows),
    effect("ScatterMin(var ref, indices, updates) -> output_ref", |cx| rows(cx, Merge::Less)),
    effect("ScatterMax(var ref, indices, updates) -> output_ref", |cx| rows(cx, Merge::Greater)),
    effect("ScatterNdUpdate(var ref, indices, updates; bad_indices_policy='') -> output_ref", |cx| {
        slices(cx, Merge::Replace)
    }),
    effect("ScatterNdAdd(var ref, indices, updates; bad_indices_policy='') -> output_ref", |cx| {
        slices(cx, ADD)
    }),
    effect("ScatterNdSub(var ref, indices, updates; bad_indices_policy='') -> output_ref", |cx| {
        slices(cx, SUBTRACT)
    }),
    one(
        "SparseToDense(sparse_indices, const output_shape, sparse_values, default_value; validate_indices=true) -> dense",
        sparse_to_dense,
    ),
    one("InvertPermutation(x) -> y", invert_permutation),
];

/// Merges `updates` into the slices of `x` that the vectors along the last axis of `indices` pick, skipping
/// those that are out of range.
pub(super) fn scatter<'b>(
    x: Tensor<'b>,
    indices: Tensor<'b>,
    updates: Tensor<'b>,
    merge: Merge,
) -> Result<Tensor<'b>> {
    let (dims, index_dims) = (x.dims(), indices.dims());
    let split = index_dims.split_last().filter(|&(&depth, _)| depth <= dims.len());
    let (&depth, outer) =
        split.ok_or_else(|| invalid!("a {} does not hold indices into a {}", indices.ty(), x.ty()))?;
    let expected = x.ty().with_dims(&spliced(&dims, 0..depth, outer));
    ensure!(updates.ty() == expected, "the updates must be a {expected}, but are a {}", updates.ty());
    let combiner = Builder::scalar_function("merge", &[x.element(); 2], |_, pair| {
        let (old, new) = (pair[0], pair[1]);
        vec![match merge {
            Merge::Replace => new,
            Merge::With(op) => old.binary(op, new),
            Merge::Greater => new.gt(old).select(new, old),
            Merge::Less => new.lt(old).select(new, old),
        }]
    })?;
    let axes = vector_layout(dims.len(), outer.len(), depth);
    Ok(x.builder().apply(Op::Scatter { axes, combiner }, &[x, indices, updates]))
}

/// Like `scatter`, with an index into the first axis in place of each vector.
pub(super) fn scatter_rows<'b>(
    x: Tensor<'b>,
    rows: Tensor<'b>,
    updates: Tensor<'b>,
    merge: Merge,
) -> Result<Tensor<'b>> {
    scatter(x, rows.regroup(rows.rank()..rows.rank(), &[1]), updates, merge)
}

/// Makes the updates agree with the indices, whose first `outer` axes they have, and with the slices of `x`.
fn aligned<'b>(
    cx: Context<'b>,
    x: Tensor<'b>,
    mut given: [Tensor<'b>; 2],
    outer: usize,
) -> Result<[Tensor<'b>; 2]> {
    (0..outer).try_for_each(|axis| cx.agree(&mut given, |_| axis))?;
    for (axis, extent) in (outer..given[1].rank()).rev().zip(cx.extents(x)?.into_iter().rev()) {
        given[1] = cx.expect_size(given[1], axis, extent)?;
    }
    Ok(given)
}

fn at_vectors<'b>(
    cx: Context<'b>,
    x: Tensor<'b>,
    [indices, updates]: [Tensor<'b>; 2],
    merge: Merge,
) -> Result<Tensor<'b>> {
    if indices.ty().count() == 0 && updates.ty().count() == 0 {
        return Ok(x);
    }
    // A plain list of indices is one of rows, unless it is to be read as one vector.
    let is_list = indices.rank() == 1 && updates.rank() == x.rank();
    let indices = if is_list { indices.regroup(1..1, &[1]) } else { indices };
    let [indices, updates] = aligned(cx, x, [indices, updates], indices.rank().saturating_sub(1))?;
    let result = scatter(x, indices, updates, merge)?;
    if !ignores_bad_indices(cx)? {
        let valid = vectors_in_shape(indices, &cx.extents(x)?[..indices.dims()[indices.rank() - 1]])?;
        cx.check(valid, &format!("an index is outside shape {:?}", x.dims()))?;
    }
    Ok(result)
}

fn copy(cx: Context<'_>, merge: Merge) -> Result<Tensor<'_>> {
    at_vectors(cx, cx.input(0), [cx.input(1), cx.input(2)], merge)
}

fn slices(cx: Context, merge: Merge) -> Result<()> {
    cx.write(0, at_vectors(cx, cx.read(0)?, [cx.input(1), cx.input(2)], merge)?)
}

fn rows(cx: Context, merge: Merge) -> Result<()> {
    let x = cx.read(0)?;
    let [rows, updates] = aligned(cx, x, [cx.input(1), cx.input(2)], cx.input(1).rank())?;
    let updates =
        if updates.rank() == 0 { updates.splat(&spliced(&x.dims(), 0..1, &rows.dims())) } else { updates };
    let result = scatter_rows(x, rows, updates, merge)?;
    check_indices(cx, rows, x.dims()[0], "an index")?;
    cx.write(0, result)
}

fn divide_rows(cx: Context) -> Result<()> {
    if cx.input(2).element().is_integer() {
        cx.check(cx.input(2).ne(0), "integer division by zero")?;
    }
    rows(cx, Merge::With(BinaryOp::Divide))
}

fn sparse_to_dense(cx: Context<'_>) -> Result<Tensor<'_>> {
    let (mut given, dims) = ([cx.input(0), cx.input(2)], cx.sizes(1)?);
    cx.agree(&mut given, |_| 0)?;
    let [indices, values] = given;
    cx.require_fixed(indices, [1])?;
    let entries = indices.dims().first().copied().unwrap_or(1);
    let fits = indices.rank() <= 2 && indices.dims().get(1).copied().unwrap_or(1) == dims.len();
    ensure!(fits, "a {} does not hold indices into shape {dims:?}", indices.ty());
    let indices = indices.reshape(&[entries, dims.len()]);
    let values = if values.rank() == 0 { values.splat(&[entries]) } else { values };
    let dense = scatter(scalar(cx.input(3), "default_value")?.splat(&dims), indices, values, Merge::Replace)?;
    cx.check(vectors_in_range(indices, &dims)?, &format!("an index is outside shape {dims:?}"))?;
    if cx.attr::<bool>("validate_indices")? && entries > 1 && !dims.is_empty() {
        let indices = comparable(indices, element_count(&dims))?;
        let flat = (1..dims.len())
            .fold(indices.at(1, 0), |flat, axis| flat * dims[axis] as i64 + indices.at(1, axis));
        let ascend = flat.slice_axis(0, 0..entries - 1).lt(flat.slice_axis(0, 1..entries));
        cx.check(ascend, "the indices are repeated or out of order")?;
    }
    Ok(dense)
}

fn invert_permutation(cx: Context<'_>) -> Result<Tensor<'_>> {
    let x = cx.input(0);
    let positions = cx.builder().iota(x.element(), &dims_of::<1>(x, "a permutation")?, 0);
    let inverse = scatter_rows(x.full_like(-1.0), x, positions, Merge::Replace)?;
    cx.check(inverse.ge(0), "the input is not a permutation")?;
    Ok(inverse)
}
