//! The sorted table that is a checkpoint's index, in LevelDB's format.

use std::collections::BTreeMap;
use std::ops::Range;

use prost::encoding::decode_varint;

use crate::{Error, Result};

const MAGIC: u64 = 0xdb47_7524_8b80_fb57;
const FOOTER: usize = 48;
/// Snappy makes at most 64 bytes of 3, and every 16th key is written in full.
const MAX_EXPANSION: usize = 32;

/// Whether `stored` is the masked CRC32C of `bytes`. A fuzzer could not get past that.
pub(super) fn has_checksum(bytes: &[u8], stored: u32) -> bool {
    cfg!(fuzzing) || crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xa282_ead8) == stored
}

pub(super) fn read(file: &[u8]) -> Result<BTreeMap<Vec<u8>, Vec<u8>>> {
    let footer = file.last_chunk::<FOOTER>().filter(|footer| footer.ends_with(&MAGIC.to_le_bytes()));
    let mut footer =
        &footer.ok_or_else(|| invalid!("it is not the index of a checkpoint, or it is cut short"))?[..];
    // The first block is an index of metadata, of which there is none.
    place(&mut footer)?;
    let index = block(file, &place(&mut footer)?)?;
    let (mut table, mut end) = (BTreeMap::new(), 0);
    for (_, encoded) in entries(&index)? {
        let place = place(&mut &encoded[..])?;
        ensure!(std::mem::replace(&mut end, place.end) <= place.start, "its blocks overlap");
        let about = |error: Error| error.about(format_args!("at byte {}", place.start));
        table.extend(block(file, &place).and_then(|block| entries(&block)).map_err(about)?);
    }
    Ok(table)
}

/// Where a block is in the file, with the byte that tells its compression.
fn place(bytes: &mut &[u8]) -> Result<Range<usize>> {
    let (start, size) = (number(bytes)?, number(bytes)?);
    Ok(start..start.saturating_add(size).saturating_add(1))
}

fn number(bytes: &mut &[u8]) -> Result<usize> {
    decode_varint(bytes)
        .ok()
        .and_then(|number| number.try_into().ok())
        .ok_or_else(|| invalid!("a number is damaged"))
}

fn take<'a>(bytes: &mut &'a [u8], count: usize) -> Result<&'a [u8]> {
    bytes.split_off(..count).ok_or_else(|| invalid!("a block is cut short"))
}

fn block(mut file: &[u8], place: &Range<usize>) -> Result<Vec<u8>> {
    take(&mut file, place.start)?;
    let checked = take(&mut file, place.len())?;
    let stored = take(&mut file, 4)?.first_chunk().map_or(0, |&bytes| u32::from_le_bytes(bytes));
    ensure!(has_checksum(checked, stored), "a block does not match its checksum");
    match checked {
        [raw @ .., 0] => Ok(raw.to_vec()),
        [compressed @ .., 1] => {
            let damaged = |error| invalid!("{error}");
            let size = snap::raw::decompress_len(compressed).map_err(damaged)?;
            ensure!(size / MAX_EXPANSION <= compressed.len(), "a block claims to hold {size} bytes");
            snap::raw::Decoder::new().decompress_vec(compressed).map_err(damaged)
        }
        _ => Err(unsupported!("a block is compressed, and not by Snappy")),
    }
}

/// Each key shares its start with the one before. The block ends with offsets to search by, and their number.
fn entries(block: &[u8]) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
    let offsets = block.last_chunk().map_or(0, |&count| u32::from_le_bytes(count) as usize);
    let end = block.len().checked_sub(4 * (offsets + 1)).ok_or_else(|| invalid!("a block is cut short"))?;
    let (mut rest, mut key, mut entries) = (&block[..end], Vec::new(), Vec::new());
    let mut all_shared = 0;
    while !rest.is_empty() {
        let [shared, added, size] = [number(&mut rest)?, number(&mut rest)?, number(&mut rest)?];
        all_shared += shared.min(key.len());
        ensure!(shared <= key.len() && all_shared / MAX_EXPANSION <= block.len(), "the keys are damaged");
        key.truncate(shared);
        key.extend(take(&mut rest, added)?);
        entries.push((key.clone(), take(&mut rest, size)?.to_vec()));
    }
    Ok(entries)
}
