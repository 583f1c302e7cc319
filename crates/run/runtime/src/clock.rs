//! The clock that profile counters count in.

use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

/// The first call takes a few milliseconds, to measure the clock's rate.
pub fn ticks_to_duration(count: u64) -> Duration {
    static SECONDS_PER_TICK: LazyLock<f64> = LazyLock::new(|| {
        let (start, first) = both_clocks();
        thread::sleep(Duration::from_millis(5));
        let (end, last) = both_clocks();
        (end - start).as_secs_f64() / last.wrapping_sub(first) as f64
    });
    Duration::try_from_secs_f64(count as f64 * *SECONDS_PER_TICK).unwrap_or(Duration::MAX)
}

/// Reads both at one moment: of a few tries, the one that was interrupted least.
fn both_clocks() -> (Instant, u64) {
    let tries = (0..4).map(|_| (ticks(), Instant::now(), ticks()));
    let (before, now, _) =
        tries.min_by_key(|(before, _, after)| after.wrapping_sub(*before)).expect("4 tries");
    (now, before)
}

#[cfg(target_arch = "x86_64")]
pub fn ticks() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { std::arch::x86_64::_rdtsc() }
}

#[cfg(target_arch = "aarch64")]
pub fn ticks() -> u64 {
    let ticks;
    // SAFETY: user code may read the virtual counter.
    unsafe { std::arch::asm!("mrs {}, cntvct_el0", out(reg) ticks, options(nomem, nostack)) };
    ticks
}
