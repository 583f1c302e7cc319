//! What users call devices.

use std::fmt;
use std::path::PathBuf;

use wootz_ir::{ErrorKind, Failure};

use super::Plugin;
use super::vendor::{VENDORS, Vendor};
use crate::c::Error_Code;

/// A plugin, and perhaps one of its devices. It prints as the plugin alone.
pub struct DeviceName {
    library: Whereabouts,
    pub ordinal: Option<usize>,
}

enum Whereabouts {
    Installed(&'static Vendor),
    At(PathBuf),
}

impl DeviceName {
    /// `None` for `cpu`. Nothing is loaded.
    pub fn parse(text: &str) -> Result<Option<Self>, Failure> {
        let numbered =
            text.rsplit_once(':').and_then(|(plugin, ordinal)| Some((plugin, Some(ordinal.parse().ok()?))));
        let (plugin, ordinal) = numbered.unwrap_or((text, None));
        let library =
            match (VENDORS.iter().find(|vendor| vendor.name == plugin), plugin.strip_prefix("pjrt:")) {
                _ if plugin == "cpu" && ordinal.unwrap_or(0) == 0 => return Ok(None),
                (Some(vendor), _) => Whereabouts::Installed(vendor),
                (_, Some(path)) if !path.is_empty() => Whereabouts::At(path.into()),
                _ => {
                    return Err(Failure::invalid_argument(format!(
                        "there is no device `{text}`: expected `cpu`, `tpu`, `cuda` or `pjrt:PATH`"
                    )));
                }
            };
        Ok(Some(Self { library, ordinal }))
    }

    pub fn load(&self) -> Result<&'static Plugin, Failure> {
        let path = match &self.library {
            Whereabouts::Installed(vendor) => &vendor.find()?,
            Whereabouts::At(path) => path,
        };
        Plugin::load(path).map_err(|error| {
            let kind = match error.code {
                Error_Code::NOT_FOUND => ErrorKind::Io,
                _ => ErrorKind::Device,
            };
            Failure::new(kind, error)
        })
    }

    /// What its client is made with.
    pub fn flags(&self) -> &'static [(&'static str, bool)] {
        match self.library {
            Whereabouts::Installed(vendor) => vendor.flags,
            Whereabouts::At(_) => &[],
        }
    }
}

impl fmt::Display for DeviceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.library {
            Whereabouts::Installed(vendor) => f.write_str(vendor.name),
            Whereabouts::At(path) => write!(f, "pjrt:{}", path.display()),
        }
    }
}
