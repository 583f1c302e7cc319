//! The choices that compiling and running leave to the caller.

use std::sync::Arc;

use wootz_compile::Isa;
use wootz_runtime::Cancel;

use crate::{Feed, Result};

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

    fn to_isa(self) -> Isa {
        match self {
            Self::Sse2 => Isa::Sse2,
            Self::Avx2 => Isa::Avx2,
            Self::Avx512 => Isa::Avx512,
            Self::Neon => Isa::Neon,
        }
    }

    fn from_isa(isa: Isa) -> Self {
        match isa {
            Isa::Sse2 => Self::Sse2,
            Isa::Avx2 => Self::Avx2,
            Isa::Avx512 => Self::Avx512,
            Isa::Neon => Self::Neon,
            _ => unreachable!("Wootz itself does not run on {isa:?}"),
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

    pub(crate) fn for_compiler(&self) -> Result<wootz_compile::Options> {
        let machine = wootz_compile::machine_of_process(self.instruction_set.map(InstructionSet::to_isa))?;
        Ok(wootz_compile::Options {
            fast_math: self.fast_math,
            profile: self.profile,
            donations: self.donations.clone(),
            uses_disk_cache: !self.skips_disk_cache,
            ..wootz_compile::Options::new(machine)
        })
    }
}

/// What one run is connected to. The default is nothing.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct RunOptions {
    pub(crate) infeed: Option<Feed>,
    pub(crate) outfeed: Option<Feed>,
    cancel: Option<CancelToken>,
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
pub struct CancelToken(Arc<Cancel>);

impl CancelToken {
    /// A token that is not cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes every run with this token, now or later, fail with [`Cancelled`](crate::ErrorKind::Cancelled).
    /// A run notices when it starts, when a loop repeats, between large kernels, and at a host call or a
    /// blocked feed.
    pub fn cancel(&self) {
        self.0.set();
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }
}
