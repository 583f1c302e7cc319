//! One entry of a library, as a Python callable.
//!
//! Arguments that are already what the entry takes go straight to it, and a call allocates only its results. Any others
//! go through Python's `prepare` first.

use std::sync::Arc;

use pyo3::exceptions::{PyIndexError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyFloat, PyInt, PyTuple};
use smallvec::{SmallVec, smallvec};
use wootz_export::ListedArray;
use wootz_ir::{Dims, ElementType, TensorType};

use super::loaded::{Loaded, LoadedEntry, Pointers};
use super::numpy::NumPy;
use super::{Library, low_level};
use crate::array::name_of;
use crate::function::{Error, failure};

#[pyclass(frozen, subclass, module = "wootz._native")]
pub struct Entry {
    library: Arc<Loaded>,
    position: usize,
    numpy: NumPy,
    inputs: Vec<Dtype>,
    outputs: Vec<Dtype>,
    /// Takes a call's arguments, and gives a tuple of arrays that are of the inputs' types and laid out.
    prepare: Py<PyAny>,
    /// The subclass of `tuple` that holds the results.
    results: Py<PyAny>,
}

struct Dtype {
    dtype: Py<PyAny>,
    /// The class of its scalars, if it is one of NumPy's own types.
    scalars: Option<Py<PyAny>>,
}

/// A call's inputs, as the entry takes them.
struct Inputs {
    pointers: Pointers,
    /// Room for those that are numbers.
    numbers: SmallVec<[u128; 8]>,
    sizes: SmallVec<[Option<usize>; 4]>,
}

/// What a thread lends to the call while it is detached from Python.
struct Lent<'a>(&'a [*mut u8], &'a [*mut u8]);

// SAFETY: detaching moves nothing to another thread.
unsafe impl Send for Lent<'_> {}

#[pymethods]
impl Entry {
    #[new]
    fn new(
        library: &Bound<'_, Library>,
        position: usize,
        prepare: Py<PyAny>,
        results: Py<PyAny>,
    ) -> PyResult<Self> {
        let (py, library) = (library.py(), library.get().0.clone());
        let entry =
            library.entries.get(position).ok_or_else(|| PyIndexError::new_err("there is no such entry"))?;
        let numpy_dtype = py.import("wootz._arrays")?.getattr("numpy_dtype")?;
        let dtype = |ty: &TensorType| {
            let dtype = numpy_dtype.call1((name_of(ty.element),))?;
            let is_numpys = dtype.getattr("isbuiltin")?.extract::<u8>()? == 1;
            let scalars = is_numpys.then(|| dtype.getattr("type").map(Bound::unbind)).transpose()?;
            Ok(Dtype { dtype: dtype.unbind(), scalars })
        };
        let [inputs, outputs] =
            [&entry.inputs, &entry.outputs].map(|types| types.iter().map(dtype).collect::<PyResult<_>>());
        Ok(Self {
            numpy: NumPy::import(py)?,
            inputs: inputs?,
            outputs: outputs?,
            library,
            position,
            prepare,
            results,
        })
    }

    #[pyo3(signature = (*args, **kwargs))]
    fn __call__<'py>(
        &self,
        args: &Bound<'py, PyTuple>,
        kwargs: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let mut inputs = Inputs {
            pointers: Pointers::new(),
            numbers: smallvec![0; self.inputs.len()],
            sizes: smallvec![None; self.entry().listing.sizes.len()],
        };
        if kwargs.is_none() && args.len() == self.inputs.len() && self.take(args, &mut inputs).is_ok() {
            return self.run(args.py(), &inputs);
        }
        let prepared = self.prepare.bind(args.py()).call(args, kwargs)?.cast_into::<PyTuple>()?;
        if prepared.len() != self.inputs.len() {
            return Err(PyTypeError::new_err("there must be an array for each input"));
        }
        match self.take(&prepared, &mut inputs) {
            Ok(()) => self.run(args.py(), &inputs),
            Err(position) => {
                Err(self.mismatch(position, &prepared.get_item(position)?.getattr("shape")?, &inputs))
            }
        }
    }

    /// That of the plain call, for `ctypes`, `cffi` and Numba.
    #[getter]
    fn address(&self) -> usize {
        self.entry().plain_call
    }

    /// For `scipy.LowLevelCallable`: the entry as a C function of doubles, in one of SciPy's forms.
    #[pyo3(signature = (signature = low_level::DEFAULT))]
    fn capsule<'py>(&self, py: Python<'py>, signature: &str) -> PyResult<Bound<'py, PyAny>> {
        low_level::capsule(py, self.library.clone(), self.position, signature)
    }
}

impl Entry {
    fn entry(&self) -> &LoadedEntry {
        &self.library.entries[self.position]
    }

    /// Points `inputs` at `values`, or gives the position of the first that does not suit.
    fn take(&self, values: &Bound<'_, PyTuple>, inputs: &mut Inputs) -> Result<(), usize> {
        let (entry, Inputs { pointers, numbers, sizes }) = (self.entry(), inputs);
        pointers.clear();
        sizes.fill(None);
        for (position, (value, number)) in values.iter_borrowed().zip(numbers).enumerate() {
            let (dtype, ty) = (&self.inputs[position], &entry.inputs[position]);
            let pointer = match self.numpy.view(&value, &dtype.dtype) {
                Some((data, dims)) => {
                    fits(&entry.listing.inputs[position], dims, &entry.listing.bounds, sizes).then_some(data)
                }
                None => (ty.rank() == 0 && self.read_number(&value, ty.element, dtype, number))
                    .then(|| (&raw mut *number).cast()),
            };
            pointers.push(pointer.ok_or(position)?);
        }
        Ok(())
    }

    /// Whether `value` is a number of one of the commonest kinds for its type.
    fn read_number(
        &self,
        value: &Bound<'_, PyAny>,
        element: ElementType,
        dtype: &Dtype,
        place: &mut u128,
    ) -> bool {
        if dtype.scalars.as_ref().is_some_and(|scalars| scalars.as_ptr() == value.get_type_ptr().cast()) {
            // SAFETY: it is of one of NumPy's own types, and none of ours is larger.
            unsafe { self.numpy.read_scalar(value, place) };
            return true;
        }
        let (float, is_integer) = (value.cast_exact::<PyFloat>().ok(), value.is_exact_instance_of::<PyInt>());
        let bits = match element {
            ElementType::F64 => float.map(|float| float.value().to_bits()),
            ElementType::F32 => float.map(|float| (float.value() as f32).to_bits().into()),
            ElementType::I32 if is_integer => value.extract::<i32>().ok().map(|integer| integer as u64),
            ElementType::I64 if is_integer => value.extract::<i64>().ok().map(|integer| integer as u64),
            _ => None,
        };
        bits.map(|bits| *place = bits.into()).is_some()
    }

    fn run<'py>(&self, py: Python<'py>, inputs: &Inputs) -> PyResult<Bound<'py, PyAny>> {
        let (entry, sizes) =
            (self.entry(), Dims::from_iter(inputs.sizes.iter().map(|size| size.unwrap_or(0))));
        let (mut arrays, mut outputs) = (SmallVec::<[_; 8]>::new(), Pointers::new());
        for (listed, Dtype { dtype, .. }) in entry.listing.outputs.iter().zip(&self.outputs) {
            // A length is negative only for sizes that the entry refuses.
            let dims = listed
                .axes
                .iter()
                .map(|axis| axis.formula.map_or(axis.length as usize, |it| it.at(&sizes).unwrap_or(0)));
            // SAFETY: it is the dtype of an array of numbers.
            let (array, data) = unsafe { self.numpy.empty(dtype.bind(py), &Dims::from_iter(dims)) }?;
            arrays.push(array);
            outputs.push(data);
        }
        let (lent, library) = (Lent(&inputs.pointers, &outputs), &*self.library);
        let run = |Lent(inputs, outputs)| {
            // SAFETY: `take` checked each input, and its owner is alive. The outputs are new. As with any extension that
            // releases the GIL, the caller must not write the inputs meanwhile.
            unsafe { library.run(entry, &sizes, inputs, outputs) }
        };
        py.detach(move || run(lent)).map_err(failure)?;
        self.results.bind(py).call1((PyTuple::new(py, arrays)?,))
    }

    fn mismatch(&self, position: usize, shape: &Bound<'_, PyAny>, inputs: &Inputs) -> PyErr {
        let listing = &self.entry().listing;
        let (name, expected) =
            (super::input_name(listing, position), super::shape(&listing.inputs[position], listing));
        let size = |(at, name): (usize, &String)| match inputs.sizes[at] {
            Some(value) => format!(", where {name} is {value}"),
            None => format!(", where {name} is at most {}", listing.bounds[at]),
        };
        let sizes = String::from_iter(listing.sizes.iter().enumerate().map(size));
        Error::new_err(format!(
            "`{name}` has the shape {shape}, but must have [{}]{sizes}",
            expected.join(", ")
        ))
    }
}

/// Whether `dims` suit an input, given the `sizes` that are known. It adds those that they settle.
fn fits(input: &ListedArray, dims: &[usize], bounds: &[u64], sizes: &mut [Option<usize>]) -> bool {
    let mut axes = input.axes.iter().zip(dims);
    dims.len() == input.axes.len()
        && axes.all(|(axis, &length)| {
            let Some(formula) = axis.formula else { return axis.length == length as u64 };
            let (at, scaled) = (formula.size as usize, length as i64 - formula.offset);
            let size = (scaled / formula.scale) as u64;
            scaled >= 0
                && scaled % formula.scale == 0
                && size <= bounds[at]
                && *sizes[at].get_or_insert(size as usize) == size as usize
        })
}
