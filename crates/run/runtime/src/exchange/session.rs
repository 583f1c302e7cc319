//! One run of a program on the devices of this process.

use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::atomic::{AtomicIsize, AtomicPtr, AtomicU64};
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::channel::{Channel, Membership};
use super::meeting::{Arrival, Meeting};
use super::schedule::{Duty, Exchange, INBOX, Schedule, Span, Sum};
use super::sum::add_up;
use crate::memory::AlignedMemory;
use crate::sleeper::{Patience, Sleeper};

const OUT_OF_STEP: &str = "the devices did not all reach the same collective";

/// What a device shows to the others. A meeting orders its writes before their reads.
#[derive(Default)]
#[repr(align(128))]
struct Desk {
    fingerprint: AtomicU64,
    buffers: AtomicPtr<*mut u8>,
    inbox: AtomicPtr<u8>,
    sleeper: Sleeper,
}

pub struct Session {
    schedule: Arc<Schedule>,
    membership: Option<Membership>,
    patience: Patience,
    desks: Box<[Desk]>,
    meetings: Box<[Meeting]>,
    /// The devices that have finished, or wait at a meeting which is not full. If all do, none ever moves.
    stalled: AtomicIsize,
    failure: OnceLock<String>,
}

impl Session {
    /// Every process must begin the same sessions in the same order. One that crosses processes needs `channel`.
    pub fn begin(schedule: &Arc<Schedule>, channel: Option<&Arc<Channel>>, patience: Patience) -> Arc<Self> {
        assert_eq!(channel.is_some(), schedule.crosses_processes(), "a channel is for crossing processes");
        Arc::new(Self {
            schedule: schedule.clone(),
            membership: channel.map(Membership::new),
            patience,
            desks: schedule.ranks.iter().map(|_| Desk::default()).collect(),
            meetings: schedule.meetings.iter().map(|_| Meeting::default()).collect(),
            stalled: 0.into(),
            failure: OnceLock::new(),
        })
    }

    /// One for each device, to be taken once. Each must be dropped as soon as its device's run ends.
    pub fn seats(self: &Arc<Self>) -> impl ExactSizeIterator<Item = Seat> + DoubleEndedIterator {
        (0..self.desks.len()).map(|position| Seat { session: self.clone(), position })
    }

    /// Releases every device that waits or comes to wait. The first cause is kept.
    pub fn fail(&self, cause: &str) {
        self.failure.get_or_init(|| cause.into());
        self.desks.iter().for_each(|desk| desk.sleeper.wake());
    }

    /// Tells the other processes, once every device of this one has stopped, that it will not go on.
    pub fn abandon(&self) {
        self.membership.iter().for_each(Membership::leave);
    }

    pub fn failure(&self) -> Option<&str> {
        self.failure.get().map(String::as_str)
    }

    fn stall(&self) {
        if self.stalled.fetch_add(1, AcqRel) + 1 == self.desks.len() as isize {
            self.fail(OUT_OF_STEP);
        }
    }

    /// Waits for the meeting's other members, the last of whom does `work`. Tells whether it was held.
    fn meet(
        &self,
        seat: usize,
        number: usize,
        may_walk_out: bool,
        work: impl FnOnce(&[usize]) -> Result<(), String>,
    ) -> bool {
        let (meeting, members) = (&self.meetings[number], &self.schedule.meetings[number][..]);
        match meeting.arrive(members.len()) {
            Arrival::TooLate => false,
            Arrival::Early(round) => {
                self.stall();
                self.desks[seat].sleeper.wait_until(self.patience, || {
                    if may_walk_out && self.failure.get().is_some() {
                        meeting.walk_out(round, members.len());
                    }
                    meeting.outcome(round).is_some()
                });
                meeting.outcome(round) == Some(true)
            }
            Arrival::Last(round) => {
                self.stalled.fetch_sub(members.len() as isize - 1, AcqRel);
                let outcome = work(members).map_err(|cause| self.fail(&cause));
                match outcome {
                    Ok(()) => meeting.release(round),
                    Err(()) => meeting.give_up(),
                }
                members
                    .iter()
                    .filter(|&&other| other != seat)
                    .for_each(|&other| self.desks[other].sleeper.wake());
                outcome.is_ok()
            }
        }
    }

    /// # Safety
    ///
    /// The span's seat must be at a meeting for the exchange that the span is of.
    unsafe fn locate(&self, Span { seat, buffer, offset, bytes }: Span) -> *mut [u8] {
        let start = match bytes {
            0 => NonNull::dangling().as_ptr(),
            _ if buffer == INBOX => self.desks[seat].inbox.load(Relaxed).wrapping_add(offset),
            // SAFETY: that seat's table has each buffer of the exchange, and the span lies within one.
            _ => unsafe { self.desks[seat].buffers.load(Relaxed).add(buffer).read().add(offset) },
        };
        ptr::slice_from_raw_parts_mut(start, bytes)
    }

    /// # Safety
    ///
    /// Every member of the duty's meeting must be at it, for the duty's exchange.
    unsafe fn perform(&self, duty: &Duty) {
        for Sum { float, total, terms } in &duty.sums {
            // SAFETY: the caller's promise. Terms are whole elements of operands or of the inbox.
            unsafe {
                let terms = SmallVec::<[_; 16]>::from_iter(
                    terms.iter().map(|&term| self.locate(term).cast::<u8>().cast_const()),
                );
                add_up(*float, self.locate(*total), &terms);
            }
        }
        for &(source, target) in &duty.copies {
            // SAFETY: the caller's promise. Operands are only read, and each target is written once.
            unsafe {
                self.locate(target)
                    .cast::<u8>()
                    .copy_from_nonoverlapping(self.locate(source).cast(), source.bytes);
            }
        }
    }

    /// What the last to arrive does.
    ///
    /// # Safety
    ///
    /// All of `members` must be at the meeting.
    unsafe fn preside(&self, exchange: &Exchange, members: &[usize]) -> Result<(), String> {
        if members.iter().any(|&seat| self.desks[seat].fingerprint.load(Relaxed) != exchange.fingerprint) {
            return Err(OUT_OF_STEP.into());
        }
        if let (Some(crossing), Some(membership)) = (&exchange.crossing, &self.membership) {
            // SAFETY: every seat of the process is a member, and is at this exchange.
            unsafe { membership.cross(exchange.fingerprint, crossing, |span| self.locate(span)) }?;
        }
        let duties = members.iter().map(|&seat| &exchange.duties[seat]);
        // SAFETY: all are at this exchange.
        duties.filter(|duty| duty.is_done_by_last).for_each(|duty| unsafe { self.perform(duty) });
        Ok(())
    }
}

/// One device's place in a session.
pub struct Seat {
    session: Arc<Session>,
    position: usize,
}

impl Seat {
    pub fn rank(&self) -> usize {
        self.session.schedule.ranks[self.position]
    }

    /// Performs host call number `call` if it is an exchange, and tells whether that succeeded.
    ///
    /// # Safety
    ///
    /// The schedule must be the running program's, and `buffers` those of that call.
    pub(crate) unsafe fn exchange(&self, call: usize, buffers: *const *mut u8) -> Option<bool> {
        let (session, seat) = (&*self.session, self.position);
        let exchange = session.schedule.exchanges.get(call)?.as_ref()?;
        let (duty, desk) = (&exchange.duties[seat], &session.desks[seat]);
        let Ok(inbox) = (duty.inbox_bytes > 0)
            .then(|| AlignedMemory::new(duty.inbox_bytes))
            .transpose()
            .map_err(|error| session.fail(&error.to_string()))
        else {
            return Some(false);
        };
        inbox.iter().for_each(|inbox| desk.inbox.store(inbox.start().as_ptr(), Relaxed));
        desk.fingerprint.store(exchange.fingerprint, Relaxed);
        desk.buffers.store(buffers.cast_mut(), Relaxed);
        // SAFETY: the spans are of this seat's own results. A meeting is held only if all its members are at
        // this exchange, and the second keeps them here until all have copied.
        unsafe {
            duty.zeroed.iter().for_each(|&span| session.locate(span).cast::<u8>().write_bytes(0, span.bytes));
            if !session.meet(seat, duty.meeting, true, |members| session.preside(exchange, members)) {
                return Some(false);
            }
            if !duty.is_done_by_last {
                session.perform(duty);
                session.meet(seat, duty.meeting, false, |_| Ok(()));
            }
        }
        Some(true)
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.session.stall();
    }
}
