//! Seeded random programs, on which the optimiser and generated code must agree with the interpreter.
//!
//! `WOOTZ_SEED` is the first seed and `WOOTZ_COUNT` the number of programs; `WOOTZ_LONG=1` asks for many.
//! A failure is shrunk and printed as StableHLO.

mod back_ends;
mod batches;
mod bounded;
mod compare;
mod control_flow;
mod coverage;
mod data;
mod effects;
mod elementwise;
#[cfg(target_arch = "x86_64")]
mod emulated;
mod indexing;
mod linalg;
mod made_rows;
mod merged;
mod products;
mod reductions;
mod rows;
mod scope;
mod shrink;
mod variables;
mod views;
mod xla;

use std::cell::{Cell, RefCell};
use std::io::Write;
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};

use wootz_compile::{Stages, restore, save};
use wootz_engine::{Array, Connections, Executable, Feed};
use wootz_interpret::evaluate;
use wootz_ir::{Computation, Literal};
use wootz_optimize::{Options, optimize};
use wootz_runtime::{Guard, ThreadPool};

use crate::native;

#[derive(Clone)]
struct RandomProgram {
    function: Computation,
    arguments: Vec<Literal>,
    /// Pairs of a parameter and a result.
    donations: Vec<(usize, usize)>,
    seed: u64,
}

#[derive(PartialEq)]
struct Outcome {
    results: Vec<Literal>,
    infeed: Vec<Literal>,
    outfeed: Vec<Literal>,
}

impl RandomProgram {
    fn interpret(&self) -> Outcome {
        let mut record = effects::Record::default();
        let results = evaluate(&self.function, &self.arguments, &mut record);
        let effects::Record { infeed, outfeed } = record;
        Outcome { results: results.expect("the interpreter runs every program"), infeed, outfeed }
    }

    /// Equal arguments are one buffer.
    fn run(
        &self,
        executable: &Executable,
        pool: &ThreadPool,
        items: &[Literal],
        guard: Option<Guard>,
    ) -> wootz_engine::Result<Outcome> {
        let [infeed, outfeed] = [(); 2].map(|()| Feed::new(NonZero::<usize>::MAX));
        for item in items {
            infeed.push(vec![Array::from_literal(item)?], None).expect("the feed is open");
        }
        infeed.close();
        let mut arguments = Vec::<Array>::new();
        for literal in &self.arguments {
            let array = Array::from_literal(literal)?;
            arguments.push(arguments.iter().find(|earlier| **earlier == array).cloned().unwrap_or(array));
        }
        let connections = Connections {
            pool: Some(pool),
            infeed: Some(&infeed),
            outfeed: Some(&outfeed),
            handler: Some(&mut effects::serve),
            guard,
            ..Connections::default()
        };
        let results = executable.run(arguments, connections)?;
        let literals = |arrays: Vec<Array>| arrays.iter().map(Array::to_literal).collect::<Result<_, _>>();
        let rest = |feed: &Feed| Vec::from_iter(std::iter::from_fn(|| feed.try_pop()).flatten());
        let infeed = items[..items.len() - rest(&infeed).len()].to_vec();
        Ok(Outcome { results: literals(results)?, infeed, outfeed: literals(rest(&outfeed))? })
    }

    fn judge(&self, actual: &Outcome, expected: &Outcome) -> Result<(), String> {
        if (&actual.infeed, &actual.outfeed) != (&expected.infeed, &expected.outfeed) {
            return Err("the feeds differ".into());
        }
        compare::results(&self.function, &actual.results, &expected.results)
    }
}

#[test]
fn optimised_programs_match_the_interpreter() {
    search(
        400,
        20_000,
        |seed| scope::generate(seed, 1000, scope::STEPS),
        |program| {
            let function =
                optimize(&program.function, &Options::default()).map_err(|error| error.to_string())?;
            program.judge(&RandomProgram { function, ..program.clone() }.interpret(), &program.interpret())
        },
    );
}

/// Most loops of the other programs mix their rows, or are too short to be worth a batch.
#[test]
fn batched_programs_match_the_interpreter() {
    let batched = Cell::new(0);
    check_compiled(120, 30_000, scope::BATCHED_STEPS, |executable| {
        batched.set(batched.get() + usize::from(has_a_batch(executable)));
    });
    eprintln!("{} programs had a batch", batched.get());
    assert!(batched.get() > 0);
}

/// Most products of the other programs are too small for the routine.
#[test]
fn products_match_the_interpreter() {
    let unseen = RefCell::new(Vec::from(products::PATHS));
    check_compiled(100, 30_000, products::STEPS, |executable| {
        let functions = &executable.native().expect("it is compiled").manifest().functions;
        unseen.borrow_mut().retain(|path| !functions.iter().any(|function| function.name.contains(path)));
    });
    assert!(unseen.borrow().is_empty(), "no program had {unseen:?}");
}

#[test]
fn programs_with_made_rows_match_the_interpreter() {
    for kind in 0..made_rows::KINDS.len() {
        let batched = Cell::new(0);
        check_compiled(32, 2000, &made_rows::KINDS[kind..=kind], |executable| {
            batched.set(batched.get() + usize::from(has_a_batch(executable)));
        });
        eprintln!("{} programs of kind {kind} had a batch", batched.get());
        assert!(batched.get() > 0);
    }
}

const LINEAR_ALGEBRA: scope::Moves =
    &[(6, linalg::any), (2, elementwise::binary), (1, views::concatenate), (1, views::transpose)];

/// The other programs seldom have a matrix that is large enough for a routine.
#[test]
fn programs_of_linear_algebra_match_the_interpreter() {
    let routines = Cell::new(0);
    check_compiled(80, 10_000, LINEAR_ALGEBRA, |executable| {
        let is_routine =
            |name: &&String| ["lu of", "qr of", "cholesky of"].iter().any(|op| name.starts_with(op));
        routines.set(routines.get() + native::kernel_names(executable).iter().filter(is_routine).count());
    });
    eprintln!("{} factorisations were routines", routines.get());
    assert!(routines.get() > 0);
}

fn has_a_batch(executable: &Executable) -> bool {
    native::kernel_names(executable).iter().any(|name| name.starts_with("batch of"))
}

#[test]
fn compiled_programs_match_the_interpreter() {
    check_compiled(360, 200_000, scope::STEPS, |_| {});
}

/// Where the processor lacks those instructions, the other tests never ask LLVM for them.
#[test]
fn programs_compile_for_the_widest_machine() {
    let steps = [scope::STEPS, scope::BATCHED_STEPS, products::STEPS];
    search(
        60,
        10_000,
        |seed| scope::generate(seed, usize::MAX, steps[seed as usize % steps.len()]),
        |program| {
            let options = native::Options {
                is_all_hot: program.seed % 2 == 1,
                prefers_llvm: true,
                ..native::Options::new(native::widest())
            };
            let compiled =
                wootz_runtime::as_compiler(|| Stages::new(&program.function, &options)?.assembly());
            compiled.map(drop).map_err(|error| error.to_string())
        },
    );
}

/// The seed picks the machine, and whether all code is tuned as if it were hot.
fn check_compiled(quick: u64, long: u64, steps: scope::Moves, observe: impl Fn(&Executable)) {
    let ([serial, parallel], machines) = ([1, 2].map(ThreadPool::new), native::machines());
    search(
        quick,
        long,
        |seed| scope::generate(seed, usize::MAX, steps),
        |program| {
            let (machine, is_hot) =
                (machines[program.seed as usize / 2 % machines.len()], program.seed % 2 == 1);
            let donations = program.donations.clone();
            let options = native::Options { donations, is_all_hot: is_hot, ..native::Options::new(machine) };
            let expected = program.interpret();
            let run = || {
                let one = native::compile(&program.function, &options)?;
                observe(&one);
                let saved = save(&one.native().expect("it is compiled").to_artifact(), Vec::new());
                // SAFETY: the bytes were saved just now.
                let (restored, _) = unsafe { restore(&saved)? };
                let two = Executable::load(&restored)?;
                let ways = [
                    (&one, &serial, None),
                    (&two, &parallel, None),
                    (&one, &serial, Some(Guard::Before)),
                    (&one, &serial, Some(Guard::After)),
                ];
                ways.iter()
                    .map(|&(code, pool, guard)| program.run(code, pool, &expected.infeed, guard))
                    .collect()
            };
            let outcomes: wootz_engine::Result<Vec<_>> = run();
            let verdict = outcomes.map_err(|error| error.to_string()).and_then(|outcomes| {
                program.judge(&outcomes[0], &expected)?;
                let odd = outcomes.iter().position(|outcome| *outcome != outcomes[0]);
                odd.map_or(Ok(()), |way| Err(format!("runs 0 and {way} differ")))
            });
            verdict.map_err(|fault| format!("{machine:?}{}: {fault}", if is_hot { ", all hot" } else { "" }))
        },
    );
}

/// `quick` seeds, or those that the environment asks for.
fn seeds(quick: u64, long: u64) -> std::ops::Range<u64> {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let count = number("WOOTZ_COUNT").unwrap_or(if number("WOOTZ_LONG") == Some(1) { long } else { quick });
    let first = number("WOOTZ_SEED").unwrap_or(0);
    first..first + count
}

/// Checks `quick` programs, or `long` on request, and prints the first few that fail.
fn search(
    quick: u64,
    long: u64,
    generate: impl Fn(u64) -> RandomProgram,
    check: impl Fn(&RandomProgram) -> Result<(), String>,
) {
    let seeds = seeds(quick, long);
    search_among(seeds.clone(), seeds.end - seeds.start != quick, generate, check);
}

fn search_among(
    seeds: impl Iterator<Item = u64>,
    shows_progress: bool,
    generate: impl Fn(u64) -> RandomProgram,
    check: impl Fn(&RandomProgram) -> Result<(), String>,
) {
    const SHOWN: usize = 12;
    let check = |program: &RandomProgram| {
        catch_unwind(AssertUnwindSafe(|| check(program))).unwrap_or_else(|_| Err("panicked".into()))
    };
    // Past the test harness's capture, so that a crash in generated code leaves its seed behind.
    let say = |text: String| std::io::stderr().write_all(text.as_bytes()).unwrap();
    let fails = |&seed: &u64| {
        if shows_progress {
            say(format!("seed {seed}\r"));
        }
        let program = generate(seed);
        let Err(fault) = check(&program) else { return false };
        let (RandomProgram { function, arguments, donations, .. }, fault) =
            shrink::shrink(program, fault, check);
        let text = wootz_stablehlo::print(&function);
        say(format!(
            "\nWOOTZ_SEED={seed}: {fault}\n{text}arguments: {arguments:?}\ndonations: {donations:?}\n"
        ));
        true
    };
    let failures = Vec::from_iter(seeds.filter(fails).take(SHOWN));
    assert!(failures.is_empty(), "these seeds fail: {failures:?}");
}
