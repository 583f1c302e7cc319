//! A counted loop as a function of one trip, from which loops over any of its trips can be built.
//!
//! ```text
//! while i < 500:                              step(position, s, x, k):
//!     s = k * s + xs[i]                 →         s = k * s + x
//!     ys[i] = s; i += 1                           return s, s
//! ```

use std::ops::Range;

use rustc_hash::FxHashMap;
use wootz_ir::analysis::{Loop, Stacked, stacked_inputs, stacked_outputs};
use wootz_ir::{
    Builder, Computation, Dims, ElementType, Function, Literal, Node, Result, Tensor, TensorType, Value,
    pick, repeat,
};

use crate::batch::edit::standing_for;

#[derive(Clone)]
pub(in crate::batch) struct Sweep {
    /// Takes the `i64` position of a row, what is carried, that row of each input, and the invariants. Gives what is
    /// carried next, and that row of each output.
    pub step: Computation,
    pub trips: usize,
    /// Whether the first trip has the last row.
    pub is_reversed: bool,
    pub carried: usize,
    /// The axis that has the rows, for each.
    pub inputs: Dims,
    pub outputs: Dims,
}

/// What a sweep takes, in the order of its step's parameters.
#[derive(Clone)]
pub(in crate::batch) struct Operands<T> {
    pub carried: Vec<T>,
    pub inputs: Vec<T>,
    pub invariants: Vec<T>,
}

impl<T: Clone> Operands<T> {
    pub fn all(&self) -> Vec<T> {
        [&self.carried[..], &self.inputs, &self.invariants].concat()
    }
}

impl Sweep {
    pub fn operands<T: Clone>(&self, all: &[T]) -> Operands<T> {
        let (carried, rest) = all.split_at(self.carried);
        let (inputs, invariants) = rest.split_at(self.inputs.len());
        Operands { carried: carried.to_vec(), inputs: inputs.to_vec(), invariants: invariants.to_vec() }
    }

    pub fn parameters(&self) -> Operands<Value> {
        self.operands(&self.step.parameters()[1..])
    }

    /// The same for only so many neighbouring rows.
    pub fn of_length(&self, trips: usize) -> Self {
        Self { trips, ..self.clone() }
    }

    pub fn operand_types(&self) -> Vec<TensorType> {
        let mut types = self.step.types(&self.step.parameters()[1..]);
        types[self.carried..].iter_mut().zip(&self.inputs).for_each(|(ty, &axis)| ty.dims[axis] = self.trips);
        types
    }

    /// A function from the operands to the last of what is carried, and the outputs.
    pub fn function(
        &self,
        body: impl for<'b> FnOnce(&'b Builder, Operands<Tensor<'b>>) -> Result<Vec<Tensor<'b>>>,
    ) -> Result<Computation> {
        Builder::try_function("sweep", &self.operand_types(), |builder, x| body(builder, self.operands(x)))
    }

    pub fn blank_outputs<'b>(&self, builder: &'b Builder) -> Vec<Tensor<'b>> {
        let blank = |(mut ty, &axis): (TensorType, &usize)| {
            ty.dims[axis] = self.trips;
            builder.zero(ty.element).splat(&ty.dims)
        };
        self.step
            .types(&self.step.results()[self.carried..])
            .into_iter()
            .zip(&self.outputs)
            .map(blank)
            .collect()
    }

    /// The loop over all trips, whose rows have the positions from `first` on.
    pub fn run<'b>(&self, first: Tensor<'b>, operands: &Operands<Tensor<'b>>) -> Result<Vec<Tensor<'b>>> {
        let builder = first.builder();
        self.run_trips(
            builder.range(ElementType::I64, self.trips),
            first,
            operands,
            &self.blank_outputs(builder),
        )
    }

    /// The loop over some trips, which write their rows of `outputs`. It may be given none.
    pub fn run_trips<'b>(
        &self,
        trips: Range<Tensor<'b>>,
        first: Tensor<'b>,
        operands: &Operands<Tensor<'b>>,
        outputs: &[Tensor<'b>],
    ) -> Result<Vec<Tensor<'b>>> {
        let state = [&operands.carried, outputs].concat();
        let fixed = [&[first], &operands.inputs[..], &operands.invariants].concat();
        repeat(trips, &state, &fixed, |trip, state, fixed| {
            let row = self.row_of(trip);
            let mut next =
                self.at(fixed[0], row, &self.operands(&[&state[..self.carried], &fixed[1..]].concat()))?;
            let parts = next.split_off(self.carried).into_iter().zip(&self.outputs);
            let written = state[self.carried..].iter().zip(parts);
            next.extend(written.map(|(output, (part, &axis))| output.write_range(axis, row, part)));
            Ok(next)
        })
    }

    /// The step for one row of the inputs.
    pub fn at<'b>(
        &self,
        first: Tensor<'b>,
        row: Tensor<'b>,
        operands: &Operands<Tensor<'b>>,
    ) -> Result<Vec<Tensor<'b>>> {
        let inputs =
            operands.inputs.iter().zip(&self.inputs).map(|(input, &axis)| input.read_range(axis, row, 1));
        let arguments = Operands { inputs: inputs.collect(), ..operands.clone() }.all();
        row.builder().expand(&self.step, &[&[first + row], &arguments[..]].concat())
    }

    fn row_of<'b>(&self, trip: Tensor<'b>) -> Tensor<'b> {
        reflected(trip, self.trips, self.is_reversed)
    }
}

fn reflected(index: Tensor<'_>, count: usize, is_reversed: bool) -> Tensor<'_> {
    if is_reversed { index.builder().index(ElementType::I64, count - 1) - index } else { index }
}

/// A sweep, and which of a `While`'s operands and results stand for its own.
pub(in crate::batch) struct CountedLoop {
    pub sweep: Sweep,
    operands: Vec<usize>,
    results: Vec<usize>,
    /// The rest of the state.
    counters: FxHashMap<usize, Counter>,
}

#[derive(Clone, Copy)]
struct Counter {
    element: ElementType,
    start: i128,
    step: i128,
}

impl Counter {
    fn after(self, trips: Tensor<'_>) -> Tensor<'_> {
        let [start, step] = [self.start, self.step]
            .map(|value| trips.builder().constant(Literal::from_integer(self.element, value)));
        start + trips.convert(self.element) * step
    }
}

impl CountedLoop {
    /// `None` unless `node` is a loop with no effects and a known number of trips.
    pub fn of(function: &Function, node: &Node) -> Result<Option<Self>> {
        let Some(known) = Loop::of(function, &node.op, node.operands.iter().copied()) else {
            return Ok(None);
        };
        let trips = known.trip_count().and_then(|trips| usize::try_from(trips).ok()).unwrap_or(0);
        if !(2..1 << 31).contains(&trips) || node.op.has_effects() {
            return Ok(None);
        }
        let (body, states) = (known.body, node.results.len());
        let (mut inputs, mut outputs) = (stacked_inputs(function, node), stacked_outputs(function, node));
        let is_reversed = outputs.iter().chain(&inputs).next().is_some_and(|first| first.is_reversed);
        let goes_along = |stacked: &Stacked| {
            stacked.is_reversed == is_reversed
                && function.ty(node.operands[stacked.slot]).dims[stacked.axis] == trips
        };
        inputs.retain(goes_along);
        outputs.retain(goes_along);

        let counter = |slot: usize| {
            let (element, start) =
                (function.ty(node.operands[slot]).element, known.operands[slot]?.as_point()?);
            Some((slot, Counter { element, start, step: known.step(slot)? }))
        };
        let counters = FxHashMap::from_iter((0..states).filter_map(counter));
        let slots = |stacks: &[Stacked]| Vec::from_iter(stacks.iter().map(|stacked| stacked.slot));
        let is_carried = |slot: &usize| !counters.contains_key(slot) && !slots(&outputs).contains(slot);
        let carried = Vec::from_iter((0..states).filter(is_carried));
        let invariants = Vec::from_iter(states..node.operands.len());

        let rows = |stacks: &[Stacked]| Vec::from_iter(stacks.iter().map(|stacked| stacked.row));
        let parameters = |slots: &[usize]| Vec::from_iter(slots.iter().map(|&slot| body.parameters()[slot]));
        let taken = [parameters(&carried), rows(&inputs), parameters(&invariants)].concat();
        let given = [&pick(body.results(), &carried)[..], &rows(&outputs)].concat();
        let types = [vec![TensorType::scalar(ElementType::I64)], body.types(&taken)].concat();
        let step = Builder::try_function("step", &types, |builder, x| {
            let (trip, taken) =
                (reflected(x[0], trips, is_reversed), FxHashMap::from_iter(taken.iter().zip(&x[1..])));
            let argument =
                |(slot, parameter): (usize, &Value)| match (taken.get(parameter), counters.get(&slot)) {
                    (Some(&&argument), _) => argument,
                    (None, Some(counter)) => counter.after(trip),
                    (None, None) => {
                        builder.zero(body.ty(*parameter).element).splat(&body.ty(*parameter).dims)
                    }
                };
            body.replay_for(&given, body.parameters().iter().enumerate().map(argument), |node, operands| {
                builder.set_location(node.location.clone());
                match node.results.first().and_then(|result| taken.get(result)) {
                    Some(&&row) => Ok(vec![row]),
                    None => builder.apply_many(node.op.clone(), operands),
                }
            })
        })?;

        let axes = |stacks: &[Stacked]| stacks.iter().map(|stacked| stacked.axis).collect();
        let sweep = Sweep {
            step: crate::dead_code::run(&step)?,
            trips,
            is_reversed,
            carried: carried.len(),
            inputs: axes(&inputs),
            outputs: axes(&outputs),
        };
        let operands = [carried.clone(), slots(&inputs), invariants].concat();
        Ok(Some(Self { sweep, operands, results: [carried, slots(&outputs)].concat(), counters }))
    }

    /// What stands for the loop, given a [function](Sweep::function) that does the whole sweep.
    pub fn replacement(&self, function: &Function, node: &Node, sweep: &Computation) -> Result<Computation> {
        standing_for(function, node, |builder, operands| {
            let found =
                builder.expand(sweep, &Vec::from_iter(self.operands.iter().map(|&slot| operands[slot])))?;
            let mut results = FxHashMap::from_iter(self.results.iter().copied().zip(found));
            let trips = builder.index(ElementType::I64, self.sweep.trips);
            let result = |slot| results.remove(&slot).unwrap_or_else(|| self.counters[&slot].after(trips));
            Ok((0..node.results.len()).map(result).collect())
        })
    }
}
