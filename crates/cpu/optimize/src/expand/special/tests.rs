use wootz_ir::ElementType::{self, *};
use wootz_ir::{BinaryOp, Literal, Op, UnaryOp};

use crate::expand::element_testing::Tolerance::{Exact, Ulps, UlpsOrAbsolute};
use crate::expand::element_testing::*;

const EDGES: [f64; 14] =
    [0.0, 5e-324, 1e-300, 1e-40, 0.5, 1.0, 1.5, 2.0, 8.0, 9.5, 10.0, 1e300, f64::INFINITY, f64::NAN];

fn edges() -> impl Iterator<Item = f64> {
    EDGES.into_iter().flat_map(|x| [x, -x])
}

/// Special values, points near the origin, and points of every size.
fn real_line(element: ElementType) -> Literal {
    let sizes = uniform(2, -40.0, 40.0).take(samples(64)).flat_map(|x| [x.exp(), -x.exp()]);
    floats(element, edges().chain(uniform(1, -12.0, 12.0).take(samples(256))).chain(sizes))
}

#[test]
fn gamma_functions_are_accurate_and_bounded_near_roots() {
    let mut judge = Judge::default();
    for op in [UnaryOp::Lgamma, UnaryOp::Digamma] {
        judge.op(Op::Unary(op), &[real_line(F32)], Ulps(1));
        judge.op(Op::Unary(op), &[real_line(F64)], UlpsOrAbsolute(4, 4e-15));
    }
    let near_roots = uniform(3, 0.4, 2.6).take(samples(256));
    judge.op(Op::Unary(UnaryOp::Lgamma), &[floats(F64, near_roots)], Ulps(6));
}

#[test]
fn bessel_i1e_is_accurate() {
    let mut judge = Judge::default();
    judge.op(Op::Unary(UnaryOp::BesselI1e), &[real_line(F32)], Ulps(1));
    judge.op(Op::Unary(UnaryOp::BesselI1e), &[real_line(F64)], Ulps(8));
}

#[test]
fn erf_inv_is_accurate_into_the_tails() {
    let mut judge = Judge::default();
    for (element, depth) in [(F32, -17.0), (F64, -37.0)] {
        let tails = uniform(2, depth, 0.0).take(samples(256)).map(f64::exp).flat_map(|x| [x, 1.0 - x]);
        let points = edges().chain(uniform(1, -1.0, 1.0).take(samples(256))).chain(tails);
        judge.op(Op::Unary(UnaryOp::ErfInv), &[floats(element, points)], Ulps(4));
    }
}

#[test]
fn zeta_and_polygamma_are_accurate() {
    let mut judge = Judge::default();
    let points =
        [-20.25, -3.0, -2.75, -1.0, -0.125, 0.0, 1e-3, 0.5, 1.0, 1.5, 2.0, 3.0, 4.0, 7.25, 11.0, 30.0, 1e6];
    for op in [BinaryOp::Zeta, BinaryOp::Polygamma] {
        judge.op(Op::Binary(op), &pairs(&floats(F32, points.into_iter().chain([f64::NAN]))), Ulps(1));
        judge.op(
            Op::Binary(op),
            &pairs(&floats(F64, points[..15].iter().copied())),
            UlpsOrAbsolute(16, 1e-15),
        );
    }
}

#[test]
fn next_after_steps_across_zero_and_to_infinity() {
    let mut judge = Judge::default();
    for element in [F32, F64] {
        judge.op(Op::Binary(BinaryOp::NextAfter), &pairs(&floats(element, edges())), Exact);
    }
}

#[test]
fn integer_powers_and_high_products_wrap() {
    let mut judge = Judge::default();
    for element in [I8, U8, I16, U16, I32, U32, I64, U64] {
        let top = 1_i128 << (element.bits() - 1);
        let small = [-3, -2, -1, 0, 1, 2, 3, 7, 64, top - 1, top].map(|x| x as u128);
        let x = encodings(element, small.into_iter().chain(noise(1).take(5).map(u128::from)));
        for op in [BinaryOp::Power, BinaryOp::MultiplyHigh] {
            judge.op(Op::Binary(op), &pairs(&x), Exact);
        }
    }
}

#[test]
fn reduce_precision_rounds_and_flushes() {
    let mut judge = Judge::default();
    for &element in ElementType::ALL.iter().filter(|element| element.is_float()) {
        let random = encodings(element, noise(1).take(samples(64)).map(u128::from));
        let ties = floats(element, edges().chain([1.25, 1.75, 65520.0, 6.1e-5, 6.104e-5]));
        for (exponent_bits, mantissa_bits) in [(1, 0), (2, 1), (5, 10), (8, 7), (11, 23), (40, 60)] {
            for x in [&random, &ties] {
                judge.op(
                    Op::ReducePrecision { exponent_bits, mantissa_bits },
                    std::slice::from_ref(x),
                    Exact,
                );
            }
        }
    }
}
