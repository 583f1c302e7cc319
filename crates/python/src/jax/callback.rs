//! `pure_callback`, `io_callback`, `debug.print` and all else that calls Python from a program.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use wootz_engine::Invocation;
use wootz_ir::{Attribute, HostError};
use wootz_plugin::RunContext;

use super::HOST;
use crate::attach::attach;

pub const TARGETS: [&str; 2] = ["xla_ffi_python_cpu_callback", "xla_ffi_partitioned_python_cpu_callback"];

/// The number of the type under which jaxlib lends a run its [`LentCallbacks`]: a hash of XLA's name for it.
const CALLBACKS_TYPE: i64 = 7357244197867843242;

#[repr(C)]
struct LentCallbacks {
    functions: *const *mut pyo3::ffi::PyObject,
    count: u32,
}

pub fn call(call: &mut Invocation<'_, '_>, context: Option<&RunContext>) -> Result<(), HostError> {
    let callbacks =
        context.and_then(|context| context.get(CALLBACKS_TYPE)).ok_or("JAX lent the run no callbacks")?;
    // SAFETY: that is what the type's number stands for, and jaxlib keeps it until the run ends.
    let functions = unsafe {
        let LentCallbacks { functions, count } = *callbacks.cast();
        wootz_pjrt::array(functions, count as usize)
    };
    let Invocation { op, operand_types: types, operands, results } = call;
    let Some(Attribute::Literal(index)) = op.attributes.get("index") else {
        return Err("there is no attribute `index`".into());
    };
    let index = index.as_slice::<u64>().and_then(<[u64]>::first);
    let &function =
        index.and_then(|&index| functions.get(index as usize)).ok_or("there is no such callback")?;

    attach(|py| {
        // The callback may keep its arguments, and the run's memory does not last, so they are copies.
        let copy = |bytes: &[u8]| {
            PyBytes::new_with(py, bytes.len(), |copy| {
                copy.copy_from_slice(bytes);
                Ok(())
            })
        };
        let operands = types
            .iter()
            .zip(*operands)
            .map(|(ty, bytes)| Ok((ty.element.name(), &ty.dims[..], copy(bytes)?)));
        let run = || {
            // SAFETY: it is a Python object that jaxlib holds.
            let function = unsafe { Bound::from_borrowed_ptr(py, function) };
            let arguments = (function, operands.collect::<PyResult<Vec<_>>>()?);
            HOST.wait()
                .backend
                .bind(py)
                .call_method1(intern!(py, "run_callback"), arguments)?
                .extract::<Vec<Bound<'_, PyBytes>>>()
        };
        let returned = run().map_err(|error| describe(py, &error))?;
        if !returned.iter().map(|bytes| bytes.as_bytes().len()).eq(results.iter().map(|bytes| bytes.len())) {
            return Err("the callback's results differ in size from those that were declared".into());
        }
        results.iter_mut().zip(returned).for_each(|(result, bytes)| result.copy_from_slice(bytes.as_bytes()));
        Ok(())
    })
}

/// As Python would print it. Libraries look for their own exceptions in this text.
fn describe(py: Python<'_>, error: &PyErr) -> String {
    let traceback = error.traceback(py).and_then(|traceback| traceback.format().ok());
    format!("{}{error}", traceback.unwrap_or_default())
}
