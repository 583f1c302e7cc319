use wootz_ir::ElementType::{self, *};
use wootz_ir::{BinaryOp, Builder, Direction, Literal, Op, TensorType, UnaryOp};

use super::is_narrow;
use crate::expand::element_testing::Tolerance::{Exact, Ulps};
use crate::expand::element_testing::*;

fn narrow_types() -> impl Iterator<Item = ElementType> {
    ElementType::ALL.iter().copied().filter(|&element| is_narrow(element))
}

fn every(element: ElementType) -> Literal {
    encodings(element, 0..1 << element.bits())
}

/// Every encoding if there are at most `count`; otherwise the special ones and a sample.
fn some(element: ElementType, count: usize) -> Literal {
    let Some(format) = element.float_format().filter(|_| 1 << element.bits() > count) else {
        return encodings(element, 0..1 << element.bits().min(8));
    };
    let edges = [0, 1, format.encode(1.0), format.max_finite(), format.max_finite() + 1, format.nan()];
    let signed = edges.into_iter().flat_map(|bits| [bits, bits | format.sign_bit()]);
    encodings(element, signed.chain(noise(1)).take(count).map(u128::from))
}

#[test]
fn every_encoding_widens_exactly() {
    let mut judge = Judge::default();
    for element in narrow_types() {
        judge.op(Op::Convert(F32), &[every(element)], Exact);
    }
}

#[test]
fn floats_round_once_at_and_beside_every_tie() {
    let mut judge = Judge::default();
    for element in narrow_types() {
        let Some(format) = element.float_format() else { continue };
        let last = format.max_finite();
        let stride = ((last as usize / samples(512)) | 1).max(1);
        let ties =
            (0..last).step_by(stride).map(|bits| (format.decode(bits) + format.decode(bits + 1)) / 2.0);
        let top = format.decode(last);
        let ends =
            [0.0, format.decode(1) / 4.0, top, top * 1.5 - format.decode(last - 1) / 2.0, top * 1.5, 1e300];
        let points: Vec<_> =
            ties.chain(ends).chain([f64::INFINITY, f64::NAN]).flat_map(|x| [x, -x]).collect();
        let singles = points.iter().map(|&x| x as f32).flat_map(|x| [x.next_down(), x, x.next_up()]);
        judge.op(Op::Convert(element), &[floats(F32, singles.map(f64::from))], Exact);
        let doubles = points.iter().flat_map(|x| [x.next_down(), *x, x.next_up()]);
        judge.op(Op::Convert(element), &[floats(F64, doubles)], Exact);
    }
}

#[test]
fn long_integers_round_once() {
    let mut judge = Judge::default();
    let ties =
        (8..64).flat_map(|top| [1, 8, 3 << 8].map(|shift: i128| (1_i128 << top) + (shift << top >> 11)));
    let halves = (1..64).map(|top| 3_i128 << (top - 1));
    let values: Vec<_> =
        ties.chain(halves).flat_map(|x| [x - 1, x, x + 1]).flat_map(|x| [x as u128, -x as u128]).collect();
    for from in [I32, U32, I64, U64] {
        for to in [Bf16, F16, F8E8M0Fnu, F8E5M2, I4] {
            judge.op(Op::Convert(to), &[encodings(from, values.iter().copied())], Exact);
        }
    }
}

#[test]
fn converts_between_all_small_types() {
    let mut judge = Judge::default();
    let types = || narrow_types().chain([Bool, I8, U8]);
    for (from, to) in types().flat_map(|from| types().map(move |to| (from, to))) {
        judge.op(Op::Convert(to), &[some(from, samples(32))], Exact);
    }
}

#[test]
fn arithmetic_rounds_or_wraps_after_each_op() {
    use BinaryOp::{Atan2, Complex, Polygamma, Power, Zeta};
    let mut judge = Judge::default();
    for element in narrow_types() {
        // As in ml_dtypes, a result that is 0 in `f32` is NaN in the format that has no zero. The
        // interpreter works in `f64`, so the operands stay where neither underflows.
        let has_zero = element != F8E8M0Fnu;
        let x = if has_zero { some(element, samples(16).min(256)) } else { encodings(element, 116..131) };
        let both = pairs(&x);
        let mut check = |op: Op, arguments: &[Literal], is_exact: bool| {
            if let Some(function) = single(&op, arguments) {
                judge.function(
                    &function,
                    arguments,
                    if is_exact || element.is_integer() { Exact } else { Ulps(1) },
                );
            }
        };
        for &op in UnaryOp::ALL.iter().filter(|&&op| has_zero || op != UnaryOp::Imag) {
            use UnaryOp::*;
            let is_exact =
                matches!(op, Abs | Negate | Sign | Floor | Ceil | RoundAway | RoundEven | Sqrt | Square);
            check(Op::Unary(op), std::slice::from_ref(&x), is_exact);
        }
        for &op in BinaryOp::ALL.iter().filter(|op| ![Complex, Zeta, Polygamma].contains(op)) {
            check(Op::Binary(op), &both, ![Power, Atan2].contains(&op));
        }
        for total_order in [false, true] {
            for direction in [Direction::Eq, Direction::Lt] {
                check(Op::Compare { direction, total_order }, &both, true);
            }
        }
        let addends = encodings(element, noise(2).take(both[0].ty().count()).map(u128::from));
        check(Op::Fma, &[both[0].clone(), both[1].clone(), addends], true);
    }
}

#[test]
fn a_tiny_addend_breaks_the_tie_of_a_fused_product() {
    // 1.5 * (1 + 3/128) lies halfway between 196/128 and 197/128.
    let arguments = [[1.5; 2], [131.0 / 128.0; 2], [1e-30, -1e-30]].map(|values| floats(Bf16, values));
    let results = run_expanded(&single(&Op::Fma, &arguments).unwrap(), &arguments);
    assert_eq!(results, [floats(Bf16, [197.0 / 128.0, 196.0 / 128.0])]);
}

#[test]
fn bitcasts_pack_from_the_low_bits() {
    let mut judge = Judge::default();
    let types = [Bool, I2, U4, F4E2M1Fn, F6E2M3Fn, U8, F8E5M2, Bf16, F16, F32, I64];
    for (from, to) in types.iter().flat_map(|&from| types.map(|to| (from, to))) {
        let joined = (to.bits() / from.bits()).max(1) as usize;
        let x = encodings(from, noise(3).take(3 * joined).map(|word| u128::from(word >> (64 - from.bits()))));
        let arguments = [x.reshaped(&[3, joined]).unwrap()];
        if let Some(function) = single(&Op::Bitcast(to), &arguments) {
            judge.function(&function, &arguments, Exact);
        }
    }
}

#[test]
fn iota_rounds_and_wraps() {
    let mut judge = Judge::default();
    for element in narrow_types() {
        judge.op(Op::Iota { ty: TensorType::new(element, &[300, 2]), axis: 0 }, &[], Exact);
    }
}

#[test]
fn long_sums_accumulate_in_f32() {
    let sums = |length: usize| {
        let arguments = [floats(Bf16, [256.0].into_iter().chain(vec![1.0; length - 1]))];
        let function = function(&arguments, |builder, x| {
            let combiner = Builder::scalar_function("add", &[Bf16; 2], |_, x| vec![x[0] + x[1]]).unwrap();
            let zero = builder.full(&TensorType::scalar(Bf16), 0.0);
            let scan = builder.apply(Op::Scan { axis: 0, reverse: false, combiner }, &[x[0], zero]);
            let dot = x[0].reshape(&[1, length]).matmul(x[0].full_like(1.0).reshape(&[length, 1]));
            vec![x[0].sum(&[0]), scan.slice_axis(0, length - 1..length), dot]
        });
        run_expanded(&function, &arguments).iter().map(|sum| sum.float_at(0).unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(sums(31), [256.0, 256.0, 286.0]);
    assert_eq!(sums(33), [288.0; 3]);
}
