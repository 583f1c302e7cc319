//! Devices and their memories.
//!
//! Those of one process are the same processor and the same heap under different names, as with XLA's CPU client.

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::sync::{Arc, Mutex, OnceLock};
use std::{array, mem, ptr, slice};

use wootz_pjrt::c;
use wootz_runtime::{Crew, ThreadPool};

use crate::client::PLATFORM;
use crate::lock;
use crate::serve::{getter, handles, lend, lend_all, text};

handles!(Device => Device, DeviceDescription => Device, Memory => Memory);

/// The first is the default.
pub const MEMORY_KINDS: [&str; 3] = ["device", "pinned_host", "unpinned_host"];

/// Devices and memories are never freed, so a buffer that outlives its client is harmless.
pub struct Device {
    pub id: c_int,
    pub process: c_int,
    /// Its position among the devices of its process.
    pub ordinal: c_int,
    pub is_addressable: bool,
    name: String,
    debug_name: String,
    pub crew: Crew,
    /// By their number of threads, which depends on how many devices share the cores.
    pools: Mutex<BTreeMap<usize, Arc<ThreadPool>>>,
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

impl Device {
    pub fn new(id: c_int, process: c_int, ordinal: c_int, is_addressable: bool) -> &'static Self {
        let (name, debug_name) = (format!("WootzDevice(id={id})"), format!("{PLATFORM}:{id}"));
        let crew = Crew::new(format!("wootz-device-{id}"));
        let device = &*Box::leak(Box::new(Self {
            id,
            process,
            ordinal,
            is_addressable,
            name,
            debug_name,
            crew,
            pools: Mutex::default(),
            memories: OnceLock::new(),
        }));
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

    pub fn pool(&self, threads: usize) -> Arc<ThreadPool> {
        lock(&self.pools).entry(threads).or_insert_with(|| ThreadPool::new(threads).into()).clone()
    }
}

impl Memory {
    /// Frees what the host has kept in it.
    pub fn clear(&self) {
        let attachments = mem::take(&mut *lock(&self.attachments));
        drop(attachments);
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
    serve_devices(api);
    serve_memories(api);
}

fn serve_devices(api: &mut c::Api) {
    getter(&mut api.Device_GetDescription, |device, args| args.device_description = lend(device));
    getter(&mut api.Device_IsAddressable, |device, args| args.is_addressable = device.is_addressable);
    getter(&mut api.Device_LocalHardwareId, |device, args| args.local_hardware_id = device.ordinal);
    getter(&mut api.Device_DefaultMemory, |device, args| args.memory = lend(device.memories()[0]));
    getter(&mut api.Device_AddressableMemories, |device, args| {
        (args.memories, args.num_memories) =
            lend_all(if device.is_addressable { device.memories() } else { &[] });
    });
    getter(&mut api.Device_GetAttributes, |_, args| {
        (args.attributes, args.num_attributes) = (ptr::null(), 0);
        (_, _, args.device_attributes, args.attributes_deleter) = crate::serve::give_bytes(Vec::new());
    });
    getter(&mut api.DeviceDescription_Id, |device, args| args.id = device.id);
    getter(&mut api.DeviceDescription_ProcessIndex, |device, args| args.process_index = device.process);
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
