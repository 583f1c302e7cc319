//! Small matrices taken apart, so that each entry or row is one tensor that spans the batch.

use wootz_ir::{Dims, Tensor};

use super::sides;

/// Indexed by row, then column.
pub type Entries<'b> = Vec<Vec<Tensor<'b>>>;

pub fn split(matrix: Tensor) -> Entries {
    let ([rows, columns], batch) = (sides(matrix), matrix.rank() - 2);
    let flat = matrix.reshape(&[&matrix.dims()[..batch], &[rows * columns]].concat());
    split_vector(flat).chunks(columns).map(<[_]>::to_vec).collect()
}

pub fn join<'b>(entries: &Entries<'b>) -> Tensor<'b> {
    let flat = join_vector(&entries.concat());
    flat.reshape(&flat.dims_with(entries[0][0].rank(), &[entries.len(), entries[0].len()]))
}

pub fn split_vector(vector: Tensor) -> Vec<Tensor> {
    let last = vector.rank() - 1;
    (0..vector.dims()[last]).map(|at| vector.at(last, at)).collect()
}

pub fn join_vector<'b>(entries: &[Tensor<'b>]) -> Tensor<'b> {
    Tensor::stack(entries, entries[0].rank())
}

pub fn split_rows(matrix: Tensor) -> Vec<Tensor> {
    (0..sides(matrix)[0]).map(|row| matrix.at(matrix.rank() - 2, row)).collect()
}

pub fn join_rows<'b>(rows: &[Tensor<'b>]) -> Tensor<'b> {
    Tensor::stack(rows, rows[0].rank().saturating_sub(1))
}

/// `entry`, repeated to the shape of `partner`, which is a row or another entry.
pub fn beside<'b>(entry: Tensor<'b>, partner: Tensor<'b>) -> Tensor<'b> {
    let batch: Dims = (0..entry.rank()).collect();
    if entry.rank() == partner.rank() { entry } else { entry.broadcast(&partner.dims(), &batch) }
}
