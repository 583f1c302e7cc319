//! What a slice takes from one axis.

use wootz_ir::ElementType::{I32, I64};
use wootz_ir::{Dims, Extent, Tensor};

use super::offsets::Offset;
use crate::Result;
use crate::context::Context;

/// `size` positions, `step` apart, from `first` upwards.
#[derive(Clone, Copy)]
pub(super) struct AxisRange<'b> {
    pub first: usize,
    pub size: usize,
    pub step: usize,
    pub is_reversed: bool,
    /// What stands for `first` if that is known only at run time. The step is then 1.
    pub moving: Option<Tensor<'b>>,
    /// Which of them count, if only a run knows how many do. The positions are then all of the buffer's.
    pub varying: Option<Varying<'b>>,
}

#[derive(Clone, Copy)]
pub(super) struct Varying<'b> {
    /// An `i64`, and the stride from there. Absent for the start of the axis, in order.
    from: Option<(Tensor<'b>, i64)>,
    count: Extent<'b>,
}

impl<'b> AxisRange<'b> {
    fn fixed(first: usize, size: usize) -> Self {
        Self { first, size, step: 1, is_reversed: false, moving: None, varying: None }
    }

    pub(super) fn whole(axis: Extent<'b>) -> Self {
        Self {
            varying: axis.length.map(|_| Varying { from: None, count: axis }),
            ..Self::fixed(0, axis.bound)
        }
    }

    /// `count` positions from `start`, which lie in `axis`. No more than `most` can.
    fn varying(
        cx: Context<'b>,
        start: Tensor<'b>,
        stride: i64,
        count: Tensor<'b>,
        most: usize,
        axis: Extent<'b>,
    ) -> Result<Self> {
        let count =
            cx.sized(count, Some(most))?.ok_or_else(|| cx.unbounded(1).unless_sized([count.value()]))?;
        let is_prefix = stride == 1 && cx.range(start)?.as_point() == Some(0);
        let varying = Varying { from: (!is_prefix).then_some((start, stride)), count };
        Ok(if axis.bound == 0 {
            Self::fixed(0, 0)
        } else {
            Self { varying: Some(varying), ..Self::fixed(0, axis.bound) }
        })
    }

    /// `size` positions from `start`, which must all lie in `axis`.
    fn within(cx: Context<'b>, start: Tensor<'b>, size: usize, axis: Extent<'b>) -> Result<Self> {
        let message = match axis.length {
            Some(_) => format!("a slice of size {size} reaches outside its axis"),
            None => format!("a slice of size {size} reaches outside an axis of size {}", axis.bound),
        };
        ensure!(size <= axis.bound, "{message}");
        cx.check(start.ge(0) & start.le(size_of(cx, axis) - size as i64), &message)?;
        Ok(Self { moving: Some(start), ..Self::fixed(0, size) })
    }

    /// `size` positions from `begin`, or all that follow it if that is -1. `axis` is number `number`.
    pub(super) fn counted(
        cx: Context<'b>,
        begin: Offset<'b>,
        size: Offset<'b>,
        number: usize,
        axis: Extent<'b>,
    ) -> Result<Self> {
        match (begin.constant(cx)?, size.constant(cx)?) {
            (Some(0), Some(-1)) => Ok(Self::whole(axis)),
            (Some(begin), Some(size)) if !axis.is_bounded() => {
                let (limit, room) = (axis.bound, (axis.bound as i64).saturating_sub(begin));
                ensure!(
                    begin >= 0 && room >= 0 && (-1..=room).contains(&size),
                    "a slice of size {size} from {begin} reaches outside axis {number}, of size {limit}"
                );
                Ok(Self::fixed(begin as usize, if size < 0 { room } else { size } as usize))
            }
            (_, Some(size @ 0..)) => Self::within(cx, begin.value(), size as usize, axis),
            _ => {
                let (start, size) = (begin.value(), size.value());
                let room = size_of(cx, axis) - start;
                let count = size.unless(size.eq(-1), room);
                cx.check(
                    start.ge(0) & count.ge(0) & count.le(room),
                    &format!("a slice reaches outside axis {number}"),
                )?;
                Self::varying(cx, start, 1, count, axis.bound, axis)
            }
        }
    }

    /// Python's `[position]`.
    pub(super) fn single(cx: Context<'b>, position: Offset<'b>, axis: Extent<'b>) -> Result<Self> {
        let (limit, signed) = (axis.bound, axis.bound as i64);
        let Some(known) = position.known().filter(|_| !axis.is_bounded()) else {
            let position = position.value();
            return Self::within(cx, position.unless(position.lt(0), position + size_of(cx, axis)), 1, axis);
        };
        ensure!(
            (-signed..signed).contains(&known),
            "index {known} is out of range for an axis of size {limit}"
        );
        Ok(Self::fixed(known.rem_euclid(signed) as usize, 1))
    }

    /// Python's `[begin:end:stride]`.
    pub(super) fn range(
        cx: Context<'b>,
        ends: [Option<Offset<'b>>; 2],
        stride: i64,
        axis: Extent<'b>,
    ) -> Result<Self> {
        let (signed, step) = (axis.bound as i64, stride.unsigned_abs() as usize);
        let mut most = axis.bound.div_ceil(step);
        match (ends, stride) {
            ([None, None], 1) => return Ok(Self::whole(axis)),
            ([Some(begin), Some(end)], 1)
                if let (None, Some(size @ 1..)) = (begin.known(), end.beyond(begin)) =>
            {
                if !axis.is_bounded() {
                    // Only a start whose end is negative too counts from the end of the axis.
                    let start = begin.value();
                    return Self::within(
                        cx,
                        start.unless(start.lt(-size), start + signed),
                        size as usize,
                        axis,
                    );
                }
                most = most.min(size as usize);
            }
            _ => {}
        }
        let (least, greatest) = if stride > 0 { (0, signed) } else { (-1, signed - 1) };
        let place = |side: usize| match ends[side] {
            None => Ok(Some(if (side == 0) == (stride > 0) { least } else { greatest })),
            Some(end) => end
                .constant(cx)
                .map(|end| end.map(|end| (if end < 0 { end + signed } else { end }).clamp(least, greatest))),
        };
        let (Some(begin), Some(end), None) = (place(0)?, place(1)?, axis.length) else {
            return Self::range_at_run_time(cx, ends, stride, most, axis);
        };
        Ok(match (((end - begin) * stride.signum()).max(0) as usize).div_ceil(step) {
            0 => Self::fixed(0, 0),
            1 => Self::fixed(begin as usize, 1),
            size => {
                let first = begin as usize - if stride < 0 { (size - 1) * step } else { 0 };
                Self { step, is_reversed: stride < 0, ..Self::fixed(first, size) }
            }
        })
    }

    fn range_at_run_time(
        cx: Context<'b>,
        ends: [Option<Offset<'b>>; 2],
        stride: i64,
        most: usize,
        axis: Extent<'b>,
    ) -> Result<Self> {
        let (size, shift) = (size_of(cx, axis), i64::from(stride < 0));
        let (least, greatest) = (size.scalar_like(0.0) - shift, size - shift);
        let [begin, end] = [0, 1].map(|side| match ends[side].map(Offset::value) {
            None if (side == 0) == (stride > 0) => least,
            None => greatest,
            Some(end) => end.unless(end.lt(0), end + size).max(least).min(greatest),
        });
        // No stride needs to be longer than the axis.
        let step = stride.saturating_abs().min(axis.bound.max(1) as i64);
        let distance = if stride > 0 { end - begin } else { begin - end }.max(0);
        Self::varying(cx, begin, step * stride.signum(), (distance + (step - 1)) / step, most, axis)
    }

    /// The position after the last that is taken.
    pub(super) fn end(&self) -> usize {
        self.first + self.size.checked_sub(1).map_or(0, |gaps| gaps * self.step + 1)
    }

    /// The size of the slice.
    pub(super) fn extent(&self) -> Extent<'b> {
        self.varying.map_or(Extent::fixed(self.size), |varying| varying.count)
    }

    /// Of the elements at the positions along `axis` of `x`, those that count, in a buffer of their own.
    pub(super) fn pick(&self, x: Tensor<'b>, axis: usize) -> Tensor<'b> {
        let Some(Varying { from, count }) = self.varying else { return x };
        match from {
            None => x.resize(&x.dims_with(axis, &[count.bound])),
            Some((start, stride)) => {
                x.take(axis, x.builder().iota(I32, &[count.bound], 0) * stride + start.convert(I32))
            }
        }
    }

    /// The inverse of [`pick`](Self::pick), with zeros for the rest.
    pub(super) fn spread(&self, part: Tensor<'b>, axis: usize) -> Tensor<'b> {
        let Some(Varying { from, count }) = self.varying else { return part };
        let (builder, dims): (_, Dims) = (part.builder(), part.dims_with(axis, &[self.size]));
        let (positions, size) = (builder.iota(I32, &[self.size], 0), count.size(builder));
        let (elements, counts) = match from {
            Some((start, stride)) if count.bound > 0 => {
                let distances = positions - start.convert(I32);
                let sources = distances / stride;
                (part.take(axis, sources), (distances % stride).eq(0) & sources.ge(0) & sources.lt(size))
            }
            _ => (part.resize(&dims), positions.lt(size)),
        };
        counts.broadcast(&dims, &[axis]).select(elements, 0)
    }
}

/// As an `i64`.
fn size_of<'b>(cx: Context<'b>, axis: Extent<'b>) -> Tensor<'b> {
    match axis.length {
        Some(_) => cx.executor.size_of(axis).convert(I64),
        None => cx.builder().index(I64, axis.bound),
    }
}
