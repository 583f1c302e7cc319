//! Takes one function through every pass, and turns its groups into steps.
//!
//! ```text
//! group: %3 = add(%1, %2), of scalars         Straight  %3 in a register
//! group: %5 = multiply(%4, broadcast(%3))  →  Straight  store %3, since a kernel loads it
//! group: %6 = while(%5) …                     Kernel    for i: %5[i] = %4[i] * %3[0]
//!                                             While     a block for the condition, and one for the body
//! ```

mod batch;
mod boundary;
mod control;
mod describe;
mod kernels;
pub(crate) mod polls;
mod probe;
mod routines;
mod workspaces;

use std::hash::{Hash, Hasher};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use wootz_ir::analysis::RowAxes;
use wootz_ir::{Computation, Definition, Literal, Op, Value};

pub(crate) use self::boundary::Boundary;
pub use self::probe::Probe;
use self::workspaces::SharedWorkspaces;
use crate::buffers::{self, Accesses, Contract, Given, Located, Succession};
use crate::fusion::{self, Follower, Fusion, Group, Work};
use crate::lowering::{Lowered, Lowering, Placement};
use crate::setting::Setting;
use crate::tiling::{self, Banded};
use crate::{Block, Check, HostCall, Interface, Place, Step, Storage, Straight, nest};

/// A constant that is found without reading all of it.
#[derive(PartialEq, Eq)]
struct ConstantKey(Literal);

impl Hash for ConstantKey {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.0.hash_briefly(state);
    }
}

/// What the blocks of a program share.
#[derive(Default)]
pub(crate) struct Planner {
    pub interface: Interface,
    /// Those that have been inserted, if any are wanted.
    pub probes: Option<Vec<Probe>>,
    /// If so, only the entry knows whether it is safe to stop.
    pub has_donations: bool,
    pub workspaces: SharedWorkspaces,
    constants: FxHashMap<ConstantKey, usize>,
    /// Inside a batch, the machine has one core.
    callees: FxHashMap<(Computation, wootz_vir::Machine), Rc<Block>>,
    row_axes: RowAxes,
}

impl Planner {
    pub fn block(&mut self, function: &Computation, boundary: &Boundary, setting: Setting) -> Block {
        let lowered = Lowered::new(function, boundary, setting);
        let bytes = function.values().map(|value| function.ty(value).bytes()).collect();
        let mut steps = Steps { planner: self, lowered: &lowered, bytes, steps: Vec::new() };
        steps.groups(fusion::fuse(&lowered, boundary));

        let register_results = boundary.register_results(function.results());
        let mut unready = register_results.clone();
        unready.retain(|&result| lowered.placement(result) != Placement::Registers);
        steps.straight(nest::fetch(&lowered, unready.iter().copied()), unready);
        let request = steps.into_request(boundary);

        let contract = cfg!(debug_assertions).then(|| request.contract.clone());
        let buffers::Assignment { steps, places, bytes, scratch_bytes, rotations } = buffers::assign(request);
        let mut block = Block {
            function: function.clone(),
            register_parameters: boundary.register_parameters(function.parameters()),
            work: polls::total_work(&steps, &self.interface.kernels),
            steps,
            register_results,
            places,
            bytes,
            scratch_bytes,
            rotations,
            repeats: setting.repeats,
        };
        if let Some(contract) = contract.filter(|_| scratch_bytes < buffers::most_scratch(setting.machine)) {
            assert_eq!(buffers::audit(&block, &contract), Ok(()), "the buffers of {function:?}");
        }
        if !self.has_donations {
            polls::insert(&mut block, &self.interface.kernels, false);
        }
        if let Some(probes) = &mut self.probes {
            probe::insert(&mut block, &mut self.interface.host_calls, probes, setting);
        }
        block
    }

    fn constant(&mut self, literal: &Literal) -> Place {
        let constants = &mut self.interface.constants;
        Place::Constant(
            *self
                .constants
                .entry(ConstantKey(literal.clone()))
                .or_insert_with(|| append(constants, literal.clone())),
        )
    }
}

fn append<T>(list: &mut Vec<T>, item: T) -> usize {
    list.push(item);
    list.len() - 1
}

/// The steps of a block, as they are made.
struct Steps<'p> {
    planner: &'p mut Planner,
    lowered: &'p Lowered<'p>,
    /// The size of each storage: the values', then temporaries.
    bytes: Vec<usize>,
    steps: Vec<(Step, Accesses)>,
}

impl Steps<'_> {
    fn temporary(&mut self, bytes: usize) -> Storage {
        Storage::new(append(&mut self.bytes, bytes))
    }

    /// Returns what the step does to memory, for the caller to add to.
    fn push(&mut self, step: Step) -> &mut Accesses {
        let accesses = Accesses { reads: step.reads(), writes: step.writes(), ..Accesses::default() };
        let (_, accesses) = self.steps.push_mut((step, accesses));
        accesses
    }

    fn groups(&mut self, Fusion { mut graph, groups, transient, followers }: Fusion) {
        let lowered = self.lowered;
        let scheduled = |(vertex, group)| Some((vertex, self.schedule(group, &transient)?));
        let mut nests = FxHashMap::from_iter(groups.iter().enumerate().filter_map(scheduled));
        // Of several products that one group reads, the last has the best chance of no other work lying between.
        let mut epilogues = FxHashMap::default();
        for follower @ &Follower { product, group, .. } in followers.iter().rev() {
            if let Some(alone) = nests.get(&group).filter(|_| !epilogues.contains_key(&product))
                && let Some(epilogue) = self.epilogue(
                    groups[product].pieces[0],
                    follower,
                    &groups[group].pieces,
                    alone,
                    &transient,
                )
                && graph.merge(product, group)
            {
                epilogues.insert(product, epilogue);
                nests.remove(&group);
            }
        }
        let is_in_place =
            |vertex: usize| groups[vertex].pieces.iter().any(|piece| piece.is_in_place(lowered));
        let mut movable = FxHashMap::from_iter(
            nests.iter().filter(|&(&vertex, _)| !is_in_place(vertex)).map(|(&vertex, nest)| (vertex, nest)),
        );
        let mut tiled = tiling::tile(&mut graph, &movable, lowered.setting);
        tiled.values().flat_map(|tiled| &tiled.members).for_each(|member| _ = movable.remove(member));
        let abreast = tiling::abreast::gather(&mut graph, &movable, lowered.setting.machine);

        for vertex in graph.order() {
            let (pieces, first_step) = (&groups[vertex].pieces, self.steps.len());
            if let Some(tiling::Tiled { members, bands }) = tiled.remove(&vertex) {
                let pieces =
                    Vec::from_iter(members.iter().flat_map(|&member| groups[member].pieces.iter().copied()));
                let members = members.iter().filter_map(|member| nests.remove(member)).collect();
                self.banded(&pieces, Banded::new(members, bands));
            } else if let Some(members) = abreast.get(&vertex) {
                let member = |vertex: &usize| Some((&groups[*vertex].pieces[..], nests.remove(vertex)?));
                self.abreast(members.iter().filter_map(member).collect());
            } else if let Some(nest) = nests.remove(&vertex) {
                self.nest(pieces, nest);
            } else if let Lowering::Routine(call) = lowered.lowering(pieces[0].node) {
                self.routine(pieces[0], call, epilogues.remove(&vertex));
            } else {
                self.without_loops(&groups[vertex]);
            }
            for node in
                pieces.iter().filter(|piece| piece.is_in_place(lowered)).map(|piece| lowered.node(piece.node))
            {
                let (_, accesses) = &mut self.steps[first_step];
                accesses.updates.extend(Succession::pairs(
                    &lowered.storages(&node.operands),
                    &lowered.storages(&node.results),
                ));
            }
        }
    }

    fn straight(&mut self, code: Straight, defines: Vec<Value>) {
        let accesses = self.push(Step::Straight { code: Box::new(code), defines });
        accesses.overwritable = Succession::all(&accesses.reads, &accesses.writes).collect();
    }

    fn without_loops(&mut self, group: &Group) {
        let (lowered, piece, interface) = (self.lowered, group.pieces[0], &mut self.planner.interface);
        let (function, node) = (lowered.function, lowered.node(piece.node));
        let location = || node.location.clone();
        match (lowered.lowering(piece.node), &node.op, piece.work) {
            (Lowering::Control { stacked }, Op::While { condition, body }, _) => {
                self.repeat(piece.node, condition, body, stacked)
            }
            (_, Op::Case { branches }, _) => self.branch(piece.node, branches),
            (_, Op::Batch(batch), _) => self.batch(piece.node, batch),
            (_, Op::Call(callee), _) => self.call(piece.node, callee),
            (_, Op::Check { message }, _) => {
                let check =
                    append(&mut interface.checks, Check { message: message.clone(), location: location() });
                self.push(Step::Check {
                    predicate: Box::new(nest::fetch(lowered, [node.operands[0]])),
                    check,
                });
            }
            (Lowering::Host, op, _) => {
                let (operands, results) = (function.types(&node.operands), function.types(&node.results));
                let call = append(
                    &mut interface.host_calls,
                    HostCall { op: op.clone(), operands, results, location: location() },
                );
                self.push(Step::Host {
                    call,
                    operands: lowered.storages(&node.operands),
                    results: lowered.storages(&node.results),
                });
            }
            (.., Work::Value(value)) => self.straight(Straight::of(lowered, piece), vec![value]),
            _ => self.straight(Straight::of(lowered, piece), Vec::new()),
        }
    }

    /// Says what is where on entry, and where the results must go.
    fn into_request(mut self, boundary: &Boundary) -> buffers::Request {
        let (lowered, function) = (self.lowered, self.lowered.function);
        let aliased = FxHashMap::from_iter(boundary.aliases.iter().map(|alias| (alias.new, alias.old)));
        let located = |result: usize| Located {
            storage: lowered.storage(function.results()[result]),
            place: aliased
                .get(&result)
                .map_or(Place::Result(result), |&parameter| Place::Parameter(parameter)),
        };
        let results = Vec::from_iter(
            (0..function.results().len()).filter(|&result| !boundary.results[result]).map(located),
        );
        self.localise_bands(&results);

        let accesses = || self.steps.iter().map(|(_, accesses)| accesses);
        let updates = Vec::from_iter(accesses().flat_map(|accesses| accesses.updates.iter().copied()));
        let mut read = FxHashSet::from_iter(accesses().flat_map(|accesses| accesses.reads.iter().copied()));
        read.extend(
            updates.iter().map(|update| update.old).chain(results.iter().map(|result| result.storage)),
        );
        let planned = std::mem::take(&mut self.steps);
        self.spill(&boundary.register_parameters(function.parameters()), &read);
        for (step, accesses) in planned {
            let defined = step.defines().to_vec();
            self.steps.push((step, accesses));
            self.spill(&defined, &read);
        }

        let (writable, mut given) = (FxHashSet::from_iter(aliased.values()), Vec::new());
        for value in function.values().filter(|&value| lowered.placement(value) == Placement::Memory) {
            let storage = lowered.storage(value);
            match (function.definition(value), function.producer(value).map(|node| &node.op)) {
                (Definition::Parameter(index), _) => given.push(Given {
                    storage,
                    place: Place::Parameter(index),
                    is_writable: writable.contains(&index),
                }),
                (_, Some(Op::Constant(literal))) if read.contains(&storage) => {
                    given.push(Given { storage, place: self.planner.constant(literal), is_writable: false })
                }
                _ => {}
            }
        }
        buffers::Request {
            contract: Contract { given, updates, results, outlives_failure: boundary.outlives_failure },
            bytes: self.bytes,
            steps: self.steps,
            may_rotate: boundary.is_loop_state,
            machine: lowered.setting.machine,
        }
    }

    /// Stores those of `values` that are in registers, and that something reads from memory.
    fn spill(&mut self, values: &[Value], read: &FxHashSet<Storage>) {
        let lowered = self.lowered;
        for &value in values.iter().filter(|&&value| lowered.placement(value) == Placement::Registers) {
            if read.contains(&lowered.storage(value)) {
                self.straight(
                    Straight::spill(
                        value,
                        lowered.storage(value),
                        lowered.function.ty(value),
                        lowered.setting,
                    ),
                    Vec::new(),
                );
            }
        }
    }
}
