//! Custom calls whose meaning is known. The rest go to the host.

use wootz_ir::{Dims, Literal, Op, Tensor, TensorType, UnaryOp, inverse};

use super::rules::identity;
use super::site::{Outputs, Site};
use super::{host_call, lapack, random, reduction};
use crate::Result;
use crate::attribute::{Attribute, Attributes};

pub(super) fn needs_constants(attributes: &Attributes) -> bool {
    let target: &str = attributes.or_default("call_target_name").unwrap_or_default();
    target == "shape_assertion"
        || matches!(
            target.strip_prefix("stablehlo.dynamic_"),
            Some("reduce_window" | "top_k" | "approx_top_k" | "rng_bit_generator")
        )
        || attributes.iter().any(|(name, _)| name == "indices_of_shape_operands")
}

/// The dictionary of attributes for the target. JAX puts it in `mhlo.backend_config`.
pub(super) fn configuration<'b>(site: &Site<'b>) -> Result<&'b Attributes> {
    static NONE: Attributes = Attributes::new();
    Ok(match site.attributes.optional::<&Attribute>("backend_config")? {
        Some(Attribute::Dictionary(entries)) => entries,
        _ => site.attributes.optional("mhlo.backend_config")?.unwrap_or(&NONE),
    })
}

pub(super) fn custom_call<'b>(site: &Site<'b>) -> Outputs<'b> {
    let (target, configuration): (&str, _) = (site.get("call_target_name")?, configuration(site)?);
    // Where the results' shapes are computed, operands at the end give them.
    let shape_operands: Vec<i64> = site.or_default("indices_of_shape_operands")?;
    let first_shape = site.inputs.len().saturating_sub(shape_operands.len());
    ensure!(
        shape_operands.iter().copied().eq(first_shape as i64..site.inputs.len() as i64),
        "`indices_of_shape_operands` must list the last operands, but is {shape_operands:?}"
    );
    let (inputs, shapes) = site.inputs.split_at(first_shape);
    let site = &Site { inputs: inputs.to_vec(), ..site.clone() };
    match target {
        "LayoutConstraint" => layout_constraint(site),
        "Sharding" | "annotate_device_placement" => identity(site),
        "SPMDFullToShardShape" | "SPMDShardToFullShape" | "xla.sdy.FuncResultSharding" => identity(site),
        "xla.sdy.GlobalToLocalShape" | "xla.sdy.LocalToGlobalShape" => identity(site),
        "cpu_lgamma_ffi" => site.emit(Op::Unary(UnaryOp::Lgamma)),
        "cpu_digamma_ffi" => site.emit(Op::Unary(UnaryOp::Digamma)),
        "mhlo.erf" => site.emit(Op::Unary(UnaryOp::Erf)),
        "mhlo.tan" => site.emit(Op::Unary(UnaryOp::Tan)),
        "mhlo.topk" => site.emit(Op::TopK { k: site.get::<&Attributes>("mhlo.attributes")?.get("k")? }),
        "Qr" => site.emit(Op::Qr),
        "ProductOfElementaryHouseholderReflectors" => site.emit(Op::HouseholderProduct),
        "ApproxTopK" => reduction::approximate_top_k(
            site,
            inputs,
            configuration.get("reduction_dim")?,
            configuration.get("top_k")?,
        ),
        "dce_sink" => Ok(Vec::new()),

        "shape_assertion" => shape_assertion(site),
        "stablehlo.dynamic_reduce_window" => reduction::dynamic_reduce_window(site),
        "stablehlo.dynamic_top_k" => {
            let (x, [k]) = site.trailing()?;
            site.emit_on(Op::TopK { k: count(site, k)? }, x)
        }
        "stablehlo.dynamic_approx_top_k" => {
            let (operands, [k]) = site.trailing()?;
            reduction::approximate_top_k(site, operands, configuration.get("reduction_dim")?, count(site, k)?)
        }
        "stablehlo.dynamic_rng_bit_generator" => {
            let (state, [shape]) = site.trailing()?;
            random::bits(
                site,
                state,
                TensorType::new(site.result_element()?, &site.constant_sizes("the shape", shape)?),
            )
        }

        // The IR's ops that StableHLO lacks, as the printer writes them.
        "wootz.scan" => site.emit(Op::Scan {
            axis: configuration.get("axis")?,
            reverse: configuration.get("reverse")?,
            combiner: site.called_computation()?,
        }),
        "wootz.dft" => {
            site.emit(Op::Dft { axis: configuration.get("axis")?, inverse: configuration.get("inverse")? })
        }
        "wootz.lu" => site.emit(Op::Lu),
        "wootz.householder_multiply" => site.emit(Op::HouseholderMultiply {
            left: configuration.get("left")?,
            adjoint: configuration.get("adjoint")?,
        }),
        "wootz.eigh" => site.emit(Op::Eigh { lower: configuration.get("lower")? }),
        "wootz.svd" => site.emit(Op::Svd { full: configuration.get("full")? }),
        "wootz.bitcast" => site.emit(Op::Bitcast(site.result_element()?)),
        "wootz.token" => site.emit(Op::Constant(Literal::token())),
        "wootz.random_seed" => site.emit(Op::Seed),
        "wootz.check" => site.emit(Op::Check { message: configuration.get::<&str>("message")?.into() }),

        _ => lapack::call(site, target).unwrap_or_else(|| host_call::call(site, target, shapes)),
    }
}

/// Transposes to the layout and back. The two cancel, but a result whose layout is free takes it from the second.
fn layout_constraint<'b>(site: &Site<'b>) -> Outputs<'b> {
    let layouts = site.list::<Dims>("result_layouts")?;
    let ([x], [layout]) = (&site.inputs[..], &layouts[..]) else {
        return identity(site);
    };
    let order = Dims::from_iter(layout.iter().rev().copied());
    let back = Op::Transpose { permutation: inverse(&order) };
    site.emit_on(back, &site.emit_on(Op::Transpose { permutation: order }, &[*x])?)
}

fn count(site: &Site, k: Tensor) -> Result<usize> {
    Ok(site.constant_sizes("k", k.reshape(&[1]))?.first().copied().unwrap_or(0))
}

/// JAX's check that the given shapes fit its symbolic ones. `{0}` in the message is the next operand.
fn shape_assertion<'b>(site: &Site<'b>) -> Outputs<'b> {
    let scalar =
        |x: &Tensor| site.known(*x).filter(|_| x.rank() == 0).and_then(|literal| literal.integer_at(0));
    let (condition, sizes) = site.inputs.split_first().ok_or_else(|| invalid!("expected a condition"))?;
    let mut message = site.get::<&str>("error_message")?.to_owned();
    for (position, size) in
        sizes.iter().enumerate().filter_map(|(position, size)| Some((position, scalar(size)?)))
    {
        message = message.replace(&format!("{{{position}}}"), &size.to_string());
    }
    match scalar(condition) {
        Some(0) => Err(invalid!("{message}").at(site.op.offset)),
        Some(_) => Ok(Vec::new()),
        None => site.emit_on(Op::Check { message: message.into() }, &[*condition]),
    }
}
