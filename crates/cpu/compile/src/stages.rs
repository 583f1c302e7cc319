//! All that comes before the back end, and what each part of it leaves.

use std::time::Duration;

use wootz_ir::{Computation, ErrorKind, Failure, Op, random};
use wootz_optimize::{PIPELINE, Pass, run_passes};
use wootz_plan::Plan;
use wootz_vir::{FunctionId, Module, legalize};

use crate::{BackEnd, Options, Result, check_donations};

/// One program, at each stage on its way to the back end.
pub struct Stages {
    /// If the computation draws seeds, this takes a random state instead.
    pub input: Computation,
    pub passes: Vec<PassRun>,
    pub plan: Plan,
    pub module: Module,
    pub entry: FunctionId,
    pub back_end: BackEnd,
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
    Legal,
    LlvmIr,
    Assembly,
}

const AFTER_PASSES: [Stage; 8] = [
    Stage::Optimized,
    Stage::Fusion,
    Stage::Schedule,
    Stage::Buffers,
    Stage::VectorIr,
    Stage::Legal,
    Stage::LlvmIr,
    Stage::Assembly,
];

fn unsupported(error: wootz_ir::Error) -> Failure {
    error.of_kind(ErrorKind::Unsupported)
}

/// What is left after `passes`. `observe` is given what each of them leaves.
pub fn optimize(
    input: &Computation,
    passes: &[Pass],
    options: &Options,
    mut observe: impl FnMut(PassRun),
) -> Result<Computation> {
    for node in input.nodes() {
        if let Op::Prebuilt { executable, .. } = &node.op {
            return Err(executable.needs_device().of_kind(ErrorKind::InvalidArgument));
        }
    }
    let output = run_passes(input, passes, &options.for_optimizer(), |pass, output, time| {
        observe(PassRun { name: pass.name, output: output.clone(), time });
    });
    output.map_err(unsupported)
}

/// An equal computation in which calls are inlined and constants folded, and whose loops and branches take only
/// what they use. It suits any machine or device.
pub fn simplify(computation: &Computation, fast_math: bool) -> wootz_ir::Result<Computation> {
    let last = PIPELINE.iter().position(|pass| pass.name == "simplify").expect("the pipeline simplifies");
    let options = wootz_optimize::Options { fast_math, ..Default::default() };
    run_passes(computation, &PIPELINE[..=last], &options, |_, _, _| {})
}

impl Stages {
    /// Those of a program that is to run in this process.
    pub fn new(computation: &Computation, options: &Options) -> Result<Self> {
        Self::towards(BackEnd::just_in_time(options), computation, options, true)
    }

    /// Unless someone will look at them, the passes' outputs are let go at once, and later ones reuse their memory.
    pub(crate) fn towards(
        back_end: BackEnd,
        computation: &Computation,
        options: &Options,
        keeps_passes: bool,
    ) -> Result<Self> {
        check_donations(computation, &options.donations)?;
        let input =
            random::with_state(computation).map_err(unsupported)?.unwrap_or_else(|| computation.clone());
        let mut passes = Vec::new();
        let core = optimize(&input, PIPELINE, options, |run| passes.extend(keeps_passes.then_some(run)))?;
        let plan = wootz_plan::plan(&core, &options.for_planner()).map_err(unsupported)?;
        let (module, entry) = wootz_kernel::lower(&plan, options.profile);
        let back_end = back_end.for_module(&module);
        Ok(Self { input, passes, plan, module, entry, back_end })
    }

    pub fn llvm_ir(&self) -> Result<String> {
        wootz_llvm::llvm_ir(&self.module, self.entry).map_err(Failure::internal)
    }

    pub fn assembly(&self) -> Result<String> {
        self.back_end.assembly(&self.module, self.entry)
    }

    /// The vector IR as our own back end has it. LLVM takes it as it is.
    pub fn legal(&self) -> Option<Module> {
        let BackEnd::Direct(emitter) = self.back_end else { return None };
        Some(legalize(&self.module, self.entry, emitter.instructions()).0)
    }

    /// The stages in order, without the passes that changed nothing.
    pub fn list(&self) -> Vec<Stage> {
        let passes = (0..self.passes.len()).filter(|&pass| self.changes(pass)).map(Stage::Pass);
        let is_direct = matches!(self.back_end, BackEnd::Direct(_));
        let later = AFTER_PASSES.into_iter().filter(|&stage| is_direct || stage != Stage::Legal);
        [Stage::Summary, Stage::Input].into_iter().chain(passes).chain(later).collect()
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
            Stage::Legal => "legal",
            Stage::LlvmIr => "llvm",
            Stage::Assembly => "asm",
        }
        .into()
    }

    fn changes(&self, pass: usize) -> bool {
        let before = pass.checked_sub(1).map_or(&self.input, |previous| &self.passes[previous].output);
        *before != self.passes[pass].output
    }
}
