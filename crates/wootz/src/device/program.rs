//! Compiling with a plugin, and running on its device.

use std::sync::Arc;

use wootz_ir as ir;
use wootz_optimize::portable::{Check, OLDEST, Portable, Version, portable};
use wootz_pjrt::client::{self as pjrt, Plugin};
use wootz_runtime::Argument;
use wootz_stablehlo::Entry;

use super::{Loadable, Plugged, Resident, failure};
use crate::{Array, CompileOptions, Engine, Error, ErrorKind, Result, Type};

/// A program as a plugin is given it.
pub(super) struct Module {
    pub text: String,
    pub checks: Vec<Check>,
    pub donations: Vec<(usize, usize)>,
}

impl Module {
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
        let entry = Entry { donations, full_precision: !fast_math, ..Entry::default() };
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
pub(crate) struct Foreign {
    pub device: Arc<Plugged>,
    executable: pjrt::Executable,
    results: Vec<Type>,
    pub(super) donations: Vec<(usize, usize)>,
    checks: Vec<Check>,
}

impl Foreign {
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
        let (executable, checks, donations) = match Loadable::of(computation)? {
            Some(Loadable { target, donations, checks, executable }) => {
                let action = format!("load an executable that was built for {target}");
                let loaded = pjrt::Executable::deserialize(&device.handle, &executable.0);
                (loaded.map_err(|error| failure(name, &action, error))?, checks, donations)
            }
            None => {
                let Module { text, checks, donations } =
                    Module::new(device.handle.plugin(), computation, options)?;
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
        Ok(Self { device: device.clone(), executable, results, donations, checks })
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

    /// Copies the arguments to the device, and the results back.
    pub fn run_from_host<'a>(
        &self,
        parameters: &[Type],
        arguments: impl Iterator<Item = Argument<'a>>,
    ) -> Result<Vec<Array>> {
        let upload = |(ty, argument): (_, Argument)| Resident::upload(&self.device, ty, argument.bytes());
        let mut operands = parameters.iter().zip(arguments).map(upload).collect::<Result<Vec<_>>>()?;
        self.run(&mut Vec::from_iter(&mut operands))?.iter().map(Resident::download).collect()
    }
}
