//! Reductions and running totals.

use wootz_ir::{
    BinaryOp, Builder, Dims, ElementKind, ElementType, Extent, Op, Tensor, element_count, index_type, pick,
};

use super::operands::finite_limit;
use super::shapes::axis;
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, one};

pub(super) const OPS: &[OpRow] = &[
    one("Sum(input, const reduction_indices; keep_dims=false) -> output", |cx| {
        reduce(cx, |x, axes| x.promoted().sum(axes))
    }),
    one("Prod(input, const reduction_indices; keep_dims=false) -> output", |cx| {
        reduce(cx, |x, axes| x.promoted().product(axes))
    }),
    one("Mean(input, const reduction_indices; keep_dims=false) -> output", |cx| {
        let shape = cx.extents(cx.input(0))?;
        reduce(cx, |x, axes| mean(x, axes, Extent::product(&pick(&shape, axes))))
    }),
    one("Max(input, const reduction_indices; keep_dims=false) -> output", |cx| {
        reduce(cx, Tensor::reduce_max)
    }),
    one("Min(input, const reduction_indices; keep_dims=false) -> output", |cx| {
        reduce(cx, Tensor::reduce_min)
    }),
    one("All(input, const reduction_indices; keep_dims=false) -> output", |cx| reduce(cx, Tensor::all)),
    one("Any(input, const reduction_indices; keep_dims=false) -> output", |cx| reduce(cx, Tensor::any)),
    one("EuclideanNorm(input, const reduction_indices; keep_dims=false) -> output", euclidean_norm),
    one("ArgMax(input, const dimension; output_type=int64) -> output", |cx| arg_extreme(cx, true)),
    one("ArgMin(input, const dimension; output_type=int64) -> output", |cx| arg_extreme(cx, false)),
    one("Cumsum(x, const axis; exclusive=false, reverse=false) -> out", |cx| scan(cx, 0.0, |a, b| a + b)),
    one("Cumprod(x, const axis; exclusive=false, reverse=false) -> out", |cx| scan(cx, 1.0, |a, b| a * b)),
    one("CumulativeLogsumexp(x, const axis; exclusive=false, reverse=false) -> out", |cx| {
        scan(cx, f64::NEG_INFINITY, log_add_exp)
    }),
];

/// The axes to reduce, in order, and the shape of the result.
fn reduced_axes(cx: Context) -> Result<(Dims, Dims)> {
    let dims = cx.input(0).dims();
    let mut axes = cx.integers(1)?.into_iter().map(|a| axis(a, dims.len())).collect::<Result<Dims>>()?;
    axes.sort_unstable();
    if let Some(pair) = axes.windows(2).find(|pair| pair[0] == pair[1]) {
        return Err(invalid!("axis {} is reduced twice", pair[0]));
    }
    let kept = cx.attr::<bool>("keep_dims")?.then_some(1);
    let result =
        (0..dims.len()).filter_map(|a| if axes.contains(&a) { kept } else { Some(dims[a]) }).collect();
    Ok((axes, result))
}

fn reduce<'b>(cx: Context<'b>, reducer: impl Fn(Tensor<'b>, &[usize]) -> Tensor<'b>) -> Result<Tensor<'b>> {
    let (x, (axes, dims)) = (cx.input(0), reduced_axes(cx)?);
    let reduced = if terms(x, &axes) == 1 { x } else { reducer(x, &axes).convert(x.element()) };
    Ok(reduced.reshape(&dims))
}

/// How many elements go into each of a reduction's results.
fn terms(x: Tensor, axes: &[usize]) -> usize {
    let dims = x.dims();
    element_count(&axes.iter().map(|&axis| dims[axis]).collect::<Dims>())
}

fn mean<'b>(x: Tensor<'b>, axes: &[usize], terms: Extent<'b>) -> Tensor<'b> {
    let divided = |sum: Tensor<'b>, least: i64| match terms.length {
        Some(length) => sum / length.max(least).convert(sum.element()),
        None => sum / least.max(terms.bound as i64),
    };
    match x.element().kind() {
        ElementKind::Signed => divided(x.convert(ElementType::I64).sum(axes), 1),
        ElementKind::Unsigned => divided(x.convert(ElementType::U64).sum(axes), 1),
        ElementKind::Complex => mean(x.real(), axes, terms).with_imag(mean(x.imag(), axes, terms)),
        _ => divided(x.promoted().sum(axes), 0),
    }
}

fn euclidean_norm(cx: Context<'_>) -> Result<Tensor<'_>> {
    let (x, (axes, dims)) = (cx.input(0).promoted(), reduced_axes(cx)?);
    let squares = (x * x.conj()).sum(&axes);
    let squares = if x.element().is_integer() { squares.convert(ElementType::F64) } else { squares.real() };
    Ok(squares.sqrt().convert(cx.input(0).element()).reshape(&dims))
}

/// The first position of the greatest or least element. Two plain reductions vectorise better than one of
/// pairs.
fn arg_extreme(cx: Context<'_>, greatest: bool) -> Result<Tensor<'_>> {
    let (x, dims) = (cx.input(0), cx.input(0).dims());
    let axis = axis(cx.integer(1)?, dims.len())?;
    ensure!(dims[axis] > 0, "axis {axis} of a {} is empty", x.ty());
    if let Some(length) = cx.extent(x, axis)?.length {
        cx.check(length.gt(0), &format!("axis {axis} is empty"))?;
    }
    let output: ElementType = cx.attr("output_type")?;
    let fits = output.integer_range().is_some_and(|(_, most)| dims[axis] as i128 - 1 <= most);
    ensure!(fits, "the positions in an axis of size {} do not fit in {output}", dims[axis]);

    // TensorFlow starts from the type's finite limit and takes only what beats it, which a NaN never does.
    let start = x.full_like(finite_limit(x.element()) * if greatest { -1.0 } else { 1.0 });
    let x = match x.element().is_float() {
        true => (if greatest { x.gt(start) } else { x.lt(start) }).select(x, start),
        false => x,
    };
    let extreme = if greatest { x.reduce_max(&[axis]) } else { x.reduce_min(&[axis]) };
    let others: Dims = (0..dims.len()).filter(|&other| other != axis).collect();
    let positions = cx.builder().iota(index_type(dims[axis]), &dims, axis);
    // Unlike infinity, the last position shows that the result can bound a size.
    let last = cx.builder().index(positions.element(), dims[axis] - 1);
    let candidates = x.eq(extreme.broadcast(&dims, &others)).select(positions, last);
    Ok(candidates.reduce(BinaryOp::Minimum, last, &[axis]).convert(output))
}

type Combine = for<'c> fn(Tensor<'c>, Tensor<'c>) -> Tensor<'c>;

fn scan(cx: Context<'_>, identity: f64, combine: Combine) -> Result<Tensor<'_>> {
    let (input, reverse) = (cx.input(0), cx.attr("reverse")?);
    let axis = axis(cx.integer(1)?, input.rank())?;
    let mut x = input.promoted();
    let identity = x.scalar_like(identity);
    if cx.attr::<bool>("exclusive")? && x.ty().count() > 0 {
        let shift = if reverse { -1 } else { 1 };
        x = x.pad_axis(identity, axis, shift, -shift);
    }
    Ok(running(x, axis, reverse, identity, combine)?.convert(input.element()))
}

/// The running totals along an axis.
pub(super) fn running<'b>(
    x: Tensor<'b>,
    axis: usize,
    reverse: bool,
    identity: Tensor<'b>,
    combine: Combine,
) -> Result<Tensor<'b>> {
    let combiner = Builder::scalar_function("combine", &[x.element(); 2], |_, x| vec![combine(x[0], x[1])])?;
    Ok(x.builder().apply(Op::Scan { axis, reverse, combiner }, &[x, identity]))
}

fn log_add_exp<'b>(a: Tensor<'b>, b: Tensor<'b>) -> Tensor<'b> {
    let (greater, lesser) = (a.max(b), a.min(b));
    // Equal infinities have no difference.
    greater + (lesser - greater).unless(a.eq(b), 0).exp().log1p()
}
