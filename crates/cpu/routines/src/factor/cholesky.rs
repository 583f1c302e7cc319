//! `A = Uᴴ U`, a group of rows at a time. Each group is a triangular solve with the rows above it.

use wootz_vir::V;

use crate::factor::matrix::{MatrixView, spliced};
use crate::factor::rows::{self, ROWS};
use crate::number::Number;
use crate::sharing::each;

/// Factors the upper triangle of a padded matrix in place, and clears the lower.
pub fn factor<'b>(u: MatrixView<'b>, order: V<'b>) {
    let (b, field, missing) = (order.builder(), u.field, (order * -1) & (ROWS as i64 - 1));
    let corner = MatrixView::row_major(b.stack_slot(ROWS * ROWS * field.bytes()), field, ROWS);
    b.when(missing.gt(0), || u.at(order, 0).clear([missing, order]));
    each(b.index(0)..order, ROWS, |top| {
        let (left, group) = (top & -(u.lanes() as i64), b.index(ROWS as i64));
        let (live, columns) = (u.at(0, left), order - left);
        b.when(top.gt(0), || {
            rows::subtract(live.at(top, 0), [u.at(0, top).adjoint(), live], [group, top, columns]);
        });
        let diagonal = factor_corner(u.at(top, top), corner);
        rows::substitute(live.at(top, 0), corner, [group - 1, columns], false);
        // A quotient is not quite the root.
        for (row, root) in (0..).zip(diagonal) {
            let (place, row): (_, i64) = (live.at(top + row, 0), row);
            place.store(spliced(top - left + row, [field.constant(b, 1, 0.0), root, place.line()]));
        }
        b.when(left.gt(0), || u.at(top, 0).clear([group, left]));
    });
}

/// Writes the lower factor of a group's first square to `factor`, and returns its diagonal. A pivot that is
/// not positive gives NaN, which spreads.
fn factor_corner<'b>(square: MatrixView<'b>, factor: MatrixView<'b>) -> Vec<Number<'b>> {
    let mut lower: Vec<Vec<Number>> = Vec::new();
    for i in 0..ROWS {
        let mut row: Vec<Number> = Vec::new();
        for j in 0..=i {
            let other = lower.get(j).unwrap_or(&row);
            let given = square.adjoint().at(i as i64, j as i64).entry();
            let rest = (0..j).fold(given, |rest, k| (-other[k].conj()).mul_add(row[k], rest));
            let entry = match j < i {
                true => rest.map(|part| part / other[j].re),
                false => square.field.real(rest.re.gt(0.0).select(rest.re, f64::NAN).sqrt()),
            };
            factor.at(i as i64, j as i64).store(entry);
            row.push(entry);
        }
        lower.push(row);
    }
    (0..ROWS).map(|i| lower[i][i]).collect()
}
