//! `wootz explain`, `run --verify`, dumps and the map for `perf`, run as a user runs them.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Command, Stdio};

use tempfile::{TempDir, tempdir};

/// Closes an attribute, an element and a comment, and then runs a script and fetches an image.
const MARKUP: &str = "\"'></title></svg>--><script>document.title='ran'</script><img src=x>&amp;";

fn wootz(words: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_wootz"));
    command.current_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data")).env("WOOTZ_CACHE", "0");
    command.args(words.split_whitespace());
    command
}

/// Standard output and standard error.
#[track_caller]
fn ends_with(status: i32, command: &mut Command) -> [String; 2] {
    let output = command.output().unwrap();
    let texts = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(output.status.code(), Some(status), "{command:?}: {texts:?}");
    texts
}

#[track_caller]
fn prints(command: &mut Command) -> String {
    let [out, _] = ends_with(0, command);
    out
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    let text = Vec::from_iter(text.split_whitespace()).join(" ");
    for part in parts {
        assert!(text.contains(part), "no `{part}` in {text}");
    }
}

#[test]
fn every_stage_is_printed() {
    let stages: [(&str, &[&str]); 9] = [
        ("summary", &["input 6", "dot of 32x64, 64x64 layer.mlir:3:", "peak memory"]),
        ("input", &["stablehlo.tanh %3 : tensor<32x64xf32> loc(\"layer.mlir\":4:"]),
        ("fft", &["// After 06-fft module", "stablehlo.tanh"]),
        ("optimized", &["stablehlo.dot_general", "stablehlo.reduce"]),
        ("fusion", &["kernel 1: reduce", ": %sums = stablehlo.reduce(", "fold 64", "= stablehlo.tanh"]),
        // 32 by 64 and 64 by 64 floats come in, and 32 go out.
        (
            "buffers",
            &["parameters 24.0 KiB 24576", "results 128 B 128", "tensor<32x64xf32> 8.0 KiB scratch +"],
        ),
        ("vir", &["function @entry_", "function @reduce", "loop(", "= load %"]),
        ("llvm", &["define", "@reduce", "fmul"]),
        ("asm", &["entry_", "ret"]),
    ];
    for (stage, parts) in stages {
        assert_has(&prints(&mut wootz(&format!("explain layer.mlir --stage {stage}"))), parts);
    }
    assert_has(&prints(&mut wootz("explain step.mlir")), &["donated 16.0 KiB", "stages: summary, input"]);
    let [_, error] = ends_with(1, &mut wootz("explain layer.mlir --stage fuse"));
    assert_has(&error, &["error: there is no stage `fuse`", "fusion, schedule, buffers"]);
}

#[test]
fn a_dump_has_each_stage_even_if_the_code_is_cached() {
    let (folder, run) = (tempdir().unwrap(), "run scale.mlir --input by_position.npz");
    let (cache, dump) = (folder.path().join("cache"), folder.path().join("a dump"));
    let expected = prints(wootz(run).env("WOOTZ_CACHE", &cache));
    assert_eq!(fs::read_dir(&cache).unwrap().count(), 1);
    for name in ["0000-main", "0001-main"] {
        assert_eq!(prints(wootz(run).env("WOOTZ_CACHE", &cache).env("WOOTZ_DUMP", &dump)), expected);
        assert_has(&fs::read_to_string(dump.join(name).join("index.html")).unwrap(), &["Buffer lifetimes"]);
    }
    let dumped = dump.join("0000-main");
    for file in ["input.mlir", "optimized.mlir", "fusion.txt", "buffers.txt", "vir.txt", "llvm.ll", "asm.s"] {
        let explained = prints(wootz("explain scale.mlir --stage").arg(Path::new(file).file_stem().unwrap()));
        assert_eq!(fs::read_to_string(dumped.join(file)).unwrap(), explained, "{file}");
    }
    assert_eq!(prints(wootz("run --input by_position.npz").arg(dumped.join("input.mlir"))), expected);

    let [_, error] = ends_with(1, wootz(run).env("WOOTZ_DUMP", "scale.mlir/dump"));
    assert_has(&error, &["error: cannot write scale.mlir/dump for WOOTZ_DUMP"]);
}

#[test]
fn perf_is_told_the_names_of_kernels() {
    let mut child = wootz("bench layer.mlir --seconds 0")
        .env("WOOTZ_PERF_MAP", "1")
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    assert!(child.wait().unwrap().success());
    let path = format!("/tmp/perf-{}.map", child.id());
    let map = fs::read_to_string(&path).unwrap();
    fs::remove_file(path).unwrap();
    let line = map.lines().find(|line| line.contains(" wootz::reduce")).expect(&map);
    let [start, size] =
        [0, 1].map(|field| u64::from_str_radix(line.split(' ').nth(field).unwrap(), 16).unwrap());
    assert!(start > 1 << 20 && (16..1 << 16).contains(&size), "{line}");
}

#[test]
fn a_verified_run_prints_what_any_run_does() {
    let run = "run scale.mlir --input by_position.npz";
    let [out, verdict] = ends_with(0, wootz(run).arg("--verify"));
    assert_eq!(
        (out, &*verdict),
        (prints(&mut wootz(run)), "verified: the results equal the interpreter's\n")
    );
    ends_with(2, wootz(run).args(["--verify", "--interpret"]));
}

/// A folder with `model.mlir`, in which every name is markup, and the `page.html` that explains it.
fn page_of_markup(with_host_call: bool) -> (TempDir, String) {
    let folder = tempdir().unwrap();
    let [script, secret, model, page] =
        ["café.py", "secret.txt", "model.mlir", "page.html"].map(|name| folder.path().join(name));
    fs::write(&script, format!("\u{feff}y = tanh(x)  # {MARKUP}\r\n")).unwrap();
    fs::write(&secret, "swordfish\n").unwrap();
    let (name, ty) = (MARKUP.replace('"', "\\22") + "\\1B[2J", "tensor<64x64xf32>");
    let (script, secret) = (script.display(), secret.display());
    let last = if with_host_call { format!("custom_call @\"{name}\"(%3)") } else { "sine %3".into() };
    let text = format!(
        "func.func @main(%x: {ty}) -> {ty} {{
          %0 = stablehlo.tanh %x : {ty} loc(\"{script}\":1:5)
          %1 = stablehlo.dot_general %0, %x, contracting_dims = [1] x [0] : ({ty}, {ty}) -> {ty} loc(\"{name}\":1:1)
          %3 = stablehlo.dot_general %1, %0, contracting_dims = [1] x [0] : ({ty}, {ty}) -> {ty} loc(\"{secret}\":1:1)
          %4 = stablehlo.{last} : ({ty}) -> {ty}
          return %4 : {ty}
        }}"
    );
    fs::write(&model, text).unwrap();
    assert_eq!(prints(wootz("explain --html").args([&page, &model])), "");
    (folder, fs::read_to_string(page).unwrap())
}

#[test]
fn names_from_the_model_stay_text() {
    for (with_host_call, profile) in [(false, "outside kernels"), (true, "There is none: ")] {
        let (folder, page) = page_of_markup(with_host_call);
        let quoted = "<code>y = tanh(x) # &quot;'&gt;&lt;/title&gt;&lt;/svg&gt;--&gt;&lt;script&gt;";
        assert_has(&page, &[quoted, "&amp;amp;</code>", "café.py:1:5", "secret.txt:1:1", profile]);
        for part in ["<script", "<img", "swordfish"] {
            assert!(!page.contains(part), "{part}");
        }
        for stage in ["summary", "input", "fusion"] {
            let text = prints(wootz("explain --stage").arg(stage).arg(folder.path().join("model.mlir")));
            assert!(text.contains("[2J") && !text.contains('\x1b'), "{text}");
        }
    }
}

#[test]
#[ignore = "it starts Chromium, so only `make test-long` runs it"]
fn a_browser_finds_the_drawings_and_runs_nothing_if_long() {
    let (folder, _) = page_of_markup(false);
    let mut chromium = Command::new("chromium");
    chromium.args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"]);
    chromium.args(["--disable-background-networking", "--disable-component-update", "--dump-dom"]);
    // Chromium does not start as root with its sandbox.
    chromium.args((folder.path().metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
    chromium.arg(format!("--user-data-dir={}", folder.path().join("profile").display()));
    let dom = prints(chromium.arg(format!("file://{}", folder.path().join("page.html").display())));
    assert_has(
        &dom,
        &[
            "model.mlir · Wootz</title>",
            "&lt;img src=x&gt;",
            "<svg class=\"graph\"",
            "<svg class=\"lifetimes\"",
        ],
    );
    assert!(!dom.contains("<script") && !dom.contains("<img"), "{dom}");
    let links = Vec::from_iter(dom.split("href=\"#").skip(1).filter_map(|rest| rest.split('"').next()));
    assert!(links.len() >= 8 && links.iter().all(|id| dom.contains(&format!("id=\"{id}\""))), "{links:?}");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_environment_chooses_the_instruction_set() {
    let assembly = prints(wootz("explain layer.mlir --stage asm").env("WOOTZ_ISA", "sse2"));
    assert!(assembly.contains("mulps") && !assembly.contains("vmulps"), "{assembly}");
    let [_, error] = ends_with(1, wootz("explain layer.mlir").env("WOOTZ_ISA", "mmx"));
    assert_has(&error, &["WOOTZ_ISA must be", "`mmx`"]);
}
