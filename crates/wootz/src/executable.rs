//! Compiled programs, and running them.

use std::borrow::Cow;
use std::sync::Arc;
use std::{fmt, slice};

use rustc_hash::FxHashSet;
use wootz_abi::Role;
use wootz_runtime::{Argument, Buffer, as_compiler};
use wootz_source::random;

use crate::engine::saved::{self, Saved};
use crate::engine::{Compiled, Native};
use crate::host::Host;
use crate::internal::Handler;
use crate::{
    Array, Client, CompileOptions, Computation, Error, ErrorKind, KernelProfile, Result, RunOptions, Type,
};

/// A compiled computation. Any number of threads may run it at once. Clones share it, and its code is
/// unmapped with the last.
#[derive(Clone)]
pub struct Executable(pub(crate) Arc<Shared>);

pub(crate) struct Shared {
    client: Client,
    parameters: Vec<Type>,
    results: Vec<Type>,
    /// Whether the code takes a random state after the parameters, and returns one after the results.
    is_random: bool,
    pub compiled: Compiled,
}

impl Executable {
    pub(crate) fn new(client: &Client, computation: &Computation, options: &CompileOptions) -> Result<Self> {
        let (parameters, results) = (computation.parameter_types(), computation.result_types());
        check_donations(&options.donations, &parameters, &results)?;
        as_compiler(|| {
            let stateful = random::with_state(&computation.0)
                .map_err(|error| Error::from_ir(ErrorKind::Unsupported, error))?;
            let stateful = stateful.map(Computation);
            let compiled = Compiled::new(client.device(), stateful.as_ref().unwrap_or(computation), options)?;
            Ok(Self::with_code(client, [parameters, results], stateful.is_some(), compiled))
        })
    }

    pub(crate) fn assemble(client: &Client, signature: [Vec<Type>; 2], compiled: Compiled) -> Self {
        let is_result = |role| matches!(role, Role::Result(_) | Role::Donated { .. });
        let allocations = compiled.native().map_or(&[][..], |native| &native.manifest.allocations);
        let results = allocations.iter().filter(|allocation| is_result(allocation.role)).count();
        let is_random = results > signature[1].len();
        Self::with_code(client, signature, is_random, compiled)
    }

    fn with_code(client: &Client, signature: [Vec<Type>; 2], is_random: bool, compiled: Compiled) -> Self {
        // Equal types are made one, so that a result which comes back as an argument is checked by address.
        let mut known = FxHashSet::<Type>::default();
        let mut share = |ty: Type| {
            known.insert(ty.clone());
            known.get(&ty).cloned().unwrap_or(ty)
        };
        let [parameters, results] = signature.map(|types| Vec::from_iter(types.into_iter().map(&mut share)));
        Self(Arc::new(Shared { client: client.clone(), parameters, results, is_random, compiled }))
    }

    pub(crate) fn serialize(&self, note: &[u8]) -> Option<Vec<u8>> {
        let native = self.0.compiled.native()?;
        let list = |types: &[Type]| types.iter().cloned().map(Type::into_ir).collect();
        let signature = (list(&self.0.parameters), list(&self.0.results));
        Some(saved::write(&signature, &native.manifest, native.image(), note))
    }

    pub(crate) fn deserialize<'a>(client: &Client, bytes: &'a [u8]) -> Result<(Self, &'a [u8])> {
        let Saved { signature: (parameters, results), manifest, image, note } = saved::read(bytes)?;
        let signature = [parameters, results].map(|types| types.into_iter().map(Type::from_ir).collect());
        let compiled = Compiled::Native(Box::new(Native::load(image, manifest)?));
        Ok((Self::assemble(client, signature, compiled), note))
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
        self.check_arguments(arguments.iter())?;
        self.launch(arguments.iter().map(|array| Cow::Borrowed(&array.buffer)), &RunOptions::new(), None)
    }

    /// Like [`run`](Self::run), but with feeds or a token, and taking the arguments so that
    /// [donated](CompileOptions::donate) ones can be overwritten.
    pub fn run_with(
        &self,
        arguments: impl IntoIterator<Item = Array>,
        options: &RunOptions,
    ) -> Result<Vec<Array>> {
        let arguments = Vec::from_iter(arguments);
        self.check_arguments(arguments.iter())?;
        self.launch(arguments.into_iter().map(|array| Cow::Owned(array.buffer)), options, None)
    }

    /// Each kernel's work over the runs since compiling or [resetting](Self::reset_profile), in program
    /// order. It is empty unless [`CompileOptions::profile`] was set.
    pub fn profile(&self) -> Vec<KernelProfile> {
        self.0.compiled.native().map_or_else(Vec::new, |native| native.profile())
    }

    /// Sets the profile's counters to zero.
    pub fn reset_profile(&self) {
        if let Some(native) = self.0.compiled.native() {
            native.reset_profile();
        }
    }

    pub(crate) fn check_arguments<'a>(
        &self,
        arguments: impl ExactSizeIterator<Item = &'a Array>,
    ) -> Result<()> {
        let (expected, found) = (self.0.parameters.len(), arguments.len());
        if expected != found {
            let plural = if expected == 1 { "" } else { "s" };
            return Err(Error::invalid_argument(format!(
                "expected {expected} argument{plural}, but found {found}"
            )));
        }
        match arguments.zip(&self.0.parameters).enumerate().find(|(_, (array, ty))| array.ty != **ty) {
            Some((index, (array, ty))) => Err(Error::invalid_argument(format!(
                "argument {index} should be a {ty}, but is a {}",
                array.ty
            ))),
            None => Ok(()),
        }
    }

    /// The arguments have been checked.
    pub(crate) fn launch<'a>(
        &self,
        arguments: impl ExactSizeIterator<Item = impl Into<Argument<'a>>>,
        options: &RunOptions,
        handler: Option<&mut Handler<'_>>,
    ) -> Result<Vec<Array>> {
        let Shared { parameters, results, is_random, .. } = &*self.0;
        let arguments = arguments.map(Into::into);
        if !is_random {
            return self.dispatch([parameters, results], arguments, options, handler);
        }
        let Array { ty, buffer } = Array::new(&[random::UNSEEDED_WORDS], &random::fresh_state(&[]))?;
        let [parameters, results] = [parameters, results].map(|types| [types, slice::from_ref(&ty)].concat());
        let arguments = Vec::from_iter(arguments.chain([Cow::<Buffer>::Owned(buffer).into()]));
        let mut outputs = self.dispatch([&parameters, &results], arguments.into_iter(), options, handler)?;
        outputs.pop();
        Ok(outputs)
    }

    /// The types are those that the code takes and returns.
    fn dispatch<'a>(
        &self,
        [parameters, results]: [&[Type]; 2],
        arguments: impl ExactSizeIterator<Item = Argument<'a>>,
        options: &RunOptions,
        handler: Option<&mut Handler<'_>>,
    ) -> Result<Vec<Array>> {
        let Shared { client, compiled, .. } = &*self.0;
        let host = Host { registry: &client.registry, options, handler };
        match compiled {
            Compiled::Native(native) => native.run(arguments, results, &client.pool, host),
            Compiled::Interpreted(interpreted) => {
                as_compiler(|| interpreted.run(parameters, arguments, host))
            }
            Compiled::Foreign(foreign) => {
                host.check_cancel().and_then(|()| foreign.run_from_host(parameters, arguments))
            }
        }
    }
}

impl fmt::Debug for Executable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Executable({:?} -> {:?})", self.0.parameters, self.0.results)
    }
}

fn check_donations(donations: &[(usize, usize)], parameters: &[Type], results: &[Type]) -> Result<()> {
    let (mut given, mut taken) = (vec![false; parameters.len()], vec![false; results.len()]);
    for &(parameter, result) in donations {
        let cause = match (parameters.get(parameter), results.get(result)) {
            (None, _) => "there is no such parameter".into(),
            (_, None) => "there is no such result".into(),
            (Some(from), Some(to)) if from.0.bytes() != to.0.bytes() => {
                format!("a {from} and a {to} differ in size")
            }
            _ if given[parameter] || taken[result] => "one of them is already in a donation".into(),
            _ => {
                (given[parameter], taken[result]) = (true, true);
                continue;
            }
        };
        return Err(Error::invalid_argument(format!(
            "cannot donate parameter {parameter} to result {result}: {cause}"
        )));
    }
    Ok(())
}
