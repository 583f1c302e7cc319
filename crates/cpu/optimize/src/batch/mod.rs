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
//! the threads and the cache; `shape` says which. The other modules each make rows of work that has none as it stands:
//!
//! | Module | What it takes on |
//! | --- | --- |
//! | `fission` | a loop that a sum over its rows holds back |
//! | `votes` | a loop whose rows agree to be independent |
//! | `serial` | a loop whose trips wait for each other, but not in all that they do |
//! | `squares` | a product that is too large to keep, and all that follows from it |
//! | `buckets` | a scatter of rows |

mod buckets;
mod copier;
mod cut;
mod edit;
mod fission;
mod lanes;
mod lanes_control;
mod lanes_dot;
mod region;
mod serial;
mod shape;
mod squares;
mod trips;
mod votes;

use rustc_hash::FxHashMap;
use wootz_ir::analysis::{Estimates, RowAxes, commonest_bytes};
use wootz_ir::{Batch, Computation, Dims, Function, Node, Op, Result};

use self::edit::{Region, rewritten, with_functions};
use self::lanes::Lanes;
use self::shape::Survey;
use crate::search::any_node;
use crate::{Options, dead_code, hoist, simplify, unroll};

/// Nodes of a function that can run one row at a time.
struct Rowwise {
    region: Region,
    /// Of each of its results.
    layouts: Vec<Layout>,
    /// Takes the operands whole, and then the number of a row. Each result has that row, or a band from there on.
    body: Computation,
    origin: Origin,
    rows: usize,
    /// How many elements of each row lie apart in operands and results, whose rows are not their outermost axis.
    copied: usize,
    /// Whether the rows are the last axis of the first loop's largest state.
    are_innermost: bool,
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

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    /// The rows of a loop that worked on all of them at once.
    Rows,
    /// The trips of a loop that did one at a time.
    Trips,
}

impl Rowwise {
    /// `function`, with `batch` in place of the region.
    fn replaced(&self, function: &Function, batch: Batch) -> Result<Computation> {
        self.region.replaced(function, |builder, operands| {
            let results = builder.apply_many(Op::Batch(Box::new(batch)), operands)?;
            let laid_out = results.into_iter().zip(&self.layouts).map(|(rows, layout)| match *layout {
                Layout::Rows { .. } => rows,
                Layout::ReversedRows { axis } => rows.reverse(&[axis]),
                Layout::Uniform => rows.at(0, self.rows - 1),
            });
            Ok(laid_out.collect())
        })
    }
}

pub fn run(function: &Computation, options: &Options) -> Result<Computation> {
    let (mut batcher, mut current) = (Batcher::new(options), function.clone());
    if any_node(function, |_, node| matches!(node.op, Op::While { .. })) {
        current = batcher.function(&current, false)?;
    }
    if any_node(&current, |function, node| {
        squares::inflation(function, node, false, options.machine).is_some()
    }) {
        current = batcher.without_squares(&current, false)?;
    }
    if any_node(&current, |function, node| buckets::bands(function, node, options.machine).is_some()) {
        current = batcher.with_buckets(&current)?;
    }
    if current == *function { Ok(current) } else { dead_code::run(&current) }
}

/// Whether an op runs functions that may still be changed.
fn is_open(op: &Op) -> bool {
    op.is_control_flow() && !matches!(op, Op::Batch(_))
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
        if let split = rewritten(old, |node| self.split(old, node))?
            && split != *old
            && let split = self.batched(&simplify::run(&split, self.options)?, is_in_loop)?
            && self.cycles_in_loops(&split) < self.cycles_in_loops(&current)
        {
            current = split;
        }
        let new = rewritten(&current, |node| self.within(&current, node, is_in_loop))?;
        Ok(self.done.entry((old.clone(), is_in_loop)).or_insert(new).clone())
    }

    /// What to put in place of a node that is no batch as a whole.
    fn within(&mut self, function: &Function, node: &Node, is_in_loop: bool) -> Result<Option<Computation>> {
        let is_loop = matches!(node.op, Op::While { .. });
        if is_loop && let Some(found) = self.by_agreement(function, node, is_in_loop)? {
            return Ok(Some(found));
        }
        let inside = |nested: &Computation| self.function(nested, is_in_loop || is_loop);
        match is_open(&node.op).then(|| with_functions(function, node, inside)).transpose()?.flatten() {
            None if is_loop => self.serial(function, node),
            changed => Ok(changed),
        }
    }

    /// With batches in place of its own loops, where they gain.
    fn batched(&mut self, function: &Computation, is_in_loop: bool) -> Result<Computation> {
        let (mut current, mut position) = (function.clone(), 0);
        while position < current.nodes().len() {
            match self.batch_from(&current, position, is_in_loop)? {
                Some((rowwise, batch)) => current = rowwise.replaced(&current, batch)?,
                None => position += 1,
            }
        }
        Ok(current)
    }

    fn cycles_in_loops(&mut self, function: &Function) -> f64 {
        let loops = function.nodes().iter().filter(|node| matches!(node.op, Op::While { .. }));
        loops.map(|node| self.estimates.of_node(function, node)).sum()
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
        if has_empty_tensors(&rowwise.body) {
            return Ok(None);
        }
        let (machine, rows) = (self.options.machine, rowwise.rows);
        let heights = shape::heights(&rowwise, machine, &mut self.estimates);
        let axes = Dims::from_iter(rowwise.layouts.iter().map(|layout| match *layout {
            Layout::Rows { axis } | Layout::ReversedRows { axis } => axis,
            Layout::Uniform => 0,
        }));
        if let Some(height) = heights.in_lanes
            && let Some(batch) = self.in_lanes(&rowwise.body, rowwise.origin, rows, height, &axes)?
        {
            return Ok(Some((rowwise, batch)));
        }
        // A band in place gains only a thread, which the rows of a band have already.
        let Some(height) = heights.in_place.filter(|_| !self.is_in_batch) else { return Ok(None) };
        if height > 1 {
            let taller =
                region::around(function, rowwise.region.members[0], height, &mut self.axes, self.options)?;
            rowwise = taller.expect("the region does not depend on the height");
        }
        let mut inside = Batcher { is_in_batch: true, ..Batcher::new(self.options) };
        let body = inside.function(&self.tidied(&rowwise.body)?, true)?;
        Ok(Some((rowwise, Batch { body, rows, height, axes, has_lanes: false })))
    }

    /// The batch of a function of one row, unless that cannot be done in lanes.
    fn in_lanes(
        &mut self,
        row: &Computation,
        origin: Origin,
        rows: usize,
        height: usize,
        axes: &[usize],
    ) -> Result<Option<Batch>> {
        let (machine, element_bytes) = (self.options.machine, commonest_bytes(row));
        let mut row = simplify::run(row, self.options)?;
        // What was large is now small, so more short loops can be written out.
        if let unrolled = unroll::run(&row)?
            && unrolled != row
        {
            row = simplify::run(&unrolled, self.options)?;
        }
        let Some(band) = Lanes::new(height, rows, element_bytes, machine.has_fma).band(&row, axes)? else {
            return Ok(None);
        };
        let body = self.tidied(&band)?;
        // A masked loop goes through all of its state, which may be far more than one trip used to.
        let fits =
            Survey::of(&body, origin, height, &mut self.estimates).largest <= shape::most_bytes(machine);
        Ok(fits.then(|| Batch { body, rows, height, axes: axes.into(), has_lanes: true }))
    }

    /// The same for work that is known to gain by it.
    fn trips_in_lanes(&mut self, row: &Computation, rows: usize, axes: &[usize]) -> Result<Option<Batch>> {
        let lanes = shape::lanes(row, self.options.machine);
        let height = Survey::of(row, Origin::Trips, lanes, &mut self.estimates).height(rows, lanes);
        if rows < height || has_empty_tensors(row) {
            return Ok(None);
        }
        self.in_lanes(row, Origin::Trips, rows, height, axes)
    }

    fn tidied(&self, function: &Computation) -> Result<Computation> {
        let simplified = simplify::run(function, self.options)?;
        let hoisted = hoist::run(&simplified, self.options)?;
        if hoisted == simplified { Ok(simplified) } else { simplify::run(&hoisted, self.options) }
    }
}

/// Control flow may pass them on, but no core op can cut them or give them lanes.
fn has_empty_tensors(function: &Computation) -> bool {
    let has_any = |function: &Function| function.values().any(|value| function.ty(value).bytes() == 0);
    has_any(function)
        || any_node(function, |_, node| node.op.computations().into_iter().any(|nested| has_any(nested)))
}
