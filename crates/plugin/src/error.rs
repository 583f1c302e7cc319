//! Errors, and the handles that a host is given to them.

use std::ffi::{CString, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::{fmt, io, ptr};

use wootz_ir::{ErrorKind, Failure};
use wootz_pjrt::c::{self, Error_Code as Code};

use crate::serve::function;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub struct Error {
    pub code: Code,
    pub message: CString,
}

/// A C type that stands for an error.
pub trait Report {
    /// A handle for the other side to own.
    fn report(error: Error) -> *mut Self;
}

impl Report for c::Error {
    fn report(error: Error) -> *mut Self {
        Box::into_raw(Box::new(Object { table: &TABLE, error })).cast()
    }
}

/// What a handle points to. A host may call through its first field.
#[repr(C)]
struct Object {
    table: &'static c::Error_FunctionTable,
    error: Error,
}

impl Error {
    pub fn new(code: Code, message: impl fmt::Display) -> Self {
        Self { code, message: CString::new(message.to_string().replace('\0', "\\0")).unwrap_or_default() }
    }

    pub fn invalid(message: impl fmt::Display) -> Self {
        Self::new(Code::INVALID_ARGUMENT, message)
    }

    pub fn unimplemented(message: impl fmt::Display) -> Self {
        Self::new(Code::UNIMPLEMENTED, message)
    }

    pub fn interrupted() -> Self {
        Self::new(Code::CANCELLED, "the run was interrupted")
    }

    pub fn no_thread(cause: io::Error) -> Self {
        Self::new(Code::RESOURCE_EXHAUSTED, format!("cannot start a thread: {cause}"))
    }

    /// Turns a panic of `work`, which `what` names, into an error.
    pub fn catching<T>(what: &str, work: impl FnOnce() -> Result<T>) -> Result<T> {
        panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| {
            let message = wootz_engine::panic_message(&*payload);
            Err(Self::new(Code::INTERNAL, format!("{what} met a bug in Wootz: {message}")))
        })
    }

    /// Takes back what a C function returned.
    ///
    /// # Safety
    ///
    /// `handle` must be null, or from [`Report::report`] and never used again.
    pub unsafe fn from_handle(handle: *mut c::Error) -> Result<()> {
        // SAFETY: the caller's promise.
        if handle.is_null() { Ok(()) } else { Err(unsafe { Box::from_raw(handle.cast::<Object>()) }.error) }
    }

    /// # Safety
    ///
    /// `handle` must be from [`Report::report`], and outlive `'a`.
    unsafe fn behind<'a>(handle: *const c::Error) -> &'a Self {
        // SAFETY: the caller's promise.
        unsafe { &(*handle.cast::<Object>()).error }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message.to_string_lossy().fmt(f)
    }
}

impl std::error::Error for Error {}

impl From<Failure> for Error {
    fn from(error: Failure) -> Self {
        // A foreign function chooses its own code.
        let cause = error.cause.as_ref().and_then(|cause| cause.downcast_ref::<Self>());
        let code = match error.kind {
            ErrorKind::InvalidProgram | ErrorKind::InvalidArgument => Code::INVALID_ARGUMENT,
            ErrorKind::Unsupported => Code::UNIMPLEMENTED,
            ErrorKind::OutOfMemory => Code::RESOURCE_EXHAUSTED,
            ErrorKind::Cancelled => Code::CANCELLED,
            ErrorKind::CheckFailed => Code::FAILED_PRECONDITION,
            _ => cause.map_or(Code::INTERNAL, |cause| cause.code),
        };
        Self::new(code, error)
    }
}

impl From<wootz_stablehlo::Error> for Error {
    fn from(error: wootz_stablehlo::Error) -> Self {
        match error.kind {
            wootz_stablehlo::ErrorKind::Invalid => Self::invalid(error),
            wootz_stablehlo::ErrorKind::Unsupported => Self::unimplemented(error),
        }
    }
}

impl From<wootz_runtime::OutOfMemory> for Error {
    fn from(error: wootz_runtime::OutOfMemory) -> Self {
        Self::new(Code::RESOURCE_EXHAUSTED, error)
    }
}

const TABLE: c::Error_FunctionTable = c::Error_FunctionTable {
    struct_size: size_of::<c::Error_FunctionTable>(),
    instance_size: size_of::<c::Error>(),
    extension_start: ptr::null_mut(),
    destroy: free,
    message: read_message,
    get_code: read_code,
    for_each_payload: visit_no_payloads,
};

unsafe extern "C" fn free(error: *mut c::Error) {
    // SAFETY: the host gives up an error of ours.
    drop(unsafe { Error::from_handle(error) });
}

unsafe extern "C" fn read_message(error: *const c::Error, start: *mut *const u8, length: *mut usize) {
    // SAFETY: the host passes an error of ours, and two places to write.
    unsafe {
        let message = Error::behind(error).message.as_bytes();
        (*start, *length) = (message.as_ptr(), message.len());
    }
}

unsafe extern "C" fn read_code(error: *const c::Error) -> Code {
    // SAFETY: the host passes an error of ours.
    unsafe { Error::behind(error).code }
}

extern "C" fn visit_no_payloads(_: *const c::Error, _: c::PayloadVisitor, _: *mut c_void) {}

pub unsafe extern "C" fn destroy(args: *mut c::Error_Destroy) {
    // SAFETY: the host passes its arguments, with an error of ours.
    unsafe { free((*args).error) }
}

pub unsafe extern "C" fn message(args: *mut c::Error_Message) {
    // SAFETY: the host passes its arguments, with an error of ours.
    unsafe { read_message((*args).error, &raw mut (*args).message, &raw mut (*args).message_size) }
}

pub fn serve(api: &mut c::Api) {
    function(&mut api.Error_GetCode, |args| {
        // SAFETY: the host passes an error of ours.
        args.code = unsafe { read_code(args.error) };
        Ok(())
    });
    function(&mut api.Error_ForEachPayload, |_| Ok(()));
}
