//! The generator reaches every op and element type.

use std::collections::BTreeSet;

use wootz_ir::{BinaryOp, ElementType, Function, Op, UnaryOp};

use super::scope::{STEPS, generate};

/// Names each op, in a `match` that a new op breaks.
macro_rules! ops {
    ($($variant:ident)*) => {
        const OPS: &[&str] = &[$(stringify!($variant)),*];

        fn name(op: &Op) -> &'static str {
            match op {
                Op::Unary(op) => op.name(),
                Op::Binary(op) => op.name(),
                Op::Seed | Op::Prebuilt { .. } => "never compiled as it is",
                Op::Dft { .. } => "made of transforms by a pass",
                Op::SetLength { .. } | Op::Length { .. } => "drawn by the test of bounded axes",
                Op::Batch(_) => "made of loops by a pass",
                Op::Rank | Op::Collective(_) | Op::Exchange(_) => "drawn by the test of collectives",
                $(Op::$variant { .. } => stringify!($variant)),*
            }
        }
    };
}

ops! {
    Constant Iota Fma Compare Select Convert Bitcast ReducePrecision Map Broadcast Reshape Transpose Reverse
    Slice Pad Concatenate DynamicSlice DynamicUpdateSlice Gather Scatter Reduce ReduceWindow Scan
    SelectAndScatter Sort TopK Dot Convolution Fft Cholesky TriangularSolve Lu Qr HouseholderProduct
    HouseholderMultiply Eigh Svd RngBits While Case Call Barrier AfterAll Infeed Outfeed CustomCall Check
}

fn strike(function: &Function, missing: &mut BTreeSet<&str>) {
    for node in function.nodes() {
        missing.remove(name(&node.op));
        for &result in &node.results {
            missing.remove(function.ty(result).element.name());
        }
        node.op.computations().into_iter().for_each(|nested| strike(nested, missing));
    }
}

#[test]
fn every_op_and_element_type_is_drawn() {
    let mut missing = BTreeSet::from_iter(OPS.iter().copied());
    missing.extend(UnaryOp::ALL.iter().map(|op| op.name()));
    missing.extend(BinaryOp::ALL.iter().map(|op| op.name()));
    missing.extend(ElementType::ALL.iter().map(|element| element.name()));
    (0..3000).for_each(|seed| strike(&generate(seed, 100, STEPS).function, &mut missing));
    assert_eq!(missing, BTreeSet::new());
}
