//! Turns loops inside out: where a loop's rows or trips are independent, a band of them goes through the whole loop.
//!
//! ```text
//! while any(p(x)):                            batch, for each band of 8 rows:
//!     x = select(p(x), f(x), x)         →         y = x[band] with the rows in the last axis
//!                                                 while any(p(y)): y = select(p(y), f(y), y)
//! ```
//!
//! `region` and `trips` each find such work, and give it as a function of one row. `lanes` makes of that a function of
//! a band, in which each row has a vector lane. Rows that fill vectors by themselves stay where they are, and only gain
//! the threads and the cache; `shape` says which. `fission` first frees the loops that a sum over their rows holds back.

mod cut;
mod fission;
mod lanes;
mod lanes_control;
mod lanes_dot;
mod region;
mod shape;
mod trips;

use rustc_hash::FxHashMap;
use wootz_ir::analysis::{Estimates, RowAxes, commonest_bytes};
use wootz_ir::{Batch, Builder, Computation, Dims, ElementType, Function, Op, Result, Tensor, Value};

use self::fission::Fission;
use self::lanes::Lanes;
use self::shape::Survey;
use crate::search::any_node;
use crate::{Options, dead_code, hoist, simplify};

/// Nodes of a function that can run one row at a time.
struct Rowwise {
    /// Their positions, and those of the later nodes that have to wait for them.
    members: Vec<usize>,
    waiting: Vec<usize>,
    /// Takes the operands whole, and then the number of a row. Each result has that row, or a band from there on.
    body: Computation,
    origin: Origin,
    rows: usize,
    /// How many elements of each row lie apart in operands and results, whose rows are not their outermost axis.
    copied: usize,
    /// Whether the rows are the last axis of the first loop's largest state.
    are_innermost: bool,
    operands: Vec<Value>,
    outputs: Vec<Output>,
}

/// A value that the members leave for others.
#[derive(Clone, Copy)]
struct Output {
    value: Value,
    layout: Layout,
}

#[derive(Clone, Copy)]
enum Layout {
    Rows {
        axis: usize,
    },
    ReversedRows {
        axis: usize,
    },
    /// It is the same for all rows. Each gives it under a new first axis.
    Uniform,
}

pub fn run(function: &Computation, options: &Options) -> Result<Computation> {
    if !any_node(function, |_, node| matches!(node.op, Op::While { .. })) {
        return Ok(function.clone());
    }
    let batched = Batcher::new(options).function(function, false)?;
    if batched == *function { Ok(batched) } else { dead_code::run(&batched) }
}

struct Batcher<'o> {
    options: &'o Options,
    axes: RowAxes,
    estimates: Estimates,
    is_in_batch: bool,
    done: FxHashMap<(Computation, bool), Computation>,
}

impl<'o> Batcher<'o> {
    fn new(options: &'o Options) -> Self {
        let (axes, estimates, done) = Default::default();
        Self { options, axes, estimates, is_in_batch: false, done }
    }

    /// Outer loops go first, since a band then stays in one thread for longest.
    fn function(&mut self, old: &Computation, is_in_loop: bool) -> Result<Computation> {
        if let Some(new) = self.done.get(&(old.clone(), is_in_loop)) {
            return Ok(new.clone());
        }
        let mut current = self.batched(old, is_in_loop)?;
        // A loop that is split and then no batch after all would only have more to do.
        if let Some(split) = self.split(old)?
            && let split = self.batched(&split, is_in_loop)?
            && self.cycles_in_loops(&split) < self.cycles_in_loops(&current)
        {
            current = split;
        }
        let is_open = |op: &Op| op.is_control_flow() && !matches!(op, Op::Batch(_));
        if current.nodes().iter().any(|node| is_open(&node.op)) {
            current = rewritten(&current, |builder, _, op, operands| {
                let is_in_loop = is_in_loop || matches!(op, Op::While { .. });
                let nested = |nested: &Computation| {
                    if is_open(op) { self.function(nested, is_in_loop) } else { Ok(nested.clone()) }
                };
                builder.apply_many(op.map_computations(nested)?, operands)
            })?;
        }
        Ok(self.done.entry((old.clone(), is_in_loop)).or_insert(current).clone())
    }

    /// With batches in place of its own loops, where they gain.
    fn batched(&mut self, function: &Computation, is_in_loop: bool) -> Result<Computation> {
        let (mut current, mut position) = (function.clone(), 0);
        while position < current.nodes().len() {
            match self.batch_from(&current, position, is_in_loop)? {
                Some((rowwise, batch)) => current = replaced(&current, &rowwise, batch)?,
                None => position += 1,
            }
        }
        Ok(current)
    }

    fn cycles_in_loops(&mut self, function: &Function) -> f64 {
        let loops = function.nodes().iter().filter(|node| matches!(node.op, Op::While { .. }));
        loops.map(|node| self.estimates.of_node(function, node)).sum()
    }

    /// `None` if no loop can be split.
    fn split(&mut self, function: &Computation) -> Result<Option<Computation>> {
        let mut fissions = FxHashMap::default();
        for (position, node) in function.nodes().iter().enumerate() {
            fissions.extend(
                Fission::of(function, node, &mut self.axes, self.options)?.map(|fission| (position, fission)),
            );
        }
        if fissions.is_empty() {
            return Ok(None);
        }
        let split = rewritten(function, |builder, position, op, operands| match fissions.get(&position) {
            Some(fission) => fission.apply(builder, op, operands),
            None => builder.apply_many(op.clone(), operands),
        })?;
        simplify::run(&split, self.options).map(Some)
    }

    /// The batch that starts with the node at `position`, if that is a loop which gains by it.
    fn batch_from(
        &mut self,
        function: &Computation,
        position: usize,
        is_in_loop: bool,
    ) -> Result<Option<(Rowwise, Batch)>> {
        let node = &function.nodes()[position];
        if !matches!(node.op, Op::While { .. })
            || !is_in_loop && self.estimates.of_node(function, node) < self.options.machine.chunk_cycles()
            || self.axes.needs_the_host(&node.op)
        {
            return Ok(None);
        }
        if let Some(rowwise) = trips::independent(function, position)?
            && let Some(found) = self.best_batch(function, rowwise)?
        {
            return Ok(Some(found));
        }
        region::around(function, position, 1, &mut self.axes, self.options)?
            .map_or(Ok(None), |rowwise| self.best_batch(function, rowwise))
    }

    fn best_batch(
        &mut self,
        function: &Computation,
        mut rowwise: Rowwise,
    ) -> Result<Option<(Rowwise, Batch)>> {
        // Control flow may pass empty tensors on, but no core op can cut them or give them lanes.
        let has_empty = |function: &Function| function.values().any(|value| function.ty(value).bytes() == 0);
        if has_empty(&rowwise.body)
            || any_node(&rowwise.body, |_, node| {
                node.op.computations().into_iter().any(|nested| has_empty(nested))
            })
        {
            return Ok(None);
        }
        let (machine, rows) = (self.options.machine, rowwise.rows);
        let heights = shape::heights(&rowwise, machine, &mut self.estimates);
        let axes = Dims::from_iter(rowwise.outputs.iter().map(|output| match output.layout {
            Layout::Rows { axis } | Layout::ReversedRows { axis } => axis,
            Layout::Uniform => 0,
        }));
        if let Some(height) = heights.in_lanes
            && let row = simplify::run(&rowwise.body, self.options)?
            && let Some(band) = Lanes::new(height, rows, commonest_bytes(&rowwise.body), machine.has_fma).band(&row, &axes)?
            && let band = self.tidied(&band)?
            // A masked loop goes through all of its state, which may be far more than one trip used to.
            && Survey::of(&band, rowwise.origin, height, &mut self.estimates).largest <= shape::most_bytes(machine)
        {
            return Ok(Some((rowwise, Batch { body: band, rows, height, axes, has_lanes: true })));
        }
        // A band in place gains only a thread, which the rows of a band have already.
        let Some(height) = heights.in_place.filter(|_| !self.is_in_batch) else { return Ok(None) };
        if height > 1 {
            let taller = region::around(function, rowwise.members[0], height, &mut self.axes, self.options)?;
            rowwise = taller.expect("the region does not depend on the height");
        }
        let mut inside = Batcher { is_in_batch: true, ..Batcher::new(self.options) };
        let body = inside.function(&self.tidied(&rowwise.body)?, true)?;
        Ok(Some((rowwise, Batch { body, rows, height, axes, has_lanes: false })))
    }

    fn tidied(&self, function: &Computation) -> Result<Computation> {
        let simplified = simplify::run(function, self.options)?;
        let hoisted = hoist::run(&simplified, self.options)?;
        if hoisted == simplified { Ok(simplified) } else { simplify::run(&hoisted, self.options) }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// The rows of a loop that worked on all of them at once.
    Rows,
    /// The trips of a loop that did one at a time.
    Trips,
}

/// A copy of `function`, in which `replace` builds each node from its position, its op and its operands.
fn rewritten(
    function: &Function,
    mut replace: impl for<'b> FnMut(&'b Builder, usize, &Op, &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>>,
) -> Result<Computation> {
    let mut positions = 0..;
    Builder::try_function(function.name(), &function.types(function.parameters()), |builder, parameters| {
        function.replay(parameters.iter().copied(), |node, operands| {
            builder.set_location(node.location.clone());
            replace(builder, positions.next().expect("it never ends"), &node.op, operands)
        })
    })
}

/// `function`, with `batch` in place of the members.
fn replaced(function: &Function, rowwise: &Rowwise, batch: Batch) -> Result<Computation> {
    Builder::try_function(function.name(), &function.types(function.parameters()), |builder, parameters| {
        let mut copies =
            FxHashMap::from_iter(function.parameters().iter().copied().zip(parameters.iter().copied()));
        let is_early = |position: &usize| {
            rowwise.members.binary_search(position).or(rowwise.waiting.binary_search(position)).is_err()
        };
        for position in (0..function.nodes().len()).filter(is_early) {
            copy(builder, function, position, &mut copies)?;
        }
        builder.set_location(function.nodes()[rowwise.members[0]].location.clone());
        let operands = Vec::from_iter(rowwise.operands.iter().map(|operand| copies[operand]));
        for (output, rows) in
            rowwise.outputs.iter().zip(builder.apply_many(Op::Batch(Box::new(batch)), &operands)?)
        {
            let value = match output.layout {
                Layout::Rows { .. } => rows,
                Layout::ReversedRows { axis } => rows.reverse(&[axis]),
                Layout::Uniform => rows.at(0, rowwise.rows - 1),
            };
            copies.insert(output.value, value);
        }
        rowwise.waiting.iter().try_for_each(|&position| copy(builder, function, position, &mut copies))?;
        Ok(function.results().iter().map(|result| copies[result]).collect())
    })
}

fn copy<'b>(
    builder: &'b Builder,
    function: &Function,
    position: usize,
    copies: &mut FxHashMap<Value, Tensor<'b>>,
) -> Result<()> {
    let node = &function.nodes()[position];
    builder.set_location(node.location.clone());
    let operands = Vec::from_iter(node.operands.iter().map(|operand| copies[operand]));
    copies.extend(node.results.iter().copied().zip(builder.apply_many(node.op.clone(), &operands)?));
    Ok(())
}

/// A function of one row, as it is built. What it needs from outside becomes its parameters.
struct RowBuilder<'f> {
    outside: &'f Function,
    builder: Builder,
    operands: std::cell::RefCell<Vec<(Value, Value)>>,
}

impl<'f> RowBuilder<'f> {
    fn new(outside: &'f Function) -> Self {
        let builder = Builder::new("row");
        builder.parameter(wootz_ir::TensorType::scalar(ElementType::I64));
        Self { outside, builder, operands: Default::default() }
    }

    fn row(&self) -> Tensor<'_> {
        let row = self.builder.so_far().parameters()[0];
        self.builder.tensor(row)
    }

    /// A value from outside. What costs nothing to make again is made here, where loops can see what it is.
    fn whole(&self, value: Value) -> Tensor<'_> {
        if let Some(node) = self.outside.producer(value)
            && (node.op.is_view() || matches!(node.op, Op::Constant(_) | Op::Iota { .. }))
        {
            let operands = Vec::from_iter(node.operands.iter().map(|&operand| self.whole(operand)));
            return self.builder.apply(node.op.clone(), &operands);
        }
        let mut operands = self.operands.borrow_mut();
        let known = operands.iter().find(|&&(outer, _)| outer == value).map(|&(_, inner)| inner);
        self.builder.tensor(known.unwrap_or_else(|| {
            let inner = self.builder.parameter(self.outside.ty(value).clone()).value();
            operands.push((value, inner));
            inner
        }))
    }

    /// The function, with the row's number last, and its other operands.
    fn finish(self, results: &[Value]) -> Result<(Computation, Vec<Value>)> {
        self.builder.status()?;
        let function = self.builder.finish(results)?;
        let mut types = function.types(function.parameters());
        types.rotate_left(1);
        let reordered = Builder::try_function("row", &types, |builder, parameters| {
            let mut arguments = parameters.to_vec();
            arguments.rotate_right(1);
            builder.expand(&function, &arguments)
        })?;
        Ok((reordered, self.operands.into_inner().into_iter().map(|(outer, _)| outer).collect()))
    }
}
