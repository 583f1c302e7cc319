//! A computation that is ready to run.

use std::sync::Arc;

use rustc_hash::FxHashSet;
use wootz_artifact::Artifact;
use wootz_ir::{Computation, ErrorKind, Failure, Literal, TensorType, random};
use wootz_runtime::{GivenBuffer, as_compiler};

use crate::interpreted::Interpreted;
use crate::{Array, Connections, Native, Result};

/// The types that a computation takes and gives.
#[derive(Clone, Debug)]
pub struct Signature {
    pub parameters: Vec<Arc<TensorType>>,
    pub results: Vec<Arc<TensorType>>,
}

impl Signature {
    /// Equal types are made one, so that a result which comes back as an argument is checked by address.
    pub fn new(parameters: &[TensorType], results: &[TensorType]) -> Self {
        let mut known = FxHashSet::<Arc<TensorType>>::default();
        let mut share = |ty: &TensorType| {
            let shared = known.get(ty).cloned().unwrap_or_else(|| ty.clone().into());
            known.insert(shared.clone());
            shared
        };
        let [parameters, results] = [parameters, results].map(|types| types.iter().map(&mut share).collect());
        Self { parameters, results }
    }

    pub fn of(computation: &Computation) -> Self {
        Self::new(&computation.types(computation.parameters()), &computation.types(computation.results()))
    }

    pub fn check<'a>(&self, arguments: impl ExactSizeIterator<Item = &'a Arc<TensorType>>) -> Result<()> {
        let (expected, found) = (self.parameters.len(), arguments.len());
        if expected != found {
            let plural = if expected == 1 { "" } else { "s" };
            let message = format!("expected {expected} argument{plural}, but found {found}");
            return Err(Failure::invalid_argument(message));
        }
        match arguments.zip(&self.parameters).enumerate().find(|(_, (found, expected))| found != expected) {
            Some((index, (found, expected))) => Err(Failure::invalid_argument(format!(
                "argument {index} should be a {expected}, but is a {found}"
            ))),
            None => Ok(()),
        }
    }
}

/// Any number of threads may run it at once. Its code is unmapped when it is dropped.
pub struct Executable {
    signature: Signature,
    /// Whether the code takes a random state after the parameters, and returns one after the results.
    is_random: bool,
    engine: Backing,
}

enum Backing {
    Native(Box<Native>),
    Interpreter(Interpreted),
}

impl Executable {
    pub fn load(artifact: &Artifact) -> Result<Self> {
        let manifest = artifact.manifest();
        Ok(Self {
            signature: Signature::new(&manifest.parameters, &manifest.results),
            is_random: manifest.is_random,
            engine: Backing::Native(Box::new(Native::load(artifact)?)),
        })
    }

    pub fn interpreted(computation: &Computation) -> Result<Self> {
        let stateful = as_compiler(|| random::with_state(computation));
        let stateful = stateful.map_err(|error| error.of_kind(ErrorKind::Unsupported))?;
        Ok(Self {
            signature: Signature::of(computation),
            is_random: stateful.is_some(),
            engine: Backing::Interpreter(Interpreted(stateful.unwrap_or_else(|| computation.clone()))),
        })
    }

    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    pub fn native(&self) -> Option<&Native> {
        match &self.engine {
            Backing::Native(native) => Some(native),
            Backing::Interpreter(_) => None,
        }
    }

    /// A donated argument is overwritten if this is its last clone.
    pub fn run(&self, arguments: Vec<Array>, connections: Connections<'_>) -> Result<Vec<Array>> {
        self.signature.check(arguments.iter().map(|array| &array.ty))?;
        self.run_buffers(arguments.into_iter().map(|array| GivenBuffer::Owned(array.buffer)), connections)
    }

    pub fn run_literals(&self, arguments: &[Literal], connections: Connections<'_>) -> Result<Vec<Literal>> {
        let arguments = arguments.iter().map(Array::from_literal).collect::<Result<_>>()?;
        self.run(arguments, connections)?.iter().map(Array::to_literal).collect()
    }

    /// For a caller that has [checked](Signature::check) the types.
    pub fn run_buffers<'a>(
        &self,
        arguments: impl ExactSizeIterator<Item = GivenBuffer<'a>>,
        connections: Connections<'_>,
    ) -> Result<Vec<Array>> {
        let results = &self.signature.results;
        if !self.is_random {
            return self.dispatch(arguments, results, connections);
        }
        let Array { ty, buffer } = Array::random_state(&[])?;
        let arguments = Vec::from_iter(arguments.chain([GivenBuffer::Owned(buffer)]));
        let mut results =
            self.dispatch(arguments.into_iter(), &[results, &[ty][..]].concat(), connections)?;
        results.pop();
        Ok(results)
    }

    /// The arguments and the results are all that the code takes and returns.
    fn dispatch<'a>(
        &self,
        arguments: impl ExactSizeIterator<Item = GivenBuffer<'a>>,
        results: &[Arc<TensorType>],
        connections: Connections<'_>,
    ) -> Result<Vec<Array>> {
        match &self.engine {
            Backing::Native(native) => native.run(arguments, results, connections),
            Backing::Interpreter(interpreted) => as_compiler(|| interpreted.run(arguments, connections)),
        }
    }
}
