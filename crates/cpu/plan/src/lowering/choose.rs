//! Takes for each node the cheapest lowering that it can have.

use rustc_hash::FxHashSet;
use wootz_ir::analysis::stacked_outputs;
use wootz_ir::{Node, Op, Value};
use wootz_routines::Routine;
use wootz_vir::Cycles;

use super::expense::Expenses;
use super::{Lowered, Lowering, Reducer, Regrouping, RoutineCall, Strided, Terms, changes_width};
use crate::steps::Boundary;

/// A reduction of this few terms is written out, which makes it an element-wise formula.
const FEW_TERMS: usize = 9;
const FEW_COMPOUND_TERMS: usize = 16;
/// How far back from an update its reads of the same tensor are looked for.
const MOST_VISITED: usize = 200;
/// A test of an index, and the select that it decides.
const CHOICE_CYCLES: Cycles = 2.0;
/// What the vectors that hang over the two ends of a tensor cost: masked loads, after mispredicted branches.
const EDGE_CYCLES: Cycles = 128.0;

impl Lowered<'_> {
    pub(super) fn choose(&mut self, boundary: &Boundary) -> Expenses {
        let mut expenses = Expenses::new(self.function);
        for node in self.function.nodes() {
            let updates_shared = boundary.is_shared
                && node.results.iter().any(|result| self.function.results().contains(result));
            let lowering = if updates_shared {
                Lowering::Update { is_staged: false }
            } else {
                self.cheapest(node, &expenses)
            };
            if let Lowering::Alias = lowering {
                for (result, &operand) in node.results.iter().zip(&node.operands) {
                    self.homes[result.index()].owner = self.owner(operand);
                }
            }
            expenses.add(self, node, &lowering);
            self.lowerings.push(lowering);
        }
        expenses
    }

    fn cheapest(&self, node: &Node, expenses: &Expenses) -> Lowering {
        let function = self.function;
        if let Some(terms) = Terms::of(function, node) {
            return self.reduction(node, terms);
        }
        match &node.op {
            Op::Constant(_) | Op::AfterAll => Lowering::Given,
            Op::Transpose { .. } if self.is_written_transposed(node.results[0]) => Lowering::Given,
            Op::Reshape { .. } | Op::Barrier => Lowering::Alias,
            Op::Bitcast(_) if changes_width(function, node) => Lowering::Alias,
            Op::Iota { .. } | Op::Broadcast { .. } | Op::Transpose { .. } | Op::Reverse { .. } => {
                Lowering::View
            }
            Op::Slice(_) | Op::DynamicSlice { .. } => Lowering::View,
            Op::Pad(_) | Op::Gather { .. } => Lowering::Formula(CHOICE_CYCLES),
            Op::Concatenate { .. } | Op::DynamicUpdateSlice if self.are_small(&node.results) => {
                Lowering::Straight
            }
            &Op::Concatenate { axis } => self.concatenation(node, axis, expenses),
            Op::DynamicUpdateSlice => self.update(node, expenses),
            Op::Scatter { .. } => Lowering::Scatter,
            Op::Scan { .. } => Lowering::Scan,
            Op::Check { .. } => Lowering::Check,
            op if op.is_host_call() => Lowering::Host,
            op if op.is_control_flow() => {
                let mut stacked =
                    Vec::from_iter(stacked_outputs(function, node).iter().map(|output| output.slot));
                stacked.retain(|&state| !self.setting.passes_in_registers(function, node, state));
                Lowering::Control { stacked }
            }
            op => match op.cycles(function.ty(node.results[0]).element) {
                Some(cycles) => Lowering::Formula(cycles),
                None => {
                    let routine = Routine::of_op(op, &function.types(&node.operands), self.setting.machine);
                    let unused = Vec::from_iter(
                        (0..node.results.len()).filter(|&at| self.uses.is_unused(node.results[at])),
                    );
                    let whole =
                        |values: &[Value]| values.iter().map(|&x| Strided::whole(function, x)).collect();
                    Lowering::Routine(Box::new(RoutineCall {
                        routine: routine.expect("every other core op has a routine").without(&unused),
                        operands: whole(&node.operands),
                        results: whole(&node.results),
                        product: None,
                    }))
                }
            },
        }
    }

    fn are_small(&self, values: &[Value]) -> bool {
        values.iter().all(|&value| self.setting.is_small(self.function.ty(value)))
    }

    /// Either the parts are copied to their places, or each reader chooses among them.
    fn concatenation(&self, node: &Node, axis: usize, expenses: &Expenses) -> Lowering {
        let (whole, machine) = (self.function.ty(node.results[0]), self.setting.machine);
        if self.uses.is_index_vector(self.function, node.results[0], axis) {
            // Each read is at a known position of the axis, so there is nothing to choose.
            return Lowering::Formula(0.0);
        }
        // A reader computes every part at every position, and the loads that it drops have missed their rows.
        let share = |part: Value| self.function.ty(part).count() as f64 / whole.count() as f64;
        // A copy is a plain stream, so it costs about as little beyond the caches as within them.
        let copy = machine.round_trip_cycles(0);
        let nested = |&part: &Value| match self.function.producer(part).map(|node| &node.op) {
            Some(Op::Concatenate { .. }) => expenses.cycles(part),
            _ => 0.0,
        };
        let choices = node.operands.len() as Cycles + node.operands.iter().map(nested).sum::<Cycles>();
        let dropped_work: Cycles =
            node.operands.iter().map(|&part| (1.0 - share(part)) * expenses.passed_on(part)).sum();
        let dropped_loads =
            2.0 * copy * (1.0 - node.operands.iter().map(|&part| share(part)).fold(0.0, f64::max));
        let edges = EDGE_CYCLES * choices / whole.bytes().div_ceil(machine.vector_bytes) as f64;
        if choices + dropped_work + dropped_loads + edges < copy {
            Lowering::Formula(node.operands.len() as Cycles)
        } else {
            Lowering::Parts
        }
    }

    /// An update that is computed from other slices of its tensor, as a stencil is, cannot be written as it is
    /// computed. Either it is staged, or the whole tensor is made anew.
    fn update(&self, node: &Node, expenses: &Expenses) -> Lowering {
        let (tensor, update) = (node.operands[0], node.operands[1]);
        if !self.reads_several_slices(update, tensor) {
            return Lowering::Update { is_staged: false };
        }
        let [whole, part] = [tensor, update].map(|value| self.function.ty(value));
        let (work, pass) = (expenses.cycles(update), self.setting.machine.round_trip_cycles(whole.bytes()));
        let staged = part.count() as f64 * (work + 2.0 * pass);
        let anew = whole.count() as f64 * (work + CHOICE_CYCLES + pass);
        if anew < staged {
            Lowering::Formula(CHOICE_CYCLES)
        } else {
            Lowering::Update { is_staged: !self.setting.is_small(part) }
        }
    }

    fn reads_several_slices(&self, value: Value, tensor: Value) -> bool {
        let (mut pending, mut seen, mut slices) = (vec![value], FxHashSet::default(), 0);
        while let Some(value) = pending.pop().filter(|_| seen.len() < MOST_VISITED && slices < 2) {
            match self.function.producer(value).filter(|_| seen.insert(value)) {
                Some(node) if matches!(node.op, Op::Slice(_) | Op::DynamicSlice { .. }) => {
                    slices += usize::from(node.operands[0] == tensor);
                }
                Some(node) if node.op.is_elementwise() || matches!(node.op, Op::Reshape { .. }) => {
                    pending.extend(&node.operands)
                }
                _ => {}
            }
        }
        slices >= 2
    }

    fn reduction(&self, node: &Node, terms: Terms) -> Lowering {
        let (function, count) = (self.function, terms.count());
        let (inputs, has_small_results) =
            (&node.operands[..terms.inputs.len()], self.are_small(&node.results));
        if has_small_results
            && (count <= FEW_TERMS || self.are_small(inputs))
            && function.ty(node.results[0]).count() * count
                <= self.setting.most_straight_terms(function.ty(node.results[0]))
        {
            return Lowering::Straight;
        }
        // A sum of products can write straight into its one user, a transpose.
        let written = |&result: &Value| match self.uses.only_transpose(function, result) {
            Some(transpose) if terms.initial.is_empty() => Strided::before_transpose(function, transpose),
            _ => Strided::whole(function, result),
        };
        let results = Vec::from_iter(node.results.iter().map(written));
        // A loop that carries several results, as `argmax` does, spends much on choosing among masks.
        let few = if node.results.len() > 1 { FEW_COMPOUND_TERMS } else { FEW_TERMS };
        match self.product(&terms, &results[0]) {
            Some(call) => Lowering::Routine(Box::new(call)),
            None if count <= few && !has_small_results => {
                Lowering::Formula((count * node.results.len()) as Cycles)
            }
            None => {
                let regrouping = Regrouping::of(function, node, &terms);
                Lowering::Reduction(Box::new(Reducer { terms, results, regrouping }))
            }
        }
    }
}
