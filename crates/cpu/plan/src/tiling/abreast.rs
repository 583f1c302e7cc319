//! Lets independent nests, each too small to keep the threads busy, run side by side.
//!
//! ```text
//! s = sum(a)        one chunk                 one job, of three chunks:
//! t = sum(b)        one chunk           →         s = sum(a) | t = sum(b) | u = -c; v = -d
//! u = -c; v = -d    half of one each
//! ```

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use wootz_vir::Machine;

use crate::buffers::Succession;
use crate::fusion::Graph;
use crate::{ScheduledNest, Storage};

/// A nest with more chunks is better alone, where each thread finds the rows that it had in the last one.
const FEW_CHUNKS: usize = 4;
/// A nest looks for company among so many of the latest groups.
const OPEN_GROUPS: usize = 4;
/// What runs at once cannot share memory, so a group goes through no more than so many times the caches.
const MOST_CACHES: u64 = 16;

/// Nests of which none reads what another writes.
#[derive(Debug)]
pub struct Abreast {
    pub members: Vec<ScheduledNest>,
    /// The job's first chunk for each. One that is not parallel has only that, and may share it.
    pub firsts: Vec<usize>,
    pub chunks: usize,
}

impl Abreast {
    pub(crate) fn new(members: Vec<ScheduledNest>, machine: Machine) -> Self {
        let (mut firsts, mut chunks, mut room) = (Vec::new(), 0, 0.0);
        for schedule in members.iter().map(|member| &member.schedule) {
            if schedule.is_parallel || room <= 0.0 {
                (chunks, room) = (chunks + schedule.shared_chunks(), machine.chunk_cycles());
            }
            firsts.push(chunks - schedule.shared_chunks());
            room -= schedule.cycles;
        }
        Self { members, firsts, chunks }
    }

    pub fn loaded(&self) -> Vec<Storage> {
        self.members.iter().flat_map(|member| member.nest.loaded()).collect()
    }

    pub fn stored(&self) -> Vec<Storage> {
        // The parts of a concatenation have one storage.
        Vec::from_iter(BTreeSet::from_iter(self.members.iter().flat_map(|member| member.nest.stored())))
    }

    /// A member may overwrite only what no other reads.
    pub(crate) fn overwritable(&self) -> Vec<Succession> {
        let readers =
            |storage| self.members.iter().filter(|member| member.nest.loaded().contains(&storage)).count();
        self.members
            .iter()
            .flat_map(|member| &member.overwritable)
            .copied()
            .filter(|pair| readers(pair.old) == 1)
            .collect()
    }
}

/// Merges the vertices of some `nests`, and gives the members of each vertex that has taken in others.
pub(crate) fn gather(
    graph: &mut Graph,
    nests: &FxHashMap<usize, &ScheduledNest>,
    machine: Machine,
) -> FxHashMap<usize, Vec<usize>> {
    let suits = |vertex: &usize| {
        let schedule = nests.get(vertex).map(|nest| &nest.schedule);
        schedule.is_some_and(|schedule| {
            schedule.shared_chunks() <= FEW_CHUNKS && schedule.cycles >= machine.fork_cycles as f64
        })
    };
    let mut groups = Vec::<Vec<usize>>::new();
    for vertex in graph.order().into_iter().filter(suits).filter(|_| machine.most_threads > 1) {
        let has_room = |group: &[usize]| {
            let all = || group.iter().chain([&vertex]).map(|member| nests[member]);
            all().map(|nest| nest.schedule.shared_chunks()).sum::<usize>() <= machine.common_threads()
                && all().map(|nest| nest.info.bytes).fold(0, u64::saturating_add)
                    <= MOST_CACHES * machine.cached_bytes() as u64
        };
        let open = groups.len().saturating_sub(OPEN_GROUPS);
        let joins = |group: &&mut Vec<usize>| {
            has_room(group) && !graph.are_neighbours(group[0], vertex) && graph.merge(group[0], vertex)
        };
        match groups[open..].iter_mut().find(joins) {
            Some(group) => group.push(vertex),
            None => groups.push(vec![vertex]),
        }
    }
    groups.into_iter().filter(|group| group.len() > 1).map(|group| (group[0], group)).collect()
}
