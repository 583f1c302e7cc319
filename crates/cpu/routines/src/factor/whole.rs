//! Matrices that one thread takes through a whole algorithm, in its workspace.

use wootz_vir::{Cycles, Effort, Job, ModuleBuilder, V};

use crate::factor::householder::{Multiplier, Reflections};
use crate::factor::matrix::Room;
use crate::factor::rows::WIDE_LINES;
use crate::factor::{FactorOp, Member, Problem, cholesky, lu, write_identity};
use crate::sharing::{Sharing, digits};

/// What a row costs apart from its multiplications.
const ROW_CYCLES: Cycles = 128.0;
/// From this many matrices on, a thread for each is worth some misses of the cache: they may be so much larger.
const MANY_MATRICES: usize = 8;
const LARGER_IF_MANY: usize = 4;

/// An item of work is one *strip* of one member of the batch. Only right-hand sides have several.
#[derive(Clone, Copy, Debug)]
pub struct Whole {
    problem: Problem,
    strip_columns: usize,
    strip: Room,
    reflections: Reflections,
}

impl Whole {
    pub fn new(problem @ Problem { machine, field, rows, columns, .. }: Problem) -> Self {
        let strip_columns = match problem.op {
            FactorOp::Solve(_) => columns.min(WIDE_LINES * problem.lanes()),
            _ => columns,
        };
        let sides = [rows, strip_columns];
        let (strip, reflections) =
            (Room::new(field, machine, sides), Reflections::new(field, machine, sides));
        Self { problem, strip_columns, strip, reflections }
    }

    pub fn stays_in_cache(self) -> bool {
        let Problem { machine, op, field, batch, rows, .. } = self.problem;
        let bytes = match op {
            FactorOp::Solve(_) => rows * rows / 2 * field.bytes(),
            _ => self.strip.bytes(),
        };
        bytes <= machine.second_cache_bytes * if batch >= MANY_MATRICES { LARGER_IF_MANY } else { 1 }
    }

    fn strips(self) -> usize {
        self.problem.columns.div_ceil(self.strip_columns)
    }

    pub fn workspace_bytes(self) -> usize {
        let reflects = matches!(self.problem.op, FactorOp::Qr | FactorOp::Multiply { .. });
        self.strip.bytes() + if reflects { self.reflections.bytes() } else { 0 }
    }

    pub fn sharing(self) -> Sharing {
        let (problem, items) = (self.problem, self.problem.batch * self.strips());
        let multiplications = problem.multiplications(self.strip_columns.next_multiple_of(problem.lanes()));
        let cycles = problem.cycles(multiplications) + ROW_CYCLES * problem.rows as f64;
        Sharing::new(problem.machine, items, items as f64 * cycles)
    }

    pub fn emit(self, module: &ModuleBuilder) -> Job {
        let (problem, layout) = (self.problem, [self.problem.buffers() + 2, self.workspace_bytes()]);
        self.sharing().job(module, problem.name(), Effort::Full, layout, |item, buffers, workspace| {
            let [strip, number] = digits(item, &[self.strips(), problem.batch])[..] else { unreachable!() };
            self.emit_item(Member { problem, buffers, number }, strip * self.strip_columns as i64, workspace);
        })
    }

    fn emit_item<'b>(self, member: Member<'_, 'b>, left: V<'b>, workspace: V<'b>) {
        let (problem, b) = (self.problem, left.builder());
        let [rows, steps, mut columns] =
            [problem.rows, problem.steps, self.strip_columns].map(|x| b.index(x as i64));
        if !problem.columns.is_multiple_of(self.strip_columns) {
            columns = columns.min(b.index(problem.columns as i64) - left);
        }
        let (work, space) = (self.strip.view(workspace), workspace.offset(self.strip.bytes() as i64));
        let [given, result] = [member.given(), member.result()].map(|x| match problem.op {
            FactorOp::Cholesky { lower: true } => x.adjoint(),
            _ => x.at(0, left),
        });

        match problem.op {
            FactorOp::Multiply { multiplier: Multiplier::WithIdentity, .. } => {
                write_identity(work, b.index(0), [rows, columns]);
            }
            _ => work.fill_from(given, [rows, columns]),
        }
        match problem.op {
            FactorOp::Cholesky { .. } => cholesky::factor(work, rows),
            FactorOp::Lu => lu::factor(work, [rows, columns], member.pivots(b.index(0))),
            FactorOp::Qr => self.reflections.factor(space, [work, member.taus()], [rows, columns]),
            FactorOp::Solve(options) => member.triangle(options).solve(work, [rows, columns]),
            FactorOp::Multiply { multiplier, packed_columns } => {
                let matrices = [work, member.matrix(0, [problem.rows, packed_columns]), member.taus()];
                self.reflections.multiply(space, matrices, [rows, steps, columns], multiplier);
            }
            FactorOp::Eigh | FactorOp::Svd { .. } => unreachable!("they go across the lanes"),
        }
        result.copy_from(work, [rows, columns]);
    }
}
