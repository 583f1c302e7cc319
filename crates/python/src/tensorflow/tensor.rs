//! TensorFlow's tensors as our arrays, and ours as its, with no copy.

use std::ffi::{c_int, c_void};
use std::ptr::NonNull;

use wootz::{Array, internal};
use wootz_ir::{Failure, TensorType};
use wootz_runtime::Buffer;
use wootz_tensorflow::element_numbered;

use super::Fault;
use super::api::{RawTensor, api};

/// One hold on a tensor's memory. TensorFlow writes only memory that has no other holder, unless it is that
/// of a variable in copy-on-read mode.
pub struct Tensor {
    raw: NonNull<RawTensor>,
    bytes: NonNull<[u8]>,
}

// SAFETY: TensorFlow counts holders atomically, and a `Tensor` has no method that changes it.
unsafe impl Send for Tensor {}
// SAFETY: as for `Send`.
unsafe impl Sync for Tensor {}

impl Tensor {
    /// One whose type we lack has no bytes.
    ///
    /// # Safety
    ///
    /// `raw` must be null, or a tensor that the caller owns.
    pub unsafe fn adopt(raw: *mut RawTensor) -> Result<Self, Fault> {
        let raw = NonNull::new(raw).ok_or_else(|| Fault::internal("TensorFlow gave no tensor"))?;
        // SAFETY: the tensor is live, and has memory unless it is empty.
        let bytes = unsafe {
            let width =
                element_numbered((api().tensor_type)(raw.as_ptr())).map_or(0, |element| element.bytes());
            match width * (api().count)(raw.as_ptr()) as usize {
                0 => NonNull::slice_from_raw_parts(NonNull::dangling(), 0),
                len => NonNull::slice_from_raw_parts(NonNull::new_unchecked((api().data)(raw.as_ptr())), len),
            }
        };
        Ok(Self { raw, bytes })
    }

    /// A tensor of the type numbered `data_type`, which keeps the array's memory and never writes it.
    pub fn sharing(array: Array, data_type: c_int) -> Result<Self, Fault> {
        unsafe extern "C" fn release(_: *mut u8, _: usize, buffer: *mut c_void) {
            // SAFETY: this is the box from below, and TensorFlow calls this once.
            drop(unsafe { Box::from_raw(buffer.cast::<Buffer>()) });
        }

        let wootz_engine::Array { ty, buffer } = internal::into_engine(array);
        if element_numbered(data_type) != Some(ty.element) {
            return Err(Fault::invalid(format!("a result is a {ty}, but the graph expects another type")));
        }
        let dims = Vec::from_iter(ty.dims.iter().map(|&size| size as i64));
        let (data, len) = (buffer.as_ptr(), buffer.bytes().len());
        let (rank, owner) = (dims.len() as c_int, Box::into_raw(Box::new(buffer)).cast());
        // SAFETY: the buffer has the elements of that type and shape, and lives until it is released.
        unsafe { Self::adopt((api().new_tensor)(data_type, dims.as_ptr(), rank, data, len, release, owner)) }
    }

    pub fn as_ptr(&self) -> *const RawTensor {
        self.raw.as_ptr()
    }

    pub fn bytes(&self) -> NonNull<[u8]> {
        self.bytes
    }

    pub fn ty(&self) -> Result<TensorType, Fault> {
        // SAFETY: the tensor is live, and has each axis below its rank.
        unsafe {
            let element = element_numbered((api().tensor_type)(self.as_ptr())).ok_or_else(|| {
                Fault::invalid("an argument is a resource that is not known to be a variable of numbers")
            })?;
            let dims = (0..(api().rank)(self.as_ptr())).map(|axis| (api().dim)(self.as_ptr(), axis) as usize);
            Ok(TensorType { element, dims: dims.collect() })
        }
    }

    /// An array that holds the tensor, and is never overwritten.
    pub fn into_array(self) -> Result<Array, Fault> {
        array(self.ty()?, Buffer::borrowed(self).map_err(Failure::out_of_memory)?)
    }

    /// An array that a call may overwrite.
    ///
    /// # Safety
    ///
    /// The tensor must outlive the array and its clones, and nothing else may touch its memory until then.
    pub unsafe fn to_writable_array(&self) -> Result<Array, Fault> {
        let buffer = match self.bytes.addr().get() % wootz_abi::ALIGNMENT {
            // SAFETY: the caller's promise, and the bytes are aligned.
            0 => unsafe { Buffer::over(self.bytes) },
            _ => Buffer::copy_of(self.as_ref()),
        };
        array(self.ty()?, buffer.map_err(Failure::out_of_memory)?)
    }

    /// Gives it these bytes, unless they are its own already.
    ///
    /// # Safety
    ///
    /// Nothing else may be touching its memory.
    pub unsafe fn overwrite(&self, bytes: &[u8]) {
        assert_eq!(bytes.len(), self.bytes.len(), "a tensor keeps its size");
        let target = self.bytes.cast::<u8>().as_ptr();
        if target.cast_const() != bytes.as_ptr() {
            // SAFETY: the caller's promise, and the sizes agree.
            unsafe { target.copy_from(bytes.as_ptr(), bytes.len()) }
        }
    }
}

fn array(ty: TensorType, buffer: Buffer) -> Result<Array, Fault> {
    Ok(internal::from_engine(wootz_engine::Array::from_buffer(ty, buffer)?))
}

impl AsRef<[u8]> for Tensor {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the bytes live as long as this hold, and only a caller with the sole use of them writes them.
        unsafe { self.bytes.as_ref() }
    }
}

impl Drop for Tensor {
    fn drop(&mut self) {
        // SAFETY: this is its one owner.
        unsafe { (api().delete_tensor)(self.raw.as_ptr()) }
    }
}
