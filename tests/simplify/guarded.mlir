// rules: select-of-updates
// Only the slice is selected.
// run: @main(true, 1, [-1, -2]) == [0, -1, -2, 3]
// run: @main(false, 1, [-1, -2]) == [0, 1, 2, 3]
// CHECK-NOT: tensor<100xi1>
func.func @main(%p: tensor<i1>, %i: tensor<i32>, %u: tensor<2xi32>) -> tensor<4xi32> {
  %x = stablehlo.iota dim = 0 : tensor<100xi32>
  %y = stablehlo.dynamic_update_slice %x, %u, %i : (tensor<100xi32>, tensor<2xi32>, tensor<i32>) -> tensor<100xi32>
  %chosen = stablehlo.select %p, %y, %x : tensor<i1>, tensor<100xi32>
  %head = stablehlo.slice %chosen [0:4] : (tensor<100xi32>) -> tensor<4xi32>
  return %head : tensor<4xi32>
}

// -----

// rules: select-of-updates
// Both sides are updates, one of them twice. Windows meet and stick out, and the predicate differs within one.
// run: @main(2, [[1], [1], [99]], 2) == [0, 41, -1, 1, 4]
// run: @main(4, [[1], [2], [-1]], 3) == [0, 21, 42, 23, 1]
// run: @main(0, [[1], [2], [-1]], 0) == [-1, 1, 2, 3, 4]
// CHECK-NOT: tensor<100xi1>, tensor<100xi32>, tensor<100xi32>
func.func @main(%limit: tensor<i32>, %i: tensor<3x1xi32>, %j: tensor<i32>) -> tensor<5xi32> {
  %x = stablehlo.iota dim = 0 : tensor<100xi32>
  %u = stablehlo.constant dense<20> : tensor<3x2xi32>
  %added = "stablehlo.scatter"(%x, %i, %u) <{scatter_dimension_numbers = #stablehlo.scatter<
    update_window_dims = [1], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>
  }> ({
  ^bb0(%old: tensor<i32>, %new: tensor<i32>):
    %sum = stablehlo.add %old, %new : tensor<i32>
    stablehlo.return %sum : tensor<i32>
  }) : (tensor<100xi32>, tensor<3x1xi32>, tensor<3x2xi32>) -> tensor<100xi32>
  %v = stablehlo.constant dense<-1> : tensor<1xi32>
  %once = stablehlo.dynamic_update_slice %x, %v, %j : (tensor<100xi32>, tensor<1xi32>, tensor<i32>) -> tensor<100xi32>
  %next = stablehlo.slice %once [1:2] : (tensor<100xi32>) -> tensor<1xi32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %k = stablehlo.add %j, %one : tensor<i32>
  %twice = stablehlo.dynamic_update_slice %once, %next, %k : (tensor<100xi32>, tensor<1xi32>, tensor<i32>) -> tensor<100xi32>
  %limits = stablehlo.broadcast_in_dim %limit, dims = [] : (tensor<i32>) -> tensor<100xi32>
  %p = stablehlo.compare LT, %x, %limits : (tensor<100xi32>, tensor<100xi32>) -> tensor<100xi1>
  %chosen = stablehlo.select %p, %added, %twice : tensor<100xi1>, tensor<100xi32>
  %head = stablehlo.slice %chosen [0:5] : (tensor<100xi32>) -> tensor<5xi32>
  return %head : tensor<5xi32>
}

// -----

// rules: select-of-updates
// A case between a tensor and an update that was made before it. An index out of range picks the last branch.
// run: @main(0, 1, [-1, -2]) == [0, 1, 2, 3]
// run: @main(1, 1, [-1, -2]) == [0, -1, -2, 3]
// run: @main(2, 1, [-1, -2]) == [0, 1, 2, 3]
// run: @main(-1, 1, [-1, -2]) == [0, 1, 2, 3]
// CHECK-NOT: case
func.func @main(%branch: tensor<i32>, %i: tensor<i32>, %u: tensor<2xi32>) -> tensor<4xi32> {
  %iota = stablehlo.iota dim = 0 : tensor<100xi32>
  %x = stablehlo.optimization_barrier %iota : tensor<100xi32>
  %y = stablehlo.dynamic_update_slice %x, %u, %i : (tensor<100xi32>, tensor<2xi32>, tensor<i32>) -> tensor<100xi32>
  %chosen = "stablehlo.case"(%branch) ({
    stablehlo.return %x : tensor<100xi32>
  }, {
    stablehlo.return %y : tensor<100xi32>
  }, {
    stablehlo.return %x : tensor<100xi32>
  }) : (tensor<i32>) -> tensor<100xi32>
  %head = stablehlo.slice %chosen [0:4] : (tensor<100xi32>) -> tensor<4xi32>
  return %head : tensor<4xi32>
}
