//! Gives weights that several functions read one layout, so that they are stored once.
//!
//! ```text
//! one row:    dot(x, w)               →    dot(x, view(barrier(packed)))
//! many rows:  dot(x, view(packed))         dot(x, view(barrier(packed)))
//! ```
//!
//! The barrier keeps later passes from folding the view, or packing the weights again.

use rustc_hash::{FxHashMap, FxHashSet};
use wootz_ir::{Computation, Function, Literal, Op, Result, Tensor, Value};
use wootz_machine::Machine;

use super::{Packing, find, is_constant, view_chain};
use crate::rebuild::rebuild;

/// What the functions would each make of one constant.
#[derive(Default)]
struct Wishes {
    /// `None` is for the constant as it lies.
    packings: Vec<Option<Packing>>,
    /// Whether it has a reader that is no product, for which strips might have to be copied out in every run.
    has_other_reader: bool,
}

/// The functions must be simplified. Weights that they would all lay out alike are left to [`run`](super::run).
pub fn share(functions: &[Computation], machine: Machine) -> Result<Vec<Computation>> {
    let (mut wishes, mut seen, mut unread) =
        (FxHashMap::default(), FxHashSet::default(), Vec::from_iter(functions));
    while let Some(function) = unread.pop() {
        note_wishes(function, machine, &mut wishes);
        let nested = function.nodes().iter().flat_map(|node| node.op.computations());
        unread.extend(nested.filter(|&nested| seen.insert(nested)));
    }
    let mut stored = FxHashMap::default();
    for (literal, Wishes { packings, has_other_reader }) in wishes {
        if packings.iter().all(|packing| *packing == packings[0]) {
            continue;
        }
        let votes = |packing: &&Packing| packings.iter().flatten().filter(|other| other == packing).count();
        let packing = packings.iter().flatten().max_by_key(votes).filter(|_| !has_other_reader).cloned();
        let kept = match &packing {
            Some(packing) => {
                Literal::build(packing.ty.clone(), |bytes| packing.apply(literal.bytes(), bytes))?
            }
            None => literal.clone(),
        };
        stored.insert(literal, (kept, packing));
    }
    let fixed = |function: &Computation| {
        rebuild(function, |builder, op, _| {
            let Op::Constant(literal) = op else { return Ok(None) };
            Ok(stored.get(&flat(literal)).map(|(kept, packing)| {
                let kept = builder.constant(kept.clone()).apply(Op::Barrier);
                vec![
                    packing
                        .as_ref()
                        .map_or(kept, |packing| unpacked(packing, kept))
                        .reshape(&literal.ty().dims),
                ]
            }))
        })
    };
    if stored.is_empty() { Ok(functions.to_vec()) } else { functions.iter().map(fixed).collect() }
}

/// Reshapes are folded, so it is its elements that make a constant the same.
fn flat(literal: &Literal) -> Literal {
    literal.reshaped(&[literal.ty().count()]).expect("the count is kept")
}

fn note_wishes(function: &Function, machine: Machine, wishes: &mut FxHashMap<Literal, Wishes>) {
    let mut packed = find(function, machine, |value| is_constant(function, value));
    let is_neutral = |op: &Op| {
        matches!(op, Op::Dot { .. } | Op::Convolution(_) | Op::Reshape { .. } | Op::Transpose { .. })
    };
    let others = function.nodes().iter().filter(|node| !is_neutral(&node.op)).flat_map(|node| &node.operands);
    let origin = |&value: &Value| view_chain(function, value).last();
    let read_otherwise = FxHashSet::from_iter(others.chain(function.results()).filter_map(origin));
    for node in function.nodes() {
        if let Op::Constant(literal) = &node.op {
            let wish = wishes.entry(flat(literal)).or_default();
            wish.packings.push(packed.remove(&node.results[0]).map(|weights| weights.packing));
            wish.has_other_reader |= read_otherwise.contains(&node.results[0]);
        }
    }
}

/// A view of the elements in the order that they had before `packing`.
fn unpacked<'b>(packing: &Packing, packed: Tensor<'b>) -> Tensor<'b> {
    let undo =
        |x: Tensor<'b>, layout: &super::Layout| layout.viewed(x.reshape(&layout.stored_dims()), &layout.dims);
    packing.layouts.iter().rev().fold(packed, undo)
}
