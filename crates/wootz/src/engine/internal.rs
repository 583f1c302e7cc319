//! The compiler in parts, for the tools that look into it. None of it is stable.

use wootz_explain::Stages;
use wootz_ir as ir;
use wootz_plan::Plan;
use wootz_vir::{FunctionId, Module};

use super::{Compiled, Native, generate};
use crate::{Client, CompileOptions, Computation, Executable, Result};

/// Gives a program the name that its dump is to have.
pub fn labelled(options: CompileOptions, label: &str) -> CompileOptions {
    CompileOptions { label: Some(label.into()), ..options }
}

/// What each stage of the compiler makes of a program.
pub fn stages(computation: &ir::Computation, options: &CompileOptions) -> Result<Stages> {
    generate::stages(computation, options.machine()?, options)
}

/// What the planner is told of the options.
pub fn plan_options(options: &CompileOptions) -> Result<wootz_plan::Options> {
    Ok(generate::plan_options(options.machine()?, options))
}

/// The instruction set that native code is generated for, under these options and the environment.
pub fn instruction_set(options: &CompileOptions) -> Result<wootz_vir::Isa> {
    Ok(options.machine()?.isa)
}

/// Runs the back end on the vector IR of a plan, which has no profile counters.
pub fn compile_plan(
    client: &Client,
    mut plan: Plan,
    module: &Module,
    entry: FunctionId,
) -> Result<Executable> {
    let image = generate::link(wootz_llvm::compile(module, entry), plan.machine, &mut plan.interface)?;
    let native = Native::from_image(&image, plan.interface, plan.machine, false)?;
    let computation = Computation(plan.entry.function);
    let signature = [computation.parameter_types(), computation.result_types()];
    Ok(Executable::assemble(client, signature, Compiled::Native(Box::new(native))))
}
