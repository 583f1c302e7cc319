//! `A = Q R`, and products with `Q`, by panels of reflections that are applied at once.
//!
//! With `V` a panel's vectors and `D` their `τ`s, taking them in turn subtracts `V Y` from `C`, where
//! `(I + G) Y = D Vᴴ C` and `G` is one strict triangle of `D Vᴴ V`. `Y` holds the *weights*.

use wootz_vir::{Machine, V};

use crate::factor::matrix::{MatrixView, Room, spliced};
use crate::factor::reflection::{BLOCK_ROWS, factor_panel};
use crate::factor::rows::{self, Triangle};
use crate::number::Field;
use crate::sharing::each;

/// What a matrix is multiplied by.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Multiplier {
    /// `Q`, which takes the reflections from the last on.
    Plain,
    Adjoint,
    /// As `Plain`, but the matrix is the identity, so a reflection changes no column before its own.
    WithIdentity,
}

/// Makes `V` of so many rows of a padded copy of a panel, the first of which is row `top`.
pub fn unpack<'b>(vectors: MatrixView<'b>, top: V<'b>, [rows, count]: [V<'b>; 2]) {
    let [zero, one] = [0.0, 1.0].map(|value| vectors.field.constant(top.builder(), vectors.lanes(), value));
    vectors.change_lines([rows, count], |place, row, column| {
        spliced(top + row - column, [place.line(), one, zero])
    });
}

/// The factors of `Vᴴ C` over so many rows, from the last up. A vector's greatest entry is its first, and a sum that
/// began with it would round every small term after it.
pub fn projection<'b>(factors: [MatrixView<'b>; 2], rows: V<'b>) -> [MatrixView<'b>; 2] {
    let [v, c] = factors.map(|matrix| matrix.upside_down(rows));
    [v.adjoint(), c]
}

/// Takes `-Vᴴ C` to the weights, given `-Vᴴ V`, which it spoils.
pub fn weigh<'b>([weights, gram, taus]: [MatrixView<'b>; 3], [count, columns]: [V<'b>; 2], adjoint: bool) {
    let taus = if adjoint { taus.adjoint().transposed() } else { taus };
    for (matrix, columns) in [(weights, columns), (gram, count)] {
        matrix.change_lines([count, columns], |place, row, _| place.line() * -taus.at(row, 0).repeated());
    }
    Triangle { matrix: gram, is_lower: adjoint, unit_diagonal: true }.solve(weights, [count, columns]);
}

/// The room for applying a panel that is one line wide to a padded matrix.
#[derive(Clone, Copy, Debug)]
pub struct Reflections {
    vectors: Room,
    weights: Room,
    gram: Room,
}

impl Reflections {
    pub fn new(field: Field, machine: Machine, [rows, columns]: [usize; 2]) -> Self {
        let (room, width) = (|sides| Room::new(field, machine, sides), field.lanes(machine));
        Self { vectors: room([rows, width]), weights: room([width, columns]), gram: room([width; 2]) }
    }

    pub fn bytes(self) -> usize {
        self.vectors.bytes() + self.weights.bytes() + self.gram.bytes()
    }

    /// Reflects `c` by the first `count` reflections of `packed`, whose `τ`s are the column `taus`.
    fn apply<'b>(
        self,
        space: V<'b>,
        [c, packed, taus]: [MatrixView<'b>; 3],
        [height, count, columns]: [V<'b>; 3],
        adjoint: bool,
    ) {
        let (weights, zero) = (self.weights.view(space), height.like(0));
        let gram = self.gram.view(space.offset(self.weights.bytes() as i64));
        let vectors = self.vectors.view(gram.start.offset(self.gram.bytes() as i64));
        vectors.fill_from(packed, [height, count]);
        unpack(vectors, zero, [count; 2]);
        weights.clear([count, columns]);
        gram.clear([count; 2]);
        each(zero..height, BLOCK_ROWS, |top| {
            let (depth, v) = ((height - top).min(BLOCK_ROWS as i64), vectors.at(top, 0));
            rows::subtract(weights, projection([v, c.at(top, 0)], depth), [count, depth, columns]);
            rows::subtract(gram, projection([v, v], depth), [count, depth, count]);
        });
        weigh([weights, gram, taus], [count, columns], adjoint);
        rows::subtract(c, [vectors, weights], [height, count, columns]);
    }

    /// Factors a padded matrix in place. `space` is not used if that is only one line wide.
    pub fn factor<'b>(self, space: V<'b>, [a, taus]: [MatrixView<'b>; 2], [rows, columns]: [V<'b>; 2]) {
        let (b, width, steps) = (rows.builder(), a.lanes(), rows.min(columns));
        each(b.index(0)..steps, width, |first| {
            let (end, corner, taus) = (first + width as i64, a.at(first, first), taus.at(first, 0));
            let (height, count) = (rows - first, end.min(steps) - first);
            factor_panel(corner, [height, count], taus);
            b.when(end.lt(columns), || {
                self.apply(space, [a.at(first, end), corner, taus], [height, count, columns - end], true);
            });
        });
    }

    /// Multiplies the padded matrix `c` in place by the first `steps` reflections of `packed`.
    pub fn multiply<'b>(
        self,
        space: V<'b>,
        [c, packed, taus]: [MatrixView<'b>; 3],
        [rows, steps, columns]: [V<'b>; 3],
        multiplier: Multiplier,
    ) {
        let (zero, width, adjoint) = (rows.like(0), c.lanes() as i64, multiplier == Multiplier::Adjoint);
        each(zero..steps, c.lanes(), |done| {
            let first = if adjoint { done } else { ((steps - 1) & -width) - done };
            let left = if multiplier == Multiplier::WithIdentity { first } else { zero };
            let matrices = [c.at(first, left), packed.at(first, first), taus.at(first, 0)];
            self.apply(space, matrices, [rows - first, (steps - first).min(width), columns - left], adjoint);
        });
    }
}
