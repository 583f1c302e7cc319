//! Random programs on our own back end, which must give the bits that LLVM gives.

use std::collections::BTreeMap;

use wootz_abi::Role;
use wootz_compile::{BackEnd, Extensions, Isa, Machine, Stages};
use wootz_engine::{Executable, Result};
use wootz_ir::Literal;
use wootz_jit::{Call, check_encodings, run_with_avx512};
use wootz_runtime::{Guard, ThreadPool, as_compiler};

use super::{Outcome, RandomProgram, compare, effects, products, scope, search, search_among, seeds};
use crate::native::{self, Options};

fn generate(seed: u64) -> RandomProgram {
    let steps = [
        scope::STEPS,
        scope::STEPS,
        scope::BATCHED_STEPS,
        scope::STEPS,
        products::STEPS,
        scope::STEPS,
        super::LINEAR_ALGEBRA,
    ];
    scope::generate(seed, usize::MAX, steps[seed as usize % steps.len()])
}

/// An odd seed's program is tuned as hot code.
fn options(program: &RandomProgram, machine: Machine, prefers_llvm: bool) -> Options {
    Options {
        donations: program.donations.clone(),
        is_all_hot: program.seed % 2 == 1,
        prefers_llvm,
        ..Options::new(machine)
    }
}

fn run(program: &RandomProgram, executable: &Executable, guard: Option<Guard>) -> Result<Outcome> {
    thread_local!(static POOL: ThreadPool = ThreadPool::new(1));
    let infeed = if effects::has_any(&program.function) { program.interpret().infeed } else { Vec::new() };
    POOL.with(|pool| program.run(executable, pool, &infeed, guard))
}

#[test]
fn both_give_the_same_bits() {
    let is_ours = |&machine: &Machine| {
        matches!(
            BackEnd::just_in_time(&Options { prefers_llvm: false, ..Options::new(machine) }),
            BackEnd::Direct(_)
        )
    };
    let machines = Vec::from_iter(native::machines().into_iter().filter(is_ours));
    if let Some(&own) = machines.first() {
        search(100, 100_000, generate, |program| {
            // Most programs are for the processor's own machine.
            let machine =
                machines.get(program.seed as usize / 2 % (2 * machines.len())).copied().unwrap_or(own);
            let outcomes = || {
                let [ours, llvm] = [false, true]
                    .map(|llvm| native::compile(&program.function, &options(program, machine, llvm)));
                let (ours, llvm) = (ours?, llvm?);
                Result::Ok([
                    run(program, &llvm, None)?,
                    run(program, &ours, Some(Guard::Before))?,
                    run(program, &ours, Some(Guard::After))?,
                ])
            };
            let [expected, guarded @ ..] = outcomes().map_err(|error| error.to_string())?;
            guarded.iter().try_for_each(|actual| {
                let [actual, expected] =
                    [actual, &expected].map(|outcome| [&outcome.results[..], &outcome.outfeed].concat());
                compare::bits(&actual, &expected).map_err(|fault| format!("{machine:?}: {fault}"))
            })
        });
    }
}

#[test]
fn a_disassembler_reads_what_the_emitter_meant() {
    let machines = [
        Machine::of(Isa::Avx2),
        Machine::of(Isa::Avx2).with(Extensions::ALL),
        Machine::of(Isa::Avx512),
        native::widest(),
    ];
    search(60, 10_000, generate, |program| {
        let options = options(program, machines[program.seed as usize / 2 % machines.len()], false);
        let stages =
            as_compiler(|| Stages::new(&program.function, &options)).map_err(|error| error.to_string())?;
        let Some(BackEnd::Direct(emitter)) = BackEnd::direct(options.machine) else {
            panic!("{:?} has an emitter", options.machine.isa)
        };
        check_encodings(&emitter.listing(&stages.module, stages.entry));
        Ok(())
    });
}

fn avx512_machine(program: &RandomProgram) -> Machine {
    let machines = [Machine::of(Isa::Avx512), Machine::of(Isa::Avx512).with(Extensions::BYTES)];
    machines[program.seed as usize / 2 % machines.len()]
}

/// Each program's results under the emulator, from the AVX-512 code of `back_end`.
fn emulated_with_avx512(programs: &[RandomProgram], back_end: fn(Machine) -> BackEnd) -> Vec<Vec<Literal>> {
    let compile = |program: &RandomProgram| {
        let options = options(program, avx512_machine(program), false);
        as_compiler(|| wootz_compile::generate(&program.function, &options, back_end(options.machine), None))
    };
    let compiled = Vec::from_iter(programs.iter().map(|program| compile(program).unwrap()));
    let mut calls = Vec::from_iter(compiled.iter().zip(programs).map(|((image, interface), program)| {
        let buffer = |allocation: &wootz_abi::Allocation| match allocation.role {
            Role::Parameter(parameter) | Role::Donated { parameter, .. } => {
                program.arguments[parameter].bytes().into()
            }
            Role::Constant(constant) => interface.constants[constant].bytes().into(),
            _ => vec![0xff; allocation.bytes_for(1)],
        };
        Call { image, buffers: interface.allocations.iter().map(buffer).collect(), status: 0 }
    }));
    run_with_avx512(&mut calls);
    let results = compiled.iter().zip(programs).zip(calls).map(|(((_, interface), program), call)| {
        assert_eq!(call.status, 0, "seed {}", program.seed);
        let types = program.function.types(program.function.results());
        let mut results = BTreeMap::new();
        for (allocation, bytes) in interface.allocations.iter().zip(&call.buffers) {
            if let Role::Result(result) | Role::Donated { result, .. } = allocation.role {
                results.insert(result, Literal::from_bytes(types[result].clone(), bytes).unwrap());
            }
        }
        results.into_values().collect()
    });
    results.collect()
}

/// The emitter's code must give the bits of LLVM's for the same plans on this processor. But Bochs 2.7 rounds a few
/// results wrongly, such as ties in `f16`. Where the two differ, it must give those of LLVM's under the emulator.
#[test]
#[ignore = "it needs the emulator Bochs, and minutes"]
fn avx512_gives_the_same_bits_under_an_emulator_if_long() {
    let (seeds, emitter) = (Vec::from_iter(seeds(0, 5_000)), |machine| BackEnd::direct(machine).unwrap());
    let mut differing = Vec::new();
    // The emulator is slow to start, so only a program that differs among others gets one to itself.
    for seeds in seeds.chunks(100) {
        let programs = seeds.iter().map(|&seed| generate(seed));
        let programs = Vec::from_iter(programs.filter(|program| !effects::has_any(&program.function)));
        for (program, actual) in programs.iter().zip(emulated_with_avx512(&programs, emitter)) {
            let options = options(program, avx512_machine(program).on_host(), true);
            let expected =
                run(program, &native::compile(&program.function, &options).unwrap(), None).unwrap();
            differing.extend(compare::bits(&actual, &expected.results).is_err().then_some(program.seed));
        }
    }
    search_among(differing.iter().copied(), false, generate, |program| {
        let [actual, expected] = [emitter, |_| BackEnd::Llvm]
            .map(|back_end| emulated_with_avx512(std::slice::from_ref(program), back_end).remove(0));
        compare::bits(&actual, &expected)
    });
    eprintln!("the emulator and this processor differ on {differing:?}");
    assert!(differing.len() <= seeds.len().div_ceil(100), "that is too many to be the emulator's rounding");
}

#[test]
fn instructions_that_the_emitter_has_not_run_are_left_to_llvm() {
    let is_ours = |machine: Machine, factor: &str, sum: &str| {
        let (factor, sum) = (format!("tensor<256x256x{factor}>"), format!("tensor<256x256x{sum}>"));
        let text = format!(
            "func.func @main(%a: {factor}, %b: {factor}) -> {sum} {{
               %c = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : ({factor}, {factor}) -> {sum}
               return %c : {sum}
             }}"
        );
        let function =
            wootz_stablehlo::parse("product", text.as_bytes()).unwrap().specialize("main", &[]).unwrap();
        let options = Options { prefers_llvm: false, ..Options::new(machine) };
        matches!(as_compiler(|| Stages::new(&function, &options)).unwrap().back_end, BackEnd::Direct(_))
    };
    let avx_vnni = Machine::of(Isa::Avx2).with(Extensions::ALL);
    assert!(!is_ours(avx_vnni, "i8", "i32") && is_ours(avx_vnni, "f32", "f32"));
    assert!(is_ours(Machine::of(Isa::Avx2), "i8", "i32") && is_ours(native::widest(), "i8", "i32"));
}

#[test]
fn rows_that_are_shorter_than_half_a_register_are_interleaved() {
    let text =
        "func.func @main(%i: tensor<i8>, %j: tensor<i8>, %row: tensor<1x2x4xui8>, %x: tensor<2x2x4xui8>)
          -> tensor<2x4x2xui8> {
        %y = stablehlo.dynamic_update_slice %x, %row, %i, %j, %j
          : (tensor<2x2x4xui8>, tensor<1x2x4xui8>, tensor<i8>, tensor<i8>, tensor<i8>) -> tensor<2x2x4xui8>
        %z = stablehlo.transpose %y, dims = [1, 2, 0] : (tensor<2x2x4xui8>) -> tensor<2x4x2xui8>
        return %z : tensor<2x4x2xui8>
      }";
    let function = wootz_stablehlo::parse("rows", text.as_bytes()).unwrap().specialize("main", &[]).unwrap();
    let bytes = [vec![1], vec![0], Vec::from_iter(100..108), Vec::from_iter(0..16)];
    let types = function.types(function.parameters());
    let arguments = Vec::from_iter(
        types.iter().zip(&bytes).map(|(ty, bytes)| Literal::from_bytes(ty.clone(), bytes).unwrap()),
    );
    let expected = Vec::from_iter((0..8).flat_map(|lane| [lane, 100 + lane]));
    for machine in native::machines() {
        let executable = native::compile(&function, &Options::new(machine)).unwrap();
        assert_eq!(native::run(&executable, &arguments).unwrap()[0].bytes()[..], expected[..], "{machine:?}");
    }
}
