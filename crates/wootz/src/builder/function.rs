//! Writing a function with constants and resources in Rust.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use wootz_ir as ir;
use wootz_source::{self as source, Kind, Source, Specialized};

use super::{Builder, Scope, Tensor};
use crate::{Client, Error, ErrorKind, Function, FunctionOptions, Result};

/// The names of a function, its parameters and its outputs; see [`Function::build`].
#[derive(Clone, Debug)]
#[must_use]
pub struct Declaration(source::Declaration);

impl Declaration {
    /// A function with no parameters yet.
    pub fn new(name: &str) -> Self {
        Self(source::Declaration { name: name.into(), ..source::Declaration::default() })
    }

    /// Adds a parameter that takes an array of any type. It becomes a constant once the body asks for a
    /// [value](Scope::value_of) that depends on it.
    pub fn array(self, name: &str) -> Self {
        self.with(name, Kind::Parameter)
    }

    /// Adds a parameter that takes a variable, a TensorArray or a stack.
    pub fn resource(self, name: &str) -> Self {
        self.with(name, Kind::Resource)
    }

    /// Names the next output. Either all are named, or none.
    pub fn output(mut self, name: &str) -> Self {
        self.0.outputs.push(name.into());
        self
    }

    fn with(mut self, name: &str, kind: Kind) -> Self {
        self.0.parameters.push(source::Parameter::new(name, kind));
        self
    }
}

impl Function {
    /// A function whose `body` builds the computation for each new signature, and returns the outputs.
    pub fn build(
        client: &Client,
        declaration: Declaration,
        options: &FunctionOptions,
        body: impl for<'b> Fn(&'b Builder, &Scope<'b>) -> Result<Vec<Tensor<'b>>> + Send + Sync + 'static,
    ) -> Result<Self> {
        let Declaration(declaration) = declaration;
        let parameters =
            Vec::from_iter(declaration.parameters.iter().map(|parameter| parameter.name.clone()));
        for mut names in [parameters, declaration.outputs.clone()] {
            names.sort_unstable();
            if let Some(pair) = names.windows(2).find(|pair| pair[0] == pair[1]) {
                let message = format!("`{}` declares `{}` twice", declaration.name, pair[0]);
                return Err(Error::new(ErrorKind::InvalidProgram, message));
            }
        }
        let constants = declaration.parameters.iter().map(|_| AtomicBool::new(false)).collect();
        Ok(Self::from_source(client, Arc::new(BuiltSource { declaration, constants, body }), options))
    }
}

struct BuiltSource<F> {
    declaration: source::Declaration,
    /// Whether each parameter has been found to be a constant.
    constants: Vec<AtomicBool>,
    body: F,
}

impl<F> Source for BuiltSource<F>
where
    F: for<'b> Fn(&'b Builder, &Scope<'b>) -> Result<Vec<Tensor<'b>>> + Send + Sync,
{
    fn declaration(&self) -> &source::Declaration {
        &self.declaration
    }

    fn kind(&self, position: usize) -> Kind {
        let is_constant = self.constants[position].load(Ordering::Relaxed);
        if is_constant { Kind::Constant } else { self.declaration.parameters[position].kind }
    }

    fn specialize(&self, arguments: &[source::Argument]) -> source::Result<Specialized> {
        let invalid = |message: String| source::Error::new(source::ErrorKind::InvalidProgram, message);
        let source::Declaration { name, outputs: names, .. } = &self.declaration;
        let builder = Builder(ir::Builder::new(name));
        let scope = Scope::new(&builder, &self.declaration.parameters, &self.constants, arguments);
        let declared = builder.0.so_far().parameters().len();
        let outputs = (self.body)(&builder, &scope);
        // A step that was at fault leaves a stand-in, which may be what the body then stumbled on.
        builder.0.status()?;
        let outputs = outputs.map_err(Error::into_source)?;
        if builder.0.so_far().parameters().len() != declared {
            return Err(invalid(format!("the body of `{name}` adds a parameter to those that it declares")));
        }
        if !names.is_empty() && names.len() != outputs.len() {
            return Err(invalid(format!(
                "`{name}` names {} outputs, but gives {}",
                names.len(),
                outputs.len()
            )));
        }
        outputs.iter().try_for_each(|&output| scope.check_own(output)).map_err(Error::into_source)?;
        let (updates, states) = scope.into_updates();
        let results = Vec::from_iter(outputs.iter().map(|output| output.0.value()).chain(states));
        Specialized::new(builder.0.finish(&results)?, updates)
    }
}
