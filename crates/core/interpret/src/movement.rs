//! Ops that only move elements.

use smallvec::smallvec;
use wootz_ir::{Dims, Error, Literal, PadAxis, Result, SliceAxis, TensorType};

use crate::index::{View, indices, undilate};
use crate::scalar::Scalar;
use crate::storage::collect;

/// The elements of `operand` at `positions`.
pub fn take(operand: &Literal, positions: impl Iterator<Item = usize>, ty: &TensorType) -> Result<Literal> {
    Literal::build(ty.clone(), |target| copy(operand, positions.zip(0..), target))
}

/// Copies an element for each pair of a position in `source` and a position in `target`.
fn copy(source: &Literal, pairs: impl Iterator<Item = (usize, usize)>, target: &mut [u8]) {
    let (size, source) = (source.ty().element.bytes(), source.bytes());
    pairs.for_each(|(from, to)| target[to * size..][..size].copy_from_slice(&source[from * size..][..size]));
}

fn read(operand: &Literal, view: &View) -> Result<Literal> {
    take(operand, view.positions(), &operand.ty().with_dims(&view.dims))
}

pub fn iota(ty: &TensorType, axis: usize) -> Result<Literal> {
    collect(ty, indices(&ty.dims).map(|index| Scalar::from_integer(ty.element, index[axis] as i128)))
}

pub fn reshape(operand: &Literal, dims: &[usize]) -> Result<Literal> {
    operand
        .reshaped(dims)
        .ok_or_else(|| Error::new(format!("a {} cannot take the shape {dims:?}", operand.ty())))
}

pub fn broadcast(operand: &Literal, axes: &[usize], ty: &TensorType) -> Result<Literal> {
    let whole = View::whole(&operand.ty().dims);
    let mut strides: Dims = smallvec![0; ty.rank()];
    for (from, &to) in axes.iter().enumerate().filter(|&(from, _)| whole.dims[from] != 1) {
        strides[to] = whole.strides[from];
    }
    read(operand, &View { start: 0, dims: ty.dims.clone(), strides })
}

pub fn transpose(operand: &Literal, permutation: &[usize]) -> Result<Literal> {
    read(operand, &View::whole(&operand.ty().dims).along(permutation))
}

pub fn reverse(operand: &Literal, axes: &[usize]) -> Result<Literal> {
    let mut view = View::whole(&operand.ty().dims);
    for &axis in axes {
        view.start += (view.dims[axis] - 1) * view.strides[axis];
        view.strides[axis] = view.strides[axis].wrapping_neg();
    }
    read(operand, &view)
}

pub fn slice(operand: &Literal, axes: &[SliceAxis], ty: &TensorType) -> Result<Literal> {
    let corner: Dims = axes.iter().map(|axis| axis.start).collect();
    let mut view = View::whole(&operand.ty().dims).part(&corner, &ty.dims);
    view.strides.iter_mut().zip(axes).for_each(|(stride, axis)| *stride = stride.wrapping_mul(axis.stride));
    read(operand, &view)
}

pub fn pad(operand: &Literal, padding: &Literal, axes: &[PadAxis], ty: &TensorType) -> Result<Literal> {
    let whole = View::whole(&operand.ty().dims);
    let element = |index: Dims| {
        let source = index.iter().zip(axes).map(|(&coordinate, axis)| {
            undilate(coordinate as i128 - i128::from(axis.low), axis.interior as i128 + 1)
        });
        whole.checked_position(source).map_or_else(|| Scalar::at(padding, 0), |at| Scalar::at(operand, at))
    };
    collect(ty, indices(&ty.dims).map(element))
}

pub fn concatenate(parts: &[Literal], axis: usize, ty: &TensorType) -> Result<Literal> {
    let whole = View::whole(&ty.dims);
    let mut corner: Dims = smallvec![0; ty.rank()];
    Literal::build(ty.clone(), |target| {
        for part in parts {
            copy(part, whole.part(&corner, &part.ty().dims).positions().enumerate(), target);
            corner[axis] += part.ty().dims[axis];
        }
    })
}

/// The nearest start to `start` from which `size` elements fit in `dim`.
pub fn clamp_start(start: i128, size: usize, dim: usize) -> usize {
    start.clamp(0, dim.saturating_sub(size) as i128) as usize
}

fn clamped_part(dims: &[usize], starts: &[Literal], sizes: &[usize]) -> View {
    let clamp = |axis: usize| clamp_start(Scalar::at(&starts[axis], 0).integer(), sizes[axis], dims[axis]);
    View::whole(dims).part(&(0..dims.len()).map(clamp).collect::<Dims>(), sizes)
}

pub fn dynamic_slice(operand: &Literal, starts: &[Literal], ty: &TensorType) -> Result<Literal> {
    read(operand, &clamped_part(&operand.ty().dims, starts, &ty.dims))
}

pub fn dynamic_update_slice(operand: Literal, update: &Literal, starts: &[Literal]) -> Result<Literal> {
    let part = clamped_part(&operand.ty().dims, starts, &update.ty().dims);
    operand.modified(|target| copy(update, part.positions().enumerate(), target))
}

/// Reads the operand as one little-endian string of bits.
pub fn bitcast(operand: &Literal, ty: &TensorType) -> Result<Literal> {
    let (from, to) = (operand.ty().element.bits() as usize, ty.element.bits() as usize);
    if operand.ty().dims == ty.dims || from % 8 == 0 && to % 8 == 0 {
        return Literal::from_bytes(ty.clone(), operand.bytes());
    }
    let bit = |at: usize| operand.bits_at(at / from) >> (at % from) & 1;
    let bits = |position: usize| (0..to).map(|at| bit(position * to + at) << at).sum();
    collect(ty, (0..ty.count()).map(|position| Scalar::from_bits(ty.element, bits(position))))
}
