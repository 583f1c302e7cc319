//! `P A = L U` by panels that are one line wide, so that a row of a panel is one vector.

use std::ops::Range;

use wootz_vir::{Cast, Scalar, V};

use crate::factor::matrix::{MatrixView, spliced};
use crate::factor::rows::{self, Triangle};
use crate::sharing::each;

/// The rows that the steps swapped in, as `i32`s.
#[derive(Clone, Copy)]
pub struct Pivots<'b> {
    pub start: V<'b>,
    /// The step, and so the row, that is counted as 0.
    pub first: V<'b>,
}

impl<'b> Pivots<'b> {
    fn place(self, step: V<'b>) -> V<'b> {
        self.start.offset((self.first + step) * size_of::<i32>() as i64)
    }

    /// Takes so many steps' swaps in some columns of a caller's matrix.
    pub fn swap_rows(self, a: MatrixView<'b>, [steps, columns]: [V<'b>; 2]) {
        let (b, lanes) = (steps.builder(), a.lanes());
        let whole = columns & -(lanes as i64);
        each(b.index(0)..steps, 1, |step| {
            let pivot = self.place(step).load(Scalar::I32).cast(Cast::Signed, Scalar::I64) - self.first;
            b.when(whole.gt(0), || swap(a, [step, pivot], b.index(0)..whole, lanes));
            b.when(whole.lt(columns), || swap(a, [step, pivot], whole..columns, 1));
        });
    }
}

fn swap<'b>(a: MatrixView<'b>, rows: [V<'b>; 2], columns: Range<V<'b>>, lanes: usize) {
    each(columns, lanes, |column| {
        let [upper, lower] = rows.map(|row| a.at(row, column));
        let old = [upper.load(lanes), lower.load(lanes)];
        upper.store(old[1]);
        lower.store(old[0]);
    });
}

/// Factors a padded matrix in place.
pub fn factor<'b>(a: MatrixView<'b>, [rows, columns]: [V<'b>; 2], pivots: Pivots<'b>) {
    let (b, width, steps) = (a.start.builder(), a.lanes(), rows.min(columns));
    each(b.index(0)..steps, width, |first| {
        let (end, panel) = (first + width as i64, a.at(0, first));
        let pivot = find_pivot(panel, first..rows, |_| {});
        b.counted(first..end.min(steps), 1, &[pivot], |step, pivot| {
            pivots.place(step).store((pivots.first + pivot[0]).cast(Cast::Signed, Scalar::I32));
            swap(a, [step, pivot[0]], b.index(0)..columns, width);
            b.branch((step + 1).lt(rows), || vec![eliminate(panel, step, step - first, rows)], || vec![step])
        });
        b.when(end.lt(columns), || {
            let (height, rest, right) = (rows - first, columns - end, a.at(first, end));
            let lower = Triangle { matrix: panel.at(first, 0), is_lower: true, unit_diagonal: true };
            lower.solve(right, [height.min(width as i64), rest]);
            b.when(end.lt(rows), || {
                rows::subtract(
                    a.at(end, end),
                    [panel.at(end, 0), right],
                    [rows - end, end.like(width as i64), rest],
                );
            });
        });
    });
}

/// The first of `rows` whose entry has the greatest magnitude, once `prepare` has seen to it. A NaN wins only if it
/// comes first.
fn find_pivot<'b>(column: MatrixView<'b>, rows: Range<V<'b>>, prepare: impl FnOnce(V<'b>)) -> V<'b> {
    let (b, first, size) = (rows.start.builder(), rows.start, |row| column.at(row, 0).entry().magnitude());
    let best = b.counted(rows, 1, &[first, b.float(column.field.scalar, 0.0)], |row, best| {
        prepare(row);
        let size = size(row);
        vec![size.gt(best[1]).select(row, best[0]), size.max(best[1])]
    });
    size(first).is_nan().select(first, best[0])
}

/// Clears one column of a panel below row `step`, and leaves the multipliers in its place. Gives the pivot of the
/// next column, if the panel has one.
fn eliminate<'b>(panel: MatrixView<'b>, step: V<'b>, column: V<'b>, rows: V<'b>) -> V<'b> {
    let (upper, pivot) = (panel.at(step, 0).line(), panel.at(step, column).entry());
    // Below a zero pivot there is nothing to eliminate.
    let divisor = pivot.only_if(pivot.magnitude().ne(0.0), panel.field.constant(step.builder(), 1, 1.0));
    find_pivot(panel.at(0, (column + 1).min(panel.lanes() as i64 - 1)), step + 1..rows, |row| {
        let old = panel.at(row, 0).line();
        let multiplier = panel.at(row, column).entry().over(divisor).splat(panel.lanes());
        panel.at(row, 0).store(spliced(column, [old, multiplier, (-multiplier).mul_add(upper, old)]));
    })
}
