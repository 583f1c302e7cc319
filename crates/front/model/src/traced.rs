//! A function that a framework has traced, with what the framework knows of its parameters.

use wootz_ir::{ElementType, Failure, Literal};
use wootz_source::{Library as _, Opened, Parameter};

use crate::{Result, stablehlo_source};

/// What a framework knows of a parameter, beyond what its program says.
pub struct Described {
    pub name: String,
    pub element: Option<ElementType>,
    pub shape: Option<Vec<Option<usize>>>,
    /// To build in.
    pub value: Option<Literal>,
}

/// `program` is StableHLO, or a FunctionDefLibrary that has `function`. Neither list counts tokens.
pub fn traced(
    name: &str,
    program: &[u8],
    function: Option<&str>,
    inputs: Vec<Described>,
    outputs: &[String],
) -> Result<Opened> {
    let mut opened = Opened::new(match function {
        Some(function) => wootz_tensorflow::Library::parse(name, program)?.function(function)?,
        None => stablehlo_source(name, program, None)?,
    });
    let declaration = &mut opened.declaration;
    let is_array = |parameter: &&mut Parameter| parameter.element != Some(ElementType::Token);
    let parameters: Vec<_> = declaration.parameters.iter_mut().filter(is_array).collect();
    if parameters.len() != inputs.len() {
        let (found, expected) = (parameters.len(), inputs.len());
        let message = format!("the traced program takes {found} arrays, but its function takes {expected}");
        return Err(Failure::unsupported(message));
    }
    for (parameter, Described { name, element, shape, value }) in parameters.into_iter().zip(inputs) {
        parameter.name = name;
        parameter.element = element.or(parameter.element);
        parameter.dims = shape.or(parameter.dims.take());
        parameter.initial = value;
    }
    // Results that are tokens come first.
    let tokens = declaration.outputs.len().saturating_sub(outputs.len());
    declaration.outputs = [&vec![String::new(); tokens], outputs].concat();
    Ok(opened)
}
