// RUN: kred-opt %s --split-input-file --convert-kred-to-linalg --cse \
// RUN:   | FileCheck %s --implicit-check-not=kred
// RUN: kred-opt %s --split-input-file --convert-kred-to-linalg | mlir-opt --split-input-file

// CHECK-LABEL: @narrow_formula_is_one_generic
// CHECK: linalg.fill
// CHECK: %[[SUM:.*]]:2 = linalg.generic {{.*}} ["parallel", "reduction", "parallel"]
// CHECK: math.exp %{{.*}} : f32
// CHECK-NOT: scf.for
// CHECK: return %[[SUM]]#0
module attributes {kred.version = 1} {
  func.func @narrow_formula_is_one_generic(%xs: tensor<?x3xf32> {kred.role = #kred.role<i>},
                                           %ys: tensor<?x3xf32>) -> tensor<?x1xf32>
      attributes {kred.accumulate = #kred.accumulate<kahan>} {
    %out = kred.reduce over(i = [?], j = [?])
        i(%x = %xs : tensor<?x3xf32>) j(%y = %ys : tensor<?x3xf32>)
        into [#kred.reducer<sum>] -> tensor<?x1xf32> {
      %d = kred.sqdist %x, %y : tensor<3xf32>
      %k = math.exp %d {kred.name = "k"} : tensor<1xf32>
      kred.yield %k : tensor<1xf32>
    }
    return %out : tensor<?x1xf32>
  }
}

// -----

// CHECK-LABEL: @wide_values_are_allocated_before_the_loops
// CHECK: %[[SCRATCH:.*]] = tensor.empty() : tensor<64xf32>
// CHECK: scf.for
// CHECK: scf.for
// CHECK-NOT: tensor.empty
// CHECK: linalg.generic {{.*}} outs(%[[SCRATCH]] :
// CHECK: arith.mulf
func.func @wide_values_are_allocated_before_the_loops(%xs: tensor<?x64xf32>, %ys: tensor<?x64xf32>)
    -> tensor<?x64xf32> {
  %out = kred.reduce over(i = [?], j = [?])
      i(%x = %xs : tensor<?x64xf32>) j(%y = %ys : tensor<?x64xf32>)
      into [#kred.reducer<max>] -> tensor<?x64xf32> {
    %p = arith.mulf %x, %y : tensor<64xf32>
    kred.yield %p : tensor<64xf32>
  }
  return %out : tensor<?x64xf32>
}

// -----

// CHECK-LABEL: @other_ops_stay
// CHECK-SAME: {other.hint}
// CHECK: %[[ROOTS:.*]] = math.sqrt %{{.*}} : tensor<5x1xf64>
// CHECK: scf.if
// CHECK: linalg.generic
// CHECK: tensor.extract %[[ROOTS]]
func.func @other_ops_stay(%ys: tensor<5x1xf64> {other.hint}, %flag: i1, %other: tensor<1xf64>)
    -> tensor<1xf64> {
  %roots = math.sqrt %ys : tensor<5x1xf64>
  %chosen = scf.if %flag -> tensor<1xf64> {
    %out = kred.reduce over(i = [], j = [5]) j(%y = %roots : tensor<5x1xf64>)
        into [#kred.reducer<prod>] -> tensor<1xf64> {
      kred.yield %y : tensor<1xf64>
    }
    scf.yield %out : tensor<1xf64>
  } else {
    scf.yield %other : tensor<1xf64>
  }
  return %chosen : tensor<1xf64>
}

// -----

// CHECK-LABEL: @batch_without_operands_has_one_item
// CHECK: %[[ONE:.*]] = arith.constant 1 : index
// CHECK: tensor.empty(%[[ONE]]) : tensor<?x12xf32>
// CHECK: arith.constant dense<[0.0
func.func @batch_without_operands_has_one_item() -> tensor<?x12xf32> {
  %out = kred.reduce over(i = [], j = [], batch = 1) into [#kred.reducer<map>] -> tensor<?x12xf32> {
    %c = arith.constant dense<[0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11.]> : tensor<12xf32>
    %same = kred.assume_normal %c : tensor<12xf32>
    kred.yield %same : tensor<12xf32>
  }
  return %out : tensor<?x12xf32>
}
