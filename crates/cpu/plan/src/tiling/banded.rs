//! How tall the bands of some nests are, and the kernel that takes each band through them all.

use super::Rows;
use crate::buffers::Succession;
use crate::nest::distinct;
use crate::setting::Setting;
use crate::{Nest, ScheduledNest, Storage, Workspaces};
use wootz_vir::{Cycles, Machine};

/// A member may narrow its vectors to suit the bands if it then takes no more than this share of the work.
const NARROWED_SHARE: f64 = 1.0 / 8.0;

pub(crate) struct Bands {
    rows: Rows,
    /// In rows. The last band may have fewer.
    height: usize,
    cycles: Cycles,
}

impl Bands {
    /// `None` unless the nests can run in bands, and go through more than the cache holds.
    pub(super) fn choose(members: &[&ScheduledNest], setting: Setting) -> Option<Self> {
        let each = members.iter().map(|member| member.rows.as_ref()).collect::<Option<Vec<_>>>()?;
        let rows = Rows::shared(each.iter().copied());
        let is_shared =
            |storage: &Storage| each.iter().filter(|rows| rows.reaches.contains_key(storage)).count() > 1;
        let mut handed_on = members.iter().flat_map(|member| member.nest.stored()).filter(is_shared);
        if members[0].info.bytes < setting.cached_bytes as u64
            || rows.bytes() < setting.cached_bytes
            || handed_on.any(|storage| rows.span(storage).is_none())
        {
            return None;
        }

        let chunks = members.iter().map(|member| member.schedule.chunks()).max()?;
        let fitting = setting.machine.block_bytes() / rows.bytes().div_ceil(rows.count).max(1);
        let height = 1 << fitting.min(rows.count / chunks.max(2)).max(1).ilog2();
        let mut bands =
            Self { rows, height, cycles: members.iter().map(|member| member.schedule.cycles).sum() };
        // Taller bands may be needed to fill the vectors, but the threads must still have enough of them.
        while bands.count() >= (chunks / 2).min(setting.machine.common_threads()).max(2) {
            if members.iter().all(|member| bands.lanes(member).is_some()) {
                return Some(bands);
            }
            bands.height *= 2;
        }
        None
    }

    fn count(&self) -> usize {
        self.rows.count.div_ceil(self.height)
    }

    /// A member's outermost axis, and how much of it is in each band.
    fn cut(&self, member: &ScheduledNest) -> (usize, usize) {
        let axis = member.nest.outermost().expect("a nest with rows has an axis");
        (axis, member.nest.exprs.extents()[axis] / self.rows.count * self.height)
    }

    /// A vector must not reach from one band into the next.
    fn lanes(&self, member: &ScheduledNest) -> Option<usize> {
        let (schedule, (axis, length)) = (&member.schedule, self.cut(member));
        let (lanes, last) = (schedule.lanes, member.nest.exprs.extents()[axis] - (self.count() - 1) * length);
        if schedule.vector_axis != Some(axis) || length.is_multiple_of(lanes) && last >= lanes {
            return Some(lanes);
        }
        let narrowed = 1 << length.trailing_zeros().min(last.min(lanes).ilog2());
        (schedule.cycles * (lanes / narrowed) as f64 <= NARROWED_SHARE * self.cycles).then_some(narrowed)
    }
}

/// Nests that take turns on each band.
#[derive(Debug)]
pub struct Banded {
    /// Their chunks are the bands.
    pub members: Vec<ScheduledNest>,
    pub rows: Rows,
    height: usize,
    /// The storages that nothing else uses, which are in a worker's workspace instead.
    pub locals: Vec<Local>,
    pub workspaces: Option<Workspaces>,
}

#[derive(Clone, Copy, Debug)]
pub struct Local {
    pub storage: Storage,
    pub offset: usize,
    pub band_bytes: usize,
}

impl Banded {
    pub(crate) fn new(mut members: Vec<ScheduledNest>, bands: Bands) -> Self {
        let is_parallel = members.iter().any(|member| member.schedule.is_parallel);
        for member in &mut members {
            let ((axis, length), lanes) = (bands.cut(member), bands.lanes(member));
            let (schedule, extents) = (&mut member.schedule, member.nest.exprs.extents());
            (schedule.chunk_extents, schedule.cuts) = (extents.to_vec(), vec![1; extents.len()]);
            (schedule.chunk_extents[axis], schedule.cuts[axis]) = (length, bands.count());
            (schedule.lanes, schedule.is_parallel) =
                (lanes.expect("the bands suit every member"), is_parallel);
        }
        Self { members, rows: bands.rows, height: bands.height, locals: Vec::new(), workspaces: None }
    }

    pub fn bands(&self) -> usize {
        self.members[0].schedule.chunks()
    }

    pub fn is_parallel(&self) -> bool {
        self.members[0].schedule.is_parallel
    }

    /// What it loads but does not store.
    pub fn loaded(&self) -> Vec<Storage> {
        let stored = self.of_members(Nest::stored);
        self.of_members(Nest::loaded).into_iter().filter(|storage| !stored.contains(storage)).collect()
    }

    pub fn stored(&self) -> Vec<Storage> {
        let is_local = |storage: &Storage| self.locals.iter().any(|local| local.storage == *storage);
        self.of_members(Nest::stored)
            .into_iter()
            .filter(|storage| !is_local(storage))
            .chain(self.workspaces.and_then(|workspaces| workspaces.storage))
            .collect()
    }

    fn of_members(&self, storages: fn(&Nest) -> Vec<Storage>) -> Vec<Storage> {
        distinct(self.members.iter().flat_map(|member| storages(&member.nest)))
    }

    /// The pairs of a loaded and a stored storage that may be one buffer: a band is done with the one before it
    /// writes the other.
    pub(crate) fn overwritable(&self) -> Vec<Succession> {
        let touches = |member: &ScheduledNest, storage| {
            member.rows.iter().any(|rows| rows.reaches.contains_key(&storage))
        };
        let may_overwrite = |pair @ &Succession { old, new }: &Succession| {
            let mut from_first_write = self.members.iter().skip_while(|member| !touches(member, new));
            self.rows.span(old).is_some_and(|span| self.rows.span(new) == Some(span))
                && from_first_write
                    .next()
                    .is_some_and(|writer| !touches(writer, old) || writer.overwritable.contains(pair))
                && from_first_write.all(|member| !touches(member, old))
        };
        Succession::all(&self.loaded(), &self.stored()).filter(may_overwrite).collect()
    }

    /// Makes locals of what it stores and `is_private` to it, and returns the bytes that they take for each worker.
    pub(crate) fn localise(&mut self, machine: Machine, is_private: impl Fn(Storage) -> bool) -> usize {
        let mut worker_bytes = 0usize;
        for storage in self.stored().into_iter().filter(|&storage| is_private(storage)) {
            if let Some(span) = self.rows.span(storage) {
                let band_bytes = span / self.rows.count * self.height;
                self.locals.push(Local { storage, offset: worker_bytes, band_bytes });
                // An odd number of cache lines keeps equal positions in different sets.
                let lines = band_bytes.div_ceil(machine.line_bytes) | 1;
                worker_bytes = worker_bytes.saturating_add(lines * machine.line_bytes);
            }
        }
        worker_bytes
    }
}
