//! Moves what is the same on every trip out of loops, inner loops first.
//!
//! Views stay, since they cost nothing once fused, and so does a value that would take much more memory
//! than what it is made from. A contraction's unchanging operand is laid out for it, once, before the loop.

use rustc_hash::FxHashMap;
use wootz_ir::analysis::Loop;
use wootz_ir::{Builder, Computation, Function, Node, Op, Result, Tensor, Value, Values};

use crate::Options;
use crate::copy::{Copies, declare};
use crate::rebuild::rebuild_if;
use crate::weights::{Layout, is_constant};

/// Fewer trips do not repay a transposed copy.
const MANY_TRIPS: u64 = 4;

pub fn run(function: &Computation, options: &Options) -> Result<Computation> {
    let has_work = |op: &Op| matches!(op, Op::While { .. });
    rebuild_if(function, has_work, |outer, op, operands| {
        let Op::While { condition, body } = op else { return Ok(None) };
        let values = operands.iter().map(|operand| operand.value());
        let trips = Loop::of(&outer.so_far(), op, values).and_then(|known| known.trip_count());
        let regions =
            [condition, body].map(|region| Region::new(region, body.results().len(), trips, options));
        if regions.iter().all(|region| region.hoisted.is_empty()) {
            return Ok(None);
        }
        let mut operands = operands.to_vec();
        let mut firsts = [0; 2];
        for (region, first) in regions.iter().zip(&mut firsts) {
            *first = operands.len();
            operands.extend(region.compute_before(outer, &operands)?);
        }
        let condition = regions[0].with_captures(&operands, firsts[0])?;
        let body = regions[1].with_captures(&operands, firsts[1])?;
        outer.apply_many(Op::While { condition, body }, &operands).map(Some)
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Varying,
    /// The same on every trip, and worth keeping in memory.
    Stored,
    /// The same on every trip, and better made where it is used, from this many stored bytes.
    Remade(usize),
}

/// A value to compute before the loop, and how to store it.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Hoisted {
    value: Value,
    layout: Layout,
}

/// A loop's condition or body.
struct Region<'f> {
    function: &'f Function,
    options: &'f Options,
    classes: Vec<Class>,
    hoisted: Vec<Hoisted>,
    positions: FxHashMap<Hoisted, usize>,
    /// Which of `hoisted` stands for an operand, by the positions of the node and of the operand. The
    /// function's results count as the operands of one more node.
    replaced: FxHashMap<(usize, usize), usize>,
}

impl<'f> Region<'f> {
    fn new(function: &'f Function, states: usize, trips: Option<u64>, options: &'f Options) -> Self {
        let classes = vec![Class::Varying; function.value_count()];
        let mut region = Self {
            function,
            options,
            classes,
            hoisted: Vec::new(),
            positions: FxHashMap::default(),
            replaced: FxHashMap::default(),
        };
        function.parameters()[states..]
            .iter()
            .for_each(|capture| region.classes[capture.index()] = Class::Stored);
        for node in function.nodes() {
            let class = region.classify(node, trips);
            node.results.iter().for_each(|result| region.classes[result.index()] = class);
        }

        // Walk back from what varies, as far as the first stored values.
        let mut needed = vec![false; function.value_count()];
        for (index, &value) in function.results().iter().enumerate() {
            if region.classes[value.index()] == Class::Stored && function.producer(value).is_some() {
                let layout = Layout::plain(function.ty(value));
                region.replace((function.nodes().len(), index), Hoisted { value, layout });
            } else {
                needed[value.index()] = true;
            }
        }
        for (position, node) in function.nodes().iter().enumerate().rev() {
            let is_needed = |result: &Value| needed[result.index()];
            if !node.op.has_effects() && !node.results.iter().any(is_needed) {
                continue;
            }
            for (index, &value) in node.operands.iter().enumerate() {
                match region.layout(node, index, trips) {
                    Some(layout) => region.replace((position, index), Hoisted { value, layout }),
                    None => needed[value.index()] = true,
                }
            }
        }
        region
    }

    fn replace(&mut self, place: (usize, usize), hoisted: Hoisted) {
        let position = self.positions.entry(hoisted).or_insert_with_key(|hoisted| {
            self.hoisted.push(hoisted.clone());
            self.hoisted.len() - 1
        });
        self.replaced.insert(place, *position);
    }

    fn classify(&self, node: &Node, trips: Option<u64>) -> Class {
        let stored_bytes = |&value: &Value| match self.classes[value.index()] {
            Class::Varying => None,
            Class::Stored => Some(self.function.ty(value).bytes()),
            Class::Remade(bytes) => Some(bytes),
        };
        let read =
            node.operands.iter().try_fold(0, |sum: usize, x| Some(sum.saturating_add(stored_bytes(x)?)));
        let Some(read) = read.filter(|_| !node.op.has_effects()) else { return Class::Varying };
        let written = node
            .results
            .iter()
            .map(|&result| self.function.ty(result).bytes())
            .fold(0, usize::saturating_add);
        // So small a value may be stored, however little it is made from.
        let small_bytes = self.options.machine.first_cache_bytes / 8;
        match &node.op {
            Op::Barrier | Op::CustomCall(_) | Op::AfterAll => Class::Varying,
            // These may never end, so they must not run unless the body would.
            op if op.is_control_flow() && trips.is_none_or(|trips| trips == 0) => Class::Varying,
            Op::Constant(_) => Class::Remade(written),
            op if op.is_view() || matches!(op, Op::Iota { .. }) => Class::Remade(read.min(written)),
            _ if written > read.max(small_bytes) => Class::Remade(read),
            _ => Class::Stored,
        }
    }

    /// If an operand of `node` should come from before the loop, how to store it.
    fn layout(&self, node: &Node, index: usize, trips: Option<u64>) -> Option<Layout> {
        let value = node.operands[index];
        let (ty, producer) = (self.function.ty(value), self.function.producer(value));
        let is_stored = match self.classes[value.index()] {
            Class::Varying => return None,
            Class::Stored => producer.is_some(),
            // An inner loop needs its operands in memory in any case.
            Class::Remade(_) => {
                node.op.is_control_flow() && producer.is_some_and(|p| matches!(p.op, Op::Transpose { .. }))
            }
        };
        let inflates = matches!(self.classes[value.index()], Class::Remade(bytes) if bytes < ty.bytes());
        // A smaller operand stays in the nearest cache, where its layout hardly matters.
        let is_large = ty.count() * size_of::<f32>() >= self.options.machine.first_cache_bytes / 16;
        let pays = !inflates && is_large && trips.is_none_or(|trips| trips >= MANY_TRIPS);
        if let Some(strips) =
            Layout::of_weights(self.function, node, index, self.options.machine).filter(|_| pays)
        {
            // A constant is packed sooner still, as it is compiled.
            return (!is_constant(self.function, value)).then_some(strips);
        }
        let axis =
            self.vector_axis(node, index).filter(|&axis| pays && ty.dims[axis] >= self.options.lanes());
        match axis.filter(|&axis| !self.is_contiguous(value, axis)) {
            Some(axis) => {
                let order = (0..ty.rank()).filter(|&other| other != axis).chain([axis]).collect();
                Some(Layout { order, ..Layout::plain(ty) })
            }
            None => is_stored.then(|| Layout::plain(ty)),
        }
    }

    /// The axis of a contraction's operand that is the last of the result, along which vectors run.
    fn vector_axis(&self, node: &Node, index: usize) -> Option<usize> {
        match &node.op {
            Op::Dot { axes, .. } => {
                let sides =
                    [(&axes.lhs_batch, &axes.lhs_contracted), (&axes.rhs_batch, &axes.rhs_contracted)];
                let last_free = |side: usize| {
                    let (dims, (batch, contracted)) =
                        (&self.function.ty(node.operands[side]).dims, sides[side]);
                    (0..dims.len())
                        .rfind(|axis| dims[*axis] > 1 && !batch.contains(axis) && !contracted.contains(axis))
                };
                last_free(index).filter(|_| index == 1 || last_free(1).is_none())
            }
            Op::Convolution(convolution) => {
                let features_last = convolution.output.feature == convolution.output.spatial.len() + 1;
                (index == 1 && features_last).then_some(convolution.kernel.batch)
            }
            _ => None,
        }
    }

    /// Whether neighbours along an axis of `value` are neighbours in the memory behind it.
    fn is_contiguous(&self, value: Value, axis: usize) -> bool {
        let (value, axis) = match self.function.producer(value) {
            Some(Node { op: Op::Transpose { permutation }, operands, .. }) => {
                (operands[0], permutation[axis])
            }
            _ => (value, axis),
        };
        self.function.ty(value).dims[axis + 1..].iter().all(|&dim| dim == 1)
    }

    /// Computes the hoisted values from the loop's operands. Later passes remove what is left unused.
    fn compute_before<'b>(&self, outer: &'b Builder, operands: &[Tensor<'b>]) -> Result<Vec<Tensor<'b>>> {
        let arguments: Vec<_> = operands.iter().map(|operand| operand.value()).collect();
        let mut copies = Copies::with_arguments(self.function, &arguments);
        let is_invariant =
            |node: &&Node| node.results.first().is_some_and(|r| self.classes[r.index()] != Class::Varying);
        for node in self.function.nodes().iter().filter(is_invariant) {
            copies.copy(outer, node)?;
        }
        let stored = |hoisted: &Hoisted| hoisted.layout.stored(outer.tensor(copies.get(&[hoisted.value])[0]));
        Ok(self.hoisted.iter().map(stored).collect())
    }

    /// The region for a loop with these `operands`, among which its hoisted values start at `first`.
    fn with_captures(&self, operands: &[Tensor], first: usize) -> Result<Computation> {
        let builder = Builder::new(self.function.name());
        let parameters = declare(&builder, &operands.iter().map(|operand| operand.ty()).collect::<Vec<_>>());
        let views = self.hoisted.iter().zip(&parameters[first..]).map(|(hoisted, &capture)| {
            hoisted.layout.viewed(builder.tensor(capture), &self.function.ty(hoisted.value).dims).value()
        });
        let views: Vec<_> = views.collect();
        let mut copies = Copies::with_arguments(self.function, &parameters);
        let operands = |copies: &Copies, position: usize, old: &[Value]| -> Values {
            let replacement = |index| self.replaced.get(&(position, index)).map(|&hoisted| views[hoisted]);
            copies
                .get(old)
                .iter()
                .enumerate()
                .map(|(index, &copy)| replacement(index).unwrap_or(copy))
                .collect()
        };
        let nodes = self.function.nodes();
        for (position, node) in nodes.iter().enumerate() {
            builder.set_location(node.location.clone());
            copies.set(
                &node.results,
                &builder.push(node.op.clone(), &operands(&copies, position, &node.operands))?,
            );
        }
        builder.finish(&operands(&copies, nodes.len(), self.function.results()))
    }
}
