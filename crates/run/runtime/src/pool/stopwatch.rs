//! Times the jobs that a run on one thread would have shared, and predicts from them its time on many.

use std::collections::BTreeMap;
use std::time::Duration;

/// The jobs that a pool was given, by their number of chunks.
#[derive(Clone, Debug, Default)]
pub struct JobTimes {
    by_chunks: BTreeMap<usize, Total>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Total {
    jobs: u64,
    seconds: f64,
}

impl JobTimes {
    pub(super) fn add(&mut self, chunks: usize, time: Duration) {
        let total = self.by_chunks.entry(chunks).or_default();
        *total = Total { jobs: total.jobs + 1, seconds: total.seconds + time.as_secs_f64() };
    }

    /// The seconds that they would take on `threads`, if a job's chunks are all alike and each job that is shared
    /// costs a `fork`.
    pub fn seconds_on(&self, threads: usize, fork: Duration) -> f64 {
        let seconds = |(&chunks, total): (&usize, &Total)| match chunks.min(threads) {
            0 | 1 => total.seconds,
            _ => {
                total.seconds * chunks.div_ceil(threads) as f64 / chunks as f64
                    + total.jobs as f64 * fork.as_secs_f64()
            }
        };
        self.by_chunks.iter().map(seconds).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_takes_as_long_as_the_thread_with_most_chunks() {
        let (mut times, seconds) = (JobTimes::default(), Duration::from_secs);
        [(1, 3), (4, 8), (4, 8), (20, 40)]
            .into_iter()
            .for_each(|(chunks, time)| times.add(chunks, seconds(time)));
        let on = |threads| times.seconds_on(threads, seconds(1));
        assert_eq!([on(1), on(16), on(64)], [59.0, 3.0 + 4.0 + 4.0 + 3.0, 3.0 + 4.0 + 2.0 + 3.0]);
    }
}
