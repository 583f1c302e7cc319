//! Function libraries.

use std::path::Path;
use std::sync::Arc;

use wootz_source::{Declaration, Kind, Parameter, Source};

use crate::functions::{self, Function, Functions};
use crate::program::{FunctionDetails, GraphFunction};
use crate::proto::{self, ArgDef, FunctionDef, FunctionDefLibrary};
use crate::types::{self, PartialShape};
use crate::{Result, attr};

/// A `FunctionDefLibrary`.
pub struct Library {
    name: String,
    functions: Arc<Functions>,
}

impl Library {
    /// Reads the binary format. Errors call the library `name`.
    pub fn parse(name: &str, bytes: &[u8]) -> wootz_source::Result<Self> {
        Ok(Self::new(name, proto::decode(bytes).map_err(|error| error.about(name))?)?)
    }

    /// Reads a file in the binary or the text format.
    pub fn read(path: &Path) -> wootz_source::Result<Self> {
        Ok(Self::new(&path.to_string_lossy(), proto::read(path)?)?)
    }

    fn new(name: &str, library: FunctionDefLibrary) -> Result<Self> {
        Ok(Self {
            name: name.into(),
            functions: Functions::new(library).map_err(|error| error.about(name))?.into(),
        })
    }

    fn find(&self, name: &str) -> Result<&Function> {
        self.functions.find(name).ok_or_else(|| {
            invalid_argument!(
                "{} has no function `{name}`; it has {}",
                self.name,
                crate::listed(&self.functions.names())
            )
        })
    }

    /// The functions that no other names, in alphabetical order.
    pub fn roots(&self) -> Vec<String> {
        self.functions.roots()
    }

    /// A function, by default the only root, even if it needs ops that are not supported.
    pub fn program(&self, name: Option<&str>) -> wootz_source::Result<GraphFunction> {
        let roots = if name.is_none() { self.roots() } else { Vec::new() };
        let name = match (name, &roots[..]) {
            (Some(name), _) => name,
            (None, [only]) => only,
            _ => {
                return Err(invalid_argument!(
                    "name a function of {}: it has {}",
                    self.name,
                    crate::listed(&roots)
                )
                .into());
            }
        };
        let function = self.find(name)?;
        let (signature, attrs) = (&function.definition.signature, function.attrs(&[]));
        let body = self.functions.instance(name, &[])?;
        let (mut declaration, mut details) =
            (Declaration { name: name.into(), ..Declaration::default() }, FunctionDetails::default());
        for (position, (argument, span)) in
            signature.input_arg.iter().zip(functions::spans(&signature.input_arg, &attrs)?).enumerate()
        {
            for index in 0..span.len() {
                let is_open = !argument.type_attr.is_empty();
                details.open_types.extend(is_open.then(|| (argument.type_attr.clone(), span.start + index)));
                let ty = functions::argument_type(argument, index, &attrs).filter(|_| !is_open);
                let parameter =
                    parameter(&function.definition, position, item_name(argument, index, span.len()), ty);
                let about = |error: crate::Error| {
                    error.about(format_args!("the argument `{}` of `{name}`", argument.name))
                };
                declaration.parameters.push(parameter.map_err(about)?);
            }
        }
        for (argument, span) in
            signature.output_arg.iter().zip(functions::spans(&signature.output_arg, &attrs)?)
        {
            declaration.outputs.extend((0..span.len()).map(|index| item_name(argument, index, span.len())));
        }
        Ok(GraphFunction::new(self.functions.clone(), body, declaration, details)?)
    }
}

fn item_name(argument: &ArgDef, index: usize, count: usize) -> String {
    if count == 1 { argument.name.clone() } else { format!("{}_{index}", argument.name) }
}

fn parameter(
    function: &FunctionDef,
    position: usize,
    name: String,
    ty: Option<proto::DataType>,
) -> Result<Parameter> {
    if ty == Some(types::RESOURCE) {
        return Ok(Parameter::new(name, Kind::Resource));
    }
    let attrs = function.arg_attr.iter().rfind(|entry| entry.key as usize == position);
    let shapes =
        attrs.and_then(|entry| attr::get::<Vec<PartialShape>>(&entry.value.attr, "_output_shapes").ok());
    Ok(Parameter {
        element: ty.map(types::element_type).transpose()?,
        dims: shapes.and_then(|shapes| shapes.into_iter().next()?.0),
        ..Parameter::new(name, Kind::Parameter)
    })
}

impl wootz_source::Library for Library {
    fn names(&self) -> Vec<String> {
        self.functions.names()
    }

    fn mark(&self, name: &str) -> wootz_source::Result<Option<bool>> {
        let attrs = &self.find(name)?.definition.attr;
        let mut mark = None;
        for key in
            ["_XlaMustCompile", "_XlaCompile"].into_iter().filter(|key| attr::find(attrs, key).is_some())
        {
            mark = mark.max(Some(
                attr::get(attrs, key).map_err(|error| error.about(format_args!("function `{name}`")))?,
            ));
        }
        Ok(mark)
    }

    fn function(&self, name: &str) -> wootz_source::Result<Arc<dyn Source>> {
        Ok(Arc::new(self.program(Some(name))?.supported()?))
    }
}
