//! `A = Q R`, and products with `Q`, by panels of reflections `I - τ v vᵀ` that are one line wide.

use std::ops::Range;

use wootz_vir::{Scalar, V};

use crate::factor::matrix::{MatrixView, as_lane, lane_numbers};
use crate::factor::rows::{self, ROWS};
use crate::sharing::each;

/// A sum down a column takes this many rows at a time, which keeps it accurate and the rows in cache.
const BLOCK_ROWS: usize = 64;

/// A panel's reflections, applied at once. With `V` their vectors and `D` their `τ`s, taking them in turn
/// subtracts `V Y` from `C`, where `(I + G) Y = D Vᵀ C` and `G` is one strict triangle of `D Vᵀ V`.
#[derive(Clone, Copy)]
pub struct Reflections<'b> {
    /// `Y`.
    weights: MatrixView<'b>,
    gram: MatrixView<'b>,
    /// Each row holds a line of `V`, and then one of `-V D`.
    vectors: MatrixView<'b>,
}

impl<'b> Reflections<'b> {
    /// How many they take beside a matrix in scratch, if a line holds `width`.
    pub fn elements(width: usize, rows: usize, pitch: usize) -> usize {
        (pitch + width + 2 * rows) * width
    }

    /// Takes the scratch that starts at `after`, which has the pitch of the matrix.
    pub fn new(after: MatrixView<'b>) -> Self {
        let (scalar, width) = (after.scalar, after.lanes());
        let gram = MatrixView::row_major(after.at(width as i64, 0).start, scalar, width);
        let vectors = MatrixView::row_major(gram.at(width as i64, 0).start, scalar, 2 * width);
        Self { weights: after, gram, vectors }
    }

    /// Writes out the first `count` reflections, from below the diagonal of `packed`. No other entry is read.
    fn load(self, packed: MatrixView<'b>, taus: V<'b>, [height, count]: [V<'b>; 2]) {
        let (b, scalar) = (taus.builder(), packed.scalar);
        let ones = b.float(packed.line_type(), 1.0);
        let is_before = |end| lane_numbers(ones).lt(as_lane(end, ones));
        let taus = taus.load_masked(scalar, is_before(count));
        each(b.index(0)..height, 1, |row| {
            let is_stored = is_before(row.min(count));
            let tail = packed.at(row, 0).start.load_masked(scalar, is_stored);
            let line = (is_before((row + 1).min(count)) & !is_stored).select(ones, tail);
            self.vectors.at(row, 0).store(line);
            self.vectors.at(row, packed.lanes() as i64).store(line * -taus);
        });
    }

    /// Reflects `c` by each in turn: from the first on for the adjoint of their product, or else from the last.
    fn apply(self, c: MatrixView<'b>, [height, columns]: [V<'b>; 2], adjoint: bool) {
        let (b, width) = (height.builder(), c.lanes());
        let (zero, order, last) = (b.index(0), b.index(width as i64), b.index(ROWS as i64 - 1));
        self.weights.clear(zero..order, columns);
        self.gram.clear(zero..order, order);
        each(zero..height, BLOCK_ROWS, |top| {
            let depth = (height - top).min(BLOCK_ROWS as i64);
            each(zero..order, ROWS, |group| {
                let scaled = self.vectors.at(top, group + order).transposed();
                rows::subtract(self.weights.at(group, 0), [scaled, c.at(top, 0)], [last, depth, columns]);
                rows::subtract(
                    self.gram.at(group, 0),
                    [scaled, self.vectors.at(top, 0)],
                    [last, depth, order],
                );
            });
        });
        match adjoint {
            true => rows::solve(self.weights, self.gram, order, columns, true),
            false => {
                rows::solve(self.weights.upside_down(width), self.gram.reversed(width), order, columns, true)
            }
        }
        each(zero..height, ROWS, |top| {
            let factors = [self.vectors.at(top, 0), self.weights];
            rows::subtract(c.at(top, 0), factors, [height - top - 1, order, columns]);
        });
    }
}

/// Factors in place, and stores each reflection's `τ` to `taus`.
pub fn factor<'b>(a: MatrixView<'b>, [rows, columns]: [usize; 2], taus: V<'b>, panel: Reflections<'b>) {
    let (b, width) = (a.start.builder(), a.lanes());
    let tau = |step: V<'b>| taus.offset(step * a.scalar.bytes() as i64);
    let [steps, rows, columns] = [rows.min(columns), rows, columns].map(|count| b.index(count as i64));
    each(b.index(0)..steps, width, |first| {
        let (end, corner, height) = (first + width as i64, a.at(first, first), rows - first);
        let count = end.min(steps) - first;
        each(b.index(0)..count, 1, |step| {
            let reflect = || vec![reflect_column(corner, step, height)];
            tau(first + step)
                .store(b.branch((step + 1).lt(height), reflect, || vec![b.float(a.scalar, 0.0)])[0]);
        });
        b.when(end.lt(columns), || {
            panel.load(corner, tau(first), [height, count]);
            panel.apply(a.at(first, end), [height, columns - end], true);
        });
    });
}

/// Reflects a panel so that column `step` is clear below the diagonal, leaves `v` there, and returns `τ`.
fn reflect_column<'b>(panel: MatrixView<'b>, step: V<'b>, height: V<'b>) -> V<'b> {
    let (b, tail) = (step.builder(), step + 1..height);
    let entry = |row| panel.at(row, step).entry();
    let (head, zero) = (entry(step), b.float(panel.scalar, 0.0));
    let size = b.counted(tail.clone(), 1, &[zero], |row, size| vec![entry(row).abs().max(size[0])])[0];
    let scale = safe_scale(size.max(head.abs()));
    let squares = sum(tail.clone(), zero, |row| [entry(row) * scale; 2]);

    let alpha = head * scale;
    let norm = alpha.mul_add(alpha, squares).sqrt();
    let beta = alpha.to_bits().lt(0).select(norm, -norm);
    // A column that is clear already is left alone. Only its squares show a NaN.
    let is_needed = size.ne(0.0) | squares.ne(0.0);
    let tau = is_needed.select((beta - alpha) / beta, 0.0);
    let factor = is_needed.select(zero.like(1.0) / (alpha - beta), 0.0);
    let v = |row| (entry(row) * scale * factor).splat(panel.lanes());

    let first = panel.at(step, 0).line();
    let weights =
        (first + sum(tail.clone(), first.like(0.0), |row| [v(row), panel.at(row, 0).line()])) * -tau;
    let (numbers, own) = (lane_numbers(first), as_lane(step, first));
    let join = |before, at, after| numbers.gt(own).select(after, numbers.eq(own).select(at, before));
    panel.at(step, 0).store(join(first, is_needed.select(beta / scale, head), first + weights));
    each(tail, 1, |row| {
        let (v, old) = (v(row), panel.at(row, 0).line());
        panel.at(row, 0).store(join(old, v, v.mul_add(weights, old)));
    });
    tau
}

/// A power of two that keeps the squares of numbers up to `size` in range.
fn safe_scale(size: V<'_>) -> V<'_> {
    let (limit, shift) = if size.scalar() == Scalar::F32 { (40, 90) } else { (400, 600) };
    let power = |exponent| size.like(2f64.powi(exponent));
    size.lt(power(-limit)).select(power(shift), size.gt(power(limit)).select(power(-shift), 1.0))
}

/// The sum over `rows` of the product of two factors.
fn sum<'b>(rows: Range<V<'b>>, zero: V<'b>, factors: impl FnOnce(V<'b>) -> [V<'b>; 2]) -> V<'b> {
    let b = zero.builder();
    b.counted(rows.clone(), BLOCK_ROWS as i64, &[zero], |top, total| {
        let block = b.counted(top..(top + BLOCK_ROWS as i64).min(rows.end), 1, &[zero], |row, sum| {
            let [x, y] = factors(row);
            vec![x.mul_add(y, sum[0])]
        });
        vec![total[0] + block[0]]
    })[0]
}

/// What the matrix in scratch is multiplied by.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Multiplier {
    Plain,
    Adjoint,
    /// As `Plain`, but the matrix is the identity, so a reflection changes no column before its own.
    WithIdentity,
}

/// Multiplies `c` in place by the first `steps` reflections of `packed`.
pub fn multiply<'b>(
    [c, packed]: [MatrixView<'b>; 2],
    taus: V<'b>,
    [rows, columns, steps]: [usize; 3],
    multiplier: Multiplier,
    panel: Reflections<'b>,
) {
    let (b, width, adjoint) = (taus.builder(), c.lanes(), multiplier == Multiplier::Adjoint);
    let last = b.index(((steps - 1) / width * width) as i64);
    let [rows, columns, steps] = [rows, columns, steps].map(|count| b.index(count as i64));
    each(b.index(0)..steps, width, |done| {
        let first = if adjoint { done } else { last - done };
        let left = if multiplier == Multiplier::WithIdentity { first } else { b.index(0) };
        let (height, count) = (rows - first, (steps - first).min(width as i64));
        panel.load(packed.at(first, first), taus.offset(first * c.scalar.bytes() as i64), [height, count]);
        panel.apply(c.at(first, left), [height, columns - left], adjoint);
    });
}
