//! Fourier transforms, and factorisations of batches of matrices.

use super::checks::{of_kind, same_element};
use crate::ElementKind::{Complex, Float};
use crate::{ElementType, Error, FftKind, GREATEST_RADIX, Result, TensorType, is_smooth};

pub(super) fn fft([x]: [&TensorType; 1], kind: FftKind, lengths: &[usize]) -> Result<TensorType> {
    let count = lengths.len();
    ensure!((1..=3).contains(&count), "a transform has 1 to 3 axes, but {count} lengths are given");
    ensure!(count <= x.rank(), "cannot transform {count} axes of a {x}");
    let signal = [&x.dims[..x.rank() - count], lengths].concat();
    let mut half_spectrum = signal.clone();
    half_spectrum[x.rank() - 1] = if lengths[count - 1] == 0 { 0 } else { lengths[count - 1] / 2 + 1 };
    let (operand, element, result) = match (kind, x.element.complex()) {
        (FftKind::Forward | FftKind::Inverse, _) => (&signal, x.element, &signal),
        (FftKind::RealInverse, _) => (&half_spectrum, x.element.real(), &signal),
        (FftKind::RealForward, Some(complex)) => (&signal, complex, &half_spectrum),
        (FftKind::RealForward, None) => {
            return Err(Error::new(format!(
                "a real transform takes f32 or f64 elements, but is given a {x}"
            )));
        }
    };
    if kind != FftKind::RealForward {
        of_kind("the operand", x, &[Complex])?;
    }
    ensure!(
        x.dims[..] == **operand,
        "lengths {lengths:?} need an operand of shape {operand:?}, but it is a {x}"
    );
    Ok(TensorType::new(element, result))
}

pub(super) fn dft([x]: [&TensorType; 1], axis: usize) -> Result<TensorType> {
    let holds_pairs = x.dims.last() == Some(&2) && matches!(x.element, ElementType::F32 | ElementType::F64);
    ensure!(holds_pairs, "a transform takes pairs of f32 or f64, but is given a {x}");
    ensure!(axis < x.rank() - 1, "cannot transform axis {axis} of a {x}");
    ensure!(is_smooth(x.dims[axis]), "the length {} has a prime factor above {GREATEST_RADIX}", x.dims[axis]);
    Ok(x.clone())
}

/// The batch shape, the rows and the columns.
fn matrices(x: &TensorType) -> Result<(&[usize], usize, usize)> {
    of_kind("a matrix", x, &[Float, Complex])?;
    match &x.dims[..] {
        [batch @ .., rows, columns] => Ok((batch, *rows, *columns)),
        _ => Err(Error::new(format!("expected a matrix or a batch of them, found a {x}"))),
    }
}

fn square_size(x: &TensorType) -> Result<usize> {
    let (_, rows, columns) = matrices(x)?;
    ensure!(rows == columns, "expected square matrices, found a {x}");
    Ok(rows)
}

/// Checks that square matrices of order `order`, which `a` stands for, can multiply `b` from one side.
fn applies_to(a: &TensorType, order: usize, b: &TensorType, left: bool) -> Result<TensorType> {
    same_element("the operands", a, b)?;
    let (batch, rows, columns) = matrices(b)?;
    ensure!(matrices(a)?.0 == batch, "the operands differ in their batch axes: {a} and {b}");
    let (what, size) = if left { ("rows", rows) } else { ("columns", columns) };
    ensure!(size == order, "a {a} applies to matrices of {order} {what}, but a {b} has {size}");
    Ok(b.clone())
}

pub(super) fn cholesky([x]: [&TensorType; 1]) -> Result<TensorType> {
    square_size(x).map(|_| x.clone())
}

pub(super) fn triangular_solve([a, b]: [&TensorType; 2], left: bool) -> Result<TensorType> {
    applies_to(a, square_size(a)?, b, left)
}

/// Packed factors, and one number for each step: of type `step`, or else of the matrix's own.
pub(super) fn factor([x]: [&TensorType; 1], step: Option<ElementType>) -> Result<Vec<TensorType>> {
    let (batch, rows, columns) = matrices(x)?;
    Ok(vec![x.clone(), TensorType::new(step.unwrap_or(x.element), &[batch, &[rows.min(columns)]].concat())])
}

/// The rows and columns of packed Householder vectors.
fn reflectors(vectors: &TensorType, scales: &TensorType) -> Result<(usize, usize)> {
    let (batch, rows, columns) = matrices(vectors)?;
    same_element("the vectors and their scales", vectors, scales)?;
    let most = rows.min(columns);
    ensure!(
        scales.dims.split_last().is_some_and(|(&count, rest)| rest == batch && count <= most),
        "a {vectors} takes up to {most} scales for each matrix, but they are a {scales}"
    );
    Ok((rows, columns))
}

pub(super) fn householder_product([vectors, scales]: [&TensorType; 2]) -> Result<TensorType> {
    let (rows, columns) = reflectors(vectors, scales)?;
    ensure!(rows >= columns, "cannot form {columns} orthogonal columns of {rows} rows");
    Ok(vectors.clone())
}

pub(super) fn householder_multiply([vectors, scales, c]: [&TensorType; 3], left: bool) -> Result<TensorType> {
    applies_to(vectors, reflectors(vectors, scales)?.0, c, left)
}

pub(super) fn eigh([x]: [&TensorType; 1]) -> Result<Vec<TensorType>> {
    square_size(x)?;
    Ok(vec![x.clone(), TensorType::new(x.element.real(), &x.dims[..x.rank() - 1])])
}

pub(super) fn svd([x]: [&TensorType; 1], full: bool) -> Result<Vec<TensorType>> {
    let (batch, rows, columns) = matrices(x)?;
    let count = rows.min(columns);
    let (left, right) = if full { (rows, columns) } else { (count, count) };
    Ok(vec![
        TensorType::new(x.element.real(), &[batch, &[count]].concat()),
        x.with_dims(&[batch, &[rows, left]].concat()),
        x.with_dims(&[batch, &[right, columns]].concat()),
    ])
}
