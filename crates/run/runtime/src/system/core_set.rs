//! A set of processors.

use std::ffi::c_ulong;

const MOST_CORES: usize = 1024;
const WORD_BITS: usize = c_ulong::BITS as usize;

/// One bit for each, laid out as Linux takes them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct CoreSet([c_ulong; MOST_CORES / WORD_BITS]);

impl CoreSet {
    pub fn union(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }

    pub fn without(mut self, cores: impl Iterator<Item = usize>) -> Self {
        for core in cores.filter(|&core| core < MOST_CORES) {
            self.0[core / WORD_BITS] &= !(1 << (core % WORD_BITS));
        }
        self
    }

    pub fn count(self) -> u32 {
        self.0.iter().map(|word| word.count_ones()).sum()
    }
}
