//! Shares among threads the batch of a LAPACK call, which jaxlib's handler goes through one matrix at a time.

use std::ops::Range;

use wootz_compile::Machine;
use wootz_ir::{CustomCall, Dims, TensorType};

/// The routines whose first operand is a batch of matrices, and whose other buffers all start with that batch.
const ROUTINES: &[&str] =
    &["gees", "geev", "gehrd", "geqp3", "gesdd", "gesvd", "heevd", "hetrd", "syevd", "sytrd"];
/// OpenBLAS gives larger matrices to threads of its own, which several callers would fight over.
const LONGEST_SIDE: usize = 32;
/// OpenBLAS has a fixed number of buffers for all its callers and threads.
const MOST_CHUNKS: usize = 32;
/// About the least that any of them takes, for each element of a matrix.
const ELEMENT_CYCLES: f64 = 50.0;

pub struct Batch {
    matrices: usize,
    pub chunks: usize,
    /// The shape of one matrix's part of each buffer: the operands, and then the results.
    parts: Vec<TensorType>,
}

impl Batch {
    /// `None` if the call is not worth sharing, or is not known to be a batch.
    pub fn of(op: &CustomCall, operands: &[TensorType]) -> Option<Self> {
        // The name's first letter tells the element type.
        let routine = op.target.strip_prefix("lapack_")?.strip_suffix("_ffi")?.get(1..)?;
        let told = |(position, ty): (usize, &TensorType)| {
            ty.with_dims(op.logical_dims.get(position).unwrap_or(&ty.dims))
        };
        let types = Vec::from_iter(operands.iter().chain(&op.results).enumerate().map(told));
        let (batch, &[rows, columns]) = types.first()?.dims.split_last_chunk()?;
        let part = |ty: &TensorType| Some(ty.with_dims(ty.dims.strip_prefix(batch)?));
        let parts = types.iter().map(part).collect::<Option<_>>()?;

        let matrices = batch.iter().product();
        let chunks =
            Machine::host().chunks(types[0].count() as f64 * ELEMENT_CYCLES).min(MOST_CHUNKS).min(matrices);
        (ROUTINES.contains(&routine) && chunks > 1 && rows.max(columns) <= LONGEST_SIDE).then_some(Self {
            matrices,
            chunks,
            parts,
        })
    }

    /// The matrices of one of `chunks` even shares.
    pub fn share(&self, chunk: usize, chunks: usize) -> Range<usize> {
        self.matrices * chunk / chunks..self.matrices * (chunk + 1) / chunks
    }

    /// For each buffer, the byte at which those matrices' part starts, and its shape.
    pub fn slices(&self, matrices: Range<usize>) -> impl Iterator<Item = (usize, Dims)> {
        self.parts.iter().map(move |part| {
            (
                matrices.start * part.bytes(),
                [matrices.len()].into_iter().chain(part.dims.iter().copied()).collect(),
            )
        })
    }
}
