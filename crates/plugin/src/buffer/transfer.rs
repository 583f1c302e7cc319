//! Buffers from the host's memory, and back.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use wootz_abi::ALIGNMENT;
use wootz_engine::Array;
use wootz_ir::{Dims, TensorType};
use wootz_pjrt::c::{self, HostBufferSemantics};

use super::{Buffer, strided};
use crate::error::{Error, Result};
use crate::event::{Event, Signal};
use crate::layout;
use crate::serve::{give, method};
use crate::shape::{Shape, Strides};

/// The host's bytes, and how to tell it that we have done with them.
struct Loan {
    start: *mut u8,
    length: usize,
    end: LoanEnd,
}

enum LoanEnd {
    Signal(Arc<Signal>),
    Call(Option<unsafe extern "C" fn(*mut u8, *mut c_void)>, *mut c_void),
}

// SAFETY: the bytes are only read, and PJRT lets any thread end the loan.
unsafe impl Send for Loan {}
// SAFETY: as for `Send`.
unsafe impl Sync for Loan {}

impl AsRef<[u8]> for Loan {
    fn as_ref(&self) -> &[u8] {
        // SAFETY: the host keeps the bytes until the loan ends.
        unsafe { wootz_pjrt::array(self.start, self.length) }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        match self.end {
            LoanEnd::Signal(ref signal) => signal.send(Ok(())),
            // SAFETY: the host gave the function to be called once, with these two.
            LoanEnd::Call(Some(function), argument) => unsafe { function(self.start, argument) },
            LoanEnd::Call(None, _) => {}
        }
    }
}

impl Loan {
    fn into_array(self, ty: TensorType) -> Result<Array> {
        Ok(Array::from_buffer(ty, wootz_runtime::Buffer::borrowed(self)?)?)
    }
}

/// # Safety
///
/// `dims` must point to `rank` sizes.
unsafe fn tensor_type(element: c::Buffer_Type, dims: *const i64, rank: usize) -> Result<TensorType> {
    let unknown = || Error::unimplemented(format!("PJRT's element type {} is not supported", element.0));
    // SAFETY: the caller's promise.
    let dims = unsafe { wootz_pjrt::array(dims, rank) };
    let sizes: Result<Dims, _> = dims.iter().map(|&size| usize::try_from(size)).collect();
    let sizes = sizes.map_err(|_| Error::invalid(format!("the shape {dims:?} has a negative size")))?;
    let ty = TensorType::new(element.element().ok_or_else(unknown)?, &sizes);
    if isize::try_from(ty.bytes()).is_err() {
        return Err(Error::new(c::Error_Code::RESOURCE_EXHAUSTED, format!("a {ty} is too large")));
    }
    Ok(ty)
}

/// # Safety
///
/// `start` and `strides` must describe readable elements of the shape's type.
pub unsafe fn copy_in(shape: &Shape, start: *const u8, strides: &[isize]) -> Result<Array> {
    let ty = shape.tensor_type();
    let buffer = if shape.has_strides(strides) {
        // SAFETY: the caller's promise, and the elements have no gaps.
        wootz_runtime::Buffer::copy_of(unsafe { wootz_pjrt::array(start, ty.bytes()) })
    } else {
        // SAFETY: the caller's promise, and the new buffer has room for the elements with no gaps.
        wootz_runtime::Buffer::build(ty.bytes(), |bytes| unsafe {
            strided::copy(ty, (start, strides), (bytes.as_mut_ptr(), &shape.strides()));
        })
    };
    Ok(Array::from_buffer(shape.stored_type(), buffer?)?)
}

pub fn serve(api: &mut c::Api) {
    // SAFETY: the host describes its array truly, and keeps it for as long as the semantics say.
    method(&mut api.Client_BufferFromHostBuffer, |client, args| unsafe {
        let ty = tensor_type(args.r#type, args.dims, args.num_dims)?;
        let shape = layout::from_host(ty.clone(), args.device_layout)?;
        let strides: Strides = match wootz_pjrt::array(args.byte_strides, args.num_byte_strides) {
            [] => Shape::row_major(shape.ty.clone()).strides(),
            given if given.len() == ty.rank() => given.iter().map(|&stride| stride as isize).collect(),
            given => return Err(Error::invalid(format!("a {ty} cannot have the strides {given:?}"))),
        };
        // Our code needs less alignment. But programs do change an array after they have put it on a
        // device, and are right on XLA wherever XLA copies, so we borrow only where it does.
        let is_borrowed = [HostBufferSemantics::ImmutableZeroCopy, HostBufferSemantics::MutableZeroCopy]
            .contains(&args.host_buffer_semantics)
            && args.data.addr().is_multiple_of(ALIGNMENT)
            && shape.has_strides(&strides);
        let (array, done) = if is_borrowed {
            let signal = Arc::<Signal>::default();
            let loan = Loan {
                start: args.data.cast_mut(),
                length: ty.bytes(),
                end: LoanEnd::Signal(signal.clone()),
            };
            (loan.into_array(shape.stored_type())?, Event::Pending(signal))
        } else {
            (copy_in(&shape, args.data, &strides)?, Event::Ready(Ok(())))
        };
        args.buffer = give(Buffer::of(shape, array, client.place(args.memory, args.device)));
        args.done_with_host_buffer = give(done);
        Ok(())
    });

    // SAFETY: the host describes its array truly, and keeps it until the callback.
    method(&mut api.Client_CreateViewOfDeviceBuffer, |client, args| unsafe {
        let ty = tensor_type(args.element_type, args.dims, args.num_dims)?;
        let shape = layout::from_host(ty, args.layout)?;
        // As with a host's buffer, we borrow only where XLA does. A host that copies for itself can also
        // tell a user who forbade that.
        let is_aligned = args.device_buffer_ptr.addr().is_multiple_of(ALIGNMENT);
        if !is_aligned && client.host_copies_views {
            let message = format!("cannot view unaligned data: it is not aligned to {ALIGNMENT} bytes");
            return Err(Error::invalid(message));
        }
        let end = LoanEnd::Call(args.on_delete_callback, args.on_delete_callback_arg);
        let loan = Loan { start: args.device_buffer_ptr, length: shape.tensor_type().bytes(), end };
        let array = match is_aligned {
            true => loan.into_array(shape.stored_type())?,
            false => copy_in(&shape, loan.start, &shape.strides())?,
        };
        args.buffer = give(Buffer::of(shape, array, client.place(args.memory, args.device)));
        Ok(())
    });

    // SAFETY: the shape and the layout last for the call, and the handles are ours.
    method(&mut api.Client_CreateUninitializedBuffer, |client, args| unsafe {
        let ty = tensor_type(args.shape_element_type, args.shape_dims, args.shape_num_dims)?;
        let zeros = wootz_runtime::Buffer::build(ty.bytes(), |_| {})?;
        let shape = layout::from_host(ty, args.shape_layout)?;
        let array = Array::from_buffer(shape.stored_type(), zeros)?;
        args.buffer = give(Buffer::of(shape, array, client.place(args.memory, args.device)));
        Ok(())
    });

    method(&mut api.Buffer_ToHostBuffer, |buffer, args| {
        let (contents, ty) = (buffer.contents()?, buffer.shape.tensor_type().clone());
        if args.dst.is_null() {
            (args.dst_size, args.event) = (ty.bytes(), ptr::null_mut());
            return Ok(());
        }
        if args.dst_size < ty.bytes() {
            return Err(Error::invalid(format!("a {ty} does not fit in {} bytes", args.dst_size)));
        }
        let strides = match ty.bytes() {
            0 => None,
            // SAFETY: the layout lasts for the call.
            _ => Some([
                buffer.shape.strides(),
                unsafe { layout::from_host(ty.clone(), args.host_layout) }?.strides(),
            ]),
        };
        let destination = args.dst.expose_provenance();
        args.event = give(contents.then(move |array| {
            let (source, destination) =
                (array.bytes().as_ptr(), ptr::with_exposed_provenance_mut(destination));
            if let Some([ours, theirs]) = strides {
                // SAFETY: the layout has no gaps, and the destination is large enough and lasts until the event.
                unsafe { strided::copy(&ty, (source, &ours), (destination, &theirs)) };
            }
        })?);
        Ok(())
    });
}
