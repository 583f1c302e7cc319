//! The loops of a nest, and the accumulators that they carry.

use std::ops::Range;

use rustc_hash::FxHashMap;
use wootz_ir::{BinaryOp, Computation, Op};
use wootz_maths::Linkage;
use wootz_plan::{
    AxisRole, Block, Combine, ExprId, Nest, Reduction, Runs, ScalarOp, Schedule, ScheduledNest, Storage,
    WindowNest,
};
use wootz_vir::{Cycles, Effort, FunctionId, Job, ModuleBuilder, Scalar, V};

use crate::iteration::{Iteration, Scope};
use crate::memory::pointer_at;
use crate::{arithmetic, prefetch, scan};

/// Below this many cycles in a whole run, a nest is compiled as quickly as can be.
const COLD: Cycles = 1_000.0;
/// From this many, maths functions are written out rather than called.
const HOT: Cycles = 100_000.0;

/// Defines the task that does one chunk of a nest. Its arguments are the nest's storages, of which the
/// `partial` ones have only that chunk's part.
pub fn task(
    module: &ModuleBuilder,
    scheduled: &ScheduledNest,
    block: &Block,
    partial: &[Storage],
) -> FunctionId {
    let ScheduledNest { info, nest, .. } = scheduled;
    module.define(&info.name, effort(scheduled, block), &Job::PARAMETERS, |_, parameters| {
        let bases = addresses(parameters[0], nest.storages()).collect();
        Loops::new(scheduled, block, bases, partial, parameters[1]).run();
        Vec::new()
    })
}

/// Defines the function that a product calls to fill or to empty a window.
pub fn for_window(module: &ModuleBuilder, window: &WindowNest, block: &Block) -> FunctionId {
    let WindowNest { scheduled, storage, bounds } = window;
    let types = [vec![Scalar::Ptr.into(); 2], vec![Scalar::I64.into(); 2 * bounds.len()]].concat();
    module.define(&scheduled.info.name, effort(scheduled, block), &types, |builder, parameters| {
        let bases = addresses(parameters[0], window.arguments()).chain([(*storage, parameters[1])]).collect();
        let mut loops = Loops::new(scheduled, block, bases, &[*storage], builder.index(0));
        for (bound, ends) in bounds.iter().zip(parameters[2..].chunks(2)) {
            loops.ranges[bound.axis] = ends[0] * bound.scale as i64..ends[1] * bound.scale as i64;
        }
        let bounds_vectors = bounds.iter().any(|bound| Some(bound.axis) == scheduled.schedule.vector_axis);
        loops.given_vectors =
            bounds_vectors.then(|| if window.repeats_lanes() { Given::Any } else { Given::Whole });
        loops.prefetched = window.arguments();
        loops.prefetched.retain(|&storage| block.bytes[storage] > module.machine().block_bytes());
        loops.run();
        Vec::new()
    })
}

fn work(scheduled: &ScheduledNest, block: &Block) -> Cycles {
    scheduled.schedule.cycles * block.repeats as f64
}

fn effort(scheduled: &ScheduledNest, block: &Block) -> Effort {
    if work(scheduled, block) < COLD { Effort::Quick } else { Effort::Full }
}

fn addresses(array: V<'_>, storages: Vec<Storage>) -> impl Iterator<Item = (Storage, V<'_>)> {
    storages.into_iter().enumerate().map(move |(index, storage)| (storage, pointer_at(array, index)))
}

/// The range of each axis that `chunk` does, and the number of the partial result that it leaves.
/// On the vector axis the ranges hold whole vectors only.
fn ranges<'b>(nest: &Nest, schedule: &Schedule, chunk: V<'b>) -> (Vec<Range<V<'b>>>, V<'b>) {
    let builder = chunk.builder();
    let (mut below, mut partial) = (schedule.chunks() as i64, builder.index(0));
    let range = |(axis, &extent): (usize, &usize)| {
        let (parts, size) = (schedule.cuts[axis] as i64, schedule.chunk_extents[axis] as i64);
        let end = builder.index((extent - extent % schedule.lanes_on(axis)) as i64);
        if parts == 1 {
            return builder.index(0)..end;
        }
        below /= parts;
        let part = chunk.div_unsigned(below).rem_unsigned(parts);
        if nest.roles[axis] == AxisRole::Reduced {
            partial = partial * parts + part;
        }
        part * size..(part * size + size).min(end)
    };
    let ranges = nest.exprs.extents().iter().enumerate().map(range).collect();
    (ranges, partial)
}

struct Loops<'s, 'b> {
    scope: Scope<'s, 'b>,
    nest: &'s Nest,
    body: Vec<ExprId>,
    ranges: Vec<Range<V<'b>>>,
    partial: V<'b>,
    /// Whether any buffer is both loaded and stored.
    in_place: bool,
    /// Only if the caller gives the range of the vector axis.
    given_vectors: Option<Given>,
    /// The storages whose later rows it asks for.
    prefetched: Vec<Storage>,
}

/// How long a range is that a caller gives.
#[derive(Clone, Copy, PartialEq)]
enum Given {
    /// Whole vectors.
    Whole,
    /// At least one vector.
    Any,
}

impl<'s, 'b> Loops<'s, 'b> {
    fn new(
        scheduled: &'s ScheduledNest,
        block: &Block,
        bases: FxHashMap<Storage, V<'b>>,
        partial: &[Storage],
        chunk: V<'b>,
    ) -> Self {
        let ScheduledNest { nest, schedule, .. } = scheduled;
        let places = |storages: Vec<Storage>| {
            storages
                .into_iter()
                .filter(|&storage| block.bytes[storage] > 0)
                .map(|storage| block.places[storage])
        };
        let stored = Vec::from_iter(places(nest.stored()));
        let in_place = places(nest.loaded()).any(|place| stored.contains(&place));
        let linkage = if work(scheduled, block) < HOT { Linkage::Shared } else { Linkage::Inline };
        let (builder, body) = (chunk.builder(), nest.body());
        let runs = Runs::of(nest, &body);
        let scope = Scope {
            builder,
            exprs: &nest.exprs,
            schedule,
            runs,
            bases,
            stored: nest.stored(),
            partial: partial.into(),
            linkage,
        };
        let (ranges, partial) = ranges(nest, schedule, chunk);
        Self { scope, nest, body, ranges, partial, in_place, given_vectors: None, prefetched: Vec::new() }
    }

    fn run(&self) {
        // An axis of which a call does one position has no loop.
        let first = |(axis, range): (usize, &Range<V<'b>>)| {
            if self.scope.schedule.order.contains(&axis) { self.scope.builder.index(0) } else { range.start }
        };
        self.run_from(0, &Vec::from_iter(self.ranges.iter().enumerate().map(first)), 1, &[]);
    }

    /// Runs the loops from position `depth` of the order inwards, on `lanes` lanes, with the counters of
    /// those outside. Takes and returns the accumulators.
    fn run_from(&self, depth: usize, counters: &[V<'b>], lanes: usize, state: &[V<'b>]) -> Vec<V<'b>> {
        let (order, exprs) = (&self.scope.schedule.order, &self.nest.exprs);
        if let Some(guard) = self.nest.guard
            && order.iter().rposition(|axis| exprs.axes(guard) >> axis & 1 == 1).map_or(0, |last| last + 1)
                == depth
        {
            let holds =
                Iteration::evaluate(&self.scope, counters, lanes, &exprs.needed_for([guard])).value(guard);
            self.scope.builder.when(holds, || drop(self.run_loop(depth, counters, lanes, state)));
            return Vec::new();
        }
        let first_reduced =
            order.iter().position(|&axis| self.nest.roles[axis] == AxisRole::Reduced).unwrap_or(order.len());
        if depth == first_reduced {
            if self.nest.reductions.iter().any(|reduction| reduction.running) {
                scan::run(&self.scope, self.nest, &self.body, &order[depth..], counters, lanes);
            } else {
                self.reduce(depth, counters, lanes);
            }
            return Vec::new();
        }
        self.run_loop(depth, counters, lanes, state)
    }

    fn run_loop(&self, depth: usize, counters: &[V<'b>], lanes: usize, state: &[V<'b>]) -> Vec<V<'b>> {
        let (builder, schedule) = (self.scope.builder, self.scope.schedule);
        let Some(&axis) = schedule.order.get(depth) else { return self.iteration(counters, lanes, state) };
        let inner = |counter: V<'b>, lanes: usize, state: &[V<'b>]| {
            let mut counters = counters.to_vec();
            counters[axis] = counter;
            self.run_from(depth + 1, &counters, lanes, state)
        };
        let range = self.ranges[axis].clone();
        if schedule.vector_axis != Some(axis) {
            let columns = schedule.vector_axis.filter(|&columns| schedule.order[depth + 1..] == [columns]);
            return builder.counted(range, 1, state, |counter, state| {
                if let Some(columns) = columns {
                    let mut first = counters.to_vec();
                    (first[axis], first[columns]) = (counter, self.ranges[columns].start);
                    prefetch::rows(&self.scope, &self.body, &first, [axis, columns], self.ranges[axis].end);
                }
                inner(counter, lanes, state)
            });
        }

        let (extent, lanes) = (self.nest.exprs.extents()[axis] as i64, schedule.lanes);
        if let Some(given) = self.given_vectors {
            let last = range.end - lanes as i64;
            return builder.counted(range, lanes as i64, state, |counter, state| {
                inner(if given == Given::Any { counter.min(last) } else { counter }, lanes, state)
            });
        }
        let left_over = extent % lanes as i64;
        let is_last = range.end.eq(extent - left_over);
        if left_over > 0 && self.nest.roles[axis] == AxisRole::Parallel && !self.in_place {
            // Doing some lanes twice is harmless here, and spares a second copy of the body.
            let range = range.start..is_last.select(builder.index(extent), range.end);
            return builder.counted(range, lanes as i64, state, |counter, state| {
                inner(counter.min(extent - lanes as i64), lanes, state)
            });
        }
        let state =
            builder.counted(range, lanes as i64, state, |counter, state| inner(counter, lanes, state));
        if left_over == 0 {
            return state;
        }
        let tail = || {
            let few = left_over as usize;
            let narrowed: Vec<_> = state.iter().map(|&wide| wide.shuffle(wide, 0..few)).collect();
            let updated = inner(builder.index(extent - left_over), few, &narrowed);
            state.iter().zip(updated).map(|(&wide, narrow)| with_first_lanes(wide, narrow)).collect()
        };
        builder.branch(is_last, tail, || state.clone())
    }

    /// Runs the reduced loops, from the accumulators' start to their store.
    fn reduce(&self, depth: usize, counters: &[V<'b>], lanes: usize) {
        let (schedule, reductions) = (self.scope.schedule, &self.nest.reductions);
        let reduces_lanes =
            schedule.vector_axis.is_some_and(|axis| self.nest.roles[axis] == AxisRole::Reduced);
        let outside = Iteration::evaluate(&self.scope, counters, lanes, &self.nest.surroundings());

        // The initial value counts once: in the first lane of the first part.
        let mut state = Vec::new();
        for reduction in reductions {
            for (&initial, &neutral) in
                reduction.initial.iter().zip(reduction.neutral.as_ref().unwrap_or(&reduction.initial))
            {
                let (initial, neutral) = (outside.value(initial), outside.value(neutral));
                let first = self.partial.eq(0).select(initial, neutral);
                state.push(if reduces_lanes {
                    neutral.splat(schedule.lanes).with_lane(0, first)
                } else {
                    first.splat(lanes)
                });
            }
        }
        let state = self.run_loop(depth, counters, lanes, &state);

        for (reduction, accumulators) in self.by_reduction(&state) {
            let results = if reduces_lanes {
                self.reduce_lanes(reduction, accumulators.to_vec())
            } else {
                accumulators.to_vec()
            };
            for (output, result) in reduction.outputs.iter().zip(results) {
                let base = self.scope.bases[&output.storage]
                    .offset(self.partial * (output.length * result.scalar().bytes()) as i64);
                outside.store(base, &output.offset, &[result]);
            }
        }
    }

    fn by_reduction<'a>(
        &'a self,
        mut state: &'a [V<'b>],
    ) -> impl Iterator<Item = (&'a Reduction, &'a [V<'b>])> {
        self.nest.reductions.iter().map(move |reduction| {
            let own;
            (own, state) = state.split_at(reduction.outputs.len());
            (reduction, own)
        })
    }

    fn iteration(&self, counters: &[V<'b>], lanes: usize, state: &[V<'b>]) -> Vec<V<'b>> {
        let iteration = Iteration::evaluate(&self.scope, counters, lanes, &self.body);
        if self.nest.reductions.is_empty() {
            prefetch::columns(&self.scope, &self.body, &iteration);
        }
        prefetch::later_rows(&self.scope, self.nest, &self.body, &iteration, &self.prefetched);
        for run in &self.scope.runs.stores {
            let values =
                Vec::from_iter(run.iter().map(|&store| iteration.value(self.nest.stores[store].value)));
            let first = &self.nest.stores[run[0]];
            iteration.store(self.scope.bases[&first.storage], &first.offset, &values);
        }
        let reduced =
            self.scope.schedule.order.iter().filter(|&&axis| self.nest.roles[axis] == AxisRole::Reduced);
        let (is_in_order, mut next) = (reduced.is_sorted(), Vec::new());
        for (reduction, accumulators) in self.by_reduction(state) {
            let inputs: Vec<_> = reduction.inputs.iter().map(|&input| iteration.value(input)).collect();
            next.extend(self.combine(reduction, is_in_order, accumulators, &inputs));
        }
        next
    }

    /// Takes in the inputs of one iteration, or other accumulators. They are in order if they come after all that the
    /// accumulators hold.
    fn combine(
        &self,
        reduction: &Reduction,
        is_in_order: bool,
        accumulators: &[V<'b>],
        inputs: &[V<'b>],
    ) -> Vec<V<'b>> {
        let element = self.nest.exprs.element(reduction.initial[0]);
        let apply = |op| {
            vec![arithmetic::apply(op, &[inputs, accumulators].concat(), element, element, Linkage::Shared)]
        };
        let combined = match reduction.merge.as_ref().filter(|_| !is_in_order).unwrap_or(&reduction.combine) {
            Combine::Function(function) => {
                arithmetic::call(function, &[accumulators, inputs].concat(), Linkage::Shared)
            }
            Combine::SumOfProducts if inputs.len() == 2 => apply(ScalarOp::MultiplyAdd),
            Combine::SumOfProducts => apply(ScalarOp::Binary(BinaryOp::Add)),
        };
        combined.into_iter().map(|value| value.splat(accumulators[0].lanes())).collect()
    }

    /// Combines the lanes of vector accumulators pairwise, down to scalars.
    fn reduce_lanes(&self, reduction: &Reduction, mut accumulators: Vec<V<'b>>) -> Vec<V<'b>> {
        // A select of scalar floats is a branch, which the data would make hard to predict.
        let selects = |merge: &Computation| merge.nodes().iter().any(|node| node.op == Op::Select);
        let narrowest =
            if matches!(&reduction.merge, Some(Combine::Function(merge)) if selects(merge)) { 4 } else { 1 };
        let mut lanes = accumulators[0].lanes();
        while lanes > 1 {
            let kept = lanes.next_power_of_two() / 2;
            let part = |range: Range<usize>, width: usize| {
                Vec::from_iter(
                    accumulators.iter().map(|&all| all.shuffle(all, range.clone().cycle().take(width))),
                )
            };
            let (paired, is_even) = (lanes - kept, lanes == 2 * kept);
            let width = if is_even { paired.max(narrowest) } else { paired };
            let combined = self.combine(reduction, false, &part(0..paired, width), &part(kept..lanes, width));
            let with_unpaired =
                |(low, combined)| if is_even { combined } else { with_first_lanes(low, combined) };
            (accumulators, lanes) =
                (part(0..kept, kept).into_iter().zip(combined).map(with_unpaired).collect(), kept);
        }
        accumulators.into_iter().map(|accumulator| accumulator.lane(0)).collect()
    }
}

/// `wide`, with its first lanes replaced by those of `narrow`.
fn with_first_lanes<'b>(wide: V<'b>, narrow: V<'b>) -> V<'b> {
    let (lanes, few) = (wide.lanes(), narrow.lanes());
    match few {
        _ if few == lanes => narrow,
        1 => wide.with_lane(0, narrow),
        _ => {
            let widened = narrow.shuffle(narrow, (0..lanes).map(|lane| lane % few));
            wide.shuffle(widened, (0..lanes).map(|lane| if lane < few { lanes + lane } else { lane }))
        }
    }
}
