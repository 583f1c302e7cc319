//! What `wootz.function` needs to keep TensorFlow's variables and random streams. None of it is stable.

pub use super::launch::PreparedCall;
use crate::{Argument, Function, Result, Variable};

/// The first half of a call, after which its caller can still decline it.
pub fn prepare<'a>(function: &'a Function, arguments: &'a [Argument]) -> Result<PreparedCall<'a>> {
    function.prepare(arguments)
}

/// Takes its seeded random ops back to the start of their streams.
pub fn rewind_random_ops(function: &Function) {
    function.0.streams.rewind();
}

/// Frees its code. Its random ops keep their places.
pub fn evict_compilations(function: &Function) {
    function.0.cache.clear();
}

/// Whether a call that did not end well has left it with no value to read.
pub fn is_lost(variable: &Variable) -> bool {
    variable.0.lock().loss.is_some()
}
