//! Lasting threads that whole runs are handed to.
//!
//! Runs may wait for one another, and a run's callback may start another, so none is ever queued: work
//! goes to an idle thread, or else to a new one.

use std::io;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Mutex};

use crate::lock;
use crate::sleeper::{Patience, Sleeper};
use crate::system::{Cores, Process};

/// Calls its argument to say that the thread can be given other work.
type CrewWork = Box<dyn FnOnce(&dyn Fn()) + Send>;

#[derive(Default)]
struct Hand {
    work: Mutex<Option<(CrewWork, Patience)>>,
    has_work: AtomicBool,
    sleeper: Sleeper,
}

/// Its threads are made when they are first needed, and never end.
pub struct Crew {
    name: String,
    cores: Cores,
    idle: Mutex<Vec<(Process, Arc<Hand>)>>,
}

impl Crew {
    pub fn new(name: String) -> Self {
        Self { name, cores: Cores::of_process(), idle: Mutex::default() }
    }

    /// Does `work` on another thread, and then `finish`. By then that thread counts as idle, so that whoever
    /// `finish` wakes can have it again. Neither may panic. `patience` is how it waits for the next.
    pub fn start<T>(
        &'static self,
        patience: Patience,
        work: impl FnOnce() -> T + Send + 'static,
        finish: impl FnOnce(T) + Send + 'static,
    ) -> io::Result<()> {
        let idle = {
            let mut idle = lock(&self.idle);
            std::iter::from_fn(|| idle.pop()).find(|(process, _)| process.is_current())
        };
        let hand = idle.map_or_else(|| self.hire(), |(_, hand)| Ok(hand))?;
        let whole = move |become_idle: &dyn Fn()| {
            let outcome = work();
            become_idle();
            finish(outcome);
        };
        *lock(&hand.work) = Some((Box::new(whole), patience));
        hand.has_work.store(true, Release);
        hand.sleeper.wake();
        Ok(())
    }

    fn hire(&'static self) -> io::Result<Arc<Hand>> {
        let hired = Arc::<Hand>::default();
        let hand = hired.clone();
        self.cores.spawn(self.name.clone(), move || {
            let mut patience = Patience::Yields;
            loop {
                hand.sleeper.wait_until(patience, || hand.has_work.load(Acquire));
                hand.has_work.store(false, Release);
                let next = lock(&hand.work).take();
                let work;
                (work, patience) = next.expect("the work is there before its flag");
                work(&|| lock(&self.idle).push((Process::current(), hand.clone())));
            }
        })?;
        Ok(hired)
    }
}

/// Lets one thread wait for several others to finish.
pub struct Countdown {
    left: AtomicUsize,
    sleeper: Sleeper,
}

impl Countdown {
    pub fn new(count: usize) -> Self {
        Self { left: count.into(), sleeper: Sleeper::default() }
    }

    pub fn count(&self) {
        if self.left.fetch_sub(1, AcqRel) == 1 {
            self.sleeper.wake();
        }
    }

    /// Waits for zero, or until `gives_up`, which is asked many times a second. Tells whether it came.
    pub fn wait(&self, patience: Patience, gives_up: impl Fn() -> bool) -> bool {
        self.sleeper.poll_until(patience, || self.left.load(Acquire) == 0 || gives_up());
        self.left.load(Acquire) == 0
    }
}
