//! A block's steps in order: control flow, straight-line code and the launches of kernels.

mod batch;

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rustc_hash::FxHashMap;
use wootz_abi::{Role, Status};
use wootz_ir::Computation;
use wootz_maths::Linkage;
use wootz_plan::{
    Block, Frame, Kernel, KernelCode, Plan, ScheduledNest, Step, Storage, Straight, Workspaces,
};
use wootz_vir::{Builder, Effort, FunctionId, Job, ModuleBuilder, Scalar, Ty, V};

use crate::frame::{Address, Bindings, Root};
use crate::launch::Host;
use crate::memory::{POINTER_BYTES, from_memory, pointer_at};
use crate::registers::{Layout, Packed, Registers, layouts, pack, vectors};
use crate::straight::{self, Surroundings};
use crate::{abreast, arithmetic, bands, nest};

/// Code that runs fewer times than this is compiled as quickly as can be.
const HOT_REPEATS: u64 = 8;
/// How many maths functions a hot function writes out; it calls the rest.
const INLINED_MATHS: usize = 16;

const POINTER: Ty = Ty { scalar: Scalar::Ptr, lanes: 1 };

/// What the functions of a module share.
struct Shared {
    profile: bool,
    /// Their entry in the buffer table.
    workspaces: Option<usize>,
    callees: RefCell<FxHashMap<*const Block, FunctionId>>,
}

pub fn entry(module: &ModuleBuilder, plan: &Plan, profile: bool) -> FunctionId {
    let workspaces =
        plan.interface.allocations.iter().position(|each| matches!(each.role, Role::Workspaces { .. }));
    let shared = Shared { profile, workspaces, callees: RefCell::default() };
    module.define("entry", Effort::Quick, &[POINTER; 2], |_, parameters| {
        let emitter =
            Emitter::new(&shared, [parameters[0], parameters[1], parameters[1]], Effort::Quick, &[]);
        emitter.block(&plan.entry, &Bindings::of_entry(&plan.interface), Vec::new());
        vec![emitter.host.status(Status::Success)]
    })
}

fn effort(repeats: u64) -> Effort {
    if repeats < HOT_REPEATS { Effort::Quick } else { Effort::Full }
}

struct LoopParts<'p> {
    condition: &'p Block,
    body: &'p Block,
    bindings: Bindings,
    /// Where the rotating pointers start, and the size of each rotation's buffers.
    homes: Vec<Address>,
    sizes: Vec<usize>,
}

impl LoopParts<'_> {
    fn by_rotation<'a, T>(&'a self, mut pointers: &'a [T]) -> impl Iterator<Item = &'a [T]> {
        self.body.rotations.iter().filter_map(move |rotation| pointers.split_off(..=rotation.len()))
    }
}

/// Each takes the buffer of the one before it, and the spare, which is first, takes the last one's.
fn rotated<'b>(pointers: &[V<'b>]) -> Vec<V<'b>> {
    let mut next = pointers.to_vec();
    next.rotate_right(1);
    next
}

/// Emits one function, which returns a status and perhaps more.
struct Emitter<'p, 'b> {
    shared: &'p Shared,
    builder: &'b Builder<'b>,
    host: Host<'b>,
    table: V<'b>,
    /// The buffers that the nearest callee was passed.
    arguments: V<'b>,
    rotating: RefCell<Vec<V<'b>>>,
    effort: Effort,
    /// Stand-ins for the results after the status, to return with a failure.
    other_results: Vec<V<'b>>,
    inline_budget: Cell<usize>,
}

impl<'p, 'b> Emitter<'p, 'b> {
    fn new(
        shared: &'p Shared,
        [options, table, arguments]: [V<'b>; 3],
        effort: Effort,
        other_results: &[V<'b>],
    ) -> Self {
        let inline_budget = Cell::new(if effort == Effort::Full { INLINED_MATHS } else { 0 });
        let (builder, host, other_results) = (options.builder(), Host::new(options), other_results.to_vec());
        Self {
            shared,
            builder,
            host,
            table,
            arguments,
            rotating: RefCell::default(),
            effort,
            other_results,
            inline_budget,
        }
    }

    fn fail_if(&self, condition: V<'b>, status: V<'b>) {
        self.builder.return_if(condition, &[&[status], &self.other_results[..]].concat());
    }

    fn poll(&self) {
        self.fail_if(self.host.is_cancelled(), self.host.status(Status::Cancelled));
    }

    fn pointer(&self, address: Address) -> V<'b> {
        let root = match address.root {
            Root::Table(entry) => pointer_at(self.table, entry),
            Root::Argument(entry) => pointer_at(self.arguments, entry),
            Root::Rotating(index) => self.rotating.borrow()[index],
        };
        root.offset(address.offset as i64)
    }

    fn workspaces(&self, workspaces: Workspaces, address: &dyn Fn(Storage) -> V<'b>) -> V<'b> {
        let of_the_run =
            || pointer_at(self.table, self.shared.workspaces.expect("the plan has room for them"));
        workspaces.storage.map_or_else(of_the_run, address)
    }

    /// Takes and returns what travels in registers.
    fn block(&self, block: &Block, bindings: &Bindings, parameters: Vec<Packed<'b>>) -> Vec<Packed<'b>> {
        let mut registers = Registers::new(&block.function);
        registers.define(&block.register_parameters, parameters);
        let address = |storage: Storage| self.pointer(bindings.resolve(block, storage));
        for step in &block.steps {
            let straight = |code: &Straight| {
                let around = Surroundings {
                    builder: self.builder,
                    registers: &registers,
                    address: &address,
                    inline_budget: &self.inline_budget,
                };
                straight::emit(code, around)
            };
            let (defines, tensors) = match step {
                Step::Straight { code, defines } => (defines, straight(code)),
                Step::While { initial, condition, body, frame, spares, defines } => {
                    let sizes = spares.iter().map(|&spare| block.bytes[spare]).collect();
                    let spares = Vec::from_iter(spares.iter().map(|&spare| bindings.resolve(block, spare)));
                    let first = self.rotating.borrow().len();
                    let (bindings, homes) =
                        bindings.of_nested(block, frame).rotating(&body.rotations, &spares, first);
                    (
                        defines,
                        self.repeat(
                            &LoopParts { condition, body, bindings, homes, sizes },
                            &straight(initial),
                        ),
                    )
                }
                Step::Case { arguments, branches, frame, defines } => {
                    let arguments = straight(arguments);
                    (
                        defines,
                        self.choose(
                            arguments[0].vectors[0],
                            0,
                            branches,
                            &bindings.of_nested(block, frame),
                            &arguments[1..],
                        ),
                    )
                }
                Step::Kernel(kernel) => {
                    self.kernel(block, kernel, &address);
                    continue;
                }
                Step::Copy { to, from, bytes } => {
                    self.host.copy(address(*to), address(*from), *bytes);
                    continue;
                }
                Step::Call { callee, frame } => {
                    self.call(callee, frame, bindings, &address);
                    continue;
                }
                Step::Batch { body, frame, sharing } => {
                    self.batch(body, frame, sharing, bindings, &address);
                    continue;
                }
                Step::Host { call, operands, results } => {
                    let buffers = Vec::from_iter(operands.iter().chain(results).copied().map(address));
                    let failed = self.host.call(*call, &buffers);
                    self.fail_if(failed, self.host.status(Status::HostCallFailed));
                    continue;
                }
                Step::Poll => {
                    self.poll();
                    continue;
                }
                Step::Check { predicate, check } => {
                    self.fail_if(
                        !straight(predicate)[0].vectors[0],
                        self.host.status(Status::CheckFailed(*check as u32)),
                    );
                    continue;
                }
            };
            registers.define(defines, tensors);
        }
        block.register_results.iter().map(|&result| registers.get(result).clone()).collect()
    }

    fn repeat(&self, parts: &LoopParts, initial: &[Packed<'b>]) -> Vec<Packed<'b>> {
        let (state, layouts) = (vectors(initial), layouts(initial));
        if self.effort == Effort::Full || effort(parts.body.repeats) == Effort::Quick {
            return pack(&layouts, &self.emit_loop(parts, &layouts, &state));
        }
        // A hot loop is a function of its own, so that the code around it can be compiled quickly.
        let arguments =
            [&[self.host.options, self.table, self.arguments], &state[..], &self.rotating.borrow()].concat();
        let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
        let function = self.builder.module().define("loop", Effort::Full, &types, |_, parameters| {
            let (state, rotating) = parameters[3..].split_at(state.len());
            let mut emitter =
                Emitter::new(self.shared, [parameters[0], parameters[1], parameters[2]], Effort::Full, state);
            emitter.host.is_in_task = self.host.is_in_task;
            emitter.rotating.replace(rotating.to_vec());
            let last = emitter.emit_loop(parts, &layouts, state);
            [&[emitter.host.status(Status::Success)], &last[..]].concat()
        });
        let results = self.builder.call(function, &arguments);
        self.fail_if(results[0].ne(0), results[0]);
        pack(&layouts, &results[1..])
    }

    fn emit_loop(&self, parts: &LoopParts, layouts: &[Layout], initial: &[V<'b>]) -> Vec<V<'b>> {
        let LoopParts { condition, body, bindings, .. } = parts;
        let homes = Vec::from_iter(parts.homes.iter().map(|&home| self.pointer(home)));
        let outer = self.rotating.borrow().clone();
        let mut last = self.builder.repeat(&[initial, &homes].concat(), |all| {
            let (state, pointers) = all.split_at(initial.len());
            self.rotating.replace([&outer, pointers].concat());
            let goes_on = self.block(condition, bindings, pack(layouts, state))[0].vectors[0];
            self.builder.break_if(!goes_on, all);
            self.poll();
            let next = vectors(&self.block(body, bindings, pack(layouts, state)));
            next.into_iter().chain(parts.by_rotation(pointers).flat_map(rotated)).collect()
        });
        self.rotating.replace(outer);

        // The values must end in the buffers that they began in, so the rotation goes on with copies.
        let pointers = last.split_off(initial.len());
        let rotations = parts.by_rotation(&pointers).zip(parts.by_rotation(&homes));
        for ((pointers, homes), &bytes) in rotations.zip(&parts.sizes) {
            self.builder.repeat(pointers, |pointers| {
                self.builder.break_if(pointers[0].eq(homes[0]), &[]);
                pointers.windows(2).for_each(|pair| self.host.copy(pair[0], pair[1], bytes));
                rotated(pointers)
            });
        }
        last
    }

    /// Runs one of `branches`, whose first is number `first`. Any index past them picks the last.
    fn choose(
        &self,
        index: V<'b>,
        first: usize,
        branches: &[Block],
        bindings: &Bindings,
        arguments: &[Packed<'b>],
    ) -> Vec<Packed<'b>> {
        if let [branch] = branches {
            return self.block(branch, bindings, arguments.to_vec());
        }
        let (low, high) = branches.split_at(branches.len() / 2);
        let mut result_layouts = Vec::new();
        let take_low = || {
            let results = self.choose(index, first, low, bindings, arguments);
            result_layouts = layouts(&results);
            vectors(&results)
        };
        let take_high = || vectors(&self.choose(index, first + low.len(), high, bindings, arguments));
        let results = self.builder.branch(index.lt_unsigned((first + low.len()) as i64), take_low, take_high);
        pack(&result_layouts, &results)
    }

    fn call(
        &self,
        callee: &Rc<Block>,
        frame: &Frame,
        bindings: &Bindings,
        address: &dyn Fn(Storage) -> V<'b>,
    ) {
        let known = self.shared.callees.borrow().get(&Rc::as_ptr(callee)).copied();
        let function = known.unwrap_or_else(|| {
            let effort = effort(callee.repeats);
            self.builder.module().define("function", effort, &[POINTER; 3], |_, parameters| {
                let mut emitter =
                    Emitter::new(self.shared, [parameters[0], parameters[1], parameters[2]], effort, &[]);
                emitter.host.is_in_task = self.host.is_in_task;
                emitter.block(callee, &bindings.of_callee(frame), Vec::new());
                vec![emitter.host.status(Status::Success)]
            })
        });
        self.shared.callees.borrow_mut().insert(Rc::as_ptr(callee), function);
        let buffers = frame.parameters.iter().chain(&frame.results).flatten().chain([&frame.scratch]);
        let arguments = self.host.array(&buffers.copied().map(address).collect::<Vec<_>>());
        let status = self.builder.call(function, &[self.host.options, self.table, arguments])[0];
        self.fail_if(status.ne(0), status);
    }

    fn kernel(&self, block: &Block, kernel: &Kernel, address: &dyn Fn(Storage) -> V<'b>) {
        let module = self.builder.module();
        // Entries that point to later ones: the arguments of a window's nest stand for its buffer.
        let mut inner_arrays = Vec::new();
        let (jobs, pointers, is_parallel): (_, Vec<_>, _) = match &kernel.code {
            KernelCode::Nest(scheduled @ ScheduledNest { nest, schedule, .. }) => {
                let job = Job { task: nest::task(module, scheduled, block, &[]), chunks: schedule.chunks() };
                (vec![job], nest.storages().into_iter().map(address).collect(), schedule.is_parallel)
            }
            KernelCode::Banded(banded) => {
                let storages = [banded.stored(), banded.loaded()].concat();
                let job = bands::job(module, banded, &storages, block);
                let workspaces = banded.workspaces.map(|workspaces| self.workspaces(workspaces, address));
                (
                    vec![job],
                    storages.into_iter().map(address).chain(workspaces).collect(),
                    banded.is_parallel(),
                )
            }
            KernelCode::Abreast(kernel) => {
                let storages = kernel.members.iter().flat_map(|member| member.nest.storages());
                (vec![abreast::job(module, kernel, block)], storages.map(address).collect(), true)
            }
            KernelCode::Routine { routine, operands, results, windows, workspaces, .. } => {
                let operands =
                    operands.iter().map(|start| address(start.storage).offset(start.offset as i64));
                let results =
                    results.iter().copied().map(address).chain([self.workspaces(*workspaces, address)]);
                let mut pointers = Vec::from_iter(operands.chain(results));
                let functions = [0, 1, 2].map(|at| {
                    let window = windows[at].as_ref()?;
                    inner_arrays.push((at, pointers.len()));
                    pointers.extend(window.arguments().into_iter().map(address));
                    Some(nest::for_window(module, window, block))
                });
                (routine.emit(module, compare, functions), pointers, true)
            }
        };
        let launch = || {
            let position = (jobs.len() > 1).then(|| self.builder.index(0));
            let arguments = self.host.array(&[&pointers[..], position.as_slice()].concat());
            let entry = |at: usize| arguments.offset((POINTER_BYTES * at) as i64);
            inner_arrays.iter().for_each(|&(at, first)| entry(at).store(entry(first)));
            for (position, job) in (0..).zip(jobs) {
                if position > 0 {
                    entry(pointers.len()).store(self.builder.index(position));
                }
                self.host.run(job, arguments, is_parallel);
            }
        };
        self.measured(kernel.counter, launch);
    }

    /// Counters are not atomic, so only what launches a task counts it.
    fn measured(&self, counter: usize, work: impl FnOnce()) {
        if self.shared.profile && !self.host.is_in_task { self.host.measure(counter, work) } else { work() }
    }
}

fn compare<'b>(comparator: &Computation, loaded: &[V<'b>]) -> V<'b> {
    let elements = loaded
        .iter()
        .zip(comparator.parameters())
        .map(|(&loaded, &parameter)| from_memory(loaded, comparator.ty(parameter).element));
    arithmetic::call(comparator, &elements.collect::<Vec<_>>(), Linkage::Shared)[0]
}
