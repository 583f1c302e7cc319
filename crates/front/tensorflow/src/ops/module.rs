//! StableHLO inside a graph, as `jax2tf` writes it.

use wootz_ir::bounded::Unbounded;
use wootz_ir::random;
use wootz_ir::{ElementType, Literal, Tensor};
use wootz_stablehlo::{Binding, Parameter};

use crate::Result;
use crate::context::Context;
use crate::proto::NameAttrList;
use crate::table::{OpRow, many};

pub(super) const OPS: &[OpRow] = &[many(
    "XlaCallModule(args*Tin; dim_args_spec=[], platforms=[], function_list=[], disabled_checks=[]) -> output*Tout",
    call_module,
)];

fn call_module(cx: Context) -> Result<Vec<Tensor>> {
    if !cx.attr::<Vec<&NameAttrList>>("function_list")?.is_empty() {
        return Err(unsupported!("a module that calls back into TensorFlow is not supported"));
    }
    if !cx.attr::<Vec<&str>>("dim_args_spec")?.is_empty() {
        return Err(unsupported!("`dim_args_spec`, which predates version 3 of the op, is not supported"));
    }
    let source = wootz_stablehlo::parse("its module", cx.attr("module")?)?;
    let entry = source.entry()?;

    // The module takes the index of its platform first if it has several, and may take tokens anywhere.
    let (inputs, mut platform) = (cx.list("args"), platform_index(cx)?);
    let mut given = inputs.iter().map(|input| Binding::Parameter(input.ty()));
    let bind = |parameter: &Parameter| match (parameter.element, platform) {
        (ElementType::Token, _) => Some(Binding::Constant(Literal::token())),
        (element, Some(_)) => {
            Some(Binding::Constant(Literal::from_integer(element, platform.take()?.into())))
        }
        _ => given.next(),
    };
    let mut arguments = Vec::from_iter(source.signature(entry)?.parameters.iter().filter_map(bind));
    arguments.extend(given);

    let Unbounded { computation, lengths } = source.specialize_with_lengths(entry, &arguments)?;
    let mut operands = Vec::from_iter(inputs.iter().map(|input| input.value()));
    let results = match random::with_state(&computation)? {
        Some(stateful) => {
            operands.push(cx.executor.unseeded_stream()?.value());
            let mut results = cx.builder().inline(&stateful, &operands)?;
            results.pop();
            results
        }
        None => cx.builder().inline(&computation, &operands)?,
    };
    let mut results = Vec::from_iter(results.into_iter().map(|result| cx.builder().tensor(result)));
    for (length, (result, axis)) in results.split_off(results.len() - lengths.len()).into_iter().zip(lengths)
    {
        results[result] = results[result].with_length(axis, length);
    }
    results.retain(|result| result.element() != ElementType::Token);
    Ok(results)
}

fn platform_index(cx: Context) -> Result<Option<i32>> {
    let platforms: Vec<&str> = cx.attr("platforms")?;
    let position = platforms.iter().position(|platform| platform.eq_ignore_ascii_case("cpu"));
    if position.is_none()
        && !platforms.is_empty()
        && !cx.attr::<Vec<&str>>("disabled_checks")?.contains(&"platform")
    {
        return Err(unsupported!("its module was made for {}, and not for a CPU", platforms.join(" and ")));
    }
    Ok((platforms.len() > 1).then(|| position.unwrap_or(0) as i32))
}
