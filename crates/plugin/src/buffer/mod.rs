//! Buffers: an array that can be deleted, and the name of the memory that it is in.

mod contents;
mod strided;
mod transfer;

use std::sync::Mutex;

use wootz_engine::Array;
use wootz_ir::TensorType;
use wootz_pjrt::c;

pub use self::contents::{Contents, Promise};
use crate::device::Memory;
use crate::error::{Error, Result};
use crate::event::Event;
use crate::lock;
use crate::serve::{destructor, getter, give, handles, lend, method, object};
use crate::shape::Shape;

handles!(Buffer => Buffer);

pub struct Buffer {
    pub shape: Shape,
    memory: &'static Memory,
    state: Mutex<BufferState>,
}

struct BufferState {
    /// `None` once it is deleted.
    contents: Option<Contents>,
    /// A clone for each outside reference, such as a NumPy view. It keeps the bytes alive and unwritten.
    references: Vec<Array>,
}

pub fn host_type(ty: &TensorType) -> (c::Buffer_Type, &[i64]) {
    (c::Buffer_Type::of(ty.element), bytemuck::cast_slice(&ty.dims))
}

impl Buffer {
    pub fn new(shape: Shape, contents: Contents, memory: &'static Memory) -> Self {
        Self {
            shape,
            memory,
            state: Mutex::new(BufferState { contents: Some(contents), references: Vec::new() }),
        }
    }

    pub fn of(shape: Shape, array: Array, memory: &'static Memory) -> Self {
        Self::new(shape, Contents::Ready(Ok(array)), memory)
    }

    fn host_type(&self) -> (c::Buffer_Type, &[i64]) {
        host_type(self.shape.tensor_type())
    }

    pub fn contents(&self) -> Result<Contents> {
        let contents = lock(&self.state).contents.clone();
        contents.ok_or_else(|| Error::invalid("the buffer has been deleted or donated"))
    }

    pub fn is_pending(&self) -> bool {
        lock(&self.state).contents.as_mut().is_some_and(Contents::is_pending)
    }

    /// Waits for it if it is pending.
    pub fn array(&self) -> Result<Array> {
        self.contents()?.wait()
    }

    /// The array, or a copy if it is wanted in another layout.
    pub fn array_as(&self, wanted: &Shape) -> Result<Array> {
        let array = self.array()?;
        if self.shape == *wanted {
            Ok(array)
        } else if self.shape.ty == wanted.ty {
            // SAFETY: the strides are the array's own.
            unsafe { transfer::copy_in(wanted, array.bytes().as_ptr(), &self.shape.strides()) }
        } else {
            Err(Error::invalid(format!("expected a {}, found a {}", wanted.ty, self.shape.ty)))
        }
    }

    /// Gives the array up, so that a run which holds its last clone can overwrite it. As with XLA, a buffer
    /// that is referred to from outside stays as it is.
    pub fn donate(&self) {
        let mut state = lock(&self.state);
        if state.references.is_empty() {
            state.contents = None;
        }
    }

    fn address(&self) -> Result<*mut u8> {
        let referred = lock(&self.state).references.first().cloned();
        Ok(referred.map_or_else(|| self.array(), Ok)?.bytes().as_ptr().cast_mut())
    }

    fn copy_to(&self, memory: Option<&'static Memory>) -> Result<*mut c::Buffer> {
        let memory = memory.ok_or_else(|| Error::invalid("the copy's destination is null"))?;
        let array = self.array()?;
        Ok(give(Self::of(self.shape.clone(), Array::from_bytes(array.ty.clone(), array.bytes())?, memory)))
    }
}

pub fn serve(api: &mut c::Api) {
    transfer::serve(api);
    destructor(&mut api.Buffer_Destroy);
    getter(&mut api.Buffer_Delete, |buffer, _| {
        // Freeing borrowed memory calls the host, which must not happen under the lock.
        let contents = lock(&buffer.state).contents.take();
        drop(contents);
    });
    getter(&mut api.Buffer_IsDeleted, |buffer, args| {
        args.is_deleted = lock(&buffer.state).contents.is_none()
    });
    getter(&mut api.Buffer_ReadyEvent, |buffer, args| {
        args.event = give(
            buffer.contents().map_or_else(|error| Event::Ready(Err(error)), |contents| contents.event()),
        );
    });

    getter(&mut api.Buffer_ElementType, |buffer, args| args.r#type = buffer.host_type().0);
    getter(&mut api.Buffer_Dimensions, |buffer, args| {
        (args.dims, args.num_dims) = (buffer.host_type().1.as_ptr(), buffer.host_type().1.len());
    });
    getter(&mut api.Buffer_UnpaddedDimensions, |buffer, args| {
        (args.unpadded_dims, args.num_dims) = (buffer.host_type().1.as_ptr(), buffer.host_type().1.len());
    });
    getter(&mut api.Buffer_DynamicDimensionIndices, |_, args| {
        (args.dynamic_dim_indices, args.num_dynamic_dims) = (std::ptr::null(), 0);
    });
    getter(&mut api.Buffer_OnDeviceSizeInBytes, |buffer, args| {
        args.on_device_size_in_bytes = buffer.shape.tensor_type().bytes();
    });
    getter(&mut api.Buffer_Device, |buffer, args| args.device = lend(buffer.memory.device));
    getter(&mut api.Buffer_Memory, |buffer, args| args.memory = lend(buffer.memory));
    // JAX reads memory on a CPU through its address, which it asks for in a way that no interrupt can end.
    getter(&mut api.Buffer_IsOnCpu, |buffer, args| args.is_on_cpu = !buffer.is_pending());

    method(&mut api.Buffer_CopyToMemory, |buffer, args| {
        // SAFETY: the handle is ours, and memories last for ever.
        buffer.copy_to(unsafe { object(args.dst_memory) }).map(|copy| args.dst_buffer = copy)
    });
    method(&mut api.Buffer_CopyToDevice, |buffer, args| {
        // SAFETY: the handle is ours, and devices last for ever.
        let memory = unsafe { object(args.dst_device) }.map(|device| device.memories()[0]);
        buffer.copy_to(memory).map(|copy| args.dst_buffer = copy)
    });

    method(&mut api.Buffer_UnsafePointer, |buffer, args| {
        buffer.address().map(|address| args.buffer_pointer = address.expose_provenance())
    });
    method(&mut api.Buffer_OpaqueDeviceMemoryDataPointer, |buffer, args| {
        buffer.address().map(|address| args.device_memory_ptr = address)
    });
    method(&mut api.Buffer_IncreaseExternalReferenceCount, |buffer, _| {
        let array = buffer.array()?;
        lock(&buffer.state).references.push(array);
        Ok(())
    });
    method(&mut api.Buffer_DecreaseExternalReferenceCount, |buffer, _| {
        let reference = lock(&buffer.state).references.pop();
        reference.map(drop).ok_or_else(|| Error::invalid("the buffer has no external reference"))
    });
}
