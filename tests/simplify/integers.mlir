// passes: simplify
// rules: merge-offsets integer-identity equal-operands invert-comparison
// run: @main([127, -128], [0, 0]) == [true, false]
// CHECK-NOT: stablehlo
// CHECK: GE
// CHECK-NOT: stablehlo
func.func @main(%x: tensor<2xi8>, %y: tensor<2xi8>) -> tensor<2xi1> {
  %c = stablehlo.constant dense<100> : tensor<2xi8>
  %0 = stablehlo.add %x, %c : tensor<2xi8>
  %1 = stablehlo.subtract %0, %c : tensor<2xi8>
  %2 = stablehlo.and %1, %x : tensor<2xi8>
  %3 = stablehlo.compare LT, %2, %y : (tensor<2xi8>, tensor<2xi8>) -> tensor<2xi1>
  %4 = stablehlo.not %3 : tensor<2xi1>
  return %4 : tensor<2xi1>
}

// -----
// passes: simplify
// A sum that may wrap has no bounds, and a negative quotient is not a shift.
// run: @main([127, -7]) == [true, false], [31, -1]
func.func @main(%x: tensor<2xi8>) -> (tensor<2xi1>, tensor<2xi8>) {
  %zero = stablehlo.constant dense<0> : tensor<2xi8>
  %four = stablehlo.constant dense<4> : tensor<2xi8>
  %0 = stablehlo.maximum %x, %zero : tensor<2xi8>
  %1 = stablehlo.add %0, %four : tensor<2xi8>
  %2 = stablehlo.compare LT, %1, %zero : (tensor<2xi8>, tensor<2xi8>) -> tensor<2xi1> // CHECK: , SIGNED
  %3 = stablehlo.divide %x, %four : tensor<2xi8> // CHECK: divide
  return %2, %3 : tensor<2xi1>, tensor<2xi8>
}

// -----
// passes: simplify
// rules: narrow-index
// The counters of JAX's random numbers need no 64-bit arithmetic while their high halves are 0.
// CHECK-NOT: ui64
func.func @main() -> (tensor<500x500xui32>, tensor<500x500xui32>) {
  %row = stablehlo.iota dim = 0 : tensor<500x500xui64>
  %column = stablehlo.iota dim = 1 : tensor<500x500xui64>
  %width = stablehlo.constant dense<500> : tensor<500x500xui64>
  %half = stablehlo.constant dense<32> : tensor<500x500xui64>
  %0 = stablehlo.multiply %width, %row : tensor<500x500xui64>
  %1 = stablehlo.add %0, %column : tensor<500x500xui64>
  %2 = stablehlo.shift_right_logical %1, %half : tensor<500x500xui64>
  %low = stablehlo.convert %1 : (tensor<500x500xui64>) -> tensor<500x500xui32>
  %high = stablehlo.convert %2 : (tensor<500x500xui64>) -> tensor<500x500xui32>
  return %low, %high : tensor<500x500xui32>, tensor<500x500xui32>
}

// -----

// passes: simplify
// rules: truth-of-boolean
// run: @main([true, false]) == [true, false]
// CHECK-NOT: stablehlo
func.func @main(%p: tensor<2xi1>) -> tensor<2xi1> {
  %never = stablehlo.constant dense<false> : tensor<2xi1>
  %q = stablehlo.compare NE, %p, %never : (tensor<2xi1>, tensor<2xi1>) -> tensor<2xi1>
  return %q : tensor<2xi1>
}
