//! Best-fit allocation in a range that grows at its end.

use std::collections::{BTreeMap, BTreeSet};

use wootz_abi::ALIGNMENT;
use wootz_vir::Machine;

/// Scratch stops growing here, so that no sum of sizes overflows a pointer. A plan that reaches it is refused.
pub(crate) fn most_scratch(machine: Machine) -> usize {
    1 << (8 * machine.pointer_bytes - 2)
}

/// Buffers whose sizes are multiples of a quarter of a cache way would start in a few sets if laid end to end, and a
/// loop that goes through many of them at once would find no room there.
pub(super) fn padded(bytes: usize, machine: Machine) -> usize {
    let aligned = bytes.min(most_scratch(machine)).next_multiple_of(ALIGNMENT);
    if aligned > 0 && aligned.is_multiple_of(machine.cache_way_bytes() / 4) {
        aligned + 5 * ALIGNMENT
    } else {
        aligned
    }
}

pub(super) struct Arena {
    pub size: usize,
    limit: usize,
    /// Each gap's size by its offset, and the same pairs in order of size.
    gaps: BTreeMap<usize, usize>,
    gaps_by_size: BTreeSet<(usize, usize)>,
}

impl Arena {
    pub fn new(machine: Machine) -> Self {
        Self { size: 0, limit: most_scratch(machine), gaps: BTreeMap::new(), gaps_by_size: BTreeSet::new() }
    }

    pub fn allocate(&mut self, bytes: usize) -> usize {
        if self.size == self.limit {
            return 0;
        }
        let best = self.gaps_by_size.range((bytes, 0)..).next().map(|&(_, offset)| offset);
        let at_end = self
            .gaps
            .last_key_value()
            .filter(|(offset, size)| *offset + *size == self.size)
            .map(|(&offset, _)| offset);
        let offset = best.or(at_end).unwrap_or(self.size);
        let available = self.take_gap(offset);
        if available > bytes {
            self.free(offset + bytes, available - bytes);
        }
        self.size = self.size.max((offset + bytes).min(self.limit));
        offset
    }

    fn take_gap(&mut self, offset: usize) -> usize {
        let size = self.gaps.remove(&offset).unwrap_or(0);
        self.gaps_by_size.remove(&(size, offset));
        size
    }

    pub fn free(&mut self, offset: usize, bytes: usize) {
        if self.size == self.limit {
            return;
        }
        let before = self.gaps.range(..offset).next_back().filter(|(start, size)| *start + *size == offset);
        let start = before.map_or(offset, |(&offset, _)| offset);
        let size = self.take_gap(start) + bytes + self.take_gap(offset + bytes);
        self.gaps.insert(start, size);
        self.gaps_by_size.insert((size, start));
    }
}
