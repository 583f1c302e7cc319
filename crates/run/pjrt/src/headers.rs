//! Has a C++ compiler check our declarations against the headers in TensorFlow's and jaxlib's wheels.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::{c, ffi, profiler};

/// Assertions that the C struct `name` has this size, and these fields with their offsets and sizes.
pub fn layout(name: &str, size: usize, fields: &[(&str, usize, usize)]) -> Vec<String> {
    let mut assertions = vec![format!("sizeof({name}) == {size}")];
    for (field, offset, size) in fields {
        let field = field.trim_start_matches("r#");
        assertions.push(format!("offsetof({name}, {field}) == {offset}"));
        assertions.push(format!("sizeof({name}::{field}) == {size}"));
    }
    assertions
}

/// A table's member as C names it: the functions, which have capitals, take the stem.
pub fn member(stem: &str, name: &str) -> String {
    if name.starts_with(char::is_uppercase) { format!("{stem}{name}") } else { name.into() }
}

fn check(package: &str, headers: &[&str], assertions: &[String]) {
    let packages = std::env::var_os("WOOTZ_SITE_PACKAGES").expect("WOOTZ_SITE_PACKAGES is set");
    let mut compiler = Command::new("c++")
        .args(["-std=c++17", "-fsyntax-only", "-fpermissive", "-w", "-x", "c++", "-", "-I"])
        .arg(Path::new(&packages).join(package).join("include"))
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    let includes = headers.iter().map(|header| format!("#include \"{header}\"\n"));
    let assertions = assertions.iter().map(|claim| format!("static_assert({claim}, \"{claim}\");\n"));
    let source: String = includes.chain(assertions).collect();
    compiler.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    assert!(compiler.wait().unwrap().success(), "the headers disagree: see the compiler's messages");
}

#[test]
#[ignore = "it needs the Python packages that `make test` puts in WOOTZ_SITE_PACKAGES"]
fn pjrt_is_as_its_headers_declare() {
    let headers = [
        "xla/pjrt/c/pjrt_c_api.h",
        "xla/pjrt/c/pjrt_c_api_ffi_extension.h",
        "xla/pjrt/c/pjrt_c_api_layouts_extension.h",
        "xla/pjrt/c/pjrt_c_api_profiler_extension.h",
        "xla/pjrt/c/pjrt_c_api_shardings_extension.h",
    ];
    check("tensorflow", &headers, &[c::assertions(), profiler::assertions()].concat());
}

#[test]
#[ignore = "it needs the Python packages that `make test` puts in WOOTZ_SITE_PACKAGES"]
fn ffi_is_as_its_header_declares() {
    check("jaxlib", &["xla/ffi/api/c_api.h"], &ffi::assertions());
}
