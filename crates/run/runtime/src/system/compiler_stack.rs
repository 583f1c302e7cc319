//! The stack that the compiler runs on, whichever thread asked for it.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Mutex;

use super::{Access, Pages, page_bytes};
use crate::float_mode::FloatMode;

/// The compiler recurses into nested functions, and this is several times what the deepest take. Only
/// the pages that it touches cost anything.
const STACK_BYTES: usize = 128 << 20;
/// What a stack keeps in memory between uses. Few programs go deeper.
const KEPT_BYTES: usize = 256 << 10;

/// A new stack and its first page faults would slow every small compilation. Nobody waits for this
/// lock, so a `fork` cannot orphan it to any harm.
static SPARE: Mutex<Option<Pages>> = Mutex::new(None);

thread_local! {
    /// The end of the stack of ours that this thread is on, if any.
    static LIMIT: Cell<Option<usize>> = const { Cell::new(None) };
}

/// Does some of the compiler's work, or the interpreter's: in the standard floating-point mode, so that
/// constants always fold alike, and with enough stack for a program that nests as deeply as is allowed.
pub fn as_compiler<T>(work: impl FnOnce() -> T) -> T {
    let _mode = FloatMode::STANDARD.enter();
    let room = LIMIT.get().map(|limit| psm::stack_pointer().addr().wrapping_sub(limit));
    if room.is_some_and(|room| (STACK_BYTES / 2..STACK_BYTES).contains(&room)) {
        return work();
    }
    let mut stack = SPARE.try_lock().ok().and_then(|mut spare| spare.take()).unwrap_or_else(new_stack);
    let outer = LIMIT.replace(Some(stack.address()));
    // SAFETY: the pages are aligned and ours alone, the lowest of them is a guard, and no panic leaves the closure.
    let outcome = unsafe {
        psm::on_stack(stack.start().as_ptr(), stack.size(), || panic::catch_unwind(AssertUnwindSafe(work)))
    };
    LIMIT.set(outer);
    stack.discard(page_bytes()..STACK_BYTES - KEPT_BYTES);
    if let Ok(mut spare) = SPARE.try_lock() {
        spare.get_or_insert(stack);
    }
    outcome.unwrap_or_else(|payload| panic::resume_unwind(payload))
}

fn new_stack() -> Pages {
    let mut stack = Pages::small(STACK_BYTES).expect("there is address space for a stack");
    stack.restrict(0..page_bytes(), Access::None);
    stack
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    /// Takes at least a kibibyte of stack for each level.
    fn depth(levels: usize) -> usize {
        let frame = black_box([1u8; 1024]);
        if levels == 0 { 0 } else { depth(levels - 1) + usize::from(black_box(&frame)[levels % 1024]) }
    }

    #[test]
    fn deep_work_fits_on_any_thread_and_again_after_a_panic() {
        let work = || {
            assert_eq!(as_compiler(|| as_compiler(|| depth(20_000))), 20_000);
            assert!(panic::catch_unwind(|| as_compiler(|| panic!("a bug"))).is_err());
            assert_eq!(as_compiler(|| depth(20_000)), 20_000);
        };
        std::thread::Builder::new().stack_size(64 << 10).spawn(work).unwrap().join().unwrap();
    }
}
