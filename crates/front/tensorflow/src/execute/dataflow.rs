//! Runs the steps of a body in order, with the meaning that TF1 gives to `Switch`, `Merge` and frames.
//!
//! An output of a `Switch` is dead if its predicate is known to be against it. Otherwise both sides run,
//! each under a guard: `Merge` selects by it, and effects depend on it. Every op is total, so that is safe.

use std::cell::RefCell;
use std::rc::Rc;

use wootz_ir::{ElementType, Literal, Tensor, TensorType};

use super::{Executor, Id, Loop, NodeSite, Value};
use crate::Result;
use crate::body::{Body, Frame, Input, Item, LoopVariable};

/// The predicates that must hold, or fail, for a value to be alive. They are sorted.
#[derive(Clone, Default, PartialEq)]
struct Liveness(Option<Rc<[(Id, bool)]>>);

impl Liveness {
    fn new(terms: Vec<(Id, bool)>) -> Self {
        Self((!terms.is_empty()).then(|| terms.into()))
    }

    fn terms(&self) -> &[(Id, bool)] {
        self.0.as_deref().unwrap_or_default()
    }

    /// Absent if the two contradict each other.
    fn and(&self, other: &Self) -> Option<Self> {
        if other.0.is_none() || self == other {
            return Some(self.clone());
        }
        let mut terms = [self.terms(), other.terms()].concat();
        terms.sort();
        terms.dedup();
        terms.windows(2).all(|pair| pair[0].0 != pair[1].0).then(|| Self::new(terms))
    }

    fn or(&self, other: &Self, executor: &Executor) -> Self {
        let (mut shared, ours): (Vec<_>, Vec<_>) =
            self.terms().iter().partition(|term| other.terms().contains(term));
        let theirs = Vec::from_iter(other.terms().iter().copied().filter(|term| !shared.contains(term)));
        let are_opposite = matches!((&ours[..], &theirs[..]), ([(a, _)], [(b, _)]) if a == b);
        if let (Some(a), Some(b)) = (Self::new(ours).tensor(executor), Self::new(theirs).tensor(executor))
            && !are_opposite
        {
            shared.push(((a | b).value(), true));
        }
        Self::new(shared)
    }

    /// Absent if it always holds.
    fn tensor<'b>(&self, executor: &'b Executor) -> Option<Tensor<'b>> {
        let term = |&(predicate, holds): &(Id, bool)| {
            let predicate = executor.builder.tensor(predicate);
            if holds { predicate } else { !predicate }
        };
        self.terms().iter().map(term).reduce(|a, b| a & b)
    }
}

/// A value that is not known to be dead.
type Live = (Value, Liveness);

/// What a step that is not known to be dead has left.
struct Ran {
    guard: Liveness,
    outputs: Vec<Option<Live>>,
}

impl Ran {
    fn new(guard: Liveness, outputs: Vec<Value>) -> Self {
        Self { outputs: outputs.into_iter().map(|value| Some((value, guard.clone()))).collect(), guard }
    }
}

/// One execution of a body.
struct Activation<'a> {
    executor: &'a Executor<'a>,
    caller: Option<&'a NodeSite<'a>>,
    body: &'a Body,
    arguments: &'a [Value],
    ran: RefCell<Vec<Option<Ran>>>,
}

pub(super) fn run(
    executor: &Executor,
    caller: Option<&NodeSite>,
    body: &Body,
    arguments: &[Value],
) -> Result<Vec<Value>> {
    let ran = RefCell::new(body.steps.iter().map(|_| None).collect());
    let activation = Activation { executor, caller, body, arguments, ran };
    activation.run_frame(&body.frames[0], false)?;
    body.results.iter().map(|&result| activation.required(result)).collect()
}

impl Activation<'_> {
    fn site(&self, step: usize) -> NodeSite<'_> {
        NodeSite { node: self.body.node(step), function: self.body.function.as_deref(), caller: self.caller }
    }

    fn input(&self, input: Input) -> Result<Option<Live>> {
        match input {
            Input::Argument(position) => Ok(Some((self.arguments[position].clone(), Liveness::default()))),
            Input::Output { step, index } => self.ran.borrow()[step].as_ref().map_or(Ok(None), |ran| {
                let missing = || self.site(step).locate(invalid!("it has no output {index}"));
                ran.outputs.get(index).cloned().ok_or_else(missing)
            }),
        }
    }

    /// A value that it is an error to be without. A reference is read.
    fn required(&self, input: Input) -> Result<Value> {
        self.required_as(input, false)
    }

    /// What a loop's variable is to be. That of a `RefMerge` stays a reference.
    fn carried(&self, variable: &LoopVariable, input: Input) -> Result<Value> {
        self.required_as(input, self.body.node(variable.merge).op == "RefMerge")
    }

    fn required_as(&self, input: Input, is_reference: bool) -> Result<Value> {
        const DEAD: &str = "its value is needed, but it is on the side of a Switch that is not taken";
        let site = match input {
            Input::Argument(position) => return Ok(self.arguments[position].clone()),
            Input::Output { step, .. } => self.site(step),
        };
        let (value, guard) = self.input(input)?.ok_or_else(|| site.locate(invalid!("{DEAD}")))?;
        guard.tensor(self.executor).map_or(Ok(()), |alive| self.executor.check(Some(&site), alive, DEAD))?;
        if is_reference {
            return Ok(value);
        }
        self.executor.dereferenced(Some(&site), &value).map_err(|error| site.locate(error))
    }

    fn guarded<T>(&self, guard: &Liveness, execute: impl FnOnce() -> T) -> T {
        let outer = self.executor.guard.get().map(|outer| self.executor.builder.tensor(outer));
        let both = [outer, guard.tensor(self.executor)].into_iter().flatten().reduce(|a, b| a & b);
        self.executor.with_guard(both.map(Tensor::value), execute)
    }

    /// Runs a frame's steps once, as if its `LoopCond` gave `continues`.
    fn run_frame(&self, frame: &Frame, continues: bool) -> Result<()> {
        for &item in &frame.order {
            match item {
                Item::Node(step) => {
                    let ran =
                        self.run_step(step, continues).map_err(|error| self.site(step).locate(error))?;
                    self.ran.borrow_mut()[step] = ran;
                }
                Item::Loop(inner) => self.run_loop(&self.body.frames[inner])?,
            }
        }
        Ok(())
    }

    fn run_step(&self, step: usize, continues: bool) -> Result<Option<Ran>> {
        let (site, op) = (self.site(step), self.body.routing_op(step));
        let inputs = self.body.steps[step].inputs.iter().map(|&input| self.input(input));
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        match op {
            "Merge" => return self.merge(&site, inputs),
            "ControlTrigger" => return Ok(Some(Ran::new(Liveness::default(), Vec::new()))),
            _ => {}
        }
        let Some((inputs, guard)) = self.together(inputs, &self.body.steps[step].controls) else {
            return Ok(None);
        };
        let outputs = match op {
            "Switch" => return self.switch(&site, &inputs, guard).map(Some),
            "LoopCond" => vec![self.executor.builder.constant(Literal::scalar(continues)).into()],
            _ => self.guarded(&guard, || self.executor.run_step(&site, self.body, step, inputs))?,
        };
        Ok(Some(Ran::new(guard, outputs)))
    }

    /// The values, and when they and the `controls` are all alive, unless that is never.
    fn together(&self, inputs: Vec<Option<Live>>, controls: &[usize]) -> Option<(Vec<Value>, Liveness)> {
        let ran = self.ran.borrow();
        let mut all = controls
            .iter()
            .try_fold(Liveness::default(), |all, &step| all.and(&ran[step].as_ref()?.guard))?;
        let mut values = Vec::with_capacity(inputs.len());
        for input in inputs {
            let (value, guard) = input?;
            all = all.and(&guard)?;
            values.push(value);
        }
        Some((values, all))
    }

    fn predicate(&self, site: &NodeSite, value: &Value) -> Result<Id> {
        let predicate = self.executor.tensor(Some(site), value)?;
        let ty = predicate.ty();
        ensure!(ty == TensorType::scalar(ElementType::Bool), "the predicate must be one bool, but is a {ty}");
        Ok(predicate.value())
    }

    fn switch(&self, site: &NodeSite, inputs: &[Value], guard: Liveness) -> Result<Ran> {
        let predicate = self.predicate(site, &inputs[1])?;
        let side = |holds: bool| {
            let guard = match self.executor.known_flag(predicate) {
                Some(known) => (known == holds).then(|| guard.clone()),
                None => guard.and(&Liveness::new(vec![(predicate, holds)])),
            };
            Some((inputs[0].clone(), guard?))
        };
        Ok(Ran { outputs: vec![side(false), side(true)], guard })
    }

    fn merge(&self, site: &NodeSite, inputs: Vec<Option<Live>>) -> Result<Option<Ran>> {
        let executor = self.executor;
        let mut merged: Option<(Vec<Value>, Liveness)> = None;
        for (index, (value, guard)) in
            inputs.into_iter().enumerate().filter_map(|(index, live)| Some((index, live?)))
        {
            let ours = vec![value, executor.builder.constant(Literal::scalar(index as i32)).into()];
            merged = Some(match merged {
                None => (ours, guard),
                Some((earlier, taken)) => {
                    let Some(predicate) = taken.tensor(executor) else {
                        return Ok(Some(Ran::new(taken, earlier)));
                    };
                    let choose = |(earlier, ours): (&Value, &Value)| {
                        if earlier == ours {
                            return Ok(ours.clone());
                        }
                        let earlier = self.guarded(&taken, || executor.dereferenced(Some(site), earlier))?;
                        let ours = self.guarded(&guard, || executor.dereferenced(Some(site), ours))?;
                        executor.select(predicate.value(), &earlier, &ours)
                    };
                    (
                        earlier.iter().zip(&ours).map(choose).collect::<Result<_>>()?,
                        taken.or(&guard, executor),
                    )
                }
            });
        }
        Ok(merged.map(|(outputs, guard)| Ran::new(guard, outputs)))
    }

    fn run_loop(&self, frame: &Frame) -> Result<()> {
        let site = self.site(frame.condition.unwrap_or(frame.enters[0]));
        let Some((_, guard)) = self.together(Vec::new(), &frame.enters) else {
            frame.exits.iter().for_each(|&exit| self.ran.borrow_mut()[exit] = None);
            return Ok(());
        };
        self.set_guards(&frame.enters, &Liveness::default());
        self.guarded(&guard, || self.iterate(&site, frame)).map_err(|error| site.locate(error))?;
        self.set_guards(&frame.exits, &guard);
        Ok(())
    }

    fn set_guards(&self, steps: &[usize], guard: &Liveness) {
        for &step in steps {
            if let Some(ran) = &mut self.ran.borrow_mut()[step] {
                ran.guard = guard.clone();
                ran.outputs.iter_mut().flatten().for_each(|(_, own)| *own = guard.clone());
            }
        }
    }

    /// The last pass, in which the condition fails, is the one that reaches the exits.
    fn iterate(&self, site: &NodeSite, frame: &Frame) -> Result<()> {
        let pass = |state: &[Value], continues: bool| {
            for (variable, value) in frame.variables.iter().zip(state) {
                self.ran.borrow_mut()[variable.merge] =
                    Some(Ran::new(Liveness::default(), vec![value.clone()]));
            }
            self.run_frame(frame, continues)
        };
        let Some(condition) = frame.condition else {
            ensure!(frame.variables.is_empty(), "its loop has no LoopCond");
            return pass(&[], false);
        };
        let initial = frame.variables.iter().map(|variable| self.carried(variable, variable.initial));
        let last = self.executor.repeat(
            initial.collect::<Result<_>>()?,
            &Loop {
                node: site.node,
                test: &|state| {
                    pass(state, false)?;
                    self.predicate(site, &self.required(self.body.steps[condition].inputs[0])?)
                },
                step: &|state| {
                    pass(state, true)?;
                    frame.variables.iter().map(|variable| self.carried(variable, variable.next)).collect()
                },
            },
        )?;
        pass(&last, false)
    }
}
