//! Rules for ops that show one tensor's elements in other places.
//!
//! A broadcast is left with an operand that has no axis of size 1, whose axes it keeps in order, and
//! with more elements than that operand. Anything less is a reshape or a transpose.

use wootz_ir::{Dims, Op, SliceAxis, TensorType, Value, Values, inverse, pick};

use super::Rule;
use super::rewriter::{Expr, Rewriter};

pub const RULES: &[Rule] = &[
    Rule::exact("splat-constant", splat_constant),
    Rule::exact("identity-view", identity_view),
    Rule::exact("view-of-splat", view_of_splat),
    Rule::exact("view-of-iota", view_of_iota),
    Rule::exact("merge-broadcasts", merge_broadcasts),
    Rule::exact("canonical-broadcast", canonical_broadcast),
    Rule::exact("merge-reshapes", merge_reshapes),
    Rule::exact("reshape-of-broadcast", reshape_of_broadcast),
    Rule::exact("merge-transposes", merge_transposes),
    Rule::exact("transpose-as-reshape", transpose_as_reshape),
    Rule::exact("transpose-of-broadcast", transpose_of_broadcast),
    Rule::exact("merge-reverses", merge_reverses),
    Rule::exact("merge-slices", merge_slices),
    Rule::exact("slice-of-broadcast", slice_of_broadcast),
    Rule::exact("slice-of-reshape", slice_of_reshape),
    Rule::exact("compute-before-broadcast", compute_before_broadcast),
];

/// The `size` elements from `start` on.
pub fn span(start: usize, size: usize) -> SliceAxis {
    SliceAxis { start, limit: start + size, stride: 1 }
}

/// The axes whose size is not 1.
fn long_axes(dims: &[usize]) -> Dims {
    (0..dims.len()).filter(|&axis| dims[axis] != 1).collect()
}

/// Whether two shapes differ only in axes of size 1.
fn same_long_axes(a: &[usize], b: &[usize]) -> bool {
    a.iter().filter(|&&dim| dim != 1).eq(b.iter().filter(|&&dim| dim != 1))
}

/// The source and axes of a broadcast, or of a reshape that only adds axes of size 1.
fn as_broadcast(cx: &Rewriter, value: Value) -> Option<(Value, Dims)> {
    let producer = cx.producer(value)?;
    let source = *producer.operands.first()?;
    let (dims, axes) = match &producer.op {
        Op::Broadcast { dims, axes } => (dims, axes.clone()),
        Op::Reshape { dims } => (dims, long_axes(dims)),
        _ => return None,
    };
    (axes.is_sorted() && cx.ty(source).dims == pick(dims, &axes)).then_some((source, axes))
}

/// `constant([c, c, …])` → `broadcast(constant(c))`
fn splat_constant(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let Op::Constant(literal) = &expr.op else { return None };
    let scalar = Some(literal).filter(|_| ty.rank() > 0)?.splat_value()?;
    Some(cx.full(ty, scalar))
}

/// A view that moves nothing → its operand
fn identity_view(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let moves_nothing = match &expr.op {
        Op::Reshape { .. } | Op::Slice(_) | Op::DynamicSlice { .. } | Op::Concatenate { .. } => true,
        Op::Broadcast { axes, .. } | Op::Transpose { permutation: axes } => axes.is_sorted(),
        Op::Reverse { axes } => axes.iter().all(|&axis| ty.dims[axis] == 1),
        Op::Pad(axes) => axes.iter().all(|axis| axis.low == 0 && axis.high == 0),
        _ => false,
    };
    (moves_nothing && cx.ty(expr.operands[0]) == ty).then(|| expr.operands[0])
}

/// Any arrangement of copies of `s` → `broadcast(s)`
fn view_of_splat(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let sources = match expr.op {
        Op::Reshape { .. } if cx.ty(expr.operands[0]).rank() > 0 => &expr.operands[..1],
        Op::Transpose { .. }
        | Op::Reverse { .. }
        | Op::Slice(_)
        | Op::DynamicSlice { .. }
        | Op::Gather { .. } => &expr.operands[..1],
        Op::Pad(_) | Op::DynamicUpdateSlice => &expr.operands[..2],
        Op::Concatenate { .. } => &expr.operands[..],
        _ => return None,
    };
    let scalar = cx.as_splat(sources[0])?;
    sources.iter().all(|&source| cx.as_splat(source) == Some(scalar)).then(|| cx.splat(scalar, &ty.dims))
}

/// `broadcast(iota)` → `iota`, and likewise for other views that leave its axis as it is
fn view_of_iota(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let inner = cx.producer(*expr.operands.first()?)?;
    let Op::Iota { ty: from, axis } = &inner.op else { return None };
    let axis = match &expr.op {
        Op::Broadcast { axes, .. } if from.dims[*axis] > 1 => axes[*axis],
        Op::Transpose { permutation } => permutation.iter().position(|source| source == axis)?,
        Op::Slice(slice) if slice[*axis].start == 0 && slice[*axis].stride == 1 => *axis,
        Op::Reshape { dims } if same_long_axes(&from.dims, dims) => {
            long_axes(dims)[long_axes(&from.dims).binary_search(axis).ok()?]
        }
        _ => return None,
    };
    Some(cx.emit(Op::Iota { ty: ty.clone(), axis }, &[]))
}

/// `broadcast(broadcast(x))` → `broadcast(x)`
fn merge_broadcasts(cx: &mut Rewriter, expr: &Expr, _: &TensorType) -> Option<Value> {
    let Op::Broadcast { dims, axes } = &expr.op else { return None };
    let (x, inner) = as_broadcast(cx, expr.operands[0])?;
    Some(cx.broadcast(x, dims, &pick(axes, &inner)))
}

/// `broadcast(x)` → `broadcast(transpose(reshape(x)))`, or a reshape if it repeats nothing
fn canonical_broadcast(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let Op::Broadcast { dims, axes } = &expr.op else { return None };
    let (x, from) = (expr.operands[0], cx.ty(expr.operands[0]));
    let (long, repeats) = (long_axes(&from.dims), from.count() < ty.count());
    if repeats && long.len() == from.rank() && axes.is_sorted() {
        return None;
    }
    let (squeezed, targets) = (pick(&from.dims, &long), pick(axes, &long));
    let order = inverse(&targets);
    let targets = pick(&targets, &order);
    let x = cx.reshape(x, &squeezed);
    let x = cx.transpose(x, order);
    Some(if repeats { cx.broadcast(x, dims, &targets) } else { cx.reshape(x, dims) })
}

/// `reshape(reshape(x))` → `reshape(x)`
fn merge_reshapes(cx: &mut Rewriter, expr: &Expr, _: &TensorType) -> Option<Value> {
    let Op::Reshape { dims } = &expr.op else { return None };
    let inner = cx.producer(expr.operands[0])?;
    matches!(inner.op, Op::Reshape { .. }).then(|| cx.reshape(inner.operands[0], dims))
}

/// `reshape(broadcast(x))` → `broadcast(x)`, if the reshape only adds or drops axes of size 1
fn reshape_of_broadcast(cx: &mut Rewriter, expr: &Expr, _: &TensorType) -> Option<Value> {
    let Op::Reshape { dims } = &expr.op else { return None };
    let inner = cx.producer(expr.operands[0])?;
    let Op::Broadcast { dims: from, axes } = &inner.op else { return None };
    if !same_long_axes(from, dims) {
        return None;
    }
    let (old, new) = (long_axes(from), long_axes(dims));
    let axes: Dims =
        axes.iter().map(|axis| Some(new[old.binary_search(axis).ok()?])).collect::<Option<_>>()?;
    Some(cx.broadcast(inner.operands[0], dims, &axes))
}

/// `transpose(transpose(x, p), q)` → `transpose(x, p[q])`
fn merge_transposes(cx: &mut Rewriter, expr: &Expr, _: &TensorType) -> Option<Value> {
    let Op::Transpose { permutation: q } = &expr.op else { return None };
    let inner = cx.producer(expr.operands[0])?;
    let Op::Transpose { permutation: p } = &inner.op else { return None };
    Some(cx.transpose(inner.operands[0], pick(p, q)))
}

/// `transpose(x)` → `reshape(x)`, if it only moves axes of size 1
fn transpose_as_reshape(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let Op::Transpose { permutation } = &expr.op else { return None };
    pick(permutation, &long_axes(&ty.dims)).is_sorted().then(|| cx.reshape(expr.operands[0], &ty.dims))
}

/// `transpose(broadcast(x))` → `broadcast(x)`
fn transpose_of_broadcast(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let Op::Transpose { permutation } = &expr.op else { return None };
    let (x, axes) = as_broadcast(cx, expr.operands[0])?;
    Some(cx.broadcast(x, &ty.dims, &pick(&inverse(permutation), &axes)))
}

/// `reverse(reverse(x, a), b)` → `reverse(x, a xor b)`
fn merge_reverses(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let Op::Reverse { axes: b } = &expr.op else { return None };
    let inner = cx.producer(expr.operands[0])?;
    let Op::Reverse { axes: a } = &inner.op else { return None };
    let axes = (0..ty.rank()).filter(|axis| a.contains(axis) != b.contains(axis)).collect();
    Some(cx.emit(Op::Reverse { axes }, &inner.operands))
}

/// `slice(slice(x))` → `slice(x)`
fn merge_slices(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let Op::Slice(outer) = &expr.op else { return None };
    let producer = cx.producer(expr.operands[0])?;
    let Op::Slice(inner) = &producer.op else { return None };
    let axes = inner.iter().zip(outer).zip(&ty.dims).map(|((inner, outer), &size)| {
        let start = inner.start + outer.start * inner.stride;
        let stride = if size == 1 { 1 } else { inner.stride * outer.stride };
        SliceAxis { start, limit: start + (size - 1) * stride + 1, stride }
    });
    Some(cx.slice(producer.operands[0], axes))
}

/// `slice(broadcast(x))` → `broadcast(slice(x))`
fn slice_of_broadcast(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let Op::Slice(slice) = &expr.op else { return None };
    let (x, axes) = as_broadcast(cx, expr.operands[0])?;
    let x = cx.slice(x, axes.iter().map(|&axis| slice[axis]));
    Some(cx.broadcast(x, &ty.dims, &axes))
}

/// `slice(reshape(x))` → `reshape(slice(x))`, if the reshape only adds or drops axes of size 1
fn slice_of_reshape(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let Op::Slice(slice) = &expr.op else { return None };
    let inner = cx.producer(expr.operands[0])?;
    let Op::Reshape { dims } = &inner.op else { return None };
    let from = Some(cx.dims(inner.operands[0])).filter(|from| same_long_axes(from, dims))?;
    let mut axes = vec![span(0, 1); from.len()];
    long_axes(&from).iter().zip(long_axes(dims)).for_each(|(&old, new)| axes[old] = slice[new]);
    let x = cx.slice(inner.operands[0], axes);
    Some(cx.reshape(x, &ty.dims))
}

/// `f(broadcast(x), broadcast(y))` → `broadcast(f(x, y))`, along the axes that every operand repeats
fn compute_before_broadcast(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let keeps_shape = |op: &Op| {
        matches!(op, Op::Bitcast(to) if !to.is_complex()) && cx.ty(expr.operands[0]).dims == ty.dims
    };
    if !expr.op.is_elementwise() && !keeps_shape(&expr.op) {
        return None;
    }
    let sources: Vec<_> = expr.operands.iter().map(|&x| as_broadcast(cx, x)).collect::<Option<_>>()?;
    let varying: Dims =
        (0..ty.rank()).filter(|axis| sources.iter().any(|(_, axes)| axes.contains(axis))).collect();
    if varying.len() == ty.rank() {
        return None;
    }
    let dims = pick(&ty.dims, &varying);
    let narrow = |(x, axes): &(Value, Dims)| {
        let axes: Dims = (0..varying.len()).filter(|&axis| axes.contains(&varying[axis])).collect();
        if axes.len() == dims.len() { *x } else { cx.broadcast(*x, &dims, &axes) }
    };
    let operands: Values = sources.iter().map(narrow).collect();
    let result = cx.emit(expr.op.clone(), &operands);
    Some(cx.broadcast(result, &ty.dims, &varying))
}
