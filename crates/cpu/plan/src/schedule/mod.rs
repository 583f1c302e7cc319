//! Chooses a nest's loop order, vector axis and width, and how it is cut into chunks.
//!
//! ```text
//! for r in 0..4096 (reduced), c in 0..64:     for chunk in 0..8:
//!     s[c] += x[r, c]                   →         for c in 0..64 by 32 lanes, r in the chunk's 512:
//!                                                     partial[chunk, c..] += x[r, c..]
//! ```
//!
//! All of it depends on shapes and the machine alone, so results do not depend on the number of threads.

mod access;
mod chunks;
mod model;
mod unroll;
mod window;

use wootz_vir::Cycles;

pub use self::access::{Access, InRun, Runs};
use self::model::Model;
pub use self::window::WindowNest;
use crate::buffers::Succession;
use crate::setting::Setting;
use crate::{AxisRole, KernelInfo, Nest, Rows};

#[derive(Clone, Debug)]
pub struct Schedule {
    /// The axes that have more than one iteration, outermost first. Reduced ones are last.
    pub order: Vec<usize>,
    pub vector_axis: Option<usize>,
    /// It may span several registers, which is how loops are unrolled.
    pub lanes: usize,
    /// For each axis, how much of it one chunk does. On the vector axis that is whole vectors, and the
    /// last chunk also does the lanes left over.
    pub chunk_extents: Vec<usize>,
    /// For each axis, into how many such lengths it is cut.
    pub cuts: Vec<usize>,
    /// Whether the chunks are worth sharing among threads.
    pub is_parallel: bool,
    /// About how long the nest takes.
    pub cycles: Cycles,
    /// Whether the vectors are full, and are loaded and stored as they lie in memory.
    is_contiguous: bool,
}

impl Schedule {
    fn new(nest: &Nest, setting: Setting) -> Self {
        let model = Model::new(nest, setting.machine);
        let vectorised = (0..nest.roles.len()).rev().filter(|&axis| model.can_vectorise(axis)).map(Some);
        let candidates = vectorised.chain([None]).map(|axis| model.candidate(axis));
        let mut best =
            candidates.min_by(|a, b| a.cycles.total_cmp(&b.cycles)).expect("scalar code is a candidate");
        model.widen(&mut best, setting.repeats);
        model.cut(&mut best);
        best
    }

    pub fn chunks(&self) -> usize {
        self.cuts.iter().product()
    }

    /// How many threads can share it.
    pub(crate) fn shared_chunks(&self) -> usize {
        if self.is_parallel { self.chunks() } else { 1 }
    }

    /// How far the counter of `axis` moves in one iteration.
    pub fn lanes_on(&self, axis: usize) -> usize {
        if self.vector_axis == Some(axis) { self.lanes } else { 1 }
    }

    /// How many partial results each reduction leaves.
    pub(crate) fn partials(&self, nest: &Nest) -> usize {
        (0..self.cuts.len())
            .filter(|&axis| nest.roles[axis] == AxisRole::Reduced)
            .map(|axis| self.cuts[axis])
            .product()
    }
}

#[derive(Debug)]
pub struct ScheduledNest {
    pub info: KernelInfo,
    pub nest: Nest,
    pub schedule: Schedule,
    pub(crate) overwritable: Vec<Succession>,
    /// `None` also if it leaves partial results.
    pub(crate) rows: Option<Rows>,
}

impl ScheduledNest {
    /// Work in place cannot be done twice, as unrolling may have it: a scatter would add twice.
    pub(crate) fn new(mut nest: Nest, info: KernelInfo, is_in_place: bool, setting: Setting) -> Self {
        let (mut schedule, mut overwritable) = (Schedule::new(&nest, setting), nest.overwritable());
        if let Some(unrolled) = unroll::best(&nest, &schedule, setting, !is_in_place) {
            (nest, schedule) = (unrolled.nest, unrolled.schedule);
            overwritable.retain(|_| !unrolled.overlaps);
        }
        let rows = Rows::of_nest(&nest).filter(|_| schedule.partials(&nest) == 1);
        Self {
            info: KernelInfo { chunks: schedule.shared_chunks(), ..info },
            nest,
            schedule,
            overwritable,
            rows,
        }
    }
}
