//! A library's read-only data.
//!
//! It starts with a `wootz_facts` for each entry and the first values of the variables, whose places a header can know,
//! since they follow from the signatures. The constants, the texts and the glue's tables come after, anywhere.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use wootz_abi::ALIGNMENT;

use crate::abi::Facts;

pub struct DataPool {
    pub bytes: Vec<u8>,
    /// Where something of each hash and alignment is.
    known: FxHashMap<(u64, usize), usize>,
}

impl DataPool {
    /// With room for the facts of so many entries.
    pub fn new(entries: usize) -> Self {
        Self { bytes: vec![0; Self::facts(entries)], known: FxHashMap::default() }
    }

    /// The offset of those of the entry at this position.
    pub fn facts(entry: usize) -> usize {
        entry * ALIGNMENT
    }

    /// Returns the offset of a new copy.
    pub fn append(&mut self, bytes: &[u8], alignment: usize) -> usize {
        let offset = self.bytes.len().next_multiple_of(alignment);
        self.bytes.resize(offset, 0);
        self.bytes.extend_from_slice(bytes);
        offset
    }

    /// Returns the offset of a copy, which all that add the same bytes share.
    pub fn add(&mut self, bytes: &[u8], alignment: usize) -> usize {
        let key = (FxBuildHasher.hash_one(bytes), alignment);
        let known = self.known.get(&key).copied().filter(|&offset| self.bytes[offset..].starts_with(bytes));
        let offset = known.unwrap_or_else(|| self.append(bytes, alignment));
        self.known.insert(key, offset);
        offset
    }

    pub fn add_words(&mut self, words: impl IntoIterator<Item = usize>) -> usize {
        self.add(&Vec::from_iter(words.into_iter().flat_map(|word| (word as u64).to_le_bytes())), 8)
    }

    /// Adds C strings and a list of their distances from `origin`, and returns the distance of that.
    pub fn add_texts<'t>(&mut self, texts: impl Iterator<Item = &'t String>, origin: usize) -> usize {
        let distances =
            Vec::from_iter(texts.map(|text| self.add(&[text.as_bytes(), &[0]].concat(), 1) - origin));
        self.add_words(distances) - origin
    }

    pub fn set_facts(&mut self, offset: usize, facts: Facts) {
        let Facts { signature, scratch_bytes, num_counters, num_checks, texts, listing, listing_bytes } =
            facts;
        let words = [signature, scratch_bytes, num_counters, num_checks, texts, listing, listing_bytes];
        self.bytes[offset..][..size_of::<Facts>()]
            .copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
    }
}
