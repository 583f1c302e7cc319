//! One call of an executable: its arguments, the user's interrupts, and its results.

use std::borrow::Cow;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

use wootz::{Array, CancelToken, ElementType, RunOptions, Type, internal};
use wootz_pjrt::{Arguments, c};

use super::program::Program;
use super::{Loaded, background};
use crate::buffer::{Buffer, Contents};
use crate::client::Device;
use crate::embedder::{self, Interrupts};
use crate::error::{Error, Result};
use crate::event;
use crate::ffi::Context;
use crate::serve::{give, method, object};

/// A sheltered call that took less than this last time stays on the calling thread.
const BRIEF: Duration = Duration::from_millis(100);
const PROMISE_POLL: Duration = Duration::from_millis(1);

pub fn serve(api: &mut c::Api) {
    // SAFETY: for its one device, the host passes live handles of ours and room for every result.
    method(&mut api.LoadedExecutable_Execute, |Loaded { program, device, is_deleted }, args| unsafe {
        if is_deleted.load(Relaxed) {
            return Err(Error::invalid("the executable has been deleted"));
        }
        if args.num_devices != 1 {
            return Err(Error::invalid(format!("the program runs on one device, not {}", args.num_devices)));
        }
        let device = object(args.execute_device).unwrap_or(*device);
        let (kept, context) = match args.options.is_null() {
            true => (&[][..], None),
            false => Arguments::lend(args.options, |options| {
                let kept = options.non_donatable_input_indices;
                (wootz_pjrt::array(kept, options.num_non_donatable_input_indices), object(options.context))
            }),
        };
        let handles =
            if args.num_args == 0 { &[] } else { wootz_pjrt::array(*args.argument_lists, args.num_args) };
        let buffers =
            handles.iter().map(|&handle| object(handle)).collect::<Option<smallvec::SmallVec<[_; 16]>>>();
        let buffers = buffers.ok_or_else(|| Error::invalid("an argument is null"))?;

        let results = Call { program, device, buffers: &buffers, kept, context }.make()?;
        let places = program.executable.result_types().iter().zip(&program.origin.result_memories);
        for (position, (contents, (ty, &kind))) in results.into_iter().zip(places).enumerate() {
            let buffer = Buffer::new(ty.clone(), contents, device.memories()[usize::from(kind)]);
            (*args.output_lists).add(position).write(give(buffer));
        }
        if !args.device_complete_events.is_null() {
            args.device_complete_events.write(event::ready());
        }
        Ok(())
    });
}

struct Call<'a> {
    program: &'a Arc<Program>,
    device: &'static Device,
    buffers: &'a [&'a Buffer],
    /// The positions of the arguments that the caller does not give up.
    kept: &'a [i64],
    context: Option<&'a Context>,
}

impl Call<'_> {
    fn make(&self) -> Result<Vec<Contents>> {
        let (expected, given) = (self.program.executable.parameter_types().len(), self.buffers.len());
        if given != expected {
            return Err(Error::invalid(format!(
                "the program takes {expected} arguments, but was given {given}"
            )));
        }
        let Some(interrupts) = embedder::get().and_then(|embedder| embedder.interrupts()) else {
            return self.run_here(None);
        };
        let (token, donates) = (interrupts.token(), self.donated().next().is_some());
        interrupts.begin(false);
        while !token.is_cancelled() && self.buffers.iter().any(|buffer| buffer.is_pending()) {
            thread::sleep(PROMISE_POLL);
        }
        if donates && !token.is_cancelled() {
            interrupts.begin(true);
        }
        let outcome = match (token.is_cancelled(), donates) {
            (true, _) => Err(interrupted()),
            (false, true) => self.run_sheltered(interrupts),
            (false, false) => self.run_here(Some(token)),
        };
        if donates {
            interrupts.end_shelter();
        }
        // The interrupt may have reached a callback first, and come out as its failure.
        if outcome.is_err() && token.is_cancelled() {
            interrupts.raise();
            return Ok(self.results_of_no_run());
        }
        outcome
    }

    fn run_here(&self, cancel: Option<&CancelToken>) -> Result<Vec<Contents>> {
        let results = run(self.program, self.device, self.take_arguments()?, self.context, cancel)?;
        Ok(results.into_iter().map(|array| Contents::Ready(Ok(array))).collect())
    }

    fn run_sheltered(&self, interrupts: &dyn Interrupts) -> Result<Vec<Contents>> {
        let (program, device, start) = (self.program, self.device, Instant::now());
        let outcome = if program.was_brief.load(Relaxed) || program.sites.may_call_back() {
            self.run_here(Some(interrupts.token()))
        } else {
            let (arguments, program) = (self.take_arguments()?, program.clone());
            background::run(
                device,
                program.executable.result_types().len(),
                move |cancel| run(&program, device, arguments, None, Some(cancel)),
                || interrupts.is_holding() || interrupts.token().is_cancelled(),
            )
        };
        let is_brief = outcome.is_ok() && start.elapsed() < BRIEF && !interrupts.is_holding();
        program.was_brief.store(is_brief, Relaxed);
        outcome
    }

    /// Pairs of a parameter and the result that takes over its buffer.
    fn donated(&self) -> impl Iterator<Item = (usize, usize)> {
        self.program
            .donations
            .iter()
            .copied()
            .filter(|&(parameter, _)| !self.kept.contains(&(parameter as i64)))
    }

    /// Nothing is donated unless every argument is right. A buffer that is passed twice has two clones, and
    /// so is never overwritten.
    fn take_arguments(&self) -> Result<Vec<Cow<'static, Array>>> {
        let types = self.program.executable.parameter_types();
        let mut arguments = Vec::with_capacity(types.len());
        for (position, (buffer, ty)) in self.buffers.iter().zip(types).enumerate() {
            let array = buffer.array().and_then(|array| match array.ty() {
                given if given == ty => Ok(array),
                given => token(ty)
                    .unwrap_or_else(|| Err(Error::invalid(format!("expected a {ty}, found a {given}")))),
            });
            let array =
                array.map_err(|error| Error::new(error.code, format!("argument {position}: {error}")))?;
            arguments.push(Cow::Owned(array));
        }
        self.donated().for_each(|(parameter, _)| self.buffers[parameter].donate());
        Ok(arguments)
    }

    /// The embedder's exception keeps these from the user, but for two kinds that JAX stores first: a
    /// token that had failed would fail every later effect, and a reference must keep the value that it had.
    fn results_of_no_run(&self) -> Vec<Contents> {
        let types = self.program.executable.result_types();
        let failed = |ty| Contents::Ready(token(ty).unwrap_or_else(|| Err(interrupted())));
        let mut results = Vec::from_iter(types.iter().map(failed));
        for (parameter, result) in self.donated() {
            let argument = self.buffers[parameter];
            if let Some(contents) = argument.contents().ok().filter(|_| argument.ty == types[result]) {
                results[result] = contents;
            }
        }
        results
    }
}

fn interrupted() -> Error {
    Error::new(c::Error_Code::CANCELLED, "the run was interrupted")
}

fn token(ty: &Type) -> Option<Result<Array>> {
    (ty.element() == ElementType::Token).then(|| Ok(Array::from_bytes(ty.clone(), &[])?))
}

fn run(
    program: &Program,
    device: &Device,
    arguments: Vec<Cow<'_, Array>>,
    context: Option<&Context>,
    cancel: Option<&CancelToken>,
) -> Result<Vec<Array>> {
    let options = cancel.map_or_else(RunOptions::new, |token| RunOptions::new().cancel_token(token));
    let mut handler = program.sites.handler(context, device.id);
    Ok(internal::run(&program.executable, arguments, &options, Some(&mut handler))?)
}
