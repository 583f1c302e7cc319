//! Plans one function: placement, fusion, a step for each group, and buffers.

mod control;
mod kernels;

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use wootz_ir::{Computation, Definition, Function, Literal, Node, Op, Value};

use crate::audit::{Contract, audit};
use crate::buffers::{self, Accesses, Request};
use crate::fusion::{self, Group, Piece, Work};
use crate::placement::{Placement, Placements};
use crate::probe::{self, Probe};
use crate::setting::Setting;
use crate::{Block, Check, HostCall, Interface, Place, Step, Storage, Straight, build, polls};

/// How values cross into and out of a block.
pub(crate) struct Boundary {
    /// For each parameter and result, whether it is in registers.
    pub parameters: Vec<bool>,
    pub results: Vec<bool>,
    /// `(parameter, result)` pairs that are one buffer. Other parameters are only read.
    pub aliases: Vec<(usize, usize)>,
    /// Whether those parameters must keep their values if a check or a host call fails.
    pub outlives_failure: bool,
    /// Whether they are a loop's state, whose buffers may rotate.
    pub is_loop_state: bool,
}

impl Boundary {
    pub fn in_memory(function: &Function, aliases: Vec<(usize, usize)>) -> Self {
        Self {
            parameters: vec![false; function.parameters().len()],
            results: vec![false; function.results().len()],
            aliases,
            outlives_failure: true,
            is_loop_state: false,
        }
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
    constants: FxHashMap<Literal, usize>,
    callees: FxHashMap<Computation, Rc<Block>>,
}

impl Planner {
    pub fn block(&mut self, function: &Computation, boundary: &Boundary, setting: Setting) -> Block {
        let placements = Placements::new(function, boundary, setting);
        let fusion = fusion::fuse(&placements, boundary, setting);
        let bytes = function.values().map(|value| function.ty(value).bytes()).collect();
        let (members, steps) = (BTreeMap::new(), Vec::new());
        let mut steps = Steps { planner: self, placements: &placements, setting, bytes, members, steps };
        fusion.groups.iter().for_each(|group| steps.group(group, &fusion.transient));
        let members = std::mem::take(&mut steps.members);

        let register_results = chosen(function.results(), &boundary.results);
        let unready: Vec<_> = register_results
            .iter()
            .copied()
            .filter(|&result| placements.of(result) != Placement::Registers)
            .collect();
        steps.straight(build::fetch(&placements, unready.iter().copied()), unready.clone());
        let register_parameters = chosen(function.parameters(), &boundary.parameters);
        let request = steps.into_request(boundary, &register_parameters);
        let contract = cfg!(debug_assertions).then(|| Contract {
            given: request.given.clone(),
            updates: request.steps.iter().flat_map(|step| step.1.updates.clone()).collect(),
            results: request.results.clone(),
            outlives_failure: boundary.outlives_failure,
        });
        let buffers::Assignment { steps, places, bytes, scratch_bytes, rotations } = buffers::assign(request);
        let (repeats, work) = (setting.repeats, polls::total_work(&steps, &self.interface.kernels));
        let mut block = Block {
            function: function.clone(),
            members,
            register_parameters,
            steps,
            register_results,
            places,
            bytes,
            scratch_bytes,
            rotations,
            repeats,
            work,
        };
        if let Some(contract) = contract.filter(|_| scratch_bytes < buffers::MAX_SCRATCH) {
            assert_eq!(audit(&block, &contract), Ok(()), "the buffers of {function:?}");
        }
        if !self.has_donations {
            polls::insert(&mut block, &self.interface.kernels, false);
        }
        if let Some(probes) = &mut self.probes {
            probe::insert(&mut block, &mut self.interface.host_calls, probes);
        }
        block
    }

    fn constant(&mut self, literal: &Literal) -> Place {
        let constants = &mut self.interface.constants;
        Place::Constant(
            *self.constants.entry(literal.clone()).or_insert_with(|| append(constants, literal.clone())),
        )
    }
}

fn append<T>(list: &mut Vec<T>, item: T) -> usize {
    list.push(item);
    list.len() - 1
}

fn chosen(values: &[Value], flags: &[bool]) -> Vec<Value> {
    values.iter().zip(flags).filter(|pair| *pair.1).map(|pair| *pair.0).collect()
}

/// The steps of a block, as they are made.
struct Steps<'p> {
    planner: &'p mut Planner,
    placements: &'p Placements<'p>,
    setting: Setting,
    /// The size of each storage: the values', then temporaries.
    bytes: Vec<usize>,
    members: BTreeMap<usize, BTreeSet<usize>>,
    steps: Vec<(Step, Accesses)>,
}

impl<'p> Steps<'p> {
    fn node(&self, piece: Piece) -> &'p Node {
        &self.placements.function.nodes()[piece.node]
    }

    fn storages(&self, values: &[Value]) -> Vec<Storage> {
        values.iter().map(|&value| self.placements.storage(value)).collect()
    }

    fn temporary(&mut self, bytes: usize) -> Storage {
        Storage(append(&mut self.bytes, bytes))
    }

    fn group(&mut self, group: &Group, transient: &FxHashSet<Value>) {
        let piece = group.pieces[0];
        let first_step = self.steps.len();
        match (&group.space, piece.work) {
            (Some(space), _) => self.nest(&group.pieces, space, transient),
            (None, Work::Opaque) => self.opaque(piece),
            (None, Work::Value(value)) => self.straight(build::straight(self.placements, piece), vec![value]),
            (None, _) => self.straight(build::straight(self.placements, piece), Vec::new()),
        }
        for &piece in group.pieces.iter().filter(|piece| matches!(piece.work, Work::Update | Work::Scatter)) {
            let node = self.node(piece);
            let updates = self.storages(&node.operands).into_iter().zip(self.storages(&node.results));
            self.steps[first_step].1.updates.extend(updates);
        }
    }

    fn straight(&mut self, code: Straight, defines: Vec<Value>) {
        let (reads, writes) = (code.loaded(), code.stored());
        let overwritable =
            writes.iter().flat_map(|&written| reads.iter().map(move |&read| (read, written))).collect();
        self.steps.push((
            Step::Straight { code: Box::new(code), defines },
            Accesses { reads, writes, overwritable, updates: Vec::new() },
        ));
    }

    fn opaque(&mut self, piece: Piece) {
        let (function, node) = (self.placements.function, self.node(piece));
        let (reads, writes) = (self.storages(&node.operands), self.storages(&node.results));
        let interface = &mut self.planner.interface;
        match &node.op {
            Op::While { condition, body } => self.repeat(node, condition, body),
            Op::Case { branches } => self.branch(node, branches),
            Op::Call(callee) => self.call(node, callee),
            Op::Check { message } => {
                let check = append(
                    &mut interface.checks,
                    Check { message: message.clone(), location: node.location.clone() },
                );
                let predicate = Box::new(build::fetch(self.placements, [node.operands[0]]));
                let accesses = Accesses { reads: predicate.loaded(), ..Accesses::default() };
                self.steps.push((Step::Check { predicate, check }, accesses));
            }
            op if op.is_host_call() => {
                let (operands, results) = (function.types(&node.operands), function.types(&node.results));
                let call = append(
                    &mut interface.host_calls,
                    HostCall { op: node.op.clone(), operands, results, location: node.location.clone() },
                );
                let step = Step::Host { call, operands: reads.clone(), results: writes.clone() };
                self.steps.push((step, Accesses { reads, writes, ..Accesses::default() }));
            }
            _ => self.routine(piece),
        }
    }

    /// Adds the stores of register values that something reads from memory, and says what is where.
    fn into_request(mut self, boundary: &Boundary, register_parameters: &[Value]) -> Request {
        let (placements, function) = (self.placements, self.placements.function);
        let aliased: FxHashMap<_, _> =
            boundary.aliases.iter().map(|&(parameter, result)| (result, parameter)).collect();
        let destination = |result| {
            aliased.get(&result).map_or(Place::Result(result), |&parameter| Place::Parameter(parameter))
        };
        let in_memory = (0..function.results().len()).filter(|&result| !boundary.results[result]);
        let results: Vec<_> = in_memory
            .map(|result| (placements.storage(function.results()[result]), destination(result)))
            .collect();

        self.localise_chains(results.iter().map(|result| result.0));
        let planned = std::mem::take(&mut self.steps);
        let reads = planned.iter().flat_map(|(_, accesses)| {
            accesses.reads.iter().chain(accesses.updates.iter().map(|update| &update.0))
        });
        let is_read: FxHashSet<_> = reads.copied().chain(results.iter().map(|result| result.0)).collect();
        let spill = |this: &mut Self, values: &[Value]| {
            for &value in values.iter().filter(|&&value| placements.of(value) == Placement::Registers) {
                let (storage, ty) = (placements.storage(value), function.ty(value));
                if is_read.contains(&storage) {
                    this.straight(Straight::spill(value, storage, ty), Vec::new());
                }
            }
        };
        spill(&mut self, register_parameters);
        for (step, accesses) in planned {
            let defined = step.defines().to_vec();
            self.steps.push((step, accesses));
            spill(&mut self, &defined);
        }

        let writable: FxHashSet<_> = aliased.values().collect();
        let mut given = Vec::new();
        for value in function.values().filter(|&value| placements.of(value) == Placement::Memory) {
            let storage = placements.storage(value);
            match (function.definition(value), function.producer(value).map(|node| &node.op)) {
                (Definition::Parameter(index), _) => {
                    given.push((storage, Place::Parameter(index), writable.contains(&index)))
                }
                (_, Some(Op::Constant(literal))) if is_read.contains(&storage) => {
                    given.push((storage, self.planner.constant(literal), false))
                }
                _ => {}
            }
        }
        let last_failure = || self.steps.iter().rposition(|(step, _)| step.can_fail());
        let keeps = boundary.outlives_failure && !boundary.aliases.is_empty();
        let kept_through = keeps.then(last_failure).flatten();
        Request {
            bytes: self.bytes,
            given,
            kept_through,
            steps: self.steps,
            results,
            may_rotate: boundary.is_loop_state,
        }
    }
}
