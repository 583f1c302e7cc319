//! What generated code runs on. This crate knows no compiler, only the calling convention.
//!
//! Invariants:
//!
//! - A [`Buffer`] is written only by its sole holder, and never if its memory is borrowed.
//! - No panic unwinds through generated code.
//! - A run never waits for another: a busy pool of threads is passed by.
//! - Generated code runs in the standard floating-point mode, and a host in its own.
//! - The child of a `fork` can go on using what its parent made.

mod buffer;
mod callable;
mod cancel;
mod clock;
mod crew;
pub mod exchange;
mod feed;
mod float_mode;
mod guard;
mod memory;
mod pool;
mod sleeper;
mod stream;
mod system;

pub use buffer::Buffer;
pub use callable::{Callable, GivenBuffer, Host, HostCallSizes, RunError, Services};
pub use cancel::{Cancel, Cancelled};
pub use clock::{ticks, ticks_to_duration};
pub use crew::{Countdown, Crew};
pub use feed::{Feed, FeedError};
pub use guard::Guard;
pub use memory::OutOfMemory;
pub use pool::{BadThreadCount, JobTimes, ThreadPool};
pub use sleeper::Patience;
pub use stream::{Pending, Stream};
pub use system::{Code, as_compiler, release_loaded_pages};

/// A panic leaves nothing half changed under this crate's locks.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
