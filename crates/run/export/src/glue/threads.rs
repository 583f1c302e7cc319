//! Carries the image's jobs to the host's pool, whose threads may be in any floating-point mode.

use std::mem::offset_of;

use wootz_vir::{Effort, FunctionId, Scalar};

use super::host::HostContext;
use super::words::{from_size, size_type, to_size};
use super::{Glue, POINTER, mode};
use crate::abi::RunOptions;

impl Glue<'_> {
    /// The image's [`wootz_abi::ParallelFor`], whose pool is the run's [`HostContext`].
    pub(super) fn parallel_for(&self) -> FunctionId {
        let task = self.task();
        self.module.define(
            "parallel_for",
            Effort::Full,
            &[POINTER, POINTER, POINTER, Scalar::I64.into()],
            |b, parameters| {
                let (context, job) = (HostContext(parameters[0]), b.stack_slot(16));
                job.store(parameters[1]);
                job.at(8).store(parameters[2]);
                let [function, pool] = [offset_of!(RunOptions, parallel_for), offset_of!(RunOptions, pool)]
                    .map(|at| context.option(at));
                context.call_host(
                    function,
                    &[pool, b.function_address(task), job, to_size(parameters[3])],
                    &[],
                );
                Vec::new()
            },
        )
    }

    /// The task that the host is given. Its arguments are the image's task, and those of that.
    fn task(&self) -> FunctionId {
        let size = size_type(self.module.machine()).into();
        self.module.define("task", Effort::Full, &[POINTER, size, size], |b, parameters| {
            let [task, arguments] = [0, 8].map(|field| parameters[0].at(field).load(Scalar::Ptr));
            let found = mode::enter(b);
            b.call_indirect(task, &[arguments, from_size(parameters[1]), from_size(parameters[2])], &[]);
            mode::leave(found);
            Vec::new()
        })
    }
}
