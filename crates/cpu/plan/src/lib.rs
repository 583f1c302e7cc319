//! The decisions for a CPU: what lives in registers, what fuses, in which order it runs, how loops are
//! vectorised and shared among threads, and where every buffer is.
//!
//! Each function is planned in the same stages:
//!
//! 1. `placement` marks each value as in registers, in memory, or inlined into its readers.
//! 2. `fusion` groups the work that can share loops, and orders the groups.
//! 3. `build` composes each group's index maps into expressions for single elements.
//! 4. `schedule` chooses each nest's loop order, vectors and chunks, and `unroll` its register tiles.
//! 5. `bands` chains nests that can take turns on a few rows.
//! 6. `buffers` places every storage, and in builds with assertions `audit` checks its work.
//! 7. `polls` chooses where a cancelled run stops.
//!
//! The input holds only core ops, as `wootz-optimize` leaves them.

#![forbid(unsafe_code)]

mod access;
mod algebra;
mod audit;
mod bands;
mod block;
mod buffers;
mod build;
mod choice;
mod contraction;
mod cost;
mod describe;
mod element;
mod expr;
mod fusion;
mod graph;
mod index;
mod nest;
mod placement;
mod polls;
mod probe;
mod program;
mod reduction;
mod schedule;
mod setting;
mod substitute;
mod unroll;
mod uses;

use wootz_abi::{Allocation, Role as Use};
use wootz_ir::{Computation, Error, Result};
use wootz_vir::Machine;

pub use access::{Access, InRun, Runs};
pub use bands::Chain;
pub use expr::{AxisSet, Expr, ExprId, Exprs, ScalarOp};
pub use index::{Atom, Index};
pub use nest::{Nest, Output, Reduction, Role, SmallTensor, Store, Straight};
pub use probe::Probe;
pub use program::*;
pub use reduction::Combine;
pub use schedule::Schedule;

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
    plan_by(&mut block::Planner::default(), function, options)
}

/// The same steps as [`plan`] gives, with a [`Probe`] after each value that they keep.
pub fn plan_with_probes(function: &Computation, options: &Options) -> Result<(Plan, Vec<Probe>)> {
    let mut planner = block::Planner::default();
    planner.probes = Some(Vec::new());
    Ok((plan_by(&mut planner, function, options)?, planner.probes.unwrap_or_default()))
}

fn plan_by(planner: &mut block::Planner, function: &Computation, options: &Options) -> Result<Plan> {
    let sizes = |values: &[wootz_ir::Value]| {
        values.iter().map(|&value| function.ty(value).bytes()).collect::<Vec<_>>()
    };
    let (parameters, results) = (sizes(function.parameters()), sizes(function.results()));
    let mut allocations: Vec<_> = parameters
        .iter()
        .enumerate()
        .map(|(index, &bytes)| Allocation { role: Use::Parameter(index), bytes })
        .collect();
    let mut own_results: Vec<_> = results
        .iter()
        .enumerate()
        .map(|(index, &bytes)| Some(Allocation { role: Use::Result(index), bytes }))
        .collect();
    for &(parameter, result) in &options.donations {
        match (allocations.get_mut(parameter), own_results.get_mut(result).and_then(Option::take)) {
            (Some(donor), Some(taker))
                if donor.role == Use::Parameter(parameter) && donor.bytes == taker.bytes =>
            {
                donor.role = Use::Donated { parameter, result };
            }
            _ => {
                return Err(Error::new(format!(
                    "parameter {parameter} cannot be donated to result {result}"
                )));
            }
        }
    }

    let boundary = block::Boundary::in_memory(function, options.donations.clone());
    planner.has_donations = !options.donations.is_empty();
    let mut entry = planner.block(function, &boundary, setting::Setting::new(options));
    if planner.has_donations {
        planner.interface.cancelling_may_spoil = polls::may_cancel_after_overwriting(&entry);
        // The host cannot tell where a run stopped, so a safe poll would otherwise count as a loss too.
        if !planner.interface.cancelling_may_spoil {
            polls::insert(&mut entry, &planner.interface.kernels, true);
        }
    }
    if entry.scratch_bytes >= buffers::MAX_SCRATCH {
        return Err(Error::new("the program needs more than 2^62 bytes of working memory"));
    }

    let constants = planner.interface.constants.iter().enumerate();
    allocations.extend(own_results.into_iter().flatten());
    allocations.extend(
        constants
            .map(|(index, literal)| Allocation { role: Use::Constant(index), bytes: literal.ty().bytes() }),
    );
    allocations.push(Allocation { role: Use::Scratch, bytes: entry.scratch_bytes });
    Ok(Plan {
        machine: options.machine,
        entry,
        interface: Interface { allocations, ..std::mem::take(&mut planner.interface) },
    })
}
