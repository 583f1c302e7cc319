//! Lets a long run be cancelled between kernels, and not only when a loop repeats.
//!
//! ```text
//! product of 4096x4096                        product of 4096x4096
//! product of 4096x4096                  →     stop if cancelled
//!                                             product of 4096x4096
//! ```

use crate::{Block, KernelInfo, Place, Step};

/// The operations and bytes from one poll to the next: a few milliseconds, beside which a poll costs nothing.
const WORK_BETWEEN_POLLS: u64 = 1 << 26;

/// Adds polls to `block`, but none after it has written to a parameter if those must outlive a failure.
pub(crate) fn insert(block: &mut Block, kernels: &[KernelInfo], keeps_parameters: bool) {
    let end = first_overwrite(block).filter(|_| keeps_parameters).unwrap_or(usize::MAX);
    let mut since_last = 0u64;
    for (position, step) in std::mem::take(&mut block.steps).into_iter().enumerate() {
        let work = work(&step, kernels);
        if work > 0 && since_last >= WORK_BETWEEN_POLLS && position <= end {
            block.steps.push(Step::Poll);
            since_last = 0;
        }
        since_last = since_last.saturating_add(work);
        block.steps.push(step);
    }
}

/// Whether a run of `entry` may be cancelled once it has written to a parameter: by a loop, or in a host call.
pub(crate) fn may_cancel_after_overwriting(entry: &Block) -> bool {
    first_overwrite(entry).is_some_and(|first| entry.steps[first..].iter().any(may_cancel))
}

fn may_cancel(step: &Step) -> bool {
    matches!(step, Step::Poll | Step::While { .. } | Step::Batch { .. } | Step::Host { .. })
        || step.blocks().into_iter().flat_map(|block| &block.steps).any(may_cancel)
}

fn first_overwrite(block: &Block) -> Option<usize> {
    let is_parameter = |&storage: &crate::Storage| matches!(block.places[storage], Place::Parameter(_));
    block.steps.iter().position(|step| step.writes().iter().any(is_parameter))
}

fn work(step: &Step, kernels: &[KernelInfo]) -> u64 {
    match step {
        Step::Kernel(kernel) => kernels[kernel.counter].flops.saturating_add(kernels[kernel.counter].bytes),
        Step::Copy { bytes, .. } => *bytes as u64,
        _ => step.blocks().into_iter().map(|block| block.work).max().unwrap_or(0),
    }
}

/// The operations and bytes of the kernels on the longest way through `steps`, with one trip of each loop.
pub(crate) fn total_work(steps: &[Step], kernels: &[KernelInfo]) -> u64 {
    steps.iter().map(|step| work(step, kernels)).fold(0, u64::saturating_add)
}
