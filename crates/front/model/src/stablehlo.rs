//! A StableHLO program as the source of a function.

use std::sync::Arc;

use wootz_ir::bounded::Unbounded;
use wootz_source::{Argument, Declaration, Kind, Parameter, Source, Specialized};

use crate::Result;

struct StableHloSource {
    program: wootz_stablehlo::Program,
    declaration: Declaration,
}

/// The function `entry`, or else the program's own choice. What has no name is `arr_N`, by its position.
pub fn stablehlo_source(name: &str, bytes: &[u8], entry: Option<&str>) -> Result<Arc<dyn Source>> {
    let program = wootz_stablehlo::parse(name, bytes).map_err(wootz_source::Error::from)?;
    let entry = entry.map_or_else(|| program.entry(), Ok).map_err(wootz_source::Error::from)?;
    let signature = program.signature(entry).map_err(wootz_source::Error::from)?;
    let named = |position: usize, name: Option<String>| name.unwrap_or_else(|| format!("arr_{position}"));
    let parameters = signature.parameters.into_iter().enumerate().map(|(position, parameter)| Parameter {
        element: Some(parameter.element),
        dims: parameter.dims,
        donation: parameter.donation,
        ..Parameter::new(named(position, parameter.name), Kind::Parameter)
    });
    let outputs = signature.results.into_iter().enumerate().map(|(position, name)| named(position, name));
    let declaration = Declaration {
        name: entry.into(),
        parameters: parameters.collect(),
        outputs: outputs.collect(),
        needs_names: false,
    };
    Ok(Arc::new(StableHloSource { program, declaration }))
}

impl Source for StableHloSource {
    fn declaration(&self) -> &Declaration {
        &self.declaration
    }

    fn specialize(&self, arguments: &[Argument]) -> wootz_source::Result<Specialized> {
        let types = arguments.iter().flat_map(Argument::types);
        let arguments = Vec::from_iter(types.map(wootz_stablehlo::Binding::Parameter));
        let Unbounded { computation, lengths } =
            self.program.specialize_with_lengths(&self.declaration.name, &arguments)?;
        Ok(Specialized { lengths, ..Specialized::new(computation, Vec::new())? })
    }
}
