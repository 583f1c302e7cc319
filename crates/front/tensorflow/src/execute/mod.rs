//! Executes a body symbolically: each node is run once, on values that stand for tensors, and leaves IR.
//!
//! Calls are inlined. Resources are state of the executor, which branches and loops turn into values.

mod bounded;
mod branch;
mod dataflow;
mod list;
mod loops;
mod random;
mod ranges;
mod resource;
mod sources;
mod tape;
mod unify;
mod value;

use std::cell::{Cell, RefCell};
use std::fmt::Write;

use rustc_hash::FxHashSet;
use wootz_interpret::fold::{Effort, Folder};
use wootz_ir::{Builder, Computation, Literal, Op, Tensor, TensorType};

pub(crate) use bounded::{LEAST_BOUND, needs_sizes};
pub(crate) use loops::Loop;
pub(crate) use random::SeededOps;
pub(crate) use resource::{Resource, ResourceKind};
pub(crate) use value::{Bounded, Id, List, Message, Optional, Stacked, UNDEFINED, Value};

use self::tape::{Recording, Regions};
use crate::body::{Body, Operation};
use crate::context::Context;
use crate::functions::{Functions, MAX_NESTING};
use crate::proto::NodeDef;
use crate::table::{Definition, Lowering, Role};
use crate::{Error, Result, ops};

/// Inlining and unrolling can grow exponentially, and must end in an error rather than exhaust memory.
const MAX_WORK: usize = 4_000_000;

/// A node that is being executed, and the calls that led to it.
#[derive(Clone, Copy)]
pub(crate) struct NodeSite<'a> {
    pub node: &'a NodeDef,
    function: Option<&'a str>,
    caller: Option<&'a NodeSite<'a>>,
}

impl NodeSite<'_> {
    fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |site| site.caller)
    }

    /// The message, between the node and the chain of calls.
    fn describe(&self, message: &str) -> String {
        const SHOWN: usize = 16;
        let mut text = String::new();
        for (depth, site) in self.chain().enumerate().take(SHOWN) {
            let function = site.function.map(|name| format!(" of function `{name}`")).unwrap_or_default();
            _ = match depth {
                0 => write!(text, "{}{function}: {message}", site.node),
                _ => write!(text, "\n  called by {}{function}", site.node),
            };
        }
        text + if self.chain().count() > SHOWN { "\n  ..." } else { "" }
    }

    fn locate(&self, error: Error) -> Error {
        if error.is_located {
            error
        } else {
            Error { message: self.describe(&error.message), is_located: true, ..error }
        }
    }
}

pub(crate) struct Executor<'f> {
    pub functions: &'f Functions,
    seeded_ops: &'f SeededOps,
    pub builder: Builder,
    regions: RefCell<Regions>,
    folder: RefCell<Folder>,
    facts: RefCell<ranges::Facts>,
    rewrites: RefCell<bounded::Rewrites>,
    resources: RefCell<resource::Resources>,
    random: RefCell<random::Words>,
    /// Whether the current node is alive, if a `Switch` leaves that to run time. Effects depend on it.
    guard: Cell<Option<Id>>,
    loop_hints: RefCell<loops::Hints>,
    steps_run: Cell<usize>,
}

impl<'f> Executor<'f> {
    pub(crate) fn new(functions: &'f Functions, seeded_ops: &'f SeededOps) -> Self {
        Self {
            functions,
            seeded_ops,
            random: RefCell::default(),
            builder: Builder::default(),
            regions: RefCell::default(),
            folder: RefCell::default(),
            facts: RefCell::default(),
            rewrites: RefCell::default(),
            resources: RefCell::default(),
            guard: Cell::default(),
            loop_hints: RefCell::default(),
            steps_run: Cell::default(),
        }
    }

    /// All that has been executed, as one function.
    fn finish(&self, name: &str, parameters: &[Id], results: &[Id]) -> Result<Computation> {
        self.builder.status()?;
        let tape = self.builder.so_far();
        let region = self.regions.borrow_mut().claim(0, tape.nodes().len());
        let results = results.iter().map(|&result| (Some(result), tape.ty(result).clone())).collect();
        let mut outlined = tape::outline(&tape, name, parameters, &[(&region, results)])?;
        ensure!(outlined.captures.is_empty(), "a value is used outside the branch or loop that computes it");
        Ok(outlined.functions.remove(0))
    }

    /// Runs `execute` apart from the current path, and gives the state that it leaves as well.
    fn region<T>(&self, execute: impl FnOnce() -> Result<T>) -> Result<(Recording, T, Vec<Value>)> {
        let (start, before) = (self.builder.so_far().nodes().len(), self.state());
        let outcome = execute();
        let after = self.leave_scope(before);
        let region = self.regions.borrow_mut().claim(start, self.builder.so_far().nodes().len());
        Ok((region, outcome?, after))
    }

    /// The value of a tensor, if it is cheap to know.
    pub(crate) fn known(&self, value: Id) -> Option<Literal> {
        self.folder.borrow_mut().value(&self.builder.so_far(), value, Effort::Little)
    }

    /// The value of a tensor, if it depends on nothing that only a run knows.
    pub(crate) fn constant(&self, value: Id) -> Option<Literal> {
        self.folder.borrow_mut().value(&self.builder.so_far(), value, Effort::Full)
    }

    /// The parameters that some values are computed from.
    pub(crate) fn sources(&self, values: &[Id]) -> FxHashSet<Id> {
        sources::parameters(&self.builder.so_far(), values.iter().copied())
    }

    fn known_flag(&self, value: Id) -> Option<bool> {
        self.known(value).map(|flag| flag.bits_at(0) != 0)
    }

    /// A value as a tensor. A reference is read.
    pub(crate) fn tensor(&self, site: Option<&NodeSite>, value: &Value) -> Result<Tensor<'_>> {
        match value {
            &Value::Tensor(value) => Ok(self.builder.tensor(value)),
            &Value::Reference(variable) => self.read_variable(site, variable),
            Value::Undefined(Some(ty)) => Ok(self.builder.full(ty, 0.0)),
            Value::Bounded(bounded) => Err(needs_sizes(bounded)),
            Value::Text(_) | Value::Message(_) => Err(unsupported!("strings are not supported")),
            other => Err(invalid!("expected a tensor, found {}", other.kind())),
        }
    }

    /// The value itself, or the tensor that a reference holds now.
    pub(crate) fn dereferenced(&self, site: Option<&NodeSite>, value: &Value) -> Result<Value> {
        match value {
            Value::Reference(_) => self.tensor(site, value).map(Value::from),
            other => Ok(other.clone()),
        }
    }

    /// Makes a run that gets here fail unless the scalar `holds` is true.
    pub(crate) fn check(&self, site: Option<&NodeSite>, holds: Tensor, message: &str) -> Result<()> {
        if self.known_flag(holds.value()) == Some(true) {
            return Ok(());
        }
        let holds = self.builder.tensor(holds.value());
        let holds = self.guard.get().map_or(holds, |guard| holds | !self.builder.tensor(guard));
        let message = site.map_or_else(|| message.into(), |site| site.describe(message));
        // The message names the node already.
        let location = self.builder.location();
        self.builder.set_location(None);
        self.builder.push(Op::Check { message: message.into() }, &[holds.value()])?;
        self.builder.set_location(location);
        Ok(())
    }

    /// Whether a run that gets here takes this side of every `Switch`.
    pub(crate) fn is_alive(&self) -> Tensor<'_> {
        self.guard
            .get()
            .map_or_else(|| self.builder.constant(Literal::scalar(true)), |guard| self.builder.tensor(guard))
    }

    fn with_guard<T>(&self, guard: Option<Id>, execute: impl FnOnce() -> T) -> T {
        let outer = self.guard.replace(guard);
        let outcome = execute();
        self.guard.set(outer);
        outcome
    }

    /// The results of a body.
    pub(crate) fn call(
        &self,
        caller: Option<&NodeSite>,
        body: &Body,
        arguments: &[Value],
    ) -> Result<Vec<Value>> {
        if caller.is_some_and(|site| site.chain().count() >= MAX_NESTING) {
            return Err(unsupported!(
                "calls nest more than {MAX_NESTING} deep, as they do in a recursive function"
            ));
        }
        let (name, expected) = (body.function.as_deref().unwrap_or("the graph"), body.argument_count);
        ensure!(
            arguments.len() == expected,
            "`{name}` takes {expected} arguments, but is given {}",
            arguments.len()
        );
        dataflow::run(self, caller, body, arguments)
    }

    /// A body as a function of its own, such as a combiner.
    pub(crate) fn closed_function(
        &self,
        caller: &NodeSite,
        body: &Body,
        types: &[TensorType],
    ) -> Result<Computation> {
        self.remove_bounds()?;
        let parameters = Vec::from_iter(types.iter().map(|ty| self.builder.parameter(ty.clone()).value()));
        let arguments = Vec::from_iter(parameters.iter().copied().map(Value::Tensor));
        let returned = |value: &Value| self.tensor(Some(caller), value).map(|x| (Some(x.value()), x.ty()));
        let run = || self.call(Some(caller), body, &arguments)?.iter().map(returned).collect();
        let (region, results, _) = self.region(|| self.with_guard(None, run))?;
        let mut outlined =
            tape::outline(&self.builder.so_far(), "combine", &parameters, &[(&region, results)])?;
        if !outlined.captures.is_empty() {
            return Err(unsupported!("a function of scalars cannot use variables or random numbers"));
        }
        Ok(outlined.functions.remove(0))
    }

    fn run_step(
        &self,
        site: &NodeSite,
        body: &Body,
        step: usize,
        mut inputs: Vec<Value>,
    ) -> Result<Vec<Value>> {
        self.steps_run.set(self.steps_run.get() + 1);
        if self.steps_run.get().max(self.builder.so_far().nodes().len()) > MAX_WORK {
            return Err(unsupported!("with its calls inlined, the program has more than {MAX_WORK} nodes"));
        }
        let (node, step) = (site.node, &body.steps[step]);
        let outer = self.builder.location();
        self.builder.set_location(Some(wootz_ir::SourcePosition::new(node.to_string(), 0, 0)));
        let outputs = match step.operation {
            Operation::Op(definition) => self.lower(site, definition, &step.roles, &mut inputs),
            Operation::Call => {
                let callee = self.functions.instance(&node.op, &node.attr)?;
                let arguments = inputs.iter().map(|input| self.dereferenced(Some(site), input));
                self.call(Some(site), &callee, &arguments.collect::<Result<Vec<_>>>()?)
            }
            Operation::Unsupported => Err(unsupported!("the op is not supported")),
        };
        self.builder.set_location(outer);
        self.skip_rewriting();
        // A lowering carries on past a broken shape rule, and whatever it says after that is a consequence.
        match outputs {
            Err(error) if error.is_located => Err(error),
            _ => self.builder.status().map_err(Error::from).and(outputs),
        }
    }

    fn lower(
        &self,
        site: &NodeSite,
        definition: &'static Definition,
        roles: &[Role],
        inputs: &mut [Value],
    ) -> Result<Vec<Value>> {
        if inputs.iter().any(Value::is_variant)
            && let Some(lower) = ops::variant::lowering(definition.name)
        {
            return lower(Context::new(self, site, definition, inputs));
        }
        let mut lengths = Vec::new();
        for (index, (input, role)) in inputs.iter_mut().zip(roles).enumerate() {
            *input = match (role, &*input) {
                (Role::Any | Role::Variable, _) => continue,
                (_, Value::Bounded(_)) if matches!(definition.lowering, Lowering::Identity) => continue,
                (_, Value::Bounded(bounded)) if ops::bounded::takes_bounded_axes(definition.name) => {
                    lengths.extend(bounded.unknowns());
                    self.marked(input)?.into()
                }
                // A list is a scalar to TensorFlow.
                (Role::Shape, _) if input.is_variant() => {
                    self.builder.constant(Literal::scalar(false)).into()
                }
                _ => self
                    .tensor(Some(site), input)
                    .map_err(|error| error.about(format_args!("input {index}")))?
                    .into(),
            };
        }
        let cx = Context::new(self, site, definition, inputs);
        let outputs = match lengths[..] {
            [] => run_lowering(cx)?,
            // Whatever is wrong may be so only for the bounds.
            _ => ops::bounded::lower(cx, definition.name, run_lowering)
                .map_err(|error| error.unless_sized(lengths))?,
        };
        self.remove_bounds()?;
        let settled = |output| match output {
            Value::Tensor(x) if self.has_bounds() => self.settled(self.builder.tensor(x)),
            other => Ok(other),
        };
        outputs.into_iter().map(settled).collect()
    }
}

fn run_lowering(cx: Context) -> Result<Vec<Value>> {
    match cx.definition().lowering {
        Lowering::One(lower) => Ok(vec![lower(cx)?.into()]),
        Lowering::Many(lower) => Ok(lower(cx)?.into_iter().map(Value::from).collect()),
        Lowering::Effect(lower) => {
            lower(cx).map(|()| cx.values().iter().take(cx.definition().outputs.len()).cloned().collect())
        }
        Lowering::General(lower) => lower(cx),
        Lowering::Identity | Lowering::Routing => Ok(cx.values().to_vec()),
    }
}
