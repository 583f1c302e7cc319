//! Resizing images, one axis at a time.
//!
//! Positions are worked out in `f32` by TensorFlow's own steps, since a rounding there picks another pixel.

use std::f64::consts::PI;

use wootz_ir::ElementType::{F32, I32};
use wootz_ir::{Builder, Tensor, UnaryOp};

use super::operands::widened;
use super::shapes::dims_of;
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, one};

macro_rules! aligned {
    ($call:literal, $output:literal, $lower:expr) => {
        one(concat!($call, "; align_corners=false, half_pixel_centers=false) -> ", $output), $lower)
    };
}

pub(super) const OPS: &[OpRow] = &[
    aligned!("ResizeNearestNeighbor(images, const size", "resized_images", |cx| {
        forward(cx)?.into_iter().try_fold(cx.input(0), |x, axis| Ok(x.take(axis.axis, axis.nearest(cx)?)))
    }),
    aligned!("ResizeNearestNeighborGrad(grads, const size", "output", |cx| {
        let axes = axes(cx, size(cx)?, plane(cx.input(0))?)?;
        axes.into_iter()
            .try_fold(cx.input(0), |x, axis| Ok(x.add_at(axis.axis, axis.nearest(cx)?, axis.from)?))
    }),
    aligned!("ResizeBilinear(images, const size", "resized_images", bilinear),
    aligned!("ResizeBilinearGrad(grads, shape original_image", "output", |cx| gradient(
        cx,
        ResizedAxis::linear
    )),
    aligned!("ResizeBicubic(images, const size", "resized_images", |cx| resample(cx, ResizedAxis::cubic)),
    aligned!("ResizeBicubicGrad(grads, shape original_image", "output", |cx| gradient(
        cx,
        ResizedAxis::cubic
    )),
    one("ResizeArea(images, const size; align_corners=false) -> resized_images", |cx| {
        resample(cx, ResizedAxis::area)
    }),
    one(
        "ScaleAndTranslate(images, const size, const scale, translation; kernel_type='lanczos3', \
         antialias=true) -> resized_images",
        |cx| resample(cx, ResizedAxis::filtered),
    ),
    one(
        "ScaleAndTranslateGrad(grads, shape original_image, const scale, translation; kernel_type='lanczos3', \
         antialias=true) -> output",
        |cx| gradient(cx, ResizedAxis::filtered),
    ),
];

/// The height and width of a batch of images.
fn plane(images: Tensor) -> Result<[usize; 2]> {
    let [_, height, width, _] = dims_of(images, "the images")?;
    Ok([height, width])
}

fn size(cx: Context) -> Result<[usize; 2]> {
    let size = cx.sizes(1)?;
    size[..].try_into().map_err(|_| invalid!("`size` must be a height and a width, but is {size:?}"))
}

/// The columns and then the rows of a resize.
fn axes(cx: Context, from: [usize; 2], to: [usize; 2]) -> Result<[ResizedAxis; 2]> {
    let is_valid = from.iter().chain(&to).all(|size| (1..=i32::MAX as usize).contains(size));
    ensure!(is_valid, "cannot resize images of size {from:?} to {to:?}");
    Ok([1, 0].map(|i| ResizedAxis { builder: cx.builder(), axis: i + 1, from: from[i], to: to[i] }))
}

fn forward(cx: Context) -> Result<[ResizedAxis; 2]> {
    axes(cx, plane(cx.input(0))?, size(cx)?)
}

/// Each new pixel is a weighted sum of a few old ones. Both tensors have a row for each new pixel.
struct Taps<'b> {
    positions: Tensor<'b>,
    weights: Tensor<'b>,
}

type ResizeMethod<'b> = fn(ResizedAxis<'b>, Context<'b>) -> Result<Taps<'b>>;

fn resample<'b>(cx: Context<'b>, method: ResizeMethod<'b>) -> Result<Tensor<'b>> {
    // Rows go first, as they are long runs of memory.
    forward(cx)?.into_iter().rev().try_fold(cx.input(0).convert(F32), |x, along| {
        let (Taps { positions, weights }, axis) = (method(along, cx)?, along.axis);
        let pixels = x.take(axis, positions);
        Ok((pixels * weights.broadcast(&pixels.dims(), &[axis, axis + 1])).sum(&[axis + 1]))
    })
}

fn gradient<'b>(cx: Context<'b>, method: ResizeMethod<'b>) -> Result<Tensor<'b>> {
    let [gradient, original] = cx.inputs();
    let mut x = widened(gradient)?;
    for along in axes(cx, plane(original)?, plane(gradient)?)? {
        let (Taps { positions, weights }, axis) = (method(along, cx)?, along.axis);
        cx.builder().status()?;
        let mut dims = x.dims();
        dims.insert(axis + 1, weights.dims()[1]);
        let kept: Vec<_> = (0..dims.len()).filter(|&other| other != axis + 1).collect();
        let shares =
            x.broadcast(&dims, &kept) * weights.convert(x.element()).broadcast(&dims, &[axis, axis + 1]);
        x = shares.add_at(axis, positions, along.from)?;
    }
    Ok(x.convert(original.element()))
}

/// Interpolating by differences keeps a flat region exactly flat, which matters once it is cast to integers.
fn bilinear(cx: Context) -> Result<Tensor> {
    let (axes, images) = (forward(cx)?, cx.input(0).convert(F32));
    if axes.iter().all(|axis| axis.from == axis.to) {
        return Ok(images);
    }
    axes.into_iter().try_fold(images, |x, along| {
        let source = along.sources(cx, &[along.to])?;
        let [low, high] =
            [source.floor(), source.unary(UnaryOp::Ceil)].map(|at| x.take(along.axis, along.clamp(at)));
        Ok(low + (high - low) * (source - source.floor()).broadcast(&low.dims(), &[along.axis]))
    })
}

/// One axis of a resize.
#[derive(Clone, Copy)]
struct ResizedAxis<'b> {
    builder: &'b Builder,
    axis: usize,
    from: usize,
    to: usize,
}

impl<'b> ResizedAxis<'b> {
    /// The old pixels that one new pixel spans.
    fn scale(self, cx: Context) -> Result<f64> {
        let ends = usize::from(cx.attr("align_corners")? && self.to > 1);
        Ok(((self.from - ends) as f32 / (self.to - ends) as f32).into())
    }

    /// How far into a pixel its position is.
    fn centre(cx: Context) -> Result<f64> {
        let is_half: bool = cx.attr("half_pixel_centers")?;
        ensure!(!(is_half && cx.attr("align_corners")?), "`half_pixel_centers` rules out `align_corners`");
        Ok(if is_half { 0.5 } else { 0.0 })
    }

    /// Where each new pixel, along the first axis of `dims`, lies among the old.
    fn sources(self, cx: Context, dims: &[usize]) -> Result<Tensor<'b>> {
        let centre = Self::centre(cx)?;
        Ok((self.builder.iota(F32, dims, 0) + centre) * self.scale(cx)? - centre)
    }

    fn clamp(self, position: Tensor<'b>) -> Tensor<'b> {
        position.convert(I32).max(0).min(self.from as i64 - 1)
    }

    fn nearest(self, cx: Context) -> Result<Tensor<'b>> {
        let source = (self.builder.iota(F32, &[self.to], 0) + Self::centre(cx)?) * self.scale(cx)?;
        Ok(self.clamp(source.unary(if cx.attr("align_corners")? {
            UnaryOp::RoundAway
        } else {
            UnaryOp::Floor
        })))
    }

    fn linear(self, cx: Context<'b>) -> Result<Taps<'b>> {
        let dims = [self.to, 2];
        let (source, is_low) = (self.sources(cx, &dims)?, self.builder.iota(I32, &dims, 1).eq(0));
        let fraction = source - source.floor();
        let positions = self.clamp(is_low.select(source.floor(), source.unary(UnaryOp::Ceil)));
        Ok(Taps { positions, weights: is_low.select(1.0 - fraction, fraction) })
    }

    fn cubic(self, cx: Context<'b>) -> Result<Taps<'b>> {
        /// TensorFlow looks its weights up in a table with this many steps to a pixel.
        const STEPS: f64 = 1024.0;
        let dims = [self.to, 4];
        let (source, offset) = (self.sources(cx, &dims)?, self.builder.iota(F32, &dims, 1) - 1.0);
        let fraction = ((source - source.floor()) * STEPS).unary(UnaryOp::RoundEven) / STEPS;
        let (position, distance) = (source.floor() + offset, (offset - fraction).abs());
        let weights = if cx.attr("half_pixel_centers")? {
            normalised((position.ge(0.0) & position.lt(self.from as f64)).select(keys(distance, -0.5), 0.0))
        } else {
            keys(distance, -0.75)
        };
        Ok(Taps { positions: self.clamp(position), weights })
    }

    /// Each old pixel counts by how much of it the new one covers.
    fn area(self, cx: Context<'b>) -> Result<Taps<'b>> {
        let scale = self.scale(cx)?;
        let dims = [self.to, scale.ceil() as usize + 1];
        let [start, end] = [0.0, 1.0].map(|edge| (self.builder.iota(F32, &dims, 0) + edge) * scale);
        let position = start.floor() + self.builder.iota(F32, &dims, 1);
        let covered = ((position + 1.0).min(end) - position.max(start)).max(0.0);
        // Spare taps stay on the last pixel covered, or a NaN beyond it would leak in.
        let positions = self.clamp(position.min(end.unary(UnaryOp::Ceil) - 1.0));
        Ok(Taps { positions, weights: covered / scale })
    }

    /// A filter centred on each new pixel, and widened when the image shrinks.
    fn filtered(self, cx: Context<'b>) -> Result<Taps<'b>> {
        let (scales, shifts) = (cx.constant(2)?, cx.input(3));
        ensure!(
            scales.ty().dims[..] == [2] && shifts.dims()[..] == [2],
            "`scale` and `translation` must each have two elements"
        );
        let scale = scales.float_at(self.axis - 1).filter(|&scale| scale > 0.0);
        let step = f64::from((1.0 / scale.ok_or_else(|| invalid!("`scale` must be positive"))?) as f32);
        let width = if cx.attr("antialias")? { step.max(1.0) } else { 1.0 };
        let (radius, kernel) = kernel(cx.attr("kernel_type")?)?;
        let reach = f64::from((radius * width) as f32);

        let dims = [self.to, ((2.0 * reach.ceil() + 1.0) as usize).min(self.from)];
        let shift = shifts.slice_axis(0, self.axis - 1..self.axis).reshape(&[]);
        let source = (self.builder.iota(F32, &dims, 0) + 0.5) * step + shift * -step;
        let first = self.clamp((source - reach - 0.5).unary(UnaryOp::Ceil));
        let position = first + self.builder.iota(I32, &dims, 1);
        let distance = ((position.convert(F32) + 0.5 - source) * (1.0 / width)).abs();
        let is_inside = source.ge(0.0) & source.le(self.from as f64);
        let is_used = is_inside & position.le(self.clamp((source + reach - 0.5).floor()));
        Ok(Taps {
            positions: self.clamp(position),
            weights: normalised(is_used.select(kernel(distance), 0.0)),
        })
    }
}

/// Scales each row to a sum of 1, unless it is as good as empty.
fn normalised(weights: Tensor) -> Tensor {
    let total = weights.sum(&[1]);
    let factor = total.abs().ge(1000.0 * f64::from(f32::MIN_POSITIVE)).select(1.0 / total, 0.0);
    weights * factor.extend(&weights.dims())
}

/// A filter's radius, and its weight at a distance.
type ResizeFilter = (f64, fn(Tensor) -> Tensor);

fn kernel(name: &str) -> Result<ResizeFilter> {
    Ok(match name.to_lowercase().as_str() {
        "lanczos1" => (1.0, |x| lanczos(x, 1.0)),
        "lanczos3" => (3.0, |x| lanczos(x, 3.0)),
        "lanczos5" => (5.0, |x| lanczos(x, 5.0)),
        "gaussian" => (1.5, |x| x.lt(1.5).select((x * x * -2.0).exp(), 0.0)),
        "box" => (1.0, |x| (x.lt(0.5).convert(F32) + x.le(0.5).convert(F32)) * 0.5),
        "triangle" => (1.0, |x| (1.0 - x).max(0.0)),
        "keyscubic" => (2.0, |x| keys(x, -0.5)),
        "mitchellcubic" => (2.0, |x| {
            piecewise_cubic(x, [7.0 / 6.0, -2.0, 0.0, 8.0 / 9.0], [-7.0 / 18.0, 2.0, -10.0 / 3.0, 16.0 / 9.0])
        }),
        _ => return Err(invalid!("`{name}` is not a kernel type")),
    })
}

fn lanczos(x: Tensor, radius: f64) -> Tensor {
    let angle = x * PI;
    let weight = radius * angle.sin() * (angle / radius).sin() / (angle * angle);
    x.le(radius).select(x.gt(1e-3).select(weight, 1.0), 0.0)
}

/// Keys's cubic convolution kernel, whose slope at a distance of 1 is `a`.
fn keys(x: Tensor, a: f64) -> Tensor {
    piecewise_cubic(x, [a + 2.0, -a - 3.0, 0.0, 1.0], [a, -5.0 * a, 8.0 * a, -4.0 * a])
}

/// One polynomial below 1 and another below 2, with the highest power first.
fn piecewise_cubic(x: Tensor, near: [f64; 4], far: [f64; 4]) -> Tensor {
    let [near, far] = [near, far].map(|[a, b, c, d]| ((x * a + b) * x + c) * x + d);
    x.lt(1.0).select(near, x.lt(2.0).select(far, 0.0))
}
