//! What a lowering asks of sizes that a run may decide. Where every size is fixed, none of this adds a node.

use wootz_ir::ElementType::{I32, I64};
use wootz_ir::analysis::Range;
use wootz_ir::{Dims, ElementType, Extent, Tensor, element_count};

use crate::Result;
use crate::context::Context;
use crate::execute::{Bounded, LEAST_BOUND, Value, needs_sizes};
use crate::ops::shapes::shape_vector;

/// A bound that only follows from the type of an integer would ask for more elements, and counts as none.
const MOST_ELEMENTS: usize = 1 << 28;

impl<'b> Context<'b> {
    pub(crate) fn extents(self, x: Tensor<'b>) -> Result<Vec<Extent<'b>>> {
        Ok(self.executor.padded(x)?.extents())
    }

    /// An axis that is missing counts as one element, and is left to the op's own checks.
    pub(crate) fn extent(self, x: Tensor<'b>, axis: usize) -> Result<Extent<'b>> {
        Ok(self.extents(x)?.get(axis).copied().unwrap_or(Extent::fixed(1)))
    }

    /// All of a tensor's buffer.
    pub(crate) fn buffer(self, x: Tensor<'b>) -> Result<Tensor<'b>> {
        Ok(self.executor.padded(x)?.buffer)
    }

    /// Refuses `x` if any of `axes` is bounded.
    pub(crate) fn require_fixed(self, x: Tensor<'b>, axes: impl IntoIterator<Item = usize>) -> Result<()> {
        let (shape, axes) = (self.extents(x)?, Dims::from_iter(axes));
        let length = |axis: usize| shape[axis].length.filter(|_| axes.contains(&axis)).map(Value::from);
        let bounded = Bounded { buffer: x.into(), lengths: (0..shape.len()).map(length).collect() };
        if bounded.lengths.iter().any(Option::is_some) { Err(needs_sizes(&bounded)) } else { Ok(()) }
    }

    /// A shape as a vector.
    pub(crate) fn shape_tensor(self, element: ElementType, shape: &[Extent<'b>]) -> Result<Tensor<'b>> {
        let bounds = shape_vector(self.builder(), element, &Extent::bounds(shape))?;
        if !shape.iter().any(Extent::is_bounded) {
            return Ok(bounds);
        }
        let size = |(axis, &extent): (usize, &Extent<'b>)| match extent.length {
            Some(_) => self.executor.size_of(extent).convert(element),
            None => bounds.at(0, axis),
        };
        Ok(Tensor::stack(&Vec::from_iter(shape.iter().enumerate().map(size)), 0))
    }

    /// The range of a scalar integer.
    pub(crate) fn range(self, x: Tensor<'b>) -> Result<Range> {
        let x = self.buffer(x)?;
        let known = self.executor.constant(x.value()).and_then(|known| known.integer_at(0));
        let range = known.map(Range::point).or_else(|| Some(self.executor.fact(x.value())?.range));
        range.filter(|_| x.rank() == 0).ok_or_else(|| invalid!("expected one integer, found a {}", x.ty()))
    }

    /// An axis of the scalar `size`, unless nothing bounds that. The run fails if it is negative, or above `most`.
    pub(crate) fn sized(self, size: Tensor<'b>, most: Option<usize>) -> Result<Option<Extent<'b>>> {
        let (size, range) = (self.buffer(size)?, self.range(size)?);
        let bound = range.max.clamp(0, most.unwrap_or(usize::MAX) as i128) as usize;
        if range == Range::point(bound as i128) {
            return Ok(Some(Extent::fixed(bound)));
        } else if bound > most.map_or(MOST_ELEMENTS, |_| i32::MAX as usize) {
            return Ok(None);
        }
        if range.min < 0 || range.max > bound as i128 {
            let (size, limit) = (size.convert(I64), most.map(|most| format!(", or above {most}")));
            self.check(
                size.ge(0) & size.le(bound as i64),
                &format!("a size is negative{}", limit.unwrap_or_default()),
            )?;
        }
        let same = self.executor.fact(size.value()).and_then(|fact| fact.length);
        let length = same.map_or_else(|| size.convert(I32), |length| self.builder().tensor(length));
        Ok(Some(if bound == 0 {
            Extent::fixed(0)
        } else {
            Extent { bound: bound.max(LEAST_BOUND), length: Some(length) }
        }))
    }

    /// Like [`sized`](Self::sized), for a size that comes from the input `index` and must have a bound.
    pub(crate) fn sized_by(self, index: usize, size: Tensor<'b>, most: Option<usize>) -> Result<Extent<'b>> {
        self.sized(size, most)?.ok_or_else(|| self.unbounded(index))
    }

    /// Refuses the `size` input `index` for having neither a value nor a bound.
    pub(crate) fn unbounded(self, index: usize) -> crate::Error {
        let name = self.input_name(index);
        let advice = "`tf.minimum` can give it a bound";
        invalid_argument!(
            "the input `{name}` must be known at compile time, but depends on what only a run knows; {advice}"
        )
        .unless_sized([self.input(index).value()])
    }

    /// Each element of a short input of integers, as a scalar.
    pub(crate) fn scalars(self, index: usize) -> Result<Vec<Tensor<'b>>> {
        let x = self.input(index);
        self.require_fixed(x, 0..x.rank())?;
        let is_valid = x.element().is_integer() && x.ty().count() <= 2 * usize::from(u8::MAX);
        ensure!(
            is_valid,
            "the input `{}` must be a few integers, but is a {}",
            self.input_name(index),
            x.ty()
        );
        Ok((0..x.ty().count()).map(|position| x.flatten().at(0, position)).collect())
    }

    /// The shape that a `size` input gives.
    pub(crate) fn shape(self, index: usize) -> Result<Vec<Extent<'b>>> {
        if self.is_constant(index) {
            return Ok(self.sizes(index)?.into_iter().map(Extent::fixed).collect());
        }
        let shape = self.scalars(index)?.into_iter().map(|size| self.sized_by(index, size, None));
        let shape = shape.collect::<Result<Vec<_>>>()?;
        if element_count(&Extent::bounds(&shape)) > MOST_ELEMENTS {
            Err(self.unbounded(index))
        } else {
            Ok(shape)
        }
    }

    /// The one size that a `size` input gives. `what` is what it counts.
    pub(crate) fn count(self, index: usize, what: &str) -> Result<Extent<'b>> {
        if self.is_constant(index) {
            let count = self.integer(index)?;
            return count
                .try_into()
                .map(Extent::fixed)
                .map_err(|_| invalid!("the number of {what} is negative: {count}"));
        }
        self.sized_by(index, self.input(index).reshape(&[]), None)
    }

    /// The size of two axes that must be equal. Two fixed ones are left to the op's own checks.
    pub(crate) fn common(self, a: Extent<'b>, b: Extent<'b>) -> Result<Extent<'b>> {
        if (a.is_bounded() || b.is_bounded()) && !a.is_same(b) {
            self.check(a.size(self.builder()).eq(b.size(self.builder())), "the sizes of two axes differ")?;
        }
        Ok(match (a.length, b.length) {
            (None, _) => a,
            (_, None) => b,
            _ => Extent { bound: a.bound.min(b.bound), ..a },
        })
    }

    /// `x`, with a bounded `axis` in the form of `extent`, to which it is known to be equal.
    fn refitted(self, x: Tensor<'b>, axis: usize, extent: Extent<'b>) -> Result<Tensor<'b>> {
        let mut shape = self.extents(x)?;
        let is_fit = |own: &Extent<'b>| !own.is_bounded() || own.is_same(extent) && own.bound == extent.bound;
        if shape.get(axis).is_none_or(is_fit) {
            return Ok(x);
        }
        shape[axis] = extent;
        Ok(self.buffer(x)?.with_extents(&shape))
    }

    /// `x`, whose `axis` must have the size `extent`.
    pub(crate) fn expect_size(self, x: Tensor<'b>, axis: usize, extent: Extent<'b>) -> Result<Tensor<'b>> {
        let own = self.extent(x, axis)?;
        self.common(extent, own)?;
        if own.is_bounded() || !extent.is_bounded() || axis >= x.rank() {
            return self.refitted(x, axis, extent);
        }
        let mut shape = self.extents(x)?;
        shape[axis] = extent;
        Ok(self.buffer(x)?.with_extents(&shape))
    }

    /// Makes one axis of each tensor that has it the same as the others, which a run checks.
    pub(crate) fn agree(self, tensors: &mut [Tensor<'b>], axis: impl Fn(usize) -> usize) -> Result<()> {
        let mut common = None;
        for (position, &x) in tensors.iter().enumerate().filter(|(position, x)| axis(*position) < x.rank()) {
            let own = self.extent(x, axis(position))?;
            common = Some(common.map_or(Ok(own), |common| self.common(common, own))?);
        }
        for (position, x) in tensors.iter_mut().enumerate() {
            *x = common.map_or(Ok(*x), |common| self.refitted(*x, axis(position), common))?;
        }
        Ok(())
    }

    /// The size that two axes broadcast to. A bounded one does if its length is 1.
    pub(crate) fn broadcast_extent(self, a: Extent<'b>, b: Extent<'b>) -> Result<Extent<'b>> {
        let is_unit = |extent: Extent| extent.is_same(Extent::fixed(1));
        if is_unit(a) || is_unit(b) || a.is_same(b) {
            return Ok(if is_unit(a) || !is_unit(b) && b.bound < a.bound { b } else { a });
        }
        ensure!(
            a.is_bounded() || b.is_bounded(),
            "axes of sizes {} and {} do not broadcast",
            a.bound,
            b.bound
        );
        let [m, n] = [a, b].map(|extent| extent.size(self.builder()));
        self.check(m.eq(n) | m.eq(1) | n.eq(1), "the sizes of two axes differ, and neither is 1")?;
        let length = Some(m.eq(1).select(n, m));
        Ok([a, b]
            .into_iter()
            .find(|extent| !extent.is_bounded())
            .unwrap_or(Extent { bound: a.bound.max(b.bound), length }))
    }

    /// `x`, with a bounded `axis` broadcast to `extent`, which it is known to suit.
    pub(crate) fn stretched(self, x: Tensor<'b>, axis: usize, extent: Extent<'b>) -> Result<Tensor<'b>> {
        let mut shape = self.extents(x)?;
        let Some(length) = shape[axis].length.filter(|_| !shape[axis].is_same(extent)) else {
            return self.refitted(x, axis, extent);
        };
        shape[axis] = extent;
        let (buffer, dims) = (self.buffer(x)?, Extent::bounds(&shape));
        let repeated = buffer.slice_axis(axis, 0..1).extend(&dims);
        Ok(length.eq(1).select(repeated, buffer.resize(&dims)).with_extents(&shape))
    }
}
