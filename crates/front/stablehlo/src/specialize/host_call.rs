//! Rules for ops that call the host.

use std::collections::BTreeMap;

use wootz_ir::{CustomCall, Dims, Literal, Op, Tensor, TensorType, inverse};

use super::custom_call::configuration;
use super::movement::constant_value;
use super::site::{Outputs, Site};
use crate::Result;
use crate::attribute::{Attribute, Attributes};
use crate::types::Type;

type HostAttributes = BTreeMap<String, wootz_ir::Attribute>;

pub(super) fn infeed<'b>(site: &Site<'b>) -> Outputs<'b> {
    let mut types = site.static_results()?;
    ensure!(types.pop() == Some(TensorType::token()), "the last result must be a token");
    if let Some(layouts) = site.optional::<&[Attribute]>("layout")?.filter(|layouts| !layouts.is_empty()) {
        site.list::<Dims>("layout")?;
        ensure!(layouts.len() == types.len(), "expected {} layouts, found {}", types.len(), layouts.len());
    }
    site.emit(Op::Infeed { types })
}

/// An op of StableHLO's `check` dialect, as the custom call of the same name.
pub(super) fn check_op<'b>(site: &Site<'b>) -> Outputs<'b> {
    let mut operands = site.inputs.clone();
    if site.name.ends_with("_const") {
        operands.push(constant_value(site)?);
    }
    check(site, site.name.trim_end_matches("_const"), site.attributes, (1e-4, 1), &operands)
}

/// The op and the custom call have different `defaults`, so the tolerances are always spelled out.
fn check<'b>(
    site: &Site<'b>,
    target: &str,
    given: &Attributes,
    defaults: (f64, u64),
    operands: &[Tensor<'b>],
) -> Outputs<'b> {
    let [actual, expected] = operands else {
        return Err(invalid!("expected two values to compare, found {}", operands.len()));
    };
    ensure!(actual.ty() == expected.ty(), "cannot compare a {} with a {}", actual.ty(), expected.ty());
    let mut attributes = HostAttributes::new();
    let mut set = |name: &str, value| attributes.insert(name.into(), wootz_ir::Attribute::Literal(value));
    if target == "check.expect_almost_eq" {
        set("tolerance", Literal::scalar(given.optional("tolerance")?.unwrap_or(defaults.0)));
    } else if target == "check.expect_close" {
        for (name, default) in [("min_ulp_difference", 0), ("max_ulp_difference", defaults.1)] {
            set(name, Literal::scalar(given.optional(name)?.unwrap_or(default)));
        }
    }
    let call = CustomCall {
        target: target.into(),
        results: Vec::new(),
        has_effects: true,
        aliases: Vec::new(),
        attributes,
        logical_dims: Vec::new(),
    };
    site.emit_on(Op::CustomCall(call.into()), operands)
}

/// A call to a function of the host. If there are `shapes`, they are those of the results.
pub(super) fn call<'b>(site: &Site<'b>, target: &str, shapes: &[Tensor<'b>]) -> Outputs<'b> {
    if matches!(target, "check.expect_eq" | "check.expect_almost_eq" | "check.expect_close") {
        return check(site, target, configuration(site)?, (1e-3, 3), &site.inputs);
    }
    let results = if shapes.is_empty() {
        site.static_results()?
    } else {
        let shaped = |(element, &shape)| {
            Ok(TensorType::new(element, &site.constant_sizes("a result's shape", shape)?))
        };
        site.result_elements()?.into_iter().zip(shapes).map(shaped).collect::<Result<_>>()?
    };
    let operands: Vec<_> = site.inputs.iter().map(|x| x.ty()).collect();
    let (operand_orders, result_orders) = memory_orders(site, &operands, &results, shapes.len())?;
    let permuted = |(ty, order): (&TensorType, &Dims)| {
        ty.with_dims(&order.iter().map(|&axis| ty.dims[axis]).collect::<Dims>())
    };

    let buffers = || operands.iter().chain(&results);
    let logical_dims = match buffers()
        .zip(operand_orders.iter().chain(&result_orders))
        .all(|pair| permuted(pair) == *pair.0)
    {
        true => site.list("wootz.logical_dims")?,
        false => buffers().map(|ty| ty.dims.clone()).collect(),
    };
    let call = CustomCall {
        target: target.into(),
        results: results.iter().zip(&result_orders).map(permuted).collect(),
        has_effects: site.or_default("has_side_effect")?,
        aliases: aliases(site)?,
        attributes: attributes(site)?,
        logical_dims,
    };
    let inputs: Vec<_> =
        site.inputs.iter().zip(&operand_orders).map(|(x, order)| x.transpose(order)).collect();
    let outputs = site.emit_on(Op::CustomCall(call.into()), &inputs)?;
    Ok(outputs.iter().zip(&result_orders).map(|(x, order)| x.transpose(&inverse(order))).collect())
}

/// The axes of each operand and each result in the order that memory has them, slowest first.
fn memory_orders(
    site: &Site,
    operands: &[TensorType],
    results: &[TensorType],
    shapes: usize,
) -> Result<(Vec<Dims>, Vec<Dims>)> {
    let is_given = |name| site.optional::<&[Attribute]>(name).map(|layouts| layouts.is_some());
    let has_layouts = is_given("operand_layouts")?;
    ensure!(
        has_layouts == is_given("result_layouts")?,
        "layouts must be given for both operands and results, or for neither"
    );
    let is_tuple = |ty: &Type| matches!(ty, Type::Tuple(_));
    ensure!(
        !has_layouts || !site.operand_types().any(is_tuple),
        "an operand with a layout cannot be a tuple"
    );
    let orders = |name, types: &[TensorType], ignored: usize| -> Result<Vec<Dims>> {
        if !has_layouts {
            return Ok(types.iter().map(|ty| (0..ty.rank()).collect()).collect());
        }
        let layouts: Vec<Dims> = site.list(name)?;
        ensure!(
            layouts.len() == types.len() + ignored,
            "expected {} `{name}`, found {}",
            types.len() + ignored,
            layouts.len()
        );
        let order = |(ty, layout): (&TensorType, Dims)| {
            let mut sorted = layout.clone();
            sorted.sort_unstable();
            ensure!(
                sorted.into_iter().eq(0..ty.rank()),
                "the layout {layout:?} does not order the axes of a {ty}"
            );
            Ok(layout.into_iter().rev().collect())
        };
        types.iter().zip(layouts).map(order).collect()
    };
    Ok((orders("operand_layouts", operands, shapes)?, orders("result_layouts", results, 0)?))
}

fn aliases(site: &Site) -> Result<Vec<(usize, usize)>> {
    let operands = Type::Tuple(site.operand_types().cloned().collect());
    let results =
        if let [only] = site.result_types() { only.clone() } else { Type::Tuple(site.result_types().into()) };
    let mut pairs = Vec::new();
    for alias in site.list::<&Attributes>("output_operand_aliases")? {
        let mut path: Dims = alias.or_default("operand_tuple_indices")?;
        path.insert(0, alias.get("operand_index")?);
        let (operand, from) = operands.part_at(&path)?;
        let (result, to) = results.part_at(&alias.or_default::<Dims>("output_tuple_indices")?)?;
        // Once layouts are spelled as transposes, buffers that alias may differ in shape.
        let is_reordered = site.optional::<&Attribute>("wootz.logical_dims")?.is_some();
        ensure!(is_reordered || operand.is_compatible(result), "a {operand} cannot alias a {result}");
        pairs.extend((0..operand.leaf_count()).map(|leaf| (from + leaf, to + leaf)));
    }
    Ok(pairs)
}

/// An opaque string of configuration becomes the attribute `backend_config`.
fn attributes(site: &Site) -> Result<HostAttributes> {
    const TYPED_FFI: i64 = 4;
    let mut attributes = dictionary(configuration(site)?)?;
    let is_typed = site.optional("api_version")? == Some(TYPED_FFI);
    match site.optional::<&Attribute>("backend_config")? {
        Some(Attribute::Dictionary(_)) => {
            ensure!(is_typed, "`backend_config` can be a dictionary only if `api_version` is 4")
        }
        Some(Attribute::String(bytes)) if !bytes.is_empty() => {
            ensure!(!is_typed, "`backend_config` must be a dictionary if `api_version` is 4");
            attributes.insert("backend_config".into(), wootz_ir::Attribute::Bytes(bytes.to_vec()));
        }
        _ => {}
    }
    Ok(attributes)
}

fn dictionary(entries: &Attributes) -> Result<HostAttributes> {
    let convert = |(name, value): (&str, &Attribute)| {
        let value = match value {
            Attribute::String(bytes) => wootz_ir::Attribute::Bytes(bytes.to_vec()),
            Attribute::Dictionary(entries) => wootz_ir::Attribute::Dictionary(dictionary(entries)?),
            Attribute::List(_) | Attribute::Type(_) | Attribute::Opaque => {
                return Err(unsupported!(
                    "`{name}` is not supported: a host function takes numbers, arrays, strings and dictionaries"
                ));
            }
            _ => wootz_ir::Attribute::Literal(entries.get(name)?),
        };
        Ok((name.to_owned(), value))
    };
    entries.iter().map(convert).collect()
}
