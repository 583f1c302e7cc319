//! Products and decompositions of matrices.

use crate::{Dims, DotAxes, Op, Tensor};

impl Tensor<'_> {
    pub fn dot_general(self, other: Self, axes: DotAxes) -> Self {
        self.builder.apply(Op::Dot { axes: Box::new(axes), result: self.element() }, &[self, other])
    }

    /// The matrix product over the last two axes; those before them are batch axes.
    pub fn matmul(self, other: Self) -> Self {
        let batch: Dims = (0..self.rank().saturating_sub(2)).collect();
        let axes = DotAxes {
            lhs_contracted: [self.rank().saturating_sub(1)][..].into(),
            rhs_contracted: [batch.len()][..].into(),
            lhs_batch: batch.clone(),
            rhs_batch: batch,
        };
        self.dot_general(other, axes)
    }

    /// The eigenvectors and eigenvalues: see [`Op::Eigh`].
    pub fn eigh(self, lower: bool) -> [Self; 2] {
        self.decompose(Op::Eigh { lower })
    }

    /// `s`, `u` and `vh`: see [`Op::Svd`].
    pub fn svd(self, full: bool) -> [Self; 3] {
        self.decompose(Op::Svd { full })
    }

    fn decompose<const N: usize>(self, op: Op) -> [Self; N] {
        match self.builder.apply_many(op, &[self]) {
            Ok(results) => std::array::from_fn(|index| results[index]),
            Err(error) => [self.builder.fail(error); N],
        }
    }
}
