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

use wootz_abi::WORKER_SLOTS;
use wootz_ir::{ElementType, Op, TensorType, Transposition, TriangularSolve};
use wootz_vir::{Effort, Job, ModuleBuilder, Scalar, V};

use crate::factor::householder::{Panel, Product};
use crate::factor::matrix::{Matrix, each, lanes};
use crate::factor::rows::{ROWS, WIDE_LINES};

/// A chunk has at least this many multiplications, which take several microseconds.
const CHUNK_WORK: usize = 100_000;
const MOST_CHUNKS: usize = 256;
/// What a row costs apart from its multiplications, counted as those.
const ROW_WORK: usize = 500;

#[derive(Clone, Copy, Debug)]
enum Method {
    Cholesky,
    Lu,
    Qr,
    Solve(TriangularSolve),
    /// By the first `steps` reflections of a matrix that has `packed_columns`.
    Multiply {
        product: Product,
        steps: usize,
        packed_columns: usize,
    },
}

#[derive(Clone, Debug)]
pub struct Schedule {
    method: Method,
    scalar: Scalar,
    operands: usize,
    batch: usize,
    /// The sides of the first result.
    rows: usize,
    columns: usize,
}

/// Takes an upper `Cholesky`, an `Lu`, a `Qr`, a `HouseholderProduct`, or a `TriangularSolve` or
/// `HouseholderMultiply` from the left, of `f32` or `f64` operands that are not empty.
pub fn schedule(op: &Op, operands: &[TensorType]) -> Option<Schedule> {
    let last_side = |operand: usize| operands[operand].dims.last().copied();
    let multiply =
        |product| Some(Method::Multiply { product, steps: last_side(1)?, packed_columns: last_side(0)? });
    let (method, like_result) = match *op {
        Op::Cholesky { lower: false } => (Method::Cholesky, 0),
        Op::Lu => (Method::Lu, 0),
        Op::Qr => (Method::Qr, 0),
        Op::TriangularSolve(options) if options.left_side => (Method::Solve(options), 1),
        Op::HouseholderProduct => (multiply(Product::WithIdentity)?, 0),
        Op::HouseholderMultiply { left: true, adjoint: true } => (multiply(Product::Adjoint)?, 2),
        Op::HouseholderMultiply { left: true, adjoint: false } => (multiply(Product::Plain)?, 2),
        _ => return None,
    };
    let (batch, &[rows, columns]) = operands[like_result].dims.split_last_chunk()?;
    let scalar = if operands[0].element == ElementType::F32 { Scalar::F32 } else { Scalar::F64 };
    Some(Schedule { method, scalar, operands: operands.len(), batch: batch.iter().product(), rows, columns })
}

impl Schedule {
    pub fn scratch_bytes(&self) -> usize {
        self.chunks().min(WORKER_SLOTS).saturating_mul(self.workspace_bytes())
    }

    pub fn flops(&self) -> u64 {
        (self.batch as u64).saturating_mul(2 * self.multiplications(self.columns) as u64)
    }

    /// The job's arguments are the operands, the results and the scratch. No two overlap.
    pub fn emit(&self, module: &ModuleBuilder) -> Job {
        let (name, results) = match self.method {
            Method::Cholesky => ("cholesky", 1),
            Method::Lu => ("lu", 2),
            Method::Qr => ("qr", 2),
            Method::Solve(_) => ("triangular_solve", 1),
            Method::Multiply { .. } => ("householder", 1),
        };
        let task = module.define(name, Effort::Full, &Job::PARAMETERS, |b, parameters| {
            let &[arguments, chunk, worker] = parameters else { unreachable!("a task has three parameters") };
            let count = self.operands as i64 + results + 1;
            let mut buffers =
                Vec::from_iter((0..count).map(|at: i64| arguments.offset(8 * at).load(Scalar::Ptr)));
            let scratch =
                buffers.pop().expect("there is scratch").offset(worker * self.workspace_bytes() as i64);
            let work = Matrix::row_major(scratch, self.scalar, self.pitch());
            let (size, strips) = (self.pieces_per_chunk() as i64, self.strips() as i64);
            each(chunk * size..(chunk * size + size).min(self.pieces() as i64), 1, |piece| {
                let strip = if strips == 1 { b.index(0) } else { piece.rem_unsigned(strips) };
                self.emit_piece(&buffers, work, piece.div_unsigned(strips), strip);
            });
            Vec::new()
        });
        Job { task, chunks: self.chunks() }
    }

    fn emit_piece<'b>(&self, buffers: &[V<'b>], work: Matrix<'b>, member: V<'b>, strip: V<'b>) {
        let (b, rows, columns) = (member.builder(), self.rows, self.columns);
        let matrix = |buffer: V<'b>, columns: usize| {
            Matrix::row_major(buffer, self.scalar, columns).at(member * rows as i64, 0)
        };
        let whole = (b.index(columns as i64), columns);
        let taus = |buffer: V<'b>, steps: usize| buffer.offset(member * (steps * self.scalar.bytes()) as i64);
        let panel = || Panel::new(work.at(rows.next_multiple_of(ROWS) as i64, 0));
        match self.method {
            Method::Cholesky => {
                work.fill_from(matrix(buffers[0], columns), rows, whole);
                cholesky::factor(work, rows);
                matrix(buffers[1], columns).copy_from(work, rows, whole, |x, row, column| {
                    (matrix::lane_numbers(x) + matrix::as_lane(column - row, x)).ge(0).select(x, 0.0)
                });
            }
            Method::Lu => {
                let pivots = buffers[2].offset(member * (4 * rows.min(columns)) as i64);
                work.fill_from(matrix(buffers[0], columns), rows, whole);
                lu::factor(work, [rows, columns], pivots);
                matrix(buffers[1], columns).copy_from(work, rows, whole, |x, _, _| x);
            }
            Method::Qr => {
                work.fill_from(matrix(buffers[0], columns), rows, whole);
                householder::factor(work, [rows, columns], taus(buffers[2], rows.min(columns)), panel());
                matrix(buffers[1], columns).copy_from(work, rows, whole, |x, _, _| x);
            }
            Method::Multiply { product, steps, packed_columns } => {
                if product == Product::WithIdentity {
                    work.clear(b.index(0)..b.index(rows.next_multiple_of(ROWS) as i64), whole.0);
                    each(b.index(0)..whole.0, 1, |at| work.at(at, at).store(b.float(self.scalar, 1.0)));
                } else {
                    work.fill_from(matrix(buffers[2], columns), rows, whole);
                }
                let (packed, taus) = (matrix(buffers[0], packed_columns), taus(buffers[1], steps));
                householder::multiply([work, packed], taus, [rows, columns, steps], product, panel());
                matrix(buffers[self.operands], columns).copy_from(work, rows, whole, |x, _, _| x);
            }
            Method::Solve(TriangularSolve { lower, unit_diagonal, transposition, .. }) => {
                // A last strip that is narrower than a vector starts early. Its neighbour stores the same values.
                let (width, least) = (self.strip_columns() as i64, columns.min(lanes(self.scalar)));
                let first = (strip * width).min((columns - least) as i64);
                let count = (b.index(columns as i64) - first).min(width);
                let mut a = matrix(buffers[0], rows);
                let [mut given, mut solved] = [1, 2].map(|at| matrix(buffers[at], columns).at(0, first));
                let is_transposed = transposition != Transposition::None;
                if is_transposed {
                    a = a.transposed();
                }
                if lower == is_transposed {
                    a = a.reversed(rows);
                    [given, solved] = [given, solved].map(|x| x.upside_down(rows));
                }
                work.fill_from(given, rows, (count, least));
                rows::solve(work, a, b.index(rows as i64), count, unit_diagonal);
                solved.copy_from(work, rows, (count, least), |x, _, _| x);
            }
        }
    }

    /// How many columns are worked on at once. A strip of a right-hand side is one register tile wide.
    fn strip_columns(&self) -> usize {
        match self.method {
            Method::Solve(_) => self.columns.min(WIDE_LINES * lanes(self.scalar)),
            _ => self.columns,
        }
    }

    fn strips(&self) -> usize {
        self.columns.div_ceil(self.strip_columns())
    }

    /// The elements between rows in scratch. An odd number of lines spreads a column over all cache sets.
    fn pitch(&self) -> usize {
        let lines = self.strip_columns().div_ceil(lanes(self.scalar));
        lanes(self.scalar) * if lines > WIDE_LINES { lines | 1 } else { lines }
    }

    fn workspace_bytes(&self) -> usize {
        let matrix = self.rows.next_multiple_of(ROWS) * self.pitch() * self.scalar.bytes();
        match self.method {
            Method::Qr | Method::Multiply { .. } => {
                matrix + householder::panel_bytes(self.scalar, self.rows, self.pitch())
            }
            _ => matrix,
        }
    }

    fn multiplications(&self, columns: usize) -> usize {
        let (rows, steps) = (self.rows, self.rows.min(columns));
        match self.method {
            Method::Cholesky => rows.pow(3) / 6,
            Method::Lu => steps * steps * (3 * rows.max(columns) - steps) / 6,
            Method::Qr => steps * steps * (3 * rows.max(columns) - steps) / 3,
            Method::Multiply { steps, .. } => (steps * (2 * rows - steps)).saturating_mul(columns),
            Method::Solve(_) => (rows * rows / 2).saturating_mul(columns),
        }
    }

    /// A piece is one strip of one member of the batch.
    fn pieces(&self) -> usize {
        self.batch * self.strips()
    }

    fn pieces_per_chunk(&self) -> usize {
        let work = self.multiplications(self.pitch()) + ROW_WORK * self.rows;
        CHUNK_WORK.div_ceil(work).max(self.pieces().div_ceil(MOST_CHUNKS))
    }

    fn chunks(&self) -> usize {
        self.pieces().div_ceil(self.pieces_per_chunk())
    }
}
