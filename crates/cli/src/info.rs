//! `wootz info`.

use std::io::Write;

use anyhow::Result;
use clap::Args;
use wootz_model::{ListedFunction, Model};
use wootz_source::{Argument, Kind, Parameter, Resource, Source, Specialized};

use crate::inputs::variable_name;
use crate::model::ModelFile;

#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    model: ModelFile,
}

pub fn info(options: &Options, out: &mut dyn Write) -> Result<()> {
    let selection = options.model.selection()?;
    let model = Model::read(&options.model.path, &selection)?;
    let entries = model.entries()?;
    writeln!(out, "{} is {}", options.model.path.display(), model.format())?;
    for (heading, entry) in entries {
        writeln!(out, "\n{heading}")?;
        match entry {
            Ok(entry) => describe(&entry, out)?,
            Err(error) => writeln!(out, "  cannot be read: {error}")?,
        }
    }
    Ok(())
}

fn describe(
    ListedFunction { source, output_types, unsupported }: &ListedFunction,
    out: &mut dyn Write,
) -> Result<()> {
    let declaration = source.declaration();
    let types = unsupported.is_empty().then(|| inferred_types(&**source)).flatten();
    let (mut inputs, mut variables) = (Vec::new(), Vec::new());
    for (position, parameter) in declaration.parameters.iter().enumerate() {
        let (name, ty) = (&parameter.name, parameter.declared_type());
        match (source.kind(position), &parameter.initial) {
            (Kind::Parameter, _) => inputs.push(format!("{name}: {ty}")),
            (Kind::Constant, _) => inputs.push(format!("{name}: {ty}, a compile-time constant")),
            (Kind::Resource, Some(value)) => {
                variables.push(format!("{}: {}", variable_name(name), value.ty()))
            }
            (Kind::Resource, None) => {
                variables.push(format!("{}: {ty}, with no value of its own", variable_name(name)))
            }
        }
    }
    let outputs = declaration.outputs.iter().enumerate().map(|(position, name)| match &types {
        Some(Ok(types)) => format!("{name}: {}", types[position]),
        _ => output_types.get(position).map_or_else(|| name.clone(), |ty| format!("{name}: {ty}")),
    });
    let refusal = types
        .iter()
        .filter_map(|types| types.as_ref().err())
        .flat_map(|error| error.lines().map(String::from));
    let sections = [
        (if declaration.needs_names { "inputs, by name only" } else { "inputs" }, inputs),
        ("outputs", outputs.collect()),
        ("variables", variables),
        ("unsupported ops", unsupported.clone()),
        ("cannot be compiled", refusal.collect()),
    ];
    for (heading, lines) in sections.iter().filter(|(_, lines)| !lines.is_empty()) {
        writeln!(out, "  {heading}")?;
        lines.iter().try_for_each(|line| writeln!(out, "    {line}"))?;
    }
    Ok(())
}

/// The types of the outputs. Absent unless the model says all that a call would.
fn inferred_types(source: &dyn Source) -> Option<Result<Vec<String>, String>> {
    let argument = |parameter: &Parameter| {
        let ty =
            parameter.initial.as_ref().map(|value| value.ty().clone()).or_else(|| parameter.static_type())?;
        match parameter.kind {
            Kind::Constant => None,
            Kind::Parameter => Some(Argument::Parameter(ty)),
            Kind::Resource => Some(Argument::Resource(Resource::variable(Some(ty)))),
        }
    };
    let parameters = &source.declaration().parameters;
    match source.specialize(&parameters.iter().map(argument).collect::<Option<Vec<_>>>()?) {
        Ok(specialized) => Some(Ok(result_types(&specialized))),
        Err(_) if (0..parameters.len()).any(|position| source.kind(position) == Kind::Constant) => None,
        Err(error) => Some(Err(error.to_string())),
    }
}

/// A bounded axis is written `<=BOUND`.
fn result_types(Specialized { computation, lengths, .. }: &Specialized) -> Vec<String> {
    let describe = |(result, ty): (usize, wootz_ir::TensorType)| {
        let size =
            |(axis, size)| format!("{}{size}x", if lengths.contains(&(result, axis)) { "<=" } else { "" });
        match ty.rank() {
            0 => ty.to_string(),
            _ => format!("tensor<{}{}>", String::from_iter(ty.dims.iter().enumerate().map(size)), ty.element),
        }
    };
    computation.types(computation.results()).into_iter().enumerate().map(describe).collect()
}
