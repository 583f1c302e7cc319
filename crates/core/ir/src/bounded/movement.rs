//! Ops that move elements to places that follow from the shapes.

use std::ops::Range;

use super::{Lengths, Padded, buffers, emit, refusal, shared};
use crate::ElementType::I32;
use crate::{Dims, Extent, Op, PadAxis, Result, SliceAxis, Tensor, element_count, matching_runs};

pub(super) fn broadcast<'b>(
    op: &Op,
    x: &Padded<'b>,
    dims: &[usize],
    axes: &[usize],
) -> Result<Vec<Padded<'b>>> {
    let mut lengths = Lengths::from_elem(None, dims.len());
    for (from, &to) in axes.iter().enumerate() {
        if x.lengths[from].is_some() && x.buffer.size(from) != dims[to] {
            return Err(refusal("along an axis that a broadcast repeats"));
        }
        lengths[to] = x.lengths[from];
    }
    emit(op, &[x.buffer], &lengths)
}

/// Where axes are merged and split, the first of the new ones is bounded.
pub(super) fn reshape<'b>(x: &Padded<'b>, dims: &[usize]) -> Result<Padded<'b>> {
    let (from, shape) = (x.buffer.dims(), x.extents());
    let kept = from.iter().zip(dims).take_while(|(a, b)| a == b).count();
    let (mut buffer, mut lengths) = (x.buffer, Lengths::from(&x.lengths[..kept]));
    lengths.resize(dims.len(), None);
    if shape[kept..].iter().any(Extent::is_bounded) {
        if from.contains(&0) || shape[kept..].iter().any(|extent| extent.is_bounded() && extent.bound == 1) {
            return Err(refusal("in a reshape that may drop its axis"));
        }
        for (sources, targets) in matching_runs(&from[kept..], &dims[kept..]) {
            let [sources, targets] = [sources, targets].map(|run| run.start + kept..run.end + kept);
            let Extent { bound, length: Some(count) } = Extent::product(&shape[sources.clone()]) else {
                continue;
            };
            if i32::try_from(bound).is_err() {
                return Err(refusal("in a reshape of 2^31 elements or more"));
            }
            buffer = compacted(buffer, sources, &shape);
            let row = bound / dims[targets.start];
            lengths[targets.start] = Some(if row == 1 { count } else { count / row as i64 });
        }
    }
    Ok(Padded { buffer: buffer.reshape(dims), lengths })
}

/// The buffer with no gaps between the elements of some neighbouring axes, taken in row-major order.
fn compacted<'b>(buffer: Tensor<'b>, axes: Range<usize>, shape: &[Extent<'b>]) -> Tensor<'b> {
    let (builder, dims) = (buffer.builder(), buffer.dims());
    // The whole axes at the end move as rows.
    let end = axes.clone().rfind(|&axis| shape[axis].is_bounded()).map_or(axes.start, |last| last + 1);
    if end <= axes.start + 1 {
        return buffer;
    }
    let count = element_count(&dims[axes.start..end]);
    let mut rest = builder.iota(I32, &[count], 0);
    let (mut sources, mut stride) = (rest.full_like(0.0), 1);
    for extent in shape[axes.start + 1..end].iter().rev() {
        let size = extent.size(builder).max(1);
        (sources, rest) = (sources + rest % size * stride, rest / size);
        stride *= extent.bound as i64;
    }
    buffer.regroup(axes.start..end, &[count]).take(axes.start, sources + rest * stride).reshape(&dims)
}

pub(super) fn reverse<'b>(x: &Padded<'b>, axes: &[usize]) -> Padded<'b> {
    let whole = Dims::from_iter(axes.iter().copied().filter(|&axis| x.lengths[axis].is_none()));
    let buffer = if whole.is_empty() { x.buffer } else { x.buffer.reverse(&whole) };
    x.with_buffer(axes.iter().fold(buffer, |buffer, &axis| match x.lengths[axis] {
        Some(length) if buffer.size(axis) > 0 => {
            buffer.take(axis, length - 1 - buffer.builder().iota(I32, &[buffer.size(axis)], 0))
        }
        _ => buffer,
    }))
}

/// A slice ends where its axis does, as in Python.
pub(super) fn slice<'b>(op: &Op, x: &Padded<'b>, axes: &[SliceAxis]) -> Result<Vec<Padded<'b>>> {
    let length = |(axis, cut): (usize, &SliceAxis)| {
        let (length, bound) = (x.lengths[axis]?, x.buffer.size(axis));
        if *cut == (0..bound).into() {
            return Some(length);
        }
        let span = length.min(cut.limit as i64) - cut.start as i64;
        Some(((span - 1) / cut.stride.min(bound.max(1)) as i64 + 1).unless(span.le(0), 0))
    };
    emit(op, &[x.buffer], &Lengths::from_iter(axes.iter().enumerate().map(length)))
}

pub(super) fn pad<'b>(
    op: &Op,
    x: &Padded<'b>,
    scalar: Tensor<'b>,
    axes: &[PadAxis],
) -> Result<Vec<Padded<'b>>> {
    let padded = (0..axes.len()).filter(|&axis| axes[axis] != PadAxis::default());
    let lengths = x.lengths.iter().zip(axes).map(|(length, axis)| Some(padded_length((*length)?, axis)));
    emit(op, &[x.filled(padded, scalar), scalar], &Lengths::from_iter(lengths))
}

pub(super) fn padded_length<'b>(
    length: Tensor<'b>,
    &PadAxis { low, high, interior }: &PadAxis,
) -> Tensor<'b> {
    let spread = if interior == 0 { length } else { length + (length - 1).max(0) * interior as i64 };
    if low + high == 0 { spread } else { (spread + (low + high)).max(0) }
}

/// Each part overwrites what lies past the length of the one before.
pub(super) fn concatenate<'b>(op: &Op, parts: &[Padded<'b>], axis: usize) -> Result<Vec<Padded<'b>>> {
    let builder = parts[0].buffer.builder();
    let mut lengths = shared(parts, parts[0].lengths.len());
    let Some(first) = parts.iter().position(|part| part.lengths[axis].is_some()) else {
        return emit(op, &buffers(parts), &lengths);
    };
    let (mut buffer, mut end) = (builder.concatenate(&buffers(parts), axis), builder.zero(I32));
    for (position, part) in parts.iter().enumerate() {
        if position > first {
            buffer = buffer.write_range(axis, end, part.buffer);
        }
        end = if position == 0 { part.size(axis) } else { end + part.size(axis) };
    }
    lengths[axis] = Some(end);
    Ok(vec![Padded { buffer, lengths }])
}
