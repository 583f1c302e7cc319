//! All that asks more of the operating system than the standard library offers.
//!
//! [`posix::System`] lists what differs between systems, with a portable form of each. `linux` and `apple` replace
//! those that they must, or can do better. The other modules here ask only what POSIX has.

#[cfg(target_vendor = "apple")]
mod apple;
mod code;
mod compiler_stack;
mod core_set;
mod fork;
#[cfg(target_os = "linux")]
mod linux;
mod pages;
mod posix;
mod threads;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicUsize};

pub use code::Code;
pub use compiler_stack::as_compiler;
pub(crate) use fork::{Process, around_forks};
pub(crate) use pages::{Access, HUGE_PAGE, Pages, page_bytes};
use posix::{Posix, System};
pub(crate) use threads::{Cores, current_core, move_off};

const NATIVE: &dyn System = cfg_select! {
    target_os = "linux" => &linux::Linux,
    target_vendor = "apple" => &apple::Apple,
    _ => &Posix,
};

fn system() -> &'static dyn System {
    if cfg!(debug_assertions) && wants_posix() { &Posix } else { NATIVE }
}

/// Tests set `WOOTZ_SYSTEM=posix` to run the portable form anywhere. No lock is taken that a `fork` could orphan.
fn wants_posix() -> bool {
    const UNREAD: u8 = 2;
    static WANTS: AtomicU8 = AtomicU8::new(UNREAD);
    if WANTS.load(Relaxed) == UNREAD {
        WANTS.store(std::env::var_os("WOOTZ_SYSTEM").is_some_and(|name| name == "posix").into(), Relaxed);
    }
    WANTS.load(Relaxed) == 1
}

/// How many bytes the process can fill.
pub(crate) fn memory_limit() -> usize {
    static BYTES: AtomicUsize = AtomicUsize::new(0);
    if BYTES.load(Relaxed) == 0 {
        BYTES.store(system().memory_limit(), Relaxed);
    }
    BYTES.load(Relaxed)
}

/// Has the allocator give its free pages back, where it can be asked to.
pub(crate) fn trim_heap() {
    system().trim_heap();
}

/// Gives back, where the system allows, the pages of this program or library that were read in to load it.
pub fn release_loaded_pages() {
    system().release_loaded_pages();
}
