//! `P A = L U`, with partial pivoting. The pivot is the first entry of the greatest magnitude; a NaN is
//! one only if it is already on the diagonal.

use wootz_ir::{BinaryOp, Dims, ElementType, IndexingAxes, Op, Result, Tensor, repeat};

use super::arithmetic::magnitude;
use super::blocks::subtract_product;
use super::choose::Scheme;
use super::elimination::{Elimination, Factored};
use super::{INDEX, coordinates, entries, sides, solve, spread, throughout};

pub struct Gauss;

impl Elimination for Gauss {
    fn note_type(_: ElementType) -> ElementType {
        INDEX
    }

    fn by_entries(a: Tensor) -> Factored {
        let (builder, [rows, columns]) = (a.builder(), sides(a));
        let mut a = entries::split(a);
        let mut pivots = Vec::new();
        for j in 0..rows.min(columns) {
            let (mut greatest, mut pivot) =
                (magnitude(a[j][j]), builder.index(INDEX, j).splat(&a[j][j].dims()));
            for (i, row) in a.iter().enumerate().skip(j + 1) {
                let size = magnitude(row[j]);
                let wins = size.gt(greatest);
                (greatest, pivot) =
                    (wins.select(size, greatest), wins.select(builder.index(INDEX, i), pivot));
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
        [entries::join(&a), Tensor::stack(&pivots, pivots[0].rank())]
    }

    fn step<'b>(columns: Tensor<'b>, j: Tensor<'b>, row: Tensor<'b>) -> Factored<'b> {
        let pivot = find_pivot(columns.read(0, j), row);
        let columns = swap(columns, 1, row, pivot);
        let (upper, column) = (columns.read(1, row), columns.read(0, j));
        let lower = spread(column / throughout(divisor(upper.read(0, j)), column), columns, 1);
        let [k, i] = coordinates(columns);
        let eliminated = k.gt(j).select(columns - lower * spread(upper, columns, 0), lower);
        [(i.gt(row) & k.ge(j)).select(eliminated, columns), pivot]
    }

    fn update<'b>(
        a: Tensor<'b>,
        [panel, pivots]: Factored<'b>,
        [row, left]: [Tensor<'b>; 2],
        scheme: &Scheme,
    ) -> Result<Factored<'b>> {
        let width = panel.size(1);
        let swapped = repeat(a.builder().up_to(width), &[a], &[row, pivots], |j, a, x| {
            Ok(vec![swap(a[0], 0, x[0] + j, x[1].read(0, j))])
        })?;
        let (a, corner) =
            (swapped[0].write_range(1, left, panel), [row, left].map(|start| start + width as i64));
        let rows = a.read_range(0, row, width);
        let upper = solve::forward(a.dynamic_slice(&[row, left], &[width; 2]), rows, true, scheme)?;
        let a = a.write_range(0, row, coordinates(rows)[1].ge(corner[1]).select(upper, rows));
        // The barrier keeps the update in place: the next panel is read from its result, not computed again.
        Ok([subtract_product(a, [panel, upper], corner)?.apply(Op::Barrier), pivots])
    }
}

/// Below a zero pivot there is nothing to eliminate.
fn divisor(pivot: Tensor) -> Tensor {
    pivot.ne(0.0).select(pivot, 1.0)
}

fn find_pivot<'b>(column: Tensor<'b>, diagonal: Tensor<'b>) -> Tensor<'b> {
    let (rows, sizes) = (column.positions(0, INDEX), magnitude(column));
    let sizes = (rows.gt(diagonal) & sizes.gt(throughout(sizes.read(0, diagonal), sizes))).select(sizes, 0.0);
    let greatest = sizes.reduce(BinaryOp::Maximum, sizes.scalar_like(0.0), &[0]);
    let best = sizes.eq(throughout(greatest, sizes)).select(rows, f64::MAX).reduce_min(&[0]);
    greatest.gt(0.0).select(best, diagonal)
}

/// Swaps positions `row` and `pivot` of `axis`. Across lanes, each has a pivot of its own, and the axis is 1.
fn swap<'b>(x: Tensor<'b>, axis: usize, row: Tensor<'b>, pivot: Tensor<'b>) -> Tensor<'b> {
    let displaced = x.read(axis, row);
    if pivot.rank() == 0 {
        return x.write(axis, row, x.read(axis, pivot)).write(axis, pivot, displaced);
    }
    let [first, rows, lanes] = [0, axis, 2].map(|axis| Dims::from(&[axis][..]));
    let axes = Box::new(IndexingAxes {
        window: first.clone(),
        collapsed: rows.clone(),
        operand_batch: lanes,
        indices_batch: first,
        indexed: rows,
        index_vector: 1,
    });
    let raised =
        x.builder().apply(Op::Gather { axes, slice_sizes: [x.size(0), 1, 1][..].into() }, &[x, pivot]);
    // Unlike a scatter, a mask is vectorised and fused.
    let is_pivot = x.positions(axis, INDEX).eq(throughout(pivot, x));
    is_pivot.select(spread(displaced, x, 0), x.write(axis, row, raised))
}
