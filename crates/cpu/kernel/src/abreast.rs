//! The task that gives each of its chunks to the members of a kernel that run side by side.

use wootz_plan::{Abreast, Block};
use wootz_vir::{Effort, Job, ModuleBuilder};

use crate::memory::POINTER_BYTES;
use crate::nest;

/// The job's arguments are those of each member in turn.
pub fn job(module: &ModuleBuilder, abreast: &Abreast, block: &Block) -> Job {
    let task = module.define("abreast", Effort::Quick, &Job::PARAMETERS, |builder, parameters| {
        let &[mut arguments, chunk, worker] = parameters else { unreachable!("a task has three parameters") };
        for (member, &first) in abreast.members.iter().zip(&abreast.firsts) {
            let (task, own) = (nest::task(module, member, block, &[]), chunk - first as i64);
            let (zero, all) = (builder.index(0), builder.index(member.schedule.chunks() as i64));
            if member.schedule.is_parallel {
                builder.when(own.lt_unsigned(all), || _ = builder.call(task, &[arguments, own, worker]));
            } else {
                builder.when(own.eq(zero), || {
                    builder.counted(zero..all, 1, &[], |chunk, _| {
                        builder.call(task, &[arguments, chunk, worker])
                    });
                });
            }
            arguments = arguments.offset((POINTER_BYTES * member.nest.storages().len()) as i64);
        }
        Vec::new()
    });
    Job { task, chunks: abreast.chunks }
}
