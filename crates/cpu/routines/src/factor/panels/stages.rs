//! What each stage does with one item.

use std::ops::Range;

use wootz_ir::Transposition;
use wootz_vir::V;

use super::launch::Span;
use super::{ByPanels, Stage};
use crate::factor::householder::{Multiplier, projection, unpack, weigh};
use crate::factor::matrix::MatrixView;
use crate::factor::reflection::{KEPT_ROWS, Reflection, first_sums, store_sums, total_sums};
use crate::factor::rows::{Triangle, subtract, subtract_large};
use crate::factor::{FactorOp, Member, cholesky, lu, write_identity};
use crate::sharing::each;

pub struct Item<'a, 'b> {
    pub plan: &'a ByPanels,
    pub(super) member: Member<'a, 'b>,
    /// The panel's first step, and how many it has.
    pub first: V<'b>,
    pub count: V<'b>,
    pub rows: Span<'b>,
    pub columns: Span<'b>,
    /// The member's own.
    pub scratch: V<'b>,
    pub workspace: V<'b>,
}

impl<'b> Item<'_, 'b> {
    pub(super) fn emit(&self, stage: Stage) {
        match stage {
            Stage::Start => self.start(),
            Stage::Factor => self.factor(),
            Stage::Gather => self.gather(),
            Stage::Begin => self.begin(),
            Stage::Sweep => self.sweep(),
            Stage::Scatter => self.scatter(),
            Stage::Solve => self.solve(),
            Stage::Swap => self.swap(),
            Stage::Unpack => self.unpack(),
            Stage::Project => self.project(),
            Stage::Weigh => self.weigh(),
            Stage::Update => self.update(),
        }
    }

    fn op(&self) -> FactorOp {
        self.plan.problem.op
    }

    fn sides(&self) -> [V<'b>; 2] {
        [self.rows.length, self.columns.length]
    }

    /// The item's part of the result. A lower Cholesky factor is seen as the upper one.
    fn own(&self) -> MatrixView<'b> {
        let result = self.member.result();
        let seen = if self.op() == (FactorOp::Cholesky { lower: true }) { result.adjoint() } else { result };
        seen.at(self.rows.start, self.columns.start)
    }

    /// The padded panel, from a row of the matrix on.
    fn panel(&self, row: V<'b>) -> MatrixView<'b> {
        self.plan.panel_room().view(self.scratch).at(row - self.first, 0)
    }

    /// That of some columns. Only the parts of a sum have any but the first.
    fn block(&self, piece: Span<'b>, part: V<'b>) -> MatrixView<'b> {
        let (room, start) = (self.plan.block_room(), self.scratch.offset(self.plan.scratch_ends()[0] as i64));
        let (number, within) = (
            piece.offset.div_unsigned(self.plan.piece as i64),
            piece.offset.rem_unsigned(self.plan.piece as i64),
        );
        room.view(start.offset((part * piece.pieces + number) * room.bytes() as i64)).at(0, within)
    }

    fn own_block(&self) -> MatrixView<'b> {
        self.block(self.columns, self.first.like(0))
    }

    fn gram(&self, part: V<'b>) -> MatrixView<'b> {
        let room = self.plan.gram_room();
        room.view(self.scratch.offset(part * room.bytes() as i64 + self.plan.scratch_ends()[1] as i64))
    }

    fn private(&self) -> MatrixView<'b> {
        self.plan.workspace_room().view(self.workspace)
    }

    fn start(&self) {
        let (Span { start: top, length: rows, .. }, b) = (self.rows, self.first.builder());
        let (result, given) = (self.member.result().at(top, 0), self.member.given().at(top, 0));
        let [zero, order] = [0, self.plan.problem.columns].map(|column| b.index(column as i64));
        match self.op() {
            FactorOp::Multiply { multiplier: Multiplier::WithIdentity, .. } => {
                write_identity(self.member.result(), top, self.sides());
            }
            // The rows are a panel's, whose own square is cleared when it is factored.
            FactorOp::Cholesky { lower } => {
                let edge = if lower { top + rows } else { top };
                let [kept, cleared] =
                    if lower { [zero..edge, edge..order] } else { [edge..order, zero..edge] };
                result.at(0, kept.start).copy_from(given.at(0, kept.start), [rows, kept.end - kept.start]);
                result.at(0, cleared.start).clear([rows, cleared.end - cleared.start]);
            }
            // Whole rows follow one another.
            _ => result.copy_from(given, [b.index(1), rows * order]),
        }
    }

    fn factor(&self) {
        let (panel, sides) = (self.panel(self.first), self.sides());
        panel.fill_from(self.own(), sides);
        match self.op() {
            FactorOp::Lu => lu::factor(panel, sides, self.member.pivots(self.first)),
            FactorOp::Qr => {
                let space = self.scratch.offset(self.plan.scratch_ends()[2] as i64);
                self.plan.reflections().factor(space, [panel, self.member.taus().at(self.first, 0)], sides);
            }
            _ => cholesky::factor(panel, self.count),
        }
        self.own().copy_from(panel, sides);
        if self.op() == FactorOp::Qr {
            unpack(panel, self.first.like(0), [self.count; 2]);
        }
    }

    /// The reflection that is under way, and the sums of the first part.
    fn kept(&self) -> [MatrixView<'b>; 2] {
        let kept = self.plan.sweep_room().view(self.scratch.offset(self.plan.scratch_ends()[2] as i64));
        [kept, kept.at(KEPT_ROWS as i64, 0)]
    }

    /// Keeps what `sums` makes of the item's rows of the panel.
    fn sum_part(&self, sums: impl FnOnce(MatrixView<'b>, Range<V<'b>>) -> Vec<V<'b>>) {
        let Span { offset, length, number, .. } = self.rows;
        let place = self.kept()[1].at(number * KEPT_ROWS as i64, 0);
        store_sums(place, &sums(self.panel(self.first), offset..offset + length));
    }

    fn gather(&self) {
        self.panel(self.rows.start).fill_from(self.own(), self.sides());
        self.sum_part(first_sums);
    }

    fn begin(&self) {
        let ([kept, sums], taus) = (self.kept(), self.member.taus().at(self.first, 0));
        let [step, height] =
            [self.columns.start, self.first.like(self.plan.problem.rows as i64)].map(|at| at - self.first);
        Reflection::begin(self.panel(self.first), [step, height], &total_sums(sums, self.rows.pieces), taus)
            .store(kept);
    }

    fn sweep(&self) {
        let reflection = Reflection::load(self.kept()[0], self.columns.start - self.first);
        self.sum_part(|panel, rows| reflection.sweep(panel, rows));
    }

    fn scatter(&self) {
        let (panel, zero) = (self.panel(self.rows.start), self.first.like(0));
        self.own().copy_from(panel, self.sides());
        zero.builder().when(self.rows.number.eq(0), || unpack(panel, zero, [self.count; 2]));
    }

    fn swap(&self) {
        self.member.pivots(self.first).swap_rows(self.own(), self.sides());
    }

    fn solve(&self) {
        let (panel, block) = (self.panel(self.first), self.own_block());
        let triangle = match self.op() {
            FactorOp::Solve(options) => {
                let whole = self.member.triangle(options);
                Triangle { matrix: whole.matrix.at(self.first, self.first), ..whole }
            }
            FactorOp::Lu => {
                self.swap();
                Triangle { matrix: panel, is_lower: true, unit_diagonal: true }
            }
            _ => Triangle { matrix: panel.adjoint(), is_lower: true, unit_diagonal: false },
        };
        block.fill_from(self.own(), self.sides());
        triangle.solve(block, self.sides());
        self.own().copy_from(block, self.sides());
    }

    fn unpack(&self) {
        let FactorOp::Multiply { packed_columns, .. } = self.op() else {
            unreachable!("only it is given any")
        };
        let (packed, top) =
            (self.member.matrix(0, [self.plan.problem.rows, packed_columns]), self.rows.start);
        self.panel(top).fill_from(packed.at(top, self.first), self.sides());
        let in_triangle = (self.first + self.count - top).min(self.rows.length);
        top.builder()
            .when(in_triangle.gt(0), || unpack(self.panel(top), top - self.first, [in_triangle, self.count]));
    }

    fn project(&self) {
        let (b, count, [rows, columns]) = (self.first.builder(), self.count, self.sides());
        let (sums, gram) = (self.block(self.columns, self.rows.number), self.gram(self.rows.number));
        let has_gram = self.columns.number.eq(0);
        // A narrow panel reads too few times to repay a padded copy, where whole lines need none.
        let is_direct = self.plan.width <= self.plan.quantum && !sums.field.is_complex;
        let direct = if is_direct { columns & -(sums.lanes() as i64) } else { b.index(0) };
        sums.clear([count, columns]);
        b.when(has_gram, || gram.clear([count; 2]));
        each(b.index(0)..rows, self.plan.piece, |top| {
            let (depth, v) = ((rows - top).min(self.plan.piece as i64), self.panel(self.rows.start + top));
            let c = self.own().at(top, 0);
            let project = |sums, c, columns| {
                self.subtract_from_sums(sums, projection([v, c], depth), [count, depth, columns]);
            };
            b.when(direct.gt(0), || project(sums, c, direct));
            b.when(direct.lt(columns), || {
                self.private().fill_from(c.at(0, direct), [depth, columns - direct]);
                project(sums.at(0, direct), self.private(), columns - direct);
            });
            b.when(has_gram, || project(gram, v, count));
        });
    }

    /// By the tile that leaves no row of a panel's sums over.
    fn subtract_from_sums(&self, sums: MatrixView<'b>, factors: [MatrixView<'b>; 2], sizes: [V<'b>; 3]) {
        match self.plan.width.is_multiple_of(self.plan.quantum) {
            true => subtract_large(sums, factors, sizes),
            false => subtract(sums, factors, sizes),
        }
    }

    fn weigh(&self) {
        let (b, count, columns) = (self.first.builder(), self.count, self.columns.length);
        let (weights, gram) = (self.own_block(), self.private());
        gram.fill_from(self.gram(b.index(0)), [count; 2]);
        b.when(self.rows.pieces.gt(1), || {
            each(b.index(1)..self.rows.pieces, 1, |part| {
                for (total, sums, columns) in
                    [(weights, self.block(self.columns, part), columns), (gram, self.gram(part), count)]
                {
                    total.change_lines([count, columns], |place, i, j| place.line() + sums.at(i, j).line());
                }
            });
        });
        let adjoint =
            matches!(self.op(), FactorOp::Qr | FactorOp::Multiply { multiplier: Multiplier::Adjoint, .. });
        weigh([weights, gram, self.member.taus().at(self.first, 0)], [count, columns], adjoint);
    }

    fn update(&self) {
        let (top, [rows, columns]) = (self.rows.start, self.sides());
        let left = match self.op() {
            FactorOp::Cholesky { lower } => return self.update_triangle(lower),
            FactorOp::Solve(options) => {
                let a = self.member.triangle(options).matrix.at(top, self.first);
                if options.transposition == Transposition::None {
                    a
                } else {
                    // The rows that a tile would go down may all share a set of the cache.
                    self.private().copy_from(a.transposed(), [self.count, rows]);
                    self.private().transposed()
                }
            }
            _ => self.panel(top),
        };
        subtract_large(self.own(), [left, self.own_block()], [rows, self.count, columns]);
    }

    /// The update is Hermitian, so either triangle takes it as it lies. It spills over the diagonal only within squares
    /// that later panels clear.
    fn update_triangle(&self, lower: bool) {
        let [down, across] = if lower { [self.columns, self.rows] } else { [self.rows, self.columns] };
        let (zero, quantum) = (self.first.like(0), self.plan.quantum);
        let (piece, is_diagonal) =
            (self.member.result().at(down.start, across.start), down.number.eq(across.number));
        each(zero..down.length, quantum, |top| {
            let rows = (down.length - top).min(quantum as i64);
            let (left, end) = match lower {
                true => (zero, is_diagonal.select(top + rows, across.length)),
                false => (is_diagonal.select(top, zero), across.length),
            };
            let factors = [self.block(down, zero).at(0, top).adjoint(), self.block(across, zero).at(0, left)];
            subtract_large(piece.at(top, left), factors, [rows, self.count, end - left]);
        });
    }
}
