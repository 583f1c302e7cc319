//! The task that takes one band through each member of a banded kernel.

use wootz_plan::{Banded, Block, Storage};
use wootz_vir::{Effort, Job, ModuleBuilder};

use crate::memory::{POINTER_BYTES, pointer_at, store_pointers};
use crate::nest;

/// The job's arguments are `storages`, and then the workspaces if it has any.
pub fn job(module: &ModuleBuilder, banded: &Banded, storages: &[Storage], block: &Block) -> Job {
    let task = module.define("bands", Effort::Quick, &Job::PARAMETERS, |builder, parameters| {
        let &[arguments, band, worker] = parameters else { unreachable!("a task has three parameters") };
        let given = |storage: Storage| {
            pointer_at(arguments, storages.iter().position(|&known| known == storage).expect("it is passed"))
        };
        let worker_bytes = banded.workspaces.unwrap_or_default().worker_bytes;
        // A member addresses a local as if it were whole, so its start moves back as the bands go on.
        let start = |storage: Storage| match banded.locals.iter().find(|local| local.storage == storage) {
            Some(local) => pointer_at(arguments, storages.len())
                .offset(worker * worker_bytes as i64 + local.offset as i64 - band * local.band_bytes as i64),
            None => given(storage),
        };
        let locals = Vec::from_iter(banded.locals.iter().map(|local| local.storage));
        for member in &banded.members {
            let own = member.nest.storages();
            let array = builder.stack_slot(POINTER_BYTES * own.len());
            store_pointers(array, own.into_iter().map(start));
            builder.call(nest::task(module, member, block, &locals), &[array, band, worker]);
        }
        Vec::new()
    });
    Job { task, chunks: banded.bands() }
}
