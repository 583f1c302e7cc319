//! The algorithms of products, in StableHLO and in HLO.

use wootz_ir::{Computation, Literal};
use wootz_stablehlo::{ErrorKind, Result};

use crate::{read, run};

/// Each narrower type drops one more of its terms: `f32` the last, then `tf32` and `f16`, then `bf16`.
const X: f64 = 1.0 + 1.0 / 1024.0 + 1.0 / 65536.0 + 1.0 / (1u64 << 40) as f64;

fn stablehlo(precision: &str, accumulation: &str, products: usize) -> Result<Computation> {
    read(&format!(
        "func.func @main(%x: tensor<2xf64>, %y: tensor<2xf64>) -> tensor<f64> {{
          %0 = stablehlo.dot_general %x, %y, contracting_dims = [0] x [0], algorithm = <
            lhs_precision_type = {precision}, rhs_precision_type = {precision}, accumulation_type = {accumulation},
            lhs_component_count = 1, rhs_component_count = 1, num_primitive_operations = {products},
            allow_imprecise_accumulation = false> : (tensor<2xf64>, tensor<2xf64>) -> tensor<f64>
          return %0 : tensor<f64>
        }}"
    ))
}

fn hlo(algorithm: &str) -> Result<Computation> {
    read(&format!(
        "ENTRY main {{
          x = f64[2] parameter(0)
          y = f64[2] parameter(1)
          ROOT z = f64[] dot(x, y), lhs_contracting_dims={{0}}, rhs_contracting_dims={{0}}, algorithm={algorithm}
        }}"
    ))
}

fn dot(computation: Result<Computation>, x: [f64; 2], y: [f64; 2]) -> f64 {
    let operands = [x, y].map(|operand| Literal::from_slice(&[2], &operand).unwrap());
    run(&computation.unwrap(), &operands)[0].float_at(0).unwrap()
}

#[test]
fn both_operands_are_rounded() {
    let (single, half) = (f64::from(X as f32), 1.0 + 1.0 / 1024.0);
    for (precision, accumulation, products, rounded) in [
        ("f64", "f64", 1, X),
        ("f32", "f32", 1, single),
        ("tf32", "f32", 1, half),
        ("f16", "f32", 1, half),
        ("bf16", "f32", 1, 1.0),
        ("bf16", "f32", 6, single),
    ] {
        let suffix = if products > 1 { format!("_x{products}") } else { String::new() };
        let name = format!("dot_{precision}_{precision}_{accumulation}{suffix}");
        for program in [stablehlo(precision, accumulation, products), hlo(&name)] {
            assert_eq!(dot(program, [X, 1.0], [1.0, X]), 2.0 * rounded, "{name}");
        }
    }
    assert_eq!(dot(hlo("unset"), [X, 0.0], [1.0, 0.0]), X);
}

#[test]
fn the_sum_has_the_type_that_is_asked_for() {
    assert_eq!(dot(stablehlo("bf16", "f32", 1), [256.0, 1.0], [1.0, 1.0]), 257.0);
    assert_eq!(dot(stablehlo("bf16", "bf16", 1), [256.0, 1.0], [1.0, 1.0]), 256.0);
    assert_eq!(dot(hlo("dot_f16_f16_f16"), [2048.0, 1.0], [1.0, 1.0]), 2048.0);
}

#[test]
fn one_that_cannot_be_obeyed_is_refused() {
    for program in [
        stablehlo("f64", "f32", 1),
        stablehlo("f16", "bf16", 1),
        stablehlo("f8E4M3FN", "f32", 3),
        stablehlo("tf32", "tf32", 1),
        hlo("dot_any_f8_any_f8_f32"),
        hlo("dot_bf16_bf16_f32_x5"),
    ] {
        let error = program.unwrap_err();
        assert!(error.kind == ErrorKind::Unsupported && error.message.contains("algorithm"), "{error}");
    }
}
