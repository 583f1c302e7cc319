//! The task that takes one band through each link of a chain.

use wootz_plan::{Block, Chain, Storage};
use wootz_vir::{Effort, Job, ModuleBuilder};

use crate::memory::{pointer_at, store_pointers};
use crate::nest;

/// The job's arguments are `storages`.
pub fn job(module: &ModuleBuilder, chain: &Chain, storages: &[Storage], block: &Block) -> Job {
    let task = module.define("bands", Effort::Quick, &Job::PARAMETERS, |builder, parameters| {
        let &[arguments, band, worker] = parameters else { unreachable!("a task has three parameters") };
        let given = |storage: Storage| {
            pointer_at(arguments, storages.iter().position(|&known| known == storage).expect("it is passed"))
        };
        // A link addresses a local as if it were whole, so its start moves back as the bands go on.
        let start = |storage: Storage| match chain.locals.iter().find(|local| local.storage == storage) {
            Some(local) => given(chain.scratch.expect("locals have scratch")).offset(
                worker * chain.worker_bytes as i64 + local.offset as i64 - band * local.band_bytes as i64,
            ),
            None => given(storage),
        };
        for link in &chain.links {
            let own = link.nest.storages();
            let array = builder.stack_slot(8 * own.len());
            store_pointers(array, own.into_iter().map(start));
            builder.call(
                nest::task(module, &link.name, &link.nest, &chain.schedule(link), block),
                &[array, band, worker],
            );
        }
        Vec::new()
    });
    Job { task, chunks: chain.bands() }
}
