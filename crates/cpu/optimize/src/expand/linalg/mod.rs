//! Factorisations and triangular solves, with LAPACK's conventions.
//!
//! Tiny matrices become straight-line code on their entries. The rest stay, for the routines of the back end. Where it
//! has none, they become a loop over their columns; a blocked algorithm cuts a large one into *panels* for that loop,
//! and leaves the bulk of the work to matrix products (see `blocks`). `choose` says which.
//!
//! Eigenvalues and singular values are found by iteration instead (see `jacobi`).

mod arithmetic;
mod batch;
mod blocks;
mod cholesky;
mod choose;
mod elimination;
mod entries;
mod householder;
mod jacobi;
mod lu;
mod qr;
mod solve;

use wootz_ir::{Computation, Dims, ElementType, Error, Op, Result, Tensor};

use self::batch::{each_matrix, in_groups};
pub use self::choose::Venue;
use self::choose::{Scheme, choose, is_cached};
use crate::Options;
use crate::rebuild::{Replacement, rebuild};
use crate::search::any_node;

/// The type of row and column numbers.
const INDEX: ElementType = ElementType::I32;
const LONGEST_SIDE: usize = 1 << 29;

pub fn run(function: &Computation, options: &Options) -> Result<Computation> {
    if !any_node(function, |_, node| node.op.is_linear_algebra()) {
        return Ok(function.clone());
    }
    let venue = Venue { machine: options.machine, has_routines: true };
    rebuild(function, |_, op, operands| replace(op, operands, venue))
}

pub fn replace<'b>(op: &Op, operands: &[Tensor<'b>], venue: Venue) -> Replacement<'b> {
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
    Ok(Some(expand(op, &operands, venue)?.into_iter().map(restore).collect()))
}

/// Brings each op to the form that its algorithm takes: an upper factor, and other matrices applied from the left.
fn expand<'b>(op: &Op, operands: &[Tensor<'b>], venue: Venue) -> Result<Vec<Tensor<'b>>> {
    let (a, machine, scheme) = (operands[0], venue.machine, &choose(op, operands, venue));
    let first_of = |op, operands: &[Tensor<'b>]| expand(&op, operands, venue).map(|results| results[0]);
    Ok(match *op {
        // A matrix that the cache holds is best transposed by a nest, which can join its neighbours.
        Op::Cholesky { lower: true } if *scheme != Scheme::Routine || is_cached(a, machine) => {
            vec![transposed(first_of(Op::Cholesky { lower: false }, &[transposed(a)])?)]
        }
        Op::TriangularSolve(options) => vec![solve::any_way(options, [a, operands[1]], scheme, machine)?],
        // C Q = (Qᴴ Cᴴ)ᴴ
        Op::HouseholderMultiply { left: false, adjoint } => {
            let op = Op::HouseholderMultiply { left: true, adjoint: !adjoint };
            vec![transposed(first_of(op, &[a, operands[1], transposed(operands[2]).conj()])?).conj()]
        }
        Op::Eigh { lower: false } => expand(&Op::Eigh { lower: true }, &[transposed(a).conj()], venue)?,
        Op::Svd { .. } if sides(a)[0] < sides(a)[1] => {
            let adjoint = expand(op, &[transposed(a).conj()], venue)?;
            vec![adjoint[0], transposed(adjoint[2]).conj(), transposed(adjoint[1]).conj()]
        }
        _ if *scheme == Scheme::Routine => a.builder().apply_many(op.clone(), operands)?,
        Op::Eigh { .. } => in_groups(operands, machine, |x| jacobi::eigh(x[0]))?,
        Op::Svd { full } => in_groups(operands, machine, |x| jacobi::svd(x[0], full, venue))?,
        _ => each_matrix(operands, scheme, machine, |x| {
            let start = x[0].builder().zero(INDEX);
            Ok(match *op {
                Op::Cholesky { .. } => vec![cholesky::factor(x[0], start, scheme)?],
                Op::Lu => elimination::factor::<lu::Gauss>(x[0], start, scheme)?.into(),
                Op::Qr => elimination::factor::<qr::Householder>(x[0], start, scheme)?.into(),
                Op::HouseholderMultiply { adjoint, .. } => {
                    vec![householder::multiply([x[0], x[1]], Some(x[2]), adjoint, scheme)?]
                }
                _ => vec![householder::multiply([x[0], x[1]], None, false, scheme)?],
            })
        })?,
    })
}

/// The number of rows and of columns, where any batch comes first.
fn sides(x: Tensor) -> [usize; 2] {
    [2, 1].map(|back| x.size(x.rank().saturating_sub(back)))
}

/// Each matrix transposed, where any batch comes first.
fn transposed(x: Tensor) -> Tensor {
    let mut order: Dims = (0..x.rank().max(2)).collect();
    let last = order.len() - 1;
    order.swap(last - 1, last);
    x.transpose(&order)
}

// The rest take one matrix, or several that lie across the lanes: along a last axis that every operand has.

/// The transpose, in which a column is contiguous.
fn by_column(x: Tensor) -> Tensor {
    x.transpose(&Dims::from_iter([1, 0].into_iter().chain(2..x.rank())))
}

/// The row number and the column number of each entry.
fn coordinates(x: Tensor) -> [Tensor; 2] {
    [0, 1].map(|axis| x.positions(axis, INDEX))
}

/// A vector, repeated to the shape of `matrix`, along whose `axis` it runs.
fn spread<'b>(vector: Tensor<'b>, matrix: Tensor<'b>, axis: usize) -> Tensor<'b> {
    vector.broadcast(&matrix.dims(), &Dims::from_iter([axis].into_iter().chain(2..matrix.rank())))
}

/// A number, repeated to the shape of `partner`.
fn throughout<'b>(number: Tensor<'b>, partner: Tensor<'b>) -> Tensor<'b> {
    match partner.rank().saturating_sub(number.rank()) {
        0 => number,
        new_axes => number.broadcast(&partner.dims(), &Dims::from_iter(new_axes..partner.rank())),
    }
}
