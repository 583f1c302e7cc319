//! Runs the segments of a long filter side by side, with the bits of the plain loop.
//!
//! A filter forgets where it started: two runs over the same inputs come to carry the very same bits, and from then on
//! they are one run. So the state at the start of a segment can be guessed from the inputs just before it.
//!
//! ```text
//! for t in 0..n:                              batch: guess[k + 1] = the end of segment k, from any state
//!     s = 0.9 * s + x[t]                →     batch: segment k, from guess[k], which leaves end[k]
//!     y[t] = s                                for k: s = end[k] if s is guess[k], or else segment k again, from s
//! ```
//!
//! A short trial comes first, and a loop that does not forget in it runs as it was.

use wootz_ir::{BinaryOp, Builder, Computation, Dims, ElementType, Op, Result, Tensor, TensorType, repeat};
use wootz_machine::{Cycles, Machine};

use super::chain::Chain;
use super::even_length;
use super::sweep::{Operands, Sweep};
use crate::batch::Batcher;
use crate::batch::shape::FEW_ELEMENTS;

/// A guess takes so many times fewer trips than a segment has.
const WARM_UP_DIVISOR: usize = 4;
/// The step is compiled six times.
const MOST_NODES: usize = 100;
/// What it costs to move an element into its lane, or out of it.
const COPY_CYCLES: Cycles = 1.0;

impl Batcher<'_> {
    /// A [function](Sweep::function) that does the sweep in segments, if it may forget and would then be quicker.
    pub(super) fn in_segments(&mut self, whole: &Sweep, chain: &Chain) -> Result<Option<Computation>> {
        let length = segment_length(whole.trips, self.options.machine);
        let (count, warm_up) = (whole.trips / length, length / WARM_UP_DIVISOR);
        if count < chain.lanes || !may_forget(whole, chain) || !gains(whole, chain) {
            return Ok(None);
        }
        let segments = Segments { whole, count, length };
        let (guessing, running) = (segments.of_one(warm_up, false)?, segments.of_one(length, true)?);
        let axes = Dims::from_iter((0..whole.carried).map(|_| 0).chain(whole.outputs.iter().copied()));
        let Some(guessing) = self.trips_in_lanes(&guessing, count, &axes[..whole.carried])? else {
            return Ok(None);
        };
        let Some(running) = self.trips_in_lanes(&running, count, &axes)? else { return Ok(None) };
        let batches = [guessing, running].map(|batch| Op::Batch(Box::new(batch)));

        let plain =
            whole.function(|builder, operands| whole.run(builder.zero(ElementType::I64), &operands))?;
        let side_by_side = whole.function(|builder, operands| segments.run(builder, batches, &operands))?;
        let chosen = whole.function(|builder, operands| {
            let [zero, middle, end] =
                [0, warm_up, 2 * warm_up].map(|trip| builder.index(ElementType::I64, trip));
            let [long, short] = [zero, middle].map(|start| whole.run_trips(start..end, zero, &operands, &[]));
            let forgets = have_equal_bits(&long?, &short?).convert(ElementType::I32);
            builder.apply_many(
                Op::Case { branches: vec![plain, side_by_side] },
                &[vec![forgets], operands.all()].concat(),
            )
        });
        chosen.map(Some)
    }
}

/// A band of segments, with its rows in the lanes, should stay in the cache.
fn segment_length(trips: usize, machine: Machine) -> usize {
    let least = machine.second_cache_bytes / (4 * machine.vector_bytes);
    // Rows that lie a power of two apart would share sets of the cache.
    even_length(trips, least..=least + least / 4 + least / 256)
}

/// Whether it carries a few floats, is driven by inputs, and does not plainly just add to any.
fn may_forget(whole: &Sweep, chain: &Chain) -> bool {
    let (step, carried) = (&whole.step, whole.parameters().carried);
    let only_adds = |slot: usize| {
        step.producer(step.results()[slot]).is_some_and(|node| {
            let own = Vec::from_iter(node.operands.iter().filter(|&&x| chain.comes_from(x, slot)));
            matches!(node.op, Op::Binary(BinaryOp::Add | BinaryOp::Subtract)) && own == [&carried[slot]]
        })
    };
    !whole.inputs.is_empty()
        && step.nodes().len() <= MOST_NODES
        // From a wrong guess, an inner loop might never end.
        && !step.nodes().iter().any(|node| node.op.is_control_flow())
        && carried.iter().all(|&value| matches!(step.ty(value).element, ElementType::F32 | ElementType::F64))
        && carried.iter().map(|&value| step.ty(value).count()).sum::<usize>() <= FEW_ELEMENTS
        && !(0..whole.carried).any(only_adds)
}

/// Whether segments would take half of the time on one thread.
fn gains(whole: &Sweep, chain: &Chain) -> bool {
    let (step, nodes) = (&whole.step, Vec::from_iter(0..whole.step.nodes().len()));
    let moved = [&whole.parameters().inputs, &step.results()[whole.carried..]].concat();
    let copied: usize = moved.iter().map(|&value| step.ty(value).count()).sum();
    let in_lanes = chain.lanes_cycles(&nodes, &[]) + COPY_CYCLES * copied as Cycles;
    2.0 * in_lanes * (1.0 + 1.0 / WARM_UP_DIVISOR as f64) <= chain.serial_cycles(&nodes, &moved)
}

/// They go by the order of their rows. The trips that are left over come last in time.
struct Segments<'s> {
    whole: &'s Sweep,
    count: usize,
    length: usize,
}

impl Segments<'_> {
    fn first_row(&self) -> usize {
        if self.whole.is_reversed { self.whole.trips - self.count * self.length } else { 0 }
    }

    /// The last `trips` of one segment. It takes the operands, with a start for each segment, and the segment's number.
    fn of_one(&self, trips: usize, has_outputs: bool) -> Result<Computation> {
        let (whole, mut types) = (self.whole, self.whole.operand_types());
        types[..whole.carried].iter_mut().for_each(|ty| ty.dims.insert(0, self.count));
        types.push(TensorType::scalar(ElementType::I64));
        Builder::try_function("segment", &types, |_, x| {
            let (segment, mut operands) = (x[x.len() - 1], whole.operands(&x[..x.len() - 1]));
            let (offset, skipped) =
                (self.first_row(), if whole.is_reversed { 0 } else { self.length - trips });
            operands.carried.iter_mut().for_each(|starts| *starts = starts.read(0, segment));
            for (input, &axis) in operands.inputs.iter_mut().zip(&whole.inputs) {
                let covered = input.slice_axis(axis, offset..offset + self.count * self.length);
                let segments = covered.regroup(axis..axis + 1, &[self.count, self.length]);
                *input = segments.slice_axis(axis + 1, skipped..skipped + trips).read(axis, segment);
            }
            let first = segment * self.length as i64 + (offset + skipped) as i64;
            let axes =
                (0..whole.carried).map(|_| 0).chain(whole.outputs.iter().copied().filter(|_| has_outputs));
            let results = whole.of_length(trips).run(first, &operands)?;
            Ok(results.into_iter().zip(axes).map(|(result, axis)| result.regroup(axis..axis, &[1])).collect())
        })
    }

    fn run<'b>(
        &self,
        builder: &'b Builder,
        [guessing, running]: [Op; 2],
        operands: &Operands<Tensor<'b>>,
    ) -> Result<Vec<Tensor<'b>>> {
        let (whole, count) = (self.whole, self.count);
        let in_time = |each: &[Tensor<'b>]| {
            Vec::from_iter(each.iter().map(|&each| if whole.is_reversed { each.reverse(&[0]) } else { each }))
        };
        let from = |carried: Vec<Tensor<'b>>| Operands { carried, ..operands.clone() }.all();
        let for_each = |start: &Tensor<'b>| {
            start.broadcast(&[&[count], &start.dims()[..]].concat(), &Vec::from_iter(1..=start.rank()))
        };
        let starts = Vec::from_iter(operands.carried.iter().map(for_each));
        let guessed_ends = in_time(&builder.apply_many(guessing, &from(starts.clone()))?);
        let shifted = |(start, ends): (&Tensor<'b>, Tensor<'b>)| {
            builder.concatenate(&[start.slice_axis(0, 0..1), ends.slice_axis(0, 0..count - 1)], 0)
        };
        let guesses = Vec::from_iter(starts.iter().zip(guessed_ends).map(shifted));
        let mut ends = builder.apply_many(running, &from(in_time(&guesses)))?;

        let (before, after) = (self.first_row(), whole.trips - count * self.length - self.first_row());
        let joined = |(parts, &axis): (Tensor<'b>, &usize)| {
            let rows = parts.regroup(axis..axis + 2, &[count * self.length]);
            rows.pad_axis(builder.zero(rows.element()), axis, before as i64, after as i64)
        };
        let outputs = ends.split_off(whole.carried).into_iter().zip(&whole.outputs).map(joined);
        let state = Vec::from_iter(operands.carried.iter().copied().chain(outputs));
        let fixed = [guesses, in_time(&ends), operands.inputs.clone(), operands.invariants.clone()].concat();
        repeat(builder.range(ElementType::I64, count + 1), &state, &fixed, |segment, state, fixed| {
            self.mend(segment, state, fixed)
        })
    }

    /// Runs a segment again if its guess was wrong. One more than the last has the trips that are left over.
    fn mend<'b>(
        &self,
        segment: Tensor<'b>,
        state: &[Tensor<'b>],
        fixed: &[Tensor<'b>],
    ) -> Result<Vec<Tensor<'b>>> {
        let (whole, carried) = (self.whole, self.whole.carried);
        let read = Vec::from_iter(fixed[..2 * carried].iter().map(|each| each.read(0, segment)));
        let (guess, end) = read.split_at(carried);
        let is_right = segment.lt(self.count as i64) & have_equal_bits(guess, &state[..carried]);
        let start = segment * self.length as i64;
        let trips = start..is_right.select(start, (start + self.length as i64).min(whole.trips as i64));
        let operands = whole.operands(&[&state[..carried], &fixed[2 * carried..]].concat());
        let mut next = whole.run_trips(trips, start.scalar_like(0.0), &operands, &state[carried..])?;
        next.iter_mut().zip(end).for_each(|(next, &end)| *next = is_right.select(end, *next));
        Ok(next)
    }
}

fn have_equal_bits<'b>(these: &[Tensor<'b>], those: &[Tensor<'b>]) -> Tensor<'b> {
    let bits = |x: &Tensor<'b>| {
        x.bitcast(if x.element() == ElementType::F32 { ElementType::U32 } else { ElementType::U64 })
    };
    let pairs = these.iter().zip(those).map(|(this, that)| bits(this).eq(bits(that)).flatten().all(&[0]));
    pairs.reduce(|a, b| a & b).expect("a chain carries something")
}
