//! The disk cache of compiled code.
//!
//! It only saves time, so no failure of it is reported: what cannot be read is compiled, and what cannot
//! be written is not kept. Nor is a program whose entry would take longer to find than to compile.

mod disk;
mod entry;
mod key;

use bytes::Bytes;
use wootz_artifact::Artifact;
use wootz_ir::{Computation, Node, Op};

use self::disk::DiskCache;
use self::key::CacheKey;
use crate::back_end::Toolchain;
use crate::{BackEnd, Compiled, Options, Result, Stages};

pub(crate) fn find_or_compile(
    computation: &Computation,
    options: &Options,
    back_end: BackEnd,
    compile: impl FnOnce() -> Result<Compiled>,
) -> Result<Compiled> {
    let Some(cache) = DiskCache::of_process().filter(|_| may_pay(back_end, computation)) else {
        return compile();
    };
    let key = CacheKey::new(computation, options, &Toolchain::of_process());
    let plan = || Stages::new(computation, options).map(|stages| stages.plan.interface);
    if let Ok(bytes) = cache.read(&key)
        // SAFETY: the cache reads only files that nobody but this user could have written.
        && let Some(artifact) = unsafe { entry::read(&bytes, &key, plan) }
    {
        return Ok(Compiled { artifact, is_from_cache: true });
    }
    let compiled = compile()?;
    if pays(back_end, &compiled.artifact) {
        drop(cache.write(&key, &entry::write(&key, &compiled.artifact)));
    }
    Ok(compiled)
}

/// An entry leaves out all but a little data, so finding it hashes that twice, and spares only the back end. That
/// takes about as long for one byte of code as hashing takes for so many bytes.
fn data_per_code_byte(back_end: BackEnd) -> usize {
    if let BackEnd::Direct(_) = back_end { 64 } else { 2048 }
}

fn pays(back_end: BackEnd, artifact: &Artifact) -> bool {
    let data_bytes: usize = artifact.constants().iter().map(Bytes::len).sum();
    data_bytes <= artifact.image().len() * data_per_code_byte(back_end)
}

/// The same, by a generous guess at the code, which spares hashing a large model's weights for the key.
fn may_pay(back_end: BackEnd, computation: &Computation) -> bool {
    const MOST_CODE_PER_OP: usize = 1 << 10;
    let nodes = computation.all_nodes();
    let bytes = |node: &&Node| if let Op::Constant(literal) = &node.op { literal.bytes().len() } else { 0 };
    nodes.iter().map(bytes).sum::<usize>() <= nodes.len() * MOST_CODE_PER_OP * data_per_code_byte(back_end)
}
