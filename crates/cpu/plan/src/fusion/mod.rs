//! Cuts a function into pieces of work, and merges those that can share loops into groups.
//!
//! ```text
//! for r, c: e[r, c] = exp(x[r, c])            for r, c:
//! for r, c: s[r] += e[r, c]             →         e[r, c] = exp(x[r, c])
//! for r, c: y[r, c] = e[r, c] / s[r]              s[r] += e[r, c]
//!                                             for r, c: y[r, c] = e[r, c] / s[r]
//! ```
//!
//! A piece may join the one that writes what it reads only if the read is *aligned*: at the row-major position where
//! both are. The last loop reads `s` elsewhere, and is left to `tiling`.

mod graph;
mod piece;
mod space;

use rustc_hash::{FxHashMap, FxHashSet};
use wootz_ir::Value;

pub(crate) use self::graph::Graph;
pub(crate) use self::piece::{Piece, Work};
use self::piece::{Read, Sources};
pub(crate) use self::space::Space;
use crate::lowering::{Lowered, Lowering, Placement, overwritten};
use crate::steps::Boundary;

/// A larger group would touch more streams than registers and prefetchers can follow.
const MOST_SIBLINGS: usize = 24;
/// Most of the values that join their users are never stored, so there may be more of them.
const MOST_PIECES: usize = 96;
/// How many of a tensor's earlier readers each one tries to join.
const NEAREST_SIBLINGS: usize = 3;

#[derive(Default)]
pub(crate) struct Group {
    /// In program order.
    pub pieces: Vec<Piece>,
    /// `None` for straight-line code, and for work that takes whole buffers.
    pub space: Option<Space>,
}

pub(crate) struct Fusion {
    /// What must run before what.
    pub graph: Graph,
    /// By vertex. One that has merged into another is empty.
    pub groups: Vec<Group>,
    /// Values that only their own group reads, and that are therefore never stored.
    pub transient: FxHashSet<Value>,
    /// In the order of their products.
    pub followers: Vec<Follower>,
}

/// A group of formulas that reads a product only aligned, and so could be its epilogue. Both are vertices.
pub(crate) struct Follower {
    pub product: usize,
    pub group: usize,
    /// Whether the product need not be stored then.
    pub is_only_reader: bool,
}

#[derive(Clone, Copy)]
struct Reader {
    piece: usize,
    is_aligned: bool,
}

/// Two pieces whose groups should be one, if that has no more than `most` pieces.
struct Candidate {
    pieces: [usize; 2],
    most: usize,
}

/// The pieces, and how they depend on each other. Each is known by its position, which is also its vertex.
struct Dependences<'l> {
    lowered: &'l Lowered<'l>,
    pieces: Vec<Piece>,
    graph: Graph,
    writers: FxHashMap<Value, Vec<usize>>,
    /// These two are for each value: the readers of one that is kept, and of one that is an inlined view.
    readers: Vec<Vec<Reader>>,
    viewers: Vec<Vec<Reader>>,
    last_effect: Option<usize>,
}

pub(crate) fn fuse(lowered: &Lowered, boundary: &Boundary) -> Fusion {
    let (mut dependences, mut candidates) = Dependences::new(lowered);
    dependences.put_readers_before_overwriters(boundary);
    candidates.extend(dependences.siblings());
    let Dependences { pieces, mut graph, readers, .. } = dependences;

    let alone = |&piece: &Piece| Group { pieces: vec![piece], space: Space::of(lowered, piece) };
    let mut groups = Vec::from_iter(pieces.iter().map(alone));
    candidates.retain(|candidate| candidate.pieces.iter().all(|&id| pieces[id].shares_loops(lowered)));
    for Candidate { pieces, most } in candidates {
        let [a, b] = pieces.map(|id| graph.find(id));
        if a != b
            && groups[a].pieces.len() + groups[b].pieces.len() <= most
            && let (Some(one), Some(other)) = (&groups[a].space, &groups[b].space)
            && let Some(space) = one.common(other)
            && graph.is_aligned(a, b)
            && graph.merge(a, b)
        {
            let merged = std::mem::take(&mut groups[b]);
            groups[a].pieces.extend(merged.pieces);
            groups[a].pieces.sort_by_key(|piece| piece.node);
            groups[a].space = Some(space);
        }
    }

    let results = lowered.function.results().iter().map(|&value| Read { value, is_aligned: false });
    let returned =
        FxHashSet::from_iter(Sources::of(lowered, results.collect()).kept.iter().map(|read| read.value));
    let transient = pieces.iter().enumerate().filter_map(|(id, piece)| {
        let Work::Value(value) = piece.work else { return None };
        let stays_inside =
            readers[value.index()].iter().all(|reader| graph.find(reader.piece) == graph.find(id));
        (stays_inside && !lowered.is_stored(value) && !returned.contains(&value)).then_some(value)
    });
    let transient = transient.collect();

    let mut followers = Vec::new();
    for (product, piece) in pieces.iter().enumerate() {
        let Lowering::Routine(call) = lowered.lowering(piece.node) else { continue };
        let sums = call.results[0].base;
        let reads = Vec::from_iter(
            readers[sums.index()].iter().map(|reader| (graph.find(reader.piece), reader.is_aligned)),
        );
        let follows = |&(group, _): &(usize, bool)| {
            !reads.contains(&(group, false))
                && groups[group].pieces.iter().all(|piece| piece.work != Work::Node)
        };
        followers.extend(reads.iter().copied().find(follows).map(|(group, _)| Follower {
            product,
            group,
            is_only_reader: reads.iter().all(|read| read.0 == group)
                && !lowered.is_stored(sums)
                && !returned.contains(&sums),
        }));
    }
    Fusion { transient, graph, groups, followers }
}

impl<'l> Dependences<'l> {
    /// Also returns each producer with each consumer that it could join.
    fn new(lowered: &'l Lowered<'l>) -> (Self, Vec<Candidate>) {
        let readers = vec![Vec::new(); lowered.function.value_count()];
        let mut this = Self {
            lowered,
            pieces: Piece::all(lowered),
            graph: Graph::default(),
            writers: FxHashMap::default(),
            viewers: readers.clone(),
            readers,
            last_effect: None,
        };
        let mut candidates = Vec::new();
        for &piece in &this.pieces {
            let (id, Sources { kept, views }) = (this.graph.add_vertex(), piece.sources(lowered));
            views
                .iter()
                .for_each(|view| this.viewers[view.index()].push(Reader { piece: id, is_aligned: true }));
            for Read { value, is_aligned } in kept {
                this.readers[value.index()].push(Reader { piece: id, is_aligned });
                for &writer in this.writers.get(&value).into_iter().flatten() {
                    let may_join = is_aligned && matches!(this.pieces[writer].work, Work::Value(_));
                    this.graph.add_edge(writer, id, may_join);
                    candidates
                        .extend(may_join.then_some(Candidate { pieces: [writer, id], most: MOST_PIECES }));
                }
            }
            piece
                .written(lowered)
                .into_iter()
                .for_each(|value| this.writers.entry(value).or_default().push(id));
            if lowered.node(piece.node).op.has_effects()
                && let Some(earlier) = this.last_effect.replace(id)
            {
                this.graph.add_edge(earlier, id, false);
            }
        }
        (this, candidates)
    }

    /// Where that can be arranged, it spares a copy. The checks go first too, if a failure must leave the buffer as
    /// it was.
    fn put_readers_before_overwriters(&mut self, boundary: &Boundary) {
        let (lowered, function) = (self.lowered, self.lowered.function);
        let kept = boundary.aliases.iter().filter(|_| boundary.outlives_failure);
        let kept = FxHashSet::from_iter(kept.map(|alias| function.parameters()[alias.old]));
        let mut overwrite = |old: Value, writer: usize| {
            if let Some(effect) = self.last_effect.filter(|_| kept.contains(&lowered.owner(old))) {
                self.graph.add_edge(effect, writer, false);
            }
            for reader in &self.readers[lowered.owner(old).index()] {
                let may_join = reader.is_aligned && matches!(self.pieces[writer].work, Work::Value(_));
                self.graph.add_edge(reader.piece, writer, may_join);
            }
        };
        for (id, piece) in self.pieces.iter().enumerate().filter(|(_, piece)| piece.work == Work::Node) {
            let pairs = overwritten(lowered.node(piece.node)).into_iter();
            pairs
                .filter(|pair| lowered.placement(pair.new) == Placement::Memory)
                .for_each(|pair| overwrite(pair.old, id));
        }
        for alias in &boundary.aliases {
            let writers =
                self.writers.get(&lowered.owner(function.results()[alias.new])).into_iter().flatten();
            writers.for_each(|&writer| overwrite(function.parameters()[alias.old], writer));
        }
    }

    /// Parts that share cache lines, and then pieces that read the same tensor, or the same view of one.
    fn siblings(&self) -> Vec<Candidate> {
        let (pieces, machine) = (&self.pieces, self.lowered.setting.machine);
        let interleaved =
            |&id: &usize| pieces[id - 1].node == pieces[id].node && pieces[id].is_narrow(self.lowered);
        // Tensors tend to start alike within a page, so copies of more than a set has lines would evict each other.
        let copied = |id: usize| match pieces[id].sources(self.lowered).kept[..] {
            [Read { value, .. }] if self.lowered.function.ty(value).bytes() >= machine.cache_way_bytes() => {
                Some(value)
            }
            _ => None,
        };
        let with_previous = |id| {
            let are_streams = copied(id - 1).zip(copied(id)).is_some_and(|(a, b)| a != b);
            Candidate {
                pieces: [id - 1, id],
                most: if are_streams { machine.first_cache_ways } else { MOST_PIECES },
            }
        };
        let mut candidates = Vec::from_iter((1..pieces.len()).filter(interleaved).map(with_previous));
        let is_part = |id: usize| matches!(pieces[id].work, Work::Part { .. });
        for readers in self.readers.iter().chain(&self.viewers) {
            let aligned =
                Vec::from_iter(readers.iter().filter(|reader| reader.is_aligned).map(|reader| reader.piece));
            for (position, &reader) in aligned.iter().enumerate() {
                for &earlier in aligned[..position].iter().rev().take(NEAREST_SIBLINGS) {
                    let most = if is_part(earlier) && is_part(reader) { MOST_PIECES } else { MOST_SIBLINGS };
                    candidates.push(Candidate { pieces: [earlier, reader], most });
                }
            }
        }
        candidates
    }
}
