// passes: simplify
// rules: reduce-of-one merge-reductions
// run: @main([[1.0, 2.0], [3.0, 4.0]]) == 10.0
// CHECK: stablehlo.reduce
// CHECK-NOT: stablehlo.reduce
func.func @main(%x: tensor<2x2xf32>) -> tensor<f32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %0 = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<2x2xf32>, tensor<f32>) -> tensor<2xf32>
  %1 = stablehlo.reduce(%0 init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<2xf32>, tensor<f32>) -> tensor<f32>
  %2 = stablehlo.reshape %1 : (tensor<f32>) -> tensor<1xf32>
  %3 = stablehlo.reduce(%2 init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<1xf32>, tensor<f32>) -> tensor<f32>
  return %3 : tensor<f32>
}

// -----
// passes: simplify
// rules: transpose-of-dot
// run: @main([[1, 2], [3, 4]], [[5, 6], [7, 8]]) == [[19, 43], [22, 50]]
// CHECK-NOT: transpose
func.func @main(%a: tensor<2x2xi32>, %b: tensor<2x2xi32>) -> tensor<2x2xi32> {
  %0 = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<2x2xi32>, tensor<2x2xi32>) -> tensor<2x2xi32>
  %1 = stablehlo.transpose %0, dims = [1, 0] : (tensor<2x2xi32>) -> tensor<2x2xi32>
  return %1 : tensor<2x2xi32>
}

// -----
// passes: simplify
// rules: sum-of-negation
// run: @main([1.0, 2.0]) == -3.0
// run: @main([1.0, -1.0]) == 0.0
// CHECK-NOT: negate
func.func @main(%x: tensor<2xf32>) -> tensor<f32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %0 = stablehlo.negate %x : tensor<2xf32>
  %1 = stablehlo.reduce(%0 init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<2xf32>, tensor<f32>) -> tensor<f32>
  return %1 : tensor<f32>
}

// -----
// passes: simplify
// rules: narrow-sum
// run: @main([100, 100, -3]) == 241
// run: @main([-128, -128, -128]) == 172
// CHECK-NOT: i32
func.func @main(%x: tensor<3xi8>) -> tensor<ui8> {
  %start = stablehlo.constant dense<300> : tensor<i32>
  %0 = stablehlo.convert %x : (tensor<3xi8>) -> tensor<3xi32>
  %1 = stablehlo.reduce(%0 init: %start) applies stablehlo.add across dimensions = [0] : (tensor<3xi32>, tensor<i32>) -> tensor<i32>
  %2 = stablehlo.convert %1 : (tensor<i32>) -> tensor<ui8>
  return %2 : tensor<ui8>
}
