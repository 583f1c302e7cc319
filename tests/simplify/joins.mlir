// passes: simplify
// rules: merge-pads slice-of-pad negative-pad-as-slice
// run: @main([1, 2, 3], 9) == [9, 9, 1, 2], [2, 3, 9]
// CHECK: slice
// CHECK: pad
// CHECK: slice
// CHECK: pad
// CHECK-NOT: stablehlo
func.func @main(%x: tensor<3xi32>, %s: tensor<i32>) -> (tensor<4xi32>, tensor<3xi32>) {
  %0 = stablehlo.pad %x, %s, low = [1], high = [1], interior = [0] : (tensor<3xi32>, tensor<i32>) -> tensor<5xi32>
  %1 = stablehlo.pad %0, %s, low = [2], high = [0], interior = [0] : (tensor<5xi32>, tensor<i32>) -> tensor<7xi32>
  %2 = stablehlo.slice %1 [1:5] : (tensor<7xi32>) -> tensor<4xi32>
  %3 = stablehlo.pad %x, %s, low = [-1], high = [1], interior = [0] : (tensor<3xi32>, tensor<i32>) -> tensor<3xi32>
  return %2, %3 : tensor<4xi32>, tensor<3xi32>
}

// -----
// passes: simplify
// rules: join-adjacent-slices flatten-concatenations slice-of-concatenation
// run: @main([1, 2, 3], [4, 5]) == [1, 2, 3, 4, 5, 4, 5], [5]
// CHECK-NOT: slice
// CHECK: concatenate
// CHECK: slice
// CHECK-NOT: stablehlo
func.func @main(%x: tensor<3xi32>, %y: tensor<2xi32>) -> (tensor<7xi32>, tensor<1xi32>) {
  %a = stablehlo.slice %x [0:1] : (tensor<3xi32>) -> tensor<1xi32>
  %b = stablehlo.slice %x [1:3] : (tensor<3xi32>) -> tensor<2xi32>
  %0 = stablehlo.concatenate %a, %b, %y, dim = 0 : (tensor<1xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<5xi32>
  %1 = stablehlo.concatenate %0, %y, dim = 0 : (tensor<5xi32>, tensor<2xi32>) -> tensor<7xi32>
  %2 = stablehlo.slice %1 [4:5] : (tensor<7xi32>) -> tensor<1xi32>
  return %1, %2 : tensor<7xi32>, tensor<1xi32>
}

// -----
// passes: simplify
// rules: combine-disjoint-pads
// The padding's +0 still clears the sign of -0.
// run: @main([-0.0, 1.0], [nan]) == [0.0, 1.0, 0.0, nan]
// CHECK-NOT: pad
// CHECK: concatenate
func.func @main(%x: tensor<2xf32>, %y: tensor<1xf32>) -> tensor<4xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %0 = stablehlo.pad %x, %zero, low = [0], high = [2], interior = [0] : (tensor<2xf32>, tensor<f32>) -> tensor<4xf32>
  %1 = stablehlo.pad %y, %zero, low = [3], high = [0], interior = [0] : (tensor<1xf32>, tensor<f32>) -> tensor<4xf32>
  %2 = stablehlo.add %0, %1 : tensor<4xf32>
  return %2 : tensor<4xf32>
}

// -----
// passes: simplify
// rules: edge-of-concatenation
// CHECK: slice %0
// CHECK: slice %1
// CHECK: -> tensor<600x2xf32>
// CHECK-NOT: slice
func.func @main(%x: tensor<300x200xf32>, %y: tensor<300x200xf32>) -> tensor<600x2xf32> {
  %0 = stablehlo.concatenate %x, %y, dim = 0 : (tensor<300x200xf32>, tensor<300x200xf32>) -> tensor<600x200xf32>
  %1 = stablehlo.slice %0 [0:600, 1:3] : (tensor<600x200xf32>) -> tensor<600x2xf32>
  return %1 : tensor<600x2xf32>
}

// -----
// passes: simplify
// rules: transpose-of-stack
// CHECK-NOT: transpose
// CHECK: dim = 1
// CHECK-NOT: transpose
func.func @main(%x: tensor<1x40000xf32>, %y: tensor<1x40000xf32>) -> tensor<40000x2xf32> {
  %0 = stablehlo.concatenate %x, %y, dim = 0 : (tensor<1x40000xf32>, tensor<1x40000xf32>) -> tensor<2x40000xf32>
  %1 = stablehlo.transpose %0, dims = [1, 0] : (tensor<2x40000xf32>) -> tensor<40000x2xf32>
  return %1 : tensor<40000x2xf32>
}
