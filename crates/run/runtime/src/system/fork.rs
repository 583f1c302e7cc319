//! Tells the child of a `fork` that the threads it remembers are gone.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

static FORKS: AtomicUsize = AtomicUsize::new(0);

/// Names a process among its ancestors. Unlike a process id, it is checked with no system call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Process(usize);

impl Process {
    pub fn current() -> Self {
        extern "C" fn count_fork() {
            FORKS.fetch_add(1, Relaxed);
        }
        static IS_COUNTING: AtomicBool = AtomicBool::new(false);
        if !IS_COUNTING.swap(true, Relaxed) {
            // SAFETY: the handler only writes an atomic, which a child may do.
            unsafe { libc::pthread_atfork(None, None, Some(count_fork)) };
        }
        Self(FORKS.load(Relaxed))
    }

    pub fn is_current(self) -> bool {
        self.0 == FORKS.load(Relaxed)
    }
}

/// Has every later `fork` call these, on the thread that forks.
///
/// # Safety
///
/// `in_child` runs with none of the parent's other threads, so it must not wait for what they held.
pub(crate) unsafe fn around_forks(
    before: extern "C" fn(),
    in_parent: extern "C" fn(),
    in_child: extern "C" fn(),
) {
    // SAFETY: the caller's promise.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}
