//! Ops that take a function of scalars, as loops that run it on one element at a time.

use wootz_ir::{
    Builder, Computation, Dims, ElementType, IndexingAxes, Op, Result, SliceAxis, Tensor, WindowAxis, pick,
    repeat, row_major_strides,
};

fn each<'b>(tensors: &[Tensor<'b>], change: impl Fn(Tensor<'b>) -> Tensor<'b>) -> Vec<Tensor<'b>> {
    tensors.iter().copied().map(change).collect()
}

fn write_each<'b>(
    targets: &[Tensor<'b>],
    axis: usize,
    at: Tensor<'b>,
    parts: &[Tensor<'b>],
) -> Vec<Tensor<'b>> {
    targets.iter().zip(parts).map(|(&target, &part)| target.write(axis, at, part)).collect()
}

/// `Map`, for a function with any number of results.
pub fn map<'b>(mapped: &Computation, operands: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
    let (builder, ty) = (operands[0].builder(), operands[0].ty());
    let blank = |&result| builder.zero(mapped.ty(result).element).splat(&[ty.count()]);
    let results: Vec<_> = mapped.results().iter().map(blank).collect();
    let results =
        repeat(builder.up_to(ty.count()), &results, &each(operands, Tensor::flatten), |at, results, x| {
            Ok(write_each(results, 0, at, &at.builder().expand(mapped, &each(x, |x| x.read(0, at)))?))
        })?;
    Ok(each(&results, |result| result.reshape(&ty.dims)))
}

pub fn reduce<'b>(
    combiner: &Computation,
    axes: &[usize],
    operands: &[Tensor<'b>],
) -> Result<Vec<Tensor<'b>>> {
    let (inputs, initial) = operands.split_at(operands.len() / 2);
    let dims = inputs[0].dims();
    let (reduced, kept): (Vec<_>, Vec<_>) = (0..dims.len()).partition(|axis| axes.contains(axis));
    let (length, result) = (pick(&dims, &reduced).iter().product(), pick(&dims, &kept));
    let (order, rows) = ([reduced, kept].concat(), [&[length], &result[..]].concat());
    let inputs = each(inputs, |x| x.transpose(&order).reshape(&rows));
    let totals = each(initial, |x| x.splat(&result));
    repeat(initial[0].builder().up_to(length), &totals, &inputs, |at, totals, inputs| {
        map(combiner, &[totals, &each(inputs, |x| x.read(0, at))].concat())
    })
}

pub fn reduce_window<'b>(
    combiner: &Computation,
    window: &[WindowAxis],
    operands: &[Tensor<'b>],
) -> Result<Vec<Tensor<'b>>> {
    let (inputs, initial) = operands.split_at(operands.len() / 2);
    let padded: Vec<_> =
        inputs.iter().zip(initial).map(|(&x, &fill)| x.pad_for_window(fill, window)).collect();
    // What one element of the window passes over as the window slides.
    let swept: Dims = (padded[0].dims().iter().zip(window))
        .map(|(dim, axis)| dim - (axis.size - 1) * axis.window_dilation)
        .collect();
    let visited: Vec<_> =
        swept.iter().zip(window).map(|(&limit, w)| SliceAxis { start: 0, limit, stride: w.stride }).collect();
    let result: Dims = visited.iter().map(|axis| axis.limit.div_ceil(axis.stride)).collect();
    let sizes: Dims = window.iter().map(|axis| axis.size).collect();
    let offsets = initial[0].builder().up_to(sizes.iter().product());
    repeat(offsets, &each(initial, |x| x.splat(&result)), &padded, |offset, totals, padded| {
        let offset = offset.convert(ElementType::I64);
        let starts: Vec<_> = (window.iter().zip(row_major_strides(&sizes)))
            .map(|(w, stride)| offset / stride as i64 % w.size as i64 * w.window_dilation as i64)
            .collect();
        let elements = each(padded, |x| x.dynamic_slice(&starts, &swept).apply(Op::Slice(visited.clone())));
        map(combiner, &[totals, &elements].concat())
    })
}

pub fn scan<'b>(
    combiner: &Computation,
    axis: usize,
    reverse: bool,
    operands: &[Tensor<'b>],
) -> Result<Vec<Tensor<'b>>> {
    let (inputs, initial) = operands.split_at(operands.len() / 2);
    let length = inputs[0].size(axis);
    let state = [inputs, &each(initial, |x| x.splat(&inputs[0].dims_with(axis, &[])))].concat();
    let mut state = repeat(inputs[0].builder().up_to(length), &state, &[], |step, state, _| {
        let (results, totals) = state.split_at(inputs.len());
        let at = if reverse { -step + (length as i64 - 1) } else { step };
        let totals = map(combiner, &[totals, &each(results, |x| x.read(axis, at))].concat())?;
        Ok([write_each(results, axis, at, &totals), totals].concat())
    })?;
    state.truncate(inputs.len());
    Ok(state)
}

pub fn scatter<'b>(
    combiner: &Computation,
    axes: &IndexingAxes,
    operands: &[Tensor<'b>],
) -> Result<Vec<Tensor<'b>>> {
    let count = operands.len() / 2;
    let (targets, indices, updates) = (&operands[..count], operands[count], &operands[count + 1..]);
    let dims = targets[0].dims();
    let places = destinations(axes, &dims, indices, updates[0]);
    let types = combiner.types(combiner.parameters());
    let skip = Builder::try_function("skip", &types, |_, x| Ok(x[..count].to_vec()))?;
    let combine_or_skip = Op::Case { branches: vec![combiner.clone(), skip] };

    let steps = indices.builder().up_to(updates[0].ty().count());
    let invariants = each(&[&[places], updates].concat(), Tensor::flatten);
    let results =
        repeat(steps, &each(targets, Tensor::flatten), &invariants, |step, targets, invariants| {
            let (place, updates) = (invariants[0].read(0, step), each(&invariants[1..], |x| x.read(0, step)));
            let outside = place.lt(0).convert(ElementType::I32);
            let operands = [vec![outside], each(targets, |x| x.read(0, place)), updates].concat();
            Ok(write_each(targets, 0, place, &step.builder().apply_many(combine_or_skip, &operands)?))
        })?;
    Ok(each(&results, |result| result.reshape(&dims)))
}

/// The flat position in a tensor of shape `dims` at which each of `updates` lands, or -1 if any of its
/// window is outside.
fn destinations<'b>(
    axes: &IndexingAxes,
    dims: &[usize],
    indices: Tensor<'b>,
    updates: Tensor<'b>,
) -> Tensor<'b> {
    let mut indices = indices.reshape(&indices.dims_with(axes.index_vector, &[axes.indexed.len()]));
    if indices.element() == ElementType::U64 {
        indices = indices.min(i64::MAX);
    }
    // Far enough outside to stay there, and near enough not to overflow.
    let indices = indices.convert(ElementType::I64).min(1i64 << 61).max(-1i64 << 61);
    let scattered: Dims = (0..updates.rank()).filter(|axis| !axes.window.contains(axis)).collect();
    let along = |axis| updates.positions(axis, ElementType::I64);
    let origin = updates.builder().zero(ElementType::I64).splat(&updates.dims());
    let sizes = axes.window_sizes(dims.len(), &updates.dims());

    let (mut flat, mut inside, mut window_axes) = (origin, origin.eq(0), axes.window.iter());
    for (axis, &dim) in dims.iter().enumerate() {
        let mut coordinate = origin;
        if let Some(batch) = axes.operand_batch.iter().position(|&other| other == axis) {
            let partner = axes.indices_batch[batch];
            coordinate = along(scattered[partner - usize::from(partner > axes.index_vector)]);
        } else if !axes.collapsed.contains(&axis) {
            coordinate = window_axes.next().map_or(origin, |&axis| along(axis));
        }
        if let Some(component) = axes.indexed.iter().position(|&other| other == axis) {
            let start = indices.at(axes.index_vector, component).broadcast(&updates.dims(), &scattered);
            inside = inside & start.ge(0) & start.le(dim as i64 - sizes[axis] as i64);
            coordinate = coordinate + start;
        }
        flat = flat * dim as i64 + coordinate;
    }
    inside.select(flat, -1)
}

/// A bottom-up merge sort of the elements' positions, followed by one gather of each operand.
pub fn sort<'b>(comparator: &Computation, axis: usize, operands: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
    let (builder, ty) = (operands[0].builder(), operands[0].ty());
    let (count, length) = (ty.count(), ty.dims[axis]);
    // Swapping two axes undoes itself.
    let mut swap: Dims = (0..ty.rank()).collect();
    swap.swap(axis, ty.rank() - 1);
    let rows = pick(&ty.dims, &swap);
    let keys = each(operands, |x| x.transpose(&swap).flatten());

    let passes = builder.up_to(length.next_power_of_two().ilog2() as usize);
    let order =
        repeat(passes, &[builder.iota(ElementType::I64, &[count], 0)], &keys, |pass, order, keys| {
            let number = |value| pass.builder().index(ElementType::I64, value);
            let run = number(1) << pass.convert(ElementType::I64);
            let (state, invariants) =
                ([number(0).splat(&[count]), number(0)], [&[order[0], run], keys].concat());
            let merged = repeat(number(0)..number(count), &state, &invariants, |at, state, invariants| {
                let (merged, taken) = (state[0], state[1]);
                let (order, run, keys) = (invariants[0], invariants[1], &invariants[2..]);
                let column = at % length as i64;
                let (done, row_end) = (column % (run * 2), at - column + length as i64);
                let (start, taken) = (at - done, done.eq(0).select(at.full_like(0.0), taken));
                let (middle, end) = ((start + run).min(row_end), (start + run * 2).min(row_end));
                let (left, right) = (start + taken, middle + done - taken);
                let [earlier, later] = [left, right].map(|next| order.read(0, next.min(end - 1)));
                let pairs: Vec<_> =
                    keys.iter().flat_map(|&key| [key.read(0, later), key.read(0, earlier)]).collect();
                let overtakes = at.builder().expand(comparator, &pairs)?[0];
                let from_left = left.lt(middle) & !(right.lt(end) & overtakes);
                Ok(vec![
                    merged.write(0, at, from_left.select(earlier, later)),
                    from_left.select(taken + 1, taken),
                ])
            })?;
            Ok(vec![merged[0]])
        })?[0];
    Ok(each(&keys, |key| key.take(0, order).reshape(&rows).transpose(&swap)))
}
