//! Gives each storage of a block a place, so that what is live at once never overlaps, and updates
//! happen in place wherever that is safe.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use wootz_abi::ALIGNMENT;

use crate::{Place, Rotation, Step, Storage};

/// Less than this is copied as quickly as pointers are passed along.
const FEWEST_ROTATED_BYTES: usize = 256;
/// A loop ends by copying its state back, which takes up to the square of this in copies.
const LONGEST_ROTATION: usize = 4;

/// What a step does to memory.
#[derive(Default)]
pub(crate) struct Accesses {
    pub reads: Vec<Storage>,
    pub writes: Vec<Storage>,
    /// `(old, new)`: `new` must hold the contents of `old` when the step begins.
    pub updates: Vec<(Storage, Storage)>,
    /// `(read, written)`: the step would be right even if the two were one buffer.
    pub overwritable: Vec<(Storage, Storage)>,
}

impl Accesses {
    pub fn touched(&self) -> impl Iterator<Item = Storage> {
        let updated = self.updates.iter().flat_map(|&(old, new)| [old, new]);
        self.reads.iter().chain(&self.writes).copied().chain(updated)
    }
}

pub(crate) struct Request {
    /// The size of each storage.
    pub bytes: Vec<usize>,
    /// Storages that hold something on entry, and whether the block may write to them.
    pub given: Vec<(Storage, Place, bool)>,
    /// The position of a step that must end before anything given is overwritten.
    pub kept_through: Option<usize>,
    pub steps: Vec<(Step, Accesses)>,
    /// Where each result in memory has to end up.
    pub results: Vec<(Storage, Place)>,
    pub may_rotate: bool,
}

pub(crate) struct Assignment {
    /// With the copies that turned out to be needed.
    pub steps: Vec<Step>,
    pub places: Vec<Place>,
    pub bytes: Vec<usize>,
    pub scratch_bytes: usize,
    pub rotations: Vec<Rotation>,
}

/// The steps from a storage's first write to its last use. They count from 1, and 0 is the entry.
#[derive(Clone, Copy)]
struct Lifetime {
    first: usize,
    last: usize,
}

/// Storages that follow one another in the same memory.
#[derive(Default)]
struct Buffer {
    /// By their first step.
    tenants: BTreeMap<usize, Storage>,
    place: Option<Place>,
    is_read_only: bool,
}

struct Assigner<'r> {
    request: &'r Request,
    lifetimes: Vec<Option<Lifetime>>,
    /// The index of each storage's buffer.
    homes: Vec<usize>,
    buffers: Vec<Buffer>,
}

pub(crate) fn assign(request: Request) -> Assignment {
    let mut assigner = Assigner::new(&request);
    let copies = assigner.update_in_place();
    let in_spares = assigner.compute_results_in_place();
    assigner.reuse_operands();
    let (mut places, scratch_bytes) = assigner.lay_out();

    let mut steps = Vec::new();
    for ((step, _), copies) in request.steps.into_iter().zip(copies) {
        steps.extend(copies.into_iter().map(|(from, to)| Step::Copy {
            to,
            from,
            bytes: request.bytes[to.0],
        }));
        steps.push(step);
    }
    let moves = request.results.iter().map(|&(from, to)| (places[from.0], to, request.bytes[from.0]));
    let mut moves: Vec<_> = moves.collect();
    let rotations = in_spares.into_iter().map(|first| take_rotation(&mut moves, first)).collect();
    let (moves, scratch_bytes) = order_moves(moves, scratch_bytes);
    let mut sizes = request.bytes;
    for (from, to, bytes) in moves {
        steps.push(Step::Copy { from: Storage(places.len()), to: Storage(places.len() + 1), bytes });
        places.extend([from, to]);
        sizes.extend([bytes; 2]);
    }
    Assignment { steps, places, bytes: sizes, scratch_bytes, rotations }
}

impl<'r> Assigner<'r> {
    fn new(request: &'r Request) -> Self {
        let mut lifetimes = vec![None; request.bytes.len()];
        let mut touch = |storage: Storage, time: usize| {
            lifetimes[storage.0].get_or_insert(Lifetime { first: time, last: time }).last = time;
        };
        request.given.iter().for_each(|given| touch(given.0, 0));
        for ((_, accesses), time) in request.steps.iter().zip(1..) {
            accesses.touched().for_each(|storage| touch(storage, time));
        }
        request.results.iter().for_each(|result| touch(result.0, request.steps.len() + 1));

        let buffer = |(storage, lifetime): (usize, &Option<Lifetime>)| Buffer {
            tenants: lifetime.iter().map(|lifetime| (lifetime.first, Storage(storage))).collect(),
            ..Buffer::default()
        };
        let mut buffers: Vec<_> = lifetimes.iter().enumerate().map(buffer).collect();
        for &(storage, place, is_writable) in &request.given {
            (buffers[storage.0].place, buffers[storage.0].is_read_only) = (Some(place), !is_writable);
        }
        Self { request, homes: (0..lifetimes.len()).collect(), lifetimes, buffers }
    }

    fn last_use(&self, storage: Storage) -> usize {
        self.lifetimes[storage.0].map_or(0, |lifetime| lifetime.last)
    }

    /// Whether `new`, first written at step `time`, may take over the memory of `old`.
    fn may_follow(&self, old: Storage, new: Storage, time: usize) -> bool {
        let is_given = self.lifetimes[old.0].is_some_and(|lifetime| lifetime.first == 0);
        if is_given && self.request.kept_through.is_some_and(|position| time <= position + 1) {
            return false;
        }
        if self.last_use(old) != time {
            return self.last_use(old) < time;
        }
        let Some((_, accesses)) = time.checked_sub(1).and_then(|step| self.request.steps.get(step)) else {
            return false;
        };
        let is_undisturbed = !accesses.reads.contains(&old) || accesses.overwritable.contains(&(old, new));
        // An update that is not in place is a copy before the step, when nothing may be overwritten yet.
        let source = accesses.updates.iter().find(|update| update.1 == new).map(|update| update.0);
        let is_taken = accesses
            .updates
            .iter()
            .any(|&(from, to)| from == old && to != new && self.homes[to.0] == self.homes[old.0]);
        is_undisturbed
            && !is_taken
            && !accesses.writes.contains(&old)
            && source.map_or(accesses.reads.contains(&old), |source| source == old)
    }

    /// Puts two storages, and all that share with them, in one buffer if they can take turns in it.
    fn share(&mut self, a: Storage, b: Storage) -> bool {
        let (mut kept, mut merged) = (self.homes[a.0], self.homes[b.0]);
        if self.buffers[kept].tenants.len() < self.buffers[merged].tenants.len() {
            std::mem::swap(&mut kept, &mut merged);
        }
        let (large, small) = (&self.buffers[kept], &self.buffers[merged]);
        let fits = |(&first, &storage): (&usize, &Storage)| {
            let (before, after) =
                (large.tenants.range(..=first).next_back(), large.tenants.range(first + 1..).next());
            before.is_none_or(|(&start, &earlier)| start < first && self.may_follow(earlier, storage, first))
                && after.is_none_or(|(&start, &later)| self.may_follow(storage, later, start))
        };
        if kept == merged
            || self.request.bytes[a.0] != self.request.bytes[b.0]
            || large.is_read_only
            || small.is_read_only
            || large.place.is_some() && small.place.is_some()
            || !small.tenants.iter().all(fits)
        {
            return kept == merged;
        }
        let merged = std::mem::take(&mut self.buffers[merged]);
        merged.tenants.values().for_each(|storage| self.homes[storage.0] = kept);
        self.buffers[kept].tenants.extend(merged.tenants);
        self.buffers[kept].place = self.buffers[kept].place.or(merged.place);
        true
    }

    /// Returns the updates of each step that cannot be in place.
    fn update_in_place(&mut self) -> Vec<Vec<(Storage, Storage)>> {
        let request = self.request;
        let copies = |(_, accesses): &(Step, Accesses)| {
            accesses.updates.iter().copied().filter(|&(old, new)| !self.share(old, new)).collect()
        };
        request.steps.iter().map(copies).collect()
    }

    /// Returns the parts of a loop's state that could not be, and are computed in spare buffers.
    fn compute_results_in_place(&mut self) -> Vec<usize> {
        let given: FxHashMap<_, _> =
            self.request.given.iter().map(|&(storage, place, _)| (place, storage)).collect();
        for &(storage, place) in &self.request.results {
            match given.get(&place) {
                Some(&parameter) => _ = self.share(parameter, storage),
                None => _ = self.buffers[self.homes[storage.0]].place.get_or_insert(place),
            }
        }
        let mut in_spares = Vec::new();
        for &(storage, place) in self.request.results.iter().filter(|_| self.request.may_rotate) {
            if let (Place::Parameter(state), home @ None) =
                (place, &mut self.buffers[self.homes[storage.0]].place)
                && self.request.bytes[storage.0] >= FEWEST_ROTATED_BYTES
            {
                *home = Some(Place::Result(state));
                in_spares.push(state);
            }
        }
        in_spares
    }

    /// Overwriting an operand that was just loaded spares the cache, and the memory bus a read.
    fn reuse_operands(&mut self) {
        let results: rustc_hash::FxHashSet<_> =
            self.request.results.iter().map(|result| self.homes[result.0.0]).collect();
        for &(read, written) in self.request.steps.iter().flat_map(|(_, accesses)| &accesses.overwritable) {
            // A result that is not in its place yet is best kept out of the way of the others.
            if !results.contains(&self.homes[written.0])
                || self.buffers[self.homes[written.0]].place.is_some()
            {
                self.share(read, written);
            }
        }
    }

    fn lay_out(&mut self) -> (Vec<Place>, usize) {
        let mut events = Vec::new();
        for (index, buffer) in self.buffers.iter().enumerate().filter(|(_, buffer)| buffer.place.is_none()) {
            if let Some(((&first, &storage), &last)) =
                buffer.tenants.first_key_value().zip(buffer.tenants.values().next_back())
            {
                let bytes = padded(self.request.bytes[storage.0]);
                events.extend([(first, false, index, bytes), (self.last_use(last), true, index, bytes)]);
            }
        }
        events.sort_unstable();
        let mut arena = Arena::default();
        for (_, ends, index, bytes) in events.into_iter().filter(|event| event.3 > 0) {
            match self.buffers[index].place {
                Some(Place::Scratch { offset }) if ends => arena.free(offset, bytes),
                _ => self.buffers[index].place = Some(Place::Scratch { offset: arena.allocate(bytes) }),
            }
        }
        let place = |&home: &usize| self.buffers[home].place.unwrap_or(Place::Scratch { offset: 0 });
        (self.homes.iter().map(place).collect(), arena.size)
    }
}

/// Buffers whose sizes are multiples of a page would compete for the same cache sets if laid end to end.
fn padded(bytes: usize) -> usize {
    let aligned = bytes.min(MAX_SCRATCH).next_multiple_of(ALIGNMENT);
    if aligned > 0 && aligned.is_multiple_of(4096) { aligned + 5 * ALIGNMENT } else { aligned }
}

/// Scratch stops growing here, so that no sum of sizes overflows. A plan that reaches it is refused.
pub(crate) const MAX_SCRATCH: usize = 1 << 62;

/// Best-fit allocation in a range that grows at its end.
#[derive(Default)]
struct Arena {
    size: usize,
    gaps: BTreeMap<usize, usize>,
    gaps_by_size: BTreeSet<(usize, usize)>,
}

impl Arena {
    fn allocate(&mut self, bytes: usize) -> usize {
        if self.size == MAX_SCRATCH {
            return 0;
        }
        let best = self.gaps_by_size.range((bytes, 0)..).next().map(|gap| gap.1);
        let at_end = self
            .gaps
            .last_key_value()
            .filter(|(offset, size)| *offset + *size == self.size)
            .map(|gap| *gap.0);
        let offset = best.or(at_end).unwrap_or(self.size);
        let available = self.take_gap(offset);
        if available > bytes {
            self.free(offset + bytes, available - bytes);
        }
        self.size = self.size.max((offset + bytes).min(MAX_SCRATCH));
        offset
    }

    fn take_gap(&mut self, offset: usize) -> usize {
        let size = self.gaps.remove(&offset).unwrap_or(0);
        self.gaps_by_size.remove(&(size, offset));
        size
    }

    fn free(&mut self, offset: usize, bytes: usize) {
        if self.size == MAX_SCRATCH {
            return;
        }
        let before = self.gaps.range(..offset).next_back().filter(|(start, size)| *start + *size == offset);
        let start = before.map_or(offset, |gap| *gap.0);
        let size = self.take_gap(start) + bytes + self.take_gap(offset + bytes);
        self.gaps.insert(start, size);
        self.gaps_by_size.insert((size, start));
    }
}

/// A source, a target and a size.
type Move = (Place, Place, usize);

/// Takes out the move from the spare of state `first`, and a chain of moves that go on from there.
fn take_rotation(moves: &mut Vec<Move>, first: usize) -> Rotation {
    moves.retain(|pending| pending.1 != Place::Parameter(first));
    let (mut rotation, mut last) = (vec![first], first);
    while rotation.len() < LONGEST_ROTATION
        && let Some(position) = moves.iter().position(|pending| pending.0 == Place::Parameter(last))
        && let Place::Parameter(next) = moves[position].1
    {
        moves.remove(position);
        rotation.push(next);
        last = next;
    }
    rotation
}

/// Orders moves that are meant to happen at once, so that none overwrites the source of another. A cycle
/// goes through more scratch, whose new size is returned.
fn order_moves(mut pending: Vec<Move>, scratch_bytes: usize) -> (Vec<Move>, usize) {
    pending.retain(|&(from, to, bytes)| from != to && bytes > 0);
    let (mut ordered, mut spare_bytes) = (Vec::new(), 0);
    while let Some(&(source, _, bytes)) = pending.first() {
        let sources: rustc_hash::FxHashSet<_> = pending.iter().map(|pending| pending.0).collect();
        let before = ordered.len();
        ordered.extend(pending.extract_if(.., |pending| !sources.contains(&pending.1)));
        if ordered.len() == before {
            // Only cycles are left, and this one will be done before another is broken.
            let spare = Place::Scratch { offset: scratch_bytes };
            ordered.push((source, spare, bytes));
            pending[0].0 = spare;
            spare_bytes = spare_bytes.max(padded(bytes));
        }
    }
    (ordered, scratch_bytes + spare_bytes)
}
