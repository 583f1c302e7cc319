//! An entry as a C function of doubles, which SciPy's integrators and filters call without Python.

use std::ffi::{CStr, c_int, c_void};
use std::slice;
use std::sync::Arc;

use pyo3::exceptions::PyValueError;
use pyo3::ffi;
use pyo3::prelude::*;
use smallvec::{SmallVec, smallvec};
use wootz_ir::{ElementType, TensorType};

use super::loaded::{Loaded, Pointers};

pub const DEFAULT: &str = "double (int, double *, void *)";

/// The capsule's context, which SciPy passes as the last argument.
struct Context {
    library: Arc<Loaded>,
    position: usize,
}

pub fn capsule<'py>(
    py: Python<'py>,
    library: Arc<Loaded>,
    position: usize,
    signature: &str,
) -> PyResult<Bound<'py, PyAny>> {
    let forms: [(&'static CStr, *mut c_void); 3] = [
        (c"double (int, double *, void *)", of_list as *mut c_void),
        (c"double (double, void *)", of_number as *mut c_void),
        (c"int (double *, intptr_t, double *, void *)", of_window as *mut c_void),
    ];
    let Some(&(name, function)) = forms.iter().find(|form| form.0.to_bytes() == signature.as_bytes()) else {
        return Err(PyValueError::new_err(format!(
            "the signature must be one of {:?}",
            forms.map(|form| form.0)
        )));
    };
    let entry = &library.entries[position];
    let is_real = |ty: &TensorType| matches!(ty.element, ElementType::F32 | ElementType::F64);
    let gives_one = matches!(&entry.outputs[..], [only] if only.count() == 1);
    if !gives_one
        || !entry.inputs.iter().chain(&entry.outputs).all(is_real)
        || !entry.listing.sizes.is_empty()
    {
        return Err(PyValueError::new_err(
            "the function must take floats in fixed shapes, and give one float",
        ));
    }
    let context = Box::new(Context { library, position });
    // SAFETY: the name is static, and setting the context of a new capsule cannot fail.
    unsafe {
        let capsule =
            Bound::from_owned_ptr_or_err(py, ffi::PyCapsule_New(function, name.as_ptr(), Some(release)))?;
        ffi::PyCapsule_SetContext(capsule.as_ptr(), Box::into_raw(context).cast());
        Ok(capsule)
    }
}

unsafe extern "C" fn release(capsule: *mut ffi::PyObject) {
    // SAFETY: Python calls this once, for a capsule that was made above.
    drop(unsafe { Box::from_raw(ffi::PyCapsule_GetContext(capsule).cast::<Context>()) });
}

impl Context {
    /// `numbers` are the elements of all the inputs in turn. It gives NaN if they are not, or if the call fails.
    fn evaluate(&self, mut numbers: &[f64]) -> f64 {
        let entry = &self.library.entries[self.position];
        if numbers.len() != entry.inputs.iter().map(TensorType::count).sum::<usize>() {
            return f64::NAN;
        }
        let singles: SmallVec<[f32; 32]> = numbers.iter().map(|&number| number as f32).collect();
        let mut inputs = Pointers::new();
        for ty in &entry.inputs {
            let narrowed = singles[singles.len() - numbers.len()..].as_ptr().cast::<u8>();
            inputs.push(
                if ty.element == ElementType::F32 { narrowed } else { numbers.as_ptr().cast() }.cast_mut(),
            );
            numbers = &numbers[ty.count()..];
        }
        let (mut single, mut double, is_single) = (0f32, 0f64, entry.outputs[0].element == ElementType::F32);
        let outputs: Pointers =
            smallvec![if is_single { (&raw mut single).cast() } else { (&raw mut double).cast() }];
        // SAFETY: the capsule was made only for an entry of these types, and each input has its count of elements.
        match unsafe { self.library.run(entry, &[], &inputs, &outputs) } {
            Ok(()) if is_single => single.into(),
            Ok(()) => double,
            Err(_) => f64::NAN,
        }
    }
}

extern "C" fn of_number(number: f64, context: &Context) -> f64 {
    context.evaluate(&[number])
}

unsafe extern "C" fn of_list(count: c_int, numbers: *const f64, context: &Context) -> f64 {
    // SAFETY: the caller passes so many.
    context.evaluate(unsafe { slice::from_raw_parts(numbers, count as usize) })
}

unsafe extern "C" fn of_window(
    numbers: *const f64,
    count: isize,
    result: *mut f64,
    context: &Context,
) -> c_int {
    // SAFETY: the caller passes so many, and a place for the result.
    unsafe { result.write(context.evaluate(slice::from_raw_parts(numbers, count as usize))) };
    1
}
