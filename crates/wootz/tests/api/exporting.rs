//! Libraries as a build script makes them. Those for C and C++ are tested in python/tests/export.
//!
//! Cargo would build the whole compiler again for a build script, so here this test program stands in for the
//! script, and `rustc` is given what it prints.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use wootz::{Array, Computation, ErrorKind, Export, Type};

#[path = "../../../../examples/export/rust/build.rs"]
mod example;

const IS_SCRIPT: &str = "WOOTZ_TEST_IS_BUILD_SCRIPT";

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Runs the calling test again as the build script of `package`, and builds `main` there as Cargo would. It gives
/// the program and its folder, except to the test that is the script.
fn build(
    package: &Path,
    main: &Path,
    script: fn() -> wootz::Result<()>,
) -> Option<(PathBuf, tempfile::TempDir)> {
    if env::var_os(IS_SCRIPT).is_some() {
        script().unwrap();
        return None;
    }
    let out = tempfile::tempdir().unwrap();
    let variables =
        [("OUT_DIR", out.path().to_str().unwrap()), ("TARGET", env::consts::ARCH), (IS_SCRIPT, "1")];
    let arguments =
        ["--exact", "--no-capture", "--quiet", thread::current().name().unwrap()].map(String::from);
    let printed = output(
        Command::new(env::current_exe().unwrap()).args(arguments).envs(variables).current_dir(package),
    );

    let (mut rustc, program) = (Command::new("rustc"), out.path().join("program"));
    for (key, flag) in [("cargo::rustc-link-search=", "-L"), ("cargo::rustc-link-lib=", "-l")] {
        rustc.args(printed.lines().filter_map(|line| line.strip_prefix(key)).flat_map(|value| [flag, value]));
    }
    output(rustc.args(["--edition=2024", "--deny=warnings", "-o"]).arg(&program).arg(main).envs(variables));
    Some((program, out))
}

#[test]
fn the_example_fits_a_parabola_without_llvm() {
    let package = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/export/rust");
    let Some((program, _folder)) = build(&package, &package.join("src/main.rs"), example::main) else {
        return;
    };
    assert_eq!(output(&mut Command::new(&program)), "thrown from 1.0 m at 12.0 m/s, under 9.8 m/s²\n");
    assert!(!fs::read(program).unwrap().windows(7).any(|bytes| bytes == b"libLLVM"));
}

#[test]
fn a_function_has_its_types_its_constants_and_its_checks() {
    let script = || {
        let text = r#"func.func @main(%ok: tensor<i1>, %x: tensor<2x40xi16>, %y: tensor<2x40xi16>) -> (tensor<2x40xi1>, tensor<i1>) {
          stablehlo.custom_call @wootz.check(%ok) {mhlo.backend_config = {message = "not \22ok\22\0A"}} : (tensor<i1>) -> ()
          %less = stablehlo.compare LT, %x, %y : (tensor<2x40xi16>, tensor<2x40xi16>) -> tensor<2x40xi1>
          return %less, %ok : tensor<2x40xi1>, tensor<i1>
        }"#;
        let ramp = Array::new(&[2, 40], &Vec::from_iter(0..80i16))?;
        Export::computation("match", &Computation::parse("a/b.mlir", text)?).freeze("arr_2", ramp).link()
    };
    let main = r#"
        include!(concat!(env!("OUT_DIR"), "/match.rs"));
        fn main() {
            let (mut less, mut ok, mut scratch) = ([[false; 40]; 2], false, r#match::Scratch::new());
            r#match(&true, &[[49; 40]; 2], &mut less, &mut ok, &mut scratch).unwrap();
            assert!(ok && less.as_flattened().iter().copied().eq((0..80).map(|y| 49 < y)));
            let error = r#match(&false, &[[0; 40]; 2], &mut less, &mut ok, &mut scratch).unwrap_err();
            print!("{} {error}", error.status());
        }"#;
    let package = tempfile::tempdir().unwrap();
    fs::write(package.path().join("main.rs"), main).unwrap();
    let Some((program, _folder)) = build(package.path(), &package.path().join("main.rs"), script) else {
        return;
    };
    assert_eq!(output(&mut Command::new(program)), "256 b.mlir:2:11: not \"ok\"\n");
}

#[test]
fn entries_take_sizes_and_work_in_place() {
    let script = || {
        let options = Export::file("net", "net.mlir").entries(["step", "twice"]);
        options.shape("x", "Nx2").bound("N", 12).link()
    };
    let model = r#"
        func.func @step(%total: tensor<2xf32> {tf.aliasing_output = 0 : i32}, %x: tensor<?x2xf32> loc("x")) -> tensor<2xf32> {
          %zero = stablehlo.constant dense<0.0> : tensor<f32>
          %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0]
              : (tensor<?x2xf32>, tensor<f32>) -> tensor<2xf32>
          %next = stablehlo.add %total, %sum : tensor<2xf32>
          return %next : tensor<2xf32>
        }
        func.func @twice(%x: tensor<?x2xf32> loc("x")) -> (tensor<?x2xf32>, tensor<?x2xi1>) {
          %y = stablehlo.add %x, %x : tensor<?x2xf32>
          %grew = stablehlo.compare GT, %y, %x : (tensor<?x2xf32>, tensor<?x2xf32>) -> tensor<?x2xi1>
          return %y, %grew : tensor<?x2xf32>, tensor<?x2xi1>
        }"#;
    let main = r#"
        include!(concat!(env!("OUT_DIR"), "/net.rs"));
        fn main() {
            let (x, mut y, mut grew) = (vec![[1.0, -2.0]; 11], vec![[0.0; 2]; 11], vec![[false; 2]; 11]);
            let (mut total, mut next, mut scratch) = ([1.0; 2], [0.0; 2], net::Scratch::new());
            net_twice(11, &x, &mut y, &mut grew, &mut scratch).unwrap();
            net_step_in_place(11, &mut total, &y, &mut scratch).unwrap();
            net_step(0, &total, &[], &mut next, &mut scratch).unwrap();
            let error = net_twice(12, &x, &mut y, &mut grew, &mut scratch).unwrap_err();
            print!("{total:?} {next:?} {:?} {}", grew[10], error.status());
        }"#;
    let package = tempfile::tempdir().unwrap();
    fs::write(package.path().join("net.mlir"), model).unwrap();
    fs::write(package.path().join("main.rs"), main).unwrap();
    let Some((program, _folder)) = build(package.path(), &package.path().join("main.rs"), script) else {
        return;
    };
    assert_eq!(output(&mut Command::new(program)), "[23.0, -43.0] [23.0, -43.0] [true, false] 9");
}

#[test]
fn a_function_works_with_a_later_build_of_its_shared_library() {
    fn power(exponent: usize, side: usize) -> Export {
        let computation = Computation::build(|b| {
            let x = b.parameter(Type::of::<f32>(&[side, side]));
            vec![(1..exponent).fold(x, |product, _| product.matmul(x))]
        });
        Export::computation("power", &computation.unwrap())
    }
    let main = r#"
        include!(concat!(env!("OUT_DIR"), "/power.rs"));
        fn main() {
            let mut y = [[0.0; 32]; 32];
            match power(&[[1.0; 32]; 32], &mut y, &mut power::Scratch::new()) {
                Ok(()) => print!("{}", y[3][4]),
                Err(error) => print!("{} {error}", error.status()),
            }
        }"#;
    let package = tempfile::tempdir().unwrap();
    let main_file = package.path().join("main.rs");
    fs::write(&main_file, main).unwrap();
    let Some((program, out)) = build(package.path(), &main_file, || power(1, 32).link()) else { return };
    power(1, 32).write(&out).unwrap();
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2024", "-ldylib=power", "-L"]).arg(out.path()).arg("-o").arg(&program);
    output(rustc.arg(main_file).env("OUT_DIR", out.path()));

    let wrong = "7 the library has other arguments or results than the program was built for";
    for (exponent, side, expected) in [(1, 32, "1"), (4, 32, "32768"), (1, 64, wrong)] {
        power(exponent, side).write(&out).unwrap();
        assert_eq!(output(Command::new(&program).env("LD_LIBRARY_PATH", out.path())), expected);
    }
}

#[test]
fn a_frozen_value_must_suit_an_input() {
    let negate = Computation::build(|b| vec![-b.parameter(Type::of::<f32>(&[2]))]).unwrap();
    let folder = tempfile::tempdir().unwrap();
    for (name, expected) in [
        ("arr_0", "`arr_0` is a tensor<2xf32>, so it cannot be frozen as a tensor<i32>"),
        ("arr_1", "the model has no input or variable `arr_1` to freeze"),
    ] {
        let error =
            Export::computation("f", &negate).freeze(name, Array::scalar(1)).write(&folder).unwrap_err();
        assert_eq!((error.kind(), error.message()), (ErrorKind::InvalidArgument, expected));
    }
}
