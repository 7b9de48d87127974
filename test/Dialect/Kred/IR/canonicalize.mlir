// RUN: kred-opt %s --canonicalize | FileCheck %s

// The unused j operand stays, since it gives the number of terms.
// CHECK-LABEL: @unused_operands
// CHECK: j(
// CHECK-NOT: param(
func.func @unused_operands(%xs: tensor<?x3xf32>, %ys: tensor<?x3xf32>, %ps: tensor<1xf32>) -> tensor<?x1xf32> {
  %out = kred.reduce over(i = [?], j = [?])
      i(%x = %xs : tensor<?x3xf32>) j(%y = %ys : tensor<?x3xf32>) param(%p = %ps : tensor<1xf32>)
      into [#kred.reducer<sum>] -> tensor<?x1xf32> {
    %r = kred.sum %x : tensor<3xf32>
    kred.yield %r : tensor<1xf32>
  }
  return %out : tensor<?x1xf32>
}

// CHECK-LABEL: @results_keep_i
// CHECK: j(%{{.*}} = %arg0 :
// CHECK-NEXT: i(%{{.*}} = %arg1 :
// CHECK-NEXT: #kred.reducer<min, skip_nan>
func.func @results_keep_i(%xs: tensor<?x3xf32>, %ys: tensor<?x3xf32>, %ps: tensor<1xf32>) -> tensor<?x1xf32> {
  %out = kred.reduce over(i = [?], j = [?])
      i(%x = %xs : tensor<?x3xf32>) j(%y = %ys : tensor<?x3xf32>) param(%p = %ps : tensor<1xf32>)
      into [#kred.reducer<min, keep = j, skip_nan>] -> tensor<?x1xf32> {
    %d = kred.sqdist %x, %y : tensor<3xf32>
    kred.yield %d : tensor<1xf32>
  }
  return %out : tensor<?x1xf32>
}

// CHECK-LABEL: @repeated_operand
// CHECK: param(%[[P:[a-z0-9]*]] = %arg0 : tensor<3xf32>)
// CHECK: kred.dot %[[P]], %[[P]]
func.func @repeated_operand(%v: tensor<3xf32>) -> tensor<1xf32> {
  %out = kred.reduce over(i = [], j = []) param(%a = %v : tensor<3xf32>, %b = %v : tensor<3xf32>)
      into [#kred.reducer<map>] -> tensor<1xf32> {
    %r = kred.dot %a, %b : tensor<3xf32>
    kred.yield %r : tensor<1xf32>
  }
  return %out : tensor<1xf32>
}

// CHECK-LABEL: @width_one
// CHECK-NEXT: return %arg0
func.func @width_one(%s: tensor<1xf32>) -> tensor<1xf32> {
  %0 = kred.broadcast %s : tensor<3xf32>
  %1 = kred.extract %0[2] : tensor<3xf32> -> tensor<1xf32>
  %2 = kred.sum %1 : tensor<1xf32>
  %3 = kred.min %2 : tensor<1xf32>
  %4 = kred.concat %3 : tensor<1xf32> -> tensor<1xf32>
  return %4 : tensor<1xf32>
}

// CHECK-LABEL: @pieces
// CHECK-DAG: kred.concat %arg0, %arg1, %arg0 :
// CHECK-DAG: kred.extract %arg1[2] : tensor<3xf32> -> tensor<1xf32>
func.func @pieces(%a: tensor<3xf32>, %b: tensor<3xf32>) -> (tensor<9xf32>, tensor<1xf32>) {
  %0 = kred.concat %a, %b : tensor<3xf32>, tensor<3xf32> -> tensor<6xf32>
  %1 = kred.concat %0, %a : tensor<6xf32>, tensor<3xf32> -> tensor<9xf32>
  %2 = kred.extract %1[4] : tensor<9xf32> -> tensor<4xf32>
  %3 = kred.extract %2[1] : tensor<4xf32> -> tensor<1xf32>
  return %1, %3 : tensor<9xf32>, tensor<1xf32>
}

// CHECK-LABEL: @constant
// CHECK-NEXT: arith.constant dense<2.000000e+00> : tensor<3xf32>
func.func @constant() -> tensor<3xf32> {
  %0 = arith.constant dense<2.0> : tensor<1xf32>
  %1 = kred.broadcast %0 : tensor<3xf32>
  return %1 : tensor<3xf32>
}

// CHECK-LABEL: @unused_reducers_and_operands_go
// CHECK: kred.reduce
// CHECK-NEXT: i(%{{[^,]*}})
// CHECK-NEXT: whole(%{{[^,]*}})
// CHECK-NEXT: into [#kred.reducer<sum, keep = scatter, like = 1>]
func.func @unused_reducers_and_operands_go(%a: tensor<?x3xf32>, %b: tensor<?x3xf32>, %c: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %out:2 = kred.reduce over(i = [?], j = [2]) i(%x = %a : tensor<?x3xf32>, %y = %b : tensor<?x3xf32>) whole(%z = %c : tensor<?x3xf32>)
      into [#kred.reducer<sum>, #kred.reducer<sum, keep = scatter, like = 2>] -> (tensor<?x3xf32>, tensor<?x3xf32>) {
    %j = kred.index <j> : tensor<1xi64>
    kred.yield %y, %x, %j : tensor<3xf32>, tensor<3xf32>, tensor<1xi64>
  }
  return %out#1 : tensor<?x3xf32>
}

// CHECK-LABEL: @permutations
// CHECK-NEXT: %[[MERGED:.*]] = kred.permute %arg0 shape [6, 4] axes [1, 0]
// CHECK-NEXT: %[[TWICE:.*]] = kred.permute %[[MERGED]] shape [6, 4] axes [1, 0]
// CHECK-NEXT: return %[[MERGED]], %arg0, %arg0, %[[TWICE]]
func.func @permutations(%v: tensor<24xf32>) -> (tensor<24xf32>, tensor<24xf32>, tensor<24xf32>, tensor<24xf32>) {
  %merged = kred.permute %v shape [2, 1, 3, 4] axes [3, 0, 2, 1] : tensor<24xf32>
  %same = kred.permute %v shape [24, 1] axes [1, 0] : tensor<24xf32>
  %undone = kred.permute %merged shape [4, 6] axes [1, 0] : tensor<24xf32>
  %twice = kred.permute %merged shape [6, 4] axes [1, 0] : tensor<24xf32>
  return %merged, %same, %undone, %twice : tensor<24xf32>, tensor<24xf32>, tensor<24xf32>, tensor<24xf32>
}
