//! Arrays on a device.

use std::ptr;

use wootz_ir::TensorType;

use super::{Device, PluginPointer, Result};
use crate::c;

pub struct Buffer {
    pub(super) device: Device,
    pub(super) handle: PluginPointer<c::Buffer>,
}

impl Buffer {
    /// Copies a row-major array to `device`.
    pub fn upload(device: &Device, ty: &TensorType, bytes: &[u8]) -> Result<Self> {
        assert_eq!(ty.bytes(), bytes.len(), "the plugin reads as many bytes as the type has");
        let (plugin, description) = (device.plugin(), device.description());
        let dims = Vec::from_iter(ty.dims.iter().map(|&size| size as i64));
        // SAFETY: the handles are live, and with these semantics the plugin keeps no pointer to `bytes`.
        unsafe {
            let made = call!(
                plugin,
                Client_BufferFromHostBuffer {
                    client: device.client.handle.0,
                    data: bytes.as_ptr(),
                    r#type: c::Buffer_Type::of(ty.element),
                    dims: dims.as_ptr(),
                    num_dims: dims.len(),
                    host_buffer_semantics: c::HostBufferSemantics::ImmutableOnlyDuringCall,
                    device: description.handle.0,
                }
            )?;
            let buffer = Self { device: device.clone(), handle: PluginPointer(made.buffer) };
            description.uploads.count(bytes.len());
            plugin.finish(made.done_with_host_buffer).map(|()| buffer)
        }
    }

    /// Copies its elements out, in row-major order. The plugin refuses `bytes` if they are too few.
    pub fn download(&self, rank: usize, bytes: &mut [u8]) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        // Without a layout, the elements would come in the device's own order.
        let minor_to_major = Vec::from_iter((0..rank as i64).rev());
        let layout = c::Buffer_MemoryLayout {
            struct_size: size_of::<c::Buffer_MemoryLayout>(),
            extension_start: ptr::null_mut(),
            tiled: c::Buffer_MemoryLayout_Tiled {
                struct_size: size_of::<c::Buffer_MemoryLayout_Tiled>(),
                extension_start: ptr::null_mut(),
                minor_to_major: minor_to_major.as_ptr(),
                minor_to_major_size: rank,
                tile_dims: ptr::null(),
                tile_dim_sizes: ptr::null(),
                num_tiles: 0,
            },
            r#type: c::Buffer_MemoryLayout_Type::Tiled,
        };
        let (plugin, size) = (self.device.plugin(), bytes.len());
        // SAFETY: the buffer is live, and the copy has ended before `bytes` is given back.
        unsafe {
            let started = call!(
                plugin,
                Buffer_ToHostBuffer {
                    src: self.handle.0,
                    host_layout: &layout,
                    dst: bytes.as_mut_ptr(),
                    dst_size: size
                }
            )?;
            self.device.description().downloads.count(size);
            plugin.finish(started.event)
        }
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Whether its memory is gone, as it is once it has been donated.
    pub fn is_deleted(&self) -> bool {
        // SAFETY: the handle is live, whatever has become of its memory.
        let answer = unsafe { call!(self.device.plugin(), Buffer_IsDeleted { buffer: self.handle.0 }) };
        !answer.is_ok_and(|answer| !answer.is_deleted)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: this is the handle's one owner.
        drop(unsafe { call!(self.device.plugin(), Buffer_Destroy { buffer: self.handle.0 }) });
    }
}
