//! The flag that ends a run early.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the run was cancelled")]
pub struct Cancelled;

const BY_OWNER: u32 = 1;
const FOR_PEERS: u32 = 2;

/// Loops and blocked feeds poll it. Setting it is one atomic write, so a signal handler may.
#[derive(Debug, Default)]
pub struct Cancel(pub(crate) AtomicU32);

impl Cancel {
    pub const fn new() -> Self {
        Self(AtomicU32::new(0))
    }

    pub fn set(&self) {
        self.0.fetch_or(BY_OWNER, Relaxed);
    }

    /// Sets it for the devices of one run, one of which has failed, apart from whether its owner has.
    pub fn set_for_peers(&self, is_set: bool) {
        match is_set {
            true => self.0.fetch_or(FOR_PEERS, Relaxed),
            false => self.0.fetch_and(!FOR_PEERS, Relaxed),
        };
    }

    pub fn clear(&self) {
        self.0.store(0, Relaxed);
    }

    pub fn is_cancelled(&self) -> bool {
        self.check().is_err()
    }

    #[inline]
    pub fn check(&self) -> Result<(), Cancelled> {
        if self.0.load(Relaxed) == 0 { Ok(()) } else { Err(Cancelled) }
    }
}
