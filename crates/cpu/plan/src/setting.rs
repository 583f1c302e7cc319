//! The circumstances that a block is planned for.

use wootz_ir::{Function, Node, Op, TensorType};
use wootz_vir::Machine;

use crate::Options;

/// What a loop whose length is not known is taken to run for.
const GUESSED_TRIPS: u64 = 256;
/// Up to this many elements, code that is written out is no longer than a loop.
const SMALL: usize = 16;
/// Rows that do not fill a vector make poor loops, which matters where they run often. With longer rows, to write
/// this many elements out saves a tenth of the time at most, and can double the code.
const SMALL_WITH_SHORT_ROWS: usize = 80;
const LONG_ROW: usize = 8;

#[derive(Clone, Copy)]
pub(crate) struct Setting {
    pub machine: Machine,
    /// About how often the block runs in one run of the program.
    pub repeats: u64,
    pub fast_math: bool,
    /// Less than this is not worth cutting into bands.
    pub cached_bytes: usize,
    in_loop: bool,
}

impl Setting {
    pub fn new(options: &Options) -> Self {
        let (repeats, cached_bytes) =
            if options.is_all_hot { (1 << 20, 0) } else { (1, options.machine.cached_bytes()) };
        Self { machine: options.machine, repeats, fast_math: options.fast_math, cached_bytes, in_loop: false }
    }

    /// The setting of the body of the loop `node`.
    pub fn inside_loop(self, function: &Function, node: &Node) -> Self {
        let trips = wootz_ir::analysis::trip_count(function, node).unwrap_or(GUESSED_TRIPS);
        Self { repeats: self.repeats.saturating_mul(trips.max(1)), in_loop: true, ..self }
    }

    /// Whether a tensor is best kept in registers and computed by straight-line code.
    pub fn is_small(self, ty: &TensorType) -> bool {
        let has_short_rows = ty.dims.iter().all(|&dim| dim < LONG_ROW);
        let limit = if self.in_loop && has_short_rows { SMALL_WITH_SHORT_ROWS } else { SMALL };
        ty.bytes() > 0 && !ty.element.is_complex() && ty.count() <= limit
    }

    /// The most terms that a reduction of small tensors is written out for.
    pub fn most_straight_terms(self) -> usize {
        if self.in_loop { 256 } else { 96 }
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
