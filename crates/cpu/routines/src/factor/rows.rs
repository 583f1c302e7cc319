//! The subroutines that do the arithmetic, a few rows at a time.
//!
//! They take whole lines of a padded matrix, so they also compute on the padding, which never flows back. Where
//! rows run out, the last one stands in for the missing ones.
//!
//! They do not call a product's routine: every call has other sizes, and making its tables as they run makes a
//! factorisation a tenth slower, and a large solve a quarter.

use wootz_ir::{Transposition, TriangularSolve};
use wootz_vir::{Machine, V};

use crate::factor::matrix::{MatrixView, Room, subroutine};
use crate::number::{Field, Number};
use crate::sharing::each;

/// The rows of a group.
pub const ROWS: usize = 4;
/// The rows of the register tile for large products.
pub const TALL_ROWS: usize = 6;
/// How many lines of each row a register tile holds, where there are registers enough.
pub const WIDE_LINES: usize = 4;

/// The sums that stay in registers.
#[derive(Clone, Copy)]
struct Tile {
    rows: usize,
    lines: usize,
}

impl Tile {
    /// Whether there are registers for the sums, one term's lines, a factor, and a product that is rounded by itself.
    fn fits(self, field: Field, machine: Machine) -> bool {
        let line = (field.lanes(machine) * field.bytes()).div_ceil(machine.vector_bytes);
        (self.rows + 1) * self.lines * line + field.parts() + usize::from(!machine.has_fma)
            <= machine.vector_registers
    }

    /// `y -= a x`, for its columns from `column` on. No row past `last` is touched, nor a column of `y` past its end.
    fn subtract<'b>(self, [y, a, x]: [MatrixView<'b>; 3], [last, depth, column, columns]: [V<'b>; 4]) {
        let (b, field, lanes) = (last.builder(), x.field, x.lanes());
        let (row, lines) = (|i: usize| last.min(i as i64), (0..self.lines).map(|at| (at * lanes) as i64));
        let places = Vec::from_iter(
            (0..self.rows).flat_map(|i| lines.clone().map(move |at| y.at(row(i), column).at(0, at))),
        );
        if !y.is_padded {
            places.iter().for_each(|place| place.at(0, lanes as i64 - 1).start.prefetch());
        }

        let zeros = vec![b.float(field.scalar.lanes(lanes), 0.0); places.len() * field.parts()];
        let sums = b.repeat(&[&[b.index(0); 2][..], &zeros].concat(), |state| {
            let (&[in_a, in_x], sums) = state.split_first_chunk().expect("two offsets come first");
            let terms = Vec::from_iter(lines.clone().map(|at| x.at(0, column).offset(in_x).at(0, at).line()));
            let mut next = Vec::new();
            for (i, sums) in sums.chunks(self.lines * field.parts()).enumerate() {
                let factor = a.at(row(i), 0).offset(in_a).repeated();
                let sums = terms.iter().zip(sums.chunks(field.parts()));
                next.extend(
                    sums.flat_map(|(&term, sum)| factor.mul_add(term, Number::from_parts(sum)).parts()),
                );
            }
            let offsets = [in_a + a.strides[1], in_x + x.strides[0]];
            b.break_if(offsets[1].eq(depth * x.strides[0]), &next);
            [&offsets[..], &next].concat()
        });

        let sums = Vec::from_iter(sums.chunks(field.parts()).map(Number::from_parts));
        let by_lines = || {
            // A row may be there twice, so all are read before any is written.
            let new = Vec::from_iter(places.iter().zip(&sums).map(|(place, &sum)| place.line() - sum));
            places.iter().zip(new).for_each(|(place, new)| place.store(new));
            Vec::new()
        };
        let in_part = || {
            let room = Room::new(field, b.machine(), [self.rows, lanes]);
            let spilled = room.view(b.stack_slot(room.bytes()));
            (0..).zip(&sums).for_each(|(i, &sum): (i64, _)| spilled.at(i, 0).store(sum));
            let middle = column + ((columns - column) & -(ROWS as i64));
            for (range, lanes) in [(column..middle, ROWS), (middle..columns, 1)] {
                b.when(range.start.lt(range.end), || {
                    each(b.index(0)..row(self.rows - 1) + 1, 1, |i| {
                        each(range, lanes, |j| {
                            y.at(i, j).store(y.at(i, j).load(lanes) - spilled.at(i, j - column).load(lanes))
                        });
                    });
                });
            }
            Vec::new()
        };
        match y.is_padded || self.lines > 1 {
            true => by_lines(),
            false => b.branch((column + lanes as i64).le(columns), by_lines, in_part),
        };
    }
}

/// `y -= a x`, where no size is 0, and `x` is padded or has whole lines.
pub fn subtract<'b>(y: MatrixView<'b>, factors: [MatrixView<'b>; 2], rows_depth_columns: [V<'b>; 3]) {
    subtract_by(ROWS, y, factors, rows_depth_columns);
}

/// The same, by the tallest tile.
pub fn subtract_large<'b>(y: MatrixView<'b>, factors: [MatrixView<'b>; 2], rows_depth_columns: [V<'b>; 3]) {
    subtract_by(TALL_ROWS, y, factors, rows_depth_columns);
}

fn subtract_by<'b>(most_rows: usize, y: MatrixView<'b>, [a, x]: [MatrixView<'b>; 2], sizes: [V<'b>; 3]) {
    let (field, machine, lanes) = (x.field, x.start.builder().machine(), x.lanes());
    let tiles = (2..=most_rows).rev().step_by(2).map(|rows| Tile { rows, lines: 1 });
    let narrow =
        tiles.into_iter().find(|tile| tile.fits(field, machine)).unwrap_or(Tile { rows: 1, lines: 1 });
    let wide = Tile { lines: WIDE_LINES / field.parts(), ..narrow };
    let name = format!("subtract_{}_rows", narrow.rows);
    subroutine(&name, [y, a.by_entries(), x], sizes, |[y, a, x], [rows, depth, columns]| {
        let (b, zero) = (rows.builder(), rows.like(0));
        each(zero..rows, narrow.rows, |top| {
            let cover = |tile: Tile, start, end| {
                b.when(V::lt(start, end), || {
                    each(start..end, tile.lines * lanes, |column| {
                        tile.subtract(
                            [y.at(top, 0), a.at(top, 0), x],
                            [rows - top - 1, depth, column, columns],
                        );
                    });
                });
            };
            let mut done = zero;
            if wide.fits(field, machine) {
                let room = if y.is_padded { columns + (lanes as i64 - 1) } else { columns };
                done = room & -((wide.lines * lanes) as i64);
                cover(wide, zero, done);
            }
            cover(narrow, done, columns);
        });
    });
}

/// Solves `a y = x` in place for one group of rows, where `a` is a lower triangle whose last row is `last`.
pub fn substitute<'b>(x: MatrixView<'b>, a: MatrixView<'b>, sizes: [V<'b>; 2], unit_diagonal: bool) {
    let name = if unit_diagonal { "substitute_unit" } else { "substitute" };
    subroutine(name, [x, a.by_entries()], sizes, |[x, a], [last, columns]| {
        let (b, row) = (last.builder(), |i: usize| last.min(i as i64));
        let triangle =
            Vec::from_iter((0..ROWS).map(|i| Vec::from_iter((0..=i).map(|k| a.at(row(i), row(k)).entry()))));
        each(b.index(0)..columns, x.lanes(), |column| {
            let mut solved = Vec::new();
            for (i, factors) in triangle.iter().enumerate() {
                let given = x.at(row(i), column).line();
                let rest = (0..i).fold(given, |rest, k| (-factors[k]).mul_add(solved[k], rest));
                solved.push(if unit_diagonal { rest } else { rest.over(factors[i]) });
            }
            // The true last row overwrites those that it stood in for.
            solved.into_iter().enumerate().rev().for_each(|(i, line)| x.at(row(i), column).store(line));
        });
    });
}

/// Solves `a y = x` in place, reading only the lower triangle of `a`.
fn forward<'b>(x: MatrixView<'b>, a: MatrixView<'b>, [order, columns]: [V<'b>; 2], unit_diagonal: bool) {
    let b = order.builder();
    each(b.index(0)..order, ROWS, |top| {
        let rows = (order - top).min(ROWS as i64);
        b.when(top.gt(0), || subtract(x.at(top, 0), [a.at(top, 0), x], [rows, top, columns]));
        substitute(x.at(top, 0), a.at(top, top), [rows - 1, columns], unit_diagonal);
    });
}

/// A triangle to solve with.
#[derive(Clone, Copy)]
pub struct Triangle<'b> {
    pub matrix: MatrixView<'b>,
    pub is_lower: bool,
    pub unit_diagonal: bool,
}

/// Whether the triangle is a lower one, once it is transposed.
pub fn goes_forward(options: TriangularSolve) -> bool {
    options.lower == (options.transposition == Transposition::None)
}

impl<'b> Triangle<'b> {
    pub fn new(a: MatrixView<'b>, options: TriangularSolve) -> Self {
        let matrix = match options.transposition {
            Transposition::None => a,
            Transposition::Transpose => a.transposed(),
            Transposition::Adjoint => a.adjoint(),
        };
        Self { matrix, is_lower: goes_forward(options), unit_diagonal: options.unit_diagonal }
    }

    /// Solves for the padded matrix `x`, in place.
    pub fn solve(self, x: MatrixView<'b>, sides @ [order, _]: [V<'b>; 2]) {
        match self.is_lower {
            true => forward(x, self.matrix, sides, self.unit_diagonal),
            false => forward(x.upside_down(order), self.matrix.reversed(order), sides, self.unit_diagonal),
        }
    }
}
