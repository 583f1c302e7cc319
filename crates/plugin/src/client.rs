//! The client: one process's view of a job's devices.

use std::collections::BTreeMap;
use std::ffi::c_int;
use std::sync::{Arc, Mutex};

use wootz_compile::{BUILD, machine_of_process};
use wootz_pjrt::c;
use wootz_runtime::ThreadPool;
use wootz_runtime::exchange::Channel;

use crate::device::{Device, Memory};
use crate::error::{Error, Result};
use crate::serve::{destructor, function, getter, give, handles, lend, lend_all, method, object, text};
use crate::{embedder, lock};

handles!(Client => Client);

pub const PLATFORM: &str = "cpu";
const MAX_DEVICES: i64 = 1 << 16;

pub struct Client {
    pub pool: Arc<ThreadPool>,
    pub process: c_int,
    /// Whether the host copies for itself an array of which it is refused a view.
    pub host_copies_views: bool,
    /// JAX's persistent cache is keyed by this, so it names all that saved code depends on.
    version: String,
    devices: Vec<&'static Device>,
    by_id: BTreeMap<i64, &'static Device>,
    addressable: Vec<&'static Device>,
    memories: Vec<&'static Memory>,
    /// By the devices that speak for their processes.
    channels: Mutex<BTreeMap<Vec<c_int>, Arc<Channel>>>,
}

/// An option that is an integer or a list of them.
fn integers<'a>(options: &'a [c::NamedValue], name: &str) -> Option<&'a [i64]> {
    // SAFETY: an option's name and its list last as long as it does.
    unsafe {
        let option = options
            .iter()
            .find(|option| wootz_pjrt::array(option.name, option.name_size) == name.as_bytes())?;
        let list = std::ptr::with_exposed_provenance(option.int64_value as usize);
        match option.r#type {
            c::NamedValue_Type::Int64 => Some(std::slice::from_ref(&option.int64_value)),
            c::NamedValue_Type::Int64List => Some(wootz_pjrt::array(list, option.value_size)),
            _ => None,
        }
    }
}

/// The id and the process of each of the job's devices. The host has had to learn those of other processes.
fn topology(options: &[c::NamedValue]) -> Result<Vec<(i64, i64)>> {
    if let (Some(ids), Some(processes)) =
        (integers(options, "device_ids"), integers(options, "device_processes"))
    {
        return Ok(ids.iter().copied().zip(processes.iter().copied()).collect());
    }
    if let Some(&[processes @ (2..)]) = integers(options, "num_nodes") {
        return Err(Error::invalid(format!(
            "a job of {processes} processes needs the options `device_ids` and `device_processes`"
        )));
    }
    match integers(options, "cpu_device_count").unwrap_or(&[1]) {
        &[count @ 1..=MAX_DEVICES] => Ok((0..count).map(|id| (id, 0)).collect()),
        count => Err(Error::invalid(format!(
            "`cpu_device_count` must be from 1 to {MAX_DEVICES}, but is {}",
            count.first().unwrap_or(&0)
        ))),
    }
}

impl Client {
    fn new(options: &[c::NamedValue]) -> Result<Self> {
        let pool = Arc::new(ThreadPool::new(ThreadPool::default_threads().map_err(Error::invalid)?.max(1)));
        let version = format!("wootz {BUILD} {:?}", machine_of_process(None)?.isa);
        let own_process = integers(options, "node_id").and_then(<[i64]>::first).copied().unwrap_or(0);
        let mut counts = BTreeMap::new();
        let device = |(id, process): (i64, i64)| {
            let count = counts.entry(process).or_insert(0);
            *count += 1;
            Device::new(id as c_int, process as c_int, *count - 1, process == own_process)
        };
        let devices = Vec::from_iter(topology(options)?.into_iter().map(device));
        let addressable = Vec::from_iter(devices.iter().copied().filter(|device| device.is_addressable));
        if addressable.is_empty() {
            return Err(Error::invalid(format!("process {own_process} has no device")));
        }
        Ok(Self {
            pool,
            process: own_process as c_int,
            host_copies_views: integers(options, "host_copies_views") == Some(&[1]),
            version,
            by_id: devices.iter().map(|&device| (device.id.into(), device)).collect(),
            memories: addressable.iter().flat_map(|device| device.memories()).copied().collect(),
            devices,
            addressable,
            channels: Mutex::default(),
        })
    }

    pub fn device(&self, id: i64) -> Result<&'static Device> {
        self.by_id.get(&id).copied().ok_or_else(|| {
            Error::invalid(format!("there is no device {id}: the client has {}", self.devices.len()))
        })
    }

    /// Where a program goes that is not told: on this process's devices, if there are enough of them.
    pub fn first_devices(&self, count: usize) -> Result<&[&'static Device]> {
        self.addressable.get(..count).or(self.devices.get(..count)).ok_or_else(|| {
            Error::invalid(format!(
                "the program needs {count} devices, and the client has {}",
                self.devices.len()
            ))
        })
    }

    /// The way to the processes of `speakers`, among which ours is at `position`.
    pub fn channel(&self, speakers: Vec<c_int>, position: usize) -> Result<Arc<Channel>> {
        if let Some(channel) = lock(&self.channels).get(&speakers) {
            return Ok(channel.clone());
        }
        let embedder = embedder::get().ok_or_else(|| {
            Error::unimplemented(
                "a program on several processes needs a transport, which only JAX lends to the plugin",
            )
        })?;
        let channel = Channel::new(embedder.transport(&speakers), speakers.len(), position);
        let channel = Arc::new(channel.map_err(|cause| Error::new(c::Error_Code::UNAVAILABLE, cause))?);
        Ok(lock(&self.channels).entry(speakers).or_insert_with(|| channel.clone()).clone())
    }

    /// Where a new buffer goes: in `memory`, or else on `device`, or else on the first device.
    ///
    /// # Safety
    ///
    /// Each handle must be null or ours.
    pub unsafe fn place(&self, memory: *mut c::Memory, device: *mut c::Device) -> &'static Memory {
        // SAFETY: the caller's promise, and both last for ever.
        let (memory, device) = unsafe { (object(memory), object(device)) };
        memory.unwrap_or_else(|| device.unwrap_or(self.addressable[0]).memories()[0])
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.memories.iter().for_each(|memory| memory.clear());
    }
}

pub fn serve(api: &mut c::Api) {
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
    getter(&mut api.Client_ProcessIndex, |client, args| args.process_index = client.process);
    getter(&mut api.Client_Devices, |client, args| {
        (args.devices, args.num_devices) = lend_all(&client.devices)
    });
    getter(&mut api.Client_AddressableDevices, |client, args| {
        (args.addressable_devices, args.num_addressable_devices) = lend_all(&client.addressable);
    });
    getter(&mut api.Client_AddressableMemories, |client, args| {
        (args.addressable_memories, args.num_addressable_memories) = lend_all(&client.memories);
    });
    method(&mut api.Client_LookupDevice, |client, args| {
        client.device(args.id.into()).map(|device| args.device = lend(device))
    });
    method(&mut api.Client_LookupAddressableDevice, |client, args| {
        let device = client.addressable.iter().find(|device| device.ordinal == args.local_hardware_id);
        let absent = || Error::invalid(format!("this process has no device {}", args.local_hardware_id));
        args.addressable_device = lend(*device.ok_or_else(absent)?);
        Ok(())
    });
    method(&mut api.Client_DefaultDeviceAssignment, |client, args| {
        let count = (args.num_replicas.max(0) as usize) * (args.num_partitions.max(0) as usize);
        let devices = client.first_devices(count)?;
        if args.default_assignment_size < count {
            return Err(Error::invalid(format!("the assignment needs room for {count} devices")));
        }
        for (rank, device) in devices.iter().enumerate() {
            // SAFETY: the host's array has that much room.
            unsafe { args.default_assignment.add(rank).write(device.id) };
        }
        Ok(())
    });
    // The transport learns for itself that a process has gone.
    function(&mut api.Client_UpdateGlobalProcessInfo, |_| Ok(()));
}
