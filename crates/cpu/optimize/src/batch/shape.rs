//! Chooses the bands of a batch: how tall they are, and whether their rows go into lanes.

use wootz_ir::analysis::{Estimates, commonest_bytes, trip_count};
use wootz_ir::{Computation, Function, Node, Op};
use wootz_machine::Machine;

use super::{Origin, Rowwise};
use crate::search::find_node;

/// Up to this many operations on elements, a function is worth compiling for so many vectors at once, which then hide
/// each other's latency.
const VECTORS_BY_OPS: [(usize, usize); 2] = [(120, 4), (800, 2)];
/// A loop over tensors of no more elements keeps them in registers as it is.
pub(super) const FEW_ELEMENTS: usize = 16;
/// A band copies its part of a tensor that the plain loop would stream through. Each such element needs this much
/// other work, or the copy costs more than the band gains.
pub(super) const CYCLES_FOR_EACH_COPIED: f64 = 24.0;

/// What the loops of a function of one row go through on every trip, or the function itself if it has none.
#[derive(Default)]
pub(super) struct Survey {
    /// The bytes of the largest tensor, and of the largest operand of a product that rows may share.
    pub largest: usize,
    weights: usize,
    ops: usize,
    cycles: f64,
    /// The cycles of ops that fill vectors with one row, or are routines, and so gain nothing from lanes.
    wide_cycles: f64,
    has_uneven_loops: bool,
}

impl Survey {
    pub fn of(function: &Computation, origin: Origin, lanes: usize, estimates: &mut Estimates) -> Self {
        let loops =
            Vec::from_iter(function.nodes().iter().filter(|node| matches!(node.op, Op::While { .. })));
        let mut survey = Self {
            has_uneven_loops: loops.iter().any(|node| trip_count(function, node).is_none()),
            ..Self::default()
        };
        let repeated =
            loops.iter().flat_map(|node| node.op.computations()).chain(loops.is_empty().then_some(function));
        for function in repeated {
            find_node(function, |function, node| {
                survey.add(function, node, origin, lanes, estimates);
                None::<()>
            });
        }
        survey
    }

    /// That of a band in lanes, which may be more than there are rows.
    pub fn height(&self, rows: usize, lanes: usize) -> usize {
        let mut height = lanes
            * VECTORS_BY_OPS.iter().find(|&&(most, _)| self.ops <= most).map_or(1, |&(_, vectors)| vectors);
        // Two vectors gain about as much as two threads do, and four gain less.
        while height > lanes && (rows < 2 * height || height > 2 * lanes && rows < 8 * height) {
            height /= 2;
        }
        height
    }

    fn add(
        &mut self,
        function: &Function,
        node: &Node,
        origin: Origin,
        lanes: usize,
        estimates: &mut Estimates,
    ) {
        let largest = |values: &[wootz_ir::Value]| {
            values.iter().map(|&value| function.ty(value)).max_by_key(|ty| ty.bytes())
        };
        let touched = match &node.op {
            Op::While { .. } => return self.has_uneven_loops |= trip_count(function, node).is_none(),
            op if op.is_control_flow() || op.is_view() || matches!(op, Op::Constant(_) | Op::Barrier) => {
                return;
            }
            Op::DynamicUpdateSlice => &node.operands[1..2],
            Op::Scatter { .. } => &node.operands[node.results.len()..],
            Op::DynamicSlice { .. } | Op::Gather { .. } | Op::Dot { .. } | Op::Iota { .. } => {
                &node.results[..]
            }
            _ => &node.operands[..],
        };
        let Some(ty) = largest(touched) else { return };
        let mut is_wide = ty.dims.iter().rfind(|&&dim| dim > 1).is_some_and(|&dim| dim >= 2 * lanes);
        if let (Op::Dot { .. } | Op::Convolution(_), Some(weights)) = (&node.op, largest(&node.operands)) {
            if !matches!(&node.op, Op::Dot { axes, .. } if !axes.lhs_batch.is_empty()) {
                self.weights = self.weights.max(weights.bytes());
            }
            // Lanes make one product of many that each had a single vector.
            is_wide &= origin == Origin::Rows || weights.count() < lanes * ty.count();
        }
        let is_routine = node.op.is_linear_algebra()
            || matches!(node.op, Op::Sort { .. } | Op::TopK { .. } | Op::Dft { .. });
        let cycles = estimates.of_node(function, node);
        self.wide_cycles += if is_wide || is_routine { cycles } else { 0.0 };
        (self.largest, self.ops, self.cycles) =
            (self.largest.max(ty.bytes()), self.ops + ty.count().min(FEW_ELEMENTS), self.cycles + cycles);
    }
}

/// The heights that would gain. The first is tried first.
#[derive(Default)]
pub(super) struct Heights {
    pub in_lanes: Option<usize>,
    /// With the rows where they are.
    pub in_place: Option<usize>,
}

/// The bytes of one tensor of a band, several of which must stay in the cache.
pub(super) fn most_bytes(machine: Machine) -> usize {
    machine.block_bytes() / 4
}

/// How many rows of `function` fill a vector.
pub(super) fn lanes(function: &Computation, machine: Machine) -> usize {
    (machine.vector_bytes / commonest_bytes(function)).max(2)
}

pub(super) fn heights(rowwise: &Rowwise, machine: Machine, estimates: &mut Estimates) -> Heights {
    let (rows, element_bytes) = (rowwise.rows, commonest_bytes(&rowwise.body));
    let (lanes, row_cycles) = (lanes(&rowwise.body, machine), estimates.scalar_cycles(&rowwise.body));
    let survey = Survey::of(&rowwise.body, rowwise.origin, lanes, estimates);
    let is_in_registers =
        rowwise.origin == Origin::Rows && rows.saturating_mul(survey.largest) <= FEW_ELEMENTS * element_bytes;
    // Rows that are in the lanes already gain only if their band stays in registers, or stops early.
    let is_as_good =
        rowwise.are_innermost && survey.largest > FEW_ELEMENTS * element_bytes && !survey.has_uneven_loops;
    if is_in_registers
        || is_as_good
        || survey.largest.max(survey.weights) > machine.block_bytes()
        || row_cycles < CYCLES_FOR_EACH_COPIED * rowwise.copied as f64
    {
        return Heights::default();
    }

    let height = survey.height(rows, lanes);
    let is_narrow = 2.0 * survey.wide_cycles <= survey.cycles;
    // Rows that were masked already lose nothing in lanes.
    let suits_lanes = is_narrow || survey.has_uneven_loops && rowwise.origin == Origin::Rows;
    let in_lanes =
        (suits_lanes && rows >= height && survey.largest * height <= most_bytes(machine)).then_some(height);

    let chunks = |cycles: f64| machine.chunks(rows as f64 * cycles / lanes as f64);
    let in_place = match rowwise.origin {
        Origin::Trips => (chunks(row_cycles) > 1).then_some(1),
        // A product is quickest with all of the rows.
        Origin::Rows if survey.weights > 0 => None,
        Origin::Rows => {
            // A band must be worth a kernel's call, and the bands must be no fewer than the chunks of one trip were.
            let filling = (machine.first_cache_bytes / 8).div_ceil(survey.largest.max(1));
            let bands = rows / filling;
            (chunks(row_cycles) > 1 && bands >= chunks(survey.cycles).max(2)).then(|| rows.div_ceil(bands))
        }
    };
    Heights { in_lanes, in_place }
}
