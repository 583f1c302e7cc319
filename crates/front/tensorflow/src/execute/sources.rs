//! Finds the parameters that values are computed from.

use rustc_hash::FxHashSet;
use wootz_ir::{Function, Node, Op};

use super::Id;

pub(super) fn parameters(function: &Function, values: impl IntoIterator<Item = Id>) -> FxHashSet<Id> {
    let mut reached = FxHashSet::from_iter(values);
    for node in function.nodes().iter().rev() {
        let results =
            Vec::from_iter((0..node.results.len()).filter(|&index| reached.remove(&node.results[index])));
        if !results.is_empty() {
            reached.extend(operands(node, &results).into_iter().map(|position| node.operands[position]));
        }
    }
    reached
}

/// The positions of the parameters that the results at some positions are computed from.
fn positions(function: &Function, results: &[usize]) -> Vec<usize> {
    let reached = parameters(
        function,
        results.iter().filter_map(|&position| function.results().get(position).copied()),
    );
    (0..function.parameters().len())
        .filter(|&position| reached.contains(&function.parameters()[position]))
        .collect()
}

fn operands(node: &Node, results: &[usize]) -> Vec<usize> {
    match &node.op {
        Op::Case { branches } => {
            let arguments = branches.iter().flat_map(|branch| positions(branch, results));
            arguments.map(|position| position + 1).chain([0]).collect()
        }
        Op::While { condition, body } => {
            let (mut all, mut new) = (Vec::new(), [results, &positions(condition, &[0])].concat());
            while !new.is_empty() {
                all.extend(&new);
                new = positions(body, &new);
                new.retain(|position| !all.contains(position));
            }
            all
        }
        _ => (0..node.operands.len()).collect(),
    }
}
