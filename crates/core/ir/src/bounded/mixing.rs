//! Ops that combine the elements along an axis. What lies past its length becomes something that has no effect.

use super::movement::{padded_length, reverse};
use super::{Lengths, Padded, alike, buffers, emit, least, refusal};
use crate::ElementType::{I32, I64, U8};
use crate::{Builder, Computation, Convolution, DotAxes, Literal, Op, PadAxis, Result, Tensor, WindowAxis};

/// The operands of a reduction, with its initial values past the lengths of `axes`, and the lengths.
fn with_initial_values<'b>(operands: &[Padded<'b>], axes: &[usize]) -> (Vec<Tensor<'b>>, Lengths<'b>) {
    let (inputs, initial) = operands.split_at(operands.len() / 2);
    let (inputs, initial) = (alike(inputs), buffers(initial));
    let filled = inputs.iter().zip(&initial).map(|(x, &scalar)| x.filled(axes.iter().copied(), scalar));
    (filled.chain(initial.iter().copied()).collect(), inputs[0].lengths.clone())
}

pub(super) fn reduce<'b>(op: &Op, operands: &[Padded<'b>], axes: &[usize]) -> Result<Vec<Padded<'b>>> {
    let (operands, lengths) = with_initial_values(operands, axes);
    let kept = (0..lengths.len()).filter(|axis| !axes.contains(axis));
    emit(op, &operands, &Lengths::from_iter(kept.map(|axis| lengths[axis])))
}

/// The number of places that a window takes along an axis.
fn window_count<'b>(length: Option<Tensor<'b>>, window: &WindowAxis) -> Option<Tensor<'b>> {
    if *window == WindowAxis::UNIT {
        return length;
    }
    let padding = PadAxis { low: window.low, high: window.high, interior: window.base_dilation - 1 };
    let span = (window.size - 1) * window.window_dilation + 1;
    let room = padded_length(length?.convert(I64), &padding) - span as i64;
    Some((room / window.stride as i64 + 1).unless(room.lt(0), 0).convert(I32))
}

fn sliding_axes(window: &[WindowAxis]) -> Vec<usize> {
    (0..window.len()).filter(|&axis| window[axis] != WindowAxis::UNIT).collect()
}

pub(super) fn reduce_window<'b>(
    op: &Op,
    operands: &[Padded<'b>],
    window: &[WindowAxis],
) -> Result<Vec<Padded<'b>>> {
    let (operands, lengths) = with_initial_values(operands, &sliding_axes(window));
    let counts = lengths.iter().zip(window).map(|(&length, window)| window_count(length, window));
    emit(op, &operands, &Lengths::from_iter(counts))
}

pub(super) fn select_and_scatter<'b>(
    op: &Op,
    x: &[Padded<'b>],
    window: &[WindowAxis],
) -> Result<Vec<Padded<'b>>> {
    let lengths = Lengths::from_iter(x[0].lengths.iter().zip(&x[1].lengths).map(|(&a, &b)| least(a, b)));
    if sliding_axes(window).into_iter().any(|axis| lengths[axis].is_some()) {
        return Err(refusal("along the window of a select-and-scatter"));
    }
    emit(op, &buffers(x), &lengths)
}

/// A scan that runs forwards meets the end of its axis last, and needs no mask.
pub(super) fn scan<'b>(
    op: &Op,
    operands: &[Padded<'b>],
    axis: usize,
    is_reversed: bool,
    combiner: &Computation,
) -> Result<Vec<Padded<'b>>> {
    let (inputs, initial) = operands.split_at(operands.len() / 2);
    let (inputs, initial) = (alike(inputs), buffers(initial));
    let lengths = &inputs[0].lengths;
    if !is_reversed || lengths[axis].is_none() {
        return emit(op, &[buffers(&inputs), initial].concat(), lengths);
    }
    let flipped = |all: &[Padded<'b>]| Vec::from_iter(all.iter().map(|x| reverse(x, &[axis])));
    let forwards = Op::Scan { axis, reverse: false, combiner: combiner.clone() };
    Ok(flipped(&emit(&forwards, &[buffers(&flipped(&inputs)), initial].concat(), lengths)?))
}

/// Sorts with copies of the first element past the length, and then moves those to the end. Two plain sorts keep
/// the quick algorithms, which one comparator that looked at positions would not.
pub(super) fn sort<'b>(
    op: &Op,
    operands: &[Padded<'b>],
    axis: usize,
    comparator: &Computation,
) -> Result<Vec<Padded<'b>>> {
    let operands = alike(operands);
    let (first, lengths) = (&operands[0], &operands[0].lengths);
    let Some(is_within) = first.is_within([axis]).filter(|_| first.buffer.size(axis) > 1) else {
        return emit(op, &buffers(&operands), lengths);
    };
    let (dims, axes) = (first.buffer.dims(), Vec::from_iter(0..lengths.len()));
    let tamed =
        |x: &Padded<'b>| is_within.select(x.buffer, x.buffer.slice_axis(axis, 0..1).broadcast(&dims, &axes));
    let marked = Vec::from_iter(operands.iter().map(tamed).chain([(!is_within).convert(U8)]));
    let scalars = Vec::from_iter(marked.iter().flat_map(|x| [x.ty().with_dims(&[]), x.ty().with_dims(&[])]));
    let own = scalars.len() - 2;
    let by_keys =
        Builder::try_function("compare", &scalars, |builder, x| builder.expand(comparator, &x[..own]))?;
    let by_mark = Builder::function("is_within", &scalars, |_, x| vec![x[own].lt(x[own + 1])])?;
    let sorted = emit(&Op::Sort { axis, comparator: by_keys }, &marked, lengths)?;
    let mut results = emit(&Op::Sort { axis, comparator: by_mark }, &buffers(&sorted), lengths)?;
    results.pop();
    Ok(results)
}

/// Ties go by position, so the least value there is loses to every element.
pub(super) fn top_k<'b>(op: &Op, x: &Padded<'b>, k: usize) -> Result<Vec<Padded<'b>>> {
    let (last, element) = (x.lengths.len() - 1, x.buffer.element());
    let lowest =
        Literal::from_bits(element, element.integer_range().map_or(u128::MAX, |(min, _)| min as u128));
    let mut lengths = x.lengths.clone();
    lengths[last] = lengths[last].map(|length| length.min(k as i64));
    emit(op, &[x.filled([last], x.buffer.builder().constant(lowest))], &lengths)
}

/// Both sides of a sum are masked, since zero times NaN is NaN.
pub(super) fn dot<'b>(
    op: &Op,
    lhs: &Padded<'b>,
    rhs: &Padded<'b>,
    axes: &DotAxes,
) -> Result<Vec<Padded<'b>>> {
    let (mut lhs, mut rhs) = (lhs.clone(), rhs.clone());
    let pairs = axes
        .lhs_batch
        .iter()
        .zip(&axes.rhs_batch)
        .chain(axes.lhs_contracted.iter().zip(&axes.rhs_contracted));
    for (&left, &right) in pairs {
        lhs.lengths[left] = least(lhs.lengths[left], rhs.lengths[right]);
        rhs.lengths[right] = lhs.lengths[left];
    }
    let mut lengths = crate::pick(&lhs.lengths, &axes.lhs_batch);
    let mut operands = Vec::new();
    for (x, batch, summed) in
        [(lhs, &axes.lhs_batch, &axes.lhs_contracted), (rhs, &axes.rhs_batch, &axes.rhs_contracted)]
    {
        let free = (0..x.lengths.len()).filter(|axis| !batch.contains(axis) && !summed.contains(axis));
        lengths.extend(free.map(|axis| x.lengths[axis]));
        operands.push(x.zeroed(summed.iter().copied()));
    }
    emit(op, &operands, &lengths)
}

pub(super) fn convolve<'b>(
    op: &Op,
    x: &Padded<'b>,
    weights: &Padded<'b>,
    convolution: &Convolution,
) -> Result<Vec<Padded<'b>>> {
    let Convolution { input, kernel, output, window, feature_groups, batch_groups, .. } = convolution;
    let (mut x, mut weights) = (x.clone(), weights.clone());
    let depth = least(x.lengths[input.feature], weights.lengths[kernel.feature]);
    let (batch, features) = (x.lengths[input.batch], weights.lengths[kernel.batch]);
    let is_grouped = *feature_groups > 1 && depth.or(features).is_some()
        || *batch_groups > 1 && batch.or(features).is_some();
    if is_grouped || kernel.spatial.iter().any(|&axis| weights.lengths[axis].is_some()) {
        return Err(refusal("for a convolution's window, or an axis that it parts into groups"));
    }
    (x.lengths[input.feature], weights.lengths[kernel.feature]) = (depth, depth);
    let mut lengths = Lengths::from_elem(None, x.lengths.len());
    (lengths[output.batch], lengths[output.feature]) = (batch, features);
    for ((&from, &to), window) in input.spatial.iter().zip(&output.spatial).zip(window) {
        lengths[to] = window_count(x.lengths[from], window);
    }
    let summed = input.spatial.iter().copied().chain([input.feature]);
    emit(op, &[x.zeroed(summed), weights.zeroed([kernel.feature])], &lengths)
}
