//! The hidden state of stateful random ops.
//!
//! It is a vector of `u64`. The first [`UNSEEDED_WORDS`] serve the ops that bring no seed: a key, and the low and
//! high words of a counter. The high word numbers their streams, and the low word is left to each. Every op that
//! brings its own seed then has one word, which is how far along its stream it is, and starts at zero.

mod seeds;

use crate::{ElementType, TensorType};

pub use self::seeds::with_state;

pub const UNSEEDED_WORDS: usize = 3;

/// The type of the state of a function that has so many ops with seeds of their own.
pub fn state_type(seeded_ops: usize) -> TensorType {
    TensorType::new(ElementType::U64, &[UNSEEDED_WORDS + seeded_ops])
}

/// The number of seeded ops that a state of this type has a word for.
pub fn seeded_ops(state: &TensorType) -> usize {
    state.count() - UNSEEDED_WORDS
}

/// The state for one call, whose seeded ops are at `positions`.
///
/// The rest comes from the system each time, since whatever a process remembers its forked children share.
pub fn fresh_state(positions: &[u64]) -> Vec<u64> {
    let mut bytes = [0; 16];
    let bits = match getrandom::fill(&mut bytes) {
        Ok(()) => u128::from_le_bytes(bytes),
        // A sandbox may forbid asking.
        Err(_) => {
            let now = std::time::UNIX_EPOCH.elapsed().unwrap_or_default();
            now.as_nanos() | u128::from(std::process::id()) << 96
        }
    };
    [&[bits as u64, 0, (bits >> 64) as u64], positions].concat()
}
