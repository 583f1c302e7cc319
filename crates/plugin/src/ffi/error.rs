//! Errors as a foreign function holds them.
//!
//! The header leaves them opaque, but jaxlib's own functions take one for XLA's: an `absl::Status` from
//! `new`, which they move from and `delete`. So a handle is one word from the C heap, with the form in
//! which that class stores a bare code. The message is kept aside, by the handle's address.

use std::collections::BTreeMap;
use std::sync::Mutex;

use wootz_pjrt::ffi;

use crate::error::{Error, Report, Result};
use crate::lock;

/// An entry whose handle jaxlib has deleted is replaced when the heap next gives out that address.
static ERRORS: Mutex<BTreeMap<usize, Error>> = Mutex::new(BTreeMap::new());

impl Report for ffi::Error {
    fn report(error: Error) -> *mut Self {
        // The system's allocator is the C heap.
        let handle = Box::into_raw(Box::new((error.code.0 as usize) << 2 | 1));
        lock(&ERRORS).insert(handle.addr(), error);
        handle.cast()
    }
}

/// Takes back what a foreign function returned or gave up.
///
/// # Safety
///
/// `handle` must be null, or from [`Report::report`] and never used again.
pub unsafe fn take(handle: *mut ffi::Error) -> Result<()> {
    if handle.is_null() {
        return Ok(());
    }
    let error = lock(&ERRORS).remove(&handle.addr());
    // SAFETY: the caller's promise.
    drop(unsafe { Box::from_raw(handle.cast::<usize>()) });
    Err(error.unwrap_or_else(|| Error::new(ffi::Error_Code::INTERNAL, "it returned an error of XLA's own")))
}

pub unsafe extern "C" fn details(args: *mut ffi::Error_GetDetails) {
    // SAFETY: the function passes a struct of the size that it says. The message lasts as long as the error.
    unsafe {
        wootz_pjrt::Arguments::lend(args, |args| {
            let errors = lock(&ERRORS);
            let error = errors.get(&args.error.addr());
            args.message = error.map_or(c"", |error| &error.message).as_ptr();
            args.errc = error.map_or(ffi::Error_Code::INTERNAL, |error| error.code);
        });
    }
}

pub unsafe extern "C" fn destroy(args: *mut ffi::Error_Destroy) {
    // SAFETY: the function gives up an error of ours.
    drop(unsafe { take((*args).error) });
}
