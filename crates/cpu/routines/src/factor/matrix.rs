//! Matrices in memory, and copies between a caller's and the one in scratch.

use std::ops::Range;

use wootz_vir::{Cast, Operand, Scalar, Ty, V};

use crate::factor::rows::ROWS;
use crate::sharing::each;

/// 0, 1, 2 and so on, as integers as wide as the lanes of `vector`.
pub fn lane_numbers(vector: V<'_>) -> V<'_> {
    vector.builder().constant_lanes(vector.scalar().as_integer(), 0..vector.lanes() as u64)
}

/// An index, in the type of [`lane_numbers`].
pub fn as_lane<'b>(index: V<'b>, vector: V<'b>) -> V<'b> {
    index.cast(Cast::Signed, vector.scalar().as_integer())
}

/// How much of a matrix is copied.
#[derive(Clone, Copy)]
pub struct Extent<'b> {
    pub rows: usize,
    pub columns: V<'b>,
    /// A bound below `columns` that is known now.
    pub least_columns: usize,
}

#[derive(Clone, Copy)]
pub struct MatrixView<'b> {
    pub start: V<'b>,
    /// The bytes from one row to the next, and from one column to the next.
    pub strides: [V<'b>; 2],
    pub scalar: Scalar,
}

impl<'b> MatrixView<'b> {
    pub fn row_major(start: V<'b>, scalar: Scalar, pitch: usize) -> Self {
        let strides = [pitch, 1].map(|elements| start.builder().index((elements * scalar.bytes()) as i64));
        Self { start, strides, scalar }
    }

    /// The part below and to the right of an entry.
    pub fn at(self, row: impl Operand<'b>, column: impl Operand<'b>) -> Self {
        Self { start: self.start.offset(self.strides[0] * row).offset(self.strides[1] * column), ..self }
    }

    pub fn transposed(self) -> Self {
        Self { strides: [self.strides[1], self.strides[0]], ..self }
    }

    pub fn upside_down(self, rows: usize) -> Self {
        Self { strides: [self.strides[0] * -1, self.strides[1]], ..self.at(rows as i64 - 1, 0) }
    }

    /// A square, read backwards along both axes. That makes an upper triangle a lower one.
    pub fn reversed(self, order: usize) -> Self {
        self.upside_down(order).transposed().upside_down(order).transposed()
    }

    /// The first entry.
    pub fn entry(self) -> V<'b> {
        self.start.load(self.scalar)
    }

    /// The elements of a cache line. Arithmetic is on vectors of this size, however many registers that takes.
    pub fn lanes(self) -> usize {
        self.start.builder().machine().line_bytes / self.scalar.bytes()
    }

    pub fn line_type(self) -> Ty {
        self.scalar.lanes(self.lanes())
    }

    /// The first entries of the first row.
    pub fn line(self) -> V<'b> {
        self.start.load(self.line_type())
    }

    pub fn store(self, value: V<'b>) {
        self.start.store(value);
    }

    /// Copies through `change(vector, row, first column)`.
    pub fn copy_from(
        self,
        source: Self,
        Extent { rows, columns, least_columns }: Extent<'b>,
        change: impl FnOnce(V<'b>, V<'b>, V<'b>) -> V<'b>,
    ) {
        let (b, width) = (self.start.builder(), self.lanes().min(least_columns));
        each(b.index(0)..b.index(rows as i64), 1, |row| {
            each(b.index(0)..columns, width, |column| {
                let column = column.min(columns - width as i64);
                let vector = source.at(row, column).start.load(self.scalar.lanes(width));
                self.at(row, column).store(change(vector, row, column));
            });
        });
    }

    /// Fills whole lines with zeros.
    pub fn clear(self, rows: Range<V<'b>>, columns: V<'b>) {
        let b = self.start.builder();
        each(rows, 1, |row| {
            each(b.index(0)..columns, self.lanes(), |column| {
                self.at(row, column).store(b.float(self.line_type(), 0.0));
            });
        });
    }

    /// Copies into scratch, and pads with zeros to whole lines and whole groups of rows.
    pub fn fill_from(self, source: Self, extent @ Extent { rows, columns, .. }: Extent<'b>) {
        let (b, lanes) = (self.start.builder(), self.lanes());
        let zeros = b.float(self.line_type(), 0.0);
        let last_line = (columns - 1) & -(lanes as i64);
        each(b.index(0)..b.index(rows as i64), 1, |row| self.at(row, last_line).store(zeros));
        if !rows.is_multiple_of(ROWS) {
            self.clear(b.index(rows as i64)..b.index(rows.next_multiple_of(ROWS) as i64), columns);
        }
        self.copy_from(source, extent, |x, _, _| x);
    }
}
