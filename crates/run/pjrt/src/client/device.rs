//! A plugin's client, and its devices.

use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::{Plugin, PluginPointer, Result, text};
use crate::c;

/// What owns a plugin's devices.
pub struct Client {
    pub(super) plugin: &'static Plugin,
    pub(super) handle: PluginPointer<c::Client>,
    platform: String,
    platform_version: String,
    devices: Vec<DeviceDescription>,
}

pub(super) struct DeviceDescription {
    pub handle: PluginPointer<c::Device>,
    pub id: c_int,
    kind: String,
    pub uploads: CopyCounts,
    pub downloads: CopyCounts,
}

#[derive(Default)]
pub(super) struct CopyCounts([AtomicU64; 2]);

impl CopyCounts {
    pub fn count(&self, bytes: usize) {
        self.0[0].fetch_add(1, Ordering::Relaxed);
        self.0[1].fetch_add(bytes as u64, Ordering::Relaxed);
    }

    fn totals(&self) -> [u64; 2] {
        self.0.each_ref().map(|total| total.load(Ordering::Relaxed))
    }
}

impl Client {
    pub(super) fn new(plugin: &'static Plugin, flags: &[(&'static str, bool)]) -> Result<Self> {
        let options = Vec::from_iter(flags.iter().map(|&(name, value)| c::NamedValue::flag(name, value)));
        // SAFETY: the options outlive their call. The client owns its devices and all their strings.
        unsafe {
            let created = call!(
                plugin,
                Client_Create { create_options: options.as_ptr(), num_options: options.len() }
            )?;
            let client = created.client;
            // From here on, a failure releases the client.
            let mut this = Self {
                plugin,
                handle: PluginPointer(client),
                platform: String::new(),
                platform_version: String::new(),
                devices: Vec::new(),
            };
            let name = call!(plugin, Client_PlatformName { client: client })?;
            this.platform = text(name.platform_name, name.platform_name_size);
            let version = call!(plugin, Client_PlatformVersion { client: client })?;
            this.platform_version = text(version.platform_version, version.platform_version_size);
            let listed = call!(plugin, Client_AddressableDevices { client: client })?;
            for &device in crate::array(listed.addressable_devices, listed.num_addressable_devices) {
                let description = call!(plugin, Device_GetDescription { device: device })?.device_description;
                let kind = call!(plugin, DeviceDescription_Kind { device_description: description })?;
                this.devices.push(DeviceDescription {
                    handle: PluginPointer(device),
                    id: call!(plugin, DeviceDescription_Id { device_description: description })?.id,
                    kind: text(kind.device_kind, kind.device_kind_size),
                    uploads: CopyCounts::default(),
                    downloads: CopyCounts::default(),
                });
            }
            Ok(this)
        }
    }

    /// Those that this process can use.
    pub fn devices(self: &Arc<Self>) -> Vec<Device> {
        (0..self.devices.len()).map(|index| Device { client: self.clone(), index }).collect()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // SAFETY: whatever belongs to the client holds it, so nothing does any more.
        drop(unsafe { call!(self.plugin, Client_Destroy { client: self.handle.0 }) });
    }
}

#[derive(Clone)]
pub struct Device {
    pub(super) client: Arc<Client>,
    index: usize,
}

impl Device {
    pub(super) fn description(&self) -> &DeviceDescription {
        &self.client.devices[self.index]
    }

    pub fn plugin(&self) -> &'static Plugin {
        self.client.plugin
    }

    /// Such as `tpu` or `cuda`.
    pub fn platform(&self) -> &str {
        &self.client.platform
    }

    pub fn platform_version(&self) -> &str {
        &self.client.platform_version
    }

    /// The model of the hardware.
    pub fn kind(&self) -> &str {
        &self.description().kind
    }

    /// The arrays and the bytes that have been copied to it.
    pub fn uploads(&self) -> [u64; 2] {
        self.description().uploads.totals()
    }

    /// The arrays and the bytes that have been copied from it.
    pub fn downloads(&self) -> [u64; 2] {
        self.description().downloads.totals()
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.client, &other.client) && self.index == other.index
    }
}

impl Eq for Device {}
