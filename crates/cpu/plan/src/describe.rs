//! Names kernels, counts their work and lists their ops, for people.

use std::collections::BTreeSet;

use wootz_ir::{Definition, Function, Node, Op};

use crate::fusion::{Piece, Work};
use crate::placement::{Placement, Placements};
use crate::{Chain, Combine, Expr, KernelInfo, Nest};

pub(crate) fn nest(function: &Function, pieces: &[Piece], nest: &Nest, bytes: &[usize]) -> KernelInfo {
    // A group is known by its reduction, or else by what it ends in.
    let main = pieces.iter().rfind(|piece| piece.work == Work::Fold).unwrap_or(&pieces[pieces.len() - 1]);
    let node = &function.nodes()[main.node];
    let extents: Vec<_> =
        nest.exprs.extents().iter().filter(|&&extent| extent > 1).map(usize::to_string).collect();
    let others = if pieces.len() > 1 { format!(" and {} more", pieces.len() - 1) } else { String::new() };

    let steps = nest.exprs.extents().iter().fold(1u64, |steps, &extent| steps.saturating_mul(extent as u64));
    let operations = nest.body().into_iter().filter(|&id| matches!(nest.exprs[id], Expr::Apply(..))).count()
        + nest
            .reductions
            .iter()
            .map(|reduction| 1 + usize::from(matches!(reduction.combine, Combine::SumOfProducts)))
            .sum::<usize>();
    let touched = nest
        .loaded()
        .into_iter()
        .chain(nest.stored())
        .map(|storage| (bytes[storage.0] as u64).min(steps.saturating_mul(8)));
    KernelInfo {
        name: format!("{}{others} over {}", op_name(&node.op), extents.join("x")),
        location: node.location.clone(),
        flops: steps.saturating_mul(operations as u64),
        bytes: touched.fold(0, u64::saturating_add),
    }
}

/// Adds the last link of `chain`. Links mostly read the same rows, so the chain moves what its largest does.
pub(crate) fn extend_chain(info: &mut KernelInfo, chain: &Chain, link: &KernelInfo) {
    info.name = format!("{} loops from {}", chain.links.len(), chain.links[0].name);
    info.flops = info.flops.saturating_add(link.flops);
    info.bytes = info.bytes.max(link.bytes);
}

pub(crate) fn routine(function: &Function, node: &Node, flops: u64) -> KernelInfo {
    let shape = |&value| function.ty(value).dims.iter().map(usize::to_string).collect::<Vec<_>>().join("x");
    let shapes: Vec<_> = node.operands.iter().map(shape).collect();
    let bytes = node
        .operands
        .iter()
        .chain(&node.results)
        .map(|&value| function.ty(value).bytes() as u64)
        .fold(0, u64::saturating_add);
    KernelInfo {
        name: format!("{} of {}", op_name(&node.op), shapes.join(", ")),
        location: node.location.clone(),
        flops,
        bytes,
    }
}

/// The positions of the pieces' nodes, and of all that is inlined into them.
pub(crate) fn members(placements: &Placements, pieces: &[Piece]) -> BTreeSet<usize> {
    let function = placements.function;
    let mut members = BTreeSet::from_iter(pieces.iter().map(|piece| piece.node));
    let operands = |piece: &Piece| match (&function.nodes()[piece.node].operands, piece.work) {
        (operands, Work::Part { operand, .. }) => &operands[operand..=operand],
        (operands, _) => &operands[..],
    };
    let mut pending = Vec::from_iter(pieces.iter().flat_map(operands));
    while let Some(&value) = pending.pop() {
        if let Definition::Result { node, .. } = function.definition(value)
            && placements.of(value) == Placement::Inline
            && members.insert(node)
        {
            pending.extend(&function.nodes()[node].operands);
        }
    }
    members
}

fn op_name(op: &Op) -> &'static str {
    let qualified = match op {
        Op::Unary(op) => op.name(),
        Op::Binary(op) => op.name(),
        Op::Iota { .. } => "iota",
        Op::Compare { .. } => "compare",
        Op::Select => "select",
        Op::Convert(_) | Op::Bitcast(_) => "convert",
        Op::Broadcast { .. } => "broadcast",
        Op::Transpose { .. } => "transpose",
        Op::Reverse { .. } => "reverse",
        Op::Slice(_) | Op::DynamicSlice { .. } => "slice",
        Op::Pad(_) => "pad",
        Op::Concatenate { .. } => "concatenate",
        Op::DynamicUpdateSlice => "update_slice",
        Op::Gather { .. } => "gather",
        Op::Scatter { .. } => "scatter",
        Op::Reduce { .. } => "reduce",
        Op::ReduceWindow { .. } => "reduce_window",
        Op::Scan { .. } => "scan",
        Op::Sort { .. } => "sort",
        Op::TopK { .. } => "top_k",
        Op::Cholesky { .. } => "cholesky",
        Op::Lu => "lu",
        Op::Qr => "qr",
        Op::HouseholderProduct | Op::HouseholderMultiply { .. } => "householder",
        Op::TriangularSolve(_) => "triangular_solve",
        Op::Dot { .. } => "dot",
        Op::Convolution(_) => "convolution",
        _ => "map",
    };
    qualified.rsplit('.').next().unwrap_or(qualified)
}
