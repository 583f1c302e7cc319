//! A run on another thread, which its caller waits for but can leave.
//!
//! A call that has overwritten donated arguments cannot be undone. If the user interrupts a long one, it
//! returns promises of its results, and the run goes on. It ends early only at a further interrupt, or
//! when nobody is left to want them.

use std::sync::{Arc, Mutex, Weak};

use wootz_engine::Array;
use wootz_runtime::{Cancel, Countdown, Patience};

use crate::buffer::{Contents, Promise};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::lock;

/// Cancels its run when it is dropped.
struct Claim(Arc<Cancel>);

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.set();
    }
}

static LEFT_RUNNING: Mutex<Vec<Weak<Claim>>> = Mutex::new(Vec::new());

/// Ends every run that an interrupt left going. Their results fail.
pub fn cancel_background_runs() {
    lock(&LEFT_RUNNING).drain(..).filter_map(|claim| claim.upgrade()).for_each(|claim| claim.0.set());
}

#[derive(Default)]
enum RunProgress {
    #[default]
    Running,
    Finished(Result<Vec<Array>>),
    Left(Vec<Arc<Promise>>),
}

/// The `count` results of `work`, or promises of them if `leaves` before it ends.
pub fn run(
    device: &'static Device,
    count: usize,
    work: impl FnOnce(&Arc<Cancel>) -> Result<Vec<Array>> + Send + 'static,
    leaves: impl Fn() -> bool,
) -> Result<Vec<Contents>> {
    let shared = Arc::new((Mutex::<RunProgress>::default(), Countdown::new(1)));
    let (token, theirs) = (Arc::new(Cancel::new()), shared.clone());
    let claim = Arc::new(Claim(token.clone()));
    let finish = move |outcome: Result<Vec<Array>>| {
        let mut progress = lock(&theirs.0);
        match std::mem::take(&mut *progress) {
            RunProgress::Left(promises) => keep(promises, outcome),
            _ => *progress = RunProgress::Finished(outcome),
        }
        drop(progress);
        theirs.1.count();
    };
    let work = move || Error::catching("a run", || work(&token));
    device.crew.start(Patience::Sleeps, work, finish).map_err(Error::no_thread)?;
    shared.1.wait(Patience::Sleeps, leaves);

    let mut progress = lock(&shared.0);
    if let RunProgress::Finished(outcome) = std::mem::take(&mut *progress) {
        return Ok(outcome?.into_iter().map(|array| Contents::Ready(Ok(array))).collect());
    }
    let promises = Vec::from_iter((0..count).map(|_| Arc::<Promise>::default()));
    *progress = RunProgress::Left(promises.clone());
    lock(&LEFT_RUNNING).push(Arc::downgrade(&claim));
    Ok(promises.into_iter().map(|promise| Contents::Promised(promise, claim.clone())).collect())
}

fn keep(promises: Vec<Arc<Promise>>, outcome: Result<Vec<Array>>) {
    match outcome {
        Ok(arrays) => promises.into_iter().zip(arrays).for_each(|(promise, array)| promise.keep(Ok(array))),
        Err(error) => promises.into_iter().for_each(|promise| promise.keep(Err(error.clone()))),
    }
}
