//! Says where a [bounded](crate::bounded) axis arises.

use crate::ElementType::I32;
use crate::{Builder, Dims, Op, Tensor, element_count};

/// The size of an axis.
#[derive(Clone, Copy)]
pub struct Extent<'b> {
    /// The size of the buffer.
    pub bound: usize,
    /// How much of it is in use, as an `i32`, if only a run knows.
    pub length: Option<Tensor<'b>>,
}

impl<'b> Extent<'b> {
    pub fn fixed(bound: usize) -> Self {
        Self { bound, length: None }
    }

    pub fn is_bounded(&self) -> bool {
        self.length.is_some()
    }

    /// The size at run time, as an `i32`.
    pub fn size(self, builder: &'b Builder) -> Tensor<'b> {
        self.length.unwrap_or_else(|| builder.index(I32, self.bound))
    }

    /// Whether the two are sure to be equal in every run.
    pub fn is_same(self, other: Self) -> bool {
        match (self.length, other.length) {
            (None, None) => self.bound == other.bound,
            (ours, theirs) => ours.map(Tensor::value) == theirs.map(Tensor::value),
        }
    }

    pub fn bounds(shape: &[Self]) -> Dims {
        shape.iter().map(|extent| extent.bound).collect()
    }

    /// The number of elements in a shape.
    pub fn product(shape: &[Self]) -> Self {
        let fixed = shape.iter().filter(|extent| !extent.is_bounded()).map(|extent| extent.bound);
        let length = shape.iter().filter_map(|extent| extent.length).reduce(|a, b| a * b);
        let length = match element_count(&Dims::from_iter(fixed)) {
            0 => None,
            1 => length,
            factor => length.map(|length| length * factor as i64),
        };
        Self { bound: element_count(&Self::bounds(shape)), length }
    }
}

impl<'b> Tensor<'b> {
    /// See [`Op::SetLength`].
    pub fn with_length(self, axis: usize, length: Self) -> Self {
        self.builder.apply(Op::SetLength { axis }, &[self, length])
    }

    /// See [`Op::Length`].
    pub fn length(self, axis: usize) -> Self {
        self.apply(Op::Length { axis })
    }

    /// The whole buffer of a tensor that may have bounded axes.
    pub fn without_lengths(self) -> Self {
        (0..self.rank()).fold(self, |x, axis| x.with_length(axis, x.builder.index(I32, x.size(axis))))
    }

    /// The start of this buffer along each axis, as a tensor of that shape.
    pub fn with_extents(self, shape: &[Extent<'b>]) -> Self {
        let lengths = shape.iter().enumerate().filter_map(|(axis, extent)| Some((axis, extent.length?)));
        lengths.fold(self.resize(&Extent::bounds(shape)), |x, (axis, length)| x.with_length(axis, length))
    }

    /// The first elements of this buffer, in row-major order, as a tensor of that shape.
    pub fn unflatten(self, shape: &[Extent<'b>]) -> Self {
        let (builder, bounds) = (self.builder, Extent::bounds(shape));
        if self.dims() == bounds && !shape.iter().skip(1).any(Extent::is_bounded) {
            return self.with_extents(shape);
        }
        // Only a bounded axis inside another leaves gaps between the rows.
        let split = shape.iter().rposition(Extent::is_bounded).map_or(0, |last| last + 1);
        let (outer, row) = (&bounds[..split], element_count(&bounds[split..]));
        if element_count(&outer[..split.saturating_sub(1)]) <= 1 || bounds.contains(&0) {
            return self.flatten().resize(&[element_count(&bounds)]).reshape(&bounds).with_extents(shape);
        }
        let sources = (1..split).fold(builder.iota(I32, outer, 0), |sources, axis| {
            sources * shape[axis].size(builder) + builder.iota(I32, outer, axis)
        });
        let rows = self.ty().count().div_ceil(row).max(1);
        let rows = self.flatten().resize(&[rows * row]).reshape(&[rows, row]);
        rows.take(0, sources).reshape(&bounds).with_extents(shape)
    }
}
