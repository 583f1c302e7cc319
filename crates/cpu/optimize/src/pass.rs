//! Passes, and the runner that times and names them.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use wootz_ir::{Computation, Error, Result};
use wootz_machine::Machine;

use crate::PIPELINE;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Options {
    /// The processor whose vectors and caches the layouts are to suit.
    pub machine: Machine,
    /// Allows rewrites that may change rounding, the sign of a zero, or what infinities and NaNs give.
    pub fast_math: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { machine: Machine::host(), fast_math: false }
    }
}

impl Options {
    /// How long an axis must be to fill a vector of `f32`, the type that layouts are chosen for.
    pub(crate) fn lanes(&self) -> usize {
        self.machine.vector_bytes / size_of::<f32>()
    }
}

/// A named step from one function to another of the same signature.
#[derive(Clone, Copy)]
pub struct Pass {
    pub name: &'static str,
    run: Run,
}

#[derive(Clone, Copy)]
enum Run {
    Plain(fn(&Computation) -> Result<Computation>),
    WithOptions(fn(&Computation, &Options) -> Result<Computation>),
}

impl Pass {
    pub const fn new(name: &'static str, run: fn(&Computation) -> Result<Computation>) -> Self {
        Self { name, run: Run::Plain(run) }
    }

    pub const fn with_options(
        name: &'static str,
        run: fn(&Computation, &Options) -> Result<Computation>,
    ) -> Self {
        Self { name, run: Run::WithOptions(run) }
    }
}

/// Runs the whole of [`PIPELINE`].
pub fn optimize(function: &Computation, options: &Options) -> Result<Computation> {
    run_passes(function, PIPELINE, options, |_, _, _| {})
}

/// Runs `passes` in order, and shows `observe` what each one made and how long it took.
pub fn run_passes(
    function: &Computation,
    passes: &[Pass],
    options: &Options,
    mut observe: impl FnMut(&Pass, &Computation, Duration),
) -> Result<Computation> {
    let signature = |f: &Computation| (f.types(f.parameters()), f.types(f.results()));
    let mut current = function.clone();
    let mut outputs = FxHashMap::default();
    for (position, pass) in passes.iter().enumerate() {
        // A pass has nothing to add to its own work.
        if outputs.get(pass.name) == Some(&current) {
            continue;
        }
        let start = Instant::now();
        current = match pass.run {
            Run::Plain(run) => run(&current),
            Run::WithOptions(run) => run(&current, options),
        }?;
        if signature(&current) != signature(function) {
            return Err(Error::new(format!("the {} pass changed the signature of {function:?}", pass.name)));
        }
        observe(pass, &current, start.elapsed());
        if passes[position + 1..].iter().any(|later| later.name == pass.name) {
            outputs.insert(pass.name, current.clone());
        }
    }
    Ok(current)
}
