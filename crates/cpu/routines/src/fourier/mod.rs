//! Fourier transforms along one axis, with a whole transform in each lane.
//!
//! A thread copies as many as a vector has lanes to its workspace, takes them through their `stages` there, and copies
//! them out. That is a *pass*. Where transforms are too long for the cache, or too few for the lanes, each is seen as a
//! matrix, and takes two passes by way of scratch: one down its columns, and one along its rows.

mod butterfly;
mod pass;
mod stages;

use wootz_ir::{TensorType, prime_factors};
use wootz_vir::{Job, Machine, ModuleBuilder};

use self::pass::{Axis, Pass};
use crate::number::Field;

/// A shorter transform is not cut, however few there are.
const SHORTEST_CUT: usize = 32;
/// Columns are worth this many times more misses of the cache than rows, since cutting would scatter their lanes.
const COLUMN_BLOCKS: usize = 8;

#[derive(Clone, Debug)]
pub struct Fourier {
    passes: Vec<Pass>,
    pub scratch_bytes: usize,
    pub flops: u64,
}

impl Fourier {
    /// See [`wootz_ir::Op::Dft`].
    pub fn new(operand: &TensorType, axis: usize, inverse: bool, machine: Machine) -> Self {
        let field = Field { is_complex: true, ..Field::of(operand.element) };
        let (dims, length) = (&operand.dims[..operand.rank() - 1], operand.dims[axis]);
        let [outer, inner] = [&dims[..axis], &dims[axis + 1..]].map(|dims| dims.iter().product::<usize>());
        let lanes = (machine.vector_bytes / field.scalar.bytes()).max(2);
        let axis =
            |extent, [source, target]: [usize; 2]| Axis { extent, strides: [source * inner, target * inner] };
        let (outer, inner) = (axis(outer, [length; 2]), Axis { extent: inner, strides: [1; 2] });
        let whole = Pass {
            machine,
            field,
            lanes,
            inverse,
            points: axis(length, [1; 2]),
            across: vec![inner, outer],
            around: Vec::new(),
            buffers: [OPERAND, RESULT],
            whole_length: length,
        };

        let blocks = if inner.extent >= lanes { COLUMN_BLOCKS } else { 1 };
        let is_long = whole.workspace_bytes() > blocks * machine.block_bytes();
        let are_few = 2 * outer.extent * inner.extent <= lanes && length >= SHORTEST_CUT;
        let rows = nearest_divisor(length, lanes);
        let flops = (5.0 * (operand.count() / 2) as f64 * (length as f64).log2()) as u64;
        if !(is_long || are_few) || rows == 1 {
            return Self { passes: vec![whole], scratch_bytes: 0, flops };
        }
        let columns = length / rows;
        let down = Pass {
            points: axis(rows, [columns; 2]),
            across: vec![axis(columns, [1; 2])],
            around: vec![inner, outer],
            buffers: [OPERAND, SCRATCH],
            ..whole
        };
        let along = Pass {
            points: axis(columns, [1, rows]),
            across: vec![inner, axis(rows, [columns, 1]), outer],
            buffers: [SCRATCH, RESULT],
            ..whole
        };
        Self { passes: vec![down, along], scratch_bytes: operand.bytes(), flops }
    }

    pub fn workspace_bytes(&self) -> usize {
        self.passes.iter().map(Pass::workspace_bytes).max().unwrap_or(0)
    }

    pub fn chunks(&self) -> usize {
        self.passes.iter().map(|pass| pass.sharing().chunks).max().unwrap_or(1)
    }

    pub fn emit(&self, module: &ModuleBuilder) -> Vec<Job> {
        self.passes.iter().map(|pass| pass.emit(module, self.workspace_bytes())).collect()
    }
}

/// Positions among a job's arguments, which end with the workspaces.
const OPERAND: usize = 0;
const RESULT: usize = 1;
const SCRATCH: usize = 2;

/// A divisor of `length` that is near its square root, and leaves few lanes idle in either pass.
fn nearest_divisor(length: usize, lanes: usize) -> usize {
    let mut divisors = vec![1];
    for prime in prime_factors(length) {
        divisors.extend(divisors.clone().iter().map(|divisor| divisor * prime));
        divisors.sort_unstable();
        divisors.dedup();
    }
    let cost = |&rows: &usize| {
        let sides = [rows, length / rows].map(|side| (side as f64, side.next_multiple_of(lanes) as f64));
        sides.iter().map(|(side, padded)| padded / side + side / (length as f64).sqrt() / 8.0).sum::<f64>()
    };
    divisors.into_iter().min_by(|a, b| cost(a).total_cmp(&cost(b))).unwrap_or(1)
}
