//! Libraries, for `wootz.export`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use wootz_export::{Entry, Exported, Recipe, Size};
use wootz_model::Described;
use wootz_runtime::as_compiler;

use crate::array::{borrow, element_named};
use crate::function::failure;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(export, module)?)
}

/// See `wootz._export.traced`.
#[derive(FromPyObject)]
struct Traced<'py> {
    program: PyBackedBytes,
    function: Option<String>,
    inputs: Vec<TracedInput<'py>>,
    outputs: Vec<String>,
    shapes: BTreeMap<String, String>,
}

#[derive(FromPyObject)]
struct TracedInput<'py> {
    name: String,
    dtype: Option<String>,
    shape: Option<Vec<Option<usize>>>,
    value: Option<Bound<'py, PyAny>>,
}

impl TracedInput<'_> {
    fn describe(self) -> PyResult<Described> {
        let Self { name, dtype, shape, value } = self;
        let unknown =
            |dtype| PyTypeError::new_err(format!("a library cannot take `{name}`, an array of {dtype}"));
        let element =
            dtype.as_deref().map(|dtype| element_named(dtype).ok_or_else(|| unknown(dtype))).transpose()?;
        let value = value.zip(dtype).map(|(value, dtype)| borrow(&value, &dtype)).transpose()?;
        let value = value
            .map(|array| wootz::internal::into_engine(array).to_literal())
            .transpose()
            .map_err(failure)?;
        Ok(Described { name, element, shape, value })
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Options {
    bounds: Vec<(String, usize)>,
    target: Option<String>,
    cpu: Option<String>,
    cpp_class: Option<String>,
    feed_variables: Vec<String>,
    callbacks_fail: bool,
    profile: bool,
    fast_math: bool,
    linker: Option<PathBuf>,
}

impl Options {
    fn recipe(self, name: &str) -> Recipe {
        let Self {
            bounds,
            target,
            cpu,
            cpp_class,
            feed_variables: fed,
            callbacks_fail,
            profile,
            fast_math,
            linker,
        } = self;
        let (name, features) = (name.into(), String::new());
        let bounds = bounds.into_iter().map(|(name, bound)| Size { name, bound }).collect();
        Recipe {
            name,
            fed,
            bounds,
            target,
            cpu,
            features,
            cpp_class,
            callbacks_fail,
            profile,
            fast_math,
            linker,
        }
    }
}

/// The fields of [`Exported`], with the linker only if it is missing.
type Written = (PathBuf, PathBuf, Option<PathBuf>, Option<PathBuf>, Vec<String>);

#[pyfunction]
fn export(
    py: Python<'_>,
    entries: Vec<(Option<String>, Traced<'_>)>,
    name: &str,
    out: PathBuf,
    options: Options,
) -> PyResult<Written> {
    let open = |(entry, traced): (Option<String>, Traced<'_>)| {
        let Traced { program, function, inputs, outputs, shapes } = traced;
        let inputs = inputs.into_iter().map(TracedInput::describe).collect::<PyResult<Vec<_>>>()?;
        let read =
            || as_compiler(|| wootz_model::traced(name, &program, function.as_deref(), inputs, &outputs));
        Ok(Entry { name: entry, function: py.detach(read).map_err(failure)?, shapes })
    };
    let entries = entries.into_iter().map(open).collect::<PyResult<Vec<_>>>()?;
    let written = py.detach(|| options.recipe(name).write(&entries, wootz_explain::generate, &out));
    let written = written.map_err(failure)?;
    let missing_linker = written.lacks_linker().then(|| written.linker.clone());
    let Exported { header, archive, shared, custom_calls, .. } = written;
    Ok((header, archive, shared, missing_linker, custom_calls))
}
