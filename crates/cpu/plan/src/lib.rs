//! The decisions for a CPU: what lives in registers, what fuses, in which order it runs, how loops are
//! vectorised and shared among threads, and where every buffer is.
//!
//! Each function goes through the same passes, each of which opens with a picture of what it does:
//!
//! 1. `lowering` chooses how each node is done, and puts each value in registers, in memory, or into its readers.
//! 2. `fusion` groups the work that can share loops.
//! 3. `nest` composes each group's index maps into expressions for single elements.
//! 4. `schedule` chooses each nest's loop order, vectors, register tiles and chunks.
//! 5. `tiling` lets neighbouring kernels take turns on a few rows, and small independent ones run side by side. A
//!    product takes in the nest that follows it.
//! 6. `steps` puts it all in order, with the blocks of loops and branches, and polls for cancelling.
//! 7. `buffers` places every storage, and in builds with assertions audits its own work.
//!
//! The input holds only core ops, as `wootz-optimize` leaves them.

#![forbid(unsafe_code)]

mod block;
mod buffers;
mod expr;
mod fusion;
mod lowering;
mod nest;
mod schedule;
mod setting;
mod steps;
mod tiling;

use wootz_abi::{Allocation, Role};
use wootz_ir::{Computation, Error, Result};
use wootz_vir::Machine;

pub use block::*;
use buffers::Succession;
pub use expr::{Atom, AxisSet, Expr, ExprId, Exprs, Index, ScalarOp, Term};
pub use lowering::Combine;
pub use nest::{
    AxisRole, Bounded, Destination, Nest, Output, Packing, Reduction, SmallTensor, Store, Straight,
};
pub use schedule::{Access, InRun, Runs, Schedule, ScheduledNest, WindowNest};
pub use steps::Probe;
use steps::{Boundary, Planner, polls};
pub use tiling::abreast::Abreast;
pub use tiling::{Banded, Local, Reach, Rows};

#[derive(Clone, Debug)]
pub struct Options {
    pub machine: Machine,
    /// `(parameter, result)` pairs that are to be one buffer. None is written until every check and host
    /// call has succeeded.
    pub donations: Vec<(usize, usize)>,
    /// Plans all of it as if it ran very often, and nothing fitted the cache.
    pub is_all_hot: bool,
    /// Allows a product and a sum to be rounded once.
    pub fast_math: bool,
}

pub fn plan(function: &Computation, options: &Options) -> Result<Plan> {
    plan_by(&mut Planner::default(), function, options)
}

/// The same steps as [`plan`] gives, with a [`Probe`] after each value that they keep.
pub fn plan_with_probes(function: &Computation, options: &Options) -> Result<(Plan, Vec<Probe>)> {
    let mut planner = Planner::default();
    planner.probes = Some(Vec::new());
    Ok((plan_by(&mut planner, function, options)?, planner.probes.unwrap_or_default()))
}

fn plan_by(planner: &mut Planner, function: &Computation, options: &Options) -> Result<Plan> {
    let sizes = |values: &[wootz_ir::Value]| {
        values.iter().map(|&value| function.ty(value).bytes()).collect::<Vec<_>>()
    };
    let (parameters, results) = (sizes(function.parameters()), sizes(function.results()));
    let mut allocations: Vec<_> = parameters
        .iter()
        .enumerate()
        .map(|(index, &bytes)| Allocation { role: Role::Parameter(index), bytes })
        .collect();
    let mut own_results: Vec<_> = results
        .iter()
        .enumerate()
        .map(|(index, &bytes)| Some(Allocation { role: Role::Result(index), bytes }))
        .collect();
    for &(parameter, result) in &options.donations {
        match (allocations.get_mut(parameter), own_results.get_mut(result).and_then(Option::take)) {
            (Some(donor), Some(taker))
                if donor.role == Role::Parameter(parameter) && donor.bytes == taker.bytes =>
            {
                donor.role = Role::Donated { parameter, result };
            }
            _ => {
                return Err(Error::new(format!(
                    "parameter {parameter} cannot be donated to result {result}"
                )));
            }
        }
    }

    planner.has_donations = !options.donations.is_empty();
    let aliases = options.donations.iter().map(|&(old, new)| Succession { old, new }).collect();
    let boundary =
        Boundary { aliases, outlives_failure: planner.has_donations, ..Boundary::in_memory(function) };
    let mut entry = planner.block(function, &boundary, setting::Setting::new(options));
    if planner.has_donations {
        planner.interface.cancelling_may_spoil = polls::may_cancel_after_overwriting(&entry);
        // The host cannot tell where a run stopped, so a safe poll would otherwise count as a loss too.
        if !planner.interface.cancelling_may_spoil {
            polls::insert(&mut entry, &planner.interface.kernels, true);
        }
    }
    let most = buffers::most_scratch(options.machine);
    if entry.scratch_bytes.saturating_add(planner.workspaces.bytes) >= most {
        return Err(Error::new(format!(
            "the program needs more than 2^{} bytes of working memory",
            most.ilog2()
        )));
    }

    let constants = planner.interface.constants.iter().enumerate();
    allocations.extend(own_results.into_iter().flatten());
    allocations.extend(
        constants
            .map(|(index, literal)| Allocation { role: Role::Constant(index), bytes: literal.ty().bytes() }),
    );
    allocations.push(Allocation { role: Role::Scratch, bytes: entry.scratch_bytes });
    allocations.extend(planner.workspaces.allocation());
    Ok(Plan {
        machine: options.machine,
        entry,
        interface: Interface { allocations, ..std::mem::take(&mut planner.interface) },
    })
}
