//! What Wootz's own work needs of a thread, whichever thread asked for it.

use std::thread::{self, JoinHandle};
use std::{fmt, io, mem};

use super::Process;
use crate::float_mode::FloatMode;

/// As much as a main thread usually has.
const STACK_BYTES: usize = 8 << 20;
/// The compiler recurses into nested functions, and this is several times what the deepest take. Only
/// the pages that it touches cost anything.
const COMPILER_STACK_BYTES: usize = 128 << 20;

/// Does some of the compiler's work, or the interpreter's: in the standard floating-point mode, so that
/// constants always fold alike, and with enough stack for a program that nests as deeply as is allowed.
pub fn as_compiler<T>(work: impl FnOnce() -> T) -> T {
    let _mode = FloatMode::STANDARD.enter();
    stacker::maybe_grow(COMPILER_STACK_BYTES / 2, COMPILER_STACK_BYTES, work)
}

/// The processors that the process may use. A thread would otherwise inherit those of its parent, which
/// is whichever caller came first, and may be pinned to one.
#[derive(Clone, Copy)]
pub(crate) struct Cores {
    set: libc::cpu_set_t,
    process: Process,
}

impl Cores {
    /// Those of this thread and of the main one.
    pub fn of_process() -> Self {
        let mut set = affinity(0);
        let main = affinity(std::process::id() as libc::pid_t);
        for core in 0..libc::CPU_SETSIZE as usize {
            // SAFETY: the core's number is within both sets.
            unsafe {
                if libc::CPU_ISSET(core, &main) {
                    libc::CPU_SET(core, &mut set);
                }
            }
        }
        Self { set, process: Process::current() }
    }

    /// How many threads they can run at once, within the cgroup's quota.
    pub fn parallelism(self) -> usize {
        let count = || thread::available_parallelism().map_or(1, usize::from);
        // SAFETY: both are whole sets.
        if unsafe { libc::CPU_EQUAL(&self.set, &affinity(0)) } {
            return count();
        }
        // The standard library answers only for the thread that asks.
        self.spawn("wootz-count".into(), count).ok().and_then(|asked| asked.join().ok()).unwrap_or_else(count)
    }

    /// Starts a thread on these cores, in the standard floating-point mode.
    pub fn spawn<T: Send + 'static>(
        self,
        name: String,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> io::Result<JoinHandle<T>> {
        // The children of a `fork` are often given cores of their own.
        let Self { set, .. } = if self.process.is_current() { self } else { Self::of_process() };
        thread::Builder::new().name(name).stack_size(STACK_BYTES).spawn(move || {
            // SAFETY: the set has the size that is given. If it is refused, the thread keeps its parent's.
            unsafe { libc::sched_setaffinity(0, size_of_val(&set), &set) };
            let _mode = FloatMode::STANDARD.enter();
            work()
        })
    }
}

impl Default for Cores {
    fn default() -> Self {
        Self::of_process()
    }
}

impl fmt::Debug for Cores {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: it is a whole set.
        write!(f, "Cores({})", unsafe { libc::CPU_COUNT(&self.set) })
    }
}

/// The processor that this thread is on, if the system says.
pub(crate) fn current_core() -> Option<usize> {
    // SAFETY: it has no arguments and no effects.
    usize::try_from(unsafe { libc::sched_getcpu() }).ok().filter(|&core| core < libc::CPU_SETSIZE as usize)
}

/// Moves this thread to a processor that is not `taken`, if it may use one, and leaves it as free as it was.
pub(crate) fn move_off(taken: impl Iterator<Item = usize>) {
    let allowed = affinity(0);
    let mut free = allowed;
    // SAFETY: the sets have the size that is given, and each core's number is within them. An empty set is refused.
    unsafe {
        taken
            .filter(|&core| core < libc::CPU_SETSIZE as usize)
            .for_each(|core| libc::CPU_CLR(core, &mut free));
        if libc::sched_setaffinity(0, size_of_val(&free), &free) == 0 {
            libc::sched_setaffinity(0, size_of_val(&allowed), &allowed);
        }
    }
}

/// Empty if the system does not say.
fn affinity(thread: libc::pid_t) -> libc::cpu_set_t {
    // SAFETY: a set is plain bits, and has the size that is given.
    unsafe {
        let mut set = mem::zeroed();
        libc::sched_getaffinity(thread, size_of::<libc::cpu_set_t>(), &mut set);
        set
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_that_moves_off_its_core_may_still_use_it() {
        const TRIES: usize = 100;
        let before = affinity(0);
        let has_moved = |_: &usize| {
            let core = current_core();
            move_off(core.into_iter());
            current_core() != core
        };
        let moves = (0..TRIES).filter(has_moved).count();
        // SAFETY: both are whole sets.
        let (count, is_as_free) =
            unsafe { (libc::CPU_COUNT(&before), libc::CPU_EQUAL(&before, &affinity(0))) };
        assert!(is_as_free);
        // The system may move it back at any time.
        assert_eq!(moves > TRIES / 2, count > 1, "{moves}");
    }
}
