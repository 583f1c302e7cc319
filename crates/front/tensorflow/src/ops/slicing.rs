//! Slices, their gradients, and assignments to them.
//!
//! Where a slice starts may be known only at run time, so long as its shape is known at compile time.

use wootz_ir::{Dims, Literal, Op, PadAxis, SliceAxis, Tensor};

use super::offsets::Offset;
use super::shapes::broadcast_to;
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, effect, one};

/// The signature of an op that takes a strided slice's masks.
macro_rules! masked {
    ($head:literal $(-> $output:literal)?) => {
        concat!(
            $head,
            "; begin_mask=0, end_mask=0, ellipsis_mask=0, new_axis_mask=0, shrink_axis_mask=0)"
            $(, " -> ", $output)?
        )
    };
}

pub(super) const OPS: &[OpRow] = &[
    one("Slice(input, begin, const size) -> output", |cx| Ok(TensorPart::plain(cx)?.read(cx.input(0)))),
    one(masked!("StridedSlice(input, begin, end, const strides" -> "output"), |cx| {
        Ok(TensorPart::strided(cx, cx.input(0).dims())?.read(cx.input(0)))
    }),
    one(masked!("StridedSliceGrad(const shape, begin, end, const strides, dy" -> "output"), |cx| {
        let (region, dy) = (TensorPart::strided(cx, cx.sizes(0)?)?, cx.input(4));
        ensure!(dy.dims() == region.dims, "the slice has shape {:?}, but dy is a {}", region.dims, dy.ty());
        Ok(region.among_zeros(dy))
    }),
    one(masked!("TensorStridedSliceUpdate(input, begin, end, const strides, value" -> "output"), |cx| {
        update(cx, cx.input(0))
    }),
    effect(masked!("ResourceStridedSliceAssign(var ref, begin, end, const strides, value"), assign),
    effect(masked!("StridedSliceAssign(var ref, begin, end, const strides, value" -> "output_ref"), assign),
    one("XlaDynamicSlice(input, start_indices, const size_indices) -> output", |cx| {
        Ok(cx.input(0).dynamic_slice(&starts(cx, 1)?, &cx.sizes(2)?))
    }),
    one("XlaDynamicUpdateSlice(input, update, indices) -> output", |cx| {
        Ok(cx.input(0).dynamic_update_slice(cx.input(1), &starts(cx, 2)?))
    }),
];

fn starts(cx: Context<'_>, index: usize) -> Result<Vec<Tensor<'_>>> {
    Ok(Offset::all(cx, index)?.into_iter().map(Offset::value).collect())
}

fn update<'b>(cx: Context<'b>, x: Tensor<'b>) -> Result<Tensor<'b>> {
    let (region, value) = (TensorPart::strided(cx, x.dims())?, cx.input(4));
    // As in NumPy, the value may have more axes than the slice, if they are of size 1.
    let extra = value.rank().saturating_sub(region.dims.len());
    let value = if value.dims()[..extra].iter().all(|&size| size == 1) {
        value.regroup(0..extra, &[])
    } else {
        value
    };
    Ok(region.write(x, broadcast_to(value, &region.dims)?))
}

fn assign(cx: Context) -> Result<()> {
    cx.write(0, update(cx, cx.read(0)?)?)
}

/// The positions that a slice takes from one axis: `size` of them, `step` apart, from `first` upwards.
#[derive(Clone, Copy)]
struct AxisRange<'b> {
    first: usize,
    size: usize,
    step: usize,
    is_reversed: bool,
    /// What stands for `first` if that is known only at run time. The step is then 1.
    moving: Option<Tensor<'b>>,
}

impl<'b> AxisRange<'b> {
    fn fixed(first: usize, size: usize) -> Self {
        Self { first, size, step: 1, is_reversed: false, moving: None }
    }

    /// `size` positions from `start`, which must all lie in an axis of size `limit`.
    fn within(cx: Context<'b>, start: Tensor<'b>, size: usize, limit: usize) -> Result<Self> {
        let message = format!("a slice of size {size} reaches outside an axis of size {limit}");
        let last = limit.checked_sub(size).ok_or_else(|| invalid!("{message}"))?;
        cx.check(start.ge(0) & start.le(last as i64), &message)?;
        Ok(Self { moving: Some(start), ..Self::fixed(0, size) })
    }

    /// Python's `[position]`.
    fn single(cx: Context<'b>, position: Offset<'b>, limit: usize) -> Result<Self> {
        let signed = limit as i64;
        let Some(known) = position.known() else {
            let position = position.value();
            return Self::within(cx, position.unless(position.lt(0), position + signed), 1, limit);
        };
        ensure!(
            (-signed..signed).contains(&known),
            "index {known} is out of range for an axis of size {limit}"
        );
        Ok(Self::fixed(known.rem_euclid(signed) as usize, 1))
    }

    /// Python's `[begin:end:stride]`.
    fn range(cx: Context<'b>, ends: [Option<Offset<'b>>; 2], stride: i64, limit: usize) -> Result<Self> {
        let signed = limit as i64;
        if let ([Some(begin), Some(end)], 1) = (ends, stride)
            && let (None, Some(size @ 1..)) = (begin.known(), end.beyond(begin))
        {
            // Only a start whose end is negative too counts from the end of the axis.
            let start = begin.value();
            return Self::within(cx, start.unless(start.lt(-size), start + signed), size as usize, limit);
        }
        let (least, greatest) = if stride > 0 { (0, signed) } else { (-1, signed - 1) };
        let place = |side: usize| match ends[side] {
            None => Ok(if (side == 0) == (stride > 0) { least } else { greatest }),
            Some(end) => needed(cx, end, 1 + side)
                .map(|end| (if end < 0 { end + signed } else { end }).clamp(least, greatest)),
        };
        let (begin, end) = (place(0)?, place(1)?);
        let step = stride.unsigned_abs() as usize;
        Ok(match (((end - begin) * stride.signum()).max(0) as usize).div_ceil(step) {
            0 => Self::fixed(0, 0),
            1 => Self::fixed(begin as usize, 1),
            size => {
                let first = begin as usize - if stride < 0 { (size - 1) * step } else { 0 };
                Self { first, size, step, is_reversed: stride < 0, moving: None }
            }
        })
    }

    /// The position after the last that is taken.
    fn end(&self) -> usize {
        self.first + self.size.checked_sub(1).map_or(0, |gaps| gaps * self.step + 1)
    }
}

/// An element of an input on which the shape of a slice depends.
fn needed<'b>(cx: Context<'b>, offset: Offset<'b>, input: usize) -> Result<i64> {
    match offset.known() {
        Some(known) => Ok(known),
        None => Ok(cx.integers(input)?[offset.position()]),
    }
}

/// A part of a tensor.
struct TensorPart<'b> {
    whole: Dims,
    /// One for each axis of the whole.
    cuts: Vec<AxisRange<'b>>,
    /// The shape of the part, in which axes may have come and gone.
    dims: Dims,
}

impl<'b> TensorPart<'b> {
    fn plain(cx: Context<'b>) -> Result<Self> {
        let (whole, begins, sizes) = (cx.input(0).dims(), Offset::all(cx, 1)?, cx.integers(2)?);
        let rank = whole.len();
        ensure!(begins.len() == rank && sizes.len() == rank, "begin and size must each have {rank} elements");
        let cut = |axis: usize| {
            let (limit, size) = (whole[axis], sizes[axis]);
            if let (None, Ok(size)) = (begins[axis].known(), usize::try_from(size)) {
                return AxisRange::within(cx, begins[axis].value(), size, limit);
            }
            let begin = needed(cx, begins[axis], 1)?;
            let room = (limit as i64).saturating_sub(begin);
            ensure!(
                begin >= 0 && room >= 0 && (-1..=room).contains(&size),
                "a slice of size {size} from {begin} reaches outside axis {axis}, of size {limit}"
            );
            Ok(AxisRange::fixed(begin as usize, if size < 0 { room } else { size } as usize))
        };
        let cuts: Vec<_> = (0..rank).map(cut).collect::<Result<_>>()?;
        Ok(Self { dims: cuts.iter().map(|cut| cut.size).collect(), whole, cuts })
    }

    /// The region that inputs 1 to 3 and the masks describe, each of their entries an item of a subscript.
    fn strided(cx: Context<'b>, whole: Dims) -> Result<Self> {
        let (begins, ends, strides) = (Offset::all(cx, 1)?, Offset::all(cx, 2)?, cx.integers(3)?);
        let items = strides.len();
        ensure!(begins.len() == items && ends.len() == items, "begin, end and strides differ in length");
        let mask = |name: &str| {
            let bits: i64 = cx.attr(name)?;
            Result::<_>::Ok(move |item: usize| item < 32 && (bits >> item) & 1 == 1)
        };
        let (open_begin, open_end) = (mask("begin_mask")?, mask("end_mask")?);
        let (is_ellipsis, is_new, is_single) =
            (mask("ellipsis_mask")?, mask("new_axis_mask")?, mask("shrink_axis_mask")?);
        ensure!(
            (0..items).filter(|&item| is_ellipsis(item)).count() <= 1,
            "a slice may have only one ellipsis"
        );
        let named = (0..items).filter(|&item| !is_ellipsis(item) && !is_new(item)).count();
        ensure!(named <= whole.len(), "a tensor of rank {} is sliced along {named} axes", whole.len());

        let mut region = Self { cuts: Vec::new(), dims: Dims::new(), whole };
        for (item, stride) in strides.into_iter().enumerate() {
            if is_ellipsis(item) {
                region.keep(region.whole.len() - named);
            } else if is_new(item) {
                region.dims.push(1);
            } else if is_single(item) {
                ensure!(stride > 0, "a single index cannot have a stride of {stride}");
                region.cuts.push(AxisRange::single(cx, begins[item], region.whole[region.cuts.len()])?);
            } else {
                ensure!(stride != 0, "a slice cannot have a stride of 0");
                let ends =
                    [(!open_begin(item)).then_some(begins[item]), (!open_end(item)).then_some(ends[item])];
                region.push(AxisRange::range(cx, ends, stride, region.whole[region.cuts.len()])?);
            }
        }
        region.keep(region.whole.len() - region.cuts.len());
        Ok(region)
    }

    fn push(&mut self, cut: AxisRange<'b>) {
        self.dims.push(cut.size);
        self.cuts.push(cut);
    }

    /// Takes all of the next `count` axes.
    fn keep(&mut self, count: usize) {
        for _ in 0..count {
            self.push(AxisRange::fixed(0, self.whole[self.cuts.len()]));
        }
    }

    fn sizes(&self) -> Dims {
        self.cuts.iter().map(|cut| cut.size).collect()
    }

    fn is_moving(&self) -> bool {
        self.cuts.iter().any(|cut| cut.moving.is_some())
    }

    /// Where the region starts along each axis: the moving start, or else what `fixed` gives.
    fn starts(&self, x: Tensor<'b>, fixed: fn(&AxisRange) -> usize) -> Vec<Tensor<'b>> {
        let constant = |cut| x.builder().constant(Literal::scalar(fixed(cut) as i64));
        self.cuts.iter().map(|cut| cut.moving.unwrap_or_else(|| constant(cut))).collect()
    }

    /// Reverses the axes that are sliced backwards.
    fn oriented(&self, x: Tensor<'b>) -> Tensor<'b> {
        let axes: Dims = (0..self.cuts.len()).filter(|&axis| self.cuts[axis].is_reversed).collect();
        if axes.is_empty() { x } else { x.reverse(&axes) }
    }

    fn read(&self, mut x: Tensor<'b>) -> Tensor<'b> {
        if self.is_moving() {
            let sizes = self.cuts.iter().map(|cut| cut.end());
            x = x.dynamic_slice(&self.starts(x, |_| 0), &sizes.collect::<Dims>());
        }
        let axis = |cut: &AxisRange| SliceAxis { start: cut.first, limit: cut.end(), stride: cut.step };
        self.oriented(x.apply(Op::Slice(self.cuts.iter().map(axis).collect()))).reshape(&self.dims)
    }

    /// The whole, with `part` in the region and zeros elsewhere.
    fn among_zeros(&self, part: Tensor<'b>) -> Tensor<'b> {
        let zero = part.scalar_like(0.0);
        let padding = self.cuts.iter().zip(&self.whole).map(|(cut, &limit)| match cut.moving {
            Some(_) => PadAxis::default(),
            None => {
                PadAxis { low: cut.first as i64, high: (limit - cut.end()) as i64, interior: cut.step - 1 }
            }
        });
        let padded = self.oriented(part.reshape(&self.sizes())).pad(zero, padding);
        match self.is_moving() {
            true => zero.splat(&self.whole).dynamic_update_slice(padded, &self.starts(part, |_| 0)),
            false => padded,
        }
    }

    /// `x`, with `part` in the region.
    fn write(&self, x: Tensor<'b>, part: Tensor<'b>) -> Tensor<'b> {
        if self.cuts.iter().all(|cut| cut.step == 1) {
            let part = self.oriented(part.reshape(&self.sizes()));
            return x.dynamic_update_slice(part, &self.starts(x, |cut| cut.first));
        }
        let inside = self.among_zeros(x.builder().constant(Literal::scalar(true)).splat(&self.dims));
        inside.select(self.among_zeros(part), x)
    }
}
