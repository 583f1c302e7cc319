//! The driver: the way from a computation to machine code, which running, exporting and inspecting share.
//!
//! ```text
//! computation ─► optimize ─► plan ─► kernel ─► back end ─► link ─► Artifact ◄─► bytes, and the disk cache
//!                └────────── Stages ────────┘
//! ```
//!
//! Nothing here runs the code. Deep programs need a deep stack, and folding needs the standard floating-point mode,
//! so callers come through the runtime's `as_compiler`.

mod back_end;
mod cache;
mod options;
mod saved;
mod stages;

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use bytes::Bytes;
use wootz_artifact::{Artifact, FunctionInfo, Manifest};
use wootz_ir::{Computation, Failure, Literal};
use wootz_link::{Image, Symbol};
use wootz_plan::{Interface, Plan};
use wootz_vir::{FunctionId, Module};

pub use crate::back_end::{BackEnd, Tuning};
pub use crate::options::{Options, check_donations, machine_of_process, setting};
pub use crate::saved::{restore, save};
pub use crate::stages::{PassRun, Stage, Stages, optimize, simplify};
pub use wootz_machine::{Extensions, Isa, Machine};

pub type Result<T> = std::result::Result<T, Failure>;

/// Is shown the stages of a program before the back end has them.
pub type Watcher<'w> = dyn Fn(&Stages) -> Result<()> + 'w;

/// The version, and a hash of the compiler's source.
pub const BUILD: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("WOOTZ_BUILD"));

pub struct Compiled {
    pub artifact: Artifact,
    pub is_from_cache: bool,
}

/// Compiles for this process. To be watched, the compiler has to run, so a watcher bypasses the disk cache.
pub fn compile(computation: &Computation, options: &Options, watcher: Option<&Watcher>) -> Result<Compiled> {
    options::check_runs_here(options.machine)?;
    let back_end = BackEnd::just_in_time(options);
    let afresh = || {
        let generate = || generate(computation, options, back_end, watcher);
        let (image, interface) = match back_end {
            BackEnd::Direct(_) => generate()?,
            _ => beside_warming_up(options.machine, generate)?,
        };
        // SAFETY: our own stages made them of the computation, for an instruction set that was checked above.
        let artifact = unsafe { artifact(computation, image, interface, options) };
        Ok(Compiled { artifact, is_from_cache: false })
    };
    match options.uses_disk_cache && watcher.is_none() {
        true => cache::find_or_compile(computation, options, back_end, afresh),
        false => afresh(),
    }
}

/// Compiles for any machine, and leaves the image to the caller.
pub fn generate(
    computation: &Computation,
    options: &Options,
    back_end: BackEnd,
    watcher: Option<&Watcher>,
) -> Result<(Image, Interface)> {
    let stages = Stages::towards(back_end, computation, options, watcher.is_some())?;
    watcher.map_or(Ok(()), |watcher| watcher(&stages))?;
    // The earlier stages end here, and leave their memory to the back end.
    let take = |stages: Stages| (stages.back_end, stages.module, stages.entry, stages.plan.interface);
    let (back_end, module, entry, mut interface) = take(stages);
    Ok((back_end.image(&module, entry, &mut interface)?, interface))
}

/// Runs only the back end, for a tool that brings its own plan and vector IR.
///
/// # Safety
///
/// `plan` must have been made with `options`, and the function `entry` must keep to its interface as the plan's own
/// lowering does.
pub unsafe fn assemble(
    plan: Plan,
    module: &Module,
    entry: FunctionId,
    options: &Options,
) -> Result<Artifact> {
    options::check_runs_here(options.machine)?;
    let mut interface = plan.interface;
    let image = BackEnd::just_in_time(options).for_module(module).image(module, entry, &mut interface)?;
    // SAFETY: the caller vouches for the code, and its instruction set was checked above.
    Ok(unsafe { artifact(&plan.entry.function, image, interface, options) })
}

/// A process's first compilation with LLVM pages that in while our own passes run.
fn beside_warming_up<T>(machine: Machine, compile: impl FnOnce() -> T) -> T {
    static IS_WARM: AtomicBool = AtomicBool::new(false);
    thread::scope(|scope| {
        // It only saves time, so a failure is left for the real compilation to meet.
        if !IS_WARM.swap(true, Ordering::Relaxed) {
            drop(thread::Builder::new().spawn_scoped(scope, || wootz_llvm::warm_up(machine).is_ok()));
        }
        compile()
    })
}

/// # Safety
///
/// `image` and `interface` must be what `computation` was compiled to with `options`, for this processor.
unsafe fn artifact(
    computation: &Computation,
    image: Image,
    interface: Interface,
    options: &Options,
) -> Artifact {
    let Interface { allocations, constants, host_calls, checks, kernels, cancelling_may_spoil } = interface;
    let parameters = computation.types(computation.parameters());
    let taken = allocations.iter().filter(|allocation| {
        matches!(allocation.role, wootz_abi::Role::Parameter(_) | wootz_abi::Role::Donated { .. })
    });
    let function = |Symbol { name, offset, size }| FunctionInfo { name, offset, size };
    let manifest = Manifest {
        instruction_set: options::name(options.machine),
        entry: image.entry,
        functions: image.functions.into_iter().map(function).collect(),
        is_random: taken.count() > parameters.len(),
        parameters,
        results: computation.types(computation.results()),
        allocations,
        host_calls,
        checks,
        kernels,
        is_profiled: options.profile,
        cancelling_may_spoil,
    };
    // SAFETY: the caller's promise.
    unsafe { Artifact::new(manifest.into(), image.bytes.into(), shared_bytes(constants)) }
}

/// The elements of each literal, with no copy.
fn shared_bytes(literals: Vec<Literal>) -> Vec<Bytes> {
    struct Elements(Literal);

    impl AsRef<[u8]> for Elements {
        fn as_ref(&self) -> &[u8] {
            self.0.bytes()
        }
    }

    literals.into_iter().map(|literal| Bytes::from_owner(Elements(literal))).collect()
}
