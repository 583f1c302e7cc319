//! A batch of small matrices, with one matrix in each lane.
//!
//! An item of work is a *group* that fills the lanes of a line. Its operands are transposed into the workspace, where
//! each entry of a matrix is a line, and its results out of it.

mod across;
mod direct;
mod jacobi;
mod spectra;

use wootz_vir::{Cycles, Effort, Job, ModuleBuilder, V};

use self::across::Across;
use crate::factor::householder::Multiplier;
use crate::factor::matrix::Room;
use crate::factor::rows::Triangle;
use crate::factor::{FactorOp, Member, Problem};
use crate::sharing::Sharing;

/// Past this side, a matrix fills vectors well enough by itself.
const LONGEST_SIDE: usize = 20;
/// What a line costs for each multiplication, and each time that it is copied or cleared.
const LINE_CYCLES: Cycles = 3.0;
const ENTRY_CYCLES: Cycles = 24.0;

#[derive(Clone, Debug)]
pub struct InLanes {
    problem: Problem,
    /// The sides of the matrices in a workspace, which starts with the operands.
    shapes: Vec<[usize; 2]>,
    /// The positions of the results that hold vectors, if only values are wanted.
    pub left_out: &'static [usize],
}

impl InLanes {
    /// `None` if the matrices are too few or too large, and the op has another method.
    pub(super) fn new(problem @ Problem { op, rows, columns, steps, .. }: Problem) -> Option<Self> {
        let (own, row) = ([rows, columns], [1, steps]);
        let shapes = match op {
            FactorOp::Cholesky { .. } | FactorOp::Lu => vec![own],
            FactorOp::Qr => vec![own, row],
            FactorOp::Solve(_) => vec![[rows; 2], own],
            FactorOp::Multiply { packed_columns, .. } => vec![[rows, packed_columns], row, own],
            FactorOp::Eigh => vec![own, own, row],
            FactorOp::Svd { full } => {
                vec![own, row, [rows, if full { rows } else { columns }], [columns; 2], row]
            }
        };
        let is_small = shapes.iter().flatten().all(|&side| side <= LONGEST_SIDE);
        let suits = is_small && problem.batch >= problem.lanes()
            || matches!(op, FactorOp::Eigh | FactorOp::Svd { .. });
        suits.then_some(Self { problem, shapes, left_out: &[] })
    }

    pub fn leave_out(&mut self, unused: &[usize]) {
        let vectors: &[usize] = match self.problem.op {
            FactorOp::Eigh => &[0],
            FactorOp::Svd { .. } => &[1, 2],
            _ => &[],
        };
        if vectors.iter().all(|result| unused.contains(result)) {
            self.left_out = vectors;
        }
    }

    fn room(&self, [rows, columns]: [usize; 2]) -> Room {
        Room::new(self.problem.field, self.problem.machine, [rows * columns, 1])
    }

    pub fn workspace_bytes(&self) -> usize {
        self.shapes.iter().map(|&sides| self.room(sides).bytes()).sum()
    }

    pub fn sharing(&self) -> Sharing {
        let (problem, groups) = (self.problem, self.problem.batch.div_ceil(self.problem.lanes()));
        let entries = self.shapes.iter().map(|[rows, columns]| rows * columns).sum::<usize>() as f64;
        let cycles = problem.multiplications(problem.columns) * LINE_CYCLES + entries * ENTRY_CYCLES;
        Sharing::new(problem.machine, groups, groups as f64 * cycles)
    }

    pub fn emit(&self, module: &ModuleBuilder) -> Job {
        let (problem, layout) = (self.problem, [self.problem.buffers() + 2, self.workspace_bytes()]);
        self.sharing().job(module, problem.name(), Effort::Full, layout, |group, x, space| {
            self.emit_group(group, x, space)
        })
    }

    fn emit_group<'b>(&self, group: V<'b>, buffers: &[V<'b>], mut space: V<'b>) {
        let problem @ Problem { op, field, operands, .. } = self.problem;
        let x = Vec::from_iter(self.shapes.iter().map(|&sides| {
            let (room, start) = (self.room(sides), space);
            space = space.offset(room.bytes() as i64);
            Across::new(room.view(start), sides)
        }));
        // Lanes past the end of the batch repeat its last member.
        let lanes = problem.lanes() as i64;
        let members = (0..lanes).map(|lane| (group * lanes + lane).min(problem.batch as i64 - 1));
        let members = Vec::from_iter(members.map(|number| Member { problem, buffers, number }));
        let starts = |buffer, bytes| Vec::from_iter(members.iter().map(|member| member.start(buffer, bytes)));
        let bytes = |x: Across, parts: usize| x.sides[0] * x.sides[1] * parts * field.scalar.bytes();

        let (all, real) = (field.parts(), 1);
        (0..operands).for_each(|at| x[at].fill_from(&starts(at, bytes(x[at], all))));
        let results = match op {
            FactorOp::Cholesky { lower } => {
                direct::cholesky(if lower { x[0].adjoint() } else { x[0] });
                vec![(x[0], all)]
            }
            FactorOp::Lu => {
                direct::lu(x[0], &starts(2, problem.steps * size_of::<i32>()));
                vec![(x[0], all)]
            }
            FactorOp::Qr => {
                direct::qr(x[0], x[1]);
                vec![(x[0], all), (x[1], all)]
            }
            FactorOp::Solve(options) => {
                direct::solve(Triangle::new(x[0].view, options), x[1]);
                vec![(x[1], all)]
            }
            FactorOp::Multiply { multiplier, .. } => {
                if multiplier == Multiplier::WithIdentity {
                    x[2].make_identity();
                }
                direct::multiply([x[0], x[1], x[2]], multiplier);
                vec![(x[2], all)]
            }
            FactorOp::Eigh => {
                spectra::eigh(x[0], x[2], self.left_out.is_empty().then(|| x[1]));
                vec![(x[1], all), (x[2], real)]
            }
            FactorOp::Svd { .. } => {
                spectra::svd(x[0], x[1], self.left_out.is_empty().then(|| [x[2], x[3], x[4]]));
                vec![(x[1], real), (x[2], all), (x[3], all)]
            }
        };
        for (at, (result, parts)) in
            results.into_iter().enumerate().filter(|(at, _)| !self.left_out.contains(at))
        {
            result.copy_to(&starts(operands + at, bytes(result, parts)), parts);
        }
    }
}
