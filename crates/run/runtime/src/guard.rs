//! Runs generated code so that a stray access ends the process, for tests.
//!
//! Each buffer is copied next to a page that cannot be touched. What may only be read is mapped read-only,
//! and what has yet to be written holds NaNs.

use std::ffi::c_void;
use std::ptr;
use std::sync::LazyLock;

use wootz_abi::{ALIGNMENT, Allocation, Entry, MOST_WORKERS, Role, RunOptions, Task};

use crate::system::{Access, Pages, page_bytes};

/// The end of each buffer that touches the forbidden page.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Guard {
    Before,
    After,
}

impl Guard {
    /// What `WOOTZ_GUARD` asks of every run. Only a build with debug assertions looks.
    #[inline]
    pub(crate) fn of_process() -> Option<Self> {
        static CHOSEN: LazyLock<Option<Guard>> = LazyLock::new(|| {
            let name = std::env::var_os("WOOTZ_GUARD")?;
            Some(if name == "before" { Guard::Before } else { Guard::After })
        });
        if cfg!(debug_assertions) { *CHOSEN } else { None }
    }

    /// Calls `entry` on copies of the table's buffers, and copies back those that it may write.
    ///
    /// # Safety
    ///
    /// As for `entry` itself, whose buffers `allocations` describes.
    #[cold]
    pub(crate) unsafe fn call(
        self,
        entry: Entry,
        options: RunOptions,
        table: &[*mut u8],
        allocations: &[Allocation],
    ) -> u32 {
        // SAFETY: each copy has its allocation's full size, and so has each buffer that is copied.
        unsafe {
            let copies = table.iter().zip(allocations).map(|(&buffer, &kind)| self.copy(buffer, kind));
            let (_maps, copies): (Vec<_>, Vec<_>) = copies.unzip();
            let code = entry(&RunOptions { parallel_for: Some(backwards), ..options }, copies.as_ptr());
            for ((buffer, &copy), allocation) in table.iter().zip(&copies).zip(allocations) {
                if matches!(allocation.role, Role::Result(_) | Role::Donated { .. }) {
                    buffer.copy_from_nonoverlapping(copy, allocation.bytes);
                }
            }
            code
        }
    }

    /// A mapping, and where in it the copy starts.
    ///
    /// # Safety
    ///
    /// `buffer` has `bytes` bytes, unless it is temporary.
    unsafe fn copy(self, buffer: *const u8, Allocation { role, bytes }: Allocation) -> (Pages, *mut u8) {
        let page = page_bytes();
        let length = if role.is_temporary() { bytes.next_multiple_of(ALIGNMENT) } else { bytes };
        let end = page + length.next_multiple_of(page);
        let mut pages = Pages::small(end + page).expect("a test has memory for guarded buffers");
        let whole = pages.start().as_ptr();
        // SAFETY: both ranges lie in the pages, and the caller vouches for the buffer.
        let start = unsafe {
            whole.add(page).write_bytes(0xff, end - page);
            let start = whole.add(if self == Self::Before { page } else { end - length });
            if !matches!(role, Role::Result(_)) && !role.is_temporary() {
                ptr::copy_nonoverlapping(buffer, start, bytes);
            }
            start
        };
        if matches!(role, Role::Parameter(_) | Role::Constant(_)) {
            pages.restrict(page..end, Access::Read);
        }
        pages.restrict(0..page, Access::None);
        pages.restrict(end..end + page, Access::None);
        (pages, start)
    }
}

/// A schedule that the pool seldom makes: the last chunk first, and every worker's scratch in use.
unsafe extern "C" fn backwards(_: *const c_void, task: Task, arguments: *const *mut u8, chunks: usize) {
    // SAFETY: generated code passes a job's own task and arguments.
    (0..chunks).rev().for_each(|chunk| unsafe { task(arguments, chunk, chunk % MOST_WORKERS) });
}
