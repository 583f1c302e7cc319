//! Ops that give a tensor's elements another shape or order.

use wootz_ir::{Dims, Tensor, element_count, index_type};

use super::indexing::{check_indices, comparable};
use super::offsets::Offset;
use super::operands::axes;
use super::shapes::{axis, broadcast_dims, broadcast_to, dims_of, shape_vector};
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, many, one};

pub(super) const OPS: &[OpRow] = &[
    one("Reshape(tensor, const shape) -> output", reshape),
    one("ExpandDims(input, const dim) -> output", |cx| {
        let axis = axis(cx.integer(1)?, cx.input(0).rank() + 1)?;
        Ok(cx.input(0).regroup(axis..axis, &[1]))
    }),
    one("Squeeze(input; squeeze_dims=[]) -> output", squeeze),
    one("Transpose(x, const perm) -> y", transpose),
    one("ConjugateTranspose(x, const perm) -> y", |cx| Ok(transpose(cx)?.conj())),
    one("Reverse(tensor, const dims) -> output", reverse_flagged),
    one("ReverseV2(tensor, const axis) -> output", |cx| Ok(cx.input(0).reverse(&listed_axes(cx, 1)?))),
    one("ReverseSequence(input, seq_lengths; batch_dim=0) -> output", reverse_sequence),
    one("Roll(input, shift, const axis) -> output", roll),
    one("Tile(input, const multiples) -> output", tile),
    one("BroadcastTo(input, const shape) -> output", |cx| broadcast_to(cx.input(0), &cx.sizes(1)?)),
    one("BroadcastArgs(const s0, const s1) -> r0", |cx| {
        shape_vector(cx.builder(), cx.input(0).element(), &broadcast_dims(&cx.sizes(0)?, &cx.sizes(1)?)?)
    }),
    many("BroadcastGradientArgs(const s0, const s1) -> r0, r1", broadcast_gradient_args),
];

/// The axes of the first input that another input lists.
fn listed_axes(cx: Context, index: usize) -> Result<Dims> {
    cx.integers(index)?.into_iter().map(|listed| axis(listed, cx.input(0).rank())).collect()
}

fn reshape(cx: Context<'_>) -> Result<Tensor<'_>> {
    let (x, shape) = (cx.input(0), cx.integers(1)?);
    let unknowns = shape.iter().filter(|&&size| size < 0).count();
    ensure!(unknowns <= 1 && shape.iter().all(|&size| size >= -1), "{shape:?} is not a shape");
    let known: Dims = shape.iter().filter(|&&size| size > 0).map(|&size| size as usize).collect();
    // Where both shapes are empty, the unknown size makes their other axes match.
    let present: Dims = x.dims().into_iter().filter(|&size| size > 0 || !shape.contains(&0)).collect();
    let inferred = element_count(&present) / element_count(&known);
    let dims: Dims = shape.iter().map(|&size| usize::try_from(size).unwrap_or(inferred)).collect();
    ensure!(element_count(&dims) == x.ty().count(), "cannot reshape a {} to {shape:?}", x.ty());
    Ok(x.reshape(&dims))
}

fn squeeze(cx: Context<'_>) -> Result<Tensor<'_>> {
    let (x, dims) = (cx.input(0), cx.input(0).dims());
    let listed: Vec<i64> = cx.attr("squeeze_dims")?;
    let listed = listed.into_iter().map(|listed| axis(listed, dims.len())).collect::<Result<Dims>>()?;
    for &axis in &listed {
        ensure!(dims[axis] == 1, "cannot squeeze axis {axis} of a {}", x.ty());
    }
    let stays = |axis: &usize| if listed.is_empty() { dims[*axis] != 1 } else { !listed.contains(axis) };
    Ok(x.reshape(&(0..dims.len()).filter(stays).map(|axis| dims[axis]).collect::<Dims>()))
}

fn transpose(cx: Context<'_>) -> Result<Tensor<'_>> {
    Ok(cx.input(0).transpose(&listed_axes(cx, 1)?))
}

fn reverse_flagged(cx: Context<'_>) -> Result<Tensor<'_>> {
    let (x, flags) = (cx.input(0), cx.constant(1)?);
    ensure!(flags.ty().dims[..] == [x.rank()], "a {} cannot flag the axes of a {}", flags.ty(), x.ty());
    Ok(x.reverse(&(0..x.rank()).filter(|&axis| flags.bits_at(axis) != 0).collect::<Dims>()))
}

fn reverse_sequence(cx: Context<'_>) -> Result<Tensor<'_>> {
    let [x, lengths] = cx.inputs();
    let (batch, time) = (axis(cx.attr("batch_dim")?, x.rank())?, axis(cx.attr("seq_dim")?, x.rank())?);
    ensure!(batch != time, "axis {batch} is both the batch and the sequence");
    let sizes = [x.dims()[batch], x.dims()[time]];
    let [given] = dims_of(lengths, "seq_lengths")?;
    ensure!(given == sizes[0], "there are {given} lengths for {} sequences", sizes[0]);
    check_indices(cx, lengths, sizes[1] + 1, "a sequence's length")?;

    let lengths = comparable(lengths, sizes[1])?.extend(&sizes);
    let steps = cx.builder().iota(lengths.element(), &sizes, 1);
    let sources = steps.unless(steps.lt(lengths), lengths - steps - 1);
    let order: Dims =
        [batch, time].into_iter().chain((0..x.rank()).filter(|&a| a != batch && a != time)).collect();
    let mut back = axes(0..x.rank());
    back.sort_by_key(|&axis| order[axis]);
    Ok(x.transpose(&order).take_batched(1, sources, 1).transpose(&back))
}

fn roll(cx: Context<'_>) -> Result<Tensor<'_>> {
    let (mut x, dims) = (cx.input(0), cx.input(0).dims());
    let (shifts, axes) = (Offset::all(cx, 1)?, listed_axes(cx, 2)?);
    ensure!(shifts.len() == axes.len(), "there are {} shifts for {} axes", shifts.len(), axes.len());
    for (shift, axis) in shifts.into_iter().zip(axes).filter(|&(_, axis)| dims[axis] > 0) {
        let size = dims[axis];
        x = if let Some(shift) = shift.known() {
            let cut = size - shift.rem_euclid(size as i64) as usize;
            cx.builder().concatenate(&[x.slice_axis(axis, cut..size), x.slice_axis(axis, 0..cut)], axis)
        } else {
            let element = index_type(3 * size);
            let back = (-(shift.value() % size as i64) + size as i64).convert(element);
            x.take(axis, (cx.builder().iota(element, &[size], 0) + back) % size as i64)
        };
    }
    Ok(x)
}

fn tile(cx: Context<'_>) -> Result<Tensor<'_>> {
    let (x, multiples) = (cx.input(0), cx.sizes(1)?);
    ensure!(multiples.len() == x.rank(), "cannot tile a {} by {multiples:?}", x.ty());
    let pairs: Dims = multiples.into_iter().zip(x.dims()).flat_map(<[usize; 2]>::from).collect();
    let own: Dims = (0..x.rank()).map(|axis| 2 * axis + 1).collect();
    Ok(x.broadcast(&pairs, &own).reshape(&pairs.chunks(2).map(element_count).collect::<Dims>()))
}

/// For each operand of a broadcasting op, the axes that its gradient is summed over.
fn broadcast_gradient_args(cx: Context<'_>) -> Result<Vec<Tensor<'_>>> {
    let shapes = [cx.sizes(0)?, cx.sizes(1)?];
    let rank = broadcast_dims(&shapes[0], &shapes[1])?.len();
    let summed = |shape: &Dims| {
        let is_unit =
            |&axis: &usize| (axis + shape.len()).checked_sub(rank).is_none_or(|own| shape[own] == 1);
        let axes: Dims = (0..rank).filter(|axis| shapes[0] != shapes[1] && is_unit(axis)).collect();
        shape_vector(cx.builder(), cx.input(0).element(), &axes)
    };
    shapes.iter().map(summed).collect()
}
