//! The threads on which a back end compiles parts of a module.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::{env, panic, thread};

/// Back ends recurse into nested bodies. Only the pages that they touch cost anything.
const STACK_BYTES: usize = 32 << 20;

/// As many as can run at once, but no more than `WOOTZ_THREADS`. It is the runtime that refuses a bad setting.
pub fn available() -> usize {
    let most = env::var("WOOTZ_THREADS").ok().and_then(|text| text.parse().ok()).unwrap_or(usize::MAX);
    thread::available_parallelism().map_or(1, usize::from).min(most.max(1))
}

/// Maps `items`, which are claimed in order. The caller is one of the `threads`.
pub fn map<I: Sync, T: Send>(items: &[I], threads: usize, work: impl Fn(&I) -> T + Sync) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let claim = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&index| index < items.len());
    let worker = || Vec::from_iter(std::iter::from_fn(claim).map(|index| (index, work(&items[index]))));
    let mut results = thread::scope(|scope| {
        // If the system refuses a thread, the others do its share.
        let spawn = |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, worker).ok();
        let helpers = Vec::from_iter((1..threads.min(items.len())).filter_map(spawn));
        let mut results = worker();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|payload| panic::resume_unwind(payload)));
        }
        results
    });
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}
