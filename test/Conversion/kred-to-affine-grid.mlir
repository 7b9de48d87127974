// RUN: kred-opt %s --split-input-file --convert-kred-to-affine | FileCheck %s

// In the interior a shift is a plain load, and the rule is applied only at the edges.
// CHECK: planes = 1
// CHECK-LABEL: @stage0_sweep
// CHECK-NOT: vector.gather
// CHECK: vector.load {{.*}} vector<8xf32>
// CHECK-NOT: vector.gather
// CHECK: return
func.func @shift(%a: tensor<?x1xf32>, %g: tensor<?x0xi64>) -> tensor<?x1xf32> {
  %out = kred.reduce over(i = [?], j = []) whole(%x = %a : tensor<?x1xf32>) i(%s = %g : tensor<?x0xi64>)
      into [#kred.reducer<map>] -> tensor<?x1xf32> {
    %two = arith.constant dense<2> : tensor<1xi64>
    %i = kred.index <i> : tensor<1xi64>
    %n = kred.size %x : tensor<?x1xf32> -> tensor<1xi64>
    %j = arith.addi %i, %two : tensor<1xi64>
    %k = kred.confine reflect %j, %n : tensor<1xi64>
    %v = kred.gather %x[%k] : tensor<?x1xf32>, tensor<1xi64> -> tensor<1xf32>
    kred.yield %v : tensor<1xf32>
  }
  return %out : tensor<?x1xf32>
}

// -----

// The scatter of a shift is inverted, so it has no totals.
// CHECK: is_inverted = 1
// CHECK-SAME: side_kinds = array<i64>
// CHECK-LABEL: @stage0_sweep
// CHECK-NOT: f64
// CHECK: return
func.func @inverted(%a: tensor<?x0xi64>, %b: tensor<?x1xf32>) -> tensor<?x1xf32> {
  %out = kred.reduce over(i = [?], j = []) whole(%x = %a : tensor<?x0xi64>) i(%y = %b : tensor<?x1xf32>)
      into [#kred.reducer<sum, keep = scatter, like = 0>] -> tensor<?x1xf32> {
    %i = kred.index <i> : tensor<1xi64>
    %n = kred.size %x : tensor<?x0xi64> -> tensor<1xi64>
    %k = kred.confine wrap %i, %n : tensor<1xi64>
    kred.yield %y, %k : tensor<1xf32>, tensor<1xi64>
  }
  return %out : tensor<?x1xf32>
}

// -----

// Coordinates from data are not.
// CHECK: is_inverted = 0
// CHECK-LABEL: @stage0_sweep
// CHECK-SAME: memref<?xf64>
// CHECK: arith.fptosi {{.*}} vector<8xi32>
func.func @scattered(%a: tensor<?x0xi64>, %b: tensor<?x1xf32>) -> tensor<?x1xf32> {
  %out = kred.reduce over(i = [?], j = []) whole(%x = %a : tensor<?x0xi64>) i(%y = %b : tensor<?x1xf32>)
      into [#kred.reducer<sum, keep = scatter, like = 0>] -> tensor<?x1xf32> {
    %k = kred.floor_index %y : tensor<1xf32> -> tensor<1xi64>
    kred.yield %y, %k : tensor<1xf32>, tensor<1xi64>
  }
  return %out : tensor<?x1xf32>
}
