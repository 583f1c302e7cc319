//! `P A = L U` by panels that are one line wide, so that a row of a panel is one vector.

use wootz_vir::{Cast, Scalar, V};

use crate::factor::matrix::{MatrixView, as_lane, lane_numbers};
use crate::factor::rows::{self, ROWS};
use crate::sharing::each;

/// Factors in place, and stores the row that each step swapped in to `pivots`.
pub fn factor<'b>(a: MatrixView<'b>, [rows, columns]: [usize; 2], pivots: V<'b>) {
    let (b, width) = (a.start.builder(), a.lanes());
    let [steps, rows, columns] = [rows.min(columns), rows, columns].map(|count| b.index(count as i64));
    each(b.index(0)..steps, width, |first| {
        let end = first + width as i64;
        each(first..end.min(steps), 1, |step| {
            let pivot = find_pivot(a.at(0, step), step, rows);
            pivots.offset(step * 4).store(pivot.cast(Cast::Signed, Scalar::I32));
            each(b.index(0)..columns, width, |column| {
                let [upper, lower] = [step, pivot].map(|row| a.at(row, column));
                let lines = [upper.line(), lower.line()];
                upper.store(lines[1]);
                lower.store(lines[0]);
            });
            b.when((step + 1).lt(rows), || eliminate(a.at(0, first), step, step - first, rows));
        });
        b.when(end.lt(columns), || {
            let (panel, right) = (a.at(first, first), a.at(first, end));
            let (height, rest) = (rows - first, columns - end);
            rows::solve(right, panel, height.min(width as i64), rest, true);
            let depth = b.index(width as i64);
            b.when(depth.lt(height), || {
                each(depth..height, ROWS, |top| {
                    rows::subtract(
                        right.at(top, 0),
                        [panel.at(top, 0), right],
                        [height - top - 1, depth, rest],
                    );
                });
            });
        });
    });
}

/// The first entry of the greatest magnitude, from row `first` on. A NaN wins only if it is in that row.
fn find_pivot<'b>(column: MatrixView<'b>, first: V<'b>, rows: V<'b>) -> V<'b> {
    let size = |row| column.at(row, 0).entry().abs();
    first.builder().counted(first..rows, 1, &[first, size(first)], |row, best| {
        let size = size(row);
        vec![size.gt(best[1]).select(row, best[0]), size.max(best[1])]
    })[0]
}

/// Clears one column of a panel below row `step`, and leaves the multipliers in its place.
fn eliminate<'b>(panel: MatrixView<'b>, step: V<'b>, column: V<'b>, rows: V<'b>) {
    let (upper, pivot) = (panel.at(step, 0).line(), panel.at(step, column).entry());
    // Below a zero pivot there is nothing to eliminate.
    let divisor = pivot.ne(0.0).select(pivot, 1.0);
    let (numbers, own) = (lane_numbers(upper), as_lane(column, upper));
    each(step + 1..rows, 1, |row| {
        let (old, multiplier) = (panel.at(row, 0).line(), panel.at(row, column).entry() / divisor);
        let kept = numbers.eq(own).select(multiplier, old);
        panel.at(row, 0).store(numbers.gt(own).select((-multiplier).mul_add(upper, old), kept));
    });
}
