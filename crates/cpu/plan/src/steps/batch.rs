//! The step that gives each thread some bands of a batch, and a block to run on each.

use wootz_abi::ALIGNMENT;
use wootz_ir::Batch;
use wootz_ir::analysis::{Estimates, commonest_bytes};

use super::{Boundary, Steps, append, describe};
use crate::buffers::Succession;
use crate::{Frame, KernelInfo, Place, Sharing, Step};

impl Steps<'_> {
    pub(super) fn batch(&mut self, position: usize, batch: &Batch) {
        let (lowered, node) = (self.lowered, self.lowered.node(position));
        let (machine, writer) =
            (lowered.setting.machine, batch.band_writer().expect("the op has passed its shape rule"));
        let mut boundary = Boundary { is_shared: true, ..Boundary::in_memory(&writer) };
        boundary.aliases =
            (0..node.results.len()).map(|result| Succession { old: result, new: result }).collect();
        boundary.parameters[writer.parameters().len() - 1] = true;

        let mut estimates = Estimates::default();
        let scalar_cycles = estimates.of_node(lowered.function, node);
        // A guess is good enough for the chunks, but a profile would print it as a speed.
        let flops = if estimates.has_guessed { 0 } else { scalar_cycles as u64 };
        let lanes = (machine.vector_bytes / commonest_bytes(&batch.body)).max(1);
        // Probes call the host, which only the caller's thread may do.
        let most_chunks = if self.planner.probes.is_some() { 1 } else { batch.bands() };
        let chunks = machine.chunks(scalar_cycles / lanes as f64).min(most_chunks);
        let info = KernelInfo {
            name: format!("batch of {} rows", batch.rows),
            ..describe::routine(lowered.function, node, flops, chunks)
        };
        let counter = append(&mut self.planner.interface.kernels, info);
        let body = self.planner.block(&writer, &boundary, lowered.setting.inside_batch(batch));
        let copies_a_result = |step: &Step| matches!(step, Step::Copy { to, .. } if matches!(body.places[*to], Place::Parameter(_)));
        assert!(!body.steps.iter().any(copies_a_result), "each result is only updated, and so in place");

        let sharing = Sharing {
            bands: batch.bands(),
            height: batch.height,
            chunks,
            workspaces: self.workspaces(body.scratch_bytes.next_multiple_of(ALIGNMENT), chunks),
            counter,
        };
        let scratch = self.temporary(sharing.status_bytes());
        let results = Vec::from_iter(lowered.storages(&node.results).into_iter().map(Some));
        let operands = lowered.storages(&node.operands).into_iter().map(Some);
        let parameters = results.iter().copied().chain(operands).chain([None]).collect();
        let frame = Box::new(Frame { parameters, results, scratch, rows: None });
        self.push_updating(
            Step::Batch { body: Box::new(body), frame, sharing: Box::new(sharing) },
            Vec::new(),
        );
    }
}
