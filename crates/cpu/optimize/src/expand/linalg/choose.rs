//! Every choice of how a factorisation is done: its panels, its leaf, and how many matrices go together.

use wootz_ir::{Op, Tensor, TensorType};
use wootz_machine::Machine;

use super::sides;

/// A matrix with a longer side fills vectors well enough by itself.
const LONGEST_GROUPED_SIDE: usize = 32;
const FEWEST_GROUPED: usize = 4;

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
    /// The op itself.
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
    let count = a.ty().count() / (rows * columns);
    if matches!(op, Op::Eigh { .. } | Op::Svd { .. }) {
        // The routine has a matrix in each lane. A few, or large ones, are better off with vectors along their columns.
        let fills_lanes = count >= FEWEST_GROUPED || rows.max(columns) <= FEWEST_GROUPED;
        let is_routine = has_routines && rows.max(columns) <= LONGEST_GROUPED_SIDE && fills_lanes;
        return if is_routine { Scheme::Routine } else { Scheme::Columns };
    }
    // Pivoting and reflections take far more code for each entry.
    if rows * columns <= if matches!(op, Op::Cholesky { .. } | Op::TriangularSolve(_)) { 64 } else { 25 } {
        return Scheme::Entries;
    }
    if has_routines {
        return Scheme::Routine;
    }
    let matrices = || operands.iter().filter(|x| x.rank() == a.rank()).map(|&x| sides(x));
    let longest = matrices().flatten().max().unwrap_or(0);
    let is_product = matches!(op, Op::HouseholderProduct | Op::HouseholderMultiply { .. });
    let steps = if is_product { sides(operands[1])[1] } else { rows.min(columns) };

    let is_near =
        |[rows, columns]: [usize; 2]| rows * columns * element_bytes <= 16 * machine.second_cache_bytes;
    match (op, steps) {
        // With one right-hand side, each entry of the triangle is used once, and panels would save nothing.
        (Op::TriangularSolve(options), _) if sides(operands[1])[usize::from(options.left_side)] == 1 => {
            Scheme::Columns
        }
        (_, 0..=32) if is_product && longest > LONGEST_GROUPED_SIDE => Scheme::Columns.in_panels(steps),
        (_, 0..=32) => Scheme::Columns,
        (_, 33..=256) => Scheme::Columns.in_panels(16),
        (_, ..=448) if matrices().all(is_near) => Scheme::Columns.in_panels(16),
        _ => Scheme::Columns.in_panels(8).in_panels(64),
    }
}

/// Whether each matrix of a batch stays in the cache.
pub fn is_cached(a: Tensor, machine: Machine) -> bool {
    sides(a).iter().product::<usize>() * a.element().bytes() <= machine.second_cache_bytes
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
