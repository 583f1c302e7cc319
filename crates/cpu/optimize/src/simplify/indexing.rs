//! Rules for ops that take their positions from operands.

use wootz_ir::analysis::Range;
use wootz_ir::{
    BinaryOp, Dims, Direction, IndexingAxes, Literal, Op, PadAxis, SliceAxis, TensorType, Value, Values,
    inverse,
};

use super::rewriter::{Expr, Rewriter};
use super::views::span;
use super::{Rule, fold};
use crate::core_ops::is_native;

pub const RULES: &[Rule] = &[
    Rule::exact("static-slice", static_slice),
    Rule::exact("read-of-update", read_of_update),
    Rule::exact("whole-update", whole_update),
    Rule::exact("idle-update", idle_update),
    Rule::exact("update-of-splat-as-pad", update_of_splat_as_pad),
    Rule::exact("gather-as-dynamic-slice", gather_as_dynamic_slice),
    Rule::exact("gather-as-slice", gather_as_slice),
    Rule::exact("scatter-as-update", scatter_as_update),
];

/// Where a window of shape `sizes` lies in `x` once its starts are clamped, if that is known.
fn static_starts(cx: &Rewriter, x: Value, sizes: &[usize], starts: &[Value]) -> Option<Dims> {
    let clamped = cx.ty(x).dims.iter().zip(sizes).zip(starts).map(|((dim, size), &start)| {
        let Range { min, max } = cx.facts(start).range?;
        let [min, max] = [min, max].map(|end| end.clamp(0, (dim - size) as i128) as usize);
        (min == max).then_some(min)
    });
    clamped.collect()
}

/// `dynamic_slice(x, constants)` → `slice(x)`
fn static_slice(cx: &mut Rewriter, expr: &Expr, _: &TensorType) -> Option<Value> {
    let Op::DynamicSlice { sizes } = &expr.op else { return None };
    let starts = static_starts(cx, expr.operands[0], sizes, &expr.operands[1..])?;
    Some(cx.slice(expr.operands[0], starts.iter().zip(sizes).map(|(&start, &size)| span(start, size))))
}

/// `dynamic_update_slice(x, u, i)[i..]` → `u`, or a slice of it
fn read_of_update(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let (Op::DynamicSlice { .. } | Op::Slice(_)) = expr.op else { return None };
    let update = cx.operands_of(expr.operands[0], &Op::DynamicUpdateSlice)?;
    let Op::Slice(slice) = &expr.op else {
        return (cx.ty(update[1]) == ty && update[2..] == expr.operands[1..]).then_some(update[1]);
    };
    let sizes = cx.dims(update[1]);
    let starts = static_starts(cx, update[0], &sizes, &update[2..])?;
    let inside = slice.iter().zip(starts).zip(sizes).map(|((axis, start), size)| {
        let limit = axis.limit.checked_sub(start).filter(|&limit| limit <= size)?;
        Some(SliceAxis { start: axis.start.checked_sub(start)?, limit, stride: axis.stride })
    });
    Some(cx.slice(update[1], inside.collect::<Option<Vec<_>>>()?))
}

/// `dynamic_update_slice(x, u, i)` → `u`, if it covers `x`
fn whole_update(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    (matches!(expr.op, Op::DynamicUpdateSlice) && cx.ty(expr.operands[1]) == ty).then(|| expr.operands[1])
}

/// `dynamic_update_slice(x, dynamic_slice(x, i), i)` → `x`
fn idle_update(cx: &mut Rewriter, expr: &Expr, _: &TensorType) -> Option<Value> {
    let Op::DynamicUpdateSlice = expr.op else { return None };
    let read = cx.operands_of(expr.operands[1], &Op::DynamicSlice { sizes: cx.dims(expr.operands[1]) })?;
    (read[0] == expr.operands[0] && read[1..] == expr.operands[2..]).then_some(read[0])
}

/// `dynamic_update_slice(broadcast(s), u, constants)` → `pad(u, s)`
fn update_of_splat_as_pad(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let Op::DynamicUpdateSlice = expr.op else { return None };
    let (fill, sizes) = (cx.as_splat(expr.operands[0])?, cx.dims(expr.operands[1]));
    let starts = static_starts(cx, expr.operands[0], &sizes, &expr.operands[2..])?;
    let edges = starts.iter().zip(&sizes).zip(&ty.dims).map(|((&start, size), dim)| PadAxis {
        low: start as i64,
        high: (dim - start - size) as i64,
        interior: 0,
    });
    Some(cx.emit(Op::Pad(edges.collect()), &[expr.operands[1], fill]))
}

/// If `indices` hold just one index vector, the scalar start that it gives each of `rank` axes.
fn only_start(cx: &mut Rewriter, axes: &IndexingAxes, indices: Value, rank: usize) -> Option<Values> {
    let ty = cx.ty(indices).clone();
    if ty.count() != axes.indexed.len() || !axes.operand_batch.is_empty() {
        return None;
    }
    let vector = cx.reshape(indices, &[ty.count()]);
    let start = |axis| match axes.indexed.iter().position(|&indexed| indexed == axis) {
        Some(position) => {
            let component = cx.slice(vector, [span(position, 1)]);
            cx.reshape(component, &[])
        }
        None => cx.constant(Literal::from_integer(ty.element, 0)),
    };
    Some((0..rank).map(start).collect())
}

/// `gather(x, i)` of one window → `reshape(dynamic_slice(x, i))`
fn gather_as_dynamic_slice(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let Op::Gather { axes, slice_sizes } = &expr.op else { return None };
    if slice_sizes.contains(&0) {
        return None;
    }
    let starts = only_start(cx, axes, expr.operands[1], slice_sizes.len())?;
    let window =
        cx.emit(Op::DynamicSlice { sizes: slice_sizes.clone() }, &[&expr.operands[..1], &starts].concat());
    Some(cx.reshape(window, &ty.dims))
}

/// The positions in `0..size` that `indices` list, if they rise evenly.
fn as_progression(cx: &Rewriter, indices: Value, size: usize) -> Option<SliceAxis> {
    let count = cx.ty(indices).count();
    let producer = cx.producer(indices)?;
    let source = if let Op::Reshape { .. } = producer.op { producer.operands[0] } else { indices };
    let (first, step) = if let Op::Iota { .. } = cx.producer(source)?.op {
        (cx.facts(source).range == Some(Range { min: 0, max: count as i128 - 1 })
            && cx.ty(source).dims.contains(&count))
        .then_some((0, 1))?
    } else {
        let literal = fold::literal(cx, indices).filter(|_| count > 1)?;
        let (first, second) = (literal.integer_at(0)?, literal.integer_at(1)?);
        let is_even = (2..count).all(|k| literal.integer_at(k) == Some(first + k as i128 * (second - first)));
        is_even.then_some((first, second - first))?
    };
    let limit = first + (count as i128 - 1) * step + 1;
    (first >= 0 && step > 0 && limit <= size as i128).then_some(SliceAxis {
        start: first as usize,
        limit: limit as usize,
        stride: step as usize,
    })
}

/// `gather(x, [a, a + s, a + 2s, …])` along one axis → `reshape(transpose(slice(x)))`
fn gather_as_slice(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let Op::Gather { axes, slice_sizes } = &expr.op else { return None };
    let (&[x, indices], &[axis]) = (&expr.operands[..], &axes.indexed[..]) else { return None };
    if slice_sizes[axis] != 1 || slice_sizes.contains(&0) || !axes.operand_batch.is_empty() {
        return None;
    }
    let mut batch = (0..ty.rank()).filter(|axis| ty.dims[*axis] > 1 && !axes.window.contains(axis));
    let batch = batch.next().filter(|_| batch.next().is_none())?;
    let mut slice: Vec<_> = slice_sizes.iter().map(|&size| span(0, size)).collect();
    slice[axis] = as_progression(cx, indices, cx.ty(x).dims[axis])?;

    // The result axis that each operand axis becomes. Those of size 1 may go anywhere.
    let mut targets = vec![0; slice.len()];
    axes.spanned(slice.len()).zip(&axes.window).for_each(|(axis, &target)| targets[axis] = target);
    targets[axis] = batch;
    let rows = cx.slice(x, slice);
    let rows = cx.transpose(rows, inverse(&targets));
    Some(cx.reshape(rows, &ty.dims))
}

/// `scatter(x, i, u)` of one window → `dynamic_update_slice(x, combine(dynamic_slice(x, i), u), i)`
fn scatter_as_update(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let Op::Scatter { axes, combiner } = &expr.op else { return None };
    let &[x, indices, update] = &expr.operands[..] else { return None };
    let combine = combiner.as_binary();
    if combine.is_none() && combiner.results() != &combiner.parameters()[1..] {
        return None;
    }
    let starts = only_start(cx, axes, indices, ty.rank())?;
    let sizes = axes.window_sizes(ty.rank(), &cx.ty(update).dims);

    // A scatter skips a window that sticks out, where an update would move it in.
    let mut inside = cx.constant(Literal::scalar(true));
    for (axis, &start) in starts.iter().enumerate() {
        let (range, last) = (cx.facts(start).range?, (ty.dims[axis] - sizes[axis]) as i128);
        if !(Range { min: 0, max: last }).contains(range) {
            let element = Some(cx.ty(start).element).filter(|&element| is_native(element))?;
            for (direction, bound) in [(Direction::Ge, 0), (Direction::Le, last.min(range.max))] {
                let bound = cx.constant(Literal::from_integer(element, bound));
                let holds = cx.compare(direction, start, bound);
                inside = cx.binary(BinaryOp::And, inside, holds);
            }
        }
    }
    let old = cx.emit(Op::DynamicSlice { sizes: sizes.clone() }, &[&[x], &starts[..]].concat());
    let update = cx.reshape(update, &sizes);
    let new = combine.map_or(update, |op| cx.binary(op, old, update));
    let inside = cx.splat(inside, &sizes);
    let new = cx.emit(Op::Select, &[inside, new, old]);
    Some(cx.emit(Op::DynamicUpdateSlice, &[&[x, new], &starts[..]].concat()))
}
