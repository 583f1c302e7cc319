//! Running a traced function from inside TensorFlow.
//!
//! Python makes a [`Launch`] for each function, and gives TensorFlow a `WootzLaunch` op with its number (`kernel`).
//! The kernel takes no GIL, except to say that it has compiled something.

mod api;
mod context;
mod kernel;
mod tensor;
mod variables;

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI64, AtomicU64};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use pyo3::exceptions::{PyImportError, PyMemoryError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyInt;
use wootz::internal::{self, PreparedCall};
use wootz::{Argument, ErrorKind, Function, Library};

use crate::array::{Array, borrow};
use crate::attach::attach;
use crate::device::Device;
use crate::function::{Error, Statistics, Variable, client, failure, options, statistics};
use variables::Attached;

/// Is told the number of a launch that has compiled something.
static ON_COMPILATION: OnceLock<Py<PyAny>> = OnceLock::new();

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(register_launch_op, module)?)?;
    module.add_class::<Launch>()
}

#[pyfunction]
fn register_launch_op(framework: PathBuf, on_compilation: Py<PyAny>) -> PyResult<()> {
    // SAFETY: the package passes the path that TensorFlow gives for its library.
    let is_first =
        unsafe { api::open(&framework) }.map_err(|error| PyImportError::new_err(error.to_string()))?;
    if is_first {
        _ = ON_COMPILATION.set(on_compilation);
        kernel::register().map_err(|fault| PyImportError::new_err(fault.message))?;
    }
    Ok(())
}

/// An error with one of TensorFlow's codes.
#[derive(Clone)]
struct Fault {
    code: c_int,
    message: String,
}

impl Fault {
    const INVALID_ARGUMENT: c_int = 3;
    const RESOURCE_EXHAUSTED: c_int = 8;
    const INTERNAL: c_int = 13;

    fn invalid(message: impl Into<String>) -> Self {
        Self { code: Self::INVALID_ARGUMENT, message: message.into() }
    }

    fn internal(message: &str) -> Self {
        Self { code: Self::INTERNAL, message: message.into() }
    }
}

impl<E: Into<wootz::Error>> From<E> for Fault {
    fn from(error: E) -> Self {
        let error = error.into();
        let is_exhausted = error.kind() == ErrorKind::OutOfMemory;
        let code = if is_exhausted { Self::RESOURCE_EXHAUSTED } else { Self::INVALID_ARGUMENT };
        Self { code, message: error.to_string() }
    }
}

impl From<Fault> for PyErr {
    fn from(Fault { code, message }: Fault) -> Self {
        if code == Fault::RESOURCE_EXHAUSTED {
            PyMemoryError::new_err(message)
        } else {
            Error::new_err(message)
        }
    }
}

type Parse = Box<dyn FnOnce() -> Result<Function, Fault> + Send>;

/// What a [`Launch`] and its kernels share.
struct Shared {
    id: i64,
    /// Read at the first call, since many functions are only ever compiled as part of a caller, or saved.
    function: LazyLock<Result<Function, Fault>, Parse>,
    attached: Attached,
    /// The positions of the variables that the graph around the op reads and assigns, in order.
    detached: Vec<usize>,
    replays: bool,
    /// When it was last called, or 0 if never.
    last_use: AtomicU64,
    reported_misses: AtomicU64,
}

fn launches() -> MutexGuard<'static, BTreeMap<i64, Weak<Shared>>> {
    static LAUNCHES: Mutex<BTreeMap<i64, Weak<Shared>>> = Mutex::new(BTreeMap::new());
    LAUNCHES.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Shared {
    fn find(id: i64) -> Result<Arc<Self>, Fault> {
        let found = launches().get(&id).and_then(Weak::upgrade);
        found.ok_or_else(|| {
            Fault::invalid("Wootz runs a function only in the process that has traced it and keeps it")
        })
    }

    fn function(&self) -> Result<&Function, Fault> {
        self.function.as_ref().map_err(Fault::clone)
    }

    /// The function, if it has been called. This never waits.
    fn used(&self) -> Option<&Function> {
        (self.last_use.load(Relaxed) > 0).then(|| self.function().ok()).flatten()
    }

    fn prepare<'a>(
        &self,
        function: &'a Function,
        arguments: &'a [Argument],
    ) -> wootz::Result<PreparedCall<'a>> {
        static CLOCK: AtomicU64 = AtomicU64::new(1);
        self.last_use.store(CLOCK.fetch_add(1, Relaxed), Relaxed);
        internal::prepare(function, arguments)
    }

    /// It takes the GIL, so no variable may be locked.
    fn report_compilations(&self) {
        let misses = self.used().map_or(0, |function| function.cache_statistics().misses);
        if self.reported_misses.fetch_max(misses, Relaxed) < misses
            && let Some(callback) = ON_COMPILATION.get()
        {
            attach(|py| {
                if let Err(error) = callback.call1(py, (self.id,)) {
                    error.write_unraisable(py, None);
                }
            });
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        launches().remove(&self.id);
    }
}

/// The outputs of a call, and each variable that it changed: its position, and its new value unless it was
/// given as a [`Variable`].
type Called = (Vec<Array>, Vec<(usize, Option<Array>)>);

/// A function of a binary FunctionDefLibrary, whose variables are TensorFlow's.
#[pyclass(frozen, module = "wootz._native")]
struct Launch(Arc<Shared>);

#[pymethods]
impl Launch {
    /// `attached` has the position and the shape of each variable whose handle the op takes, and `writes` tells
    /// whether the function may change any. Each must hold a type that we have.
    #[new]
    #[expect(clippy::too_many_arguments, reason = "Python passes them by name")]
    fn new(
        library: &[u8],
        name: String,
        device: &Device,
        fast_math: bool,
        attached: Vec<(c_int, Vec<usize>)>,
        writes: bool,
        detached: Vec<usize>,
        replays: bool,
    ) -> Self {
        // Processes that share a graph must not mistake each other's launches for their own.
        static NEXT_ID: LazyLock<AtomicI64> =
            LazyLock::new(|| AtomicI64::new(i64::from(std::process::id()) << 32));
        let (library, device) = (library.to_vec(), device.0.clone());
        let parse = move || {
            Ok(Library::parse(&client(&device)?, &name, library, &options(fast_math))?.function(&name)?)
        };
        let shared = Arc::new(Shared {
            id: NEXT_ID.fetch_add(1, Relaxed),
            function: LazyLock::new(Box::new(parse)),
            attached: Attached::new(attached, writes),
            detached,
            replays,
            last_use: AtomicU64::new(0),
            reported_misses: AtomicU64::new(0),
        });
        launches().insert(shared.id, Arc::downgrade(&shared));
        Self(shared)
    }

    #[getter]
    fn id(&self) -> i64 {
        self.0.id
    }

    #[getter]
    fn last_use(&self) -> u64 {
        self.0.last_use.load(Relaxed)
    }

    fn cache_statistics(&self) -> Statistics {
        self.0.used().map(statistics).unwrap_or_default()
    }

    fn explain_recompilation(&self) -> Option<String> {
        self.0.used()?.explain_recompilation()
    }

    fn rewind_random_ops(&self, py: Python<'_>) {
        py.detach(|| self.0.used().map(internal::rewind_random_ops));
    }

    fn evict_compilations(&self, py: Python<'_>) {
        py.detach(|| self.0.used().map(internal::evict_compilations));
    }

    /// Calls it with no op. A variable is given as its value, as `None` if it has none, as a [`Variable`], or as
    /// the position of an earlier argument that is the same one.
    fn call(
        &self,
        py: Python<'_>,
        values: Vec<Bound<'_, PyAny>>,
        dtypes: Vec<PyBackedStr>,
    ) -> PyResult<Called> {
        let launch = &*self.0;
        // A function that cannot be read is the better error than an argument that cannot.
        let function = launch.used().map_or_else(|| py.detach(|| launch.function()), Ok)?;
        let (mut arguments, mut variables) = (Vec::<Argument>::new(), Vec::<Option<wootz::Variable>>::new());
        // These outlive the call, so that their views are released with the GIL held.
        let mut borrowed = Vec::new();
        for (position, (value, dtype)) in values.iter().zip(&dtypes).enumerate() {
            let is_variable =
                launch.attached.index_of(position).is_some() || launch.detached.contains(&position);
            let mut array = || borrow(value, dtype).inspect(|array| borrowed.push(array.clone()));
            let variable = match value.cast::<PyInt>() {
                _ if !is_variable => None,
                Ok(first) => variables.get(first.extract::<usize>()?).cloned().flatten(),
                _ if let Ok(own) = value.cast::<Variable>() => Some(own.get().0.clone()),
                _ if value.is_none() => Some(wootz::Variable::uninitialised()),
                _ => Some(wootz::Variable::new(array()?)),
            };
            arguments.push(variable.as_ref().map_or_else(|| array().map(Argument::from), |v| Ok(v.into()))?);
            variables.push(variable);
        }
        let (outputs, compilation) = py.detach(|| {
            let call = launch.prepare(function, &arguments)?;
            let compilation = call.compilation.clone();
            let outputs = call.run(&Default::default(), None);
            launch.report_compilations();
            Ok::<_, Fault>((outputs?, compilation))
        })?;
        let updates = compilation.updates().iter().filter_map(|update| {
            let variable = variables[update.argument].as_ref()?;
            let value = (!values[update.argument].is_instance_of::<Variable>()).then(|| variable.read());
            Some(value.transpose().map(|value| (update.argument, value.map(Array::from))).map_err(failure))
        });
        Ok((outputs.into_iter().map(Array::from).collect(), updates.collect::<PyResult<_>>()?))
    }
}
