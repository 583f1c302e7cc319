//! What Linux offers beyond POSIX.

mod cgroup;
mod startup;

use std::{io, ptr};

use super::core_set::CoreSet;
use super::pages::Pages;
use super::posix::{System, map_sealed};

pub(super) struct Linux;

const _: () = assert!(size_of::<CoreSet>() == size_of::<libc::cpu_set_t>());

impl System for Linux {
    /// The kernel synchronises the instruction cache when a page first becomes executable.
    fn map_code(&self, image: &[u8]) -> io::Result<Pages> {
        map_sealed(image)
    }

    fn prefer_huge(&self, pages: &Pages) {
        // SAFETY: the range is mapped, and the advice changes no contents. A refusal does no harm.
        unsafe { libc::madvise(pages.start().as_ptr().cast(), pages.size(), libc::MADV_HUGEPAGE) };
    }

    fn memory_limit(&self) -> usize {
        cgroup::memory_limit()
    }

    #[cfg(target_env = "gnu")]
    fn trim_heap(&self) {
        // SAFETY: it has no conditions.
        unsafe { libc::malloc_trim(0) };
    }

    fn release_loaded_pages(&self) {
        startup::release_pages();
    }

    fn cores_of_thread(&self) -> CoreSet {
        affinity(0)
    }

    fn cores_of_main_thread(&self) -> CoreSet {
        affinity(std::process::id() as libc::pid_t)
    }

    fn keep_to(&self, cores: &CoreSet) -> bool {
        // SAFETY: the set has the system's layout, and the size that is given.
        unsafe { libc::sched_setaffinity(0, size_of::<CoreSet>(), ptr::from_ref(cores).cast()) == 0 }
    }

    fn current_core(&self) -> Option<usize> {
        // SAFETY: it has no arguments and no effects.
        usize::try_from(unsafe { libc::sched_getcpu() }).ok()
    }
}

fn affinity(thread: libc::pid_t) -> CoreSet {
    let mut cores = CoreSet::default();
    // SAFETY: the set is plain bits in the system's layout, and has the size that is given.
    unsafe { libc::sched_getaffinity(thread, size_of::<CoreSet>(), (&raw mut cores).cast()) };
    cores
}
