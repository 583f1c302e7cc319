//! What generated code asks of its host: threads, host calls, cancellation and profile counters.

use std::cell::Cell;
use std::mem::offset_of;

use wootz_abi::{Counter, RunOptions, Span, SpanRoom, Status};
use wootz_vir::{Builder, Effort, Job, Scalar, V, copy};

use crate::memory::{POINTER_BYTES, pointer_at, store_pointers};

/// Copies up to this size are written out.
const INLINE_COPY_BYTES: usize = 256;

/// A function's view of the run options.
pub struct Host<'b> {
    pub options: V<'b>,
    /// Whether the function runs inside a task, and so must not ask for threads.
    pub is_in_task: bool,
    /// Stack memory for arguments, and how many pointers it holds. Each launch reuses it.
    slot: Cell<Option<(V<'b>, usize)>>,
}

impl<'b> Host<'b> {
    pub fn new(options: V<'b>) -> Self {
        Self { options, is_in_task: false, slot: Cell::new(None) }
    }

    fn builder(&self) -> &'b Builder<'b> {
        self.options.builder()
    }

    fn field(&self, offset: usize) -> V<'b> {
        self.options.at(offset).load_invariant(Scalar::Ptr)
    }

    fn is_null(&self, pointer: V<'b>) -> V<'b> {
        pointer.eq(self.builder().bits(Scalar::Ptr, 0))
    }

    pub fn status(&self, status: Status) -> V<'b> {
        self.builder().bits(Scalar::I32, status.code().into())
    }

    /// An array of the pointers, which lasts until the next is made.
    pub fn array(&self, pointers: &[V<'b>]) -> V<'b> {
        let capacity = pointers.len().next_power_of_two().max(16);
        let large_enough = self.slot.get().filter(|&(_, held)| held >= capacity);
        let (slot, held) =
            large_enough.unwrap_or_else(|| (self.builder().stack_slot(POINTER_BYTES * capacity), capacity));
        self.slot.set(Some((slot, held)));
        store_pointers(slot, pointers.iter().copied());
        slot
    }

    /// Runs every chunk of a job, on the host's threads if `is_parallel` and it lends any.
    pub fn run(&self, job: Job, arguments: V<'b>, is_parallel: bool) {
        let builder = self.builder();
        let (zero, chunks) = (builder.index(0), builder.index(job.chunks as i64));
        if job.chunks == 1 || !is_parallel || self.is_in_task {
            builder
                .counted(zero..chunks, 1, &[], |chunk, _| builder.call(job.task, &[arguments, chunk, zero]));
            return;
        }
        let types = [Scalar::Ptr, Scalar::Ptr, Scalar::Ptr, Scalar::I64].map(Into::into);
        let fork_join =
            builder.module().shared_with_effort("fork_join", Effort::Quick, &types, |builder, parameters| {
                let &[options, task, arguments, chunks] = parameters else {
                    unreachable!("there are four parameters")
                };
                let (host, zero) = (Host::new(options), builder.index(0));
                let (parallel_for, pool) = (
                    host.field(offset_of!(RunOptions, parallel_for)),
                    host.field(offset_of!(RunOptions, pool)),
                );
                builder.branch(
                    host.is_null(parallel_for),
                    || {
                        builder.counted(zero..chunks, 1, &[], |chunk, _| {
                            builder.call_indirect(task, &[arguments, chunk, zero], &[])
                        })
                    },
                    || builder.call_indirect(parallel_for, &[pool, task, arguments, chunks], &[]),
                )
            });
        builder.call(fork_join, &[self.options, builder.function_address(job.task), arguments, chunks]);
    }

    pub fn copy(&self, to: V<'b>, from: V<'b>, bytes: usize) {
        let (builder, machine) = (self.builder(), self.builder().machine());
        let chunks = machine.chunks((bytes / machine.vector_bytes) as f64 * machine.round_trip_cycles(bytes));
        if bytes <= INLINE_COPY_BYTES {
            copy::in_place(to, from, bytes);
        } else if chunks == 1 {
            builder.copy(to, from, builder.index(bytes as i64));
        } else {
            let each = bytes.div_ceil(chunks).next_multiple_of(machine.line_bytes);
            let task =
                builder.module().define("copy", Effort::Quick, &Job::PARAMETERS, |builder, parameters| {
                    let start = parameters[1] * each as i64;
                    let [to, from] = [0, 1].map(|index| pointer_at(parameters[0], index).offset(start));
                    builder.copy(to, from, (builder.index(bytes as i64) - start).min(each as i64));
                    Vec::new()
                });
            self.run(Job { task, chunks: bytes.div_ceil(each) }, self.array(&[to, from]), true);
        }
    }

    /// Makes a host call, and returns whether it failed.
    pub fn call(&self, index: usize, buffers: &[V<'b>]) -> V<'b> {
        let builder = self.builder();
        let (function, host) =
            (self.field(offset_of!(RunOptions, host_call)), self.field(offset_of!(RunOptions, host)));
        let arguments = [host, builder.index(index as i64), self.array(buffers)];
        let call = || builder.call_indirect(function, &arguments, &[Scalar::I32.into()]);
        builder.branch(self.is_null(function), || vec![self.status(Status::HostCallFailed)], call)[0].ne(0)
    }

    pub fn is_cancelled(&self) -> V<'b> {
        let (flag, never) =
            (self.field(offset_of!(RunOptions, cancel)), self.builder().module().data(&[0; 4]));
        self.is_null(flag).select(self.builder().data_address(never), flag).load_atomic(Scalar::I32).ne(0)
    }

    /// Counts `work` as one call of a kernel, with the time that it takes.
    pub fn measure(&self, kernel: usize, work: impl FnOnce()) {
        let builder = self.builder();
        let start = builder.clock();
        work();
        let end = builder.clock();
        let types = [Scalar::Ptr, Scalar::I64, Scalar::I64, Scalar::I64].map(Into::into);
        let record = builder.module().shared_with_effort("record", Effort::Quick, &types, |_, parameters| {
            let &[options, kernel, start, end] = parameters else {
                unreachable!("there are four parameters")
            };
            Host::new(options).record(kernel, start, end);
            Vec::new()
        });
        builder.call(record, &[self.options, builder.index(kernel as i64), start, end]);
    }

    fn record(&self, kernel: V<'b>, start: V<'b>, end: V<'b>) {
        let builder = self.builder();
        let [counters, room] = [offset_of!(RunOptions, counters), offset_of!(RunOptions, spans)]
            .map(|offset| self.field(offset));
        builder.when(!self.is_null(counters), || {
            let counter = counters.offset(kernel * size_of::<Counter>() as i64);
            for (field, amount) in
                [(offset_of!(Counter, calls), builder.index(1)), (offset_of!(Counter, ticks), end - start)]
            {
                counter.at(field).store(counter.at(field).load(Scalar::I64) + amount);
            }
        });
        builder.when(!self.is_null(room), || {
            let [next, limit] =
                [offset_of!(SpanRoom, next), offset_of!(SpanRoom, end)].map(|field| room.at(field));
            let span = next.load(Scalar::Ptr);
            builder.when(!span.eq(limit.load(Scalar::Ptr)), || {
                span.at(offset_of!(Span, kernel)).store(kernel);
                span.at(offset_of!(Span, start)).store(start);
                span.at(offset_of!(Span, end)).store(end);
                next.store(span.at(size_of::<Span>()));
            });
        });
    }
}
