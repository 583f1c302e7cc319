//! Portable artifacts: StableHLO's own, and ones that JAX made (see `tests/jax/generate.py`).

use std::path::Path;

use wootz_ir::{ElementType, Literal, TensorType};
use wootz_stablehlo::{Binding, ErrorKind, Program, parse};

use crate::{assert_round_trip, file_name, run, suite};

pub fn fixture(name: &str) -> Vec<u8> {
    std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/jax").join(name)).unwrap()
}

fn load(name: &str) -> Program {
    parse(name, &fixture(name)).unwrap_or_else(|error| panic!("{error}"))
}

/// The real numbers in a literal.
fn numbers(literal: &Literal) -> Vec<f64> {
    let element = literal.ty().element.real();
    let count = literal.bytes().len() / element.bytes();
    let flat = Literal::from_bytes(TensorType::new(element, &[count]), literal.bytes()).unwrap();
    (0..count).map(|at| flat.float_at(at).unwrap_or_else(|| flat.integer_at(at).unwrap() as f64)).collect()
}

#[test]
fn programs_from_jax_give_the_results_of_xla() {
    for name in ["maths", "linalg", "control", "convolution", "one_device", "symbolic"] {
        let data = load(&format!("{name}.mlir"));
        let [inputs, expected] =
            ["inputs", "expected"].map(|function| run(&data.specialize(function, &[]).unwrap(), &[]));
        let arguments: Vec<_> = inputs.iter().map(|input| Binding::Parameter(input.ty().clone())).collect();
        let computation = load(&format!("{name}.bc"))
            .specialize("main", &arguments)
            .unwrap_or_else(|error| panic!("{error}"));
        assert_round_trip(name, &computation);

        let results = run(&computation, &inputs);
        assert_eq!(results.len(), expected.len());
        for (position, (actual, expected)) in results.iter().zip(&expected).enumerate() {
            let is_float = expected.ty().element.real().is_float();
            let is_close = |(a, e): (f64, f64)| {
                a == e || a.is_nan() && e.is_nan() || is_float && (a - e).abs() <= 1e-5 * e.abs().max(1.0)
            };
            assert!(
                actual.ty() == expected.ty()
                    && numbers(actual).into_iter().zip(numbers(expected)).all(is_close),
                "result {position} of {name} is {actual:?}, not {expected:?}"
            );
        }
    }
}

#[test]
fn bytecode_names_parameters_and_the_lines_of_the_users_program() {
    let source = load("convolution.bc");
    assert_eq!(source.name(), Some("jit_convolution"));
    let names: Vec<_> =
        source.signature("main").unwrap().parameters.into_iter().map(|p| p.name.unwrap()).collect();
    assert_eq!(names, ["x", "w"]);

    let script = String::from_utf8(fixture("generate.py")).unwrap();
    let computation = source.specialize("main", &[]).unwrap();
    let node =
        computation.nodes().iter().find(|node| matches!(node.op, wootz_ir::Op::Convolution(_))).unwrap();
    let location = node.location.as_ref().unwrap();
    assert_eq!(&*location.file, "generate.py");
    assert!(script.lines().nth(location.line as usize - 1).unwrap().contains("lax.conv("), "{location}");
}

#[test]
fn shapes_that_break_the_symbolic_constraints_are_refused_in_the_words_of_jax() {
    let refusal = |rows| {
        let types = [TensorType::new(ElementType::F32, &[rows, 3]), TensorType::scalar(ElementType::I32)];
        load("symbolic.bc").specialize("main", &types.map(Binding::Parameter)).unwrap_err().message
    };
    assert!(refusal(7).contains("remainder 1"), "{}", refusal(7));
    assert!(refusal(2).contains("b >= 2"), "{}", refusal(2));
    let unbound = load("symbolic.bc").specialize("main", &[]).unwrap_err().to_string();
    assert!(unbound.contains("parameter 0 of @main has unknown dimensions"), "{unbound}");
}

#[test]
#[ignore = "it needs StableHLO's test suites in ../shared"]
fn artifacts_of_every_version_parse_and_a_newer_op_is_named_if_suites() {
    for path in suite("bytecode").iter().filter(|path| path.extension().unwrap() == "bc") {
        let outcome = parse(file_name(path), &std::fs::read(path).unwrap());
        if file_name(path).starts_with("invalid") {
            let error = outcome.unwrap_err();
            assert_eq!(error.kind, ErrorKind::Unsupported);
            assert!(
                error.message.contains("version 99 of `stablehlo.constant`")
                    && error.message.contains("v2.0.0")
            );
            continue;
        }
        let source = outcome.unwrap_or_else(|error| panic!("{error}"));
        let built = source.functions().filter(|function| source.specialize(function, &[]).is_ok()).count();
        assert!(
            2 * built > source.functions().count(),
            "only {built} functions of {} specialise",
            path.display()
        );
    }
}
