//! Exchanges among processes, over a transport that the host supplies.
//!
//! Every exchange opens with a round of *frames*, one of a fixed size from each process to each other. Its
//! header says which run and which exchange the sender is at, and the rest carries a short message. Long
//! messages follow in a second round, once all are known to agree.
//!
//! A process whose run has failed sends a last round of frames that say so, and does not wait for it. Peers
//! meet it at their next exchange: in the same run, which then fails too, or in a later one, which ignores it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};

use super::schedule::{Crossing, Span};
use crate::lock;

/// For all of a process's frames together, so that many processes do not mean much padding.
const ROUND_BYTES: usize = 128 << 10;
const FRAME_BYTES: std::ops::RangeInclusive<usize> = 256..=16 << 10;

/// What a [`Wire`] carries, in parts.
pub enum Pattern {
    /// One part, with a frame of this size for each process in order. Each receives its own from all.
    AllToAll { frame_bytes: usize },
    /// A part for each pair of a distance and a size. It goes to the process that far on, around the ring.
    Shifts(Vec<(usize, usize)>),
}

/// Connects some processes, all of which call each method in the same order.
pub trait Transport: Send + Sync {
    fn wire(&self, pattern: &Pattern) -> Result<Box<dyn Wire>, String>;
}

/// Takes a part's number and its bytes.
pub type PartSink<'a> = dyn FnMut(usize, &[u8]) + 'a;

pub trait Wire: Send + Sync {
    /// Sends the parts, once `fill` has written each, and shows `read` each part that arrives. With no `read`,
    /// it returns at once, and the next use of the wire waits for it.
    fn carry(
        &self,
        fill: &mut dyn FnMut(usize, &mut [u8]),
        read: Option<&mut PartSink<'_>>,
    ) -> Result<(), String>;
}

/// Serves every program that runs on the same processes.
pub struct Channel {
    transport: Box<dyn Transport>,
    processes: usize,
    own_process: usize,
    frame_bytes: usize,
    /// Held throughout an exchange. After an error nobody knows what has been sent, so it is final.
    frames: Mutex<Result<Box<dyn Wire>, String>>,
    runs: AtomicU64,
}

impl Channel {
    pub fn new(transport: Box<dyn Transport>, processes: usize, own_process: usize) -> Result<Self, String> {
        let frame_bytes = (ROUND_BYTES / processes).clamp(*FRAME_BYTES.start(), *FRAME_BYTES.end());
        let frames = Mutex::new(Ok(transport.wire(&Pattern::AllToAll { frame_bytes })?));
        Ok(Self { transport, processes, own_process, frame_bytes, frames, runs: 0.into() })
    }
}

#[derive(Clone, Copy, PartialEq)]
struct FrameHeader {
    run: u64,
    /// An exchange's fingerprint, or `None` from a process that has left the run.
    exchange: Option<u64>,
}

impl FrameHeader {
    const BYTES: usize = 24;

    fn write(self, frame: &mut [u8]) {
        let words = [self.run, self.exchange.is_some().into(), self.exchange.unwrap_or(0)];
        frame[..Self::BYTES].copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
    }

    fn read(frame: &[u8]) -> Self {
        let word = |position: usize| u64::from_le_bytes(frame.as_chunks().0[position]);
        Self { run: word(0), exchange: (word(1) != 0).then(|| word(2)) }
    }
}

/// What a round of frames shows. Every process sees the same headers, so none is left waiting.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum RoundOutcome {
    Agreed,
    OutOfStep,
    /// Some process was still ending an earlier run.
    Stale,
    PeerLeft,
}

/// This process's part in one run.
pub(super) struct Membership {
    channel: Arc<Channel>,
    run: u64,
    /// Whether the others know that the run is over.
    has_left: AtomicBool,
}

impl Membership {
    pub fn new(channel: &Arc<Channel>) -> Self {
        Self { channel: channel.clone(), run: channel.runs.fetch_add(1, Relaxed), has_left: false.into() }
    }

    pub fn leave(&self) {
        if let Ok(frames) = &*lock(&self.channel.frames)
            && !self.has_left.swap(true, Relaxed)
        {
            let header = FrameHeader { run: self.run, exchange: None };
            let mut fill = |_, part: &mut [u8]| {
                part.chunks_mut(self.channel.frame_bytes).for_each(|frame| header.write(frame));
            };
            // If this fails, so will the peers' next exchange.
            drop(frames.carry(&mut fill, None));
        }
    }

    /// # Safety
    ///
    /// For the whole call, `locate` must give memory that can be read for each span that is sent, and that
    /// nothing else touches for each that is received.
    pub unsafe fn cross(
        &self,
        fingerprint: u64,
        crossing: &Crossing,
        locate: impl Fn(Span) -> *mut [u8],
    ) -> Result<(), String> {
        let write = |process: usize, message: &mut [u8]| {
            for &(span, offset) in &crossing.letters[process].sent {
                // SAFETY: the caller's promise.
                message[offset..][..span.bytes].copy_from_slice(unsafe { &*locate(span) });
            }
        };
        let read = |process: usize, message: &[u8]| {
            for &(span, offset) in &crossing.letters[process].received {
                // SAFETY: the caller's promise.
                unsafe {
                    locate(span).cast::<u8>().copy_from(message[offset..][..span.bytes].as_ptr(), span.bytes)
                };
            }
        };
        let mut frames = lock(&self.channel.frames);
        let carried = match &*frames {
            Ok(wire) => self.carry(&**wire, fingerprint, crossing, write, read),
            Err(cause) => Err(cause.clone()),
        };
        let cause = match carried {
            Ok(RoundOutcome::Agreed) => return Ok(()),
            Ok(RoundOutcome::OutOfStep) => "the processes did not all reach the same collective".into(),
            Ok(_) => "the run failed or was interrupted in another process".into(),
            Err(cause) => {
                *frames = Err(cause.clone());
                format!("the connection to another process is lost: {cause}")
            }
        };
        self.has_left.store(true, Relaxed);
        Err(cause)
    }

    fn carry(
        &self,
        frames: &dyn Wire,
        fingerprint: u64,
        crossing: &Crossing,
        write: impl Fn(usize, &mut [u8]),
        read: impl Fn(usize, &[u8]),
    ) -> Result<RoundOutcome, String> {
        let Channel { processes, own_process, frame_bytes, .. } = *self.channel;
        let ours = FrameHeader { run: self.run, exchange: Some(fingerprint) };
        let fits = crossing.longest.iter().all(|&bytes| FrameHeader::BYTES + bytes <= frame_bytes);
        let mut fill = |_, part: &mut [u8]| {
            for (process, frame) in part.chunks_mut(frame_bytes).enumerate() {
                ours.write(frame);
                fits.then(|| write(process, &mut frame[FrameHeader::BYTES..]));
            }
        };
        let mut verdict = RoundOutcome::Stale;
        while verdict == RoundOutcome::Stale {
            let mut judge = |_, part: &[u8]| {
                let verdicts = part.chunks(frame_bytes).map(FrameHeader::read).map(|theirs| match theirs {
                    _ if theirs == ours => RoundOutcome::Agreed,
                    FrameHeader { run, .. } if run < ours.run => RoundOutcome::Stale,
                    FrameHeader { run, exchange: Some(_) } if run == ours.run => RoundOutcome::OutOfStep,
                    _ => RoundOutcome::PeerLeft,
                });
                verdict = verdicts.max().unwrap_or(RoundOutcome::Agreed);
                if fits && verdict == RoundOutcome::Agreed {
                    let messages = part.chunks(frame_bytes).map(|frame| &frame[FrameHeader::BYTES..]);
                    messages.enumerate().for_each(|(process, message)| read(process, message));
                }
            };
            frames.carry(&mut fill, Some(&mut judge))?;
        }
        if !fits && verdict == RoundOutcome::Agreed {
            let shifts =
                Vec::from_iter(crossing.longest.iter().copied().enumerate().filter(|&(_, bytes)| bytes > 0));
            let bulk =
                crossing.bulk.get_or_init(|| self.channel.transport.wire(&Pattern::Shifts(shifts.clone())));
            bulk.as_ref().map_err(String::clone)?.carry(
                &mut |part, message| write((own_process + shifts[part].0) % processes, message),
                Some(&mut |part, message| {
                    read((own_process + processes - shifts[part].0) % processes, message)
                }),
            )?;
        }
        Ok(verdict)
    }
}
