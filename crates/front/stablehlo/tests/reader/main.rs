//! Tests of reading, specialising and printing.

mod algorithms;
mod artifacts;
mod bounded;
mod diagnostics;
mod hlo;
mod meaning;
mod mutation;
mod suites;

use std::path::{Path, PathBuf};

use wootz_ir::{Computation, Literal};
use wootz_stablehlo::{Result, parse, print};

fn read(text: &str) -> Result<Computation> {
    wootz_runtime::as_compiler(|| {
        let source = parse("test.mlir", text.as_bytes())?;
        source.specialize(source.entry()?, &[])
    })
}

#[track_caller]
fn assert_round_trip(name: &str, computation: &Computation) {
    let text = print(computation);
    let again = read(&text).unwrap_or_else(|error| panic!("{name} does not read back: {error}"));
    assert!(again == *computation, "{name} reads back differently:\n{text}\n{}", print(&again));
}

fn run(computation: &Computation, arguments: &[Literal]) -> Vec<Literal> {
    let Some(stateful) = wootz_ir::random::with_state(computation).unwrap() else {
        return wootz_interpret::evaluate(computation, arguments, &mut wootz_interpret::NoHost).unwrap();
    };
    let mut results =
        run(&stateful, &[arguments, &[Literal::from_slice(&[3], &[0u64; 3]).unwrap()]].concat());
    results.pop();
    results
}

fn is_set(variable: &str) -> bool {
    std::env::var(variable).is_ok_and(|value| value == "1")
}

/// The files in a folder of StableHLO's public tests.
fn suite(folder: &str) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../../shared/stablehlo").join(folder);
    let entries = folder.read_dir().unwrap_or_else(|_| panic!("{} is missing", folder.display()));
    let mut files: Vec<_> =
        entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file()).collect();
    files.sort();
    files
}

fn file_name(path: &Path) -> &str {
    path.file_name().unwrap().to_str().unwrap()
}
