//! Compiling to machine code, and running it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use wootz_abi::Counter;
use wootz_ir::{self as ir, Op, TensorType};
use wootz_link::Image;
use wootz_plan::{Check, HostCall, Interface, KernelInfo};
use wootz_runtime::{
    Argument, Buffer, Code, HostCallSizes, Program, RunError, Services, ThreadPool, ticks_to_duration,
};
use wootz_vir::Machine;

use super::disk::{DiskCache, Key};
use super::peers::Peer;
use super::saved::{self, Manifest};
use super::{entry, generate, watch};
use crate::host::Host;
use crate::{Array, CompileOptions, CustomCall, Error, ErrorKind, KernelProfile, Location, Result, Type};

pub(crate) struct Native {
    program: Program,
    pub manifest: Manifest,
    /// One for each kernel, if the code is profiled. Each run counts by itself, and adds to these when it ends.
    totals: Mutex<Vec<Counter>>,
}

impl Native {
    pub fn new(computation: &ir::Computation, machine: Machine, options: &CompileOptions) -> Result<Self> {
        let Some(cache) = DiskCache::of_process().filter(|_| !options.skips_disk_cache) else {
            return Self::afresh(computation, machine, options);
        };
        let key = Key::new(computation, machine, options);
        let plan = || generate::stages(computation, machine, options).map(|stages| stages.plan.interface);
        if let Ok(bytes) = cache.read(&key)
            && let Some((image, manifest)) = entry::read(&bytes, &key, plan)
        {
            return Self::load(image, manifest);
        }
        let native = Self::afresh(computation, machine, options)?;
        drop(cache.write(&key, &entry::write(&key, &native.manifest, native.image())));
        Ok(native)
    }

    fn afresh(computation: &ir::Computation, machine: Machine, options: &CompileOptions) -> Result<Self> {
        static IS_WARM: AtomicBool = AtomicBool::new(false);
        thread::scope(|scope| {
            // A process's first compilation pages LLVM in while our own passes run. It only saves time, so
            // a failure is left for the real compilation to meet.
            if !IS_WARM.swap(true, Ordering::Relaxed) {
                drop(thread::Builder::new().spawn_scoped(scope, || wootz_llvm::warm_up(machine).is_ok()));
            }
            Self::compile(computation, machine, options)
        })
    }

    fn compile(computation: &ir::Computation, machine: Machine, options: &CompileOptions) -> Result<Self> {
        let (image, interface) = generate(computation, machine, options, wootz_llvm::compile)?;
        Self::from_image(&image, interface, machine, options.profile)
    }

    pub fn from_image(
        image: &Image,
        interface: Interface,
        machine: Machine,
        is_profiled: bool,
    ) -> Result<Self> {
        let Interface { allocations, constants, host_calls, checks, kernels, cancelling_may_spoil } =
            interface;
        let (isa, entry, constants) = (machine.isa, image.entry, saved::buffers(constants)?);
        let manifest = Manifest {
            isa,
            entry,
            allocations,
            constants,
            host_calls,
            checks,
            kernels,
            is_profiled,
            cancelling_may_spoil,
        };
        let native = Self::load(&image.bytes, manifest)?;
        watch::name_for_perf(native.image(), &image.functions)?;
        Ok(native)
    }

    pub fn load(image: &[u8], manifest: Manifest) -> Result<Self> {
        let Manifest { entry, allocations, constants, host_calls, kernels, .. } = &manifest;
        let code = Code::new(image)
            .map_err(|error| Error::new(ErrorKind::Io, format!("cannot map code: {error}")))?;
        let sizes = host_calls.iter().map(sizes).collect();
        let counters = if manifest.is_profiled { kernels.len() } else { 0 };

        let program = Program::new(code, *entry, allocations, constants, sizes, counters);
        Ok(Self { program, manifest, totals: Mutex::new(vec![Counter::default(); counters]) })
    }

    pub fn image(&self) -> &[u8] {
        self.program.code()
    }

    pub fn run<'a>(
        &self,
        arguments: impl ExactSizeIterator<Item = Argument<'a>>,
        results: &[Type],
        pool: &ThreadPool,
        host: Host<'_, '_>,
    ) -> Result<Vec<Array>> {
        let (cancel, guard) = (host.options.cancel(), host.options.guard);
        let (seat, pool) = match host.options.peer.as_deref() {
            Some(Peer::Native { seat, pool: own }) => (Some(seat), own.as_deref().unwrap_or(pool)),
            _ => (None, pool),
        };
        let mut adapter = Adapter { host, calls: &self.manifest.host_calls, failure: None };
        let mut counters = vec![Counter::default(); self.program.counters()];
        let services = Services { pool: Some(pool), host: Some(&mut adapter), cancel, guard, seat };
        let outcome = self.program.run(arguments, services, &mut counters);
        let array = |(buffer, ty): (Buffer, &Type)| Array { ty: ty.clone(), buffer };
        let outcome = outcome.map(|buffers| buffers.zip(results).map(array).collect());
        if !counters.is_empty() {
            for (total, counter) in self.totals().iter_mut().zip(counters) {
                *total = Counter {
                    calls: total.calls + counter.calls,
                    ticks: total.ticks.wrapping_add(counter.ticks),
                };
            }
        }
        outcome.map_err(|error| adapter.failure.unwrap_or_else(|| self.explain(error)))
    }

    fn explain(&self, error: RunError) -> Error {
        match error {
            RunError::OutOfMemory(error) => Error::out_of_memory(error),
            RunError::Cancelled(error) => Error::cancelled(error),
            RunError::CheckFailed(index) => {
                let Check { message, location } = &self.manifest.checks[index];
                Error::new(ErrorKind::CheckFailed, message).at(location)
            }
            RunError::HostCallFailed => Error::new(ErrorKind::HostCall, "a collective failed"),
            RunError::WrongArguments => Error::new(ErrorKind::Internal, error),
        }
    }

    fn totals(&self) -> MutexGuard<'_, Vec<Counter>> {
        self.totals.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn profile(&self) -> Vec<KernelProfile> {
        let totals = self.totals().clone();
        let profile = |(kernel, Counter { calls, ticks }): (&KernelInfo, Counter)| KernelProfile {
            name: kernel.name.clone(),
            location: kernel.location.clone().map(Location),
            calls,
            time: ticks_to_duration(ticks),
            flops: kernel.flops.saturating_mul(calls),
            bytes: kernel.bytes.saturating_mul(calls),
        };
        self.manifest.kernels.iter().zip(totals).map(profile).collect()
    }

    pub fn reset_profile(&self) {
        self.totals().fill(Counter::default());
    }
}

pub(super) fn sizes(call: &HostCall) -> HostCallSizes {
    let bytes = |types: &[TensorType]| types.iter().map(TensorType::bytes).collect();
    HostCallSizes { operands: bytes(&call.operands), results: bytes(&call.results) }
}

/// Keeps a host call's error whole, since generated code carries only a status.
struct Adapter<'a, 'h> {
    host: Host<'a, 'h>,
    calls: &'a [HostCall],
    failure: Option<Error>,
}

impl Adapter<'_, '_> {
    fn perform(&mut self, call: &HostCall, operands: &[&[u8]], results: &mut [&mut [u8]]) -> Result<()> {
        match &call.op {
            Op::Infeed { types } => {
                let item = self.host.infeed(types)?;
                results
                    .iter_mut()
                    .zip(item)
                    .for_each(|(result, array)| result.copy_from_slice(array.bytes()));
                Ok(())
            }
            Op::Outfeed => {
                let without_token = call.operands.iter().zip(&operands[..operands.len() - 1]);
                let item =
                    without_token.map(|(ty, bytes)| Array::from_bytes(Type::from_ir(ty.clone()), bytes));
                self.host.outfeed(item.collect::<Result<_>>()?)
            }
            Op::CustomCall(op) => {
                self.host.custom_call(CustomCall { op, operand_types: &call.operands, operands, results })
            }
            Op::Rank if let Some(peer) = &self.host.options.peer => {
                results[0].copy_from_slice(&(peer.rank() as u32).to_ne_bytes());
                Ok(())
            }
            // A seat performs exchanges itself.
            _ => Err(Error::new(
                ErrorKind::Unsupported,
                "the program is for several devices, but the run has one",
            )),
        }
    }
}

impl wootz_runtime::Host for Adapter<'_, '_> {
    fn call(&mut self, index: usize, operands: &[&[u8]], results: &mut [&mut [u8]]) -> bool {
        let call = &self.calls[index];
        self.failure = self.perform(call, operands, results).err().map(|error| error.at(&call.location));
        self.failure.is_none()
    }
}
