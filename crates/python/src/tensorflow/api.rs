//! The part of TensorFlow's C API that a kernel needs, found at run time in the library that Python has loaded.

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::path::Path;
use std::ptr::NonNull;
use std::sync::OnceLock;

use libloading::os::unix::{Library, RTLD_LAZY};

use super::Fault;

macro_rules! opaque {
    ($($name:ident)*) => {$(
        #[repr(C)]
        pub struct $name([u8; 0]);
    )*};
}

opaque!(RawStatus RawTensor RawContext Construction ShapeContext OpBuilder KernelBuilder LockHolder);

#[repr(C)]
pub struct RawBuffer {
    pub data: *const u8,
    pub length: usize,
    deallocator: Option<unsafe extern "C" fn(*mut c_void, usize)>,
}

/// Fills the second tensor from the first, and owns both.
type CopyTensor = unsafe extern "C" fn(*mut RawContext, *mut RawTensor, *mut RawTensor);

macro_rules! functions {
    ($($field:ident = $symbol:ident($($parameter:ty),*) $(-> $result:ty)?;)*) => {
        pub struct Api {
            $(pub $field: unsafe extern "C" fn($($parameter),*) $(-> $result)?,)*
            _library: Library,
        }

        impl Api {
            /// # Safety
            ///
            /// The library must be TensorFlow's.
            unsafe fn find(library: Library) -> Result<Self, libloading::Error> {
                // SAFETY: these are the signatures in TensorFlow's headers, and the library is kept.
                unsafe {
                    Ok(Self { $($field: *library.get(stringify!($symbol).as_bytes())?,)* _library: library })
                }
            }
        }
    };
}

functions! {
    new_status = TF_NewStatus() -> *mut RawStatus;
    delete_status = TF_DeleteStatus(*mut RawStatus);
    set_status = TF_SetStatus(*mut RawStatus, c_int, *const c_char);
    code = TF_GetCode(*const RawStatus) -> c_int;
    message = TF_Message(*const RawStatus) -> *const c_char;
    new_buffer = TF_NewBuffer() -> *mut RawBuffer;
    delete_buffer = TF_DeleteBuffer(*mut RawBuffer);

    new_tensor = TF_NewTensor(
        c_int, *const i64, c_int, *mut u8, usize, unsafe extern "C" fn(*mut u8, usize, *mut c_void), *mut c_void
    ) -> *mut RawTensor;
    delete_tensor = TF_DeleteTensor(*mut RawTensor);
    tensor_type = TF_TensorType(*const RawTensor) -> c_int;
    rank = TF_NumDims(*const RawTensor) -> c_int;
    dim = TF_Dim(*const RawTensor, c_int) -> i64;
    count = TF_TensorElementCount(*const RawTensor) -> i64;
    data = TF_TensorData(*const RawTensor) -> *mut u8;

    new_op = TF_NewOpDefinitionBuilder(*const c_char) -> *mut OpBuilder;
    add_input = TF_OpDefinitionBuilderAddInput(*mut OpBuilder, *const c_char);
    add_output = TF_OpDefinitionBuilderAddOutput(*mut OpBuilder, *const c_char);
    add_attribute = TF_OpDefinitionBuilderAddAttr(*mut OpBuilder, *const c_char);
    set_stateful = TF_OpDefinitionBuilderSetIsStateful(*mut OpBuilder, bool);
    set_shape_rule = TF_OpDefinitionBuilderSetShapeInferenceFunction(
        *mut OpBuilder, unsafe extern "C" fn(*mut ShapeContext, *mut RawStatus)
    );
    unknown_shapes = TF_ShapeInferenceContextSetUnknownShape(*mut ShapeContext, *mut RawStatus);
    register_op = TF_RegisterOpDefinition(*mut OpBuilder, *mut RawStatus);

    new_kernel = TF_NewKernelBuilder(
        *const c_char,
        *const c_char,
        unsafe extern "C" fn(*mut Construction) -> *mut c_void,
        unsafe extern "C" fn(*mut c_void, *mut RawContext),
        unsafe extern "C" fn(*mut c_void)
    ) -> *mut KernelBuilder;
    register_kernel = TF_RegisterKernelBuilder(*const c_char, *mut KernelBuilder, *mut RawStatus);
    integer_attribute = TF_OpKernelConstruction_GetAttrInt64(
        *mut Construction, *const c_char, *mut i64, *mut RawStatus
    );
    fail_construction = TF_OpKernelConstruction_Failure(*mut Construction, *mut RawStatus);

    input_count = TF_NumInputs(*mut RawContext) -> c_int;
    input_type = TF_InputDatatype(*mut RawContext, c_int) -> c_int;
    input = TF_GetInput(*mut RawContext, c_int, *mut *mut RawTensor, *mut RawStatus);
    output_count = TF_NumOutputs(*mut RawContext) -> c_int;
    output_type = TF_ExpectedOutputDataType(*mut RawContext, c_int) -> c_int;
    set_output = TF_SetOutput(*mut RawContext, c_int, *const RawTensor, *mut RawStatus);
    fail = TF_OpKernelContext_Failure(*mut RawContext, *mut RawStatus);

    describe_handle = TF_GetSerializedResourceHandleProto(*mut RawContext, c_int, *mut RawBuffer, *mut RawStatus);
    lock_variables = TF_MaybeLockVariableInputMutexesInOrder(
        *mut RawContext, bool, bool, *const c_int, usize, CopyTensor, *mut *mut LockHolder, *mut RawStatus
    );
    unlock_variables = TF_ReleaseVariableInputLockHolder(*mut LockHolder);
    variable = TF_GetInputTensorFromVariable(
        *mut RawContext, c_int, bool, bool, bool, CopyTensor, *mut *mut RawTensor, *mut RawStatus
    );
}

static API: OnceLock<Api> = OnceLock::new();

/// Tells whether this was the first time. `path` must be loaded already, so this runs no code of its own.
///
/// # Safety
///
/// `path` must be TensorFlow's framework library.
pub unsafe fn open(path: &Path) -> Result<bool, libloading::Error> {
    // SAFETY: the caller's promise.
    let api = unsafe { Api::find(Library::open(Some(path), RTLD_LAZY | libc::RTLD_NOLOAD)?)? };
    Ok(API.set(api).is_ok())
}

pub fn api() -> &'static Api {
    API.get().expect("the library is opened before the op is registered")
}

pub struct Status(NonNull<RawStatus>);

impl Status {
    pub fn new() -> Self {
        // SAFETY: it takes nothing.
        Self(NonNull::new(unsafe { (api().new_status)() }).expect("TensorFlow makes a status or aborts"))
    }

    pub fn of(fault: &Fault) -> Self {
        let status = Self::new();
        let message = CString::new(fault.message.replace('\0', "\\0")).unwrap_or_default();
        // SAFETY: the status is live, and copies the message.
        unsafe { (api().set_status)(status.as_ptr(), fault.code, message.as_ptr()) };
        status
    }

    pub fn as_ptr(&self) -> *mut RawStatus {
        self.0.as_ptr()
    }

    pub fn check(&self) -> Result<(), Fault> {
        // SAFETY: the status is live, and its message is a C string until it is next set.
        unsafe {
            match (api().code)(self.as_ptr()) {
                0 => Ok(()),
                code => {
                    let message = CStr::from_ptr((api().message)(self.as_ptr())).to_string_lossy().into();
                    Err(Fault { code, message })
                }
            }
        }
    }
}

impl Drop for Status {
    fn drop(&mut self) {
        // SAFETY: this is its one owner.
        unsafe { (api().delete_status)(self.as_ptr()) }
    }
}
