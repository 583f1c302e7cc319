//! Rules for tuples, calls and control flow.

use wootz_ir::{Branch, Computation, ElementType, Op, Tensor, TensorType};

use super::captures::Captures;
use super::site::{Outputs, Site, parameters_like};
use super::{bounded, chlo, elementwise, terminator};
use crate::attribute::Attributes;
use crate::tree::{Region, ValueId};
use crate::types::{Type, all_compatible, join};
use crate::{Binding, Result};

/// Checks declared types against each other. Flattening hides the structure of tuples from shape rules.
fn agree<'t>(
    what: &str,
    found: impl ExactSizeIterator<Item = &'t Type> + Clone,
    expected: impl ExactSizeIterator<Item = &'t Type> + Clone,
) -> Result<()> {
    ensure!(
        all_compatible(found.clone(), expected.clone()),
        "{what} must be ({}), not ({})",
        join(expected),
        join(found)
    );
    Ok(())
}

pub(super) fn tuple<'b>(site: &Site<'b>) -> Outputs<'b> {
    let ty = Type::Tuple(site.operand_types().cloned().collect());
    agree("the result", site.result_types().iter(), [&ty].into_iter())?;
    Ok(site.inputs.clone())
}

pub(super) fn get_tuple_element<'b>(site: &Site<'b>) -> Outputs<'b> {
    let [tuple @ Type::Tuple(parts)] = site.operand_types().collect::<Vec<_>>()[..] else {
        return Err(invalid!("expected one tuple, found ({})", join(site.operand_types())));
    };
    let index: usize = site.get("index")?;
    let part = parts.get(index).ok_or_else(|| invalid!("a {tuple} has no element {index}"))?;
    agree("the result", site.result_types().iter(), [part].into_iter())?;
    let first: usize = parts[..index].iter().map(Type::leaf_count).sum();
    Ok(site.inputs[first..][..part.leaf_count()].to_vec())
}

pub(super) fn call<'b>(site: &Site<'b>) -> Outputs<'b> {
    call_named(site, site.get("callee")?)
}

/// Sizes are bound as constants, both ways, so that shapes can depend on them across calls.
fn call_named<'b>(site: &Site<'b>, name: &str) -> Outputs<'b> {
    let callee = site.scope.program.source.function(name)?;
    agree("the arguments", site.operand_types(), callee.inputs.iter())?;
    agree("the results", site.result_types().iter(), callee.results.iter())?;
    let mut passed = Vec::new();
    let bind = |&x: &Tensor<'b>| {
        site.scope.size_constant(x.value()).map(Binding::Constant).unwrap_or_else(|| {
            passed.push(x);
            Binding::Parameter(x.ty())
        })
    };
    let built = site.function(name, site.inputs.iter().map(bind).collect())?;
    let results = site.emit_on(Op::Call(built.computation), &passed)?.into_iter().zip(built.constants);
    Ok(results.map(|(result, known)| known.map_or(result, |known| site.builder().constant(known))).collect())
}

fn is_qualified(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.contains('.')
        && name.split('.').all(|part| {
            !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "_$".contains(c))
        })
}

pub(super) fn composite<'b>(site: &Site<'b>) -> Outputs<'b> {
    let name: &str = site.attributes.get("name")?;
    ensure!(is_qualified(name), "the name must be `dialect.op`, but is `{name}`");
    let Some(rule) =
        elementwise::find(name).or_else(|| chlo::find(name)).filter(|_| name.starts_with("chlo."))
    else {
        return call_named(site, site.get("decomposition")?);
    };
    static NONE: Attributes = Attributes::new();
    rule(&Site {
        name,
        attributes: site.attributes.optional("composite_attributes")?.unwrap_or(&NONE),
        ..site.clone()
    })
}

/// If the region only calls a function, on its own arguments and then on values from outside, that
/// function's name and those values. The printer writes every region of a loop or a branch so.
fn forwarded(region: &Region) -> Option<(&str, &[ValueId])> {
    let [call, end] = &region.operations[..] else { return None };
    let (own, outer) = call.operands.split_at_checked(region.arguments.len())?;
    let is_forwarded = call.name == "func.call"
        && own.iter().copied().eq(region.arguments.clone())
        && outer.iter().all(|&value| value < region.arguments.start)
        && end.operands.iter().copied().eq(call.results.clone());
    Some((call.attributes.get("callee").ok().filter(|_| is_forwarded)?, outer))
}

/// Regions of the op as functions of `arguments` and then of what they capture, and all those operands.
fn close<'b>(
    site: &Site<'b>,
    regions: &[Region],
    names: &[&str],
    arguments: &[Tensor<'b>],
) -> Result<(Vec<Computation>, Vec<Tensor<'b>>)> {
    let mut operands = arguments.to_vec();
    let calls = regions.iter().map(forwarded).collect::<Option<Vec<_>>>().unwrap_or_default();
    if let Some((_, outer)) = calls.first()
        && calls.iter().all(|call| call.1 == *outer)
        && !site.scope.program.computes_shapes
    {
        for &value in *outer {
            operands.extend(site.scope.leaves(value)?.iter().map(|&leaf| site.builder().tensor(leaf)));
        }
        let callees =
            calls.iter().map(|(name, _)| Ok(site.function(name, parameters_like(&operands))?.computation));
        return Ok((callees.collect::<Result<_>>()?, operands));
    }
    let captures = Captures::of(site.scope, regions, |value| site.scope.size_constant(value))?;
    let (parameters, mut functions) = (parameters_like(arguments), Vec::new());
    for (region, name) in regions.iter().zip(names.iter().cycle()) {
        functions.push(site.region(name, region, &parameters, &captures)?);
    }
    operands.extend(captures.passed.iter().map(|(value, _)| site.builder().tensor(*value)));
    Ok((functions, operands))
}

fn check_region(
    site: &Site,
    what: &str,
    region: &Region,
    arguments: &[Type],
    results: &[Type],
) -> Result<()> {
    let tree = site.tree();
    agree(
        &format!("the arguments of {what}"),
        tree.types[region.arguments.clone()].iter(),
        arguments.iter(),
    )?;
    agree(&format!("the results of {what}"), tree.types_of(&terminator(region)?.operands), results.iter())
}

pub(super) fn while_loop<'b>(site: &Site<'b>) -> Outputs<'b> {
    let state = site.result_types();
    agree("the results", state.iter(), site.operand_types())?;
    check_region(
        site,
        "the condition",
        &site.op.regions[0],
        state,
        &[Type::Tensor(TensorType::scalar(ElementType::Bool))],
    )?;
    check_region(site, "the body", &site.op.regions[1], state, state)?;
    let (functions, operands) = close(
        site,
        &site.op.regions,
        &["condition", "body"],
        &bounded::as_declared(state, site.inputs.clone())?,
    )?;
    site.emit_on(Op::While { condition: functions[0].clone(), body: functions[1].clone() }, &operands)
}

/// Each is closed over only what it captures itself, so that many of them take linear time.
fn branches(site: &Site) -> Result<Vec<Branch>> {
    let branch = |region| {
        check_region(site, "each branch", region, &[], site.result_types())?;
        let (mut functions, operands) = close(site, std::slice::from_ref(region), &["branch"], &[])?;
        Ok(Branch {
            function: functions.remove(0),
            arguments: operands.into_iter().map(Tensor::value).collect(),
        })
    };
    site.op.regions.iter().map(branch).collect()
}

pub(super) fn case<'b>(site: &Site<'b>) -> Outputs<'b> {
    let ([index], branches) = (site.operands()?, branches(site)?);
    Ok(site.builder().switch(index, &branches)?)
}

pub(super) fn if_else<'b>(site: &Site<'b>) -> Outputs<'b> {
    let ([predicate], mut branches) = (site.operands()?, branches(site)?);
    ensure!(
        predicate.ty() == TensorType::scalar(ElementType::Bool),
        "the predicate must be a tensor<i1>, but is a {}",
        predicate.ty()
    );
    branches.reverse();
    Ok(site.builder().switch(predicate.convert(ElementType::I32), &branches)?)
}

/// A region that each device runs on its own part of the operands. With one device, that is the whole.
pub(super) fn sharded_computation<'b>(site: &Site<'b>) -> Outputs<'b> {
    let parts = &site.tree().types[site.op.regions[0].arguments.clone()];
    if !all_compatible(parts.iter(), site.operand_types()) {
        return Err(unsupported!(
            "programs for several devices are not supported, and this one shards its operands"
        ));
    }
    let (mut functions, operands) = close(site, &site.op.regions, &["shard"], &site.inputs)?;
    site.emit_on(Op::Call(functions.remove(0)), &operands)
}
