//! Builds the function of a band from nodes of a whole function.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use wootz_ir::analysis::RowAxis;
use wootz_ir::{Builder, Computation, ElementType, Function, Node, Op, Result, Tensor, TensorType, Value};

use super::cut::Cutter;

/// A function of some rows, as it is built. What it needs from outside becomes its parameters.
pub(super) struct RowBuilder<'f> {
    outside: &'f Function,
    pub builder: Builder,
    operands: RefCell<Vec<(Value, Value)>>,
}

impl<'f> RowBuilder<'f> {
    /// The rows are neighbours, and go by the number of the first.
    pub fn new(outside: &'f Function) -> Self {
        Self::picking(outside, TensorType::scalar(ElementType::I64))
    }

    /// The rows go by a vector of their numbers.
    pub fn picking(outside: &'f Function, numbers: TensorType) -> Self {
        let builder = Builder::new("row");
        builder.parameter(numbers);
        Self { outside, builder, operands: RefCell::default() }
    }

    pub fn row(&self) -> Tensor<'_> {
        let row = self.builder.so_far().parameters()[0];
        self.builder.tensor(row)
    }

    /// A value from outside. What costs nothing to make again is made here, where loops can see what it is.
    pub fn whole(&self, value: Value) -> Tensor<'_> {
        if let Some(node) = self.outside.producer(value).filter(|node| is_free(&node.op)) {
            let operands = Vec::from_iter(node.operands.iter().map(|&operand| self.whole(operand)));
            return self.builder.apply(node.op.clone(), &operands);
        }
        let mut operands = self.operands.borrow_mut();
        let known = operands.iter().find(|&&(outer, _)| outer == value).map(|&(_, inner)| inner);
        self.builder.tensor(known.unwrap_or_else(|| {
            let inner = self.builder.parameter(self.outside.ty(value).clone()).value();
            operands.push((value, inner));
            inner
        }))
    }

    /// The function, with the row's number last, and its other operands.
    pub fn finish(self, results: &[Value]) -> Result<(Computation, Vec<Value>)> {
        self.builder.status()?;
        let function = self.builder.finish(results)?;
        let mut types = function.types(function.parameters());
        types.rotate_left(1);
        let reordered = Builder::try_function("row", &types, |builder, parameters| {
            let mut arguments = parameters.to_vec();
            arguments.rotate_right(1);
            builder.expand(&function, &arguments)
        })?;
        Ok((reordered, self.operands.into_inner().into_iter().map(|(outer, _)| outer).collect()))
    }
}

/// Whether an op costs nothing once it is fused into its readers.
pub(super) fn is_free(op: &Op) -> bool {
    op.is_view() || matches!(op, Op::Constant(_) | Op::Iota { .. })
}

/// Whether an op makes each element from a few others, so that a band can make its own.
pub(super) fn is_cheap(op: &Op) -> bool {
    op.is_elementwise()
        || matches!(op, Op::Bitcast(_) | Op::Gather { .. } | Op::Pad(_) | Op::Concatenate { .. })
}

/// The elements in a row of a tensor, unless they lie together.
pub(super) fn apart(ty: &TensorType, axis: usize) -> usize {
    if ty.dims[..axis].iter().all(|&dim| dim == 1) { 0 } else { ty.count() / ty.dims[axis] }
}

/// Copies nodes into a [`RowBuilder`], cut down to a band.
pub(super) struct Copier<'b, 'a> {
    inner: &'b RowBuilder<'b>,
    cutter: Cutter<'a>,
    /// Whether a value, or a band along an axis of it, is computed again rather than read. A band of a view always is,
    /// so the whole view need never be stored.
    is_remade: &'a dyn Fn(Value, Option<usize>) -> bool,
    /// By the outer value, and the axis on which only a band of it is wanted.
    known: FxHashMap<(Value, Option<usize>), Tensor<'b>>,
    /// How many elements of each row lie [`apart`] in what is read.
    pub copied: usize,
}

impl<'b, 'a> Copier<'b, 'a> {
    pub fn new(
        inner: &'b RowBuilder<'b>,
        cutter: Cutter<'a>,
        is_remade: &'a dyn Fn(Value, Option<usize>) -> bool,
    ) -> Self {
        Self { inner, cutter, is_remade, known: FxHashMap::default(), copied: 0 }
    }

    pub fn node(&mut self, node: &Node, axis: &RowAxis) -> Result<()> {
        let operands =
            node.operands.iter().zip(&axis.operands).map(|(&operand, &axis)| self.value(operand, axis));
        let operands = operands.collect::<Result<Vec<_>>>()?;
        let results = self.cutter.node(self.inner.outside, node, axis, &operands, self.inner.row())?;
        self.known.extend(node.results.iter().copied().zip(axis.results.iter().copied()).zip(results));
        Ok(())
    }

    /// The band of `value` along `axis`, or else all of it.
    pub fn value(&mut self, value: Value, axis: Option<usize>) -> Result<Tensor<'b>> {
        // A chain of values that are remade may be too long to recurse through.
        let mut pending = vec![(value, axis)];
        while let Some(&wanted @ (value, axis)) = pending.last() {
            if self.known.contains_key(&wanted) {
                pending.pop();
            } else if let Some((node, cut)) = self.recipe(value, axis) {
                let operands = node.operands.iter().copied().zip(cut.operands.iter().copied());
                let missing = Vec::from_iter(operands.filter(|operand| !self.known.contains_key(operand)));
                if missing.is_empty() {
                    self.node(node, &cut)?;
                }
                pending.extend(missing.into_iter().rev());
            } else {
                let whole = self.inner.whole(value);
                self.copied += axis.map_or(0, |along| apart(&whole.ty(), along));
                let read = axis.map_or(whole, |along| self.cutter.band(whole, along, self.inner.row()));
                self.known.insert(wanted, read);
            }
        }
        Ok(self.known[&(value, axis)])
    }

    /// The node that makes `value`, and how it is cut, if it is to be made again.
    fn recipe(&mut self, value: Value, axis: Option<usize>) -> Option<(&'b Node, RowAxis)> {
        let outside = self.inner.outside;
        let node =
            outside.producer(value).filter(|node| is_free(&node.op) || (self.is_remade)(value, axis))?;
        let cut = match axis {
            Some(_) => {
                self.cutter.axes.of(outside, node).into_iter().find(|found| found.results == [axis])?
            }
            None => RowAxis {
                extent: 1,
                operands: vec![None; node.operands.len()],
                results: vec![None; node.results.len()],
            },
        };
        Some((node, cut))
    }
}
