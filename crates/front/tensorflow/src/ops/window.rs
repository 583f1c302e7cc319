//! Data formats and paddings: where the windows of convolutions and pools lie.

use std::ops::Range;

use wootz_ir::{ConvolutionAxes, Dims, Tensor, WindowAxis};

use crate::Result;
use crate::context::Context;

/// The axes of a batch of images: the batch, then the spatial axes with the channels before or after them.
#[derive(Clone, Copy)]
pub(super) struct ImageAxes {
    pub rank: usize,
    pub channels_first: bool,
}

impl ImageAxes {
    pub const NHWC: Self = Self { rank: 4, channels_first: false };
    pub const NDHWC: Self = Self { rank: 5, channels_first: false };

    /// The layout that the attribute `data_format` names.
    pub fn of(cx: Context) -> Result<Self> {
        match cx.attr("data_format")? {
            format @ ("NHWC" | "NCHW" | "NDHWC" | "NCDHW") => {
                Ok(Self { rank: format.len(), channels_first: format.starts_with("NC") })
            }
            other => Err(unsupported!("the data format `{other}` is not supported")),
        }
    }

    pub fn channel(self) -> usize {
        if self.channels_first { 1 } else { self.rank - 1 }
    }

    pub fn spatial(self) -> Range<usize> {
        if self.channels_first { 2..self.rank } else { 1..self.rank - 1 }
    }

    pub fn roles(self) -> ConvolutionAxes {
        ConvolutionAxes { batch: 0, feature: self.channel(), spatial: self.spatial().collect() }
    }

    pub fn check(self, what: &str, dims: &[usize]) -> Result<()> {
        ensure!(dims.len() == self.rank, "{what} must have rank {}, but has shape {dims:?}", self.rank);
        Ok(())
    }

    /// Checks that a list has a number for each axis, and 1 for all but the spatial ones.
    pub fn check_spatial(self, what: &str, values: &[usize]) -> Result<()> {
        ensure!(values.len() == self.rank, "`{what}` must have {} entries, but is {values:?}", self.rank);
        if values[0] != 1 || values[self.channel()] != 1 {
            return Err(unsupported!("`{what}` must be 1 for the batch and the channels, but is {values:?}"));
        }
        Ok(())
    }
}

/// A list attribute with a size or a step for each axis of a tensor of rank `rank`.
pub(super) fn per_axis(cx: Context, name: &str, rank: usize) -> Result<Dims> {
    let values: Vec<usize> = cx.attr(name)?;
    ensure!(values.len() == rank, "`{name}` must have {rank} entries, but is {values:?}");
    Ok(values.into())
}

/// A window over every axis of `dims`, padded as the node's attributes say.
pub(super) fn slide(
    cx: Context,
    dims: &[usize],
    [sizes, strides, dilations]: [&[usize]; 3],
) -> Result<Vec<WindowAxis>> {
    // Within these bounds, no arithmetic on a window overflows.
    const LIMIT: usize = i32::MAX as usize;
    let rank = dims.len();
    ensure!(dims.iter().all(|&dim| dim <= LIMIT << 24), "shape {dims:?} is too large");
    for (what, values) in [("size", sizes), ("strides", strides), ("dilations", dilations)] {
        ensure!(
            values.len() == rank && values.iter().all(|value| (1..=LIMIT).contains(value)),
            "the window's {what} must be {rank} positive 32-bit numbers, found {values:?}"
        );
    }
    let padding: &str = cx.attr("padding")?;
    let explicit: Vec<usize> = if padding == "EXPLICIT" { cx.attr("explicit_paddings")? } else { Vec::new() };
    ensure!(
        padding != "EXPLICIT" || explicit.len() == 2 * rank && explicit.iter().all(|&pad| pad <= LIMIT),
        "`explicit_paddings` must be {} 32-bit numbers, but is {explicit:?}",
        2 * rank
    );
    let along = |axis: usize| {
        let (length, stride) = (dims[axis], strides[axis]);
        let unpadded =
            WindowAxis { size: sizes[axis], stride, window_dilation: dilations[axis], ..WindowAxis::UNIT };
        let (low, high) = match padding {
            "VALID" => (0, 0),
            "SAME" => {
                let last_start = length.div_ceil(stride).saturating_sub(1) * stride;
                let total = (last_start + span(&unpadded)).saturating_sub(length.max(1));
                (total / 2, total - total / 2)
            }
            "EXPLICIT" => (explicit[2 * axis], explicit[2 * axis + 1]),
            other => return Err(invalid!("`{other}` is not a kind of padding")),
        };
        // TensorFlow lets a window overhang by a little, and then gives an empty result.
        ensure!(
            span(&unpadded) < length + low + high + 2 * stride,
            "a window that spans {} does not fit in axis {axis} of shape {dims:?}",
            span(&unpadded)
        );
        Ok(WindowAxis { low: low as i64, high: high as i64, ..unpadded })
    };
    (0..rank).map(along).collect()
}

/// The distance from a window's first element to just past its last.
fn span(axis: &WindowAxis) -> usize {
    (axis.size - 1) * axis.window_dilation + 1
}

/// How many places a window takes along an axis of the given length.
pub(super) fn places(axis: &WindowAxis, length: usize) -> usize {
    (length + (axis.low + axis.high) as usize)
        .checked_sub(span(axis))
        .map_or(0, |room| room / axis.stride + 1)
}

pub(super) fn result_dims(window: &[WindowAxis], dims: &[usize]) -> Dims {
    window.iter().zip(dims).map(|(axis, &length)| places(axis, length)).collect()
}

/// The window that carries gradients back to an axis of the given length, meeting the taps in reverse.
pub(super) fn adjoint(axis: &WindowAxis, length: usize) -> WindowAxis {
    let covered = places(axis, length).checked_sub(1).map_or(0, |gaps| gaps * axis.stride + 1);
    WindowAxis {
        stride: 1,
        base_dilation: axis.stride,
        low: span(axis) as i64 - 1 - axis.low,
        high: length as i64 + axis.low - covered as i64,
        ..*axis
    }
}

/// Checks that a gradient has the shape of the result that it belongs to.
pub(super) fn check_gradient(gradient: Tensor, result: &[usize]) -> Result<()> {
    let found = gradient.dims();
    ensure!(found[..] == *result, "the gradient has shape {found:?}, but the forward result has {result:?}");
    Ok(())
}
