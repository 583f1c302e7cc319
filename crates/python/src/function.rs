//! The functions of `wootz.load`, and variables.

use std::path::PathBuf;
use std::sync::OnceLock;

use pyo3::create_exception;
use pyo3::exceptions::{PyException, PyMemoryError, PyOSError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use wootz::{
    Argument, ArgumentKind, Client, CompileOptions, ErrorKind, FunctionOptions, LoadOptions, internal,
};

use crate::array::{Array, borrow, itemsize, public_name_of};
use crate::device::Device;

create_exception!(wootz, Error, PyException, "A program was refused, or its run failed.");

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("Error", module.py().get_type::<Error>())?;
    module.add_function(wrap_pyfunction!(itemsize, module)?)?;
    module.add_function(wrap_pyfunction!(tensorflow_ops, module)?)?;
    module.add_class::<Array>()?;
    module.add_class::<Function>()?;
    module.add_class::<Variable>()
}

/// The family and the signature of each op.
#[pyfunction]
fn tensorflow_ops() -> Vec<(&'static str, &'static str)> {
    wootz_tensorflow::op_signatures().collect()
}

pub fn failure(error: impl Into<wootz::Error>) -> PyErr {
    let error = error.into();
    match error.kind() {
        ErrorKind::OutOfMemory => PyMemoryError::new_err(error.to_string()),
        ErrorKind::Io => PyOSError::new_err(error.to_string()),
        _ => Error::new_err(error.to_string()),
    }
}

/// All of a process's functions share one pool of threads.
pub fn client(device: &wootz::Device) -> wootz::Result<Client> {
    static CLIENT: OnceLock<Client> = OnceLock::new();
    let client =
        CLIENT.get().map_or_else(|| Client::new().map(|client| CLIENT.get_or_init(|| client)), Ok)?;
    Ok(client.clone().on(device))
}

pub fn options(fast_math: bool) -> FunctionOptions {
    FunctionOptions::new().compile_options(CompileOptions::new().fast_math(fast_math))
}

/// A cache's hits, misses, evictions and entries.
pub type Statistics = (u64, u64, u64, usize);

pub fn statistics(function: &wootz::Function) -> Statistics {
    let statistics = function.cache_statistics();
    (statistics.hits, statistics.misses, statistics.evictions, statistics.entries)
}

/// A parameter's name, kind, dtype and shape.
type Parameter = (String, &'static str, Option<&'static str>, Option<Vec<Option<usize>>>);

#[pyclass(frozen, module = "wootz._native")]
struct Function {
    function: wootz::Function,
    /// For each parameter, whether it is a variable.
    is_resource: Vec<bool>,
}

impl Function {
    fn new(function: wootz::Function) -> Self {
        let is_resource = |parameter: &wootz::Parameter| parameter.kind == ArgumentKind::Resource;
        Self { is_resource: function.parameters().iter().map(is_resource).collect(), function }
    }

    /// The inputs are in the order of the parameters, even if the model gives that no meaning.
    fn call_with_own_variables(&self, inputs: &[wootz::Array]) -> wootz::Result<Vec<wootz::Array>> {
        let mut inputs = inputs.iter().map(Argument::from);
        let mut variables = self.function.variables().map(|(_, variable)| Argument::from(variable));
        let next = |&is_resource: &bool| if is_resource { variables.next() } else { inputs.next() };
        let mut arguments = Vec::from_iter(self.is_resource.iter().filter_map(next));
        // Any that are left over make the count wrong.
        arguments.extend(inputs);
        self.function.call(&arguments)
    }
}

#[pymethods]
impl Function {
    /// A model from a file, with variables of its own.
    #[staticmethod]
    fn load(
        device: &Bound<'_, Device>,
        path: PathBuf,
        config: Option<PathBuf>,
        signature: Option<String>,
        tags: Vec<String>,
        function: Option<String>,
        fast_math: bool,
    ) -> PyResult<Self> {
        let (py, device) = (device.py(), device.get());
        let load = LoadOptions::new().tags(tags);
        let load = config.into_iter().fold(load, LoadOptions::config);
        let load = signature.into_iter().fold(load, LoadOptions::signature);
        let load = function.into_iter().fold(load, LoadOptions::function);
        py.detach(|| wootz::Function::load(&client(&device.0)?, path, &load, &options(fast_math)))
            .map(Self::new)
            .map_err(failure)
    }

    #[getter]
    fn name(&self) -> &str {
        self.function.name()
    }

    #[getter]
    fn parameters(&self) -> Vec<Parameter> {
        let describe = |parameter: wootz::Parameter| {
            let kind = match parameter.kind {
                ArgumentKind::Constant => "constant",
                ArgumentKind::Resource => "resource",
                _ => "parameter",
            };
            (parameter.name, kind, parameter.element.map(public_name_of), parameter.shape)
        };
        self.function.parameters().into_iter().map(describe).collect()
    }

    #[getter]
    fn needs_names(&self) -> bool {
        self.function.needs_names()
    }

    #[getter]
    fn output_names(&self) -> Vec<String> {
        self.function.output_names().to_vec()
    }

    #[getter]
    fn variables(&self) -> Vec<(&str, Variable)> {
        self.function.variables().map(|(name, variable)| (name, Variable(variable.clone()))).collect()
    }

    fn cache_statistics(&self) -> Statistics {
        statistics(&self.function)
    }

    fn explain_recompilation(&self) -> Option<String> {
        self.function.explain_recompilation()
    }

    /// Calls it with its own variables.
    fn run(&self, py: Python<'_>, inputs: Vec<(Bound<'_, PyAny>, PyBackedStr)>) -> PyResult<Vec<Array>> {
        let inputs =
            inputs.iter().map(|(input, dtype)| borrow(input, dtype)).collect::<PyResult<Vec<_>>>()?;
        let outputs = py.detach(|| self.call_with_own_variables(&inputs));
        Ok(outputs.map_err(failure)?.into_iter().map(Array::from).collect())
    }
}

#[pyclass(frozen, module = "wootz._native")]
pub struct Variable(pub wootz::Variable);

#[pymethods]
impl Variable {
    #[new]
    fn uninitialised() -> Self {
        Self(wootz::Variable::uninitialised())
    }

    #[getter]
    fn is_lost(&self, py: Python<'_>) -> bool {
        py.detach(|| internal::is_lost(&self.0))
    }

    /// The value, if it has one.
    fn read(&self, py: Python<'_>) -> PyResult<Option<Array>> {
        let value = py.detach(|| self.0.ty().map(|_| self.0.read()).transpose());
        Ok(value.map_err(failure)?.map(Array::from))
    }

    /// Gives it a copy of `value`.
    fn assign(&self, py: Python<'_>, value: &Bound<'_, PyAny>, dtype: &str) -> PyResult<()> {
        let value = borrow(value, dtype)?;
        py.detach(|| {
            wootz::Array::from_bytes(value.ty().clone(), value.bytes()).map(|copy| self.0.assign(copy))
        })
        .map_err(failure)
    }
}
