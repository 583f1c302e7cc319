//! Memory by the page.

use std::mem::ManuallyDrop;
use std::ops::Range;
use std::ptr::{self, NonNull};

pub(crate) const HUGE_PAGE: usize = 2 << 20;

pub(crate) enum Access {
    None,
    Read,
}

pub(crate) fn page_bytes() -> usize {
    // SAFETY: the query has no precondition.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Has the allocator give its free pages back.
pub(crate) fn trim_heap() {
    #[cfg(target_env = "gnu")]
    // SAFETY: it has no conditions.
    unsafe {
        libc::malloc_trim(0)
    };
}

/// A range of mapped pages. It can be cut, and joined to a neighbour, with no word to the system.
pub(crate) struct Pages {
    base: NonNull<u8>,
    size: usize,
}

// SAFETY: it is plain memory that belongs to no thread.
unsafe impl Send for Pages {}

impl Pages {
    /// Pages of the system's usual size, of which `size` is a multiple.
    pub fn small(size: usize) -> Option<Self> {
        let (access, kind) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping disturbs nothing.
        let base = unsafe { libc::mmap(ptr::null_mut(), size, access, kind, -1, 0) };
        NonNull::new(base.cast()).filter(|_| base != libc::MAP_FAILED).map(|base| Self { base, size })
    }

    /// They start on the boundary of a huge page, and are huge where the system allows.
    pub fn huge(size: usize) -> Option<Self> {
        let mut before = Self::small(size.checked_add(HUGE_PAGE)?)?;
        let mut aligned = before.split_off(before.address().wrapping_neg() % HUGE_PAGE);
        drop(aligned.split_off(size));
        // SAFETY: the range is ours, and the advice changes no contents. A refusal does no harm.
        unsafe { libc::madvise(aligned.base.as_ptr().cast(), size, libc::MADV_HUGEPAGE) };
        Some(aligned)
    }

    pub fn start(&self) -> NonNull<u8> {
        self.base
    }

    pub fn address(&self) -> usize {
        self.base.addr().get()
    }

    pub fn size(&self) -> usize {
        self.size
    }

    /// Keeps the first `size` bytes, which are whole pages, and returns the rest.
    pub fn split_off(&mut self, size: usize) -> Self {
        let rest = self.size.checked_sub(size).expect("the cut is within the range");
        self.size = size;
        // SAFETY: the cut is within the range.
        Self { base: unsafe { self.base.add(size) }, size: rest }
    }

    /// Takes access away from a range of whole pages. A use that needs more then ends the process.
    pub fn restrict(&mut self, range: Range<usize>, access: Access) {
        assert!(range.start <= range.end && range.end <= self.size, "the range is within the pages");
        let access = match access {
            Access::None => libc::PROT_NONE,
            Access::Read => libc::PROT_READ,
        };
        // SAFETY: the range is ours, and is reached only through raw pointers.
        let status =
            unsafe { libc::mprotect(self.base.add(range.start).as_ptr().cast(), range.len(), access) };
        assert_eq!(status, 0, "the system protects whole pages");
    }

    pub fn append(&mut self, next: Self) {
        assert_eq!(self.address() + self.size, next.address(), "only neighbours are joined");
        self.size += ManuallyDrop::new(next).size;
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        if self.size > 0 {
            // SAFETY: the pages are ours alone.
            unsafe { libc::munmap(self.base.as_ptr().cast(), self.size) };
        }
    }
}
