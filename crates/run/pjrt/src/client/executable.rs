//! Compiling, saving and running programs.

use std::ptr;

use prost::Message;

use super::{Buffer, Device, Plugin, PluginPointer, Result};
use crate::options::{BuildOptions, CompileOptions, DeviceAssignment, Override};
use crate::{Arguments, c};

/// A program that is loaded on one device.
pub struct Executable {
    device: Device,
    handle: PluginPointer<c::LoadedExecutable>,
    outputs: usize,
}

impl Executable {
    /// Compiles the text of a StableHLO module.
    pub fn compile(device: &Device, module: &str) -> Result<Self> {
        let options = options(Some(device));
        // SAFETY: the client is live, and the module and the options outlive the call.
        let compiled = unsafe {
            call!(
                device.plugin(),
                Client_Compile {
                    client: device.client.handle.0,
                    program: &program(module),
                    compile_options: options.as_ptr(),
                    compile_options_size: options.len(),
                }
            )
        };
        Self::adopt(device, compiled?.executable)
    }

    /// Loads what [`serialize`](Self::serialize) or [`compile_for_topology`] gave.
    ///
    /// # Safety
    ///
    /// The bytes are code that the plugin will run, perhaps on this processor. They must be what a plugin gave.
    pub unsafe fn deserialize(device: &Device, bytes: &[u8]) -> Result<Self> {
        let options = options(Some(device));
        // SAFETY: the client is live, the bytes and the options outlive the call, and the caller vouches for them.
        let loaded = unsafe {
            call!(
                device.plugin(),
                Executable_DeserializeAndLoad {
                    client: device.client.handle.0,
                    serialized_executable: bytes.as_ptr(),
                    serialized_executable_size: bytes.len(),
                    overridden_serialized_compile_options: options.as_ptr(),
                    overridden_serialized_compile_options_size: options.len(),
                }
            )
        };
        Self::adopt(device, loaded?.loaded_executable)
    }

    fn adopt(device: &Device, handle: *mut c::LoadedExecutable) -> Result<Self> {
        let mut this = Self { device: device.clone(), handle: PluginPointer(handle), outputs: 0 };
        this.outputs = this.unloaded()?.outputs()?;
        Ok(this)
    }

    fn unloaded(&self) -> Result<Unloaded> {
        let plugin = self.device.plugin();
        // SAFETY: the handle is live.
        let got =
            unsafe { call!(plugin, LoadedExecutable_GetExecutable { loaded_executable: self.handle.0 }) };
        Ok(Unloaded { plugin, handle: got?.executable })
    }

    pub fn outputs(&self) -> usize {
        self.outputs
    }

    pub fn serialize(&self) -> Result<Vec<u8>> {
        self.unloaded()?.serialize()
    }

    /// Runs it to its end. The plugin deletes the arguments that the program takes as donations, but for
    /// those whose positions are in `kept`.
    pub fn run(&self, arguments: &[&Buffer], kept: &[i64]) -> Result<Vec<Buffer>> {
        assert!(
            arguments.iter().all(|buffer| buffer.device == self.device),
            "a plugin knows only its own handles"
        );
        let handles = Vec::from_iter(arguments.iter().map(|buffer| buffer.handle.0));
        let (mut outputs, mut event) = (vec![ptr::null_mut(); self.outputs], ptr::null_mut());
        let mut options = c::ExecuteOptions {
            non_donatable_input_indices: kept.as_ptr(),
            num_non_donatable_input_indices: kept.len(),
            ..Arguments::new()
        };
        let plugin = self.device.plugin();
        // SAFETY: the handles are live, and there is room for the outputs and the event of one device.
        unsafe {
            call!(
                plugin,
                LoadedExecutable_Execute {
                    executable: self.handle.0,
                    options: &mut options,
                    argument_lists: &handles.as_ptr(),
                    num_devices: 1,
                    num_args: handles.len(),
                    output_lists: &outputs.as_mut_ptr(),
                    device_complete_events: &mut event,
                }
            )?;
            let own = |output| Buffer { device: self.device.clone(), handle: PluginPointer(output) };
            let outputs = outputs.into_iter().map(own).collect();
            plugin.finish(event).map(|()| outputs)
        }
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: this is the handle's one owner.
        drop(unsafe { call!(self.device.plugin(), LoadedExecutable_Destroy { executable: self.handle.0 }) });
    }
}

/// Compiles a module for one device of a machine that need not be this one, and serialises it.
pub fn compile_for_topology(plugin: &'static Plugin, topology: &str, module: &str) -> Result<Vec<u8>> {
    let options = options(None);
    // SAFETY: the name, the module and the options outlive their calls, and the topology is released last.
    unsafe {
        let created = call!(
            plugin,
            TopologyDescription_Create {
                topology_name: topology.as_ptr(),
                topology_name_size: topology.len()
            }
        )?;
        let compiled = call!(
            plugin,
            Compile {
                topology: created.topology,
                program: &program(module),
                compile_options: options.as_ptr(),
                compile_options_size: options.len(),
            }
        );
        let bytes =
            compiled.and_then(|compiled| Unloaded { plugin, handle: compiled.executable }.serialize());
        drop(call!(plugin, TopologyDescription_Destroy { topology: created.topology }));
        bytes
    }
}

/// A compiled program, apart from any device.
struct Unloaded {
    plugin: &'static Plugin,
    handle: *mut c::Executable,
}

impl Unloaded {
    fn outputs(&self) -> Result<usize> {
        // SAFETY: the handle is live.
        Ok(unsafe { call!(self.plugin, Executable_NumOutputs { executable: self.handle }) }?.num_outputs)
    }

    fn serialize(&self) -> Result<Vec<u8>> {
        // SAFETY: the handle is live, and the bytes are copied before their owner is released.
        unsafe {
            let saved = call!(self.plugin, Executable_Serialize { executable: self.handle })?;
            let bytes = crate::array(saved.serialized_bytes, saved.serialized_bytes_size).to_vec();
            if let Some(release) = saved.serialized_executable_deleter {
                release(saved.serialized_executable);
            }
            Ok(bytes)
        }
    }
}

impl Drop for Unloaded {
    fn drop(&mut self) {
        // SAFETY: this is the handle's one owner.
        drop(unsafe { call!(self.plugin, Executable_Destroy { executable: self.handle }) });
    }
}

/// It points into `module`, which compiling only reads.
fn program(module: &str) -> c::Program {
    const FORMAT: &str = "mlir";
    c::Program {
        struct_size: size_of::<c::Program>(),
        extension_start: ptr::null_mut(),
        code: module.as_ptr().cast_mut(),
        code_size: module.len(),
        format: FORMAT.as_ptr(),
        format_size: FORMAT.len(),
    }
}

/// One replica of one partition. XLA's plugins abort if the counts are left out.
fn options(device: Option<&Device>) -> Vec<u8> {
    let assignment = device.map(|device| DeviceAssignment::one_device(device.description().id.into()));
    let build = BuildOptions { device_ordinal: -1, replicas: 1, partitions: 1, assignment };
    // By default XLA's CPU compiler lets `maximum` and `minimum` drop a NaN.
    let on_cpu = device.filter(|device| device.platform() == "cpu");
    let overrides = on_cpu.map(|_| ("xla_cpu_enable_fast_min_max".into(), Override { flag: Some(false) }));
    CompileOptions { build: Some(build), overrides: overrides.into_iter().collect() }.encode_to_vec()
}
