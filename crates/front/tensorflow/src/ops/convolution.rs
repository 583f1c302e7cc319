//! Convolutions and their gradients.

use wootz_ir::{Convolution, ConvolutionAxes, Dims, Op, Tensor, WindowAxis};

use super::operands::common_element;
use super::window::{ImageAxes, adjoint, check_gradient, per_axis, result_dims, slide};
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, one};

/// A row for an op with the attributes of `Conv2D`.
macro_rules! planar {
    ($call:literal, $lower:expr) => {
        one(
            concat!($call, "; data_format='NHWC', dilations=[1,1,1,1], explicit_paddings=[]) -> output"),
            $lower,
        )
    };
}

pub(super) const OPS: &[OpRow] = &[
    one(
        "Conv(input, filter; data_format='CHANNELS_LAST', dilations=[], explicit_paddings=[], batch_dims=1, \
         groups=1) -> output",
        any_rank,
    ),
    planar!("Conv2D(input, filter", |cx| forward(cx, Filter::Dense)),
    planar!("Conv2DBackpropInput(const input_sizes, filter, out_backprop", |cx| {
        input_gradient(cx, Filter::Dense, cx.sizes(0)?)
    }),
    planar!("Conv2DBackpropInputV2(shape input, filter, out_backprop", |cx| {
        input_gradient(cx, Filter::Dense, cx.input(0).dims())
    }),
    planar!("Conv2DBackpropFilter(input, const filter_sizes, out_backprop", |cx| {
        filter_gradient(cx, Filter::Dense, cx.sizes(1)?)
    }),
    planar!("Conv2DBackpropFilterV2(input, shape filter, out_backprop", |cx| {
        filter_gradient(cx, Filter::Dense, cx.input(1).dims())
    }),
    planar!("DepthwiseConv2dNative(input, filter", |cx| forward(cx, Filter::Depthwise)),
    planar!("DepthwiseConv2dNativeBackpropInput(const input_sizes, filter, out_backprop", |cx| {
        input_gradient(cx, Filter::Depthwise, cx.sizes(0)?)
    }),
    planar!("DepthwiseConv2dNativeBackpropFilter(input, const filter_sizes, out_backprop", |cx| {
        filter_gradient(cx, Filter::Depthwise, cx.sizes(1)?)
    }),
    one("Conv3D(input, filter; data_format='NDHWC', dilations=[1,1,1,1,1]) -> output", |cx| {
        forward(cx, Filter::Dense)
    }),
    one(
        "Conv3DBackpropInputV2(const input_sizes, filter, out_backprop; data_format='NDHWC', \
         dilations=[1,1,1,1,1]) -> output",
        |cx| input_gradient(cx, Filter::Dense, cx.sizes(0)?),
    ),
    one(
        "Conv3DBackpropFilterV2(input, const filter_sizes, out_backprop; data_format='NDHWC', \
         dilations=[1,1,1,1,1]) -> output",
        |cx| filter_gradient(cx, Filter::Dense, cx.sizes(1)?),
    ),
];

/// What the two axes after a filter's spatial ones count.
#[derive(Clone, Copy, PartialEq)]
enum Filter {
    /// The input channels of one group, and all output channels.
    Dense,
    /// The input channels, each a group of its own, and the output channels of one group.
    Depthwise,
}

/// A forward convolution whose shapes have been checked.
struct Geometry {
    layout: ImageAxes,
    /// The spatial axes' windows.
    window: Vec<WindowAxis>,
    groups: usize,
    /// The filter's shape, as a dense one.
    filter: Dims,
    result: Dims,
}

impl Geometry {
    fn new(cx: Context, layout: ImageAxes, kind: Filter, input: &[usize], filter: &[usize]) -> Result<Self> {
        layout.check("the input", input)?;
        layout.check("the filter", filter)?;
        ensure!(!filter.contains(&0), "the filter has shape {filter:?}, which is empty");
        let (taps, channels) = (&filter[..layout.rank - 2], input[layout.channel()]);
        let [inputs, outputs] = [filter[taps.len()], filter[taps.len() + 1]];
        let fits = match kind {
            Filter::Dense => channels > 0 && channels % inputs == 0 && outputs % (channels / inputs) == 0,
            Filter::Depthwise => channels == inputs,
        };
        ensure!(fits, "a filter of shape {filter:?} does not suit an input with {channels} channels");
        let [inputs, outputs] =
            if kind == Filter::Dense { [inputs, outputs] } else { [1, inputs.saturating_mul(outputs)] };

        let mut sizes = Dims::from_elem(1, layout.rank);
        sizes[layout.spatial()].copy_from_slice(taps);
        let strides = per_axis(cx, "strides", layout.rank)?;
        let dilations = match cx.attr::<Vec<usize>>("dilations")? {
            none if none.is_empty() => vec![1; layout.rank],
            dilations => dilations,
        };
        layout.check_spatial("strides", &strides)?;
        layout.check_spatial("dilations", &dilations)?;
        let window = slide(cx, input, [&sizes, &strides, &dilations])?;
        ensure!(
            window[0] == WindowAxis::UNIT && window[layout.channel()] == WindowAxis::UNIT,
            "the batch and the channels cannot be padded"
        );
        let mut result = result_dims(&window, input);
        result[layout.channel()] = outputs;
        let filter = [taps, &[inputs, outputs]].concat().into();
        Ok(Self {
            layout,
            window: window[layout.spatial()].to_vec(),
            groups: channels / inputs,
            filter,
            result,
        })
    }

    /// The roles of a filter's axes.
    fn filter_roles(&self) -> ConvolutionAxes {
        let spatial = self.window.len();
        ConvolutionAxes { batch: spatial + 1, feature: spatial, spatial: (0..spatial).collect() }
    }

    fn op(&self, operands: &[Tensor]) -> Result<Convolution> {
        Ok(Convolution {
            input: self.layout.roles(),
            kernel: self.filter_roles(),
            output: self.layout.roles(),
            window: self.window.clone(),
            feature_groups: self.groups,
            batch_groups: 1,
            result: common_element(operands)?,
        })
    }

    fn convolve<'b>(&self, input: Tensor<'b>, filter: Tensor<'b>) -> Result<Tensor<'b>> {
        Ok(apply(self.op(&[input, filter])?, input, filter.reshape(&self.filter)))
    }
}

fn apply<'b>(op: Convolution, input: Tensor<'b>, kernel: Tensor<'b>) -> Tensor<'b> {
    input.builder().apply(Op::Convolution(Box::new(op)), &[input, kernel])
}

/// The same axes, with the batch and the features changing roles.
fn exchanged(roles: ConvolutionAxes) -> ConvolutionAxes {
    ConvolutionAxes { batch: roles.feature, feature: roles.batch, ..roles }
}

fn forward(cx: Context, kind: Filter) -> Result<Tensor> {
    let [input, filter] = cx.inputs();
    Geometry::new(cx, ImageAxes::of(cx)?, kind, &input.dims(), &filter.dims())?.convolve(input, filter)
}

/// `Conv` has any number of spatial axes and of batch axes.
fn any_rank(cx: Context) -> Result<Tensor> {
    let [input, filter] = cx.inputs();
    let channels_first = match cx.attr("data_format")? {
        "CHANNELS_LAST" => false,
        "CHANNELS_FIRST" => true,
        other => return Err(invalid!("`{other}` is not a data format")),
    };
    let (dims, batch_rank) = (input.dims(), cx.attr::<usize>("batch_dims")?);
    ensure!(
        filter.rank() > 2 && batch_rank.saturating_add(filter.rank() - 1) == dims.len(),
        "a filter of shape {:?} does not suit an input of shape {dims:?} with {batch_rank} batch axes",
        filter.dims()
    );
    let (batch, image) = dims.split_at(batch_rank);
    let flat = [&[input.ty().with_dims(batch).count()], image].concat();
    let layout = ImageAxes { rank: flat.len(), channels_first };
    let geometry = Geometry::new(cx, layout, Filter::Dense, &flat, &filter.dims())?;
    let groups: usize = cx.attr("groups")?;
    ensure!(groups == geometry.groups, "`groups` is {groups}, but the shapes give {}", geometry.groups);
    Ok(geometry.convolve(input.reshape(&flat), filter)?.reshape(&[batch, &geometry.result[1..]].concat()))
}

/// Convolves the gradient, spread out by the strides, with the filter turned round.
fn input_gradient(cx: Context, kind: Filter, mut dims: Dims) -> Result<Tensor> {
    let (layout, filter, gradient) = (ImageAxes::of(cx)?, cx.input(1), cx.input(2));
    layout.check("the gradient", &gradient.dims())?;
    layout.check("the filter", &filter.dims())?;
    if dims.len() == 2 && layout.rank == 4 {
        // Only the height and the width were given.
        dims.insert(0, gradient.dims()[0]);
        dims.insert(layout.channel(), filter.dims()[2]);
    }
    let geometry = Geometry::new(cx, layout, kind, &dims, &filter.dims())?;
    check_gradient(gradient, &geometry.result)?;
    if geometry.result.contains(&0) {
        return Ok(cx.builder().full(&gradient.ty().with_dims(&dims), 0.0));
    }

    // The groups move from the filter's outputs to its inputs, which are the outputs here.
    let (rank, groups) = (geometry.window.len(), geometry.groups);
    let (taps, inputs, outputs) =
        (&geometry.filter[..rank], geometry.filter[rank], geometry.filter[rank + 1]);
    let spatial: Dims = (0..rank).collect();
    let kernel = (filter.reshape(&[taps, &[inputs, groups, outputs / groups]].concat()))
        .transpose(&[&spatial[..], &[rank + 1, rank, rank + 2]].concat())
        .reshape(&[taps, &[groups * inputs, outputs / groups]].concat())
        .reverse(&spatial);
    let lengths = &dims[layout.spatial()];
    let op = Convolution {
        kernel: exchanged(geometry.filter_roles()),
        window: geometry.window.iter().zip(lengths).map(|(axis, &length)| adjoint(axis, length)).collect(),
        ..geometry.op(&[filter, gradient])?
    };
    Ok(apply(op, gradient, kernel))
}

/// Convolves the input with the gradient, summing over the batch. Strides and dilations change places.
fn filter_gradient(cx: Context, kind: Filter, dims: Dims) -> Result<Tensor> {
    let (layout, input, gradient) = (ImageAxes::of(cx)?, cx.input(0), cx.input(2));
    let geometry = Geometry::new(cx, layout, kind, &input.dims(), &dims)?;
    check_gradient(gradient, &geometry.result)?;
    if geometry.result.contains(&0) {
        return Ok(cx.builder().full(&gradient.ty().with_dims(&dims), 0.0));
    }
    let window = geometry.window.iter().zip(layout.spatial()).map(|(forward, axis)| {
        let size = geometry.result[axis];
        let reach = (size - 1) * forward.stride + (forward.size - 1) * forward.window_dilation + 1;
        WindowAxis {
            size,
            stride: forward.window_dilation,
            window_dilation: forward.stride,
            high: reach as i64 - input.dims()[axis] as i64 - forward.low,
            ..*forward
        }
    });
    let op = Convolution {
        input: exchanged(layout.roles()),
        kernel: exchanged(layout.roles()),
        output: exchanged(geometry.filter_roles()),
        window: window.collect(),
        feature_groups: 1,
        batch_groups: geometry.groups,
        result: common_element(&[input, gradient])?,
    };
    Ok(apply(op, input, gradient).reshape(&dims))
}
