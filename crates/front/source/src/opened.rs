//! A source, with what its user has added to its declaration.

use std::sync::Arc;

use wootz_ir::{self as ir, Computation, Literal};

use crate::{Argument, Declaration, Error, ErrorKind, Kind, Parameter, Result, Source, Specialized};

/// A function that has been read.
#[derive(Clone)]
pub struct Opened {
    pub source: Arc<dyn Source>,
    /// It may say more than the source's own: types, names, and values to freeze.
    pub declaration: Declaration,
    pub is_saved_model: bool,
}

impl Opened {
    pub fn new(source: Arc<dyn Source>) -> Self {
        Self { declaration: source.declaration().clone(), source, is_saved_model: false }
    }

    pub fn of(computation: &Computation) -> Self {
        let declare = |(position, ty): (usize, ir::TensorType)| Parameter {
            element: Some(ty.element),
            dims: Some(ty.dims.into_iter().map(Some).collect()),
            ..Parameter::new(format!("arr_{position}"), Kind::Parameter)
        };
        let parameters =
            computation.types(computation.parameters()).into_iter().enumerate().map(declare).collect();
        let declaration =
            Declaration { name: computation.name().into(), parameters, ..Declaration::default() };
        Self::new(Arc::new(Fixed { computation: computation.clone(), declaration }))
    }

    /// Builds a value in for the input or the variable of this name.
    pub fn freeze(&mut self, name: &str, value: Literal) -> Result<()> {
        let Some(parameter) = find(&mut self.declaration, name) else {
            return Err(Error::new(
                ErrorKind::InvalidArgument,
                format!("the model has no input or variable `{name}` to freeze"),
            ));
        };
        if !parameter.accepts(value.ty()) {
            let (expected, found) = (parameter.declared_type(), value.ty());
            return Err(Error::new(
                ErrorKind::InvalidArgument,
                format!("`{name}` is a {expected}, so it cannot be frozen as a {found}"),
            ));
        }
        parameter.initial = Some(value);
        Ok(())
    }
}

/// By its own name, or by what `wootz run` calls it: `arr_N` for an input, and `var.NAME` for a variable.
fn find<'p>(declaration: &'p mut Declaration, name: &str) -> Option<&'p mut Parameter> {
    let Declaration { parameters, needs_names, .. } = declaration;
    let is_variable = |parameter: &Parameter| parameter.kind == Kind::Resource;
    let by_name = parameters.iter().position(|parameter| {
        parameter.name == name || is_variable(parameter) && name.strip_prefix("var.") == Some(&parameter.name)
    });
    let mut inputs = (0..parameters.len()).filter(|&at| {
        !*needs_names
            && !is_variable(&parameters[at])
            && parameters[at].element != Some(ir::ElementType::Token)
    });
    let position = by_name.or_else(|| inputs.nth(name.strip_prefix("arr_")?.parse().ok()?))?;
    parameters.get_mut(position)
}

/// A computation, whose shapes are settled already.
struct Fixed {
    computation: Computation,
    declaration: Declaration,
}

impl Source for Fixed {
    fn declaration(&self) -> &Declaration {
        &self.declaration
    }

    fn specialize(&self, _: &[Argument]) -> Result<Specialized> {
        Specialized::new(self.computation.clone(), Vec::new())
    }
}
