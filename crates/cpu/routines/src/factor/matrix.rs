//! Matrices in memory, the copies between them, and the subroutines that take them.

use std::array::from_fn;

use wootz_vir::{Cast, Machine, Operand, V};

use crate::factor::rows::{ROWS, WIDE_LINES};
use crate::number::{Field, Number};
use crate::sharing::each;

/// How far each lane of `line` lies past `column`, as integers as wide as the lanes.
pub fn lanes_past<'b>(line: Number<'b>, column: V<'b>) -> V<'b> {
    let integer = line.re.scalar().as_integer();
    column.builder().constant_lanes(integer, 0..line.re.lanes() as u64) - column.cast(Cast::Signed, integer)
}

/// A line made of one that holds before `column`, one that holds there, and one that holds after it.
pub fn spliced<'b>(column: V<'b>, [before, at, after]: [Number<'b>; 3]) -> Number<'b> {
    let past = lanes_past(after, column);
    after.only_if(past.gt(0), at.only_if(past.eq(0), before))
}

impl Field {
    /// The entries of a *line*: a cache line's worth, unless that leaves a part less than a register or a group of
    /// rows wider than a line. Arithmetic is on vectors of this size, however many registers that takes.
    pub fn lanes(self, machine: Machine) -> usize {
        ((machine.line_bytes / self.parts()).max(machine.vector_bytes) / self.scalar.bytes()).max(ROWS)
    }
}

/// Room in scratch for a *padded* matrix: its rows are whole lines, with any imaginary parts after the real ones.
#[derive(Clone, Copy, Debug)]
pub struct Room {
    field: Field,
    rows: usize,
    pitch: usize,
}

impl Room {
    pub fn new(field: Field, machine: Machine, [rows, columns]: [usize; 2]) -> Self {
        let (lanes, lines) = (field.lanes(machine), columns.div_ceil(field.lanes(machine)));
        // An odd number of lines spreads a column over all cache sets.
        let pitch = lanes * if lines > WIDE_LINES { lines | 1 } else { lines };
        Self { field, rows: rows.next_multiple_of(ROWS), pitch }
    }

    pub fn bytes(self) -> usize {
        (self.rows * self.pitch).saturating_mul(self.field.bytes())
    }

    pub fn view(self, start: V<'_>) -> MatrixView<'_> {
        let (field, size) = (self.field, self.field.scalar.bytes());
        let [row, column, imaginary] =
            [self.pitch * field.bytes(), size, self.pitch * size].map(|x| start.builder().index(x as i64));
        MatrixView {
            strides: [row, column],
            imaginary,
            is_padded: true,
            ..MatrixView::row_major(start, field, 1)
        }
    }
}

#[derive(Clone, Copy)]
pub struct MatrixView<'b> {
    pub start: V<'b>,
    /// The bytes from one row to the next, and from one column to the next.
    pub strides: [V<'b>; 2],
    /// The bytes from a real part to its imaginary one.
    imaginary: V<'b>,
    pub field: Field,
    pub is_padded: bool,
    is_conjugated: bool,
    takes_vectors: bool,
}

impl<'b> MatrixView<'b> {
    /// A matrix as a caller has it.
    pub fn row_major(start: V<'b>, field: Field, columns: usize) -> Self {
        let [row, column, imaginary] = [columns * field.bytes(), field.bytes(), field.scalar.bytes()]
            .map(|bytes| start.builder().index(bytes as i64));
        Self {
            start,
            strides: [row, column],
            imaginary,
            field,
            is_padded: false,
            is_conjugated: false,
            takes_vectors: true,
        }
    }

    /// The part below and to the right of an entry.
    pub fn at(self, row: impl Operand<'b>, column: impl Operand<'b>) -> Self {
        self.offset(self.strides[0] * row).offset(self.strides[1] * column)
    }

    pub fn offset(self, bytes: V<'b>) -> Self {
        Self { start: self.start.offset(bytes), ..self }
    }

    pub fn transposed(self) -> Self {
        Self { strides: [self.strides[1], self.strides[0]], ..self }
    }

    pub fn adjoint(self) -> Self {
        Self { is_conjugated: self.is_conjugated != self.field.is_complex, ..self.transposed() }
    }

    pub fn upside_down(self, rows: V<'b>) -> Self {
        Self { strides: [self.strides[0] * -1, self.strides[1]], ..self.at(rows - 1, 0) }
    }

    /// A square, read backwards along both axes. That makes an upper triangle a lower one.
    pub fn reversed(self, order: V<'b>) -> Self {
        self.upside_down(order).transposed().upside_down(order).transposed()
    }

    pub fn lanes(self) -> usize {
        self.field.lanes(self.start.builder().machine())
    }

    /// Whether the entries of a row are known to be neighbours, so that vectors can take several.
    fn is_dense(self) -> bool {
        let step = if self.is_padded { self.field.scalar.bytes() } else { self.field.bytes() };
        self.takes_vectors && self.strides[1].known_integer() == Some(step as i64)
    }

    fn is_interleaved(self, lanes: usize) -> bool {
        self.field.is_complex && !self.is_padded && lanes > 1
    }

    fn conjugated(self, x: Number<'b>) -> Number<'b> {
        if self.is_conjugated { x.conj() } else { x }
    }

    fn load_as_stored(self, lanes: usize) -> Number<'b> {
        let (start, scalar) = (self.start, self.field.scalar);
        if self.is_interleaved(lanes) {
            let pairs = start.load(scalar.lanes(2 * lanes));
            return Number::from_parts(
                &[0, 1].map(|part| pairs.shuffle(pairs, (part..2 * lanes).step_by(2))),
            );
        }
        let part = |start: V<'b>| start.load(scalar.lanes(lanes));
        Number { re: part(start), im: self.field.is_complex.then(|| part(start.offset(self.imaginary))) }
    }

    /// The first entries of the first row.
    pub fn load(self, lanes: usize) -> Number<'b> {
        self.conjugated(self.load_as_stored(lanes))
    }

    pub fn entry(self) -> Number<'b> {
        self.load(1)
    }

    pub fn line(self) -> Number<'b> {
        self.load(self.lanes())
    }

    /// The first entry in each lane of a line. A change of sign comes last, where a multiplication absorbs it.
    pub fn repeated(self) -> Number<'b> {
        self.conjugated(self.load_as_stored(1).splat(self.lanes()))
    }

    pub fn store(self, value: Number<'b>) {
        let (Number { re, im }, lanes) = (self.conjugated(value), value.re.lanes());
        match im {
            Some(im) if self.is_interleaved(lanes) => {
                self.start.store(re.shuffle(im, (0..2 * lanes).map(|at| at / 2 + at % 2 * lanes)));
            }
            Some(im) => {
                self.start.store(re);
                self.start.offset(self.imaginary).store(im);
            }
            None => self.start.store(re),
        }
    }

    /// Stores `new(place, row, column)` over each line of a padded matrix.
    pub fn change_lines(
        self,
        [rows, columns]: [V<'b>; 2],
        new: impl FnOnce(Self, V<'b>, V<'b>) -> Number<'b>,
    ) {
        let zero = rows.like(0);
        each(zero..rows, 1, |row| {
            each(zero..columns, self.lanes(), |column| {
                self.at(row, column).store(new(self.at(row, column), row, column));
            });
        });
    }

    /// Stores zeros. In a padded matrix they go on to the end of the line.
    pub fn clear(self, sides: [V<'b>; 2]) {
        let zeros = |lanes| self.field.constant(self.start.builder(), lanes, 0.0);
        if self.is_padded {
            return self.change_lines(sides, |_, _, _| zeros(self.lanes()));
        }
        subroutine("clear", [self], sides, |[x], sides| {
            x.cover(sides, true, &|lanes, _, _| x.field.constant(x.start.builder(), lanes, 0.0));
        });
    }

    pub fn copy_from(self, source: Self, sides: [V<'b>; 2]) {
        fn copy<'c>([target, source]: [MatrixView<'c>; 2], sides: [V<'c>; 2]) {
            target.cover(sides, source.is_dense(), &|lanes, row, column| source.at(row, column).load(lanes));
        }
        match sides[1].known_integer() {
            Some(_) => copy([self, source], sides),
            None => subroutine("copy", [self, source], sides, copy),
        }
    }

    /// Stores `value(lanes, row, column)` over exactly these sides. A row's last vector moves back to end with it.
    fn cover(
        self,
        [rows, columns]: [V<'b>; 2],
        takes_vectors: bool,
        value: &dyn Fn(usize, V<'b>, V<'b>) -> Number<'b>,
    ) {
        let (b, widest) = (rows.builder(), if takes_vectors && self.is_dense() { self.lanes() } else { 1 });
        let by = |lanes: usize| {
            each(b.index(0)..rows, 1, |row| {
                each(b.index(0)..columns, lanes, |column| {
                    let column = if lanes > 1 { column.min(columns - lanes as i64) } else { column };
                    self.at(row, column).store(value(lanes, row, column));
                });
            });
        };
        if let Some(columns) = columns.known_integer() {
            return by(widest.min(columns as usize));
        }
        let mut widths = vec![widest, widest.min(2 * ROWS), widest.min(ROWS), 1];
        widths.dedup();
        widths.into_iter().fold(b.index(i64::MAX), |wider, lanes| {
            b.when(columns.ge(lanes as i64) & columns.lt(wider), || by(lanes));
            b.index(lanes as i64)
        });
    }

    /// Copies into a padded matrix, whose rows go on with zeros to the end of the line.
    pub fn fill_from(self, source: Self, [rows, columns]: [V<'b>; 2]) {
        let rest = columns & (self.lanes() as i64 - 1);
        rows.builder().when(rest.gt(0), || self.at(0, columns - rest).clear([rows, rows.like(1)]));
        self.copy_from(source, [rows, columns]);
    }

    /// The same view, for code that reads only single entries. One subroutine then serves all strides.
    pub fn by_entries(self) -> Self {
        Self { takes_vectors: false, ..self }
    }
}

/// Calls the subroutine `name`, which `body` defines on first use for each kind of matrices.
pub fn subroutine<'b, const M: usize, const N: usize>(
    name: &str,
    matrices: [MatrixView<'b>; M],
    indices: [V<'b>; N],
    body: impl for<'c> FnOnce([MatrixView<'c>; M], [V<'c>; N]),
) {
    let (b, field) = (matrices[0].start.builder(), matrices[0].field);
    let steps = matrices.map(|x| x.strides[1].known_integer().filter(|_| x.is_dense()));
    let (mut name, mut arguments) = (format!("{name}_{}", field.name()), Vec::new());
    for (x, step) in matrices.iter().zip(steps) {
        name += step.map_or("_strided", |_| if x.is_padded { "_padded" } else { "_dense" });
        name += if x.is_conjugated { "_conj" } else { "" };
        let varying = [(x.strides[1], step.is_none()), (x.imaginary, field.is_complex)];
        arguments.extend([x.start, x.strides[0]]);
        arguments.extend(varying.into_iter().filter_map(|(value, varies)| varies.then_some(value)));
    }
    arguments.extend(indices);
    let types = Vec::from_iter(arguments.iter().map(|argument| argument.ty()));
    let function = b.module().shared(&name, &types, |b, parameters| {
        let mut parameters = parameters.iter().copied();
        let mut next = || parameters.next().expect("each argument has a parameter");
        let views = from_fn(|at| MatrixView {
            start: next(),
            strides: [next(), steps[at].map_or_else(&mut next, |step| b.index(step))],
            imaginary: if field.is_complex { next() } else { b.index(0) },
            field,
            is_padded: matrices[at].is_padded,
            is_conjugated: matrices[at].is_conjugated,
            takes_vectors: true,
        });
        body(views, from_fn(|_| next()));
        Vec::new()
    });
    b.call(function, &arguments);
}
