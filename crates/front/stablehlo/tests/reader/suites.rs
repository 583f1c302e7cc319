//! StableHLO's public tests in text form.

use std::fs::read_to_string;

use wootz_stablehlo::{ErrorKind, parse};

use crate::{assert_round_trip, file_name, suite};

/// Each case of a file, after the line that it starts on.
fn cases(text: &str) -> impl Iterator<Item = (usize, &str)> {
    text.split("// -----")
        .scan(1, |line, case| Some((std::mem::replace(line, *line + case.matches('\n').count()), case)))
}

/// Whether the case uses something that Wootz is known to leave out.
fn is_left_out(case: &str) -> bool {
    const LEFT_OUT: &str = "!quant. interpreter. chlo.scan ragged_dot .all_gather .all_reduce .all_to_all .reduce_scatter \
        .collective_ .send .recv .async_ einsum .future xi10> sparse_tensor";
    LEFT_OUT.split_whitespace().any(|word| code(case).any(|line| line.contains(word)))
}

fn code(case: &str) -> impl Iterator<Item = &str> {
    case.lines().filter(|line| !line.trim_start().starts_with("//"))
}

#[test]
fn programs_read_and_round_trip() {
    let files = ["testdata", "interpret", "interpret/chlo", "math"].into_iter().flat_map(suite);
    let (mut count, mut faults) = (0, Vec::new());
    for path in files {
        for (line, case) in cases(&read_to_string(&path).unwrap()) {
            let name = format!("{}:{line}", file_name(&path));
            let outcome = parse(&name, case.as_bytes()).and_then(|source| {
                let is_static = |function: &&str| {
                    source
                        .signature(function)
                        .is_ok_and(|s| s.parameters.iter().all(|p| p.static_type().is_some()))
                };
                source.functions().filter(is_static).try_for_each(|function| {
                    source.specialize(function, &[]).map(|computation| assert_round_trip(&name, &computation))
                })
            });
            match outcome {
                Ok(()) => count += 1,
                Err(error) if error.kind == ErrorKind::Unsupported && is_left_out(case) => {}
                Err(error) => faults.push(error.to_string()),
            }
        }
    }
    println!("{count} cases read and printed");
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

/// Upstream's verifier lets these reduce from initial values that are not scalars. The specification
/// forbids that, and gives it no meaning.
const BEYOND_THE_SPECIFICATION: &[&str] =
    &["@reduce(%arg0: tensor<4x4xf32>, %arg1 : tensor<4xf32>)", "@reduce_window_with_non_scalar_block_arg"];

#[test]
#[ignore = "it needs StableHLO's test suites in ../shared"]
fn valid_programs_are_accepted_and_invalid_ones_refused_if_suites() {
    let (mut accepted, mut refused, mut skipped, mut faults) = (0, 0, 0, Vec::new());
    for path in suite("verify") {
        for (line, case) in cases(&read_to_string(&path).unwrap()) {
            let name = format!("{}:{line}", file_name(&path));
            let outcome = parse(&name, case.as_bytes()).and_then(|source| source.verify());
            let is_dynamic = code(case).any(|line| ["?x", "*x"].iter().any(|mark| line.contains(mark)));
            match (outcome, case.contains("expected-error")) {
                (Err(error), false) if is_dynamic && error.kind == ErrorKind::Invalid => {
                    faults.push(error.to_string())
                }
                _ if is_dynamic || is_left_out(case) => skipped += 1,
                (outcome, false)
                    if BEYOND_THE_SPECIFICATION.iter().any(|function| case.contains(function)) =>
                {
                    assert!(outcome.unwrap_err().message.contains("the initial value must be a tensor<f32>"));
                    skipped += 1;
                }
                (Ok(()), false) => accepted += 1,
                (Err(error), true) if error.kind == ErrorKind::Invalid => refused += 1,
                (Ok(()), true) => faults.push(format!("{name} is accepted")),
                (Err(error), _) => faults.push(error.to_string().lines().next().unwrap().into()),
            }
        }
    }
    println!("{accepted} accepted, {refused} refused, {skipped} skipped");
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
