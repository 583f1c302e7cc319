//! Removes the nodes that nothing needs, and with them the unused state and captures of loops and the
//! unused arguments and results of branches.

use rustc_hash::FxHashMap;
use wootz_ir::{Builder, Computation, Definition, Function, Node, Op, Result, Value, Values, pick};

use crate::copy::Copies;

pub fn run(function: &Computation) -> Result<Computation> {
    Pruner::default().keeping_signature(function)
}

/// What is needed of one function. Demand only grows, so each value is visited once, however loops nest.
struct Liveness<'f> {
    function: &'f Computation,
    values: Vec<bool>,
    nodes: Vec<bool>,
    /// By node: the condition and the body of a live loop, or the branches of a live case.
    regions: FxHashMap<usize, Vec<Liveness<'f>>>,
    pending: Vec<Value>,
}

impl<'f> Liveness<'f> {
    fn new(function: &'f Computation) -> Self {
        let mut liveness = Self {
            function,
            values: vec![false; function.value_count()],
            nodes: vec![false; function.nodes().len()],
            regions: FxHashMap::default(),
            pending: Vec::new(),
        };
        if function.has_effects() {
            let effects = function.nodes().iter().enumerate().filter(|(_, node)| node.op.has_effects());
            effects.for_each(|(position, _)| liveness.need_node(position));
        }
        liveness
    }

    /// Asks for some results. Gives the parameters that were not needed before.
    fn need_results(&mut self, results: impl IntoIterator<Item = usize>) -> Vec<usize> {
        self.pending.extend(results.into_iter().map(|index| self.function.results()[index]));
        let mut parameters = Vec::new();
        while let Some(value) = self.pending.pop() {
            if std::mem::replace(&mut self.values[value.index()], true) {
                continue;
            }
            match self.function.definition(value) {
                Definition::Parameter(index) => parameters.push(index),
                Definition::Result { node, index } => {
                    self.need_node(node);
                    self.need_region_result(node, Some(index));
                }
            }
        }
        parameters
    }

    fn need_node(&mut self, position: usize) {
        if std::mem::replace(&mut self.nodes[position], true) {
            return;
        }
        let node = &self.function.nodes()[position];
        let regions = match &node.op {
            Op::While { condition, body } => {
                let mut condition = Self::new(condition);
                condition.pending.extend(condition.function.results());
                vec![condition, Self::new(body)]
            }
            Op::Case { branches } => {
                self.pending.push(node.operands[0]);
                branches.iter().map(Self::new).collect()
            }
            _ => return self.pending.extend(&node.operands),
        };
        self.regions.insert(position, regions);
        self.need_region_result(position, None);
    }

    /// Passes the demand for a result of a loop or case to its regions, and their demands back out.
    fn need_region_result(&mut self, position: usize, result: Option<usize>) {
        let Some(regions) = self.regions.get_mut(&position) else { return };
        let node = &self.function.nodes()[position];
        if let Op::While { .. } = node.op {
            let mut slots = regions[0].need_results(None);
            slots.extend(regions[1].need_results(result));
            for slot in slots.into_iter().chain(result) {
                // State that one trip reads is a result of the trip before.
                self.pending.push(node.operands[slot]);
                self.pending.extend(node.results.get(slot));
            }
        } else {
            for branch in regions {
                self.pending.extend(branch.need_results(result).iter().map(|slot| node.operands[slot + 1]));
            }
        }
    }

    fn needs_parameter(&self, index: usize) -> bool {
        self.values[self.function.parameters()[index].index()]
    }
}

#[derive(Default)]
struct Pruner {
    done: FxHashMap<Computation, Computation>,
}

impl Pruner {
    fn keeping_signature(&mut self, old: &Computation) -> Result<Computation> {
        if let Some(new) = self.done.get(old) {
            return Ok(new.clone());
        }
        let mut liveness = Liveness::new(old);
        liveness.need_results(0..old.results().len());
        let new = self.prune(&liveness, &all(old.parameters()), &all(old.results()))?;
        self.done.insert(old.clone(), new.clone());
        Ok(new)
    }

    /// The live part of a function, with the parameters and results at the given positions.
    fn prune(&mut self, live: &Liveness, parameters: &[usize], results: &[usize]) -> Result<Computation> {
        let old: &Function = live.function;
        let builder = Builder::with_capacity(old.name(), old.nodes().len());
        let mut copies = Copies::new(old);
        for parameter in pick(old.parameters(), parameters) {
            copies.set(&[parameter], &[builder.parameter(old.ty(parameter).clone()).value()]);
        }
        for (position, node) in old.nodes().iter().enumerate().filter(|&(position, _)| live.nodes[position]) {
            let (op, operands, results) = match live.regions.get(&position) {
                Some(regions) => self.prune_regions(node, live, regions)?,
                None => {
                    let op = node.op.map_computations(|nested| self.keeping_signature(nested))?;
                    (op, node.operands.clone(), node.results.clone())
                }
            };
            builder.set_location(node.location.clone());
            copies.set(&results, &builder.push(op, &copies.get(&operands))?);
        }
        builder.finish(&copies.get(&pick(old.results(), results)))
    }

    /// A loop or case without its dead parts, and the operands and results that it keeps.
    fn prune_regions(
        &mut self,
        node: &Node,
        live: &Liveness,
        regions: &[Liveness],
    ) -> Result<(Op, Values, Values)> {
        let is_loop = matches!(node.op, Op::While { .. });
        let is_live =
            |result: usize| node.results.get(result).is_some_and(|value| live.values[value.index()]);
        let results: Vec<_> = (0..node.results.len()).filter(|&result| is_live(result)).collect();
        let (index, arguments) = node.operands.split_at(usize::from(!is_loop));
        let slots: Vec<_> = (0..arguments.len())
            .filter(|&slot| is_loop && is_live(slot) || regions.iter().any(|r| r.needs_parameter(slot)))
            .collect();
        let op = if is_loop {
            let condition = self.prune(&regions[0], &slots, &[0])?;
            Op::While { condition, body: self.prune(&regions[1], &slots, &results)? }
        } else {
            let branches = regions.iter().map(|branch| self.prune(branch, &slots, &results));
            Op::Case { branches: branches.collect::<Result<_>>()? }
        };
        Ok((
            op,
            index.iter().copied().chain(pick(arguments, &slots)).collect(),
            pick(&node.results, &results),
        ))
    }
}

fn all(values: &[Value]) -> Vec<usize> {
    (0..values.len()).collect()
}
