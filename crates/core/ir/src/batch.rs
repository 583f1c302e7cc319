//! Work on independent rows, which may be done a band of them at a time, in any order.

use crate::{Builder, Computation, Dims, ElementType, Result, Tensor, TensorType, repeat};

/// `body` takes the op's operands whole, and then the number of a band's first row, as an `i64`. It gives `height`
/// rows of each result.
///
/// The last band is moved back to end with the rows, so some rows are computed twice. They must come out the same.
/// If several bands fail a check, the first of them counts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Batch {
    pub body: Computation,
    pub rows: usize,
    pub height: usize,
    /// For each result, the axis that has the rows.
    pub axes: Dims,
    /// Whether the body keeps the rows in the last axis of its tensors, for a back end to put in vector lanes.
    pub has_lanes: bool,
}

impl Batch {
    pub fn bands(&self) -> usize {
        self.rows.div_ceil(self.height)
    }

    pub fn operand_types(&self) -> Vec<TensorType> {
        self.body.types(&self.body.parameters()[..self.body.parameters().len().saturating_sub(1)])
    }

    pub fn result_types(&self) -> Vec<TensorType> {
        let mut types = self.body.types(self.body.results());
        types.iter_mut().zip(&self.axes).for_each(|(ty, &axis)| ty.dims[axis] = self.rows);
        types
    }

    /// From the results so far, the operands and a band's number, the results with that band written.
    pub fn band_writer(&self) -> Result<Computation> {
        let types =
            [self.result_types(), self.operand_types(), vec![TensorType::scalar(ElementType::I64)]].concat();
        Builder::try_function("band", &types, |_, x| {
            let (results, operands) = x[..x.len() - 1].split_at(self.axes.len());
            self.write_band(x[x.len() - 1], results, operands)
        })
    }

    /// What the op means: a function of its operands that does the bands in order.
    pub fn in_order(&self) -> Result<Computation> {
        Builder::try_function("batch", &self.operand_types(), |builder, operands| {
            let blank =
                Vec::from_iter(self.result_types().iter().map(|ty| builder.zero(ty.element).splat(&ty.dims)));
            let bands = builder.range(ElementType::I64, self.bands());
            repeat(bands, &blank, operands, |band, results, operands| {
                self.write_band(band, results, operands)
            })
        })
    }

    fn write_band<'b>(
        &self,
        band: Tensor<'b>,
        results: &[Tensor<'b>],
        operands: &[Tensor<'b>],
    ) -> Result<Vec<Tensor<'b>>> {
        let first = (band * self.height as i64).min((self.rows - self.height) as i64);
        let parts = band.builder().expand(&self.body, &[operands, &[first]].concat())?;
        Ok((0..results.len()).map(|at| results[at].write_range(self.axes[at], first, parts[at])).collect())
    }
}
