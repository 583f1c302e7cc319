//! The circumstances that a block is planned for.

use wootz_ir::analysis::{GUESSED_TRIPS, commonest_bytes, trip_count};
use wootz_ir::{Batch, Computation, Function, Node, Op, TensorType};
use wootz_vir::Machine;

use crate::{Options, Packing};

/// Up to this many elements, code that is written out is no longer than a loop.
const SMALL: usize = 16;
/// Rows that do not fill a vector make poor loops, which matters where they run often. With longer rows, to write
/// this many elements out saves a tenth of the time at most, and can double the code.
const SMALL_WITH_SHORT_ROWS: usize = 80;
const LONG_ROW: usize = 8;
/// In a band, rows of up to the first of these sizes that keeps its code within so many instructions are written out.
const ROW_ELEMENTS: [usize; 4] = [16, 9, 4, 2];
const MOST_INSTRUCTIONS: usize = 3_000;

#[derive(Clone, Copy)]
pub(crate) struct Setting {
    pub machine: Machine,
    /// About how often the block runs in one run of the program.
    pub repeats: u64,
    pub fast_math: bool,
    /// Less than this is not worth cutting into bands.
    pub cached_bytes: usize,
    in_loop: bool,
    lanes: Option<Lanes>,
}

/// The band of a batch, where each row has a lane.
#[derive(Clone, Copy)]
struct Lanes {
    height: usize,
    /// How many of them are in one vector. It is the same for all types, so that masks fit what they select.
    in_vector: usize,
    /// The most elements that a row of a tensor in registers has.
    most_elements: usize,
}

impl Setting {
    pub fn new(options: &Options) -> Self {
        let (repeats, cached_bytes) =
            if options.is_all_hot { (1 << 20, 0) } else { (1, options.machine.cached_bytes()) };
        Self {
            machine: options.machine,
            repeats,
            fast_math: options.fast_math,
            cached_bytes,
            in_loop: false,
            lanes: None,
        }
    }

    /// The setting of the body of the loop `node`.
    pub fn inside_loop(self, function: &Function, node: &Node) -> Self {
        let trips = trip_count(function, node).unwrap_or(GUESSED_TRIPS);
        Self { repeats: self.repeats.saturating_mul(trips.max(1)), in_loop: true, ..self }
    }

    /// The setting of the body of a batch, each band of which has a thread to itself.
    pub fn inside_batch(self, batch: &Batch) -> Self {
        let in_vector =
            (self.machine.vector_bytes / commonest_bytes(&batch.body)).clamp(2, batch.height.max(2));
        let is_affordable =
            |&most: &usize| written_out(&batch.body, most * batch.height) / in_vector <= MOST_INSTRUCTIONS;
        let most_elements = ROW_ELEMENTS.into_iter().find(is_affordable).unwrap_or(1);
        Self {
            machine: self.machine.one_core(),
            repeats: self.repeats.saturating_mul(batch.bands() as u64),
            in_loop: true,
            lanes: batch.has_lanes.then_some(Lanes { height: batch.height, in_vector, most_elements }),
            ..self
        }
    }

    fn lanes_of(self, dims: &[usize]) -> Option<Lanes> {
        self.lanes.filter(|lanes| dims.last() == Some(&lanes.height))
    }

    /// How a small tensor is best cut into vectors. It depends on the type alone.
    pub fn packing(self, ty: &TensorType) -> Packing {
        if let Some(lanes) = self.lanes_of(&ty.dims) {
            return Packing { row: lanes.height, lanes: lanes.in_vector };
        }
        // Two or three scalars run side by side anyway, and sharing a vector would chain their latencies.
        let row = match ty.dims.iter().rfind(|&&dim| dim > 1) {
            _ if ty.count() < 4 => 1,
            Some(&row @ 3..) => row,
            _ => ty.count(),
        };
        Packing { row, lanes: (self.machine.vector_bytes / ty.element.bytes()).min(LONG_ROW) }
    }

    /// Whether a tensor is best kept in registers and computed by straight-line code.
    pub fn is_small(self, ty: &TensorType) -> bool {
        let has_short_rows = ty.dims.iter().all(|&dim| dim < LONG_ROW);
        let limit = match self.lanes_of(&ty.dims) {
            Some(lanes) => lanes.height * lanes.most_elements,
            None if self.in_loop && has_short_rows => SMALL_WITH_SHORT_ROWS,
            None => SMALL,
        };
        ty.bytes() > 0 && !ty.element.is_complex() && ty.count() <= limit
    }

    /// The most terms that a reduction of small tensors is written out for.
    pub fn most_straight_terms(self, result: &TensorType) -> usize {
        match self.lanes_of(&result.dims) {
            Some(lanes) => lanes.height * 4 * lanes.most_elements,
            None if self.in_loop => 256,
            None => 96,
        }
    }

    /// Whether a result of `op` leaves it in registers.
    pub fn returns_in_registers(self, op: &Op, ty: &TensorType) -> bool {
        match op {
            Op::While { .. } => Self { in_loop: true, ..self }.is_small(ty),
            Op::Case { .. } => self.is_small(ty),
            _ => false,
        }
    }

    /// Whether an operand of a control-flow op enters it in registers. What a loop does not change stays
    /// in memory, from where it is as quick to load as from a spill slot.
    pub fn passes_in_registers(self, function: &Function, node: &Node, operand: usize) -> bool {
        let is_captured = matches!(node.op, Op::While { .. }) && operand >= node.results.len();
        !is_captured && self.returns_in_registers(&node.op, function.ty(node.operands[operand]))
    }
}

/// The elements that a function's ops compute, counting those whose results have no more than `most`.
fn written_out(function: &Computation, most: usize) -> usize {
    let elements = |node: &Node| match node.results.first().map(|&result| function.ty(result).count()) {
        _ if matches!(node.op, Op::While { .. } | Op::Case { .. }) => {
            node.op.computations().iter().map(|nested| written_out(nested, most)).sum()
        }
        Some(count) if count <= most && node.op.is_elementwise() => count,
        _ => 0,
    };
    function.nodes().iter().map(elements).sum()
}
