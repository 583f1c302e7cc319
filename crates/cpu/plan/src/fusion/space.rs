//! The loops that a piece needs, and those that would suit two pieces at once.

use wootz_ir::{IndexingAxes, Op};

use super::Piece;
use crate::AxisRole::{self, Ordered, Parallel, Reduced};
use crate::lowering::{Lowered, Lowering};

/// The axes that a piece loops over, outermost first. Each has two iterations or more.
#[derive(Clone)]
pub(crate) struct Space {
    pub axes: Vec<SpaceAxis>,
}

#[derive(Clone, Copy)]
pub(crate) struct SpaceAxis {
    pub extent: usize,
    /// Without one, it can take any.
    pub role: Option<AxisRole>,
}

impl Space {
    fn new(dims: &[usize], role: impl Fn(usize) -> Option<AxisRole>) -> Self {
        let axes = dims.iter().enumerate().map(|(axis, &extent)| SpaceAxis { extent, role: role(axis) });
        Self { axes: axes.filter(|axis| axis.extent > 1).collect() }
    }

    /// `None` if the piece has no loops.
    pub(super) fn of(lowered: &Lowered, piece: Piece) -> Option<Self> {
        let (function, node) = (lowered.function, lowered.node(piece.node));
        if let Some(ty) = piece.mapped(lowered).map(|value| function.ty(value)) {
            return (!lowered.setting.is_small(ty)).then(|| Self::new(&ty.dims, |_| None));
        }
        let dims = |operand: usize| &function.ty(node.operands[operand]).dims;
        let reduced_if = |is_reduced| Some(if is_reduced { Reduced } else { Parallel });
        Some(match (lowered.lowering(piece.node), &node.op) {
            (Lowering::Reduction(_), Op::Reduce { axes, .. }) => {
                Self::new(dims(0), |axis| reduced_if(axes.contains(&axis)))
            }
            (Lowering::Reduction(reducer), _) => {
                let (result, reduced) = (&reducer.terms.result, &reducer.terms.reduced);
                Self::new(&[&result[..], reduced].concat(), |axis| reduced_if(axis >= result.len()))
            }
            (_, Op::Pad(_)) => Self::new(&function.ty(node.results[0]).dims, |_| Some(Parallel)),
            (_, Op::Scan { axis: scanned, .. }) => Self::new(dims(0), |axis| reduced_if(axis == *scanned)),
            (_, Op::Scatter { axes, .. }) => {
                let updates = dims(node.operands.len() - 1);
                let apart = separating_axes(axes, dims(0).len(), updates.len());
                Self::new(updates, |axis| Some(if apart.contains(&axis) { Parallel } else { Ordered }))
            }
            _ => return None,
        })
    }

    /// The coarsest space that is each of the two with some axes split.
    pub(super) fn common(&self, other: &Self) -> Option<Self> {
        let (mut left, mut right, mut axes) = (self.axes.clone(), other.axes.clone(), Vec::new());
        while let Some((a, b)) = left.last_mut().zip(right.last_mut()) {
            let extent = a.extent.min(b.extent);
            if a.extent.max(b.extent) % extent != 0 || a.role.zip(b.role).is_some_and(|(a, b)| a != b) {
                return None;
            }
            axes.insert(0, SpaceAxis { extent, role: a.role.or(b.role) });
            (a.extent, b.extent) = (a.extent / extent, b.extent / extent);
            left.pop_if(|axis| axis.extent == 1);
            right.pop_if(|axis| axis.extent == 1);
        }
        (left.is_empty() && right.is_empty()).then_some(Self { axes })
    }
}

/// The axes of a scatter's updates on which two must agree if they are to meet: batches, and windows that no index
/// moves.
fn separating_axes(axes: &IndexingAxes, tensor_rank: usize, updates_rank: usize) -> Vec<usize> {
    let windows = axes.spanned(tensor_rank).zip(&axes.window);
    let fixed = windows.filter(|(spanned, _)| !axes.indexed.contains(spanned)).map(|(_, &window)| window);
    let points = Vec::from_iter((0..updates_rank).filter(|axis| !axes.window.contains(axis)));
    let batches = axes.indices_batch.iter().map(|&axis| points[axis - usize::from(axis > axes.index_vector)]);
    fixed.chain(batches).collect()
}
