//! What an entry of the disk cache holds: code, and next to none of its user's data.
//!
//! A constant may be a captured array, or anything that folding made of one, and so may the attributes
//! of a host call. When those are more than a few numbers, the entry has only their hash. Whoever finds
//! it has the program, and makes them again with our own passes, which are quick beside the back end.

use wootz_plan::Interface;

use super::disk::Key;
use super::saved::field::Field;
use super::saved::{self, Manifest, Saved};
use crate::Result;

const MOST_DATA_BYTES: usize = 1 << 10;

pub(super) fn write(key: &Key, manifest: &Manifest, image: &[u8]) -> Vec<u8> {
    let constants: usize = manifest.constants.iter().map(|constant| constant.bytes().len()).sum();
    if constants + host_ops(manifest).len() <= MOST_DATA_BYTES {
        return saved::write(&Default::default(), manifest, image, key.bytes());
    }
    let bare = Manifest { constants: Vec::new(), host_calls: Vec::new(), ..manifest.clone() };
    saved::write(&Default::default(), &bare, image, &[key.bytes(), data_hash(manifest).as_bytes()].concat())
}

/// The image and its manifest, unless the entry is damaged or another program's.
pub(super) fn read<'a>(
    bytes: &'a [u8],
    key: &Key,
    plan: impl FnOnce() -> Result<Interface>,
) -> Option<(&'a [u8], Manifest)> {
    let Saved { manifest, image, note, .. } = saved::read(bytes).ok()?;
    let expected = note.strip_prefix(key.bytes())?;
    if expected.is_empty() {
        return Some((image, manifest));
    }
    let Interface { constants, host_calls, .. } = plan().ok()?;
    let manifest = Manifest { constants: saved::buffers(constants).ok()?, host_calls, ..manifest };
    (data_hash(&manifest) == *expected).then_some((image, manifest))
}

fn host_ops(manifest: &Manifest) -> Vec<u8> {
    let mut bytes = Vec::new();
    manifest.host_calls.iter().for_each(|call| call.op.write(&mut bytes));
    bytes
}

fn data_hash(manifest: &Manifest) -> blake3::Hash {
    let mut hasher = blake3::Hasher::new();
    for constant in &manifest.constants {
        hasher.update(&constant.bytes().len().to_le_bytes()).update(constant.bytes());
    }
    hasher.update(&host_ops(manifest)).finalize()
}
