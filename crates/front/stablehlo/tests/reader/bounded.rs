//! Bounded dimensions, in StableHLO and in HLO.

use wootz_interpret::{NoHost, evaluate};
use wootz_ir::bounded::Unbounded;
use wootz_ir::{Literal, Op, SliceAxis};
use wootz_stablehlo::{Binding, ErrorKind, parse};

fn floats(dims: &[usize], elements: &[f32]) -> Literal {
    Literal::from_slice(dims, elements).unwrap()
}

/// The results at their true sizes, or the message of the check that fails.
fn run(text: &str, arguments: &[Literal]) -> Result<Vec<Literal>, String> {
    let source = parse("test", text.as_bytes()).unwrap();
    let bindings = Vec::from_iter(arguments.iter().map(|x| Binding::Parameter(x.ty().clone())));
    let Unbounded { computation, lengths } =
        source.specialize_with_lengths(source.entry().unwrap(), &bindings).unwrap();
    let mut results = evaluate(&computation, arguments, &mut NoHost).map_err(|error| error.message)?;
    for (length, (result, axis)) in results.split_off(results.len() - lengths.len()).iter().zip(lengths) {
        let mut ty = results[result].ty().clone();
        ty.dims[axis] = length.integer_at(0).unwrap() as usize;
        let start = Op::Slice(SliceAxis::whole(&ty.dims));
        results[result] =
            wootz_interpret::evaluate_op(&start, &results[result..=result], &[ty]).unwrap().remove(0);
    }
    Ok(results)
}

const NAN: f32 = f32::NAN;

#[test]
fn a_size_goes_through_calls_and_loops() {
    let text = "
      !some = tensor<?xf32, #stablehlo.bounds<4>>
      func.func private @mean(%x: !some) -> tensor<f32> {
        %zero = stablehlo.constant dense<0.0> : tensor<f32>
        %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0] : (!some, tensor<f32>) -> tensor<f32>
        %size = stablehlo.get_dimension_size %x, dim = 0 : (!some) -> tensor<i32>
        %count = stablehlo.convert %size : (tensor<i32>) -> tensor<f32>
        %mean = stablehlo.divide %sum, %count : tensor<f32>
        return %mean : tensor<f32>
      }
      func.func @main(%x: tensor<4xf32>, %n: tensor<i32>) -> (tensor<f32>, !some) {
        %some = stablehlo.set_dimension_size %x, %n, dim = 0 : (tensor<4xf32>, tensor<i32>) -> !some
        %limit = stablehlo.constant dense<10.0> : tensor<f32>
        %last = stablehlo.while(%y = %some) : !some
        cond {
          %mean = func.call @mean(%y) : (!some) -> tensor<f32>
          %small = stablehlo.compare LT, %mean, %limit : (tensor<f32>, tensor<f32>) -> tensor<i1>
          stablehlo.return %small : tensor<i1>
        } do {
          %twice = stablehlo.add %y, %y : !some
          %back = stablehlo.reverse %twice, dims = [0] : !some
          stablehlo.return %back : !some
        }
        %mean = func.call @mean(%some) : (!some) -> tensor<f32>
        return %mean, %last : tensor<f32>, !some
      }";
    let with = |n: i32| run(text, &[floats(&[4], &[1.0, 2.0, 3.0, NAN]), Literal::scalar(n)]);
    assert_eq!(with(3).unwrap(), [floats(&[], &[2.0]), floats(&[3], &[24.0, 16.0, 8.0])]);
    assert_eq!(with(1).unwrap(), [floats(&[], &[1.0]), floats(&[1], &[16.0])]);
    for n in [-1, 5] {
        assert_eq!(with(n).unwrap_err(), "a size is not from 0 to its bound, 4");
    }
    let error = super::read(text).unwrap_err();
    assert!(
        error.kind == ErrorKind::Unsupported && error.message.contains("axis 0 of result 1 is bounded"),
        "{error}"
    );
}

#[test]
fn dynamic_ops_take_their_bounds_from_their_types() {
    let text = "
      !row = tensor<?xf32, #stablehlo.type_extensions<bounds = [6]>>
      !rows = tensor<2x?xf32, #stablehlo.bounds<?, 4>>
      func.func @main(%x: !row, %shape: tensor<2xi32>, %from: tensor<1xi32>, %to: tensor<1xi32>) -> (!rows, !row) {
        %rows = stablehlo.dynamic_reshape %x, %shape : (!row, tensor<2xi32>) -> !rows
        %columns = stablehlo.dynamic_iota %shape, dim = 1 : (tensor<2xi32>) -> !rows
        %ten = stablehlo.constant dense<10.0> : tensor<f32>
        %tens = stablehlo.dynamic_broadcast_in_dim %ten, %shape, dims = [] : (tensor<f32>, tensor<2xi32>) -> !rows
        %scaled = stablehlo.multiply %columns, %tens : !rows
        %sum = stablehlo.add %rows, %scaled : !rows
        %two = stablehlo.constant dense<2> : tensor<1xi32>
        %part = stablehlo.real_dynamic_slice %x, %from, %to, %two : (!row, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> !row
        return %sum, %part : !rows, !row
      }";
    let with = |x: &[f32], columns: i32| {
        let [shape, from, to] =
            [&[2, columns][..], &[1], &[4]].map(|sizes| Literal::from_slice(&[sizes.len()], sizes).unwrap());
        run(text, &[floats(&[x.len()], x), shape, from, to])
    };
    let x = [1.0, 2.0, 3.0, 4.0];
    assert_eq!(with(&x, 2).unwrap(), [floats(&[2, 2], &[1.0, 12.0, 3.0, 14.0]), floats(&[2], &[2.0, 4.0])]);
    assert_eq!(with(&x, 3).unwrap_err(), "a reshape changes the number of elements");
    assert_eq!(with(&[0.0; 8], 4).unwrap_err(), "a size is not from 0 to its bound, 6");
}

#[test]
fn hlo_has_them_too() {
    let text = r#"HloModule m
      add { a = f32[] parameter(0) b = f32[] parameter(1) ROOT c = f32[] add(a, b) }
      ENTRY main {
        x = f32[2,3] parameter(0)
        n = s32[] parameter(1)
        two = s32[] constant(2)
        zero = f32[] constant(0)
        some = f32[2,<=3] set-dimension-size(x, n), dimensions={1}
        squares = f32[2,3] multiply(some, some)
        sums = f32[2] reduce(squares, zero), dimensions={1}, to_apply=add
        flat = f32[<=6] reshape(some)
        turned = f32[<=3,2] dynamic-reshape(flat, n, two)
        first = f32[2,1] slice(some), slice={[0:2], [0:1]}
        parts = (f32[6], s32[]) custom-call(flat), custom_call_target="PadToStatic"
        buffer = f32[6] get-tuple-element(parts), index=0
        size = s32[] get-tuple-element(parts), index=1
        less = s32[] subtract(size, two)
        start = f32[<=6] custom-call(buffer, less), custom_call_target="SliceToDynamic"
        width = s32[] get-dimension-size(squares), dimensions={1}
        ROOT all = (f32[2], f32[<=3,2], f32[2,1], f32[<=6], s32[]) tuple(sums, turned, first, start, width)
      }"#;
    let results = run(text, &[floats(&[2, 3], &[1.0, 2.0, NAN, 3.0, 4.0, NAN]), Literal::scalar(2)]).unwrap();
    let [sums, turned, first, start] = [
        floats(&[2], &[5.0, 25.0]),
        floats(&[2, 2], &[1.0, 2.0, 3.0, 4.0]),
        floats(&[2, 1], &[1.0, 3.0]),
        floats(&[2], &[1.0, 2.0]),
    ];
    assert_eq!(results, [sums, turned, first, start, Literal::scalar(2)]);
}

#[test]
fn an_op_that_needs_every_size_is_refused() {
    let text = "func.func @main(%x: tensor<2x2xf32>, %n: tensor<i32>) {
        %y = stablehlo.set_dimension_size %x, %n, dim = 0 : (tensor<2x2xf32>, tensor<i32>) -> tensor<?x2xf32, #stablehlo.bounds<2, ?>>
        %z = stablehlo.cholesky %y : tensor<?x2xf32, #stablehlo.bounds<2, ?>>
        return
      }";
    let error = super::read(text).unwrap_err();
    assert_eq!(error.kind, ErrorKind::Unsupported);
    assert!(
        error.message.contains("test.mlir:3:") && error.message.contains("the side of a matrix"),
        "{error}"
    );
}
