//! The copies that end a block, for results that could not be computed in their places.

use rustc_hash::FxHashSet;
use wootz_vir::Machine;

use super::arena::padded;
use crate::{Place, Rotation};

/// A loop ends by copying its state back, which takes up to the square of this in copies.
const LONGEST_ROTATION: usize = 4;

#[derive(Clone, Copy)]
pub(super) struct Move {
    pub from: Place,
    pub to: Place,
    pub bytes: usize,
}

/// Takes out the move from the spare of state `first`, and the moves that go on from there.
pub(super) fn take_rotation(moves: &mut Vec<Move>, first: usize) -> Rotation {
    moves.retain(|pending| pending.to != Place::Parameter(first));
    let (mut rotation, mut last) = (vec![first], first);
    while rotation.len() < LONGEST_ROTATION
        && let Some(position) = moves.iter().position(|pending| pending.from == Place::Parameter(last))
        && let Place::Parameter(next) = moves[position].to
    {
        moves.remove(position);
        rotation.push(next);
        last = next;
    }
    rotation
}

/// Orders moves that are meant to happen at once, so that none overwrites the source of another. A cycle
/// goes through more scratch.
pub(super) fn order(mut pending: Vec<Move>, scratch_bytes: &mut usize, machine: Machine) -> Vec<Move> {
    pending.retain(|pending| pending.from != pending.to && pending.bytes > 0);
    let (mut ordered, offset) = (Vec::new(), *scratch_bytes);
    while let Some(&first) = pending.first() {
        let (sources, before) =
            (FxHashSet::from_iter(pending.iter().map(|pending| pending.from)), ordered.len());
        ordered.extend(pending.extract_if(.., |pending| !sources.contains(&pending.to)));
        if ordered.len() == before {
            // Only cycles are left, and this one will be done before another is broken.
            pending[0].from = Place::Scratch { offset };
            ordered.push(Move { to: pending[0].from, ..first });
            *scratch_bytes = (*scratch_bytes).max(offset + padded(first.bytes, machine));
        }
    }
    ordered
}
