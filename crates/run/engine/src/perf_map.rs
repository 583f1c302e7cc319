//! The file in which `perf` looks for the names of generated code.

use std::fs::File;
use std::io::Write;
use std::{env, process};

use wootz_artifact::FunctionInfo;
use wootz_ir::{ErrorKind, Failure};

use crate::Result;

const PERF_MAP: &str = "WOOTZ_PERF_MAP";

/// Adds the functions of mapped code, if the environment asks for that.
pub(crate) fn add(code: &[u8], functions: &[FunctionInfo]) -> Result<()> {
    if env::var_os(PERF_MAP).is_none_or(|setting| setting.is_empty() || setting == "0") {
        return Ok(());
    }
    let start = code.as_ptr().addr();
    let line =
        |FunctionInfo { name, offset, size }: &_| format!("{:x} {size:x} wootz::{name}\n", start + offset);
    let (path, lines) =
        (format!("/tmp/perf-{}.map", process::id()), String::from_iter(functions.iter().map(line)));
    let file = File::options().create(true).append(true).open(&path);
    let written = file.and_then(|mut file| file.write_all(lines.as_bytes()));
    written
        .map_err(|cause| Failure::new(ErrorKind::Io, format!("cannot write {path} for {PERF_MAP}: {cause}")))
}
