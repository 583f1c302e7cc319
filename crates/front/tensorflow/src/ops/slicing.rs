//! Slices, their gradients, and assignments to them.
//!
//! Where a slice starts and ends may be known only at run time. Its axis then bounds its size.

use wootz_ir::{Dims, Extent, Literal, Op, PadAxis, SliceAxis, Tensor};

use super::array::broadcast_to_shape;
use super::axis_range::AxisRange;
use super::offsets::Offset;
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
    one("Slice(input, begin, size) -> output", |cx| Ok(TensorPart::plain(cx)?.read(cx.buffer(cx.input(0))?))),
    one(masked!("StridedSlice(input, begin, end, const strides" -> "output"), |cx| {
        Ok(TensorPart::strided(cx, cx.extents(cx.input(0))?)?.read(cx.buffer(cx.input(0))?))
    }),
    one(masked!("StridedSliceGrad(size shape, begin, end, const strides, dy" -> "output"), |cx| {
        let region = TensorPart::strided(cx, cx.shape(0)?)?;
        let mut axes = region.shape.iter().enumerate();
        let dy = axes.try_fold(cx.input(4), |dy, (axis, &extent)| cx.expect_size(dy, axis, extent))?;
        ensure!(
            dy.dims() == region.dims(),
            "the slice has shape {:?}, but dy is a {}",
            region.dims(),
            dy.ty()
        );
        Ok(region.among_zeros(cx.buffer(dy)?).with_extents(&region.whole))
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
        // The buffer of a bounded update may be the longer.
        let (x, mut shape) = (cx.input(0), cx.extents(cx.input(1))?);
        for (extent, size) in shape.iter_mut().zip(x.dims()).filter(|(extent, _)| extent.is_bounded()) {
            extent.bound = extent.bound.min(size);
        }
        Ok(x.dynamic_update_slice(cx.buffer(cx.input(1))?.with_extents(&shape), &starts(cx, 2)?))
    }),
];

fn starts(cx: Context<'_>, index: usize) -> Result<Vec<Tensor<'_>>> {
    Ok(Offset::all(cx, index)?.into_iter().map(Offset::value).collect())
}

fn update<'b>(cx: Context<'b>, x: Tensor<'b>) -> Result<Tensor<'b>> {
    let (region, value) = (TensorPart::strided(cx, cx.extents(x)?)?, cx.input(4));
    // As in NumPy, the value may have more axes than the slice, if they are of size 1.
    let extra = value.rank().saturating_sub(region.shape.len());
    let value = if value.dims()[..extra].iter().all(|&size| size == 1) {
        value.regroup(0..extra, &[])
    } else {
        value
    };
    let value = broadcast_to_shape(cx, value, &region.shape)?;
    Ok(region.write(cx.buffer(x)?, cx.buffer(value)?).with_extents(&region.whole))
}

fn assign(cx: Context) -> Result<()> {
    cx.write(0, update(cx, cx.read(0)?)?)
}

/// A part of a tensor. It is read from and written to buffers.
struct TensorPart<'b> {
    whole: Vec<Extent<'b>>,
    /// One for each axis of the whole.
    cuts: Vec<AxisRange<'b>>,
    /// The shape of the part, in which axes may have come and gone.
    shape: Vec<Extent<'b>>,
}

impl<'b> TensorPart<'b> {
    fn plain(cx: Context<'b>) -> Result<Self> {
        let (whole, begins, sizes) = (cx.extents(cx.input(0))?, Offset::all(cx, 1)?, Offset::all(cx, 2)?);
        let rank = whole.len();
        ensure!(begins.len() == rank && sizes.len() == rank, "begin and size must each have {rank} elements");
        let cuts = (0..rank).map(|axis| AxisRange::counted(cx, begins[axis], sizes[axis], axis, whole[axis]));
        let cuts = cuts.collect::<Result<Vec<_>>>()?;
        Ok(Self { shape: cuts.iter().map(AxisRange::extent).collect(), whole, cuts })
    }

    /// The region that inputs 1 to 3 and the masks describe, each of their entries an item of a subscript.
    fn strided(cx: Context<'b>, whole: Vec<Extent<'b>>) -> Result<Self> {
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

        let mut region = Self { cuts: Vec::new(), shape: Vec::new(), whole };
        for (item, stride) in strides.into_iter().enumerate() {
            if is_ellipsis(item) {
                region.keep(region.whole.len() - named);
            } else if is_new(item) {
                region.shape.push(Extent::fixed(1));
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
        self.shape.push(cut.extent());
        self.cuts.push(cut);
    }

    /// Takes all of the next `count` axes.
    fn keep(&mut self, count: usize) {
        for _ in 0..count {
            self.push(AxisRange::whole(self.whole[self.cuts.len()]));
        }
    }

    fn dims(&self) -> Dims {
        Extent::bounds(&self.shape)
    }

    /// The part with an axis for each of the whole, and spread along those on which it varies.
    fn spread(&self, part: Tensor<'b>) -> Tensor<'b> {
        let part = part.reshape(&Dims::from_iter(self.cuts.iter().map(|cut| cut.extent().bound)));
        self.oriented(self.cuts.iter().enumerate().fold(part, |part, (axis, cut)| cut.spread(part, axis)))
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
        let x = self.oriented(x.apply(Op::Slice(self.cuts.iter().map(axis).collect())));
        let part = self.cuts.iter().enumerate().fold(x, |x, (axis, cut)| cut.pick(x, axis));
        part.reshape(&self.dims()).with_extents(&self.shape)
    }

    /// The whole, with `part` in the region and zeros elsewhere.
    fn among_zeros(&self, part: Tensor<'b>) -> Tensor<'b> {
        let zero = part.scalar_like(0.0);
        let padding =
            self.cuts.iter().zip(Extent::bounds(&self.whole)).map(|(cut, limit)| match cut.moving {
                Some(_) => PadAxis::default(),
                None => PadAxis {
                    low: cut.first as i64,
                    high: (limit - cut.end()) as i64,
                    interior: cut.step - 1,
                },
            });
        let padded = self.spread(part).pad(zero, padding);
        match self.is_moving() {
            true => zero
                .splat(&Extent::bounds(&self.whole))
                .dynamic_update_slice(padded, &self.starts(part, |_| 0)),
            false => padded,
        }
    }

    /// `x`, with `part` in the region.
    fn write(&self, x: Tensor<'b>, part: Tensor<'b>) -> Tensor<'b> {
        if self.cuts.iter().all(|cut| cut.step == 1 && cut.varying.is_none()) {
            return x.dynamic_update_slice(self.spread(part), &self.starts(x, |cut| cut.first));
        }
        let inside = self.among_zeros(x.builder().constant(Literal::scalar(true)).splat(&self.dims()));
        inside.select(self.among_zeros(part), x)
    }
}
