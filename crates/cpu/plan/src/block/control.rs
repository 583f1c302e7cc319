//! The steps that run other blocks: loops, branches and calls.

use std::rc::Rc;

use rustc_hash::FxHashSet;
use wootz_ir::{Computation, Node, Value};

use super::{Boundary, Steps, chosen};
use crate::buffers::Accesses;
use crate::placement::Placement;
use crate::uses::updated_parameter;
use crate::{Block, Frame, Rotation, Step, build};

impl Steps<'_> {
    /// The boundary of a control-flow op's blocks, which take its operands from `first` on.
    fn boundary(&self, node: &Node, first: usize) -> Boundary {
        let passed = |operand| self.setting.passes_in_registers(self.placements.function, node, operand);
        Boundary {
            parameters: (first..node.operands.len()).map(passed).collect(),
            results: node
                .results
                .iter()
                .map(|&result| self.placements.of(result) == Placement::Registers)
                .collect(),
            aliases: Vec::new(),
            outlives_failure: false,
            is_loop_state: false,
        }
    }

    /// The buffers for blocks that take the last operands of `node`, and what a step that runs them accesses.
    fn frame<'b>(
        &mut self,
        node: &Node,
        boundary: &Boundary,
        blocks: impl IntoIterator<Item = &'b Block>,
    ) -> (Box<Frame>, Accesses) {
        let in_memory = |values: &[Value], flags: &[bool]| -> Vec<_> {
            self.storages(values)
                .into_iter()
                .zip(flags)
                .map(|(storage, &in_registers)| (!in_registers).then_some(storage))
                .collect()
        };
        let mut parameters = in_memory(
            &node.operands[node.operands.len() - boundary.parameters.len()..],
            &boundary.parameters,
        );
        let results = in_memory(&node.results, &boundary.results);
        let updates = boundary
            .aliases
            .iter()
            .filter_map(|&(parameter, result)| parameters[parameter].take().zip(results[result]))
            .collect();
        let reads = parameters.iter().flatten().copied().collect();
        boundary.aliases.iter().for_each(|&(parameter, result)| parameters[parameter] = results[result]);
        let scratch = self.temporary(blocks.into_iter().map(|block| block.scratch_bytes).max().unwrap_or(0));
        let writes = results.iter().flatten().copied().chain([scratch]).collect();
        (
            Box::new(Frame { parameters, results, scratch }),
            Accesses { reads, writes, updates, overwritable: Vec::new() },
        )
    }

    pub(super) fn repeat(&mut self, node: &Node, condition: &Computation, body: &Computation) {
        let setting = self.setting.inside_loop(self.placements.function, node);
        let mut boundary = self.boundary(node, 0);
        let test = Boundary {
            parameters: boundary.parameters.clone(),
            results: vec![true],
            aliases: Vec::new(),
            ..boundary
        };
        boundary.aliases = (0..node.results.len())
            .filter(|&state| !boundary.results[state])
            .map(|state| (state, state))
            .collect();
        boundary.is_loop_state = true;
        let (condition, body) =
            (self.planner.block(condition, &test, setting), self.planner.block(body, &boundary, setting));
        let (frame, mut accesses) = self.frame(node, &boundary, [&condition, &body]);
        let stacked = node.results.iter().filter(|result| self.placements.stacked.contains(result));
        let stacked: FxHashSet<_> = stacked.map(|&result| self.placements.storage(result)).collect();
        accesses.updates.retain(|(_, state)| !stacked.contains(state));
        let initial = Box::new(build::fetch(self.placements, chosen(&node.operands, &boundary.parameters)));
        accesses.reads.extend(initial.loaded());
        let spare = |rotation: &Rotation| self.temporary(self.bytes[node.results[rotation[0]].index()]);
        let spares: Vec<_> = body.rotations.iter().map(spare).collect();
        accesses.writes.extend(&spares);
        let defines = chosen(&node.results, &boundary.results);
        let [condition, body] = [condition, body].map(Box::new);
        self.steps.push((Step::While { initial, condition, body, frame, spares, defines }, accesses));
    }

    pub(super) fn branch(&mut self, node: &Node, branches: &[Computation]) {
        let mut boundary = self.boundary(node, 1);
        for result in (0..node.results.len()).filter(|&result| !boundary.results[result]) {
            let is_free = |&parameter: &usize| {
                !boundary.parameters[parameter] && boundary.aliases.iter().all(|alias| alias.0 != parameter)
            };
            let parameter =
                branches.iter().filter_map(|branch| updated_parameter(branch, result)).find(is_free);
            boundary.aliases.extend(parameter.map(|parameter| (parameter, result)));
        }
        let branches: Vec<_> =
            branches.iter().map(|branch| self.planner.block(branch, &boundary, self.setting)).collect();
        let (frame, mut accesses) = self.frame(node, &boundary, &branches);
        let passed = [node.operands[0]].into_iter().chain(chosen(&node.operands[1..], &boundary.parameters));
        let arguments = Box::new(build::fetch(self.placements, passed));
        accesses.reads.extend(arguments.loaded());
        let defines = chosen(&node.results, &boundary.results);
        self.steps.push((Step::Case { arguments, branches, frame, defines }, accesses));
    }

    pub(super) fn call(&mut self, node: &Node, function: &Computation) {
        let boundary = Boundary::in_memory(function, Vec::new());
        let callee = self.planner.callees.get(function).cloned().unwrap_or_else(|| {
            let block = Rc::new(self.planner.block(function, &boundary, self.setting));
            self.planner.callees.insert(function.clone(), block.clone());
            block
        });
        let (frame, accesses) = self.frame(node, &boundary, [&*callee]);
        self.steps.push((Step::Call { callee, frame }, accesses));
    }
}
