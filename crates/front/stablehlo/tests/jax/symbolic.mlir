func.func @inputs() -> (tensor<6x3xf32>, tensor<i32>) {
  %0 = stablehlo.constant dense<"0x1946fb3d6ee52c3f3800e73d10d4343fed9c023f6be1573fe7881c3edbe6453f4f081d3eb83ac03e4b73e33e13735f3fbebe0c3f1f3b9d3ebc30963e947c4f3f54b78f3e6a6f4c3e"> : tensor<6x3xf32>
  %1 = stablehlo.constant dense<"0x01000000"> : tensor<i32>
  return %0, %1 : tensor<6x3xf32>, tensor<i32>
}
func.func @expected() -> (tensor<6x3xf32>, tensor<5xf32>, tensor<5xi32>, tensor<4xf32>, tensor<4xi32>, tensor<4x2xf32>, tensor<3xf32>, tensor<6x3xf32>, tensor<6x3xf32>, tensor<3x3xf32>, tensor<6xf32>, tensor<12xui32>, tensor<9xf32>, tensor<13x3xf32>, tensor<3xf32>) {
  %0 = stablehlo.constant dense<"0x1946fb3d6ee52c3f3800e73dd33c543f2ec1973f72c1743f0d5f7b3f9cb4fa3fc3018e3f34bead3fb7c819404cbbfd3f931df43f1b702d40bea31140eeed2d4006673f40b56a1e40"> : tensor<6x3xf32>
  %1 = stablehlo.constant dense<"0x947c4f3f10d4343fbebe0c3fb83ac03ee7881c3e"> : tensor<5xf32>
  %2 = stablehlo.constant dense<"0x0500000001000000040000000300000002000000"> : tensor<5xi32>
  %3 = stablehlo.constant dense<"0x947c4f3f10d4343fbebe0c3fb83ac03e"> : tensor<4xf32>
  %4 = stablehlo.constant dense<"0x05000000010000000400000003000000"> : tensor<4xi32>
  %5 = stablehlo.constant dense<"0xed9c023f6be1573fdbe6453f4f081d3e4b73e33e13735f3f1f3b9d3ebc30963e"> : tensor<4x2xf32>
  %6 = stablehlo.constant dense<"0x1fc8354060a06a40b7a22540"> : tensor<3xf32>
  %7 = stablehlo.constant dense<"0x1946fb3d6ee52c3f3800e73d19467b3e6ee5ac3f3800673e96a5733fe433ee3fbcd0883fe8638d3fa9932840c6719c3f9672bd3f12024540a8150640fae8014076a95840c0db1840"> : tensor<6x3xf32>
  %8 = stablehlo.constant dense<"0xb05cc4bdb5701e3fd244623ead4f0dbff063d73c9498c3be3aa7f4bd3911333fd5446b3e823896beb3d8473e9d0d35bf9cf9dbbe3c1e97bd9054213ece2422bfcbe893be952cf43e"> : tensor<6x3xf32>
  %9 = stablehlo.constant dense<"0x71cba3bf08f960bfc86880bf000000003c81743f169f943e0000000000000000fde53cbf"> : tensor<3x3xf32>
  %10 = stablehlo.constant dense<"0x4e9a723f36847a3f1c22aa3e50f5ef3e3ae4113fa079293e"> : tensor<6xf32>
  %11 = stablehlo.constant dense<"0xd5e827668dc569e14cac57bcd8db009ba4cce4f8db00b25ceb74a5b167ff7e0929a3fa04a632c751ad131524e4359145"> : tensor<12xui32>
  %12 = stablehlo.constant dense<"0x1946fb3d3800e73ded9c023fe7881c3e4f081d3e4b73e33ebebe0c3fbc30963e54b78f3e"> : tensor<9xf32>
  %13 = stablehlo.constant dense<"0x0000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001946fb3d6ee52c3f3800e73d10d4343fed9c023f6be1573fe7881c3edbe6453f4f081d3eb83ac03e4b73e33e13735f3fbebe0c3f1f3b9d3ebc30963e947c4f3f54b78f3e6a6f4c3e000000000000000000000000"> : tensor<13x3xf32>
  %14 = stablehlo.constant dense<"0xe8e7e73e0834ff3ef238d33e"> : tensor<3xf32>
  return %0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14 : tensor<6x3xf32>, tensor<5xf32>, tensor<5xi32>, tensor<4xf32>, tensor<4xi32>, tensor<4x2xf32>, tensor<3xf32>, tensor<6x3xf32>, tensor<6x3xf32>, tensor<3x3xf32>, tensor<6xf32>, tensor<12xui32>, tensor<9xf32>, tensor<13x3xf32>, tensor<3xf32>
}
