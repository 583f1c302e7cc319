//! What Python adds to the PJRT plugin, which this library also exports.

mod callback;
mod interrupt;
mod transport;

use std::ffi::c_void;
use std::sync::OnceLock;

use pyo3::exceptions::{PyKeyboardInterrupt, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};
use wootz_ir::HostError;
use wootz_pjrt::ffi;
use wootz_plugin::{Embedder, Handlers, Partitioned, Target};
use wootz_runtime::exchange::Transport;

use self::interrupt::Interrupts;
use crate::attach::attach;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(embed_plugin, module)?)?;
    module.add_function(wrap_pyfunction!(handler_that_meets_xla, module)?)?;
    module.add_function(wrap_pyfunction!(register_ffi_type, module)?)
}

struct JaxHost {
    /// The module `wootz._jax_host`.
    backend: Py<PyAny>,
    interrupts: Interrupts,
}

static HOST: OnceLock<JaxHost> = OnceLock::new();

/// Gives the plugin the module that does for it what needs JAX.
#[pyfunction]
fn embed_plugin(py: Python<'_>, backend: Py<PyAny>) -> PyResult<()> {
    let host = JaxHost { backend, interrupts: Interrupts::new(py)? };
    wootz_plugin::embed(HOST.get_or_init(|| host));
    Ok(())
}

/// A capsule to register with XLA, by which the plugin learns to make errors that jaxlib can read.
#[pyfunction]
fn handler_that_meets_xla(py: Python<'_>) -> PyResult<Bound<'_, PyAny>> {
    let handler: ffi::Handler = wootz_plugin::meet_xla;
    // SAFETY: the thread is attached, and the call gives a new reference or sets an error.
    unsafe {
        Bound::from_owned_ptr_or_err(
            py,
            pyo3::ffi::PyCapsule_New(handler as *mut c_void, std::ptr::null(), None),
        )
    }
}

/// Tells the plugin how to free a type of state that XLA has already given a number.
#[pyfunction]
fn register_ffi_type(name: &str, id: &Bound<'_, PyAny>, info: Option<&Bound<'_, PyAny>>) -> PyResult<()> {
    let (id, info) = (contents(id)?.cast::<i64>(), info.map(contents).transpose()?);
    // SAFETY: `jax.ffi.register_ffi_type` requires these types of its capsules.
    let (id, deleter) = unsafe { (*id, info.and_then(|info| (*info.cast::<ffi::TypeInfo>()).deleter)) };
    wootz_plugin::register_type(name.as_bytes(), id, deleter);
    Ok(())
}

/// The pointer in a capsule of any name.
fn contents(capsule: &Bound<'_, PyAny>) -> PyResult<*mut c_void> {
    // SAFETY: the thread is attached, and both functions check that the object is a capsule.
    let pointer = unsafe {
        pyo3::ffi::PyCapsule_GetPointer(capsule.as_ptr(), pyo3::ffi::PyCapsule_GetName(capsule.as_ptr()))
    };
    if pointer.is_null() { Err(PyErr::fetch(capsule.py())) } else { Ok(pointer) }
}

fn stages(capsules: &Bound<'_, PyDict>) -> PyResult<Handlers> {
    let handler = |stage| -> PyResult<_> {
        let pointer = capsules.get_item(stage)?.as_ref().map(contents).transpose()?;
        // SAFETY: `jax.ffi.register_ffi_target` requires a handler of each capsule, and none holds null.
        Ok(pointer.map(|pointer| unsafe { std::mem::transmute::<*mut c_void, ffi::Handler>(pointer) }))
    };
    Ok(Handlers {
        instantiate: handler("instantiate")?,
        prepare: handler("prepare")?,
        initialize: handler("initialize")?,
        execute: handler("execute")?
            .ok_or_else(|| PyValueError::new_err("it has no handler for `execute`"))?,
    })
}

/// PJRT carries only text, so a `KeyboardInterrupt` is raised again once Python runs.
fn message(py: Python<'_>, error: &PyErr) -> String {
    let text = error.value(py).to_string();
    if error.is_instance_of::<PyKeyboardInterrupt>(py) {
        wootz_plugin::Interrupts::raise(&HOST.wait().interrupts);
    }
    text
}

impl Embedder for JaxHost {
    fn find_target(&self, name: &str) -> Result<Option<Target>, HostError> {
        if callback::TARGETS.contains(&name) {
            return Ok(Some(Target::Native(callback::call)));
        }
        attach(|py| {
            let find = || {
                let capsules: Option<Bound<'_, PyDict>> =
                    self.backend.bind(py).call_method1("find_target", (name,))?.extract()?;
                capsules.as_ref().map(stages).transpose()
            };
            Ok(find().map_err(|error| message(py, &error))?.map(Target::Foreign))
        })
    }

    fn check_options(&self, options: &[u8]) -> Result<(), HostError> {
        attach(|py| {
            let checked = self.backend.bind(py).call_method1("check_options", (options,));
            Ok(checked.map(drop).map_err(|error| message(py, &error))?)
        })
    }

    fn partition(
        &self,
        stablehlo: &[u8],
        options: &[u8],
        device_ids: &[i64],
    ) -> Result<Partitioned, HostError> {
        attach(|py| {
            let parts = self.backend.bind(py).call_method1("partition", (stablehlo, options, device_ids));
            let parts = parts.and_then(|parts| parts.extract::<(Bound<'_, PyBytes>, Bound<'_, PyBytes>)>());
            let (stablehlo, hlo) = parts.map_err(|error| message(py, &error))?;
            Ok(Partitioned { stablehlo: stablehlo.as_bytes().into(), hlo: hlo.as_bytes().into() })
        })
    }

    fn transport(&self, device_ids: &[i32]) -> Box<dyn Transport> {
        Box::new(transport::ThroughXla(device_ids.into()))
    }

    fn interrupts(&self) -> Option<&dyn wootz_plugin::Interrupts> {
        self.interrupts.are_watched().then_some(&self.interrupts)
    }
}
