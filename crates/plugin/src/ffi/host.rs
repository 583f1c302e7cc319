//! The functions that a foreign function is lent.

use std::ffi::{CStr, c_void};
use std::ptr;
use std::sync::{Arc, LazyLock};

use wootz_pjrt::ffi::{self, Error_Code};
use wootz_pjrt::{Fallback, Method};

use super::invocation::{ForeignCall, ForeignState, Future};
use super::tasks::ForeignTask;
use super::{error, registry};
use crate::error::{Error, Report, Result};
use crate::lock;
use crate::serve::{Unimplemented, function};

pub fn api() -> &'static ffi::Api {
    static API: LazyLock<ffi::Api> = LazyLock::new(|| {
        let version = ffi::Api_Version {
            struct_size: size_of::<ffi::Api_Version>(),
            extension_start: ptr::null_mut(),
            major_version: ffi::API_MAJOR,
            minor_version: ffi::API_MINOR,
        };
        let (size, create) = (size_of::<ffi::Api>(), Unimplemented::function());
        let mut api = ffi::Api::new::<Unimplemented>(
            size,
            ptr::null_mut(),
            version,
            internal_api(),
            create,
            error::details,
            error::destroy,
        );
        serve(&mut api);
        api
    });
    &API
}

/// The functions that XLA keeps for handlers that are compiled into it. They trade in its C++ objects, so
/// none can be served. Nearly all return an error, and this table has room for more than XLA has today.
fn internal_api() -> *const c_void {
    extern "C" fn refuse() -> *mut ffi::Error {
        Report::report(Error::unimplemented("the function uses XLA's internal interface, which Wootz lacks"))
    }
    static TABLE: [extern "C" fn() -> *mut ffi::Error; 64] = [refuse; _];
    TABLE.as_ptr().cast()
}

/// As [`function`], with the call that is under way.
fn method<A: Method<Subject = *mut ffi::InvokeContext>>(
    slot: &mut ffi::Function<A>,
    body: impl Fn(&ForeignCall<'_>, &mut A) -> Result<()> + Copy,
) {
    // SAFETY: the function passes the context from its frame, which lasts until all its work is done.
    function(slot, move |args| body(unsafe { &*args.subject().cast() }, args));
}

/// The size that the header gives to these arguments leaves the result out, so it is not heeded.
unsafe extern "C" fn new_future(args: *mut ffi::Future_Create) -> *mut ffi::Error {
    // One count is for whoever finishes it, and one for the caller that it is returned to.
    let future = Arc::new(Future::new());
    std::mem::forget(future.clone());
    // SAFETY: the function passes the whole struct.
    unsafe { (*args).future = Arc::into_raw(future).cast_mut().cast() };
    ptr::null_mut()
}

/// # Safety
///
/// `future` must be from [`new_future`], and not yet finished.
unsafe fn finish(future: *mut ffi::Future, outcome: Result<()>) {
    // SAFETY: this takes the count that `new_future` left for whoever finishes the future.
    unsafe { Arc::from_raw(future.cast::<Future>()) }.get_or_init(|| outcome);
}

fn serve(api: &mut ffi::Api) {
    function(&mut api.Error_Create, |args| {
        // SAFETY: the message is a C string.
        Err(Error { code: args.errc, message: unsafe { CStr::from_ptr(args.message) }.into() })
    });
    // SAFETY: the name, the number and the information last for the call.
    function(&mut api.Type_Register, |args| unsafe {
        let deleter = args.type_info.as_ref().and_then(|info| info.deleter);
        *args.type_id =
            registry::register_type(wootz_pjrt::array(args.name.ptr, args.name.len), *args.type_id, deleter);
        Ok(())
    });

    // Callers look for XLA's words.
    function(&mut api.Stream_Get, |_| {
        Err(Error::unimplemented("XLA FFI GPU context is not available on a CPU"))
    });
    method(&mut api.InvokeContext_Get, |call, args| {
        // SAFETY: the number lasts for the call.
        let data = call.run.context.and_then(|context| context.get(unsafe { *args.type_id }));
        args.data =
            data.ok_or_else(|| Error::new(Error_Code::NOT_FOUND, "the run has no data of that type"))?;
        Ok(())
    });
    method(&mut api.InvokeContext_FindExtension, |_, args| {
        args.extension = ptr::null();
        Ok(())
    });
    method(&mut api.State_Set, |call, args| {
        // SAFETY: the number lasts for the call.
        let (stage, type_id) = (args.stage, unsafe { *args.type_id });
        lock(call.states(stage)).push(ForeignState {
            stage,
            type_id,
            data: args.state,
            deleter: registry::deleter(type_id),
        });
        Ok(())
    });
    method(&mut api.State_Get, |call, args| {
        // SAFETY: the number lasts for the call.
        let (wanted, states) = ((args.stage, unsafe { *args.type_id }), lock(call.states(args.stage)));
        let state = states.iter().rfind(|state| (state.stage, state.type_id) == wanted);
        args.state =
            state.ok_or_else(|| Error::new(Error_Code::NOT_FOUND, "no state of that type was set"))?.data;
        Ok(())
    });
    method(&mut api.RunId_Get, |call, args| {
        args.run_id = call.run.id;
        Ok(())
    });
    method(&mut api.DeviceOrdinal_Get, |call, args| {
        args.device_ordinal = call.run.device;
        Ok(())
    });

    method(&mut api.ThreadPool_NumThreads, |call, args| {
        // SAFETY: the function gives a place for the answer.
        unsafe { args.num_threads.write(call.run.threads as i64) };
        Ok(())
    });
    method(&mut api.ThreadPool_Schedule, |call, args| {
        call.tasks
            .schedule(ForeignTask(args.task.ok_or_else(|| Error::invalid("the task is null"))?, args.data));
        Ok(())
    });
    api.Future_Create = new_future;
    // SAFETY: the function finishes each of its futures once.
    function(&mut api.Future_SetAvailable, |args| unsafe {
        finish(args.future, Ok(()));
        Ok(())
    });
    // SAFETY: as above, and it gives up an error of ours.
    function(&mut api.Future_SetError, |args| unsafe {
        finish(args.future, error::take(args.error));
        Ok(())
    });
}
