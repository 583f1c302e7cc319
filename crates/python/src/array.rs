//! Arrays in and out of Python, by the buffer protocol and with no copy.

use std::ffi::c_int;
use std::sync::Arc;
use std::{mem, slice};

use pyo3::exceptions::PyMemoryError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use wootz::internal;
use wootz_ir::{ElementType, TensorType};
use wootz_runtime::Buffer;

use crate::dlpack;
use crate::function::{Error, failure};

macro_rules! dtype_names {
    ($($variant:ident $name:literal)*) => {
        /// The element type that NumPy, `ml_dtypes` and TensorFlow all call `name`.
        pub fn element_named(name: &str) -> Option<ElementType> {
            match name { $($name => Some(ElementType::$variant),)* _ => None }
        }

        pub fn name_of(element: ElementType) -> &'static str {
            match element { $(ElementType::$variant => $name,)* _ => "void" }
        }

        pub fn public_name_of(element: wootz::ElementType) -> &'static str {
            match element { $(wootz::ElementType::$variant => $name,)* _ => "void" }
        }
    };
}

dtype_names! {
    Bool "bool" I2 "int2" I4 "int4" I8 "int8" I16 "int16" I32 "int32" I64 "int64"
    U2 "uint2" U4 "uint4" U8 "uint8" U16 "uint16" U32 "uint32" U64 "uint64"
    F4E2M1Fn "float4_e2m1fn" F6E2M3Fn "float6_e2m3fn" F6E3M2Fn "float6_e3m2fn" F8E3M4 "float8_e3m4"
    F8E4M3 "float8_e4m3" F8E4M3Fn "float8_e4m3fn" F8E4M3Fnuz "float8_e4m3fnuz"
    F8E4M3B11Fnuz "float8_e4m3b11fnuz" F8E5M2 "float8_e5m2" F8E5M2Fnuz "float8_e5m2fnuz"
    F8E8M0Fnu "float8_e8m0fnu" Bf16 "bfloat16" F16 "float16" F32 "float32" F64 "float64"
    C64 "complex64" C128 "complex128" Token "token"
}

fn supported(dtype: &str) -> PyResult<ElementType> {
    element_named(dtype).ok_or_else(|| Error::new_err(format!("arrays of {dtype} are not supported")))
}

#[pyfunction]
pub fn itemsize(dtype: &str) -> PyResult<usize> {
    Ok(supported(dtype)?.bytes())
}

/// A hold on the memory of a Python object. It is boxed because an exporter may point into it.
struct BufferView(Box<ffi::Py_buffer>);

// SAFETY: the fields never change, and the one call to Python is made while attached to it.
unsafe impl Send for BufferView {}
// SAFETY: as for `Send`.
unsafe impl Sync for BufferView {}

impl BufferView {
    fn of(object: &Bound<'_, PyAny>) -> PyResult<Self> {
        // SAFETY: zeroes are a valid `Py_buffer`, which the call fills unless it fails. No format is asked
        // for, since types such as bfloat16 have none.
        unsafe {
            let mut view = Box::new(mem::zeroed());
            match ffi::PyObject_GetBuffer(object.as_ptr(), &mut *view, ffi::PyBUF_C_CONTIGUOUS) {
                0 => Ok(Self(view)),
                _ => Err(PyErr::fetch(object.py())),
            }
        }
    }

    fn shape(&self) -> &[usize] {
        match self.0.ndim {
            0 => &[],
            // SAFETY: a contiguous view has a size for each axis, and none is negative.
            rank => unsafe { slice::from_raw_parts(self.0.shape.cast(), rank as usize) },
        }
    }
}

impl AsRef<[u8]> for BufferView {
    fn as_ref(&self) -> &[u8] {
        match self.0.len {
            0 => &[],
            // SAFETY: the exporter keeps so many bytes there until the view is released. As with any
            // extension that releases the GIL, the caller must not write them during a call.
            len => unsafe { slice::from_raw_parts(self.0.buf.cast(), len as usize) },
        }
    }
}

impl Drop for BufferView {
    fn drop(&mut self) {
        // SAFETY: the view was filled, and is released once.
        crate::attach::attach(|_| unsafe { ffi::PyBuffer_Release(&mut *self.0) });
    }
}

/// An array over the memory of a C-contiguous object whose elements have the type that `dtype` names.
pub fn borrow(object: &Bound<'_, PyAny>, dtype: &str) -> PyResult<wootz::Array> {
    let (element, view) = (supported(dtype)?, BufferView::of(object)?);
    let ty = TensorType::new(element, view.shape());
    let buffer = Buffer::borrowed(view).map_err(|error| PyMemoryError::new_err(error.to_string()))?;
    wootz_engine::Array::from_buffer(ty, buffer).map(internal::from_engine).map_err(failure)
}

/// An array of ours. As a Python buffer it is plain bytes, which are writable if nobody else held them.
#[pyclass(frozen, module = "wootz._native")]
pub struct Array {
    ty: Arc<TensorType>,
    buffer: Buffer,
    is_writable: bool,
}

impl From<wootz::Array> for Array {
    fn from(array: wootz::Array) -> Self {
        let wootz_engine::Array { ty, mut buffer } = internal::into_engine(array);
        Self { ty, is_writable: buffer.bytes_mut().is_some(), buffer }
    }
}

#[pymethods]
impl Array {
    #[getter]
    fn dtype(&self) -> &'static str {
        name_of(self.ty.element)
    }

    #[getter]
    fn shape(&self) -> &[usize] {
        &self.ty.dims
    }

    /// A DLPack capsule that shares the memory, unless DLPack lacks the element type.
    fn to_dlpack<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyCapsule>>> {
        dlpack::capsule(py, &self.ty, &self.buffer)
    }

    unsafe fn __getbuffer__(this: Bound<'_, Self>, view: *mut ffi::Py_buffer, flags: c_int) -> PyResult<()> {
        let Self { buffer, is_writable, .. } = this.get();
        let (start, len) = (buffer.as_ptr().cast(), buffer.bytes().len() as isize);
        // SAFETY: Python passes a view to fill, which then holds this object and so its bytes. They are
        // offered for writing only if no array shares them.
        match unsafe {
            ffi::PyBuffer_FillInfo(view, this.as_ptr(), start, len, c_int::from(!is_writable), flags)
        } {
            0 => Ok(()),
            _ => Err(PyErr::fetch(this.py())),
        }
    }
}
