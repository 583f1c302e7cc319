//! Makes a failing program smaller while it still fails. Every value keeps the elements that it had, or
//! those of a loop's first trip, so what was exact stays so.

use std::collections::{HashMap, HashSet};

use wootz_ir::{Builder, Literal, Op, Value};

use super::RandomProgram;

enum Edit {
    /// Return only these values.
    Return(Vec<Value>),
    /// Take the results of the node at a position as arguments.
    Cut(usize),
    /// Replace the node at a position with one run of one of its regions.
    Inline(usize, usize),
    ForgetDonations,
}

pub fn shrink(
    mut program: RandomProgram,
    mut fault: String,
    check: impl Fn(&RandomProgram) -> Result<(), String>,
) -> (RandomProgram, String) {
    // A different kind of failure would lead away from the one that was found.
    let kind = |fault: &str| (fault == "panicked", fault.contains("differ"));
    loop {
        let smaller = edits(&program).into_iter().find_map(|edit| {
            let candidate =
                Some(apply(&program, &edit)).filter(|candidate| size(candidate) < size(&program))?;
            check(&candidate).err().filter(|new| kind(new) == kind(&fault)).map(|new| (candidate, new))
        });
        match smaller {
            Some(smaller) => (program, fault) = smaller,
            None => return (program, fault),
        }
    }
}

fn size(program: &RandomProgram) -> (usize, usize, usize) {
    fn nodes(function: &wootz_ir::Function) -> usize {
        let nested = function.nodes().iter().flat_map(|node| node.op.computations());
        function.nodes().len() + nested.map(|function| nodes(function)).sum::<usize>()
    }
    (nodes(&program.function), program.function.results().len(), program.donations.len())
}

/// The boldest come first.
fn edits(program: &RandomProgram) -> Vec<Edit> {
    let (nodes, results) = (program.function.nodes(), program.function.results());
    let mut edits: Vec<_> = results.iter().map(|&result| Edit::Return(vec![result])).collect();
    edits.extend(
        (0..results.len()).map(|index| Edit::Return([&results[..index], &results[index + 1..]].concat())),
    );
    edits.extend((0..nodes.len()).rev().map(Edit::Cut));
    edits.extend(nodes.iter().map(|node| Edit::Return(node.results.to_vec())));
    for (position, node) in nodes.iter().enumerate().filter(|(_, node)| node.op.is_control_flow()) {
        let first = usize::from(matches!(node.op, Op::While { .. }));
        edits.extend((first..node.op.computations().len()).map(|region| Edit::Inline(position, region)));
    }
    edits.push(Edit::ForgetDonations);
    edits
}

/// The edited program, without the nodes and parameters that it no longer needs.
fn apply(program: &RandomProgram, edit: &Edit) -> RandomProgram {
    let old = &program.function;
    let results = if let Edit::Return(values) = edit { values } else { old.results() };
    let mut inputs: Vec<(Value, Literal)> =
        old.parameters().iter().copied().zip(program.arguments.clone()).collect();
    let is_cut = |position| matches!(edit, Edit::Cut(cut) if *cut == position);
    let mut live: HashSet<Value> = results.iter().copied().collect();
    let mut kept = Vec::new();
    for (position, node) in old.nodes().iter().enumerate().rev() {
        if is_cut(position) {
            let values = apply(program, &Edit::Return(node.results.to_vec())).interpret().results;
            inputs.extend(node.results.iter().copied().zip(values));
        } else if node.results.iter().any(|result| live.contains(result))
            || node.op.has_effects() && !matches!(edit, Edit::Return(_))
        {
            live.extend(&node.operands);
            kept.push((position, node));
        }
    }
    inputs.retain(|(value, _)| live.contains(value));

    let builder = Builder::new("main");
    let declare =
        |(value, literal): &(Value, Literal)| (*value, builder.parameter(literal.ty().clone()).value());
    let mut copies: HashMap<_, _> = inputs.iter().map(declare).collect();
    for (position, node) in kept.into_iter().rev() {
        let operands: Vec<_> = node.operands.iter().map(|operand| copies[operand]).collect();
        let new = match *edit {
            Edit::Inline(inlined, region) if inlined == position => {
                let first = usize::from(matches!(node.op, Op::Case { .. }));
                builder.inline(node.op.computations()[region], &operands[first..]).unwrap()
            }
            _ => builder.push(node.op.clone(), &operands).unwrap().to_vec(),
        };
        copies.extend(node.results.iter().copied().zip(new));
    }

    let mut donations: Vec<(usize, usize)> = Vec::new();
    for &(parameter, result) in program.donations.iter().filter(|_| !matches!(edit, Edit::ForgetDonations)) {
        let parameter = inputs.iter().position(|(value, _)| *value == old.parameters()[parameter]);
        let is_free = |index: usize| donations.iter().all(|donation| donation.1 != index);
        let result =
            (0..results.len()).find(|&index| results[index] == old.results()[result] && is_free(index));
        donations.extend(parameter.zip(result));
    }
    let function = builder.finish(&results.iter().map(|result| copies[result]).collect::<Vec<_>>()).unwrap();
    RandomProgram {
        function,
        arguments: inputs.into_iter().map(|(_, literal)| literal).collect(),
        donations,
        ..*program
    }
}
