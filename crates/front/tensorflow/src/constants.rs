//! Finds the arguments whose values are needed at compile time, by following `const` inputs backwards.
//!
//! Each such argument costs a compilation for every value that it takes, so only a certain need counts.
//! The search stops at lists and Optionals, and leaves out what decides a branch or ends a loop: the shapes
//! that gradients keep there would otherwise seem to depend on all the data. The executor finds the rest.
//! A `size` input counts only as far back as it is plain that nothing can bound it.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::body::{Body, Frame, Input, Item, Operation};
use crate::functions::{Functions, MAX_NESTING};
use crate::proto::NameAttrList;
use crate::table::{Lowering, Role};
use crate::{Result, attr};

/// Those of some inputs or outputs that are needed, by position.
type Needed = BTreeSet<usize>;

pub(crate) fn arguments(functions: &Functions, body: &Arc<Body>) -> Result<Needed> {
    let search = |role| {
        Analysis { functions, summaries: FxHashMap::default(), depth: 0, role }
            .arguments(body, &Needed::new())
    };
    Ok(&search(Role::Constant)? | &search(Role::Size)?)
}

/// The ops whose results have no bound if an input has none.
const UNBOUNDING: &[&str] =
    &["Pack", "ConcatV2", "Reshape", "ExpandDims", "Add", "AddV2", "Mul", "Maximum", "Max", "Sum", "Prod"];

struct Analysis<'a> {
    functions: &'a Functions,
    /// What a body needs of its arguments, for what is needed of its results. Its library keeps it alive.
    summaries: FxHashMap<(*const Body, Needed), Needed>,
    depth: usize,
    /// The role of the inputs that the search starts from.
    role: Role,
}

struct Marks {
    arguments: Needed,
    /// For each step.
    outputs: Vec<Needed>,
}

impl Marks {
    /// Whether it was not marked before.
    fn mark(&mut self, input: Input) -> bool {
        match input {
            Input::Argument(position) => self.arguments.insert(position),
            Input::Output { step, index } => self.outputs[step].insert(index),
        }
    }
}

impl Analysis<'_> {
    fn arguments(&mut self, body: &Arc<Body>, results: &Needed) -> Result<Needed> {
        let key = (Arc::as_ptr(body), results.clone());
        // A function that calls itself finds its own summary still empty. The executor refuses it.
        if self.summaries.contains_key(&key) || self.depth > MAX_NESTING {
            return Ok(self.summaries.get(&key).cloned().unwrap_or_default());
        }
        self.summaries.insert(key.clone(), Needed::new());
        let mut marks = Marks { arguments: Needed::new(), outputs: vec![Needed::new(); body.steps.len()] };
        for &result in results.iter().filter_map(|&position| body.results.get(position)) {
            marks.mark(result);
        }
        self.depth += 1;
        while self.frame(body, &body.frames[0], &mut marks)? {}
        self.depth -= 1;
        self.summaries.insert(key, marks.arguments.clone());
        Ok(marks.arguments)
    }

    /// Whether a need has gone round a loop, so that another sweep is due.
    fn frame(&mut self, body: &Body, frame: &Frame, marks: &mut Marks) -> Result<bool> {
        let mut repeats = false;
        for &item in frame.order.iter().rev() {
            match item {
                Item::Loop(inner) => repeats |= self.frame(body, &body.frames[inner], marks)?,
                Item::Node(step) => {
                    let needed = self
                        .inputs(body, step, &marks.outputs[step])
                        .map_err(|error| error.about(body.node(step)))?;
                    for (position, (&input, &role)) in
                        body.steps[step].inputs.iter().zip(&body.steps[step].roles).enumerate()
                    {
                        if role == self.role || needed.contains(&position) {
                            marks.mark(input);
                        }
                    }
                }
            }
        }
        for variable in &frame.variables {
            if marks.outputs[variable.merge].contains(&0) {
                marks.mark(variable.initial);
                repeats |= marks.mark(variable.next);
            }
        }
        Ok(repeats)
    }

    /// What a step needs of its inputs, apart from the `const` ones.
    fn inputs(&mut self, body: &Body, step: usize, outputs: &Needed) -> Result<Needed> {
        let (node, roles, functions) = (body.node(step), &body.steps[step].roles, self.functions);
        let definition = match body.steps[step].operation {
            Operation::Op(definition) => definition,
            Operation::Call => return self.arguments(&functions.instance(&node.op, &node.attr)?, outputs),
            Operation::Unsupported => return Ok(Needed::new()),
        };
        let function = |name| functions.named(attr::get(&node.attr, name)?);
        let with_role = |wanted: Role| -> Needed {
            (0..roles.len()).filter(|&position| roles[position] == wanted).collect()
        };
        match (definition.name.trim_start_matches("Stateless"), definition.lowering) {
            ("PartitionedCall" | "StatefulPartitionedCall", _) => self.arguments(&function("f")?, outputs),
            ("_XlaLaunch" | "XlaLaunch" | "XlaLaunchV2", _) => {
                self.arguments(&function("function")?, outputs)
            }
            ("If" | "XlaIf", _) => self.branches([function("then_branch"), function("else_branch")], outputs),
            ("Case", _) => {
                let branches = attr::get::<Vec<&NameAttrList>>(&node.attr, "branches")?;
                self.branches(branches.into_iter().map(|branch| functions.named(branch)), outputs)
            }
            ("While" | "XlaWhile", _) => {
                let tested = self.arguments(&function("cond")?, &Needed::new())?;
                self.state(&function("body")?, 0, outputs | &tested)
            }
            ("For", _) => Ok(self
                .state(&function("body")?, 1, outputs.clone())?
                .iter()
                .map(|position| position + 3)
                .collect()),
            _ if outputs.is_empty() => Ok(Needed::new()),
            (_, Lowering::Identity) => Ok(outputs.clone()),
            (_, Lowering::Routing) => Ok(with_role(Role::Any)),
            _ if roles.iter().any(|role| matches!(role, Role::Any | Role::Variable)) => Ok(Needed::new()),
            (name, _) if self.role == Role::Size && !UNBOUNDING.contains(&name) => Ok(Needed::new()),
            _ => Ok(&with_role(Role::Tensor) | &with_role(Role::Size)),
        }
    }

    /// The first input chooses the branch.
    fn branches(
        &mut self,
        branches: impl IntoIterator<Item = Result<Arc<Body>>>,
        outputs: &Needed,
    ) -> Result<Needed> {
        let mut inputs = Needed::new();
        for branch in branches {
            inputs.extend(self.arguments(&branch?, outputs)?.iter().map(|position| position + 1));
        }
        Ok(inputs)
    }

    /// What is needed of a loop's state, which its body takes after `extra` other arguments.
    fn state(&mut self, body: &Arc<Body>, extra: usize, mut state: Needed) -> Result<Needed> {
        loop {
            let before = state.len();
            state.extend(
                self.arguments(body, &state)?.iter().filter_map(|position| position.checked_sub(extra)),
            );
            if state.len() == before {
                return Ok(state);
            }
        }
    }
}
