func.func @main(%x: tensor<2x3xf32>) -> tensor<2x?xf32, #stablehlo.bounds<?, 3>> {
  %corner = stablehlo.slice %x [0:1, 1:2] : (tensor<2x3xf32>) -> tensor<1x1xf32>
  %scalar = stablehlo.reshape %corner : (tensor<1x1xf32>) -> tensor<f32>
  %n = stablehlo.convert %scalar : (tensor<f32>) -> tensor<i32>
  %y = stablehlo.set_dimension_size %x, %n, dim = 1
    : (tensor<2x3xf32>, tensor<i32>) -> tensor<2x?xf32, #stablehlo.bounds<?, 3>>
  return %y : tensor<2x?xf32, #stablehlo.bounds<?, 3>>
}
