//! A barrier that can be broken, but only while nobody is at work on what its members brought.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

/// One word: how often it has been held, whether it is broken, and how many have arrived this time.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Meeting(AtomicU64);

const BROKEN: u64 = 1 << 31;
const ROUND: u64 = 1 << 32;

#[derive(Clone, Copy)]
pub(super) struct Round(u64);

pub(super) enum Arrival {
    /// It must [`release`](Meeting::release) the rest, or [`give_up`](Meeting::give_up).
    Last(Round),
    Early(Round),
    TooLate,
}

impl Meeting {
    pub fn arrive(&self, members: usize) -> Arrival {
        let before = self.0.fetch_add(1, AcqRel);
        match Round(before / ROUND) {
            _ if before & BROKEN != 0 => Arrival::TooLate,
            round if before % BROKEN + 1 == members as u64 => Arrival::Last(round),
            round => Arrival::Early(round),
        }
    }

    pub fn release(&self, Round(round): Round) {
        self.0.store((round + 1).wrapping_mul(ROUND), Release);
    }

    pub fn give_up(&self) {
        self.0.fetch_or(BROKEN, Release);
    }

    /// Whether that round was held, once that is settled.
    pub fn outcome(&self, Round(round): Round) -> Option<bool> {
        match self.0.load(Acquire) {
            word if word / ROUND != round => Some(true),
            word => (word & BROKEN != 0).then_some(false),
        }
    }

    /// Breaks it, unless all have arrived for that round.
    pub fn walk_out(&self, Round(round): Round, members: usize) {
        let is_open = |word: u64| word / ROUND == round && word % BROKEN < members as u64;
        _ = self.0.fetch_update(AcqRel, Acquire, |word| is_open(word).then_some(word | BROKEN));
    }
}
