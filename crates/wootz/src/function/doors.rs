//! What `wootz.function` needs to keep TensorFlow's variables and random streams. None of it is stable.

use std::sync::Arc;

use crate::{Argument, Array, Compilation, Function, FunctionOptions, Result, RunOptions, Variable};

/// Calls a function, and tells what was run too.
pub fn launch(function: &Function, arguments: &[Argument]) -> Result<(Vec<Array>, Compilation)> {
    function.launch(arguments, &RunOptions::new())
}

/// Takes its seeded random ops back to the start of their streams.
pub fn rewind_random_ops(function: &Function) {
    function.0.streams.rewind();
}

/// If it has seeded random ops that have run: a function that goes on with their streams, but has compiled nothing.
pub fn successor(function: &Function) -> Option<Function> {
    let super::FunctionState { client, source, options, streams, .. } = &*function.0;
    let cache = Arc::new(super::Cache::new(options.cache_capacity));
    streams
        .have_moved()
        .then(|| Function::with_cache(client, source.clone(), options, cache, streams.clone()))
}

/// For variables whose memory is another library's, so that it can never be overwritten.
pub fn never_in_place(options: FunctionOptions) -> FunctionOptions {
    FunctionOptions { in_place: false, ..options }
}

/// Whether a call that did not end well has left it with no value to read.
pub fn is_lost(variable: &Variable) -> bool {
    variable.0.lock().loss.is_some()
}
