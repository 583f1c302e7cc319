//! Ways to rearrange, cut and join tensors, at positions that are known now.

use std::ops::Range;

use crate::{Dims, Error, Op, PadAxis, SliceAxis, Tensor, TensorType, WindowAxis, spliced};

impl Tensor<'_> {
    /// This tensor's shape, with `axis` replaced by any number of axes.
    pub fn dims_with(self, axis: usize, sizes: &[usize]) -> Dims {
        spliced(&self.dims(), axis..axis + 1, sizes)
    }

    /// Axis `i` of this tensor becomes axis `axes[i]` of a tensor of shape `dims`.
    pub fn broadcast(self, dims: &[usize], axes: &[usize]) -> Self {
        self.apply(Op::Broadcast { dims: dims.into(), axes: axes.into() })
    }

    /// This scalar, repeated to a shape.
    pub fn splat(self, dims: &[usize]) -> Self {
        if dims.is_empty() && self.rank() == 0 { self } else { self.broadcast(dims, &[]) }
    }

    /// Repeats this tensor along new axes, which follow its own in `dims`.
    pub fn extend(self, dims: &[usize]) -> Self {
        self.broadcast(dims, &Dims::from_iter(0..self.rank()))
    }

    pub fn reshape(self, dims: &[usize]) -> Self {
        if self.dims()[..] == *dims { self } else { self.apply(Op::Reshape { dims: dims.into() }) }
    }

    pub fn flatten(self) -> Self {
        self.reshape(&[self.ty().count()])
    }

    /// Reshapes the axes in `range` to `sizes`.
    pub fn regroup(self, range: Range<usize>, sizes: &[usize]) -> Self {
        self.reshape(&spliced(&self.dims(), range, sizes))
    }

    pub fn transpose(self, permutation: &[usize]) -> Self {
        let is_identity = permutation.iter().copied().eq(0..self.rank());
        if is_identity { self } else { self.apply(Op::Transpose { permutation: permutation.into() }) }
    }

    pub fn reverse(self, axes: &[usize]) -> Self {
        self.apply(Op::Reverse { axes: axes.into() })
    }

    pub fn slice(self, axes: Vec<SliceAxis>) -> Self {
        if axes == SliceAxis::whole(&self.dims()) { self } else { self.apply(Op::Slice(axes)) }
    }

    /// The part that lies in `range` along `axis`.
    pub fn slice_axis(self, axis: usize, range: Range<usize>) -> Self {
        let mut axes = SliceAxis::whole(&self.dims());
        match axes.get_mut(axis) {
            Some(sliced) => *sliced = range.into(),
            None => {
                return self.builder.fail(Error::new(format!("a {} has no axis {axis}", self.ty())));
            }
        }
        self.apply(Op::Slice(axes))
    }

    /// The part at `position` along `axis`, without that axis.
    pub fn at(self, axis: usize, position: usize) -> Self {
        self.slice_axis(axis, position..position + 1).regroup(axis..axis + 1, &[])
    }

    /// Joins tensors of one shape along a new axis. There must be at least one.
    pub fn stack(parts: &[Self], axis: usize) -> Self {
        let layers = Vec::from_iter(parts.iter().map(|part| part.regroup(axis..axis, &[1])));
        parts[0].builder.concatenate(&layers, axis)
    }

    pub fn pad(self, scalar: Self, axes: impl IntoIterator<Item = PadAxis>) -> Self {
        let axes = Vec::from_iter(axes);
        let is_valid = axes.len() == self.rank() && scalar.ty() == TensorType::scalar(self.element());
        if is_valid && axes.iter().all(|axis| *axis == PadAxis::default()) {
            return self;
        }
        self.builder.apply(Op::Pad(axes), &[self, scalar])
    }

    /// Adds `low` and `high` copies of a scalar to the ends of an axis; a negative number crops.
    pub fn pad_axis(self, scalar: Self, axis: usize, low: i64, high: i64) -> Self {
        let padding =
            |other| if other == axis { PadAxis { low, high, interior: 0 } } else { PadAxis::default() };
        self.pad(scalar, (0..self.rank()).map(padding))
    }

    /// Adds the padding and the base dilation that `window` asks for.
    pub fn pad_for_window(self, scalar: Self, window: &[WindowAxis]) -> Self {
        let padding = |w: &WindowAxis| PadAxis { low: w.low, high: w.high, interior: w.base_dilation - 1 };
        self.pad(scalar, window.iter().map(padding))
    }

    /// Cuts the end off each axis, or extends it with zeros, to reach `dims`.
    pub fn resize(self, dims: &[usize]) -> Self {
        if self.dims()[..] == *dims {
            return self;
        }
        let common: Dims = self.dims().iter().zip(dims).map(|(&old, &new)| old.min(new)).collect();
        let growth = common.iter().zip(dims).map(|(old, new)| (new - old) as i64);
        let padding = growth.map(|high| PadAxis { high, ..PadAxis::default() });
        self.slice(SliceAxis::whole(&common)).pad(self.builder.zero(self.element()), padding)
    }
}
