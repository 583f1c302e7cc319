func.func @inputs() -> (tensor<8xf32>) {
  %0 = stablehlo.constant dense<"0x2ebd563ffb34a03e49f9073f338de83eb845583f1d96073ece832f3f746c173f"> : tensor<8xf32>
  return %0 : tensor<8xf32>
}
func.func @expected() -> (tensor<8xbf16>, tensor<8xf8E4M3FN>, tensor<8xf8E5M2>, tensor<8xi4>, tensor<8xi1>, tensor<8xcomplex<f32>>, tensor<8xf32>) {
  %0 = stablehlo.constant dense<"0x5740a03f0840e93f5840083f30401740"> : tensor<8xbf16>
  %1 = stablehlo.constant dense<"0x453a403f46304341"> : tensor<8xf8E4M3FN>
  %2 = stablehlo.constant dense<"0x433d403f43384141"> : tensor<8xf8E5M2>
  %3 = stablehlo.constant dense<"0x0301020103000202"> : tensor<8xi4>
  %4 = stablehlo.constant dense<"0x0101010101010101"> : tensor<8xi1>
  %5 = stablehlo.constant dense<"0x2ebd564000000000fb34a03f0000000049f9074000000000338de83f00000000b8455840000000001d96073f00000000ce832f4000000000746c174000000000"> : tensor<8xcomplex<f32>>
  %6 = stablehlo.constant dense<"0x776d3e3ffe9a9d3e80ab013f43a3e03ef0723f3fc730073e8d15223f3fbf0e3f"> : tensor<8xf32>
  return %0, %1, %2, %3, %4, %5, %6 : tensor<8xbf16>, tensor<8xf8E4M3FN>, tensor<8xf8E5M2>, tensor<8xi4>, tensor<8xi1>, tensor<8xcomplex<f32>>, tensor<8xf32>
}
