//! A library's read-only data.
//!
//! It starts with a `wootz_facts` and the first values of the variables, whose places a header can know, since
//! they follow from the signature. The constants, the texts and the glue's tables come after, anywhere.

use wootz_abi::ALIGNMENT;

use crate::abi::Facts;

pub struct DataPool(pub Vec<u8>);

impl DataPool {
    /// With room for the facts.
    pub fn new() -> Self {
        Self(vec![0; ALIGNMENT])
    }

    /// Returns the offset of the copy.
    pub fn add(&mut self, bytes: &[u8], alignment: usize) -> usize {
        let offset = self.0.len().next_multiple_of(alignment);
        self.0.resize(offset, 0);
        self.0.extend_from_slice(bytes);
        offset
    }

    pub fn add_words(&mut self, words: impl IntoIterator<Item = usize>) -> usize {
        self.add(&Vec::from_iter(words.into_iter().flat_map(|word| (word as u64).to_le_bytes())), 16)
    }

    /// Adds C strings, and returns the offset of a list of their offsets.
    pub fn add_texts<'t>(&mut self, texts: impl Iterator<Item = &'t String>) -> usize {
        let offsets = Vec::from_iter(texts.map(|text| self.add(&[text.as_bytes(), &[0]].concat(), 1)));
        self.add_words(offsets)
    }

    pub fn set_facts(&mut self, Facts { signature, scratch_bytes, num_counters, num_checks, texts }: Facts) {
        let words = [signature, scratch_bytes, num_counters, num_checks, texts];
        self.0[..size_of::<Facts>()].copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
    }
}
