//! Checkpoints: an index, and shards of raw data.

mod slice;
mod table;

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use wootz_ir::{Literal, TensorType};

use self::slice::CheckpointSlice;
use crate::proto::{self, BundleEntryProto, BundleHeaderProto};
use crate::{Result, types};

pub struct Checkpoint {
    index: PathBuf,
    shards: i32,
    entries: BTreeMap<Vec<u8>, Vec<u8>>,
}

impl Checkpoint {
    /// The shards are beside the index.
    pub fn open(index: &Path) -> Result<Self> {
        let bytes = proto::read_file(index)?;
        let open = || {
            let entries = table::read(&bytes)?;
            let header: BundleHeaderProto =
                proto::decode(entries.get(&[][..]).ok_or_else(|| invalid!("it has no header"))?)?;
            if header.endianness != 0 {
                return Err(unsupported!("big-endian checkpoints are not supported"));
            }
            Ok(Self { index: index.into(), shards: header.num_shards, entries })
        };
        open().map_err(|error| error.about(index.display()))
    }

    /// The keys that are text, which those of slices are not.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().filter_map(|key| str::from_utf8(key).ok())
    }

    /// The tensor `key`, or the part of it that `part` gives in `RestoreV2`'s notation.
    pub fn read(&self, key: &str, part: &str) -> Result<Literal> {
        let in_index =
            |error: crate::Error| error.about(format_args!("{}: key `{key}`", self.index.display()));
        let entry = self.entry(key.as_bytes()).map_err(in_index)?;
        let ty = types::tensor_type(entry.dtype, &entry.shape).map_err(in_index)?;
        if entry.slices.is_empty() && part.is_empty() {
            return self.data(key, &entry, ty);
        }

        let wanted = CheckpointSlice::parse(part, &ty.dims).map_err(in_index)?;
        let mut stored = Vec::new();
        for slice in &entry.slices {
            let entry =
                self.entry(&slice::key(key, slice)).map_err(|error| in_index(error.about("a slice")))?;
            stored.push((CheckpointSlice::new(&slice.extent, &ty.dims).map_err(in_index)?, entry));
        }
        if stored.is_empty() {
            stored.push((CheckpointSlice::whole(&ty.dims), entry));
        }
        stored.retain(|(slice, _)| slice.meets(&wanted));
        let untiled = || in_index(invalid!("its slices overlap, or leave a gap"));
        let covered = stored.iter().map(|(slice, _)| slice.overlap(&wanted).count());
        if covered.fold(0, usize::saturating_add) != wanted.count() {
            return Err(untiled());
        }
        let mut pieces = Vec::<(&CheckpointSlice, _)>::new();
        for (slice, entry) in &stored {
            if pieces.iter().any(|(earlier, _)| earlier.meets(slice)) {
                return Err(untiled());
            }
            pieces.push((slice, self.data(key, entry, ty.with_dims(&slice.dims()))?));
        }
        let size = ty.element.bytes();
        Ok(Literal::build(ty.with_dims(&wanted.dims()), |bytes| {
            for (slice, piece) in &pieces {
                let overlap = slice.overlap(&wanted);
                for (from, to) in overlap.rows_in(slice).zip(overlap.rows_in(&wanted)) {
                    bytes[to.start * size..to.end * size]
                        .copy_from_slice(&piece.bytes()[from.start * size..from.end * size]);
                }
            }
        })?)
    }

    fn entry(&self, key: &[u8]) -> Result<BundleEntryProto> {
        proto::decode(self.entries.get(key).ok_or_else(|| invalid!("it is not in the checkpoint"))?)
    }

    fn data(&self, key: &str, entry: &BundleEntryProto, ty: TensorType) -> Result<Literal> {
        let path = self.index.with_extension(format!("data-{:05}-of-{:05}", entry.shard_id, self.shards));
        let unreadable = |error| proto::unreadable(&path, &error).about(format_args!("key `{key}`"));
        let damaged = |what: &str| invalid!("{}: key `{key}`: {what}", path.display());
        let file = File::open(&path).map_err(unreadable)?;
        ensure!(
            entry.size == ty.bytes() as u64,
            "{}: key `{key}`: it has {} bytes, but a {ty} has {}",
            self.index.display(),
            entry.size,
            ty.bytes()
        );
        if entry.offset.saturating_add(entry.size) > file.metadata().map_err(unreadable)?.len() {
            return Err(damaged("the file is cut short"));
        }
        let mut is_intact = Ok(false);
        let literal = Literal::build(ty, |bytes| {
            is_intact =
                file.read_exact_at(bytes, entry.offset).map(|()| table::has_checksum(bytes, entry.crc32c))
        })?;
        if !is_intact.map_err(unreadable)? {
            return Err(damaged("the data does not match its checksum"));
        }
        Ok(literal)
    }
}
