//! Functions and their variables, for `wootz.function` and `wootz.load`.

use std::path::PathBuf;
use std::sync::OnceLock;

use pyo3::create_exception;
use pyo3::exceptions::{PyException, PyMemoryError, PyOSError};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;
use pyo3::types::PyInt;
use wootz::{
    Argument, ArgumentKind, Client, CompileOptions, ErrorKind, FunctionOptions, Library, LoadOptions,
    RunOptions, internal,
};

use crate::array::{Array, borrow, itemsize, name_of};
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
    internal::tensorflow_ops().collect()
}

pub fn failure(error: wootz::Error) -> PyErr {
    match error.kind() {
        ErrorKind::OutOfMemory => PyMemoryError::new_err(error.to_string()),
        ErrorKind::Io => PyOSError::new_err(error.to_string()),
        _ => Error::new_err(error.to_string()),
    }
}

/// All of a process's functions share one pool of threads.
fn client(device: &Device) -> wootz::Result<Client> {
    static CLIENT: OnceLock<Client> = OnceLock::new();
    let client =
        CLIENT.get().map_or_else(|| Client::new().map(|client| CLIENT.get_or_init(|| client)), Ok)?;
    Ok(client.clone().on(&device.0))
}

fn options(fast_math: bool) -> FunctionOptions {
    FunctionOptions::new().compile_options(CompileOptions::new().fast_math(fast_math))
}

/// A parameter's name, kind, dtype and shape.
type Parameter = (String, &'static str, Option<&'static str>, Option<Vec<Option<usize>>>);

/// The outputs of a call, and each variable that it changed: its position, and its new value unless it was
/// given as a [`Variable`].
type Launched = (Vec<Array>, Vec<(usize, Option<Array>)>);

#[pyclass(frozen, module = "wootz._native")]
struct Function(wootz::Function);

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
        py.detach(|| wootz::Function::load(&client(device)?, path, &load, &options(fast_math)))
            .map(Self)
            .map_err(failure)
    }

    /// A function of a binary FunctionDefLibrary, whose variables will be TensorFlow's.
    #[staticmethod]
    fn traced(
        py: Python<'_>,
        device: &Device,
        library: &[u8],
        name: &str,
        fast_math: bool,
    ) -> PyResult<Self> {
        let options = options(fast_math);
        let options = if device.is_cpu() { internal::never_in_place(options) } else { options };
        py.detach(|| Library::parse(&client(device)?, name, library, &options)?.function(name))
            .map(Self)
            .map_err(failure)
    }

    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    #[getter]
    fn parameters(&self) -> Vec<Parameter> {
        let describe = |parameter: wootz::Parameter| {
            let kind = match parameter.kind {
                ArgumentKind::Constant => "constant",
                ArgumentKind::Resource => "resource",
                _ => "parameter",
            };
            (parameter.name, kind, parameter.element.map(name_of), parameter.shape)
        };
        self.0.parameters().into_iter().map(describe).collect()
    }

    #[getter]
    fn needs_names(&self) -> bool {
        self.0.needs_names()
    }

    #[getter]
    fn output_names(&self) -> Vec<String> {
        self.0.output_names().to_vec()
    }

    #[getter]
    fn variables(&self) -> Vec<(&str, Variable)> {
        self.0.variables().map(|(name, variable)| (name, Variable(variable.clone()))).collect()
    }

    /// Hits, misses, evictions and entries.
    fn cache_statistics(&self) -> (u64, u64, u64, usize) {
        let statistics = self.0.cache_statistics();
        (statistics.hits, statistics.misses, statistics.evictions, statistics.entries)
    }

    fn explain_recompilation(&self) -> Option<String> {
        self.0.explain_recompilation()
    }

    fn rewind_random_ops(&self, py: Python<'_>) {
        py.detach(|| internal::rewind_random_ops(&self.0));
    }

    fn successor(&self, py: Python<'_>) -> Option<Self> {
        py.detach(|| internal::successor(&self.0)).map(Self)
    }

    /// Calls it with its own variables.
    fn run(&self, py: Python<'_>, inputs: Vec<(Bound<'_, PyAny>, PyBackedStr)>) -> PyResult<Vec<Array>> {
        let inputs =
            inputs.iter().map(|(input, dtype)| borrow(input, dtype)).collect::<PyResult<Vec<_>>>()?;
        let outputs = py.detach(|| self.0.call(&internal::with_own_variables(&self.0, &inputs)?));
        Ok(outputs.map_err(failure)?.into_iter().map(Array::from).collect())
    }

    /// Calls it with the values of variables that are kept elsewhere. Such a value may also be `None` if
    /// there is none, a [`Variable`], or the position of an earlier argument that is the same variable.
    fn launch(
        &self,
        py: Python<'_>,
        values: Vec<Bound<'_, PyAny>>,
        dtypes: Vec<PyBackedStr>,
    ) -> PyResult<Launched> {
        let source = internal::source(&self.0);
        let declared = &source.declaration().parameters;
        let (mut arguments, mut variables) = (Vec::<Argument>::new(), Vec::<Option<wootz::Variable>>::new());
        // These outlive the call, so that their views are released with the GIL held.
        let mut borrowed = Vec::new();
        for ((value, dtype), parameter) in values.iter().zip(&dtypes).zip(declared) {
            let mut array = || borrow(value, dtype).inspect(|array| borrowed.push(array.clone()));
            let variable = match value.cast::<PyInt>() {
                _ if parameter.kind != wootz_source::Kind::Resource => None,
                Ok(first) => variables.get(first.extract::<usize>()?).cloned().flatten(),
                _ if let Ok(own) = value.cast::<Variable>() => Some(own.get().0.clone()),
                _ if value.is_none() => Some(wootz::Variable::uninitialised()),
                _ => Some(wootz::Variable::new(array()?)),
            };
            arguments.push(variable.as_ref().map_or_else(|| array().map(Argument::from), |v| Ok(v.into()))?);
            variables.push(variable);
        }
        let (outputs, compilation) =
            py.detach(|| internal::launch(&self.0, &arguments, &RunOptions::new())).map_err(failure)?;
        let updates = compilation.updates().iter().filter_map(|update| {
            let variable = variables[update.argument].as_ref()?;
            let value = (!values[update.argument].is_instance_of::<Variable>()).then(|| variable.read());
            Some(value.transpose().map(|value| (update.argument, value.map(Array::from))).map_err(failure))
        });
        Ok((outputs.into_iter().map(Array::from).collect(), updates.collect::<PyResult<_>>()?))
    }
}

#[pyclass(frozen, module = "wootz._native")]
struct Variable(wootz::Variable);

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
