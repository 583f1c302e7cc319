func.func @inputs() -> (tensor<2x3x3xf32>) {
  %0 = stablehlo.constant dense<"0x35ef083f531a593fd3af403f6949d13d4732493fcee9013e8f082f3f0e4c763e09614a3fc37d083f45f6ad3e2b55e03eee32fb3d7e364c3ea2f1223ff8241e3f81a1173fb55ad03e"> : tensor<2x3x3xf32>
  return %0 : tensor<2x3x3xf32>
}
func.func @expected() -> (tensor<2x3x3xf32>, tensor<2x3x3xf32>, tensor<2x3xi32>, tensor<2x3xi32>, tensor<2x3x3xf32>, tensor<2x3x3xf32>, tensor<2x3x3xf32>, tensor<2x3x3xf32>, tensor<2x3x3xf32>) {
  %0 = stablehlo.constant dense<"0x0646cd3f0000000000000000515d023fdca1963f0000000056ed393f393e14bcf60da33f0000c07f00000000000000000000c07f0000c07f000000000000c07f0000c07f0000c07f"> : tensor<2x3x3xf32>
  %1 = stablehlo.constant dense<"0x8f082f3f0e4c763e09614a3f900c193e4efe3f3f10be0e3cf746483fdb3f613f1c96013ef8241e3f81a1173fb55ad03ecdf25c3fe28d2fbe6c06b23d2e514b3e875cf4be49e1183f"> : tensor<2x3x3xf32>
  %2 = stablehlo.constant dense<"0x020000000100000002000000020000000200000002000000"> : tensor<2x3xi32>
  %3 = stablehlo.constant dense<"0x020000000100000000000000020000000000000001000000"> : tensor<2x3xi32>
  %4 = stablehlo.constant dense<"0xa0a81cbf966bd3bed9ae2cbfcf6eefbd4dd94bbfc3f0173fe03e48bf1656e23ec4c5e03e246825bfbcd9293f2128c1be263518be311e18bf485b4abfada53fbf54c8e8bef510f73e"> : tensor<2x3x3xf32>
  %5 = stablehlo.constant dense<"0x9cc45fbfa78a4cbfd0018cbf000000005ea35ebf156c7fbd0000000000000000c8d2aebd563f53bf8c4d31bfaaae2ebf00000000694326bef6888bbe000000000000000090b0f1be"> : tensor<2x3x3xf32>
  %6 = stablehlo.constant dense<"0x2a53cc3dfd3a803edb0f453ea58e3fbd8fa9be3eb579a1bd88218b3e5925b0bd719b8d3e21e2743edb87ac3da803173e14fa7abd8b06e43cb9b8be3eb564803ed5438c3ed53e903d"> : tensor<2x3x3xf32>
  %7 = stablehlo.constant dense<"0x0d67b8bda1ede03e2b38b33e03e809be1a22ee3ea7aa713d1c92a03d9e1a873df63bbc3e2e05433e29fb243eef616c3ebb54a5bd7f64053d40b2ab3eb6ba513eb3aaad3ec28b5b3e"> : tensor<2x3x3xf32>
  %8 = stablehlo.constant dense<"0xd6b597bf200b95beeee7923e8cfef1bedbfd0fbf1879a53e7a8686bf857c4a3e78c6a6bd509791beb8a220bf7733afbec38c3fbeb3cd23bffa48ff3d5c8323be66f443bf1b0f09bf"> : tensor<2x3x3xf32>
  return %0, %1, %2, %3, %4, %5, %6, %7, %8 : tensor<2x3x3xf32>, tensor<2x3x3xf32>, tensor<2x3xi32>, tensor<2x3xi32>, tensor<2x3x3xf32>, tensor<2x3x3xf32>, tensor<2x3x3xf32>, tensor<2x3x3xf32>, tensor<2x3x3xf32>
}
