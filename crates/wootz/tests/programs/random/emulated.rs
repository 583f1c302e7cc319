//! Random programs, exported for other targets and run under their emulators.

use wootz_emulator::{Emulator, TooLarge};
use wootz_ir::{Builder, Computation, ElementType, Literal, Op, Result, Tensor, TensorType, repeat};

use super::{RandomProgram, compare, data, effects, products, scope, search_among, seeds};

#[test]
fn exported_programs_match_the_interpreter() {
    check(&[("AArch64", Emulator::AARCH64)], 200, 10_000, any_program);
}

/// The plain level has neither extension, and the other processor has both.
#[test]
fn products_match_the_interpreter_with_and_without_extensions() {
    let emulators = [("plain", Emulator::AARCH64), ("extended", Emulator::AARCH64.of("neoverse-v1", "max"))];
    check(&emulators, 30, 3_000, |seed| scope::generate(seed, usize::MAX, products::STEPS));
}

#[test]
fn programs_with_narrow_pointers_match_the_interpreter() {
    let emulators =
        [("Armv7", Emulator::ARMV7), ("Cortex-M4", Emulator::CORTEX_M4), ("WebAssembly", Emulator::WASM)];
    check(&emulators, 32, 3_000, mixed_program);
}

#[test]
fn programs_on_the_other_bare_processors_match_the_interpreter() {
    check(
        &[("Cortex-M7", Emulator::CORTEX_M7), ("bare AArch64", Emulator::BARE_AARCH64)],
        12,
        1_000,
        mixed_program,
    );
}

#[test]
#[ignore = "it needs Wine, which only `make test-long` installs"]
fn programs_on_windows_match_the_interpreter_if_long() {
    let emulators = [("x86-64-v3", Emulator::WINDOWS), ("baseline", Emulator::WINDOWS.of("baseline", ""))];
    check(&emulators, 100, 500, mixed_program);
}

#[test]
fn a_narrow_lane_takes_no_bits_from_its_neighbour_as_webassembly_shifts_it() {
    let types = [ElementType::I8, ElementType::I16]
        .into_iter()
        .flat_map(|element| [2, 3, 6, 19].map(|count| TensorType::new(element, &[count])));
    let program = |ty: TensorType| {
        let bytes = [[4, 0xdb, 0x29, 0x2e], [4, 0, 0xdb, 0xdb]][ty.element.bytes() - 1].repeat(ty.count());
        let arguments = vec![Literal::from_bytes(ty.clone(), &bytes[..ty.bytes()]).unwrap()];
        RandomProgram {
            function: Builder::function("main", &[ty], |_, x| vec![x[0].shift_right_logical(x[0])]).unwrap(),
            arguments,
            donations: Vec::new(),
            seed: 0,
        }
    };
    let programs = Vec::from_iter(types.map(program));
    assert_eq!(verdicts(&[("WebAssembly", Emulator::WASM)], &programs), vec![Ok(()); programs.len()]);
}

/// Padding and a transpose make each column one vector, of just as many lanes as there are rows.
#[test]
fn short_vectors_are_narrowed_and_stored_whole() {
    use ElementType::{F32, F64, I8, I16, I32, I64};
    let program = |rows: usize, from: ElementType, to: ElementType| {
        let (ty, mut numbers) = (TensorType::new(from, &[rows, 3]), 10..);
        let arguments = vec![data::literal(&ty, |_| Literal::from_integer(from, numbers.next().unwrap()))];
        let function = Builder::function("main", &[ty], |builder, x| {
            vec![x[0].pad_axis(builder.zero(from), 1, 2, 7).transpose(&[1, 0]).convert(to)]
        });
        // An odd seed has the code tuned as hot, and so vectorised.
        RandomProgram { function: function.unwrap(), arguments, donations: Vec::new(), seed: 1 }
    };
    let narrowings =
        [(I64, I8), (I64, I16), (I64, I32), (I32, I8), (I32, I16), (I16, I8), (F64, I8), (F32, I8)];
    let each = |rows| narrowings.map(|(from, to)| program(rows, from, to));
    let programs = [2, 3, 5, 6, 7].map(each).concat();
    let emulators = [("AArch64", Emulator::AARCH64), ("WebAssembly", Emulator::WASM)];
    assert_eq!(verdicts(&emulators, &programs), vec![Ok(()); programs.len()]);
}

fn any_program(seed: u64) -> RandomProgram {
    without_effects(seed, scope::STEPS)
}

/// Most are of any op. The others have the products and batches that those seldom reach.
fn mixed_program(seed: u64) -> RandomProgram {
    match seed / 2 % 8 {
        6 => without_effects(seed, products::STEPS),
        7 => without_effects(seed, scope::BATCHED_STEPS),
        _ => any_program(seed),
    }
}

/// The runner has no feeds or custom calls, so a seed draws again until it needs none.
fn without_effects(seed: u64, steps: scope::Moves) -> RandomProgram {
    let mut draws = (0..).map(|draw: u64| scope::generate(seed + (draw << 40), usize::MAX, steps));
    draws.find(|program| !effects::has_any(&program.function)).unwrap()
}

/// Runs the programs many at a time, and shrinks those that fail one at a time.
fn check(emulators: &[(&str, Emulator)], quick: u64, long: u64, generate: impl Fn(u64) -> RandomProgram) {
    const AT_ONCE: usize = 50;
    let mut failures = Vec::new();
    for seeds in Vec::from_iter(seeds(quick, long)).chunks(AT_ONCE) {
        let programs = Vec::from_iter(seeds.iter().map(|&seed| generate(seed)));
        for (&seed, verdict) in seeds.iter().zip(verdicts(emulators, &programs)) {
            failures.extend(
                verdict.inspect_err(|fault| eprintln!("WOOTZ_SEED={seed}: {fault}")).err().map(|_| seed),
            );
        }
    }
    let alone = |program: &RandomProgram| verdicts(emulators, std::slice::from_ref(program)).remove(0);
    search_among(failures.iter().copied(), false, generate, alone);
    assert!(failures.is_empty(), "these seeds fail only among others: {failures:?}");
}

/// An odd seed's program is tuned as hot code.
fn verdicts(emulators: &[(&str, Emulator)], programs: &[RandomProgram]) -> Vec<Result<(), String>> {
    let tuned = |program: &RandomProgram| match program.seed % 2 {
        1 => heated(&program.function).unwrap(),
        _ => program.function.clone(),
    };
    let functions = Vec::from_iter(programs.iter().map(tuned));
    let calls = Vec::from_iter(functions.iter().zip(programs.iter().map(|program| &program.arguments[..])));
    let expected: Vec<Vec<Literal>> = programs.iter().map(|program| program.interpret().results).collect();
    let mut verdicts = vec![Ok(()); programs.len()];
    for (name, emulator) in emulators {
        for (at, outcome) in emulator.run_all(&calls).unwrap().into_iter().enumerate() {
            if outcome.as_ref().is_err_and(|error| error.is::<TooLarge>()) {
                eprintln!("seed {} is too large for the {name}", programs[at].seed);
                continue;
            }
            let results = outcome.map_err(|error| format!("{error:#}"));
            let verdict =
                results.and_then(|results| compare::results(&programs[at].function, &results, &expected[at]));
            verdicts[at] = verdicts[at].clone().and(verdict.map_err(|fault| format!("{name}: {fault}")));
        }
    }
    verdicts
}

#[test]
fn a_library_refuses_a_processor_that_lacks_its_extensions() {
    let program = scope::generate(0, usize::MAX, products::STEPS);
    // qemu's Cortex-A76 has the dot product, but not BF16.
    for (built_for, runs_on, is_refused) in [
        ("neoverse-n1", "cortex-a53", true),
        ("neoverse-n1", "cortex-a76", false),
        ("neoverse-v1", "cortex-a76", true),
    ] {
        let outcome = Emulator::AARCH64.of(built_for, runs_on).run(&program.function, &program.arguments);
        let refusal = outcome.err().map(|error| error.to_string());
        assert_eq!(
            refusal.as_ref().map(|text| text.contains("status 3")),
            is_refused.then_some(true),
            "{refusal:?}"
        );
    }
}

/// The same function inside two loops that each run once, but whose lengths the compiler cannot know.
fn heated(function: &Computation) -> Result<Computation> {
    Builder::try_function("main", &function.types(function.parameters()), |builder, arguments| {
        let types = function.types(function.results());
        let blanks = Vec::from_iter(types.iter().map(|ty| builder.zero(ty.element).splat(&ty.dims)));
        repeat(once(builder), &blanks, arguments, |outer, blanks, arguments| {
            repeat(once(outer.builder()), blanks, arguments, |inner, _, arguments| {
                // Nothing that comes through a barrier is moved out of a loop.
                let hidden = inner.builder().apply_many(Op::Barrier, &[&[inner], arguments].concat())?;
                inner.builder().expand(function, &hidden[1..])
            })
        })
    })
}

fn once(builder: &Builder) -> std::ops::Range<Tensor<'_>> {
    builder.index(ElementType::I32, 0)..builder.index(ElementType::I32, 1).apply(Op::Barrier)
}
