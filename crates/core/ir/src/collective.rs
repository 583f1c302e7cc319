//! Ops among the devices that run one program. A device is known by its *rank*, from 0.

use std::sync::Arc;

use crate::Computation;

/// Lists of ranks. No rank is in two of them.
pub type Groups = Arc<[Box<[usize]>]>;

/// Pairs of a source and a target. No target is in two of them.
pub type Pairs = Arc<[(usize, usize)]>;

/// Each has one operand and one result. The groups of the two that combine hold every device. Of the others,
/// a device that is in no group, or is no target, gets zeros.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Collective {
    /// Combines the operands of a group in its order, from the left. Groups may differ in size.
    AllReduce { groups: Groups, combiner: Computation },
    /// Member `i` gets part `i`, along `axis`, of what `AllReduce` would give.
    ReduceScatter { groups: Groups, axis: usize, combiner: Computation },
    /// Joins the operands of a group along `axis`.
    AllGather { groups: Groups, axis: usize },
    /// Member `i` gets part `i`, along `split_axis`, of each member's operand, joined along `concat_axis`.
    AllToAll { groups: Groups, split_axis: usize, concat_axis: usize },
    /// Each member gets the operand of the first.
    Broadcast { groups: Groups },
    /// Each target gets its source's operand.
    Permute { pairs: Pairs },
}

impl Collective {
    pub(crate) fn combiner(&self) -> Option<&Computation> {
        match self {
            Self::AllReduce { combiner, .. } | Self::ReduceScatter { combiner, .. } => Some(combiner),
            _ => None,
        }
    }

    pub(crate) fn combiner_mut(&mut self) -> Option<&mut Computation> {
        match self {
            Self::AllReduce { combiner, .. } | Self::ReduceScatter { combiner, .. } => Some(combiner),
            _ => None,
        }
    }
}

/// How one operand of an [`Exchange`](crate::Op::Exchange) moves. These are the collectives that work on
/// whole blocks of memory.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Route {
    /// Stacks the operands of a group along a new first axis.
    Stack(Groups),
    /// `AllToAll` on a first axis that has an item for each member.
    Deal(Groups),
    /// The sum, from the left, of what `Deal` would give, for `f32` and `f64`. It spares copying the terms.
    Sum(Groups),
    /// `Permute`.
    Send(Pairs),
}

/// The number of members of the first group, which is that of all unless they are an `AllReduce`'s.
pub fn group_size(groups: &Groups) -> usize {
    groups.first().map_or(0, |group| group.len())
}
