func.func @inputs() -> (tensor<8xf32>) {
  %0 = stablehlo.constant dense<"0xbd0c1c3f63b4a13e2cf7073efee0e73d6228403f4888543fc9d6153f3b002f3f"> : tensor<8xf32>
  return %0 : tensor<8xf32>
}
func.func @expected() -> (tensor<8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<i32>, tensor<5xcomplex<f32>>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<2xf32>, tensor<2xi32>, tensor<3xf32>, tensor<3xi32>) {
  %0 = stablehlo.constant dense<"0x894dc33f37539f3ff3568c3f39738a3f885cd73f7393e33fcb0bc03ffb95cd3f"> : tensor<8xf32>
  %1 = stablehlo.constant dense<"0xbad136bf11d6d4bf016d3ac02f2349c080e4d3bec57389beacd145bff17c0cbf"> : tensor<8xf32>
  %2 = stablehlo.constant dense<"0xfbcf273f7385a43e455e083e8f60e83dae57593fd6be7a3f1511203fa4af403f"> : tensor<8xf32>
  %3 = stablehlo.constant dense<"0xbd0c1c3feee66c3f5c72873f6cf0953f9d04f63f60243040129a554010ad8040"> : tensor<8xf32>
  %4 = stablehlo.constant dense<"0xfee0e73d2cf7073e63b4a13ec9d6153fbd0c1c3f3b002f3f6228403f4888543f"> : tensor<8xf32>
  %5 = stablehlo.constant dense<"0x05000000"> : tensor<i32>
  %6 = stablehlo.constant dense<"0x11ad80400000000062c4cfbdac1a9c3f8c60243f3eccb2bef7fa38beba06a13e80ab0a3e00000000"> : tensor<5xcomplex<f32>>
  %7 = stablehlo.constant dense<"0x30811c3f1b93b03e1786183e4b44023e3f28363fbd77423fad99173fc0942a3f"> : tensor<8xf32>
  %8 = stablehlo.constant dense<"0x4f771b3f0345933ea71df23d1f31ce3db481503fb183783fb9a6133ff55b353f"> : tensor<8xf32>
  %9 = stablehlo.constant dense<"0x946ec43e105b853f6960fa3f1ae007409c794f3ee0d4fd3d1bb0d73ef801903e"> : tensor<8xf32>
  %10 = stablehlo.constant dense<"0x88cdc0bf685454c01717fdc06acb13c133ca8abf02c365bf952dccbfff39a2bf"> : tensor<8xf32>
  %11 = stablehlo.constant dense<"0x4888543f6228403f"> : tensor<2xf32>
  %12 = stablehlo.constant dense<"0x0500000004000000"> : tensor<2xi32>
  %13 = stablehlo.constant dense<"0xfee0e73d2cf7073e63b4a13e"> : tensor<3xf32>
  %14 = stablehlo.constant dense<"0x030000000200000001000000"> : tensor<3xi32>
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14 : tensor<8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<i32>, tensor<5xcomplex<f32>>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<8xf32>, tensor<2xf32>, tensor<2xi32>, tensor<3xf32>, tensor<3xi32>
}
