// Passes over the same rows take turns, and the sums take one band of memory.
func.func @main(%arg0: tensor<1024x512xf32>) -> (tensor<1024x512xf32>) {
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<1024x512xf32>, tensor<f32>) -> tensor<1024xf32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [0] : (tensor<1024xf32>) -> tensor<1024x512xf32>
  %2 = stablehlo.multiply %arg0, %1 : tensor<1024x512xf32>
  return %2 : tensor<1024x512xf32>
}
// stage: schedule
// | block 0: the entry
// |    0  kernel 0: 2 loops around reduce over 1024x512
// |         in 32 bands: for 1024, fold 512 by 32 lanes, then for 1024, for 512 by 16 lanes; 32 chunks for the threads
// |         1024 rows; each touches its own of %0, %2, %4
// stage: buffers
// | memory          size     bytes
// | parameters      2.0 MiB  2097152
// | donated         0 B      0
// | results         2.0 MiB  2097152
// | constants       0 B      0
// | scratch         192 B    192
// | peak memory     4.0 MiB  4194496
// | further thread  192 B    192
// | block 0: the entry; no scratch
// | value  type                  size     place        steps
// | %0     tensor<1024x512xf32>  2.0 MiB  parameter 0  0 to 0
// | %4     tensor<1024x512xf32>  2.0 MiB  result 0     0 to 0

// -----

// What fits the cache is left alone.
func.func @main(%arg0: tensor<64x128xf32>) -> (tensor<64x128xf32>) {
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<64x128xf32>, tensor<f32>) -> tensor<64xf32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [0] : (tensor<64xf32>) -> tensor<64x128xf32>
  %2 = stablehlo.multiply %arg0, %1 : tensor<64x128xf32>
  return %2 : tensor<64x128xf32>
}
// stage: schedule
// | block 0: the entry
// |    0  kernel 0: reduce over 64x128
// |         for 64, fold 128 by 32 lanes; one thread
// |         64 rows; each touches its own of %0, %2
// |    1  kernel 1: multiply over 64x128
// |         for 64, for 128 by 16 lanes; one thread
// |         64 rows; each touches its own of %0, %2, %4

// -----

// The cache is the machine's.
// machine: invented
func.func @main(%arg0: tensor<64x128xf32>) -> (tensor<64x128xf32>) {
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<64x128xf32>, tensor<f32>) -> tensor<64xf32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [0] : (tensor<64xf32>) -> tensor<64x128xf32>
  %2 = stablehlo.multiply %arg0, %1 : tensor<64x128xf32>
  return %2 : tensor<64x128xf32>
}
// stage: schedule
// | block 0: the entry
// |    0  kernel 0: 2 loops around reduce over 64x128
// |         in 32 bands: for 64, fold 128 by 8 lanes, then for 64, for 128 by 4 lanes; 32 chunks for the threads
// |         64 rows; each touches its own of %0, %2, %4

// -----

// Other work that lies between them moves out of the way.
func.func @main(%arg0: tensor<1024x512xf32>, %arg1: tensor<64x64xf32>) -> (tensor<1024x512xf32>, tensor<64x64xf32>) {
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<1024x512xf32>, tensor<f32>) -> tensor<1024xf32>
  %1 = stablehlo.dot_general %arg1, %arg1, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT] : (tensor<64x64xf32>, tensor<64x64xf32>) -> tensor<64x64xf32>
  %2 = stablehlo.broadcast_in_dim %0, dims = [0] : (tensor<1024xf32>) -> tensor<1024x512xf32>
  %3 = stablehlo.multiply %arg0, %2 : tensor<1024x512xf32>
  return %3, %1 : tensor<1024x512xf32>, tensor<64x64xf32>
}
// stage: schedule
// | block 0: the entry
// |    0  kernel 0: 2 loops around reduce over 1024x512
// |         in 32 bands: for 1024, fold 512 by 32 lanes, then for 1024, for 512 by 16 lanes; 32 chunks for the threads
// |         1024 rows; each touches its own of %0, %3, %6
// |    1  kernel 1: dot of 64x64, 64x64
// |         a blocked matrix product
// |         64 rows; each touches its own of %4 and any of %1

// -----

// A pass that reads other rows waits for them.
func.func @main(%arg0: tensor<1024x512xf32>) -> (tensor<1024x512xf32>) {
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<1024x512xf32>, tensor<f32>) -> tensor<1024xf32>
  %1 = stablehlo.reverse %0, dims = [0] : tensor<1024xf32>
  %2 = stablehlo.broadcast_in_dim %1, dims = [0] : (tensor<1024xf32>) -> tensor<1024x512xf32>
  %3 = stablehlo.multiply %arg0, %2 : tensor<1024x512xf32>
  return %3 : tensor<1024x512xf32>
}
// stage: schedule
// | block 0: the entry
// |    0  kernel 0: reduce over 1024x512
// |         for 1024, fold 512 by 32 lanes; 16 chunks for the threads
// |         1024 rows; each touches its own of %0, %2
// |    1  kernel 1: multiply over 1024x512
// |         for 1024, for 512 by 16 lanes; 16 chunks for the threads
// |         1024 rows; each touches its own of %0, %5 and any of %2

// -----

// A donated tensor is overwritten a band at a time.
// donate: 0 0
func.func @main(%arg0: tensor<1024x512xf32>) -> (tensor<1024x512xf32>) {
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<1024x512xf32>, tensor<f32>) -> tensor<1024xf32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [0] : (tensor<1024xf32>) -> tensor<1024x512xf32>
  %2 = stablehlo.multiply %arg0, %1 : tensor<1024x512xf32>
  return %2 : tensor<1024x512xf32>
}
// stage: buffers
// | memory          size     bytes
// | parameters      0 B      0
// | donated         2.0 MiB  2097152
// | results         0 B      0
// | constants       0 B      0
// | scratch         192 B    192
// | peak memory     2.0 MiB  2097344
// | further thread  192 B    192
// | block 0: the entry; no scratch
// | value  type                  size     place        steps
// | %0     tensor<1024x512xf32>  2.0 MiB  parameter 0  0 to 0
// | %4     tensor<1024x512xf32>  2.0 MiB  parameter 0  0 to 0

// -----

// A product, a sort and a loop say which rows they touch.
func.func @main(%arg0: tensor<32x256xf32>, %arg1: tensor<256x256xf32>) -> (tensor<32x256xf32>) {
  %0 = stablehlo.dot_general %arg0, %arg1, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT] : (tensor<32x256xf32>, tensor<256x256xf32>) -> tensor<32x256xf32>
  %1 = "stablehlo.sort"(%0) <{dimension = 1 : i64, is_stable = true}> ({
  ^bb0(%arg2: tensor<f32>, %arg3: tensor<f32>):
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %3 = stablehlo.compare EQ, %arg2, %cst, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %4 = stablehlo.select %3, %cst_0, %arg2 : tensor<i1>, tensor<f32>
    %5 = stablehlo.compare NE, %arg2, %arg2, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %cst_1 = stablehlo.constant dense<0x7FC00000> : tensor<f32>
    %6 = stablehlo.select %5, %cst_1, %4 : tensor<i1>, tensor<f32>
    %cst_2 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %7 = stablehlo.compare EQ, %arg3, %cst_2, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %cst_3 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %8 = stablehlo.select %7, %cst_3, %arg3 : tensor<i1>, tensor<f32>
    %9 = stablehlo.compare NE, %arg3, %arg3, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
    %cst_4 = stablehlo.constant dense<0x7FC00000> : tensor<f32>
    %10 = stablehlo.select %9, %cst_4, %8 : tensor<i1>, tensor<f32>
    %11 = stablehlo.compare LT, %6, %10, TOTALORDER : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %11 : tensor<i1>
  }) : (tensor<32x256xf32>) -> tensor<32x256xf32>
  %c = stablehlo.constant dense<0> : tensor<i32>
  %2:4 = stablehlo.while(%iterArg = %arg1, %iterArg_0 = %arg0, %iterArg_1 = %c, %iterArg_2 = %1) : tensor<256x256xf32>, tensor<32x256xf32>, tensor<i32>, tensor<32x256xf32>
  cond {
    %c_3 = stablehlo.constant dense<17> : tensor<i32>
    %3 = stablehlo.compare LT, %iterArg_1, %c_3, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %3 : tensor<i1>
  } do {
    %c_3 = stablehlo.constant dense<1> : tensor<i32>
    %3 = stablehlo.add %iterArg_1, %c_3 : tensor<i32>
    %4 = stablehlo.dot_general %iterArg_2, %iterArg, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT] : (tensor<32x256xf32>, tensor<256x256xf32>) -> tensor<32x256xf32>
    %5 = stablehlo.minimum %4, %iterArg_0 : tensor<32x256xf32>
    stablehlo.return %iterArg, %iterArg_0, %3, %5 : tensor<256x256xf32>, tensor<32x256xf32>, tensor<i32>, tensor<32x256xf32>
  }
  return %2#3 : tensor<32x256xf32>
}
// stage: schedule
// | block 0: the entry
// |    0  kernel 0: dot of 32x256, 256x256 with an epilogue
// |         a blocked matrix product; its epilogue by blocks: for 32, for 256 by 16 lanes
// |    1  kernel 1: sort of 32x256, 32x256
// |         a sort of rows
// |         32 rows; each touches its own of %2, %10, %11, %12
// |    2  kernel 2: transpose over 32x256x8
// |         for 32, for 256, for 8 by 8 lanes; one thread
// |         32 rows; each touches its own of %15 and any of %1
// |    3  loop
// |         32 rows; each touches its own of %0, %11, %17 and any of %15
// | block 1: condition of step 3 in block 0
// |    0  small tensors in registers
// | block 2: body of step 3 in block 0
// |    0  small tensors in registers
// |    1  kernel 3: dot of 32x256, 256x256 with an epilogue
// |         a blocked matrix product; its epilogue by blocks: for 32, for 256 by 16 lanes

// -----

// A loop that sums over its rows and its columns has none.
func.func @main(%arg0: tensor<32x24xf32>) -> (tensor<32x24xf32>) {
  %c = stablehlo.constant dense<0> : tensor<i32>
  %0:3 = stablehlo.while(%iterArg = %arg0, %iterArg_0 = %c, %iterArg_1 = %arg0) : tensor<32x24xf32>, tensor<i32>, tensor<32x24xf32>
  cond {
    %c_2 = stablehlo.constant dense<17> : tensor<i32>
    %1 = stablehlo.compare LT, %iterArg_0, %c_2, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %1 : tensor<i1>
  } do {
    %c_2 = stablehlo.constant dense<1> : tensor<i32>
    %1 = stablehlo.add %iterArg_0, %c_2 : tensor<i32>
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %2 = stablehlo.reduce(%iterArg_1 init: %cst) applies stablehlo.add across dimensions = [1] : (tensor<32x24xf32>, tensor<f32>) -> tensor<32xf32>
    %3 = stablehlo.broadcast_in_dim %2, dims = [0] : (tensor<32xf32>) -> tensor<32x24xf32>
    %4 = stablehlo.add %iterArg_1, %3 : tensor<32x24xf32>
    %cst_3 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %5 = stablehlo.reduce(%iterArg_1 init: %cst_3) applies stablehlo.add across dimensions = [0] : (tensor<32x24xf32>, tensor<f32>) -> tensor<24xf32>
    %6 = stablehlo.broadcast_in_dim %5, dims = [1] : (tensor<24xf32>) -> tensor<1x24xf32>
    %7 = stablehlo.broadcast_in_dim %6, dims = [0, 1] : (tensor<1x24xf32>) -> tensor<32x24xf32>
    %8 = stablehlo.add %4, %7 : tensor<32x24xf32>
    %9 = stablehlo.minimum %iterArg, %8 : tensor<32x24xf32>
    stablehlo.return %iterArg, %1, %9 : tensor<32x24xf32>, tensor<i32>, tensor<32x24xf32>
  }
  return %0#2 : tensor<32x24xf32>
}
// stage: schedule
// | block 0: the entry
// |    0  copy of 3.0 KiB
// |    1  loop
// | block 1: condition of step 1 in block 0
// |    0  small tensors in registers
// | block 2: body of step 1 in block 0
// |    0  small tensors in registers
// |    1  kernel 0: reduce over 32x24
// |         for 32, fold 24 by 8 lanes; one thread
// |         32 rows; each touches its own of %1, %6
// |    2  kernel 1: reduce over 32x24
// |         for 24 by 8 lanes, fold 32; one thread
// |    3  kernel 2: minimum over 32x24
// |         for 32, for 24 by 8 lanes; one thread
// |         32 rows; each touches its own of %1, %2, %6, %12 and any of %9

// -----

// Two reductions, each too small to share, go to a thread each.
func.func @main(%x: tensor<24000xf32>, %y: tensor<22000xf32>) -> (tensor<f32>, tensor<f32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %a = stablehlo.sqrt %x : tensor<24000xf32>
  %b = stablehlo.sqrt %y : tensor<22000xf32>
  %s = stablehlo.reduce(%a init: %zero) applies stablehlo.maximum across dimensions = [0] : (tensor<24000xf32>, tensor<f32>) -> tensor<f32>
  %t = stablehlo.reduce(%b init: %zero) applies stablehlo.maximum across dimensions = [0] : (tensor<22000xf32>, tensor<f32>) -> tensor<f32>
  return %s, %t : tensor<f32>, tensor<f32>
}
// stage: schedule
// | block 0: the entry
// |    0  kernel 0: reduce over 24000 beside 1 more
// |         fold 24000 by 32 lanes, beside fold 22000 by 32 lanes; 2 chunks for the threads
// |    1  kernel 1: reduce over 2
// |         fold 2 by 2 lanes; one thread
// |    2  kernel 2: reduce over 2
// |         fold 2 by 2 lanes; one thread
