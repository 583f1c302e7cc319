//! Runs a program whose frames are too large for its caller's stack on a stack in scratch.
//!
//! The program is not changed. Another entry switches stacks around it, and lends it options whose functions
//! switch back, so that the host's code always runs on the stack of its own thread.

use std::mem::offset_of;

use wootz_abi::{ALIGNMENT, Allocation, MOST_WORKERS, Role, RunOptions, STACK_BYTES};
use wootz_vir::{Builder, Effort, FunctionId, Job, Machine, Module, ModuleBuilder, Scalar, StackUse, Ty, V};

use crate::memory::{pointer_at, store_pointers};

/// The name by which the new entry refers to the program's.
pub const PROGRAM: &str = "program";

/// More than the frames of this file's functions take together.
const SWITCH_BYTES: usize = 2 << 10;
/// A signal's handler runs on whichever stack is in use.
const SIGNAL_BYTES: usize = 64 << 10;

const POINTER: Ty = Ty { scalar: Scalar::Ptr, lanes: 1 };
const INDEX: Ty = Ty { scalar: Scalar::I64, lanes: 1 };

/// The program's options, and after them what their functions need. It is their `pool` and their `host`.
#[repr(C)]
struct Context {
    options: RunOptions,
    host_options: *const RunOptions,
    thread_stack: *mut u8,
    worker_stacks: *mut u8,
}

/// The entry that keeps a program within [`STACK_BYTES`], unless it is within them as it is. Scratch grows by the
/// entry's stack, and those of the workers are one more allocation.
pub fn entry_in_scratch(
    machine: Machine,
    needs: StackUse,
    allocations: &mut Vec<Allocation>,
) -> Option<(Module, FunctionId)> {
    if needs.entry <= STACK_BYTES {
        return None;
    }
    let stack_bytes = |frames: usize| (frames + SWITCH_BYTES + SIGNAL_BYTES).next_multiple_of(ALIGNMENT);
    let worker_bytes = if needs.task + SWITCH_BYTES > STACK_BYTES { stack_bytes(needs.task) } else { 0 };
    let scratch = allocations.iter().position(|each| each.role == Role::Scratch).expect("there is scratch");
    let top = allocations[scratch].bytes.next_multiple_of(ALIGNMENT) + stack_bytes(needs.entry);
    allocations[scratch].bytes = top;
    let worker_stacks = (worker_bytes > 0).then(|| {
        allocations
            .push(Allocation { role: Role::Workspaces { worker_bytes }, bytes: MOST_WORKERS * worker_bytes });
        allocations.len() - 1
    });

    let module = ModuleBuilder::new(machine);
    let enter = module.define("enter", Effort::Quick, &[POINTER; 3], |b, parameters| {
        let &[thread_stack, context, table] = parameters else { unreachable!("there are three parameters") };
        context.at(offset_of!(Context, thread_stack)).store(thread_stack);
        b.call_indirect(
            b.data_address(module.data(PROGRAM.as_bytes())),
            &[context, table],
            &[Scalar::I32.into()],
        )
    });
    let stand_ins = [
        (
            offset_of!(RunOptions, parallel_for),
            offset_of!(RunOptions, pool),
            parallel_for(&module, worker_bytes),
        ),
        (offset_of!(RunOptions, host_call), offset_of!(RunOptions, host), host_call(&module)),
    ];
    let entry = module.define("switch_stacks", Effort::Quick, &[POINTER; 2], |b, parameters| {
        let (options, table, context) = (parameters[0], parameters[1], b.stack_slot(size_of::<Context>()));
        (0..size_of::<RunOptions>())
            .step_by(8)
            .for_each(|offset| context.at(offset).store(field(options, offset)));
        for (function, its_argument, stand_in) in stand_ins {
            let null = b.bits(Scalar::Ptr, 0);
            context
                .at(function)
                .store(field(options, function).eq(null).select(null, b.function_address(stand_in)));
            context.at(its_argument).store(context);
        }
        let top = pointer_at(table, scratch).at(top);
        context.at(offset_of!(Context, host_options)).store(options);
        if let Some(entry) = worker_stacks {
            context.at(offset_of!(Context, worker_stacks)).store(pointer_at(table, entry));
        }
        b.call_on_stack(top, enter, &[context, table])
    });
    Some((module.finish(), entry))
}

fn field(base: V<'_>, offset: usize) -> V<'_> {
    base.at(offset).load(Scalar::Ptr)
}

/// A function of the context and `parameters` that runs `body`, on those, back on the thread's own stack.
fn on_thread_stack(
    module: &ModuleBuilder,
    name: &str,
    parameters: &[Ty],
    body: impl for<'b> FnOnce(&'b Builder<'b>, V<'b>, &[V<'b>]) -> Vec<V<'b>>,
) -> FunctionId {
    let there = module
        .define(name, Effort::Quick, &[&[POINTER; 2], parameters].concat(), |b, x| body(b, x[1], &x[2..]));
    module.define("switch_back", Effort::Quick, &[&[POINTER], parameters].concat(), |b, x| {
        b.call_on_stack(field(x[0], offset_of!(Context, thread_stack)), there, x)
    })
}

fn host_call(module: &ModuleBuilder) -> FunctionId {
    on_thread_stack(module, "host_call", &[INDEX, POINTER], |b, context, x| {
        let options = field(context, offset_of!(Context, host_options));
        let [function, host] =
            [offset_of!(RunOptions, host_call), offset_of!(RunOptions, host)].map(|at| field(options, at));
        b.call_indirect(function, &[host, x[0], x[1]], &[Scalar::I32.into()])
    })
}

/// Unless `worker_bytes` is 0, each worker runs the task on a stack of that size.
fn parallel_for(module: &ModuleBuilder, worker_bytes: usize) -> FunctionId {
    on_thread_stack(module, "parallel_for", &[POINTER, POINTER, INDEX], |b, context, x| {
        let (mut task, mut arguments) = (x[0], x[1]);
        if worker_bytes > 0 {
            let job = b.stack_slot(3 * 8);
            store_pointers(job, [task, arguments, field(context, offset_of!(Context, worker_stacks))]);
            (task, arguments) = (b.function_address(on_worker_stack(module, worker_bytes)), job);
        }
        let options = field(context, offset_of!(Context, host_options));
        let [function, pool] =
            [offset_of!(RunOptions, parallel_for), offset_of!(RunOptions, pool)].map(|at| field(options, at));
        b.call_indirect(function, &[pool, task, arguments, x[2]], &[])
    })
}

/// A task whose arguments are another task, that one's arguments, and the start of the workers' stacks.
fn on_worker_stack(module: &ModuleBuilder, worker_bytes: usize) -> FunctionId {
    let there = module.define("task", Effort::Quick, &[POINTER, POINTER, INDEX, INDEX], |b, x| {
        b.call_indirect(pointer_at(x[1], 0), &[pointer_at(x[1], 1), x[2], x[3]], &[])
    });
    module.define("switch_worker", Effort::Quick, &Job::PARAMETERS, |b, x| {
        b.call_on_stack(pointer_at(x[0], 2).offset((x[2] + 1) * worker_bytes as i64), there, x)
    })
}
