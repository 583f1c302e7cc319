//! Runs StableHLO's public test programs, which are kept beside the repository.

use std::collections::HashMap;
use std::path::Path;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use wootz::Client;
use wootz_ir::{Literal, Op};
use wootz_runtime::ThreadPool;

use super::case::Case;
use super::{Verdict, find_files, for_each_in_parallel, host, judge_file, wide};
use crate::EngineChoice;

const ALLOWED_MISSES: &str = include_str!("../../tests/allowed_misses.txt");

/// What the reason for skipping a case must mention.
const EXCUSES: &[&str] = &[
    "`interpreter.print`",
    "`interpreter.probe`",
    "`check.expect_serialized_eq`",
    "quantised",
    "`chlo.scan`",
    "`chlo.ragged_dot`",
    "takes arguments",
];

#[test]
#[ignore = "it needs StableHLO's test suites in ../shared"]
fn interpreted_if_suites() {
    check_engine(EngineChoice { interpret: true });
}

#[test]
#[ignore = "it needs StableHLO's test suites in ../shared"]
fn compiled_if_suites() {
    check_engine(EngineChoice { interpret: false });
}

#[cfg(target_arch = "x86_64")]
mod exported {
    use std::sync::Mutex;

    use wootz_emulator::Emulator;

    use super::*;

    #[test]
    #[ignore = "it needs StableHLO's test suites in ../shared"]
    fn for_aarch64_if_suites() {
        check(Emulator::AARCH64, 11);
    }

    #[test]
    #[ignore = "it needs StableHLO's test suites in ../shared"]
    fn for_armv7_if_suites() {
        check(Emulator::ARMV7, 29);
    }

    #[test]
    #[ignore = "it needs StableHLO's test suites in ../shared"]
    fn for_cortex_m4_if_suites() {
        check(Emulator::CORTEX_M4, 31);
    }

    #[test]
    #[ignore = "it needs StableHLO's test suites in ../shared"]
    fn for_webassembly_if_suites() {
        check(Emulator::WASM, 37);
    }

    /// One pass gathers the cases, so that many can share an emulator, and a second judges them.
    fn check(emulator: Emulator, stride: usize) {
        const AT_ONCE: usize = 50;
        let stride = if env::var("WOOTZ_LONG").as_deref() == Ok("1") { 1 } else { stride };
        let cases = Mutex::new(Vec::new());
        check_suites(stride, |case| {
            // A library runs on one device.
            cases
                .lock()
                .unwrap()
                .extend(case.parallel.is_empty().then(|| (case.computation.clone(), case.arguments.clone())));
            None
        });
        let cases = cases.into_inner().unwrap();
        let calls =
            Vec::from_iter(cases.iter().map(|(computation, arguments)| (computation, &arguments[..])));
        let outcomes =
            Vec::from_iter(calls.chunks(AT_ONCE).flat_map(|calls| emulator.run_all(calls).unwrap()));
        check_suites(stride, |case| {
            case.parallel.is_empty().then(|| {
                let at = calls.iter().position(|&call| call == (&case.computation, &case.arguments[..]));
                outcomes[at.expect("it was gathered")]
                    .as_ref()
                    .cloned()
                    .map_err(|error| anyhow::anyhow!("{error:#}"))
            })
        });
    }
}

fn check_engine(engine: EngineChoice) {
    let pool = ThreadPool::new(ThreadPool::default_threads().unwrap());
    check_suites(1, |case| Some(host::run(case, engine, &pool)));
}

/// Checks one file in every `stride`, but for the cases that `run` passes by.
fn check_suites(stride: usize, run: impl Fn(&Case) -> Option<Result<Vec<Literal>>> + Sync) {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/stablehlo");
    assert!(root.is_dir(), "{} is missing", root.display());
    let files = find_files(&["testdata", "interpret", "math"].map(|suite| root.join(suite))).unwrap();
    let allowances: HashMap<_, _> =
        Allowance::all().map(|allowance| (root.join(allowance.file), allowance)).collect();
    assert_eq!(allowances.keys().find(|file| !files.contains(file)), None, "a listed file does not exist");

    let files = Vec::from_iter(files.into_iter().step_by(stride));
    let judge = |file: &Path| {
        judge_file(file, |case| {
            let Some(results) = run(case).transpose()? else { return Ok(()) };
            match allowances.get(file) {
                Some(allowance) => allowance.verify(file, case, &results),
                None => case.verify(&results),
            }
        })
    };
    let mut faults = Vec::new();
    let report = |file: &Path, verdicts| {
        for (line, verdict) in verdicts {
            match verdict {
                Verdict::Passed => {}
                Verdict::Skipped(reason) if EXCUSES.iter().any(|excuse| reason.contains(excuse)) => {}
                Verdict::Skipped(cause) | Verdict::Failed(cause) => {
                    let cause = cause.replace(&format!("{}/", root.display()), "");
                    faults.push(format!("{}:{line}: {cause}", file.strip_prefix(&root)?.display()));
                }
            }
        }
        Ok(())
    };
    for_each_in_parallel(&files, Client::new().unwrap().threads(), judge, report).unwrap();
    assert!(faults.is_empty(), "{} cases failed:\n{}", faults.len(), faults.join("\n"));
}

/// A line of the list of allowed misses.
struct Allowance {
    reason: &'static str,
    bound: f64,
    file: &'static str,
}

impl Allowance {
    fn all() -> impl Iterator<Item = Self> {
        ALLOWED_MISSES.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).map(|line| {
            let [reason, bound, file] = Vec::from_iter(line.split_whitespace()).try_into().expect(line);
            Self { reason, bound: bound.parse().expect(line), file }
        })
    }

    /// Checks that the reason is true, and that the results are near a wider reference.
    fn verify(&self, file: &Path, case: &Case, results: &[Literal]) -> Result<()> {
        let reference = wide::results(case);
        let has = |wanted: fn(&Op) -> bool| case.computation.nodes().iter().any(|node| wanted(&node.op));
        let is_true = match self.reason {
            "contraction" => has(|op| matches!(op, Op::Dot { .. } | Op::Convolution(_))),
            "fft" => has(|op| matches!(op, Op::Fft { .. })),
            "disabled" => fs::read_to_string(file)?.contains("RUN-DISABLED"),
            "inexact" => {
                let rounded =
                    reference.iter().zip(results).map(|(wide, x)| wide::convert(wide, x.ty().element));
                case.verify(&rounded.collect::<Vec<_>>()).is_err()
            }
            _ => false,
        };
        ensure!(is_true, "`{}` is no reason to allow this file a miss", self.reason);

        for (actual, reference) in results.iter().zip(&reference).take(case.checks.len()) {
            let format = actual.ty().element.real().float_format().context("only floats may miss")?;
            let (actual, reference) = (wide::numbers(actual), wide::numbers(reference));
            let distance: f64 = actual.iter().zip(&reference).map(|(a, b)| (a - b).norm_sqr()).sum();
            let size: f64 = reference.iter().map(|z| z.norm_sqr()).sum();
            let error = (distance / size).sqrt() * f64::from(format.mantissa_bits).exp2();
            ensure!(error <= self.bound, "the norm-wise error is {error:.2} epsilon, above {}", self.bound);
        }
        Ok(())
    }
}
