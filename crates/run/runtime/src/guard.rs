//! Runs generated code so that a stray access ends the process, for tests.
//!
//! Each buffer is copied next to a page that cannot be touched. What may only be read is mapped read-only,
//! and what has yet to be written holds NaNs.

use std::ffi::c_void;
use std::ptr;
use std::sync::LazyLock;

use memmap2::MmapMut;
use wootz_abi::{ALIGNMENT, Allocation, Entry, Role, RunOptions, Task, WORKER_SLOTS};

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
        // SAFETY: each buffer of the table has its allocation's size, and so has its copy.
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
    /// `buffer` has `bytes` bytes.
    unsafe fn copy(self, buffer: *const u8, Allocation { role, bytes }: Allocation) -> (MmapMut, *mut u8) {
        // SAFETY: the query has no precondition.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let length = if role == Role::Scratch { bytes.next_multiple_of(ALIGNMENT) } else { bytes };
        let room = length.next_multiple_of(page);
        let mut map = MmapMut::map_anon(room + 2 * page).expect("a test has memory for guarded buffers");
        map[page..page + room].fill(0xff);
        let whole = map.as_mut_ptr();
        // SAFETY: every range lies in the mapping, which is not viewed as a slice again.
        unsafe {
            let protect = |offset: usize, length, access| {
                assert_eq!(libc::mprotect(whole.add(offset).cast(), length, access), 0);
            };
            let start = whole.add(if self == Self::Before { page } else { page + room - length });
            if !matches!(role, Role::Result(_) | Role::Scratch) {
                ptr::copy_nonoverlapping(buffer, start, bytes);
            }
            if matches!(role, Role::Parameter(_) | Role::Constant(_)) {
                protect(page, room, libc::PROT_READ);
            }
            protect(0, page, libc::PROT_NONE);
            protect(page + room, page, libc::PROT_NONE);
            (map, start)
        }
    }
}

/// A schedule that the pool seldom makes: the last chunk first, and every worker's scratch in use.
unsafe extern "C" fn backwards(_: *const c_void, task: Task, arguments: *const *mut u8, chunks: usize) {
    // SAFETY: generated code passes a job's own task and arguments.
    (0..chunks).rev().for_each(|chunk| unsafe { task(arguments, chunk, chunk % WORKER_SLOTS) });
}
