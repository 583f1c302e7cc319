//! Generates factorisations, triangular solves and products with `Q`, for real matrices that stay in cache.
//!
//! Each copies its matrix to scratch, where rows are whole cache lines, works on it a few rows at a time
//! with the subroutines of `rows`, and copies it out. Sizes are arguments of those subroutines, so a program
//! has each once. Threads share the batch, and a solve's right-hand sides.

mod cholesky;
mod householder;
mod lu;
mod matrix;
mod rows;

use wootz_ir::{ElementType, Op, TensorType, Transposition, TriangularSolve};
use wootz_vir::{Cycles, Effort, Job, Machine, ModuleBuilder, Scalar, V};

use crate::factor::householder::{Multiplier, Reflections};
use crate::factor::matrix::{Extent, MatrixView};
use crate::factor::rows::{ROWS, WIDE_LINES};
use crate::sharing::{Sharing, digits, each};

/// What a row costs apart from its multiplications, of which a cycle does about one vector.
const ROW_CYCLES: Cycles = 128.0;

#[derive(Clone, Copy, Debug)]
enum FactorOp {
    Cholesky,
    Lu,
    Qr,
    Solve(TriangularSolve),
    /// By the first `steps` reflections of a matrix that has `packed_columns`.
    Multiply {
        multiplier: Multiplier,
        steps: usize,
        packed_columns: usize,
    },
}

#[derive(Clone, Debug)]
pub struct Factorisation {
    machine: Machine,
    op: FactorOp,
    scalar: Scalar,
    operands: usize,
    batch: usize,
    /// The sides of the first result.
    rows: usize,
    columns: usize,
}

/// Takes an upper `Cholesky`, an `Lu`, a `Qr`, a `HouseholderProduct`, or a `TriangularSolve` or
/// `HouseholderMultiply` from the left, of `f32` or `f64` operands that are not empty.
pub fn schedule(op: &Op, operands: &[TensorType], machine: Machine) -> Option<Factorisation> {
    let last_side = |operand: usize| operands[operand].dims.last().copied();
    let multiply = |multiplier| {
        Some(FactorOp::Multiply { multiplier, steps: last_side(1)?, packed_columns: last_side(0)? })
    };
    let (op, like_result) = match *op {
        Op::Cholesky { lower: false } => (FactorOp::Cholesky, 0),
        Op::Lu => (FactorOp::Lu, 0),
        Op::Qr => (FactorOp::Qr, 0),
        Op::TriangularSolve(options) if options.left_side => (FactorOp::Solve(options), 1),
        Op::HouseholderProduct => (multiply(Multiplier::WithIdentity)?, 0),
        Op::HouseholderMultiply { left: true, adjoint: true } => (multiply(Multiplier::Adjoint)?, 2),
        Op::HouseholderMultiply { left: true, adjoint: false } => (multiply(Multiplier::Plain)?, 2),
        _ => return None,
    };
    let (batch, &[rows, columns]) = operands[like_result].dims.split_last_chunk()?;
    let scalar = if operands[0].element == ElementType::F32 { Scalar::F32 } else { Scalar::F64 };
    let (operands, batch) = (operands.len(), batch.iter().product());
    Some(Factorisation { machine, op, scalar, operands, batch, rows, columns })
}

impl Factorisation {
    pub fn flops(&self) -> u64 {
        (self.batch as u64).saturating_mul(2 * self.multiplications(self.columns) as u64)
    }

    /// The job's arguments are the operands, the results, unused scratch and the workspaces. No two overlap.
    pub fn emit(&self, module: &ModuleBuilder) -> Job {
        let (name, results) = match self.op {
            FactorOp::Cholesky => ("cholesky", 1),
            FactorOp::Lu => ("lu", 2),
            FactorOp::Qr => ("qr", 2),
            FactorOp::Solve(_) => ("triangular_solve", 1),
            FactorOp::Multiply { .. } => ("householder", 1),
        };
        let layout = [self.operands + results + 2, self.workspace_bytes()];
        self.sharing()
            .job(module, name, Effort::Full, layout, |item, x, space| self.emit_item(item, x, space))
    }

    /// An item is one strip of one member of the batch.
    fn emit_item<'b>(&self, number: V<'b>, buffers: &[V<'b>], workspace: V<'b>) {
        let (operands, results) = buffers.split_at(self.operands);
        let (b, rows, columns) = (number.builder(), self.rows, self.columns);
        let [strip, member] = digits(number, &[self.strips(), self.batch])[..] else { unreachable!() };
        let of_member = |buffer: V<'b>, bytes: usize| buffer.offset(member * bytes as i64);
        let (size, steps) = (self.scalar.bytes(), rows.min(columns));
        let matrix =
            |x, columns| MatrixView::row_major(of_member(x, rows * columns * size), self.scalar, columns);
        let work = MatrixView::row_major(workspace, self.scalar, self.pitch());
        let panel = || Reflections::new(work.at(rows.next_multiple_of(ROWS) as i64, 0));

        // What is worked on is the last operand, or else the identity.
        let [mut given, mut result] = [operands[self.operands - 1], results[0]].map(|x| matrix(x, columns));
        let mut extent = Extent { rows, columns: b.index(columns as i64), least_columns: columns };
        match self.op {
            FactorOp::Cholesky => {
                work.fill_from(given, extent);
                cholesky::factor(work, rows);
            }
            FactorOp::Lu => {
                work.fill_from(given, extent);
                lu::factor(work, [rows, columns], of_member(results[1], steps * size_of::<i32>()));
            }
            FactorOp::Qr => {
                work.fill_from(given, extent);
                householder::factor(work, [rows, columns], of_member(results[1], steps * size), panel());
            }
            FactorOp::Multiply { multiplier, steps, packed_columns } => {
                if multiplier == Multiplier::WithIdentity {
                    work.clear(b.index(0)..b.index(rows.next_multiple_of(ROWS) as i64), extent.columns);
                    each(b.index(0)..extent.columns, 1, |at| {
                        work.at(at, at).store(b.float(self.scalar, 1.0))
                    });
                } else {
                    work.fill_from(given, extent);
                }
                let (packed, taus) =
                    (matrix(operands[0], packed_columns), of_member(operands[1], steps * size));
                householder::multiply([work, packed], taus, [rows, columns, steps], multiplier, panel());
            }
            FactorOp::Solve(TriangularSolve { lower, unit_diagonal, transposition, .. }) => {
                // A last strip that is narrower than a vector starts early. Its neighbour stores the same values.
                let (width, least_columns) = (self.strip_columns() as i64, columns.min(work.lanes()));
                let first = (strip * width).min((columns - least_columns) as i64);
                extent = Extent { rows, columns: (extent.columns - first).min(width), least_columns };
                [given, result] = [given, result].map(|x| x.at(0, first));
                let (a, is_transposed) = (matrix(operands[0], rows), transposition != Transposition::None);
                let mut a = if is_transposed { a.transposed() } else { a };
                if lower == is_transposed {
                    (a, [given, result]) = (a.reversed(rows), [given, result].map(|x| x.upside_down(rows)));
                }
                work.fill_from(given, extent);
                rows::solve(work, a, b.index(rows as i64), extent.columns, unit_diagonal);
            }
        }
        result.copy_from(work, extent, |x, row, column| match self.op {
            FactorOp::Cholesky => {
                (matrix::lane_numbers(x) + matrix::as_lane(column - row, x)).ge(0).select(x, 0.0)
            }
            _ => x,
        });
    }

    /// How many columns are worked on at once. A strip of a right-hand side is one register tile wide.
    fn strip_columns(&self) -> usize {
        match self.op {
            FactorOp::Solve(_) => self.columns.min(WIDE_LINES * self.lanes()),
            _ => self.columns,
        }
    }

    fn strips(&self) -> usize {
        self.columns.div_ceil(self.strip_columns())
    }

    /// The elements between rows in scratch. An odd number of lines spreads a column over all cache sets.
    fn pitch(&self) -> usize {
        let lines = self.strip_columns().div_ceil(self.lanes());
        self.lanes() * if lines > WIDE_LINES { lines | 1 } else { lines }
    }

    fn lanes(&self) -> usize {
        self.machine.line_bytes / self.scalar.bytes()
    }

    pub fn workspace_bytes(&self) -> usize {
        let reflects = matches!(self.op, FactorOp::Qr | FactorOp::Multiply { .. });
        let panel = if reflects { Reflections::elements(self.lanes(), self.rows, self.pitch()) } else { 0 };
        (self.rows.next_multiple_of(ROWS) * self.pitch() + panel) * self.scalar.bytes()
    }

    fn multiplications(&self, columns: usize) -> usize {
        let (rows, steps) = (self.rows, self.rows.min(columns));
        match self.op {
            FactorOp::Cholesky => rows.pow(3) / 6,
            FactorOp::Lu => steps * steps * (3 * rows.max(columns) - steps) / 6,
            FactorOp::Qr => steps * steps * (3 * rows.max(columns) - steps) / 3,
            FactorOp::Multiply { steps, .. } => (steps * (2 * rows - steps)).saturating_mul(columns),
            FactorOp::Solve(_) => (rows * rows / 2).saturating_mul(columns),
        }
    }

    pub(crate) fn sharing(&self) -> Sharing {
        let vectors = self.multiplications(self.pitch()) / (self.machine.vector_bytes / self.scalar.bytes());
        let items = self.batch * self.strips();
        Sharing::new(self.machine, items, items as f64 * (vectors as Cycles + ROW_CYCLES * self.rows as f64))
    }
}
