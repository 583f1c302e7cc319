//! `A = Uᵀ U`, a group of rows at a time. Each group is a triangular solve with the rows above it.

use wootz_vir::V;

use crate::factor::matrix::{MatrixView, as_lane, lane_numbers};
use crate::factor::rows::{self, ROWS};
use crate::sharing::each;

/// Factors the upper triangle in place. What is left below the diagonal is unspecified.
pub fn factor(u: MatrixView<'_>, order: usize) {
    let (b, scalar) = (u.start.builder(), u.scalar);
    let corner = MatrixView::row_major(b.stack_slot(ROWS * ROWS * scalar.bytes()), scalar, ROWS);
    each(b.index(0)..b.index(order as i64), ROWS, |top| {
        let left = top & -(u.lanes() as i64);
        let (live, columns, last) = (u.at(0, left), b.index(order as i64) - left, b.index(ROWS as i64 - 1));
        b.when(top.gt(0), || {
            rows::subtract(live.at(top, 0), [u.at(0, top).transposed(), live], [last, top, columns])
        });
        let diagonal = factor_corner(u.at(top, top), corner);
        rows::substitute(live.at(top, 0), corner, last, columns, false);
        // A quotient is not quite the root, and what lies before it is noise that could grow subnormal.
        for (row, root) in (0..).zip(diagonal) {
            let (place, row): (_, i64) = (live.at(top + row, 0), row);
            let line = place.line();
            let (numbers, own) = (lane_numbers(line), as_lane(top - left + row, line));
            place.store(numbers.gt(own).select(line, numbers.eq(own).select(root, 0.0)));
        }
    });
}

/// Writes the lower factor of a group's first square to `factor`, and returns its diagonal. A pivot that is
/// not positive gives NaN, which spreads.
fn factor_corner<'b>(square: MatrixView<'b>, factor: MatrixView<'b>) -> Vec<V<'b>> {
    let mut lower: Vec<Vec<V>> = Vec::new();
    for i in 0..ROWS {
        let mut row: Vec<V> = Vec::new();
        for j in 0..=i {
            let other = lower.get(j).unwrap_or(&row);
            let given = square.at(j as i64, i as i64).entry();
            let rest = (0..j).fold(given, |rest, k| (-other[k]).mul_add(row[k], rest));
            let entry = if j < i { rest / other[j] } else { rest.gt(0.0).select(rest, f64::NAN).sqrt() };
            factor.at(i as i64, j as i64).store(entry);
            row.push(entry);
        }
        lower.push(row);
    }
    (0..ROWS).map(|i| lower[i][i]).collect()
}
