//! The checks of a caller's pointers. They loop over tables, so that their size does not grow with the model.

use wootz_abi::ALIGNMENT;
use wootz_vir::{Scalar, V};

use super::call::Call;
use super::{for_each, refuse_if, word};
use crate::abi::Refusal;

impl<'b> Call<'_, 'b> {
    /// Refuses a pointer that is null or does not suit its elements. An empty buffer may have any.
    pub(super) fn refuse_bad_pointers(&self) {
        let alignments = self.entry.signature.ports().map(|port| port.ty.element.real().bytes());
        let masks = self.glue.words(self.b, alignments.chain([ALIGNMENT]).map(|alignment| alignment - 1));
        for_each(self.b, self.entry.arrays() + 1, |index| {
            let (start, end) = self.span(index);
            refuse_if(start.ne(end) & start.eq(0), Refusal::NullPointer);
            refuse_if(
                start.ne(end) & (start & word(masks, index).load(Scalar::I64)).ne(0),
                Refusal::Misaligned,
            );
        });
    }

    /// What only the plain call checks: that nothing which is written shares a byte with another buffer, unless it is
    /// the very buffer of the argument that it pairs with. Its scratch is never empty, as far as the caller knows.
    pub(super) fn refuse_overlaps(&self) {
        let (b, signature) = (self.b, &self.entry.signature);
        let scratch = self.span(b.index(self.entry.arrays() as i64)).0;
        refuse_if((scratch & (ALIGNMENT as i64 - 1)).ne(0), Refusal::Misaligned);

        // Those that are written come last, so each need only be compared with those before it.
        let (first, all) = (signature.arguments.len().max(1), self.entry.arrays() + 1);
        let donor = |index| signature.pairs.iter().find(|pair| signature.arguments.len() + pair.1 == index);
        let donors = Vec::from_iter((first..all).map(|index| donor(index).map_or(all, |pair| pair.0)));
        for_each(b, all - first, |count| {
            let (written, donor) = (count + first as i64, self.glue.column(count, &donors));
            let (start, end) = self.span(written);
            b.counted(b.index(0)..written, 1, &[], |other, _| {
                let (other_start, other_end) = self.span(other);
                let overlaps = start.max_unsigned(other_start).lt_unsigned(end.min_unsigned(other_end));
                refuse_if(overlaps & (other.ne(donor) | start.ne(other_start)), Refusal::Overlap);
                Vec::new()
            });
        });
    }

    fn span(&self, index: V<'b>) -> (V<'b>, V<'b>) {
        let start = self.place(index).to_bits();
        (start, start + self.bytes_of(index))
    }
}
