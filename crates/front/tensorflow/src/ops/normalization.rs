//! Batch normalisation and local response normalisation.

use wootz_ir::{BinaryOp, Dims, Tensor, UnaryOp, WindowAxis};

use super::operands::{common_element, widened};
use super::shapes::dims_of;
use super::window::{ImageAxes, check_gradient};
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, many, one};

macro_rules! forward {
    ($name:literal, $more:literal, $outputs:literal) => {
        many(
            concat!(
                $name,
                "(x, scale, offset, mean, variance; epsilon=0.0001, exponential_avg_factor=1.0, \
                 data_format='NHWC', is_training=true) -> y, batch_mean, batch_variance, reserve_space_1, \
                 reserve_space_2",
                $more
            ),
            |cx| Ok(batch_norm(cx)?[..$outputs].to_vec()),
        )
    };
}

macro_rules! backward {
    ($name:literal, $more:literal, $unused:literal) => {
        many(
            concat!(
                $name,
                "(y_backprop, x, scale, reserve_space_1, reserve_space_2",
                $more,
                "; epsilon=0.0001, data_format='NHWC', is_training=true) -> x_backprop, scale_backprop, \
                 offset_backprop, ",
                $unused
            ),
            batch_norm_gradient,
        )
    };
}

pub(super) const OPS: &[OpRow] = &[
    forward!("FusedBatchNorm", "", 5),
    forward!("FusedBatchNormV2", "", 5),
    forward!("FusedBatchNormV3", ", reserve_space_3", 6),
    backward!("FusedBatchNormGrad", "", "reserve_space_3, reserve_space_4"),
    backward!("FusedBatchNormGradV2", "", "reserve_space_3, reserve_space_4"),
    backward!("FusedBatchNormGradV3", ", shape reserve_space_3", "reserve_space_4, reserve_space_5"),
    one("LRN(input; depth_radius=5, bias=1.0, alpha=1.0, beta=0.5) -> output", |cx| {
        let x = widened(cx.input(0))?;
        Ok((x * local_energy(cx, x)?.pow(-cx.attr::<f64>("beta")?)).convert(cx.input(0).element()))
    }),
    one(
        "LRNGrad(input_grads, input_image, output_image; depth_radius=5, bias=1.0, alpha=1.0, beta=0.5) \
         -> output",
        |cx| {
            let element = common_element(&cx.inputs::<3>())?;
            let (gradient, x, y) = (widened(cx.input(0))?, widened(cx.input(1))?, widened(cx.input(2))?);
            check_gradient(gradient, &x.dims())?;
            check_gradient(gradient, &y.dims())?;
            let (alpha, beta, energy) =
                (cx.attr::<f64>("alpha")?, cx.attr::<f64>("beta")?, local_energy(cx, x)?);
            let from_neighbours = x * sum_over_neighbours(cx, gradient * y / energy)? * (2.0 * alpha * beta);
            Ok((gradient * energy.pow(-beta) - from_neighbours).convert(element))
        },
    ),
];

/// A batch of images, seen as a set of samples for each channel.
struct Channels {
    dims: Dims,
    axis: usize,
    others: Dims,
    samples: f64,
}

impl Channels {
    fn of(cx: Context, x: Tensor) -> Result<Self> {
        let dims = x.dims();
        ensure!(matches!(dims.len(), 4 | 5), "`x` must have rank 4 or 5, but is a {}", x.ty());
        let axis = ImageAxes { rank: dims.len(), ..ImageAxes::of(cx)? }.channel();
        let others: Dims = (0..dims.len()).filter(|&other| other != axis).collect();
        let samples = others.iter().map(|&axis| dims[axis] as f64).product();
        Ok(Self { dims, axis, others, samples })
    }

    /// An input that has one number for each channel.
    fn input<'b>(&self, cx: Context<'b>, index: usize, name: &str) -> Result<Tensor<'b>> {
        let (x, count) = (cx.input(index), self.dims[self.axis]);
        ensure!(x.dims()[..] == [count], "`{name}` is a {}, but there are {count} channels", x.ty());
        widened(x)
    }

    fn spread<'b>(&self, x: Tensor<'b>) -> Tensor<'b> {
        x.broadcast(&self.dims, &[self.axis])
    }

    fn mean<'b>(&self, x: Tensor<'b>) -> Tensor<'b> {
        x.sum(&self.others) / self.samples
    }
}

fn inverse_deviation<'b>(cx: Context<'b>, variance: Tensor<'b>) -> Result<Tensor<'b>> {
    Ok((variance + cx.attr::<f64>("epsilon")?).unary(UnaryOp::Rsqrt))
}

fn batch_norm(cx: Context) -> Result<[Tensor; 6]> {
    let x = widened(cx.input(0))?;
    let channels = Channels::of(cx, x)?;
    let (scale, offset) = (channels.input(cx, 1, "scale")?, channels.input(cx, 2, "offset")?);
    let given = || Result::<_>::Ok([channels.input(cx, 3, "mean")?, channels.input(cx, 4, "variance")?]);
    let ([mean, variance], running) = if cx.attr("is_training")? {
        let mean = channels.mean(x);
        let centred = x - channels.spread(mean);
        let variance = channels.mean(centred * centred);
        let mut running = [mean, variance * (channels.samples / (channels.samples - 1.0).max(1.0))];
        // With a factor of 1 the old statistics may be empty.
        let factor: f64 = cx.attr("exponential_avg_factor")?;
        if factor != 1.0 {
            let old = given()?;
            running = [0, 1].map(|i| old[i] * (1.0 - factor) + running[i] * factor);
        }
        ([mean, variance], running)
    } else {
        (given()?, given()?)
    };
    let factor = inverse_deviation(cx, variance)? * scale;
    let y = (x - channels.spread(mean)) * channels.spread(factor) + channels.spread(offset);
    Ok([y.convert(cx.input(0).element()), running[0], running[1], mean, variance, mean.scalar_like(0.0)])
}

fn batch_norm_gradient(cx: Context) -> Result<Vec<Tensor>> {
    let (gradient, x) = (widened(cx.input(0))?, widened(cx.input(1))?);
    let channels = Channels::of(cx, x)?;
    check_gradient(gradient, &channels.dims)?;
    let scale = channels.input(cx, 2, "scale")?;
    let centred = x - channels.spread(channels.input(cx, 3, "reserve_space_1")?);
    let inverse = inverse_deviation(cx, channels.input(cx, 4, "reserve_space_2")?)?;
    let (total, covariance) = (gradient.sum(&channels.others), (gradient * centred).sum(&channels.others));
    // In training the statistics depend on `x` too.
    let direction = if cx.attr("is_training")? {
        let slope = covariance / channels.samples * inverse * inverse;
        gradient - channels.spread(total / channels.samples) - centred * channels.spread(slope)
    } else {
        gradient
    };
    let of_x = (direction * channels.spread(scale * inverse)).convert(cx.input(1).element());
    let unused = scale.scalar_like(0.0).splat(&[0]);
    Ok(vec![of_x, covariance * inverse, total, unused, unused])
}

/// The sum over the channels within `depth_radius` of each.
fn sum_over_neighbours<'b>(cx: Context<'b>, x: Tensor<'b>) -> Result<Tensor<'b>> {
    let [.., channels] = dims_of::<4>(x, "the input")?;
    let radius = cx.attr::<usize>("depth_radius")?.min(channels);
    let mut window = vec![WindowAxis::UNIT; 4];
    window[3] = WindowAxis { size: 2 * radius + 1, low: radius as i64, high: radius as i64, ..window[3] };
    Ok(x.reduce_window(BinaryOp::Add, x.scalar_like(0.0), window)?)
}

fn local_energy<'b>(cx: Context<'b>, x: Tensor<'b>) -> Result<Tensor<'b>> {
    Ok(sum_over_neighbours(cx, x * x)? * cx.attr::<f64>("alpha")? + cx.attr::<f64>("bias")?)
}
