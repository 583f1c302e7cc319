//! Executables as bytes.

use wootz_artifact::Artifact;
use wootz_compile::{compile, restore, save};
use wootz_engine::{Connections, Executable, Invocation, Result};
use wootz_ir::{Attribute, ErrorKind, Literal};

use crate::native::{self, Options};

/// A constant, a custom call with every kind of attribute, and a check.
const PROGRAM: &str = r#"
func.func @main(%x: tensor<40xf32>, %ok: tensor<i1>) -> tensor<40xf32> {
  stablehlo.custom_call @wootz.check(%ok) {mhlo.backend_config = {message = "not ok"}} : (tensor<i1>) -> ()
  %table = stablehlo.constant dense<[TABLE]> : tensor<40xf32>
  %sum = stablehlo.add %x, %table : tensor<40xf32>
  %y = stablehlo.custom_call @scale(%sum)
    {mhlo.backend_config = {by = 3.0 : f32, name = "é", more = {n = 1 : i8}}} : (tensor<40xf32>) -> tensor<40xf32>
  return %y : tensor<40xf32>
}"#;

fn compiled(text: &str, options: &Options) -> Artifact {
    let table = Vec::from_iter((0..40).map(|i| format!("{}.0", i * i))).join(", ");
    let source = wootz_stablehlo::parse("saved.mlir", text.replace("TABLE", &table).as_bytes()).unwrap();
    compile(&source.specialize("main", &[]).unwrap(), options, None).unwrap().artifact
}

fn saved_and_loaded(artifact: Artifact) -> Executable {
    let bytes = save(&artifact, b"a note".into());
    drop(artifact);
    // SAFETY: the bytes were saved just now.
    let (restored, note) = unsafe { restore(&bytes) }.unwrap();
    assert_eq!(note, b"a note");
    let loaded = Executable::load(&restored).unwrap();
    assert_eq!(save(&loaded.native().unwrap().to_artifact(), note), bytes);
    loaded
}

fn run(executable: &Executable, is_ok: bool) -> Result<Vec<Literal>> {
    let mut scale = |call: &mut Invocation| {
        let more = [("n".into(), Attribute::Literal(Literal::scalar(1i8)))];
        assert_eq!(call.op.attributes["more"], Attribute::Dictionary(more.into()));
        assert_eq!(call.op.attributes["name"], Attribute::Bytes("é".into()));
        assert_eq!(call.op.attributes["by"], Attribute::Literal(Literal::scalar(3f32)));
        let results = bytemuck::cast_slice_mut::<u8, f32>(call.results[0]).iter_mut();
        results.zip(bytemuck::cast_slice::<u8, f32>(call.operands[0])).for_each(|(y, x)| *y = 3.0 * x);
        Ok(())
    };
    let arguments = [Literal::from_slice(&[40], &[1f32; 40]).unwrap(), Literal::scalar(is_ok)];
    executable.run_literals(&arguments, Connections { handler: Some(&mut scale), ..Connections::default() })
}

#[test]
fn a_loaded_executable_runs_fails_and_counts_as_it_did() {
    let options = Options { donations: vec![(0, 0)], profile: true, ..native::options() };
    let loaded = saved_and_loaded(compiled(PROGRAM, &options));
    let expected = Vec::from_iter((0..40).map(|i| 3.0 * (1 + i * i) as f32));
    assert_eq!(run(&loaded, true).unwrap(), [Literal::from_slice(&[40], &expected).unwrap()]);
    assert!(loaded.native().unwrap().profile().iter().any(|kernel| kernel.calls == 1));
    let error = run(&loaded, false).unwrap_err();
    assert_eq!((error.kind, error.to_string()), (ErrorKind::CheckFailed, "saved.mlir:3:3: not ok".into()));
}

#[test]
fn a_run_with_no_handler_fails_at_its_custom_call() {
    let executable = Executable::load(&compiled(PROGRAM, &native::options())).unwrap();
    let arguments = [Literal::from_slice(&[40], &[1f32; 40]).unwrap(), Literal::scalar(true)];
    let error = native::run(&executable, &arguments).unwrap_err();
    assert!(error.kind == ErrorKind::Unsupported && error.message.contains("`scale`"), "{error}");
}

#[test]
fn a_loaded_executable_draws_anew() {
    let text = "func.func @main() -> tensor<2xf64> {
      %low = stablehlo.constant dense<0.0> : tensor<f64>
      %high = stablehlo.constant dense<1.0> : tensor<f64>
      %shape = stablehlo.constant dense<2> : tensor<1xi64>
      %x = stablehlo.rng %low, %high, %shape, distribution = UNIFORM
        : (tensor<f64>, tensor<f64>, tensor<1xi64>) -> tensor<2xf64>
      return %x : tensor<2xf64>
    }";
    let loaded = saved_and_loaded(compiled(text, &native::options()));
    let [first, second] = [(); 2].map(|()| native::run(&loaded, &[]).unwrap());
    assert_eq!(first.len(), 1, "the state is no result");
    assert_ne!(first, second);
}

#[test]
fn every_changed_or_missing_byte_is_noticed() {
    let mut bytes = save(&compiled(PROGRAM, &native::options()), Vec::new());
    let assert_refused = |bytes: &[u8]| {
        // SAFETY: the bytes were saved just now and then damaged, and whatever comes of them is not run.
        let error = unsafe { restore(bytes) }.unwrap_err();
        assert!(error.kind == ErrorKind::InvalidArgument && error.message.contains("saved"), "{error}");
    };
    for position in 0..bytes.len() {
        assert_refused(&bytes[..position]);
        bytes[position] ^= 0x10;
        assert_refused(&bytes);
        bytes[position] ^= 0x10;
    }
}
