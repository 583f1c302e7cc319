//! Aligned blocks of memory. Freed ones are kept for reuse, because the system's allocator would give
//! their pages back and the next run would fault them in again.

mod idle;
mod region;

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard};
use std::thread;
use std::time::Duration;

use self::idle::Idle;
use self::region::MemoryRegion;
use crate::system::{Cores, around_forks, memory_limit};

/// The system's allocator has a cache in each thread for blocks below this size.
const SMALLEST_POOLED: usize = 1 << 10;
const SWEEP_PERIOD: Duration = Duration::from_secs(1);
/// Memory goes back to the system once it has been idle through this many sweeps.
const SWEEPS_KEPT: u64 = 4;
/// Less idle memory than this is not worth a thread to give it back.
const LEAST_SWEPT: usize = 4 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("out of memory: {bytes} bytes could not be allocated")]
pub struct OutOfMemory {
    pub bytes: usize,
}

/// Uninitialised memory on an [`ALIGNMENT`](wootz_abi::ALIGNMENT) boundary.
pub(crate) struct AlignedMemory(ManuallyDrop<MemoryRegion>);

impl AlignedMemory {
    pub fn new(bytes: usize) -> Result<Self, OutOfMemory> {
        let region = match bytes {
            ..SMALLEST_POOLED => MemoryRegion::new(bytes),
            _ => MemoryRegion::size_for(bytes).and_then(pooled_region),
        };
        region.map(|region| Self(ManuallyDrop::new(region))).ok_or(OutOfMemory { bytes })
    }

    pub fn start(&self) -> NonNull<u8> {
        self.0.start()
    }
}

impl Drop for AlignedMemory {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let region = unsafe { ManuallyDrop::take(&mut self.0) };
        if region.size() >= SMALLEST_POOLED {
            give_back(region);
        }
    }
}

/// Nothing is allocated or freed under its lock, as either may take long.
struct MemoryPool {
    idle: Idle,
    bytes_in_use: usize,
    has_sweeper: bool,
}

static POOL: Mutex<MemoryPool> =
    Mutex::new(MemoryPool { idle: Idle::new(), bytes_in_use: 0, has_sweeper: false });

fn pool() -> MutexGuard<'static, MemoryPool> {
    // The lock is held across a `fork`, or a child might inherit it from a thread that it does not have.
    thread_local!(static HELD: Cell<Option<MutexGuard<'static, MemoryPool>>> = const { Cell::new(None) });
    extern "C" fn before_fork() {
        HELD.set(Some(pool()));
    }
    extern "C" fn in_parent() {
        HELD.take();
    }
    extern "C" fn in_child() {
        HELD.take().into_iter().for_each(|mut pool| pool.has_sweeper = false);
    }
    static WATCHES_FORKS: AtomicBool = AtomicBool::new(false);
    if !WATCHES_FORKS.load(Relaxed) && !WATCHES_FORKS.swap(true, Relaxed) {
        // SAFETY: the handlers only take a lock and release it, on the thread that forks.
        unsafe { around_forks(before_fork, in_parent, in_child) };
    }
    crate::lock(&POOL)
}

fn pooled_region(size: usize) -> Option<MemoryRegion> {
    let limit = memory_limit();
    let displaced = {
        let pool = &mut *pool();
        let in_use = pool.bytes_in_use;
        // The system would grant each of many blocks, and kill the process as they were filled.
        pool.bytes_in_use = in_use.checked_add(size).filter(|&total| total <= limit)?;
        if let Some(region) = pool.idle.take(size) {
            return Some(region);
        }
        let mut displaced = pool.idle.make_room(size, in_use);
        displaced.extend(pool.idle.shrink_to(limit - pool.bytes_in_use));
        displaced
    };
    drop(displaced);
    let region = MemoryRegion::new(size).or_else(|| {
        let all = pool().idle.shrink_to(0);
        drop(all);
        MemoryRegion::new(size)
    });
    if region.is_none() {
        pool().bytes_in_use -= size;
    }
    region
}

fn give_back(region: MemoryRegion) {
    // The rest of the process needs memory too, and cannot ask for ours.
    let most_idle = memory_limit() / 4;
    let mut pool = pool();
    pool.bytes_in_use -= region.size();
    pool.idle.keep(region);
    let excess = pool.idle.shrink_to(most_idle);
    let needs_sweeper = !pool.has_sweeper && pool.idle.bytes() >= LEAST_SWEPT;
    pool.has_sweeper |= needs_sweeper;
    drop((pool, excess));
    if needs_sweeper && Cores::of_process().spawn("wootz-sweeper".into(), sweep).is_err() {
        self::pool().has_sweeper = false;
    }
}

/// Ends when nothing is idle, so a process that has finished with Wootz is not woken for it.
fn sweep() {
    loop {
        thread::sleep(SWEEP_PERIOD);
        let mut pool = pool();
        let stale = pool.idle.sweep(SWEEPS_KEPT);
        let is_last = pool.idle.bytes() == 0;
        pool.has_sweeper = !is_last;
        drop(pool);
        region::return_to_system(stale);
        if is_last {
            return;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_together_never_exceed_the_limit() {
        // They are never touched, so they cost nothing.
        let bytes = memory_limit() / 10;
        let blocks = Vec::from_iter((0..11).map(|_| AlignedMemory::new(bytes)));
        assert_eq!((blocks[0].is_ok(), blocks[10].as_ref().err()), (true, Some(&OutOfMemory { bytes })));
        drop(blocks);
        assert!(AlignedMemory::new(bytes).is_ok());
    }
}
