//! Executables: compiling, saving and loading them.

mod background;
mod describe;
mod execute;
mod program;

use std::slice;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use prost::Message;
use wootz_pjrt::c;
use wootz_pjrt::options::{CompileOptions, DeviceAssignment};

pub use self::background::cancel_background_runs;
pub use self::describe::shardings_extension;
use self::program::Program;
use crate::client::{Client, Device};
use crate::embedder;
use crate::error::{Error, Result};
use crate::serve::{destructor, getter, give, give_bytes, handles, lend_all, method};

handles!(Executable => Arc<Program>, LoadedExecutable => Loaded);

/// A program, and the device that it runs on.
pub struct Loaded {
    program: Arc<Program>,
    device: &'static Device,
    is_deleted: AtomicBool,
}

fn decode(options: &[u8]) -> Result<CompileOptions> {
    CompileOptions::decode(options)
        .map_err(|error| Error::invalid(format!("the compile options are bad: {error}")))
}

/// Only one of XLA's options means anything to us, but a misspelt one must not pass. Only XLA has the list.
fn check_overrides(options: &CompileOptions, encoded: &[u8]) -> Result<()> {
    match (embedder::get(), options.overrides.keys().find(|name| !name.starts_with("xla_"))) {
        _ if options.overrides.is_empty() => Ok(()),
        (Some(embedder), _) => embedder.check_options(encoded).map_err(Error::invalid),
        (None, Some(name)) => Err(Error::invalid(format!("there is no compile option `{name}`"))),
        (None, None) => Ok(()),
    }
}

/// The one device that the options name.
fn device(client: &Client, options: &CompileOptions) -> Result<&'static Device> {
    let build = options.build.clone().unwrap_or_default();
    if let devices @ 2.. = build.replicas.max(1).saturating_mul(build.partitions.max(1)) {
        return Err(Error::unimplemented(format!(
            "Wootz does not run programs that are sharded over several devices, and this one uses {devices}. \
             Wootz uses every core from one device: keep the program on one, or run it on XLA"
        )));
    }
    client.device(build.assignment.and_then(|assignment| assignment.device_ids().next()).unwrap_or(0))
}

fn load(program: Program, device: &'static Device) -> *mut c::LoadedExecutable {
    give(Loaded { program: program.into(), device, is_deleted: false.into() })
}

pub fn serve(api: &mut c::Api) {
    describe::serve(api);
    execute::serve(api);

    method(&mut api.Client_Compile, |client, args| {
        // SAFETY: the program and the options last for the call.
        let (format, code, options) = unsafe {
            let c::Program { format, format_size, code, code_size, .. } = *args.program;
            let options = wootz_pjrt::array(args.compile_options, args.compile_options_size);
            (wootz_pjrt::array(format, format_size), wootz_pjrt::array(code, code_size), options)
        };
        if format != b"mlir" {
            let format = String::from_utf8_lossy(format);
            return Err(Error::unimplemented(format!(
                "Wootz takes StableHLO, in the format `mlir`, not `{format}`"
            )));
        }
        let decoded = decode(options)?;
        check_overrides(&decoded, options)?;
        let device = device(client, &decoded)?;
        args.executable = load(Program::compile(&client.compiler, code, options)?, device);
        Ok(())
    });
    method(&mut api.Executable_Serialize, |program, args| {
        (
            args.serialized_bytes,
            args.serialized_bytes_size,
            args.serialized_executable,
            args.serialized_executable_deleter,
        ) = give_bytes(program.serialize()?);
        Ok(())
    });
    method(&mut api.Executable_DeserializeAndLoad, |client, args| {
        // SAFETY: both last for the call.
        let (bytes, options) = unsafe {
            let options = args.overridden_serialized_compile_options;
            (
                wootz_pjrt::array(args.serialized_executable, args.serialized_executable_size),
                wootz_pjrt::array(options, args.overridden_serialized_compile_options_size),
            )
        };
        let program = Program::deserialize(&client.compiler, bytes)?;
        let device =
            device(client, &decode(if options.is_empty() { &program.origin.options } else { options })?)?;
        args.loaded_executable = load(program, device);
        Ok(())
    });

    destructor(&mut api.Executable_Destroy);
    destructor(&mut api.LoadedExecutable_Destroy);
    getter(&mut api.LoadedExecutable_Delete, |loaded, _| loaded.is_deleted.store(true, Relaxed));
    getter(&mut api.LoadedExecutable_IsDeleted, |loaded, args| {
        args.is_deleted = loaded.is_deleted.load(Relaxed)
    });
    getter(&mut api.LoadedExecutable_GetExecutable, |loaded, args| {
        args.executable = give(loaded.program.clone())
    });
    getter(&mut api.LoadedExecutable_AddressableDevices, |loaded, args| {
        (args.addressable_devices, args.num_addressable_devices) = lend_all(slice::from_ref(&loaded.device));
    });
    getter(&mut api.LoadedExecutable_AddressableDeviceLogicalIds, |_, args| {
        static FIRST: c::LogicalDeviceIds = c::LogicalDeviceIds { replica: 0, partition: 0 };
        (args.addressable_device_logical_ids, args.num_addressable_device_logical_ids) = (&FIRST, 1);
    });
    getter(&mut api.LoadedExecutable_GetDeviceAssignment, |loaded, args| {
        (
            args.serialized_bytes,
            args.serialized_bytes_size,
            args.serialized_device_assignment,
            args.serialized_device_assignment_deleter,
        ) = give_bytes(DeviceAssignment::one_device(loaded.device.id.into()).encode_to_vec());
    });
}
