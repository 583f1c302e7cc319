//! The client, its devices and their memories.
//!
//! All are the same processor and the same heap under different names, as with XLA's CPU client.

use std::ffi::{c_int, c_void};
use std::sync::{Mutex, OnceLock};
use std::{array, mem, ptr, slice};

use wootz::{CompileOptions, internal};
use wootz_pjrt::c;
use wootz_runtime::Crew;

use crate::error::{Error, Result};
use crate::lock;
use crate::serve::{destructor, function, getter, give, handles, lend, lend_all, method, object, text};

handles!(Client => Client, Device => Device, DeviceDescription => Device, Memory => Memory);

const PLATFORM: &str = "cpu";
/// The first is the default.
pub const MEMORY_KINDS: [&str; 3] = ["device", "pinned_host", "unpinned_host"];
const MAX_DEVICES: i64 = 1 << 16;

pub struct Client {
    pub compiler: wootz::Client,
    /// JAX's persistent cache is keyed by this, so it names all that saved code depends on.
    version: String,
    devices: Vec<&'static Device>,
    memories: Vec<&'static Memory>,
}

/// Devices and memories are never freed, so a buffer that outlives its client is harmless.
pub struct Device {
    pub id: c_int,
    name: String,
    debug_name: String,
    pub crew: Crew,
    memories: OnceLock<[&'static Memory; MEMORY_KINDS.len()]>,
}

#[repr(C)]
pub struct Memory {
    /// The host calls through this.
    table: &'static c::Memory_FunctionTable,
    pub device: &'static Device,
    kind: usize,
    name: String,
    attachments: Mutex<Vec<Attachment>>,
}

// SAFETY: the table is constant, and what the host attaches is under a lock and opaque to us.
unsafe impl Sync for Memory {}

/// What the host keeps in a memory.
struct Attachment {
    key: *const c_void,
    data: *mut c_void,
    deleter: c::Deleter,
}

impl Drop for Attachment {
    fn drop(&mut self) {
        if let Some(deleter) = self.deleter {
            // SAFETY: the host gave the two together.
            unsafe { deleter(self.data) }
        }
    }
}

impl Client {
    fn new(options: &[c::NamedValue]) -> Result<Self> {
        let integer = |name: &str| {
            // SAFETY: an option's name lasts for the call.
            let is_named = |option: &c::NamedValue| unsafe {
                wootz_pjrt::array(option.name, option.name_size) == name.as_bytes()
            };
            let mut integers = options.iter().filter(|option| option.r#type == c::NamedValue_Type::Int64);
            integers.find(|option| is_named(option)).map_or(1, |option| option.int64_value)
        };
        if let processes @ 2.. = integer("num_nodes") {
            return Err(Error::unimplemented(format!(
                "Wootz runs in one process, and this job has {processes}"
            )));
        }
        let count = integer("cpu_device_count");
        if !(1..=MAX_DEVICES).contains(&count) {
            return Err(Error::invalid(format!(
                "`cpu_device_count` must be from 1 to {MAX_DEVICES}, but is {count}"
            )));
        }
        let compiler = wootz::Client::new()?;
        let devices = Vec::from_iter((0..count as c_int).map(Device::new));
        let memories = devices.iter().flat_map(|device| device.memories()).copied().collect();
        let version =
            format!("wootz {} {:?}", internal::BUILD, internal::instruction_set(&CompileOptions::new())?);
        Ok(Self { compiler, version, devices, memories })
    }

    pub fn device(&self, id: i64) -> Result<&'static Device> {
        let found = usize::try_from(id).ok().and_then(|id| self.devices.get(id).copied());
        found.ok_or_else(|| {
            Error::invalid(format!("there is no device {id}: the client has {}", self.devices.len()))
        })
    }

    /// Where a new buffer goes: in `memory`, or else on `device`, or else on the first device.
    ///
    /// # Safety
    ///
    /// Each handle must be null or ours.
    pub unsafe fn place(&self, memory: *mut c::Memory, device: *mut c::Device) -> &'static Memory {
        // SAFETY: the caller's promise, and both last for ever.
        let (memory, device) = unsafe { (object(memory), object(device)) };
        memory.unwrap_or_else(|| device.unwrap_or(self.devices[0]).memories()[0])
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        for memory in &self.memories {
            let attachments = mem::take(&mut *lock(&memory.attachments));
            drop(attachments);
        }
    }
}

impl Device {
    fn new(id: c_int) -> &'static Self {
        let (name, debug_name) = (format!("WootzDevice(id={id})"), format!("{PLATFORM}:{id}"));
        let crew = Crew::new(format!("wootz-device-{id}"));
        let device = &*Box::leak(Box::new(Self { id, name, debug_name, crew, memories: OnceLock::new() }));
        let memory = |kind: usize| {
            let name = format!("WootzMemory(device={id}, kind={})", MEMORY_KINDS[kind]);
            &*Box::leak(Box::new(Memory {
                table: &MEMORY_TABLE,
                device,
                kind,
                name,
                attachments: Mutex::default(),
            }))
        };
        device.memories.get_or_init(|| array::from_fn(memory));
        device
    }

    /// One of each of [`MEMORY_KINDS`].
    pub fn memories(&self) -> &[&'static Memory] {
        self.memories.wait()
    }
}

const MEMORY_TABLE: c::Memory_FunctionTable = c::Memory_FunctionTable {
    struct_size: size_of::<c::Memory_FunctionTable>(),
    extension_start: ptr::null_mut(),
    instance_struct_size: size_of::<c::Memory>(),
    get_user_data: attached,
    set_user_data: attach,
};

unsafe extern "C" fn attached(memory: *mut c::Memory, key: *const c_void) -> *mut c_void {
    // SAFETY: the host found this function through the memory.
    let attachments = lock(unsafe { &(*memory.cast::<Memory>()).attachments });
    attachments.iter().find(|attachment| attachment.key == key).map_or(ptr::null_mut(), |found| found.data)
}

unsafe extern "C" fn attach(
    memory: *mut c::Memory,
    key: *const c_void,
    data: *mut c_void,
    deleter: c::Deleter,
) {
    // SAFETY: the host found this function through the memory.
    let mut attachments = lock(unsafe { &(*memory.cast::<Memory>()).attachments });
    attachments.retain(|attachment| attachment.key != key);
    attachments.push(Attachment { key, data, deleter });
}

pub fn serve(api: &mut c::Api) {
    serve_clients(api);
    serve_devices(api);
    serve_memories(api);
}

fn serve_clients(api: &mut c::Api) {
    function(&mut api.Client_Create, |args| {
        // SAFETY: the options last for the call.
        args.client = give(Client::new(unsafe { wootz_pjrt::array(args.create_options, args.num_options) })?);
        Ok(())
    });
    destructor(&mut api.Client_Destroy);
    getter(&mut api.Client_PlatformName, |_, args| {
        (args.platform_name, args.platform_name_size) = text(PLATFORM)
    });
    getter(&mut api.Client_PlatformVersion, |client, args| {
        (args.platform_version, args.platform_version_size) = text(&client.version);
    });
    getter(&mut api.Client_ProcessIndex, |_, args| args.process_index = 0);
    getter(&mut api.Client_Devices, |client, args| {
        (args.devices, args.num_devices) = lend_all(&client.devices)
    });
    getter(&mut api.Client_AddressableDevices, |client, args| {
        (args.addressable_devices, args.num_addressable_devices) = lend_all(&client.devices);
    });
    getter(&mut api.Client_AddressableMemories, |client, args| {
        (args.addressable_memories, args.num_addressable_memories) = lend_all(&client.memories);
    });
    method(&mut api.Client_LookupDevice, |client, args| {
        client.device(args.id.into()).map(|device| args.device = lend(device))
    });
    method(&mut api.Client_LookupAddressableDevice, |client, args| {
        client.device(args.local_hardware_id.into()).map(|device| args.addressable_device = lend(device))
    });
    method(&mut api.Client_DefaultDeviceAssignment, |client, args| {
        let count = i64::from(args.num_replicas) * i64::from(args.num_partitions);
        client.device(count - 1)?;
        if args.default_assignment_size < count as usize {
            return Err(Error::invalid(format!("the assignment needs room for {count} devices")));
        }
        // SAFETY: the host's array has that much room.
        (0..count as c_int).for_each(|id| unsafe { args.default_assignment.add(id as usize).write(id) });
        Ok(())
    });
}

fn serve_devices(api: &mut c::Api) {
    getter(&mut api.Device_GetDescription, |device, args| args.device_description = lend(device));
    getter(&mut api.Device_IsAddressable, |_, args| args.is_addressable = true);
    getter(&mut api.Device_LocalHardwareId, |device, args| args.local_hardware_id = device.id);
    getter(&mut api.Device_DefaultMemory, |device, args| args.memory = lend(device.memories()[0]));
    getter(&mut api.Device_AddressableMemories, |device, args| {
        (args.memories, args.num_memories) = lend_all(device.memories());
    });
    getter(&mut api.Device_GetAttributes, |_, args| {
        (args.attributes, args.num_attributes) = (ptr::null(), 0);
        (_, _, args.device_attributes, args.attributes_deleter) = crate::serve::give_bytes(Vec::new());
    });
    getter(&mut api.DeviceDescription_Id, |device, args| args.id = device.id);
    getter(&mut api.DeviceDescription_ProcessIndex, |_, args| args.process_index = 0);
    getter(&mut api.DeviceDescription_Attributes, |_, args| {
        (args.attributes, args.num_attributes) = (ptr::null(), 0)
    });
    getter(&mut api.DeviceDescription_Kind, |_, args| {
        (args.device_kind, args.device_kind_size) = text(PLATFORM)
    });
    getter(&mut api.DeviceDescription_ToString, |device, args| {
        (args.to_string, args.to_string_size) = text(&device.name);
    });
    getter(&mut api.DeviceDescription_DebugString, |device, args| {
        (args.debug_string, args.debug_string_size) = text(&device.debug_name);
    });
}

fn serve_memories(api: &mut c::Api) {
    getter(&mut api.Memory_Id, |memory, args| {
        args.id = memory.device.id * MEMORY_KINDS.len() as c_int + memory.kind as c_int;
    });
    getter(&mut api.Memory_Kind, |memory, args| {
        (args.kind, args.kind_size) = text(MEMORY_KINDS[memory.kind])
    });
    getter(&mut api.Memory_Kind_Id, |memory, args| args.kind_id = memory.kind as c_int);
    getter(&mut api.Memory_ToString, |memory, args| {
        (args.to_string, args.to_string_size) = text(&memory.name)
    });
    getter(&mut api.Memory_DebugString, |memory, args| {
        (args.debug_string, args.debug_string_size) = text(&memory.name);
    });
    getter(&mut api.Memory_AddressableByDevices, |memory, args| {
        (args.devices, args.num_devices) = lend_all(slice::from_ref(&memory.device));
    });
}
