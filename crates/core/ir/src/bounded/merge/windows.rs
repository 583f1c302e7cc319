//! Windows whose size differs between instances, as that of `x[1:]` does.
//!
//! Each becomes as large as the last instance's, on an operand with room to spare, so that no start is moved to make it
//! fit. Starts are clamped, or skipped, by the instance's own sizes instead.

use super::{Scope, is_uniform, last};
use crate::ElementType::{Bool, I32};
use crate::bounded::indexing::{is_component, widened};
use crate::{Builder, Computation, IndexingAxes, Node, Op, Result, Tensor, TensorType, Value, WindowAxis};

/// An axis of an operand along which the window varies, and is not all of it.
struct Partial<'b> {
    axis: usize,
    /// That of the windows which runs along it.
    window: usize,
    /// The size of the largest window.
    most: usize,
    /// The last start at which the run's own window fits.
    last_start: Tensor<'b>,
}

impl<'b> Partial<'b> {
    fn with_room(&self, x: Tensor<'b>) -> Tensor<'b> {
        whole(x, self.axis).pad_axis(x.builder().zero(x.element()), self.axis, 0, self.most as i64)
    }

    fn last_like(&self, starts: Tensor<'b>) -> Tensor<'b> {
        self.last_start.convert(starts.element())
    }
}

fn whole(x: Tensor<'_>, axis: usize) -> Tensor<'_> {
    x.with_length(axis, x.builder().index(I32, x.size(axis)))
}

impl<'b> Scope<'_, 'b> {
    /// Of those `pairs` of an axis of `operand` and an axis of `windows`.
    fn partials(
        &mut self,
        operand: Value,
        windows: Value,
        pairs: impl Iterator<Item = (usize, usize)>,
    ) -> Vec<Partial<'b>> {
        let partial = |(axis, window): (usize, usize)| {
            let (lengths, sizes) = (self.sizes(operand, axis), self.sizes(windows, window));
            let starts =
                lengths.iter().zip(&sizes).map(|(length, size)| length.saturating_sub(*size)).collect();
            (!is_uniform(&sizes) && sizes != lengths).then(|| Partial {
                axis,
                window,
                most: *last(&sizes),
                last_start: self.number(starts),
            })
        };
        pairs.filter_map(partial).collect()
    }

    pub(super) fn dynamic_slice(&mut self, node: &Node, x: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
        let (mut tensor, mut starts) = (x[0], Vec::from_iter(x[1..].iter().copied().map(widened)));
        for partial in self.partials(node.operands[0], node.results[0], (0..starts.len()).zip(0..)) {
            let start = &mut starts[partial.axis];
            (tensor, *start) = (partial.with_room(tensor), start.min(partial.last_like(*start)));
        }
        tensor.builder().apply_many(node.op.clone(), &[vec![tensor], starts].concat())
    }

    pub(super) fn gather(
        &mut self,
        node: &Node,
        x: &[Tensor<'b>],
        axes: &IndexingAxes,
    ) -> Result<Vec<Tensor<'b>>> {
        let (mut tensor, mut starts) = (x[0], x[1]);
        let pairs = axes.spanned(tensor.rank()).zip(axes.window.iter().copied());
        for partial in self.partials(node.operands[0], node.results[0], pairs) {
            (tensor, starts) = (partial.with_room(tensor), widened(starts));
            if let Some(applies) = is_component(axes, starts, partial.axis) {
                starts = starts.unless(applies, starts.min(partial.last_like(starts)));
            }
        }
        tensor.builder().apply_many(node.op.clone(), &[tensor, starts])
    }

    /// One more update says which elements of the windows count.
    pub(super) fn scatter(
        &mut self,
        node: &Node,
        x: &[Tensor<'b>],
        axes: &IndexingAxes,
    ) -> Result<Vec<Tensor<'b>>> {
        let (builder, count, windows) = (x[0].builder(), x.len() / 2, *last(&node.operands));
        let pairs = axes.spanned(x[0].rank()).zip(axes.window.iter().copied());
        let partials = self.partials(node.operands[0], windows, pairs);
        if partials.is_empty() {
            return builder.apply_many(node.op.clone(), x);
        }
        let (mut tensors, mut starts, mut updates) =
            (x[..count].to_vec(), widened(x[count]), x[count + 1..].to_vec());
        let mut counts = builder.full(&TensorType::new(Bool, &updates[0].dims()), 1.0);
        for partial in partials {
            tensors.iter_mut().for_each(|tensor| *tensor = partial.with_room(*tensor));
            updates.iter_mut().for_each(|update| *update = whole(*update, partial.window));
            counts = counts
                & counts.positions(partial.window, I32).lt(self.number(self.sizes(windows, partial.window)));
            if let Some(applies) = is_component(axes, starts, partial.axis) {
                starts = starts.unless(applies & starts.gt(partial.last_like(starts)), -1);
            }
        }
        let unused = builder.full(&TensorType::new(Bool, &tensors[0].dims()), 0.0);
        let op = node.op.map_computations(|combiner| only_if_counted(combiner, count))?;
        let results =
            builder.apply_many(op, &[tensors, vec![unused, starts], updates, vec![counts]].concat())?;
        Ok(results[..count].iter().map(|result| result.resize(&x[0].dims())).collect())
    }

    /// Whether the windows are the same in all `ops`, or are those of a running sum from one end of an axis. A longer one
    /// of those only takes in more initial values.
    pub(super) fn slides_alike(&self, node: &Node, ops: &[&Op]) -> bool {
        let windows = Vec::from_iter(ops.iter().filter_map(|op| match op {
            Op::ReduceWindow { window, combiner } if node.op.computations() == [combiner] => Some(window),
            _ => None,
        }));
        let is_alike = |axis: usize| {
            let each = Vec::from_iter(windows.iter().map(|window| window[axis]));
            let runs = |is_reversed: bool| {
                each.iter().zip(self.sizes(node.operands[0], axis)).all(|(window, size)| {
                    let (low, high) = if is_reversed { (0, size as i64 - 1) } else { (size as i64 - 1, 0) };
                    *window == WindowAxis { size, low, high, ..WindowAxis::UNIT }
                })
            };
            is_uniform(&each) || runs(false) || runs(true)
        };
        windows.len() == ops.len() && (0..windows[0].len()).all(is_alike)
    }
}

/// A combiner of `count` tensors, with a flag after the old values and another after the updates.
fn only_if_counted(combiner: &Computation, count: usize) -> Result<Computation> {
    let (types, flag) = (combiner.types(combiner.parameters()), [TensorType::scalar(Bool)]);
    Builder::try_function(
        combiner.name(),
        &[&types[..count], &flag, &types[count..], &flag].concat(),
        |builder, x| {
            let (old, counts) = (&x[..=count], *last(x));
            let new = builder.expand(combiner, &[&old[..count], &x[count + 1..x.len() - 1]].concat())?;
            Ok(new.iter().zip(old).map(|(&new, &old)| counts.select(new, old)).chain([old[count]]).collect())
        },
    )
}
