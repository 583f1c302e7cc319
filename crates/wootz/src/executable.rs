//! Compiled programs, and running them.

use std::fmt;
use std::sync::Arc;

use wootz_engine::{Connections, Invocation, Native, Signature};
use wootz_runtime::{GivenBuffer, as_compiler};

use crate::device::PluginExecutable;
use crate::{
    Array, Client, CompileOptions, Computation, Engine, KernelProfile, Result, RunOptions, Type, custom_call,
};

/// A compiled computation. Any number of threads may run it at once. Clones share it, and its code is
/// unmapped with the last.
#[derive(Clone)]
pub struct Executable(Arc<SharedExecutable>);

struct SharedExecutable {
    client: Client,
    parameters: Vec<Type>,
    results: Vec<Type>,
    runner: OnDevice,
}

enum OnDevice {
    Cpu(wootz_engine::Executable),
    Plugin(PluginExecutable),
}

impl OnDevice {
    fn new(
        client: &Client,
        Computation(computation): &Computation,
        options: &CompileOptions,
    ) -> Result<Self> {
        wootz_compile::check_donations(computation, &options.donations)?;
        if let Some(device) = client.device().plugged() {
            return PluginExecutable::compile(device, computation, options).map(Self::Plugin);
        }
        let native = options.for_compiler()?;
        Ok(Self::Cpu(match options.engine {
            Engine::Native => wootz_engine::Executable::load(&wootz_explain::compile(
                computation.name(),
                computation,
                &native,
            )?)?,
            Engine::Interpreter => wootz_engine::Executable::interpreted(computation)?,
        }))
    }

    fn signature(&self) -> &Signature {
        match self {
            Self::Cpu(executable) => executable.signature(),
            Self::Plugin(foreign) => &foreign.signature,
        }
    }
}

impl Executable {
    pub(crate) fn new(client: &Client, computation: &Computation, options: &CompileOptions) -> Result<Self> {
        let runner = as_compiler(|| OnDevice::new(client, computation, options))?;
        let Signature { parameters, results } = runner.signature();
        let [parameters, results] =
            [parameters, results].map(|types| types.iter().cloned().map(Type).collect());
        Ok(Self(Arc::new(SharedExecutable { client: client.clone(), parameters, results, runner })))
    }

    pub(crate) fn native(&self) -> Option<&Native> {
        if let OnDevice::Cpu(executable) = &self.0.runner { executable.native() } else { None }
    }

    pub(crate) fn foreign(&self) -> Option<&PluginExecutable> {
        if let OnDevice::Plugin(foreign) = &self.0.runner { Some(foreign) } else { None }
    }

    /// The types that the arguments must have.
    pub fn parameter_types(&self) -> &[Type] {
        &self.0.parameters
    }

    /// The types of the results.
    pub fn result_types(&self) -> &[Type] {
        &self.0.results
    }

    /// Runs on this thread and the client's, and gives the results. A donated argument is copied.
    pub fn run(&self, arguments: &[Array]) -> Result<Vec<Array>> {
        self.check_arguments(arguments)?;
        self.launch(arguments.iter().map(|array| GivenBuffer::Shared(&array.buffer)), &RunOptions::new())
    }

    /// Like [`run`](Self::run), but with feeds or a token, and taking the arguments so that
    /// [donated](CompileOptions::donate) ones can be overwritten.
    pub fn run_with(
        &self,
        arguments: impl IntoIterator<Item = Array>,
        options: &RunOptions,
    ) -> Result<Vec<Array>> {
        let arguments = Vec::from_iter(arguments);
        self.check_arguments(&arguments)?;
        self.launch(arguments.into_iter().map(|array| GivenBuffer::Owned(array.buffer)), options)
    }

    /// Each kernel's work over the runs since compiling or [resetting](Self::reset_profile), in program
    /// order. It is empty unless [`CompileOptions::profile`] was set.
    pub fn profile(&self) -> Vec<KernelProfile> {
        self.native().map_or_else(Vec::new, KernelProfile::of_each)
    }

    /// Sets the profile's counters to zero.
    pub fn reset_profile(&self) {
        if let Some(native) = self.native() {
            native.reset_profile();
        }
    }

    pub(crate) fn check_arguments(&self, arguments: &[Array]) -> Result<()> {
        Ok(self.0.runner.signature().check(arguments.iter().map(|array| &array.ty.0))?)
    }

    /// The arguments have been checked.
    pub(crate) fn launch<'a>(
        &self,
        arguments: impl ExactSizeIterator<Item = GivenBuffer<'a>>,
        options: &RunOptions,
    ) -> Result<Vec<Array>> {
        let client = &self.0.client;
        let mut handler = |call: &mut Invocation<'_, '_>| custom_call::serve(&client.registry, call);
        let connections = Connections {
            pool: Some(&client.pool),
            cancel: options.cancel(),
            infeed: options.infeed.as_ref().map(|feed| &*feed.0),
            outfeed: options.outfeed.as_ref().map(|feed| &*feed.0),
            handler: Some(&mut handler),
            ..Connections::default()
        };
        match &self.0.runner {
            OnDevice::Cpu(executable) => Ok(executable
                .run_buffers(arguments, connections)?
                .into_iter()
                .map(Array::from_engine)
                .collect()),
            OnDevice::Plugin(foreign) => {
                connections.check_cancel()?;
                foreign.run_from_host(arguments)
            }
        }
    }
}

impl fmt::Debug for Executable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Executable({:?} -> {:?})", self.0.parameters, self.0.results)
    }
}
