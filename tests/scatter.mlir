// A window that sticks out at either end is skipped whole, as XLA skips it.
// run: @main([0, 0, 0, 0, 0, 0], [[1], [5]], [[1, 2], [3, 4]]) == [0, 1, 2, 0, 0, 0]
// run: @main([0, 0, 0, 0, 0, 0], [[-1], [4]], [[1, 2], [3, 4]]) == [0, 0, 0, 0, 3, 4]
// run: @main([0, 0, 0, 0, 0, 0], [[0], [1]], [[1, 2], [3, 4]]) == [1, 5, 4, 0, 0, 0]
// CHECK: scatter
func.func @main(%x: tensor<6xi32>, %i: tensor<2x1xi32>, %u: tensor<2x2xi32>) -> tensor<6xi32> {
  %0 = "stablehlo.scatter"(%x, %i, %u) <{scatter_dimension_numbers = #stablehlo.scatter<
    update_window_dims = [1], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>
  }> ({
  ^bb0(%old: tensor<i32>, %new: tensor<i32>):
    %sum = stablehlo.add %old, %new : tensor<i32>
    stablehlo.return %sum : tensor<i32>
  }) : (tensor<6xi32>, tensor<2x1xi32>, tensor<2x2xi32>) -> tensor<6xi32>
  return %0 : tensor<6xi32>
}

// -----

// So is a lone window, which becomes an update of a slice. One axis is enough to put it outside.
// run: @main([[1, 2, 3], [4, 5, 6]], [0, 1], [[7, 8], [9, 0]]) == [[1, 7, 8], [4, 9, 0]]
// run: @main([[1, 2, 3], [4, 5, 6]], [0, 2], [[7, 8], [9, 0]]) == [[1, 2, 3], [4, 5, 6]]
// run: @main([[1, 2, 3], [4, 5, 6]], [1, 0], [[7, 8], [9, 0]]) == [[1, 2, 3], [4, 5, 6]]
// run: @main([[1, 2, 3], [4, 5, 6]], [0, -1], [[7, 8], [9, 0]]) == [[1, 2, 3], [4, 5, 6]]
// CHECK-NOT: scatter
func.func @main(%x: tensor<2x3xi32>, %i: tensor<2xi32>, %u: tensor<2x2xi32>) -> tensor<2x3xi32> {
  %0 = "stablehlo.scatter"(%x, %i, %u) <{scatter_dimension_numbers = #stablehlo.scatter<
    update_window_dims = [0, 1], scatter_dims_to_operand_dims = [0, 1], index_vector_dim = 0>
  }> ({
  ^bb0(%old: tensor<i32>, %new: tensor<i32>):
    stablehlo.return %new : tensor<i32>
  }) : (tensor<2x3xi32>, tensor<2xi32>, tensor<2x2xi32>) -> tensor<2x3xi32>
  return %0 : tensor<2x3xi32>
}

// -----

// And so is a window whose combiner has a loop, which makes the scatter a loop too.
// run: @main([1, 1, 1, 1], [[1], [3]], [[5, 9], [20, 20]]) == [1, 8, 16, 1]
// run: @main([1, 1, 1, 1], [[-1], [2]], [[5, 9], [20, 20]]) == [1, 1, 32, 32]
// CHECK-NOT: scatter
func.func @main(%x: tensor<4xi32>, %i: tensor<2x1xi32>, %u: tensor<2x2xi32>) -> tensor<4xi32> {
  %0 = "stablehlo.scatter"(%x, %i, %u) <{scatter_dimension_numbers = #stablehlo.scatter<
    update_window_dims = [1], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>
  }> ({
  ^bb0(%old: tensor<i32>, %new: tensor<i32>):
    %doubled = stablehlo.while(%n = %old) : tensor<i32>
    cond {
      %below = stablehlo.compare LT, %n, %new : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %below : tensor<i1>
    } do {
      %twice = stablehlo.add %n, %n : tensor<i32>
      stablehlo.return %twice : tensor<i32>
    }
    stablehlo.return %doubled : tensor<i32>
  }) : (tensor<4xi32>, tensor<2x1xi32>, tensor<2x2xi32>) -> tensor<4xi32>
  return %0 : tensor<4xi32>
}
