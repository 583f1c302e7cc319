//! What an entry of the disk cache holds: code, and next to none of its user's data.
//!
//! A constant may be a captured array, or anything that folding made of one, and so may the attributes
//! of a host call. When those are more than a few numbers, the entry has only their hash. Whoever finds
//! it has the program, and makes them again with our own passes, which are quick beside the back end.

use bytes::Bytes;
use wootz_artifact::{Artifact, HostCall, Manifest};
use wootz_plan::Interface;

use super::key::CacheKey;
use crate::saved::{self, SavedParts, encoded_ops};
use crate::{Result, shared_bytes};

const MOST_DATA_BYTES: usize = 1 << 10;

pub(super) fn write(key: &CacheKey, artifact: &Artifact) -> Vec<u8> {
    let (manifest, constants) = (artifact.manifest(), artifact.constants());
    let data_bytes =
        constants.iter().map(Bytes::len).sum::<usize>() + encoded_ops(&manifest.host_calls).len();
    if data_bytes <= MOST_DATA_BYTES {
        return saved::save(artifact, key.bytes().into());
    }
    let bare = Manifest { host_calls: Vec::new(), ..Manifest::clone(manifest) };
    let note = [key.bytes(), data_hash(constants, &manifest.host_calls).as_bytes()].concat();
    saved::write(&bare, artifact.image(), &[], note)
}

/// The artifact, unless the entry is damaged or another program's.
///
/// # Safety
///
/// The bytes must be what [`write`] gave, apart from accidents.
pub(super) unsafe fn read(
    bytes: &[u8],
    key: &CacheKey,
    plan: impl FnOnce() -> Result<Interface>,
) -> Option<Artifact> {
    let SavedParts { mut manifest, image, mut constants, note } = saved::read(bytes).ok()?;
    let expected = note.strip_prefix(key.bytes())?;
    if !expected.is_empty() {
        let interface = plan().ok()?;
        (constants, manifest.host_calls) = (shared_bytes(interface.constants), interface.host_calls);
        if data_hash(&constants, &manifest.host_calls) != *expected {
            return None;
        }
    }
    // SAFETY: the caller vouches for what was saved, and what was left out has the hash that it had then.
    Some(unsafe { Artifact::new(manifest.into(), image, constants) })
}

fn data_hash(constants: &[Bytes], host_calls: &[HostCall]) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new();
    for constant in constants {
        hasher.update(&constant.len().to_le_bytes()).update(constant);
    }
    hasher.update(&encoded_ops(host_calls)).finalize()
}
