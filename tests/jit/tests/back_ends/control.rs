//! Memory, calls and control flow.

use wootz_vir::Scalar::*;
use wootz_vir::{Cast, Effort, V};

use crate::check;

#[test]
fn loops_swap_their_state_and_nest() {
    check(&[10i64], &[55i64, 89, 45], |b, input, output| {
        let count = input.load(I64);
        let fibonacci =
            b.counted(b.index(0)..count, 1, &[b.index(0), b.index(1)], |_, s| vec![s[1], s[0] + s[1]]);
        let pairs = b.counted(b.index(1)..count, 1, &[b.index(0)], |outer, sum| {
            b.counted(b.index(0)..outer, 1, sum, |_, sum| vec![sum[0] + 1])
        });
        output.store(V::from_lanes(&[fibonacci[0], fibonacci[1], pairs[0]]));
    });
}

#[test]
fn branches_breaks_and_returns() {
    // 27 reaches 1 after 111 steps of the Collatz map.
    check(&[27i64], &[111i64, 5, 0], |b, input, output| {
        let steps = b.repeat(&[input.load(I64), b.index(0)], |s| {
            let odd = || {
                b.break_if(s[0].eq(1), &[s[1]]);
                vec![s[0] * 3 + 1]
            };
            vec![b.branch((s[0] & 1).eq(1), odd, || vec![s[0] >> 1])[0], s[1] + 1]
        })[0];
        output.store(steps);
        b.return_if(steps.eq(0), &[]);
        output.offset(8).store(b.rarely(steps.gt(100), || vec![b.index(5)], &[steps])[0]);
        b.return_if(steps.eq(111), &[]);
        output.offset(16).store(steps);
    });
}

/// At the quick level it is cut into parts. A mask, a stack slot and a sum cross every cut.
#[test]
fn a_very_long_function_keeps_its_values_and_returns_early() {
    const STEPS: i64 = 700;
    for stop in [3, 400, STEPS] {
        let sums = [0, 1, 2].map(|lane| (0..stop).map(|step| if lane == 1 { step } else { 2 * step }).sum());
        let expected = [&sums[..], &[i64::from(stop == STEPS)]].concat();
        check(&[5, -5, 5, stop], &expected, |b, input, output| {
            let (x, stop) = (input.load(I64.lanes(3)), input.offset(24).load(I64));
            let (is_negative, slot) = (x.lt(0), b.stack_slot(24));
            let mut sum = x.like(0);
            for step in 0..STEPS {
                b.return_if(stop.eq(step), &[]);
                slot.store(sum + step);
                let twice = b.counted(b.index(0)..b.index(2), 1, &[sum], |_, sum| vec![sum[0] + step])[0];
                sum = is_negative.select(slot.load(x.ty()), twice);
                output.store(sum);
            }
            output.offset(24).store(b.index(1));
        });
    }
}

#[test]
fn calls_pass_any_vectors_between_levels() {
    for lanes in [1, 3, 8, 40] {
        let input: Vec<_> = (0..lanes).map(|lane| lane as f32).collect();
        let expected: Vec<_> =
            input.iter().map(|&x| if x < 2.0 { 2.0 * x + 1.0 } else { 10.0 * x + 45.0 }).collect();
        check(&input, &expected, |b, input, output| {
            let x = input.load(F32.lanes(lanes));
            // More arguments and results than there are registers for.
            let arguments: Vec<_> = (0..10).map(|index| x + f64::from(index)).chain([x.lt(2.0)]).collect();
            let types: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
            let callee =
                b.module().define("reverse", Effort::Full, &types, |_, x| x.iter().rev().copied().collect());
            let direct = b.call(callee, &arguments);
            let result_types: Vec<_> = types.iter().rev().copied().collect();
            let indirect = b.call_indirect(b.function_address(callee), &arguments, &result_types);
            let add = b.module().define("add", Effort::Quick, &[x.ty(); 2], |_, x| vec![x[0] + x[1]]);
            let sum = direct[1..].iter().copied().reduce(|x, y| b.call_pure(add, &[x, y])).unwrap();
            output.store(indirect[0].select(indirect[9] + indirect[10], sum));
        });
    }
}

#[test]
fn calls_follow_the_c_convention() {
    extern "C" fn host(a: i64, x: f64, b: i32, y: f32) -> f64 {
        a as f64 * x + f64::from(b) * f64::from(y)
    }
    let here = crate::configurations().filter(|configuration| !configuration.is_emulated());
    crate::check_in(here, &[host as *const () as usize], &[-4.5f64], |b, input, output| {
        let arguments = [b.index(3), b.float(F64, 0.5), b.bits(I32, -3i64 as u64), b.float(F32, 2.0)];
        output.store(b.call_indirect(input.load(Ptr), &arguments, &[F64.into()])[0]);
    });
}

#[test]
fn masked_loads_touch_only_their_lanes() {
    check(&[3i32, 4, 5], &[3, 4, 5, 0, 0, 0, 0, 0, 0, 0, 0, 3, 0], |b, input, output| {
        let count = input.load_atomic(I32);
        let mask = b.constant_lanes(I32, 0..8).lt(count);
        let null = input.to_bits().min(0).cast(Cast::Bits, Ptr);
        null.prefetch();
        output.store(input.load_masked(I32, mask));
        output.offset(32).store(null.load_masked(I32, count.splat(3).lt(0)));
        output.offset(44).store(input.load_masked(I32, null.ne(input)));
        output.offset(48).store(null.load_masked(I32, null.eq(input)));
    });
}

#[test]
fn copies_of_every_length() {
    const ROW: usize = 300;
    let source: Vec<_> = (0..ROW).map(|index| (index % 251 + 1) as u8).collect();
    let rows = |lengths: &[usize]| -> Vec<u8> {
        lengths.iter().flat_map(|&length| [&source[..length], &[0; ROW][length..]].concat()).collect()
    };
    check(&source, &rows(&Vec::from_iter(0..ROW)), |b, input, output| {
        b.counted(b.index(0)..b.index(ROW as i64), 1, &[], |length, _| {
            b.copy(output.offset(length * ROW as i64), input, length);
            Vec::new()
        });
    });
    let known = [0, 1, 7, 100, 256, 257];
    check(&source, &rows(&known), |b, input, output| {
        for (row, length) in known.into_iter().enumerate() {
            b.copy(output.offset((row * ROW) as i64), input, b.index(length as i64));
        }
    });
}

#[test]
fn data_and_large_frames_are_aligned() {
    check(&[200_000i64], &[0i64, 0x0403, 9], |b, input, output| {
        let far = input.load(I64);
        let [first, second] = [&[9][..], &[1, 2, 3, 4]].map(|bytes| b.data_address(b.module().data(bytes)));
        b.when(far.gt(0), || {
            let (small, large) = (b.stack_slot(3), b.stack_slot(200_002));
            small.store(first.load(I8));
            large.offset(far).store(second.offset(2).load(I16));
            output.store((small.to_bits() | large.to_bits() | first.to_bits() | second.to_bits()) & 63);
            output.offset(8).store(large.offset(input.load_atomic(I64)).load(I16));
            output.offset(16).store(small.load(I8));
        });
    });
}

#[test]
fn the_clock_advances() {
    check(&[1_000_000i64], &[1u8], |b, input, output| {
        let start = b.clock();
        b.counted(b.index(0)..input.load(I64), 1, &[], |_, _| {
            input.load_atomic(I64);
            Vec::new()
        });
        output.store(b.clock().gt(start).cast(Cast::Unsigned, I8));
    });
}

#[test]
fn huge_blocks_compile() {
    let step = |[x, y]: [i64; 2], index: i64| [y, (x ^ index).wrapping_add(y)];
    check(&[1i64, 2], &[(1..6000).fold([1, 2], step)[1]], |_, input, output| {
        let start = [input.load(I64), input.offset(8).load(I64)];
        output.store((1..6000).fold(start, |[x, y], index: i64| [y, (x ^ index) + y])[1]);
    });
}
