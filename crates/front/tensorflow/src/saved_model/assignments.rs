//! Finds what a node assigns to each variable. For a model's restore op, that is a key of the checkpoint.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::body::{Body, Input, Item, Operation};
use crate::functions::{Functions, MAX_NESTING};
use crate::graph::{Cut, Graph, is_variable, variable_key};
use crate::proto::TensorProto;
use crate::table::{Lowering, Role};
use crate::{Result, attr};

/// What the names have in them of the ops that change their first input.
const WRITING_VERBS: [&str; 4] = ["Assign", "Apply", "Scatter", "CountUpTo"];

/// A key, and a part of its tensor in `RestoreV2`'s notation.
#[derive(Clone)]
pub(super) struct Saved {
    pub key: String,
    pub part: String,
}

/// By the names of the variables' nodes. The value is absent if it is not straight from the checkpoint.
pub(super) type Assignments = FxHashMap<String, Option<Saved>>;

#[derive(Default)]
pub(super) struct Found {
    pub traced: Assignments,
    /// Whether a variable is written that was reached in another way, as through a branch or a loop.
    pub has_untraced: bool,
    /// The keys of the variables that functions ask for by name.
    pub named: FxHashSet<String>,
}

#[derive(Clone, Default)]
enum Meaning {
    Variable(String),
    Strings(Vec<String>),
    Restored(Saved),
    #[default]
    Other,
}

pub(super) fn assignments(graph: &Graph, target: &str) -> Result<Found> {
    /// Far more than saving any model takes, but calls can multiply exponentially.
    const MAX_CALLS: usize = 100_000;
    let mut cut = Cut::default();
    cut.targets.push(target.into());
    let mut walk = Walk { functions: &graph.functions, found: Found::default(), calls_left: MAX_CALLS };
    walk.body(&graph.body(&cut)?, &[], 0)?;
    Ok(walk.found)
}

struct Walk<'a> {
    functions: &'a Functions,
    found: Found,
    calls_left: usize,
}

impl Walk<'_> {
    fn body(&mut self, body: &Body, arguments: &[Meaning], depth: usize) -> Result<Vec<Meaning>> {
        ensure!(
            depth < MAX_NESTING && self.calls_left > 0,
            "the calls that restore the variables nest too deeply"
        );
        self.calls_left -= 1;
        let mut outputs = vec![Vec::new(); body.steps.len()];
        let meaning = |outputs: &[Vec<Meaning>], input: &Input| match *input {
            Input::Argument(position) => arguments.get(position).cloned().unwrap_or_default(),
            Input::Output { step, index } => outputs[step].get(index).cloned().unwrap_or_default(),
        };
        for &item in body.frames.iter().flat_map(|frame| &frame.order) {
            if let Item::Node(step) = item {
                let inputs =
                    Vec::from_iter(body.steps[step].inputs.iter().map(|input| meaning(&outputs, input)));
                outputs[step] = self.step(body, step, inputs, depth)?;
            }
        }
        Ok(body.results.iter().map(|result| meaning(&outputs, result)).collect())
    }

    fn step(&mut self, body: &Body, step: usize, inputs: Vec<Meaning>, depth: usize) -> Result<Vec<Meaning>> {
        let node = body.node(step);
        let lowering = match body.steps[step].operation {
            Operation::Op(definition) => Some(definition.lowering),
            Operation::Call => {
                return self.body(&*self.functions.instance(&node.op, &node.attr)?, &inputs, depth + 1);
            }
            Operation::Unsupported => None,
        };
        Ok(match (&*node.op, lowering, &inputs[..]) {
            _ if is_variable(node) && body.function.is_some() => {
                self.found.named.extend(variable_key(node));
                Vec::new()
            }
            _ if is_variable(node) => vec![Meaning::Variable(node.name.clone())],
            (_, Some(Lowering::Identity), _) => inputs,
            ("Const", ..) => {
                let tensor: &TensorProto = attr::get(&node.attr, "value")?;
                vec![Meaning::Strings(
                    tensor.string_val.iter().map(|text| String::from_utf8_lossy(text).into()).collect(),
                )]
            }
            ("RestoreV2", _, [_, Meaning::Strings(keys), Meaning::Strings(parts)]) => {
                // A short list of strings repeats its last.
                let part = |index: usize| parts.get(index).or(parts.last()).cloned().unwrap_or_default();
                keys.iter()
                    .enumerate()
                    .map(|(index, key)| Meaning::Restored(Saved { key: key.clone(), part: part(index) }))
                    .collect()
            }
            ("PartitionedCall" | "StatefulPartitionedCall", ..) => {
                self.body(&*self.functions.named(attr::get(&node.attr, "f")?)?, &inputs, depth + 1)?
            }
            ("Assign" | "AssignVariableOp", _, [Meaning::Variable(variable), Meaning::Restored(saved)]) => {
                self.found.traced.insert(variable.clone(), Some(saved.clone()));
                inputs
            }
            (_, Some(Lowering::Effect(_)), _)
            | ("RngReadAndSkip" | "CountUpTo" | "ResourceCountUpTo", Some(_), _) => {
                let roles = inputs.iter().zip(&body.steps[step].roles);
                roles.filter(|(_, role)| **role == Role::Variable).for_each(|(input, _)| self.write(input));
                if matches!(lowering, Some(Lowering::Effect(_))) { inputs } else { Vec::new() }
            }
            // The model must be refused for such an op, rather than go without what it writes.
            (op, None, [variable, ..]) if WRITING_VERBS.iter().any(|verb| op.contains(verb)) => {
                self.write(variable);
                Vec::new()
            }
            (_, Some(_), _) => {
                let attrs = node.attr.iter().filter(|entry| !entry.key.starts_with('_'));
                for function in attrs.flat_map(|entry| attr::functions(&entry.value)) {
                    self.body(&*self.functions.named(function)?, &[], depth + 1)?;
                }
                Vec::new()
            }
            _ => Vec::new(),
        })
    }

    fn write(&mut self, variable: &Meaning) {
        match variable {
            Meaning::Variable(name) => drop(self.found.traced.insert(name.clone(), None)),
            _ => self.found.has_untraced = true,
        }
    }
}
