//! Large matrices, worked on in place by all threads, a *panel* of steps at a time.
//!
//! ```text
//!            ┌───────┬───────┬───────┐    Factor   one thread factors a padded copy of the panel
//!            │       │ block │ block │    Solve    each block is found from the panel's triangle, and kept in scratch
//!            │       ├───────┼───────┤
//!            │ panel │ piece │ piece │    Update   each piece loses the product of its rows of the panel
//!            │       ├───────┼───────┤             and its column's block
//!            │       │ piece │ piece │
//!            └───────┴───────┴───────┘
//! ```
//!
//! The panel of a tall QR is most of its work, so threads share that too: `Gather`, then `Begin` and `Sweep` for each
//! column, and then `Scatter` stand for `Factor`.
//!
//! Each stage of each panel is a job. This module lists them, `launch` has their tasks' loops, and `stages` their work.

mod launch;
mod stages;

use std::ops::Range;

use wootz_vir::{Cycles, Job, ModuleBuilder};

use self::launch::{Cut, Launch};
use crate::factor::householder::{Multiplier, Reflections};
use crate::factor::matrix::Room;
use crate::factor::reflection::KEPT_ROWS;
use crate::factor::rows::{TALL_ROWS, goes_forward};
use crate::factor::{FactorOp, Problem};

/// One thread factors a panel, so it is this small a share of the matrix, and no smaller, since it is the products' depth.
const PANELS: usize = 20;
/// Each has its own launches in the entry's code.
const MOST_PANELS: usize = 512;
/// A part of a sum over the rows has this many for each of the panel's columns, so that its result is small beside them.
const ROWS_FOR_EACH_SUMMED: usize = 8;
/// What it costs to take an entry from a matrix that is not in the cache.
const ENTRY_CYCLES: Cycles = 1.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    /// Writes what is worked on to the result.
    Start,
    Factor,
    /// Copies a part of a panel's rows, and sums them for the first reflection.
    Gather,
    /// Makes a column's reflection from the sums of all parts.
    Begin,
    /// Reflects a part, and sums it for the next column.
    Sweep,
    /// Copies a part back.
    Scatter,
    Solve,
    /// Takes an LU panel's swaps in the columns before it.
    Swap,
    /// Copies a panel of reflections that is given.
    Unpack,
    /// Sums the products of the reflections' vectors with a column of pieces, over a part of the rows.
    Project,
    /// Makes a block of weights from those parts.
    Weigh,
    Update,
}

impl Stage {
    /// Whether one item takes all the parts of the rows, and is only told how they were cut.
    fn joins_parts(self) -> bool {
        matches!(self, Self::Begin | Self::Weigh)
    }
}

/// Into how many parts it pays to cut one pass over so many rows of a panel that is one line wide.
fn sweeps(problem: Problem, rows: usize) -> usize {
    (problem.machine.chunks(ENTRY_CYCLES * rows as f64 * problem.lanes() as f64) / problem.batch).max(1)
}

#[derive(Clone, Debug)]
pub struct ByPanels {
    problem: Problem,
    /// The steps of a panel.
    width: usize,
    /// The rows and the columns of a piece. They are whole tiles and lines, as those of a `quantum` are.
    piece: usize,
    quantum: usize,
    /// How many a sum over the rows may have.
    parts: usize,
    /// Into how many parts the rows of the first panel are cut to factor it.
    sweeps: usize,
    launches: Vec<Launch>,
}

impl ByPanels {
    pub(super) fn new(problem @ Problem { machine, op, steps, .. }: Problem) -> Self {
        let quantum = TALL_ROWS / 2 * problem.lanes();
        // A piece and its two factors stay in the cache.
        let piece = ((machine.block_bytes() / 3 / problem.field.bytes()).isqrt() / quantum).max(1) * quantum;
        let width = match op {
            // These two have no panel to factor.
            FactorOp::Solve(_) => piece,
            FactorOp::Multiply { .. } => (steps / PANELS).max(quantum).min(steps).min(piece),
            _ => (steps / PANELS).clamp(1, piece),
        };
        // A Cholesky update counts on whole quanta, and the sums of reflections are quicker with them.
        let is_in_quanta = matches!(op, FactorOp::Cholesky { .. }) || op != FactorOp::Lu && width >= quantum;
        let (width, unit) = if is_in_quanta {
            (width.saturating_sub(quantum / 4).max(1), quantum)
        } else {
            (width, problem.lanes())
        };
        let width = width.max(steps / MOST_PANELS).next_multiple_of(unit);
        let wanted_parts = machine.common_threads().div_ceil(problem.batch * problem.columns.div_ceil(piece));
        let parts = wanted_parts.min(problem.rows / (ROWS_FOR_EACH_SUMMED * width).max(piece)).max(1);
        let is_swept = op == FactorOp::Qr && width == problem.lanes();
        let sweeps = if is_swept { sweeps(problem, problem.rows) } else { 1 };
        let mut this = Self { problem, width, piece, quantum, parts, sweeps, launches: Vec::new() };

        let start_rows = if matches!(op, FactorOp::Cholesky { .. }) { width } else { piece };
        let whole_rows = Cut::whole(0..problem.columns);
        this.add(Stage::Start, 0..0, [Cut::new(0..problem.rows, start_rows), whole_rows]);
        let mut panels =
            Vec::from_iter((0..steps).step_by(width).map(|first| first..steps.min(first + width)));
        match op {
            FactorOp::Solve(options) if !goes_forward(options) => panels.reverse(),
            FactorOp::Multiply { multiplier, .. } if multiplier != Multiplier::Adjoint => panels.reverse(),
            _ => {}
        }
        panels.into_iter().for_each(|panel| this.add_panel(panel));
        this
    }

    fn add_panel(&mut self, panel: Range<usize>) {
        let (Problem { op, rows, columns, .. }, piece) = (self.problem, self.piece);
        let (own, pieces) = (Cut::whole(panel.clone()), |range| Cut::new(range, piece));
        let (onward, below, right) = (panel.start..rows, pieces(panel.end..rows), pieces(panel.end..columns));
        let reflect = |columns| {
            let parts = Cut::new(onward.clone(), onward.len().div_ceil(self.parts).max(piece));
            let stages =
                [(Stage::Project, parts), (Stage::Weigh, parts), (Stage::Update, pieces(onward.clone()))];
            stages.map(|(stage, rows)| (stage, [rows, columns])).to_vec()
        };
        // A block is solved in halves, unless there are blocks enough for the threads.
        let is_halved = columns < piece * self.problem.machine.common_threads() / 2
            && piece.is_multiple_of(2 * self.quantum);
        let solve = |range| (Stage::Solve, [own, Cut::new(range, if is_halved { piece / 2 } else { piece })]);
        let factor = (Stage::Factor, [Cut::whole(onward.clone()), own]);
        let stages = match op {
            FactorOp::Cholesky { .. } => {
                vec![(Stage::Factor, [own; 2]), solve(panel.end..columns), (Stage::Update, [below, right])]
            }
            FactorOp::Lu => vec![
                factor,
                (Stage::Swap, [own, pieces(0..panel.start)]),
                solve(panel.end..columns),
                (Stage::Update, [below, right]),
            ],
            FactorOp::Qr => match sweeps(self.problem, onward.len()).min(self.sweeps) {
                1 => [vec![factor], reflect(right)].concat(),
                sweeps => {
                    let parts = Cut::new(onward.clone(), onward.len().div_ceil(sweeps).max(panel.len()));
                    let column = |at| {
                        [Stage::Begin, Stage::Sweep].map(|stage| (stage, [parts, Cut::whole(at..at + 1)]))
                    };
                    let [gather, scatter] =
                        [Stage::Gather, Stage::Scatter].map(|stage| vec![(stage, [parts, own])]);
                    [gather, panel.clone().flat_map(column).collect(), scatter, reflect(right)].concat()
                }
            },
            FactorOp::Solve(options) => {
                let rest = if goes_forward(options) { below } else { pieces(0..panel.start) };
                vec![solve(0..columns), (Stage::Update, [rest, pieces(0..columns)])]
            }
            FactorOp::Multiply { multiplier, .. } => {
                let left = if multiplier == Multiplier::WithIdentity { panel.start } else { 0 };
                [vec![(Stage::Unpack, [pieces(onward.clone()), own])], reflect(pieces(left..columns))]
                    .concat()
            }
            FactorOp::Eigh | FactorOp::Svd { .. } => unreachable!("they go across the lanes"),
        };
        stages.into_iter().for_each(|(stage, cuts)| self.add(stage, panel.clone(), cuts));
    }

    fn add(&mut self, stage: Stage, panel: Range<usize>, cuts @ [rows, columns]: [Cut; 2]) {
        let (problem, all) = (self.problem, rows.pieces() * columns.pieces());
        if all == 0 {
            return;
        }
        let (items, height) = match stage {
            _ if stage.joins_parts() => (columns.pieces(), panel.len() as f64),
            _ if self.is_triangular(stage) => ((all + rows.pieces()) / 2, rows.len() as f64 / 2.0),
            _ => (all, rows.len() as f64),
        };
        let multiplies =
            matches!(stage, Stage::Factor | Stage::Solve | Stage::Project | Stage::Weigh | Stage::Update);
        let depth = if multiplies { panel.len() } else { 0 };
        let entry_cycles = ENTRY_CYCLES + problem.cycles((depth * problem.field.parts().pow(2)) as f64);
        let entries = problem.batch as f64 * height * columns.len().next_multiple_of(problem.lanes()) as f64;
        let items = items * problem.batch;
        let chunks = problem.machine.chunks(entries * entry_cycles).min(items);
        self.launches.push(Launch { stage, panel, cuts, items, chunks });
    }

    /// Whether only the pieces on one side of the diagonal, and on it, have work.
    fn is_triangular(&self, stage: Stage) -> bool {
        stage == Stage::Update && matches!(self.problem.op, FactorOp::Cholesky { .. })
    }

    fn room(&self, sides: [usize; 2]) -> Room {
        Room::new(self.problem.field, self.problem.machine, sides)
    }

    fn panel_room(&self) -> Room {
        let rows = match self.problem.op {
            FactorOp::Cholesky { .. } => self.width,
            FactorOp::Solve(_) => 0,
            _ => self.problem.rows,
        };
        self.room([rows, self.width])
    }

    fn block_room(&self) -> Room {
        self.room([self.width.min(self.problem.steps), self.piece.min(self.problem.columns)])
    }

    fn gram_room(&self) -> Room {
        self.room([self.width; 2])
    }

    /// For the reflection that is under way, and then the sums of each part.
    fn sweep_room(&self) -> Room {
        self.room([if self.sweeps > 1 { KEPT_ROWS * (1 + self.sweeps) } else { 0 }, self.width])
    }

    fn reflections(&self) -> Reflections {
        Reflections::new(self.problem.field, self.problem.machine, [self.problem.rows, self.width])
    }

    /// A member's scratch holds its panel; a row of blocks for each part of a sum; as many Gram matrices; and what
    /// factoring a panel needs. Gives where each of those ends.
    fn scratch_ends(&self) -> [usize; 4] {
        let (op, pieces) = (self.problem.op, self.problem.columns.div_ceil(self.piece));
        let sums = if matches!(op, FactorOp::Qr | FactorOp::Multiply { .. }) { self.parts } else { 0 };
        let reflects = op == FactorOp::Qr && self.width > self.problem.lanes();
        let sizes = [
            self.panel_room().bytes(),
            self.block_room().bytes() * pieces * sums.max(1),
            self.gram_room().bytes() * sums,
            if reflects { self.reflections().bytes() } else { self.sweep_room().bytes() },
        ];
        std::array::from_fn(|last| sizes[..=last].iter().sum())
    }

    pub fn scratch_bytes(&self) -> usize {
        self.scratch_ends()[3].saturating_mul(self.problem.batch)
    }

    /// For a padded copy of a piece, of one of its factors, or of a Gram matrix.
    fn workspace_room(&self) -> Room {
        let copies = !matches!(self.problem.op, FactorOp::Cholesky { .. } | FactorOp::Lu);
        self.room([if copies { self.piece.max(self.width) } else { 0 }; 2])
    }

    pub fn workspace_bytes(&self) -> usize {
        self.workspace_room().bytes()
    }

    pub fn chunks(&self) -> usize {
        self.launches.iter().map(|launch| launch.chunks).max().unwrap_or(1)
    }

    pub fn emit(&self, module: &ModuleBuilder) -> Vec<Job> {
        launch::jobs(self, module)
    }
}
