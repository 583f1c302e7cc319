//! Ways to rearrange and index tensors, shared by the structural expansions.

use wootz_ir::{
    Builder, Dims, ElementType, IndexingAxes, Literal, Op, PadAxis, SliceAxis, Tensor, WindowAxis,
};

/// The narrower of `i32` and `i64` that holds every position among `count`, with room to step past it.
pub fn index_type(count: usize) -> ElementType {
    if count < 1 << 30 { ElementType::I32 } else { ElementType::I64 }
}

pub fn index(builder: &Builder, element: ElementType, value: usize) -> Tensor<'_> {
    builder.constant(Literal::from_integer(element, value as i128))
}

/// The scalar whose bits are all clear.
pub fn zero(builder: &Builder, element: ElementType) -> Tensor<'_> {
    builder.constant(Literal::from_bits(element, 0))
}

/// The size of `axis`. The stand-in for a failed operation has no axes, and counts as one element.
pub fn size(x: Tensor, axis: usize) -> usize {
    x.dims().get(axis).copied().unwrap_or(1)
}

/// The shape of `x`, with `axis` replaced by any number of axes.
pub fn dims_with(x: Tensor, axis: usize, sizes: &[usize]) -> Dims {
    let dims = x.dims();
    dims.iter().take(axis).chain(sizes).chain(dims.iter().skip(axis + 1)).copied().collect()
}

pub fn flatten(x: Tensor) -> Tensor {
    x.reshape(&[x.ty().count()])
}

/// The part of `x` at `position` along `axis`, without that axis.
pub fn take(x: Tensor, axis: usize, position: usize) -> Tensor {
    x.slice_axis(axis, position..position + 1).reshape(&dims_with(x, axis, &[]))
}

/// Joins one or more tensors along a new axis.
pub fn stack<'b>(parts: &[Tensor<'b>], axis: usize) -> Tensor<'b> {
    let mut dims = parts[0].dims();
    dims.insert(axis.min(dims.len()), 1);
    let parts: Vec<_> = parts.iter().map(|part| part.reshape(&dims)).collect();
    parts[0].builder().concatenate(&parts, axis)
}

/// `take` at a position known at run time.
pub fn read<'b>(x: Tensor<'b>, axis: usize, position: Tensor<'b>) -> Tensor<'b> {
    x.dynamic_slice(&starts(x, axis, position), &dims_with(x, axis, &[1])).reshape(&dims_with(x, axis, &[]))
}

/// `x` with the part that `read` would give replaced.
pub fn write<'b>(x: Tensor<'b>, axis: usize, position: Tensor<'b>, part: Tensor<'b>) -> Tensor<'b> {
    write_range(x, axis, position, part.reshape(&dims_with(x, axis, &[1])))
}

pub fn read_range<'b>(x: Tensor<'b>, axis: usize, start: Tensor<'b>, length: usize) -> Tensor<'b> {
    x.dynamic_slice(&starts(x, axis, start), &dims_with(x, axis, &[length]))
}

pub fn write_range<'b>(x: Tensor<'b>, axis: usize, start: Tensor<'b>, part: Tensor<'b>) -> Tensor<'b> {
    x.dynamic_update_slice(part, &starts(x, axis, start))
}

fn starts<'b>(x: Tensor<'b>, axis: usize, start: Tensor<'b>) -> Vec<Tensor<'b>> {
    (0..x.rank()).map(|other| if other == axis { start } else { start.full_like(0.0) }).collect()
}

/// Each element's position along `axis` of `x`.
pub fn positions(x: Tensor, axis: usize, element: ElementType) -> Tensor {
    x.builder().iota(element, &x.dims(), axis)
}

/// The elements of the vector `x` at each of `positions`.
pub fn lookup<'b>(x: Tensor<'b>, positions: Tensor<'b>) -> Tensor<'b> {
    let gather = Op::Gather { axes: vector_indexing(positions.rank()), slice_sizes: [1][..].into() };
    x.builder().apply(gather, &[x, positions])
}

/// Indexes a vector with a tensor of positions that has the given rank.
pub fn vector_indexing(rank: usize) -> Box<IndexingAxes> {
    let first: Dims = [0][..].into();
    Box::new(IndexingAxes {
        collapsed: first.clone(),
        indexed: first,
        index_vector: rank,
        ..IndexingAxes::default()
    })
}

/// Pads `x`, unless that would change nothing.
pub fn pad<'b>(x: Tensor<'b>, fill: Tensor<'b>, axes: impl IntoIterator<Item = PadAxis>) -> Tensor<'b> {
    let axes: Vec<_> = axes.into_iter().collect();
    if axes.iter().all(|axis| *axis == PadAxis::default()) { x } else { x.pad(fill, axes) }
}

/// Cuts the end off each axis, or extends it with zeros, to reach `dims`.
pub fn resize<'b>(x: Tensor<'b>, dims: &[usize]) -> Tensor<'b> {
    let common: Dims = x.dims().iter().zip(dims).map(|(&old, &new)| old.min(new)).collect();
    let whole = common.iter().map(|&limit| SliceAxis { start: 0, limit, stride: 1 });
    let x = if common == x.dims() { x } else { x.apply(Op::Slice(whole.collect())) };
    let growth = common.iter().zip(dims).map(|(old, new)| (new - old) as i64);
    pad(x, zero(x.builder(), x.element()), growth.map(|high| PadAxis { high, ..PadAxis::default() }))
}

/// `x` with the padding and the base dilation that `window` asks for.
pub fn pad_for_window<'b>(x: Tensor<'b>, fill: Tensor<'b>, window: &[WindowAxis]) -> Tensor<'b> {
    let padding = |w: &WindowAxis| PadAxis { low: w.low, high: w.high, interior: w.base_dilation - 1 };
    pad(x, fill, window.iter().map(padding))
}

/// The window that does on the result of `pad_for_window` what `window` did on its operand.
pub fn without_padding(window: &[WindowAxis]) -> Vec<WindowAxis> {
    window.iter().map(|&axis| WindowAxis { low: 0, high: 0, base_dilation: 1, ..axis }).collect()
}

/// Every index into a tensor of shape `dims`, in row-major order.
pub fn indices(dims: &[usize]) -> impl DoubleEndedIterator<Item = Dims> + use<> {
    let (dims, strides) = (Dims::from(dims), wootz_ir::row_major_strides(dims));
    (0..dims.iter().product())
        .map(move |flat: usize| dims.iter().zip(&strides).map(|(dim, stride)| flat / stride % dim).collect())
}
