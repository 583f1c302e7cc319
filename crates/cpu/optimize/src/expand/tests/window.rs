use wootz_interpret::{NoHost, evaluate};
use wootz_ir::ElementType::{F32, I32};
use wootz_ir::{BinaryOp, Builder, Computation, Direction, Literal, Op, TensorType, WindowAxis};

use super::{binary, check_exact, ops, whole};
use crate::expand::window;

fn comparison(direction: Direction) -> Computation {
    Builder::scalar_function("select", &[F32; 2], |_, x| vec![x[0].compare(direction, x[1])]).unwrap()
}

/// The number of places for the window, if there is one.
fn count(dim: usize, axis: &WindowAxis) -> Option<usize> {
    let padded = ((dim - 1) * axis.base_dilation + 1) as i64 + axis.low + axis.high;
    let room = padded - ((axis.size - 1) * axis.window_dilation + 1) as i64;
    usize::try_from(room).ok().map(|room| room / axis.stride + 1)
}

fn random_axis(rng: &mut fastrand::Rng, largest: usize) -> WindowAxis {
    let (size, stride) = (rng.usize(1..=largest), rng.usize(1..4));
    WindowAxis { size, stride, low: rng.i64(-1..4), high: rng.i64(-1..4), ..WindowAxis::UNIT }
}

#[test]
fn padding_becomes_explicit() {
    let rng = &mut fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let dims = [rng.usize(1..7), rng.usize(1..7)];
        let window = dims.map(|_| WindowAxis {
            base_dilation: rng.usize(1..3),
            window_dilation: rng.usize(1..3),
            ..random_axis(rng, 3)
        });
        if dims.iter().zip(&window).all(|(&dim, axis)| count(dim, axis).is_some()) {
            let op = Op::ReduceWindow { window: window.to_vec(), combiner: binary(BinaryOp::Add, I32) };
            for op in ops(&check_exact(window::run, &op, &[whole(rng, I32, &dims), whole(rng, I32, &[])])) {
                let Op::ReduceWindow { window, .. } = op else { continue };
                assert!(window.iter().all(|axis| (axis.low, axis.high, axis.base_dilation) == (0, 0, 1)));
            }
        }
    }
}

#[test]
fn a_sum_of_one_element_and_holes_is_a_repetition() {
    let rng = &mut fastrand::Rng::with_seed(4);
    for _ in 0..100 {
        let dims = [rng.usize(3..7), rng.usize(3..7)];
        let window =
            dims.map(|_| random_axis(rng, 3)).map(|axis| WindowAxis { base_dilation: axis.size, ..axis });
        let op = Op::ReduceWindow { window: window.to_vec(), combiner: binary(BinaryOp::Add, I32) };
        let sum = Builder::function("sum", &[TensorType::new(I32, &dims)], |b, x| {
            vec![b.apply(op, &[x[0], b.constant(Literal::scalar(0))])]
        });
        let (sum, x) = (sum.unwrap(), [whole(rng, I32, &dims)]);
        let expanded = window::run(&sum).unwrap();
        assert_eq!(evaluate(&expanded, &x, &mut NoHost).unwrap(), evaluate(&sum, &x, &mut NoHost).unwrap());
        for op in ops(&expanded) {
            assert!(
                !matches!(op, Op::ReduceWindow { window, .. } if window.iter().any(|axis| axis.size > 1))
            );
        }
    }
}

#[test]
fn long_cumulative_windows_become_scans() {
    let rng = &mut fastrand::Rng::with_seed(2);
    // Associative, but not commutative.
    let last_nonzero =
        Builder::scalar_function("last", &[I32; 2], |_, x| vec![x[1].ne(0).select(x[1], x[0])]);
    for combiner in [binary(BinaryOp::Add, I32), last_nonzero.unwrap()] {
        for (size, low, high, is_scan) in
            [(33, 32, 0, true), (33, 0, 32, true), (32, 31, 0, false), (33, 31, 1, false)]
        {
            let window = vec![WindowAxis { size, low, high, ..WindowAxis::UNIT }, WindowAxis::UNIT];
            let op = Op::ReduceWindow { window, combiner: combiner.clone() };
            let expanded = check_exact(window::run, &op, &[whole(rng, I32, &[size, 3]), Literal::scalar(0)]);
            assert_eq!(ops(&expanded).iter().any(|op| matches!(op, Op::Scan { .. })), is_scan);
        }
    }
}

fn select_and_scatter(
    rng: &mut fastrand::Rng,
    dims: &[usize],
    window: Vec<WindowAxis>,
) -> Option<Computation> {
    let counts: Vec<_> =
        dims.iter().zip(&window).map(|(&dim, axis)| count(dim, axis)).collect::<Option<_>>()?;
    let select = comparison([Direction::Ge, Direction::Gt, Direction::Le][rng.usize(..3)]);
    let op = Op::SelectAndScatter { window, select, scatter: binary(BinaryOp::Add, F32) };
    Some(check_exact(
        window::run,
        &op,
        &[whole(rng, F32, dims), whole(rng, F32, &counts), Literal::scalar(0f32)],
    ))
}

#[test]
fn select_and_scatter_of_any_window() {
    let rng = &mut fastrand::Rng::with_seed(3);
    let mut seen = Vec::new();
    for case in 0..400 {
        let dims: Vec<_> = (0..rng.usize(0..4)).map(|_| rng.usize(1..9)).collect();
        let window = dims.iter().map(|_| random_axis(rng, if case % 2 == 0 { 3 } else { 8 })).collect();
        seen.extend(select_and_scatter(rng, &dims, window).iter().flat_map(ops));
    }
    assert!(seen.iter().any(|op| matches!(op, Op::Scatter { .. })));
    assert!(seen.iter().any(|op| matches!(op, Op::ReduceWindow { .. })));
    assert!(!seen.iter().any(|op| matches!(op, Op::SelectAndScatter { .. })));
}

#[test]
fn pooling_gradients_are_element_wise() {
    let rng = &mut fastrand::Rng::with_seed(4);
    for (size, padding) in [(2, 0), (3, 1)] {
        let pool = WindowAxis { size, stride: 2, low: padding, high: padding, ..WindowAxis::UNIT };
        let expanded =
            select_and_scatter(rng, &[2, 6, 6, 3], vec![WindowAxis::UNIT, pool, pool, WindowAxis::UNIT]);
        assert!(
            !ops(&expanded.unwrap())
                .iter()
                .any(|op| matches!(op, Op::Scatter { .. } | Op::ReduceWindow { .. }))
        );
    }
}
