func.func @inputs() -> (tensor<9xf32>, tensor<i32>) {
  %0 = stablehlo.constant dense<"0x1fd4653f9f79623fbeff253f66d01e3f0998263f9180d23e3112553e5e5c2d3f4c31053f"> : tensor<9xf32>
  %1 = stablehlo.constant dense<"0x02000000"> : tensor<i32>
  return %0, %1 : tensor<9xf32>, tensor<i32>
}
func.func @expected() -> (tensor<f32>, tensor<9xf32>, tensor<9xf32>, tensor<9xf32>, tensor<9xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xui32>) {
  %0 = stablehlo.constant dense<"0x3626e93f"> : tensor<f32>
  %1 = stablehlo.constant dense<"0x9f79623f4993d83f7d41194057d51c405fc01a40ad291e40aef7f43fefe2a53f4540e33f"> : tensor<9xf32>
  %2 = stablehlo.constant dense<"0x2f554e3ff75a483f5547d73ecf0bc53e0cd3d83e2e172d3e4757313df1cbea3e85988a3e"> : tensor<9xf32>
  %3 = stablehlo.constant dense<"0x1fd4e53f9f79e23fbeff253f66d01e3f0998263f9180d23e3112553e5e5c2d3f4c31053f"> : tensor<9xf32>
  %4 = stablehlo.constant dense<"0x1fd4653f00000000beff253f000000000000000000000000000000005e5c2d3f4c31053f"> : tensor<9xf32>
  %5 = stablehlo.constant dense<"0x1fd4653f0000000000000000"> : tensor<3xf32>
  %6 = stablehlo.constant dense<"0x2c9db83e887aa43fb31d3dbf"> : tensor<3xf32>
  %7 = stablehlo.constant dense<"0xfe67c889b4ac683eb1f73550"> : tensor<3xui32>
  return %0, %1, %2, %3, %4, %5, %6, %7 : tensor<f32>, tensor<9xf32>, tensor<9xf32>, tensor<9xf32>, tensor<9xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xui32>
}
