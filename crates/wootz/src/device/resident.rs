//! Arrays in a device's memory.

use std::fmt;
use std::sync::Arc;

use wootz_engine::normalise;
use wootz_ir::{Builder, ElementType, TensorType};
use wootz_pjrt::client as pjrt;
use wootz_runtime::Buffer;

use super::{Device, Plugged, PluginExecutable, failure};
use crate::{Array, CompileOptions, Error, ErrorKind, Result, Type};

/// Clones share its memory, and a run may take that over only from the last of them.
#[derive(Clone)]
pub(crate) struct Resident {
    pub(super) device: Arc<Plugged>,
    pub ty: Type,
    pub(super) buffer: Arc<pjrt::Buffer>,
}

impl Resident {
    pub fn upload(device: &Arc<Plugged>, ty: &Type, bytes: &[u8]) -> Result<Self> {
        let nothing = TensorType::new(ElementType::Bool, &[0]);
        let sent = if ty.0.element == ElementType::Token { &nothing } else { &*ty.0 };
        let buffer = pjrt::Buffer::upload(&device.handle, sent, bytes)
            .map_err(|error| failure(&device.name, &format!("take a {ty}"), error))?;
        Ok(Self { device: device.clone(), ty: ty.clone(), buffer: Arc::new(buffer) })
    }

    pub fn download(&self) -> Result<Array> {
        let (ty, mut outcome) = (&self.ty, Ok(()));
        let buffer = Buffer::build(ty.0.bytes(), |bytes| {
            outcome = self.buffer.download(ty.0.rank(), bytes);
            normalise(ty.0.element, bytes);
        });
        outcome.map_err(|error| failure(&self.device.name, &format!("give back a {ty}"), error))?;
        Ok(Array { ty: ty.clone(), buffer: buffer.map_err(Error::out_of_memory)? })
    }

    /// The same elements in another shape. A device lays each shape out in its own way, so this takes a run.
    pub fn reshaped(&self, dims: &[usize]) -> Result<Self> {
        let reshape = Builder::function("reshape", &[(*self.ty.0).clone()], |_, x| vec![x[0].reshape(dims)]);
        let reshape = reshape.map_err(|error| Error::from_ir(ErrorKind::Internal, error))?;
        let program = PluginExecutable::compile(&self.device, &reshape, &CompileOptions::new())?;
        Ok(program.run(&mut [&mut self.clone()])?.remove(0))
    }

    pub fn device(&self) -> Device {
        Device(Some(self.device.clone()))
    }

    pub fn is_on(&self, device: &Device) -> bool {
        device.plugged().is_some_and(|plugged| plugged.handle == self.device.handle)
    }

    /// Whether a run took its memory over, and then failed.
    pub fn is_lost(&self) -> bool {
        self.buffer.is_deleted()
    }
}

impl fmt::Debug for Resident {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} on {}", self.ty, self.device.name)
    }
}
