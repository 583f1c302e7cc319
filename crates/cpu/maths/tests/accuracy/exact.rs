//! The results that must be right to the bit.

use half::f16;
use wootz_jit::ALL_ISAS;
use wootz_maths::Function::{self, *};
use wootz_maths::{float_to_half, half_to_float};
use wootz_vir::Scalar::{self, F32, F64, I16};

use crate::samples::Sampler;
use crate::{Arguments, evaluate, map, same};

fn check(function: Function, scalar: Scalar, rows: &[Arguments], expected: impl Fn(Arguments) -> f64) {
    for (isa, results) in evaluate(function, scalar, rows) {
        for (&row, found) in rows.iter().zip(results) {
            let expected = expected(row);
            assert!(
                same(found, expected),
                "{function:?}{row:?} in {scalar:?} on {isa:?}: {found:e}, not {expected:e}"
            );
        }
    }
}

#[test]
fn rounding() {
    for scalar in [F32, F64] {
        let mut sampler = Sampler::new(scalar);
        let mut rows = sampler.special_pairs();
        rows.extend(sampler.rows(5_000, |s| [s.spread(-3.0, 55.0); 3]));
        rows.extend(sampler.rows(1_000, |s| [s.spread(-1.0, 55.0).round() / 2.0; 3]));
        check(Floor, scalar, &rows, |[x, ..]| x.floor());
        check(Ceil, scalar, &rows, |[x, ..]| x.ceil());
        check(RoundEven, scalar, &rows, |[x, ..]| x.round_ties_even());
        check(RoundAway, scalar, &rows, |[x, ..]| x.round());
    }
}

#[test]
fn remainder() {
    for scalar in [F32, F64] {
        let mut sampler = Sampler::new(scalar);
        let mut rows = sampler.special_pairs();
        rows.extend(sampler.rows(5_000, |s| [s.any(), s.any(), 0.0]));
        // Near multiples, whose quotient may round up to an integer.
        rows.extend(sampler.rows(20_000, |s| {
            let y = s.any();
            [y * s.spread(0.0, s.pick(26.0, 55.0)).round(), y, 0.0]
        }));
        check(Remainder, scalar, &rows, |[x, y, _]| x % y);
    }
}

#[test]
fn fused_multiply_add() {
    for scalar in [F32, F64] {
        let mut sampler = Sampler::new(scalar);
        let with_addend = |z| sampler.special_pairs().into_iter().map(move |[x, y, _]| [x, y, z]);
        let mut rows: Vec<_> = sampler.special().into_iter().flat_map(with_addend).collect();
        rows.extend(sampler.rows(10_000, |s| [s.any(), s.any(), s.any()]));
        // Short factors make ties, which a far smaller addend breaks, also at both ends of the range.
        rows.extend(sampler.rows(50_000, |s| {
            let scale = s.one_of(&s.pick([-88.0, -75.0, 0.0, 52.0], [-565.0, -540.0, 0.0, 485.0])).exp2();
            let [x, y] = [(); 2].map(|()| s.spread(s.pick(8.0, 20.0), s.pick(14.0, 29.0)).round() * scale);
            let addends = [x * y * s.spread(-130.0, 70.0), s.near(-x * y), -x * y, s.special()[18]];
            [x, y, s.one_of(&addends)]
        }));
        let single = |[x, y, z]: [f32; 3]| f64::from(x.mul_add(y, z));
        check(Fma, scalar, &rows, |[x, y, z]| {
            sampler.pick(single([x, y, z].map(|x| x as f32)), x.mul_add(y, z))
        });
    }
}

#[test]
fn powers_and_roots_that_are_representable() {
    for scalar in [F32, F64] {
        let powers = (-15..=15).flat_map(|x| (0..=6).map(move |y| [x, y, 0].map(f64::from)));
        check(Pow, scalar, &Vec::from_iter(powers), |[x, y, _]| (x as i64).pow(y as u32) as f64);
        let with_result = |argument: fn(f64) -> f64| {
            Vec::from_iter((-120..120).map(f64::from).map(|n| [argument(n), n, 0.0]))
        };
        check(Cbrt, scalar, &with_result(|n| n * n * n), |[_, n, _]| n);
        check(Log2, scalar, &with_result(f64::exp2), |[_, n, _]| n);
        check(Exp2, scalar, &with_result(|n| n), |[n, ..]| n.exp2());
    }
}

#[test]
fn halves() {
    let halves: Vec<_> = (0..=u16::MAX).map(|bits| [bits; 3]).collect();
    // Every half, the ties between them, and the floats beside both.
    let around =
        |bits: u32| [0, 1, 0xfff, 0x1000, 0x1001, 0x1fff].map(|low| [f32::from_bits(bits << 13 | low); 3]);
    let in_range = (100 << 10..145 << 10).chain([0, 255 << 10, u32::MAX >> 13]);
    let floats: Vec<_> = in_range.flat_map(|bits| [bits, bits | 1 << 18]).flat_map(around).collect();
    for shape in ALL_ISAS.into_iter().flat_map(|isa| [(isa, 1), (isa, 8)]) {
        let widened: Vec<f32> = map(shape, [I16, F32], &halves, |x| half_to_float(x[0])).unwrap_or_default();
        for (&[bits, ..], found) in halves.iter().zip(widened) {
            assert!(same(found.into(), f16::from_bits(bits).into()), "{bits:#x} on {shape:?} gave {found}");
        }
        let narrowed: Vec<u16> = map(shape, [F32, I16], &floats, |x| float_to_half(x[0])).unwrap_or_default();
        for (&[x, ..], found) in floats.iter().zip(narrowed) {
            assert_eq!(found, f16::from_f32(x).to_bits(), "{x:e} on {shape:?}");
        }
    }
}
