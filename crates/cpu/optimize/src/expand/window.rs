//! Reduces the window ops to unpadded `ReduceWindow`, `Scan`, and ops on whole tensors.
//!
//! It emits `Map`, so it runs before `scalar_functions`.

use wootz_ir::{
    BinaryOp, Builder, Computation, Dims, ElementType, IndexingAxes, Literal, Op, PadAxis, Result, SliceAxis,
    Tensor, TensorType, WindowAxis, element_count, index_type, indices,
};

use crate::rebuild::{Replacement, rebuild_if};

/// A cumulative window up to this long stays a window: it is cheap, and sums in the reference's order.
const LONGEST_CUMULATIVE_WINDOW: usize = 32;

/// `SelectAndScatter` spells out up to this many elements of a window, or windows over an element.
const MOST_UNROLLED: usize = 32;

pub fn run(function: &Computation) -> Result<Computation> {
    let has_work = |op: &Op| matches!(op, Op::ReduceWindow { .. } | Op::SelectAndScatter { .. });
    rebuild_if(function, has_work, |builder, op, operands| match op {
        Op::ReduceWindow { window, combiner } => reduce_window(builder, window, combiner, operands),
        Op::SelectAndScatter { window, select, scatter } => {
            let [operand, source, initial] = [operands[0], operands[1], operands[2]];
            let winners = winners(operand, &source.dims(), window, select)?;
            Ok(Some(vec![deliver(source, winners, initial.splat(&operand.dims()), window, scatter)]))
        }
        _ => Ok(None),
    })
}

fn reduce_window<'b>(
    builder: &'b Builder,
    window: &[WindowAxis],
    combiner: &Computation,
    operands: &[Tensor<'b>],
) -> Replacement<'b> {
    if let Some((axis, reverse)) = cumulative_axis(window, &operands[0].dims()) {
        // A reverse scan meets the elements last first, so each must go on the accumulator's left.
        let combiner = if reverse { with_sides_swapped(combiner)? } else { combiner.clone() };
        return builder.apply_many(Op::Scan { axis, reverse, combiner }, operands).map(Some);
    }
    let (inputs, initial) = operands.split_at(operands.len() / 2);
    let (mut inputs, mut window) = (inputs.to_vec(), window.to_vec());
    if combiner.as_binary() == Some(BinaryOp::Add) && is_zero(initial[0]) {
        inputs[0] = repeat_into_holes(inputs[0], &mut window);
    }
    let padded: Vec<_> =
        inputs.iter().zip(initial).map(|(&x, &fill)| x.pad_for_window(fill, &window)).collect();
    let op = Op::ReduceWindow { window: WindowAxis::without_padding(&window), combiner: combiner.clone() };
    builder.apply_many(op, &[&padded, initial].concat()).map(Some)
}

fn is_zero(scalar: Tensor) -> bool {
    let function = scalar.builder().so_far();
    let op = function.producer(scalar.value()).map(|node| &node.op);
    matches!(op, Some(Op::Constant(literal)) if literal.bits_at(0) == 0)
}

/// A window as long as the base dilation holds one element among zeros, so its sum only repeats that
/// element. This is the gradient of an average pool whose windows do not overlap.
fn repeat_into_holes<'b>(mut x: Tensor<'b>, window: &mut [WindowAxis]) -> Tensor<'b> {
    for (axis, along) in window.iter_mut().enumerate() {
        let WindowAxis { size: copies @ 2.., base_dilation, window_dilation: 1, stride, low, high } = *along
        else {
            continue;
        };
        if copies == base_dilation {
            let (length, overhang) = (x.size(axis), copies as i64 - 1);
            let kept: Dims = (0..=x.rank()).filter(|&other| other != axis + 1).collect();
            let repeated = x.broadcast(&x.dims_with(axis, &[length, copies]), &kept);
            x = repeated.reshape(&x.dims_with(axis, &[length * copies]));
            *along = WindowAxis { stride, low: low - overhang, high: high - overhang, ..WindowAxis::UNIT };
        }
    }
    x
}

/// The axis of which each window holds a whole prefix, or (with `true`) a whole suffix.
fn cumulative_axis(window: &[WindowAxis], dims: &[usize]) -> Option<(usize, bool)> {
    let mut moving = (0..window.len()).filter(|&axis| window[axis] != WindowAxis::UNIT);
    let (Some(axis), None) = (moving.next(), moving.next()) else { return None };
    let size = Some(dims[axis]).filter(|&size| size > LONGEST_CUMULATIVE_WINDOW)?;
    let prefix = WindowAxis { size, low: size as i64 - 1, ..WindowAxis::UNIT };
    let suffix = WindowAxis { size, high: size as i64 - 1, ..WindowAxis::UNIT };
    [prefix, suffix].contains(&window[axis]).then_some((axis, window[axis] == suffix))
}

fn with_sides_swapped(combiner: &Computation) -> Result<Computation> {
    use BinaryOp::{Add, And, Maximum, Minimum, Multiply, Or, Xor};
    if matches!(combiner.as_binary(), Some(Add | Multiply | Maximum | Minimum | And | Or | Xor)) {
        return Ok(combiner.clone());
    }
    Builder::try_function(combiner.name(), &combiner.types(combiner.parameters()), |builder, x| {
        let (left, right) = x.split_at(x.len() / 2);
        builder.expand(combiner, &[right, left].concat())
    })
}

/// Each element's row-major position in a tensor of shape `dims`.
fn flat_positions<'b>(builder: &'b Builder, dims: &[usize]) -> Tensor<'b> {
    let count = dims.iter().product();
    builder.iota(index_type(count), &[count], 0).reshape(dims)
}

/// The position that stands for padding.
fn nowhere(builder: &Builder, element: ElementType) -> Tensor<'_> {
    builder.constant(Literal::from_integer(element, -1))
}

/// A value from a window, and its flat position in the operand.
type Candidate<'b> = [Tensor<'b>; 2];

fn choose<'b>(condition: Tensor<'b>, yes: Candidate<'b>, no: Candidate<'b>) -> Candidate<'b> {
    [0, 1].map(|part| condition.select(yes[part], no[part]))
}

/// The candidate that `select` prefers. Padding always loses.
fn contest<'b>(
    select: &Computation,
    early: Candidate<'b>,
    late: Candidate<'b>,
    padded: bool,
) -> Candidate<'b> {
    let stays = early[0].builder().apply(Op::Map(select.clone()), &[early[0], late[0]]);
    choose(if padded { late[1].lt(0) | (early[1].ge(0) & stays) } else { stays }, early, late)
}

/// The flat position of the element that each window selects; there are `counts` windows along each axis.
fn winners<'b>(
    operand: Tensor<'b>,
    counts: &[usize],
    window: &[WindowAxis],
    select: &Computation,
) -> Result<Tensor<'b>> {
    let builder = operand.builder();
    let positions = flat_positions(builder, &operand.dims());
    let fill = [builder.zero(operand.element()), nowhere(builder, positions.element())];
    let all = [operand.pad_for_window(fill[0], window), positions.pad_for_window(fill[1], window)];
    let sizes: Dims = window.iter().map(|axis| axis.size).collect();

    if element_count(&sizes) <= MOST_UNROLLED {
        let padded = window.iter().any(|axis| axis.low > 0 || axis.high > 0);
        let candidates = indices(&sizes).map(|offset| {
            let axes = offset.iter().zip(counts).zip(window).map(|((&start, count), axis)| SliceAxis {
                start,
                limit: start + (count - 1) * axis.stride + 1,
                stride: axis.stride,
            });
            let slice = Op::Slice(axes.collect());
            all.map(|part| part.apply(slice.clone()))
        });
        return Ok(candidates.reduce(|best, next| contest(select, best, next, padded)).unwrap_or(fill)[1]);
    }

    // A reduction may meet its elements in any order, so the combiner restores theirs.
    let types: Vec<TensorType> = [fill, fill].concat().iter().map(|part| part.ty()).collect();
    let combiner = Builder::function("select", &types, |_, x| {
        let (a, b, in_order) = ([x[0], x[1]], [x[2], x[3]], x[1].lt(x[3]));
        contest(select, choose(in_order, a, b), choose(in_order, b, a), true).to_vec()
    })?;
    let op = Op::ReduceWindow { window: WindowAxis::without_padding(window), combiner };
    Ok(builder.apply_many(op, &[all, fill].concat())?[1])
}

/// Combines each element of `source` into `result`, at the flat position in `winners`.
fn deliver<'b>(
    source: Tensor<'b>,
    winners: Tensor<'b>,
    mut result: Tensor<'b>,
    window: &[WindowAxis],
    scatter: &Computation,
) -> Tensor<'b> {
    let (builder, dims, counts) = (result.builder(), result.dims(), source.dims());
    // Each window is cut into tiles one stride long. One tile from every window makes a layer, in which
    // nothing overlaps, so each element can look for itself whether its window chose it.
    let tile: Dims =
        window.iter().zip(&counts).map(|(w, &n)| if n == 1 { w.size } else { w.stride }).collect();
    let layers: Dims = window.iter().zip(&tile).map(|(axis, &tile)| axis.size.div_ceil(tile)).collect();
    if element_count(&layers) > MOST_UNROLLED {
        let op = Op::Scatter { axes: IndexingAxes::of_vector(counts.len()), combiner: scatter.clone() };
        return builder.apply(op, &[result.flatten(), winners, source]).reshape(&dims);
    }

    let split: Dims = counts.iter().zip(&tile).flat_map(|(&count, &tile)| [count, tile]).collect();
    let covered: Dims = split.chunks(2).map(element_count).collect();
    let window_axes: Dims = (0..dims.len()).map(|axis| 2 * axis).collect();
    let [source, winners] = [source, winners].map(|x| x.broadcast(&split, &window_axes).reshape(&covered));
    let positions = flat_positions(builder, &dims);
    // An element's earliest window reaches it in the last layer.
    for layer in indices(&layers).rev() {
        let shift = (0..dims.len()).map(|axis| {
            let low = (layer[axis] * tile[axis]) as i64 - window[axis].low;
            PadAxis { low, high: dims[axis] as i64 - covered[axis] as i64 - low, interior: 0 }
        });
        let chosen = winners.pad(nowhere(builder, winners.element()), shift.clone()).eq(positions);
        let update = source.pad(builder.zero(source.element()), shift);
        result = chosen.select(builder.apply(Op::Map(scatter.clone()), &[result, update]), result);
    }
    result
}
