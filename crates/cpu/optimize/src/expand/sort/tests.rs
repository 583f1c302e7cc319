//! The expansion must keep the interpreter's results, and find keys exactly where there are some.

use wootz_ir::ElementType::{self, *};
use wootz_ir::{Builder, Direction, Literal, Op, Tensor};

use crate::expand::tests::{generate, run, wrap};
use crate::{Options, optimize};

const SPECIAL: &[f64] =
    &[-0.0, 0.0, 1.0, -1.0, 2.0, -3.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, -f64::NAN];
const NO_NAN: &[f64] = SPECIAL.split_at(8).0;

fn drawn(element: ElementType, values: &[f64], seed: u64) -> Literal {
    let mut rng = fastrand::Rng::with_seed(seed);
    generate(element, &[12, 2, 17], || values[rng.usize(..values.len())])
}

/// Checks the whole pipeline's results, and gives the ops that it leaves.
fn check(op: Op, operands: &[Literal]) -> Vec<Op> {
    let original = wrap(&op, operands);
    let optimized = optimize(&original, &Options::default()).unwrap();
    assert_eq!(
        run(&optimized, operands),
        run(&original, operands),
        "on {:?}",
        original.types(original.parameters())
    );
    optimized.nodes().iter().map(|node| node.op.clone()).collect()
}

/// Sorts along each axis, with one more operand to show stability, and counts the sorts by a plain key.
fn keys_found(operands: &[Literal], less: impl for<'b> Fn(&[Tensor<'b>]) -> Tensor<'b>) -> usize {
    let operands = [operands, &[drawn(I32, &Vec::from_iter((0..999).map(f64::from)), 0)]].concat();
    let elements: Vec<_> = operands.iter().flat_map(|operand| [operand.ty().element; 2]).collect();
    let comparator = Builder::scalar_function("less", &elements, |_, x| vec![less(x)]).unwrap();
    let is_plain = |op: &&Op| matches!(op, Op::Sort { comparator, .. } if comparator.nodes().len() == 1);
    let counts = [0, 1, 2].map(|axis| {
        check(Op::Sort { axis, comparator: comparator.clone() }, &operands).iter().filter(is_plain).count()
    });
    assert_eq!(counts, [counts[0]; 3]);
    counts[0]
}

fn total<'b>(direction: Direction, a: Tensor<'b>, b: Tensor<'b>) -> Tensor<'b> {
    a.builder().apply(Op::Compare { direction, total_order: true }, &[a, b])
}

/// What JAX compares: one zero and one NaN.
fn standard(x: Tensor<'_>) -> Tensor<'_> {
    x.ne(x).select(x.full_like(f64::NAN), x.eq(0.0).select(x.full_like(0.0), x))
}

#[test]
fn float_keys_are_found() {
    for element in [F32, F64, F16, Bf16, F8E4M3Fn, F8E5M2Fnuz, F4E2M1Fn] {
        let (x, numbers) = ([drawn(element, SPECIAL, 1)], [drawn(element, &SPECIAL[..6], 2)]);
        assert_eq!(keys_found(&x, |x| total(Direction::Lt, standard(x[0]), standard(x[1]))), 1);
        assert_eq!(keys_found(&x, |x| total(Direction::Lt, x[1], x[0])), 1);
        assert_eq!(keys_found(&numbers, |x| x[0].gt(x[1])), 1);
    }
}

#[test]
fn integer_keys_are_found() {
    for element in [Bool, I4, U4, I8, U32, I64] {
        assert_eq!(keys_found(&[drawn(element, NO_NAN, 3)], |x| x[1].gt(x[0])), 1);
    }
    let pair = [drawn(I32, NO_NAN, 4), drawn(I32, NO_NAN, 5)];
    assert_eq!(keys_found(&pair, |x| (x[0] * 3 + x[2]).lt(x[3] + x[1] * 3)), 1);
}

#[test]
fn lexicographic_keys_are_found() {
    let operands = [drawn(F32, SPECIAL, 6), drawn(I8, NO_NAN, 7), drawn(C64, NO_NAN, 8)];
    let found = keys_found(&operands, |x| {
        let (a, b) = (standard(x[0]), standard(x[1]));
        let rest = x[2].gt(x[3]) | (x[4].imag().lt(x[5].imag()) & x[3].eq(x[2]));
        total(Direction::Lt, a, b) | (total(Direction::Eq, a, b) & rest)
    });
    assert_eq!(found, 3);
}

#[test]
fn near_misses_keep_their_comparators() {
    let pair = [drawn(I32, &SPECIAL[..6], 9), drawn(I32, &SPECIAL[..6], 10)];
    assert_eq!(keys_found(&pair, |x| x[0].abs().le(x[1].abs())), 0);
    assert_eq!(keys_found(&pair, |x| (x[0] + 1).lt(x[1] + 2)), 0);
    assert_eq!(keys_found(&pair, |x| x[0].abs().lt(x[3].abs())), 0);
    assert_eq!(keys_found(&pair, |x| (x[0] * x[3]).lt(x[1] * x[2])), 0);
    assert_eq!(keys_found(&pair, |x| (x[0] - x[2]).lt(x[3] - x[1])), 0);
    assert_eq!(keys_found(&pair, |x| x[0].lt(x[1]) | (x[0].abs().eq(x[1].abs()) & x[2].lt(x[3]))), 0);
}

#[test]
fn top_k_works_on_every_real_type() {
    for &element in ElementType::ALL.iter().filter(|element| element.is_float() || element.is_integer()) {
        check(Op::TopK { k: 9 }, &[drawn(element, SPECIAL, 11)]);
    }
}
