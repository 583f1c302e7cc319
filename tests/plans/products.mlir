// The weights are dequantised a window at a time, and the bias and the cast follow each block.
func.func @main(%x: tensor<256x512xf32>, %q: tensor<512x1024xi8>, %s: tensor<1024xf32>) -> tensor<256x1024xf16> {
  %0 = stablehlo.convert %q : (tensor<512x1024xi8>) -> tensor<512x1024xf32>
  %1 = stablehlo.broadcast_in_dim %s, dims = [1] : (tensor<1024xf32>) -> tensor<512x1024xf32>
  %2 = stablehlo.multiply %0, %1 : tensor<512x1024xf32>
  %3 = stablehlo.dot_general %x, %2, contracting_dims = [1] x [0] : (tensor<256x512xf32>, tensor<512x1024xf32>) -> tensor<256x1024xf32>
  %4 = stablehlo.broadcast_in_dim %s, dims = [1] : (tensor<1024xf32>) -> tensor<256x1024xf32>
  %5 = stablehlo.add %3, %4 : tensor<256x1024xf32>
  %6 = stablehlo.convert %5 : (tensor<256x1024xf32>) -> tensor<256x1024xf16>
  return %6 : tensor<256x1024xf16>
}
// stage: schedule
// | block 0: the entry
// |    0  kernel 0: dot of 256x512, 512x1024 with an epilogue
// |         a blocked matrix product; its right operand by blocks: for 512, for 1024 by 16 lanes; its epilogue by blocks: for 256, for 1024 by 16 lanes

// -----

// A large image is padded a window at a time.
func.func @main(%x: tensor<4x56x56x64xf32>, %w: tensor<3x3x64x64xf32>) -> tensor<4x56x56x64xf32> {
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {pad = [[1, 1], [1, 1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<4x56x56x64xf32>, tensor<3x3x64x64xf32>) -> tensor<4x56x56x64xf32>
  return %0 : tensor<4x56x56x64xf32>
}
// stage: schedule
// | block 0: the entry
// |    0  kernel 0: convolution of 4x58x58x64, 3x3x64x64
// |         a blocked matrix product; its left operand by blocks: for 58, for 58, for 64 by 16 lanes

// -----

// What must be stored with a border is written to its place by the product.
func.func @main(%x: tensor<14x14x96xf32>, %w: tensor<96x192xf32>) -> tensor<16x16x192xf32> {
  %0 = stablehlo.dot_general %x, %w, contracting_dims = [2] x [0] : (tensor<14x14x96xf32>, tensor<96x192xf32>) -> tensor<14x14x192xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %1 = stablehlo.pad %0, %zero, low = [1, 1, 0], high = [1, 1, 0], interior = [0, 0, 0] : (tensor<14x14x192xf32>, tensor<f32>) -> tensor<16x16x192xf32>
  return %1 : tensor<16x16x192xf32>
}
// stage: schedule
// | block 0: the entry
// |    0  kernel 0: dot of 14x14x96, 96x192 with an epilogue
// |         a blocked matrix product; its epilogue by blocks: for 196, for 192 by 16 lanes
// |    1  kernel 1: pad over 16x16x192
// |         for 16, for 16, for 192 by 16 lanes; one thread
// |         16 rows; each touches its own of %4

// -----

// Bytes are multiplied as they are, and a product with its own transpose is done by half.
func.func @main(%x: tensor<256x128xi8>) -> tensor<256x256xi32> {
  %0 = stablehlo.dot_general %x, %x, contracting_dims = [1] x [1] : (tensor<256x128xi8>, tensor<256x128xi8>) -> tensor<256x256xi32>
  return %0 : tensor<256x256xi32>
}
// stage: schedule
// | block 0: the entry
// |    0  kernel 0: dot of 256x128, 256x128
// |         half of a blocked matrix product, mirrored; its left operand by blocks: for 16384 by 8 lanes; its right operand by blocks: for 16384 by 8 lanes
