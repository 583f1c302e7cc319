//! Ops that give a tensor's elements another shape or order.

use wootz_ir::{Dims, Extent, Tensor, element_count, index_type};

use super::indexing::{check_indices, comparable};
use super::offsets::Offset;
use super::operands::axes;
use super::reshape::reshape;
use super::shapes::{axis, broadcast_dims, broadcast_to, dims_of, shape_vector};
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, many, one};

pub(super) const OPS: &[OpRow] = &[
    one("Reshape(tensor, size shape) -> output", reshape),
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
    one("Tile(input, size multiples) -> output", tile),
    one("BroadcastTo(input, size shape) -> output", |cx| broadcast_to_shape(cx, cx.input(0), &cx.shape(1)?)),
    one("BroadcastArgs(size s0, size s1) -> r0", |cx| {
        cx.shape_tensor(cx.input(0).element(), &broadcast_shapes(cx, &cx.shape(0)?, &cx.shape(1)?)?)
    }),
    many("BroadcastGradientArgs(size s0, size s1) -> r0, r1", broadcast_gradient_args),
];

/// The axes of the first input that another input lists.
fn listed_axes(cx: Context, index: usize) -> Result<Dims> {
    cx.integers(index)?.into_iter().map(|listed| axis(listed, cx.input(0).rank())).collect()
}

fn squeeze(cx: Context<'_>) -> Result<Tensor<'_>> {
    let (x, listed) = (cx.input(0), cx.attr::<Vec<i64>>("squeeze_dims")?);
    let listed = listed.into_iter().map(|listed| axis(listed, x.rank())).collect::<Result<Dims>>()?;
    // A length of 1 would change the rank.
    cx.require_fixed(x, (0..x.rank()).filter(|_| listed.is_empty()))?;
    let x = listed.iter().try_fold(x, |x, &axis| cx.expect_size(x, axis, Extent::fixed(1)))?;
    let dims = x.dims();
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
    let (x, counts) = (cx.input(0), cx.shape(1)?);
    let multiples = Extent::bounds(&counts);
    ensure!(multiples.len() == x.rank(), "cannot tile a {} by {multiples:?}", x.ty());
    let pairs: Dims = multiples.into_iter().zip(x.dims()).flat_map(<[usize; 2]>::from).collect();
    let own: Dims = (0..x.rank()).map(|axis| 2 * axis + 1).collect();
    let lengths = counts.iter().enumerate().filter_map(|(axis, count)| Some((2 * axis, count.length?)));
    let copies = lengths.fold(x.broadcast(&pairs, &own), |x, (axis, length)| x.with_length(axis, length));
    Ok(copies.reshape(&pairs.chunks(2).map(element_count).collect::<Dims>()))
}

pub(super) fn broadcast_to_shape<'b>(
    cx: Context<'b>,
    mut x: Tensor<'b>,
    shape: &[Extent<'b>],
) -> Result<Tensor<'b>> {
    let axes = (0..x.rank()).rev().zip(shape.iter().rev());
    for (axis, &target) in axes {
        let own = cx.extent(x, axis)?;
        if let Some(length) = own.length.filter(|_| !own.is_same(target)) {
            let suits = length.eq(1) | length.eq(target.size(cx.builder()));
            cx.check(suits, "the size of an axis is neither 1 nor that of the shape to broadcast to")?;
        }
        x = match (own.length, own.bound) {
            (None, 1) => x,
            (None, _) => cx.expect_size(x, axis, target)?,
            _ => cx.stretched(x, axis, target)?,
        };
    }
    Ok(broadcast_to(cx.buffer(x)?, &Extent::bounds(shape))?.with_extents(shape))
}

fn broadcast_shapes<'b>(cx: Context<'b>, a: &[Extent<'b>], b: &[Extent<'b>]) -> Result<Vec<Extent<'b>>> {
    if !a.iter().chain(b).any(Extent::is_bounded) {
        return Ok(broadcast_dims(&Extent::bounds(a), &Extent::bounds(b))?
            .into_iter()
            .map(Extent::fixed)
            .collect());
    }
    let (mut long, short) = if a.len() >= b.len() { (a.to_vec(), b) } else { (b.to_vec(), a) };
    for (extent, &other) in long.iter_mut().rev().zip(short.iter().rev()) {
        *extent = cx.broadcast_extent(*extent, other)?;
    }
    Ok(long)
}

/// For each operand of a broadcasting op, the axes that its gradient is summed over. Those are needed at compile
/// time, so a bounded axis is never one of them.
fn broadcast_gradient_args(cx: Context<'_>) -> Result<Vec<Tensor<'_>>> {
    let shapes = [cx.shape(0)?, cx.shape(1)?];
    for (&a, &b) in shapes[0].iter().rev().zip(shapes[1].iter().rev()) {
        if (a.is_bounded() || b.is_bounded()) && a.bound != 1 && b.bound != 1 && !a.is_same(b) {
            let message =
                "an axis whose size only a run knows is broadcast, and the gradient of that is not supported";
            cx.check(a.size(cx.builder()).eq(b.size(cx.builder())), message)?;
        }
    }
    let rank = broadcast_shapes(cx, &shapes[0], &shapes[1])?.len();
    let are_same =
        shapes[0].len() == shapes[1].len() && shapes[0].iter().zip(&shapes[1]).all(|(a, &b)| a.is_same(b));
    let summed = |shape: &Vec<Extent>| {
        let is_unit =
            |&axis: &usize| (axis + shape.len()).checked_sub(rank).is_none_or(|own| shape[own].bound == 1);
        let axes: Dims = (0..rank).filter(|axis| !are_same && is_unit(axis)).collect();
        shape_vector(cx.builder(), cx.input(0).element(), &axes)
    };
    shapes.iter().map(summed).collect()
}
