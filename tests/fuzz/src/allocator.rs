//! Ends the process when it holds too much. Refusing would not do: the readers report that politely.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// The inputs have kilobytes.
const LIMIT: usize = 128 << 20;

static HELD: AtomicUsize = AtomicUsize::new(0);

pub struct Bounded;

// SAFETY: every request goes to the system's allocator as it came.
unsafe impl GlobalAlloc for Bounded {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if HELD.fetch_add(layout.size(), Relaxed).saturating_add(layout.size()) > LIMIT {
            HELD.store(0, Relaxed);
            eprintln!(
                "asked for {} bytes at:\n{}",
                layout.size(),
                std::backtrace::Backtrace::force_capture()
            );
            std::process::abort();
        }
        // SAFETY: the caller keeps to the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        HELD.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the caller keeps to the same contract.
        unsafe { System.dealloc(block, layout) }
    }
}
