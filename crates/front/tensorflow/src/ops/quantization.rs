//! Fake quantisation: rounding floats to the levels of an integer type, as training for one does.

use wootz_ir::{Tensor, UnaryOp};

use super::operands::axes;
use super::shapes::broadcast_to;
use super::window::check_gradient;
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, many, one};

pub(super) const OPS: &[OpRow] = &[
    one(
        "FakeQuantWithMinMaxArgs(inputs; min=-6.0, max=6.0, num_bits=8, narrow_range=false) -> outputs",
        |cx| Ok(Levels::of_attributes(cx, cx.input(0))?.round(cx.input(0), false)),
    ),
    one(
        "FakeQuantWithMinMaxArgsGradient(gradients, inputs; min=-6.0, max=6.0, num_bits=8, \
         narrow_range=false) -> backprops",
        |cx| Ok(Levels::of_attributes(cx, cx.input(1))?.gradients(cx, 0)?[0]),
    ),
    one("FakeQuantWithMinMaxVars(inputs, min, max; num_bits=8, narrow_range=false) -> outputs", |cx| {
        Ok(Levels::of_inputs(cx, 0, 0)?.round(cx.input(0), true))
    }),
    many(
        "FakeQuantWithMinMaxVarsGradient(gradients, inputs, min, max; num_bits=8, narrow_range=false) \
         -> backprops_wrt_input, backprop_wrt_min, backprop_wrt_max",
        |cx| Levels::of_inputs(cx, 1, 0)?.gradients(cx, 0),
    ),
    one(
        "FakeQuantWithMinMaxVarsPerChannel(inputs, min, max; num_bits=8, narrow_range=false) -> outputs",
        |cx| Ok(Levels::of_inputs(cx, 0, 1)?.round(cx.input(0), false)),
    ),
    many(
        "FakeQuantWithMinMaxVarsPerChannelGradient(gradients, inputs, min, max; num_bits=8, \
         narrow_range=false) -> backprops_wrt_input, backprop_wrt_min, backprop_wrt_max",
        |cx| Levels::of_inputs(cx, 1, 1)?.gradients(cx, 1),
    ),
];

/// Evenly spaced levels, moved so that one of them is zero. Each field has the shape of the data.
struct Levels<'b> {
    least: Tensor<'b>,
    greatest: Tensor<'b>,
    step: Tensor<'b>,
    inverse_step: Tensor<'b>,
    /// A range from zero to zero has not been measured yet.
    is_unset: Tensor<'b>,
}

impl<'b> Levels<'b> {
    fn new(cx: Context, x: Tensor<'b>, [min, max]: [Tensor<'b>; 2]) -> Result<Self> {
        let bits: i64 = cx.attr("num_bits")?;
        ensure!((2..=16).contains(&bits), "`num_bits` must be from 2 to 16, but is {bits}");
        let (first, last) = (f64::from(cx.attr::<bool>("narrow_range")?), f64::from((1 << bits) - 1));
        let step = (max - min) / (last - first);
        let zero = (first - min / step).max(first).min(last).unary(UnaryOp::RoundAway);
        let spread = |value| broadcast_to(value, &x.dims());
        Ok(Self {
            least: spread((first - zero) * step)?,
            greatest: spread((last - zero) * step)?,
            step: spread(step)?,
            inverse_step: spread((last - first) / (max - min))?,
            is_unset: spread(min.eq(0.0) & max.eq(0.0))?,
        })
    }

    fn of_attributes(cx: Context, x: Tensor<'b>) -> Result<Self> {
        let [min, max]: [f64; 2] = [cx.attr("min")?, cx.attr("max")?];
        ensure!(min < max, "`min` must be below `max`, but they are {min} and {max}");
        Self::new(cx, x, [min, max].map(|end| x.scalar_like(end)))
    }

    /// The ends follow the input at `data`, and have the shape of its last `rank` axes.
    fn of_inputs(cx: Context<'b>, data: usize, rank: usize) -> Result<Self> {
        let (x, ends) = (cx.input(data), [cx.input(data + 1), cx.input(data + 2)]);
        for end in ends {
            let fits = end.rank() == rank && x.dims().ends_with(&end.dims());
            ensure!(fits, "a range whose end is a {} does not suit a {}", end.ty(), x.ty());
        }
        Self::new(cx, x, ends)
    }

    /// One of TensorFlow's kernels `divides` where the others multiply, which can pick another level.
    fn round(&self, x: Tensor<'b>, divides: bool) -> Tensor<'b> {
        let offset = x.min(self.greatest).max(self.least) - self.least;
        let level = if divides { offset / self.step } else { offset * self.inverse_step };
        let zero = (-self.least * self.inverse_step + 0.5).floor();
        (!self.is_unset).select((level - zero + 0.5).floor() * self.step, 0.0)
    }

    /// The gradient passes straight through within the range. Beyond it, it goes to the nearer end.
    fn gradients(&self, cx: Context<'b>, range_rank: usize) -> Result<Vec<Tensor<'b>>> {
        let [gradient, x] = cx.inputs();
        check_gradient(gradient, &x.dims())?;
        let part = |holds: Tensor<'b>| gradient * holds.convert(gradient.element());
        let [below, above] = [x.lt(self.least), x.gt(self.greatest)]
            .map(|holds| part(holds).sum(&axes(0..x.rank() - range_rank)));
        Ok(vec![part(self.is_unset | (x.ge(self.least) & x.le(self.greatest))), below, above])
    }
}
