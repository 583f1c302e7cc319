//! The items of lists, which are kept stacked in buffers.

use wootz_ir::Tensor;

use super::unify::Difference;
use super::{Executor, List, Stacked, Value, tape};
use crate::Result;

impl Executor<'_> {
    /// The tensor, with zeros after it up to a first axis of `size`.
    pub(crate) fn lengthened<'b>(&'b self, x: Tensor<'b>, size: usize) -> Tensor<'b> {
        let mut ty = x.ty();
        ty.dims[0] = ty.dims[0].max(size);
        tape::conformed(&self.builder, Some(x.value()), &ty)
    }

    /// The items, with each of their buffers changed.
    pub(crate) fn map_buffers<'b>(
        &'b self,
        items: &Value,
        change: impl Fn(Tensor<'b>) -> Tensor<'b>,
    ) -> Value {
        items.map(&mut |leaf| match leaf {
            Value::Stacked(stacked) => Value::Stacked(Stacked {
                buffer: change(self.builder.tensor(stacked.buffer)).value(),
                ..stacked.clone()
            }),
            other => other.clone(),
        })
    }

    pub(crate) fn with_capacity(&self, items: &Value, capacity: usize) -> Value {
        self.map_buffers(items, |buffer| self.lengthened(buffer, capacity))
    }

    /// The item at a scalar index, which is clamped.
    pub(crate) fn item(&self, list: &List, index: Tensor) -> Value {
        let index = self.builder.tensor(index.value());
        list.items.map(&mut |leaf| {
            let Value::Stacked(Stacked { buffer, depth, uniform, ranges }) = leaf else {
                return leaf.clone();
            };
            let uniform = uniform.clone().filter(|_| !list.has_gaps);
            let ranges = ranges.clone().filter(|_| !list.has_gaps);
            if let (1, Some(literal)) = (depth, &uniform) {
                return self.builder.constant(literal.clone()).into();
            }
            let item = self.lengthened(self.builder.tensor(*buffer), 1).read(0, index);
            if *depth == 1 {
                ranges.map_or(item, |ranges| self.within(item, &ranges)).into()
            } else {
                Value::Stacked(Stacked { buffer: item.value(), depth: depth - 1, uniform, ranges })
            }
        })
    }

    /// The items of a list once `item` is at a scalar index, which is clamped.
    pub(crate) fn items_with(&self, list: &List, index: Tensor, item: &Value) -> Result<Value> {
        let index = self.builder.tensor(index.value());
        let alone = item.map(&mut |leaf| {
            let Some(Stacked { buffer, depth, uniform, ranges }) = self.as_stacked(leaf) else {
                return leaf.clone();
            };
            let buffer = self.builder.tensor(buffer);
            let buffer = buffer.reshape(&[&[1], &buffer.dims()[..]].concat()).value();
            let unknown = Stacked::new(buffer, depth + 1);
            Value::Stacked(if list.has_gaps { unknown } else { Stacked { uniform, ranges, ..unknown } })
        });
        let written = self.unify(&[&list.items, &alone], &mut |Difference { mut ty, sources }| {
            ty.dims[0] = ty.dims[0].max(list.most);
            let buffer = tape::conformed(&self.builder, sources[0], &ty);
            ty.dims[0] = 1;
            let update = tape::conformed(&self.builder, sources[1], &ty);
            buffer.write_range(0, index, update).value()
        });
        written.map_err(|error| crate::Error {
            wants_unrolling: false,
            ..error.about("the items of a list must be alike")
        })
    }
}
