//! StableHLO's public programs with unknown dimensions: each is specialised, compiled, and compared with
//! the interpreter.

use std::path::Path;

use wootz_interpret::{NoHost, evaluate};
use wootz_ir::{ElementType, Literal, TensorType};
use wootz_stablehlo::{Binding, Parameter, parse};

use crate::native;

const SIZE: usize = 6;

/// These give two strides to a convolution of one axis, which the specification forbids.
const INVALID: &str = "conv_general_dilated_1d_stride_2_";

/// The leading `i64` scalars are the unknown sizes.
fn bind(parameters: &[Parameter]) -> Vec<Binding> {
    let is_size =
        |parameter: &&Parameter| parameter.static_type() == Some(TensorType::scalar(ElementType::I64));
    let sizes = parameters.iter().take_while(is_size).count();
    let tensors = parameters[sizes..].iter().map(|parameter| {
        let dims: Vec<_> = parameter.dims.iter().flatten().map(|dim| dim.unwrap_or(SIZE)).collect();
        Binding::Parameter(TensorType::new(parameter.element, &dims))
    });
    std::iter::repeat_n(Binding::Constant(Literal::scalar(SIZE as i64)), sizes).chain(tensors).collect()
}

/// Small multiples of a quarter, so that sums are exact in any order and indices are often in range.
fn draw(ty: TensorType, random: &mut fastrand::Rng) -> Literal {
    let element = |_| Literal::from_f64(ty.element, f64::from(random.i32(-8..=12)) / 4.0).bytes().to_vec();
    Literal::from_bytes(ty.clone(), &(0..ty.count()).flat_map(element).collect::<Vec<_>>()).unwrap()
}

/// Floats may differ by four units in the last place of the greater of themselves and 1.
fn agree(actual: &Literal, expected: &Literal) -> bool {
    let part = expected.ty().element.real();
    let Some(format) = part.float_format() else { return actual == expected };
    let parts = |literal: &Literal| {
        Literal::from_bytes(TensorType::new(part, &[literal.bytes().len() / part.bytes()]), literal.bytes())
    };
    let [actual, expected] = &[actual, expected].map(|literal| parts(literal).unwrap());
    let bound = 4.0 * 0.5f64.powi(format.mantissa_bits as i32);
    (0..expected.ty().count()).all(|at| {
        let [a, e] = [actual, expected].map(|literal| literal.float_at(at).unwrap());
        a == e || a.is_nan() && e.is_nan() || e.is_finite() && (a - e).abs() <= bound * e.abs().max(1.0)
    })
}

fn check(path: &Path, is_compiled: bool) -> Result<(), Box<dyn std::error::Error>> {
    let source = parse(&path.to_string_lossy(), &std::fs::read(path)?)?;
    let computation = source.specialize("main", &bind(&source.signature("main")?.parameters))?;
    if !is_compiled {
        return Ok(());
    }
    let mut random = fastrand::Rng::with_seed(0);
    let inputs: Vec<_> =
        computation.types(computation.parameters()).into_iter().map(|ty| draw(ty, &mut random)).collect();
    let actual = native::run(&native::compile(&computation, &native::options())?, &inputs)?;
    match actual
        .iter()
        .zip(evaluate(&computation, &inputs, &mut NoHost)?)
        .find(|(actual, expected)| !agree(actual, expected))
    {
        Some((actual, expected)) => Err(format!("got {actual:?} for {expected:?}").into()),
        None => Ok(()),
    }
}

#[test]
#[ignore = "it needs StableHLO's test suites in ../shared"]
fn programs_with_unknown_dimensions_if_suites() {
    let is_set = |variable| std::env::var(variable).is_ok_and(|value| value == "1");
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/stablehlo/dynamic");
    let entries = folder.read_dir().unwrap_or_else(|_| panic!("{} is missing", folder.display()));
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let mut faults = Vec::new();
    for (position, path) in paths.iter().enumerate() {
        let name = path.file_name().unwrap().to_string_lossy();
        match check(path, is_set("WOOTZ_LONG") || position % 4 == 0) {
            Err(error)
                if name.starts_with(INVALID) && error.to_string().contains("`window_strides` has 2") => {}
            Err(error) => faults.push(format!("{name}: {error}")),
            Ok(()) => {}
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
