//! Runs functions as libraries for other targets: under qemu, Node or Wine. Many share one link and one start.

mod targets;

use std::fs::{self, File};
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, anyhow, bail, ensure};
use wootz::{Export, internal};
use wootz_ir::{Computation, ElementType, Literal, TensorType};

pub use crate::targets::Emulator;

const RUNNER: &str = include_str!("runner.c");
const KERNEL32: &str = "LIBRARY kernel32.dll\nEXPORTS\nExitProcess\nGetStdHandle\nWriteFile\n";
/// For one start, so that code which never ends fails its test.
const MOST_SECONDS: &str = "120";

/// A function that calls nothing of the host, and its arguments.
pub type Call<'c> = (&'c Computation, &'c [Literal]);

/// Why a call was not made.
#[derive(Debug, thiserror::Error)]
#[error("its buffers do not fit in the board's memory")]
pub struct TooLarge;

/// A call whose library is written.
struct Built {
    name: String,
    archive: String,
    arguments: Vec<u8>,
    argument_count: usize,
    results: Vec<TensorType>,
    /// Of the arguments, the results and scratch.
    sizes: Vec<usize>,
    stack_bytes: usize,
}

impl Emulator {
    pub fn run(&self, function: &Computation, arguments: &[Literal]) -> Result<Vec<Literal>> {
        self.run_all(&[(function, arguments)])?.remove(0)
    }

    /// The outcome of each call.
    pub fn run_all(&self, calls: &[Call]) -> Result<Vec<Result<Vec<Literal>>>> {
        let folder = tempfile::tempdir()?;
        let built = Vec::from_iter(
            calls.iter().enumerate().map(|(n, &call)| self.build(format!("f{n}"), call, folder.path())),
        );
        let (waiting, mut outcomes) = (Vec::from_iter(built.iter().flatten()), Vec::new());
        while outcomes.len() < waiting.len() {
            outcomes.extend(self.run_until_crash(&waiting[outcomes.len()..], folder.path())?);
        }
        let mut outcomes = outcomes.into_iter();
        Ok(built
            .into_iter()
            .map(|built| built.and_then(|_| outcomes.next().expect("each has run")))
            .collect())
    }

    fn build(&self, name: String, (function, arguments): Call, folder: &Path) -> Result<Built> {
        let mut export = Export::computation(&name, &internal::computation(function.clone()));
        if self.triple.contains("linux") {
            // Only the archive is needed.
            export = export.linker(folder.join("no linker"));
        }
        let exported = export.target(self.triple).cpu(self.cpu).write(folder)?;
        let header = fs::read_to_string(exported.header)?;
        let defined = |end: &str| -> Result<usize> {
            let start = format!("#define {}_{end} ", name.to_uppercase());
            Ok(header
                .lines()
                .find_map(|line| line.strip_prefix(&start))
                .context("a macro is missing")?
                .parse()?)
        };

        let results = function.types(function.results());
        let is_buffer = |ty: &&TensorType| ty.element != ElementType::Token;
        let buffers = arguments.iter().map(Literal::ty).chain(&results).filter(is_buffer);
        Ok(Built {
            archive: exported.archive.file_name().unwrap_or_default().display().to_string(),
            arguments: Vec::from_iter(arguments.iter().map(Literal::bytes)).concat(),
            argument_count: arguments.iter().map(Literal::ty).filter(is_buffer).count(),
            sizes: buffers.map(TensorType::bytes).chain([defined("SCRATCH_BYTES")?]).collect(),
            stack_bytes: defined("STACK_BYTES")?,
            results,
            name,
        })
    }

    /// The outcomes of at least one call: as many as fit in memory together, up to the first that crashes.
    fn run_until_crash(&self, calls: &[&Built], folder: &Path) -> Result<Vec<Result<Vec<Literal>>>> {
        let Some(count) =
            (1..=calls.len()).rfind(|&count| memory_bytes(&calls[..count]) <= self.memory_bytes)
        else {
            return Ok(vec![Err(anyhow!(TooLarge))]);
        };
        let calls = &calls[..count];
        let arguments = Vec::from_iter(calls.iter().map(|call| &call.arguments[..])).concat();
        let texts = [
            ("runner.c", RUNNER),
            self.system,
            ("kernel32.def", KERNEL32),
            ("cases.h", &in_c(calls)),
            ("cases.json", &in_json(calls)),
        ];
        texts.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))?;
        fs::write(folder.join("arguments"), arguments)?;
        if let Some((link, steps)) = self.build.split_last() {
            let archives = Vec::from_iter(calls.iter().map(|call| &*call.archive)).join(" ");
            steps.iter().try_for_each(|step| execute(step, folder, Stdio::null()))?;
            execute(&format!("{link} {archives} {}", self.libraries), folder, Stdio::null())?;
        }

        let start = format!("timeout {MOST_SECONDS} {}", self.start.replace("MODEL", self.model));
        let ending = execute(&start, folder, File::create(folder.join("output"))?.into());
        let output = fs::read(folder.join("output"))?;
        let mut rest = &output[..];
        let mut outcomes = Vec::from_iter(calls.iter().map_while(|call| call.read(&mut rest)));
        if outcomes.len() < calls.len() {
            outcomes.push(Err(ending.err().unwrap_or_else(|| anyhow!("the runner wrote too little"))));
        }
        Ok(outcomes)
    }
}

impl Built {
    /// Takes the call's outcome from the runner's output, if it is there.
    fn read(&self, output: &mut &[u8]) -> Option<Result<Vec<Literal>>> {
        let status = i32::from_le_bytes(*output.split_off(..4)?.first_chunk()?);
        let results = self.results.iter().map(|ty| Some((ty, output.split_off(..ty.bytes())?)));
        let results = results.collect::<Option<Vec<_>>>()?;
        let outcome = || match status {
            0 => results.into_iter().map(|(ty, bytes)| Ok(Literal::from_bytes(ty.clone(), bytes)?)).collect(),
            -1 => bail!("it wrote past the end of a buffer"),
            -2 => bail!("it took more stack than its header says"),
            _ => bail!("status {status}"),
        };
        Some(outcome())
    }

    fn listed_sizes(&self) -> String {
        Vec::from_iter(self.sizes.iter().map(usize::to_string)).join(", ")
    }
}

/// All the arguments, and the largest call's buffers.
fn memory_bytes(calls: &[&Built]) -> usize {
    let largest = calls.iter().map(|call| call.sizes.iter().sum()).max().unwrap_or(0);
    calls.iter().map(|call| call.arguments.len()).sum::<usize>() + largest
}

fn in_c(calls: &[&Built]) -> String {
    let most = |measure: fn(&Built) -> usize| calls.iter().map(|call| measure(call)).max().unwrap_or(0);
    let declared = String::from_iter(calls.iter().map(|call| format!("run {}_run;\n", call.name)));
    let entry = |call: &&Built| {
        let Built { name, stack_bytes, argument_count, sizes, .. } = call;
        format!(
            "{{{name}_run, {stack_bytes}, {argument_count}, {}, (const size_t[]){{{}}}}},\n",
            sizes.len(),
            call.listed_sizes()
        )
    };
    format!(
        "#define BLOCK_BYTES {}\n#define MOST_BUFFERS {}\n{declared}static const struct test tests[] = {{\n{}{{0}}}};\n",
        most(|call| call.sizes.iter().map(|size| size + 128).sum()),
        most(|call| call.sizes.len()),
        String::from_iter(calls.iter().map(entry))
    )
}

fn in_json(calls: &[&Built]) -> String {
    let entry = |call: &&Built| {
        format!(
            r#"{{"name": "{}", "args": {}, "sizes": [{}]}}"#,
            call.name,
            call.argument_count,
            call.listed_sizes()
        )
    };
    format!("[{}]", Vec::from_iter(calls.iter().map(entry)).join(",\n"))
}

fn execute(command: &str, folder: &Path, output: Stdio) -> Result<()> {
    let words = Vec::from_iter(command.split_whitespace());
    let done = Command::new(words[0]).args(&words[1..]).current_dir(folder).stdout(output).output();
    let done = done.with_context(|| format!("cannot run {}: see scripts/setup.sh", words[0]))?;
    ensure!(done.status.success(), "{}: {}", done.status, String::from_utf8_lossy(&done.stderr));
    Ok(())
}
