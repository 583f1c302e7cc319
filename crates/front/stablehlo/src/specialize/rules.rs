//! The rule for each op.

use wootz_ir::{Literal, Op, TensorType};

use super::site::{Outputs, Site};
use super::{
    batch_norm, bounded, chlo, collective, contraction, control, custom_call, elementwise, hlo, host_call,
    mhlo, movement, random, reduction,
};
use crate::Result;
use crate::tree::{Operation, Tree};
use crate::types::Type;

pub(super) type Rule = for<'b> fn(&Site<'b>) -> Outputs<'b>;

pub fn check_supported(name: &str) -> Result<()> {
    find(name).map(drop).map_err(|error| error.about(name))
}

pub(super) fn find(name: &str) -> Result<Rule> {
    if let Some(opcode) = name.strip_prefix("hlo.") {
        return hlo::find(opcode);
    }
    if let Some(name) = name.strip_prefix("stablehlo.")
        && let Some(rule) = stablehlo(name)
    {
        return Ok(rule);
    }
    if let Some(rule) = elementwise::find(name).or_else(|| chlo::find(name)).or_else(|| mhlo::find(name)) {
        return Ok(rule);
    }
    Ok(match name {
        "func.call" => control::call,
        "arith.constant" | "chlo.constant" => movement::constant,
        "check.expect_eq" | "check.expect_almost_eq" | "check.expect_close" => host_call::check_op,
        "check.expect_eq_const" | "check.expect_almost_eq_const" => host_call::check_op,
        "interpreter.run_parallel" => collective::run_parallel,
        // On one device, sharding annotations say nothing.
        "sdy.sharding_constraint" | "sdy.reshard" | "sdy.propagation_barrier" => identity,
        "builtin.unrealized_conversion_cast" => identity,
        "sdy.sharding_group" => |_| Ok(Vec::new()),
        "sdy.manual_computation" | "sdy.named_computation" => control::sharded_computation,
        _ => return Err(refusal(name)),
    })
}

pub(super) fn identity<'b>(site: &Site<'b>) -> Outputs<'b> {
    Ok(site.inputs.clone())
}

fn stablehlo(name: &str) -> Option<Rule> {
    Some(match name {
        "constant" => movement::constant,
        "iota" => |site| site.emit(Op::Iota { ty: site.static_result()?, axis: site.get("iota_dimension")? }),
        "dynamic_iota" => movement::dynamic_iota,
        "get_dimension_size" => movement::get_dimension_size,
        "set_dimension_size" => bounded::set_dimension_size,
        "replica_id" | "partition_id" => |site| site.emit(Op::Constant(Literal::scalar(0u32))),

        "fma" => |site| site.emit(Op::Fma),
        "compare" => elementwise::compare,
        "select" => elementwise::select,
        "clamp" => elementwise::clamp,
        "convert" => |site| site.emit(Op::Convert(site.result_element()?)),
        "bitcast_convert" => elementwise::bitcast,
        "reduce_precision" => elementwise::reduce_precision,
        "map" => elementwise::map,

        "broadcast" => movement::broadcast,
        "broadcast_in_dim" => |site| {
            site.emit(Op::Broadcast {
                dims: site.static_result()?.dims,
                axes: site.get("broadcast_dimensions")?,
            })
        },
        "dynamic_broadcast_in_dim" => movement::dynamic_broadcast,
        "reshape" => bounded::reshape,
        "dynamic_reshape" => movement::dynamic_reshape,
        "transpose" => |site| site.emit(Op::Transpose { permutation: site.get("permutation")? }),
        "reverse" => |site| site.emit(Op::Reverse { axes: site.get("dimensions")? }),
        "slice" => movement::slice,
        "real_dynamic_slice" => movement::real_dynamic_slice,
        "pad" => movement::pad,
        "dynamic_pad" => movement::dynamic_pad,
        "concatenate" => |site| site.emit(Op::Concatenate { axis: site.get("dimension")? }),
        "dynamic_slice" => |site| site.emit(Op::DynamicSlice { sizes: site.get("slice_sizes")? }),
        "dynamic_update_slice" => |site| site.emit(Op::DynamicUpdateSlice),
        "gather" => movement::gather,
        "dynamic_gather" => movement::dynamic_gather,

        "scatter" => reduction::scatter,
        "reduce" => reduction::reduce,
        "reduce_window" => reduction::reduce_window,
        "select_and_scatter" => reduction::select_and_scatter,
        "sort" => reduction::sort,
        "batch_norm_inference" => batch_norm::inference,
        "batch_norm_training" => batch_norm::training,
        "batch_norm_grad" => batch_norm::gradient,

        "dot" => contraction::dot,
        "dot_general" => contraction::dot_general,
        "convolution" => contraction::convolution,
        "dynamic_conv" => contraction::dynamic_convolution,
        "fft" => contraction::fft,
        "cholesky" => |site| site.emit(Op::Cholesky { lower: site.or_default("lower")? }),
        "triangular_solve" => contraction::triangular_solve,
        "rng" => random::rng,
        "rng_bit_generator" => |site| {
            random::bits(site, &site.inputs, site.static_results()?.pop().unwrap_or_else(TensorType::token))
        },

        "tuple" => control::tuple,
        "get_tuple_element" => control::get_tuple_element,
        "while" => control::while_loop,
        "case" => control::case,
        "if" => control::if_else,
        "composite" => control::composite,
        "optimization_barrier" => |site| site.emit(Op::Barrier),
        "after_all" | "create_token" => |site| site.emit(Op::AfterAll),
        "infeed" => host_call::infeed,
        "outfeed" => |site| site.emit(Op::Outfeed),
        "custom_call" => custom_call::custom_call,
        _ => return None,
    })
}

fn refusal(name: &str) -> crate::Error {
    let what = match name.split_once('.').unwrap_or_default() {
        (
            "stablehlo",
            "all_gather" | "all_reduce" | "all_to_all" | "reduce_scatter" | "cross-replica-sum",
        )
        | ("stablehlo", "collective_broadcast" | "collective_permute" | "collective_reduce")
        | ("stablehlo", "send" | "recv" | "async_start" | "async_done") => {
            "outside a program for several devices, ops among them are"
        }
        ("stablehlo", "uniform_quantize" | "uniform_dequantize") => "quantised types are",
        ("stablehlo", "einsum" | "unary_einsum" | "torch_index_select") => {
            "ops that have left the specification are"
        }
        ("stablehlo", "return") => return invalid!("a `return` must be the last op of its region"),
        ("stablehlo" | "", _) => return invalid!("there is no such op"),
        ("interpreter", _) | ("check", "expect_serialized_eq") => {
            "the ops of StableHLO's reference interpreter are"
        }
        _ => "this op is",
    };
    unsupported!("{what} not supported")
}

/// Checks the op's number of regions, and that it has tuples only if its rule looks at their structure.
pub(super) fn check_form(op: &Operation, tree: &Tree) -> Result<()> {
    let (dialect, name) = op.name.split_once('.').unwrap_or_default();
    let regions = match name {
        _ if dialect == "hlo" => 0,
        "case" | "composite" => op.regions.len(),
        "while" | "if" | "select_and_scatter" => 2,
        "map" | "reduce" | "reduce_window" | "scatter" | "sort" | "manual_computation"
        | "named_computation" | "fusion" | "collective_reduce" | "all_reduce" | "reduce_scatter" => 1,
        _ => 0,
    };
    ensure!(op.regions.len() == regions, "expected {regions} regions, found {}", op.regions.len());
    // An op of HLO returns several results as a tuple.
    let results = if dialect == "hlo" { &[] } else { &tree.types[op.results.clone()] };
    let takes_tuples = hlo::takes_tuples(name)
        || matches!(
            name,
            "tuple" | "get_tuple_element" | "while" | "case" | "if" | "call" | "composite" | "custom_call"
        )
        || matches!(name, "infeed" | "outfeed" | "optimization_barrier" | "unrealized_conversion_cast")
        || dialect == "mhlo";
    let mut types = tree.types_of(&op.operands).chain(results);
    match types.find(|ty| !takes_tuples && matches!(ty, Type::Tuple(_))) {
        Some(tuple) => Err(invalid!("expected a tensor, found a {tuple}")),
        None => Ok(()),
    }
}

/// Whether the op's rule needs the value of an operand.
pub(super) fn needs_constants(op: &Operation) -> bool {
    match op.name.strip_prefix("stablehlo.").unwrap_or_default() {
        "dynamic_slice" | "dynamic_update_slice" => false,
        "real_dynamic_slice" | "rng" => true,
        "custom_call" => custom_call::needs_constants(&op.attributes),
        name => name.starts_with("dynamic_"),
    }
}
