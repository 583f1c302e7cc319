use wootz_ir::ElementType::{self, *};
use wootz_ir::{BinaryOp, Builder, Direction, IndexingAxes, Literal, Op, PadAxis, TensorType, UnaryOp};

use crate::expand::element_testing::Tolerance::{Exact, Ulps, UlpsOrAbsolute};
use crate::expand::element_testing::*;

/// The numbers whose parts are any two of these magnitudes, with any signs.
fn grid(element: ElementType, magnitudes: &[f64]) -> Literal {
    let signed = || magnitudes.iter().flat_map(|&x| [x, -x]);
    floats(element, signed().flat_map(|re| signed().flat_map(move |im| [re, im])))
}

fn scattered(element: ElementType, seed: u64, count: usize) -> Literal {
    floats(element, uniform(seed, -4.0, 4.0).take(2 * count))
}

#[test]
fn functions_are_accurate_in_each_part() {
    use UnaryOp::*;
    let mut judge = Judge::default();
    for element in [C64, C128] {
        let format = element.real().float_format().unwrap();
        let (least, greatest) = (format.decode(1), format.decode(format.max_finite()));
        let edges = grid(element, &[0.0, least, 1e-20, 1.0, 1.5, 710.0, 1e20, greatest, f64::INFINITY]);
        let circle = uniform(1, -3.2, 3.2).take(samples(16)).flat_map(|angle| [angle.cos(), angle.sin()]);
        let (circle, plane) = (floats(element, circle), scattered(element, 2, samples(64)));
        let tolerance = Ulps(if element == C64 { 2 } else { 6 });
        for op in [
            Abs, Negate, Sign, Square, Sqrt, Rsqrt, Cbrt, Exp, Log, Log2, Log1p, Sin, Cos, Tan, Sinh, Cosh,
            Tanh,
        ]
        .into_iter()
        .chain([Asin, Acos, Atan, Asinh, Acosh, Atanh])
        {
            for z in [&edges, &circle, &plane] {
                judge.op(Op::Unary(op), std::slice::from_ref(z), tolerance);
            }
        }
        // A part of these crosses zero along curves, where only its absolute error is small.
        for op in [Exp2, Expm1, Logistic] {
            for z in [&grid(element, &[0.0, 1e-20, 1.0]), &plane] {
                judge.op(Op::Unary(op), std::slice::from_ref(z), UlpsOrAbsolute(6, 1e-14));
            }
        }
    }
}

#[test]
fn arithmetic_agrees_at_zeros_and_infinities() {
    use BinaryOp::*;
    let mut judge = Judge::default();
    for element in [C64, C128] {
        let edges = pairs(&grid(element, &[0.0, 2.0, f64::INFINITY]));
        let plane = [1, 2].map(|seed| scattered(element, seed, samples(64)));
        for arguments in [&edges, &plane] {
            for op in [Add, Subtract, Multiply, Maximum, Minimum] {
                judge.op(Op::Binary(op), arguments, Exact);
            }
            for &direction in Direction::ALL {
                judge.op(Op::Compare { direction, total_order: false }, arguments, Exact);
            }
            judge.op(Op::Binary(Divide), arguments, UlpsOrAbsolute(4, 2e-15));
        }
        judge.op(Op::Binary(Atan2), &plane, UlpsOrAbsolute(4, 1e-13));
        // The error of a power is relative to its modulus, which these operands keep moderate.
        let exponents = floats(element, uniform(3, -1.0, 1.0).take(2 * samples(64)));
        judge.op(Op::Binary(Power), &[plane[0].clone(), exponents], UlpsOrAbsolute(4, 1e-13));
        let whole = floats(element, [0.0, 0.0, 1.0, 0.0, 2.0, 0.0, 1.0, 1.0, 0.0, -1.0]);
        judge.op(Op::Binary(Power), &pairs(&whole), UlpsOrAbsolute(4, 1e-14));
    }
}

#[test]
fn conversions_and_bitcasts_keep_the_parts() {
    let mut judge = Judge::default();
    for (from, to) in [(C64, C128), (C128, C64), (C64, Bool), (C128, Bf16), (C64, I4), (F16, C128)] {
        judge.op(Op::Convert(to), &[scattered(from, 1, 8)], Exact);
    }
    for (from, to) in [(C128, C64), (C64, C128), (C64, F32), (F64, C128)] {
        let x = floats(from, uniform(1, -4.0, 4.0).take(if from.is_complex() { 12 } else { 6 }));
        judge.op(Op::Bitcast(to), &[x.reshaped(&[3, 2]).unwrap()], Exact);
    }
}

#[test]
fn structured_ops_carry_both_parts() {
    // Small whole numbers, so that every order of summation gives the same result.
    let whole = |seed, dims: &[usize]| {
        floats(C64, uniform(seed, -3.0, 3.0).map(f64::round).take(2 * dims.iter().product::<usize>()))
            .reshaped(dims)
            .unwrap()
    };
    let arguments = [whole(1, &[4, 4]), whole(2, &[3, 4]), Literal::from_slice(&[3], &[2, 0, 2]).unwrap()];
    let combiner =
        |op| Builder::scalar_function("combine", &[C64; 2], |_, x| vec![x[0].binary(op, x[1])]).unwrap();
    let function = function(&arguments, |builder, x| {
        let (z, rows, indices) = (x[0], x[1], x[2]);
        let (one, constant) =
            (builder.full(&TensorType::scalar(C64), 1.0), builder.constant(whole(3, &[4, 4])));
        let axes = Box::new(IndexingAxes {
            window: [1][..].into(),
            collapsed: [0][..].into(),
            indexed: [0][..].into(),
            index_vector: 1,
            ..IndexingAxes::default()
        });
        let mut results = vec![
            z.transpose(&[1, 0]).pad(one, vec![PadAxis { low: 1, high: -1, interior: 1 }; 2]),
            builder.concatenate(&[z, rows, constant.conj(), builder.iota(C64, &[2, 4], 1)], 0),
            builder.apply(Op::Gather { axes: axes.clone(), slice_sizes: [1, 4][..].into() }, &[z, indices]),
            rows.matmul(z),
        ];
        for op in [BinaryOp::Add, BinaryOp::Multiply] {
            results.extend([
                z.reduce(op, one, &[1]),
                builder.apply(Op::Scan { axis: 0, reverse: true, combiner: combiner(op) }, &[z, one]),
                builder
                    .apply(Op::Scatter { axes: axes.clone(), combiner: combiner(op) }, &[z, indices, rows]),
            ]);
        }

        let comparator =
            Builder::scalar_function("less", &[I32, I32, C64, C64], |_, x| vec![x[2].lt(x[3])]).unwrap();
        let positions = builder.iota(I32, &[4, 4], 1);
        results.extend(builder.apply_many(Op::Sort { axis: 1, comparator }, &[positions, z]).unwrap());

        let state = [one.ty(), z.ty()];
        let condition = Builder::function("more", &state, |_, x| vec![x[0].real().lt(4.0)]).unwrap();
        let body =
            Builder::function("step", &state, |_, x| vec![x[0] + 1.0, x[1] * x[0] + x[1].conj()]).unwrap();
        results.extend(builder.apply_many(Op::While { condition, body }, &[one, z]).unwrap());
        results
    });
    Judge::default().function(&function, &arguments, Ulps(0));
}

#[test]
fn taking_a_number_apart_costs_nothing() {
    let parts = [floats(F32, [1.0]), floats(F32, [2.0])];
    let swap = function(&parts, |_, x| {
        let z = x[0].with_imag(x[1]);
        vec![z.imag(), z.real()]
    });
    assert!(super::run(&swap).unwrap().nodes().is_empty());
}
