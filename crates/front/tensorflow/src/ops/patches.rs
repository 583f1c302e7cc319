//! Ops that look at each element of each window: patches, and morphological dilation.

use wootz_ir::{Dims, ElementType, PadAxis, Tensor, WindowAxis, element_count, index_type};

use super::operands::finite_limit;
use super::shapes::dims_of;
use super::window::{ImageAxes, check_gradient, per_axis, result_dims, slide};
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, one};

pub(super) const OPS: &[OpRow] = &[
    one("ExtractImagePatches(images) -> patches", |cx| {
        extract(cx, ImageAxes::NHWC, &per_axis(cx, "rates", 4)?)
    }),
    one("ExtractVolumePatches(input) -> patches", |cx| extract(cx, ImageAxes::NDHWC, &[1; 5])),
    one("Dilation2D(input, filter) -> output", |cx| {
        let (patches, sums) = dilation(cx)?;
        Ok(sums.reduce_max(&patches.tap_axes()))
    }),
    one("Dilation2DBackpropInput(input, filter, out_backprop) -> in_backprop", |cx| {
        let (patches, shares) = dilation_gradient(cx)?;
        patches.add_up(shares)
    }),
    one("Dilation2DBackpropFilter(input, filter, out_backprop) -> filter_backprop", |cx| {
        Ok(dilation_gradient(cx)?.1.sum(&[0, 1, 2, 4, 7]).reshape(&cx.input(1).dims()))
    }),
];

/// The windows of a tensor, laid out with two axes for each of its own: a place, and a tap of the window.
pub(super) struct Patches {
    window: Vec<WindowAxis>,
    input: Dims,
    places: Dims,
}

impl Patches {
    pub fn new(window: Vec<WindowAxis>, input: &[usize]) -> Self {
        Self { places: result_dims(&window, input), window, input: input.into() }
    }

    fn dims(&self) -> Dims {
        self.places.iter().zip(&self.window).flat_map(|(&places, axis)| [places, axis.size]).collect()
    }

    fn place_axes(&self) -> Dims {
        (0..self.window.len()).map(|axis| 2 * axis).collect()
    }

    pub fn tap_axes(&self) -> Dims {
        (0..self.window.len()).map(|axis| 2 * axis + 1).collect()
    }

    /// Where each tap of each place lies along a padded axis, unless the window leaves that axis as it is.
    fn positions<'b>(&self, beside: Tensor<'b>, axis: usize) -> Option<Tensor<'b>> {
        let window = Some(self.window[axis]).filter(|&window| window != WindowAxis::UNIT)?;
        let element = index_type(self.input[axis] + (window.low + window.high) as usize);
        let iota = |along| beside.builder().iota(element, &[self.places[axis], window.size], along);
        Some(iota(0) * window.stride as i64 + iota(1) * window.window_dilation as i64)
    }

    /// The elements of each window of `x`, with `fill` for padding.
    pub fn of<'b>(&self, x: Tensor<'b>, fill: f64) -> Tensor<'b> {
        let margins = self.window.iter().map(|axis| PadAxis { low: axis.low, high: axis.high, interior: 0 });
        let mut taken = x.pad(x.scalar_like(fill), margins);
        for axis in (0..self.window.len()).rev() {
            taken = self.positions(x, axis).map_or(taken, |positions| taken.take(axis, positions));
        }
        taken.reshape(&self.dims())
    }

    /// Repeats a value for each window to all its taps.
    pub fn spread<'b>(&self, x: Tensor<'b>) -> Result<Tensor<'b>> {
        check_gradient(x, &self.places)?;
        Ok(x.broadcast(&self.dims(), &self.place_axes()))
    }

    /// The adjoint of [`of`](Self::of): sums each tap's value into the element that it lies on.
    pub fn add_up<'b>(&self, mut x: Tensor<'b>) -> Result<Tensor<'b>> {
        for (axis, &length) in self.input.iter().enumerate() {
            x.builder().status()?;
            x = match self.positions(x, axis) {
                Some(positions) => x.add_at(axis, positions - self.window[axis].low, length)?,
                None => x.regroup(axis..axis + 2, &[length]),
            };
        }
        Ok(x)
    }
}

/// The patches of the first input, by the node's `strides` and `padding`.
fn spatial_patches(cx: Context, layout: ImageAxes, sizes: &[usize], rates: &[usize]) -> Result<Patches> {
    let (dims, strides) = (cx.input(0).dims(), per_axis(cx, "strides", layout.rank)?);
    layout.check("the input", &dims)?;
    for (name, values) in [("ksizes", sizes), ("strides", &strides), ("rates", rates)] {
        layout.check_spatial(name, values)?;
    }
    Ok(Patches::new(slide(cx, &dims, [sizes, &strides, rates])?, &dims))
}

/// Each window's taps, and then its channels, make the channels of the result.
fn extract<'b>(cx: Context<'b>, layout: ImageAxes, rates: &[usize]) -> Result<Tensor<'b>> {
    let (sizes, last) = (per_axis(cx, "ksizes", layout.rank)?, layout.rank - 1);
    let patches = spatial_patches(cx, layout, &sizes, rates)?;
    let order = [&patches.place_axes()[..last], &patches.tap_axes(), &[2 * last]].concat();
    let dims =
        [&patches.places[..last], &[element_count(&sizes).saturating_mul(patches.places[last])]].concat();
    Ok(patches.of(cx.input(0), 0.0).transpose(&order).reshape(&dims))
}

/// The sum of each tap of the filter and the pixel under it. Padding and NaN give the least finite
/// number, which TensorFlow's search starts from.
fn dilation(cx: Context) -> Result<(Patches, Tensor)> {
    let [x, filter] = cx.inputs();
    let [rows, columns, channels] = dims_of(filter, "the filter")?;
    let patches = spatial_patches(cx, ImageAxes::NHWC, &[1, rows, columns, 1], &per_axis(cx, "rates", 4)?)?;
    ensure!(patches.input[3] == channels, "a filter with {channels} channels does not suit a {}", x.ty());
    let sums = patches.of(x, 0.0) + filter.broadcast(&patches.dims(), &[3, 5, 6]);
    let is_inside = patches.of(x.full_like(1.0).convert(ElementType::Bool), 0.0);
    let least = -finite_limit(x.element());
    Ok((patches, (is_inside & sums.gt(least)).select(sums, least)))
}

/// The gradient at the first tap that wins each window, and zero at the others.
fn dilation_gradient(cx: Context) -> Result<(Patches, Tensor)> {
    let (patches, sums) = dilation(cx)?;
    cx.builder().status()?;
    let (dims, taps) = (patches.dims(), patches.tap_axes());
    let [row, column] = [3, 5].map(|axis| cx.builder().iota(ElementType::I64, &dims, axis));
    let tap = row * dims[5] as i64 + column;
    let winning = sums.eq(patches.spread(sums.reduce_max(&taps))?).select(tap, i64::MAX);
    let shares = tap.eq(patches.spread(winning.reduce_min(&taps))?).select(patches.spread(cx.input(2))?, 0.0);
    Ok((patches, shares))
}
