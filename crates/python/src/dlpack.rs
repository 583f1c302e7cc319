//! Hands a buffer to another library as a DLPack tensor.

use std::ffi::{CStr, c_void};
use std::ptr;

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;
use wootz_ir::{ElementType, TensorType};
use wootz_runtime::Buffer;

/// A consumer renames the capsule when it takes the tensor over.
const UNCONSUMED: &CStr = c"dltensor";
const CPU: i32 = 1;

/// DLPack's `DLManagedTensor`, followed by what it points to.
#[repr(C)]
struct Managed {
    data: *mut u8,
    device_type: i32,
    device_id: i32,
    rank: i32,
    code: u8,
    bits: u8,
    lanes: u16,
    shape: *const i64,
    /// Null for row-major.
    strides: *const i64,
    byte_offset: u64,
    context: *mut c_void,
    deleter: unsafe extern "C" fn(*mut Managed),
    _owned: (Vec<i64>, Buffer),
}

fn type_code(element: ElementType) -> Option<u8> {
    use ElementType::*;
    match element {
        I8 | I16 | I32 | I64 => Some(0),
        U8 | U16 | U32 | U64 => Some(1),
        F16 | F32 | F64 => Some(2),
        Bf16 => Some(4),
        C64 | C128 => Some(5),
        Bool => Some(6),
        _ => None,
    }
}

/// The consumer must not write the tensor. TensorFlow never writes memory that it does not own.
pub fn capsule<'py>(
    py: Python<'py>,
    ty: &TensorType,
    buffer: &Buffer,
) -> PyResult<Option<Bound<'py, PyCapsule>>> {
    let Some(code) = type_code(ty.element) else { return Ok(None) };
    let shape = Vec::from_iter(ty.dims.iter().map(|&size| size as i64));
    let managed = Box::into_raw(Box::new(Managed {
        data: buffer.as_ptr(),
        device_type: CPU,
        device_id: 0,
        rank: shape.len() as i32,
        code,
        bits: 8 * ty.element.bytes() as u8,
        lanes: 1,
        shape: shape.as_ptr(),
        strides: ptr::null(),
        byte_offset: 0,
        context: ptr::null_mut(),
        deleter: delete,
        _owned: (shape, buffer.clone()),
    }));
    // SAFETY: the name is static. The capsule owns the tensor from here on, unless it could not be made.
    unsafe {
        let capsule = ffi::PyCapsule_New(managed.cast(), UNCONSUMED.as_ptr(), Some(delete_if_unconsumed));
        let capsule = Bound::from_owned_ptr_or_err(py, capsule).inspect_err(|_| delete(managed))?;
        Ok(Some(capsule.cast_into_unchecked()))
    }
}

/// It needs no GIL, so any thread may drop the tensor.
unsafe extern "C" fn delete(managed: *mut Managed) {
    // SAFETY: the tensor came from a box, and its one owner calls this once.
    drop(unsafe { Box::from_raw(managed) });
}

unsafe extern "C" fn delete_if_unconsumed(capsule: *mut ffi::PyObject) {
    // SAFETY: Python passes the capsule, which still owns its tensor if it has its first name.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, UNCONSUMED.as_ptr()) != 0 {
            delete(ffi::PyCapsule_GetPointer(capsule, UNCONSUMED.as_ptr()).cast());
        }
    }
}
