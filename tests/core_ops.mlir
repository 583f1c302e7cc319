// passes: check-core
// error: Cholesky { lower: true } on (tensor<2x2xbf16>) is not supported
func.func @main(%x: tensor<2x2xbf16>) -> tensor<2x2xbf16> {
  %0 = stablehlo.cholesky %x, lower = true : tensor<2x2xbf16>
  return %0 : tensor<2x2xbf16>
}

// -----
// This type has no zero, so a product that underflows is NaN, as on XLA.
// run: @main([5.877471754111438e-39, 4.0]) == [nan, 16.0]
func.func @main(%x: tensor<2xf8E8M0FNU>) -> tensor<2xf8E8M0FNU> {
  %y = stablehlo.multiply %x, %x : tensor<2xf8E8M0FNU>
  return %y : tensor<2xf8E8M0FNU>
}

// -----
// A scalar is not read as a whole vector, which would reach into the guard page after it.
// run: @main(1.0, 2.0, 3.0) == 3.0
func.func @main(%a: tensor<f32>, %b: tensor<f32>, %x: tensor<f32>) -> tensor<f32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %less = stablehlo.compare LT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
  %y = stablehlo.select %less, %x, %zero : tensor<i1>, tensor<f32>
  return %y : tensor<f32>
}

// -----
// A batched scatter whose rows do not fill its last register tile adds each update once.
// run: @main(1.0) == 334544.0
func.func @main(%one: tensor<f32>) -> tensor<f32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %zeros = stablehlo.broadcast_in_dim %zero, dims = [] : (tensor<f32>) -> tensor<203x103x1xf32>
  %left = stablehlo.broadcast_in_dim %one, dims = [] : (tensor<f32>) -> tensor<103x16xf32>
  %right = stablehlo.constant dense<1.0> : tensor<16x203x1xf32>
  %updates = stablehlo.dot_general %left, %right, contracting_dims = [1] x [0]
    : (tensor<103x16xf32>, tensor<16x203x1xf32>) -> tensor<103x203x1xf32>
  %indices = stablehlo.constant dense<0> : tensor<103x1xui64>
  %sums = "stablehlo.scatter"(%zeros, %indices, %updates) ({
    ^bb0(%a: tensor<f32>, %b: tensor<f32>):
      %sum = stablehlo.add %a, %b : tensor<f32>
      stablehlo.return %sum : tensor<f32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1, 2], input_batching_dims = [1],
    scatter_indices_batching_dims = [0], scatter_dims_to_operand_dims = [2], index_vector_dim = 1>
  } : (tensor<203x103x1xf32>, tensor<103x1xui64>, tensor<103x203x1xf32>) -> tensor<203x103x1xf32>
  %total = stablehlo.reduce(%sums init: %zero) applies stablehlo.add across dimensions = [0, 1, 2]
    : (tensor<203x103x1xf32>, tensor<f32>) -> tensor<f32>
  return %total : tensor<f32>
}
