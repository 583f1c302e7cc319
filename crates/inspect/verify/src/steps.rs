//! Checks each step of compiled code alone.
//!
//! Probes show every value that the code keeps. The interpreter computes each from those that were shown
//! before it, so that no error is carried from one step to the next.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use wootz_compile::Options;
use wootz_engine::{Connections, Invocation};
use wootz_ir::{Builder, Computation, Definition, ErrorKind, HostError, Literal, Op, Value};
use wootz_plan::{KernelInfo, Probe};
use wootz_runtime::ThreadPool;

use crate::judge::Judge;
use crate::{Compiler, Result};

/// Names the first step that gives a wrong value, and says how it is wrong.
pub fn first_fault(
    pool: &ThreadPool,
    core: &Computation,
    arguments: &[Literal],
    options: &Options,
    compiler: Compiler,
) -> Result<Option<String>> {
    let (plan, probes) = wootz_plan::plan_with_probes(core, &options.for_planner())?;
    let kernels = plan.interface.kernels.clone();
    let executable = compiler.compile(plan, options)?;
    let (formulas, mut shown, mut fault) = (formulas(&probes)?, vec![Literal::token(); probes.len()], None);
    let mut inspect = |call: &mut Invocation| -> std::result::Result<(), HostError> {
        let number: usize = call.op.target.parse()?;
        let probe = &probes[number];
        shown[number] = Literal::from_bytes(probe.function.ty(probe.value).clone(), call.operands[0])?;
        let Some(Formula { function, inputs, first }) = formulas.get(&number) else { return Ok(()) };
        let inputs = Vec::from_iter(inputs.iter().map(|&input| shown[input].clone()));
        let mismatch = Judge::new(function, &inputs, options.fast_math)?.mismatch(&shown[*first..=number])?;
        let Some((index, how)) = mismatch else { return Ok(()) };
        let probe = &probes[first + index];
        fault = Some(format!("{}, whose {:?} {how}", culprit(probe, &kernels), probe.value));
        Err("the value is wrong".into())
    };
    let connections = Connections { pool: Some(pool), handler: Some(&mut inspect), ..Default::default() };
    match executable.run_literals(arguments, connections) {
        Err(error) if fault.is_none() && error.kind != ErrorKind::CheckFailed => Err(error.into()),
        _ => Ok(fault),
    }
}

fn culprit(Probe { function, value, kernels, .. }: &Probe, infos: &[KernelInfo]) -> String {
    let producer = function.producer(*value);
    let kernel = |&kernel: &usize| format!("kernel {kernel} ({})", infos[kernel].name);
    let step = match producer.map(|node| &node.op) {
        _ if !kernels.is_empty() => &Vec::from_iter(kernels.iter().map(kernel)).join(" or "),
        Some(Op::While { .. }) => "the passing of a loop's state",
        Some(Op::Case { .. } | Op::Call(_)) => "the passing of values to or from a branch or a call",
        _ => "the code for small tensors",
    };
    match producer.and_then(|node| node.location.as_ref()) {
        Some(source) => format!("{step} at {source}"),
        None => step.into(),
    }
}

/// The values of a run of probes, as a function of those of earlier ones.
struct Formula {
    function: Computation,
    inputs: Vec<usize>,
    /// The number of the run's first probe.
    first: usize,
}

/// By the number of each run's last probe. A run has the results of one node, which may be a whole loop.
fn formulas(probes: &[Probe]) -> Result<FxHashMap<usize, Formula>> {
    let node = |probe: &Probe| (probe.first, probe.function.producer(probe.value).map(std::ptr::from_ref));
    let (mut formulas, mut known, mut first) = (FxHashMap::default(), FxHashMap::default(), 0);
    for run in probes.chunk_by(|a, b| node(a) == node(b)) {
        if run[0].first == first {
            known.clear();
        }
        let values = Vec::from_iter(run.iter().map(|probe| probe.value));
        if run[0].function.producer(values[0]).is_some() {
            let (function, inputs) = formula(&run[0].function, &values, &known)?;
            formulas.insert(first + run.len() - 1, Formula { function, inputs, first });
        }
        known.extend(values.into_iter().zip(first..));
        first += run.len();
    }
    Ok(formulas)
}

fn formula(
    function: &Computation,
    values: &[Value],
    known: &FxHashMap<Value, usize>,
) -> Result<(Computation, Vec<usize>)> {
    let builder = Builder::new("step");
    let (mut copies, mut inputs, mut nodes) = (FxHashMap::default(), Vec::new(), BTreeSet::new());
    let mut pending = values.to_vec();
    while let Some(value) = pending.pop() {
        match (known.get(&value), function.definition(value)) {
            (Some(&input), _) if !copies.contains_key(&value) => {
                copies.insert(value, builder.parameter(function.ty(value).clone()).value());
                inputs.push(input);
            }
            (None, Definition::Result { node, .. }) if nodes.insert(node) => {
                pending.extend(&function.nodes()[node].operands);
            }
            _ => {}
        }
    }
    for node in nodes.into_iter().map(|node| &function.nodes()[node]) {
        let operands = Vec::from_iter(node.operands.iter().map(|operand| copies[operand]));
        for (&result, copy) in node.results.iter().zip(builder.push(node.op.clone(), &operands)?) {
            copies.entry(result).or_insert(copy);
        }
    }
    Ok((builder.finish(&Vec::from_iter(values.iter().map(|value| copies[value])))?, inputs))
}
