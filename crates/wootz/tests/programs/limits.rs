//! Programs that are too large or too many to write out as files.

use wootz_interpret::{NoHost, evaluate};
use wootz_ir::ElementType::{I8, I32, U8};
use wootz_ir::analysis::trip_count;
use wootz_ir::{Builder, Computation, Direction, Literal, Op, TensorType};
use wootz_optimize::{Options, optimize};

fn run(function: &Computation, argument: i32) -> Literal {
    evaluate(function, &[Literal::scalar(argument)], &mut NoHost).unwrap().remove(0)
}

/// `steps` times `x * x + 1`.
fn chain(steps: usize) -> Computation {
    Builder::scalar_function("chain", &[I32], |_, p| vec![(0..steps).fold(p[0], |x, _| x * x + 1)]).unwrap()
}

fn calling(callee: &Computation, times: usize) -> Computation {
    let call = Op::Call(callee.clone());
    Builder::scalar_function("caller", &[I32], |_, p| {
        vec![(0..times).fold(p[0], |x, _| x.apply(call.clone()))]
    })
    .unwrap()
}

#[test]
fn only_a_large_function_called_often_stays_a_call() {
    for (steps, times, calls) in [(200, 50, 50), (200, 2, 0), (10, 500, 0)] {
        let function = calling(&chain(steps), times);
        let optimised = optimize(&function, &Options::default()).unwrap();
        assert_eq!(optimised.nodes().iter().filter(|node| matches!(node.op, Op::Call(_))).count(), calls);
        let expected = (0..steps * times).fold(3i32, |x, _| x.wrapping_mul(x).wrapping_add(1));
        assert_eq!(run(&optimised, 3), Literal::scalar(expected));
    }
}

#[test]
fn calls_that_double_stay_small_or_are_refused() {
    let doubling = (0..40).fold(chain(1), |callee, _| calling(&callee, 2));
    assert!(optimize(&doubling, &Options::default()).unwrap().nodes().len() < 10_000);

    // No call may remain in a function of scalars.
    let mapped =
        Builder::function("main", &[TensorType::new(I32, &[4])], |_, p| vec![p[0].apply(Op::Map(doubling))]);
    let error = optimize(&mapped.unwrap(), &Options::default()).unwrap_err();
    assert_eq!(error.message, "@main has more than 2097152 ops once its calls are inlined");
}

#[test]
fn rewrites_do_not_recurse_along_a_chain() {
    let function = Builder::function("main", &[], |builder, _| {
        let iota = builder.iota(I32, &[300], 0);
        vec![(0..5_000).fold(iota, |x, _| x * 3 + iota).convert(I8).slice_axis(0, 1..2).reshape(&[])]
    });
    let optimised = optimize(&function.unwrap(), &Options::default()).unwrap();
    let expected = (0..5_000).fold(1i8, |x, _| x.wrapping_mul(3).wrapping_add(1));
    assert_eq!(evaluate(&optimised, &[], &mut NoHost).unwrap(), [Literal::scalar(expected)]);
}

#[test]
fn trip_counts_are_right_up_to_the_ends_of_a_type() {
    let mut counted = 0;
    for (element, ends) in [(I8, [-128, -7, 0, 10, 126, 127]), (U8, [0, 1, 7, 10, 254, 255])] {
        let (min, max) = element.integer_range().unwrap();
        let wrap = |x: i128| (x - min).rem_euclid(max - min + 1) + min;
        let loops = ends.iter().flat_map(|&first| ends.map(|limit| (first, limit)));
        for ((first, limit), step) in loops.flat_map(|ends| [-3, -1, 1, 2, 100].map(|step| (ends, step))) {
            for (direction, holds) in [
                (Direction::Lt, i128::lt as fn(&i128, &i128) -> bool),
                (Direction::Le, i128::le),
                (Direction::Gt, i128::gt),
                (Direction::Ge, i128::ge),
                (Direction::Ne, i128::ne),
                (Direction::Eq, i128::eq),
            ] {
                let condition = Builder::scalar_function("more", &[element], |_, p| {
                    vec![p[0].compare(direction, limit as i64)]
                });
                let body = Builder::scalar_function("step", &[element], |_, p| vec![p[0] - -step]);
                let op = Op::While { condition: condition.unwrap(), body: body.unwrap() };
                let function = Builder::function("main", &[], |b, _| {
                    vec![b.constant(Literal::from_integer(element, first)).apply(op)]
                });
                let function = function.unwrap();
                if let Some(trips) = trip_count(&function, &function.nodes()[1]) {
                    let counters = std::iter::successors(Some(first), |i| Some(wrap(i + i128::from(step))));
                    let expected = counters.take(1000).take_while(|i| holds(i, &limit)).count();
                    assert_eq!(
                        trips, expected as u64,
                        "{element} from {first} by {step} while {direction:?} {limit}"
                    );
                    counted += 1;
                }
            }
        }
    }
    assert!(counted > 400, "only {counted} loops were counted");
}
