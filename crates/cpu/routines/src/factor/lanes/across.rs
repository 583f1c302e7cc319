//! Matrices whose entries are lines, with one matrix in each lane.

use std::ops::Range;

use wootz_vir::{V, transposed_depth};

use crate::factor::matrix::MatrixView;
use crate::number::Number;
use crate::sharing::each;

/// A loop over a range that may be empty.
pub fn each_if_any<'b>(range: Range<V<'b>>, body: impl FnOnce(V<'b>)) {
    range.start.builder().when(range.start.lt(range.end), || each(range, 1, body));
}

#[derive(Clone, Copy)]
pub struct Across<'b> {
    pub view: MatrixView<'b>,
    pub sides: [usize; 2],
}

impl<'b> Across<'b> {
    /// `lines` has a row for each entry.
    pub fn new(mut lines: MatrixView<'b>, sides: [usize; 2]) -> Self {
        lines.strides = [lines.strides[0] * sides[1] as i64, lines.strides[0]];
        Self { view: lines, sides }
    }

    pub fn adjoint(self) -> Self {
        Self { view: self.view.adjoint(), sides: [self.sides[1], self.sides[0]] }
    }

    pub fn index(self, number: usize) -> V<'b> {
        self.view.start.builder().index(number as i64)
    }

    /// Its numbers of rows and of columns.
    pub fn ends(self) -> [V<'b>; 2] {
        self.sides.map(|side| self.index(side))
    }

    pub fn constant(self, value: f64) -> Number<'b> {
        self.view.field.constant(self.view.start.builder(), self.view.lanes(), value)
    }

    pub fn epsilon(self) -> f64 {
        if self.view.field.scalar.bytes() == size_of::<f32>() { f32::EPSILON.into() } else { f64::EPSILON }
    }

    pub fn get(self, row: V<'b>, column: V<'b>) -> Number<'b> {
        self.view.at(row, column).line()
    }

    pub fn set(self, row: V<'b>, column: V<'b>, value: Number<'b>) {
        self.view.at(row, column).store(value);
    }

    /// Replaces each entry with `new(entry, row, column)`.
    pub fn change(self, new: impl FnOnce(Number<'b>, V<'b>, V<'b>) -> Number<'b>) {
        let (zero, [rows, columns]) = (self.index(0), self.ends());
        each(zero..rows, 1, |i| each(zero..columns, 1, |j| self.set(i, j, new(self.get(i, j), i, j))));
    }

    pub fn make_identity(self) {
        self.change(|_, i, j| self.constant(1.0).only_if(i.eq(j), self.constant(0.0)));
    }

    /// Subtracts `factor` times row `source` from row `target`, in some columns.
    pub fn subtract_row(self, [target, source]: [V<'b>; 2], factor: Number<'b>, columns: Range<V<'b>>) {
        each(columns, 1, |j| {
            self.set(target, j, (-factor).mul_add(self.get(source, j), self.get(target, j)))
        });
    }

    /// Copies each lane's matrix from the caller's, at one of `starts`.
    pub fn fill_from(self, starts: &[V<'b>]) {
        let scalar = self.view.field.scalar;
        self.each_run(self.view.field.parts(), |offset, lines| {
            let pieces = starts.iter().map(|start| start.offset(offset).load(scalar.lanes(lines.len())));
            lines.iter().zip(V::from_pieces(&Vec::from_iter(pieces))).for_each(|(line, new)| line.store(new));
        });
    }

    /// Copies back so many `parts` of each entry.
    pub fn copy_to(self, starts: &[V<'b>], parts: usize) {
        let ty = self.view.field.scalar.lanes(starts.len());
        self.each_run(parts, |offset, lines| {
            let pieces = V::into_pieces(&Vec::from_iter(lines.iter().map(|line| line.load(ty))));
            starts.iter().zip(pieces).for_each(|(start, piece)| start.offset(offset).store(piece));
        });
    }

    /// Visits runs of a few real numbers that cover a caller's matrix, with their offset in it and their lines here.
    fn each_run(self, parts: usize, visit: impl FnOnce(V<'b>, &[V<'b>])) {
        let (field, lanes, count) =
            (self.view.field, self.view.lanes(), self.sides[0] * self.sides[1] * parts);
        let (size, depth) =
            (field.scalar.bytes(), transposed_depth(field.scalar.bytes(), lanes).min(1 << count.ilog2()));
        let step = (lanes * field.bytes() / parts) as i64;
        each(self.index(0)..self.index(count), depth, |first| {
            let first = if count.is_multiple_of(depth) { first } else { first.min((count - depth) as i64) };
            let lines = (0..depth as i64).map(|at| self.view.start.offset(first * step).offset(at * step));
            visit(first * size as i64, &Vec::from_iter(lines));
        });
    }
}
