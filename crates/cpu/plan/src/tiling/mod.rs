//! Runs neighbouring kernels a *band* of rows at a time, so that each finds in the cache what the last left there.
//!
//! ```text
//! for r, c:                                   for band:
//!     e[r, c] = exp(x[r, c])                      for r in band, c:
//!     s[r] += e[r, c]                   →             e[r - band, c] = exp(x[r, c])
//! for r, c: y[r, c] = e[r, c] / s[r]                  s[r - band] += e[r - band, c]
//!                                                 for r in band, c: y[r, c] = e[r - band, c] / s[r - band]
//! ```
//!
//! Each piece of work says which [`Rows`] it touches. Where two agree on all that either writes and the other
//! touches, no band depends on another. What only they use then takes one band of memory for each thread.

pub(crate) mod abreast;
mod banded;
mod rows;

use rustc_hash::FxHashMap;

pub(crate) use self::banded::Bands;
pub use self::banded::{Banded, Local};
pub use self::rows::{Reach, Rows};
use crate::ScheduledNest;
use crate::fusion::Graph;
use crate::setting::Setting;

/// Each attempt to add one goes through them all.
const MOST_MEMBERS: usize = 32;

/// Groups that run as one kernel.
pub(crate) struct Tiled {
    /// Their vertices, in the order in which they run.
    pub members: Vec<usize>,
    pub bands: Bands,
}

/// Merges the vertices of `graph` that are best run in bands. `nests` has those that can be.
pub(crate) fn tile(
    graph: &mut Graph,
    nests: &FxHashMap<usize, &ScheduledNest>,
    setting: Setting,
) -> FxHashMap<usize, Tiled> {
    let order = Vec::from_iter(graph.order().into_iter().filter(|vertex| nests.contains_key(vertex)));
    let turns = FxHashMap::from_iter(order.iter().enumerate().map(|(turn, &vertex)| (vertex, turn)));
    let (mut tiled, mut last_users) = (FxHashMap::<usize, Tiled>::default(), FxHashMap::default());
    for &vertex in &order {
        let Some(rows) = &nests[&vertex].rows else { continue };
        // The latest neighbour has the best chance of no other work lying between.
        let in_rows = rows.reaches.keys().filter(|&&storage| rows.span(storage).is_some());
        let mut neighbours =
            Vec::from_iter(in_rows.filter_map(|&storage| last_users.insert(storage, vertex)));
        neighbours.sort_by_key(|neighbour| std::cmp::Reverse(turns[neighbour]));
        neighbours.dedup();
        for neighbour in neighbours {
            let (earlier, later) = (graph.find(neighbour), graph.find(vertex));
            let members_of = |vertex| tiled.get(&vertex).map_or(vec![vertex], |tiled| tiled.members.clone());
            let mut members = [members_of(earlier), members_of(later)].concat();
            members.sort_by_key(|member| turns[member]);
            if earlier != later
                && members.len() <= MOST_MEMBERS
                && let Some(bands) =
                    Bands::choose(&Vec::from_iter(members.iter().map(|member| nests[member])), setting)
                && graph.merge(earlier, later)
            {
                tiled.remove(&later);
                tiled.insert(earlier, Tiled { members, bands });
            }
        }
    }
    tiled
}
