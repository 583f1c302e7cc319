//! Executables: compiling, saving and loading them.

mod assignment;
mod background;
mod describe;
mod execute;
mod launch;
mod layouts;
mod partition;
mod program;
mod traced;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use prost::Message;
use wootz_pjrt::c;
use wootz_pjrt::options::CompileOptions;
use wootz_runtime::ThreadPool;

use self::assignment::{Assignment, LocalDevices};
pub use self::background::cancel_background_runs;
pub use self::describe::shardings_extension;
pub use self::partition::Partitioned;
use self::program::PjrtExecutable;
use crate::client::Client;
use crate::embedder;
use crate::error::{Error, Result};
use crate::serve::{destructor, getter, give, give_bytes, handles, lend_all, method};

handles!(Executable => Arc<PjrtExecutable>, LoadedExecutable => Arc<Loaded>);

/// A program, and the devices that it runs on.
pub struct Loaded {
    program: Arc<PjrtExecutable>,
    team: LocalDevices,
    /// For all of this process's devices together.
    pool: Arc<ThreadPool>,
    /// Whether its last sheltered call was.
    was_brief: AtomicBool,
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

fn load(
    client: &Client,
    program: PjrtExecutable,
    assignment: Assignment,
) -> Result<*mut c::LoadedExecutable> {
    let (compiled, given) = (program.grid(), assignment.grid);
    if compiled != given {
        return Err(Error::invalid(format!("the program was compiled for {compiled}, but is given {given}")));
    }
    Ok(give(Arc::new(Loaded {
        team: LocalDevices::new(client, assignment, program.native())?,
        program: program.into(),
        pool: client.pool.clone(),
        was_brief: false.into(),
        is_deleted: false.into(),
    })))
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
        let assignment = Assignment::new(client, &decoded)?;
        args.executable =
            load(client, PjrtExecutable::compile(client, code, options, &assignment)?, assignment)?;
        Ok(())
    });
    method(&mut api.Executable_Serialize, |program, args| {
        (
            args.serialized_bytes,
            args.serialized_bytes_size,
            args.serialized_executable,
            args.serialized_executable_deleter,
        ) = give_bytes(program.serialize());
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
        // SAFETY: PJRT has the host pass only what `Executable_Serialize` gave it.
        let program = unsafe { PjrtExecutable::deserialize(client, bytes)? };
        let options = decode(if options.is_empty() { &program.origin.options } else { options })?;
        args.loaded_executable = load(client, program, Assignment::new(client, &options)?)?;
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
        (args.addressable_devices, args.num_addressable_devices) = lend_all(&loaded.team.devices);
    });
    getter(&mut api.LoadedExecutable_AddressableDeviceLogicalIds, |loaded, args| {
        let ids = &loaded.team.logical_ids;
        (args.addressable_device_logical_ids, args.num_addressable_device_logical_ids) =
            (ids.as_ptr(), ids.len());
    });
    getter(&mut api.LoadedExecutable_GetDeviceAssignment, |loaded, args| {
        (
            args.serialized_bytes,
            args.serialized_bytes_size,
            args.serialized_device_assignment,
            args.serialized_device_assignment_deleter,
        ) = give_bytes(loaded.team.assignment.proto().encode_to_vec());
    });
}
