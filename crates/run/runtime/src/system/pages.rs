//! Memory by the page.

use std::ffi::c_int;
use std::io;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::ptr::{self, NonNull};

use super::system;

pub(crate) const HUGE_PAGE: usize = 2 << 20;

pub(crate) enum Access {
    None,
    Read,
}

pub(crate) fn page_bytes() -> usize {
    // SAFETY: the query has no precondition.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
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
        Self::map(size, libc::PROT_READ | libc::PROT_WRITE, 0).ok()
    }

    /// Enough private pages for `bytes`, and at least one.
    pub(super) fn map(bytes: usize, access: c_int, flags: c_int) -> io::Result<Self> {
        let size = bytes.max(1).checked_next_multiple_of(page_bytes()).ok_or(io::ErrorKind::OutOfMemory)?;
        let flags = flags | libc::MAP_PRIVATE | libc::MAP_ANON;
        // SAFETY: a new anonymous mapping disturbs nothing.
        let base = unsafe { libc::mmap(ptr::null_mut(), size, access, flags, -1, 0) };
        let base = NonNull::new(base.cast()).filter(|_| base != libc::MAP_FAILED);
        Ok(Self { base: base.ok_or_else(io::Error::last_os_error)?, size })
    }

    /// They start on the boundary of a huge page, and are huge where the system allows.
    pub fn huge(size: usize) -> Option<Self> {
        let mut before = Self::small(size.checked_add(HUGE_PAGE)?)?;
        let mut aligned = before.split_off(before.address().wrapping_neg() % HUGE_PAGE);
        drop(aligned.split_off(size));
        system().prefer_huge(&aligned);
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
        let access = match access {
            Access::None => libc::PROT_NONE,
            Access::Read => libc::PROT_READ,
        };
        self.protect(range, access).expect("the system protects whole pages");
    }

    pub(super) fn protect(&mut self, range: Range<usize>, access: c_int) -> io::Result<()> {
        assert!(range.start <= range.end && range.end <= self.size, "the range is within the pages");
        // SAFETY: the range is ours, and is reached only through raw pointers.
        match unsafe { libc::mprotect(self.base.add(range.start).as_ptr().cast(), range.len(), access) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Lets the system have the memory behind a range of whole pages, whose contents no longer matter.
    pub(super) fn discard(&mut self, range: Range<usize>) {
        assert!(range.start <= range.end && range.end <= self.size, "the range is within the pages");
        // SAFETY: the range is ours, and is reached only through raw pointers.
        unsafe {
            libc::madvise(self.base.add(range.start).as_ptr().cast(), range.len(), libc::MADV_DONTNEED)
        };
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
