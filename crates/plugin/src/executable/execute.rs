//! One call of an executable: its arguments, the user's interrupts, and its results.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{ptr, slice, thread};

use smallvec::SmallVec;
use wootz_engine::Array;
use wootz_ir::{ElementType, TensorType};
use wootz_pjrt::{Arguments, c};
use wootz_runtime::Cancel;

use super::launch::{self, launch};
use super::{Loaded, background};
use crate::buffer::{Buffer, Contents};
use crate::device::Device;
use crate::embedder::{self, Interrupts};
use crate::error::{Error, Result};
use crate::event;
use crate::ffi::RunContext;
use crate::serve::{give, method, object};

/// A sheltered call that took less than this last time stays on the calling thread.
const BRIEF: Duration = Duration::from_millis(100);
const PROMISE_POLL: Duration = Duration::from_millis(1);

pub fn serve(api: &mut c::Api) {
    // SAFETY: for each device, the host passes live handles of ours and room for every result.
    method(&mut api.LoadedExecutable_Execute, |loaded, args| unsafe {
        let Loaded { program, team, is_deleted, .. } = &**loaded;
        if is_deleted.load(Relaxed) {
            return Err(Error::invalid("the executable has been deleted"));
        }
        let chosen = object(args.execute_device).filter(|_| team.assignment.by_rank.len() == 1);
        let devices = chosen.as_ref().map_or(&team.devices[..], slice::from_ref);
        let (expected, given) = (program.parameters.len(), args.num_args);
        if args.num_devices != devices.len() {
            let (expected, given) = (devices.len(), args.num_devices);
            return Err(Error::invalid(format!("the program runs on {expected} devices here, not {given}")));
        } else if devices.is_empty() {
            return Ok(());
        } else if given != expected {
            return Err(Error::invalid(format!(
                "the program takes {expected} arguments, but was given {given}"
            )));
        }
        let (kept, context) = match args.options.is_null() {
            true => (&[][..], None),
            false => Arguments::lend(args.options, |options| {
                let kept = options.non_donatable_input_indices;
                (wootz_pjrt::array(kept, options.num_non_donatable_input_indices), object(options.context))
            }),
        };
        let lists = wootz_pjrt::array(args.argument_lists, if given == 0 { 0 } else { devices.len() });
        let handles = lists.iter().flat_map(|&list| wootz_pjrt::array(list, given));
        let buffers = handles.map(|&handle| object(handle)).collect::<Option<SmallVec<[_; 16]>>>();
        let buffers = buffers.ok_or_else(|| Error::invalid("an argument is null"))?;

        let mut results = Execution { loaded, devices, buffers: &buffers, kept, context }.make()?.into_iter();
        for (list, device) in devices.iter().enumerate() {
            let places = program.results.iter().zip(&program.origin.result_memories);
            for (position, ((shape, &kind), contents)) in places.zip(&mut results).enumerate() {
                let buffer = Buffer::new(shape.clone(), contents, device.memories()[usize::from(kind)]);
                args.output_lists.add(list).read().add(position).write(give(buffer));
            }
            if !args.device_complete_events.is_null() {
                args.device_complete_events.add(list).write(event::ready());
            }
        }
        Ok(())
    });
}

/// Its buffers and its results are each device's in turn.
struct Execution<'a> {
    loaded: &'a Arc<Loaded>,
    devices: &'a [&'static Device],
    buffers: &'a [&'a Buffer],
    /// The positions of the arguments that the caller does not give up.
    kept: &'a [i64],
    context: Option<&'a RunContext>,
}

impl Execution<'_> {
    fn make(&self) -> Result<Vec<Contents>> {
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
        let is_refused = token.is_cancelled();
        let outcome = if is_refused {
            launch::abandon(self.loaded);
            Err(Error::interrupted())
        } else if donates {
            self.run_sheltered(interrupts)
        } else {
            self.run_here(Some(token))
        };
        if donates {
            interrupts.end_shelter();
        }
        if is_refused && donates && interrupts.raise_in_place_of_error() {
            return outcome;
        }
        // The interrupt may have reached a callback first, and come out as its failure.
        if outcome.is_err() && token.is_cancelled() {
            interrupts.raise();
            return Ok(self.results_of_no_run());
        }
        outcome
    }

    fn run_here(&self, cancel: Option<&Arc<Cancel>>) -> Result<Vec<Contents>> {
        let results = launch(self.loaded, self.devices[0], self.take_arguments()?, self.context, cancel)?;
        Ok(results.into_iter().map(|array| Contents::Ready(Ok(array))).collect())
    }

    fn run_sheltered(&self, interrupts: &dyn Interrupts) -> Result<Vec<Contents>> {
        let (Loaded { program, team, was_brief, .. }, start) = (&**self.loaded, Instant::now());
        let may_call_back = program.sites.may_call_back() || team.channel.is_some();
        let outcome = if was_brief.load(Relaxed) || program.is_slight() || may_call_back {
            self.run_here(Some(interrupts.token()))
        } else {
            let (arguments, loaded, device) = (self.take_arguments()?, self.loaded.clone(), self.devices[0]);
            background::run(
                device,
                self.devices.len() * program.results.len(),
                move |cancel| launch(&loaded, device, arguments, None, Some(cancel)),
                || interrupts.is_holding() || interrupts.token().is_cancelled(),
            )
        };
        was_brief.store(outcome.is_ok() && start.elapsed() < BRIEF && !interrupts.is_holding(), Relaxed);
        outcome
    }

    /// Pairs of an argument and the result that takes over its buffer.
    fn donated(&self) -> impl Iterator<Item = (usize, usize)> {
        let program = &self.loaded.program;
        let given =
            program.donations.iter().filter(|&&(parameter, _)| !self.kept.contains(&(parameter as i64)));
        given.flat_map(|&(parameter, result)| {
            let (parameters, results) = (program.parameters.len(), program.results.len());
            (0..self.devices.len())
                .map(move |device| (device * parameters + parameter, device * results + result))
        })
    }

    /// As on XLA, a buffer that is donated cannot be passed again.
    fn check_donations(&self) -> Result<()> {
        let address = |argument: usize| ptr::from_ref(self.buffers[argument]);
        let mut donated =
            SmallVec::<[_; 16]>::from_iter(self.donated().map(|(argument, _)| (address(argument), argument)));
        donated.sort_unstable();
        let count = self.loaded.program.parameters.len();
        for argument in 0..if donated.is_empty() { 0 } else { self.buffers.len() } {
            let first = donated.partition_point(|&(given, _)| given < address(argument));
            if let Some(&(_, other)) =
                donated.get(first).filter(|&&(given, other)| given == address(argument) && other != argument)
            {
                let (other, argument) = (other % count, argument % count);
                return Err(Error::invalid(format!(
                    "argument {other} is donated, and the same buffer is argument {argument}"
                )));
            }
        }
        Ok(())
    }

    /// Nothing is donated unless every argument is right.
    fn take_arguments(&self) -> Result<Vec<Vec<Array>>> {
        let shapes = &self.loaded.program.parameters;
        let take = |device: usize| {
            let mut arguments = Vec::with_capacity(shapes.len());
            for (position, (shape, buffer)) in
                shapes.iter().zip(&self.buffers[device * shapes.len()..]).enumerate()
            {
                let array = token(&shape.ty).unwrap_or_else(|| buffer.array_as(shape));
                let array =
                    array.map_err(|error| Error::new(error.code, format!("argument {position}: {error}")))?;
                arguments.push(array);
            }
            Ok(arguments)
        };
        let arguments =
            self.check_donations().and_then(|()| (0..self.devices.len()).map(take).collect::<Result<_>>());
        let arguments = arguments.inspect_err(|_| launch::abandon(self.loaded))?;
        self.donated().for_each(|(argument, _)| self.buffers[argument].donate());
        Ok(arguments)
    }

    /// The embedder's exception keeps these from the user, but for two kinds that JAX stores first: a
    /// token that had failed would fail every later effect, and a reference must keep the value that it had.
    fn results_of_no_run(&self) -> Vec<Contents> {
        let shapes = Vec::from_iter(self.devices.iter().flat_map(|_| &self.loaded.program.results));
        let failed = |ty| Contents::Ready(token(ty).unwrap_or_else(|| Err(Error::interrupted())));
        let mut results = Vec::from_iter(shapes.iter().map(|shape| failed(&shape.ty)));
        for (argument, result) in self.donated() {
            let argument = self.buffers[argument];
            if let Some(contents) = argument.contents().ok().filter(|_| argument.shape == *shapes[result]) {
                results[result] = contents;
            }
        }
        results
    }
}

fn token(ty: &Arc<TensorType>) -> Option<Result<Array>> {
    (ty.element == ElementType::Token).then(|| Ok(Array::from_bytes(ty.clone(), &[])?))
}
