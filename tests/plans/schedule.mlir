// Short rows make poor loops, so sixteen of them are written out as one iteration.
func.func @main(%arg0: tensor<50000x3xf32>, %arg1: tensor<3xf32>) -> (tensor<50000x3xf32>) {
  %0 = stablehlo.broadcast_in_dim %arg1, dims = [1] : (tensor<3xf32>) -> tensor<1x3xf32>
  %1 = stablehlo.broadcast_in_dim %0, dims = [0, 1] : (tensor<1x3xf32>) -> tensor<50000x3xf32>
  %2 = stablehlo.multiply %arg0, %1 : tensor<50000x3xf32>
  return %2 : tensor<50000x3xf32>
}
// stage: schedule
// | block 0: the entry
// |    0  kernel 0: multiply over 50000x3
// |         for 3125, for 3 by 3 lanes; 16 chunks for the threads
// |         3125 rows; each touches its own of %0, %3 and any of %1

// -----

// A long sum is done in parts, each of which is a short chain.
func.func @main(%arg0: tensor<400000xf32>) -> (tensor<f32>) {
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.add across dimensions = [0] : (tensor<400000xf32>, tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}
// stage: schedule
// | block 0: the entry
// |    0  kernel 0: reduce over 400000
// |         fold 400000 by 32 lanes; 25 chunks for the threads
// |    1  kernel 1: reduce over 25
// |         fold 25 by 8 lanes; one thread

// -----

// Columns whose rows share a set of the cache are summed a few rows at a time.
func.func @main(%arg0: tensor<256x1024xf32>) -> (tensor<1024xf32>) {
  %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
  %0 = stablehlo.reduce(%arg0 init: %cst) applies stablehlo.add across dimensions = [0] : (tensor<256x1024xf32>, tensor<f32>) -> tensor<1024xf32>
  return %0 : tensor<1024xf32>
}
// stage: schedule
// | block 0: the entry
// |    0  kernel 0: reduce over 256x1024
// |         for 1024 by 32 lanes, fold 256; 32 chunks for the threads
// |    1  kernel 1: reduce over 32x1024
// |         for 1024 by 32 lanes, fold 32; one thread

// -----

// The width of a vector comes from the machine.
// machine: avx512
func.func @main(%arg0: tensor<100000xf32>) -> (tensor<100000xf32>) {
  %0 = stablehlo.multiply %arg0, %arg0 : tensor<100000xf32>
  %1 = stablehlo.divide %0, %arg0 : tensor<100000xf32>
  return %1 : tensor<100000xf32>
}
// stage: schedule
// | block 0: the entry
// |    0  kernel 0: divide over 100000
// |         for 100000 by 32 lanes; 4 chunks for the threads
// |         100000 rows; each touches its own of %0, %2

// -----

// So does the work that is worth a chunk.
// machine: invented
func.func @main(%arg0: tensor<1000xf32>) -> (tensor<1000xf32>) {
  %0 = stablehlo.multiply %arg0, %arg0 : tensor<1000xf32>
  %1 = stablehlo.divide %0, %arg0 : tensor<1000xf32>
  return %1 : tensor<1000xf32>
}
// stage: schedule
// | block 0: the entry
// |    0  kernel 0: divide over 1000
// |         for 1000 by 4 lanes; 8 chunks for the threads
// |         1000 rows; each touches its own of %0, %2
