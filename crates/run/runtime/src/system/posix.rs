//! What differs between systems, each in a form that any Unix has.

use std::ffi::c_char;
use std::io;

use super::core_set::CoreSet;
use super::pages::{Pages, page_bytes};

pub(super) trait System {
    /// Pages that start with a copy of `image`, which this process may run and may not write.
    fn map_code(&self, image: &[u8]) -> io::Result<Pages> {
        let pages = map_sealed(image)?;
        unsafe extern "C" {
            /// POSIX has no such call, but every C compiler's support library does.
            fn __clear_cache(start: *mut c_char, end: *mut c_char);
        }
        let start = pages.start().as_ptr().cast::<c_char>();
        // SAFETY: the range is mapped, and its contents do not change.
        unsafe { __clear_cache(start, start.add(image.len())) };
        Ok(pages)
    }

    /// Asks that the pages be huge ones.
    fn prefer_huge(&self, _: &Pages) {}

    /// How many bytes the process can fill. Nothing portable tells of swap.
    fn memory_limit(&self) -> usize {
        // SAFETY: the query has no precondition.
        let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
        usize::try_from(pages).map_or(usize::MAX, |pages| pages.saturating_mul(page_bytes()))
    }

    fn trim_heap(&self) {}

    fn release_loaded_pages(&self) {}

    /// The processors that this thread may use. The set is empty if the system does not say.
    fn cores_of_thread(&self) -> CoreSet {
        CoreSet::default()
    }

    /// Likewise, for the main thread.
    fn cores_of_main_thread(&self) -> CoreSet {
        CoreSet::default()
    }

    /// Keeps this thread to the processors, or tells that it was refused, as an empty set is.
    fn keep_to(&self, _: &CoreSet) -> bool {
        false
    }

    fn current_core(&self) -> Option<usize> {
        None
    }
}

pub(super) struct Posix;

impl System for Posix {}

/// A copy of `image`, whose pages are made executable as they stop being writable. The instruction cache is not told.
pub(super) fn map_sealed(image: &[u8]) -> io::Result<Pages> {
    let mut pages = Pages::map(image.len(), libc::PROT_READ | libc::PROT_WRITE, 0)?;
    // SAFETY: the pages are new, writable and at least as long as the image.
    unsafe { pages.start().as_ptr().copy_from_nonoverlapping(image.as_ptr(), image.len()) };
    pages.protect(0..pages.size(), libc::PROT_READ | libc::PROT_EXEC)?;
    Ok(pages)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn the_limit_is_the_main_memory() {
        let report = std::fs::read_to_string("/proc/meminfo").unwrap();
        let total = report.strip_prefix("MemTotal:").unwrap().split_whitespace().next().unwrap();
        // A container may be shown only its share.
        let (shown, limit) = (total.parse::<usize>().unwrap() << 10, Posix.memory_limit());
        assert!((shown..1 << 48).contains(&limit), "{shown} and {limit}");
    }
}
