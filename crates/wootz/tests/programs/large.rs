//! Factorisations, transforms and loops at sizes that the random programs do not reach.

use wootz_compile::{Stage, Stages};
use wootz_engine::Connections;
use wootz_interpret::{NoHost, evaluate};
use wootz_ir::{
    BinaryOp, Builder, ElementType, FftKind, Literal, Op, Tensor, Transposition, TriangularSolve,
};
use wootz_runtime::Guard;

use crate::native;

/// Compiles a function of one random tensor, and bounds each result's error relative to its norm. Gives the
/// names of the kernels.
fn check(
    dims: &[usize],
    tolerance: f64,
    body: impl for<'b> FnOnce(Tensor<'b>) -> Vec<Tensor<'b>>,
) -> Vec<String> {
    let mut rng = fastrand::Rng::with_seed(1);
    let elements: Vec<_> = (0..dims.iter().product()).map(|_: usize| rng.f64() - 0.5).collect();
    let input = [Literal::from_slice(dims, &elements).unwrap()];
    let function = Builder::function("main", &[input[0].ty().clone()], |_, x| {
        body(x[0]).iter().map(|result| result.convert(ElementType::F64)).collect()
    })
    .unwrap();
    let compiled = native::compile(&function, &native::options()).unwrap();
    let expected = evaluate(&function, &input, &mut NoHost).unwrap();
    for (actual, expected) in native::run(&compiled, &input).unwrap().iter().zip(&expected) {
        let [actual, expected] = [actual, expected].map(|x| x.as_slice::<f64>().unwrap());
        let error = actual.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum::<f64>().sqrt();
        let norm = expected.iter().map(|x| x * x).sum::<f64>().sqrt();
        assert!(error <= tolerance * norm, "relative error {:e}", error / norm);
    }
    native::kernel_names(&compiled)
}

/// Asserts that each of `wanted` is part of some kernel's name.
fn assert_kernels(kernels: &[String], wanted: &[&str]) {
    for part in wanted {
        assert!(kernels.iter().any(|name| name.contains(part)), "no `{part}` in {kernels:#?}");
    }
}

fn cholesky_and_solve(x: Tensor) -> Vec<Tensor> {
    let [i, j] = [0, 1].map(|axis| x.builder().iota(ElementType::I32, &x.dims(), axis));
    let l = i.eq(j).select(x + 40.0, x).apply(Op::Cholesky { lower: true });
    let transposition = Transposition::Transpose;
    let options = TriangularSolve { left_side: true, lower: true, unit_diagonal: false, transposition };
    vec![l, x.builder().apply(Op::TriangularSolve(options), &[l, x.slice_axis(1, 0..70)])]
}

#[test]
fn real_factorisations_by_panels() {
    let kernels = check(&[530, 530], 1e-14, cholesky_and_solve);
    assert_kernels(&kernels, &["cholesky of 530x530", "triangular_solve of 530x530, 530x70"]);
    for dims in [[330, 620], [620, 330]] {
        check(&dims, 1e-12, |x| x.builder().apply_many(Op::Lu, &[x]).unwrap());
    }
}

fn qr_and_q(x: Tensor) -> Vec<Tensor> {
    let factors = x.builder().apply_many(Op::Qr, &[x]).unwrap();
    vec![factors[0], factors[1], x.builder().apply(Op::HouseholderProduct, &factors)]
}

#[test]
fn complex_factorisations_by_panels() {
    let kernels = check(&[270, 270], 1e-14, |x| cholesky_and_solve(x.with_imag(x * x * 0.1)));
    assert_kernels(&kernels, &["cholesky of 270x270"]);
    check(&[250, 260], 1e-12, |x| x.builder().apply_many(Op::Lu, &[x.with_imag(x * x)]).unwrap());
    check(&[260, 250], 1e-13, |x| qr_and_q(x.with_imag(x * x)));
}

#[test]
fn a_tall_qr_sums_over_its_rows_in_parts() {
    check(&[9001, 13], 1e-14, qr_and_q);
}

#[test]
fn prime_lengths_on_both_sides_of_mirroring_the_filter() {
    for (dims, kind) in
        [([1, 8191], FftKind::Forward), ([1, 8209], FftKind::Forward), ([3, 10_007], FftKind::Inverse)]
    {
        check(&dims, 1e-14, |x| {
            let spectrum = x.with_imag(x * x).apply(Op::Fft { kind, lengths: x.dims()[1..].into() });
            vec![spectrum.real(), spectrum.imag()]
        });
    }
}

#[test]
#[ignore = "it transforms a million points, so only `make test-long` runs it"]
fn a_prime_length_beyond_the_constant_tables_if_long() {
    check(&[1_048_583], 1e-14, |x| {
        let spectrum = x.apply(Op::Fft { kind: FftKind::RealForward, lengths: x.dims() });
        vec![spectrum.real(), spectrum.imag()]
    });
}

#[test]
fn many_middling_matrices_in_lanes() {
    let kernels = check(&[3, 111, 13, 13], 1e-11, |x| {
        let many = |op, operands: &[_]| x.builder().apply_many(op, operands).unwrap();
        let [i, j] = [2, 3].map(|axis| x.builder().iota(ElementType::I32, &x.dims(), axis));
        let (l, qr) = (i.eq(j).select(x + 9.0, x).apply(Op::Cholesky { lower: true }), many(Op::Qr, &[x]));
        let transposition = Transposition::None;
        let options = TriangularSolve { left_side: false, lower: true, unit_diagonal: false, transposition };
        let values = vec![x.eigh(true)[1], x.svd(false)[0]];
        [
            many(Op::TriangularSolve(options), &[l, x]),
            many(Op::Lu, &[x]),
            many(Op::HouseholderProduct, &qr),
            values,
        ]
        .concat()
    });
    assert_kernels(&kernels, &["lu of 3x111x13x13", "eigh of 3x111x13x13", "svd of 3x111x13x13"]);
}

/// The last rows have none ahead of them to prefetch, and some indices are outside the table.
#[test]
fn rows_of_a_table_beyond_the_cache() {
    let text = "func.func @main(%x: tensor<3000x40xf64>) -> tensor<3000x40xf64> {
      %column = stablehlo.slice %x [0:700, 0:1] : (tensor<3000x40xf64>) -> tensor<700x1xf64>
      %scale = stablehlo.constant dense<7000.0> : tensor<700x1xf64>
      %scaled = stablehlo.multiply %column, %scale : tensor<700x1xf64>
      %from = stablehlo.convert %scaled : (tensor<700x1xf64>) -> tensor<700x1xi32>
      %to = stablehlo.negate %from : tensor<700x1xi32>
      %rows = \"stablehlo.gather\"(%x, %from) {slice_sizes = array<i64: 1, 40>, dimension_numbers =
        #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>
      } : (tensor<3000x40xf64>, tensor<700x1xi32>) -> tensor<700x40xf64>
      %sums = \"stablehlo.scatter\"(%x, %to, %rows) ({
        ^bb0(%a: tensor<f64>, %b: tensor<f64>):
          %sum = stablehlo.add %a, %b : tensor<f64>
          stablehlo.return %sum : tensor<f64>
      }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0],
        scatter_dims_to_operand_dims = [0], index_vector_dim = 1>
      } : (tensor<3000x40xf64>, tensor<700x1xi32>, tensor<700x40xf64>) -> tensor<3000x40xf64>
      return %sums : tensor<3000x40xf64>
    }";
    let function = wootz_stablehlo::parse("rows", text.as_bytes()).unwrap().specialize("main", &[]).unwrap();
    let stages = Stages::new(&function, &native::options()).unwrap();
    let code = wootz_explain::text(&stages, Stage::VectorIr).unwrap();
    let prefetching = code.split("\n\n").filter(|function| function.contains("prefetch"));
    assert_eq!(prefetching.count(), 2, "the gather and the scatter, in\n{code}");
    check(&[3000, 40], 0.0, |x| vec![x.apply(Op::Call(function))]);
}

/// A band has room only for its own indices, so those of later rows are not there to be read.
#[test]
fn a_prefetch_reads_no_index_beyond_its_band() {
    let text = "func.func @main(%x: tensor<1x20000x8xf32>, %first: tensor<i64>) -> tensor<200000x1x8xf32> {
      %iota = stablehlo.iota dim = 0 : tensor<400000xi64>
      %firsts = stablehlo.broadcast_in_dim %first, dims = [] : (tensor<i64>) -> tensor<400000xi64>
      %list = stablehlo.add %iota, %firsts : tensor<400000xi64>
      %pairs = stablehlo.reshape %list : (tensor<400000xi64>) -> tensor<200000x2xi64>
      %rows = \"stablehlo.gather\"(%x, %pairs) {slice_sizes = array<i64: 1, 1, 8>, dimension_numbers =
        #stablehlo.gather<offset_dims = [1, 2], collapsed_slice_dims = [1], start_index_map = [0, 1], index_vector_dim = 1>
      } : (tensor<1x20000x8xf32>, tensor<200000x2xi64>) -> tensor<200000x1x8xf32>
      return %rows : tensor<200000x1x8xf32>
    }";
    let function = wootz_stablehlo::parse("rows", text.as_bytes()).unwrap().specialize("main", &[]).unwrap();
    let table = Vec::from_iter((0..20000 * 8).map(|at| at as f32));
    let input = [Literal::from_slice(&[1, 20000, 8], &table), Literal::from_slice(&[], &[-5_i64])]
        .map(Result::unwrap);
    let expected = evaluate(&function, &input, &mut NoHost).unwrap();
    for machine in native::machines() {
        let code = native::compile(&function, &native::Options::new(machine)).unwrap();
        let kernels = native::kernel_names(&code);
        assert!(matches!(&kernels[..], [only] if only.contains("loops around")), "not in bands: {kernels:?}");
        let guarded = Connections { guard: Some(Guard::After), ..Connections::default() };
        assert!(code.run_literals(&input, guarded).unwrap() == expected, "{machine:?}");
    }
}

#[test]
fn columns_whose_rows_share_a_cache_set() {
    let kernels = check(&[203, 1024], 1e-15, |x| vec![(x * x).sum(&[0])]);
    // Each partial sum has as many rows as a set has lines.
    assert_kernels(&kernels, &["reduce over 26x1024"]);
}

#[test]
fn a_sum_in_parts_takes_its_initial_value_once() {
    let kernels = check(&[5, 70_001], 1e-13, |x| {
        let initial = x.builder().constant(Literal::from_f64(x.element(), 3.0));
        [&[1][..], &[0, 1]].map(|axes| x.reduce(BinaryOp::Add, initial, axes)).into()
    });
    assert!(kernels.len() > 2, "each sum has a second kernel, for its parts: {kernels:?}");
}
