//! What Wootz's own doors need of exporting. None of it is stable.

use std::path::Path;

use wootz_export::Files;
use wootz_runtime::as_compiler;
use wootz_source::{Library as _, Parameter};

use super::model::Model;
pub use super::model::Opened;
use crate::{Array, Computation, ElementType, Error, ErrorKind, Export, Result};

pub fn export(name: &str, model: Opened) -> Export {
    Export::new(name, Model::Open(model))
}

/// The nodes that the fetches of a tfcompile config name.
pub fn fetch_nodes(config: &Path) -> Result<Vec<String>> {
    wootz_tensorflow::fetch_nodes(config).map_err(Error::from_source)
}

/// What a framework knows of a parameter, beyond what its program says.
pub struct Described {
    pub name: String,
    pub element: Option<ElementType>,
    pub shape: Option<Vec<Option<usize>>>,
    /// To build in.
    pub value: Option<Array>,
}

/// `program` is StableHLO, or a FunctionDefLibrary that has `function`. Neither list counts tokens.
pub fn export_traced(
    name: &str,
    program: &[u8],
    function: Option<&str>,
    inputs: &[Described],
    outputs: &[String],
) -> Result<Export> {
    let source = as_compiler(|| match function {
        Some(function) => wootz_tensorflow::Library::parse(name, program)
            .and_then(|library| library.function(function))
            .map_err(Error::from_source),
        None => crate::function::stablehlo::source(name, program, None),
    })?;
    let mut model = Opened::new(source);
    let declaration = &mut model.declaration;
    let is_array = |parameter: &&mut Parameter| parameter.element != Some(wootz_ir::ElementType::Token);
    let parameters: Vec<_> = declaration.parameters.iter_mut().filter(is_array).collect();
    if parameters.len() != inputs.len() {
        let (found, expected) = (parameters.len(), inputs.len());
        let message = format!("the traced program takes {found} arrays, but its function takes {expected}");
        return Err(Error::new(ErrorKind::Unsupported, message));
    }
    for (parameter, Described { name, element, shape, value }) in parameters.into_iter().zip(inputs) {
        parameter.name.clone_from(name);
        parameter.element = element.map(ElementType::to_ir).or(parameter.element);
        parameter.dims = shape.clone().or(parameter.dims.take());
        parameter.initial = value.as_ref().map(Array::to_literal).transpose()?;
    }
    // Results that are tokens come first.
    let tokens = declaration.outputs.len().saturating_sub(outputs.len());
    declaration.outputs = [&vec![String::new(); tokens], outputs].concat();
    Ok(export(name, model))
}

/// The files that tfcompile writes.
pub struct TfcompileFiles<'a> {
    pub header: &'a Path,
    pub object: &'a Path,
    /// Those that build rules go on to link, though the first has everything.
    pub other_objects: Vec<&'a Path>,
    /// For the program as StableHLO.
    pub module: Option<&'a Path>,
}

/// `features` is LLVM's list, such as `+avx2,+fma`.
pub fn tfcompile(export: Export, features: &str, paths: &TfcompileFiles) -> Result<()> {
    let export = Export { features: features.into(), ..export };
    let (library, mut files) = (export.library(export.processor()?)?, Files::default());
    files.add(paths.header, &[library.header()])?;
    for path in &paths.other_objects {
        files.add(path, &[library.empty_object()?])?;
    }
    files.add(paths.object, &[library.object()])?;
    if let Some(path) = paths.module {
        files.add(path, &[Computation(export.program()?.1.computation).to_string()])?;
    }
    Ok(files.commit()?)
}
