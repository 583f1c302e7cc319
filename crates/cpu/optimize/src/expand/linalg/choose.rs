//! Every choice of how a factorisation is done: its panels, its leaf, and how many matrices go together.

use wootz_ir::{ElementType, Op, Tensor, TensorType};
use wootz_machine::Machine;

use super::sides;

/// A matrix with a longer side fills vectors well enough by itself.
const LONGEST_GROUPED_SIDE: usize = 32;
const FEWEST_GROUPED: usize = 4;
/// From this many matrices that are no larger than this, a lane for each beats the routines too.
const FEWEST_TO_BEAT_ROUTINES: usize = 8;
const LONGEST_SIDE_TO_BEAT_ROUTINES: usize = 16;
/// Each panel that a routine takes has code of its own, so there are few, and past this side they are too large.
const MOST_UNROLLED_PANELS: usize = 8;
const LONGEST_UNROLLED_SIDE: usize = 4096;

/// Where the expansion is to run.
#[derive(Clone, Copy)]
pub struct Venue {
    pub machine: Machine,
    /// Whether the core forms of the ops may stay, for the back end to generate.
    pub has_routines: bool,
}

#[derive(Debug, PartialEq)]
pub enum Scheme {
    /// Straight-line, element-wise code, in which each entry is a tensor that spans the batch.
    Entries,
    /// A loop that takes one column on each trip, of one matrix or of a group that lies across the lanes.
    Columns,
    /// The op itself, which takes only real matrices.
    Routine,
    /// The blocked algorithm, on one matrix at a time.
    Panels(Panels),
}

#[derive(Debug, PartialEq)]
pub struct Panels {
    /// A multiple of the width of any panels within.
    pub width: usize,
    pub within: Box<Scheme>,
}

impl Scheme {
    fn in_panels(self, width: usize) -> Self {
        Self::Panels(Panels { width, within: Box::new(self) })
    }
}

pub fn choose(op: &Op, operands: &[Tensor], Venue { machine, has_routines }: Venue) -> Scheme {
    let a = operands[0];
    let ([rows, columns], element_bytes) = (sides(a), a.element().bytes());
    // Pivoting and reflections take far more code for each entry.
    if rows * columns <= if matches!(op, Op::Cholesky { .. } | Op::TriangularSolve(_)) { 64 } else { 25 } {
        return Scheme::Entries;
    }
    let matrices = || operands.iter().filter(|x| x.rank() == a.rank()).map(|&x| sides(x));
    let longest = matrices().flatten().max().unwrap_or(0);
    let is_product = matches!(op, Op::HouseholderProduct | Op::HouseholderMultiply { .. });
    let steps = if is_product { sides(operands[1])[1] } else { rows.min(columns) };

    let fits = |caches: usize, rows: usize, row_bytes: usize| {
        rows.saturating_mul(row_bytes) <= caches * machine.second_cache_bytes
    };
    let prefers_lanes = longest <= LONGEST_SIDE_TO_BEAT_ROUTINES
        && a.ty().count() / (rows * columns) >= FEWEST_TO_BEAT_ROUTINES;
    if has_routines && matches!(a.element(), ElementType::F32 | ElementType::F64) && !prefers_lanes {
        // A routine has one thread, and loses to matrix products once it passes over much more than the cache.
        let fits_whole = match op {
            // It takes the right-hand sides a few lines at a time.
            Op::TriangularSolve(_) => fits(1, rows, 4 * machine.line_bytes),
            Op::Cholesky { .. } | Op::Lu => fits(8, rows, columns * element_bytes),
            // Reflections take several lines of their own for each row.
            _ => matrices()
                .all(|[rows, columns]| fits(16, rows, (columns * element_bytes).max(8 * machine.line_bytes))),
        };
        if fits_whole {
            return Scheme::Routine;
        }
        if matches!(op, Op::Cholesky { .. } | Op::Lu) && longest <= LONGEST_UNROLLED_SIDE {
            // The square on a panel's diagonal fills a block of the cache, at least.
            let narrowest =
                (machine.block_bytes() / size_of::<f64>()).isqrt().next_multiple_of(lanes(machine));
            return match (steps / narrowest).min(MOST_UNROLLED_PANELS) {
                0 | 1 => Scheme::Routine,
                count => Scheme::Routine.in_panels(steps.div_ceil(count).next_multiple_of(lanes(machine))),
            };
        }
    }
    match (op, steps) {
        // With one right-hand side, each entry of the triangle is used once, and panels would save nothing.
        (Op::TriangularSolve(options), _) if sides(operands[1])[usize::from(options.left_side)] == 1 => {
            Scheme::Columns
        }
        (_, 0..=32) if is_product && longest > LONGEST_GROUPED_SIDE => Scheme::Columns.in_panels(steps),
        (_, 0..=32) => Scheme::Columns,
        (_, 33..=256) => Scheme::Columns.in_panels(16),
        (_, ..=448) if matrices().all(|[rows, columns]| fits(16, rows, columns * element_bytes)) => {
            Scheme::Columns.in_panels(16)
        }
        _ => Scheme::Columns.in_panels(8).in_panels(64),
    }
}

/// How many of `count` sets of `members` go through a loop at once, across the lanes. They stay in the cache.
pub fn group_size(count: usize, members: &[TensorType], machine: Machine) -> usize {
    if count < FEWEST_GROUPED
        || members.iter().flat_map(|ty| &ty.dims).any(|&side| side > LONGEST_GROUPED_SIDE)
    {
        return 1;
    }
    let most =
        (machine.block_bytes() / members.iter().map(TensorType::bytes).sum::<usize>()).max(lanes(machine));
    count.div_ceil(count.div_ceil(most)).next_multiple_of(lanes(machine)).min(count)
}

/// So many elements of any type fill whole cache lines.
fn lanes(machine: Machine) -> usize {
    machine.line_bytes / size_of::<f32>()
}
