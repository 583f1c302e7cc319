//! The runtime, with Rust functions standing in for generated code. `make test` runs it all again on the portable form
//! of the system.

mod buffers;
mod pool;
mod programs;
mod queues;

use std::panic::{self, AssertUnwindSafe};

/// Whether `test` passes in a forked child, which has one thread and a memory pool to itself.
fn passes_in_child(test: impl FnOnce()) -> bool {
    // SAFETY: the child runs only `test`, and leaves without running the parent's exit handlers.
    unsafe {
        let child = libc::fork();
        assert!(child >= 0);
        if child == 0 {
            libc::alarm(60);
            libc::_exit(panic::catch_unwind(AssertUnwindSafe(test)).is_err().into());
        }
        let mut status = 0;
        libc::waitpid(child, &mut status, 0) == child && status == 0
    }
}
