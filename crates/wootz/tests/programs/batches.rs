//! What must still hold of a loop once its trips run side by side.

use std::time::Duration;

use wootz_engine::{Connections, Executable};
use wootz_ir::ElementType::I32;
use wootz_ir::{Builder, ErrorKind, Literal, Op, Tensor, TensorType, repeat};
use wootz_runtime::{Cancel, ThreadPool};

use crate::native;

const ROWS: usize = 5003;

/// Compiles `each` for every element of a vector in turn, and makes sure that the loop has become a batch.
fn mapped(each: impl for<'b> FnOnce(Tensor<'b>) -> Tensor<'b>) -> Executable {
    let function = Builder::try_function("main", &[TensorType::new(I32, &[ROWS])], |builder, x| {
        repeat(builder.range(I32, ROWS), &[x[0].full_like(0.0)], x, |trip, out, x| {
            Ok(vec![out[0].write(0, trip, each(x[0].read(0, trip)))])
        })
    });
    let executable = native::compile(&function.unwrap(), &native::options()).unwrap();
    assert!(native::kernel_names(&executable).contains(&format!("batch of {ROWS} rows")));
    executable
}

fn numbers(each: impl Fn(usize) -> i32) -> [Literal; 1] {
    [Literal::from_slice(&[ROWS], &Vec::from_iter((0..ROWS).map(each))).unwrap()]
}

/// The steps that take a number to 1. It never ends for 0.
fn collatz(x: Tensor) -> Tensor {
    let (builder, types) = (x.builder(), [x.ty(), x.ty()]);
    let condition = Builder::function("condition", &types, |_, p| vec![p[0].ne(1)]).unwrap();
    let body = Builder::function("body", &types, |_, p| {
        vec![(p[0] & 1).eq(0).select(p[0] / 2, p[0] * 3 + 1), p[1] + 1]
    });
    builder.apply_many(Op::While { condition, body: body.unwrap() }, &[x, builder.zero(I32)]).unwrap()[1]
}

fn collatz_steps(x: i32) -> i32 {
    let next = |&x: &i32| (x != 1).then(|| if x % 2 == 0 { x / 2 } else { 3 * x + 1 });
    std::iter::successors(Some(x), next).count() as i32 - 1
}

#[test]
fn a_loop_in_a_branch_that_a_lane_does_not_take_does_not_hold_it_up() {
    let executable = mapped(|x| {
        let skip = Builder::function("skip", &[x.ty()], |_, p| vec![p[0] - 1]).unwrap();
        let count = Builder::function("count", &[x.ty()], |_, p| vec![collatz(p[0])]).unwrap();
        x.builder().apply(Op::Case { branches: vec![skip, count] }, &[x, x])
    });
    let input = |row| if row % 7 == 3 { 0 } else { row as i32 + 1 };
    let expected = numbers(|row| if input(row) == 0 { -1 } else { collatz_steps(input(row)) });
    assert!(native::run(&executable, &numbers(input)).unwrap() == expected);
}

#[test]
fn the_first_trip_to_fail_a_check_is_the_one_that_counts() {
    let executable = mapped(|x| {
        for (wrong, message) in [(-1, "minus one"), (-2, "minus two")] {
            x.builder().apply_many(Op::Check { message: message.into() }, &[x.ne(wrong)]).unwrap();
        }
        collatz(x)
    });
    for pool in [1, 2, 5].map(ThreadPool::new) {
        let run = |input: &[Literal]| {
            executable.run_literals(input, Connections { pool: Some(&pool), ..Default::default() })
        };
        let failure = run(&numbers(|row| {
            if row == 2000 {
                -2
            } else if row > 2400 {
                -1
            } else {
                27
            }
        }))
        .unwrap_err();
        assert!(failure.kind == ErrorKind::CheckFailed && failure.message.contains("minus two"), "{failure}");
        assert!(run(&numbers(|_| 27)).unwrap() == numbers(|_| collatz_steps(27)));
    }
}

#[test]
fn a_band_that_never_ends_can_be_cancelled() {
    let (executable, cancel) = (mapped(collatz), Cancel::default());
    std::thread::scope(|scope| {
        scope.spawn(|| {
            std::thread::sleep(Duration::from_millis(50));
            cancel.set();
        });
        let input = numbers(|row| i32::from(row != 4000));
        let failure = executable
            .run_literals(&input, Connections { cancel: Some(&cancel), ..native::threads() })
            .unwrap_err();
        assert_eq!(failure.kind, ErrorKind::Cancelled);
    });
}
