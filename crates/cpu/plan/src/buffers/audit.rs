//! Checks a buffer assignment by acting it out, in builds with assertions.
//!
//! It shares no reasoning with the assigner. It knows of no lifetimes, and takes what a step touches from
//! the step's own code: it only follows what each range of memory holds.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::{Contract, Located, bands};
use crate::{Banded, Block, Expr, KernelCode, Nest, Place, Step, Storage};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Address {
    /// All of scratch is one.
    buffer: Place,
    offset: usize,
}

fn address(place: Place) -> Address {
    match place {
        Place::Scratch { offset } => Address { buffer: Place::Scratch { offset: 0 }, offset },
        buffer => Address { buffer, offset: 0 },
    }
}

struct Memory<'a> {
    block: &'a Block,
    contract: &'a Contract,
    /// Whose value starts at each address. No two overlap.
    contents: BTreeMap<Address, Storage>,
    /// Storages that have been written, at least in part.
    begun: FxHashSet<Storage>,
    read_only: FxHashSet<Place>,
    has_spoiled_a_parameter: bool,
}

pub(crate) fn audit(block: &Block, contract: &Contract) -> Result<(), String> {
    let given = || contract.given.iter().filter(|given| block.bytes[given.storage] > 0);
    let mut memory = Memory {
        block,
        contract,
        contents: given().map(|given| (address(given.place), given.storage)).collect(),
        begun: given().map(|given| given.storage).collect(),
        read_only: given().filter(|given| !given.is_writable).map(|given| given.place).collect(),
        has_spoiled_a_parameter: false,
    };
    let origins = contract.updates.iter().map(|update| (update.new, update.old)).collect();
    for (position, step) in block.steps.iter().enumerate() {
        memory.perform(step, &origins).map_err(|fault| format!("step {position} {fault}"))?;
    }
    let mut left_in = BTreeMap::new();
    for rotation in &block.rotations {
        let buffers = rotation.iter().map(|&state| Place::Parameter(state));
        left_in.extend(buffers.clone().zip([Place::Result(rotation[0])].into_iter().chain(buffers)));
    }
    if left_in.len() != block.rotations.iter().map(Vec::len).sum::<usize>() {
        return Err("two rotations have the same buffer".into());
    }
    let is_missing = |&&Located { storage, place }: &&Located| {
        let place = *left_in.get(&place).unwrap_or(&place);
        block.bytes[storage] > 0 && !memory.holds(address(place), storage)
    };
    let missing = contract.results.iter().find(is_missing);
    missing
        .map_or(Ok(()), |Located { storage, place }| Err(format!("{storage:?} does not end up in {place:?}")))
}

impl Memory<'_> {
    fn start(&self, storage: Storage) -> Address {
        address(self.block.places[storage])
    }

    fn end(&self, storage: Storage) -> Address {
        let Address { buffer, offset } = self.start(storage);
        Address { buffer, offset: offset.saturating_add(self.block.bytes[storage]) }
    }

    fn overlap(&self, a: Storage, b: Storage) -> bool {
        self.start(a) < self.end(b) && self.start(b) < self.end(a)
    }

    fn expect(&self, storage: Storage, value: Storage) -> Result<(), String> {
        let held = self.contents.get(&self.start(storage));
        match self.holds(self.start(storage), value) {
            true => Ok(()),
            false => Err(format!("finds {held:?} where it needs {value:?}")),
        }
    }

    fn holds(&self, at: Address, value: Storage) -> bool {
        let places = &self.block.places;
        // Equal constants have one place.
        let is_equal =
            |held: Storage| places[held] == places[value] && matches!(places[held], Place::Constant(_));
        self.contents.get(&at).is_some_and(|&held| held == value || is_equal(held))
    }

    fn write(&mut self, storage: Storage, value: Storage) -> Result<(), String> {
        let (start, end) = (self.start(storage), self.end(storage));
        if self.read_only.contains(&start.buffer) {
            return Err(format!("writes to {:?}, which is not its own", start.buffer));
        }
        if matches!(start.buffer, Place::Scratch { .. }) && end.offset > self.block.scratch_bytes {
            return Err(format!("writes {storage:?} past the end of scratch"));
        }
        self.has_spoiled_a_parameter |= matches!(start.buffer, Place::Parameter(_));
        while let Some((&at, &held)) = self.contents.range(..end).next_back()
            && (Address { offset: at.offset + self.block.bytes[held], ..at }) > start
        {
            self.contents.remove(&at);
        }
        self.contents.insert(start, value);
        Ok(())
    }

    fn perform(&mut self, step: &Step, origins: &BTreeMap<Storage, Storage>) -> Result<(), String> {
        let [mut reads, mut writes] = [step.reads(), step.writes()];
        for storages in [&mut reads, &mut writes] {
            storages.retain(|&storage| self.block.bytes[storage] > 0);
        }
        if let (Step::Copy { .. }, &[from], &[to]) = (step, &reads[..], &writes[..]) {
            let &value = self.contents.get(&self.start(from)).ok_or("copies what is gone")?;
            if self.overlap(from, to) {
                return Err(format!("copies {value:?} onto itself"));
            }
            return self.write(to, value);
        }
        match step {
            Step::Kernel(kernel) if let KernelCode::Banded(banded) = &kernel.code => {
                bands::audit(self.block, banded)?
            }
            Step::Kernel(kernel)
                if matches!(kernel.code, KernelCode::Abreast(_))
                    && reads.iter().any(|read| writes.contains(read)) =>
            {
                return Err("reads what it writes at the same time".into());
            }
            _ => {}
        }
        for &read in reads.iter().filter(|read| !writes.contains(read)) {
            self.expect(read, read)?;
        }
        for (index, &written) in writes.iter().enumerate() {
            if !self.begun.insert(written) {
                self.expect(written, written)?;
            } else if let Some(&old) = origins.get(&written) {
                self.expect(written, old)?;
            }
            let clashes = |other: &&Storage| **other != written && self.overlap(**other, written);
            if let Some(other) = writes[..index].iter().find(clashes) {
                return Err(format!("writes {written:?} and {other:?} to the same memory"));
            }
            if let Some(read) =
                reads.iter().filter(clashes).find(|&&read| !self.is_read_first(step, read, written))
            {
                return Err(format!("may write {written:?} over {read:?} before reading it"));
            }
        }
        writes.iter().try_for_each(|&written| self.write(written, written))?;
        if self.contract.outlives_failure && self.has_spoiled_a_parameter && step.can_fail() {
            return Err("may fail after a parameter is overwritten".into());
        }
        Ok(())
    }

    fn is_read_first(&self, step: &Step, read: Storage, written: Storage) -> bool {
        match step {
            Step::Straight { .. } => true,
            Step::Kernel(kernel) if self.start(read) == self.start(written) => match &kernel.code {
                KernelCode::Nest(scheduled) => self.iterations_keep_apart(&scheduled.nest, read, written),
                KernelCode::Banded(banded) => self.members_keep_apart(banded, read, written),
                KernelCode::Abreast(abreast) => {
                    // The parts of a concatenation all store to it, each to elements of its own.
                    let nests = || abreast.members.iter().map(|member| &member.nest);
                    let readers = Vec::from_iter(nests().filter(|nest| nest.loaded().contains(&read)));
                    let stored =
                        nests().map(|nest| stored_bytes(nest, written)).fold(0, usize::saturating_add);
                    matches!(readers[..], [nest] if self.iterations_keep_apart(nest, read, written))
                        && stored <= self.block.bytes[written]
                }
                KernelCode::Routine { operands, windows, .. } => {
                    let is_multiplied = operands.iter().any(|start| start.storage == read)
                        || windows[..2].iter().flatten().any(|window| window.arguments().contains(&read));
                    windows[2].as_ref().is_some_and(|epilogue| {
                        let nest = &epilogue.scheduled.nest;
                        !is_multiplied
                            && !epilogue.repeats_lanes()
                            && nest.stored().contains(&written)
                            && self.iterations_keep_apart(nest, read, written)
                    })
                }
            },
            _ => false,
        }
    }

    /// Whether no member loads what an earlier one has stored over in the same band.
    fn members_keep_apart(&self, banded: &Banded, read: Storage, written: Storage) -> bool {
        let mut is_overwritten = false;
        banded.members.iter().all(|member| {
            let (loads, stores) =
                (member.nest.loaded().contains(&read), member.nest.stored().contains(&written));
            let is_whole =
                !is_overwritten && (!stores || self.iterations_keep_apart(&member.nest, read, written));
            is_overwritten |= stores;
            is_whole || !loads
        })
    }

    /// Whether each iteration loads only elements that it stores itself, and that no other stores.
    fn iterations_keep_apart(&self, nest: &Nest, read: Storage, written: Storage) -> bool {
        let width = |id| nest.exprs.element(id).bytes();
        let stores = || nest.stores.iter().filter(|store| store.storage == written);
        let loads_its_own = |id| match &nest.exprs[id] {
            Expr::Load { storage, offset, .. } if *storage == read => {
                stores().any(|store| store.offset == *offset && width(store.value) == width(id))
            }
            _ => true,
        };
        nest.evaluated().into_iter().all(loads_its_own)
            && stored_bytes(nest, written) <= self.block.bytes[written]
    }
}

/// Over all iterations, so that what is stored twice counts twice.
fn stored_bytes(nest: &Nest, storage: Storage) -> usize {
    let stores = nest.stores.iter().filter(|store| store.storage == storage);
    let each: usize = stores.map(|store| nest.exprs.element(store.value).bytes()).sum();
    nest.exprs.extents().iter().fold(each, |bytes, &n| bytes.saturating_mul(n))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::buffers::{Given, Succession};

    const fn scratch(offset: usize) -> Place {
        Place::Scratch { offset }
    }

    /// Three host calls that lead from a parameter to a result, through two temporaries of 64 bytes.
    fn calls(places: [Place; 4], change: impl FnOnce(&mut Contract)) -> Result<(), String> {
        let call = |from| Step::Host {
            call: 0,
            operands: vec![Storage::new(from)],
            results: vec![Storage::new(from + 1)],
        };
        let block = Block {
            function: wootz_ir::Builder::new("calls").finish(&[]).unwrap(),
            register_parameters: Vec::new(),
            steps: (0..3).map(call).collect(),
            register_results: Vec::new(),
            places: places.into(),
            bytes: vec![64; 4],
            scratch_bytes: 128,
            rotations: Vec::new(),
            repeats: 1,
            work: 0,
        };
        let mut contract = Contract {
            given: vec![Given { storage: Storage::new(0), place: Place::Parameter(0), is_writable: false }],
            results: vec![Located { storage: Storage::new(3), place: Place::Result(0) }],
            ..Contract::default()
        };
        change(&mut contract);
        audit(&block, &contract)
    }

    #[test]
    fn each_kind_of_fault_is_found() {
        let (parameter, result) = (Place::Parameter(0), Place::Result(0));
        let right = [parameter, scratch(0), scratch(64), result];
        assert_eq!(calls(right, |_| {}), Ok(()));
        let keeps_a_donation = |contract: &mut Contract| {
            (contract.given[0].is_writable, contract.outlives_failure) = (true, true)
        };
        let faults = [
            (calls([parameter, scratch(0), scratch(32), result], |_| {}), "before reading it"),
            (calls([parameter, scratch(0), scratch(96), result], |_| {}), "past the end"),
            (calls([parameter, scratch(0), parameter, result], |_| {}), "not its own"),
            (calls([parameter, scratch(0), scratch(64), scratch(0)], |_| {}), "does not end up"),
            (calls([parameter, scratch(0), parameter, result], keeps_a_donation), "may fail after"),
            (
                calls(right, |contract| {
                    contract.updates.push(Succession { old: Storage::new(0), new: Storage::new(2) })
                }),
                "where it needs",
            ),
        ];
        for (outcome, words) in faults {
            assert!(outcome.as_ref().is_err_and(|fault| fault.contains(words)), "{outcome:?} for `{words}`");
        }
    }
}
