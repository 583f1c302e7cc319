//! Cuts closed functions out of the one list of nodes that all IR is first written to.
//!
//! With one list, a value means the same inside a branch or a loop as outside it, and so does what is
//! known of it. An attempt that is given up is a region that is never cut out.

use rustc_hash::{FxHashMap, FxHashSet};
use wootz_ir::{Builder, Computation, Function, Literal, Op, Tensor, TensorType, Values};

use super::Id;
use crate::Result;

/// The nodes of a branch, of a loop's condition or body, or of the whole program.
pub(super) struct Recording(Vec<usize>);

/// Tracks which nodes belong to a region that has ended.
#[derive(Default)]
pub(super) struct Regions {
    is_claimed: Vec<bool>,
}

impl Regions {
    /// Keeps a node out of every region.
    pub(super) fn discard(&mut self, node: usize) {
        self.is_claimed.resize(self.is_claimed.len().max(node + 1), false);
        self.is_claimed[node] = true;
    }

    /// The nodes in `start..end` that no inner region has.
    pub(super) fn claim(&mut self, start: usize, end: usize) -> Recording {
        self.is_claimed.resize(end, false);
        Recording((start..end).filter(|&node| !std::mem::replace(&mut self.is_claimed[node], true)).collect())
    }
}

/// What a function is to return: a value, padded to the type if need be, or else zeros.
pub(super) type Returned = (Option<Id>, TensorType);

/// The functions of some regions, which all take the same parameters.
pub(super) struct Outlined {
    pub functions: Vec<Computation>,
    /// The values from outside that they take after the parameters that were asked for.
    pub captures: Vec<Id>,
}

/// Constants belong to no region: they are copied to wherever they are used.
pub(super) fn constant(tape: &Function, value: Id) -> Option<&Literal> {
    match &tape.producer(value)?.op {
        Op::Constant(literal) => Some(literal),
        _ => None,
    }
}

pub(super) fn outline(
    tape: &Function,
    name: &str,
    parameters: &[Id],
    regions: &[(&Recording, Vec<Returned>)],
) -> Result<Outlined> {
    let (mut captures, mut taken) = (Vec::new(), FxHashSet::from_iter(parameters.iter().copied()));
    let mut needed_nodes = Vec::new();
    for (Recording(nodes), results) in regions {
        let mut wanted = FxHashSet::from_iter(results.iter().filter_map(|(value, _)| *value));
        let mut needed = Vec::new();
        for node in nodes.iter().rev().map(|&position| &tape.nodes()[position]) {
            let uses = node.results.iter().filter(|result| wanted.remove(result)).count();
            if uses > 0 || node.op.has_effects() {
                wanted.extend(&node.operands);
                needed.push(node);
            }
        }
        let mut outside = Vec::from_iter(wanted);
        outside.sort();
        captures.extend(
            outside.into_iter().filter(|&value| constant(tape, value).is_none() && taken.insert(value)),
        );
        needed_nodes.push(needed);
    }

    let mut functions = Vec::new();
    for ((_, results), needed) in regions.iter().zip(needed_nodes) {
        let builder = Builder::new(name);
        let declare = |&value: &Id| (value, builder.parameter(tape.ty(value).clone()).value());
        let mut copies = FxHashMap::from_iter(parameters.iter().chain(&captures).map(declare));
        let copy = |copies: &mut FxHashMap<Id, Id>, value: Id| {
            *copies.entry(value).or_insert_with(|| {
                let literal = constant(tape, value).expect("all else from outside is a parameter");
                builder.constant(literal.clone()).value()
            })
        };
        for node in needed.into_iter().rev() {
            let operands: Values = node.operands.iter().map(|&operand| copy(&mut copies, operand)).collect();
            builder.set_location(node.location.clone());
            copies.extend(node.results.iter().copied().zip(builder.push(node.op.clone(), &operands)?));
        }
        let returned = |(value, ty): &Returned| {
            conformed(&builder, value.map(|value| copy(&mut copies, value)), ty).value()
        };
        let results = Vec::from_iter(results.iter().map(returned));
        functions.push(builder.finish(&results)?);
    }
    Ok(Outlined { functions, captures })
}

/// The value, with zeros after it along each axis that is shorter than the type's.
pub(super) fn conformed<'b>(builder: &'b Builder, value: Option<Id>, ty: &TensorType) -> Tensor<'b> {
    value.map_or_else(|| builder.full(ty, 0.0), |value| builder.tensor(value).resize(&ty.dims))
}
