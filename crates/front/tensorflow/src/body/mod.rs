//! The nodes of a graph or a function, made ready to execute: pruned, linked and put in order.

mod schedule;

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

pub(crate) use schedule::{Frame, Item, LoopVariable};

use crate::functions::{self, Functions};
use crate::proto::NodeDef;
use crate::table::{self, Definition, Lowering, Role};
use crate::{Error, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Input {
    Argument(usize),
    Output { step: usize, index: usize },
}

#[derive(Clone, Copy)]
pub(crate) enum Operation {
    Op(&'static Definition),
    /// The op is the name of a function.
    Call,
    Unsupported,
}

/// A node that is needed.
pub(crate) struct NeededNode {
    /// Of its node, among all the nodes.
    pub position: usize,
    pub operation: Operation,
    pub inputs: Vec<Input>,
    /// What the op's row says of each input.
    pub roles: Vec<Role>,
    /// The steps that must run first.
    pub controls: Vec<usize>,
}

pub(crate) struct Body {
    /// A graph has none.
    pub function: Option<String>,
    nodes: Arc<[NodeDef]>,
    pub argument_count: usize,
    pub steps: Vec<NeededNode>,
    pub results: Vec<Input>,
    /// The first is the body itself, and the rest are TF1's loops.
    pub frames: Vec<Frame>,
}

/// Where a body starts and ends.
pub(crate) struct Boundary<'a> {
    pub function: Option<&'a str>,
    /// The arguments of a function, or the fed tensors of a graph, and their positions.
    pub arguments: Vec<(&'a str, Range<usize>)>,
    pub results: Vec<&'a str>,
    /// Nodes that must run.
    pub targets: Vec<&'a str>,
}

impl Body {
    pub(crate) fn new(functions: &Functions, nodes: Arc<[NodeDef]>, layout: &Boundary) -> Result<Self> {
        let mut linker = Linker::new(functions, &nodes, layout)?;
        let mut results = Vec::new();
        for name in &layout.results {
            linker.tensors(name, &mut results)?;
        }
        for name in &layout.targets {
            linker.control(name)?;
        }
        if layout.function.is_some() {
            for (position, _) in nodes.iter().enumerate().filter(|(_, node)| is_stateful(functions, node)) {
                linker.step(position);
            }
        }
        let steps = linker.link()?;
        let mut body = Self {
            function: layout.function.map(String::from),
            argument_count: layout.arguments.iter().map(|(_, span)| span.end).max().unwrap_or(0),
            nodes,
            steps,
            results,
            frames: Vec::new(),
        };
        body.frames = schedule::frames(&body)?;
        Ok(body)
    }

    pub(crate) fn node(&self, step: usize) -> &NodeDef {
        &self.nodes[self.steps[step].position]
    }

    /// A step's op, with no `Ref` before it.
    pub(crate) fn routing_op(&self, step: usize) -> &str {
        let op = &self.node(step).op;
        op.strip_prefix("Ref").unwrap_or(op)
    }
}

impl fmt::Display for NodeDef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "node `{}` ({})", self.name, self.op)
    }
}

/// A function runs such a node even if nothing depends on it.
fn is_stateful(functions: &Functions, node: &NodeDef) -> bool {
    match table::find(&node.op) {
        Some(definition) => {
            matches!(definition.lowering, Lowering::Effect(_))
                || matches!(definition.name, "StatefulPartitionedCall" | "If" | "Case" | "While" | "Assert")
        }
        None => functions.find(&node.op).is_some_and(|function| function.definition.signature.is_stateful),
    }
}

/// A graph's name for a tensor, as a node and one of its outputs.
pub(crate) fn split_tensor_name(name: &str) -> (&str, usize) {
    let split = name.rsplit_once(':').and_then(|(node, index)| Some((node, index.parse().ok()?)));
    split.unwrap_or((name, 0))
}

/// Follows names back from the results, so that a node which nothing needs is never looked at.
struct Linker<'a> {
    functions: &'a Functions,
    nodes: &'a [NodeDef],
    is_function: bool,
    positions: FxHashMap<&'a str, usize>,
    arguments: FxHashMap<(&'a str, usize), Range<usize>>,
    steps: Vec<Option<usize>>,
    /// The position of each step's node.
    needed: Vec<usize>,
}

impl<'a> Linker<'a> {
    fn new(functions: &'a Functions, nodes: &'a [NodeDef], layout: &'a Boundary) -> Result<Self> {
        let mut positions = FxHashMap::with_capacity_and_hasher(nodes.len(), Default::default());
        for (position, node) in nodes.iter().enumerate() {
            ensure!(positions.insert(&*node.name, position).is_none(), "two nodes are named `{}`", node.name);
        }
        let mut arguments = FxHashMap::default();
        for (name, span) in &layout.arguments {
            // Two inputs of a signature may name one tensor. The last feeds it, as in a session.
            let is_new = arguments.insert(split_tensor_name(name), span.clone()).is_none();
            ensure!(is_new || layout.function.is_none(), "two arguments are named `{name}`");
        }
        let (is_function, steps) = (layout.function.is_some(), vec![None; nodes.len()]);
        Ok(Self { functions, nodes, is_function, positions, arguments, steps, needed: Vec::new() })
    }

    fn position(&self, name: &str) -> Result<usize> {
        self.positions.get(name).copied().ok_or_else(|| invalid!("there is no node `{name}`"))
    }

    fn step(&mut self, position: usize) -> usize {
        *self.steps[position].get_or_insert_with(|| {
            self.needed.push(position);
            self.needed.len() - 1
        })
    }

    /// The step to wait for. An argument is there from the start.
    fn control(&mut self, name: &str) -> Result<Option<usize>> {
        let is_source =
            |position: usize| self.nodes[position].input.iter().all(|input| input.starts_with('^'));
        if self.arguments.contains_key(&(name, 0)) && self.position(name).ok().is_none_or(is_source) {
            return Ok(None);
        }
        Ok(Some(self.step(self.position(name)?)))
    }

    /// Appends the tensor of that name. In a function it may be a list of them.
    fn tensors(&mut self, name: &str, inputs: &mut Vec<Input>) -> Result<()> {
        let (prefix, index) = split_tensor_name(name);
        if !self.is_function {
            inputs.push(match self.arguments.get(&(prefix, index)) {
                Some(span) => Input::Argument(span.start),
                None => Input::Output { step: self.step(self.position(prefix)?), index },
            });
            return Ok(());
        }
        let pick = |span: Range<usize>| {
            ensure!(prefix == name || index < span.len(), "there is no tensor `{name}`");
            Ok(if prefix == name { span } else { span.start + index..span.start + index + 1 })
        };
        match prefix.rsplit_once(':') {
            None => {
                let span = self
                    .arguments
                    .get(&(prefix, 0))
                    .ok_or_else(|| invalid!("there is no argument `{name}`"))?;
                inputs.extend(pick(span.clone())?.map(Input::Argument));
            }
            Some((node, output)) => {
                let position = self.position(node)?;
                let node = &self.nodes[position];
                let span = self.output_span(node, output).map_err(|error| error.about(node))?;
                let step = self.step(position);
                // An unsupported op is reported later, with all the others.
                let span = span.map_or(Ok(index..index.saturating_add(1)), pick)?;
                inputs.extend(span.map(|index| Input::Output { step, index }));
            }
        }
        Ok(())
    }

    /// The outputs of a node that are called `output`, unless its op is not known.
    fn output_span(&self, node: &NodeDef, output: &str) -> Result<Option<Range<usize>>> {
        let (position, mut spans) = if let Some(definition) = table::find(&node.op) {
            let position = definition.outputs.iter().position(|port| port.name == output);
            (position, definition.spans(node, &definition.outputs)?)
        } else if let Some(function) = self.functions.find(&node.op) {
            let outputs = &function.definition.signature.output_arg;
            let position = outputs.iter().position(|argument| argument.name == output);
            (position, functions::spans(outputs, &function.attrs(&node.attr))?)
        } else {
            return Ok(None);
        };
        Ok(Some(spans.swap_remove(position.ok_or_else(|| invalid!("it has no output `{output}`"))?)))
    }

    fn link(mut self) -> Result<Vec<NeededNode>> {
        let mut steps = Vec::new();
        while let Some(&position) = self.needed.get(steps.len()) {
            let node = &self.nodes[position];
            steps.push(self.link_node(position).map_err(|error: Error| error.about(node))?);
        }
        Ok(steps)
    }

    fn link_node(&mut self, position: usize) -> Result<NeededNode> {
        let node = &self.nodes[position];
        let (mut inputs, mut controls, mut roles) = (Vec::new(), Vec::new(), Vec::new());
        for name in &node.input {
            match name.strip_prefix('^') {
                Some(name) => controls.extend(self.control(name)?),
                None => self.tensors(name, &mut inputs)?,
            }
        }
        let operation = match table::find(&node.op) {
            Some(definition) => {
                for (port, span) in definition.inputs.iter().zip(definition.spans(node, &definition.inputs)?)
                {
                    roles.resize(span.end, port.role);
                }
                ensure!(
                    inputs.len() == roles.len(),
                    "expected {} inputs, found {}",
                    roles.len(),
                    inputs.len()
                );
                Operation::Op(definition)
            }
            None if self.functions.find(&node.op).is_some() => Operation::Call,
            None => Operation::Unsupported,
        };
        roles.resize(inputs.len(), Role::Any);
        Ok(NeededNode { position, operation, inputs, roles, controls })
    }
}
