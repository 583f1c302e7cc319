//! The C interfaces of PJRT and of XLA's foreign functions, for a plugin and for a host alike.
//!
//! Names are those of the headers, less their `PJRT_` or `XLA_FFI_` prefix, and a function's struct of
//! arguments has the function's own name. The tests check every declaration against the headers.

#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]

#[macro_use]
mod declare;

pub mod c;
pub mod client;
pub mod ffi;
#[cfg(test)]
mod headers;
pub mod options;
pub mod profiler;

use std::mem::MaybeUninit;
use std::{ptr, slice};

/// The struct that a function of either interface takes. It grows as the interface does.
///
/// # Safety
///
/// It starts with its size as a `usize`, and is valid with all its bits zero.
pub unsafe trait Arguments: Sized {
    /// The function's name in C.
    const FUNCTION: &str;

    /// Arguments with their size set, and every other field zero.
    fn new() -> Self {
        let mut arguments = MaybeUninit::<Self>::zeroed();
        // SAFETY: the trait's conditions.
        unsafe {
            arguments.as_mut_ptr().cast::<usize>().write(size_of::<Self>());
            arguments.assume_init()
        }
    }

    /// Lends a caller's struct to `work`. If the caller's header is older, the fields that it lacks read as
    /// zero, and what is written to them is dropped.
    ///
    /// # Safety
    ///
    /// `given` must point to as many writable bytes as its first field says.
    #[inline]
    unsafe fn lend<R>(given: *mut Self, work: impl FnOnce(&mut Self) -> R) -> R {
        // SAFETY: the caller's promise, and no copy is longer than either struct.
        unsafe {
            let size = given.cast::<usize>().read();
            if size >= size_of::<Self>() {
                return work(&mut *given);
            }
            let mut whole = MaybeUninit::<Self>::zeroed();
            ptr::copy_nonoverlapping(given.cast::<u8>(), whole.as_mut_ptr().cast(), size);
            let result = work(whole.assume_init_mut());
            ptr::copy_nonoverlapping(whole.as_ptr().cast::<u8>(), given.cast(), size);
            result
        }
    }
}

/// Arguments whose first field after the header is what the function acts on.
pub trait Method: Arguments {
    type Subject;

    fn subject(&self) -> Self::Subject;
}

/// Gives the functions of a table that its maker does not write.
pub trait Fallback<Error> {
    fn function<A: Arguments>() -> unsafe extern "C" fn(*mut A) -> *mut Error;
}

/// A C array, whose pointer may be null if it is empty.
///
/// # Safety
///
/// `start` must point to `length` values that outlive `'a`.
#[inline]
pub unsafe fn array<'a, T>(start: *const T, length: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    if length == 0 { &[] } else { unsafe { slice::from_raw_parts(start, length) } }
}
