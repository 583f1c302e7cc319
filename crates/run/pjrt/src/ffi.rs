//! `xla/ffi/api/c_api.h`, version 0.5: how a custom call reaches a function in another library.

use std::ffi::{c_char, c_int, c_void};

use wootz_ir::ElementType;

use crate::c::Deleter;
/// The two interfaces number their errors alike.
pub use crate::c::Error_Code;

pub const API_MAJOR: c_int = 0;
pub const API_MINOR: c_int = 5;

pub type Function<A> = unsafe extern "C" fn(*mut A) -> *mut Error;
pub type Handler = unsafe extern "C" fn(*mut CallFrame) -> *mut Error;

handles!(Error Future InvokeContext);

enums! { enum_assertions, "XLA_FFI_";
    ArgType("ArgType_") { BUFFER = 1, }
    AttrType("AttrType_") { ARRAY = 1, DICTIONARY = 2, SCALAR = 3, STRING = 4, }
    ExecutionStage("ExecutionStage_") { INSTANTIATE = 0, PREPARE = 1, INITIALIZE = 2, EXECUTE = 3, }
    DataType("DataType_") {
        INVALID = 0, PRED = 1, S8 = 2, S16 = 3, S32 = 4, S64 = 5, U8 = 6, U16 = 7, U32 = 8, U64 = 9, F16 = 10,
        F32 = 11, F64 = 12, C64 = 15, BF16 = 16, TOKEN = 17, C128 = 18, F8E5M2 = 19, F8E4M3FN = 20, S4 = 21,
        U4 = 22, F8E4M3B11FNUZ = 23, F8E5M2FNUZ = 24, F8E4M3FNUZ = 25, S2 = 26, U2 = 27, F8E4M3 = 28,
        F8E3M4 = 29, F4E2M1FN = 32, F8E8M0FNU = 33,
    }
}

element_types!(DataType,);

structs! { struct_assertions, "XLA_FFI_";
    Api_Version { struct_size: usize, extension_start: *mut c_void, major_version: c_int, minor_version: c_int }
    ByteSpan { ptr: *const u8, len: usize }
    Scalar { dtype: DataType, value: *const u8 }
    Array { dtype: DataType, size: usize, data: *const u8 }
    TypeInfo { struct_size: usize, extension_start: *mut c_void, deleter: Deleter }
    Buffer {
        struct_size: usize, extension_start: *mut c_void, dtype: DataType, data: *mut u8, rank: i64,
        dims: *const i64,
    }
    Args {
        struct_size: usize, extension_start: *mut c_void, size: i64, types: *const ArgType,
        args: *const *const Buffer,
    }
    /// The one type of result has the number of the one type of argument.
    Rets {
        struct_size: usize, extension_start: *mut c_void, size: i64, types: *const ArgType,
        rets: *const *const Buffer,
    }
    /// Sorted by name.
    Attrs {
        struct_size: usize, extension_start: *mut c_void, size: i64, types: *const AttrType,
        names: *const *const ByteSpan, attrs: *const *const c_void,
    }
    CallFrame {
        struct_size: usize, extension_start: *mut c_void, api: *const Api, ctx: *mut InvokeContext,
        stage: ExecutionStage, args: Args, rets: Rets, attrs: Attrs, future: *mut Future,
    }
}

arguments! { argument_assertions, "XLA_FFI_";
    Error_Create { message: *const c_char, errc: Error_Code }
    Error_GetDetails { error: *mut Error, message: *const c_char, errc: Error_Code }
    Error_Destroy { error: *mut Error }
    Type_Register { name: ByteSpan, type_id: *mut i64, type_info: *const TypeInfo }
    InvokeContext_Get { ctx: *mut InvokeContext, type_id: *const i64, data: *mut c_void }
    InvokeContext_FindExtension { ctx: *mut InvokeContext, extension_type: i64, extension: *const c_void }
    State_Set { ctx: *mut InvokeContext, stage: ExecutionStage, type_id: *const i64, state: *mut c_void }
    State_Get { ctx: *mut InvokeContext, stage: ExecutionStage, type_id: *const i64, state: *mut c_void }
    ThreadPool_Schedule { ctx: *mut InvokeContext, task: Deleter, data: *mut c_void }
    ThreadPool_NumThreads { ctx: *mut InvokeContext, num_threads: *mut i64 }
    Future_Create { future: *mut Future }
    Future_SetAvailable { future: *mut Future }
    Future_SetError { future: *mut Future, error: *mut Error }
    RunId_Get { ctx: *mut InvokeContext, run_id: i64 }
    DeviceOrdinal_Get { ctx: *mut InvokeContext, device_ordinal: i32 }

    ; unused: Handler_Register Stream_Get DeviceMemory_Allocate DeviceMemory_Free CustomOptions_Get
}

table! { api_assertions;
    /// What the host lends to a handler.
    Api("XLA_FFI_Api", "XLA_FFI_") {
        struct_size: usize,
        extension_start: *mut c_void,
        api_version: Api_Version,
        internal_api: *const c_void,
        Error_Create: Function<Error_Create>,
        Error_GetDetails: unsafe extern "C" fn(*mut Error_GetDetails),
        Error_Destroy: unsafe extern "C" fn(*mut Error_Destroy),;

        Handler_Register Stream_Get Type_Register InvokeContext_Get State_Set State_Get DeviceMemory_Allocate
        DeviceMemory_Free ThreadPool_Schedule ThreadPool_NumThreads Future_Create Future_SetAvailable
        Future_SetError RunId_Get DeviceOrdinal_Get InvokeContext_FindExtension CustomOptions_Get
    }
}

#[cfg(test)]
pub(crate) fn assertions() -> Vec<String> {
    let version = vec![format!("XLA_FFI_API_MAJOR == {API_MAJOR} && XLA_FFI_API_MINOR == {API_MINOR}")];
    [version, enum_assertions(), struct_assertions(), argument_assertions(), api_assertions()].concat()
}
