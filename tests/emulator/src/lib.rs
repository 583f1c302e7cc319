//! Runs a function as an exported AArch64 library, under qemu-user, for the tests of NEON code.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;
use wootz::{Export, internal};
use wootz_ir::{Computation, ElementType, Literal};

const RUNNER: &str = include_str!("runner.c");

/// A folder with a program that loads a library and makes its plain call.
pub struct Emulator {
    folder: TempDir,
    built_for: &'static str,
    runs_on: &'static str,
}

impl Emulator {
    pub fn new() -> Result<Self> {
        let folder = tempfile::tempdir()?;
        fs::write(folder.path().join("runner.c"), RUNNER)?;
        let flags = ["-Wall", "-Wextra", "-Werror", "runner.c", "-o", "runner"];
        output(Command::new("aarch64-linux-gnu-gcc").args(flags).current_dir(&folder))?;
        Ok(Self { folder, built_for: "baseline", runs_on: "cortex-a53" })
    }

    /// Builds for one processor, by Wootz's name for it, and runs on another, by qemu's.
    pub fn of(self, built_for: &'static str, runs_on: &'static str) -> Self {
        Self { built_for, runs_on, ..self }
    }

    /// The function must call nothing of the host.
    pub fn run(&self, function: &Computation, arguments: &[Literal]) -> Result<Vec<Literal>> {
        let folder = tempfile::tempdir_in(&self.folder)?;
        let export = Export::computation("f", &internal::computation(function.clone()));
        let exported = export.target("aarch64-linux-gnu").cpu(self.built_for).write(&folder)?;
        let header = fs::read_to_string(exported.header)?;
        let scratch = header.lines().find_map(|line| line.strip_prefix("#define F_SCRATCH_BYTES "));

        let results = function.types(function.results());
        let buffers = arguments.iter().map(Literal::ty).chain(&results);
        let sizes = buffers.filter(|ty| ty.element != ElementType::Token).map(|ty| ty.bytes().to_string());
        let arguments = Vec::from_iter(arguments.iter().map(Literal::bytes)).concat();
        fs::write(folder.path().join("arguments"), &arguments)?;
        let mut qemu = Command::new("qemu-aarch64");
        qemu.args(["-cpu", self.runs_on, "-L", "/usr/aarch64-linux-gnu", "../runner"])
            .args(sizes)
            .args(scratch);
        let written = output(qemu.current_dir(&folder))?;

        let mut rest = &written[arguments.len()..];
        let result = |ty: wootz_ir::TensorType| {
            let bytes = rest.split_off(..ty.bytes()).context("the runner wrote too little")?;
            Ok(Literal::from_bytes(ty, bytes)?)
        };
        results.into_iter().map(result).collect()
    }
}

fn output(command: &mut Command) -> Result<Vec<u8>> {
    let output = command.output().with_context(|| format!("cannot run {command:?}: see scripts/setup.sh"))?;
    ensure!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    Ok(output.stdout)
}
