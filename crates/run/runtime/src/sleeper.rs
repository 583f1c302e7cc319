//! Waiting that is quick when the wait is short, and free when it is long.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, fence};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{hint, thread};

/// For this long a waiter keeps its core.
const SPIN: Duration = Duration::from_micros(20);
/// Until this long it stays awake, but lets any other thread have the core. Waking a parked thread
/// takes some 40 µs, so parking pays only for waits that are several times longer.
const STAY_AWAKE: Duration = Duration::from_micros(300);
const POLLS_PER_CLOCK_READING: usize = 64;

const POLL_PERIOD: Duration = Duration::from_millis(10);

/// How a waiter starts. Each kind goes on to those after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Patience {
    /// For one that has a core to itself.
    Spins,
    /// For one that shares its core with the threads that it waits for.
    Yields,
    /// For a wait that will be long.
    Sleeps,
}

/// Where one thread waits for a condition on atomics.
#[derive(Default)]
pub(crate) struct Sleeper {
    is_parked: AtomicBool,
    lock: Mutex<()>,
    woken: Condvar,
}

impl Sleeper {
    pub fn wait_until(&self, patience: Patience, ready: impl Fn() -> bool) {
        if !stays_awake_until(patience, &ready) {
            self.park_until(Duration::MAX, ready);
        }
    }

    /// For a condition that may come true with no call of [`wake`](Self::wake), as by a signal handler.
    pub fn poll_until(&self, patience: Patience, ready: impl Fn() -> bool) {
        if !stays_awake_until(patience, &ready) {
            self.park_until(POLL_PERIOD, ready);
        }
    }

    fn park_until(&self, period: Duration, ready: impl Fn() -> bool) {
        let mut guard = crate::lock(&self.lock);
        loop {
            self.is_parked.store(true, Relaxed);
            // With the fence in `wake`: either this thread sees the condition, or the waker sees the flag.
            fence(SeqCst);
            if ready() {
                break;
            }
            guard = self.woken.wait_timeout(guard, period).unwrap_or_else(PoisonError::into_inner).0;
        }
        self.is_parked.store(false, Relaxed);
    }

    /// Call this after making the condition true.
    pub fn wake(&self) {
        fence(SeqCst);
        // Clearing the flag spares later callers a system call while the thread is on its way.
        if self.is_parked.load(Relaxed) && self.is_parked.swap(false, Relaxed) {
            drop(self.lock.lock());
            self.woken.notify_one();
        }
    }
}

/// Tells whether the condition came true in the time that it pays to stay awake.
fn stays_awake_until(patience: Patience, ready: impl Fn() -> bool) -> bool {
    let (polls, spin) = match patience {
        Patience::Spins => (POLLS_PER_CLOCK_READING, SPIN),
        Patience::Yields => (1, Duration::ZERO),
        Patience::Sleeps => return false,
    };
    let mut start = None;
    loop {
        for _ in 0..polls {
            if ready() {
                return true;
            }
            hint::spin_loop();
        }
        match start.get_or_insert_with(Instant::now).elapsed() {
            waited if waited < spin => {}
            waited if waited < STAY_AWAKE => thread::yield_now(),
            _ => return false,
        }
    }
}
