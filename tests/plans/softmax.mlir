// The program that docs/architecture.md follows through every stage.
// options: inexact
func.func @main(%arg0: tensor<4096x512xf32>) -> (tensor<4096x512xf32>) {
  %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.maximum across dimensions = [1] : (tensor<4096x512xf32>, tensor<f32>) -> tensor<4096xf32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [0] : (tensor<4096xf32>) -> tensor<4096x512xf32>
  %2 = stablehlo.subtract %arg0, %1 : tensor<4096x512xf32>
  %3 = stablehlo.exponential %2 : tensor<4096x512xf32>
  %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %4 = stablehlo.reduce(%3 init: %cst_0) applies stablehlo.add across dimensions = [1] : (tensor<4096x512xf32>, tensor<f32>) -> tensor<4096xf32>
  %5 = stablehlo.broadcast_in_dim %4, dims = [0] : (tensor<4096xf32>) -> tensor<4096x512xf32>
  %6 = stablehlo.divide %3, %5 : tensor<4096x512xf32>
  return %6 : tensor<4096x512xf32>
}
// stage: fusion
// | block 0: the entry
// |    0  kernel 0: 3 loops around reduce and 1 more over 4096x512
// |         in 128 bands: for 4096, fold 512 by 32 lanes, then for 4096, fold 512 by 32 lanes, then for 4096, for 512 by 16 lanes; 128 chunks for the threads
// |         reads %0; writes %9
// |         | %2 = "stablehlo.reduce"(%0, %1) ({
// |         |     ^bb0(%r1_0: tensor<f32>, %r1_1: tensor<f32>):
// |         |       %r1_2 = stablehlo.maximum %r1_0, %r1_1 : tensor<f32>
// |         |       stablehlo.return %r1_2 : tensor<f32>
// |         |     }) {dimensions = array<i64: 1>} : (tensor<4096x512xf32>, tensor<f32>) -> tensor<4096xf32>
// |         | %3 = stablehlo.broadcast_in_dim %2, dims = [0] : (tensor<4096xf32>) -> tensor<4096x512xf32>
// |         | %4 = stablehlo.subtract %0, %3 : tensor<4096x512xf32>
// |         | %5 = stablehlo.exponential %4 : tensor<4096x512xf32>
// |         | %7 = "stablehlo.reduce"(%5, %6) ({
// |         |     ^bb0(%r1_0: tensor<f32>, %r1_1: tensor<f32>):
// |         |       %r1_2 = stablehlo.add %r1_0, %r1_1 : tensor<f32>
// |         |       stablehlo.return %r1_2 : tensor<f32>
// |         |     }) {dimensions = array<i64: 1>} : (tensor<4096x512xf32>, tensor<f32>) -> tensor<4096xf32>
// |         | %8 = stablehlo.broadcast_in_dim %7, dims = [0] : (tensor<4096xf32>) -> tensor<4096x512xf32>
// |         | %9 = stablehlo.divide %5, %8 : tensor<4096x512xf32>
// stage: schedule
// | block 0: the entry
// |    0  kernel 0: 3 loops around reduce and 1 more over 4096x512
// |         in 128 bands: for 4096, fold 512 by 32 lanes, then for 4096, fold 512 by 32 lanes, then for 4096, for 512 by 16 lanes; 128 chunks for the threads
// |         4096 rows; each touches its own of %0, %2, %5, %7, %9
// stage: buffers
// | memory          size      bytes
// | parameters      8.0 MiB   8388608
// | donated         0 B       0
// | results         8.0 MiB   8388608
// | constants       0 B       0
// | scratch         64.4 KiB  65984
// | peak memory     16.1 MiB  16843200
// | further thread  64.4 KiB  65984
// | block 0: the entry; no scratch
// | value  type                  size     place        steps
// | %0     tensor<4096x512xf32>  8.0 MiB  parameter 0  0 to 0
// | %9     tensor<4096x512xf32>  8.0 MiB  result 0     0 to 0
