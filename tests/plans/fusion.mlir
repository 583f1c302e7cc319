// A producer joins the reduction that reads it, and is stored for the reader that cannot join.
func.func @main(%arg0: tensor<32x64xf32>) -> (tensor<32x64xf32>) {
  %0 = stablehlo.multiply %arg0, %arg0 : tensor<32x64xf32>
  %1 = stablehlo.divide %0, %arg0 : tensor<32x64xf32>
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %2 = stablehlo.reduce(%1 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<32x64xf32>, tensor<f32>) -> tensor<32xf32>
  %3 = stablehlo.broadcast_in_dim %2, dims = [0] : (tensor<32xf32>) -> tensor<32x64xf32>
  %4 = stablehlo.multiply %1, %3 : tensor<32x64xf32>
  return %4 : tensor<32x64xf32>
}
// stage: fusion
// | block 0: the entry
// |    0  kernel 0: reduce and 1 more over 32x64
// |         for 32, fold 64 by 8 lanes; one thread
// |         reads %0; writes %2, %4
// |         | %1 = stablehlo.multiply %0, %0 : tensor<32x64xf32>
// |         | %2 = stablehlo.divide %1, %0 : tensor<32x64xf32>
// |         | %4 = "stablehlo.reduce"(%2, %3) ({
// |         |     ^bb0(%r1_0: tensor<f32>, %r1_1: tensor<f32>):
// |         |       %r1_2 = stablehlo.add %r1_0, %r1_1 : tensor<f32>
// |         |       stablehlo.return %r1_2 : tensor<f32>
// |         |     }) {dimensions = array<i64: 1>} : (tensor<32x64xf32>, tensor<f32>) -> tensor<32xf32>
// |    1  kernel 1: multiply over 32x64
// |         for 32, for 64 by 16 lanes; one thread
// |         reads %2, %4; writes %6
// |         | %5 = stablehlo.broadcast_in_dim %4, dims = [0] : (tensor<32xf32>) -> tensor<32x64xf32>
// |         | %6 = stablehlo.multiply %2, %5 : tensor<32x64xf32>

// -----

// Readers of one tensor share their loops.
func.func @main(%arg0: tensor<32x64xf32>) -> (tensor<32x64xf32>, tensor<32xf32>) {
  %0 = stablehlo.add %arg0, %arg0 : tensor<32x64xf32>
  %1 = stablehlo.multiply %arg0, %arg0 : tensor<32x64xf32>
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %2 = stablehlo.reduce(%1 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<32x64xf32>, tensor<f32>) -> tensor<32xf32>
  return %0, %2 : tensor<32x64xf32>, tensor<32xf32>
}
// stage: schedule
// | block 0: the entry
// |    0  kernel 0: reduce and 1 more over 32x64
// |         for 32, fold 64 by 32 lanes; one thread
// |         32 rows; each touches its own of %0, %1, %4

// -----

// A reshaped transpose splits the axis, and needs no division.
func.func @main(%arg0: tensor<64x40xf32>, %arg1: tensor<2560xf32>) -> (tensor<2560xf32>) {
  %0 = stablehlo.transpose %arg0, dims = [1, 0] : (tensor<64x40xf32>) -> tensor<40x64xf32>
  %1 = stablehlo.reshape %0 : (tensor<40x64xf32>) -> tensor<2560xf32>
  %2 = stablehlo.add %1, %arg1 : tensor<2560xf32>
  return %2 : tensor<2560xf32>
}
// stage: schedule
// | block 0: the entry
// |    0  kernel 0: add over 40x64
// |         for 40, for 64 by 8 lanes; one thread
// |         40 rows; each touches its own of %1, %4 and any of %0

// -----

// The code of a nest.
func.func @main(%arg0: tensor<64xf32>, %arg1: tensor<64xf32>) -> (tensor<64xf32>) {
  %0 = stablehlo.multiply %arg0, %arg1 : tensor<64xf32>
  return %0 : tensor<64xf32>
}
// stage: vir
// | target avx2
// | function @multiply_over_64_0(%0: ptr, %1: i64, %2: i64) effort quick {
// |   %4: ptr = load %0
// |   %6: ptr = offset %0, 8
// |   %7: ptr = load %6
// |   %9: ptr = offset %0, 16
// |   %10: ptr = load %9
// |   loop(%13: i64 = 0) {
// |     %15: i64 = multiply %13, 4
// |     %16: ptr = offset %7, %15
// |     %17: f32x16 = load %16
// |     %18: ptr = offset %10, %15
// |     %19: f32x16 = load %18
// |     %20: f32x16 = multiply %17, %19
// |     %21: ptr = offset %4, %15
// |     store %21, %20
// |     %22: i64 = add %13, 16
// |     %23: bool = compare.le 64, %22
// |     break_if %23
// |     continue %22
// |   }
// | }
// | function @entry_1(%0: ptr, %1: ptr) effort quick {
// |   %4: ptr = offset %1, 16
// |   %5: ptr = load %4
// |   %6: ptr = load %1
// |   %8: ptr = offset %1, 8
// |   %9: ptr = load %8
// |   %10: ptr = stack_slot[128]
// |   store %10, %5
// |   %11: ptr = offset %10, 8
// |   store %11, %6
// |   %12: ptr = offset %10, 16
// |   store %12, %9
// |   call @multiply_over_64_0 %10, 0, 0
// |   return 0
// | }
