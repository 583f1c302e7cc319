//! The choices that compiling leaves to its caller.

use std::ffi::OsString;

use wootz_ir::{Computation, Failure};
use wootz_machine::{Extensions, Isa, Machine};

use crate::Result;

#[derive(Clone, Debug, Hash)]
pub struct Options {
    /// What to plan for. It may be invented, as long as its instruction set is real.
    pub machine: Machine,
    /// Allows rewrites of floating-point arithmetic that change its rounding or its special values.
    pub fast_math: bool,
    /// Counts and times each kernel.
    pub profile: bool,
    /// `(parameter, result)` pairs that are to be one buffer.
    pub donations: Vec<(usize, usize)>,
    /// Tunes all code as if it ran very often, so that small tests reach the paths that large programs take.
    pub is_all_hot: bool,
    pub uses_disk_cache: bool,
    /// Has LLVM compile for this process even where we have an emitter of our own.
    pub prefers_llvm: bool,
}

impl Options {
    /// Exact arithmetic, and nothing else asked for, unless by the environment.
    pub fn new(machine: Machine) -> Self {
        Self {
            machine,
            fast_math: false,
            profile: false,
            donations: Vec::new(),
            is_all_hot: false,
            uses_disk_cache: false,
            prefers_llvm: setting("WOOTZ_LLVM").is_some(),
        }
    }

    pub fn for_optimizer(&self) -> wootz_optimize::Options {
        wootz_optimize::Options { machine: self.machine, fast_math: self.fast_math }
    }

    pub fn for_planner(&self) -> wootz_plan::Options {
        wootz_plan::Options {
            machine: self.machine,
            donations: self.donations.clone(),
            is_all_hot: self.is_all_hot,
            fast_math: self.fast_math,
        }
    }
}

/// The value of a variable of the environment, unless it is empty or `0`.
pub fn setting(variable: &str) -> Option<OsString> {
    std::env::var_os(variable).filter(|value| !value.is_empty() && value != "0")
}

/// The machine of the instruction set that is `wanted`, or else that `WOOTZ_ISA` names, or else of the best.
/// A level that is asked for has no extensions, so that it gives the same bits everywhere.
pub fn machine_of_process(wanted: Option<Isa>) -> Result<Machine> {
    let Some(isa) = wanted.map(Ok).or_else(isa_of_environment).transpose()? else {
        return Ok(Machine::host());
    };
    check_runs_here(Machine::of(isa)).map(|()| Machine::of(isa))
}

fn isa_of_environment() -> Option<Result<Isa>> {
    let setting = std::env::var_os("WOOTZ_ISA").filter(|setting| !setting.is_empty())?;
    let known = [Isa::Sse2, Isa::Avx2, Isa::Avx512, Isa::Neon];
    let found = known.into_iter().find(|&isa| setting.eq_ignore_ascii_case(name(Machine::of(isa))));
    let message = || format!("WOOTZ_ISA must be sse2, avx2, avx512 or neon, but is `{}`", setting.display());
    Some(found.ok_or_else(|| Failure::invalid_argument(message())))
}

pub(crate) fn name(machine: Machine) -> String {
    machine.extension_names().fold(format!("{:?}", machine.isa), |name, extension| name + "+" + extension)
}

/// Whether this processor runs the machine of that [`name`].
pub(crate) fn runs_named(named: &str) -> bool {
    let extensions = [
        Extensions::NONE,
        Extensions::BYTES,
        Extensions { byte_dot: false, bf16_dot: true },
        Extensions::ALL,
    ];
    let mut machines =
        Isa::available().into_iter().flat_map(|isa| extensions.map(|each| Machine::of(isa).with(each)));
    machines.any(|machine| machine.runs_here() && name(machine) == named)
}

pub(crate) fn check_runs_here(machine: Machine) -> Result<()> {
    match machine.runs_here() {
        true => Ok(()),
        false => Err(Failure::unsupported(format!("this processor does not run {}", name(machine)))),
    }
}

/// Each `(parameter, result)` pair must be of one size, and neither may be in another pair.
pub fn check_donations(computation: &Computation, donations: &[(usize, usize)]) -> Result<()> {
    let (parameters, results) = (computation.parameters(), computation.results());
    let (mut given, mut taken) = (vec![false; parameters.len()], vec![false; results.len()]);
    for &(parameter, result) in donations {
        let ty = |value: Option<&_>| value.map(|&value| computation.ty(value));
        let cause = match (ty(parameters.get(parameter)), ty(results.get(result))) {
            (None, _) => "there is no such parameter".into(),
            (_, None) => "there is no such result".into(),
            (Some(from), Some(to)) if from.bytes() != to.bytes() => {
                format!("a {from} and a {to} differ in size")
            }
            _ if given[parameter] || taken[result] => "one of them is already in a donation".into(),
            _ => {
                (given[parameter], taken[result]) = (true, true);
                continue;
            }
        };
        return Err(Failure::invalid_argument(format!(
            "cannot donate parameter {parameter} to result {result}: {cause}"
        )));
    }
    Ok(())
}
