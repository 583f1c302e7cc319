//! Finds room for what each worker of a step keeps to itself.

use wootz_abi::{Allocation, Role};

use super::Steps;
use crate::Workspaces;

/// The most that any step with several workers needs. Only one such step runs at a time.
#[derive(Clone, Copy, Default)]
pub(crate) struct SharedWorkspaces {
    worker_bytes: usize,
    pub bytes: usize,
}

impl SharedWorkspaces {
    pub fn allocation(self) -> Option<Allocation> {
        let Self { worker_bytes, bytes } = self;
        (bytes > 0).then_some(Allocation { role: Role::Workspaces { worker_bytes }, bytes })
    }
}

impl Steps<'_> {
    pub(super) fn workspaces(&mut self, worker_bytes: usize, chunks: usize) -> Workspaces {
        let workers = self.lowered.setting.machine.workers(chunks);
        if workers == 1 || worker_bytes == 0 {
            return Workspaces { worker_bytes, storage: Some(self.temporary(worker_bytes)) };
        }
        let shared = &mut self.planner.workspaces;
        shared.worker_bytes = shared.worker_bytes.max(worker_bytes);
        shared.bytes = shared.bytes.max(worker_bytes.saturating_mul(workers));
        Workspaces { worker_bytes, storage: None }
    }
}
