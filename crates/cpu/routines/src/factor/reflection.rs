//! `A = Q R` for a panel that is one line wide, by reflections `I - τ v vᴴ` with `v₀ = 1`.
//!
//! A column takes one pass over the rows: as each row is reflected, it is added to the sums that the next
//! reflection needs. Those are not scaled, so where they leave the range of floats, further passes make them again.

use std::ops::Range;

use wootz_vir::{Scalar, V};

use crate::factor::matrix::{MatrixView, spliced};
use crate::number::Number;

/// A sum down a column takes this many rows at a time, which keeps it accurate and the rows in cache.
pub const BLOCK_ROWS: usize = 64;

/// Factors the first `count` columns in place, and stores each `τ` to the column `taus`.
pub fn factor_panel<'b>(panel: MatrixView<'b>, [height, count]: [V<'b>; 2], taus: MatrixView<'b>) {
    let b = height.builder();
    b.counted(b.index(0)..count, 1, &first_sums(panel, b.index(0)..height), |step, sums| {
        Reflection::begin(panel, [step, height], sums, taus).sweep(panel, b.index(0)..height)
    });
}

/// The share that some `rows` have in the sums for the first column.
pub fn first_sums<'b>(panel: MatrixView<'b>, rows: Range<V<'b>>) -> Vec<V<'b>> {
    tail_sums(panel, rows.end.like(0), rows.start.max(1)..rows.end, |row| panel.at(row, 0).line())
}

/// The rows of a padded matrix that hold a column's sums, or a [`Reflection`], from one job to the next.
pub const KEPT_ROWS: usize = 2;

pub fn store_sums<'b>(place: MatrixView<'b>, sums: &[V<'b>]) {
    place.store(place.field.real(sums[0]));
    place.at(1, 0).store(Number::from_parts(&sums[1..]));
}

/// Adds up the sums that so many `parts` have stored, one below another.
pub fn total_sums<'b>(places: MatrixView<'b>, parts: V<'b>) -> Vec<V<'b>> {
    sum(parts.like(0)..parts, &no_sums(places), |part, totals| {
        let place = places.at(part * KEPT_ROWS as i64, 0);
        let own = [place.entry().re].into_iter().chain(place.at(1, 0).line().parts());
        own.zip(totals).map(|(own, &total)| total + own).collect()
    })
}

fn no_sums(panel: MatrixView<'_>) -> Vec<V<'_>> {
    let [squares, products] =
        [1, panel.lanes()].map(|lanes| panel.field.constant(panel.start.builder(), lanes, 0.0));
    [vec![squares.re], products.parts()].concat()
}

/// With `x` a column of the lines that `line` makes: `Σ |x|²`, and then the parts of `Σ conj(x) line`.
fn tail_sums<'b>(
    panel: MatrixView<'b>,
    column: V<'b>,
    rows: Range<V<'b>>,
    line: impl FnOnce(V<'b>) -> Number<'b>,
) -> Vec<V<'b>> {
    sum(rows, &no_sums(panel), |row, sums| {
        let (line, x) = (line(row), panel.at(row, column).entry());
        let products = x.splat(panel.lanes()).conj().mul_add(line, Number::from_parts(&sums[1..]));
        [vec![x.add_square(sums[0])], products.parts()].concat()
    })
}

/// The sums, to which `add` adds each of `rows`. There may be none.
fn sum<'b>(
    rows: Range<V<'b>>,
    zeros: &[V<'b>],
    add: impl FnOnce(V<'b>, &[V<'b>]) -> Vec<V<'b>>,
) -> Vec<V<'b>> {
    let b = rows.start.builder();
    let by_blocks = || {
        b.counted(rows.clone(), BLOCK_ROWS as i64, zeros, |top, totals| {
            let block = b.counted(top..(top + BLOCK_ROWS as i64).min(rows.end), 1, zeros, add);
            totals.iter().zip(block).map(|(&total, sum)| total + sum).collect()
        })
    };
    b.branch(rows.start.lt(rows.end), by_blocks, || zeros.to_vec())
}

/// The reflection whose adjoint takes a column to a real multiple of the first unit vector.
pub struct Reflector<'b> {
    /// That multiple.
    pub diagonal: Number<'b>,
    pub tau: Number<'b>,
    /// A power of two that keeps the column's squares in range.
    scale: V<'b>,
    /// What takes the scaled column to `v`.
    factor: Number<'b>,
}

impl<'b> Reflector<'b> {
    /// The column is `head` and then a tail, whose greatest magnitude is `size`. Its `squares` are summed after scaling.
    pub fn new(head: Number<'b>, [size, scale, squares]: [V<'b>; 3]) -> Self {
        let (alpha, zero) = (head.scaled(scale), head.map(|part| part.like(0.0)));
        let (real, norm) = (|re| Number { re, ..zero }, alpha.add_square(squares).sqrt());
        let beta = alpha.re.to_bits().lt(0).select(norm, -norm);
        // A column that is such a multiple already is left alone. Only its squares show a NaN.
        let is_needed = head.im.into_iter().fold(size.ne(0.0) | squares.ne(0.0), |is, im| is | im.ne(0.0));
        let gap = real(beta) - alpha;
        Self {
            diagonal: real(beta / scale).only_if(is_needed, head),
            tau: gap.map(|part| part / beta).only_if(is_needed, zero),
            scale,
            factor: real(beta.like(-1.0)).over(gap).only_if(is_needed, zero),
        }
    }

    /// What an entry of the tail becomes in `v`.
    pub fn vector(&self, entry: Number<'b>) -> Number<'b> {
        entry.scaled(self.scale) * self.factor
    }
}

/// A reflector at work on a panel.
pub struct Reflection<'b> {
    column: V<'b>,
    reflector: Reflector<'b>,
    /// Each row gains these, times its entry of `v`.
    weights: Number<'b>,
}

impl<'b> Reflection<'b> {
    /// That of column `step`, from its [`tail_sums`]. It stores its `τ`, and reflects row `step` and the next.
    pub fn begin(
        panel: MatrixView<'b>,
        [step, height]: [V<'b>; 2],
        sums: &[V<'b>],
        taus: MatrixView<'b>,
    ) -> Self {
        let (b, field, tail) = (step.builder(), panel.field, step + 1..height);
        let entry = |row| panel.at(row, step).entry();
        let (head, products) = (entry(step), Number::from_parts(&sums[1..]));
        let [zero, one] = [0.0, 1.0].map(|value| field.constant(b, 1, value));

        let is_extreme = !are_in_range(head, sums[0], products);
        let with_care = || {
            let greatest =
                || b.counted(tail.clone(), 1, &[zero.re], |row, x| vec![entry(row).magnitude().max(x[0])]);
            let size = b.branch(tail.start.lt(height), greatest, || vec![zero.re])[0];
            let scale = safe_scale(size.max(head.magnitude()));
            let squares =
                sum(tail.clone(), &[zero.re], |row, x| vec![entry(row).scaled(scale).add_square(x[0])]);
            vec![size, scale, squares[0]]
        };
        let found = b.rarely(is_extreme, with_care, &[one.re, one.re, sums[0]]);
        let reflector = Reflector::new(head, [found[0], found[1], found[2]]);

        let with_v = || {
            sum(tail.clone(), &products.map(|part| part.like(0.0)).parts(), |row, sum| {
                reflector
                    .vector(entry(row))
                    .conj()
                    .mul_add(panel.at(row, 0).line(), Number::from_parts(sum))
                    .parts()
            })
        };
        let products =
            Number::from_parts(&b.rarely(is_extreme, with_v, &(products * reflector.factor.conj()).parts()));
        let first = panel.at(step, 0).line();
        let weights = (first + products) * -reflector.tau.conj();
        panel.at(step, 0).store(spliced(step, [first, reflector.diagonal, first + weights]));
        taus.at(step, 0).store(reflector.tau);
        let this = Self { column: step, reflector, weights };
        b.when(tail.start.lt(height), || _ = this.apply(panel, tail.start));
        this
    }

    /// Reflects those of `rows` that are left, and gives their share in the sums for the next column.
    pub fn sweep(&self, panel: MatrixView<'b>, rows: Range<V<'b>>) -> Vec<V<'b>> {
        let next = (self.column + 1).min(panel.lanes() as i64 - 1);
        tail_sums(panel, next, rows.start.max(self.column + 2)..rows.end, |row| self.apply(panel, row))
    }

    pub fn store(&self, place: MatrixView<'b>) {
        let Reflector { diagonal, tau, scale, factor } = self.reflector;
        let entries = [diagonal, tau, place.field.real(scale), factor];
        (0..).zip(entries).for_each(|(at, entry): (i64, _)| place.at(0, at).store(entry));
        place.at(1, 0).store(self.weights);
    }

    pub fn load(place: MatrixView<'b>, column: V<'b>) -> Self {
        let [diagonal, tau, scale, factor] = [0i64, 1, 2, 3].map(|at| place.at(0, at).entry());
        let reflector = Reflector { diagonal, tau, scale: scale.re, factor };
        Self { column, reflector, weights: place.at(1, 0).line() }
    }

    /// Reflects a later row, leaves its entry of `v` in it, and gives its new line.
    fn apply(&self, panel: MatrixView<'b>, row: V<'b>) -> Number<'b> {
        let v = self.reflector.vector(panel.at(row, self.column).entry()).splat(panel.lanes());
        let old = panel.at(row, 0).line();
        let new = spliced(self.column, [old, v, v.mul_add(self.weights, old)]);
        panel.at(row, 0).store(new);
        new
    }
}

/// Between two to the power of this and its inverse, a number's square is far from the limits of its type.
fn safe_exponent(x: V<'_>) -> i32 {
    if x.scalar() == Scalar::F32 { 40 } else { 400 }
}

/// Whether nothing that matters overflowed or underflowed in a column's sums, or will when its head joins them.
fn are_in_range<'b>(head: Number<'b>, squares: V<'b>, products: Number<'b>) -> V<'b> {
    let (limit, sizes) = (2f64.powi(safe_exponent(squares)), products.magnitude());
    let is_good = sizes.lt(f64::INFINITY) & (sizes.gt(limit.powf(-2.25)) | sizes.eq(0.0));
    head.magnitude().lt(limit) & squares.gt(1.0 / limit) & squares.lt(limit * limit) & !(!is_good).any()
}

/// A power of two that keeps the squares of numbers up to `size` in range.
pub fn safe_scale(size: V<'_>) -> V<'_> {
    let (limit, shift) = (safe_exponent(size), if size.scalar() == Scalar::F32 { 90 } else { 600 });
    let power = |exponent| size.like(2f64.powi(exponent));
    size.lt(power(-limit)).select(power(shift), size.gt(power(limit)).select(power(-shift), 1.0))
}
