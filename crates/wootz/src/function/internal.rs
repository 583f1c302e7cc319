//! What Wootz's own doors need of functions. None of it is stable.

use std::sync::Arc;

use wootz_source::Source;

pub use super::lower::Lowered;
use crate::{
    Argument, Array, Client, Compilation, Executable, Function, FunctionOptions, Library, Result, RunOptions,
    Variable,
};

pub fn function(client: &Client, source: Arc<dyn Source>, options: &FunctionOptions) -> Function {
    Function::from_source(client, source, options)
}

pub fn library(
    client: &Client,
    functions: Arc<dyn wootz_source::Library>,
    options: &FunctionOptions,
) -> Library {
    Library::from_source(client, functions, options)
}

pub fn source(function: &Function) -> &Arc<dyn Source> {
    &function.0.source
}

/// What would be compiled for a signature.
pub fn lower(function: &Function, signature: &[wootz_source::Argument]) -> Result<Lowered> {
    super::lower::lower(&*function.0.source, signature, &function.0.options)
}

/// The arguments that [`Function::run`] would call it with, even if the inputs need names.
pub fn with_own_variables(function: &Function, inputs: &[Array]) -> Result<Vec<Argument>> {
    function.with_own_variables(inputs)
}

/// Calls a function, and tells what was run too.
pub fn launch(
    function: &Function,
    arguments: &[Argument],
    options: &RunOptions,
) -> Result<(Vec<Array>, Compilation)> {
    function.launch(arguments, options)
}

/// Takes its seeded random ops back to the start of their streams.
pub fn rewind_random_ops(function: &Function) {
    function.0.streams.rewind();
}

/// If it has seeded random ops that have run: a function that goes on with their streams, but has compiled nothing.
pub fn successor(function: &Function) -> Option<Function> {
    let super::Shared { client, source, options, streams, .. } = &*function.0;
    let cache = Arc::new(super::Cache::new(options.cache_capacity));
    streams
        .have_moved()
        .then(|| Function::with_cache(client, source.clone(), options, cache, streams.clone()))
}

pub fn executable(compilation: &Compilation) -> &Executable {
    &compilation.0.program.0
}

/// For variables whose memory is another library's, so that it can never be overwritten.
pub fn never_in_place(options: FunctionOptions) -> FunctionOptions {
    FunctionOptions { in_place: false, ..options }
}

/// Whether a call that did not end well has left it with no value to read.
pub fn is_lost(variable: &Variable) -> bool {
    variable.0.lock().loss.is_some()
}
