//! Lets threads share a scatter of many rows, each taking the updates of one band of the result.
//!
//! ```text
//! for i in 0..n:                              order = the updates, sorted by their band
//!     x[at[i]] += u[i]                  →     batch, for each band:
//!                                                 for i in its part of order: x[at[i]] += u[i]
//! ```
//!
//! The sort is stable, so each row gets its updates in the order that it did, and the band stays in the cache meanwhile.

use wootz_ir::{
    Batch, Builder, Computation, Dims, ElementType, Function, IndexingAxes, Node, Op, Result, Tensor,
    TensorType, Value, repeat,
};
use wootz_machine::{Cycles, Machine};

use super::Batcher;
use super::copier::{Copier, RowBuilder};
use super::cut::Cutter;
use super::edit::{Region, rewritten, with_functions};
use crate::{dead_code, simplify};

/// What it costs to load an index, check it and find its row, and then to update each vector.
const INDEX_CYCLES: Cycles = 6.0;
const VECTOR_CYCLES: Cycles = 4.0;
/// With fewer bands, or work for fewer chunks, the threads that could share the columns gain as much.
const FEWEST_BANDS: usize = 8;
/// A band's number is a byte, and the last stands for none.
const MOST_BANDS: usize = 128;
/// How many updates one kernel takes. Those past the end of a band's part are out of its bounds, and so skipped.
const BLOCK: usize = 256;

/// Into how many bands to cut `node`, if it is a scatter of whole rows that gains by it.
pub(super) fn bands(function: &Function, node: &Node, machine: Machine) -> Option<usize> {
    let (Op::Scatter { axes, .. }, &[x, indices, updates]) = (&node.op, &node.operands[..]) else {
        return None;
    };
    let is_blank = function.producer(x).is_some_and(|node| matches!(node.op, Op::Broadcast { .. }));
    let [x, indices, updates] = [x, indices, updates].map(|value| function.ty(value));
    let (points, count) = (updates.rank() - axes.window.len(), indices.count());
    let is_of_rows = axes.indexed[..] == [0]
        && axes.collapsed[..] == [0]
        && axes.operand_batch.is_empty()
        && axes.window.iter().copied().eq(points..updates.rank())
        && updates.dims[points..] == x.dims[1..]
        && matches!(indices.element, ElementType::I32 | ElementType::I64);
    // Narrower rows would be fetched with their neighbours, once for each band.
    let row_bytes = x.bytes() / x.dims.first()?;
    if !is_of_rows || row_bytes < 2 * machine.line_bytes || x.dims[0].max(count) >= 1 << 30 {
        return None;
    }
    let cycles =
        count as Cycles * (INDEX_CYCLES + VECTOR_CYCLES * row_bytes.div_ceil(machine.vector_bytes) as Cycles);
    let bands = machine.chunks(cycles).min(MOST_BANDS).min(x.dims[0] / 2).min(count / (4 * block(machine)));
    // Each band is copied in and out, where the plain scatter might have been in place.
    let is_dense = count >= if is_blank { x.dims[0] } else { 4 * x.dims[0] };
    let fewest = FEWEST_BANDS.min(machine.most_threads).max(2);
    (bands >= fewest && cycles >= fewest as Cycles * machine.chunk_cycles() && is_dense).then_some(bands)
}

fn block(machine: Machine) -> usize {
    BLOCK.min(machine.first_cache_bytes / 128)
}

impl Batcher<'_> {
    pub(super) fn with_buckets(&mut self, function: &Computation) -> Result<Computation> {
        let mut current = rewritten(function, |node| match &node.op {
            op if super::is_open(op) => with_functions(function, node, |nested| self.with_buckets(nested)),
            _ => Ok(None),
        })?;
        loop {
            let with_bands =
                |(position, node)| Some((position, bands(&current, node, self.options.machine)?));
            let Some((position, bands)) = current.nodes().iter().enumerate().find_map(with_bands) else {
                return Ok(current);
            };
            current = dead_code::run(&self.in_buckets(&current, position, bands)?)?;
        }
    }

    fn in_buckets(&mut self, function: &Function, position: usize, bands: usize) -> Result<Computation> {
        let node = &function.nodes()[position];
        let (Op::Scatter { combiner, .. }, &[x, indices, updates]) = (&node.op, &node.operands[..]) else {
            unreachable!("only a scatter of one tensor has bands")
        };
        let (rows, count, block) =
            (function.ty(x).dims[0], function.ty(indices).count(), block(self.options.machine));
        // A row's bucket is then a shift away.
        let height = rows.div_ceil(bands).next_power_of_two();
        let buckets = rows.div_ceil(height);
        let (picked, sources) = self.picked_rows(function, updates, function.ty(x).rank() - 1, block)?;

        let inner = RowBuilder::new(function);
        let (start, builder, first) =
            (inner.whole(x).read_range(0, inner.row(), height), &inner.builder, inner.row());
        builder.set_location(node.location.clone());
        let fixed = Vec::from_iter(sources.iter().map(|&source| inner.whole(source)));
        let [order, places, ends] = [count, count, buckets + 1]
            .map(|size| builder.parameter(TensorType::new(ElementType::I32, &[size])));
        // The last band is moved back, and so has rows of two buckets.
        let first = first.convert(ElementType::I32);
        let [begin, end] = [first / height as i64, (first + (height - 1) as i64) / height as i64 + 1]
            .map(|at| ends.read(0, at));
        let blocks = begin.scalar_like(0.0)..(end - begin + (block - 1) as i64) / block as i64;
        let fixed = [&[order, places, begin, first], &fixed[..]].concat();
        let last = repeat(blocks, &[start], &fixed, |number, band, fixed| {
            let &[order, places, begin, first, ..] = fixed else { unreachable!("they are given") };
            // The last block of all is moved back, over updates that are done.
            let next = begin + number * block as i64;
            let start = next.min((count - block) as i64);
            let numbers = order.read_range(0, start, block);
            let is_new = (numbers.positions(0, ElementType::I32) + start).ge(next);
            let places = is_new.select(places.take(0, numbers) - first, -1);
            let updates = number.builder().expand(&picked, &[&fixed[4..], &[numbers]].concat())?[0];
            let axes = Box::new(IndexingAxes {
                window: (1..updates.rank()).collect(),
                ..*IndexingAxes::of_vector(1)
            });
            number
                .builder()
                .apply_many(Op::Scatter { axes, combiner: combiner.clone() }, &[band[0], places, updates])
        })?[0]
            .value();
        let (body, operands) = inner.finish(&[last])?;

        let batch = Batch {
            body: simplify::run(&body, self.options)?,
            rows,
            height,
            axes: Dims::from_iter([0]),
            has_lanes: false,
        };
        let (operands, waiting) =
            ([vec![indices], operands].concat(), (position + 1..function.nodes().len()).collect());
        Region { members: vec![position], waiting, operands, results: node.results.to_vec() }.replaced(
            function,
            |builder, x| {
                let sorted = by_bucket(x[0].flatten(), rows, height, buckets)?;
                builder.apply_many(Op::Batch(Box::new(batch)), &[&x[1..], &sorted].concat())
            },
        )
    }

    /// A function from some operands and a block of numbers to those rows of `updates`, which it makes on the spot.
    fn picked_rows(
        &mut self,
        function: &Function,
        updates: Value,
        row_rank: usize,
        block: usize,
    ) -> Result<(Computation, Vec<Value>)> {
        let (uses, points) = (function.use_counts(), function.ty(updates).rank() - row_rank);
        let is_remade = |value: Value, axis: Option<usize>| {
            let is_cheap = |node: &Node| {
                matches!(node.op, Op::Gather { .. }) || node.op.is_elementwise() && uses[value.index()] == 1
            };
            axis.is_some()
                && function.ty(value).count() == function.ty(updates).count()
                && function.producer(value).is_some_and(is_cheap)
        };
        let inner = RowBuilder::picking(function, TensorType::new(ElementType::I32, &[block]));
        let rows = if points == 1 {
            Copier::new(&inner, Cutter::new(&mut self.axes, block), &is_remade).value(updates, Some(0))?
        } else {
            let count = function.ty(updates).dims[..points].iter().product();
            inner.whole(updates).regroup(0..points, &[count]).take(0, inner.row())
        };
        let rows = rows.value();
        inner.finish(&[rows])
    }
}

/// The numbers of the updates in order of their buckets, the row of each or else -1, and where each bucket starts.
fn by_bucket(indices: Tensor<'_>, rows: usize, height: usize, buckets: usize) -> Result<[Tensor<'_>; 3]> {
    let (builder, is_inside) = (indices.builder(), indices.ge(0) & indices.lt(rows as i64));
    let places = is_inside.select(indices.convert(ElementType::I32), -1);
    let keys = is_inside.select(places.shift_right_logical(i64::from(height.ilog2())), buckets as i64);
    let comparator =
        Builder::scalar_function("less", &[[ElementType::U8; 2], [ElementType::I32; 2]].concat(), |_, x| {
            vec![x[0].lt(x[1])]
        })?;
    let unsorted = [keys.convert(ElementType::U8), keys.positions(0, ElementType::I32)];
    let sorted = builder.apply_many(Op::Sort { axis: 0, comparator }, &unsorted)?;

    // A binary search for each bucket, in the lanes.
    let (count, wanted) = (indices.size(0), builder.iota(ElementType::U8, &[buckets + 1], 0));
    let none = builder.zero(ElementType::I32).splat(&[buckets + 1]);
    let halvings = builder.range(ElementType::I32, count.ilog2() as usize + 1);
    let starts = repeat(halvings, &[none], &[sorted[0], wanted], |halving, found, x| {
        let further =
            found[0] + halving.scalar_like((1usize << count.ilog2()) as f64).shift_right_logical(halving);
        Ok(vec![(further.le(count as i64) & x[0].take(0, further - 1).lt(x[1])).select(further, found[0])])
    })?;
    Ok([sorted[1], places, starts[0]])
}
