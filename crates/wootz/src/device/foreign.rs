//! Compiling with a plugin, and running on its device.

use std::sync::Arc;

use wootz_engine::Signature;
use wootz_ir::{self as ir, Check, Op, Prebuilt, random};
use wootz_optimize::portable::{OLDEST, Portable, Version, portable};
use wootz_pjrt::client::{self as pjrt, Plugin};
use wootz_runtime::GivenBuffer;
use wootz_stablehlo::CallingConvention;

use super::{Plugged, Resident, failure};
use crate::{Array, CompileOptions, Engine, Error, ErrorKind, Result, Type};

/// A program as a plugin is given it.
pub(super) struct PortableText {
    pub text: String,
    pub checks: Vec<Check>,
    pub donations: Vec<(usize, usize)>,
}

impl PortableText {
    pub fn new(plugin: &Plugin, computation: &ir::Computation, options: &CompileOptions) -> Result<Self> {
        let version = plugin.stablehlo_version().unwrap_or(OLDEST);
        if version < OLDEST {
            let [has, needed] = [version, OLDEST].map(dotted);
            let message =
                format!("the plugin is too old: it reads StableHLO {has}, and Wootz needs {needed}");
            return Err(Error::new(ErrorKind::Device, message));
        }
        let (donations, fast_math) = (donations(computation, options), options.fast_math);
        let Portable { computation, checks } = portable(
            computation,
            version,
            &donations,
            &wootz_optimize::Options { fast_math, ..Default::default() },
        )
        .map_err(|error| Error::from_ir(ErrorKind::Unsupported, error))?;
        let entry =
            CallingConvention { donations, full_precision: !fast_math, ..CallingConvention::default() };
        Ok(Self { text: entry.print(&computation), checks, donations: entry.donations })
    }
}

pub(super) fn dotted(version: Version) -> String {
    version.map(|part| part.to_string()).join(".")
}

/// Those that a device can honour, on which two types of one size may not take the same room.
fn donations(computation: &ir::Computation, options: &CompileOptions) -> Vec<(usize, usize)> {
    let fits = |&(parameter, result): &(usize, usize)| {
        let ty = computation.ty(computation.parameters()[parameter]);
        ty == computation.ty(computation.results()[result]) && ty.bytes() > 0
    };
    options.donations.iter().copied().filter(fits).collect()
}

/// A computation that a plugin has compiled.
pub(crate) struct PluginExecutable {
    pub device: Arc<Plugged>,
    executable: pjrt::Executable,
    pub signature: Signature,
    /// Whether it takes a random state after those parameters, and returns one after those results.
    is_random: bool,
    /// All that it returns, but for the status of its checks.
    results: Vec<Type>,
    pub(super) donations: Vec<(usize, usize)>,
    checks: Vec<Check>,
}

/// The executable of a `.wootz` file, if that is what `computation` runs.
fn prebuilt(computation: &ir::Computation) -> Result<Option<&Prebuilt>> {
    for node in computation.nodes() {
        let Op::Prebuilt { executable, .. } = &node.op else { continue };
        if *node.operands != *computation.parameters() || *node.results != *computation.results() {
            return Err(Error::invalid_argument(
                "an executable that was built ahead of time keeps its variables in their own shapes",
            ));
        }
        return Ok(Some(executable));
    }
    Ok(None)
}

impl PluginExecutable {
    pub fn compile(
        device: &Arc<Plugged>,
        computation: &ir::Computation,
        options: &CompileOptions,
    ) -> Result<Self> {
        let name = &device.name;
        for (is_asked, what) in
            [(options.engine != Engine::Native, "the interpreter"), (options.profile, "a profile")]
        {
            if is_asked {
                return Err(Error::invalid_argument(format!("{what} needs the device `cpu`, not `{name}`")));
            }
        }
        let signature = Signature::of(computation);
        let stateful =
            random::with_state(computation).map_err(|error| error.of_kind(ErrorKind::Unsupported))?;
        let (is_random, computation) = (stateful.is_some(), stateful.as_ref().unwrap_or(computation));
        let (executable, checks, donations) = match prebuilt(computation)? {
            Some(Prebuilt { target, donations, checks, code }) => {
                let action = format!("load an executable that was built for {target}");
                #[expect(unsafe_code)]
                // SAFETY: only the reader of `.wootz` files makes this op, so the bytes passed their checksum in a
                // file that the user named. The manual says that to load one is to trust it, as with a plugin.
                let loaded = unsafe { pjrt::Executable::deserialize(&device.handle, code) };
                (loaded.map_err(|error| failure(name, &action, error))?, checks.clone(), donations.clone())
            }
            None => {
                let PortableText { text, checks, donations } =
                    PortableText::new(device.handle.plugin(), computation, options)?;
                let compiled = pjrt::Executable::compile(&device.handle, &text);
                (compiled.map_err(|error| failure(name, "compile the program", error))?, checks, donations)
            }
        };
        let results = Vec::from_iter(computation.types(computation.results()).into_iter().map(Type::from_ir));
        let (expected, found) = (results.len() + usize::from(!checks.is_empty()), executable.outputs());
        if found != expected {
            let message = format!("`{name}` gives the program {found} results, but it has {expected}");
            return Err(Error::new(ErrorKind::Device, message));
        }
        Ok(Self { device: device.clone(), executable, signature, is_random, results, donations, checks })
    }

    /// Runs on operands of the right types that are on its device. A donated one with no other holder is
    /// consumed, and must be replaced by its result. A failed check leaves each with its value, but any
    /// other failure may [lose](Resident::is_lost) it.
    pub fn run(&self, operands: &mut [&mut Resident]) -> Result<Vec<Resident>> {
        let donated = self.donations.iter().map(|&(parameter, _)| parameter);
        let shared = donated.filter(|&parameter| Arc::get_mut(&mut operands[parameter].buffer).is_none());
        let kept = Vec::from_iter(shared.map(|parameter| parameter as i64));
        let buffers = Vec::from_iter(operands.iter().map(|operand| &*operand.buffer));
        let failed = |error| failure(&self.device.name, "run the program", error);
        let mut buffers = self.executable.run(&buffers, &kept).map_err(failed)?;

        let mut status = [0; 4];
        if let Some(buffer) = buffers.pop_if(|_| !self.checks.is_empty()) {
            buffer.download(0, &mut status).map_err(failed)?;
        }
        let resident = |(buffer, ty): (_, &Type)| Resident {
            device: self.device.clone(),
            ty: ty.clone(),
            buffer: Arc::new(buffer),
        };
        let results = Vec::from_iter(buffers.into_iter().zip(&self.results).map(resident));
        let Some(check) = u32::from_le_bytes(status).checked_sub(1) else { return Ok(results) };
        for &(parameter, result) in &self.donations {
            *operands[parameter] = results[result].clone();
        }
        Err(match self.checks.get(check as usize) {
            Some(Check { message, location }) => Error::new(ErrorKind::CheckFailed, message).at(location),
            None => Error::new(
                ErrorKind::Device,
                format!("`{}` reports a check that there is not", self.device.name),
            ),
        })
    }

    /// Copies the arguments to the device, with a fresh random state if it takes one.
    pub fn upload<'a>(&self, arguments: impl Iterator<Item = &'a [u8]>) -> Result<Vec<Resident>> {
        let upload =
            |ty: &Arc<ir::TensorType>, bytes: &[u8]| Resident::upload(&self.device, &Type(ty.clone()), bytes);
        let operands = self.signature.parameters.iter().zip(arguments).map(|(ty, bytes)| upload(ty, bytes));
        let state = self.is_random.then(|| wootz_engine::Array::random_state(&[])).transpose()?;
        operands.chain(state.map(|state: wootz_engine::Array| upload(&state.ty, state.bytes()))).collect()
    }

    /// Copies the arguments to the device, and the results back.
    pub fn run_from_host<'a>(&self, arguments: impl Iterator<Item = GivenBuffer<'a>>) -> Result<Vec<Array>> {
        let mut operands = self.upload(Vec::from_iter(arguments).iter().map(GivenBuffer::bytes))?;
        let results = self.run(&mut Vec::from_iter(&mut operands))?;
        results[..self.signature.results.len()].iter().map(Resident::download).collect()
    }
}
