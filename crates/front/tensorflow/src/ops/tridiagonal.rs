//! Products with tridiagonal matrices, and their systems.

use wootz_ir::{Tensor, Tridiagonal, spliced};

use super::diagonal::sides;
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, one};

pub(super) const OPS: &[OpRow] = &[
    one("TridiagonalMatMul(superdiag, maindiag, subdiag, rhs) -> output", multiply),
    one("TridiagonalSolve(diagonals, rhs; partial_pivoting=true, perturb_singular=false) -> output", solve),
];

/// Checks that `packed` holds `count` diagonals for each matrix of `rhs`, and gives the axis of its rows.
fn row_axis(packed: Tensor, count: usize, rhs: Tensor) -> Result<usize> {
    let ([rows, _], axis) = (sides(rhs)?, rhs.rank() - 2);
    let expected = rhs.ty().with_dims(&spliced(&rhs.dims(), axis..axis + 2, &[count, rows]));
    ensure!(packed.ty() == expected, "the diagonals must be a {expected}, but are a {}", packed.ty());
    Ok(axis)
}

/// Moves the elements of an axis by some places, and fills in with zeros.
fn shifted(x: Tensor<'_>, axis: usize, places: i64) -> Tensor<'_> {
    x.pad_axis(x.scalar_like(0.0), axis, places, -places)
}

fn multiply(cx: Context<'_>) -> Result<Tensor<'_>> {
    let rhs = cx.input(3);
    // The term of the diagonal that lies `above` the main one. It has no entry for one of the end rows.
    let term = |index: usize, above: i64| {
        let axis = row_axis(cx.input(index), 1, rhs)?;
        let factors = shifted(cx.input(index).at(axis, 0), axis, above).extend(&rhs.dims());
        Result::<_>::Ok(shifted(factors * rhs, axis, -above))
    };
    Ok(term(1, 0)? + term(0, 1)? + term(2, -1)?)
}

/// As in TensorFlow, a singular system gives NaN, or zeros if it is complex.
fn solve(cx: Context<'_>) -> Result<Tensor<'_>> {
    if cx.attr("perturb_singular")? {
        return Err(unsupported!("perturb_singular is not supported"));
    }
    let ([diagonals, rhs], may_swap) = (cx.inputs(), cx.attr::<bool>("partial_pivoting")?);
    let axis = row_axis(diagonals, 3, rhs)?;
    if rhs.ty().count() == 0 {
        return Ok(rhs);
    }
    let matrices = Tridiagonal([2, 1, 0].map(|diagonal| diagonals.at(axis, diagonal)));
    let (solution, Tridiagonal([pivots, ..])) = matrices.solve(rhs, may_swap)?;
    let failure = if rhs.element().is_complex() { 0.0 } else { f64::NAN };
    Ok(solution.unless(pivots.eq(0).any(&[axis]).extend(&rhs.dims()), failure))
}
