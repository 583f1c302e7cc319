//! The little of NumPy's C interface that a call needs to be quick. It is the same in NumPy 1 and 2.

use std::ffi::{c_int, c_void};
use std::{mem, ptr, slice};

use pyo3::ffi::{self, PyObject};
use pyo3::prelude::*;

/// The start of `PyArrayObject`.
#[repr(C)]
struct ArrayObject {
    head: PyObject,
    data: *mut u8,
    rank: c_int,
    dims: *const usize,
    strides: *const isize,
    base: *mut PyObject,
    dtype: *mut PyObject,
    flags: c_int,
}

const ROW_MAJOR_AND_ALIGNED: c_int = 0x1 | 0x100;

type NewFromDescr = unsafe extern "C" fn(
    *mut PyObject,
    *mut PyObject,
    c_int,
    *const usize,
    *const isize,
    *mut c_void,
    c_int,
    *mut PyObject,
) -> *mut PyObject;

pub struct NumPy {
    array_type: Py<PyAny>,
    new_from_descr: NewFromDescr,
    scalar_as_ctype: unsafe extern "C" fn(*mut PyObject, *mut c_void),
}

impl NumPy {
    pub fn import(py: Python<'_>) -> PyResult<Self> {
        let module = py.import("numpy._core.multiarray").or_else(|_| py.import("numpy.core.multiarray"))?;
        let capsule = module.getattr("_ARRAY_API")?;
        // SAFETY: the capsule holds NumPy's table of functions, which is never unloaded, and in which these positions
        // are `PyArray_ScalarAsCtype` and `PyArray_NewFromDescr`.
        unsafe {
            let table = ffi::PyCapsule_GetPointer(capsule.as_ptr(), ptr::null()).cast::<*const c_void>();
            if table.is_null() {
                return Err(PyErr::fetch(py));
            }
            Ok(Self {
                array_type: module.getattr("ndarray")?.unbind(),
                scalar_as_ctype: mem::transmute::<*const c_void, unsafe extern "C" fn(_, _)>(*table.add(62)),
                new_from_descr: mem::transmute::<*const c_void, NewFromDescr>(*table.add(94)),
            })
        }
    }

    /// The elements and the shape of `value`, if it is a plain array of that very `dtype`, row-major and aligned.
    pub fn view<'v>(&self, value: &'v Bound<'_, PyAny>, dtype: &Py<PyAny>) -> Option<(*mut u8, &'v [usize])> {
        if value.get_type_ptr().cast() != self.array_type.as_ptr() {
            return None;
        }
        // SAFETY: it is an array, which has a size for each axis.
        unsafe {
            let array = &*value.as_ptr().cast::<ArrayObject>();
            let dims =
                if array.rank == 0 { &[] } else { slice::from_raw_parts(array.dims, array.rank as usize) };
            let suits =
                array.dtype == dtype.as_ptr() && array.flags & ROW_MAJOR_AND_ALIGNED == ROW_MAJOR_AND_ALIGNED;
            suits.then_some((array.data, dims))
        }
    }

    /// # Safety
    ///
    /// `scalar` must be one of NumPy's own numbers, of at most 16 bytes.
    pub unsafe fn read_scalar(&self, scalar: &Bound<'_, PyAny>, place: &mut u128) {
        // SAFETY: the caller's promise.
        unsafe { (self.scalar_as_ctype)(scalar.as_ptr(), ptr::from_mut(place).cast()) }
    }

    /// A row-major array, and its elements, which are not set.
    ///
    /// # Safety
    ///
    /// `dtype` must be a `numpy.dtype` that holds no objects.
    pub unsafe fn empty<'py>(
        &self,
        dtype: &Bound<'py, PyAny>,
        dims: &[usize],
    ) -> PyResult<(Bound<'py, PyAny>, *mut u8)> {
        let (kind, rank, none) = (self.array_type.as_ptr(), dims.len() as c_int, ptr::null_mut());
        // SAFETY: the function takes over a reference to the dtype, and gives a new array or an exception.
        unsafe {
            let array = (self.new_from_descr)(
                kind,
                dtype.clone().into_ptr(),
                rank,
                dims.as_ptr(),
                ptr::null(),
                none,
                0,
                none.cast(),
            );
            Ok((Bound::from_owned_ptr_or_err(dtype.py(), array)?, (*array.cast::<ArrayObject>()).data))
        }
    }
}
