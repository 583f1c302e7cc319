// passes: narrow-positions
// run: @main([[1.0, 7.0, 7.0], [-1.0, -2.0, -3.0]]) == [7.0, 0.0], [1, -5]
// CHECK: tensor<2x3xi32>
// CHECK: reduce
// CHECK: (tensor<2xi32>) -> tensor<2xi64>
func.func @main(%x: tensor<2x3xf32>) -> (tensor<2xf32>, tensor<2xi64>) {
  %positions = stablehlo.iota dim = 1 : tensor<2x3xi64>
  %floor = stablehlo.constant dense<0.0> : tensor<f32>
  %none = stablehlo.constant dense<-5> : tensor<i64>
  %0:2 = stablehlo.reduce(%x init: %floor), (%positions init: %none) across dimensions = [1]
      : (tensor<2x3xf32>, tensor<2x3xi64>, tensor<f32>, tensor<i64>) -> (tensor<2xf32>, tensor<2xi64>)
    reducer(%a: tensor<f32>, %b: tensor<f32>) (%i: tensor<i64>, %j: tensor<i64>) {
      %keeps = stablehlo.compare GE, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %value = stablehlo.select %keeps, %a, %b : tensor<i1>, tensor<f32>
      %position = stablehlo.select %keeps, %i, %j : tensor<i1>, tensor<i64>
      stablehlo.return %value, %position : tensor<f32>, tensor<i64>
    }
  return %0#0, %0#1 : tensor<2xf32>, tensor<2xi64>
}

// -----
// passes: narrow-positions
// The initial position needs all of its bits.
// run: @main([-1.0, -2.0]) == 0.0, 4294967296
// CHECK-NOT: i32
func.func @main(%x: tensor<2xf32>) -> (tensor<f32>, tensor<i64>) {
  %positions = stablehlo.iota dim = 0 : tensor<2xi64>
  %floor = stablehlo.constant dense<0.0> : tensor<f32>
  %none = stablehlo.constant dense<4294967296> : tensor<i64>
  %0:2 = stablehlo.reduce(%x init: %floor), (%positions init: %none) across dimensions = [0]
      : (tensor<2xf32>, tensor<2xi64>, tensor<f32>, tensor<i64>) -> (tensor<f32>, tensor<i64>)
    reducer(%a: tensor<f32>, %b: tensor<f32>) (%i: tensor<i64>, %j: tensor<i64>) {
      %keeps = stablehlo.compare GE, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %value = stablehlo.select %keeps, %a, %b : tensor<i1>, tensor<f32>
      %position = stablehlo.select %keeps, %i, %j : tensor<i1>, tensor<i64>
      stablehlo.return %value, %position : tensor<f32>, tensor<i64>
    }
  return %0#0, %0#1 : tensor<f32>, tensor<i64>
}
