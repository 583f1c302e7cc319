//! The choices that compiling and running leave to the caller.

use std::sync::Arc;

use wootz_runtime::{Cancel, Guard};
use wootz_vir::{Isa, Machine};

use crate::engine::peers::Peer;
use crate::{Error, ErrorKind, Feed, Result};

/// What runs a computation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Engine {
    /// Machine code, generated for the computation.
    #[default]
    Native,
    /// The slow, plain reference. It uses one thread, has no kernels to profile, and overwrites no argument.
    Interpreter,
}

/// The vector instructions that generated code uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum InstructionSet {
    /// x86-64's baseline.
    Sse2,
    /// x86-64-v3.
    Avx2,
    /// x86-64-v4.
    Avx512,
    /// AArch64's baseline.
    Neon,
}

impl InstructionSet {
    /// Those that this processor runs, best first.
    pub fn available() -> Vec<Self> {
        Isa::available().into_iter().map(Self::from_isa).collect()
    }

    fn from_environment() -> Option<Result<Self>> {
        let name = std::env::var_os("WOOTZ_ISA").filter(|name| !name.is_empty())?;
        let known =
            [("sse2", Self::Sse2), ("avx2", Self::Avx2), ("avx512", Self::Avx512), ("neon", Self::Neon)];
        let found = known.into_iter().find(|known| name.eq_ignore_ascii_case(known.0));
        let message = || format!("WOOTZ_ISA must be sse2, avx2, avx512 or neon, but is `{}`", name.display());
        Some(found.map(|known| known.1).ok_or_else(|| Error::invalid_argument(message())))
    }

    fn from_isa(isa: Isa) -> Self {
        match isa {
            Isa::Sse2 => Self::Sse2,
            Isa::Avx2 => Self::Avx2,
            Isa::Avx512 => Self::Avx512,
            Isa::Neon => Self::Neon,
        }
    }
}

/// How to compile. The default is native code for this processor, with exact arithmetic.
#[derive(Clone, Debug, Default, Hash)]
#[must_use]
pub struct CompileOptions {
    pub(crate) engine: Engine,
    pub(crate) instruction_set: Option<InstructionSet>,
    pub(crate) profile: bool,
    pub(crate) fast_math: bool,
    pub(crate) donations: Vec<(usize, usize)>,
    pub(crate) skips_disk_cache: bool,
    pub(crate) is_all_hot: bool,
    /// What a dump is called, if not by the function's name.
    pub(crate) label: Option<String>,
}

impl CompileOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses what runs the computation.
    pub fn engine(self, engine: Engine) -> Self {
        Self { engine, ..self }
    }

    /// Chooses one of the [available](InstructionSet::available) instruction sets. The default is the one
    /// that `WOOTZ_ISA` names, or else the best.
    pub fn instruction_set(self, instruction_set: InstructionSet) -> Self {
        Self { instruction_set: Some(instruction_set), ..self }
    }

    /// Counts and times each kernel, for [`Executable::profile`](crate::Executable::profile). Without
    /// this, the code has no counters in it.
    pub fn profile(self, profile: bool) -> Self {
        Self { profile, ..self }
    }

    /// Allows rewrites of floating-point arithmetic that change its rounding or its special values.
    pub fn fast_math(self, fast_math: bool) -> Self {
        Self { fast_math, ..self }
    }

    /// Lets a result take over the memory of a parameter of the same size.
    ///
    /// The argument is overwritten only if the run is given its last clone. Otherwise it is copied first,
    /// so no array is ever seen to change.
    pub fn donate(mut self, parameter: usize, result: usize) -> Self {
        self.donations.push((parameter, result));
        self
    }

    pub(crate) fn machine(&self) -> Result<Machine> {
        let chosen = self.instruction_set.map(Ok).or_else(InstructionSet::from_environment);
        let Some(wanted) = chosen.transpose()? else { return Ok(Machine::host()) };
        match Isa::available().into_iter().find(|&isa| InstructionSet::from_isa(isa) == wanted) {
            Some(isa) => Ok(Machine::of(isa)),
            None => {
                Err(Error::new(ErrorKind::Unsupported, format!("this processor does not run {wanted:?}")))
            }
        }
    }
}

/// What one run is connected to. The default is nothing.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RunOptions {
    pub(crate) infeed: Option<Feed>,
    pub(crate) outfeed: Option<Feed>,
    cancel: Option<CancelToken>,
    pub(crate) guard: Option<Guard>,
    pub(crate) peer: Option<Arc<Peer>>,
}

impl RunOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// The queue that the program's infeeds take from.
    pub fn infeed(self, feed: &Feed) -> Self {
        Self { infeed: Some(feed.clone()), ..self }
    }

    /// The queue that the program's outfeeds add to.
    pub fn outfeed(self, feed: &Feed) -> Self {
        Self { outfeed: Some(feed.clone()), ..self }
    }

    /// The token that can end the run.
    pub fn cancel_token(self, token: &CancelToken) -> Self {
        Self { cancel: Some(token.clone()), ..self }
    }

    pub(crate) fn cancel(&self) -> Option<&Cancel> {
        self.cancel.as_ref().map(|token| &*token.0)
    }
}

/// Ends runs from another thread. Clones are the same token.
#[derive(Clone, Debug, Default)]
pub struct CancelToken(pub(crate) Arc<Cancel>);

impl CancelToken {
    /// A token that is not cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes every run with this token, now or later, fail with [`ErrorKind::Cancelled`]. A run notices
    /// when it starts, when a loop repeats, between large kernels, and at a host call or a blocked feed.
    pub fn cancel(&self) {
        self.0.set();
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.check().is_err()
    }
}
