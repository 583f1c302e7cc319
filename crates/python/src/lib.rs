//! `wootz._native`, the native half of the Python package.
//!
//! Everything is in this one shared object, so that a wheel holds one copy of LLVM.

mod array;
mod attach;
mod command;
mod device;
mod dlpack;
mod export;
mod function;
mod jax;
mod library;
mod tensorflow;

use pyo3::prelude::*;

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    if cfg!(feature = "static-llvm") {
        wootz_runtime::release_loaded_pages();
    }
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    command::register(module)?;
    jax::register(module)?;
    export::register(module)?;
    function::register(module)?;
    library::register(module)?;
    tensorflow::register(module)?;
    module.add_class::<device::Device>()
}
