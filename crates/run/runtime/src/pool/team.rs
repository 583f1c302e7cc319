//! The threads of a pool, and how they share a job.
//!
//! A job's chunks are dealt out in nearly equal runs, one for each member, the caller being member 0. No more
//! members take part than there are chunks. Dealing spreads along a tree, as waking does: one who holds the runs of
//! several members hands half of them on, until only its own is left. So a job starts in logarithmic time.
//!
//! A member works through its own run from the front, and then takes from the back of whatever the others hold,
//! dealt or not. So the same chunks go to the same thread from job to job, and nobody waits for a thread that has
//! not begun.
//!
//! A chunk is claimed *before* the job is read. The caller waits for every claimed chunk, so a member
//! that comes late finds either nothing or a chunk of the job that is current.

use std::cell::UnsafeCell;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use smallvec::SmallVec;
use wootz_abi::{MOST_WORKERS, Task};

use crate::sleeper::{Patience, Sleeper};
use crate::system::{Cores, Process, current_core, move_off};

/// A member that starts on a job looks whether it shares its core with another, unless it did less than this long ago.
const SPREAD_PERIOD: Duration = Duration::from_millis(1);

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
    /// For how many members they are: the one that holds them, and those after it.
    heirs: usize,
    /// How many members may work on the job.
    members: usize,
    /// The job's number, modulo `TAGS`. It keeps a member that is still searching for chunks of the last job from
    /// starting on one of this job's while its heirs wait to be dealt theirs.
    tag: usize,
}

const _: () = assert!(MOST_WORKERS <= u8::MAX as usize);

impl Unclaimed {
    const BITS: u32 = 23;
    const TAGS: usize = 4;
    const MOST_CHUNKS: usize = (1 << Self::BITS) - 1;

    fn pack(self) -> u64 {
        let chunks = self.start | self.end << Self::BITS | self.tag << (2 * Self::BITS);
        (chunks | self.heirs << 48 | self.members << 56) as u64
    }

    fn unpack(word: u64) -> Self {
        let [start, end, tag] =
            [0, 1, 2].map(|field| (word >> (field * Self::BITS)) as usize & Self::MOST_CHUNKS);
        let [.., heirs, members] = word.to_le_bytes().map(usize::from);
        Self { start, end, heirs, members, tag: tag % Self::TAGS }
    }

    /// Gives up the share of the later half of the heirs. If there is a chunk, it keeps one.
    fn split_off(&mut self) -> Self {
        let kept = self.heirs.div_ceil(2);
        let middle = self.start + ((self.end - self.start) * kept).div_ceil(self.heirs);
        let later = Self { start: middle, heirs: self.heirs - kept, ..*self };
        (self.end, self.heirs) = (middle, kept);
        later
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
    /// Where it was when it last looked: the caller at every job, and the others once in a `SPREAD_PERIOD` at most.
    core: Apart<AtomicUsize>,
}

impl Member {
    fn note_core(&self) -> Option<usize> {
        current_core().inspect(|&core| self.core.0.store(core, Relaxed))
    }
}

#[derive(Default)]
struct Inbox {
    run: AtomicU64,
    /// That of the last job that it was dealt a run of. The member waits for this to change, not for chunks, so it
    /// stays awake even if its run was taken from it.
    job_number: AtomicUsize,
}

#[derive(Default)]
struct Current {
    job: UnsafeCell<Option<Job>>,
    number: AtomicUsize,
    unfinished: AtomicUsize,
}

pub(super) struct Team {
    pub process: Process,
    members: Box<[Member]>,
    is_stopped: AtomicBool,
    /// Whoever sets it has the turn.
    is_busy: Apart<AtomicBool>,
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
            is_busy: Apart::default(),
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

    /// Runs the job, or returns false if the team is busy or the chunks are too many to pack.
    ///
    /// # Safety
    ///
    /// The task may be called with its arguments as [`wootz_abi::ParallelFor`] says.
    pub unsafe fn try_run(&self, job: Job, chunks: usize) -> bool {
        let current = &self.current.0;
        if chunks > Unclaimed::MOST_CHUNKS || self.is_busy.0.swap(true, Acquire) {
            return false;
        }
        // SAFETY: this thread has the turn, and no chunk is out.
        unsafe { current.job.get().write(Some(job)) };
        let number = current.number.load(Relaxed).wrapping_add(1);
        current.number.store(number, Relaxed);
        current.unfinished.store(chunks, Relaxed);

        let members = chunks.min(self.members.len());
        let whole =
            Unclaimed { start: 0, end: chunks, heirs: members, members, tag: number % Unclaimed::TAGS };
        self.members[0].note_core();
        self.deal(0, whole);
        if !self.work(0, whole) {
            self.members[0].sleeper.0.wait_until(Patience::Spins, || current.unfinished.load(Acquire) == 0);
        }
        self.is_busy.0.store(false, Release);
        true
    }

    fn serve(&self, member: usize) {
        let Member { inbox, sleeper, .. } = &self.members[member];
        let (mut seen, mut next_spread) = (0, Instant::now());
        loop {
            sleeper.0.wait_until(Patience::Spins, || {
                inbox.0.job_number.load(Relaxed) != seen || self.is_stopped.load(Relaxed)
            });
            if self.is_stopped.load(Relaxed) {
                return;
            }
            seen = inbox.0.job_number.load(Acquire);
            if Instant::now() >= next_spread {
                self.spread(member);
                next_spread = Instant::now() + SPREAD_PERIOD;
            }
            let take_whole = |word| {
                let run = Unclaimed::unpack(word);
                (run.heirs > 1 && run.start < run.end).then(|| Unclaimed { end: run.start, ..run }.pack())
            };
            let taken = inbox.0.run.fetch_update(Acquire, Relaxed, take_whole);
            let run = Unclaimed::unpack(taken.unwrap_or_else(|word| word));
            if taken.is_ok() {
                self.deal(member, run);
            }
            if self.work(member, run) {
                self.members[0].sleeper.0.wake();
            }
        }
    }

    /// Leaves a core that an earlier member has. The system puts two on one wherever the others look busy, as they do
    /// for a tenth of a second after a call of BLAS, whose threads only yield to pass the time.
    fn spread(&self, member: usize) {
        let taken = self.members[..member].iter().map(|earlier| earlier.core.0.load(Relaxed));
        if self.members[member].note_core().is_some_and(|own| taken.clone().any(|core| core == own)) {
            move_off(taken);
            self.members[member].note_core();
        }
    }

    /// Hands on what of `run` is for other members. The dealer has a chunk in hand until its last store, so the job
    /// cannot end, and the next be dealt, before that.
    fn deal(&self, dealer: usize, mut run: Unclaimed) {
        let job_number = self.current.0.number.load(Relaxed);
        let mut handed_to = SmallVec::<[&Member; 8]>::new();
        while run.heirs > 1 {
            let later = run.split_off();
            let heir = &self.members[dealer + run.heirs];
            heir.inbox.0.run.store(later.pack(), Release);
            heir.inbox.0.job_number.store(job_number, Release);
            handed_to.push(heir);
        }
        self.members[dealer].inbox.0.run.store(run.pack(), Release);
        handed_to.into_iter().for_each(|heir| heir.sleeper.0.wake());
    }

    /// Does chunks of a run's job until none is left to claim, and tells whether that finished it.
    fn work(&self, member: usize, Unclaimed { members, tag, .. }: Unclaimed) -> bool {
        // Each run is reported at once, so that the end of a job does not wait for a search through all the inboxes.
        (member..members).chain(0..member).any(|owner| {
            let mut done = 0;
            while let Some(chunk) = self.claim(member, owner, tag) {
                // SAFETY: the job stays current until this chunk is reported, and the claim has checked
                // that `member` is a worker number that the job allows.
                unsafe {
                    let job = self.current.0.job.get().read().expect("a chunk belongs to a job");
                    (job.task)(job.arguments, chunk, member);
                }
                done += 1;
            }
            done > 0 && self.current.0.unfinished.fetch_sub(done, AcqRel) == done
        })
    }

    fn claim(&self, member: usize, owner: usize, tag: usize) -> Option<usize> {
        let mut chunk = 0;
        let claimed = self.members[owner].inbox.0.run.fetch_update(Acquire, Relaxed, |word| {
            let mut run = Unclaimed::unpack(word);
            if run.start == run.end || member >= run.members || run.tag != tag {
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
