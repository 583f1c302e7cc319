//! Reads and writes at positions that are known only at run time.

use crate::{BinaryOp, Builder, ElementType, IndexingAxes, Op, Result, Tensor, spliced};

/// The narrower of `i32` and `i64` that holds every position among `count`, with room to step past it.
pub fn index_type(count: usize) -> ElementType {
    if count < 1 << 30 { ElementType::I32 } else { ElementType::I64 }
}

impl Tensor<'_> {
    /// Each element's position along `axis`.
    pub fn positions(self, axis: usize, element: ElementType) -> Self {
        self.builder.iota(element, &self.dims(), axis)
    }

    pub fn dynamic_slice(self, starts: &[Self], sizes: &[usize]) -> Self {
        self.builder.apply(Op::DynamicSlice { sizes: sizes.into() }, &[&[self], starts].concat())
    }

    pub fn dynamic_update_slice(self, update: Self, starts: &[Self]) -> Self {
        self.builder.apply(Op::DynamicUpdateSlice, &[&[self, update], starts].concat())
    }

    /// The part at a scalar `position` along `axis`, without that axis.
    pub fn read(self, axis: usize, position: Self) -> Self {
        self.read_range(axis, position, 1).reshape(&self.dims_with(axis, &[]))
    }

    /// This tensor with the part that [`read`](Self::read) would give replaced.
    pub fn write(self, axis: usize, position: Self, part: Self) -> Self {
        self.write_range(axis, position, part.reshape(&self.dims_with(axis, &[1])))
    }

    pub fn read_range(self, axis: usize, start: Self, length: usize) -> Self {
        self.dynamic_slice(&self.starts(axis, start), &self.dims_with(axis, &[length]))
    }

    pub fn write_range(self, axis: usize, start: Self, part: Self) -> Self {
        self.dynamic_update_slice(part, &self.starts(axis, start))
    }

    fn starts(self, axis: usize, start: Self) -> Vec<Self> {
        let zero = self.builder.zero(start.element());
        (0..self.rank()).map(|other| if other == axis { start } else { zero }).collect()
    }

    /// The slices at `indices` along `axis`, whose place their axes take. Indices are clamped.
    pub fn take(self, axis: usize, indices: Self) -> Self {
        self.take_batched(axis, indices, 0)
    }

    /// Like [`take`](Self::take), with the first `batch` axes of this tensor and of `indices` going together.
    pub fn take_batched(self, axis: usize, indices: Self, batch: usize) -> Self {
        let size = |(i, &size): (usize, &usize)| if i < batch || i == axis { size.min(1) } else { size };
        let slice_sizes = self.dims().iter().enumerate().map(size).collect();
        let axes = IndexingAxes::along(axis, self.rank(), indices.rank(), batch);
        self.builder.apply(Op::Gather { axes, slice_sizes }, &[self, indices])
    }

    /// The adjoint of [`take`](Self::take): sums these slices into an axis of `size` zeros. An index outside it
    /// is skipped.
    pub fn add_at(self, axis: usize, indices: Self, size: usize) -> Result<Self> {
        self.builder.status()?;
        let dims = spliced(&self.dims(), axis..axis + indices.rank(), &[size]);
        let combiner = Builder::combiner(BinaryOp::Add, self.element())?;
        let zeros = self.builder.full(&self.ty().with_dims(&dims), 0.0);
        let op = Op::Scatter { axes: IndexingAxes::along(axis, dims.len(), indices.rank(), 0), combiner };
        Ok(self.builder.apply(op, &[zeros, indices, self]))
    }
}

impl IndexingAxes {
    /// Indexes a vector with a tensor of positions that has the given rank.
    pub fn of_vector(index_rank: usize) -> Box<Self> {
        Self::along(0, 1, index_rank, 0)
    }

    /// How indices of rank `index_rank` take the place of one axis of a tensor of rank `rank`.
    fn along(axis: usize, rank: usize, index_rank: usize, batch: usize) -> Box<Self> {
        let picked = index_rank.saturating_sub(batch);
        Box::new(Self {
            window: (batch..axis).chain((axis + 1..rank).map(|later| later + picked - 1)).collect(),
            collapsed: [axis][..].into(),
            operand_batch: (0..batch).collect(),
            indices_batch: (0..batch).collect(),
            indexed: [axis][..].into(),
            index_vector: index_rank,
        })
    }
}
