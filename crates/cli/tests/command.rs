//! The command, run as a user runs it, in the folder `tests/data`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::tempdir;

const SCALED: &str = "arr_0: tensor<2x3xf32> =\n[[  1.0,  20.0, 300.0],\n [  4.0,  50.0, 650.0]]\n";

fn data() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data")
}

/// The exit status, standard output and standard error. `files` follow the words.
fn wootz(words: &str, files: &[&Path]) -> (i32, String, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wootz"));
    let output = command.current_dir(data()).args(words.split_whitespace()).args(files).output().unwrap();
    let [out, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    (output.status.code().unwrap(), out, errors)
}

#[track_caller]
fn succeeds(words: &str, files: &[&Path]) -> String {
    let (status, out, errors) = wootz(words, files);
    assert_eq!((status, &*errors), (0, ""), "wootz {words}");
    out
}

/// The one error message.
#[track_caller]
fn fails(words: &str, files: &[&Path]) -> String {
    let (status, out, errors) = wootz(words, files);
    assert_eq!((status, &*out, errors.matches("error:").count()), (1, "", 1), "wootz {words}: {errors}");
    errors.strip_prefix("error: ").unwrap().trim_end().into()
}

#[test]
fn every_format_gives_the_same_inputs() {
    for inputs in [
        "--input by_position.npz",
        "--input by_name_deflated.npz",
        "--input by_name.safetensors",
        "--input x.npy --input scale.npy",
        "--input x_fortran.npy --input scale.npy",
        "--input x_big_endian.npy --input scale.npy",
        "--input x_fortran_big_endian.npy --input scale.npy",
    ] {
        assert_eq!(succeeds(&format!("run scale.mlir --interpret {inputs}"), &[]), SCALED, "{inputs}");
    }
}

#[test]
fn narrow_types_come_and_go_as_void_arrays() {
    let expected = "\
arr_0: tensor<2x3xbf16> =\n[[1.0, 2.0, 3.0],\n [4.0, 5.0, 6.5]]
arr_1: tensor<2xf8E4M3FN> =\n[ -1.5, 448.0]
arr_2: tensor<2xf8E5M2> =\n[-1.5,  inf]
arr_3: tensor<2xi4> =\n[-8,  7]
arr_4: tensor<1xcomplex<f32>> =\n[1.0-2.0j]
arr_5: tensor<i1> = true
arr_6: tensor<0x2xui64> =\n[]
";
    assert_eq!(succeeds("run types.mlir --interpret --input types.npz", &[]), expected);
    let folder = tempdir().unwrap();
    let saved = folder.path().join("saved.npz");
    assert_eq!(succeeds("run types.mlir --interpret --input types.npz --output", &[&saved]), "");
    assert_eq!(succeeds("run types.mlir --interpret --input", &[&saved]), expected);
}

#[test]
fn the_extension_chooses_the_output_format() {
    let folder = tempdir().unwrap();
    for (name, start) in
        [("a.npz", &b"PK"[..]), ("a.npy", b"\x93NUMPY"), ("a.safetensors", b"\x40\0\0\0\0\0\0\0{")]
    {
        let saved = folder.path().join(name);
        succeeds("run scale.mlir --interpret --input by_position.npz --output", &[&saved]);
        assert!(fs::read(&saved).unwrap().starts_with(start), "{name}");
        let files = [&saved, Path::new("--input"), Path::new("scale.npy")];
        assert!(
            succeeds("run scale.mlir --interpret --input", &files).ends_with("500.0, 65000.0]]\n"),
            "{name}"
        );
    }
}

#[test]
fn a_wrong_input_is_named() {
    let takes = "the program takes `x` (arr_0), a tensor<2x3xf32>; `scale` (arr_1), a tensor<3xf32>";
    for (inputs, message) in [
        (
            "x_f64.npy",
            "input `x` (arr_0) should be a tensor<2x3xf32>, but in x_f64.npy it is a tensor<2x3xf64>",
        ),
        (
            "scale.npy",
            "input `x` (arr_0) should be a tensor<2x3xf32>, but in scale.npy it is a tensor<3xf32>",
        ),
        (
            "types.npz",
            "input `x` (arr_0) should be a tensor<2x3xf32>, but in types.npz it is a void array of shape [2, 3] \
             with 2-byte elements",
        ),
        ("x.npy", "no --input file has an array for `scale` (arr_1), a tensor<3xf32>"),
        ("by_position.npz --input x.npy", &format!("x.npy is one array too many: {takes}")),
        (
            "by_position.npz --input by_name.safetensors",
            "input `scale` (arr_1) is given twice, in by_position.npz and in by_name.safetensors",
        ),
        ("text.npy", "cannot read text.npy: its dtype, <U1, is not a type of tensor element"),
        ("scale.mlir", "cannot read scale.mlir: it is not a .npy, .npz or safetensors file"),
        ("absent.npz", "cannot read absent.npz: No such file or directory (os error 2)"),
    ] {
        assert_eq!(fails(&format!("run scale.mlir --input {inputs}"), &[]), message);
    }
    let stranger = fails("run too_large.mlir --input by_name.safetensors", &[]);
    assert_eq!(stranger, "by_name.safetensors has an array `scale`, but the program takes no input");
}

#[test]
fn a_truncated_input_is_refused() {
    let folder = tempdir().unwrap();
    for name in ["x.npy", "by_position.npz", "by_name_deflated.npz", "by_name.safetensors"] {
        let (bytes, cut) = (fs::read(data().join(name)).unwrap(), folder.path().join(name));
        for length in [0, 9, bytes.len() / 2, bytes.len() - 5] {
            fs::write(&cut, &bytes[..length]).unwrap();
            assert!(
                fails("run scale.mlir --input", &[&cut])
                    .starts_with(&format!("cannot read {}", cut.display()))
            );
        }
    }
}

#[test]
fn a_malformed_program_is_pointed_at() {
    let message = fails("run malformed.mlir", &[]);
    assert!(message.starts_with("malformed.mlir:2:26: ") && message.contains("%y"), "{message}");
}

#[test]
fn a_failed_run_leaves_the_output_alone() {
    let folder = tempdir().unwrap();
    let (old, new) = (folder.path().join("old.npz"), folder.path().join("new.safetensors"));
    fs::write(&old, "kept").unwrap();
    assert!(fails("run too_large.mlir --interpret --output", &[&old]).contains("out of memory"));
    assert!(fails("run types.mlir --interpret --input types.npz --output", &[&new]).contains("tensor<2xi4>"));
    assert_eq!(fs::read_to_string(&old).unwrap(), "kept");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}

#[test]
fn a_wrong_call_has_status_2() {
    for words in [
        "",
        "run",
        "check",
        "launch scale.mlir",
        "run scale.mlir --device gpu",
        "bench step.mlir --seconds x",
    ] {
        assert_eq!(wootz(words, &[]).0, 2, "wootz {words}");
    }
    assert!(succeeds("--help", &[]).contains("bench"));
}

fn assert_counts_cases(words: &str) {
    let expected = "\
FAILED cases.mlir:9
    cases.mlir:13:3: 1 of 2 elements are not within 0.0001; at [1], found -2.0 and expected -2.0005
skipped cases.mlir:18
    it takes arguments, so it cannot check itself
1 passed, 1 failed, 1 skipped
";
    let (status, out, _) = wootz(words, &[]);
    assert_eq!((status, &*out), (1, expected));
}

#[test]
fn check_counts_cases() {
    assert_counts_cases("check cases.mlir --interpret");
    assert!(fails("check absent", &[]).starts_with("cannot read absent"));
}

#[test]
fn check_finds_cases_with_any_line_ending() {
    let (folder, text) = (tempdir().unwrap(), fs::read_to_string(data().join("cases.mlir")).unwrap());
    for (name, ending) in [("crlf.mlir", "\r\n"), ("cr.mlir", "\r")] {
        fs::write(folder.path().join(name), format!("// A comment.\n{text}").replace('\n', ending)).unwrap();
    }
    let (_, out, _) = wootz("check --interpret", &[folder.path()]);
    assert!(out.contains("crlf.mlir:14:3: ") && out.ends_with("\n2 passed, 2 failed, 2 skipped\n"), "{out}");
}

mod compiled {
    use super::*;

    #[test]
    fn run_prints_results() {
        assert_eq!(succeeds("run scale.mlir --input by_position.npz", &[]), SCALED);
        assert!(fails("run too_large.mlir", &[]).contains("memory"));
    }

    #[test]
    fn check_counts_cases() {
        assert_counts_cases("check cases.mlir");
    }

    #[test]
    fn bench_times_and_profiles() {
        let report: Value =
            serde_json::from_str(&succeeds("bench step.mlir --seconds 0 --json --profile", &[])).unwrap();
        assert!(report["compile_s"].as_f64() > Some(0.0) && report["run_s"].as_f64() > Some(0.0), "{report}");
        let times: Vec<_> =
            report["kernels"].as_array().unwrap().iter().map(|k| k["time_s"].as_f64()).collect();
        assert!(!times.is_empty() && times.iter().rev().is_sorted(), "{report}");

        let table = succeeds("bench step.mlir --seconds 0 --profile", &[]);
        assert!(table.lines().any(|line| line.contains("GFLOP/s") && line.contains("step.mlir:")), "{table}");
        assert!(table.contains("longest path") && table.contains("on 64 cores"), "{table}");
    }

    #[test]
    fn bench_expects_a_speed_up_only_of_work_that_is_shared() {
        let folder = tempdir().unwrap();
        let profile = |length: usize| {
            let (ty, model) = (format!("tensor<{length}xf64>"), folder.path().join("sine.mlir"));
            let body = format!("%y = stablehlo.sine %x : {ty}\nreturn %y : {ty}");
            fs::write(&model, format!("func.func @main(%x: {ty}) -> {ty} {{\n{body}\n}}")).unwrap();
            let report = succeeds("bench --seconds 0.1 --json --profile", &[&model]);
            serde_json::from_str::<Value>(&report).unwrap()
        };
        let figure = |report: &Value, path: &str| report.pointer(path).and_then(Value::as_f64).unwrap();

        let small = profile(100);
        assert_eq!(
            ["/kernels/0/chunks", "/speed_up/16", "/speed_up/64"].map(|at| figure(&small, at)),
            [1.0; 3]
        );
        assert_eq!(small["work_s"], small["longest_path_s"]);

        let large = profile(1 << 21);
        let [few, many] = ["/speed_up/16", "/speed_up/64"].map(|at| figure(&large, at));
        assert!(figure(&large, "/kernels/0/chunks") >= 64.0, "{large}");
        assert!(4.0 < few && few < 16.0 && few < many && many < 64.0, "{large}");
        assert!(figure(&large, "/longest_path_s") * many <= figure(&large, "/work_s") * 1.001, "{large}");
    }
}

#[test]
fn a_second_start_takes_its_code_from_the_disk_cache() {
    use std::os::unix::fs::{MetadataExt, PermissionsExt};

    let scratch = tempdir().unwrap();
    let (cache, model) = (scratch.path().join("a cache"), scratch.path().join("scale.mlir"));
    let run = |program: &str| {
        fs::write(&model, program).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_wootz"));
        command.current_dir(data()).env("WOOTZ_CACHE", &cache).arg("run").arg(&model);
        String::from_utf8(command.args(["--input", "by_position.npz"]).output().unwrap().stdout).unwrap()
    };
    let entries = || Vec::from_iter(fs::read_dir(&cache).unwrap().map(|entry| entry.unwrap().path()));
    let program = fs::read_to_string(data().join("scale.mlir")).unwrap();

    assert_eq!(run(&program), SCALED);
    let [entry] = entries().try_into().unwrap();
    assert_eq!([&cache, &entry].map(|path| path.metadata().unwrap().mode() & 0o777), [0o700, 0o600]);
    // Compiling ends by putting a new file in the entry's place.
    let compiles = || {
        let before = fs::File::open(&entry).unwrap();
        assert_eq!(run(&program), SCALED);
        entry.metadata().unwrap().ino() != before.metadata().unwrap().ino()
    };
    assert!(!compiles());

    let whole = fs::read(&entry).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    for damaged in [&flipped, &whole[..whole.len() - 1], &[]] {
        fs::write(&entry, damaged).unwrap();
        assert!(compiles() && !compiles());
    }
    fs::set_permissions(&entry, fs::Permissions::from_mode(0o666)).unwrap();
    assert!(compiles() && !compiles());

    assert_ne!(run(&program.replace("multiply", "add")), SCALED);
    assert_eq!(entries().len(), 2);
}

#[test]
fn a_bounded_result_has_its_true_size() {
    let start = "arr_0: tensor<2x2xf32> =\n[[1.0, 2.0],\n [4.0, 5.0]]\n";
    assert_eq!(succeeds("run prefix.mlir --input x.npy", &[]), start);
    assert!(succeeds("info prefix.mlir", &[]).contains("arr_0: tensor<2x<=3xf32>"));
}
