//! Random programs as NEON code: exported for AArch64, and run under an emulator.

use wootz_emulator::Emulator;
use wootz_ir::{Builder, Computation, ElementType, Op, Result, Tensor, repeat};

use super::{compare, effects, products, scope, search};

/// An odd seed's program is tuned as hot code.
#[test]
fn exported_programs_match_the_interpreter() {
    let emulator = Emulator::new().unwrap();
    // The plain call of a library has no feeds or custom calls, so a seed draws again until it needs none.
    let generate = |seed: u64| {
        let mut draws = (0..).map(|draw: u64| scope::generate(seed + (draw << 40), usize::MAX, scope::STEPS));
        draws.find(|program| !effects::has_any(&program.function)).unwrap()
    };
    search(200, 10_000, generate, |program| {
        let is_hot = program.seed % 2 == 1;
        let function = if is_hot { heated(&program.function).unwrap() } else { program.function.clone() };
        let results = emulator.run(&function, &program.arguments).map_err(|error| format!("{error:#}"));
        results
            .and_then(|results| compare::results(&program.function, &results, &program.interpret().results))
            .map_err(|fault| format!("Neon{}: {fault}", if is_hot { ", hot" } else { "" }))
    });
}

/// The plain level has neither extension, and the other processor has both.
#[test]
fn products_match_the_interpreter_with_and_without_extensions() {
    let emulators = [Emulator::new().unwrap(), Emulator::new().unwrap().of("neoverse-v1", "max")];
    search(
        40,
        3_000,
        |seed| scope::generate(seed, usize::MAX, products::STEPS),
        |program| {
            let emulator = &emulators[usize::from(program.seed % 4 > 0)];
            let results =
                emulator.run(&program.function, &program.arguments).map_err(|error| format!("{error:#}"))?;
            compare::results(&program.function, &results, &program.interpret().results)
        },
    );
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
        let outcome =
            Emulator::new().unwrap().of(built_for, runs_on).run(&program.function, &program.arguments);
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
