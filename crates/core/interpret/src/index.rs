//! Walking over index spaces.

use smallvec::smallvec;
use wootz_ir::{Dims, WindowAxis, row_major_strides};

/// Steps `index` to the next one in row-major order.
fn advance(index: &mut [usize], dims: &[usize]) {
    for (coordinate, &dim) in index.iter_mut().zip(dims).rev() {
        *coordinate += 1;
        if *coordinate < dim {
            return;
        }
        *coordinate = 0;
    }
}

pub fn count(dims: &[usize]) -> usize {
    dims.iter().fold(1, |count, &dim| count.saturating_mul(dim))
}

/// Every index of a shape, in row-major order.
pub fn indices(dims: &[usize]) -> impl Iterator<Item = Dims> + use<> {
    let (dims, mut next): (Dims, Dims) = (dims.into(), smallvec![0; dims.len()]);
    (0..count(&dims)).map(move |_| {
        let index = Dims::from_slice(&next);
        advance(&mut next, &dims);
        index
    })
}

/// `values[axis]` for each of `axes`.
pub fn pick(values: &[usize], axes: &[usize]) -> Dims {
    axes.iter().map(|&axis| values[axis]).collect()
}

/// The axes below `rank` that are in none of `lists`.
pub fn other_axes(rank: usize, lists: &[&[usize]]) -> Dims {
    (0..rank).filter(|axis| !lists.iter().any(|list| list.contains(axis))).collect()
}

/// An index space laid over a row-major tensor. The arithmetic wraps, so a stride may be negative.
#[derive(Clone, Debug)]
pub struct View {
    pub start: usize,
    pub dims: Dims,
    pub strides: Dims,
}

impl View {
    pub fn whole(dims: &[usize]) -> Self {
        Self { start: 0, dims: dims.into(), strides: row_major_strides(dims) }
    }

    /// Only these axes, in this order.
    pub fn along(&self, axes: &[usize]) -> Self {
        Self { start: self.start, dims: pick(&self.dims, axes), strides: pick(&self.strides, axes) }
    }

    /// Everything but one axis: the start of each line that runs along it.
    pub fn without(&self, axis: usize) -> Self {
        self.along(&other_axes(self.dims.len(), &[&[axis]]))
    }

    /// The box of shape `dims` whose first index is `corner`.
    pub fn part(&self, corner: &[usize], dims: &[usize]) -> Self {
        Self { start: self.position(corner), dims: dims.into(), strides: self.strides.clone() }
    }

    pub fn position(&self, index: &[usize]) -> usize {
        let steps =
            index.iter().zip(&self.strides).map(|(coordinate, &stride)| coordinate.wrapping_mul(stride));
        steps.fold(self.start, usize::wrapping_add)
    }

    /// The position of every index, in row-major order.
    pub fn positions(&self) -> impl Iterator<Item = usize> {
        let mut index: Dims = smallvec![0; self.dims.len()];
        (0..count(&self.dims)).map(move |_| {
            let position = self.position(&index);
            advance(&mut index, &self.dims);
            position
        })
    }

    /// The position of an index that may lie outside.
    pub fn checked_position(&self, index: impl IntoIterator<Item = Option<i128>>) -> Option<usize> {
        let mut position = self.start;
        for ((coordinate, &dim), &stride) in index.into_iter().zip(&self.dims).zip(&self.strides) {
            let coordinate = usize::try_from(coordinate?).ok().filter(|&coordinate| coordinate < dim)?;
            position = position.wrapping_add(coordinate.wrapping_mul(stride));
        }
        Some(position)
    }

    /// The positions that the window of result `index` covers, with `None` for padding and holes.
    pub fn window(&self, window: &[WindowAxis], index: &[usize]) -> impl Iterator<Item = Option<usize>> {
        let sizes: Dims = window.iter().map(|axis| axis.size).collect();
        indices(&sizes).map(move |offsets| {
            self.checked_position(window.iter().zip(index).zip(offsets).map(|((axis, &step), offset)| {
                let padded =
                    step as i128 * axis.stride as i128 + offset as i128 * axis.window_dilation as i128;
                undilate(padded - i128::from(axis.low), axis.base_dilation as i128)
            }))
        })
    }
}

/// The element at `coordinate` when elements lie `spacing` apart.
pub fn undilate(coordinate: i128, spacing: i128) -> Option<i128> {
    if spacing == 1 { Some(coordinate) } else { (coordinate % spacing == 0).then(|| coordinate / spacing) }
}
