//! Fork-join over a fixed set of threads.

mod stopwatch;
mod team;

use std::ffi::c_void;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::{Arc, Mutex};
use std::time::Instant;
use std::{env, ptr};

use wootz_abi::{MOST_WORKERS, Task};

pub use stopwatch::JobTimes;
use team::{Job, Team};

use crate::float_mode::FloatMode;
use crate::system::Cores;

#[derive(Clone, Debug, thiserror::Error)]
#[error("WOOTZ_THREADS must be a positive whole number, but is `{0}`")]
pub struct BadThreadCount(String);

/// Its threads start with the first job, and end when it is dropped.
#[derive(Debug)]
pub struct ThreadPool {
    threads: usize,
    cores: Cores,
    /// Null, or from `Arc::into_raw`. A team that `fork` robbed of its threads is replaced and leaked.
    team: AtomicPtr<Team>,
    times: Option<Mutex<JobTimes>>,
}

impl ThreadPool {
    /// `threads` counts the caller, and is brought within `1..=MOST_WORKERS`.
    pub fn new(threads: usize) -> Self {
        Self {
            threads: threads.clamp(1, MOST_WORKERS),
            cores: Cores::of_process(),
            team: AtomicPtr::default(),
            times: None,
        }
    }

    /// A pool of one thread that times its jobs.
    pub fn stopwatch() -> Self {
        let mut pool = Self::new(1);
        pool.times = Some(Mutex::default());
        pool
    }

    /// What a [`stopwatch`](Self::stopwatch) has timed since the last call.
    pub fn take_job_times(&self) -> JobTimes {
        self.times.as_ref().map(|times| std::mem::take(&mut *crate::lock(times))).unwrap_or_default()
    }

    /// `WOOTZ_THREADS`, or else as many as the process's affinity and its cgroup's quota allow.
    pub fn default_threads() -> Result<usize, BadThreadCount> {
        let Some(text) = env::var_os("WOOTZ_THREADS").filter(|text| !text.is_empty()) else {
            return Ok(Cores::of_process().parallelism());
        };
        let text = text.to_string_lossy();
        text.parse().ok().filter(|&threads| threads > 0).ok_or_else(|| BadThreadCount(text.into()))
    }

    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Runs `body` on each of `0..chunks`, in the standard floating-point mode. If it panics, the process ends.
    pub fn for_each<F: Fn(usize) + Sync>(&self, chunks: usize, body: &F) {
        unsafe extern "C" fn task<F: Fn(usize)>(body: *const *mut u8, chunk: usize, _: usize) {
            // SAFETY: the pointer is to `for_each`'s closure.
            unsafe { (*body.cast::<F>())(chunk) }
        }
        let _mode = FloatMode::STANDARD.enter();
        // SAFETY: the closure is `Sync`, and outlives the job.
        unsafe {
            Self::parallel_for(ptr::from_ref(self).cast(), task::<F>, ptr::from_ref(body).cast(), chunks)
        }
    }

    /// An [`abi::ParallelFor`](wootz_abi::ParallelFor).
    ///
    /// # Safety
    ///
    /// `pool` points to a `ThreadPool`, and `task` may be called with `arguments` as that type says.
    pub unsafe extern "C" fn parallel_for(
        pool: *const c_void,
        task: Task,
        arguments: *const *mut u8,
        chunks: usize,
    ) {
        // SAFETY: the caller vouches for the pool and the task.
        unsafe {
            let pool = &*pool.cast::<Self>();
            if !(chunks.min(pool.threads) > 1 && pool.team().try_run(Job { task, arguments }, chunks)) {
                let timed = pool.times.as_ref().map(|times| (times, Instant::now()));
                (0..chunks).for_each(|chunk| task(arguments, chunk, 0));
                if let Some((times, start)) = timed {
                    crate::lock(times).add(chunks, start.elapsed());
                }
            }
        }
    }

    fn team(&self) -> &Team {
        loop {
            let known = self.team.load(Acquire);
            // SAFETY: a team that was stored lives at least until the pool is dropped.
            if let Some(team) = unsafe { known.as_ref() }.filter(|team| team.process.is_current()) {
                return team;
            }
            let team = Arc::new(Team::new(self.threads));
            let stored = Arc::into_raw(team.clone()).cast_mut();
            match self.team.compare_exchange(known, stored, AcqRel, Acquire) {
                Ok(_) => team.start(self.cores),
                // SAFETY: the pointer came from `into_raw` and went nowhere.
                Err(_) => drop(unsafe { Arc::from_raw(stored) }),
            }
        }
    }
}

impl Drop for ThreadPool {
    fn drop(&mut self) {
        let stored = *self.team.get_mut();
        // SAFETY: the pointer is null or came from `into_raw`, and is not used again.
        unsafe {
            if stored.as_ref().is_some_and(|team| team.process.is_current()) {
                Arc::from_raw(stored).stop();
            }
        }
    }
}
