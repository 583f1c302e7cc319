//! Steps that move elements to fixed places.

use wootz_ir::{BinaryOp, Dims, ElementType, Op, PadAxis, SliceAxis, TensorType};

use super::data;
use super::scope::Scope;

pub fn broadcast(s: &mut Scope) -> Option<()> {
    let x = Some(s.any()).filter(|x| x.rank() < 5)?;
    let rank = x.rank() + s.rng.usize(..=2);
    let mut axes = data::permutation(&mut s.rng, rank);
    axes.truncate(x.rank());
    if !s.one_in(4) {
        axes.sort_unstable();
    }
    let mut dims = data::dims(&mut s.rng, rank, 2 * s.budget / x.ty().count().max(1));
    axes.iter().zip(x.dims()).filter(|&(_, size)| size != 1).for_each(|(&axis, size)| dims[axis] = size);
    s.keep(x.broadcast(&dims, &axes))
}

pub fn reshape(s: &mut Scope) -> Option<()> {
    let x = s.any();
    let mut dims = x.dims();
    for _ in 0..s.rng.usize(1..=3) {
        let axis = s.rng.usize(..=dims.len());
        match s.rng.usize(..5) {
            0 | 1 if axis + 1 < dims.len() => dims[axis] *= dims.remove(axis + 1),
            0..3 if axis < dims.len() && dims.len() < 5 => {
                let factor = s.rng.choice(
                    (2..=dims[axis].min(40)).filter(|&f| dims[axis].is_multiple_of(f)).collect::<Vec<_>>(),
                )?;
                dims[axis] /= factor;
                dims.insert(axis + s.rng.usize(..2), factor);
            }
            3 if dims.len() < 5 => dims.insert(axis, 1),
            _ if s.rng.bool() => s.rng.shuffle(&mut dims),
            _ => dims.retain(|size| *size != 1),
        }
    }
    s.keep(x.apply(Op::Reshape { dims }))
}

pub fn transpose(s: &mut Scope) -> Option<()> {
    let x = Some(s.any()).filter(|x| x.rank() > 1)?;
    let permutation = data::permutation(&mut s.rng, x.rank());
    s.keep(x.apply(Op::Transpose { permutation }))
}

pub fn reverse(s: &mut Scope) -> Option<()> {
    let x = s.any();
    let axes = data::some_axes(&mut s.rng, x.rank());
    s.keep(x.reverse(&axes))
}

pub fn slice(s: &mut Scope) -> Option<()> {
    let x = Some(s.any()).filter(|x| x.rank() > 0)?;
    let axis = |size: usize| {
        if size == 0 || s.rng.bool() {
            return SliceAxis { start: 0, limit: size, stride: 1 };
        }
        let length =
            if s.rng.bool() { size - s.rng.usize(..size.min(3)) } else { data::size(&mut s.rng, size) };
        let start = s.rng.usize(..=size - length);
        SliceAxis { start, limit: start + length, stride: s.one_of(&[1, 1, 1, 2, 3]) }
    };
    let axes = x.dims().into_iter().map(axis).collect();
    s.keep(x.apply(Op::Slice(axes)))
}

pub fn pad(s: &mut Scope) -> Option<()> {
    let x = Some(s.any()).filter(|x| x.rank() > 0)?;
    let axis = |size: usize| {
        let least = if size > 2 && s.one_in(4) { -1 } else { 0 };
        let [low, high] =
            [(); 2].map(|()| s.rng.i64(least..=2) * if least == 0 && s.one_in(8) { 5 } else { 1 });
        if s.rng.bool() {
            PadAxis::default()
        } else {
            PadAxis { low, high, interior: s.one_of(&[0, 0, 0, 0, 1, 2]) }
        }
    };
    let axes = Vec::from_iter(x.dims().into_iter().map(axis));
    let scalar = TensorType::scalar(x.element());
    let fill = if s.rng.bool() { s.builder.full(&scalar, 0.0) } else { s.of_type(&scalar) };
    s.keep(x.pad(fill, axes))
}

pub fn concatenate(s: &mut Scope) -> Option<()> {
    let x = Some(s.any()).filter(|x| x.rank() > 0)?;
    let (axis, mut parts) = (s.rng.usize(..x.rank()), vec![x]);
    for _ in 0..s.one_of(&[0, 1, 1, 1, 2, 2, 5]) {
        let mut dims: Dims = x.dims();
        if s.rng.bool() {
            dims[axis] = data::size(&mut s.rng, dims[axis]);
        }
        parts.push(s.of_type(&x.ty().with_dims(&dims)));
    }
    s.rng.shuffle(&mut parts);
    s.keep(s.builder.concatenate(&parts, axis))
}

/// Cuts a tensor in three, and joins the parts as a concatenation or a gradient does.
pub fn split_and_rejoin(s: &mut Scope) -> Option<()> {
    let x = Some(s.any()).filter(|x| x.rank() > 0)?;
    let axis = s.rng.usize(..x.rank());
    let size = x.dims()[axis];
    let mut cuts = [0, s.rng.usize(..=size), s.rng.usize(..=size), size];
    cuts.sort_unstable();
    let mut parts = [0, 1, 2].map(|part| (cuts[part], x.slice_axis(axis, cuts[part]..cuts[part + 1])));
    s.rng.shuffle(&mut parts);
    if s.rng.bool() {
        return s.keep(s.builder.concatenate(&parts.map(|(_, part)| part), axis));
    }
    let fill = s.builder.full(&TensorType::scalar(x.element()), s.one_of(&[0.0, 0.0, 2.0]));
    let may_subtract = x.element() != ElementType::Bool && s.one_in(4);
    let padded = parts.map(|(start, part)| {
        let mut edges = vec![PadAxis::default(); x.rank()];
        edges[axis] =
            PadAxis { low: start as i64, high: (size - start - part.dims()[axis]) as i64, interior: 0 };
        part.pad(fill, edges)
    });
    s.keep(
        padded[0].binary(if may_subtract { BinaryOp::Subtract } else { BinaryOp::Add }, padded[1])
            + padded[2],
    )
}
