use wootz_ir::ElementType::{F32, I32};
use wootz_ir::{
    BinaryOp, Convolution, ConvolutionAxes, Dims, DotAxes, FftKind, IndexingAxes, Literal, Op, PadAxis,
    RngAlgorithm, SliceAxis, TensorType, WindowAxis,
};

use super::{binary, check_exact, generate, run, wrap};
use crate::expand::empty;

fn floats(dims: &[usize]) -> Literal {
    let mut counter = (1..).map(f64::from);
    generate(F32, dims, || counter.next().unwrap())
}

fn integers(dims: &[usize]) -> Literal {
    generate(I32, dims, || 1.0)
}

fn axes(list: &[usize]) -> Dims {
    list.into()
}

fn check(op: Op, operands: &[Literal]) {
    let expanded = check_exact(empty::run, &op, operands);
    for node in expanded.nodes().iter().filter(|node| !matches!(node.op, Op::Constant(_))) {
        let mut values = node.operands.iter().chain(&node.results);
        assert!(values.all(|&value| expanded.ty(value).count() > 0), "{op:?} leaves {:?}", node.op);
    }
}

#[test]
fn empty_results_become_constants() {
    check(Op::Binary(BinaryOp::Add), &[floats(&[2, 0]), floats(&[2, 0])]);
    check(Op::Slice(vec![SliceAxis { start: 1, limit: 1, stride: 1 }]), &[floats(&[3])]);
    check(Op::Iota { ty: TensorType::new(I32, &[0, 3]), axis: 1 }, &[]);
    check(Op::TopK { k: 0 }, &[floats(&[2, 3])]);
    check(Op::Lu, &[floats(&[2, 0, 3])]);
    check(Op::Fft { kind: FftKind::RealForward, lengths: axes(&[4]) }, &[floats(&[0, 4])]);
}

#[test]
fn data_movement() {
    check(Op::Barrier, &[floats(&[0]), floats(&[2]), floats(&[1, 0]), floats(&[3])]);
    check(Op::Concatenate { axis: 0 }, &[floats(&[0, 2]), floats(&[3, 2]), floats(&[0, 2])]);
    check(Op::Pad(vec![PadAxis { low: 2, high: 1, interior: 3 }]), &[floats(&[0]), floats(&[])]);
    check(Op::DynamicUpdateSlice, &[floats(&[3]), floats(&[0]), integers(&[])]);
}

#[test]
fn reductions_of_nothing() {
    let combiner = binary(BinaryOp::Add, F32);
    check(Op::Reduce { axes: axes(&[1]), combiner: combiner.clone() }, &[floats(&[3, 0]), floats(&[])]);
    let window =
        vec![WindowAxis { size: 2, stride: 2, low: 3, high: 4, window_dilation: 2, ..WindowAxis::UNIT }];
    check(Op::ReduceWindow { window, combiner: combiner.clone() }, &[floats(&[0]), floats(&[])]);

    let dot = DotAxes { lhs_contracted: axes(&[1]), rhs_contracted: axes(&[0]), ..DotAxes::default() };
    check(Op::Dot { axes: Box::new(dot), result: F32 }, &[floats(&[2, 0]), floats(&[0, 3])]);
}

#[test]
fn convolutions_of_nothing() {
    let roles = ConvolutionAxes { batch: 0, feature: 1, spatial: axes(&[2]) };
    let op = Op::Convolution(Box::new(Convolution {
        input: roles.clone(),
        kernel: roles.clone(),
        output: roles,
        window: vec![WindowAxis { size: 2, low: 2, high: 1, ..WindowAxis::UNIT }],
        feature_groups: 1,
        batch_groups: 1,
        result: F32,
    }));
    check(op.clone(), &[floats(&[2, 0, 4]), floats(&[3, 0, 2])]);
    check(op.clone(), &[floats(&[2, 1, 0]), floats(&[3, 1, 2])]);

    let operands = [floats(&[1, 1, 0]), generate(F32, &[1, 1, 2], || f64::INFINITY)];
    let result = &run(&empty::run(&wrap(&op, &operands)).unwrap(), &operands)[0];
    assert!(result.float_at(0).unwrap().is_nan(), "padding times infinity");
}

#[test]
fn index_vectors_without_components() {
    let unindexed = Box::new(IndexingAxes { window: axes(&[1]), index_vector: 1, ..IndexingAxes::default() });
    check(
        Op::Gather { axes: unindexed.clone(), slice_sizes: axes(&[2]) },
        &[floats(&[4]), integers(&[3, 0])],
    );
    let scatter = Op::Scatter { axes: unindexed, combiner: binary(BinaryOp::Add, F32) };
    check(scatter.clone(), &[floats(&[4]), integers(&[3, 0]), floats(&[3, 2])]);
    check(scatter, &[floats(&[4]), integers(&[0, 0]), floats(&[0, 2])]);
}

#[test]
fn no_reflections_and_no_bits() {
    check(Op::HouseholderProduct, &[floats(&[2, 3, 2]), floats(&[2, 0])]);
    check(
        Op::HouseholderMultiply { left: true, adjoint: false },
        &[floats(&[3, 2]), floats(&[0]), floats(&[3, 4])],
    );
    for algorithm in [RngAlgorithm::ThreeFry, RngAlgorithm::Philox] {
        let state = Literal::from_slice(&[2], &[5u64, 6]).unwrap();
        check(Op::RngBits { algorithm, ty: TensorType::new(I32, &[3, 0]) }, &[state]);
    }
}
