//! Shows what each stage of the compiler made, as text or as one page.
//!
//! It only reads what the compiler leaves, and decides nothing. Whatever a model has named is escaped, for
//! a terminal as for a browser.

#![forbid(unsafe_code)]

mod memory;
mod outline;
mod page;
mod sources;
mod text;
mod vector_ir;

use std::time::Duration;

use rustc_hash::FxHashSet;
use wootz_ir::Computation;
use wootz_plan::Plan;
use wootz_stablehlo::Listing;
use wootz_vir::{FunctionId, Module};

pub use page::Profile;

/// One program, at each stage on its way to the back end.
pub struct Stages {
    pub input: Computation,
    pub passes: Vec<PassRun>,
    pub plan: Plan,
    pub module: Module,
    pub entry: FunctionId,
}

pub struct PassRun {
    pub name: &'static str,
    pub output: Computation,
    pub time: Duration,
}

/// Something that can be shown as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Summary,
    Input,
    /// The IR after the pass at this position.
    Pass(usize),
    Optimized,
    Fusion,
    Schedule,
    Buffers,
    VectorIr,
    LlvmIr,
    Assembly,
}

const AFTER_PASSES: [Stage; 7] = [
    Stage::Optimized,
    Stage::Fusion,
    Stage::Schedule,
    Stage::Buffers,
    Stage::VectorIr,
    Stage::LlvmIr,
    Stage::Assembly,
];

/// A program as text that can be compiled again, with its source locations.
pub fn runnable(computation: &Computation) -> String {
    Listing { locations: true, elides_constants: false }.print(computation)
}

impl Stages {
    /// The stages in order, without the passes that changed nothing.
    pub fn list(&self) -> Vec<Stage> {
        let passes = (0..self.passes.len()).filter(|&pass| self.changes(pass)).map(Stage::Pass);
        [Stage::Summary, Stage::Input].into_iter().chain(passes).chain(AFTER_PASSES).collect()
    }

    /// The stages that `name` stands for: one of them, each run of a pass, or all the `passes`.
    pub fn named(&self, name: &str) -> Option<Vec<Stage>> {
        let passes = (0..self.passes.len()).map(Stage::Pass);
        let is_named = |&stage: &Stage| match stage {
            Stage::Pass(pass) if name == "passes" => self.changes(pass),
            Stage::Pass(pass) if name == self.passes[pass].name => true,
            _ => name == self.name(stage),
        };
        let all = [Stage::Summary, Stage::Input].into_iter().chain(passes).chain(AFTER_PASSES);
        Some(Vec::from_iter(all.filter(is_named))).filter(|stages| !stages.is_empty() || name == "passes")
    }

    pub fn name(&self, stage: Stage) -> String {
        match stage {
            Stage::Summary => "summary",
            Stage::Input => "input",
            Stage::Pass(pass) => return format!("{:02}-{}", pass + 1, self.passes[pass].name),
            Stage::Optimized => "optimized",
            Stage::Fusion => "fusion",
            Stage::Schedule => "schedule",
            Stage::Buffers => "buffers",
            Stage::VectorIr => "vir",
            Stage::LlvmIr => "llvm",
            Stage::Assembly => "asm",
        }
        .into()
    }

    pub fn file_name(&self, stage: Stage) -> String {
        let extension = match stage {
            Stage::Input | Stage::Pass(_) | Stage::Optimized => "mlir",
            Stage::Summary | Stage::Fusion | Stage::Schedule | Stage::Buffers | Stage::VectorIr => "txt",
            Stage::LlvmIr => "ll",
            Stage::Assembly => "s",
        };
        format!("{}.{extension}", self.name(stage))
    }

    pub fn text(&self, stage: Stage) -> wootz_llvm::Result<String> {
        let listing = Listing { locations: true, elides_constants: true };
        Ok(match stage {
            Stage::Summary => text::summary(self),
            Stage::Input => runnable(&self.input),
            Stage::Pass(pass) => {
                format!("// After {}\n{}", self.name(stage), listing.print(&self.passes[pass].output))
            }
            Stage::Optimized => listing.print(&self.plan.entry.function),
            Stage::Fusion => text::fusion(&self.plan),
            Stage::Schedule => text::schedule(&self.plan),
            Stage::Buffers => text::buffers(&self.plan),
            Stage::VectorIr => vector_ir::print(&self.module),
            Stage::LlvmIr => wootz_llvm::llvm_ir(&self.module, self.entry)?,
            Stage::Assembly => wootz_llvm::assembly(&self.module, self.entry)?,
        })
    }

    /// An HTML page that refers to no other file. In place of a profile, it may say why there is none.
    pub fn page(&self, title: &str, profile: Result<&Profile, &str>) -> String {
        page::render(self, title, profile)
    }

    fn changes(&self, pass: usize) -> bool {
        let before = pass.checked_sub(1).map_or(&self.input, |previous| &self.passes[previous].output);
        *before != self.passes[pass].output
    }

    /// The name, the number of ops and the time of the input and of each pass that changed it.
    fn pass_table(&self) -> Vec<[String; 3]> {
        let row = |stage| match stage {
            Stage::Input => Some([self.name(stage), count_ops(&self.input).to_string(), String::new()]),
            Stage::Pass(pass) => {
                let PassRun { output, time, .. } = &self.passes[pass];
                Some([self.name(stage), count_ops(output).to_string(), format!("{time:.1?}")])
            }
            _ => None,
        };
        self.list().into_iter().filter_map(row).collect()
    }
}

/// Those of each nested function count once.
fn count_ops(computation: &Computation) -> usize {
    let (mut count, mut seen, mut pending) = (0, FxHashSet::default(), vec![computation]);
    while let Some(function) = pending.pop() {
        count += function.nodes().len();
        let nested = function.nodes().iter().flat_map(|node| node.op.computations());
        pending.extend(nested.filter(|&nested| seen.insert(nested)));
    }
    count
}
