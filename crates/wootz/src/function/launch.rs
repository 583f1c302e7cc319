//! One call of a function.

use std::sync::{Arc, MutexGuard};

use smallvec::smallvec;
use wootz_runtime::as_compiler;
use wootz_source::{self as source, Kind};

use super::argument::Given;
use super::cache::SignatureKey;
use super::compilation::{Compilation, Compiled};
use super::device::Stored;
use super::lower::{Lowered, lower};
use super::random::{Draw, replayed};
use super::resource::{Parts, ResourceState};
use crate::{Argument, Array, Error, Function, Result, RunOptions};

/// A call's hold on one argument.
pub(super) enum Hold<'a> {
    Array(&'a Array),
    Locked(MutexGuard<'a, ResourceState>),
    /// The resource at this earlier position.
    SameAs(usize),
    /// Tensors that the call only reads, and that nobody can change under it.
    Snapshot(Parts),
}

/// Locks each resource once. They are taken in address order, so calls cannot deadlock.
fn lock_resources(arguments: &[Argument]) -> Vec<Hold<'_>> {
    let (mut slots, mut cells) = (Vec::with_capacity(arguments.len()), Vec::new());
    for (position, argument) in arguments.iter().enumerate() {
        slots.push(match &argument.0 {
            Given::Array(array) => Hold::Array(array),
            Given::Resource(cell) => {
                cells.push((cell, position));
                Hold::SameAs(position)
            }
        });
    }
    cells.sort_unstable_by_key(|&(cell, position)| (Arc::as_ptr(cell), position));
    for same in cells.chunk_by(|a, b| Arc::ptr_eq(a.0, b.0)) {
        let (cell, first) = same[0];
        slots[first] = Hold::Locked(cell.lock());
        same[1..].iter().for_each(|&(_, position)| slots[position] = Hold::SameAs(first));
    }
    slots
}

/// A call that has locked its resources, and has the compilation for them as they are.
pub struct PreparedCall<'a> {
    function: &'a Function,
    slots: Vec<Hold<'a>>,
    /// What it will run.
    pub compilation: Compilation,
}

impl Function {
    pub(super) fn prepare<'a>(&'a self, arguments: &'a [Argument]) -> Result<PreparedCall<'a>> {
        self.check_count("argument", self.declared().len(), arguments.len())?;
        let mut made: Option<(Arc<SignatureKey>, Compilation)> = None;
        loop {
            let slots = lock_resources(arguments);
            let key = self.key(&slots)?;
            let found = match &made {
                Some((earlier, compilation)) if **earlier == key => Some(compilation.clone()),
                _ => self.0.cache.find(&key),
            };
            if let Some(compilation) = found {
                return Ok(PreparedCall { function: self, slots, compilation });
            }
            // Others may use the resources while we compile. But if that changed the signature once, it
            // might for ever, so the next time they wait.
            let (held, key) = (made.is_some().then_some(slots), Arc::new(key));
            let compile = || self.compile_signature(&key.signature);
            match (self.0.cache.find_or_compile(&key, self.declared(), compile), held) {
                (Ok(compilation), Some(slots)) => {
                    return Ok(PreparedCall { function: self, slots, compilation });
                }
                (Ok(compilation), None) => made = Some((key, compilation)),
                (Err(_), _) if self.has_found_constants(&key.signature) => {}
                (Err(error), _) => return Err(error),
            }
        }
    }

    fn has_found_constants(&self, signature: &[source::Argument]) -> bool {
        signature.iter().enumerate().any(|(position, argument)| {
            matches!(argument, source::Argument::Parameter(_))
                && self.0.source.kind(position) == Kind::Constant
        })
    }

    fn key(&self, slots: &[Hold<'_>]) -> Result<SignatureKey> {
        let (mut signature, device) = (Vec::with_capacity(slots.len()), self.0.client.device());
        for (position, (slot, parameter)) in slots.iter().zip(self.declared()).enumerate() {
            let fault = |what: &str| {
                Error::invalid_argument(format!("argument `{}` of `{}` {what}", parameter.name, self.name()))
            };
            signature.push(match (slot, self.0.source.kind(position)) {
                (Hold::Array(array), Kind::Resource) => {
                    return Err(fault(&format!("should be a resource, but is a {}", array.ty)));
                }
                (Hold::Array(array), _) if !parameter.accepts(&array.ty.0) => {
                    return Err(fault(&format!(
                        "should be a {}, but is a {}",
                        parameter.declared_type(),
                        array.ty
                    )));
                }
                (Hold::Array(array), Kind::Constant) => source::Argument::Constant(array.to_literal()?),
                (Hold::Array(array), Kind::Parameter) => source::Argument::Parameter((*array.ty.0).clone()),
                (Hold::Locked(state), Kind::Resource)
                    if let Some(part) = state.parts.iter().find(|part| !part.is_within_reach(device)) =>
                {
                    let place = part.device();
                    return Err(fault(&format!(
                        "is on `{place}`, but the call is on `{device}`: move it there first"
                    )));
                }
                (Hold::Locked(state), Kind::Resource) => match state.loss {
                    Some(loss) => return Err(fault(loss)),
                    None => source::Argument::Resource(state.resource.clone()),
                },
                (&Hold::SameAs(first), Kind::Resource) => source::Argument::SameAs(first),
                _ => return Err(fault("should be an array, but is a resource")),
            });
        }
        Ok(SignatureKey::new(self.0.id, signature))
    }

    fn compile_signature(&self, signature: &[source::Argument]) -> Result<Compilation> {
        as_compiler(|| {
            let lowered = lower(&*self.0.source, signature, &self.0.options)?;
            let mut options = self.0.options.compile.clone();
            options.donations.clone_from(&lowered.donations);
            let (computation, packings) = self.with_packed_weights(&lowered, signature)?;
            let executable = self.0.client.compile_with(&computation, &options)?;
            Ok(Compilation(Arc::new(Compiled { lowered, executable, packings })))
        })
    }
}

impl PreparedCall<'_> {
    /// Gives the outputs. With `replay`, the first words of the random state that are used have those values, and
    /// the values of the rest are added. A later call that is given them draws the same numbers.
    pub fn run(self, options: &RunOptions, replay: Option<&mut Vec<u64>>) -> Result<Vec<Array>> {
        let Self { function, mut slots, compilation } = self;
        let Compiled { lowered, executable, .. } = &*compilation.0;
        // Until the run starts, cancelling spoils nothing.
        options.cancel().map_or(Ok(()), |cancel| cancel.check()).map_err(Error::cancelled)?;
        snapshot(&mut slots, &compilation.0)?;

        let mut draw = lowered.random_state.as_ref().map(|ty| function.0.streams.draw(ty));
        let mut random_state = draw.as_mut().map(Draw::state).transpose()?;
        if let (Some(state), Some(words)) = (&mut random_state, replay) {
            *state = replayed(state, &lowered.random_words, words)?;
        }
        let mut operands = operands(&mut slots, lowered);
        if let Some(state) = &mut random_state {
            executable.admit(operands.len(), state)?;
            operands.push(state);
        }
        let mut results = executable.run_stored(operands, options).inspect_err(|error| {
            if !executable.has_kept_donations(error) {
                spoil(&mut slots, lowered, error);
            }
        })?;

        let next_random_state = results.pop_if(|_| draw.is_some());
        for update in lowered.updates.iter().rev() {
            let parts = results.drain(update.results.clone()).collect();
            if let Hold::Locked(state) = &mut slots[update.argument] {
                **state = ResourceState::new(update.resource.clone(), parts);
            }
        }
        drop(slots);
        draw.zip(next_random_state).map_or(Ok(()), |(draw, next)| draw.finish(next))?;
        let mut results = results.iter();
        let outputs = lowered.outputs.iter().map(|output| match &output.constant {
            Some(constant) => Ok(constant.clone()),
            None => results.next().expect("an output that is not constant has a result").to_array(),
        });
        let mut outputs = outputs.collect::<Result<Vec<_>>>()?;
        for (array, output) in outputs.iter_mut().zip(&lowered.outputs) {
            for (&axis, length) in output.bounded_axes.iter().zip(results.by_ref()) {
                let length = length.to_array()?.into_engine();
                *array = Array::from_engine(array.clone().into_engine().cropped(axis, &length)?);
            }
        }
        Ok(outputs)
    }
}

/// Readies each input for the program, and unlocks the resources that it does not modify.
fn snapshot(slots: &mut [Hold<'_>], Compiled { lowered, executable, packings }: &Compiled) -> Result<()> {
    for (position, input) in lowered.inputs.iter().enumerate() {
        let slot = &mut slots[input.argument];
        if let Hold::Array(array) = slot {
            *slot = Hold::Snapshot(smallvec![Stored::new((*array).clone())]);
        }
        if let (Hold::Locked(state), Some(packing)) = (&mut *slot, &packings[position]) {
            *slot = Hold::Snapshot(smallvec![state.packed(packing)?]);
        }
        executable.admit(position, &mut slot.parts()[input.part])?;
    }
    let mut modified = lowered.updates.iter().filter(|update| update.modified).peekable();
    for (position, slot) in slots.iter_mut().enumerate() {
        if let Hold::Locked(state) = slot
            && modified.next_if(|update| update.argument == position).is_none()
        {
            *slot = Hold::Snapshot(state.parts.clone());
        }
    }
    Ok(())
}

fn operands<'s>(slots: &'s mut [Hold<'_>], lowered: &Lowered) -> Vec<&'s mut Stored> {
    let mut operands = Vec::with_capacity(lowered.inputs.len() + 1);
    let mut inputs = lowered.inputs.iter().peekable();
    for (argument, slot) in slots.iter_mut().enumerate() {
        for (part, stored) in slot.parts().iter_mut().enumerate() {
            operands.extend(
                inputs.next_if(|input| (input.argument, input.part) == (argument, part)).map(|_| stored),
            );
        }
    }
    operands
}

fn spoil(slots: &mut [Hold<'_>], lowered: &Lowered, error: &Error) {
    for input in lowered.donations.iter().map(|&(parameter, _)| &lowered.inputs[parameter]) {
        if let Hold::Locked(state) = &mut slots[input.argument]
            && let Some(loss) = state.parts[input.part].loss(error)
        {
            state.loss = Some(loss);
        }
    }
}

impl Hold<'_> {
    fn parts(&mut self) -> &mut [Stored] {
        match self {
            Self::Locked(state) => &mut state.parts,
            Self::Snapshot(parts) => parts,
            Self::Array(_) | Self::SameAs(_) => &mut [],
        }
    }
}
