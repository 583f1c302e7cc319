//! Programs, before they are compiled.

use std::path::Path;
use std::{fmt, fs};

use wootz_ir as ir;
use wootz_runtime::as_compiler;

use crate::{Builder, Error, ErrorKind, Result, Tensor, Type};

/// A valid program with static shapes. It prints as StableHLO, and clones share it.
#[derive(Clone, Debug)]
pub struct Computation(pub(crate) ir::Computation);

impl Computation {
    /// Reads a file of StableHLO or HLO, as [`parse`](Self::parse) does.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let name = path.as_ref().to_string_lossy();
        let unreadable = |error| Error::new(ErrorKind::Io, format!("cannot read {name}: {error}"));
        Self::parse(&name, fs::read(&path).map_err(unreadable)?)
    }

    /// Reads the function `main` of a StableHLO program, or else its only public one; or the entry of a
    /// module in XLA's HLO text. Errors and profiles give `name` as the file.
    pub fn parse(name: &str, program: impl AsRef<[u8]>) -> Result<Self> {
        let read = || {
            let source = wootz_stablehlo::parse(name, program.as_ref())?;
            source.specialize(source.entry()?, &[])
        };
        as_compiler(read).map(Self).map_err(|error| Error::from_source(error.into()))
    }

    /// Builds a computation from a closure that declares its parameters and returns its results.
    pub fn build(body: impl for<'b> FnOnce(&'b Builder) -> Vec<Tensor<'b>>) -> Result<Self> {
        as_compiler(|| Builder::function("main", body))
            .map(Self)
            .map_err(|error| Error::from_ir(ErrorKind::InvalidProgram, error))
    }

    /// The types of the parameters. Tuples are flattened.
    pub fn parameter_types(&self) -> Vec<Type> {
        self.0.types(self.0.parameters()).into_iter().map(Type::from_ir).collect()
    }

    /// The types of the results. Tuples are flattened.
    pub fn result_types(&self) -> Vec<Type> {
        self.0.types(self.0.results()).into_iter().map(Type::from_ir).collect()
    }
}

impl fmt::Display for Computation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&as_compiler(|| wootz_stablehlo::print(&self.0)))
    }
}
