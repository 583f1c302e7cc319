//! Splits a sweep into several, each of which goes through all the trips before the next starts.
//!
//! ```text
//! for t:                                      for t:
//!     x = f(x)                          →         x = f(x); saved[t] = x
//!     y[t] = g(x)                             for t: y[t] = g(saved[t])
//! ```

use rustc_hash::{FxHashMap, FxHashSet};
use wootz_ir::{Builder, Computation, Definition, Result, Tensor, Value};

use super::sweep::{Operands, Sweep};
use crate::batch::edit::copy;

/// The stage of each part of a step. None comes before that of anything that it needs.
pub(in crate::batch) struct Division {
    /// By node. Any stage that needs one that has none makes it for itself.
    pub nodes: Vec<Option<usize>>,
    pub carried: Vec<usize>,
    pub outputs: Vec<usize>,
    /// By stage: whether it makes again what earlier ones did, so that they save only what they carry.
    pub remakes: Vec<bool>,
}

#[derive(Default)]
pub(in crate::batch) struct Stage {
    /// Positions among the whole step's nodes, what it carries, its inputs and its outputs.
    pub nodes: Vec<usize>,
    pub carried: Vec<usize>,
    pub inputs: Vec<usize>,
    pub outputs: Vec<usize>,
    /// What it takes from earlier stages, and saves for later ones.
    pub loaded: Vec<Value>,
    pub saved: Vec<Value>,
}

impl Division {
    pub fn stages(&self, whole: &Sweep) -> Vec<Stage> {
        let (step, parameters) = (&whole.step, whole.parameters());
        let owner = |value| match step.definition(value) {
            Definition::Parameter(index) => self.carried.get(index.checked_sub(1)?).copied(),
            Definition::Result { node, .. } => self.nodes[node],
        };
        let (mut stages, mut all_loaded) = (Vec::new(), std::collections::BTreeSet::new());
        for (number, &remakes) in self.remakes.iter().enumerate().rev() {
            let own = |stages: &[usize]| Vec::from_iter((0..stages.len()).filter(|&at| stages[at] == number));
            let (carried, outputs) = (own(&self.carried), own(&self.outputs));
            let saved =
                Vec::from_iter(all_loaded.iter().copied().filter(|&value| owner(value) == Some(number)));
            let results = carried.iter().copied().chain(outputs.iter().map(|output| whole.carried + output));
            let mut wanted =
                FxHashSet::from_iter(results.map(|at| step.results()[at]).chain(saved.iter().copied()));
            let mut nodes = Vec::new();
            for (position, node) in step.nodes().iter().enumerate().rev() {
                if self.nodes[position].is_none_or(|stage| stage == number || remakes)
                    && node.results.iter().filter(|result| wanted.remove(result)).count() > 0
                {
                    wanted.extend(&node.operands);
                    nodes.push(position);
                }
            }
            nodes.reverse();
            let is_loaded =
                |value: &Value| wanted.contains(value) && owner(*value).is_some_and(|stage| stage != number);
            let loaded = Vec::from_iter(step.values().filter(is_loaded));
            all_loaded.extend(&loaded);
            let inputs =
                (0..whole.inputs.len()).filter(|&at| wanted.contains(&parameters.inputs[at])).collect();
            stages.insert(0, Stage { nodes, carried, inputs, outputs, loaded, saved });
        }
        stages.retain(|stage| stage.carried.len() + stage.outputs.len() + stage.saved.len() > 0);
        stages
    }
}

impl Stage {
    /// Its inputs end with what it loads, and its outputs with what it saves. Those have their rows on a new first axis.
    pub fn sweep(&self, whole: &Sweep) -> Result<Sweep> {
        let (step, parameters) = (&whole.step, whole.parameters());
        let Operands { carried, inputs, invariants } =
            self.operands(&parameters, self.loaded.iter().copied());
        let taken = [&step.parameters()[..1], &carried, &inputs, &invariants].concat();
        let mut types = step.types(&taken);
        let loaded = 1 + carried.len() + self.inputs.len()..1 + carried.len() + inputs.len();
        types[loaded].iter_mut().for_each(|ty| ty.dims.insert(0, 1));
        let own: Computation = Builder::try_function("step", &types, |builder, x| {
            let argument = |(&value, tensor): (&Value, &Tensor<'_>)| {
                (value, tensor.reshape(&step.ty(value).dims).value())
            };
            let mut copies =
                taken.iter().zip(x).map(argument).map(|(value, new)| (value, builder.tensor(new))).collect();
            copy(builder, step, self.nodes.iter().copied(), &mut copies)?;
            let results =
                self.carried.iter().copied().chain(self.outputs.iter().map(|at| whole.carried + at));
            let saved = self.saved.iter().map(|value| copies[value].regroup(0..0, &[1]));
            Ok(results.map(|at| copies[&step.results()[at]]).chain(saved).collect())
        })?;
        let axes = |axes: &[usize], own: &[usize], added: &[Value]| {
            own.iter().map(|&at| axes[at]).chain(added.iter().map(|_| 0)).collect()
        };
        Ok(Sweep {
            step: own,
            carried: self.carried.len(),
            inputs: axes(&whole.inputs, &self.inputs, &self.loaded),
            outputs: axes(&whole.outputs, &self.outputs, &self.saved),
            ..*whole
        })
    }

    fn operands<T: Copy>(&self, whole: &Operands<T>, loaded: impl Iterator<Item = T>) -> Operands<T> {
        Operands {
            carried: self.carried.iter().map(|&at| whole.carried[at]).collect(),
            inputs: self.inputs.iter().map(|&at| whole.inputs[at]).chain(loaded).collect(),
            invariants: whole.invariants.clone(),
        }
    }
}

/// The results of the whole sweep. `run` gives those of one stage's, from the stage's number and its operands.
pub(in crate::batch) fn in_turn<'b>(
    stages: &[Stage],
    whole: &Operands<Tensor<'b>>,
    mut run: impl FnMut(usize, &Operands<Tensor<'b>>) -> Result<Vec<Tensor<'b>>>,
) -> Result<Vec<Tensor<'b>>> {
    let (mut results, mut saved) = (std::collections::BTreeMap::new(), FxHashMap::default());
    for (number, stage) in stages.iter().enumerate() {
        let mut found =
            run(number, &stage.operands(whole, stage.loaded.iter().map(|value| saved[value])))?.into_iter();
        let positions =
            stage.carried.iter().copied().chain(stage.outputs.iter().map(|at| whole.carried.len() + at));
        results.extend(positions.zip(&mut found));
        saved.extend(stage.saved.iter().copied().zip(found));
    }
    Ok(results.into_values().collect())
}

/// The bytes that one trip of the stages saves.
pub(in crate::batch) fn saved_bytes(stages: &[Stage], whole: &Sweep) -> usize {
    let saved = stages.iter().flat_map(|stage| &stage.saved);
    saved.map(|&value| whole.step.ty(value).bytes()).fold(0, usize::saturating_add)
}
