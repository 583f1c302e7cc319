//! Decides for each value whether it lives in registers, lives in memory, or is computed where it is read.

use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashMap};
use wootz_ir::{Definition, Function, Node, Op, PadAxis, Value};
use wootz_vir::Cycles;

use super::expense::{Expenses, copies, rereads};
use super::{Lowered, Lowering, Placement, changes_width, keeps_index, overwritten};
use crate::steps::Boundary;

/// Formulas are built by recursion, so a longer run of them is cut.
const MOST_DEPTH: usize = 96;
/// How often reductions that are written out may repeat the code of their operands.
const MOST_COPIES: usize = 32;
/// A dearer formula is quicker in a vector loop of its own than inside a scalar one.
const MOST_SCALAR_CYCLES: Cycles = 3.0;

/// How a value's users read it.
#[derive(Clone, Copy, Default)]
struct Demand {
    /// Names the kernel that reads it, and the index map by which it does. `None` if nothing does.
    access: Option<u64>,
    has_many_accesses: bool,
    /// Whether an access reads elements more than once.
    is_repeated: bool,
    /// Whether an access is by a loop that cannot be vectorised.
    is_scalar: bool,
    copies: usize,
    depth: usize,
    /// The position of the last node whose kernel reads it.
    latest: usize,
}

impl Demand {
    fn new(reader: impl Hash, latest: usize) -> Self {
        Self { access: Some(FxBuildHasher.hash_one(reader)), copies: 1, latest, ..Self::default() }
    }

    fn of_kernel(node: usize) -> Self {
        Self::new(node, node)
    }

    /// The demand on an operand that a node reads by an index map of its own.
    fn through(self, node: usize, operand: usize) -> Self {
        Self { access: Some(FxBuildHasher.hash_one((self.access, node, operand))), ..self }
    }

    fn join(&mut self, other: Demand) {
        let differs = self.access.is_some_and(|access| Some(access) != other.access);
        *self = Self {
            access: other.access,
            has_many_accesses: self.has_many_accesses || other.has_many_accesses || differs,
            is_repeated: self.is_repeated || other.is_repeated,
            is_scalar: self.is_scalar || other.is_scalar,
            copies: self.copies.max(other.copies),
            depth: self.depth.max(other.depth),
            latest: self.latest.max(other.latest),
        };
    }
}

impl Lowered<'_> {
    pub(super) fn place(&mut self, expenses: &Expenses, boundary: &Boundary) {
        let function = self.function;
        for parameter in boundary.register_parameters(function.parameters()) {
            self.homes[parameter.index()].placement = Placement::Registers;
        }
        let mut demands = vec![Demand::default(); function.value_count()];
        for (&result, &is_in_registers) in function.results().iter().zip(&boundary.results) {
            self.homes[result.index()].is_stored |= !is_in_registers;
            demands[result.index()].join(Demand::new(result, usize::MAX));
        }
        let updaters = self.updaters();
        for (position, node) in function.nodes().iter().enumerate().rev() {
            let mut passed_on =
                if node.results.is_empty() { Demand::of_kernel(position) } else { Demand::default() };
            for (index, &result) in node.results.iter().enumerate() {
                let demand = demands[result.index()];
                let is_needed = self.is_stored(result)
                    || demand.depth > MOST_DEPTH
                    || self.must_precede_update(node, demand, &updaters);
                let mut placement = self.best_place(position, result, is_needed, demand, expenses);
                if let Some(outer) = self.enclosing(node, placement) {
                    (self.lowerings[position], placement) =
                        (Lowering::InnerParts { outer }, Placement::Memory);
                }
                self.homes[result.index()].placement = placement;
                match (&self.lowerings[position], &node.op, placement) {
                    (Lowering::Alias, ..) if is_needed || changes_width(function, node) => {
                        self.homes[node.operands[index].index()].is_stored = true;
                    }
                    (Lowering::InnerParts { .. }, ..) => {}
                    (_, Op::Concatenate { .. }, Placement::Memory) => {
                        self.lowerings[position] = Lowering::Parts
                    }
                    (_, Op::Pad(axes), Placement::Memory) if self.borders_a_product(node, axes) => {
                        self.lowerings[position] = Lowering::Parts
                    }
                    _ => {}
                }
                match placement {
                    Placement::Inline if demand.access.is_none() => {}
                    Placement::Inline => passed_on.join(Demand { depth: demand.depth + 1, ..demand }),
                    _ => passed_on.join(Demand::of_kernel(position)),
                }
            }
            self.demand_operands(position, passed_on, &mut demands);
        }
    }

    /// The concatenation into which `node` should write its parts, if it is one too. That spares a copy, or if it is
    /// large, a choice for each element.
    fn enclosing(&self, node: &Node, placement: Placement) -> Option<usize> {
        let outer = self.uses.only_concatenation(self.function, node.results[0])?;
        let is_large = self.function.ty(node.results[0]).bytes() > self.setting.machine.cached_bytes();
        (matches!(node.op, Op::Concatenate { .. })
            && matches!(self.lowering(outer), Lowering::Parts | Lowering::InnerParts { .. })
            && (placement == Placement::Memory || placement == Placement::Inline && is_large))
            .then_some(outer)
    }

    fn best_place(
        &self,
        node: usize,
        value: Value,
        is_needed: bool,
        demand: Demand,
        expenses: &Expenses,
    ) -> Placement {
        let (lowering, node, ty) = (self.lowering(node), self.node(node), self.function.ty(value));
        let is_small = self.setting.is_small(ty);
        let is_inlined = match lowering {
            _ if ty.bytes() == 0 => false,
            Lowering::Alias if changes_width(self.function, node) => return Placement::Memory,
            Lowering::Alias => true,
            Lowering::View => !is_needed,
            Lowering::Formula(_) if is_needed => false,
            Lowering::Formula(_) => {
                self.setting.fast_math && self.uses.is_product_in_a_sum(self.function, node)
                    || !is_small && self.pays_to_inline(value, demand, expenses)
            }
            Lowering::Straight => false,
            _ if self.setting.returns_in_registers(&node.op, ty) => return Placement::Registers,
            _ => return Placement::Memory,
        };
        match (is_inlined, is_small) {
            (true, _) => Placement::Inline,
            (false, true) => Placement::Registers,
            (false, false) => Placement::Memory,
        }
    }

    fn pays_to_inline(&self, value: Value, demand: Demand, expenses: &Expenses) -> bool {
        let is_slowed = demand.is_scalar && expenses.cycles(value) > MOST_SCALAR_CYCLES;
        // Users' expenses leave out a shared operand that is dear, so they cannot be trusted to copy it.
        let is_computed_once = !(demand.has_many_accesses || self.uses.is_shared(value) && demand.copies > 1);
        !(demand.is_repeated || demand.copies > MOST_COPIES || is_slowed)
            && (is_computed_once || expenses.is_cheap(self, value))
    }

    /// Tells a node's operands how it reads them: as whole buffers, or element by element.
    fn demand_operands(&mut self, position: usize, on_node: Demand, demands: &mut [Demand]) {
        let (function, node) = (self.function, self.node(position));
        for (index, &operand) in node.operands.iter().enumerate() {
            if let Lowering::Routine(call) = &self.lowerings[position]
                && let Some(computed) = call.computed(index)
            {
                // Whatever makes the narrow values is not to be repeated with the windows.
                for &source in
                    computed.sources.iter().filter(|&&source| !self.setting.is_small(function.ty(source)))
                {
                    self.homes[source.index()].is_stored = true;
                }
                demands[operand.index()].join(on_node.through(position, index));
                continue;
            }
            let buffer = match self.lowering(position) {
                Lowering::Control { stacked } if stacked.contains(&index) => continue,
                Lowering::Control { .. } if self.setting.passes_in_registers(function, node, index) => None,
                Lowering::Control { .. } | Lowering::Host => Some(operand),
                Lowering::Routine(call) => Some(call.operands[index].base),
                Lowering::Update { .. } | Lowering::Scatter if index < node.results.len() => Some(operand),
                Lowering::Update { is_staged: true } if index == 1 => Some(operand),
                _ => None,
            };
            if let Some(buffer) = buffer {
                self.homes[buffer.index()].is_stored = true;
            } else if on_node.access.is_some() {
                let mut demand =
                    if keeps_index(function, node) { on_node } else { on_node.through(position, index) };
                demand.is_repeated |= rereads(function, node, operand);
                demand.is_scalar |= is_sequential(function, node);
                if let Lowering::Formula(_) = self.lowering(position) {
                    demand.copies = demand.copies.saturating_mul(copies(function, node));
                }
                demands[operand.index()].join(demand);
            }
        }
    }

    /// Whether a pad adds only whole rows, around what could be the epilogue of a product.
    fn borders_a_product(&self, pad: &Node, axes: &[PadAxis]) -> bool {
        let (function, ty) = (self.function, self.function.ty(pad.operands[0]));
        let rows = (0..axes.len()).rev().take_while(|&axis| axes[axis] == PadAxis::default());
        let row_bytes = rows.map(|axis| ty.dims[axis]).product::<usize>() * ty.element.bytes();
        if axes.iter().any(|axis| axis.low < 0 || axis.high < 0 || axis.interior > 0)
            || row_bytes < self.setting.machine.line_bytes
            || self.setting.is_small(ty)
        {
            return false;
        }
        let mut pending = vec![pad.operands[0]];
        for _ in 0..MOST_DEPTH {
            let Some(value) = pending.pop() else { break };
            let Definition::Result { node, .. } = function.definition(value) else { continue };
            match self.lowering(node) {
                Lowering::Routine(call) if call.product.is_some() => return true,
                _ if keeps_index(function, self.node(node)) => pending.extend(&self.node(node).operands),
                _ => {}
            }
        }
        false
    }

    /// For each value, the last node that would like to overwrite it.
    fn updaters(&self) -> FxHashMap<Value, usize> {
        let in_place =
            (0..self.lowerings.len()).filter(|&node| !matches!(self.lowering(node), Lowering::Formula(_)));
        in_place
            .flat_map(|node| overwritten(self.node(node)).into_iter().map(move |pair| (pair.old, node)))
            .collect()
    }

    /// Whether a node takes part of a tensor that is to be updated in place. Reading it later, inside
    /// its users, could force a copy of the whole.
    fn must_precede_update(&self, node: &Node, demand: Demand, updaters: &FxHashMap<Value, usize>) -> bool {
        let (Op::Slice(_) | Op::DynamicSlice { .. } | Op::Gather { .. }) = node.op else { return false };
        let tensor = node.operands[0];
        let updater = updaters.get(&tensor).or(updaters.get(&self.owner(tensor)));
        let Some(&position) = updater.filter(|&&position| position <= demand.latest) else { return false };
        // `x[i] = f(x[i])` is safe as it is.
        let (function, updater) = (self.function, self.node(position));
        let writes_back = updater.op == Op::DynamicUpdateSlice
            && updater.operands[0] == tensor
            && updater.operands[2..] == node.operands[1..]
            && function.ty(updater.operands[1]).dims == function.ty(node.results[0]).dims;
        let by_the_update = Demand::of_kernel(position).through(position, 1);
        !(writes_back && !demand.has_many_accesses && demand.access == by_the_update.access)
    }
}

/// Whether a node goes through its operands one element at a time.
fn is_sequential(function: &Function, node: &Node) -> bool {
    let dims = |operand: usize| &function.ty(node.operands[operand]).dims;
    match &node.op {
        Op::Scatter { axes, .. } => axes.window.iter().all(|&axis| dims(node.operands.len() - 1)[axis] == 1),
        Op::Scan { axis, .. } => dims(0)[axis + 1..].iter().all(|&dim| dim == 1),
        _ => false,
    }
}
