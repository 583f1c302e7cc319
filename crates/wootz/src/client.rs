//! The owner of threads and host functions, and the way to compile.

use std::fmt;
use std::num::NonZero;
use std::sync::Arc;

use wootz_ir::{Node, Op};
use wootz_runtime::ThreadPool;

use crate::custom_call::{self, Registry};
use crate::{
    CompileOptions, Computation, CustomCall, Device, Error, ErrorKind, Executable, HostError, Result, Stream,
};

/// Compiles computations, and has the threads that they run on. Clones share those threads.
#[derive(Clone)]
pub struct Client {
    pub(crate) pool: Arc<ThreadPool>,
    pub(crate) registry: Arc<Registry>,
    device: Device,
}

impl Client {
    /// A client with `WOOTZ_THREADS` threads, or else as many as the process's affinity and CPU quota allow.
    pub fn new() -> Result<Self> {
        let threads = ThreadPool::default_threads().map_err(Error::invalid_argument)?;
        Ok(Self::with_threads(NonZero::new(threads).unwrap_or(NonZero::<usize>::MIN)))
    }

    /// A client whose runs use at most `threads` threads, the caller's included. Results do not depend on it.
    pub fn with_threads(threads: NonZero<usize>) -> Self {
        Self {
            pool: Arc::new(ThreadPool::new(threads.get())),
            registry: custom_call::built_in().into(),
            device: Device::cpu(),
        }
    }

    /// A client that compiles for `device`, and whose executables and functions run there.
    #[must_use]
    pub fn on(self, device: &Device) -> Self {
        Self { device: device.clone(), ..self }
    }

    /// Where its programs run.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The most threads that one run uses.
    pub fn threads(&self) -> usize {
        self.pool.threads()
    }

    /// Makes `function` the custom call `target` of whatever this client compiles from now on.
    ///
    /// It is called on the thread that started the run, and may itself compile and run. If it fails or
    /// panics, the run ends with [`ErrorKind::HostCall`](crate::ErrorKind::HostCall).
    pub fn register(
        &mut self,
        target: &str,
        function: impl Fn(&mut CustomCall<'_, '_>) -> Result<(), HostError> + Send + Sync + 'static,
    ) {
        Arc::make_mut(&mut self.registry).insert(target.into(), Arc::new(function));
    }

    /// Compiles for its device.
    pub fn compile(&self, computation: &Computation) -> Result<Executable> {
        self.compile_with(computation, &CompileOptions::new())
    }

    /// Compiles as `options` say.
    pub fn compile_with(&self, computation: &Computation, options: &CompileOptions) -> Result<Executable> {
        if self.device.plugged().is_none() {
            computation.0.all_nodes().into_iter().try_for_each(|node| self.check_runs_on_cpu(node))?;
        }
        Executable::new(self, computation, options)
    }

    fn check_runs_on_cpu(&self, node: &Node) -> Result<()> {
        match &node.op {
            Op::CustomCall(call) if !self.registry.contains_key(&call.target) => {
                Err(wootz_engine::unregistered(call).at(&node.location).into())
            }
            Op::Prebuilt { executable, .. } => {
                Err(Error::from_ir(ErrorKind::InvalidArgument, executable.needs_device()))
            }
            _ => Ok(()),
        }
    }

    /// A new queue of runs.
    pub fn stream(&self) -> Stream {
        Stream(wootz_runtime::Stream::default())
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client")
            .field("device", &self.device)
            .field("threads", &self.threads())
            .finish_non_exhaustive()
    }
}
