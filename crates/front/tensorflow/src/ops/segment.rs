//! Ops that combine the rows that share a segment, and that count.

use wootz_ir::{BinaryOp, ElementType, Extent, Tensor, TensorType, spliced};

use super::indexing::{check_indices_into, comparable};
use super::operands::finite_limit;
use super::scatter::{ADD, Merge, scatter, scatter_rows};
use super::shapes::dims_of;
use crate::Result;
use crate::context::Context;
use crate::table::{OpRow, one};

pub(super) const OPS: &[OpRow] = &[
    one("UnsortedSegmentSum(data, segment_ids, size num_segments) -> output", |cx| {
        unsorted(cx, BinaryOp::Add)
    }),
    one("UnsortedSegmentProd(data, segment_ids, size num_segments) -> output", |cx| {
        unsorted(cx, BinaryOp::Multiply)
    }),
    one("UnsortedSegmentMin(data, segment_ids, size num_segments) -> output", |cx| {
        unsorted(cx, BinaryOp::Minimum)
    }),
    one("UnsortedSegmentMax(data, segment_ids, size num_segments) -> output", |cx| {
        unsorted(cx, BinaryOp::Maximum)
    }),
    one("SegmentSumV2(data, segment_ids, size num_segments) -> output", |cx| unsorted(cx, BinaryOp::Add)),
    one("SegmentProdV2(data, segment_ids, size num_segments) -> output", |cx| {
        unsorted(cx, BinaryOp::Multiply)
    }),
    one("SegmentMinV2(data, segment_ids, size num_segments) -> output", |cx| unsorted(cx, BinaryOp::Minimum)),
    one("SegmentMaxV2(data, segment_ids, size num_segments) -> output", |cx| unsorted(cx, BinaryOp::Maximum)),
    one("SegmentSum(data, size segment_ids) -> output", |cx| sorted(cx, BinaryOp::Add)),
    one("SegmentProd(data, size segment_ids) -> output", |cx| sorted(cx, BinaryOp::Multiply)),
    one("SegmentMin(data, size segment_ids) -> output", |cx| sorted(cx, BinaryOp::Minimum)),
    one("SegmentMax(data, size segment_ids) -> output", |cx| sorted(cx, BinaryOp::Maximum)),
    one("SegmentMean(data, size segment_ids) -> output", |cx| {
        Segments::sorted(cx, 1, cx.input(1))?.total(cx.input(0), Scale::Mean)
    }),
    one("SparseSegmentSum(data, indices, size segment_ids) -> output", |cx| sparse(cx, Scale::None)),
    one("SparseSegmentMean(data, indices, size segment_ids) -> output", |cx| sparse(cx, Scale::Mean)),
    one("SparseSegmentSqrtN(data, indices, size segment_ids) -> output", |cx| sparse(cx, Scale::Root)),
    one("SparseSegmentSumWithNumSegments(data, indices, segment_ids, size num_segments) -> output", |cx| {
        sparse(cx, Scale::None)
    }),
    one("SparseSegmentMeanWithNumSegments(data, indices, segment_ids, size num_segments) -> output", |cx| {
        sparse(cx, Scale::Mean)
    }),
    one("SparseSegmentSqrtNWithNumSegments(data, indices, segment_ids, size num_segments) -> output", |cx| {
        sparse(cx, Scale::Root)
    }),
    one("SparseSegmentSumGrad(grad, indices, segment_ids, size output_dim0) -> output", |cx| {
        sparse_gradient(cx, Scale::None)
    }),
    one("SparseSegmentMeanGrad(grad, indices, segment_ids, size output_dim0) -> output", |cx| {
        sparse_gradient(cx, Scale::Mean)
    }),
    one("SparseSegmentSqrtNGrad(grad, indices, segment_ids, size output_dim0) -> output", |cx| {
        sparse_gradient(cx, Scale::Root)
    }),
    one("Bincount(arr, size size, weights) -> bins", |cx| bincount(cx, cx.input(0).flatten(), false)),
    one("DenseBincount(input, size size, weights; binary_output=false) -> output", |cx| {
        let values = if cx.input(0).rank() == 0 { cx.input(0).flatten() } else { cx.input(0) };
        bincount(cx, values, cx.attr("binary_output")?)
    }),
    one("HistogramFixedWidth(values, value_range, const nbins; dtype=int32) -> out", histogram),
];

/// What a segment's sum is divided by: nothing, the number of its rows, or the root of that.
#[derive(Clone, Copy)]
enum Scale {
    None,
    Mean,
    Root,
}

/// The segment of each row. A row whose segment is out of range is dropped.
#[derive(Clone, Copy)]
struct Segments<'b> {
    ids: Tensor<'b>,
    count: Extent<'b>,
}

impl<'b> Segments<'b> {
    /// From `ids`, which stand for the input `index` and ascend to the last segment.
    fn sorted(cx: Context<'b>, index: usize, ids: Tensor<'b>) -> Result<Self> {
        dims_of::<1>(ids, "segment_ids")?;
        if cx.is_constant(index) {
            let known = cx.sizes(index)?;
            ensure!(known.is_sorted(), "the segment ids are not in ascending order");
            return Ok(Self { ids, count: Extent::fixed(known.last().map_or(0, |last| last + 1)) });
        }
        let count = cx.sized_by(index, ids.reduce_max(&[0]).convert(ElementType::I64).max(-1) + 1, None)?;
        Self { ids, count }.ascending(cx)
    }

    fn ascending(self, cx: Context<'b>) -> Result<Self> {
        let (ids, [size]) = (self.ids, dims_of(self.ids, "segment_ids")?);
        check_indices_into(cx, ids, self.count, "a segment id")?;
        let ascend = ids.slice_axis(0, 0..size.saturating_sub(1)).le(ids.slice_axis(0, size.min(1)..size));
        cx.check(ascend, "the segment ids are not in ascending order").map(|()| self)
    }

    fn combine(self, data: Tensor<'b>, op: BinaryOp, initial: f64) -> Result<Tensor<'b>> {
        let fits = data.dims().starts_with(&self.ids.dims());
        ensure!(fits, "a {} does not give a segment for each row of a {}", self.ids.ty(), data.ty());
        let dims = spliced(&data.dims(), 0..self.ids.rank(), &[self.count.bound]);
        let rows = scatter_rows(data.scalar_like(initial).splat(&dims), self.ids, data, Merge::With(op))?;
        Ok(self.count.length.map_or(rows, |length| rows.with_length(0, length)))
    }

    fn sizes(self) -> Result<Tensor<'b>> {
        self.combine(self.ids.convert(ElementType::I64).full_like(1.0), BinaryOp::Add, 0.0)
    }

    /// Scales a row for each segment.
    fn scaled(self, rows: Tensor<'b>, scale: Scale) -> Result<Tensor<'b>> {
        let sizes = || Result::<_>::Ok(self.sizes()?.max(1).convert(rows.element()));
        Ok(match scale {
            Scale::None => rows,
            Scale::Mean => rows / sizes()?.extend(&rows.dims()),
            Scale::Root => rows / sizes()?.sqrt().extend(&rows.dims()),
        })
    }

    fn total(self, data: Tensor<'b>, scale: Scale) -> Result<Tensor<'b>> {
        Ok(self.scaled(self.combine(data.promoted(), BinaryOp::Add, 0.0)?, scale)?.convert(data.element()))
    }
}

fn unsorted(cx: Context<'_>, op: BinaryOp) -> Result<Tensor<'_>> {
    let (data, segments) = (cx.input(0), Segments { ids: cx.input(1), count: cx.count(2, "segments")? });
    let initial = match op {
        BinaryOp::Minimum => finite_limit(data.element()),
        BinaryOp::Maximum => -finite_limit(data.element()),
        BinaryOp::Multiply => 1.0,
        _ => 0.0,
    };
    if data.ty().count() > 0 {
        let (ids, Extent { bound, length }) =
            (comparable(segments.ids, segments.count.bound)?, segments.count);
        match length {
            Some(length) => {
                cx.check(ids.lt(length.convert(ids.element())), "a segment id is not below their number")?
            }
            None => cx.check(ids.lt(bound as i64), &format!("a segment id is not below {bound}"))?,
        }
    }
    segments.combine(data, op, initial)
}

fn sorted(cx: Context<'_>, op: BinaryOp) -> Result<Tensor<'_>> {
    let (data, segments) = (cx.input(0), Segments::sorted(cx, 1, cx.input(1))?);
    let extreme = match op {
        BinaryOp::Minimum => segments.combine(data, op, f64::INFINITY)?,
        BinaryOp::Maximum => segments.combine(data, op, f64::NEG_INFINITY)?,
        BinaryOp::Multiply => return segments.combine(data, op, 1.0),
        _ => return segments.total(data, Scale::None),
    };
    Ok(extreme.unless(segments.sizes()?.eq(0).extend(&extreme.dims()), 0))
}

/// The rows of `data` that the vector `indices` picks.
fn pick<'b>(cx: Context<'b>, data: Tensor<'b>, indices: Tensor<'b>, what: &str) -> Result<Tensor<'b>> {
    let fits = data.rank() > 0 && indices.rank() == 1;
    ensure!(fits, "a {} cannot pick rows of a {}", indices.ty(), data.ty());
    check_indices_into(cx, indices, cx.extent(data, 0)?, what)?;
    Ok(data.take(0, indices))
}

/// The second and third inputs of a sparse op, which have one length.
fn indices_and_ids(cx: Context<'_>) -> Result<[Tensor<'_>; 2]> {
    let mut inputs = [cx.input(1), cx.input(2)];
    cx.agree(&mut inputs, |_| 0).map(|()| inputs)
}

fn sparse(cx: Context<'_>, scale: Scale) -> Result<Tensor<'_>> {
    let [indices, ids] = indices_and_ids(cx)?;
    let segments = match cx.input_count() {
        3 => Segments::sorted(cx, 2, ids)?,
        _ => Segments { ids, count: cx.count(3, "segments")? }.ascending(cx)?,
    };
    segments.total(pick(cx, cx.input(0), indices, "an index")?, scale)
}

fn sparse_gradient(cx: Context<'_>, scale: Scale) -> Result<Tensor<'_>> {
    let (gradient, [indices, ids]) = (cx.input(0), indices_and_ids(cx)?);
    let count = cx.extents(gradient)?.first().copied().ok_or_else(|| invalid!("the gradient is a scalar"))?;
    let shares = pick(cx, Segments { ids, count }.scaled(gradient.promoted(), scale)?, ids, "a segment id")?;
    let rows = Segments { ids: indices, count: cx.count(3, "rows")? };
    check_indices_into(cx, indices, rows.count, "an index")?;
    Ok(rows.combine(shares, BinaryOp::Add, 0.0)?.convert(gradient.element()))
}

/// Counts the values of a vector, or of each row of a matrix.
fn bincount<'b>(cx: Context<'b>, values: Tensor<'b>, is_binary: bool) -> Result<Tensor<'b>> {
    let (dims, bins, mut weights) = (values.dims(), cx.count(1, "bins")?, cx.input(2));
    ensure!(dims.len() <= 2, "cannot count the values of a {}", values.ty());
    let weights = if weights.ty().count() == 0 || is_binary {
        weights.scalar_like(1.0).splat(&dims)
    } else {
        for (axis, extent) in cx.extents(cx.input(0))?.into_iter().enumerate() {
            weights = cx.expect_size(weights, axis, extent)?;
        }
        ensure!(
            weights.dims() == cx.input(0).dims(),
            "a {} cannot weigh a {}",
            weights.ty(),
            cx.input(0).ty()
        );
        weights.reshape(&dims)
    };
    cx.check(values.ge(0), "a value to count is negative")?;
    let last = dims.len() - 1;
    cx.require_fixed(values, 0..last)?;
    let rows = (0..last).map(|axis| cx.builder().iota(values.element(), &dims, axis));
    let indices = Tensor::stack(&rows.chain([values]).collect::<Vec<_>>(), dims.len());
    let zeros = weights.scalar_like(0.0).splat(&spliced(&dims, last..last + 1, &[bins.bound]));
    let counts = scatter(zeros, indices, weights, if is_binary { Merge::Replace } else { ADD })?;
    Ok(bins.length.map_or(counts, |length| counts.with_length(last, length)))
}

fn histogram(cx: Context<'_>) -> Result<Tensor<'_>> {
    let [values, range] = cx.inputs().map(|x| x.convert(ElementType::F64));
    let bins = cx.integer(2)?;
    let bins = usize::try_from(bins).map_err(|_| invalid!("the number of bins is negative: {bins}"))?;
    ensure!(bins > 0, "a histogram needs at least one bin");
    ensure!(range.dims()[..] == [2], "value_range must have two elements, but is a {}", cx.input(1).ty());
    let (least, greatest) = (range.at(0, 0), range.at(0, 1));
    cx.check(least.lt(greatest), "value_range does not ascend")?;
    cx.check(!values.is_nan(), "a value to count is NaN")?;
    let places = ((values.max(least) - least) / ((greatest - least) / bins as f64)).min(bins as f64 - 1.0);
    let ones = cx.builder().full(&TensorType::new(cx.attr("dtype")?, &values.dims()), 1.0);
    Segments { ids: places.convert(ElementType::I64), count: Extent::fixed(bins) }.combine(
        ones,
        BinaryOp::Add,
        0.0,
    )
}
