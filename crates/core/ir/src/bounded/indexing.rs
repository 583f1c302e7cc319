//! Ops that read and write at indices. Those are clamped, or skipped, by the length rather than the bound.
//!
//! A window as long as the bound stands for the whole axis. Another that is longer than its axis reads as zeros.

use super::{Lengths, Padded, alike, buffers, emit, least, refusal};
use crate::ElementType::{I32, I64, U64};
use crate::{Dims, IndexingAxes, Op, Result, Tensor};

/// Indices in a type that holds both them and any length.
pub(super) fn widened(indices: Tensor<'_>) -> Tensor<'_> {
    match indices.element() {
        I32 => indices,
        U64 => indices.min(i64::MAX).convert(I64),
        _ => indices.convert(I64),
    }
}

pub(super) fn dynamic_slice<'b>(x: &Padded<'b>, starts: &[Tensor<'b>], sizes: &[usize]) -> Padded<'b> {
    let (mut starts, mut lengths) = (Vec::from_iter(starts.iter().copied().map(widened)), x.lengths.clone());
    let mut room = Vec::new();
    for axis in x.axes().into_iter().filter(|&axis| sizes[axis] < x.buffer.size(axis)) {
        let last = x.size(axis) - sizes[axis] as i64;
        (starts[axis], lengths[axis]) = (starts[axis].min(last.convert(starts[axis].element())), None);
        room.push(last);
    }
    Padded { buffer: zeros_without(&room, x.buffer.dynamic_slice(&starts, sizes)), lengths }
}

/// `windows`, unless one of the last starts in `room` is negative.
fn zeros_without<'b>(room: &[Tensor<'b>], windows: Tensor<'b>) -> Tensor<'b> {
    let least = room.iter().copied().reduce(Tensor::min);
    least.map_or(windows, |least| windows.unless(least.lt(0), windows.builder().zero(windows.element())))
}

pub(super) fn update_slice<'b>(x: &Padded<'b>, update: &Padded<'b>, starts: &[Tensor<'b>]) -> Padded<'b> {
    let (dims, sizes) = (x.buffer.dims(), update.buffer.dims());
    let (mut starts, mut roomy) = (Vec::from_iter(starts.iter().copied().map(widened)), dims.clone());
    let mut partial = Dims::new();
    for axis in (0..dims.len()).filter(|&axis| x.lengths[axis].or(update.lengths[axis]).is_some()) {
        let last = x.size(axis) - update.size(axis);
        starts[axis] = starts[axis].min(last.convert(starts[axis].element()));
        if update.lengths[axis].is_some() && !x.extent(axis).is_same(update.extent(axis)) {
            // The rest of the update's buffer must not push its start back.
            roomy[axis] += sizes[axis];
            partial.push(axis);
        }
    }
    let buffer = x.buffer.resize(&roomy);
    let merged =
        |is_within: Tensor<'b>| is_within.select(update.buffer, buffer.dynamic_slice(&starts, &sizes));
    let window = update.is_within(partial).map_or(update.buffer, merged);
    x.with_buffer(buffer.dynamic_update_slice(window, &starts).resize(&dims))
}

/// Each axis of the windows that counts them, with that of the indices.
fn counting_axes(axes: &IndexingAxes, indices: &Padded) -> Vec<(usize, usize)> {
    let own = (0..indices.lengths.len()).filter(|&axis| axis != axes.index_vector);
    (0..).filter(|axis| !axes.window.contains(axis)).zip(own).collect()
}

/// The indices, widened, and with the lengths of the operand's batch axes too.
fn batched<'b>(axes: &IndexingAxes, x: &Padded<'b>, indices: &Padded<'b>) -> Result<Padded<'b>> {
    if indices.lengths.get(axes.index_vector).is_some_and(Option::is_some) {
        return Err(refusal("for the number of components of an index"));
    }
    let mut indices = indices.with_buffer(widened(indices.buffer));
    for (&theirs, &own) in axes.operand_batch.iter().zip(&axes.indices_batch) {
        indices.lengths[own] = least(indices.lengths[own], x.lengths[theirs]);
    }
    Ok(indices)
}

/// Whether each element of the indices is the component for `axis` of the operand, if there is one.
pub(super) fn is_component<'b>(axes: &IndexingAxes, indices: Tensor<'b>, axis: usize) -> Option<Tensor<'b>> {
    let component = axes.indexed.iter().position(|&indexed| indexed == axis)?;
    Some(match axes.index_vector < indices.rank() {
        true => indices.positions(axes.index_vector, I32).eq(component as i64),
        false => indices.full_like(0.0).eq(0),
    })
}

pub(super) fn gather<'b>(
    op: &Op,
    x: &Padded<'b>,
    indices: &Padded<'b>,
    axes: &IndexingAxes,
    sizes: &[usize],
) -> Result<Vec<Padded<'b>>> {
    let indices = batched(axes, x, indices)?;
    let counting = counting_axes(axes, &indices);
    let mut lengths = Lengths::from_elem(None, counting.len() + axes.window.len());
    counting.iter().for_each(|&(result, own)| lengths[result] = indices.lengths[own]);
    let mut partial = x.axes();
    partial.retain(|axis| !axes.operand_batch.contains(axis));
    for (axis, &result) in axes.spanned(sizes.len()).zip(&axes.window) {
        if sizes[axis] == x.buffer.size(axis) {
            lengths[result] = x.lengths[axis];
            partial.retain(|other| *other != axis);
        }
    }
    let (mut starts, mut room) = (indices.buffer, Vec::new());
    for axis in partial {
        let last = x.size(axis) - sizes[axis] as i64;
        if let Some(applies) = is_component(axes, starts, axis) {
            starts = starts.unless(applies, starts.min(last.convert(starts.element())));
        }
        room.push(last);
    }
    let windows = emit(op, &[x.buffer, starts], &lengths)?.remove(0);
    Ok(vec![windows.with_buffer(zeros_without(&room, windows.buffer))])
}

/// An update that must not count gets a negative index.
pub(super) fn scatter<'b>(op: &Op, operands: &[Padded<'b>], axes: &IndexingAxes) -> Result<Vec<Padded<'b>>> {
    let count = operands.len() / 2;
    let (targets, updates) = (alike(&operands[..count]), alike(&operands[count + 1..]));
    let (x, update) = (&targets[0], &updates[0]);
    let (mut indices, mut lengths) = (batched(axes, x, &operands[count])?, x.lengths.clone());
    for (theirs, own) in counting_axes(axes, &indices) {
        indices.lengths[own] = least(indices.lengths[own], update.lengths[theirs]);
    }
    for (&own, &theirs) in axes.operand_batch.iter().zip(&axes.indices_batch) {
        lengths[own] = indices.lengths[theirs];
    }
    if axes.indexed.is_empty() && !indices.axes().is_empty() {
        return Err(refusal("for the number of updates of a scatter that has no indices"));
    }
    let mut starts = indices.filled(indices.axes(), indices.buffer.scalar_like(-1.0));
    for (axis, &window) in axes.spanned(lengths.len()).zip(&axes.window) {
        let size = update.buffer.size(window);
        if size == x.buffer.size(axis) {
            lengths[axis] = least(lengths[axis], update.lengths[window]);
        } else if update.lengths[window].is_some() {
            return Err(refusal("for a scatter's window, unless it spans its axis"));
        } else if let (Some(length), Some(applies)) = (lengths[axis], is_component(axes, starts, axis)) {
            starts = starts.unless(applies & starts.gt((length - size as i64).convert(starts.element())), -1);
        }
    }
    emit(op, &[buffers(&targets), vec![starts], buffers(&updates)].concat(), &lengths)
}
