//! Philox-4x32-10, from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".

use crate::ElementType::U64;
use crate::Tensor;

/// The four `u32` words that one value of the counter gives.
pub type PhiloxWords<'b> = [Tensor<'b>; 4];

/// A key and the two halves of a 128-bit counter, all `u64`.
#[derive(Clone, Copy)]
pub struct PhiloxStream<'b> {
    pub key: Tensor<'b>,
    pub low: Tensor<'b>,
    pub high: Tensor<'b>,
}

impl<'b> PhiloxStream<'b> {
    /// The stream from a `u64` number of blocks on, or one for each of many numbers.
    pub fn skip(self, blocks: Tensor<'b>) -> Self {
        let low = blocks + self.low;
        Self { key: self.key, low, high: low.lt(self.low).convert(U64) + self.high }
    }

    /// The block at each of some `u64` positions.
    pub fn block(self, positions: Tensor<'b>) -> PhiloxWords<'b> {
        let Self { key, low, high } = self.skip(positions);
        let ([a, b], [c, d]) = (low.halves(), high.halves());
        let (mut key, mut x) = (key.halves(), [a, b, c, d]);
        for _ in 0..10 {
            let [low_0, high_0] = (x[0].convert(U64) * 0xD251_1F53i64).halves();
            let [low_2, high_2] = (x[2].convert(U64) * 0xCD9E_8D57i64).halves();
            x = [high_2 ^ x[1] ^ key[0], low_2, high_0 ^ x[3] ^ key[1], low_0];
            key = [key[0] + 0x9E37_79B9i64, key[1] + 0xBB67_AE85i64];
        }
        x
    }

    /// How many numbers of so many bits one block makes.
    pub fn per_block(bits: u32) -> usize {
        if bits == 64 { 2 } else { 4 }
    }

    /// The numbers of one block: `u64` if they are to have 64 bits, and else `u32`.
    pub fn numbers(words: PhiloxWords<'b>, bits: u32) -> Vec<Tensor<'b>> {
        let [a, b, c, d] = words;
        if bits == 64 { vec![a.with_high_half(b), c.with_high_half(d)] } else { words.to_vec() }
    }
}
