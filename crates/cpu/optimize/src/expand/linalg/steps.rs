//! Factors a large real matrix in a few steps of fixed shapes. The back end's routines take the blocks on
//! the diagonal, and matrix products, which all threads share, take the bulk of the work.

use wootz_ir::{IndexingAxes, Op, Result, Tensor, Transposition, TriangularSolve, repeat};

use super::blocks::transposed_product;
use super::{INDEX, lu, sides};

/// Each step has code of its own, so there are few.
const MOST_STEPS: usize = 8;
const NARROWEST: usize = 192;

/// How many rows a step takes, of a matrix that takes `order` in all.
fn width(order: usize) -> usize {
    order.div_ceil((order / NARROWEST).clamp(1, MOST_STEPS)).next_multiple_of(16)
}

fn solve<'b>(a: Tensor<'b>, b: Tensor<'b>, lower: bool, unit_diagonal: bool) -> Tensor<'b> {
    let transposition = if lower { Transposition::None } else { Transposition::Transpose };
    let options = TriangularSolve { left_side: true, lower, unit_diagonal, transposition };
    a.builder().apply(Op::TriangularSolve(options), &[a, b])
}

/// The upper factor, a block of rows at a time.
pub fn cholesky(a: Tensor) -> Tensor {
    let (builder, [order, _]) = (a.builder(), sides(a));
    let mut u = builder.zero(a.element()).splat(&[order; 2]);
    for top in (0..order).step_by(width(order)) {
        let (height, rest) = (width(order).min(order - top), order - top);
        let mut rows = a.slice_axis(0, top..top + height).slice_axis(1, top..order);
        if top > 0 {
            let above = u.slice_axis(0, 0..top).slice_axis(1, top..order);
            rows = rows - transposed_product(above.slice_axis(1, 0..height), above);
        }
        let corner = |row, column| [row, column].map(|at| builder.index(INDEX, at));
        let diagonal = rows.slice_axis(1, 0..height).apply(Op::Cholesky { lower: false });
        u = u.dynamic_update_slice(diagonal, &corner(top, top));
        if height < rest {
            let right = solve(diagonal, rows.slice_axis(1, height..rest), false, false);
            u = u.dynamic_update_slice(right, &corner(top, top + height));
        }
    }
    u
}

pub fn lu(a: Tensor) -> Result<Vec<Tensor>> {
    let [rows, columns] = sides(a);
    let [factors, pivots, _] = lu_by_panels(a, width(rows.min(columns)))?;
    Ok(vec![factors, pivots])
}

/// The factors, the pivots, and the row of `a` that each row of the factors comes from.
fn lu_by_panels(a: Tensor, width: usize) -> Result<[Tensor; 3]> {
    let (builder, [rows, columns]) = (a.builder(), sides(a));
    let is_last = rows.min(columns) <= width;
    let factored = builder.apply_many(Op::Lu, &[if is_last { a } else { a.slice_axis(1, 0..width) }])?;
    let (panel, pivots) = (factored[0], factored[1]);
    let steps = builder.up_to(rows.min(columns).min(width));
    let order = repeat(steps, &[builder.iota(INDEX, &[rows], 0)], &[pivots], |step, order, pivots| {
        Ok(vec![lu::swap(order[0], 0, step, pivots[0].read(0, step))])
    })?[0];
    if is_last {
        return Ok([panel, pivots, order]);
    }

    let [(diagonal, below), (first, others)] =
        [panel, order].map(|x| (x.slice_axis(0, 0..width), x.slice_axis(0, width..rows)));
    let right = a.slice_axis(1, width..columns);
    let upper = solve(diagonal, rows_at(right, first), true, true);
    let [rest, later_pivots, later_order] =
        lu_by_panels(rows_at(right, others) - below.matmul(upper), width)?;
    let halves =
        [[diagonal, upper], [rows_at(below, later_order), rest]].map(|half| builder.concatenate(&half, 1));
    let parts = [halves, [pivots, later_pivots + width as i64], [first, others.take(0, later_order)]];
    Ok(parts.map(|parts| builder.concatenate(&parts, 0)))
}

fn rows_at<'b>(x: Tensor<'b>, rows: Tensor<'b>) -> Tensor<'b> {
    let axes = Box::new(IndexingAxes { window: [1][..].into(), ..*IndexingAxes::of_vector(1) });
    x.builder().apply(Op::Gather { axes, slice_sizes: [1, sides(x)[1]][..].into() }, &[x, rows])
}
