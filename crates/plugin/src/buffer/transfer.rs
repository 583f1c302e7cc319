//! Buffers from the host's memory, and back.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use wootz::{Array, internal};
use wootz_abi::ALIGNMENT;
use wootz_ir::{Dims, TensorType};
use wootz_pjrt::c::{self, HostBufferSemantics};

use super::{Buffer, strided};
use crate::error::{Error, Result};
use crate::event::{Event, Signal};
use crate::layout::{self, Strides};
use crate::serve::{give, method};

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
        Ok(internal::array_from_buffer(ty, wootz_runtime::Buffer::borrowed(self)?)?)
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
/// `start` and `strides` must describe readable elements of `ty`.
unsafe fn copy_in(ty: TensorType, start: *const u8, strides: &[isize]) -> Result<Array> {
    let buffer = if layout::is_row_major(&ty, strides) {
        // SAFETY: the caller's promise, and the elements have no gaps.
        wootz_runtime::Buffer::copy_of(unsafe { wootz_pjrt::array(start, ty.bytes()) })
    } else {
        // SAFETY: the caller's promise, and the new buffer has room for the elements in row-major order.
        wootz_runtime::Buffer::build(ty.bytes(), |bytes| unsafe {
            strided::copy(&ty, (start, strides), (bytes.as_mut_ptr(), &layout::row_major(&ty)));
        })
    };
    Ok(internal::array_from_buffer(ty, buffer?)?)
}

/// # Safety
///
/// `layout` must be null or valid.
unsafe fn check_row_major(ty: &TensorType, layout: *const c::Buffer_MemoryLayout) -> Result<()> {
    // SAFETY: the caller's promise.
    let is_row_major = layout::is_row_major(ty, &unsafe { layout::strides(ty, layout) }?);
    is_row_major.then_some(()).ok_or_else(|| Error::unimplemented("Wootz's buffers are always row-major"))
}

pub fn serve(api: &mut c::Api) {
    // SAFETY: the host describes its array truly, and keeps it for as long as the semantics say.
    method(&mut api.Client_BufferFromHostBuffer, |client, args| unsafe {
        let ty = tensor_type(args.r#type, args.dims, args.num_dims)?;
        check_row_major(&ty, args.device_layout)?;
        let strides: Strides = match wootz_pjrt::array(args.byte_strides, args.num_byte_strides) {
            [] => layout::row_major(&ty),
            given if given.len() == ty.rank() => given.iter().map(|&stride| stride as isize).collect(),
            given => return Err(Error::invalid(format!("a {ty} cannot have the strides {given:?}"))),
        };
        // Our code needs less alignment. But programs do change an array after they have put it on a
        // device, and are right on XLA wherever XLA copies, so we borrow only where it does.
        let is_borrowed = [HostBufferSemantics::ImmutableZeroCopy, HostBufferSemantics::MutableZeroCopy]
            .contains(&args.host_buffer_semantics)
            && args.data.addr().is_multiple_of(ALIGNMENT)
            && layout::is_row_major(&ty, &strides);
        let (array, done) = if is_borrowed {
            let signal = Arc::<Signal>::default();
            let loan = Loan {
                start: args.data.cast_mut(),
                length: ty.bytes(),
                end: LoanEnd::Signal(signal.clone()),
            };
            (loan.into_array(ty)?, Event::Pending(signal))
        } else {
            (copy_in(ty, args.data, &strides)?, Event::Ready(Ok(())))
        };
        args.buffer = give(Buffer::of(array, client.place(args.memory, args.device)));
        args.done_with_host_buffer = give(done);
        Ok(())
    });

    // SAFETY: the host describes its array truly, and keeps it until the callback.
    method(&mut api.Client_CreateViewOfDeviceBuffer, |client, args| unsafe {
        let ty = tensor_type(args.element_type, args.dims, args.num_dims)?;
        let strides = layout::strides(&ty, args.layout)?;
        // As with a host's buffer, we borrow only where XLA does. JAX knows this refusal, and copies.
        if !args.device_buffer_ptr.addr().is_multiple_of(ALIGNMENT) {
            let message = format!("cannot view unaligned data: it is not aligned to {ALIGNMENT} bytes");
            return Err(Error::invalid(message));
        }
        let end = LoanEnd::Call(args.on_delete_callback, args.on_delete_callback_arg);
        let loan = Loan { start: args.device_buffer_ptr, length: ty.bytes(), end };
        let array = match layout::is_row_major(&ty, &strides) {
            true => loan.into_array(ty)?,
            false => copy_in(ty, loan.start, &strides)?,
        };
        args.buffer = give(Buffer::of(array, client.place(args.memory, args.device)));
        Ok(())
    });

    // SAFETY: the shape and the layout last for the call, and the handles are ours.
    method(&mut api.Client_CreateUninitializedBuffer, |client, args| unsafe {
        let ty = tensor_type(args.shape_element_type, args.shape_dims, args.shape_num_dims)?;
        check_row_major(&ty, args.shape_layout)?;
        let zeros = wootz_runtime::Buffer::build(ty.bytes(), |_| {})?;
        let array = internal::array_from_buffer(ty, zeros)?;
        args.buffer = give(Buffer::of(array, client.place(args.memory, args.device)));
        Ok(())
    });

    method(&mut api.Buffer_ToHostBuffer, |buffer, args| {
        let (contents, ty) = (buffer.contents()?, internal::tensor_type(&buffer.ty).clone());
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
            _ => Some(unsafe { layout::strides(&ty, args.host_layout) }?),
        };
        let destination = args.dst.expose_provenance();
        args.event = give(contents.then(move |array| {
            let (source, destination) =
                (array.bytes().as_ptr(), ptr::with_exposed_provenance_mut(destination));
            if let Some(strides) = strides {
                // SAFETY: the layout has no gaps, and the destination is large enough and lasts until the event.
                unsafe { strided::copy(&ty, (source, &layout::row_major(&ty)), (destination, &strides)) };
            }
        })?);
        Ok(())
    });
}
