//! Products with tridiagonal matrices, and their systems.

use wootz_ir::{ElementType, Literal, Tensor, repeat, spliced};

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

/// `matrix`, with `row` at a position of `axis`.
fn with_row<'b>(matrix: Tensor<'b>, axis: usize, position: Tensor<'b>, row: Tensor<'b>) -> Tensor<'b> {
    let zero = matrix.builder().constant(Literal::scalar(0i64));
    let starts: Vec<_> =
        (0..matrix.rank()).map(|other| if other == axis { position } else { zero }).collect();
    matrix.dynamic_update_slice(row.regroup(axis..axis, &[1]), &starts)
}

/// Gaussian elimination on rows that hold three coefficients, from the pivot's column on, and then the
/// right-hand sides. As in TensorFlow, a singular system gives NaN, or zeros if it is complex.
fn solve(cx: Context<'_>) -> Result<Tensor<'_>> {
    if cx.attr("perturb_singular")? {
        return Err(unsupported!("perturb_singular is not supported"));
    }
    let ([diagonals, rhs], may_swap) = (cx.inputs(), cx.attr::<bool>("partial_pivoting")?);
    let (axis, [size, columns]) = (row_axis(diagonals, 3, rhs)?, sides(rhs)?);
    if rhs.ty().count() == 0 {
        return Ok(rhs);
    }
    let above = shifted(shifted(diagonals.at(axis, 0), axis, 1), axis, -1);
    let coefficients = Tensor::stack(&[diagonals.at(axis, 2), diagonals.at(axis, 1), above], axis + 1);
    let rows = cx.builder().concatenate(&[coefficients, rhs], axis + 1);

    let first = advanced(rows.at(axis, 0), axis, columns);
    let upper = repeat(
        cx.builder().range(ElementType::I64, size),
        &[first, rows],
        &[shifted(rows, axis, -1)],
        |step, state, later| {
            let (current, upper, next) = (state[0], state[1], later[0].take(axis, step));
            let is_better = next.at(axis, 0).abs().gt(current.at(axis, 0).abs());
            let swaps = (is_better & i64::from(may_swap)).extend(&next.dims());
            let (pivot, other) = (swaps.select(next, current), swaps.select(current, next));
            let factor = (other.at(axis, 0) / pivot.at(axis, 0)).extend(&next.dims());
            Ok(vec![advanced(other - factor * pivot, axis, columns), with_row(upper, axis, step, pivot)])
        },
    )?[1];

    let zeros = rhs.at(axis, 0).full_like(0.0);
    let solution = repeat(
        cx.builder().range(ElementType::I64, size),
        &[rhs, zeros, zeros],
        &[upper],
        |done, state, upper| {
            let (solution, near, far) = (state[0], state[1], state[2]);
            let position = -done + (size as i64 - 1);
            let row = upper[0].take(axis, position);
            let coefficient = |column| row.at(axis, column).extend(&near.dims());
            let own = (row.slice_axis(axis, 3..3 + columns) - coefficient(1) * near - coefficient(2) * far)
                / coefficient(0);
            Ok(vec![with_row(solution, axis, position, own), own, near])
        },
    )?[0];
    let is_singular = upper.at(axis + 1, 0).eq(0).any(&[axis]);
    let failure = if rhs.element().is_complex() { 0.0 } else { f64::NAN };
    Ok(solution.unless(is_singular.extend(&rhs.dims()), failure))
}

/// A row without its first coefficient, so that it starts at the next column.
fn advanced(row: Tensor<'_>, axis: usize, columns: usize) -> Tensor<'_> {
    let coefficients = shifted(row.slice_axis(axis, 0..3), axis, -1);
    row.builder().concatenate(&[coefficients, row.slice_axis(axis, 3..3 + columns)], axis)
}
