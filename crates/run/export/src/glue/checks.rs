//! The checks of a caller's pointers. They loop over tables, so that their size does not grow with the model.

use wootz_abi::{ALIGNMENT, Role};
use wootz_vir::{Scalar, V};

use super::{Glue, for_each, refuse_if, word};
use crate::abi::Refusal;

impl Glue<'_> {
    /// Refuses an image's table in which one of the caller's buffers does not start a cache line.
    pub(super) fn refuse_unless_on_lines(&self, table: V<'_>) {
        let all = Vec::from_iter(0..self.description.buffers.len());
        let positions = self.positions(table, &all);
        for_each(table.builder(), all.len(), |index| {
            refuse_if((address(table, positions, index) & (ALIGNMENT as i64 - 1)).ne(0), Refusal::Misaligned);
        });
    }

    /// Refuses a table with a pointer that is null or does not suit its elements. An empty buffer may have any.
    pub(super) fn refuse_bad_pointers(&self, table: V<'_>) {
        let (b, filled) = (table.builder(), self.filled(|_| true));
        let positions = self.positions(table, &filled);
        let masks =
            self.words(b, filled.iter().map(|&index| self.description.buffers[index].alignment() - 1));
        for_each(b, filled.len(), |index| {
            let address = address(table, positions, index);
            refuse_if(address.eq(0), Refusal::NullPointer);
            refuse_if((address & word(masks, index).load(Scalar::I64)).ne(0), Refusal::Misaligned);
        });
    }

    /// Refuses a table in which a buffer that is written shares a byte with another of the caller's.
    pub(super) fn refuse_overlaps(&self, table: V<'_>) {
        let b = table.builder();
        // Those that are written come last, so each need only be compared with those before it.
        let given = self.filled(|_| true);
        let first = self.filled(|role| matches!(role, Role::Parameter(_))).len().max(1);
        let positions = self.positions(table, &given);
        let sizes = self.words(b, given.iter().map(|&index| self.description.buffers[index].ty.bytes()));
        let span = |index| {
            let start = address(table, positions, index);
            (start, start + word(sizes, index).load(Scalar::I64))
        };
        for_each(b, given.len().saturating_sub(first), |count| {
            let written = count + first as i64;
            let (start, end) = span(written);
            b.counted(b.index(0)..written, 1, &[], |other, _| {
                let (other_start, other_end) = span(other);
                refuse_if(start.lt_unsigned(other_end) & other_start.lt_unsigned(end), Refusal::Overlap);
                Vec::new()
            });
        });
    }

    fn positions<'b>(&self, table: V<'b>, entries: &[usize]) -> V<'b> {
        self.words(table.builder(), entries.iter().map(|&index| self.position(index)))
    }

    /// The entries in the caller's table of the buffers that have bytes and a role that is `wanted`.
    fn filled(&self, wanted: fn(Role) -> bool) -> Vec<usize> {
        let buffers = &self.description.buffers;
        (0..buffers.len())
            .filter(|&index| buffers[index].ty.bytes() > 0 && wanted(buffers[index].role))
            .collect()
    }
}

fn address<'b>(table: V<'b>, positions: V<'b>, index: V<'b>) -> V<'b> {
    word(table, word(positions, index).load(Scalar::I64)).load(Scalar::Ptr).to_bits()
}
