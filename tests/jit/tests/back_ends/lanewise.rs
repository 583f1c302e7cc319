//! Lane-wise ops against Rust's scalar arithmetic.

use half::f16;
use wootz_jit::{Call, Route};
use wootz_vir::Scalar::{self, *};
use wootz_vir::{Binary, Cast, Condition, Machine, Unary, V};

use crate::Configuration;

/// Operands and results are the bits of one lane. `None` is a result that the IR leaves open.
struct Case {
    name: String,
    result: Scalar,
    emit: Box<dyn for<'b> Fn(V<'b>, V<'b>) -> V<'b>>,
    expected: Box<dyn Fn(u64, u64) -> Option<u64>>,
}

fn case(
    name: impl std::fmt::Debug,
    result: Scalar,
    emit: impl for<'b> Fn(V<'b>, V<'b>) -> V<'b> + 'static,
    expected: impl Fn(u64, u64) -> Option<u64> + 'static,
) -> Case {
    Case {
        name: format!("{name:?} to {result:?}"),
        result,
        emit: Box::new(emit),
        expected: Box::new(expected),
    }
}

fn mask(scalar: Scalar) -> u64 {
    u64::MAX >> (64 - scalar.bits())
}

fn signed(scalar: Scalar, bits: u64) -> i64 {
    (bits as i64) << (64 - scalar.bits()) >> (64 - scalar.bits())
}

fn float(scalar: Scalar, bits: u64) -> f64 {
    if scalar == F32 { f32::from_bits(bits as u32).into() } else { f64::from_bits(bits) }
}

/// Rounding twice is harmless for the basic operations, as `f64` has over twice the digits of `f32`.
fn float_bits(scalar: Scalar, value: f64) -> u64 {
    if scalar == F32 { (value as f32).to_bits().into() } else { value.to_bits() }
}

fn samples(scalar: Scalar) -> Vec<u64> {
    if scalar.is_float() {
        let ordinary =
            [0.0, 0.1, 0.5, 1.0, 2.5, 3.5, 100.7, 200.0, 65519.0, 3e9, 1e19, 1e-40, 1e-310, f64::INFINITY];
        ordinary.iter().flat_map(|&x| [x, -x]).chain([f64::NAN]).map(|x| float_bits(scalar, x)).collect()
    } else {
        let greatest = mask(scalar) >> 1;
        let all = [
            0,
            1,
            2,
            3,
            7,
            31,
            100,
            0x3c01,
            greatest,
            !greatest,
            !0,
            !6,
            0x9e37_79b9_7f4a_7c15,
            1 << 62 | 1 << 38 | 1,
        ];
        all.iter().map(|bits| bits & mask(scalar)).collect()
    }
}

fn float_cases(s: Scalar, machine: Machine) -> Vec<Case> {
    let mut cases = Vec::new();
    type Map = fn(f64) -> f64;
    let unary: [(Unary, Map); 7] = [
        (Unary::Negate, |x| -x),
        (Unary::Abs, f64::abs),
        (Unary::Sqrt, f64::sqrt),
        (Unary::Floor, f64::floor),
        (Unary::Ceil, f64::ceil),
        (Unary::Trunc, f64::trunc),
        (Unary::RoundEven, f64::round_ties_even),
    ];
    for (op, f) in unary.into_iter().take(if machine.has_rounding { 7 } else { 3 }) {
        cases.push(case(op, s, move |x, _| x.unary(op), move |x, _| Some(float_bits(s, f(float(s, x))))));
    }
    type Function<T> = fn(f64, f64) -> T;
    let binary: [(Binary, Function<f64>); 6] = [
        (Binary::Add, |x, y| x + y),
        (Binary::Subtract, |x, y| x - y),
        (Binary::Multiply, |x, y| x * y),
        (Binary::Divide, |x, y| x / y),
        (Binary::Min, |x, y| if x < y { x } else { y }),
        (Binary::Max, |x, y| if x > y { x } else { y }),
    ];
    for (op, f) in binary {
        let expected = move |x, y| Some(float_bits(s, f(float(s, x), float(s, y))));
        cases.push(case(op, s, move |x, y| x.binary(op, y), expected));
    }
    let conditions: [(Condition, Function<bool>); 5] = [
        (Condition::Eq, |x, y| x == y),
        (Condition::Ne, |x, y| x != y),
        (Condition::Lt, |x, y| x < y),
        (Condition::Le, |x, y| x <= y),
        (Condition::Unordered, |x, y| x.is_nan() || y.is_nan()),
    ];
    for (op, f) in conditions {
        cases.push(case(
            op,
            Bool,
            move |x, y| x.compare(op, y),
            move |x, y| Some(f(float(s, x), float(s, y)).into()),
        ));
    }
    // The rounding error of a product shows whether it was fused.
    let residual = move |x, y| {
        let (x, y) = (float(s, x), float(s, y));
        let product = float(s, float_bits(s, x * y));
        Some(float_bits(s, if machine.has_fma { x.mul_add(y, -product) } else { product + -product }))
    };
    cases.push(case("Fma", s, |x, y| x.mul_add(y, -(x * y)), residual));
    for (cast, to) in conversions() {
        let expected = move |x, _| {
            let (x, range) = (float(s, x), 2f64.powi(to.bits() as i32));
            let least = if cast == Cast::Signed { -range / 2.0 } else { 0.0 };
            let integer = (least..least + range).contains(&x.trunc()).then_some(x as i128 as u64);
            if to.is_float() { Some(float_bits(to, x)) } else { integer }
        };
        cases.push(case(cast, to, move |x, _| x.cast(cast, to), expected));
    }
    if s == F32 && machine.has_half_conversion {
        let expected = |x, _| {
            Some(float(F32, x)).filter(|x| !x.is_nan()).map(|x| f16::from_f32(x as f32).to_bits().into())
        };
        cases.push(case(Cast::FloatToHalf, I16, |x, _| x.cast(Cast::FloatToHalf, I16), expected));
    }
    cases
}

fn conversions() -> impl Iterator<Item = (Cast, Scalar)> {
    [I8, I16, I32, I64, F32, F64].into_iter().flat_map(|to| [(Cast::Signed, to), (Cast::Unsigned, to)])
}

fn integer_binary(op: Binary, s: Scalar, x: u64, y: u64) -> u64 {
    let (a, b) = (signed(s, x), signed(s, y));
    match op {
        Binary::Add => x.wrapping_add(y),
        Binary::Subtract => x.wrapping_sub(y),
        Binary::Multiply => x.wrapping_mul(y),
        Binary::MultiplyHigh => ((i128::from(a) * i128::from(b)) >> s.bits()) as u64,
        Binary::MultiplyHighUnsigned => ((u128::from(x) * u128::from(y)) >> s.bits()) as u64,
        Binary::Divide => (a / b) as u64,
        Binary::DivideUnsigned => x / y,
        Binary::Remainder => (a % b) as u64,
        Binary::RemainderUnsigned => x % y,
        Binary::Min => a.min(b) as u64,
        Binary::Max => a.max(b) as u64,
        Binary::MinUnsigned => x.min(y),
        Binary::MaxUnsigned => x.max(y),
        Binary::And => x & y,
        Binary::Or => x | y,
        Binary::Xor => x ^ y,
        Binary::ShiftLeft => x << y,
        Binary::ShiftRight => (a >> y) as u64,
        Binary::ShiftRightUnsigned => x >> y,
    }
}

fn integer_cases(s: Scalar, machine: Machine) -> Vec<Case> {
    use Binary::*;
    let (mut cases, width) = (Vec::new(), u64::from(s.bits()));
    let total = [
        And,
        Or,
        Xor,
        Add,
        Subtract,
        Multiply,
        Min,
        Max,
        MinUnsigned,
        MaxUnsigned,
        MultiplyHigh,
        MultiplyHighUnsigned,
    ];
    for op in total.into_iter().take(if s == Bool { 3 } else { total.len() }) {
        cases.push(case(op, s, move |x, y| x.binary(op, y), move |x, y| Some(integer_binary(op, s, x, y))));
    }
    for op in [
        Condition::Eq,
        Condition::Ne,
        Condition::Lt,
        Condition::Le,
        Condition::LtUnsigned,
        Condition::LeUnsigned,
    ] {
        let holds = move |x, y| match op {
            Condition::Eq => x == y,
            Condition::Ne => x != y,
            Condition::Lt => signed(s, x) < signed(s, y),
            Condition::Le => signed(s, x) <= signed(s, y),
            Condition::LtUnsigned => x < y,
            _ => x <= y,
        };
        cases.push(case(op, Bool, move |x, y| x.compare(op, y), move |x, y| Some(holds(x, y).into())));
    }
    for (cast, to) in conversions() {
        let expected = move |x, _| {
            let x = if cast == Cast::Signed { i128::from(signed(s, x)) } else { i128::from(x) };
            Some(match to {
                F32 => (x as f32).to_bits().into(),
                F64 => (x as f64).to_bits(),
                _ => x as u64,
            })
        };
        cases.push(case(cast, to, move |x, _| x.cast(cast, to), expected));
    }
    if s == Bool {
        return cases;
    }
    for op in [Divide, DivideUnsigned, Remainder, RemainderUnsigned] {
        // Clearing one bit and setting another rules out 0 and -1.
        let expected = move |x, y| Some(integer_binary(op, s, x, y & !2 | 1));
        cases.push(case(op, s, move |x, y| x.binary(op, y & !2 | 1), expected));
        // A constant divisor has a way for each size of its reciprocal.
        for divisor in [3, 7, -7, 16, -16, 1 << (width - 1)].map(|divisor: i64| divisor as u64 & mask(s)) {
            let expected = move |x, _| Some(integer_binary(op, s, x, divisor));
            cases.push(case((op, divisor), s, move |x, _| x.binary(op, divisor as i64), expected));
        }
    }
    for op in [ShiftLeft, ShiftRight, ShiftRightUnsigned] {
        let expected = move |x, y| Some(if y < width { integer_binary(op, s, x, y) } else { x });
        cases.push(case(op, s, move |x, y| y.lt_unsigned(width as i64).select(x.binary(op, y), x), expected));
    }
    let is_less = move |x, y| 0u64.wrapping_sub((signed(s, x) < signed(s, y)).into());
    cases.extend([
        case(
            "Mask and",
            s,
            move |x, y| x.lt(y).cast(Cast::Signed, s) & y,
            move |x, y| Some(is_less(x, y) & y),
        ),
        case(
            "Or mask",
            s,
            move |x, y| x | x.lt(y).cast(Cast::Signed, s),
            move |x, y| Some(x | is_less(x, y)),
        ),
        case(
            "Negated flag",
            s,
            move |x, y| -x.lt(y).cast(Cast::Unsigned, s),
            move |x, y| Some(is_less(x, y)),
        ),
        case("Negate", s, |x, _| -x, |x, _| Some(x.wrapping_neg())),
        case("Abs", s, |x, _| x.abs(), move |x, _| Some(signed(s, x).unsigned_abs())),
        case("Popcount", s, |x, _| x.unary(Unary::Popcount), |x, _| Some(x.count_ones().into())),
        case(
            "Zeros",
            s,
            |x, _| x.unary(Unary::CountLeadingZeros),
            move |x, _| Some(u64::from(x.leading_zeros()) + width - 64),
        ),
    ]);
    if s == I16 && machine.has_half_conversion {
        let expected = |x, _| Some(float_bits(F32, f16::from_bits(x as u16).into()));
        cases.push(case(Cast::HalfToFloat, F32, |x, _| x.cast(Cast::HalfToFloat, F32), expected));
    }
    cases
}

fn in_memory(scalar: Scalar) -> Scalar {
    if scalar == Bool { I8 } else { scalar }
}

/// The operand on the `repeated` side is one lane in memory, which each op loads for itself.
fn check_type(s: Scalar, repeated: Option<usize>) {
    let values = samples(s);
    let pairs: Vec<_> = values.iter().flat_map(|&x| values.iter().map(move |&y| [x, y])).collect();
    let is_wanted = |each: &Configuration| repeated.is_none() || matches!(each.route, Route::Direct(_));
    for configuration in crate::configurations().filter(is_wanted) {
        let machine = Machine::of(configuration.isa);
        let cases = if s.is_float() { float_cases(s, machine) } else { integer_cases(s, machine) };
        let counts: &[usize] = match (configuration.route, configuration.runs()) {
            (Route::Direct(_), _) => &[1, 2, 3, 4, 5, 7, 8, 12, 16, 32, 64],
            _ if crate::is_long() => &[1, 2, 3, 4, 5, 7, 8, 12, 16, 32, 64],
            (_, true) => &[1, 3, 16],
            (_, false) => &[1, 4],
        };
        for &lanes in counts {
            let slot = 8 * lanes;
            let image = &configuration.compile(3, |_, pointers| {
                let whole =
                    [0, 1].map(|side| pointers[side].load(in_memory(s).lanes(lanes)).cast(Cast::Unsigned, s));
                for (index, case) in cases.iter().enumerate() {
                    let [x, y] = [0, 1].map(|side| {
                        if repeated == Some(side) { pointers[side].load(s).splat(lanes) } else { whole[side] }
                    });
                    let result = (case.emit)(x, y).cast(Cast::Unsigned, in_memory(case.result));
                    pointers[2].offset((index * slot) as i64).store(result);
                }
            });
            let call = |pairs: &[[u64; 2]]| {
                let [x, y] = [0, 1].map(|side| {
                    let bytes =
                        pairs.iter().flat_map(|pair| pair[side].to_le_bytes().into_iter().take(s.bytes()));
                    bytes.chain(std::iter::repeat(0)).take(slot).collect::<Vec<_>>()
                });
                Call { image, buffers: vec![x, y, vec![0; cases.len() * slot]], status: 0 }
            };
            let mut calls = Vec::from_iter(pairs.chunks(lanes).filter(|_| configuration.runs()).map(call));
            // SAFETY: each operand and each result has a slot with room for the widest type.
            unsafe { configuration.run(&mut calls) };
            for (pairs, call) in pairs.chunks(lanes).zip(calls) {
                for (case, output) in cases.iter().zip(call.buffers[2].chunks(slot)) {
                    for (pair, bytes) in pairs.iter().zip(output.chunks(case.result.bytes())) {
                        let [x, y] = [0, 1]
                            .map(|side| if repeated == Some(side) { pairs[0][side] } else { pair[side] });
                        let found = bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte));
                        let Some(expected) = (case.expected)(x, y) else { continue };
                        let is_nan = |bits| case.result.is_float() && float(case.result, bits).is_nan();
                        assert!(
                            found == expected & mask(case.result) || is_nan(found) && is_nan(expected),
                            "{configuration:?} {s:?}x{lanes} {}: {x:#x}, {y:#x} gave {found:#x}, not {expected:#x}",
                            case.name
                        );
                    }
                }
            }
        }
    }
}

#[test]
fn integers() {
    [Bool, I8, I16, I32, I64].into_iter().for_each(|scalar| check_type(scalar, None));
}

#[test]
fn floats() {
    [F32, F64].into_iter().for_each(|scalar| check_type(scalar, None));
}

/// With AVX-512, the op's own instruction can do the repeating.
#[test]
fn operands_repeated_from_memory() {
    for scalar in [I16, I32, I64, F32, F64] {
        [0, 1].into_iter().for_each(|side| check_type(scalar, Some(side)));
    }
}

#[test]
fn bytes_of_a_truncated_vector_are_repeated() {
    let input = [0, 1, 0x1fe, 0x103, 4, 5, 6, 7];
    crate::check(&input, &[3f32, 3.0, 3.0, -2.0], |b, input, output| {
        let bytes = input.load(I32.lanes(8)).cast(Cast::Signed, I8);
        input.store(bytes);
        let [low, high] = [3, 2].map(|lane| bytes.shuffle(bytes, [lane; 4]).cast(Cast::Signed, F32));
        let joined = low.shuffle(high, [0, 1, 1, 5]);
        b.when(input.load(I8).eq(0), || output.store(joined));
    });
}

#[test]
fn lanes_move() {
    crate::check(
        &[10i32, 11, 12, 13, 14],
        &[14, 7, 12, 13, 10, 12, 12, 14, 1, 0, 10, 11, 3],
        |b, input, output| {
            let x = input.load(I32.lanes(5));
            let changed = x.with_lane(1, b.bits(I32, 7));
            output.store(x.shuffle(changed, [4, 6, 2, 8, 0]));
            output.offset(20).store(x.lane(2).splat(2));
            output.offset(28).store(x.lane(0).lt(11).select(x, changed.like(0)).lane(4));
            output.offset(32).store(x.eq(14).any().cast(Cast::Unsigned, I32));
            output.offset(36).store(x.eq(15).any().cast(Cast::Unsigned, I32));
            output.offset(40).store(x.shuffle(x, [0, 1]).reinterpret(F64.into()));
            output.offset(48).store(b.constant_lanes(F32, [1, 3]).to_bits().lane(1));
        },
    );
}
