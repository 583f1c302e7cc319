//! Gives each storage of a block a place, so that what is live at once never overlaps, and updates
//! happen in place wherever that is safe.
//!
//! ```text
//! %1 = dot(%x, %w)                            %1  scratch + 0
//! %2 = tanh(%1)                               %2  scratch + 0: each element overwrites the one that it is made from
//! %3 = dot(%2, %w)                      →     %3  scratch + 4096
//! %4 = update_slice(%donated, %3)             %4  parameter 2, where %donated was
//! ```

mod arena;
mod audit;
mod bands;
mod moves;

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use wootz_vir::Machine;

pub(crate) use self::arena::most_scratch;
use self::arena::{Arena, padded};
pub(crate) use self::audit::audit;
use self::moves::Move;
use crate::{Place, Rotation, Step, Storage};

/// Less than this is copied as quickly as pointers are passed along.
const FEWEST_ROTATED_BYTES: usize = 256;

/// Two things of which the new one may take over the memory of the old.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Succession<T = Storage> {
    pub old: T,
    pub new: T,
}

impl<T: Copy> Succession<T> {
    pub fn pairs(old: &[T], new: &[T]) -> Vec<Self> {
        old.iter().zip(new).map(|(&old, &new)| Self { old, new }).collect()
    }

    /// Each of `old` with each of `new`.
    pub fn all(old: &[T], new: &[T]) -> impl Iterator<Item = Self> {
        old.iter().flat_map(move |&old| new.iter().map(move |&new| Self { old, new }))
    }
}

/// What a step does to memory.
#[derive(Default)]
pub(crate) struct Accesses {
    pub reads: Vec<Storage>,
    pub writes: Vec<Storage>,
    /// The new one must hold the contents of the old when the step begins.
    pub updates: Vec<Succession>,
    /// One that is read and one that is written, for which the step would be right even if they were one buffer.
    pub overwritable: Vec<Succession>,
}

impl Accesses {
    pub fn touched(&self) -> impl Iterator<Item = Storage> {
        let updated = self.updates.iter().flat_map(|update| [update.old, update.new]);
        self.reads.iter().chain(&self.writes).copied().chain(updated)
    }
}

/// What a block must do with its memory.
#[derive(Clone, Default)]
pub(crate) struct Contract {
    pub given: Vec<Given>,
    /// Those of all its steps.
    pub updates: Vec<Succession>,
    /// Where each result in memory has to end up.
    pub results: Vec<Located>,
    /// Whether what is given must be whole after a failure.
    pub outlives_failure: bool,
}

/// A storage that holds something on entry.
#[derive(Clone, Copy)]
pub(crate) struct Given {
    pub storage: Storage,
    pub place: Place,
    pub is_writable: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Located {
    pub storage: Storage,
    pub place: Place,
}

pub(crate) struct Request {
    pub contract: Contract,
    /// The size of each storage.
    pub bytes: Vec<usize>,
    pub steps: Vec<(Step, Accesses)>,
    pub may_rotate: bool,
    pub machine: Machine,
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
    /// The last step that must end before anything given is overwritten.
    kept_through: usize,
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
    let (mut places, mut scratch_bytes) = assigner.lay_out();

    let (mut steps, mut bytes) = (Vec::new(), request.bytes);
    for ((step, _), copies) in request.steps.into_iter().zip(copies) {
        steps.extend(copies.into_iter().map(|copy| Step::Copy {
            to: copy.new,
            from: copy.old,
            bytes: bytes[copy.new],
        }));
        steps.push(step);
    }
    let to_its_place = |&Located { storage, place }: &Located| Move {
        from: places[storage],
        to: place,
        bytes: bytes[storage],
    };
    let mut pending = request.contract.results.iter().map(to_its_place).collect();
    let rotations = in_spares.into_iter().map(|first| moves::take_rotation(&mut pending, first)).collect();
    for copy in moves::order(pending, &mut scratch_bytes, request.machine) {
        steps.push(Step::Copy {
            from: Storage::new(places.len()),
            to: Storage::new(places.len() + 1),
            bytes: copy.bytes,
        });
        places.extend([copy.from, copy.to]);
        bytes.extend([copy.bytes; 2]);
    }
    Assignment { steps, places, bytes, scratch_bytes, rotations }
}

impl<'r> Assigner<'r> {
    fn new(request: &'r Request) -> Self {
        let (contract, mut lifetimes) = (&request.contract, vec![None; request.bytes.len()]);
        let mut touch = |storage: Storage, time: usize| {
            lifetimes[storage].get_or_insert(Lifetime { first: time, last: time }).last = time;
        };
        contract.given.iter().for_each(|given| touch(given.storage, 0));
        for ((_, accesses), time) in request.steps.iter().zip(1..) {
            accesses.touched().for_each(|storage| touch(storage, time));
        }
        contract.results.iter().for_each(|result| touch(result.storage, request.steps.len() + 1));

        let buffer = |(storage, lifetime): (usize, &Option<Lifetime>)| Buffer {
            tenants: lifetime.iter().map(|lifetime| (lifetime.first, Storage::new(storage))).collect(),
            ..Buffer::default()
        };
        let mut buffers: Vec<_> = lifetimes.iter().enumerate().map(buffer).collect();
        for &Given { storage, place, is_writable } in &contract.given {
            (buffers[storage].place, buffers[storage].is_read_only) = (Some(place), !is_writable);
        }
        let last_failure = || request.steps.iter().rposition(|(step, _)| step.can_fail());
        let kept_through =
            contract.outlives_failure.then(last_failure).flatten().map_or(0, |position| position + 1);
        Self { request, kept_through, homes: (0..lifetimes.len()).collect(), lifetimes, buffers }
    }

    fn last_use(&self, storage: Storage) -> usize {
        self.lifetimes[storage].map_or(0, |lifetime| lifetime.last)
    }

    /// Whether `new`, first written at step `time`, may take over the memory of `old`.
    fn may_follow(&self, old: Storage, new: Storage, time: usize) -> bool {
        let is_given = self.lifetimes[old].is_some_and(|lifetime| lifetime.first == 0);
        if is_given && time <= self.kept_through {
            return false;
        }
        if self.last_use(old) != time {
            return self.last_use(old) < time;
        }
        let Some((_, accesses)) = time.checked_sub(1).and_then(|step| self.request.steps.get(step)) else {
            return false;
        };
        let is_undisturbed =
            !accesses.reads.contains(&old) || accesses.overwritable.contains(&Succession { old, new });
        // An update that is not in place is a copy before the step, when nothing may be overwritten yet.
        let source = accesses.updates.iter().find(|update| update.new == new).map(|update| update.old);
        let is_taken = accesses.updates.iter().any(|update| {
            update.old == old && update.new != new && self.homes[update.new] == self.homes[old]
        });
        is_undisturbed
            && !is_taken
            && !accesses.writes.contains(&old)
            && source.map_or(accesses.reads.contains(&old), |source| source == old)
    }

    /// Puts two storages, and all that share with them, in one buffer if they can take turns in it.
    fn share(&mut self, a: Storage, b: Storage) -> bool {
        let (mut kept, mut merged) = (self.homes[a], self.homes[b]);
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
            || self.request.bytes[a] != self.request.bytes[b]
            || large.is_read_only
            || small.is_read_only
            || large.place.is_some() && small.place.is_some()
            || !small.tenants.iter().all(fits)
        {
            return kept == merged;
        }
        let merged = std::mem::take(&mut self.buffers[merged]);
        merged.tenants.values().for_each(|&storage| self.homes[storage] = kept);
        self.buffers[kept].tenants.extend(merged.tenants);
        self.buffers[kept].place = self.buffers[kept].place.or(merged.place);
        true
    }

    /// Returns the updates of each step that cannot be in place.
    fn update_in_place(&mut self) -> Vec<Vec<Succession>> {
        let request = self.request;
        let copies = |(_, accesses): &(Step, Accesses)| {
            accesses.updates.iter().copied().filter(|update| !self.share(update.old, update.new)).collect()
        };
        request.steps.iter().map(copies).collect()
    }

    /// Returns the parts of a loop's state that could not be, and are computed in spare buffers.
    fn compute_results_in_place(&mut self) -> Vec<usize> {
        let given: FxHashMap<_, _> =
            self.request.contract.given.iter().map(|given| (given.place, given.storage)).collect();
        for &Located { storage, place } in &self.request.contract.results {
            match given.get(&place) {
                Some(&parameter) => _ = self.share(parameter, storage),
                None => _ = self.buffers[self.homes[storage]].place.get_or_insert(place),
            }
        }
        let mut in_spares = Vec::new();
        for &Located { storage, place } in
            self.request.contract.results.iter().filter(|_| self.request.may_rotate)
        {
            if let (Place::Parameter(state), home @ None) =
                (place, &mut self.buffers[self.homes[storage]].place)
                && self.request.bytes[storage] >= FEWEST_ROTATED_BYTES
            {
                *home = Some(Place::Result(state));
                in_spares.push(state);
            }
        }
        in_spares
    }

    /// Overwriting an operand that was just loaded spares the cache, and the memory bus a read.
    fn reuse_operands(&mut self) {
        let results: FxHashSet<_> =
            self.request.contract.results.iter().map(|result| self.homes[result.storage]).collect();
        for &Succession { old: read, new: written } in
            self.request.steps.iter().flat_map(|(_, accesses)| &accesses.overwritable)
        {
            // A result that is not in its place yet is best kept out of the way of the others.
            if !results.contains(&self.homes[written]) || self.buffers[self.homes[written]].place.is_some() {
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
                let bytes = padded(self.request.bytes[storage], self.request.machine);
                events.extend([(first, false, index, bytes), (self.last_use(last), true, index, bytes)]);
            }
        }
        events.sort_unstable();
        let mut arena = Arena::new(self.request.machine);
        for (_, ends, index, bytes) in events.into_iter().filter(|&(.., bytes)| bytes > 0) {
            match self.buffers[index].place {
                Some(Place::Scratch { offset }) if ends => arena.free(offset, bytes),
                _ => self.buffers[index].place = Some(Place::Scratch { offset: arena.allocate(bytes) }),
            }
        }
        let place = |&home: &usize| self.buffers[home].place.unwrap_or(Place::Scratch { offset: 0 });
        (self.homes.iter().map(place).collect(), arena.size)
    }
}
