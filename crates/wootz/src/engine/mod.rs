//! The things that a computation can be compiled to.

mod disk;
mod entry;
mod generate;
pub(crate) mod internal;
mod interpreted;
mod native;
pub(crate) mod peers;
pub(crate) mod saved;
mod watch;

pub(crate) use generate::generate;
use interpreted::Interpreted;
pub(crate) use native::Native;

use crate::device::Foreign;
use crate::{CompileOptions, Computation, Device, Engine, Result};

pub(crate) enum Compiled {
    Native(Box<Native>),
    Interpreted(Interpreted),
    Foreign(Box<Foreign>),
}

impl Compiled {
    pub fn new(device: &Device, computation: &Computation, options: &CompileOptions) -> Result<Self> {
        if let Some(device) = device.plugged() {
            return Ok(Self::Foreign(Box::new(Foreign::compile(device, &computation.0, options)?)));
        }
        let machine = options.machine()?;
        Ok(match options.engine {
            Engine::Native => Self::Native(Box::new(Native::new(&computation.0, machine, options)?)),
            Engine::Interpreter => Self::Interpreted(Interpreted(computation.clone())),
        })
    }

    pub fn native(&self) -> Option<&Native> {
        match self {
            Self::Native(native) => Some(native),
            Self::Interpreted(_) | Self::Foreign(_) => None,
        }
    }

    pub fn foreign(&self) -> Option<&Foreign> {
        match self {
            Self::Foreign(foreign) => Some(foreign),
            Self::Native(_) | Self::Interpreted(_) => None,
        }
    }
}
