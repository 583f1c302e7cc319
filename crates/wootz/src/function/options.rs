//! The choices that a function leaves to its maker.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZero;
use std::sync::Arc;

use crate::{CompileOptions, Type};

type Representation = dyn Fn(&Type) -> Vec<usize> + Send + Sync;

/// How a [`Function`](crate::Function) is compiled.
#[derive(Clone)]
#[must_use]
pub struct FunctionOptions {
    pub(super) compile: CompileOptions,
    pub(super) cache_capacity: NonZero<usize>,
    pub(super) tuple_arguments: bool,
    pub(super) return_all_resources: bool,
    pub(super) representation: Option<Arc<Representation>>,
    pub(super) cores: BTreeMap<usize, usize>,
}

impl FunctionOptions {
    /// The defaults.
    pub fn new() -> Self {
        Self {
            compile: CompileOptions::new(),
            cache_capacity: const { NonZero::new(64).unwrap() },
            tuple_arguments: false,
            return_all_resources: false,
            representation: None,
            cores: BTreeMap::new(),
        }
    }

    /// The options for each compilation. Their donations are ignored, since a function makes its own.
    pub fn compile_options(self, mut compile: CompileOptions) -> Self {
        compile.donations.clear();
        Self { compile, ..self }
    }

    /// The most compilations that are kept, 64 by default. The one used longest ago goes first.
    pub fn cache_capacity(self, cache_capacity: NonZero<usize>) -> Self {
        Self { cache_capacity, ..self }
    }

    /// Makes the [compiled program](crate::Compilation::to_stablehlo) take its inputs as one tuple.
    pub fn tuple_arguments(self, tuple_arguments: bool) -> Self {
        Self { tuple_arguments, ..self }
    }

    /// Makes the compiled program return every resource that has a value, changed or not.
    pub fn return_all_resources(self, return_all_resources: bool) -> Self {
        Self { return_all_resources, ..self }
    }

    /// Chooses the shape in which a variable of a given type is stored, and in which the compiled program
    /// takes and returns it. The default is its own. It must have as many elements.
    pub fn variable_representation(self, hook: impl Fn(&Type) -> Vec<usize> + Send + Sync + 'static) -> Self {
        Self { representation: Some(Arc::new(hook)), ..self }
    }

    /// Assigns the argument at a position to a core. The compiled program says so of its input and, if it
    /// is a resource, of its update.
    pub fn core(mut self, argument: usize, core: usize) -> Self {
        self.cores.insert(argument, core);
        self
    }
}

impl Default for FunctionOptions {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for FunctionOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("FunctionOptions")
            .field("compile", &self.compile)
            .field("cache_capacity", &self.cache_capacity)
            .field("tuple_arguments", &self.tuple_arguments)
            .field("return_all_resources", &self.return_all_resources)
            .field("cores", &self.cores)
            .finish_non_exhaustive()
    }
}
