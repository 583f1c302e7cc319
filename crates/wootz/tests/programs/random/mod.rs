//! Seeded random programs, on which the optimiser and generated code must agree with the interpreter.
//!
//! `WOOTZ_SEED` is the first seed and `WOOTZ_COUNT` the number of programs; `WOOTZ_LONG=1` asks for many.
//! A failure is shrunk and printed as StableHLO.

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
mod reductions;
mod scope;
mod shrink;
mod variables;
mod views;
mod xla;

use std::io::Write;
use std::num::NonZero;
use std::panic::{AssertUnwindSafe, catch_unwind};

use wootz::internal::{self, Guard};
use wootz::{Array, Client, CompileOptions, Executable, Feed, InstructionSet, RunOptions};
use wootz_interpret::evaluate;
use wootz_ir::{Computation, Literal};
use wootz_optimize::{Options, optimize};

#[derive(Clone)]
struct Program {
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

impl Program {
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
        items: &[Literal],
        guard: Option<Guard>,
    ) -> wootz::Result<Outcome> {
        let (infeed, outfeed) = (Feed::new(), Feed::new());
        items.iter().try_for_each(|item| infeed.push([internal::array_from_literal(item)?]))?;
        infeed.close();
        let mut arguments = Vec::<Array>::new();
        for literal in &self.arguments {
            let array = internal::array_from_literal(literal)?;
            arguments.push(arguments.iter().find(|earlier| **earlier == array).cloned().unwrap_or(array));
        }
        let options = RunOptions::new().infeed(&infeed).outfeed(&outfeed);
        let results = executable.run_with(arguments, &guard.into_iter().fold(options, internal::guarded))?;
        let literals =
            |arrays: Vec<Array>| arrays.iter().map(internal::array_to_literal).collect::<Result<_, _>>();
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
            program.judge(&Program { function, ..program.clone() }.interpret(), &program.interpret())
        },
    );
}

/// The seed picks the instruction set, and whether all code is tuned as if it were hot.
#[test]
fn compiled_programs_match_the_interpreter() {
    let [serial, parallel] = [1, 2].map(|threads| {
        let mut client = Client::with_threads(NonZero::new(threads).unwrap());
        client.register(effects::TARGET, effects::serve);
        client
    });
    let sets = InstructionSet::available();
    search(
        360,
        200_000,
        |seed| scope::generate(seed, usize::MAX, scope::STEPS),
        |program| {
            let (set, is_hot) = (sets[program.seed as usize / 2 % sets.len()], program.seed % 2 == 1);
            let options = internal::without_disk_cache(CompileOptions::new().instruction_set(set));
            let options = program.donations.iter().fold(options, |options, &(p, r)| options.donate(p, r));
            let options = if is_hot { internal::all_hot(options) } else { options };
            let expected = program.interpret();
            let run = || {
                let one = internal::compile(&serial, &program.function, &options)?;
                let two = internal::deserialize(&parallel, &internal::serialize(&one, &[]).unwrap())?.0;
                let ways =
                    [(&one, None), (&two, None), (&one, Some(Guard::Before)), (&one, Some(Guard::After))];
                ways.iter().map(|&(code, guard)| program.run(code, &expected.infeed, guard)).collect()
            };
            let outcomes: wootz::Result<Vec<_>> = run();
            let verdict = outcomes.map_err(|error| error.to_string()).and_then(|outcomes| {
                program.judge(&outcomes[0], &expected)?;
                let odd = outcomes.iter().position(|outcome| *outcome != outcomes[0]);
                odd.map_or(Ok(()), |way| Err(format!("runs 0 and {way} differ")))
            });
            verdict.map_err(|fault| format!("{set:?}{}: {fault}", if is_hot { ", all hot" } else { "" }))
        },
    );
}

/// Checks `quick` programs, or `long` on request, and prints the first few that fail.
fn search(
    quick: u64,
    long: u64,
    generate: impl Fn(u64) -> Program,
    check: impl Fn(&Program) -> Result<(), String>,
) {
    const SHOWN: usize = 12;
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    let count = number("WOOTZ_COUNT").unwrap_or(if number("WOOTZ_LONG") == Some(1) { long } else { quick });
    let first = number("WOOTZ_SEED").unwrap_or(0);
    let check = |program: &Program| {
        catch_unwind(AssertUnwindSafe(|| check(program))).unwrap_or_else(|_| Err("panicked".into()))
    };
    // Past the test harness's capture, so that a crash in generated code leaves its seed behind.
    let say = |text: String| std::io::stderr().write_all(text.as_bytes()).unwrap();
    let fails = |&seed: &u64| {
        if count != quick {
            say(format!("seed {seed}\r"));
        }
        let program = generate(seed);
        let Err(fault) = check(&program) else { return false };
        let (Program { function, arguments, donations, .. }, fault) = shrink::shrink(program, fault, check);
        let text = wootz_stablehlo::print(&function);
        say(format!(
            "\nWOOTZ_SEED={seed}: {fault}\n{text}arguments: {arguments:?}\ndonations: {donations:?}\n"
        ));
        true
    };
    let failures = Vec::from_iter((first..first + count).filter(fails).take(SHOWN));
    assert!(failures.is_empty(), "these seeds fail: {failures:?}");
}
