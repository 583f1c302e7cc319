//! Rules for pads and concatenations.

use wootz_ir::{Op, PadAxis, SliceAxis, TensorType, Value, Values, spliced};

use super::Rule;
use super::rewriter::{Expr, Rewriter};
use super::views::span;

pub const RULES: &[Rule] = &[
    Rule::exact("negative-pad-as-slice", negative_pad_as_slice),
    Rule::exact("merge-pads", merge_pads),
    Rule::exact("slice-of-pad", slice_of_pad),
    Rule::exact("flatten-concatenations", flatten_concatenations),
    Rule::exact("join-adjacent-slices", join_adjacent_slices),
    Rule::exact("slice-of-concatenation", slice_of_concatenation),
    Rule::exact("edge-of-concatenation", edge_of_concatenation),
    Rule::exact("transpose-of-stack", transpose_of_stack),
    Rule::exact("combine-disjoint-pads", combine_disjoint_pads),
];

/// Rules do not search or build a concatenation of more parts, which keeps the pass near linear.
const MAX_PARTS: usize = 256;

/// A view that moves into the parts of a concatenation is repeated for each. So they are few, and the copy that it
/// spares has many elements.
const FEW_PARTS: usize = 4;
const FEWEST_SPARED: usize = 1 << 16;
/// How many times smaller than a tensor its edge is.
const THIN: usize = 8;

fn only_adds_edges(axes: &[PadAxis]) -> bool {
    axes.iter().all(|axis| axis.low >= 0 && axis.high >= 0 && axis.interior == 0)
}

/// The part of `pad(x, fill)` of shape `dims` in which `x` starts at `offsets`.
fn place(cx: &mut Rewriter, x: Value, fill: Value, offsets: &[i64], dims: &[usize]) -> Value {
    let (mut kept, mut edges) = (Vec::new(), Vec::new());
    for ((&size, &offset), &dim) in cx.dims(x).iter().zip(offsets).zip(dims) {
        let (start, end) = (offset.max(0), offset.saturating_add(size as i64).min(dim as i64));
        if start >= end {
            return cx.splat(fill, dims);
        }
        kept.push(span((start - offset) as usize, (end - start) as usize));
        edges.push(PadAxis { low: start, high: dim as i64 - end, interior: 0 });
    }
    let kept = cx.slice(x, kept);
    cx.emit(Op::Pad(edges), &[kept, fill])
}

/// `pad(x)` that removes elements → `pad(slice(x))`
fn negative_pad_as_slice(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let Op::Pad(axes) = &expr.op else { return None };
    if only_adds_edges(axes) || axes.iter().any(|axis| axis.interior > 0) {
        return None;
    }
    let offsets: Vec<_> = axes.iter().map(|axis| axis.low).collect();
    Some(place(cx, expr.operands[0], expr.operands[1], &offsets, &ty.dims))
}

/// `pad(pad(x, s), s)` → `pad(x, s)`
fn merge_pads(cx: &mut Rewriter, expr: &Expr, _: &TensorType) -> Option<Value> {
    let Op::Pad(outer) = &expr.op else { return None };
    let producer = cx.producer(expr.operands[0])?;
    let Op::Pad(inner) = &producer.op else { return None };
    let crops = inner.iter().any(|axis| axis.low < 0 || axis.high < 0);
    if producer.operands[1] != expr.operands[1] || !only_adds_edges(outer) || crops {
        return None;
    }
    let axes =
        inner.iter().zip(outer).map(|(a, b)| PadAxis { low: a.low + b.low, high: a.high + b.high, ..*a });
    Some(cx.emit(Op::Pad(axes.collect()), &producer.operands))
}

/// `slice(pad(x))` → `pad(slice(x))`
fn slice_of_pad(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let Op::Slice(slice) = &expr.op else { return None };
    let producer = cx.producer(expr.operands[0])?;
    let Op::Pad(pad) = &producer.op else { return None };
    if !only_adds_edges(pad) || slice.iter().any(|axis| axis.stride != 1) {
        return None;
    }
    let offsets: Vec<_> = pad.iter().zip(slice).map(|(pad, slice)| pad.low - slice.start as i64).collect();
    Some(place(cx, producer.operands[0], producer.operands[1], &offsets, &ty.dims))
}

/// `concatenate(concatenate(a, b), c)` → `concatenate(a, b, c)`
fn flatten_concatenations(cx: &mut Rewriter, expr: &Expr, _: &TensorType) -> Option<Value> {
    let Op::Concatenate { .. } = expr.op else { return None };
    let inner = |&part: &Value| cx.operands_of(part, &expr.op).filter(|_| cx.is_used_once(part));
    let parts = expr.operands.iter().flat_map(|part| inner(part).unwrap_or_else(|| [*part][..].into()));
    let parts: Values = parts.take(MAX_PARTS + 1).collect();
    (expr.operands.len() < parts.len() && parts.len() <= MAX_PARTS).then(|| cx.emit(expr.op.clone(), &parts))
}

/// `concatenate(x[a..b], x[b..c])` → `x[a..c]`
fn join_adjacent_slices(cx: &mut Rewriter, expr: &Expr, _: &TensorType) -> Option<Value> {
    let Op::Concatenate { axis } = expr.op else { return None };
    let join = |cx: &mut Rewriter, left: Value, right: Value| {
        let (left, right) = (cx.producer(left)?, cx.producer(right)?);
        let (Op::Slice(a), Op::Slice(b)) = (&left.op, &right.op) else { return None };
        let meet = a[axis].limit == b[axis].start && a[axis].stride == 1 && b[axis].stride == 1;
        let aligned = (0..a.len()).all(|other| other == axis || a[other] == b[other]);
        (left.operands == right.operands && meet && aligned).then(|| {
            cx.slice(left.operands[0], a.iter().zip(b).map(|(a, b)| SliceAxis { limit: b.limit, ..*a }))
        })
    };
    let mut parts = Values::new();
    for &part in &expr.operands {
        match parts.last_mut().and_then(|last| Some((join(cx, *last, part)?, last))) {
            Some((joined, last)) => *last = joined,
            None => parts.push(part),
        }
    }
    (parts.len() < expr.operands.len()).then(|| cx.emit(expr.op.clone(), &parts))
}

/// `slice(concatenate(a, b, c))` → `slice(concatenate(b))`, without the parts that it does not reach
fn slice_of_concatenation(cx: &mut Rewriter, expr: &Expr, _: &TensorType) -> Option<Value> {
    let Op::Slice(slice) = &expr.op else { return None };
    let producer = cx.producer(expr.operands[0]).filter(|producer| producer.operands.len() <= MAX_PARTS)?;
    let Op::Concatenate { axis } = producer.op else { return None };
    let (mut reached, mut skipped, mut end) = (Values::new(), 0, 0);
    for &part in &producer.operands {
        let start = end;
        end += cx.ty(part).dims[axis];
        if end <= slice[axis].start {
            skipped = end;
        } else if start < slice[axis].limit {
            reached.push(part);
        }
    }
    // A shorter concatenation beside the whole one would be a second copy.
    if reached.len() == producer.operands.len() || reached.len() > 1 && !cx.is_used_once(expr.operands[0]) {
        return None;
    }
    let mut slice = slice.clone();
    slice[axis].start -= skipped;
    slice[axis].limit -= skipped;
    let reached = cx.emit(Op::Concatenate { axis }, &reached);
    Some(cx.slice(reached, slice))
}

/// `slice(concatenate(a, b))` → `concatenate(slice(a), slice(b))`, for a thin slice across a few parts
///
/// Padding by reflection takes such slices for each axis in turn, which would have each step stored whole.
fn edge_of_concatenation(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let Op::Slice(slice) = &expr.op else { return None };
    let producer = cx.producer(expr.operands[0]).filter(|producer| producer.operands.len() <= FEW_PARTS)?;
    let (Op::Concatenate { axis }, whole) = (&producer.op, cx.ty(expr.operands[0])) else { return None };
    if ty.dims[*axis] != whole.dims[*axis]
        || ty.count() > whole.count() / THIN
        || whole.count() < FEWEST_SPARED
    {
        return None;
    }
    let parts = producer.operands.iter().map(|&part| {
        let mut slice = slice.clone();
        slice[*axis] = span(0, cx.ty(part).dims[*axis]);
        cx.slice(part, slice)
    });
    let parts: Values = parts.collect();
    Some(cx.emit(producer.op.clone(), &parts))
}

/// `transpose(concatenate(a, b))` → `concatenate(reshape(a), reshape(b))`, if it only moves the axis of a few layers
fn transpose_of_stack(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let Op::Transpose { permutation } = &expr.op else { return None };
    let producer = cx.producer(expr.operands[0]).filter(|_| cx.is_used_once(expr.operands[0]))?;
    let Op::Concatenate { axis: old } = producer.op else { return None };
    let axis = permutation.iter().position(|&source| source == old)?;
    let are_layers = ty.dims[axis] == producer.operands.len() && ty.dims[axis] <= FEW_PARTS;
    if !are_layers
        || ty.count() < FEWEST_SPARED
        || !permutation.iter().filter(|&&source| source != old).is_sorted()
    {
        return None;
    }
    let dims = spliced(&ty.dims, axis..axis + 1, &[1]);
    let layers: Values = producer.operands.iter().map(|&layer| cx.reshape(layer, &dims)).collect();
    Some(cx.emit(Op::Concatenate { axis }, &layers))
}

/// A stretch of a tensor along one axis. `value` is a scalar that fills it, or a tensor of its size.
#[derive(Clone, Copy)]
struct Piece {
    value: Value,
    length: usize,
}

/// The axis along which `value` is put together, and its pieces.
fn pieces(cx: &Rewriter, value: Value) -> Option<(usize, Vec<Piece>)> {
    let producer = cx.producer(value).filter(|producer| producer.operands.len() <= MAX_PARTS)?;
    let whole = |part, axis: usize| Piece {
        value: cx.as_splat(part).unwrap_or(part),
        length: cx.ty(part).dims[axis],
    };
    let (axis, mut pieces) = match &producer.op {
        &Op::Concatenate { axis } => {
            (axis, producer.operands.iter().map(|&part| whole(part, axis)).collect())
        }
        Op::Pad(axes) if only_adds_edges(axes) => {
            let mut padded = (0..axes.len()).filter(|&axis| axes[axis] != PadAxis::default());
            let axis = padded.next().filter(|_| padded.next().is_none())?;
            let edge = |length: i64| Piece { value: producer.operands[1], length: length as usize };
            (axis, vec![edge(axes[axis].low), whole(producer.operands[0], axis), edge(axes[axis].high)])
        }
        _ => return None,
    };
    pieces.retain(|piece| piece.length > 0);
    Some((axis, pieces))
}

/// `pad(a, s) + pad(b, t)` → `concatenate(a + t, s + b)`, if `a` and `b` do not overlap
///
/// This is how the gradient of a split arrives. The additions stay, since adding +0 changes -0.
fn combine_disjoint_pads(cx: &mut Rewriter, expr: &Expr, ty: &TensorType) -> Option<Value> {
    let Op::Binary(op) = expr.op else { return None };
    let ((axis, mut left), (other_axis, mut right)) =
        (pieces(cx, expr.operands[0])?, pieces(cx, expr.operands[1])?);
    if axis != other_axis {
        return None;
    }
    let mut pairs = Vec::new();
    while let (Some(a), Some(b)) = (left.pop(), right.pop()) {
        let length = a.length.min(b.length);
        let is_scalar = |piece: Piece| cx.ty(piece.value).rank() == 0;
        if !is_scalar(a) && !is_scalar(b) || [a, b].iter().any(|&p| p.length > length && !is_scalar(p)) {
            return None;
        }
        pairs.push((length, [a.value, b.value]));
        left.extend((a.length > length).then_some(Piece { length: a.length - length, ..a }));
        right.extend((b.length > length).then_some(Piece { length: b.length - length, ..b }));
    }
    let parts = pairs.into_iter().rev().map(|(length, values)| {
        let mut dims = ty.dims.clone();
        dims[axis] = length;
        let [a, b] = values.map(|x| if cx.ty(x).rank() == 0 { cx.splat(x, &dims) } else { x });
        cx.binary(op, a, b)
    });
    let parts: Values = parts.collect();
    Some(cx.emit(Op::Concatenate { axis }, &parts))
}
