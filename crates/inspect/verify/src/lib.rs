//! Compares compiled code with the interpreter, and finds the first pass or kernel that differs.
//!
//! The numerics let some ops round differently, and a program may amplify that without limit, so no fixed
//! tolerance will do. The interpreter measures one instead, for each element of each result: it runs again
//! with those ops disturbed by as much as they may err, and sees how far the element moves.
//!
//! | Module | Its job |
//! | --- | --- |
//! | `leeway` | how far each op may be from the interpreter's answer |
//! | `reference` | interprets a program, plainly or with disturbances |
//! | `judge` | says whether rounding explains a difference |
//! | `steps` | checks each step of compiled code alone, on the values that it was really given |

mod judge;
mod leeway;
mod numbers;
mod reference;
mod steps;

use std::fmt;

use wootz_compile::{Options, PassRun};
use wootz_engine::{Connections, Executable};
use wootz_ir::{Computation, ErrorKind, Failure, Literal};
use wootz_optimize::{PIPELINE, Pass};
use wootz_plan::Plan;
use wootz_runtime::ThreadPool;
use wootz_vir::{FunctionId, Module};

use crate::judge::Judge;

/// Results that rounding has moved by more than this part of their size could hide a fault.
const AMPLIFIED: f64 = 1e-3;

/// The compiler that is on trial. The default is Wootz's own.
#[derive(Clone, Copy)]
pub struct Compiler<'c> {
    passes: &'c [Pass],
    lower: &'c dyn Fn(&Plan) -> (Module, FunctionId),
}

impl Default for Compiler<'_> {
    fn default() -> Self {
        Self { passes: PIPELINE, lower: &|plan| wootz_kernel::lower(plan, false) }
    }
}

impl<'c> Compiler<'c> {
    /// They must keep the computation's signature.
    pub fn with_passes(self, passes: &'c [Pass]) -> Self {
        Self { passes, ..self }
    }

    /// # Safety
    ///
    /// What `lower` gives will be run. It may compute wrong values, but must keep to the plan's buffers.
    pub unsafe fn with_lowering(self, lower: &'c dyn Fn(&Plan) -> (Module, FunctionId)) -> Self {
        Self { lower, ..self }
    }

    /// `plan` was made with `options`, which ask for no profile.
    fn compile(self, plan: Plan, options: &Options) -> Result<Executable> {
        let (module, entry) = (self.lower)(&plan);
        // SAFETY: it is the plan's own lowering, or one that `with_lowering`'s caller vouched for.
        let artifact = unsafe { wootz_compile::assemble(plan, &module, entry, options)? };
        Ok(Executable::load(&artifact)?)
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The program cannot be compiled or run, which is no difference.
    #[error(transparent)]
    Failed(#[from] Failure),
    #[error(transparent)]
    Refused(#[from] wootz_ir::Error),
    #[error("compiled code differs from the interpreter: {symptom}\nthe first fault is in {culprit}")]
    Differs { symptom: String, culprit: String },
}

pub type Result<T> = std::result::Result<T, Error>;

/// The results of compiled code, in which no fault was found. It prints as how well they agree.
#[derive(Debug)]
pub struct Verified {
    pub results: Vec<Literal>,
    /// The greatest difference, as a part of the greatest magnitude in its result.
    pub difference: f64,
}

impl fmt::Display for Verified {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { difference, .. } = *self;
        if difference == 0.0 {
            return f.write_str("the results equal the interpreter's");
        }
        write!(f, "the results differ from the interpreter's by up to {difference:.1e} of their size")?;
        f.write_str(if difference > AMPLIFIED {
            "; the program amplifies rounding that much, and each kernel is right by itself"
        } else {
            ", which rounding explains"
        })
    }
}

/// Compiles and runs a program that makes no host call, and compares it with the interpreter.
pub fn verify(
    pool: &ThreadPool,
    computation: &Computation,
    arguments: &[Literal],
    options: &Options,
    compiler: Compiler,
) -> Result<Verified> {
    let options = &Options { profile: false, ..options.clone() };
    let mut passes = Vec::new();
    let core = wootz_compile::optimize(computation, compiler.passes, options, |run| passes.push(run))?;
    let executable = compiler.compile(wootz_plan::plan(&core, &options.for_planner())?, options)?;
    let outcome =
        match executable.run_literals(arguments, Connections { pool: Some(pool), ..Default::default() }) {
            Err(error) if error.kind != ErrorKind::CheckFailed => return Err(error.into()),
            outcome => outcome,
        };

    let mut judge = Judge::new(computation, arguments, options.fast_math)?;
    let faulty_step = || steps::first_fault(pool, &core, arguments, options, compiler);
    if let Some(symptom) = judge.objection(outcome.as_deref().map_err(|error| &*error.message))? {
        let culprit = match faulty_pass(&mut judge, computation, &passes, arguments)? {
            Some(pass) => pass,
            None => faulty_step()?.unwrap_or_else(|| {
                "the placing of buffers, or in code that probes disturb: no pass or step is wrong by itself".into()
            }),
        };
        return Err(Error::Differs { symptom, culprit });
    }
    let results = outcome?;
    let difference = judge.difference(&results);
    if difference > AMPLIFIED
        && let Some(culprit) = faulty_step()?
    {
        return Err(Error::Differs {
            symptom: format!("by up to {difference:.1e} of a result's size"),
            culprit,
        });
    }
    Ok(Verified { results, difference })
}

/// The first pass whose output, when it is interpreted, does not give the results of the input.
fn faulty_pass(
    judge: &mut Judge,
    input: &Computation,
    passes: &[PassRun],
    arguments: &[Literal],
) -> Result<Option<String>> {
    let mut before = input;
    for (number, PassRun { name, output, .. }) in (1..).zip(passes) {
        if std::mem::replace(&mut before, output) != output {
            let outcome = Judge::new(output, arguments, false)?.into_expected();
            if let Some(symptom) = judge.objection(outcome.as_deref().map_err(String::as_str))? {
                return Ok(Some(format!("the pass {number:02}-{name}, after which {symptom}")));
            }
        }
    }
    Ok(None)
}
