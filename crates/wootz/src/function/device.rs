//! All that functions and resources know of buffers and executables.

use wootz_runtime::GivenBuffer;

use crate::device::Resident;
use crate::{Array, Device, Error, ErrorKind, Executable, Result, RunOptions};

/// A tensor where compiled code can reach it. Clones share it.
#[derive(Clone, Debug)]
pub(super) enum Stored {
    /// It goes to a plugin's device when a program there first uses it.
    Host(Array),
    Device(Resident),
}

impl Stored {
    pub fn new(array: Array) -> Self {
        Self::Host(array)
    }

    /// The elements, in the shape in which they are stored.
    pub fn to_array(&self) -> Result<Array> {
        match self {
            Self::Host(array) => Ok(array.clone()),
            Self::Device(resident) => resident.download(),
        }
    }

    pub fn device(&self) -> Device {
        match self {
            Self::Host(_) => Device::cpu(),
            Self::Device(resident) => resident.device(),
        }
    }

    /// Whether a program on `device` may use it.
    pub fn is_within_reach(&self, device: &Device) -> bool {
        match self {
            Self::Host(_) => true,
            Self::Device(resident) => resident.is_on(device),
        }
    }

    pub fn move_to(&mut self, device: &Device) -> Result<()> {
        if self.device() != *device {
            let array = self.to_array()?;
            *self = match device.plugged() {
                Some(plugged) => Self::Device(Resident::upload(plugged, &array.ty, array.bytes())?),
                None => Self::Host(array),
            };
        }
        Ok(())
    }

    /// What has become of it, if it was donated to a run that ended with `error` and is no longer whole.
    pub fn loss(&mut self, error: &Error) -> Option<&'static str> {
        match self {
            Self::Host(array) => (error.kind() == ErrorKind::Cancelled && array.buffer.bytes_mut().is_some())
                .then_some("was spoiled by a call that was cancelled"),
            Self::Device(resident) => {
                resident.is_lost().then_some("was lost in a call that failed on its device")
            }
        }
    }
}

impl Executable {
    /// Whether a run that ended with `error` is sure to have overwritten nothing.
    pub(super) fn has_kept_donations(&self, error: &Error) -> bool {
        let native = self.native();
        error.kind() == ErrorKind::Cancelled
            && native.is_some_and(|native| !native.manifest().cancelling_may_spoil)
    }

    /// Makes `stored`, which has the right elements and is within reach, fit to be the operand at `position`.
    pub(super) fn admit(&self, position: usize, stored: &mut Stored) -> Result<()> {
        let ty = &self.parameter_types()[position];
        match (&mut *stored, self.foreign()) {
            (Stored::Host(array), Some(foreign)) => {
                *stored = Stored::Device(Resident::upload(&foreign.device, ty, array.bytes())?);
            }
            (Stored::Host(array), None) if array.ty != *ty => array.ty = ty.clone(),
            (Stored::Device(resident), _) if resident.ty != *ty => {
                *resident = resident.reshaped(ty.shape())?
            }
            _ => {}
        }
        Ok(())
    }

    /// Runs on operands that were admitted. A donated one with no other holder is overwritten, and must
    /// then be replaced by its result. A run that fails changes none, but for a [`Stored::loss`].
    pub(super) fn run_stored(&self, operands: Vec<&mut Stored>, options: &RunOptions) -> Result<Vec<Stored>> {
        const ADMITTED: &str = "an operand that was admitted is where its program is";
        let Some(foreign) = self.foreign() else {
            let operands = operands.into_iter().map(|stored| match stored {
                Stored::Host(array) => GivenBuffer::Lent(&mut array.buffer),
                Stored::Device(_) => unreachable!("{ADMITTED}"),
            });
            return Ok(self.launch(operands, options)?.into_iter().map(Stored::Host).collect());
        };
        let operands = operands.into_iter().map(|stored| match stored {
            Stored::Device(resident) => resident,
            Stored::Host(_) => unreachable!("{ADMITTED}"),
        });
        Ok(foreign.run(&mut Vec::from_iter(operands))?.into_iter().map(Stored::Device).collect())
    }
}
