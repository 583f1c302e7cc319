//! Factorisations and triangular solves, with LAPACK's conventions.
//!
//! Each has two forms. Small matrices are *unrolled*: every entry is a tensor that spans the batch, and
//! the code is straight-line and element-wise. Larger ones are *looped*, in nested
//! panels (see `blocks`), so that the amount of code does not depend on their size. Those of
//! middling size go through the loops many at a time (see `lanes`).
//!
//! Most real ones are not expanded at all on a CPU, which has `routines` for them, or only into a few
//! `steps` around those.
//!
//! Eigenvalues and singular values are found by iteration instead (see `jacobi`).

mod arithmetic;
mod batch;
mod blocks;
mod cholesky;
mod entries;
mod householder;
mod jacobi;
mod lanes;
mod lu;
mod qr;
mod routines;
mod solve;
mod steps;

use wootz_ir::{
    Builder, Computation, Dims, ElementType, Error, Op, Result, Tensor, Transposition, TriangularSolve,
};

use self::batch::{each_matrix, in_groups};
use crate::rebuild::{Replacement, rebuild};
use crate::search::any_node;

/// The type of row and column numbers.
const INDEX: ElementType = ElementType::I32;
const LONGEST_SIDE: usize = 1 << 29;

pub fn run(function: &Computation) -> Result<Computation> {
    if !any_node(function, |_, node| node.op.is_linear_algebra()) {
        return Ok(function.clone());
    }
    rebuild(function, |builder, op, operands| match routines::keep(op, operands)? {
        None => replace(builder, op, operands),
        kept => Ok(kept),
    })
}

pub fn replace<'b>(_: &'b Builder, op: &Op, operands: &[Tensor<'b>]) -> Replacement<'b> {
    if !op.is_linear_algebra() {
        return Ok(None);
    }
    let too_long = |x: &&Tensor| x.dims().iter().rev().take(2).any(|&side| side > LONGEST_SIDE);
    if let Some(x) = operands.iter().filter(|x| x.rank() == operands[0].rank()).find(too_long) {
        return Err(Error::new(format!("a {} has more than 2^29 rows or columns", x.ty())));
    }
    let element = operands[0].element();
    let working = if element.bits() < 32 { ElementType::F32 } else { element };
    let operands: Vec<_> = operands.iter().map(|operand| operand.convert(working)).collect();
    let restore =
        |result: Tensor<'b>| if result.element() == working { result.convert(element) } else { result };
    Ok(Some(expand(op, &operands)?.into_iter().map(restore).collect()))
}

/// A matrix of up to this many entries is unrolled. Pivoting and reflections take far more code for each.
fn most_unrolled(op: &Op) -> usize {
    if matches!(op, Op::Cholesky { .. } | Op::TriangularSolve(_)) { 64 } else { 25 }
}

/// Brings each op to its standard form: lower triangles, applied from the left.
fn expand<'b>(op: &Op, operands: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
    let a = operands[0];
    let [rows, columns] = sides(a);
    let unroll = rows * columns <= most_unrolled(op);
    let batch = &a.dims()[..a.rank() - 2];
    Ok(match *op {
        Op::Cholesky { lower: false } => {
            vec![transposed(expand(&Op::Cholesky { lower: true }, &[transposed(a)])?[0])]
        }
        Op::Cholesky { .. } if unroll => vec![cholesky::unrolled(a)],
        Op::Cholesky { .. } => each_matrix(batch, operands, |x| Ok(vec![cholesky::looped(x[0])?]))?,
        Op::TriangularSolve(options) => vec![triangular_solve(options, a, operands[1], unroll)?],
        Op::Lu if unroll => lu::unrolled(a),
        Op::Lu => each_matrix(batch, operands, |x| lu::looped(x[0]))?,
        Op::Qr if unroll => qr::unrolled(a),
        Op::Qr => each_matrix(batch, operands, |x| qr::looped(x[0]))?,
        Op::HouseholderProduct if unroll => vec![householder::unrolled_product(a, operands[1])],
        Op::HouseholderProduct => {
            each_matrix(batch, operands, |x| Ok(vec![householder::looped_product(x[0], x[1])?]))?
        }
        // C Q = (Qᴴ Cᴴ)ᴴ
        Op::HouseholderMultiply { left: false, adjoint } => {
            let op = Op::HouseholderMultiply { left: true, adjoint: !adjoint };
            vec![transposed(expand(&op, &[a, operands[1], transposed(operands[2]).conj()])?[0]).conj()]
        }
        Op::HouseholderMultiply { adjoint, .. } if unroll => {
            vec![householder::unrolled_multiply(a, operands[1], operands[2], adjoint)]
        }
        Op::HouseholderMultiply { adjoint, .. } => each_matrix(batch, operands, |x| {
            Ok(vec![householder::looped_multiply(x[0], x[1], x[2], adjoint)?])
        })?,
        Op::Eigh { lower } => {
            in_groups(batch, &[if lower { a } else { transposed(a).conj() }], |x| jacobi::eigh(x[0]))?
        }
        Op::Svd { full } => in_groups(batch, operands, |x| jacobi::svd(x[0], full))?,
        _ => return Err(Error::new(format!("{op:?} is not linear algebra"))),
    })
}

fn triangular_solve<'b>(
    options: TriangularSolve,
    a: Tensor<'b>,
    b: Tensor<'b>,
    unroll: bool,
) -> Result<Tensor<'b>> {
    let TriangularSolve { left_side, lower, unit_diagonal, transposition } = options;
    let a = if transposition == Transposition::Adjoint { a.conj() } else { a };
    // X A = B is Aᵀ Xᵀ = Bᵀ.
    let flip = (transposition != Transposition::None) == left_side;
    let orient = |x| if left_side { x } else { transposed(x) };
    // An upper triangle, read backwards along both axes, is a lower one.
    let (row, column) = (a.rank() - 2, a.rank() - 1);
    let backwards = |x: Tensor<'b>, axes: &[usize]| if lower == flip { x.reverse(axes) } else { x };
    let a = backwards(if flip { transposed(a) } else { a }, &[row, column]);
    let b = backwards(orient(b), &[row]);
    let x = if unroll {
        solve::unrolled(a, b, unit_diagonal)
    } else {
        each_matrix(&a.dims()[..row], &[a, b], |x| Ok(vec![solve::looped(x[0], x[1], unit_diagonal)?]))?[0]
    };
    Ok(orient(backwards(x, &[row])))
}

/// The number of rows and of columns.
fn sides(x: Tensor) -> [usize; 2] {
    [2, 1].map(|back| x.size(x.rank().saturating_sub(back)))
}

fn transposed(x: Tensor) -> Tensor {
    let mut order: Dims = (0..x.rank().max(2)).collect();
    let last = order.len() - 1;
    order.swap(last - 1, last);
    x.transpose(&order)
}

/// The row number and the column number of each entry of one matrix.
fn coordinates(x: Tensor) -> [Tensor; 2] {
    [0, 1].map(|axis| x.positions(axis, INDEX))
}

/// A vector, repeated to the shape of `matrix`, along whose `axis` it runs.
fn spread<'b>(vector: Tensor<'b>, matrix: Tensor<'b>, axis: usize) -> Tensor<'b> {
    vector.broadcast(&matrix.dims(), &[axis])
}
