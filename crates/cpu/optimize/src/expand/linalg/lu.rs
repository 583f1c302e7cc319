//! `P A = L U`, with partial pivoting. The pivot is the first entry of the greatest magnitude; a NaN is
//! one only if it is already on the diagonal.

use wootz_ir::{BinaryOp, Result, Tensor, repeat};

use super::arithmetic::magnitude;
use super::blocks::{Region, panel_widths, subtract_product, whole_panels};
use super::{INDEX, coordinates, entries, sides, solve, spread, transposed};

/// Below a zero pivot there is nothing to eliminate.
fn divisor(pivot: Tensor) -> Tensor {
    pivot.ne(0.0).select(pivot, 1.0)
}

pub fn unrolled(a: Tensor) -> Vec<Tensor> {
    let (builder, [rows, columns]) = (a.builder(), sides(a));
    let mut a = entries::split(a);
    let mut pivots = Vec::new();
    for j in 0..rows.min(columns) {
        let (mut greatest, mut pivot) = (magnitude(a[j][j]), builder.index(INDEX, j).splat(&a[j][j].dims()));
        for (i, row) in a.iter().enumerate().skip(j + 1) {
            let size = magnitude(row[j]);
            let wins = size.gt(greatest);
            (greatest, pivot) = (wins.select(size, greatest), wins.select(builder.index(INDEX, i), pivot));
        }
        pivots.push(pivot);

        let (done, below) = a.split_at_mut(j + 1);
        let (displaced, upper) = (done[j].clone(), &mut done[j]);
        for (i, row) in (j as i64 + 1..).zip(&mut *below) {
            let swaps = pivot.eq(i);
            for k in 0..columns {
                (upper[k], row[k]) = (swaps.select(row[k], upper[k]), swaps.select(displaced[k], row[k]));
            }
        }
        let divisor = divisor(upper[j]);
        for row in below {
            row[j] = row[j] / divisor;
            for k in j + 1..columns {
                row[k] = row[k] - row[j] * upper[k];
            }
        }
    }
    vec![entries::join(&a), entries::join_vector(&pivots)]
}

pub fn looped(a: Tensor) -> Result<Vec<Tensor>> {
    let [rows, columns] = sides(a);
    let widths = panel_widths(rows.min(columns));
    let steps = whole_panels(rows.min(columns), widths);
    let padded = a.resize(&[rows.max(steps), columns.max(steps)]);
    let [factors, pivots] = factor_panel(padded, a.builder().zero(INDEX), steps, widths)?;
    Ok(vec![factors.resize(&[rows, columns]), pivots.resize(&[rows.min(columns)])])
}

pub fn swap<'b>(x: Tensor<'b>, axis: usize, a: Tensor<'b>, b: Tensor<'b>) -> Tensor<'b> {
    let (at_a, at_b) = (x.read(axis, a), x.read(axis, b));
    x.write(axis, a, at_b).write(axis, b, at_a)
}

fn factor_panel<'b>(
    panel: Tensor<'b>,
    top: Tensor<'b>,
    steps: usize,
    widths: &[usize],
) -> Result<[Tensor<'b>; 2]> {
    let Some((&width, narrower)) = widths.split_first() else { return factor_columns(panel, top, steps) };
    let state = [panel, top.builder().zero(INDEX).splat(&[steps])];
    let state = repeat(top.builder().up_to(steps / width), &state, &[top], |step, state, top| {
        let left = step * width as i64;
        let row = top[0] + left;
        let [block, pivots] = factor_panel(state[0].read_range(1, left, width), row, width, narrower)?;
        let swapped = repeat(step.builder().up_to(width), &state[..1], &[row, pivots], |j, panel, x| {
            Ok(vec![swap(panel[0], 0, x[0] + j, x[1].read(0, j))])
        })?;
        let panel = swapped[0].write_range(1, left, block);

        let [lower, rows] = [block, panel].map(|x| x.read_range(0, row, width));
        let upper = solve::in_blocks(lower, rows, true, narrower)?;
        let corner = [row, left].map(|start| start + width as i64);
        let panel = panel.write_range(0, row, coordinates(rows)[1].ge(corner[1]).select(upper, rows));
        let panel = subtract_product(panel, [block, upper], corner, Region::Rectangle)?;
        Ok(vec![panel, state[1].write_range(0, left, pivots)])
    })?;
    Ok([state[0], state[1]])
}

/// Works on the transpose, in which a column is contiguous.
fn factor_columns<'b>(panel: Tensor<'b>, top: Tensor<'b>, steps: usize) -> Result<[Tensor<'b>; 2]> {
    let state = [transposed(panel), top.builder().zero(INDEX).splat(&[steps])];
    let state = repeat(top.builder().up_to(steps), &state, &[top], |j, state, top| {
        let row = top[0] + j;
        let pivot = find_pivot(state[0].read(0, j), row);
        let columns = swap(state[0], 1, row, pivot);
        let upper = columns.read(1, row);
        let lower = spread(columns.read(0, j) / divisor(upper.read(0, j)), columns, 1);
        let [k, i] = coordinates(columns);
        let eliminated = k.gt(j).select(columns - lower * spread(upper, columns, 0), lower);
        Ok(vec![(i.gt(row) & k.ge(j)).select(eliminated, columns), state[1].write(0, j, pivot)])
    })?;
    Ok([transposed(state[0]), state[1]])
}

fn find_pivot<'b>(column: Tensor<'b>, diagonal: Tensor<'b>) -> Tensor<'b> {
    let (rows, sizes) = (column.positions(0, INDEX), magnitude(column));
    let first = sizes.read(0, diagonal);
    let sizes = (rows.gt(diagonal) & sizes.gt(first)).select(sizes, 0.0);
    let greatest = sizes.reduce(BinaryOp::Maximum, first.full_like(0.0), &[0]);
    let none = diagonal.full_like(f64::MAX);
    let best = sizes.eq(greatest).select(rows, none).reduce(BinaryOp::Minimum, none, &[0]);
    greatest.gt(0.0).select(best, diagonal)
}
