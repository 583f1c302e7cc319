// A cheap value is computed by each of its readers.
func.func @main(%arg0: tensor<64x48xf32>) -> (tensor<48xf32>, tensor<64xf32>) {
  %0 = stablehlo.add %arg0, %arg0 : tensor<64x48xf32>
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %1 = stablehlo.reduce(%0 init: %cst) applies stablehlo.add across dimensions = [0] : (tensor<64x48xf32>, tensor<f32>) -> tensor<48xf32>
  %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %2 = stablehlo.reduce(%0 init: %cst_0) applies stablehlo.add across dimensions = [1] : (tensor<64x48xf32>, tensor<f32>) -> tensor<64xf32>
  return %1, %2 : tensor<48xf32>, tensor<64xf32>
}
// stage: fusion
// | block 0: the entry
// |    0  kernel 0: reduce over 64x48
// |         for 48 by 16 lanes, fold 64; one thread
// |         reads %0; writes %3
// |         | %1 = stablehlo.add %0, %0 : tensor<64x48xf32>
// |         | %3 = "stablehlo.reduce"(%1, %2) ({
// |         |     ^bb0(%r1_0: tensor<f32>, %r1_1: tensor<f32>):
// |         |       %r1_2 = stablehlo.add %r1_0, %r1_1 : tensor<f32>
// |         |       stablehlo.return %r1_2 : tensor<f32>
// |         |     }) {dimensions = array<i64: 0>} : (tensor<64x48xf32>, tensor<f32>) -> tensor<48xf32>
// |    1  kernel 1: reduce over 64x48
// |         for 64, fold 48 by 16 lanes; one thread
// |         reads %0; writes %4
// |         | %1 = stablehlo.add %0, %0 : tensor<64x48xf32>
// |         | %4 = "stablehlo.reduce"(%1, %2) ({
// |         |     ^bb0(%r1_0: tensor<f32>, %r1_1: tensor<f32>):
// |         |       %r1_2 = stablehlo.add %r1_0, %r1_1 : tensor<f32>
// |         |       stablehlo.return %r1_2 : tensor<f32>
// |         |     }) {dimensions = array<i64: 1>} : (tensor<64x48xf32>, tensor<f32>) -> tensor<64xf32>

// -----

// A dear one is stored.
func.func @main(%arg0: tensor<64x48xf32>) -> (tensor<48xf32>, tensor<64xf32>) {
  %0 = stablehlo.multiply %arg0, %arg0 : tensor<64x48xf32>
  %1 = stablehlo.divide %0, %arg0 : tensor<64x48xf32>
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %2 = stablehlo.reduce(%1 init: %cst) applies stablehlo.add across dimensions = [0] : (tensor<64x48xf32>, tensor<f32>) -> tensor<48xf32>
  %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %3 = stablehlo.reduce(%1 init: %cst_0) applies stablehlo.add across dimensions = [1] : (tensor<64x48xf32>, tensor<f32>) -> tensor<64xf32>
  return %2, %3 : tensor<48xf32>, tensor<64xf32>
}
// stage: fusion
// | block 0: the entry
// |    0  kernel 0: reduce and 1 more over 64x48
// |         for 48 by 16 lanes, fold 64; one thread
// |         reads %0; writes %2, %4
// |         | %1 = stablehlo.multiply %0, %0 : tensor<64x48xf32>
// |         | %2 = stablehlo.divide %1, %0 : tensor<64x48xf32>
// |         | %4 = "stablehlo.reduce"(%2, %3) ({
// |         |     ^bb0(%r1_0: tensor<f32>, %r1_1: tensor<f32>):
// |         |       %r1_2 = stablehlo.add %r1_0, %r1_1 : tensor<f32>
// |         |       stablehlo.return %r1_2 : tensor<f32>
// |         |     }) {dimensions = array<i64: 0>} : (tensor<64x48xf32>, tensor<f32>) -> tensor<48xf32>
// |    1  kernel 1: reduce over 64x48
// |         for 64, fold 48 by 16 lanes; one thread
// |         reads %2; writes %5
// |         | %5 = "stablehlo.reduce"(%2, %3) ({
// |         |     ^bb0(%r1_0: tensor<f32>, %r1_1: tensor<f32>):
// |         |       %r1_2 = stablehlo.add %r1_0, %r1_1 : tensor<f32>
// |         |       stablehlo.return %r1_2 : tensor<f32>
// |         |     }) {dimensions = array<i64: 1>} : (tensor<64x48xf32>, tensor<f32>) -> tensor<64xf32>

// -----

// The reader of a long roll chooses between its parts.
func.func @main(%arg0: tensor<20000xf32>) -> (tensor<20000xf32>) {
  %0 = stablehlo.slice %arg0 [19999:20000] : (tensor<20000xf32>) -> tensor<1xf32>
  %1 = stablehlo.slice %arg0 [0:19999] : (tensor<20000xf32>) -> tensor<19999xf32>
  %2 = stablehlo.concatenate %0, %1, dim = 0 : (tensor<1xf32>, tensor<19999xf32>) -> tensor<20000xf32>
  %3 = stablehlo.add %2, %arg0 : tensor<20000xf32>
  return %3 : tensor<20000xf32>
}
// stage: schedule
// | block 0: the entry
// |    0  kernel 0: add over 20000
// |         for 20000 by 16 lanes; one thread
// |         20000 rows; each touches its own of %4 and any of %0

// -----

// A short one is copied, since its ends would take most of the time.
func.func @main(%arg0: tensor<200xf32>) -> (tensor<200xf32>) {
  %0 = stablehlo.slice %arg0 [199:200] : (tensor<200xf32>) -> tensor<1xf32>
  %1 = stablehlo.slice %arg0 [0:199] : (tensor<200xf32>) -> tensor<199xf32>
  %2 = stablehlo.concatenate %0, %1, dim = 0 : (tensor<1xf32>, tensor<199xf32>) -> tensor<200xf32>
  %3 = stablehlo.add %2, %arg0 : tensor<200xf32>
  return %3 : tensor<200xf32>
}
// stage: schedule
// | block 0: the entry
// |    0  small tensors in registers
// |    1  kernel 0: concatenate over 199
// |         for 199 by 16 lanes; one thread
// |         199 rows; each touches its own of %0 and any of %3
// |    2  kernel 1: add over 200
// |         for 200 by 16 lanes; one thread
// |         200 rows; each touches its own of %0, %3, %4

// -----

// So are halves, since half of the loads would be dropped.
func.func @main(%arg0: tensor<10000xf32>, %arg1: tensor<10000xf32>) -> (tensor<f32>) {
  %0 = stablehlo.concatenate %arg0, %arg1, dim = 0 : (tensor<10000xf32>, tensor<10000xf32>) -> tensor<20000xf32>
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %1 = stablehlo.reduce(%0 init: %cst) applies stablehlo.add across dimensions = [0] : (tensor<20000xf32>, tensor<f32>) -> tensor<f32>
  return %1 : tensor<f32>
}
// stage: schedule
// | block 0: the entry
// |    0  kernel 0: concatenate over 10000
// |         for 10000 by 16 lanes; one thread
// |         10000 rows; each touches its own of %0, %2
// |    1  kernel 1: concatenate over 10000
// |         for 10000 by 16 lanes; one thread
// |         10000 rows; each touches its own of %1 and any of %2
// |    2  kernel 2: reduce over 20000
// |         fold 20000 by 32 lanes; one thread
// |    3  kernel 3: reduce over 2
// |         fold 2 by 2 lanes; one thread

// -----

// A stencil that leaves only a border makes its tensor anew, and the two buffers take turns.
func.func @main(%arg0: tensor<1000xf32>) -> (tensor<1000xf32>) {
  %c = stablehlo.constant dense<0> : tensor<i32>
  %0:2 = stablehlo.while(%iterArg = %c, %iterArg_0 = %arg0) : tensor<i32>, tensor<1000xf32>
  cond {
    %c_1 = stablehlo.constant dense<20> : tensor<i32>
    %1 = stablehlo.compare LT, %iterArg, %c_1, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %1 : tensor<i1>
  } do {
    %c_1 = stablehlo.constant dense<1> : tensor<i32>
    %1 = stablehlo.add %iterArg, %c_1 : tensor<i32>
    %2 = stablehlo.slice %iterArg_0 [2:1000] : (tensor<1000xf32>) -> tensor<998xf32>
    %3 = stablehlo.slice %iterArg_0 [0:998] : (tensor<1000xf32>) -> tensor<998xf32>
    %4 = stablehlo.add %2, %3 : tensor<998xf32>
    %c_2 = stablehlo.constant dense<1> : tensor<ui32>
    %5 = stablehlo.dynamic_update_slice %iterArg_0, %4, %c_2 : (tensor<1000xf32>, tensor<998xf32>, tensor<ui32>) -> tensor<1000xf32>
    stablehlo.return %1, %5 : tensor<i32>, tensor<1000xf32>
  }
  return %0#1 : tensor<1000xf32>
}
// stage: schedule
// | block 0: the entry
// |    0  copy of 3.9 KiB
// |    1  loop
// | block 1: condition of step 1 in block 0
// |    0  small tensors in registers
// | block 2: body of step 1 in block 0
// |    0  small tensors in registers
// |    1  kernel 0: update_slice over 1000
// |         for 1000 by 16 lanes; one thread
// |         1000 rows; each touches its own of %8 and any of %1
// stage: buffers
// | memory          size      bytes
// | parameters      3.9 KiB   4000
// | donated         0 B       0
// | results         3.9 KiB   4000
// | constants       0 B       0
// | scratch         3.9 KiB   4032
// | peak memory     11.8 KiB  12032
// | further thread  0 B       0
// | block 0: the entry; 3.9 KiB of scratch, with 3.9 KiB in use at step 1
// | value  type              size     place        steps
// | %0     tensor<1000xf32>  3.9 KiB  parameter 0  0 to 0
// | %3     tensor<1000xf32>  3.9 KiB  result 0     0 to 1
// | t5     temporary         3.9 KiB  scratch + 0  1 to 1
// | block 2: body of step 1 in block 0; no scratch
// | value  type              size     place        steps
// | %1     tensor<1000xf32>  3.9 KiB  parameter 1  1 to 1
// | %8     tensor<1000xf32>  3.9 KiB  result 1     1 to 1

// -----

// One that changes little is staged.
// donate: 0 0
func.func @main(%arg0: tensor<1000xf32>) -> (tensor<1000xf32>) {
  %0 = stablehlo.slice %arg0 [401:601] : (tensor<1000xf32>) -> tensor<200xf32>
  %1 = stablehlo.slice %arg0 [399:599] : (tensor<1000xf32>) -> tensor<200xf32>
  %2 = stablehlo.add %0, %1 : tensor<200xf32>
  %c = stablehlo.constant dense<400> : tensor<ui32>
  %3 = stablehlo.dynamic_update_slice %arg0, %2, %c : (tensor<1000xf32>, tensor<200xf32>, tensor<ui32>) -> tensor<1000xf32>
  return %3 : tensor<1000xf32>
}
// stage: schedule
// | block 0: the entry
// |    0  kernel 0: add over 200
// |         for 200 by 16 lanes; one thread
// |         200 rows; each touches its own of %3 and any of %0
// |    1  kernel 1: update_slice over 200
// |         for 200 by 16 lanes; one thread
// |         200 rows; each touches its own of %3 and any of %5

// -----

// A product takes views by their strides, and writes its transposed result itself.
func.func @main(%arg0: tensor<72x48xf32>, %arg1: tensor<64x80xf32>) -> (tensor<80x48xf32>) {
  %0 = stablehlo.slice %arg0 [8:72, 0:48] : (tensor<72x48xf32>) -> tensor<64x48xf32>
  %1 = stablehlo.transpose %0, dims = [1, 0] : (tensor<64x48xf32>) -> tensor<48x64xf32>
  %2 = stablehlo.dot_general %1, %arg1, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT] : (tensor<48x64xf32>, tensor<64x80xf32>) -> tensor<48x80xf32>
  %3 = stablehlo.transpose %2, dims = [1, 0] : (tensor<48x80xf32>) -> tensor<80x48xf32>
  return %3 : tensor<80x48xf32>
}
// stage: schedule
// | block 0: the entry
// |    0  kernel 0: dot of 64x80, 48x64
// |         a blocked matrix product
// |         80 rows; each touches its own of %1, %4 and any of %0

// -----

// Small tensors have no kernel and no buffer.
func.func @main(%arg0: tensor<2x2xf32>, %arg1: tensor<2xf32>) -> (tensor<2xf32>) {
  %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT] : (tensor<2x2xf32>, tensor<2xf32>) -> tensor<2xf32>
  %1 = stablehlo.add %0, %arg1 : tensor<2xf32>
  return %1 : tensor<2xf32>
}
// stage: vir
// | target avx2
// | function @entry_0(%0: ptr, %1: ptr) effort quick {
// |   %3: ptr = load %1
// |   %5: ptr = offset %3, 4
// |   %6: f32 = load %5
// |   %8: ptr = offset %1, 8
// |   %9: ptr = load %8
// |   %10: ptr = offset %9, 4
// |   %11: f32 = load %10
// |   %12: f32 = load %3
// |   %13: f32 = load %9
// |   %14: f32 = multiply %12, %13
// |   %15: f32 = fma %6, %11, %14
// |   %17: ptr = offset %3, 12
// |   %18: f32 = load %17
// |   %19: ptr = offset %3, 8
// |   %20: f32 = load %19
// |   %21: f32 = multiply %20, %13
// |   %22: f32 = fma %18, %11, %21
// |   %23: f32 = load %9
// |   %24: f32 = add %23, %15
// |   %25: f32 = load %10
// |   %26: f32 = add %25, %22
// |   %28: ptr = offset %1, 16
// |   %29: ptr = load %28
// |   %30: ptr = offset %29, 4
// |   store %29, %24
// |   store %30, %26
// |   return 0
// | }
