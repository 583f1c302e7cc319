//! The threads of a pool, and how they share a job.
//!
//! A job's chunks are dealt out in equal runs, one for each member, the caller being member 0. A member
//! works through its own run from the front, and then takes from the back of the others. So the same
//! chunks go to the same thread from job to job, and nobody waits for a thread that has not begun.
//!
//! A chunk is claimed *before* the job is read. The caller waits for every claimed chunk, so a member
//! that comes late finds either nothing or a chunk of whatever job is current.

use std::cell::UnsafeCell;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use wootz_abi::Task;

use crate::sleeper::{Patience, Sleeper};
use crate::system::{Cores, Process};

#[derive(Clone, Copy)]
pub(super) struct Job {
    pub task: Task,
    pub arguments: *const *mut u8,
}

/// The chunks of a run that nobody has claimed. It packs into one word, so that a claim is one exchange.
#[derive(Clone, Copy)]
struct Unclaimed {
    start: usize,
    end: usize,
    /// How many members may work on the job.
    members: usize,
}

impl Unclaimed {
    const BITS: u32 = 28;
    const MOST_CHUNKS: usize = (1 << Self::BITS) - 1;

    fn pack(self) -> u64 {
        (self.start | self.end << Self::BITS | self.members << (2 * Self::BITS)) as u64
    }

    fn unpack(word: u64) -> Self {
        let field = |number: u32| (word >> (number * Self::BITS)) as usize & Self::MOST_CHUNKS;
        Self { start: field(0), end: field(1), members: field(2) }
    }
}

/// Keeps a value off its neighbours' cache lines, and off those that are prefetched with them.
#[derive(Default)]
#[repr(align(128))]
struct Apart<T>(T);

#[derive(Default)]
struct Member {
    inbox: Apart<Inbox>,
    sleeper: Apart<Sleeper>,
}

#[derive(Default)]
struct Inbox {
    run: AtomicU64,
    /// Changes with each job, so that a member whose run was taken from it still stays awake.
    job_number: AtomicUsize,
}

#[derive(Default)]
struct Current {
    job: UnsafeCell<Option<Job>>,
    unfinished: AtomicUsize,
}

#[derive(Default)]
struct Turn {
    is_taken: AtomicBool,
    jobs: AtomicUsize,
}

pub(super) struct Team {
    pub process: Process,
    members: Box<[Member]>,
    is_stopped: AtomicBool,
    turn: Apart<Turn>,
    current: Apart<Current>,
}

// SAFETY: the job is written by whoever has the turn while no chunk is out, and read only with a chunk
// in hand. Its caller vouches that the task may run on any thread.
unsafe impl Sync for Team {}
// SAFETY: as for `Sync`.
unsafe impl Send for Team {}

impl Team {
    pub fn new(members: usize) -> Self {
        Self {
            process: Process::current(),
            members: (0..members).map(|_| Member::default()).collect(),
            is_stopped: AtomicBool::new(false),
            turn: Apart::default(),
            current: Apart::default(),
        }
    }

    pub fn start(self: Arc<Self>, cores: Cores) {
        for member in 1..self.members.len() {
            let team = self.clone();
            // The chunks of a member that has no thread are taken by the others.
            if cores.spawn(format!("wootz-{member}"), move || team.serve(member)).is_err() {
                break;
            }
        }
    }

    pub fn stop(&self) {
        self.is_stopped.store(true, Release);
        self.members.iter().for_each(|member| member.sleeper.0.wake());
    }

    /// Runs the job, or returns false if the team is busy.
    ///
    /// # Safety
    ///
    /// The task may be called with its arguments as [`wootz_abi::ParallelFor`] says.
    pub unsafe fn try_run(&self, job: Job, chunks: usize) -> bool {
        let (turn, current) = (&self.turn.0, &self.current.0);
        if chunks > Unclaimed::MOST_CHUNKS || turn.is_taken.swap(true, Acquire) {
            return false;
        }
        let job_number = turn.jobs.load(Relaxed).wrapping_add(1);
        turn.jobs.store(job_number, Relaxed);
        // SAFETY: this thread has the turn, and no chunk is out.
        unsafe { current.job.get().write(Some(job)) };
        current.unfinished.store(chunks, Relaxed);

        let members = chunks.min(self.members.len());
        let boundary = |member: usize| (chunks * member).div_ceil(members);
        // Last first, so that a member never wakes another whose run is not yet there.
        for member in (0..members).rev() {
            let inbox = &self.members[member].inbox.0;
            inbox.run.store(
                Unclaimed { start: boundary(member), end: boundary(member + 1), members }.pack(),
                Release,
            );
            inbox.job_number.store(job_number, Release);
        }
        if !self.work(0) {
            self.members[0].sleeper.0.wait_until(Patience::Spins, || current.unfinished.load(Acquire) == 0);
        }
        turn.is_taken.store(false, Release);
        true
    }

    fn serve(&self, member: usize) {
        let Member { inbox, sleeper } = &self.members[member];
        let mut seen = 0;
        loop {
            sleeper.0.wait_until(Patience::Spins, || {
                inbox.0.job_number.load(Relaxed) != seen || self.is_stopped.load(Relaxed)
            });
            if self.is_stopped.load(Relaxed) {
                return;
            }
            seen = inbox.0.job_number.load(Acquire);
            if self.work(member) {
                self.members[0].sleeper.0.wake();
            }
        }
    }

    /// Does chunks until none is left to claim, and tells whether that finished the job.
    fn work(&self, member: usize) -> bool {
        let members = Unclaimed::unpack(self.members[member].inbox.0.run.load(Relaxed)).members;
        // Waking is slow, so it spreads along a binary tree.
        for child in 2 * member + 1..members.min(2 * member + 3) {
            self.members[child].sleeper.0.wake();
        }
        let mut done = 0;
        for owner in (member..members).chain(0..member) {
            while let Some(chunk) = self.claim(member, owner) {
                // SAFETY: the job stays current until this chunk is reported, and the claim has checked
                // that `member` is a worker number that the job allows.
                unsafe {
                    let job = self.current.0.job.get().read().expect("a chunk belongs to a job");
                    (job.task)(job.arguments, chunk, member);
                }
                done += 1;
            }
        }
        done > 0 && self.current.0.unfinished.fetch_sub(done, AcqRel) == done
    }

    fn claim(&self, member: usize, owner: usize) -> Option<usize> {
        let mut chunk = 0;
        let claimed = self.members[owner].inbox.0.run.fetch_update(Acquire, Relaxed, |word| {
            let mut run = Unclaimed::unpack(word);
            if run.start == run.end || member >= run.members {
                return None;
            }
            if member == owner {
                chunk = run.start;
                run.start += 1;
            } else {
                run.end -= 1;
                chunk = run.end;
            }
            Some(run.pack())
        });
        claimed.ok().map(|_| chunk)
    }
}
