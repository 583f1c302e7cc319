//! What a function remembers of its random ops from one call to the next.

use std::sync::{Mutex, MutexGuard};

use wootz_ir::TensorType;
use wootz_source::random::{self, UNSEEDED_WORDS};

use super::device::Stored;
use super::lock;
use crate::{Array, Result};

/// How far along its stream each op with a seed of its own is. The other ops need nothing remembered.
#[derive(Default)]
pub(super) struct Streams(Mutex<Vec<u64>>);

/// One call's hold on the streams. Calls with seeded ops take turns, so that no two draw the same numbers.
pub(super) struct Draw<'s> {
    seeded_ops: usize,
    positions: Option<MutexGuard<'s, Vec<u64>>>,
}

impl Streams {
    pub fn draw(&self, state: &TensorType) -> Draw<'_> {
        let seeded_ops = random::seeded_ops(state);
        let mut positions = (seeded_ops > 0).then(|| lock(&self.0));
        // A new signature may reach ops that the earlier ones did not.
        if let Some(positions) = positions.as_mut().filter(|positions| positions.len() < seeded_ops) {
            positions.resize(seeded_ops, 0);
        }
        Draw { seeded_ops, positions }
    }

    pub fn have_moved(&self) -> bool {
        !lock(&self.0).is_empty()
    }

    pub fn rewind(&self) {
        lock(&self.0).clear();
    }
}

impl Draw<'_> {
    pub fn state(&self) -> Result<Stored> {
        let words = random::fresh_state(self.positions.as_ref().map_or(&[], |all| &all[..self.seeded_ops]));
        Array::new(&[words.len()], &words).map(Stored::new)
    }

    /// Takes the state that the call returned. One that failed has used nothing up.
    pub fn finish(self, next: &Stored) -> Result<()> {
        let Some(mut positions) = self.positions else { return Ok(()) };
        positions[..self.seeded_ops].copy_from_slice(&next.to_array()?.as_slice::<u64>()?[UNSEEDED_WORDS..]);
        Ok(())
    }
}
