//! The way from a computation to machine code, which running, exporting and explaining share.

use wootz_explain::{PassRun, Stages};
use wootz_ir as ir;
use wootz_link::Image;
use wootz_llvm::Objects;
use wootz_optimize::{PIPELINE, run_passes};
use wootz_plan::Interface;
use wootz_vir::{FunctionId, Machine, Module};

use super::watch::Dump;
use crate::{CompileOptions, Error, ErrorKind, Result};

/// `back_end` makes the object files of a module and its entry.
pub(crate) fn generate(
    computation: &ir::Computation,
    machine: Machine,
    options: &CompileOptions,
    back_end: impl FnOnce(&Module, FunctionId) -> wootz_llvm::Result<Objects>,
) -> Result<(Image, Interface)> {
    let name = options.label.as_deref().unwrap_or(computation.name());
    let dump = Dump::begin(name, computation)?;
    let stages = stages(computation, machine, options)?;
    dump.map(|dump| dump.finish(name, &stages)).transpose()?;
    let mut interface = stages.plan.interface;
    Ok((link(back_end(&stages.module, stages.entry), machine, &mut interface)?, interface))
}

/// All that comes before the back end.
pub(super) fn stages(
    computation: &ir::Computation,
    machine: Machine,
    options: &CompileOptions,
) -> Result<Stages> {
    let unsupported = |error| Error::from_ir(ErrorKind::Unsupported, error);
    let mut passes = Vec::new();
    let optimize_options = wootz_optimize::Options { machine, fast_math: options.fast_math };
    let core = run_passes(computation, PIPELINE, &optimize_options, |pass, output, time| {
        passes.push(PassRun { name: pass.name, output: output.clone(), time });
    });
    let plan = core.and_then(|core| wootz_plan::plan(&core, &plan_options(machine, options)));
    let plan = plan.map_err(unsupported)?;
    let (module, entry) = wootz_kernel::lower(&plan, options.profile);
    Ok(Stages { input: computation.clone(), passes, plan, module, entry })
}

pub(super) fn plan_options(machine: Machine, options: &CompileOptions) -> wootz_plan::Options {
    wootz_plan::Options {
        machine,
        donations: options.donations.clone(),
        is_all_hot: options.is_all_hot,
        fast_math: options.fast_math,
    }
}

/// An image that keeps within the stack that a program may take, for which `interface` may get more scratch.
pub(super) fn link(
    objects: wootz_llvm::Result<Objects>,
    machine: Machine,
    interface: &mut Interface,
) -> Result<Image> {
    let Objects { files, stack } = objects.map_err(internal)?;
    let image = wootz_link::link(files).map_err(internal)?;
    let Some((module, entry)) = wootz_kernel::entry_in_scratch(machine, stack, &mut interface.allocations)
    else {
        return Ok(image);
    };
    let object = wootz_llvm::object_around(&module, entry).map_err(internal)?;
    wootz_link::link_around(image, wootz_kernel::PROGRAM, object).map_err(internal)
}

fn internal(error: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Internal, error)
}
