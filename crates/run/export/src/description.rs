//! All that the glue, the header and the bindings must agree on: where each thing is in the tables, the data and scratch.

use wootz_abi::{ALIGNMENT, Allocation, Role};
use wootz_ir::{ElementType, Literal, TensorType};
use wootz_plan::Interface;

use crate::data::DataPool;
use crate::entry::SettledEntry;
use crate::host::{HostSite, Messages};
use crate::ladder::Choice;
use crate::listing::Listing;
use crate::program::{CSignature, Port};
use crate::{Options, Result, abi, located};

pub struct LibraryDescription {
    pub options: Options,
    pub entries: Vec<EntryDescription>,
    /// One for each host call of each program.
    pub sites: Vec<HostSite>,
    /// What each status from the first check's on means.
    pub failures: Vec<String>,
    /// Where in scratch each temporary of the joint entry is.
    pub joint_temporaries: Vec<usize>,
    /// What any entry needs.
    pub scratch_bytes: usize,
    /// The most that a call takes of any thread's stack, apart from the user's own functions.
    pub stack_bytes: usize,
}

pub struct EntryDescription {
    /// That of its plain call.
    pub name: String,
    /// What follows the library's name in that, as the user gave it.
    pub suffix: Option<String>,
    pub signature: CSignature,
    /// It is equal for entries that can stand in for each other.
    pub hash: u64,
    /// Where among the library's data its facts are.
    pub facts: usize,
    /// The caller's table: the arguments, the results, the sizes if there are any, and scratch.
    pub buffers: Vec<TableEntry>,
    /// Empty unless the code is profiled.
    pub kernels: Vec<String>,
    pub choices: Vec<Choice>,
    /// The largest sizes that each rung serves.
    pub rungs: Vec<Vec<usize>>,
    /// For each rung, one that works in place, and then perhaps one that keeps results apart from arguments.
    pub programs: Vec<Program>,
    /// The position of the first of them among the library's.
    pub first_program: usize,
    /// For each argument and result, where in scratch it is while a call's sizes are less than its rung's.
    pub stages: Vec<Option<usize>>,
    /// For each pair, where in scratch its argument is saved, if a cancelled run may have begun to overwrite it.
    pub backups: Option<Vec<usize>>,
}

/// One entry of the buffer table.
pub struct TableEntry {
    pub purpose: Purpose,
    /// At the bounds.
    pub ty: TensorType,
    pub name: Option<String>,
    /// How far after the entry's facts its first value is.
    pub initial: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Argument(usize),
    Result(usize),
    Sizes,
    Scratch,
}

/// One compiled function.
pub struct Program {
    /// What its own table is filled from.
    pub slots: Vec<Slot>,
    pub first_site: usize,
    /// Among its entry's.
    pub first_counter: usize,
    /// The library's status for each of its checks.
    pub statuses: Vec<usize>,
}

#[derive(Clone, Copy)]
pub enum Slot {
    /// An argument or a result, by its position in the caller's table.
    Buffer(usize),
    Entropy,
    /// Which of its rung's sizes the call has.
    Instance,
    /// At this offset in the library's data.
    Constant(usize),
    /// At this offset in scratch.
    Temporary(usize),
}

impl LibraryDescription {
    /// Each entry comes with the interfaces of its programs, and `joint` is the table of the entry that they share.
    pub fn new(
        entries: Vec<(SettledEntry, Vec<Interface>)>,
        joint: &[Allocation],
        stack_bytes: usize,
        options: Options,
    ) -> Result<(Self, DataPool)> {
        let (mut pool, mut scratch) = (DataPool::new(entries.len()), Arena(0));
        let joint_temporaries =
            joint.iter().filter_map(|&allocation| scratch.temporary(allocation)).collect();
        let first_values = place_first_values(entries.iter().map(|(entry, _)| &entry.signature), &mut pool);
        let mut library = Self {
            options,
            entries: Vec::new(),
            sites: Vec::new(),
            failures: Vec::new(),
            joint_temporaries,
            scratch_bytes: scratch.0,
            stack_bytes,
        };
        let mut messages = Messages::default();
        for ((entry, interfaces), first_values) in entries.into_iter().zip(first_values) {
            let entry =
                library.describe(entry, &interfaces, &first_values, scratch, &mut pool, &mut messages)?;
            library.entries.push(entry);
        }
        library.failures = messages.texts;

        for entry in &mut library.entries {
            let ty = TensorType::new(ElementType::U8, &[library.scratch_bytes]);
            entry.buffers.push(TableEntry { purpose: Purpose::Scratch, ty, name: None, initial: None });
            let listing = Listing::bytes_of(entry);
            let facts = abi::Facts {
                signature: entry.hash,
                scratch_bytes: library.scratch_bytes as u64,
                num_counters: entry.kernels.len() as u64,
                num_checks: library.failures.len() as u64,
                texts: pool.add_texts(library.failures.iter().chain(&entry.kernels), entry.facts) as u64,
                listing: (pool.add(&listing, 1) - entry.facts) as u64,
                listing_bytes: listing.len() as u64,
            };
            pool.set_facts(entry.facts, facts);
        }
        Ok((library, pool))
    }

    /// The next entry, but for its scratch in the table. `first_values` has a place for each argument with one.
    fn describe(
        &mut self,
        SettledEntry { signature, ladder }: SettledEntry,
        interfaces: &[Interface],
        first_values: &[Option<usize>],
        mut scratch: Arena,
        pool: &mut DataPool,
        messages: &mut Messages,
    ) -> Result<EntryDescription> {
        let (position, arguments) = (self.entries.len(), signature.arguments.len());
        let is_padded = ladder.rungs.iter().any(|rung| rung.is_merged);
        let mut stages = Vec::<Option<usize>>::new();
        for (index, port) in signature.ports().enumerate() {
            let donor = signature.pairs.iter().find(|pair| arguments + pair.1 == index);
            let own = || (is_padded && port.is_sized()).then(|| scratch.take(port.ty.bytes()));
            stages.push(donor.map_or_else(own, |pair| stages[pair.0]));
        }
        let may_spoil = interfaces.iter().any(|interface| interface.cancelling_may_spoil);
        let backup = |pair: &(usize, usize)| scratch.take(signature.arguments[pair.0].ty.bytes());
        let backups = may_spoil.then(|| signature.pairs.iter().map(backup).collect());

        let (mut programs, mut kernels) = (Vec::new(), Vec::new());
        for interface in interfaces {
            let mut scratch = scratch;
            let slot = |&allocation: &Allocation| match allocation.role {
                Role::Parameter(index) if index < arguments => Slot::Buffer(index),
                Role::Parameter(index) if index == arguments && signature.takes_entropy => Slot::Entropy,
                Role::Parameter(_) => Slot::Instance,
                Role::Result(result) | Role::Donated { result, .. } => Slot::Buffer(arguments + result),
                Role::Constant(index) => {
                    Slot::Constant(pool.add(interface.constants[index].bytes(), ALIGNMENT))
                }
                Role::Scratch | Role::Workspaces { .. } => {
                    Slot::Temporary(scratch.take(allocation.bytes_for(abi::MAX_WORKERS)))
                }
            };
            let checks =
                interface.checks.iter().map(|check| messages.status(&check.location, &check.message));
            programs.push(Program {
                slots: interface.allocations.iter().map(slot).collect(),
                first_site: self.sites.len(),
                first_counter: kernels.len(),
                statuses: checks.map(|status| status.code() as usize).collect(),
            });
            self.scratch_bytes = self.scratch_bytes.max(scratch.0);
            for call in &interface.host_calls {
                self.sites.push(HostSite::new(call, &self.options, messages)?);
            }
            let profiled = interface.kernels.iter().filter(|_| self.options.profile);
            kernels.extend(profiled.map(|kernel| located(&kernel.location, &kernel.name)));
        }

        let (facts, (name, suffix)) =
            (DataPool::facts(position), self.options.names.entries[position].clone());
        let distances = Vec::from_iter(first_values.iter().map(|place| Some((*place)? - facts)));
        // Where a first value is depends on the other entries too, and a header knows it.
        let places = Vec::from_iter(distances.iter().flatten().copied().filter(|_| suffix.is_some()));
        Ok(EntryDescription {
            name,
            suffix,
            hash: signature.hash(&places),
            facts,
            buffers: buffers(&signature, &distances, self.options.processor.machine.pointer_bytes),
            signature,
            kernels,
            choices: ladder.choices,
            rungs: ladder.rungs.into_iter().map(|rung| rung.sizes).collect(),
            programs,
            first_program: self.entries.iter().map(|entry| entry.programs.len()).sum(),
            stages,
            backups,
        })
    }

    pub fn custom_calls(&self) -> Vec<&str> {
        let mut targets: Vec<_> = self.sites.iter().filter_map(HostSite::target).collect();
        targets.sort_unstable();
        targets.dedup();
        targets
    }
}

impl EntryDescription {
    /// How far after its facts the first values reach.
    pub fn first_values_end(&self) -> Option<usize> {
        self.buffers.iter().filter_map(|buffer| Some(buffer.initial? + buffer.ty.bytes())).max()
    }

    /// How many of the buffers are arguments and results. The next is the sizes, if there are any.
    pub fn arrays(&self) -> usize {
        self.stages.len()
    }
}

/// Scratch, as far as it has been given out.
#[derive(Clone, Copy)]
struct Arena(usize);

impl Arena {
    fn take(&mut self, bytes: usize) -> usize {
        let start = if bytes == 0 { 0 } else { self.0.next_multiple_of(ALIGNMENT) };
        self.0 = self.0.max(start + bytes);
        start
    }

    fn temporary(&mut self, allocation: Allocation) -> Option<usize> {
        allocation.role.is_temporary().then(|| self.take(allocation.bytes_for(abi::MAX_WORKERS)))
    }
}

/// For each argument of each entry, where in `pool` its first value is. A variable of several entries has one.
fn place_first_values<'s>(
    signatures: impl Iterator<Item = &'s CSignature>,
    pool: &mut DataPool,
) -> Vec<Vec<Option<usize>>> {
    let mut earlier = Vec::<(&Option<String>, &Literal, usize)>::new();
    let place_all = |signature: &'s CSignature| {
        let shared = earlier.len();
        let place = |(index, Port { name, .. }): (usize, &'s Port)| {
            let value = signature.variable(index)?.initial.as_ref()?;
            let known = earlier[..shared].iter().find(|known| (known.0, known.1) == (name, value));
            let place = known.map_or_else(|| pool.append(value.bytes(), ALIGNMENT), |known| known.2);
            earlier.push((name, value, place));
            Some(place)
        };
        signature.arguments.iter().enumerate().map(place).collect()
    };
    signatures.map(place_all).collect()
}

fn buffers(signature: &CSignature, first_values: &[Option<usize>], pointer_bytes: usize) -> Vec<TableEntry> {
    let array = |purpose, Port { name, ty, .. }: &Port, initial| TableEntry {
        purpose,
        ty: ty.clone(),
        name: name.clone(),
        initial,
    };
    let arguments = signature.arguments.iter().zip(first_values).enumerate();
    let mut buffers = Vec::from_iter(
        arguments.map(|(index, (port, &initial))| array(Purpose::Argument(index), port, initial)),
    );
    buffers.extend(
        signature.results.iter().enumerate().map(|(index, port)| array(Purpose::Result(index), port, None)),
    );
    if !signature.sizes.is_empty() {
        let size_t = if pointer_bytes == 4 { ElementType::U32 } else { ElementType::U64 };
        let ty = TensorType::new(size_t, &[signature.sizes.len()]);
        buffers.push(TableEntry { purpose: Purpose::Sizes, ty, name: None, initial: None });
    }
    buffers
}
