//! What a function remembers of its random ops from one call to the next.
//!
//! On the host, that is only how far along its stream each seeded op is, and the rest of the state is new for each
//! call. A state on a plugin's device stays there, so that a steady call copies nothing.

use std::process;
use std::sync::{Mutex, MutexGuard};

use wootz_ir::TensorType;
use wootz_ir::random::{self, UNSEEDED_WORDS};

use super::device::Stored;
use super::lock;
use crate::{Array, Result};

#[derive(Default)]
pub(super) struct Streams {
    /// Calls with seeded ops take turns, so that no two draw the same numbers.
    seeded: Mutex<Seeded>,
    /// For the other calls. Those that overlap each take their own, so none waits.
    idle: Mutex<Vec<Left>>,
}

#[derive(Default)]
struct Seeded {
    positions: Vec<u64>,
    /// The last call's state, if it has later positions than those.
    left: Option<Left>,
}

/// A state that a call left on a device.
struct Left {
    state: Stored,
    seeded_ops: usize,
    /// A forked child must not go on with its parent's key.
    process: u32,
}

/// One call's hold on the streams.
pub(super) struct Draw<'s> {
    streams: &'s Streams,
    seeded_ops: usize,
    seeded: Option<MutexGuard<'s, Seeded>>,
}

impl Streams {
    pub fn draw(&self, state: &TensorType) -> Draw<'_> {
        let seeded_ops = random::seeded_ops(state);
        Draw { streams: self, seeded_ops, seeded: (seeded_ops > 0).then(|| lock(&self.seeded)) }
    }

    pub fn rewind(&self) {
        *lock(&self.seeded) = Seeded::default();
    }
}

/// A state like `fresh`, with `values` at the first of `positions`. Its values at the others are added to those.
pub(super) fn replayed(fresh: &Stored, positions: &[usize], values: &mut Vec<u64>) -> Result<Stored> {
    let mut state = fresh.to_array()?.as_slice::<u64>()?.to_vec();
    values.extend(positions.iter().skip(values.len()).map(|&position| state[position]));
    positions.iter().zip(values).for_each(|(&position, value)| state[position] = *value);
    Array::new(&[state.len()], &state).map(Stored::new)
}

impl Seeded {
    fn note(&mut self, state: &Stored) -> Result<()> {
        let state = state.to_array()?;
        let positions = &state.as_slice::<u64>()?[UNSEEDED_WORDS..];
        self.positions[..positions.len()].copy_from_slice(positions);
        self.left = None;
        Ok(())
    }
}

impl Draw<'_> {
    pub fn state(&mut self) -> Result<Stored> {
        let count = self.seeded_ops;
        let suits = |left: &Left| left.seeded_ops == count && left.process == process::id();
        let fresh =
            |positions| Ok(Stored::new(Array::from_engine(wootz_engine::Array::random_state(positions)?)));
        let Some(seeded) = &mut self.seeded else {
            let left = lock(&self.streams.idle).pop().filter(suits);
            return left.map_or_else(|| fresh(&[]), |left| Ok(left.state));
        };
        if let Some((is_suited, state)) = seeded.left.as_ref().map(|left| (suits(left), left.state.clone())) {
            if is_suited {
                return Ok(state);
            }
            seeded.note(&state)?;
        }
        // A new signature may reach ops that the earlier ones did not.
        let known = seeded.positions.len();
        seeded.positions.resize(known.max(count), 0);
        fresh(&seeded.positions[..count])
    }

    /// Takes the state that the call returned. One that failed has used nothing up.
    pub fn finish(self, next: Stored) -> Result<()> {
        let left = |state| Left { state, seeded_ops: self.seeded_ops, process: process::id() };
        match (self.seeded, &next) {
            (Some(mut seeded), Stored::Host(_)) => seeded.note(&next)?,
            (Some(mut seeded), Stored::Device(_)) => seeded.left = Some(left(next)),
            (None, Stored::Device(_)) => lock(&self.streams.idle).push(left(next)),
            (None, Stored::Host(_)) => {}
        }
        Ok(())
    }
}
