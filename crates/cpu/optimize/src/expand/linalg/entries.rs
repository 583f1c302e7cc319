//! Small matrices taken apart, so that each entry or row is one tensor that spans the batch.

use wootz_ir::Tensor;

use super::sides;

/// Indexed by row, then column.
pub fn split(matrix: Tensor) -> Vec<Vec<Tensor>> {
    let ([rows, columns], batch) = (sides(matrix), matrix.rank() - 2);
    let flat = matrix.regroup(batch..batch + 2, &[rows * columns]);
    along(flat, batch).chunks(columns).map(<[_]>::to_vec).collect()
}

pub fn join<'b>(entries: &[Vec<Tensor<'b>>]) -> Tensor<'b> {
    let batch = entries[0][0].rank();
    Tensor::stack(&entries.concat(), batch).regroup(batch..batch + 1, &[entries.len(), entries[0].len()])
}

/// The rows of a matrix, or the entries of a vector, whose first `batch` axes are the batch.
pub fn along(x: Tensor, batch: usize) -> Vec<Tensor> {
    (0..x.size(batch)).map(|position| x.at(batch, position)).collect()
}

/// `entry`, repeated to the shape of `partner`, which is a row or another entry.
pub fn beside<'b>(entry: Tensor<'b>, partner: Tensor<'b>) -> Tensor<'b> {
    if entry.rank() == partner.rank() { entry } else { entry.extend(&partner.dims()) }
}
