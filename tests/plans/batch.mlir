// Each band of a masked loop stays in registers, and stops when its own lanes do.
func.func @main(%arg0: tensor<1001xf32>) -> (tensor<1001xf32>) {
  %0 = stablehlo.while(%iterArg = %arg0) : tensor<1001xf32>
  cond {
    %cst = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %1 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<1001xf32>
    %2 = stablehlo.compare GT, %iterArg, %1, FLOAT : (tensor<1001xf32>, tensor<1001xf32>) -> tensor<1001xi1>
    %c = stablehlo.constant dense<false> : tensor<i1>
    %3 = stablehlo.reduce(%2 init: %c) applies stablehlo.or across dimensions = [0] : (tensor<1001xi1>, tensor<i1>) -> tensor<i1>
    stablehlo.return %3 : tensor<i1>
  } do {
    %cst = stablehlo.constant dense<5.000000e-01> : tensor<f32>
    %1 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<1001xf32>
    %2 = stablehlo.multiply %iterArg, %1 : tensor<1001xf32>
    %cst_0 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %3 = stablehlo.broadcast_in_dim %cst_0, dims = [] : (tensor<f32>) -> tensor<1001xf32>
    %4 = stablehlo.compare GT, %iterArg, %3, FLOAT : (tensor<1001xf32>, tensor<1001xf32>) -> tensor<1001xi1>
    %5 = stablehlo.broadcast_in_dim %4, dims = [0] : (tensor<1001xi1>) -> tensor<1001xi1>
    %6 = stablehlo.select %5, %2, %iterArg : tensor<1001xi1>, tensor<1001xf32>
    stablehlo.return %6 : tensor<1001xf32>
  }
  return %0 : tensor<1001xf32>
}
// stage: schedule
// | block 0: the entry
// |    0  kernel 0: batch of 1001 rows
// |         in 32 bands of 32; 16 chunks for the threads
// | block 1: band of step 0 in block 0
// |    0  small tensors in registers
// |    1  loop
// |    2  small tensors in registers
// | block 2: condition of step 1 in block 1
// |    0  small tensors in registers
// | block 3: body of step 1 in block 1
// |    0  small tensors in registers

// -----

// What a later loop reads of a scan's outputs lives only for a band.
func.func @main(%arg0: tensor<100000xf32>) -> (tensor<100000xf32>) {
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %0 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<50x100000xf32>
  %c = stablehlo.constant dense<0> : tensor<i32>
  %1:3 = stablehlo.while(%iterArg = %c, %iterArg_1 = %arg0, %iterArg_2 = %0) : tensor<i32>, tensor<100000xf32>, tensor<50x100000xf32>
  cond {
    %c_3 = stablehlo.constant dense<50> : tensor<i32>
    %3 = stablehlo.compare LT, %iterArg, %c_3, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %3 : tensor<i1>
  } do {
    %3 = stablehlo.multiply %iterArg_1, %iterArg_1 : tensor<100000xf32>
    %cst_3 = stablehlo.constant dense<3.000000e+00> : tensor<f32>
    %4 = stablehlo.broadcast_in_dim %cst_3, dims = [] : (tensor<f32>) -> tensor<100000xf32>
    %5 = stablehlo.minimum %3, %4 : tensor<100000xf32>
    %6 = func.call @dynamic_update_index_in_dim(%iterArg_2, %iterArg_1, %iterArg) : (tensor<50x100000xf32>, tensor<100000xf32>, tensor<i32>) -> tensor<50x100000xf32>
    %c_4 = stablehlo.constant dense<1> : tensor<i32>
    %7 = stablehlo.add %iterArg, %c_4 : tensor<i32>
    stablehlo.return %7, %5, %6 : tensor<i32>, tensor<100000xf32>, tensor<50x100000xf32>
  }
  %c_0 = stablehlo.constant dense<0> : tensor<i32>
  %2:3 = stablehlo.while(%iterArg = %1#2, %iterArg_1 = %c_0, %iterArg_2 = %arg0) : tensor<50x100000xf32>, tensor<i32>, tensor<100000xf32>
  cond {
    %c_3 = stablehlo.constant dense<50> : tensor<i32>
    %3 = stablehlo.compare LT, %iterArg_1, %c_3, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %3 : tensor<i1>
  } do {
    %c_3 = stablehlo.constant dense<50> : tensor<i32>
    %3 = stablehlo.subtract %c_3, %iterArg_1 : tensor<i32>
    %c_4 = stablehlo.constant dense<1> : tensor<i32>
    %4 = stablehlo.subtract %3, %c_4 : tensor<i32>
    %5 = func.call @dynamic_index_in_dim(%iterArg, %4) : (tensor<50x100000xf32>, tensor<i32>) -> tensor<100000xf32>
    %6 = stablehlo.maximum %iterArg_2, %5 : tensor<100000xf32>
    %c_5 = stablehlo.constant dense<1> : tensor<i32>
    %7 = stablehlo.add %iterArg_1, %c_5 : tensor<i32>
    stablehlo.return %iterArg, %7, %6 : tensor<50x100000xf32>, tensor<i32>, tensor<100000xf32>
  }
  return %2#2 : tensor<100000xf32>
}
func.func private @dynamic_update_index_in_dim(%arg0: tensor<50x100000xf32>, %arg1: tensor<100000xf32>, %arg2: tensor<i32>) -> tensor<50x100000xf32> {
  %0 = stablehlo.broadcast_in_dim %arg1, dims = [1] : (tensor<100000xf32>) -> tensor<1x100000xf32>
  %c = stablehlo.constant dense<0> : tensor<i32>
  %1 = stablehlo.dynamic_update_slice %arg0, %0, %arg2, %c : (tensor<50x100000xf32>, tensor<1x100000xf32>, tensor<i32>, tensor<i32>) -> tensor<50x100000xf32>
  return %1 : tensor<50x100000xf32>
}
func.func private @dynamic_index_in_dim(%arg0: tensor<50x100000xf32>, %arg1: tensor<i32>) -> tensor<100000xf32> {
  %c = stablehlo.constant dense<0> : tensor<i32>
  %0 = stablehlo.dynamic_slice %arg0, %arg1, %c, sizes = [1, 100000] : (tensor<50x100000xf32>, tensor<i32>, tensor<i32>) -> tensor<1x100000xf32>
  %1 = stablehlo.reshape %0 : (tensor<1x100000xf32>) -> tensor<100000xf32>
  return %1 : tensor<100000xf32>
}
// stage: buffers
// | memory          size       bytes
// | parameters      390.6 KiB  400000
// | donated         0 B        0
// | results         390.6 KiB  400000
// | constants       0 B        0
// | scratch         6.6 KiB    6720
// | peak memory     787.8 KiB  806720
// | further thread  6.2 KiB    6400
// | block 0: the entry; 320 B of scratch, with 320 B in use at step 0
// | value  type                size       place        steps
// | %0     tensor<100000xf32>  390.6 KiB  parameter 0  0 to 0
// | %1     tensor<100000xf32>  390.6 KiB  result 0     0 to 0
// | t2     temporary           320 B      scratch + 0  0 to 0
// | block 1: band of step 0 in block 0; 6.2 KiB of scratch, with 6.2 KiB in use at step 1
// | value  type                 size       place        steps
// | %1     tensor<100000xf32>   390.6 KiB  parameter 1  1 to 2
// | %14    tensor<50x1x32xf32>  6.2 KiB    scratch + 0  1 to 2
// | %19    tensor<100000xf32>   390.6 KiB  parameter 0  3 to 3
// | block 3: body of step 1 in block 1; no scratch
// | value  type                 size     place        steps
// | %9     tensor<50x1x32xf32>  6.2 KiB  parameter 2  0 to 0
// | block 5: body of step 2 in block 1; no scratch
// | value  type                 size     place        steps
// | %2     tensor<50x1x32xf32>  6.2 KiB  parameter 2  0 to 0

// -----

// Independent trips go into lanes too.
func.func @main(%arg0: tensor<1001xf32>) -> (tensor<1001xf32>) {
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %0 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<1001xf32>
  %c = stablehlo.constant dense<0> : tensor<i32>
  %1:3 = stablehlo.while(%iterArg = %arg0, %iterArg_0 = %c, %iterArg_1 = %0) : tensor<1001xf32>, tensor<i32>, tensor<1001xf32>
  cond {
    %c_2 = stablehlo.constant dense<1001> : tensor<i32>
    %2 = stablehlo.compare LT, %iterArg_0, %c_2, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %2 : tensor<i1>
  } do {
    %2 = func.call @dynamic_index_in_dim(%iterArg, %iterArg_0) : (tensor<1001xf32>, tensor<i32>) -> tensor<f32>
    %3 = stablehlo.while(%iterArg_3 = %2) : tensor<f32>
    cond {
      %cst_4 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
      %6 = stablehlo.compare GT, %iterArg_3, %cst_4, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      stablehlo.return %6 : tensor<i1>
    } do {
      %cst_4 = stablehlo.constant dense<5.000000e-01> : tensor<f32>
      %6 = stablehlo.multiply %iterArg_3, %cst_4 : tensor<f32>
      stablehlo.return %6 : tensor<f32>
    }
    %4 = func.call @dynamic_update_index_in_dim(%iterArg_1, %3, %iterArg_0) : (tensor<1001xf32>, tensor<f32>, tensor<i32>) -> tensor<1001xf32>
    %c_2 = stablehlo.constant dense<1> : tensor<i32>
    %5 = stablehlo.add %iterArg_0, %c_2 : tensor<i32>
    stablehlo.return %iterArg, %5, %4 : tensor<1001xf32>, tensor<i32>, tensor<1001xf32>
  }
  return %1#2 : tensor<1001xf32>
}
func.func private @dynamic_index_in_dim(%arg0: tensor<1001xf32>, %arg1: tensor<i32>) -> tensor<f32> {
  %0 = stablehlo.dynamic_slice %arg0, %arg1, sizes = [1] : (tensor<1001xf32>, tensor<i32>) -> tensor<1xf32>
  %1 = stablehlo.reshape %0 : (tensor<1xf32>) -> tensor<f32>
  return %1 : tensor<f32>
}
func.func private @dynamic_update_index_in_dim(%arg0: tensor<1001xf32>, %arg1: tensor<f32>, %arg2: tensor<i32>) -> tensor<1001xf32> {
  %0 = stablehlo.broadcast_in_dim %arg1, dims = [] : (tensor<f32>) -> tensor<1xf32>
  %1 = stablehlo.dynamic_update_slice %arg0, %0, %arg2 : (tensor<1001xf32>, tensor<1xf32>, tensor<i32>) -> tensor<1001xf32>
  return %1 : tensor<1001xf32>
}
// stage: schedule
// | block 0: the entry
// |    0  kernel 0: batch of 1001 rows
// |         in 32 bands of 32; 16 chunks for the threads
// | block 1: band of step 0 in block 0
// |    0  small tensors in registers
// |    1  loop
// |    2  small tensors in registers
// | block 2: condition of step 1 in block 1
// |    0  small tensors in registers
// | block 3: body of step 1 in block 1
// |    0  small tensors in registers

// -----

// A sum over the rows goes to a loop of its own.
// options: inexact
func.func @main(%arg0: tensor<1001xf32>) -> (tensor<1001xf32>, tensor<f32>) {
  %c = stablehlo.constant dense<0> : tensor<i32>
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %0:3 = stablehlo.while(%iterArg = %c, %iterArg_0 = %arg0, %iterArg_1 = %cst) : tensor<i32>, tensor<1001xf32>, tensor<f32>
  cond {
    %c_2 = stablehlo.constant dense<50> : tensor<i32>
    %1 = stablehlo.compare LT, %iterArg, %c_2, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %1 : tensor<i1>
  } do {
    %c_2 = stablehlo.constant dense<1> : tensor<i32>
    %1 = stablehlo.add %iterArg, %c_2 : tensor<i32>
    %2 = stablehlo.add %iterArg_0, %iterArg_0 : tensor<1001xf32>
    %3 = stablehlo.tanh %2 : tensor<1001xf32>
    %cst_3 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %4 = stablehlo.reduce(%iterArg_0 init: %cst_3) applies stablehlo.add across dimensions = [0] : (tensor<1001xf32>, tensor<f32>) -> tensor<f32>
    %5 = stablehlo.add %iterArg_1, %4 : tensor<f32>
    stablehlo.return %1, %3, %5 : tensor<i32>, tensor<1001xf32>, tensor<f32>
  }
  return %0#1, %0#2 : tensor<1001xf32>, tensor<f32>
}
// stage: schedule
// | block 0: the entry
// |    0  kernel 0: batch of 1001 rows
// |         in 32 bands of 32; 16 chunks for the threads
// |    1  loop
// |    2  small tensors in registers
// | block 1: band of step 0 in block 0
// |    0  small tensors in registers
// |    1  loop
// |         32 rows; each touches its own of %9, %12, %14, %15
// |    2  small tensors in registers
// |    3  kernel 1: update_slice over 50x32
// |         for 50, for 32 by 16 lanes; one thread
// |         50 rows; each touches its own of %15, %19 and any of %7
// | block 2: condition of step 1 in block 0
// |    0  small tensors in registers
// | block 3: body of step 1 in block 0
// |    0  small tensors in registers
// |    1  kernel 2: reduce over 1001
// |         fold 1001 by 32 lanes; one thread
// |    2  small tensors in registers
// | block 4: condition of step 1 in block 1
// |    0  small tensors in registers
// | block 5: body of step 1 in block 1
// |    0  small tensors in registers

// -----

// Rows that are too long for lanes go through the loop one at a time.
func.func @main(%arg0: tensor<40x4000xf32>) -> (tensor<40x4000xf32>) {
  %c = stablehlo.constant dense<0> : tensor<i32>
  %0:2 = stablehlo.while(%iterArg = %c, %iterArg_0 = %arg0) : tensor<i32>, tensor<40x4000xf32>
  cond {
    %c_1 = stablehlo.constant dense<20> : tensor<i32>
    %1 = stablehlo.compare LT, %iterArg, %c_1, SIGNED : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %1 : tensor<i1>
  } do {
    %c_1 = stablehlo.constant dense<1> : tensor<i32>
    %1 = stablehlo.add %iterArg, %c_1 : tensor<i32>
    %2 = stablehlo.reverse %iterArg_0, dims = [1] : tensor<40x4000xf32>
    %3 = stablehlo.add %iterArg_0, %2 : tensor<40x4000xf32>
    %cst = stablehlo.constant dense<9.000000e+00> : tensor<f32>
    %4 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<40x4000xf32>
    %5 = stablehlo.minimum %3, %4 : tensor<40x4000xf32>
    stablehlo.return %1, %5 : tensor<i32>, tensor<40x4000xf32>
  }
  return %0#1 : tensor<40x4000xf32>
}
// stage: schedule
// | block 0: the entry
// |    0  kernel 0: batch of 40 rows
// |         in 40 bands of 1; 32 chunks for the threads
// | block 1: band of step 0 in block 0
// |    0  small tensors in registers
// |    1  kernel 1: slice over 4000
// |         for 4000 by 16 lanes; one thread
// |         4000 rows; each touches its own of %9 and any of %1, %6
// |    2  loop
// |    3  kernel 3: update_slice over 4000
// |         for 4000 by 16 lanes; one thread
// |         4000 rows; each touches its own of %11 and any of %6, %13
// | block 2: condition of step 2 in block 1
// |    0  small tensors in registers
// | block 3: body of step 2 in block 1
// |    0  small tensors in registers
// |    1  kernel 2: minimum over 4000
// |         for 4000 by 16 lanes; one thread
// |         4000 rows; each touches its own of %8 and any of %1
