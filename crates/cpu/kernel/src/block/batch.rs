//! The task that takes some bands of a batch through its body, and the launch that gathers their statuses.

use wootz_abi::Status;
use wootz_plan::{Block, Frame, Sharing, Storage};
use wootz_vir::{Effort, FunctionId, Job, Scalar, V};

use super::{Emitter, POINTER};
use crate::frame::Bindings;
use crate::memory::{POINTER_BYTES, pointer_at, store_pointers};
use crate::registers::{Packed, Seat};

const WORD: i64 = size_of::<u32>() as i64;

impl<'b> Emitter<'_, 'b> {
    pub(super) fn batch(
        &self,
        body: &Block,
        frame: &Frame,
        sharing: &Sharing,
        bindings: &Bindings,
        address: &dyn Fn(Storage) -> V<'b>,
    ) {
        let (builder, chunks) = (self.builder, sharing.chunks as i64);
        let buffers =
            Vec::from_iter(frame.parameters.iter().chain(&frame.results).flatten().copied().map(address));
        let task = self.task(self.bands(body, &bindings.of_callee(frame)), buffers.len(), sharing);

        let statuses = address(frame.scratch);
        statuses.offset(WORD * chunks).store(builder.bits(Scalar::I32, chunks as u64));
        let workspaces = self.workspaces(sharing.workspaces, address);
        let arguments =
            self.host.array(&[&buffers[..], &[statuses, workspaces, self.host.options, self.table]].concat());
        self.measured(sharing.counter, || {
            self.host.run(Job { task, chunks: sharing.chunks }, arguments, true)
        });
        builder.counted(builder.index(0)..builder.index(chunks), 1, &[], |chunk, _| {
            let status = statuses.offset(chunk * WORD).load(Scalar::I32);
            self.fail_if(status.ne(0), status);
            Vec::new()
        });
    }

    /// The function that does a range of bands, and stops at the first that fails.
    fn bands(&self, body: &Block, bindings: &Bindings) -> FunctionId {
        let effort = super::effort(body.repeats);
        let types = [POINTER, POINTER, POINTER, Scalar::I64.into(), Scalar::I64.into()];
        self.builder.module().define("band", effort, &types, |builder, parameters| {
            let mut emitter =
                Emitter::new(self.shared, [parameters[0], parameters[1], parameters[2]], effort, &[]);
            emitter.host.is_in_task = true;
            builder.counted(parameters[3]..parameters[4], 1, &[], |band, _| {
                emitter.poll();
                emitter.block(
                    body,
                    bindings,
                    vec![Packed { vectors: vec![band], layout: [Seat { vector: 0, lane: 0 }].into() }],
                );
                Vec::new()
            });
            vec![emitter.host.status(Status::Success)]
        })
    }

    /// Its arguments are the body's `buffers`, the statuses, the workspaces, the run's options and the buffer table.
    fn task(&self, bands: FunctionId, buffers: usize, sharing: &Sharing) -> FunctionId {
        self.builder.module().define("batch", Effort::Quick, &Job::PARAMETERS, |builder, parameters| {
            let &[arguments, chunk, worker] = parameters else { unreachable!("a task has three parameters") };
            let [statuses, workspaces, options, table] =
                [0, 1, 2, 3].map(|index| pointer_at(arguments, buffers + index));
            let scratch = workspaces.offset(worker * sharing.workspaces.worker_bytes as i64);
            let own = builder.stack_slot(POINTER_BYTES * (buffers + 1));
            store_pointers(own, (0..buffers).map(|index| pointer_at(arguments, index)).chain([scratch]));

            // Only the first failure counts, so a chunk that comes after one need not start.
            let (failed, number) = (
                statuses.offset(WORD * sharing.chunks as i64),
                chunk.cast(wootz_vir::Cast::Unsigned, Scalar::I32),
            );
            builder.when(number.lt(failed.load_atomic(Scalar::I32)), || {
                let [first, end] = [chunk, chunk + 1]
                    .map(|chunk| (chunk * sharing.bands as i64).div_unsigned(sharing.chunks as i64));
                let status = builder.call(bands, &[options, table, own, first, end])[0];
                statuses.offset(chunk * WORD).store(status);
                builder.when(status.ne(0), || failed.store(number));
            });
            Vec::new()
        })
    }
}
