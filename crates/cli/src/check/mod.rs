//! `wootz check`.

mod case;
mod compare;
mod host;
mod progress;
#[cfg(test)]
mod suites;
#[cfg(test)]
mod wide;

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::{fs, panic, thread};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use walkdir::WalkDir;
use wootz::{Client, Device, internal};
use wootz_engine::Array;
use wootz_ir::Literal;
use wootz_runtime::{ThreadPool, as_compiler};
use wootz_stablehlo::ErrorKind;

use self::case::Case;
use self::progress::Progress;
use crate::EngineChoice;
use crate::device::DeviceChoice;
use crate::model::literals;

#[derive(Args)]
pub struct Options {
    /// Programs, or folders to search for .mlir and .mlirbc files
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    engine: EngineChoice,
    #[command(flatten)]
    device: DeviceChoice,
}

enum Verdict {
    Passed,
    Failed(String),
    Skipped(String),
}

/// Whether no case failed.
pub fn check(options: &Options, out: &mut dyn Write) -> Result<bool> {
    let (files, client, engine) = (find_files(&options.paths)?, options.device.client()?, options.engine);
    let pool = ThreadPool::new(client.threads());
    let run = |case: &Case| match *client.device() == Device::cpu() {
        true => host::run(case, engine, &pool),
        false => run_on_plugin(case, &client, engine),
    };
    let mut progress = Progress::new(files.len());
    let (mut passed, mut failed, mut skipped) = (0, 0, 0);
    let judge = |file: &Path| judge_file(file, |case| case.verify(&run(case)?));
    for_each_in_parallel(&files, client.threads(), judge, |file, verdicts| {
        for (line, verdict) in verdicts {
            let (count, remark) = match verdict {
                Verdict::Passed => (&mut passed, None),
                Verdict::Failed(cause) => (&mut failed, Some(("FAILED", cause))),
                Verdict::Skipped(reason) => (&mut skipped, Some(("skipped", reason))),
            };
            *count += 1;
            if let Some((word, why)) = remark {
                progress.clear();
                writeln!(out, "{word} {}:{line}\n    {}", file.display(), why.replace('\n', "\n    "))?;
            }
        }
        progress.advance();
        Ok(())
    })?;
    progress.clear();
    writeln!(out, "{passed} passed, {failed} failed, {skipped} skipped")?;
    Ok(failed == 0)
}

fn find_files(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
        let earlier = files.len();
        for entry in WalkDir::new(path).follow_links(true).sort_by_file_name() {
            let entry = entry.map_err(|error| anyhow!("{error}"))?;
            let is_program =
                entry.path().extension().is_some_and(|ending| ending == "mlir" || ending == "mlirbc");
            if !entry.file_type().is_dir() && (is_program || entry.depth() == 0) {
                files.push(entry.into_path());
            }
        }
        ensure!(files.len() > earlier, "{} has no .mlir or .mlirbc file", path.display());
    }
    Ok(files)
}

/// Does `work` on several threads, and hands the outcomes to `report` in the files' order.
fn for_each_in_parallel<T: Send>(
    files: &[PathBuf],
    threads: usize,
    work: impl Fn(&Path) -> T + Sync,
    mut report: impl FnMut(&Path, T) -> Result<()>,
) -> Result<()> {
    let (next, work) = (&AtomicUsize::new(0), &work);
    thread::scope(|scope| {
        let (sender, receiver) = mpsc::channel();
        for sender in std::iter::repeat_n(sender, threads.min(files.len())) {
            thread::Builder::new().spawn_scoped(scope, move || {
                let claims = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
                claims
                    .take_while(|&at| at < files.len())
                    .all(|at| sender.send((at, as_compiler(|| work(&files[at])))).is_ok())
            })?;
        }
        let (mut early, mut due) = (BTreeMap::new(), 0);
        for (index, outcome) in receiver {
            early.insert(index, outcome);
            while let Some(outcome) = early.remove(&due) {
                report(&files[due], outcome)?;
                due += 1;
            }
        }
        Ok(())
    })
}

/// The verdict on each case of a file, with the line that it starts on.
fn judge_file(file: &Path, test: impl Fn(&Case) -> Result<()>) -> Vec<(usize, Verdict)> {
    let name = file.display().to_string();
    let bytes = match fs::read(file) {
        Ok(bytes) => bytes,
        Err(error) => return vec![(1, Verdict::Failed(format!("cannot read it: {error}")))],
    };
    let judge = |(line, text): (usize, Vec<u8>)| {
        // One bug should not hide the other verdicts.
        let verdict = panic::catch_unwind(panic::AssertUnwindSafe(|| judge_case(&name, &text, &test)));
        (line, verdict.unwrap_or_else(|_| Verdict::Failed("Wootz panicked".into())))
    };
    split_cases(&bytes).into_iter().map(judge).collect()
}

/// Each case with its first line's number, after as many blank lines as keep the numbers right.
fn split_cases(bytes: &[u8]) -> Vec<(usize, Vec<u8>)> {
    let ends_line = |byte: &u8| matches!(byte, b'\n' | b'\r');
    let (mut cases, mut newlines) = (vec![(1, Vec::new())], 0);
    for line in bytes.chunk_by(|a, b| !ends_line(a) || [*a, *b] == *b"\r\n") {
        newlines += usize::from(line.ends_with(b"\n"));
        match cases.last_mut() {
            Some((_, text)) if !line.trim_ascii().ends_with(b"// -----") => text.extend(line),
            _ => cases.push((newlines + 1, vec![b'\n'; newlines])),
        }
    }
    let is_code = |line: &[u8]| !line.is_empty() && !line.starts_with(b"//");
    let has_code = |(_, text): &(usize, Vec<u8>)| text.split(ends_line).map(<[u8]>::trim_ascii).any(is_code);
    // A file with no code at all stays a case, which fails.
    if cases.iter().any(has_code) {
        cases.retain(has_code);
    }
    cases
}

fn judge_case(name: &str, text: &[u8], test: impl Fn(&Case) -> Result<()>) -> Verdict {
    let program = wootz_stablehlo::parse(name, text).and_then(|source| {
        let entry = source.entry()?;
        let is_closed = source.signature(entry)?.parameters.is_empty();
        let Some(main) = is_closed.then(|| source.specialize(entry, &[])).transpose()? else {
            return Ok(None);
        };
        let entry = entry.to_owned();
        Ok(Some((host::device_programs(source, &entry)?, main)))
    });
    match program {
        Ok(Some((parallel, main))) => {
            match Case::new(&main).and_then(|case| test(&Case { parallel, ..case })) {
                Ok(()) => Verdict::Passed,
                Err(error) => Verdict::Failed(format!("{error:#}")),
            }
        }
        Ok(None) => Verdict::Skipped("it takes arguments, so it cannot check itself".into()),
        Err(error) if error.kind == ErrorKind::Unsupported => Verdict::Skipped(error.message),
        Err(error) => Verdict::Failed(error.to_string()),
    }
}

fn run_on_plugin(case: &Case, client: &Client, engine: EngineChoice) -> Result<Vec<Literal>> {
    let executable =
        client.compile_with(&internal::computation(case.computation.clone()), &engine.options())?;
    let arguments =
        case.arguments.iter().map(|literal| Array::from_literal(literal).map(internal::from_engine));
    literals(executable.run(&arguments.collect::<Result<Vec<_>, _>>()?)?)
}
