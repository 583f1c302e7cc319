//! Programs whose frames would overflow a small thread's stack.

use std::hint::black_box;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use wootz_abi::STACK_BYTES;
use wootz_engine::{Connections, Invocation};
use wootz_interpret::{NoHost, evaluate};
use wootz_ir::ElementType::I64;
use wootz_ir::{Builder, Computation, CustomCall, Literal, Op, Tensor, TensorType};
use wootz_runtime::{Guard, ThreadPool};

use crate::native;

const THREAD_BYTES: usize = 128 << 10;

fn stack_pointer() -> usize {
    let local = 0u8;
    black_box(&raw const local).addr()
}

/// Calls the host, which notes where its stack is.
fn visit_host(builder: &Builder) {
    let call = CustomCall {
        target: "visit".into(),
        results: Vec::new(),
        has_effects: true,
        aliases: Vec::new(),
        attributes: Default::default(),
        logical_dims: Vec::new(),
    };
    builder.push(Op::CustomCall(Arc::new(call)), &[]).unwrap();
}

/// Runs a function of one tensor on a small thread, with a worker and then under guard, and gives its bytes of scratch.
fn check(dims: &[usize], body: impl for<'b> Fn(Tensor<'b>) -> Tensor<'b>) -> usize {
    let elements = Vec::from_iter((0..dims.iter().product()).map(|at: usize| at as i64 * 7919 % 1009));
    let input = Literal::from_slice(dims, &elements).unwrap();
    let types = [input.ty().clone()];
    let pure = Builder::function("main", &types, |_, x| vec![body(x[0])]).unwrap();
    let expected = evaluate(&pure, std::slice::from_ref(&input), &mut NoHost).unwrap();
    let function = Builder::function("main", &types, |builder, x| {
        visit_host(builder);
        vec![body(x[0])]
    });

    let (pool, visited) = (ThreadPool::new(2), AtomicUsize::new(0));
    let code = native::compile(&function.unwrap(), &native::options()).unwrap();
    for guard in [None, Some(Guard::After)] {
        let run = || {
            let mut visit = |_: &mut Invocation| {
                visited.store(stack_pointer(), Ordering::Relaxed);
                Ok(())
            };
            let connections =
                Connections { pool: Some(&pool), guard, handler: Some(&mut visit), ..Default::default() };
            (stack_pointer(), code.run_literals(std::slice::from_ref(&input), connections).unwrap())
        };
        let small = thread::Builder::new().stack_size(THREAD_BYTES);
        let (top, results) = thread::scope(|scope| small.spawn_scoped(scope, run).unwrap().join().unwrap());
        assert!(results[0] == expected[0]);
        let depth = top.wrapping_sub(visited.load(Ordering::Relaxed));
        assert!(depth < 2 * STACK_BYTES, "the host was called {depth} bytes from the top of its stack");
    }
    code.native()
        .unwrap()
        .manifest()
        .allocations
        .iter()
        .filter(|each| each.role.is_temporary())
        .map(|each| each.bytes)
        .sum()
}

/// `count` values that are all live at once: each is made from the last, and they are used last first.
fn tape(x: Tensor, count: usize) -> Tensor {
    let values = Vec::from_iter(std::iter::successors(Some(x), |&x| Some(x * x + 3)).take(count));
    values.into_iter().rev().reduce(|total, value| total * 5 + value).unwrap()
}

#[test]
fn an_ordinary_program_keeps_no_stack_in_scratch() {
    assert_eq!(check(&[16], |x| tape(x, 20)), 0);
}

#[test]
fn a_long_tape_of_small_tensors() {
    assert!(check(&[16], |x| tape(x, 1200)) > THREAD_BYTES);
}

#[test]
fn a_loop_that_carries_many_tensors() {
    const CARRIED: usize = 400;
    let scratch = check(&[16], |x| {
        let counter = x.sum(&[0]) & 1;
        let state = Vec::from_iter([counter].into_iter().chain((0..CARRIED as i64).map(|shift| x + shift)));
        let types = Vec::from_iter(state.iter().map(|part| part.ty()));
        let condition = Builder::function("condition", &types, |_, x| vec![x[0].lt(30)]).unwrap();
        let body = Builder::function("body", &types, |_, x| {
            [x[0] + 1].into_iter().chain((1..=CARRIED).map(|at| x[at] ^ x[at % CARRIED + 1])).collect()
        });
        let last = x.builder().apply_many(Op::While { condition, body: body.unwrap() }, &state).unwrap();
        last[1..].iter().copied().reduce(|total, part| total * 3 + part).unwrap()
    });
    assert!(scratch > THREAD_BYTES);
}

/// A combiner is never cut into kernels, so the frame of its task has no bound.
#[test]
fn a_task_with_a_large_frame() {
    let combiner: Computation =
        Builder::function("combine", &vec![TensorType::scalar(I64); 2], |_, x| vec![tape(x[0] + x[1], 5000)])
            .unwrap();
    let scratch = check(&[10, 32], |x| {
        let zero = x.builder().constant(Literal::from_integer(I64, 0));
        x.builder().apply(Op::Reduce { axes: [0][..].into(), combiner: combiner.clone() }, &[x, zero])
    });
    assert!(scratch > wootz_abi::MOST_WORKERS * STACK_BYTES, "each worker has a stack");
}
