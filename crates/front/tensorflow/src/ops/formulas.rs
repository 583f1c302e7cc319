//! Pieces of IR that several families are written with.
//!
//! A `Tensor` operation that breaks a shape rule goes on with a scalar, so no shape is indexed unchecked.

use std::ops::Range;

use wootz_ir::{
    BinaryOp, Builder, Dims, ElementType, IndexingAxes, Literal, Op, Operand, PadAxis, Tensor, TensorType,
    WindowAxis,
};

use crate::Result;

pub(crate) trait Formulas<'b>: Copy {
    /// `replacement` where `condition` holds, and this value elsewhere.
    fn except(self, condition: Self, replacement: impl Operand<'b>) -> Self;
    fn is_nan(self) -> Self;
    /// In `f32` if the type is a narrower float.
    fn promoted(self) -> Self;
    fn all(self, axes: &[usize]) -> Self;
    fn any(self, axes: &[usize]) -> Self;
    fn product(self, axes: &[usize]) -> Self;
    fn flattened(self) -> Self;
    /// Reshapes the axes in `range` to `sizes`.
    fn regrouped(self, range: Range<usize>, sizes: &[usize]) -> Self;
    /// The slice at one position of an axis, without that axis.
    fn at(self, axis: usize, position: usize) -> Self;
    /// Adds `low` and `high` copies of a scalar to the ends of an axis; a negative number crops.
    fn pad_axis(self, scalar: Self, axis: usize, low: i64, high: i64) -> Self;
    /// Repeats this tensor along new axes, which follow its own in `dims`.
    fn extended(self, dims: &[usize]) -> Self;
}

impl<'b> Formulas<'b> for Tensor<'b> {
    fn except(self, condition: Self, replacement: impl Operand<'b>) -> Self {
        condition.select(replacement.beside(self), self)
    }

    fn is_nan(self) -> Self {
        self.ne(self)
    }

    fn promoted(self) -> Self {
        if self.element().is_float() && self.element().bits() < 32 {
            self.convert(ElementType::F32)
        } else {
            self
        }
    }

    fn all(self, axes: &[usize]) -> Self {
        self.reduce(BinaryOp::And, scalar_like(self, 1.0), axes)
    }

    fn any(self, axes: &[usize]) -> Self {
        self.reduce(BinaryOp::Or, scalar_like(self, 0.0), axes)
    }

    fn product(self, axes: &[usize]) -> Self {
        self.reduce(BinaryOp::Multiply, scalar_like(self, 1.0), axes)
    }

    fn flattened(self) -> Self {
        self.reshape(&[self.ty().count()])
    }

    fn regrouped(self, range: Range<usize>, sizes: &[usize]) -> Self {
        self.reshape(&spliced(&self.dims(), range, sizes))
    }

    fn at(self, axis: usize, position: usize) -> Self {
        self.slice_axis(axis, position..position + 1).regrouped(axis..axis + 1, &[])
    }

    fn pad_axis(self, scalar: Self, axis: usize, low: i64, high: i64) -> Self {
        let padding =
            |other| if other == axis { PadAxis { low, high, interior: 0 } } else { PadAxis::default() };
        self.pad(scalar, (0..self.rank()).map(padding).collect())
    }

    fn extended(self, dims: &[usize]) -> Self {
        self.broadcast(dims, &axes(0..self.rank()))
    }
}

pub(crate) fn axes(range: Range<usize>) -> Dims {
    range.collect()
}

/// A shape with `sizes` in place of the axes in `range`.
pub(crate) fn spliced(dims: &[usize], range: Range<usize>, sizes: &[usize]) -> Dims {
    dims.iter().take(range.start).chain(sizes).chain(dims.iter().skip(range.end)).copied().collect()
}

/// The number of elements in a shape. It saturates, and the builder refuses a tensor so large.
pub(crate) fn count(dims: &[usize]) -> usize {
    dims.iter().fold(1, |count, &size| count.saturating_mul(size))
}

/// Joins tensors of one shape along a new axis.
pub(crate) fn stack<'b>(builder: &'b Builder, parts: &[Tensor<'b>], axis: usize) -> Tensor<'b> {
    builder.concatenate(&parts.iter().map(|part| part.regrouped(axis..axis, &[1])).collect::<Vec<_>>(), axis)
}

/// The narrower of `i32` and `i64` that holds every position up to `size`.
pub(crate) fn position_type(size: usize) -> ElementType {
    if i32::try_from(size).is_ok() { ElementType::I32 } else { ElementType::I64 }
}

/// The greatest finite value of a float type, and infinity for any other.
pub(crate) fn finite_limit(element: ElementType) -> f64 {
    element.float_format().map_or(f64::INFINITY, |format| format.decode(format.max_finite()))
}

/// An input that must be a scalar.
pub(crate) fn scalar<'b>(x: Tensor<'b>, what: &str) -> Result<Tensor<'b>> {
    ensure!(x.rank() == 0, "{what} must be a scalar, but is a {}", x.ty());
    Ok(x)
}

/// The one element type of an op's operands.
pub(crate) fn common_element(tensors: &[Tensor]) -> Result<ElementType> {
    let element = tensors.first().ok_or_else(|| invalid!("the op needs an input"))?.element();
    for other in tensors.iter().map(|x| x.element()) {
        ensure!(other == element, "the inputs differ in element type: {element} and {other}");
    }
    Ok(element)
}

/// Floats in at least `f32`, so that a formula of many steps rounds to a narrow type only once.
pub(crate) fn widened(x: Tensor) -> Result<Tensor> {
    ensure!(x.element().is_float(), "expected floating-point elements, found a {}", x.ty());
    Ok(x.promoted())
}

pub(crate) fn scalar_like(x: Tensor, value: f64) -> Tensor {
    x.builder().constant(Literal::from_f64(x.element(), value))
}

pub(crate) fn maximum<'b>(x: Tensor<'b>, axes: &[usize]) -> Tensor<'b> {
    x.reduce(BinaryOp::Maximum, scalar_like(x, f64::NEG_INFINITY), axes)
}

pub(crate) fn minimum<'b>(x: Tensor<'b>, axes: &[usize]) -> Tensor<'b> {
    x.reduce(BinaryOp::Minimum, scalar_like(x, f64::INFINITY), axes)
}

/// Repeats `x` along a new last axis, to the shape of `whole`.
pub(crate) fn across_last<'b>(x: Tensor<'b>, whole: Tensor<'b>) -> Tensor<'b> {
    x.extended(&whole.dims())
}

/// Combines the elements of each window by `op`. Padding and holes hold `initial`.
pub(crate) fn reduce_window<'b>(
    x: Tensor<'b>,
    op: BinaryOp,
    initial: Tensor<'b>,
    window: Vec<WindowAxis>,
) -> Result<Tensor<'b>> {
    let combiner =
        Builder::scalar_function("combine", &[x.element(); 2], |_, x| vec![x[0].binary(op, x[1])])?;
    Ok(x.builder().apply_many(Op::ReduceWindow { window, combiner }, &[x, initial])?[0])
}

/// How indices of rank `index_rank` take the place of one axis of a tensor of rank `rank`.
fn along(axis: usize, rank: usize, index_rank: usize, batch: usize) -> Box<IndexingAxes> {
    let picked = index_rank.saturating_sub(batch);
    Box::new(IndexingAxes {
        window: (batch..axis).chain((axis + 1..rank).map(|later| later + picked - 1)).collect(),
        collapsed: [axis][..].into(),
        operand_batch: axes(0..batch),
        indices_batch: axes(0..batch),
        indexed: [axis][..].into(),
        index_vector: index_rank,
    })
}

/// The slices of `x` at `indices` along `axis`, whose place their axes take. Indices are clamped.
pub(crate) fn take<'b>(x: Tensor<'b>, axis: usize, indices: Tensor<'b>) -> Tensor<'b> {
    take_batched(x, axis, indices, 0)
}

/// Like [`take`], with the first `batch` axes of `x` and `indices` going together.
pub(crate) fn take_batched<'b>(x: Tensor<'b>, axis: usize, indices: Tensor<'b>, batch: usize) -> Tensor<'b> {
    let size = |(i, &size): (usize, &usize)| if i < batch || i == axis { size.min(1) } else { size };
    let slice_sizes = x.dims().iter().enumerate().map(size).collect();
    let axes = along(axis, x.rank(), indices.rank(), batch);
    x.builder().apply(Op::Gather { axes, slice_sizes }, &[x, indices])
}

/// The adjoint of [`take`]: sums `slices` into an axis of `size` zeros. An index outside it is skipped.
pub(crate) fn add_at<'b>(
    slices: Tensor<'b>,
    axis: usize,
    indices: Tensor<'b>,
    size: usize,
) -> Result<Tensor<'b>> {
    let (builder, element) = (slices.builder(), slices.element());
    builder.status()?;
    let dims = [&slices.dims()[..axis], &[size], &slices.dims()[axis + indices.rank()..]].concat();
    let combiner = Builder::scalar_function("add", &[element; 2], |_, x| vec![x[0] + x[1]])?;
    let zeros = builder.full(&TensorType::new(element, &dims), 0.0);
    let op = Op::Scatter { axes: along(axis, dims.len(), indices.rank(), 0), combiner };
    Ok(builder.apply(op, &[zeros, indices, slices]))
}
