use wootz_ir::ElementType::{I8, I32, U64};
use wootz_ir::{BinaryOp, Builder, Computation, Dims, IndexingAxes, Literal, Op, Tensor, WindowAxis, repeat};

use super::{binary, check_exact, generate, ops, whole};
use crate::expand::scalar_functions;

type Formula = for<'b> fn(Tensor<'b>, Tensor<'b>) -> Tensor<'b>;

fn with_call<'b>(a: Tensor<'b>, b: Tensor<'b>) -> Tensor<'b> {
    a.builder().apply(Op::Call(binary(BinaryOp::Subtract, I32)), &[a * 3, b])
}

fn with_case<'b>(a: Tensor<'b>, b: Tensor<'b>) -> Tensor<'b> {
    let branches = [BinaryOp::Add, BinaryOp::Multiply, BinaryOp::Subtract].map(|op| binary(op, I32)).to_vec();
    a.builder().apply(Op::Case { branches }, &[b, a, b])
}

fn with_small_tensors<'b>(a: Tensor<'b>, b: Tensor<'b>) -> Tensor<'b> {
    let square = Tensor::stack(&[a, b, a * b, a - b], 0).reshape(&[2, 2]).transpose(&[1, 0]);
    let sums = (square * (a.builder().iota(I32, &[2, 2], 1) + 2)).sum(&[0]);
    let table = a.builder().constant(Literal::from_slice(&[3], &[7, -2, 5]).unwrap());
    a.builder().concatenate(&[sums, table], 0).write(0, a, b).read(0, b.convert(I8))
}

fn with_loop<'b>(a: Tensor<'b>, b: Tensor<'b>) -> Tensor<'b> {
    repeat(a.builder().up_to(2), &[a], &[b], |step, a, b| Ok(vec![a[0] * 3 + b[0] - step])).unwrap()[0]
}

fn axes(list: &[usize]) -> Dims {
    list.into()
}

/// Checks `op`, and that only flat functions are left in ops other than control flow.
fn check(op: Op, operands: &[Literal], needs_loop: bool) {
    let ops = ops(&check_exact(scalar_functions::run, &op, operands));
    assert_eq!(ops.iter().any(|op| matches!(op, Op::While { .. })), needs_loop, "{op:?}");
    assert!(!ops.iter().any(|op| matches!(op, Op::Map(_))));
    for function in ops.iter().filter(|op| !op.is_control_flow()).flat_map(Op::computations) {
        assert!(function.values().all(|value| function.ty(value).rank() == 0));
        assert!(
            function
                .nodes()
                .iter()
                .all(|node| node.op.is_elementwise() || matches!(node.op, Op::Constant(_)))
        );
    }
}

/// Functions that are neither associative nor commutative, and whether each defies flattening.
fn combiners() -> [(Computation, bool); 4] {
    [(with_call as Formula, false), (with_case, false), (with_small_tensors, false), (with_loop, true)].map(
        |(formula, loops)| {
            (Builder::scalar_function("f", &[I32; 2], |_, x| vec![formula(x[0], x[1])]).unwrap(), loops)
        },
    )
}

#[test]
fn maps_and_reductions() {
    let rng = &mut fastrand::Rng::with_seed(1);
    for (combiner, loops) in combiners() {
        for dims in [&[][..], &[5, 9]] {
            check(Op::Map(combiner.clone()), &[whole(rng, I32, dims), whole(rng, I32, dims)], loops);
        }
        let operands = [whole(rng, I32, &[3, 4, 5]), whole(rng, I32, &[])];
        for reduced in [&[][..], &[1], &[2, 0], &[0, 1, 2]] {
            check(Op::Reduce { axes: axes(reduced), combiner: combiner.clone() }, &operands, loops);
        }
        for (axis, reverse) in [(0, false), (1, true), (2, false)] {
            check(Op::Scan { axis, reverse, combiner: combiner.clone() }, &operands, loops);
        }
        let window = vec![
            WindowAxis { size: 2, low: 1, base_dilation: 2, ..WindowAxis::UNIT },
            WindowAxis::UNIT,
            WindowAxis { size: 2, stride: 2, high: 3, window_dilation: 3, ..WindowAxis::UNIT },
        ];
        check(Op::ReduceWindow { window, combiner }, &operands, loops);
    }
}

#[test]
fn several_results() {
    let rng = &mut fastrand::Rng::with_seed(2);
    for (formula, loops) in [(with_call as Formula, false), (with_loop, true)] {
        let combiner = Builder::scalar_function("f", &[I32, I8, I32, I8], |_, x| {
            vec![formula(x[0], x[2]) + x[1].convert(I32), x[1] ^ x[3]]
        });
        let combiner = combiner.unwrap();
        let x =
            [whole(rng, I32, &[3, 4]), whole(rng, I8, &[3, 4]), whole(rng, I32, &[]), whole(rng, I8, &[])];
        check(Op::Reduce { axes: axes(&[0]), combiner: combiner.clone() }, &x, loops);
        check(Op::Scan { axis: 1, reverse: true, combiner }, &x, loops);
    }
}

#[test]
fn scatters() {
    let rng = &mut fastrand::Rng::with_seed(3);
    let rows = IndexingAxes {
        window: axes(&[1]),
        collapsed: axes(&[0]),
        indexed: axes(&[0]),
        index_vector: 1,
        ..IndexingAxes::default()
    };
    let batched = IndexingAxes {
        window: axes(&[0, 3]),
        operand_batch: axes(&[1]),
        indices_batch: axes(&[2]),
        indexed: axes(&[2, 0]),
        index_vector: 1,
        ..IndexingAxes::default()
    };
    for (combiner, loops) in combiners() {
        let scatter =
            |axes: &IndexingAxes| Op::Scatter { axes: Box::new(axes.clone()), combiner: combiner.clone() };
        let far = generate(U64, &[9], || [0.0, 3.0, 5.0, 1e30][rng.usize(..4)]);
        for indices in [whole(rng, I8, &[9]), far] {
            check(scatter(&rows), &[whole(rng, I32, &[5, 3]), indices, whole(rng, I32, &[9, 2])], loops);
        }
        let operands =
            [whole(rng, I32, &[6, 3, 5]), whole(rng, I32, &[7, 2, 3]), whole(rng, I32, &[2, 7, 3, 3])];
        check(scatter(&batched), &operands, loops);
    }
}

#[test]
fn sorts_are_stable() {
    let rng = &mut fastrand::Rng::with_seed(4);
    for (key, loops) in [(with_call as Formula, false), (with_loop, true)] {
        let comparator = Builder::scalar_function("less", &[I32, I32, I8, I8], |_, x| {
            vec![key(x[0], x[0]).gt(key(x[1], x[1]))]
        });
        let comparator = comparator.unwrap();
        for (dims, axis) in [(&[1][..], 0), (&[2], 0), (&[37], 0), (&[3, 16], 1), (&[2, 11, 3], 1)] {
            let operands = [whole(rng, I32, dims), whole(rng, I8, dims)];
            check(Op::Sort { axis, comparator: comparator.clone() }, &operands, loops);
        }
    }
}
