//! Where programs run and variables live: this processor, or a device of a PJRT plugin.

mod build;
mod foreign;
mod resident;
mod staged;

use std::fmt;
use std::sync::Arc;

use wootz_pjrt::c::Error_Code;
use wootz_pjrt::client as pjrt;

pub use self::build::build_for_device;
pub(crate) use self::foreign::PluginExecutable;
pub(crate) use self::resident::Resident;
pub use self::staged::staged;
use crate::{Error, ErrorKind, Result};

/// Where a [`Client`](crate::Client) runs programs: this processor, or a device of a PJRT plugin.
#[derive(Clone, Default)]
pub struct Device(Option<Arc<Plugged>>);

/// A plugin's device, and what the user calls it.
pub(crate) struct Plugged {
    name: String,
    handle: pjrt::Device,
}

/// What has been copied between the host and a device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Transfers {
    /// The arrays that were copied to the device.
    pub uploads: u64,
    /// Their bytes.
    pub uploaded_bytes: u64,
    /// The arrays that were copied from the device.
    pub downloads: u64,
    /// Their bytes.
    pub downloaded_bytes: u64,
}

impl Device {
    /// This processor, with Wootz's own compiler. It is the default.
    pub fn cpu() -> Self {
        Self(None)
    }

    /// The device called `cpu`, `tpu`, `cuda` or `pjrt:PATH`. That is a plugin's first, unless `:N` follows.
    ///
    /// `tpu` and `cuda` are the plugins in their vendors' Python packages. To load a plugin runs its code.
    pub fn open(name: &str) -> Result<Self> {
        let mut devices = Self::list(name)?;
        Ok(devices.swap_remove(0))
    }

    /// All the devices of a plugin that is named as for [`open`](Self::open). There is at least one.
    pub fn list(name: &str) -> Result<Vec<Self>> {
        let Some(name) = pjrt::DeviceName::parse(name)? else { return Ok(vec![Self::cpu()]) };
        let none =
            |why: &str| Error::new(ErrorKind::Device, format!("`{name}` has no device on this machine{why}"));
        let client = name.load()?.client(name.flags()).map_err(|error| none(&format!(": {error}")))?;
        let plugged =
            |(ordinal, handle)| Self(Some(Arc::new(Plugged { name: format!("{name}:{ordinal}"), handle })));
        let devices = Vec::from_iter(client.devices().into_iter().enumerate().map(plugged));
        match (name.ordinal, devices.len()) {
            (_, 0) => Err(none("")),
            (None, _) => Ok(devices),
            (Some(ordinal), count) => {
                devices.get(ordinal).map(|device| vec![device.clone()]).ok_or_else(|| {
                    Error::invalid_argument(format!(
                        "`{name}` has no device {ordinal}: its last is {}",
                        count - 1
                    ))
                })
            }
        }
    }

    /// The model of the hardware, as its plugin gives it.
    pub fn kind(&self) -> &str {
        self.0.as_ref().map_or(std::env::consts::ARCH, |plugged| plugged.handle.kind())
    }

    /// What compiles for it, with versions. The text is for people.
    pub fn describe_compiler(&self) -> String {
        let Some(Plugged { handle, .. }) = self.0.as_deref() else {
            return concat!("Wootz ", env!("CARGO_PKG_VERSION")).into();
        };
        let [major, minor] = handle.plugin().version();
        let release = Vec::from_iter(handle.platform_version().split_whitespace()).join(" ");
        let stablehlo = handle.plugin().stablehlo_version().map_or("not stated".into(), foreign::dotted);
        format!("{} ({release}), PJRT API {major}.{minor}, StableHLO {stablehlo}", handle.platform())
    }

    /// What this process has copied to and from it, since nothing last held it. For `cpu` that is nothing.
    pub fn transfers(&self) -> Transfers {
        let Some(Plugged { handle, .. }) = self.0.as_deref() else { return Transfers::default() };
        let ([uploads, uploaded_bytes], [downloads, downloaded_bytes]) =
            (handle.uploads(), handle.downloads());
        Transfers { uploads, uploaded_bytes, downloads, downloaded_bytes }
    }

    pub(crate) fn plugged(&self) -> Option<&Arc<Plugged>> {
        self.0.as_ref()
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_ref().map(|plugged| &plugged.handle) == other.0.as_ref().map(|plugged| &plugged.handle)
    }
}

impl Eq for Device {}

/// Prints a name that [`Device::open`] takes.
impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0.as_ref().map_or("cpu", |plugged| &plugged.name))
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}

/// A plugin's error as ours, after the name of the device and what it could not do.
fn failure(name: &dyn fmt::Display, action: &str, error: pjrt::Error) -> Error {
    let kind = match error.code {
        Error_Code::RESOURCE_EXHAUSTED => ErrorKind::OutOfMemory,
        Error_Code::UNIMPLEMENTED => ErrorKind::Unsupported,
        _ => ErrorKind::Device,
    };
    Error::new(kind, format!("`{name}` cannot {action}: {error}"))
}
