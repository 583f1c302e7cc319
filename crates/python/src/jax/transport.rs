//! The way between processes, which `wootz._jax_transport` makes of XLA's collectives.

use std::mem::ManuallyDrop;
use std::{ptr, slice};

use pyo3::prelude::*;
use wootz_runtime::exchange::{PartSink, Pattern, Transport, Wire};

use super::{HOST, message};
use crate::attach::attach;

/// The ids of one device in each process.
pub struct ThroughXla(pub Vec<i32>);

impl Transport for ThroughXla {
    fn wire(&self, pattern: &Pattern) -> Result<Box<dyn Wire>, String> {
        attach(|py| {
            let (backend, ids) = (HOST.wait().backend.bind(py), &self.0);
            let (wire, sizes) = match pattern {
                &Pattern::AllToAll { frame_bytes } => (
                    backend.call_method1("all_to_all_wire", (ids, frame_bytes)),
                    vec![frame_bytes * ids.len()],
                ),
                Pattern::Shifts(shifts) => (
                    backend.call_method1("shifts_wire", (ids, shifts)),
                    shifts.iter().map(|&(_, bytes)| bytes).collect(),
                ),
            };
            let wire = ManuallyDrop::new(wire.map_err(|error| message(py, &error))?.unbind());
            Ok(Box::new(PythonWire { wire, sizes }) as _)
        })
    }
}

struct PythonWire {
    wire: ManuallyDrop<Py<PyAny>>,
    /// Of the parts.
    sizes: Vec<usize>,
}

impl PythonWire {
    /// Calls a method that gives the address of each part.
    fn parts(&self, method: &str) -> Result<impl Iterator<Item = (*mut u8, usize)>, String> {
        let addresses: Vec<usize> = attach(|py| {
            let addresses = self.wire.bind(py).call_method0(method).and_then(|addresses| addresses.extract());
            addresses.map_err(|error| message(py, &error))
        })?;
        Ok(addresses.into_iter().map(ptr::with_exposed_provenance_mut).zip(self.sizes.iter().copied()))
    }
}

impl Wire for PythonWire {
    fn carry(
        &self,
        fill: &mut dyn FnMut(usize, &mut [u8]),
        read: Option<&mut PartSink<'_>>,
    ) -> Result<(), String> {
        for (part, (start, size)) in self.parts("outgoing")?.enumerate() {
            // SAFETY: the wire owns that many bytes there, and has waited until XLA is done with them.
            fill(part, unsafe { slice::from_raw_parts_mut(start, size) });
        }
        let Some(read) = read else { return self.parts("post").map(drop) };
        for (part, (start, size)) in self.parts("swap")?.enumerate() {
            // SAFETY: the wire keeps what has arrived until its next use, which the channel's lock delays.
            read(part, unsafe { slice::from_raw_parts(start, size) });
        }
        Ok(())
    }
}

impl Drop for PythonWire {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        attach(|_| unsafe { ManuallyDrop::drop(&mut self.wire) });
    }
}
