//! Tensors with an axis whose size a run decides.
//!
//! A node's lowering marks where such an axis arises, and [`wootz_ir::bounded`] rewrites what it has built before
//! the next node runs. So along an edge the tensor is a buffer and lengths, which are as plain as any other value
//! to branches, loops, lists and the folder.
//!
//! A bound is never below 2, so no lowering takes such an axis for one that is empty or that broadcasts.

use rustc_hash::FxHashMap;
use wootz_ir::bounded::{Padded, Remover};
use wootz_ir::{Extent, Op, Tensor};

use super::{Bounded, Executor, Id, Value};
use crate::{Error, Result};

pub(crate) const LEAST_BOUND: usize = 2;

#[derive(Default)]
pub(super) struct Rewrites {
    remover: Remover,
    /// The first node that has not been looked at.
    next: usize,
    /// The buffer and the lengths that stand for each result of a node that was rewritten.
    replaced: FxHashMap<Id, (Id, Vec<Option<Id>>)>,
}

impl Rewrites {
    fn get<'b>(&self, x: Tensor<'b>) -> Padded<'b> {
        let tensor = |value| x.builder().tensor(value);
        match self.replaced.get(&x.value()) {
            Some((buffer, lengths)) => {
                Padded { buffer: tensor(*buffer), lengths: lengths.iter().map(|n| n.map(tensor)).collect() }
            }
            None => Padded::whole(x),
        }
    }
}

impl Executor<'_> {
    /// Whether a size has been left to a run so far.
    pub(crate) fn has_bounds(&self) -> bool {
        !self.rewrites.borrow().replaced.is_empty()
    }

    /// Passes over the newest nodes, which have no bounded axis or are being given up.
    pub(super) fn skip_rewriting(&self) {
        self.rewrites.borrow_mut().next = self.builder.so_far().nodes().len();
    }

    /// Rewrites those of the newest nodes that have a bounded axis.
    pub(super) fn remove_bounds(&self) -> Result<()> {
        self.builder.status()?;
        let mut rewrites = self.rewrites.borrow_mut();
        let newest = rewrites.next..self.builder.so_far().nodes().len();
        let outcome = newest.into_iter().try_for_each(|position| self.rewrite(&mut rewrites, position));
        drop(rewrites);
        self.skip_rewriting();
        outcome
    }

    fn rewrite(&self, rewrites: &mut Rewrites, position: usize) -> Result<()> {
        let node = {
            let tape = self.builder.so_far();
            let node = &tape.nodes()[position];
            let is_marked = matches!(node.op, Op::SetLength { .. } | Op::Length { .. });
            if !is_marked && !node.operands.iter().any(|operand| rewrites.replaced.contains_key(operand)) {
                return Ok(());
            }
            node.clone()
        };
        self.regions.borrow_mut().discard(position);
        let operands = Vec::from_iter(node.operands.iter().map(|&x| rewrites.get(self.builder.tensor(x))));
        let results = rewrites.remover.apply(&self.builder, &node.op, &operands).map_err(|error| {
            let lengths = operands.iter().flat_map(|x| x.lengths.iter().flatten());
            unsupported!("{}", error.message).unless_sized(lengths.map(|length| length.value()))
        })?;
        for (&old, Padded { buffer, lengths }) in node.results.iter().zip(results) {
            rewrites
                .replaced
                .insert(old, (buffer.value(), lengths.iter().map(|n| n.map(Tensor::value)).collect()));
        }
        Ok(())
    }

    /// The buffer and the lengths of any tensor of the current node.
    pub(crate) fn padded<'b>(&self, x: Tensor<'b>) -> Result<Padded<'b>> {
        self.remove_bounds()?;
        Ok(self.rewrites.borrow().get(x))
    }

    /// The tensor that a lowering is given for a value that may be bounded.
    pub(crate) fn marked(&self, value: &Value) -> Result<Tensor<'_>> {
        let Value::Bounded(bounded) = value else { return self.tensor(None, value) };
        let buffer = self.tensor(None, &bounded.buffer)?;
        let extent = |(bound, length): (usize, &Option<Value>)| {
            Ok(Extent { bound, length: length.as_ref().map(|length| self.tensor(None, length)).transpose()? })
        };
        let shape =
            buffer.dims().into_iter().zip(&bounded.lengths).map(extent).collect::<Result<Vec<_>>>()?;
        Ok(buffer.with_extents(&shape))
    }

    /// What a tensor of the current node is to others. A length that is known makes its axis fixed.
    pub(crate) fn settled(&self, x: Tensor) -> Result<Value> {
        self.remove_bounds()?;
        if !self.has_bounds() {
            return Ok(x.into());
        }
        let padded = self.padded(x)?;
        let mut shape = padded.extents();
        for extent in &mut shape {
            let Some(length) = extent.length else { continue };
            let known = self.constant(length.value()).and_then(|length| length.integer_at(0));
            *extent = match known.or((extent.bound == 0).then_some(0)) {
                Some(size) => Extent::fixed(size.clamp(0, extent.bound as i128) as usize),
                None => Extent { bound: extent.bound.max(LEAST_BOUND), ..*extent },
            };
        }
        let buffer = padded.buffer.resize(&Extent::bounds(&shape));
        if !shape.iter().any(Extent::is_bounded) {
            // The fixed sizes in a shape stay constants, however they are picked out of it.
            let certain = self.certain(buffer.value()).filter(|_| self.known(buffer.value()).is_none());
            return Ok(certain.map_or(buffer.into(), |known| self.builder.constant(known).into()));
        }
        Ok(Bounded {
            buffer: buffer.into(),
            lengths: shape.iter().map(|extent| extent.length.map(Value::from)).collect(),
        }
        .into())
    }
}

/// The refusal of a bounded tensor by whatever needs every size.
pub(crate) fn needs_sizes(bounded: &Bounded) -> Error {
    let axis = bounded.lengths.iter().position(Option::is_some).unwrap_or(0);
    unsupported!(
        "the size of axis {axis} must be known at compile time, but depends on what only a run knows"
    )
    .unless_sized(bounded.unknowns())
}
