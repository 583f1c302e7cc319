//! Pooling and its gradients.

use wootz_ir::{BinaryOp, Builder, Dims, ElementType, Op, Tensor, TensorType, WindowAxis};

use super::operands::{common_element, finite_limit, widened};
use super::patches::Patches;
use super::shapes::dims_of;
use super::window::{ImageAxes, adjoint, check_gradient, per_axis, places, result_dims, slide};
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, many, one};

pub(super) const OPS: &[OpRow] = &[
    one("AvgPool(value) -> output", average),
    one("AvgPool3D(input) -> output", average),
    one("AvgPoolGrad(const orig_input_shape, grad) -> output", average_gradient),
    one("AvgPool3DGrad(const orig_input_shape, grad) -> output", average_gradient),
    one("MaxPool(input; data_format='NHWC', explicit_paddings=[]) -> output", |cx| max_pool(cx, None)),
    one("MaxPoolV2(input, const ksize, const strides; data_format='NHWC') -> output", |cx| {
        max_pool(cx, Some(1))
    }),
    one("MaxPool3D(input; data_format='NDHWC') -> output", |cx| max_pool(cx, None)),
    one(
        "MaxPoolGrad(orig_input, shape orig_output, grad; data_format='NHWC', explicit_paddings=[]) -> output",
        |cx| max_gradient(cx, None),
    ),
    one(
        "MaxPoolGradV2(orig_input, shape orig_output, grad, const ksize, const strides; data_format='NHWC') \
         -> output",
        |cx| max_gradient(cx, Some(3)),
    ),
    one("MaxPool3DGrad(orig_input, orig_output, grad; data_format='NDHWC') -> output", |cx| {
        // Unlike its planar kernel, TensorFlow's gives the whole gradient to every element near the greatest.
        let [x, greatest, gradient] = cx.inputs();
        let patches = Patches::new(max_window(cx, None)?, &x.dims());
        let is_near = (patches.of(x, f64::NAN) - patches.spread(greatest)?).abs().lt(1e-5);
        patches.add_up(is_near.select(patches.spread(gradient)?, 0.0))
    }),
    one("MaxPoolGradGrad(orig_input, orig_output, grad; data_format='NHWC') -> output", |cx| {
        max_second_gradient(cx, None)
    }),
    one(
        "MaxPoolGradGradV2(orig_input, orig_output, grad, const ksize, const strides; \
         data_format='NHWC') -> output",
        |cx| max_second_gradient(cx, Some(3)),
    ),
    one("MaxPool3DGradGrad(orig_input, orig_output, grad; data_format='NDHWC') -> output", |cx| {
        max_second_gradient(cx, None)
    }),
    many("MaxPoolWithArgmax(input; Targmax=int64, include_batch_in_index=false) -> output, argmax", |cx| {
        let x = cx.input(0);
        dims_of::<4>(x, "the input")?;
        let [values, positions] = winners(x, window(cx, &x.dims(), None)?)?;
        Ok(vec![values, (positions - image_starts(cx, positions)?).convert(cx.attr("Targmax")?)])
    }),
    one("MaxPoolGradWithArgmax(shape input, grad, argmax; include_batch_in_index=false) -> output", |cx| {
        let [x, gradient, argmax] = cx.inputs();
        dims_of::<4>(x, "the input")?;
        let result = result_dims(&window(cx, &x.dims(), None)?, &x.dims());
        check_gradient(gradient, &result)?;
        check_gradient(argmax, &result)?;
        let positions = argmax.convert(ElementType::I64) + image_starts(cx, argmax)?;
        let count = x.ty().count();
        cx.check(positions.ge(0) & positions.lt(count as i64), "`argmax` is out of range")?;
        Ok(gradient.add_at(0, positions, count)?.reshape(&x.dims()))
    }),
];

/// The window over `dims`. Its size and strides are attributes, or else the input `first` and the next.
/// Both list the axes in the data's order, so the data format does not matter.
fn window(cx: Context, dims: &[usize], first: Option<usize>) -> Result<Vec<WindowAxis>> {
    let (sizes, strides) = match first {
        Some(first) => (cx.sizes(first)?, cx.sizes(first + 1)?),
        None => (per_axis(cx, "ksize", dims.len())?, per_axis(cx, "strides", dims.len())?),
    };
    let window = slide(cx, dims, [&sizes, &strides, &vec![1; dims.len()]])?;
    ensure!(
        window.iter().all(|axis| axis.low.max(axis.high) < axis.size as i64),
        "the padding must be smaller than the window, which has shape {sizes:?}"
    );
    Ok(window)
}

/// The window of a max pool over the first input.
fn max_window(cx: Context, first: Option<usize>) -> Result<Vec<WindowAxis>> {
    let dims = cx.input(0).dims();
    ImageAxes::of(cx)?.check("the input", &dims)?;
    window(cx, &dims, first)
}

/// Divides each window's sum by the number of its elements that are not padding.
fn divide_by_counts<'b>(sums: Tensor<'b>, window: &[WindowAxis], dims: &[usize]) -> Tensor<'b> {
    let (builder, is_padded) = (sums.builder(), |axis: &WindowAxis| axis.low > 0 || axis.high > 0);
    let mut shape = Dims::from_elem(1, dims.len());
    (0..dims.len()).filter(|&i| is_padded(&window[i])).for_each(|i| shape[i] = places(&window[i], dims[i]));
    let mut counts = builder.full(&TensorType::new(ElementType::I64, &shape), 1.0);
    for (i, axis) in window.iter().enumerate() {
        let start = builder.iota(ElementType::I64, &shape, i) * axis.stride as i64 - axis.low;
        counts = counts * ((start + axis.size as i64).min(dims[i] as i64) - start.max(0));
    }
    sums / counts.convert(sums.element()).broadcast(&sums.dims(), &(0..dims.len()).collect::<Dims>())
}

fn average(cx: Context) -> Result<Tensor> {
    let x = widened(cx.input(0))?;
    let window = window(cx, &x.dims(), None)?;
    let sums = x.reduce_window(BinaryOp::Add, x.scalar_like(0.0), window.clone())?;
    Ok(divide_by_counts(sums, &window, &x.dims()).convert(cx.input(0).element()))
}

fn average_gradient(cx: Context) -> Result<Tensor> {
    let (dims, gradient) = (cx.sizes(0)?, widened(cx.input(1))?);
    let window = window(cx, &dims, None)?;
    check_gradient(gradient, &result_dims(&window, &dims))?;
    let shares = divide_by_counts(gradient, &window, &dims);
    let back = window.iter().zip(&dims).map(|(axis, &length)| adjoint(axis, length)).collect();
    Ok(shares.reduce_window(BinaryOp::Add, shares.scalar_like(0.0), back)?.convert(cx.input(1).element()))
}

/// TensorFlow's search starts from the least finite number, and a NaN never beats that.
fn max_pool(cx: Context, first: Option<usize>) -> Result<Tensor> {
    let least = -finite_limit(cx.input(0).element());
    let x = cx.input(0).gt(least).select(cx.input(0), least);
    Ok(x.reduce_window(BinaryOp::Maximum, x.scalar_like(f64::NEG_INFINITY), max_window(cx, first)?)?)
}

/// Each window's gradient goes to the first of its greatest elements. A NaN neither wins nor loses.
fn max_gradient(cx: Context, first: Option<usize>) -> Result<Tensor> {
    let (x, gradient, window) = (cx.input(0), cx.input(2), max_window(cx, first)?);
    check_gradient(gradient, &result_dims(&window, &x.dims()))?;
    let pair = [common_element(&[x, gradient])?; 2];
    let select = Builder::scalar_function("stays", &pair, |_, x| vec![!x[0].lt(x[1])])?;
    let scatter = Builder::combiner(BinaryOp::Add, pair[0])?;
    Ok(cx
        .builder()
        .apply(Op::SelectAndScatter { window, select, scatter }, &[x, gradient, x.scalar_like(0.0)]))
}

/// The gradient at the first element of each window that equals its result, or zero if none does.
fn max_second_gradient(cx: Context, first: Option<usize>) -> Result<Tensor> {
    let [x, greatest, gradient] = cx.inputs();
    check_gradient(gradient, &x.dims())?;
    let patches = Patches::new(max_window(cx, first)?, &x.dims());
    let is_greatest = patches.of(x, 0.0).eq(patches.spread(greatest)?);
    let candidates = is_greatest.select(patches.of(positions(x), f64::INFINITY), i64::MAX);
    let found = candidates.reduce_min(&patches.tap_axes());
    Ok(found.lt(i64::MAX).select(gradient.flatten().take(0, found), 0.0))
}

/// The row-major position of each element.
fn positions(x: Tensor) -> Tensor {
    x.builder().iota(ElementType::I64, &[x.ty().count()], 0).reshape(&x.dims())
}

/// The greatest element of each window, and the row-major position in `x` where it first occurs. A NaN wins
/// only where it comes first.
fn winners(x: Tensor, window: Vec<WindowAxis>) -> Result<[Tensor; 2]> {
    let positions = positions(x);
    let types = [x.element(), ElementType::I64, x.element(), ElementType::I64];
    let combiner = Builder::scalar_function("first_greatest", &types, |_, x| {
        let stays = x[0].gt(x[2]) | (x[0].eq(x[2]) & x[1].lt(x[3]));
        vec![stays.select(x[0], x[2]), stays.select(x[1], x[3])]
    })?;
    let initial = [x.scalar_like(f64::NEG_INFINITY), positions.scalar_like(f64::INFINITY)];
    let firsts = positions.reduce_window(BinaryOp::Minimum, initial[1], window.clone())?;
    let operands = [x.unless(x.is_nan(), initial[0]), positions, initial[0], initial[1]];
    let greatest = x.builder().apply_many(Op::ReduceWindow { window, combiner }, &operands)?[1];
    let winners = greatest.unless(x.flatten().take(0, firsts).is_nan(), firsts);
    Ok([x.flatten().take(0, winners), winners])
}

/// What `argmax` leaves out of each row-major position.
fn image_starts<'b>(cx: Context<'b>, argmax: Tensor<'b>) -> Result<Tensor<'b>> {
    let x = cx.input(0);
    let step = if cx.attr("include_batch_in_index")? { 0 } else { x.ty().count() / x.dims()[0].max(1) };
    Ok(cx.builder().iota(ElementType::I64, &argmax.dims(), 0) * step as i64)
}
