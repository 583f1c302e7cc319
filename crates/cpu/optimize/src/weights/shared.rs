//! Gives weights that several functions read one layout, so that they are stored once.
//!
//! ```text
//! one row:    dot(x, w)               →    dot(x, view(barrier(packed)))
//! many rows:  dot(x, view(packed))         dot(x, view(barrier(packed)))
//! ```
//!
//! The barrier keeps later passes from folding the view, or packing the weights again.

use rustc_hash::{FxHashMap, FxHashSet};
use wootz_ir::{Builder, Computation, Function, Literal, Op, Result, Tensor, Value};
use wootz_machine::Machine;

use super::{Layout, Packing, find, is_constant};
use crate::rebuild::rebuild;
use crate::simplify::{is_weights, keeping_weights};
use crate::{Options, dead_code, inline};

/// What one function would make of a constant.
#[derive(PartialEq)]
struct Wish {
    /// `None` is for the constant as it lies.
    packing: Option<Packing>,
    /// The views of it that would be folded.
    views: Vec<Op>,
}

#[derive(Default)]
struct Wishes {
    all: Vec<Wish>,
    /// Whether it has a reader that is no product, for which strips might have to be copied out in every run.
    has_other_reader: bool,
    /// Whether a view of it leads to arithmetic, which may yet be folded.
    may_be_folded: bool,
}

/// Equal functions, simplified. Weights that they would all lay out alike are left to [`run`](super::run).
pub fn share(functions: &[Computation], options: &Options) -> Result<Vec<Computation>> {
    let prepare = |function| dead_code::run(&sunk(&keeping_weights(&inline::run(function)?, options)?, &[])?);
    let functions = functions.iter().map(prepare).collect::<Result<Vec<_>>>()?;
    let (mut wishes, mut seen, mut unread) =
        (FxHashMap::default(), FxHashSet::default(), Vec::from_iter(&functions));
    while let Some(function) = unread.pop() {
        note_wishes(function, options.machine, &mut wishes);
        let nested = function.nodes().iter().flat_map(|node| node.op.computations());
        unread.extend(nested.filter(|&nested| seen.insert(nested)));
    }
    let mut stored = FxHashMap::default();
    for (literal, Wishes { all, has_other_reader, may_be_folded }) in wishes {
        if may_be_folded || all.iter().all(|wish| *wish == all[0]) {
            continue;
        }
        let packings = || all.iter().filter_map(|wish| wish.packing.as_ref());
        let votes = |packing: &&Packing| packings().filter(|other| other == packing).count();
        let packing = packings().max_by_key(votes).filter(|_| !has_other_reader).cloned();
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
    functions.iter().map(fixed).collect()
}

/// Reshapes are folded, so it is its elements that make a constant the same.
fn flat(literal: &Literal) -> Literal {
    literal.reshaped(&[literal.ty().count()]).expect("the count is kept")
}

fn is_view(op: &Op) -> bool {
    matches!(op, Op::Reshape { .. } | Op::Transpose { .. } | Op::Reverse { .. })
}

/// The weights that `value` is a view of, and the ops from those to it.
fn origin(function: &Function, value: Value) -> Option<(Value, Vec<Op>)> {
    let node = function.producer(value)?;
    let (weights, mut ops) = match &node.op {
        Op::Constant(literal) if is_weights(literal.ty()) => (value, Vec::new()),
        op if is_view(op) => origin(function, node.operands[0])?,
        _ => return None,
    };
    ops.push(node.op.clone());
    Some((weights, ops))
}

/// Makes weights again inside each loop and branch that takes them, beside the products that say how they should lie.
/// The last parameters are made by the ops in `known`, where it has any.
fn sunk(function: &Computation, known: &[Option<Vec<Op>>]) -> Result<Computation> {
    Builder::try_function(function.name(), &function.types(function.parameters()), |builder, parameters| {
        let mut arguments = parameters.to_vec();
        for (argument, ops) in arguments.iter_mut().rev().zip(known.iter().rev()) {
            if let Some([constant, views @ ..]) = ops.as_deref() {
                *argument =
                    views.iter().fold(builder.apply(constant.clone(), &[]), |x, view| x.apply(view.clone()));
            }
        }
        function.replay(arguments, |node, operands| {
            builder.set_location(node.location.clone());
            let unchanging = match &node.op {
                Op::While { .. } => &operands[node.results.len()..],
                Op::Case { .. } => &operands[1..],
                op => return builder.apply_many(op.clone(), operands),
            };
            let known =
                Vec::from_iter(unchanging.iter().map(|x| Some(origin(&builder.so_far(), x.value())?.1)));
            builder.apply_many(node.op.map_computations(|region| sunk(region, &known))?, operands)
        })
    })
}

fn note_wishes(function: &Function, machine: Machine, wishes: &mut FxHashMap<Literal, Wishes>) {
    let mut packed = find(function, machine, |value| is_constant(function, value));
    let mut readers = FxHashMap::<Value, Vec<(&Op, bool)>>::default();
    for node in function.nodes() {
        for (weights, ops) in node.operands.iter().filter_map(|&operand| origin(function, operand)) {
            readers.entry(weights).or_default().push((&node.op, ops.len() > 1));
        }
    }
    for node in function.nodes() {
        let (Op::Constant(literal), [weights]) = (&node.op, &node.results[..]) else { continue };
        let Some(readers) = readers.get(weights) else { continue };
        let (wishes, ops) =
            (wishes.entry(flat(literal)).or_default(), || readers.iter().map(|reader| reader.0));
        let views = ops().filter(|op| is_view(op)).cloned().collect();
        wishes.all.push(Wish { packing: packed.remove(weights).map(|weights| weights.packing), views });
        wishes.has_other_reader |=
            ops().any(|op| !is_view(op) && !matches!(op, Op::Dot { .. } | Op::Convolution(_)));
        wishes.may_be_folded |= readers.iter().any(|&(op, is_of_view)| is_of_view && op.is_elementwise());
    }
}

/// A view of the elements in the order that they had before `packing`.
fn unpacked<'b>(packing: &Packing, packed: Tensor<'b>) -> Tensor<'b> {
    let undo = |x: Tensor<'b>, layout: &Layout| layout.viewed(x.reshape(&layout.stored_dims()), &layout.dims);
    packing.layouts.iter().rev().fold(packed, undo)
}
