//! Shows what each stage of the compiler made, as text or as one page.
//!
//! It only reads what the compiler leaves, and decides nothing. Whatever a model has named is escaped, for
//! a terminal as for a browser.

#![forbid(unsafe_code)]

mod dump;
mod memory;
mod outline;
mod page;
mod sources;
mod text;
mod vector_ir;

use wootz_compile::{PassRun, Result, Stage, Stages};
use wootz_ir::Computation;
use wootz_stablehlo::Listing;

pub use dump::{compile, generate};
pub use page::{Profile, page};

/// A program as text that can be compiled again, with its source locations.
pub fn runnable(computation: &Computation) -> String {
    Listing { locations: true, elides_constants: false }.print(computation)
}

fn file_name(stages: &Stages, stage: Stage) -> String {
    let extension = match stage {
        Stage::Input | Stage::Pass(_) | Stage::Optimized => "mlir",
        Stage::Summary
        | Stage::Fusion
        | Stage::Schedule
        | Stage::Buffers
        | Stage::VectorIr
        | Stage::Legal => "txt",
        Stage::LlvmIr => "ll",
        Stage::Assembly => "s",
    };
    format!("{}.{extension}", stages.name(stage))
}

pub fn text(stages: &Stages, stage: Stage) -> Result<String> {
    let listing = Listing { locations: true, elides_constants: true };
    Ok(match stage {
        Stage::Summary => text::summary(stages),
        Stage::Input => runnable(&stages.input),
        Stage::Pass(pass) => {
            format!("// After {}\n{}", stages.name(stage), listing.print(&stages.passes[pass].output))
        }
        Stage::Optimized => listing.print(&stages.plan.entry.function),
        Stage::Fusion => text::fusion(&stages.plan),
        Stage::Schedule => text::schedule(&stages.plan),
        Stage::Buffers => text::buffers(&stages.plan),
        Stage::VectorIr => vector_ir::print(&stages.module),
        Stage::Legal => vector_ir::print(stages.legal().as_ref().unwrap_or(&stages.module)),
        Stage::LlvmIr => stages.llvm_ir()?,
        Stage::Assembly => stages.assembly()?,
    })
}

/// The name, the number of ops and the time of the input and of each pass that changed it.
fn pass_table(stages: &Stages) -> Vec<[String; 3]> {
    let row = |stage| match stage {
        Stage::Input => Some([stages.name(stage), stages.input.all_nodes().len().to_string(), String::new()]),
        Stage::Pass(pass) => {
            let PassRun { output, time, .. } = &stages.passes[pass];
            Some([stages.name(stage), output.all_nodes().len().to_string(), format!("{time:.1?}")])
        }
        _ => None,
    };
    stages.list().into_iter().filter_map(row).collect()
}
