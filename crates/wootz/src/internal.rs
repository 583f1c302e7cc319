//! What Wootz's own command, plugin and tests need. None of it is stable.

use std::borrow::Cow;

use wootz_abi::Allocation;
use wootz_ir as ir;
use wootz_runtime::{Buffer, Cancel};
pub use wootz_runtime::{Guard, as_compiler};
pub use wootz_tensorflow::op_signatures as tensorflow_ops;

use crate::array::check_size;
pub use crate::device::{Staged, build_for_device, set_python_path};
pub use crate::host::panic_message;
pub use crate::model::{Entry, Model, open};
use crate::{
    Array, CancelToken, Client, CompileOptions, Computation, CustomCall, Executable, HostError, Result,
    RunOptions, Type,
};

pub use crate::engine::internal::*;
pub use crate::engine::peers::{run_on_devices, schedule, seated};
pub use crate::export::internal::*;
pub use crate::function::internal::*;

/// Serves the custom calls of one run that the client has no function for.
pub type Handler<'h> = dyn FnMut(&mut CustomCall<'_, '_>) -> Result<(), HostError> + 'h;

pub fn computation(computation: ir::Computation) -> Computation {
    Computation(computation)
}

pub fn ir(computation: &Computation) -> &ir::Computation {
    &computation.0
}

/// Unlike [`Client::compile_with`], this accepts custom calls that are not registered.
pub fn compile(
    client: &Client,
    computation: &ir::Computation,
    options: &CompileOptions,
) -> Result<Executable> {
    Executable::new(client, &Computation(computation.clone()), options)
}

/// Runs with any mixture of borrowed and owned arguments. Only an owned one can be overwritten.
pub fn run(
    executable: &Executable,
    arguments: Vec<Cow<'_, Array>>,
    options: &RunOptions,
    handler: Option<&mut Handler<'_>>,
) -> Result<Vec<Array>> {
    executable.check_arguments(arguments.iter().map(|argument| &**argument))?;
    let buffers = arguments.into_iter().map(|argument| match argument {
        Cow::Borrowed(array) => Cow::Borrowed(&array.buffer),
        Cow::Owned(array) => Cow::Owned(array.buffer),
    });
    executable.launch(buffers, options, handler)
}

pub fn run_literals(executable: &Executable, arguments: &[ir::Literal]) -> Result<Vec<ir::Literal>> {
    let arguments = arguments.iter().map(Array::from_literal).collect::<Result<Vec<_>>>()?;
    executable.run_with(arguments, &RunOptions::new())?.iter().map(Array::to_literal).collect()
}

pub fn array_from_literal(literal: &ir::Literal) -> Result<Array> {
    Array::from_literal(literal)
}

pub fn array_to_literal(array: &Array) -> Result<ir::Literal> {
    array.to_literal()
}

/// An array over the buffer's own bytes, if they are as generated code needs them: aligned for their
/// elements, with no unused bit set. Otherwise a copy.
pub fn array_from_buffer(ty: ir::TensorType, buffer: Buffer) -> Result<Array> {
    let (element, ty, bytes) = (ty.element, Type::from_ir(ty), buffer.bytes());
    check_size(&ty, bytes)?;
    let is_aligned = bytes.as_ptr().addr().is_multiple_of(element.real().bytes().max(1));
    let is_normal =
        element.bits() >= 8 || bytes.iter().fold(0, |all, byte| all | byte) >> element.bits() == 0;
    if is_aligned && is_normal { Ok(Array { ty, buffer }) } else { Array::from_bytes(ty, bytes) }
}

/// The buffer table, which tells how much memory a run needs. The interpreter has none.
pub fn allocations(executable: &Executable) -> &[Allocation] {
    executable.0.compiled.native().map_or(&[], |native| &native.manifest.allocations)
}

/// The machine code, with its read-only data.
pub fn image(executable: &Executable) -> &[u8] {
    executable.0.compiled.native().map_or(&[], |native| native.image())
}

pub fn host_calls(executable: &Executable) -> &[wootz_plan::HostCall] {
    executable.0.compiled.native().map_or(&[], |native| &native.manifest.host_calls)
}

pub fn kernels(executable: &Executable) -> &[wootz_plan::KernelInfo] {
    executable.0.compiled.native().map_or(&[], |native| &native.manifest.kernels)
}

/// The version, and a hash of the compiler's source.
pub const BUILD: &str = concat!(env!("CARGO_PKG_VERSION"), "+", env!("WOOTZ_BUILD"));

/// Native code as bytes, with a `note` of the caller's under the same checksum. The interpreter has none.
pub fn serialize(executable: &Executable, note: &[u8]) -> Option<Vec<u8>> {
    executable.serialize(note)
}

/// The executable and its note, unless the bytes are damaged, or from another [`BUILD`], or for
/// instructions that this processor lacks. They are code, so they must come from a trusted place.
pub fn deserialize<'a>(client: &Client, bytes: &'a [u8]) -> Result<(Executable, &'a [u8])> {
    Executable::deserialize(client, bytes)
}

pub fn buffer(array: &Array) -> &Buffer {
    &array.buffer
}

pub fn tensor_type(ty: &Type) -> &ir::TensorType {
    &ty.0
}

pub fn from_tensor_type(ty: ir::TensorType) -> Type {
    Type::from_ir(ty)
}

/// The op, with all its attributes, and the call's operands and results all at once.
pub fn custom_call_parts<'c, 'r>(
    call: &'c mut CustomCall<'_, 'r>,
) -> (&'c ir::CustomCall, &'c [&'c [u8]], &'c mut [&'r mut [u8]]) {
    (call.op, call.operands, call.results)
}

pub fn custom_call_operand_types<'c>(call: &CustomCall<'c, '_>) -> &'c [ir::TensorType] {
    call.operand_types
}

/// The token's flag, which a signal handler may set, and which can be cleared.
pub fn cancel_flag(token: &CancelToken) -> &Cancel {
    &token.0
}

/// Compiles even what the disk cache has, so that the compiler can be timed.
pub fn without_disk_cache(options: CompileOptions) -> CompileOptions {
    CompileOptions { skips_disk_cache: true, ..options }
}

/// Tunes all code as if it ran very often, so that small tests reach the paths that large programs take.
pub fn all_hot(options: CompileOptions) -> CompileOptions {
    CompileOptions { is_all_hot: true, ..options }
}

/// Runs beside pages that cannot be touched, so that a stray access ends the process.
pub fn guarded(mut options: RunOptions, guard: Guard) -> RunOptions {
    options.guard = Some(guard);
    options
}

/// Whether a device's name is a plugin's, or why it is no name at all. Nothing is loaded.
pub fn is_plugin_device(name: &str) -> Result<bool> {
    crate::device::Name::parse(name).map(|name| name.is_some())
}
