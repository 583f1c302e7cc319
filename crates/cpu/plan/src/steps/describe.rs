//! Names kernels, counts their work and lists their ops, for people.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use wootz_ir::{Definition, Function, Node, Op};

use crate::fusion::{Piece, Work};
use crate::lowering::{Lowered, Lowering, Placement};
use crate::{Abreast, Banded, Combine, Expr, KernelInfo, Nest, Storage};

pub(super) fn nest(
    lowered: &Lowered,
    pieces: &[Piece],
    nest: &Nest,
    bytes: impl Fn(Storage) -> usize,
) -> KernelInfo {
    // A group is known by its reduction, or else by what it ends in.
    let reduces = |piece: &&Piece| matches!(lowered.lowering(piece.node), Lowering::Reduction(_));
    let node = lowered.node(pieces.iter().rfind(reduces).unwrap_or(&pieces[pieces.len() - 1]).node);
    let extents: Vec<_> =
        nest.exprs.extents().iter().filter(|&&extent| extent > 1).map(usize::to_string).collect();
    let others = if pieces.len() > 1 { format!(" and {} more", pieces.len() - 1) } else { String::new() };

    let iterations = nest
        .exprs
        .extents()
        .iter()
        .fold(1u64, |iterations, &extent| iterations.saturating_mul(extent as u64));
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
        .map(|storage| (bytes(storage) as u64).min(iterations.saturating_mul(8)));
    KernelInfo {
        name: format!("{}{others} over {}", op_name(&node.op), extents.join("x")),
        location: node.location.clone(),
        flops: iterations.saturating_mul(operations as u64),
        bytes: touched.fold(0, u64::saturating_add),
        chunks: 1,
    }
}

/// Its members mostly read the same rows, so it moves what the largest does.
pub(super) fn banded(banded: &Banded) -> KernelInfo {
    let infos = banded.members.iter().map(|member| &member.info);
    let main = heaviest(infos.clone());
    KernelInfo {
        name: format!("{} loops around {}", banded.members.len(), main.name),
        location: main.location.clone(),
        flops: infos.clone().map(|info| info.flops).fold(0, u64::saturating_add),
        bytes: infos.map(|info| info.bytes).fold(0, u64::max),
        chunks: banded.members[0].schedule.shared_chunks(),
    }
}

pub(super) fn abreast(abreast: &Abreast) -> KernelInfo {
    let infos = abreast.members.iter().map(|member| &member.info);
    let main = heaviest(infos.clone());
    KernelInfo {
        name: format!("{} beside {} more", main.name, abreast.members.len() - 1),
        location: main.location.clone(),
        flops: infos.clone().map(|info| info.flops).fold(0, u64::saturating_add),
        bytes: infos.map(|info| info.bytes).fold(0, u64::saturating_add),
        chunks: abreast.chunks,
    }
}

/// A kernel of several members is known by the first of those with the most arithmetic.
fn heaviest<'i>(members: impl Iterator<Item = &'i KernelInfo>) -> &'i KernelInfo {
    members.min_by_key(|info| Reverse(info.flops)).expect("a kernel has members")
}

pub(super) fn routine(function: &Function, node: &Node, flops: u64, chunks: usize) -> KernelInfo {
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
        chunks,
    }
}

/// The positions of the pieces' nodes, and of all that is inlined into them.
pub(super) fn nodes(lowered: &Lowered, pieces: &[Piece]) -> BTreeSet<usize> {
    let function = lowered.function;
    let mut nodes = BTreeSet::from_iter(pieces.iter().map(|piece| piece.node));
    let operands = |piece: &Piece| match (&function.nodes()[piece.node].operands, piece.work) {
        (operands, Work::Part { operand, .. }) => &operands[operand..=operand],
        (operands, _) => &operands[..],
    };
    let mut pending = Vec::from_iter(pieces.iter().flat_map(operands));
    while let Some(&value) = pending.pop() {
        if let Definition::Result { node, .. } = function.definition(value)
            && lowered.placement(value) == Placement::Inline
            && nodes.insert(node)
        {
            pending.extend(&function.nodes()[node].operands);
        }
    }
    nodes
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
        Op::Dft { .. } => "fft",
        Op::Lu => "lu",
        Op::Qr => "qr",
        Op::Eigh { .. } => "eigh",
        Op::Svd { .. } => "svd",
        Op::HouseholderProduct | Op::HouseholderMultiply { .. } => "householder",
        Op::TriangularSolve(_) => "triangular_solve",
        Op::Dot { .. } => "dot",
        Op::Convolution(_) => "convolution",
        _ => "map",
    };
    qualified.rsplit('.').next().unwrap_or(qualified)
}
