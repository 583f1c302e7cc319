//! `profiler_c_api.h`, version 1. XLA leaves the sizes of these arguments unset, so they cannot be trusted.

use std::ffi::c_void;

/// Returns null for success.
pub type Function<A> = unsafe extern "C" fn(*mut A) -> *mut c_void;

handles!(Profiler);

structs! { assertions, "PLUGIN_Profiler_";
    Create_Args { struct_size: usize, options: *const u8, options_size: usize, profiler: *mut Profiler }
    Destroy_Args { struct_size: usize, profiler: *mut Profiler }
    Start_Args { struct_size: usize, profiler: *mut Profiler }
    Stop_Args { struct_size: usize, profiler: *mut Profiler }
    CollectData_Args { struct_size: usize, profiler: *mut Profiler, buffer: *mut u8, buffer_size_in_bytes: usize }
    /// The functions for errors are called only after one, and the last three only for continuous profiling.
    Api {
        struct_size: usize, r#priv: *mut c_void,
        error_destroy: *const c_void, error_message: *const c_void, error_get_code: *const c_void,
        create: Function<Create_Args>, destroy: Function<Destroy_Args>,
        start: Function<Start_Args>, stop: Function<Stop_Args>, collect_data: Function<CollectData_Args>,
        consume: *const c_void, consume_result_destroy: *const c_void, serialize: *const c_void,
    }
}
