//! Exported libraries, for `wootz.load` and the result of `wootz.export`.

mod entry;
mod loaded;
mod low_level;
mod numpy;

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::exceptions::PyIndexError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use wootz_export::{ListedArray, Listing};
use wootz_ir::TensorType;

use self::loaded::{Loaded, LoadedEntry};
use crate::array::name_of;
use crate::function::{Error, failure};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Library>()?;
    module.add_class::<entry::Entry>()
}

#[pyclass(frozen, module = "wootz._native")]
pub struct Library(Arc<Loaded>);

/// A name, a dtype, and the length of each axis unless a call chooses it.
type Described = (String, &'static str, Vec<Option<u64>>);

#[pymethods]
impl Library {
    #[new]
    fn new(path: PathBuf) -> PyResult<Self> {
        // SAFETY: to load a library is to trust it, as the manual says.
        unsafe { Loaded::open(&path) }.map(|loaded| Self(loaded.into())).map_err(failure)
    }

    /// The name of each, its inputs, and the names of its outputs.
    #[getter]
    fn entries(&self) -> Vec<(Option<String>, Vec<Described>, Vec<String>)> {
        let describe = |LoadedEntry { listing, inputs, .. }: &LoadedEntry| {
            let input = |(position, ty): (usize, &TensorType)| {
                let axes = listing.inputs[position]
                    .axes
                    .iter()
                    .map(|axis| axis.formula.is_none().then_some(axis.length));
                (input_name(listing, position), name_of(ty.element), axes.collect())
            };
            let outputs = listing
                .outputs
                .iter()
                .enumerate()
                .map(|(position, output)| name_or_position(output, position));
            (listing.entry.clone(), inputs.iter().enumerate().map(input).collect(), outputs.collect())
        };
        self.0.entries.iter().map(describe).collect()
    }

    #[getter]
    fn variables(&self) -> Vec<(&str, &'static str, &[usize])> {
        self.0.variables.iter().map(|(name, ty)| (&**name, name_of(ty.element), &ty.dims[..])).collect()
    }

    fn read<'py>(&self, py: Python<'py>, variable: usize) -> PyResult<Option<Bound<'py, PyBytes>>> {
        self.variable(variable)?;
        Ok(py.detach(|| self.0.read(variable)).map(|bytes| PyBytes::new(py, &bytes)))
    }

    fn assign(&self, py: Python<'_>, variable: usize, value: &Bound<'_, PyAny>, dtype: &str) -> PyResult<()> {
        let ((name, ty), value) =
            (self.variable(variable)?, wootz::internal::into_engine(crate::array::borrow(value, dtype)?));
        if *value.ty != *ty {
            return Err(Error::new_err(format!(
                "the variable `{name}` holds a {ty}, but is assigned a {}",
                value.ty
            )));
        }
        py.detach(|| self.0.assign(variable, value.bytes())).map_err(failure)
    }
}

impl Library {
    fn variable(&self, position: usize) -> PyResult<&(String, TensorType)> {
        self.0.variables.get(position).ok_or_else(|| PyIndexError::new_err("there is no such variable"))
    }
}

fn name_or_position(array: &ListedArray, position: usize) -> String {
    array.name.clone().unwrap_or_else(|| format!("arr_{position}"))
}

fn input_name(listing: &Listing, position: usize) -> String {
    name_or_position(&listing.inputs[position], position)
}

/// The length of each axis, as a number or a formula.
fn shape(array: &ListedArray, listing: &Listing) -> Vec<String> {
    let axes = array.axes.iter();
    axes.map(|axis| {
        axis.formula.map_or(axis.length.to_string(), |it| it.text(&listing.sizes[it.size as usize]))
    })
    .collect()
}
