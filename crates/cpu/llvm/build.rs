//! With the `static` feature, links the parts of LLVM that Wootz uses into the binary.
//!
//! `llvm-sys` can do that too, but refuses to if any crate in the build asks for the shared library, and
//! features can only be added.

use std::path::PathBuf;
use std::process::Command;
use std::{env, io};

const PREFIX: &str = "LLVM_SYS_221_PREFIX";
/// Names those of LLVM's own dependencies that are to be linked in too, such as `zstd stdc++`.
const ARCHIVES: &str = "WOOTZ_LINK_STATICALLY";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-env-changed={PREFIX}");
    println!("cargo::rerun-if-env-changed={ARCHIVES}");
    if !cfg!(feature = "static") {
        return Ok(());
    }
    println!("cargo::rustc-link-search=native={}", llvm_config(&["--libdir"])?.trim());
    // Wootz makes no execution engine, but dropping one of inkwell's modules can free one.
    for flag in llvm_config(&["--libs", "x86", "aarch64", "arm", "webassembly", "executionengine"])?
        .split_whitespace()
    {
        // Left unbundled, the archives are not copied into this crate's own.
        println!("cargo::rustc-link-lib=static:-bundle={}", flag.trim_start_matches("-l"));
    }
    let is_apple = env::var("CARGO_CFG_TARGET_VENDOR").is_ok_and(|vendor| vendor == "apple");
    let system = llvm_config(&["--system-libs"])?;
    let named = system.split_whitespace().filter_map(|flag| flag.strip_prefix("-l"));
    let archives = env::var(ARCHIVES).unwrap_or_default();
    // Only LLVM's tool for Windows manifests reads XML.
    for library in named.filter(|&name| name != "xml2").chain([if is_apple { "c++" } else { "stdc++" }]) {
        let kind = if archives.split(' ').any(|name| name == library) { "static:-bundle" } else { "dylib" };
        println!("cargo::rustc-link-lib={kind}={library}");
    }
    Ok(())
}

fn llvm_config(arguments: &[&str]) -> io::Result<String> {
    let program = env::var_os(PREFIX)
        .map_or("llvm-config-22".into(), |prefix| PathBuf::from(prefix).join("bin/llvm-config"));
    let failure = |cause: String| io::Error::other(format!("{} failed: {cause}", program.display()));
    let output = Command::new(&program).arg("--link-static").args(arguments).output();
    let output = output.map_err(|error| failure(error.to_string()))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into()),
        false => Err(failure(String::from_utf8_lossy(&output.stderr).into())),
    }
}
