//! Generates factorisations, triangular solves and products with `Q`, for real and complex matrices of any size.
//!
//! The algorithms (`cholesky`, `lu`, `householder`) work on a *padded* copy of a matrix, whose rows are whole
//! vectors, with the subroutines of `rows`. Sizes are arguments of those, so a program has each once. A matrix that
//! stays in the cache is copied `whole`, and threads share the batch. A larger one is worked on in place, by
//! `panels` that go through the same algorithms, and threads share the rest of each step. A batch of small ones goes across the `lanes`.

mod cholesky;
mod householder;
mod lanes;
mod lu;
mod matrix;
mod panels;
mod reflection;
mod rows;
mod whole;

use wootz_ir::{Op, TensorType, TriangularSolve};
use wootz_vir::{Cycles, Job, Machine, ModuleBuilder, V};

use crate::factor::householder::Multiplier;
use crate::factor::lanes::InLanes;
use crate::factor::lu::Pivots;
use crate::factor::matrix::MatrixView;
use crate::factor::panels::ByPanels;
use crate::factor::rows::Triangle;
use crate::factor::whole::Whole;
use crate::number::Field;
use crate::sharing::each;

/// About how many Jacobi's method takes.
const USUAL_SWEEPS: f64 = 6.0;

#[derive(Clone, Copy, Debug, PartialEq)]
enum FactorOp {
    Cholesky {
        lower: bool,
    },
    Lu,
    Qr,
    Solve(TriangularSolve),
    /// By the reflections of a matrix that has `packed_columns`.
    Multiply {
        multiplier: Multiplier,
        packed_columns: usize,
    },
    /// These two are done only in lanes.
    Eigh,
    Svd {
        full: bool,
    },
}

#[derive(Clone, Copy, Debug)]
struct Problem {
    machine: Machine,
    op: FactorOp,
    field: Field,
    operands: usize,
    batch: usize,
    /// The sides of the matrix that is worked on.
    rows: usize,
    columns: usize,
    /// How many columns are eliminated, or how many reflections there are.
    steps: usize,
}

#[derive(Clone, Debug)]
pub struct Factorisation {
    method: Method,
    pub flops: u64,
    pub scratch_bytes: usize,
    pub workspace_bytes: usize,
    /// The most that any job has.
    pub chunks: usize,
}

#[derive(Clone, Debug)]
enum Method {
    Whole(Whole),
    Panels(Box<ByPanels>),
    Lanes(InLanes),
}

/// Takes a `Cholesky`, an `Lu`, a `Qr`, a `HouseholderProduct`, or a `TriangularSolve` or `HouseholderMultiply`
/// from the left, or an `Eigh` of the lower triangle, or an `Svd` of matrices that are not wide.
/// The operands are not empty, and have parts of `f32` or `f64`.
pub fn schedule(op: &Op, operands: &[TensorType], machine: Machine) -> Option<Factorisation> {
    let problem = Problem::new(op, operands, machine)?;
    let flops = (2.0 * problem.batch as f64 * problem.multiplications(problem.columns)) as u64;
    if let Some(lanes) = InLanes::new(problem) {
        let (workspace_bytes, chunks) = (lanes.workspace_bytes(), lanes.sharing().chunks);
        return Some(Factorisation {
            method: Method::Lanes(lanes),
            flops,
            scratch_bytes: 0,
            workspace_bytes,
            chunks,
        });
    }
    let whole = Whole::new(problem);
    Some(if whole.stays_in_cache() {
        let (workspace_bytes, chunks) = (whole.workspace_bytes(), whole.sharing().chunks);
        Factorisation { method: Method::Whole(whole), flops, scratch_bytes: 0, workspace_bytes, chunks }
    } else {
        let panels = Box::new(ByPanels::new(problem));
        let (scratch_bytes, workspace_bytes) = (panels.scratch_bytes(), panels.workspace_bytes());
        Factorisation {
            chunks: panels.chunks(),
            method: Method::Panels(panels),
            flops,
            scratch_bytes,
            workspace_bytes,
        }
    })
}

impl Factorisation {
    pub fn kind(&self) -> &'static str {
        match self.method {
            Method::Whole(_) => "a factorisation in the cache",
            Method::Panels(_) => "a factorisation by panels",
            Method::Lanes(_) => "a factorisation with a matrix in each lane",
        }
    }

    pub(crate) fn leave_out(&mut self, unused: &[usize]) {
        if let Method::Lanes(lanes) = &mut self.method {
            lanes.leave_out(unused);
        }
    }

    pub(crate) fn left_out(&self) -> &[usize] {
        if let Method::Lanes(lanes) = &self.method { lanes.left_out } else { &[] }
    }

    /// The jobs to run, in order.
    pub fn emit(&self, module: &ModuleBuilder) -> Vec<Job> {
        match &self.method {
            Method::Whole(whole) => vec![whole.emit(module)],
            Method::Panels(panels) => panels.emit(module),
            Method::Lanes(lanes) => vec![lanes.emit(module)],
        }
    }
}

impl Problem {
    fn new(op: &Op, operands: &[TensorType], machine: Machine) -> Option<Self> {
        let last_side = |operand: usize| operands[operand].dims.last().copied();
        let multiply = |multiplier| Some(FactorOp::Multiply { multiplier, packed_columns: last_side(0)? });
        let (op, worked_on) = match *op {
            Op::Cholesky { lower } => (FactorOp::Cholesky { lower }, 0),
            Op::Lu => (FactorOp::Lu, 0),
            Op::Qr => (FactorOp::Qr, 0),
            Op::TriangularSolve(options) if options.left_side => (FactorOp::Solve(options), 1),
            Op::HouseholderProduct => (multiply(Multiplier::WithIdentity)?, 0),
            Op::HouseholderMultiply { left: true, adjoint: true } => (multiply(Multiplier::Adjoint)?, 2),
            Op::HouseholderMultiply { left: true, adjoint: false } => (multiply(Multiplier::Plain)?, 2),
            Op::Eigh { lower: true } => (FactorOp::Eigh, 0),
            Op::Svd { full } => (FactorOp::Svd { full }, 0),
            _ => return None,
        };
        let (batch, &[rows, columns]) = operands[worked_on].dims.split_last_chunk()?;
        let steps = match op {
            FactorOp::Multiply { .. } => last_side(1)?,
            FactorOp::Solve(_) => rows,
            _ => rows.min(columns),
        };
        let (field, batch) = (Field::of(operands[0].element), batch.iter().product());
        Some(Self { machine, op, field, operands: operands.len(), batch, rows, columns, steps })
    }

    fn name(self) -> &'static str {
        match self.op {
            FactorOp::Cholesky { .. } => "cholesky",
            FactorOp::Lu => "lu",
            FactorOp::Qr => "qr",
            FactorOp::Solve(_) => "triangular_solve",
            FactorOp::Multiply { .. } => "householder",
            FactorOp::Eigh => "eigh",
            FactorOp::Svd { .. } => "svd",
        }
    }

    /// How many operands and results there are. A job's arguments go on with the scratch and the workspaces.
    fn buffers(self) -> usize {
        self.operands
            + match self.op {
                FactorOp::Svd { .. } => 3,
                FactorOp::Lu | FactorOp::Qr | FactorOp::Eigh => 2,
                _ => 1,
            }
    }

    fn lanes(self) -> usize {
        self.field.lanes(self.machine)
    }

    /// Those of real numbers, for one matrix, if it had so many columns.
    fn multiplications(self, columns: usize) -> f64 {
        let [rows, columns, steps] = [self.rows, columns, self.steps].map(|count| count as f64);
        let of_entries = match self.op {
            FactorOp::Cholesky { .. } => rows.powi(3) / 6.0,
            FactorOp::Lu => steps * steps * (3.0 * rows.max(columns) - steps) / 6.0,
            FactorOp::Qr => steps * steps * (3.0 * rows.max(columns) - steps) / 3.0,
            FactorOp::Multiply { .. } => steps * (2.0 * rows - steps) * columns,
            FactorOp::Solve(_) => rows * rows / 2.0 * columns,
            FactorOp::Eigh | FactorOp::Svd { .. } => USUAL_SWEEPS * steps * steps * 2.0 * (rows + columns),
        };
        of_entries * self.field.parts().pow(2) as f64
    }

    /// A cycle does about one vector of real multiplications.
    fn cycles(self, multiplications: f64) -> Cycles {
        multiplications / (self.machine.vector_bytes / self.field.scalar.bytes()) as f64
    }
}

/// One member of the batch, in the caller's buffers.
#[derive(Clone, Copy)]
struct Member<'a, 'b> {
    problem: Problem,
    buffers: &'a [V<'b>],
    number: V<'b>,
}

impl<'b> Member<'_, 'b> {
    fn start(self, buffer: usize, bytes: usize) -> V<'b> {
        self.buffers[buffer].offset(self.number * bytes as i64)
    }

    fn matrix(self, buffer: usize, [rows, columns]: [usize; 2]) -> MatrixView<'b> {
        let field = self.problem.field;
        MatrixView::row_major(self.start(buffer, rows * columns * field.bytes()), field, columns)
    }

    /// What is worked on, unless that is the identity.
    fn given(self) -> MatrixView<'b> {
        self.matrix(self.problem.operands - 1, [self.problem.rows, self.problem.columns])
    }

    fn result(self) -> MatrixView<'b> {
        self.matrix(self.problem.operands, [self.problem.rows, self.problem.columns])
    }

    /// As a column. A factorisation has them after its first result, and a product after its first operand.
    fn taus(self) -> MatrixView<'b> {
        self.matrix(if self.problem.op == FactorOp::Qr { 2 } else { 1 }, [self.problem.steps, 1])
    }

    fn pivots(self, first: V<'b>) -> Pivots<'b> {
        Pivots { start: self.start(2, self.problem.steps * size_of::<i32>()), first }
    }

    fn triangle(self, options: TriangularSolve) -> Triangle<'b> {
        Triangle::new(self.matrix(0, [self.problem.rows; 2]), options)
    }
}

/// Writes so many rows of the identity, from row `top` on.
fn write_identity<'b>(x: MatrixView<'b>, top: V<'b>, [rows, columns]: [V<'b>; 2]) {
    let b = top.builder();
    x.at(top, 0).clear([rows, columns]);
    b.when(top.lt(columns), || {
        each(top..(top + rows).min(columns), 1, |at| x.at(at, at).store(x.field.constant(b, 1, 1.0)));
    });
}
