//! Products, factorisations, Fourier transforms and sorts, written once in the vector IR.
//!
//! A [`Routine`] is code for an op that takes whole buffers. How it works depends on the shapes and the machine
//! alone. Its jobs' arguments are the operands, the results, the scratch that all workers share, and their
//! workspaces, no two of which overlap. If there are several jobs, the position of the one that runs follows, as an `I64`.

#![forbid(unsafe_code)]

pub mod factor;
mod fourier;
mod number;
pub mod product;
mod sharing;
pub mod sort;

use wootz_ir::{Computation, Op, TensorType};
use wootz_vir::{FunctionId, Job, Machine, ModuleBuilder, V};

/// Emits a function of scalars, given its arguments as they are in memory, and gives its one result.
pub type CallScalars = for<'b> fn(&Computation, &[V<'b>]) -> V<'b>;

#[derive(Clone, Debug)]
pub struct Routine {
    family: Family,
    pub scratch_bytes: usize,
    /// For each worker.
    pub workspace_bytes: usize,
    pub flops: u64,
    /// Those of its main job, which no other job with workspaces exceeds.
    pub chunks: usize,
}

#[derive(Clone, Debug)]
enum Family {
    Product(Box<product::BlockedProduct>),
    Factor(factor::Factorisation),
    Fourier(fourier::Fourier),
    Sort { schedule: sort::RowSort, comparator: Option<Computation> },
}

impl Routine {
    /// The routine for a sort, a transform or a factorisation of row-major operands. `None` for any other op.
    pub fn of_op(op: &Op, operands: &[TensorType], machine: Machine) -> Option<Self> {
        if let Op::Sort { .. } | Op::TopK { .. } = op {
            let schedule = sort::schedule(op, operands, machine);
            return Some(Self {
                scratch_bytes: schedule.scratch_bytes(),
                workspace_bytes: schedule.workspace_bytes(),
                flops: 0,
                chunks: schedule.chunks(),
                family: Family::Sort { schedule, comparator: op.computations().pop().cloned() },
            });
        }
        if let Op::Dft { axis, inverse } = *op {
            let schedule = fourier::Fourier::new(&operands[0], axis, inverse, machine);
            return Some(Self {
                scratch_bytes: schedule.scratch_bytes,
                workspace_bytes: schedule.workspace_bytes(),
                flops: schedule.flops,
                chunks: schedule.chunks(),
                family: Family::Fourier(schedule),
            });
        }
        let schedule = factor::schedule(op, operands, machine)?;
        Some(Self {
            scratch_bytes: schedule.scratch_bytes,
            workspace_bytes: schedule.workspace_bytes,
            flops: schedule.flops,
            chunks: schedule.chunks,
            family: Family::Factor(schedule),
        })
    }

    /// `None` if a plain loop nest is as quick.
    pub fn of_contraction(contraction: &product::Contraction, machine: Machine) -> Option<Self> {
        let schedule = Box::new(product::schedule(contraction, machine)?);
        let each =
            if schedule.is_halved() { 1 } else { 2 } * contraction.dot.map_or(1, |dot| dot.terms() as u64);
        Some(Self {
            scratch_bytes: schedule.scratch_bytes(),
            workspace_bytes: schedule.workspace_bytes(),
            flops: contraction.axes.iter().fold(each, |flops, axis| flops.saturating_mul(axis.extent as u64)),
            chunks: schedule.sharing().chunks,
            family: Family::Product(schedule),
        })
    }

    /// Leaves out what it can of the results that are `unused`, which are given by their positions.
    pub fn without(mut self, unused: &[usize]) -> Self {
        match &mut self.family {
            Family::Factor(schedule) => schedule.leave_out(unused),
            Family::Sort { schedule, .. } => schedule.left_out = unused.to_vec(),
            Family::Product(_) | Family::Fourier(_) => {}
        }
        self
    }

    /// The positions of the results that need no memory.
    pub fn left_out(&self) -> &[usize] {
        match &self.family {
            Family::Factor(schedule) => schedule.left_out(),
            Family::Sort { schedule, .. } => &schedule.left_out,
            Family::Product(_) | Family::Fourier(_) => &[],
        }
    }

    /// What kind of routine it is, for people.
    pub fn kind(&self) -> &'static str {
        match &self.family {
            Family::Product(schedule) if schedule.is_halved() => "half of a blocked matrix product, mirrored",
            Family::Product(_) => "a blocked matrix product",
            Family::Factor(schedule) => schedule.kind(),
            Family::Fourier(_) => "a Fourier transform in each lane",
            Family::Sort { .. } => "a sort of rows",
        }
    }

    /// Only a product has any.
    pub fn windows(&self) -> product::ForWindows<&product::Window> {
        if let Family::Product(schedule) = &self.family { schedule.windows() } else { [None; 3] }
    }

    /// The jobs to run, in order, given a function for each of its windows.
    pub fn emit(
        &self,
        module: &ModuleBuilder,
        call: CallScalars,
        functions: product::ForWindows<FunctionId>,
    ) -> Vec<Job> {
        match &self.family {
            Family::Product(schedule) => schedule.emit(module, functions),
            Family::Factor(schedule) => schedule.emit(module),
            Family::Fourier(schedule) => schedule.emit(module),
            Family::Sort { schedule, comparator } => schedule.emit(module, &|elements| {
                call(comparator.as_ref().expect("only a sort with a comparator calls one"), elements)
            }),
        }
    }
}
