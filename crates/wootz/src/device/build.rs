//! Compiles a function with a plugin, ahead of time.

use wootz_ir::{Builder, Computation, Literal, Prebuilt, random};
use wootz_model::prebuilt::{Assigned, PrebuiltFunction, Settled};
use wootz_pjrt::client::{self as pjrt, DeviceName};
use wootz_source::{Argument, Declaration, Kind, Opened, Parameter, Resource, Source, Specialized};

use super::foreign::PortableText;
use super::{Device, failure};
use crate::{CompileOptions, Error, ErrorKind, Result};

/// The file for a function on the device `name`, or on one of `topology` if that is given.
///
/// In the declaration, a parameter's `initial` value may be an example too. That settles an
/// input's type, a constant's value, or a variable's type and first value.
pub fn build_for_device(
    Opened { source, declaration, .. }: &Opened,
    name: &str,
    topology: Option<&str>,
    fast_math: bool,
) -> Result<Vec<u8>> {
    let parsed =
        DeviceName::parse(name)?.ok_or_else(|| Error::invalid_argument("`cpu` is not a plugin's device"))?;
    let (parameters, specialized) = settle(&**source, declaration)?;
    let seeded_ops = specialized.random_state().as_ref().map(random::seeded_ops);
    let Specialized { computation, updates, is_random, .. } = specialized;

    // The position of each argument's operand, if it has one.
    let mut positions = 0..;
    let operand = |settled: &Settled| settled.argument.types().first().and_then(|_| positions.next());
    let operands = Vec::from_iter(parameters.iter().map(operand));
    let (inputs, results) = (computation.parameters(), computation.results());
    let outputs = results.len() - updates.len() - usize::from(is_random);
    let (mut kept, mut assignments, mut donations) = (Vec::from_iter(0..outputs), Vec::new(), Vec::new());
    for (result, update) in (outputs..).zip(&updates) {
        let operand = operands[update.argument];
        if operand.is_none_or(|operand| inputs[operand] != results[result]) {
            donations.extend(operand.map(|operand| (operand, kept.len())));
            assignments
                .push(Assigned { parameter: update.argument, ty: computation.ty(results[result]).clone() });
            kept.push(result);
        }
    }
    kept.extend(is_random.then(|| results.len() - 1));
    let trimmed =
        with_results(&computation, &kept).map_err(|error| Error::from_ir(ErrorKind::Internal, error))?;

    let plugin = parsed.load()?;
    let options = CompileOptions { donations, fast_math, ..CompileOptions::new() };
    let PortableText { text, checks, donations } = PortableText::new(plugin, &trimmed, &options)?;
    let (target, code) = match topology {
        Some(topology) => {
            (format!("the topology `{topology}`"), pjrt::compile_for_topology(plugin, topology, &text))
        }
        None => {
            let device = Device::open(name)?;
            let handle = &device.plugged().expect("the name is a plugin's").handle;
            let compiled = pjrt::Executable::compile(handle, &text).and_then(|compiled| compiled.serialize());
            (format!("a plugin's device of the kind `{}`", device.kind()), compiled)
        }
    };
    let code = code.map_err(|error| failure(&parsed, &format!("compile for {target}"), error))?;

    let function = PrebuiltFunction {
        name: declaration.name.clone(),
        parameters,
        needs_names: declaration.needs_names,
        output_names: declaration.outputs.clone(),
        outputs: computation.types(&results[..outputs]),
        assignments,
        seeded_ops,
        executable: Prebuilt { target, donations, checks, code }.into(),
    };
    Ok(function.write())
}

fn with_results(computation: &Computation, kept: &[usize]) -> wootz_ir::Result<Computation> {
    let (builder, types) = (Builder::new(computation.name()), computation.types(computation.parameters()));
    let parameters = Vec::from_iter(types.into_iter().map(|ty| builder.parameter(ty).value()));
    let results = builder.inline(computation, &parameters)?;
    builder.finish(&Vec::from_iter(kept.iter().map(|&result| results[result])))
}

fn settle(source: &dyn Source, declaration: &Declaration) -> Result<(Vec<Settled>, Specialized)> {
    let kinds = || Vec::from_iter((0..declaration.parameters.len()).map(|position| source.kind(position)));
    loop {
        let assumed = kinds();
        let parameters = declaration.parameters.iter().zip(&assumed);
        let parameters =
            parameters.map(|(parameter, &kind)| settled(parameter, kind)).collect::<Result<Vec<_>>>()?;
        match source.specialize_to_fixed_shapes(&Vec::from_iter(
            parameters.iter().map(|settled| settled.argument.clone()),
        )) {
            // The source found that it needs the value of another parameter.
            Err(_) if kinds() != assumed => {}
            outcome => return Ok((parameters, outcome.map_err(Error::from_source)?)),
        }
    }
}

fn settled(parameter: &Parameter, kind: Kind) -> Result<Settled> {
    let fault = |what: &str| Error::invalid_argument(format!("input `{}` {what}", parameter.name));
    let value = parameter.initial.clone();
    let ty = value.as_ref().map(Literal::ty).cloned();
    let (argument, initial) = match kind {
        Kind::Resource => {
            (Argument::Resource(Resource::variable(ty.or_else(|| parameter.static_type()))), value)
        }
        Kind::Constant => {
            let missing = || fault("is needed at compile time: give its value with --input");
            (Argument::Constant(value.ok_or_else(missing)?), None)
        }
        Kind::Parameter => {
            let open = || fault(&format!("is a {}: give --shape, or --input", parameter.declared_type()));
            (Argument::Parameter(ty.or_else(|| parameter.static_type()).ok_or_else(open)?), None)
        }
    };
    Ok(Settled { name: parameter.name.clone(), argument, initial })
}
