//! Gives back the pages that only loading needs.
//!
//! Relocating LLVM and running its constructors pages in 14 MB of a library that holds it. A process that finds its
//! code in the disk cache never uses them again, and one that compiles uses only some.

use std::ffi::{c_int, c_void};

pub(super) fn release_pages() {
    // SAFETY: the callback has the signature that is asked for, and takes no data.
    unsafe { libc::dl_iterate_phdr(Some(release_if_ours), std::ptr::null_mut()) };
}

unsafe extern "C" fn release_if_ours(library: *mut libc::dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
    // SAFETY: the loader passes a description of a library, with that many headers, which lasts for the call.
    let (base, headers) = unsafe {
        let library = &*library;
        (library.dlpi_addr, std::slice::from_raw_parts(library.dlpi_phdr, library.dlpi_phnum.into()))
    };
    let is_read_only =
        |header: &&libc::Elf64_Phdr| header.p_type == libc::PT_LOAD && header.p_flags & libc::PF_W == 0;
    let starts = headers.iter().filter(is_read_only).map(|header| (base + header.p_vaddr, header.p_memsz));
    let segments = starts.map(|(start, bytes)| start as usize..(start + bytes) as usize);
    let is_ours = segments.clone().any(|segment| segment.contains(&(release_pages as *const ()).addr()));
    // A multiple of every size of page.
    const STEP: usize = 64 << 10;
    for segment in segments.filter(|_| is_ours) {
        let start = segment.start.next_multiple_of(STEP);
        let bytes = segment.end.saturating_sub(start) / STEP * STEP;
        // SAFETY: these pages are the file's and are never written, so the next access reads the same bytes.
        unsafe { libc::madvise(start as *mut c_void, bytes, libc::MADV_DONTNEED) };
    }
    is_ours.into()
}
