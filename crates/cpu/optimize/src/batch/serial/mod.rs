//! Finds work for lanes and threads in a counted loop each of whose trips waits for the last.
//!
//! `sweep` gives such a loop as a function of one trip, and `chain` says which of its nodes lie on the dependent chain.
//! `off_chain` moves the others to batches, by the `stages` that `fission` uses too. `forgetful` cuts the chain itself.

mod chain;
mod forgetful;
mod off_chain;
pub(super) mod stages;
pub(super) mod sweep;

use std::ops::RangeInclusive;

use wootz_ir::{Computation, Function, Node, Result};

use self::chain::Chain;
use self::sweep::CountedLoop;
use super::Batcher;
use crate::simplify;

/// A loop with less work than so many chunks is not worth compiling in pieces.
const FEWEST_CHUNKS: f64 = 4.0;

impl Batcher<'_> {
    /// What to put in place of the loop `node`, if part of it gains by a batch.
    pub(super) fn serial(&mut self, function: &Function, node: &Node) -> Result<Option<Computation>> {
        if self.estimates.of_node(function, node) < FEWEST_CHUNKS * self.options.machine.chunk_cycles() {
            return Ok(None);
        }
        let Some(whole) = CountedLoop::of(function, node)? else { return Ok(None) };
        let Some(chain) = Chain::of(&whole.sweep, self.options.machine, &mut self.estimates) else {
            return Ok(None);
        };
        let quicker = match self.in_segments(&whole.sweep, &chain)? {
            None => self.in_stages(&whole.sweep, &chain)?,
            found => found,
        };
        quicker
            .map(|quicker| whole.replacement(function, node, &simplify::run(&quicker, self.options)?))
            .transpose()
    }
}

/// One of `lengths` that leaves no trips over, or else the greatest.
pub(super) fn even_length(trips: usize, lengths: RangeInclusive<usize>) -> usize {
    lengths.clone().rfind(|&length| trips.is_multiple_of(length)).unwrap_or(*lengths.end())
}
