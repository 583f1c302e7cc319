//! Errors as a foreign function holds them.
//!
//! The header leaves them opaque, but jaxlib's own functions take one for XLA's C++ object, which they read and
//! delete. So once [`meet_xla`] has been shown XLA's table of functions, handles are made by that. What each
//! says is kept aside, by its address.

use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};

use wootz_pjrt::{Arguments, ffi};

use crate::error::{Error, Report, Result};
use crate::lock;

struct LentError {
    error: Error,
    /// Who made the handle, unless we did.
    maker: Option<&'static ffi::Api>,
}

/// An entry whose handle jaxlib has deleted is replaced when the heap next gives out that address.
static ERRORS: Mutex<BTreeMap<usize, LentError>> = Mutex::new(BTreeMap::new());
static XLA: OnceLock<&'static ffi::Api> = OnceLock::new();

/// A handler for a host to register with XLA, which calls it to ask about it. It keeps XLA's table, and refuses.
///
/// # Safety
///
/// Only XLA may call it.
pub unsafe extern "C" fn meet_xla(frame: *mut ffi::CallFrame) -> *mut ffi::Error {
    // SAFETY: XLA's table lasts as long as the process. Only its first functions are used, which all have.
    XLA.get_or_init(|| unsafe { &*(*frame).api });
    Report::report(Error::unimplemented("this function is not to be called"))
}

impl Report for ffi::Error {
    fn report(error: Error) -> *mut Self {
        let maker = XLA.get().copied();
        let handle = match maker {
            Some(xla) => {
                let mut args = ffi::Error_Create {
                    message: error.message.as_ptr(),
                    errc: error.code,
                    ..Arguments::new()
                };
                // SAFETY: the arguments are whole, and the message is copied.
                unsafe { (xla.Error_Create)(&mut args) }
            }
            None => Box::into_raw(Box::new(0u8)).cast(),
        };
        lock(&ERRORS).insert(handle.addr(), LentError { error, maker });
        handle
    }
}

/// Takes back what a foreign function returned or gave up.
///
/// # Safety
///
/// `handle` must be null, or an error that is never used again.
pub unsafe fn take(handle: *mut ffi::Error) -> Result<()> {
    if handle.is_null() {
        return Ok(());
    }
    let entry = lock(&ERRORS).remove(&handle.addr());
    let LentError { error, maker } =
        entry.ok_or_else(|| Error::new(ffi::Error_Code::INTERNAL, "it returned an error of XLA's own"))?;
    // SAFETY: the caller's promise, and the handle goes back to its maker.
    unsafe {
        match maker {
            Some(xla) => (xla.Error_Destroy)(&mut ffi::Error_Destroy { error: handle, ..Arguments::new() }),
            None => drop(Box::from_raw(handle.cast::<u8>())),
        }
    }
    Err(error)
}

pub unsafe extern "C" fn details(args: *mut ffi::Error_GetDetails) {
    // SAFETY: the function passes a struct of the size that it says. The message lasts as long as the error.
    unsafe {
        Arguments::lend(args, |args| {
            let errors = lock(&ERRORS);
            let error = errors.get(&args.error.addr()).map(|entry| &entry.error);
            args.message = error.map_or(c"", |error| &error.message).as_ptr();
            args.errc = error.map_or(ffi::Error_Code::INTERNAL, |error| error.code);
        });
    }
}

pub unsafe extern "C" fn destroy(args: *mut ffi::Error_Destroy) {
    // SAFETY: the function gives up an error of ours.
    drop(unsafe { take((*args).error) });
}
