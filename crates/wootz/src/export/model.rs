//! Where the function to export comes from.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use wootz_ir as ir;
use wootz_source::{Argument, Declaration, Kind, Parameter, Source, Specialized};

use crate::{Array, Computation, Error, LoadOptions, Result};

#[derive(Clone)]
pub(super) enum Model {
    File(PathBuf),
    Open(Opened),
}

/// A function that has been read.
#[derive(Clone)]
pub struct Opened {
    pub(super) source: Arc<dyn Source>,
    /// It may say more than the source's own: types, names, and values to freeze.
    pub declaration: Declaration,
    pub(super) is_saved_model: bool,
}

impl Model {
    pub fn path(&self) -> Option<&Path> {
        if let Self::File(path) = self { Some(path) } else { None }
    }

    pub fn open(&self, load: &LoadOptions) -> Result<Opened> {
        match self {
            Self::File(path) => Opened::read(path, load),
            Self::Open(opened) => Ok(opened.clone()),
        }
    }
}

impl Opened {
    /// The function that `load` chooses in a file or a folder.
    pub fn read(path: &Path, load: &LoadOptions) -> Result<Self> {
        let model = crate::model::Model::read(path, load)?;
        Ok(Self { is_saved_model: model.is_saved_model(), ..Self::new(model.open()?) })
    }

    pub(super) fn new(source: Arc<dyn Source>) -> Self {
        Self { declaration: source.declaration().clone(), source, is_saved_model: false }
    }

    pub(super) fn of(Computation(computation): &Computation) -> Self {
        let declare = |(position, ty): (usize, ir::TensorType)| Parameter {
            element: Some(ty.element),
            dims: Some(ty.dims.into_iter().map(Some).collect()),
            ..Parameter::new(format!("arr_{position}"), Kind::Parameter)
        };
        let parameters =
            computation.types(computation.parameters()).into_iter().enumerate().map(declare).collect();
        let declaration =
            Declaration { name: computation.name().into(), parameters, ..Declaration::default() };
        Self::new(Arc::new(Settled(computation.clone(), declaration)))
    }

    pub(super) fn freeze(&mut self, name: &str, value: &Array) -> Result<()> {
        let Some(parameter) = find(&mut self.declaration, name) else {
            return Err(Error::invalid_argument(format!(
                "the model has no input or variable `{name}` to freeze"
            )));
        };
        let value = value.to_literal()?;
        if !parameter.accepts(value.ty()) {
            let (expected, found) = (parameter.declared_type(), value.ty());
            return Err(Error::invalid_argument(format!(
                "`{name}` is a {expected}, so it cannot be frozen as a {found}"
            )));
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
struct Settled(ir::Computation, Declaration);

impl Source for Settled {
    fn declaration(&self) -> &Declaration {
        &self.1
    }

    fn specialize(&self, _: &[Argument]) -> wootz_source::Result<Specialized> {
        Specialized::new(self.0.clone(), Vec::new())
    }
}
