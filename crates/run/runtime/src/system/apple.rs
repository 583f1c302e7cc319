//! What macOS needs beyond POSIX.

use std::ffi::c_void;
use std::io;

use super::pages::Pages;
use super::posix::{System, map_sealed};

unsafe extern "C" {
    fn sys_icache_invalidate(start: *mut c_void, bytes: usize);
}

pub(super) struct Apple;

impl System for Apple {
    fn map_code(&self, image: &[u8]) -> io::Result<Pages> {
        let pages = map_for_jit(image).map_or_else(|| map_sealed(image), Ok)?;
        // SAFETY: the range is mapped, and its contents do not change.
        unsafe { sys_icache_invalidate(pages.start().as_ptr().cast(), image.len()) };
        Ok(pages)
    }
}

/// A hardened program may run new code only from `MAP_JIT` pages. On Apple's processors each thread sees all such pages
/// as either writable or executable, and starts with the second. Elsewhere they would be both at once.
fn map_for_jit(image: &[u8]) -> Option<Pages> {
    // SAFETY: the query has no precondition.
    if unsafe { libc::pthread_jit_write_protect_supported_np() } == 0 {
        return None;
    }
    let pages =
        Pages::map(image.len(), libc::PROT_READ | libc::PROT_WRITE | libc::PROT_EXEC, libc::MAP_JIT).ok()?;
    // SAFETY: the pages are new and at least as long as the image. While this thread may write them, it runs only the copy.
    unsafe {
        libc::pthread_jit_write_protect_np(0);
        pages.start().as_ptr().copy_from_nonoverlapping(image.as_ptr(), image.len());
        libc::pthread_jit_write_protect_np(1);
    }
    Some(pages)
}
