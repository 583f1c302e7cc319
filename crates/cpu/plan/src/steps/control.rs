//! The steps that run other blocks: loops, branches and calls.

use std::rc::Rc;

use wootz_ir::{Computation, Node, Value, located_within};

use super::{Boundary, Steps};
use crate::buffers::Succession;
use crate::lowering::{Placement, updated_parameter};
use crate::setting::Setting;
use crate::{Block, Frame, Rotation, Rows, Step, nest};

impl Steps<'_> {
    /// The boundary of a control-flow op's blocks, which take its operands from `first` on.
    fn boundary(&self, node: &Node, first: usize) -> Boundary {
        let lowered = self.lowered;
        let passed = |operand| lowered.setting.passes_in_registers(lowered.function, node, operand);
        let returned = |&result: &Value| lowered.placement(result) == Placement::Registers;
        Boundary::new(
            (first..node.operands.len()).map(passed).collect(),
            node.results.iter().map(returned).collect(),
        )
    }

    /// Plans a function that `node` runs. Its kernels lie in the node's scope, and on its line if they have none.
    fn inner_block(
        &mut self,
        node: &Node,
        function: &Computation,
        boundary: &Boundary,
        setting: Setting,
    ) -> Block {
        let first = self.planner.interface.kernels.len();
        let block = self.planner.block(function, boundary, setting);
        for kernel in &mut self.planner.interface.kernels[first..] {
            kernel.location = located_within(&kernel.location, &node.location);
        }
        block
    }

    /// The buffers for blocks that take the last operands of a node, and those that must start as copies of others.
    fn frame<'b>(
        &mut self,
        position: usize,
        boundary: &Boundary,
        blocks: impl IntoIterator<Item = &'b Block>,
    ) -> (Box<Frame>, Vec<Succession>) {
        let (lowered, node) = (self.lowered, self.lowered.node(position));
        let in_memory = |values: &[Value], flags: &[bool]| {
            let storage =
                |(&value, &is_in_registers): (_, &bool)| (!is_in_registers).then(|| lowered.storage(value));
            Vec::from_iter(values.iter().zip(flags).map(storage))
        };
        let mut parameters = in_memory(
            &node.operands[node.operands.len() - boundary.parameters.len()..],
            &boundary.parameters,
        );
        let results = in_memory(&node.results, &boundary.results);
        let update = |alias: &Succession<usize>| {
            let old = std::mem::replace(&mut parameters[alias.old], results[alias.new])?;
            Some(Succession { old, new: results[alias.new]? })
        };
        let updates = boundary.aliases.iter().filter_map(update).collect();
        let scratch = self.temporary(blocks.into_iter().map(|block| block.scratch_bytes).max().unwrap_or(0));
        let rows = Rows::of_node(lowered, position, &mut self.planner.row_axes);
        (Box::new(Frame { parameters, results, scratch, rows }), updates)
    }

    pub(super) fn push_updating(&mut self, step: Step, updates: Vec<Succession>) {
        let accesses = self.push(step);
        // What it updates, it reads only once that is its own.
        let written = rustc_hash::FxHashSet::from_iter(&accesses.writes);
        accesses.reads.retain(|read| !written.contains(read));
        accesses.updates = updates;
    }

    pub(super) fn repeat(
        &mut self,
        position: usize,
        condition: &Computation,
        body: &Computation,
        stacked: &[usize],
    ) {
        let (lowered, node) = (self.lowered, self.lowered.node(position));
        let (setting, mut boundary) =
            (lowered.setting.inside_loop(lowered.function, node), self.boundary(node, 0));
        let condition = self.inner_block(
            node,
            condition,
            &Boundary::new(boundary.parameters.clone(), vec![true]),
            setting,
        );
        let in_memory = (0..node.results.len()).filter(|&state| !boundary.results[state]);
        boundary.aliases = in_memory.map(|state| Succession { old: state, new: state }).collect();
        boundary.is_loop_state = true;
        let body = self.inner_block(node, body, &boundary, setting);

        let (frame, mut updates) = self.frame(position, &boundary, [&condition, &body]);
        updates.retain(|update| stacked.iter().all(|&state| frame.results[state] != Some(update.new)));
        let spare =
            |rotation: &Rotation| self.temporary(lowered.function.ty(node.results[rotation[0]]).bytes());
        let step = Step::While {
            spares: body.rotations.iter().map(spare).collect(),
            initial: Box::new(nest::fetch(lowered, boundary.register_parameters(&node.operands))),
            condition: Box::new(condition),
            body: Box::new(body),
            frame,
            defines: boundary.register_results(&node.results),
        };
        self.push_updating(step, updates);
    }

    pub(super) fn branch(&mut self, position: usize, branches: &[Computation]) {
        let (lowered, node) = (self.lowered, self.lowered.node(position));
        let mut boundary = self.boundary(node, 1);
        for new in (0..node.results.len()).filter(|&result| !boundary.results[result]) {
            let is_free = |&old: &usize| {
                !boundary.parameters[old] && boundary.aliases.iter().all(|alias| alias.old != old)
            };
            let old = branches.iter().filter_map(|branch| updated_parameter(branch, new)).find(is_free);
            boundary.aliases.extend(old.map(|old| Succession { old, new }));
        }
        let branches = Vec::from_iter(
            branches.iter().map(|branch| self.inner_block(node, branch, &boundary, lowered.setting)),
        );
        let (frame, updates) = self.frame(position, &boundary, &branches);
        let passed = [node.operands[0]].into_iter().chain(boundary.register_parameters(&node.operands[1..]));
        let (arguments, defines) =
            (Box::new(nest::fetch(lowered, passed)), boundary.register_results(&node.results));
        self.push_updating(Step::Case { arguments, branches, frame, defines }, updates);
    }

    pub(super) fn call(&mut self, position: usize, function: &Computation) {
        let boundary = Boundary::in_memory(function);
        let key = (function.clone(), self.lowered.setting.machine);
        let callee = self.planner.callees.get(&key).cloned().unwrap_or_else(|| {
            let block = Rc::new(self.inner_block(
                self.lowered.node(position),
                function,
                &boundary,
                self.lowered.setting,
            ));
            self.planner.callees.insert(key, block.clone());
            block
        });
        let (frame, _) = self.frame(position, &boundary, [&*callee]);
        self.push(Step::Call { callee, frame });
    }
}
