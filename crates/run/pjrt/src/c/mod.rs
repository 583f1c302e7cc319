//! `pjrt_c_api.h`, version 0.115, and the extensions for foreign functions, layouts, shardings and profilers.

mod arguments;
mod tables;

use std::ffi::{c_int, c_void};

use wootz_ir::ElementType;

pub use self::arguments::*;
pub use self::tables::*;

pub const API_MAJOR: c_int = 0;
pub const API_MINOR: c_int = 115;

/// Returns null for success. The caller must destroy an error.
pub type Function<A> = unsafe extern "C" fn(*mut A) -> *mut Error;
pub type Deleter = Option<unsafe extern "C" fn(*mut c_void)>;
pub type PayloadVisitor = Option<unsafe extern "C" fn(*const u8, usize, *const u8, usize, *mut c_void)>;

handles!(Buffer Client Device DeviceDescription Event Executable ExecuteContext Layouts_MemoryLayout);
handles!(LoadedExecutable TopologyDescription);

enums! { enum_assertions, "PJRT_";
    Error_Code("Error_Code_") {
        OK = 0, CANCELLED = 1, UNKNOWN = 2, INVALID_ARGUMENT = 3, DEADLINE_EXCEEDED = 4, NOT_FOUND = 5,
        ALREADY_EXISTS = 6, PERMISSION_DENIED = 7, RESOURCE_EXHAUSTED = 8, FAILED_PRECONDITION = 9,
        ABORTED = 10, OUT_OF_RANGE = 11, UNIMPLEMENTED = 12, INTERNAL = 13, UNAVAILABLE = 14,
        DATA_LOSS = 15, UNAUTHENTICATED = 16,
    }
    Extension_Type("Extension_Type_") { Profiler = 1, Layouts = 4, FFI = 5, Shardings = 19, }
    NamedValue_Type("NamedValue_k") { String = 0, Int64 = 1, Int64List = 2, Float = 3, Bool = 4, }
    HostBufferSemantics("HostBufferSemantics_k") {
        ImmutableOnlyDuringCall = 0, ImmutableUntilTransferCompletes = 1, ImmutableZeroCopy = 2,
        MutableZeroCopy = 3,
    }
    Buffer_MemoryLayout_Type("Buffer_MemoryLayout_Type_") { Tiled = 0, Strides = 1, }
    Buffer_Type("Buffer_Type_") {
        INVALID = 0, PRED = 1, S8 = 2, S16 = 3, S32 = 4, S64 = 5, U8 = 6, U16 = 7, U32 = 8, U64 = 9,
        F16 = 10, F32 = 11, F64 = 12, BF16 = 13, C64 = 14, C128 = 15, F8E5M2 = 16, F8E4M3FN = 17,
        F8E4M3B11FNUZ = 18, F8E5M2FNUZ = 19, F8E4M3FNUZ = 20, S4 = 21, U4 = 22, TOKEN = 23, S2 = 24,
        U2 = 25, F8E4M3 = 26, F8E3M4 = 27, F8E8M0FNU = 28, F4E2M1FN = 29, S1 = 30, U1 = 31, F6E2M3FN = 32,
        F6E3M2FN = 33,
    }
}

// A union is declared as its largest member.
structs! { struct_assertions, "PJRT_";
    Extension_Base { struct_size: usize, r#type: Extension_Type, next: *const Extension_Base }
    Profiler_Extension { base: Extension_Base, profiler_api: *const crate::profiler::Api, traceme_context_id: i64 }
    Api_Version { struct_size: usize, extension_start: *mut c_void, major_version: c_int, minor_version: c_int }
    /// The start of a plugin's error.
    Error { vtable: *const Error_FunctionTable }
    Error_FunctionTable {
        struct_size: usize, instance_size: usize, extension_start: *mut c_void,
        destroy: unsafe extern "C" fn(*mut Error),
        message: unsafe extern "C" fn(*const Error, *mut *const u8, *mut usize),
        get_code: unsafe extern "C" fn(*const Error) -> Error_Code,
        for_each_payload: unsafe extern "C" fn(*const Error, PayloadVisitor, *mut c_void),
    }
    /// The start of a plugin's memory.
    Memory { vtable: *const Memory_FunctionTable }
    Memory_FunctionTable {
        struct_size: usize, extension_start: *mut c_void, instance_struct_size: usize,
        get_user_data: unsafe extern "C" fn(*mut Memory, *const c_void) -> *mut c_void,
        set_user_data: unsafe extern "C" fn(*mut Memory, *const c_void, *mut c_void, Deleter),
    }
    /// `int64_value` has the bits of any type's value, or the address of a string or a list.
    NamedValue {
        struct_size: usize, extension_start: *mut c_void, name: *const u8, name_size: usize,
        r#type: NamedValue_Type, int64_value: i64, value_size: usize,
    }
    Program {
        struct_size: usize, extension_start: *mut c_void, code: *mut u8, code_size: usize, format: *const u8,
        format_size: usize,
    }
    /// As strides, the first two fields after the header are the strides in bytes and their number.
    Buffer_MemoryLayout_Tiled {
        struct_size: usize, extension_start: *mut c_void, minor_to_major: *const i64, minor_to_major_size: usize,
        tile_dims: *const i64, tile_dim_sizes: *const usize, num_tiles: usize,
    }
    Buffer_MemoryLayout {
        struct_size: usize, extension_start: *mut c_void, tiled: Buffer_MemoryLayout_Tiled,
        r#type: Buffer_MemoryLayout_Type,
    }
    LogicalDeviceIds { replica: c_int, partition: c_int }
    ExecuteOptions {
        struct_size: usize, extension_start: *mut c_void, send_callbacks: *mut c_void,
        recv_callbacks: *mut c_void, num_send_ops: usize, num_recv_ops: usize, launch_id: c_int,
        non_donatable_input_indices: *const i64, num_non_donatable_input_indices: usize,
        context: *mut ExecuteContext, call_location: *const u8, num_tasks: usize, task_ids: *mut c_int,
        incarnation_ids: *mut i64, multi_slice_config: *mut c_void,
        use_major_to_minor_data_layout_for_callbacks: bool, hlo_output_callbacks: *mut c_void,
        num_hlo_output_callbacks: usize,
    }
    FFI_Type_Info { deleter: Deleter, serialize: *const c_void, deserialize: *const c_void }
    FFI_UserData { type_id: i64, data: *mut c_void }
    /// Alone among arguments, it has no extensions.
    FFI_Register_Handler_Args {
        struct_size: usize, target_name: *const u8, target_name_size: usize,
        handler: Option<crate::ffi::Handler>, platform_name: *const u8, platform_name_size: usize, traits: u32,
    }
}

// SAFETY: the size is first, and every field is a number, a pointer or an optional function.
unsafe impl crate::Arguments for FFI_Register_Handler_Args {
    const FUNCTION: &str = "PJRT_FFI_Register_Handler";
}

// SAFETY: as above.
unsafe impl crate::Arguments for ExecuteOptions {
    const FUNCTION: &str = LoadedExecutable_Execute::FUNCTION;
}

impl NamedValue {
    fn new(name: &'static str, r#type: NamedValue_Type, int64_value: i64, value_size: usize) -> Self {
        let (struct_size, extension_start) = (size_of::<Self>(), std::ptr::null_mut());
        Self {
            struct_size,
            extension_start,
            name: name.as_ptr(),
            name_size: name.len(),
            r#type,
            int64_value,
            value_size,
        }
    }

    pub fn integer(name: &'static str, value: i64) -> Self {
        Self::new(name, NamedValue_Type::Int64, value, 1)
    }

    pub fn integers(name: &'static str, values: &'static [i64]) -> Self {
        Self::new(name, NamedValue_Type::Int64List, values.as_ptr().expose_provenance() as i64, values.len())
    }

    pub fn flag(name: &'static str, value: bool) -> Self {
        Self::new(name, NamedValue_Type::Bool, value.into(), 1)
    }

    pub fn float(name: &'static str, value: f32) -> Self {
        Self::new(name, NamedValue_Type::Float, value.to_bits().into(), 1)
    }
}

// SAFETY: it is plain data, and to follow its pointers is unsafe in itself.
unsafe impl Send for NamedValue {}
// SAFETY: as for `Send`.
unsafe impl Sync for NamedValue {}

element_types!(Buffer_Type, F6E2M3FN F6E2M3Fn, F6E3M2FN F6E3M2Fn,);

#[cfg(test)]
pub(crate) fn assertions() -> Vec<String> {
    let version = vec![format!("PJRT_API_MAJOR == {API_MAJOR} && PJRT_API_MINOR == {API_MINOR}")];
    let tables = [api_assertions(), ffi_assertions(), layouts_assertions(), shardings_assertions()].concat();
    [version, enum_assertions(), struct_assertions(), argument_assertions(), tables].concat()
}
