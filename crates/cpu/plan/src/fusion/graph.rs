//! An acyclic graph that stays in topological order as edges are added and vertices merge, after
//! Pearce and Kelly.

use rustc_hash::{FxHashMap, FxHashSet};

/// A search that visits more than this gives up, which keeps planning linear.
const SEARCH_BUDGET: usize = 400;

#[derive(Default)]
struct Vertex {
    /// Whether each edge stands only for aligned reads.
    successors: FxHashMap<usize, bool>,
    predecessors: FxHashSet<usize>,
    rank: usize,
    merged_into: Option<usize>,
}

#[derive(Default)]
pub(crate) struct Graph {
    vertices: Vec<Vertex>,
}

impl Graph {
    /// Adds a vertex after all the others.
    pub fn add_vertex(&mut self) -> usize {
        let id = self.vertices.len();
        self.vertices.push(Vertex { rank: id, ..Vertex::default() });
        id
    }

    /// The vertex that `id` has become part of.
    pub fn find(&self, mut id: usize) -> usize {
        while let Some(next) = self.vertices[id].merged_into {
            id = next;
        }
        id
    }

    /// Makes `from` come before `to`, unless that would close a cycle or take too long to tell.
    pub fn add_edge(&mut self, from: usize, to: usize, is_aligned: bool) {
        if from == to {
            return;
        }
        if self.vertices[from].rank > self.vertices[to].rank {
            if self.vertices[to].successors.contains_key(&from) || !self.bring_together(to, from) {
                return;
            }
            let (first, second) = (self.vertices[to].rank, self.vertices[from].rank);
            (self.vertices[from].rank, self.vertices[to].rank) = (first, second);
        }
        self.connect(from, to, is_aligned);
    }

    fn connect(&mut self, from: usize, to: usize, is_aligned: bool) {
        *self.vertices[from].successors.entry(to).or_insert(true) &= is_aligned;
        self.vertices[to].predecessors.insert(from);
    }

    /// Whether any edge between the two is aligned, so that they could share loops.
    pub fn is_aligned(&self, a: usize, b: usize) -> bool {
        [[a, b], [b, a]].iter().all(|&[from, to]| self.vertices[from].successors.get(&to) != Some(&false))
    }

    pub fn are_neighbours(&self, a: usize, b: usize) -> bool {
        self.vertices[a].successors.contains_key(&b) || self.vertices[a].predecessors.contains(&b)
    }

    /// Merges `other` into `kept`, unless a path leads from one to the other through a third.
    pub fn merge(&mut self, kept: usize, other: usize) -> bool {
        let (first, second) =
            if self.vertices[kept].rank < self.vertices[other].rank { (kept, other) } else { (other, kept) };
        if !self.bring_together(first, second) {
            return false;
        }
        let gone = std::mem::replace(
            &mut self.vertices[other],
            Vertex { merged_into: Some(kept), ..Vertex::default() },
        );
        for (successor, is_aligned) in gone.successors {
            self.vertices[successor].predecessors.remove(&other);
            if successor != kept {
                self.connect(kept, successor, is_aligned);
            }
        }
        for predecessor in gone.predecessors {
            let is_aligned = self.vertices[predecessor].successors.remove(&other) == Some(true);
            if predecessor != kept {
                self.connect(predecessor, kept, is_aligned);
            }
        }
        true
    }

    /// Reorders so that nothing that follows from `first` or leads to `second` lies between them.
    /// That fails if something does both.
    fn bring_together(&mut self, first: usize, second: usize) -> bool {
        let window = self.vertices[first].rank + 1..self.vertices[second].rank;
        let Some(after) = self.reach(first, &window, |vertex| vertex.successors.keys().copied().collect())
        else {
            return false;
        };
        if after.iter().any(|id| self.vertices[*id].successors.contains_key(&second)) {
            return false;
        }
        let Some(before) =
            self.reach(second, &window, |vertex| vertex.predecessors.iter().copied().collect())
        else {
            return false;
        };
        let order = [&before[..], &[first, second], &after].concat();
        let mut ranks: Vec<_> = order.iter().map(|&id| self.vertices[id].rank).collect();
        ranks.sort_unstable();
        order.into_iter().zip(ranks).for_each(|(id, rank)| self.vertices[id].rank = rank);
        true
    }

    /// The vertices that `start` reaches through ranks in `window`, in order.
    fn reach(
        &self,
        start: usize,
        window: &std::ops::Range<usize>,
        next: impl Fn(&Vertex) -> Vec<usize>,
    ) -> Option<Vec<usize>> {
        let (mut found, mut pending) = (FxHashSet::default(), vec![start]);
        while let Some(id) = pending.pop() {
            let neighbours = next(&self.vertices[id]).into_iter();
            pending.extend(
                neighbours.filter(|&id| window.contains(&self.vertices[id].rank) && found.insert(id)),
            );
            if found.len() > SEARCH_BUDGET {
                return None;
            }
        }
        let mut found: Vec<_> = found.into_iter().collect();
        found.sort_unstable_by_key(|&id| self.vertices[id].rank);
        Some(found)
    }

    /// The vertices that remain, in topological order.
    pub fn order(&self) -> Vec<usize> {
        let mut order: Vec<_> =
            (0..self.vertices.len()).filter(|&id| self.vertices[id].merged_into.is_none()).collect();
        order.sort_unstable_by_key(|&id| self.vertices[id].rank);
        order
    }
}
