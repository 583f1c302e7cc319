//! What the profile counters found.

use std::time::Duration;

use wootz_engine::Native;
use wootz_runtime::ticks_to_duration;

use crate::Location;

/// The work of one kernel, summed over all its calls.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KernelProfile {
    /// A short description. It is for people, and may change between versions.
    pub name: String,
    /// The place in the program that the kernel mainly stands for.
    pub location: Option<Location>,
    /// How many times it ran.
    pub calls: u64,
    /// How many threads can share one call.
    pub chunks: usize,
    /// The time that passed while it ran.
    pub time: Duration,
    /// An estimate of its arithmetic operations.
    pub flops: u64,
    /// An estimate of the bytes that it read and wrote.
    pub bytes: u64,
}

impl KernelProfile {
    pub(crate) fn of_each(native: &Native) -> Vec<Self> {
        let counted = native.manifest().kernels.iter().zip(native.profile());
        let profiles = counted.map(|(kernel, counter)| Self {
            name: kernel.name.clone(),
            location: kernel.location.clone().map(Location),
            calls: counter.calls,
            chunks: kernel.chunks,
            time: ticks_to_duration(counter.ticks),
            flops: kernel.flops.saturating_mul(counter.calls),
            bytes: kernel.bytes.saturating_mul(counter.calls),
        });
        profiles.collect()
    }
}
