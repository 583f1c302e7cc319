//! The subroutines that do the arithmetic, each on a group of rows of the matrix in scratch.
//!
//! They take whole lines, so they also compute on the padding, which never flows back into the matrix.
//!
//! Their sums are a product's register [`Tile`]. They do not call a product's routine: every call has another depth,
//! and making its tables as they run makes a factorisation a tenth slower, and a large solve a quarter.

use std::array::from_fn;

use wootz_vir::{Scalar, V};

use crate::factor::matrix::MatrixView;
use crate::product::Tile;
use crate::sharing::each;

/// The rows of a group.
pub const ROWS: usize = 4;
/// How many lines of each row a register tile holds, where there are registers enough.
pub const WIDE_LINES: usize = 4;

/// Calls the subroutine `name`, which `body` defines on first use. It takes matrices in scratch, a matrix
/// of coefficients with any strides, and indices.
fn subroutine<'b, const M: usize, const N: usize>(
    name: &str,
    (in_scratch, a, indices): ([MatrixView<'b>; M], MatrixView<'b>, [V<'b>; N]),
    body: impl for<'c> FnOnce([MatrixView<'c>; M], MatrixView<'c>, [V<'c>; N]),
) {
    let (b, scalar) = (a.start.builder(), a.scalar);
    let places = in_scratch.map(|x| [x.start, x.strides[0]]);
    let arguments = [places.as_flattened(), &[a.start], &a.strides, &indices].concat();
    let types = Vec::from_iter(arguments.iter().map(|argument| argument.ty()));
    let name = format!("{name}_{}", if scalar == Scalar::F32 { "f32" } else { "f64" });
    let function = b.module().shared(&name, &types, |b, p| {
        let (places, p) = p.split_at(2 * M);
        let element = b.index(scalar.bytes() as i64);
        let x = from_fn(|at| MatrixView {
            start: places[2 * at],
            strides: [places[2 * at + 1], element],
            scalar,
        });
        body(x, MatrixView { start: p[0], strides: [p[1], p[2]], scalar }, from_fn(|index| p[3 + index]));
        Vec::new()
    });
    b.call(function, &arguments);
}

/// For each row `i` of a group, `y[i] -= Σ a[i, k] x[k]` over `k < depth`, which is at least 1. Rows of `a` past
/// `last` are not read.
pub fn subtract<'b>(y: MatrixView<'b>, [a, x]: [MatrixView<'b>; 2], [last, depth, columns]: [V<'b>; 3]) {
    subroutine("subtract_rows", ([y, x], a, [last, depth, columns]), |[y, x], a, [last, depth, columns]| {
        let (b, lanes) = (last.builder(), x.lanes());
        let factors = Vec::from_iter((0..ROWS as i64).map(|row| a.at(last.min(row), 0)));
        let subtract = |tile: Tile, column| {
            let zeros = vec![b.float(x.line_type(), 0.0); tile.sums()];
            let sums = b.counted(b.index(0)..depth, 1, &zeros, |k, sums| {
                let line = |at: usize| x.at(0, column).at(k, (at * lanes) as i64).line();
                tile.add_term(sums, |row| factors[row].at(0, k).entry(), line)
            });
            for (at, sum) in sums.into_iter().enumerate() {
                let place =
                    y.at((at / tile.vectors) as i64, column).at(0, (at % tile.vectors * lanes) as i64);
                place.store(place.line() - sum);
            }
        };
        let [narrow, wide] =
            [1, WIDE_LINES].map(|vectors| Tile { rows: ROWS, vectors, lanes, lanewise: false });
        let mut done = b.index(0);
        if wide.registers(b.machine(), x.scalar) <= b.machine().vector_registers {
            done = (columns + (lanes as i64 - 1)) & -(wide.columns() as i64);
            b.when(done.gt(0), || each(b.index(0)..done, wide.columns(), |column| subtract(wide, column)));
        }
        b.when(done.lt(columns), || each(done..columns, lanes, |column| subtract(narrow, column)));
    });
}

/// Solves `a y = x` in place for one group of rows, where `a` is a lower triangle whose last row is `last`.
pub fn substitute<'b>(
    x: MatrixView<'b>,
    a: MatrixView<'b>,
    last: V<'b>,
    columns: V<'b>,
    unit_diagonal: bool,
) {
    let name = if unit_diagonal { "substitute_unit" } else { "substitute" };
    subroutine(name, ([x], a, [last, columns]), |[x], a, [last, columns]| {
        let (b, lanes) = (last.builder(), x.lanes());
        let entry = |i: usize, k: usize| a.at(last.min(i as i64), last.min(k as i64)).entry();
        let triangle = Vec::from_iter((0..ROWS).map(|i| Vec::from_iter((0..=i).map(|k| entry(i, k)))));
        each(b.index(0)..columns, lanes, |column| {
            let mut solved = Vec::new();
            for (i, factors) in triangle.iter().enumerate() {
                let place = x.at(i as i64, column);
                let rest = (0..i).fold(place.line(), |rest, k| (-factors[k]).mul_add(solved[k], rest));
                solved.push(if unit_diagonal { rest } else { rest / factors[i] });
                place.store(solved[i]);
            }
        });
    });
}

/// Solves `a y = x` in place, reading only the lower triangle of `a`.
pub fn solve<'b>(x: MatrixView<'b>, a: MatrixView<'b>, order: V<'b>, columns: V<'b>, unit_diagonal: bool) {
    let (b, last) = (order.builder(), order - 1);
    each(b.index(0)..order, ROWS, |top| {
        b.when(top.gt(0), || subtract(x.at(top, 0), [a.at(top, 0), x], [last - top, top, columns]));
        substitute(x.at(top, 0), a.at(top, top), last - top, columns, unit_diagonal);
    });
}
