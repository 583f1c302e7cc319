//! The diagonals and bands of matrices.

use wootz_ir::{ElementType, Op, SliceAxis, Tensor, element_count, index_type, spliced};

use super::operands::scalar;
use super::shapes::integers;
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, one};

pub(super) const OPS: &[OpRow] = &[
    one("Diag(diagonal) -> output", |cx| {
        let (x, size) = (cx.input(0), cx.input(0).ty().count());
        ensure!(x.rank() > 0, "the diagonal must not be a scalar");
        let matrix = Band::main(size, size).write(x.scalar_like(0.0).splat(&[size, size]), x.flatten())?;
        Ok(matrix.reshape(&x.dims().repeat(2)))
    }),
    one("DiagPart(input) -> diagonal", |cx| {
        let dims = cx.input(0).dims();
        let (rows, columns) = dims.split_at(dims.len() / 2);
        ensure!(rows == columns && !rows.is_empty(), "the two halves of shape {dims:?} are not one shape");
        Ok(diagonal_of(cx.input(0).reshape(&[element_count(rows); 2]))?.reshape(rows))
    }),
    one("MatrixDiag(diagonal) -> output", |cx| {
        let x = cx.input(0);
        let size = x.dims().last().copied().ok_or_else(|| invalid!("the diagonal must not be a scalar"))?;
        Band::main(size, size)
            .write(x.scalar_like(0.0).splat(&spliced(&x.dims(), x.rank()..x.rank(), &[size])), x)
    }),
    one("MatrixDiagV2(diagonal, const k, const num_rows, const num_cols, padding_value) -> output", |cx| {
        matrix_diag(cx, "LEFT_LEFT")
    }),
    one(
        "MatrixDiagV3(diagonal, const k, const num_rows, const num_cols, padding_value; align='RIGHT_LEFT') -> output",
        |cx| matrix_diag(cx, cx.attr("align")?),
    ),
    one("MatrixDiagPart(input) -> diagonal", |cx| diagonal_of(cx.input(0))),
    one("MatrixDiagPartV2(input, const k, padding_value) -> diagonal", |cx| diag_part(cx, "LEFT_LEFT")),
    one("MatrixDiagPartV3(input, const k, padding_value; align='RIGHT_LEFT') -> diagonal", |cx| {
        diag_part(cx, cx.attr("align")?)
    }),
    one("MatrixSetDiag(input, diagonal) -> output", |cx| {
        let [rows, columns] = sides(cx.input(0))?;
        Band::main(rows, columns).write(cx.input(0), cx.input(1))
    }),
    one("MatrixSetDiagV2(input, diagonal, const k) -> output", |cx| set_diag(cx, "LEFT_LEFT")),
    one("MatrixSetDiagV3(input, diagonal, const k; align='RIGHT_LEFT') -> output", |cx| {
        set_diag(cx, cx.attr("align")?)
    }),
    one("MatrixBandPart(input, num_lower, num_upper) -> band", band_part),
];

/// The numbers of rows and columns of a batch of matrices.
pub(super) fn sides(x: Tensor) -> Result<[usize; 2]> {
    x.dims().last_chunk().copied().ok_or_else(|| invalid!("expected matrices, but found a {}", x.ty()))
}

/// For each entry of a batch of matrices, the number of its diagonal: its column less its row.
pub(super) fn diagonal_numbers(x: Tensor<'_>) -> Result<Tensor<'_>> {
    let element = index_type(sides(x)?.iter().sum());
    let along = |axis| x.builder().iota(element, &x.dims(), axis);
    Ok(along(x.rank() - 1) - along(x.rank() - 2))
}

pub(super) fn diagonal_of(x: Tensor<'_>) -> Result<Tensor<'_>> {
    let [rows, columns] = sides(x)?;
    Ok(Band::main(rows, columns).read(x, x.scalar_like(0.0)))
}

/// Some neighbouring diagonals of matrices, and how they are packed: the highest first, each in a row as
/// long as the longest. A single diagonal has no axis for the rows.
pub(super) struct Band {
    rows: i64,
    columns: i64,
    lowest: i64,
    highest: i64,
    /// Whether the shorter diagonals above and below the main one are packed to the right.
    to_right: [bool; 2],
}

impl Band {
    fn main(rows: usize, columns: usize) -> Self {
        Self { rows: rows as i64, columns: columns as i64, lowest: 0, highest: 0, to_right: [false; 2] }
    }

    pub(super) fn new([rows, columns]: [usize; 2], [lowest, highest]: [i64; 2], align: &str) -> Result<Self> {
        let to_right = match align {
            "LEFT_LEFT" => [false, false],
            "LEFT_RIGHT" => [false, true],
            "RIGHT_LEFT" => [true, false],
            "RIGHT_RIGHT" => [true, true],
            _ => return Err(invalid!("there is no alignment '{align}'")),
        };
        let band = Self { lowest, highest, to_right, ..Self::main(rows, columns) };
        for number in [lowest, highest] {
            let exists = number == 0 || (-band.rows < number && number < band.columns);
            ensure!(exists, "a {rows} by {columns} matrix has no diagonal {number}");
        }
        Ok(band)
    }

    fn length(&self, number: i64) -> i64 {
        (self.rows + number.min(0)).min(self.columns - number.max(0))
    }

    fn width(&self) -> i64 {
        self.length(0.clamp(self.lowest, self.highest))
    }

    /// Where a diagonal starts in its row.
    fn indent(&self, number: i64) -> i64 {
        if self.to_right[usize::from(number < 0)] { self.width() - self.length(number) } else { 0 }
    }

    fn numbers(&self) -> impl Iterator<Item = i64> {
        (self.lowest..=self.highest).rev()
    }

    fn read<'b>(&self, x: Tensor<'b>, padding: Tensor<'b>) -> Tensor<'b> {
        let axis = x.rank().saturating_sub(2);
        let flat = x.regroup(axis..axis + 2, &[(self.rows * self.columns) as usize]);
        let row = |number: i64| {
            // A diagonal is a strided slice of the flattened matrix.
            let (length, indent, stride) = (self.length(number), self.indent(number), self.columns + 1);
            let start = if length == 0 { 0 } else { number.max(0) - number.min(0) * self.columns };
            let limit = start + ((length - 1) * stride + 1).max(0);
            let whole = x.dims().into_iter().take(axis).map(|limit| SliceAxis { start: 0, limit, stride: 1 });
            let last = SliceAxis { start: start as usize, limit: limit as usize, stride: stride as usize };
            let diagonal = flat.apply(Op::Slice(whole.chain([last]).collect()));
            diagonal.pad_axis(padding, axis, indent, self.width() - length - indent)
        };
        match self.numbers().map(row).collect::<Vec<_>>()[..] {
            [single] => single,
            ref rows => Tensor::stack(rows, axis),
        }
    }

    /// `x`, with the packed diagonals in the band.
    pub(super) fn write<'b>(&self, x: Tensor<'b>, packed: Tensor<'b>) -> Result<Tensor<'b>> {
        let numbers = diagonal_numbers(x)?;
        let (builder, dims, axis) = (x.builder(), x.dims(), x.rank() - 2);
        let shape = [(self.highest - self.lowest + 1) as usize, self.width() as usize];
        let expected =
            x.ty().with_dims(&spliced(&dims, axis..axis + 2, &shape[usize::from(shape[0] == 1)..]));
        ensure!(packed.ty() == expected, "the diagonals must be a {expected}, but are a {}", packed.ty());

        let spread = if shape[0] == 1 {
            // Each column has at most one entry of the diagonal.
            let before = self.highest.max(0);
            let by_column =
                packed.pad_axis(x.scalar_like(0.0), axis, before, self.columns - before - self.width());
            by_column.broadcast(&dims, &(0..axis).chain([axis + 1]).collect::<Vec<_>>())
        } else {
            let element = index_type(element_count(&shape) + dims[axis] + dims[axis + 1]);
            let [row, column] = [0, 1].map(|side| builder.iota(element, &dims[axis..], side));
            let starts =
                self.numbers().map(|number| (self.highest - number) * self.width() + self.indent(number));
            let starts =
                integers(builder, element, &shape[..1], starts)?.take(0, row - column + self.highest);
            packed.regroup(axis..axis + 2, &[element_count(&shape)]).take(axis, starts + row.min(column))
        };
        Ok((numbers.ge(self.lowest) & numbers.le(self.highest)).select(spread, x))
    }
}

/// The lowest and the highest diagonal that an input names.
fn extent(cx: Context, index: usize) -> Result<[i64; 2]> {
    match cx.integers(index)?[..] {
        [single] => Ok([single; 2]),
        [lowest, highest] if lowest <= highest => Ok([lowest, highest]),
        ref k => Err(invalid!("k must be one diagonal, or two in ascending order, but is {k:?}")),
    }
}

fn matrix_diag<'b>(cx: Context<'b>, align: &str) -> Result<Tensor<'b>> {
    let (packed, [lowest, highest]) = (cx.input(0), extent(cx, 1)?);
    let batch = packed.rank().checked_sub(if lowest == highest { 1 } else { 2 });
    let batch =
        batch.ok_or_else(|| invalid!("a {} does not hold diagonals {lowest} to {highest}", packed.ty()))?;
    let width = packed.dims()[packed.rank() - 1] as i64;
    let least = [width.saturating_sub(highest.min(0)), width.saturating_add(lowest.max(0))];
    let given = match [cx.integer(2)?, cx.integer(3)?] {
        [-1, -1] => [least[0].max(least[1]); 2],
        [-1, columns] => [least[0], columns],
        [rows, -1] => [rows, least[1]],
        both => both,
    };
    let fits = given[0] >= least[0] && given[1] >= least[1] && (given[0] == least[0] || given[1] == least[1]);
    ensure!(fits, "diagonals {lowest} to {highest} of length {width} do not fit a matrix of shape {given:?}");
    let sides = given.map(|side| side as usize);
    let background = scalar(cx.input(4), "padding_value")?.splat(&[&packed.dims()[..batch], &sides].concat());
    cx.builder().status()?;
    Band::new(sides, [lowest, highest], align)?.write(background, packed)
}

fn diag_part<'b>(cx: Context<'b>, align: &str) -> Result<Tensor<'b>> {
    let band = Band::new(sides(cx.input(0))?, extent(cx, 1)?, align)?;
    Ok(band.read(cx.input(0), scalar(cx.input(2), "padding_value")?))
}

fn set_diag<'b>(cx: Context<'b>, align: &str) -> Result<Tensor<'b>> {
    Band::new(sides(cx.input(0))?, extent(cx, 2)?, align)?.write(cx.input(0), cx.input(1))
}

fn band_part(cx: Context<'_>) -> Result<Tensor<'_>> {
    let (x, numbers) = (cx.input(0), diagonal_numbers(cx.input(0))?);
    let [rows, columns] = sides(x)?;
    // A negative number of diagonals stands for all of them.
    let reach = |index: usize, name: &str, side: usize| {
        let given = scalar(cx.input(index), name)?.convert(ElementType::I64);
        cx.check(given.le(side as i64), &format!("{name} is greater than {side}"))?;
        Result::<_>::Ok(given.unless(given.lt(0), side as i64).convert(numbers.element()))
    };
    let (below, above) = (reach(1, "num_lower", rows)?, reach(2, "num_upper", columns)?);
    Ok((numbers.ge(-below) & numbers.le(above)).select(x, 0))
}
