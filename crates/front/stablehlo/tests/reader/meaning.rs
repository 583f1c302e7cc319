//! What programs read as. Expected values are the specification's, or worked by hand.

use wootz_ir::{Attribute, Builder, Computation, CustomCall, ElementType, Literal, Op, TensorType};
use wootz_stablehlo::{Donation, parse};

use crate::{assert_round_trip, read, run};

#[track_caller]
fn load(text: &str) -> Computation {
    let computation = read(text).unwrap_or_else(|error| panic!("{error}"));
    assert_round_trip("the program", &computation);
    computation
}

fn floats(literal: &Literal) -> Vec<f64> {
    (0..literal.ty().count()).map(|at| literal.float_at(at).unwrap()).collect()
}

fn host_call(computation: &Computation) -> &CustomCall {
    let mut calls = computation
        .nodes()
        .iter()
        .filter_map(|node| if let Op::CustomCall(call) = &node.op { Some(call) } else { None });
    calls.next().unwrap()
}

#[test]
fn signatures_have_names_and_donations() {
    let text = r#"
        #w = loc("params['w']")
        func.func @main(%arg0: tensor<2xf32> {tf.aliasing_output = 1 : i32} loc(#w), %step: tensor<?xi32> {jax.buffer_donor = true},
                        %arg2: tuple<tensor<f32>, tensor<i1>>) -> (tensor<?xi32>, tensor<2xf32> {jax.result_info = "w"}) {
          return %step, %arg0 : tensor<?xi32>, tensor<2xf32>
        }"#;
    let signature = parse("test.mlir", text.as_bytes()).unwrap().signature("main").unwrap();
    let parameters: Vec<_> = signature
        .parameters
        .iter()
        .map(|p| (p.name.as_deref(), p.donation, p.dims.clone().unwrap()))
        .collect();
    let unnamed = (None, Donation::None, vec![]);
    assert_eq!(
        parameters,
        [
            (Some("params['w']"), Donation::Aliases(1), vec![Some(2)]),
            (Some("step"), Donation::Buffer, vec![None]),
            unnamed.clone(),
            unnamed
        ]
    );
    assert_eq!(signature.results, [None, Some("w".into())]);
}

#[test]
fn nodes_point_at_the_innermost_frame_or_else_at_the_file() {
    let computation = load(
        r#"func.func @main(%x: tensor<f32>) -> tensor<f32> {
          %0 = stablehlo.abs %x : tensor<f32> loc(#op)
          %1 = stablehlo.abs %0 : tensor<f32> loc(unknown)
          return %1 : tensor<f32>
        }
        #op = loc("jit(f)/abs"(#stack))
        #stack = loc(callsite("f"("model.py":12:4 to :20) at "main.py":3:1))"#,
    );
    let locations: Vec<_> =
        computation.nodes().iter().map(|node| node.location.as_ref().unwrap().to_string()).collect();
    assert_eq!(locations, ["model.py:12:4", "test.mlir:3:16"]);
}

#[test]
fn constants_in_every_notation() {
    let computation = load(
        r#"func.func @main() -> (tensor<2xf32>, tensor<2xi16>, tensor<9xi1>, tensor<2xui8>) {
          %0 = stablehlo.constant dense_resource<weights> : tensor<2xf32>
          %1 = stablehlo.constant dense<"0xFEFF"> : tensor<2xi16>
          %2 = stablehlo.constant dense<"0x0501"> : tensor<9xi1>
          %3 = "stablehlo.constant"() <{value = dense<[0xFF, 7]> : tensor<2xui8>}> : () -> tensor<2xui8>
          %vast = stablehlo.constant dense<1.0> : tensor<1000000x1000000xf64>
          return %0, %1, %2, %3 : tensor<2xf32>, tensor<2xi16>, tensor<9xi1>, tensor<2xui8>
        }
        {-# dialect_resources: { builtin: { weights: "0x040000000000803F000020C0" } } #-}"#,
    );
    let constants: Vec<_> = computation
        .nodes()
        .iter()
        .filter_map(|node| if let Op::Constant(literal) = &node.op { Some(literal.clone()) } else { None })
        .collect();
    let expected = [
        Literal::from_slice(&[2], &[1.0f32, -2.5]).unwrap(),
        Literal::scalar(-2i16),
        Literal::from_slice(&[9], &[1, 0, 1, 0, 0, 0, 0, 0, 1].map(|bit| bit == 1)).unwrap(),
        Literal::from_slice(&[2], &[255u8, 7]).unwrap(),
        Literal::scalar(1.0f64),
    ];
    assert_eq!(constants, expected);
}

#[test]
fn regions_are_closed_over_values_and_remake_constants() {
    let computation = load(
        "func.func @main(%x: tensor<f32>, %p: tensor<i1>) -> tensor<f32> {
          %limit = stablehlo.constant dense<100.0> : tensor<f32>
          %t = stablehlo.tuple %x : tuple<tensor<f32>>
          %last = stablehlo.while(%s = %t) : tuple<tensor<f32>> cond {
            %v = stablehlo.get_tuple_element %s[0] : (tuple<tensor<f32>>) -> tensor<f32>
            %c = stablehlo.compare LT, %v, %limit : (tensor<f32>, tensor<f32>) -> tensor<i1>
            stablehlo.return %c : tensor<i1>
          } do {
            %v = stablehlo.get_tuple_element %s[0] : (tuple<tensor<f32>>) -> tensor<f32>
            %next = \"stablehlo.if\"(%p) ({
              %m = stablehlo.multiply %v, %x : tensor<f32>
              stablehlo.return %m : tensor<f32>
            }, {
              %a = stablehlo.add %v, %x : tensor<f32>
              stablehlo.return %a : tensor<f32>
            }) : (tensor<i1>) -> tensor<f32>
            %n = stablehlo.tuple %next : tuple<tensor<f32>>
            stablehlo.return %n : tuple<tensor<f32>>
          }
          %r = stablehlo.get_tuple_element %last[0] : (tuple<tensor<f32>>) -> tensor<f32>
          return %r : tensor<f32>
        }",
    );
    assert_eq!(computation.nodes().last().unwrap().operands.len(), 3, "the state, %p and %x");
    for (predicate, expected) in [(true, 243.0f32), (false, 102.0)] {
        assert_eq!(
            run(&computation, &[Literal::scalar(3.0f32), Literal::scalar(predicate)]),
            [Literal::scalar(expected)]
        );
    }
}

#[test]
fn layouts_become_transposes_around_a_host_call() {
    let computation = load(
        r#"func.func @main(%x: tensor<2x3x4xf32>) -> tensor<2x3x4xf32> {
          %0 = stablehlo.custom_call @my.op(%x) {mhlo.backend_config = {n = 3 : ui8, s = "a\22\FF", v = array<f32: 0.5>, d = {b = true}},
            operand_layouts = [dense<[0, 2, 1]> : tensor<3xindex>], result_layouts = [dense<[0, 2, 1]> : tensor<3xindex>],
            output_operand_aliases = [#stablehlo.output_operand_alias<output_tuple_indices = [], operand_index = 0, operand_tuple_indices = []>]
          } : (tensor<2x3x4xf32>) -> tensor<2x3x4xf32>
          return %0 : tensor<2x3x4xf32>
        }"#,
    );
    let transpose = |permutation: [usize; 3]| Op::Transpose { permutation: permutation[..].into() };
    assert_eq!(
        [&computation.nodes()[0].op, &computation.nodes()[2].op],
        [&transpose([1, 2, 0]), &transpose([2, 0, 1])]
    );
    let call = host_call(&computation);
    assert_eq!(
        (&call.results[0].dims[..], &call.logical_dims[1][..], &call.aliases[..]),
        (&[3, 4, 2][..], &[2, 3, 4][..], &[(0, 0)][..])
    );
    assert_eq!(call.attributes["n"], Attribute::Literal(Literal::scalar(3u8)));
    assert_eq!(call.attributes["s"], Attribute::Bytes(b"a\"\xff".into()));
}

#[test]
fn the_two_forms_of_a_check_have_their_own_tolerances() {
    let tolerance = |check: &str, name: &str| {
        let computation = load(&format!("func.func @main(%x: tensor<f32>) {{ {check} return }}"));
        host_call(&computation).attributes[name].clone()
    };
    let call =
        |name| format!("stablehlo.custom_call @check.{name}(%x, %x) : (tensor<f32>, tensor<f32>) -> ()");
    assert_eq!(
        tolerance("check.expect_almost_eq_const %x, dense<1.0> : tensor<f32>", "tolerance"),
        Attribute::Literal(Literal::scalar(1e-4))
    );
    assert_eq!(tolerance(&call("expect_almost_eq"), "tolerance"), Attribute::Literal(Literal::scalar(1e-3)));
    assert_eq!(
        tolerance(&call("expect_close"), "max_ulp_difference"),
        Attribute::Literal(Literal::scalar(3u64))
    );
}

#[test]
fn lapack_reports_the_first_bad_pivot() {
    let factor = |routine: &str, results: &[&str]| {
        let layouts = results.iter().map(|ty| {
            if ty.contains("2x2x2") {
                "[1, 2, 0]"
            } else if ty.contains("2x2x") {
                "[1, 0]"
            } else {
                "[0]"
            }
        });
        let (layouts, types, count) =
            (layouts.collect::<Vec<_>>().join(", "), results.join(", "), results.len());
        let values = (0..count).map(|index| format!("%r#{index}")).collect::<Vec<_>>().join(", ");
        let computation = load(&format!(
            "func.func @main() -> ({types}) {{
              %a = stablehlo.constant dense<[[[4.0, 9.0], [2.0, 5.0]], [[1.0, 2.0], [2.0, 4.0]]]> : tensor<2x2x2xf64>
              %r:{count} = stablehlo.custom_call @lapack_d{routine}_ffi(%a) {{mhlo.backend_config = {{uplo = 76 : ui8}},
                operand_layouts = [[1, 2, 0]], result_layouts = [{layouts}]}} : (tensor<2x2x2xf64>) -> ({types})
              return {values} : {types}
            }}"
        ));
        run(&computation, &[])
    };
    let cholesky = factor("potrf", &["tensor<2x2x2xf64>", "tensor<2xi32>"]);
    assert_eq!(floats(&cholesky[0])[..4], [2.0, 9.0, 1.0, 2.0]);
    assert_eq!(cholesky[1].as_slice(), Some(&[0, 2][..]));
    let lu = factor("getrf", &["tensor<2x2x2xf64>", "tensor<2x2xi32>", "tensor<2xi32>"]);
    assert_eq!((lu[1].as_slice(), lu[2].as_slice()), (Some(&[1, 2, 2, 2][..]), Some(&[0, 2][..])));
}

#[test]
fn batch_normalisation() {
    // Each feature has two values, 1 away from their mean, so with epsilon = 3 the deviation is 2.
    let computation = load(
        r#"!m = tensor<2x2xf64>
        !v = tensor<2xf64>
        func.func @main() -> (!m, !v, !v, !m, !m, !v, !v) {
          %x = stablehlo.constant dense<[[1.0, 6.0], [3.0, 4.0]]> : !m
          %g = stablehlo.constant dense<[[4.0, 0.0], [0.0, 8.0]]> : !m
          %scale = stablehlo.constant dense<[2.0, 4.0]> : !v
          %offset = stablehlo.constant dense<[10.0, 20.0]> : !v
          %y, %mean, %var = "stablehlo.batch_norm_training"(%x, %scale, %offset) {epsilon = 3.0 : f32, feature_index = 1} : (!m, !v, !v) -> (!m, !v, !v)
          %z = "stablehlo.batch_norm_inference"(%x, %scale, %offset, %mean, %var) {epsilon = 3.0 : f32, feature_index = 1} : (!m, !v, !v, !v, !v) -> !m
          %d:3 = "stablehlo.batch_norm_grad"(%x, %scale, %mean, %var, %g) {epsilon = 3.0 : f32, feature_index = 1} : (!m, !v, !v, !v, !m) -> (!m, !v, !v)
          return %y, %mean, %var, %z, %d#0, %d#1, %d#2 : !m, !v, !v, !m, !m, !v, !v
        }"#,
    );
    let normalised = [9.0, 22.0, 11.0, 18.0];
    let expected: [&[f64]; 7] = [
        &normalised,
        &[2.0, 5.0],
        &[1.0, 1.0],
        &normalised,
        &[1.5, -6.0, -1.5, 6.0],
        &[-2.0, -4.0],
        &[4.0, 8.0],
    ];
    assert_eq!(run(&computation, &[]).iter().map(floats).collect::<Vec<_>>(), expected);
}

#[test]
fn rng_has_the_asked_distributions() {
    let sample = |element: &str, distribution: &str| {
        let computation = load(&format!(
            "func.func @main() -> tensor<4000xf64> {{
              %a = stablehlo.constant dense<-2> : tensor<{element}>
              %b = stablehlo.constant dense<3> : tensor<{element}>
              %shape = stablehlo.constant dense<4000> : tensor<1xi64>
              %r = stablehlo.rng %a, %b, %shape, distribution = {distribution} : (tensor<{element}>, tensor<{element}>, tensor<1xi64>) -> tensor<4000x{element}>
              %wide = stablehlo.convert %r : (tensor<4000x{element}>) -> tensor<4000xf64>
              return %wide : tensor<4000xf64>
            }}"
        ));
        floats(&run(&computation, &[])[0])
    };
    for (element, distribution, mean, variance) in
        [("i8", "UNIFORM", 0.0, 2.0), ("f16", "UNIFORM", 0.5, 25.0 / 12.0), ("f32", "NORMAL", -2.0, 9.0f64)]
    {
        let values = sample(element, distribution);
        let moment = |power| values.iter().map(|value| (value - mean).powi(power)).sum::<f64>() / 4000.0;
        // Each bound is more than four standard errors.
        assert!(
            moment(1).abs() < 0.07 * variance.sqrt() && (moment(2) / variance - 1.0).abs() < 0.1,
            "{element}"
        );
        assert!(distribution == "NORMAL" || values.iter().all(|value| (-2.0..3.0).contains(value)));
    }
}

#[test]
fn chlo_broadcasts_and_composites() {
    let computation = load(
        r#"func.func @main() -> (tensor<2x2xf32>, tensor<2x2xf32>, tensor<2xi1>, tensor<1xf32>) {
          %column = stablehlo.constant dense<[[10.0], [20.0]]> : tensor<2x1xf32>
          %v = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
          %odd = stablehlo.constant dense<[0xFF800000, 0x7FC00000]> : tensor<2xf32>
          %0 = chlo.broadcast_add %column, %v : (tensor<2x1xf32>, tensor<2xf32>) -> tensor<2x2xf32>
          %1 = chlo.broadcast_multiply %0, %v {broadcast_dimensions = array<i64: 0>} : (tensor<2x2xf32>, tensor<2xf32>) -> tensor<2x2xf32>
          %2 = chlo.is_inf %odd : tensor<2xf32> -> tensor<2xi1>
          %3:2 = stablehlo.composite "chlo.top_k" %v {composite_attributes = {k = 1 : i64}, decomposition = @unused} : (tensor<2xf32>) -> (tensor<1xf32>, tensor<1xi32>)
          return %0, %1, %2, %3#0 : tensor<2x2xf32>, tensor<2x2xf32>, tensor<2xi1>, tensor<1xf32>
        }"#,
    );
    let results = run(&computation, &[]);
    assert_eq!(
        [0, 1, 3].map(|at| floats(&results[at])),
        [&[11.0, 12.0, 21.0, 22.0][..], &[11.0, 12.0, 42.0, 44.0], &[2.0]]
    );
    assert_eq!(results[2].as_slice(), Some(&[true, false][..]));
}

#[test]
fn ops_that_stablehlo_lacks_read_back() {
    let parameters = [TensorType::new(ElementType::C64, &[3, 3]), TensorType::scalar(ElementType::Bool)];
    let add =
        Builder::scalar_function("0 odd name", &[ElementType::C64; 2], |_, x| vec![x[0] + x[1]]).unwrap();
    let computation = Builder::function("main", &parameters, |builder, x| {
        let many = |op, operands: &[_]| builder.apply_many(op, operands).unwrap();
        let (qr, zero) = (many(Op::Qr, &x[..1]), builder.constant(Literal::from_f64(ElementType::C64, -0.0)));
        many(Op::Check { message: "a \"bad\"\nvalue".into() }, &x[1..]);
        let token = builder.constant(Literal::token());
        [
            many(Op::Lu, &x[..1]),
            many(Op::Eigh { lower: false }, &x[..1]),
            many(Op::Svd { full: true }, &x[..1]),
            many(Op::HouseholderProduct, &qr),
            many(Op::HouseholderMultiply { left: true, adjoint: false }, &[qr[0], qr[1], x[0]]),
            many(Op::Scan { axis: 1, reverse: true, combiner: add.clone() }, &[x[0], zero]),
            many(Op::Outfeed, &many(Op::Infeed { types: parameters.to_vec() }, &[token])),
            many(Op::Barrier, x),
            vec![
                x[0].bitcast(ElementType::F32),
                builder.constant(Literal::from_slice(&[200], &[f32::NAN; 200]).unwrap()),
            ],
            [1e-45f32, 1e30, 7.038531e-26, f32::MAX]
                .map(|value| builder.constant(Literal::scalar(value)))
                .to_vec(),
        ]
        .concat()
    });
    assert_round_trip("the program", &computation.unwrap());
}
