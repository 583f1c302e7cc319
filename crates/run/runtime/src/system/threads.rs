//! What Wootz's own work needs of a thread, whichever thread asked for it.

use std::thread::{self, JoinHandle};
use std::{fmt, io};

use super::core_set::CoreSet;
use super::{Process, system};
use crate::float_mode::FloatMode;

/// As much as a main thread usually has.
const STACK_BYTES: usize = 8 << 20;

/// The processors that the process may use. A thread would otherwise inherit those of its parent, which
/// is whichever caller came first, and may be pinned to one.
#[derive(Clone, Copy)]
pub(crate) struct Cores {
    set: CoreSet,
    process: Process,
}

impl Cores {
    /// Those of this thread and of the main one.
    pub fn of_process() -> Self {
        let set = system().cores_of_thread().union(system().cores_of_main_thread());
        Self { set, process: Process::current() }
    }

    /// How many threads they can run at once, within the cgroup's quota.
    pub fn parallelism(self) -> usize {
        let count = || thread::available_parallelism().map_or(1, usize::from);
        if self.set == system().cores_of_thread() {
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
            // If that is refused, the thread keeps its parent's.
            system().keep_to(&set);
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
        write!(f, "Cores({})", self.set.count())
    }
}

/// The processor that this thread is on, if the system says.
pub(crate) fn current_core() -> Option<usize> {
    system().current_core()
}

/// Moves this thread to a processor that is not `taken`, if it may use one, and leaves it as free as it was.
pub(crate) fn move_off(taken: impl Iterator<Item = usize>) {
    let allowed = system().cores_of_thread();
    if system().keep_to(&allowed.without(taken)) {
        system().keep_to(&allowed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_that_moves_off_its_core_may_still_use_it() {
        const TRIES: usize = 100;
        let before = system().cores_of_thread();
        let has_moved = |_: &usize| {
            let core = current_core();
            move_off(core.into_iter());
            current_core() != core
        };
        let moves = (0..TRIES).filter(has_moved).count();
        assert_eq!(system().cores_of_thread(), before);
        // The system may move it back at any time.
        assert_eq!(moves > TRIES / 2, before.count() > 1, "{moves}");
    }
}
