//! Machine code that is mapped into this process, and running it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use wootz_abi::Counter;
use wootz_artifact::{Artifact, HostCall, Manifest};
use wootz_ir::{Check, ErrorKind, Failure, Op, TensorType};
use wootz_runtime::{Buffer, Callable, Code, GivenBuffer, HostCallSizes, RunError, Services};

use crate::connections::cancelled;
use crate::{Array, Connections, Invocation, Peer, Result, perf_map};

pub struct Native {
    callable: Callable,
    manifest: Arc<Manifest>,
    /// These start on cache lines, as the artifact's need not.
    constants: Vec<Buffer>,
    /// One for each kernel, if the code is profiled. Each run counts by itself, and adds to these when it ends.
    totals: Mutex<Vec<Counter>>,
}

impl Native {
    pub(crate) fn load(artifact: &Artifact) -> Result<Self> {
        let manifest = artifact.manifest().clone();
        let code = Code::new(artifact.image())
            .map_err(|error| Failure::new(ErrorKind::Io, format!("cannot map code: {error}")))?;
        perf_map::add(code.bytes(), &manifest.functions)?;
        let copy = |constant: &Bytes| Buffer::copy_of(constant).map_err(Failure::out_of_memory);
        let constants = artifact.constants().iter().map(copy).collect::<Result<Vec<_>>>()?;
        let sizes = manifest.host_calls.iter().map(sizes).collect();
        let counters = if manifest.is_profiled { manifest.kernels.len() } else { 0 };
        // SAFETY: whoever made the artifact vouched that its image has such an entry, for these buffers.
        let callable = unsafe {
            Callable::new(code, manifest.entry, &manifest.allocations, &constants, sizes, counters)
        };
        Ok(Self { callable, manifest, constants, totals: Mutex::new(vec![Counter::default(); counters]) })
    }

    pub fn manifest(&self) -> &Manifest {
        &self.manifest
    }

    /// The machine code, with its read-only data.
    pub fn image(&self) -> &[u8] {
        self.callable.code()
    }

    /// What it was loaded from.
    pub fn to_artifact(&self) -> Artifact {
        let constants = self.constants.iter().cloned().map(Bytes::from_owner).collect();
        // SAFETY: they are the parts of an artifact, and none is ever written.
        unsafe { Artifact::new(self.manifest.clone(), Bytes::copy_from_slice(self.image()), constants) }
    }

    pub(crate) fn run<'a>(
        &self,
        arguments: impl ExactSizeIterator<Item = GivenBuffer<'a>>,
        results: &[Arc<TensorType>],
        mut connections: Connections<'_>,
    ) -> Result<Vec<Array>> {
        let Connections { pool, cancel, guard, peer, .. } = connections;
        let (seat, spans) = (peer.and_then(Peer::seat), connections.spans.take());
        let mut host = NativeHost { connections, calls: &self.manifest.host_calls, failure: None };
        let mut counters = vec![Counter::default(); self.callable.counters()];
        let services = Services { pool, host: Some(&mut host), cancel, guard, seat, spans };
        let outcome = self.callable.run(arguments, services, &mut counters);
        let array = |(buffer, ty): (Buffer, &Arc<TensorType>)| Array { ty: ty.clone(), buffer };
        let outcome = outcome.map(|buffers| buffers.zip(results).map(array).collect());
        if !counters.is_empty() {
            for (total, counter) in self.totals().iter_mut().zip(counters) {
                *total = Counter {
                    calls: total.calls + counter.calls,
                    ticks: total.ticks.wrapping_add(counter.ticks),
                };
            }
        }
        outcome.map_err(|error| host.failure.unwrap_or_else(|| self.explain(error)))
    }

    fn explain(&self, error: RunError) -> Failure {
        match error {
            RunError::OutOfMemory(error) => Failure::out_of_memory(error),
            RunError::Cancelled(error) => cancelled(error),
            RunError::CheckFailed(index) => {
                let Check { message, location } = &self.manifest.checks[index];
                Failure::new(ErrorKind::CheckFailed, message).at(location)
            }
            RunError::HostCallFailed => Failure::new(ErrorKind::HostCall, "a collective failed"),
            RunError::WrongArguments => Failure::new(ErrorKind::Internal, error),
        }
    }

    fn totals(&self) -> MutexGuard<'_, Vec<Counter>> {
        self.totals.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Each kernel's calls and ticks since loading or resetting. There are none unless the code is profiled.
    pub fn profile(&self) -> Vec<Counter> {
        self.totals().clone()
    }

    pub fn reset_profile(&self) {
        self.totals().fill(Counter::default());
    }
}

pub(crate) fn sizes(call: &HostCall) -> HostCallSizes {
    let bytes = |types: &[TensorType]| types.iter().map(TensorType::bytes).collect();
    HostCallSizes { operands: bytes(&call.operands), results: bytes(&call.results) }
}

/// Keeps a host call's error whole, since generated code carries only a status.
struct NativeHost<'a, 'c> {
    connections: Connections<'c>,
    calls: &'a [HostCall],
    failure: Option<Failure>,
}

impl NativeHost<'_, '_> {
    fn perform(&mut self, call: &HostCall, operands: &[&[u8]], results: &mut [&mut [u8]]) -> Result<()> {
        match &call.op {
            Op::Infeed { types } => {
                let item = self.connections.infeed(types)?;
                results
                    .iter_mut()
                    .zip(item)
                    .for_each(|(result, array)| result.copy_from_slice(array.bytes()));
                Ok(())
            }
            Op::Outfeed => {
                let without_token = call.operands.iter().zip(&operands[..operands.len() - 1]);
                let item = without_token.map(|(ty, bytes)| Array::from_bytes(ty.clone().into(), bytes));
                self.connections.outfeed(item.collect::<Result<_>>()?)
            }
            Op::CustomCall(op) => self.connections.custom_call(Invocation {
                op,
                operand_types: &call.operands,
                operands,
                results,
            }),
            Op::Rank if let Some(peer) = self.connections.peer => {
                results[0].copy_from_slice(&(peer.rank() as u32).to_ne_bytes());
                Ok(())
            }
            // A seat performs exchanges itself.
            _ => Err(Failure::new(
                ErrorKind::Unsupported,
                "the program is for several devices, but the run has one",
            )),
        }
    }
}

impl wootz_runtime::Host for NativeHost<'_, '_> {
    fn call(&mut self, index: usize, operands: &[&[u8]], results: &mut [&mut [u8]]) -> bool {
        let call = &self.calls[index];
        self.failure = self.perform(call, operands, results).err().map(|error| error.at(&call.location));
        self.failure.is_none()
    }
}
