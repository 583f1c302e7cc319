//! The disk cache of compiled code.
//!
//! It only saves time, so no failure of it is reported: what cannot be read is compiled, and what cannot
//! be written is not kept.

mod disk;
mod entry;
mod key;

use wootz_artifact::Artifact;
use wootz_ir::Computation;

use self::disk::DiskCache;
use self::key::CacheKey;
use crate::back_end::Toolchain;
use crate::{Options, Result, Stages};

pub(crate) fn find_or_compile(
    computation: &Computation,
    options: &Options,
    compile: impl FnOnce() -> Result<Artifact>,
) -> Result<Artifact> {
    let Some(cache) = DiskCache::of_process() else { return compile() };
    let key = CacheKey::new(computation, options, &Toolchain::of_process());
    let plan = || Stages::new(computation, options).map(|stages| stages.plan.interface);
    if let Ok(bytes) = cache.read(&key)
        // SAFETY: the cache reads only files that nobody but this user could have written.
        && let Some(artifact) = unsafe { entry::read(&bytes, &key, plan) }
    {
        return Ok(artifact);
    }
    let artifact = compile()?;
    drop(cache.write(&key, &entry::write(&key, &artifact)));
    Ok(artifact)
}
