//! Turns a plan into vector IR.
//!
//! The entry holds the program's control flow and its straight-line code. Each loop nest is a task of
//! its own that takes its buffers as arguments, so that equal nests are compiled once.

#![forbid(unsafe_code)]

mod abreast;
mod arithmetic;
mod bands;
mod block;
mod frame;
mod iteration;
mod joint;
mod lanes;
mod launch;
mod memory;
mod nest;
mod prefetch;
mod registers;
mod scan;
mod stack;
mod straight;

use wootz_plan::Plan;
use wootz_vir::{FunctionId, Module, ModuleBuilder};

pub use joint::{joint_allocations, lower_jointly};
pub use stack::{PROGRAM, entry_in_scratch};

/// Returns the module and its `wootz_abi::Entry`. With `profile`, the code updates the run's counters.
pub fn lower(plan: &Plan, profile: bool) -> (Module, FunctionId) {
    let module = ModuleBuilder::new(plan.machine);
    let entry = block::entry(&module, plan, profile);
    (module.finish(), entry)
}
