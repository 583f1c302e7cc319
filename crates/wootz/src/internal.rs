//! What Wootz's own command and Python package need of the types of this crate. None of it is stable.
//!
//! Whatever else they share with it lives in a lower crate, which they use themselves.

use std::sync::Arc;

use wootz_ir as ir;
use wootz_runtime::ThreadPool;

pub use crate::device::{build_for_device, staged};
pub use crate::function::doors::{PreparedCall, evict_compilations, is_lost, prepare, rewind_random_ops};
use crate::{Array, Client, CompileOptions, Computation};

pub fn computation(computation: ir::Computation) -> Computation {
    Computation(computation)
}

pub fn from_engine(array: wootz_engine::Array) -> Array {
    Array::from_engine(array)
}

pub fn into_engine(array: Array) -> wootz_engine::Array {
    array.into_engine()
}

/// A client like this one, but for its threads.
pub fn with_pool(client: &Client, pool: Arc<ThreadPool>) -> Client {
    let mut client = client.clone();
    client.pool = pool;
    client
}

/// Compiles even what the disk cache has, so that the compiler can be timed.
pub fn without_disk_cache(options: CompileOptions) -> CompileOptions {
    CompileOptions { skips_disk_cache: true, ..options }
}
