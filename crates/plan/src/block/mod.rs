//! Plans one function: placement, fusion, a step for each group, and buffers.

use std::collections::BTreeMap;
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};
use wootz_ir::{Computation, Definition, Function, Literal, Node, Op, Value};

use crate::audit::{Contract, audit};
use crate::buffers::{self, Accesses, Request};
use crate::describe;
use crate::fusion::{self, Group, Piece, Space, Work};
use crate::placement::{Placement, Placements};
use crate::probe::{self, Probe};
use crate::setting::Setting;
use crate::{
    Block, Check, Frame, HostCall, Interface, Kernel, KernelInfo, Nest, Place, Rotation, Routine, Schedule,
    Step, Storage, Straight, build, unroll,
};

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
    constants: FxHashMap<Literal, usize>,
    callees: FxHashMap<Computation, Rc<Block>>,
}

impl Planner {
    pub fn block(&mut self, function: &Computation, boundary: &Boundary, setting: Setting) -> Block {
        let placements = Placements::new(function, boundary, setting);
        let fusion = fusion::fuse(&placements, boundary, setting);
        let bytes = function.values().map(|value| function.ty(value).bytes()).collect();
        let mut steps = Steps { planner: self, placements: &placements, setting, bytes, steps: Vec::new() };
        let mut members = BTreeMap::new();
        for group in &fusion.groups {
            let first = steps.steps.len();
            steps.group(group, &fusion.transient);
            for (step, _) in &steps.steps[first..] {
                if let Step::Kernel { counter, .. } = step {
                    members.insert(*counter, describe::members(&placements, &group.pieces));
                }
            }
        }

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
        let repeats = setting.repeats;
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
        };
        if let Some(contract) = contract.filter(|_| scratch_bytes < buffers::MAX_SCRATCH) {
            assert_eq!(audit(&block, &contract), Ok(()), "the buffers of {function:?}");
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

    fn kernel(&mut self, kernel: Kernel, info: KernelInfo, accesses: Accesses) {
        let counter = append(&mut self.planner.interface.kernels, info);
        self.steps.push((Step::Kernel { kernel: Box::new(kernel), counter }, accesses));
    }

    fn nest(&mut self, pieces: &[Piece], space: &Space, transient: &FxHashSet<Value>) {
        let mut pending = vec![build::nest(self.placements, pieces, space, transient)];
        while let Some(mut nest) = pending.pop() {
            let mut schedule = Schedule::new(&nest, self.setting);
            let mut overwritable = nest.overwritable();
            let info = describe::nest(self.placements.function, pieces, &nest, &self.bytes);
            // Work that is done twice cannot be in place, and an update that is not copies a whole tensor.
            let may_overlap = pieces.iter().all(|piece| piece.work != Work::Update);
            if let Some(unrolled) = unroll::best(&nest, &schedule, self.setting, may_overlap) {
                (nest, schedule) = (unrolled.nest, unrolled.schedule);
                overwritable.retain(|_| !unrolled.overlaps);
            }
            let partials = schedule.partials(&nest);
            self.redirect_to_partials(&mut nest, partials, &mut pending);
            let accesses =
                Accesses { reads: nest.loaded(), writes: nest.stored(), overwritable, updates: Vec::new() };
            self.kernel(Kernel::Nest { nest, schedule }, info, accesses);
        }
    }

    /// Makes a nest whose reductions come in several parts write to temporaries, for `later` nests to finish.
    fn redirect_to_partials(&mut self, nest: &mut Nest, parts: usize, later: &mut Vec<Nest>) {
        for reduction in (0..nest.reductions.len()).filter(|_| parts > 1) {
            let mut results = Vec::new();
            for output in &mut nest.reductions[reduction].outputs {
                let partials = self.temporary(self.bytes[output.storage.0].saturating_mul(parts));
                results.push(std::mem::replace(&mut output.storage, partials));
            }
            later.push(build::combine_partials(nest, &nest.reductions[reduction], parts, &results));
        }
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
            Op::Infeed { .. } | Op::Outfeed | Op::CustomCall(_) => {
                let (operands, results) = (function.types(&node.operands), function.types(&node.results));
                let call = append(
                    &mut interface.host_calls,
                    HostCall { op: node.op.clone(), operands, results, location: node.location.clone() },
                );
                let step = Step::Host { call, operands: reads.clone(), results: writes.clone() };
                self.steps.push((step, Accesses { reads, writes, ..Accesses::default() }));
            }
            Op::Sort { .. } | Op::TopK { .. } => {
                let schedule =
                    wootz_sort::schedule(&node.op, &function.types(&node.operands), self.setting.target);
                let (scratch, comparator) = (schedule.scratch_bytes(), node.op.computations().pop().cloned());
                self.routine(node, Routine::Sort { schedule, comparator }, scratch, 0);
            }
            op => match wootz_factor::schedule(op, &function.types(&node.operands)) {
                Some(schedule) => {
                    let (scratch, flops) = (schedule.scratch_bytes(), schedule.flops());
                    self.routine(node, Routine::Factor(schedule), scratch, flops);
                }
                None => self.matrix_product(piece),
            },
        }
    }

    fn routine(&mut self, node: &Node, routine: Routine, scratch_bytes: usize, flops: u64) {
        let (reads, mut writes) = (self.storages(&node.operands), self.storages(&node.results));
        writes.push(self.temporary(scratch_bytes));
        let kernel = Kernel::Routine { routine, operands: reads.clone(), results: writes.clone() };
        let info = describe::routine(self.placements.function, node, flops);
        self.kernel(kernel, info, Accesses { reads, writes, ..Accesses::default() });
    }

    fn matrix_product(&mut self, piece: Piece) {
        let (placements, node) = (self.placements, self.node(piece));
        let (product, output) = (&placements.products[&piece.node], placements.outputs[&piece.node][0].value);
        let element_bytes = placements.function.ty(output).element.bytes() as isize;
        let operands = product
            .operands
            .iter()
            .map(|operand| (placements.storage(operand.base), operand.offset * element_bytes));
        let writes = vec![placements.storage(output), self.temporary(product.schedule.scratch_bytes())];
        let arguments = operands.clone().chain(writes.iter().map(|&storage| (storage, 0))).collect();
        let accesses =
            Accesses { reads: operands.map(|operand| operand.0).collect(), writes, ..Accesses::default() };
        let info = describe::routine(placements.function, node, product.flops);
        self.kernel(Kernel::MatrixProduct { schedule: product.schedule.clone(), arguments }, info, accesses);
    }

    /// The boundary of a control-flow op's blocks, which take its operands from `first` on.
    fn boundary(&self, node: &Node, first: usize) -> Boundary {
        let passed = |operand| self.setting.passes_in_registers(self.placements.function, node, operand);
        Boundary {
            parameters: (first..node.operands.len()).map(passed).collect(),
            results: node
                .results
                .iter()
                .map(|&result| self.placements.of(result) == Placement::Registers)
                .collect(),
            aliases: Vec::new(),
            outlives_failure: false,
            is_loop_state: false,
        }
    }

    /// The buffers for blocks that take the last operands of `node`, and what a step that runs them accesses.
    fn frame<'b>(
        &mut self,
        node: &Node,
        boundary: &Boundary,
        blocks: impl IntoIterator<Item = &'b Block>,
    ) -> (Box<Frame>, Accesses) {
        let in_memory = |values: &[Value], flags: &[bool]| -> Vec<_> {
            self.storages(values)
                .into_iter()
                .zip(flags)
                .map(|(storage, &in_registers)| (!in_registers).then_some(storage))
                .collect()
        };
        let mut parameters = in_memory(
            &node.operands[node.operands.len() - boundary.parameters.len()..],
            &boundary.parameters,
        );
        let results = in_memory(&node.results, &boundary.results);
        let updates = boundary
            .aliases
            .iter()
            .filter_map(|&(parameter, result)| parameters[parameter].take().zip(results[result]))
            .collect();
        let reads = parameters.iter().flatten().copied().collect();
        boundary.aliases.iter().for_each(|&(parameter, result)| parameters[parameter] = results[result]);
        let scratch = self.temporary(blocks.into_iter().map(|block| block.scratch_bytes).max().unwrap_or(0));
        let writes = results.iter().flatten().copied().chain([scratch]).collect();
        (
            Box::new(Frame { parameters, results, scratch }),
            Accesses { reads, writes, updates, overwritable: Vec::new() },
        )
    }

    fn repeat(&mut self, node: &Node, condition: &Computation, body: &Computation) {
        let setting = self.setting.inside_loop(self.placements.function, node);
        let mut boundary = self.boundary(node, 0);
        let test = Boundary {
            parameters: boundary.parameters.clone(),
            results: vec![true],
            aliases: Vec::new(),
            ..boundary
        };
        boundary.aliases = (0..node.results.len())
            .filter(|&state| !boundary.results[state])
            .map(|state| (state, state))
            .collect();
        boundary.is_loop_state = true;
        let (condition, body) =
            (self.planner.block(condition, &test, setting), self.planner.block(body, &boundary, setting));
        let (frame, mut accesses) = self.frame(node, &boundary, [&condition, &body]);
        let stacked = node.results.iter().filter(|result| self.placements.stacked.contains(result));
        let stacked: FxHashSet<_> = stacked.map(|&result| self.placements.storage(result)).collect();
        accesses.updates.retain(|(_, state)| !stacked.contains(state));
        let initial = Box::new(build::fetch(self.placements, chosen(&node.operands, &boundary.parameters)));
        accesses.reads.extend(initial.loaded());
        let spare = |rotation: &Rotation| self.temporary(self.bytes[node.results[rotation[0]].index()]);
        let spares: Vec<_> = body.rotations.iter().map(spare).collect();
        accesses.writes.extend(&spares);
        let defines = chosen(&node.results, &boundary.results);
        let [condition, body] = [condition, body].map(Box::new);
        self.steps.push((Step::While { initial, condition, body, frame, spares, defines }, accesses));
    }

    fn branch(&mut self, node: &Node, branches: &[Computation]) {
        let mut boundary = self.boundary(node, 1);
        for result in (0..node.results.len()).filter(|&result| !boundary.results[result]) {
            let is_free = |&parameter: &usize| {
                !boundary.parameters[parameter] && boundary.aliases.iter().all(|alias| alias.0 != parameter)
            };
            let parameter =
                branches.iter().filter_map(|branch| updated_parameter(branch, result)).find(is_free);
            boundary.aliases.extend(parameter.map(|parameter| (parameter, result)));
        }
        let branches: Vec<_> =
            branches.iter().map(|branch| self.planner.block(branch, &boundary, self.setting)).collect();
        let (frame, mut accesses) = self.frame(node, &boundary, &branches);
        let passed = [node.operands[0]].into_iter().chain(chosen(&node.operands[1..], &boundary.parameters));
        let arguments = Box::new(build::fetch(self.placements, passed));
        accesses.reads.extend(arguments.loaded());
        let defines = chosen(&node.results, &boundary.results);
        self.steps.push((Step::Case { arguments, branches, frame, defines }, accesses));
    }

    fn call(&mut self, node: &Node, function: &Computation) {
        let boundary = Boundary::in_memory(function, Vec::new());
        let callee = self.planner.callees.get(function).cloned().unwrap_or_else(|| {
            let block = Rc::new(self.planner.block(function, &boundary, self.setting));
            self.planner.callees.insert(function.clone(), block.clone());
            block
        });
        let (frame, accesses) = self.frame(node, &boundary, [&*callee]);
        self.steps.push((Step::Call { callee, frame }, accesses));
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

/// The parameter that a result of `function` is, after any updates that could be in place.
fn updated_parameter(function: &Function, result: usize) -> Option<usize> {
    let mut value = function.results()[result];
    loop {
        let (node, index) = match function.definition(value) {
            Definition::Parameter(parameter) => return Some(parameter),
            Definition::Result { node, index } => (&function.nodes()[node], index),
        };
        value = node.operands[match &node.op {
            Op::DynamicUpdateSlice
            | Op::Scatter { .. }
            | Op::While { .. }
            | Op::Reshape { .. }
            | Op::Barrier => index,
            Op::Case { branches } => {
                1 + branches.iter().find_map(|branch| updated_parameter(branch, index))?
            }
            _ => return None,
        }];
    }
}
