//! Rules for the ops of XLA's HLO. Most are StableHLO's under another spelling.

use wootz_ir::{Branch, ElementType, Literal, Op, Tensor};

use super::rules::{self, Rule, identity};
use super::site::{Outputs, Site};
use super::{bounded, custom_call, elementwise, layout, random};
use crate::Result;
use crate::tree::ValueId;

pub(super) fn find(opcode: &str) -> Result<Rule> {
    Ok(match opcode {
        "constant" => constant,
        "bitcast" => layout::bitcast,
        "copy" | "domain" => identity,
        "copy-start" => copy_start,
        "copy-done" | "add-dependency" => first_part,
        "call" | "fusion" => |site| site.emit(Op::Call(site.called_computation()?)),
        "map" => |site| site.emit(Op::Map(site.called_computation()?)),
        "while" => |site| site.emit(Op::While { condition: site.callee(0)?, body: site.callee(1)? }),
        "conditional" => conditional,
        "topk" => |site| top_k(site, site.get("k")?, site.get("largest")?),
        "dynamic-reshape" => |site| bounded::with_scalar_sizes(site, true),
        "rng" => rng,
        "rng-get-and-update-state" => seed,
        "custom-call" => custom,
        _ if element_op(opcode).is_some() => {
            |site| site.emit(element_op(site.name).ok_or_else(|| invalid!("there is no such op"))?)
        }
        _ => rules::find(&format!("stablehlo.{}", counterpart(opcode)?.replace('-', "_")))?,
    })
}

/// The op of StableHLO whose rule serves.
fn counterpart(opcode: &str) -> Result<&str> {
    const COLLECTIVES: [&str; 5] = ["all-", "collective-", "reduce-scatter", "send", "recv"];
    Ok(match opcode {
        "broadcast" => "broadcast_in_dim",
        "dot" => "dot_general",
        "opt-barrier" => "optimization_barrier",
        "iota" | "get-dimension-size" | "set-dimension-size" | "replica-id" | "partition-id" => opcode,
        "fma" | "compare" | "select" | "clamp" | "convert" | "bitcast-convert" | "reduce-precision" => opcode,
        "reshape" | "transpose" | "reverse" | "slice" | "pad" | "concatenate" => opcode,
        "dynamic-slice" | "dynamic-update-slice" | "gather" | "scatter" => opcode,
        "reduce" | "reduce-window" | "select-and-scatter" | "sort" => opcode,
        "batch-norm-inference" | "batch-norm-training" | "batch-norm-grad" => opcode,
        "convolution" | "fft" | "cholesky" | "triangular-solve" | "rng-bit-generator" => opcode,
        "tuple" | "get-tuple-element" | "after-all" | "infeed" | "outfeed" => opcode,
        _ if COLLECTIVES.iter().any(|&stem| opcode.starts_with(stem)) => {
            return Err(unsupported!("cross-process ops are not supported"));
        }
        _ => return Err(unsupported!("this op is not supported")),
    })
}

pub(super) fn takes_tuples(opcode: &str) -> bool {
    matches!(
        opcode,
        "tuple" | "get-tuple-element" | "call" | "fusion" | "while" | "conditional" | "custom-call"
    ) || matches!(opcode, "copy" | "copy-start" | "copy-done" | "domain" | "add-dependency")
        || matches!(opcode, "opt-barrier" | "outfeed")
}

fn element_op(name: &str) -> Option<Op> {
    let name = name.trim_start_matches("hlo.").replace('-', "_");
    ["stablehlo", "chlo"].iter().find_map(|dialect| elementwise::named(&format!("{dialect}.{name}")))
}

fn constant<'b>(site: &Site<'b>) -> Outputs<'b> {
    Ok(site.list::<Literal>("values")?.into_iter().map(|value| site.builder().constant(value)).collect())
}

/// The copy, the original and a context.
fn copy_start<'b>(site: &Site<'b>) -> Outputs<'b> {
    let context = site.builder().constant(Literal::scalar(0u32));
    Ok([&site.inputs[..], &site.inputs[..], &[context]].concat())
}

fn first_part<'b>(site: &Site<'b>) -> Outputs<'b> {
    Ok(site.inputs.iter().copied().take(site.result_elements()?.len()).collect())
}

fn conditional<'b>(site: &Site<'b>) -> Outputs<'b> {
    let count = site.list::<&str>("called_computations")?.len();
    ensure!(
        site.op.operands.len() == count + 1 && site.scope.leaves(site.op.operands[0])?.len() == 1,
        "expected an index, and an operand for each of {count} branches"
    );
    let branch = |(number, &operand): (usize, &ValueId)| -> Result<Branch> {
        Ok(Branch { function: site.callee(number)?, arguments: site.scope.leaves(operand)?.to_vec() })
    };
    let branches: Vec<_> = site.op.operands[1..].iter().enumerate().map(branch).collect::<Result<_>>()?;
    let index = site.inputs[0];
    // A predicate that holds picks the first branch.
    let index = if index.element() == ElementType::Bool { (!index).convert(ElementType::I32) } else { index };
    Ok(site.builder().switch(index, &branches)?)
}

fn top_k<'b>(site: &Site<'b>, k: usize, largest: bool) -> Outputs<'b> {
    let [x] = site.operands()?;
    let ordered = |x: Tensor<'b>| match largest {
        true => x,
        false if x.element().is_float() => -x,
        false => !x,
    };
    let results = site.emit_on(Op::TopK { k }, &[ordered(x)])?;
    Ok(vec![ordered(results[0]), results[1]])
}

fn rng<'b>(site: &Site<'b>) -> Outputs<'b> {
    let dims: Vec<u64> = site.static_result()?.dims.iter().map(|&size| size as u64).collect();
    let shape = site.builder().constant(Literal::from_slice(&[dims.len()], &dims)?);
    random::rng(&Site { inputs: [&site.inputs[..], &[shape]].concat(), ..site.clone() })
}

/// What is left of an `rng` op after optimisation.
fn seed<'b>(site: &Site<'b>) -> Outputs<'b> {
    Ok(vec![random::fresh_bits(site, site.static_result()?)?])
}

/// XLA's optimiser makes custom calls of its own.
fn custom<'b>(site: &Site<'b>) -> Outputs<'b> {
    match site.get("call_target_name")? {
        "TopK" => {
            let k = site.static_results()?.first().and_then(|values| values.dims.last().copied());
            top_k(site, k.ok_or_else(|| invalid!("the results must have an axis"))?, true)
        }
        "PadToStatic" => bounded::pad_to_static(site),
        "SliceToDynamic" => bounded::with_scalar_sizes(site, false),
        "GetRngSeed" => seed(site),
        _ => custom_call::custom_call(site),
    }
}
