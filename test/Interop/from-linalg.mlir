// RUN: kred-opt %s --split-input-file --convert-linalg-to-kred --verify-diagnostics | FileCheck %s

#id = affine_map<(i, j, d) -> (i, d)>
#jd = affine_map<(i, j, d) -> (j, d)>
#ij = affine_map<(i, j, d) -> (i, j)>

// A size of the M×N tensor is taken from an argument, so nothing keeps that tensor alive.
// CHECK-LABEL: @gaussian
//  CHECK-SAME: (%[[X:.*]]: tensor<?x3xf32>, %[[Y:.*]]: tensor<?x3xf32>, %[[B:.*]]: tensor<?x2xf32>, %[[G:.*]]: f32)
//   CHECK-NOT: tensor<?x?xf32>
//       CHECK: tensor.from_elements %[[G]]
//       CHECK: %[[SUM:.*]] = kred.reduce over(i = [?], j = [?])
//   CHECK-DAG: = %[[X]] :
//   CHECK-DAG: = %[[Y]] :
//   CHECK-DAG: = %[[B]] :
//       CHECK: into [#kred.reducer<sum>] -> tensor<?x2xf32>
//       CHECK: kred.sqdist
//       CHECK: math.exp
//   CHECK-NOT: tensor<?x?xf32>
//       CHECK: return %[[SUM]], %{{.*}} : tensor<?x2xf32>, index
func.func @gaussian(%x: tensor<?x3xf32>, %y: tensor<?x3xf32>, %b: tensor<?x2xf32>, %g: f32) -> (tensor<?x2xf32>, index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  %m = tensor.dim %x, %c0 : tensor<?x3xf32>
  %n = tensor.dim %y, %c0 : tensor<?x3xf32>
  %pairs = tensor.empty(%m, %n) : tensor<?x?xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%pairs : tensor<?x?xf32>) -> tensor<?x?xf32>
  %d = linalg.generic {indexing_maps = [#id, #jd, #ij], iterator_types = ["parallel", "parallel", "reduction"]}
      ins(%x, %y : tensor<?x3xf32>, tensor<?x3xf32>) outs(%zeros : tensor<?x?xf32>) {
  ^bb0(%xi: f32, %yj: f32, %total: f32):
    %0 = arith.subf %xi, %yj : f32
    %1 = arith.mulf %0, %0 : f32
    %2 = arith.addf %total, %1 : f32
    linalg.yield %2 : f32
  } -> tensor<?x?xf32>
  %gs = linalg.fill ins(%g : f32) outs(%pairs : tensor<?x?xf32>) -> tensor<?x?xf32>
  %scaled = linalg.mul ins(%d, %gs : tensor<?x?xf32>, tensor<?x?xf32>) outs(%pairs : tensor<?x?xf32>) -> tensor<?x?xf32>
  %k = linalg.exp ins(%scaled : tensor<?x?xf32>) outs(%pairs : tensor<?x?xf32>) -> tensor<?x?xf32>
  %rows = tensor.empty(%m) : tensor<?x2xf32>
  %init = linalg.fill ins(%zero : f32) outs(%rows : tensor<?x2xf32>) -> tensor<?x2xf32>
  %out = linalg.matmul ins(%k, %b : tensor<?x?xf32>, tensor<?x2xf32>) outs(%init : tensor<?x2xf32>) -> tensor<?x2xf32>
  %columns = tensor.dim %k, %c1 : tensor<?x?xf32>
  return %out, %columns : tensor<?x2xf32>, index
}

// -----

// With no columns the matmul gives 0, and the reducer NaN.
// CHECK-LABEL: @batched_softmax
//   CHECK-NOT: linalg.softmax
//       CHECK: linalg.transpose
//       CHECK: %[[SUM:.*]] = kred.reduce over(i = [100], j = [?], batch = 1)
//       CHECK: into [#kred.reducer<softmax_sum>] -> tensor<?x100x4xf32>
//       CHECK: %[[EMPTY:.*]] = arith.cmpi eq
//       CHECK: arith.select %[[EMPTY]], %{{.*}}, %[[SUM]]
//   CHECK-NOT: kred.reduce
func.func @batched_softmax(%q: tensor<5x100x8xf32>, %kt: tensor<5x8x?xf32>, %v: tensor<5x?x4xf32>, %n: index) -> tensor<5x100x4xf32> {
  %zero = arith.constant 0.0 : f32
  %pairs = tensor.empty(%n) : tensor<5x100x?xf32>
  %zeros = linalg.fill ins(%zero : f32) outs(%pairs : tensor<5x100x?xf32>) -> tensor<5x100x?xf32>
  %s = linalg.batch_matmul ins(%q, %kt : tensor<5x100x8xf32>, tensor<5x8x?xf32>) outs(%zeros : tensor<5x100x?xf32>) -> tensor<5x100x?xf32>
  %p = linalg.softmax dimension(2) ins(%s : tensor<5x100x?xf32>) outs(%pairs : tensor<5x100x?xf32>) -> tensor<5x100x?xf32>
  %init = arith.constant dense<0.0> : tensor<5x100x4xf32>
  %out = linalg.batch_matmul ins(%p, %v : tensor<5x100x?xf32>, tensor<5x?x4xf32>) outs(%init : tensor<5x100x4xf32>) -> tensor<5x100x4xf32>
  return %out : tensor<5x100x4xf32>
}

// -----

// The result has its rows last, and does not start from zero.
// CHECK-LABEL: @transposed_result
//  CHECK-SAME: %[[INIT:[^:]*]]: tensor<2x90xf64>)
//       CHECK: kred.reduce over(i = [90], j = [70])
//       CHECK: %[[BACK:.*]] = linalg.transpose ins(%{{.*}} : tensor<90x2xf64>)
//       CHECK: linalg.map { arith.addf } ins(%[[INIT]], %[[BACK]]
func.func @transposed_result(%x: tensor<70xf64>, %y: tensor<90xf64>, %b: tensor<70x2xf64>, %init: tensor<2x90xf64>) -> tensor<2x90xf64> {
  %pairs = tensor.empty() : tensor<70x90xf64>
  %xs = linalg.broadcast ins(%x : tensor<70xf64>) outs(%pairs : tensor<70x90xf64>) dimensions = [1]
  %ys = linalg.broadcast ins(%y : tensor<90xf64>) outs(%pairs : tensor<70x90xf64>) dimensions = [0]
  %k = linalg.map { math.atan2 } ins(%xs, %ys : tensor<70x90xf64>, tensor<70x90xf64>) outs(%pairs : tensor<70x90xf64>)
  %empty = tensor.empty() : tensor<2x70xf64>
  %bt = linalg.transpose ins(%b : tensor<70x2xf64>) outs(%empty : tensor<2x70xf64>) permutation = [1, 0]
  %out = linalg.matmul ins(%bt, %k : tensor<2x70xf64>, tensor<70x90xf64>) outs(%init : tensor<2x90xf64>) -> tensor<2x90xf64>
  return %out : tensor<2x90xf64>
}

// -----

// CHECK-LABEL: @in_a_loop
//       CHECK: scf.for
//       CHECK: into [#kred.reducer<min>]
//       CHECK: scf.yield
func.func @in_a_loop(%x: tensor<70x3xf32>, %y: tensor<3x90xf32>, %start: tensor<70xf32>, %steps: index) -> tensor<70xf32> {
  %c1 = arith.constant 1 : index
  %zeros = arith.constant dense<0.0> : tensor<70x90xf32>
  %last = scf.for %step = %c1 to %steps step %c1 iter_args(%best = %start) -> tensor<70xf32> {
    %s = linalg.matmul ins(%x, %y : tensor<70x3xf32>, tensor<3x90xf32>) outs(%zeros : tensor<70x90xf32>) -> tensor<70x90xf32>
    %next = linalg.reduce { arith.minimumf } ins(%s : tensor<70x90xf32>) outs(%best : tensor<70xf32>) dimensions = [1]
    scf.yield %next : tensor<70xf32>
  }
  return %last : tensor<70xf32>
}

// -----

// A divisor other than the softmax's total stays outside, so that dividing by 0 gives an infinity.
// CHECK-LABEL: @softmax_then_divide
//       CHECK: into [#kred.reducer<softmax_sum>]
//   CHECK-NOT: arith.divf
//       CHECK: %[[SUM:.*]] = arith.select
//       CHECK: linalg.div ins(%[[SUM]],
!pairs = tensor<70x?xf32>
!rows = tensor<70x2xf32>
func.func @softmax_then_divide(%q: tensor<70x3xf32>, %kt: tensor<3x?xf32>, %v: tensor<?x2xf32>, %c: !rows, %n: index) -> !rows {
  %zero = arith.constant 0.0 : f32
  %pairs = tensor.empty(%n) : !pairs
  %zeros = linalg.fill ins(%zero : f32) outs(%pairs : !pairs) -> !pairs
  %s = linalg.matmul ins(%q, %kt : tensor<70x3xf32>, tensor<3x?xf32>) outs(%zeros : !pairs) -> !pairs
  %p = linalg.softmax dimension(1) ins(%s : !pairs) outs(%pairs : !pairs) -> !pairs
  %init = arith.constant dense<0.0> : !rows
  %sum = linalg.matmul ins(%p, %v : !pairs, tensor<?x2xf32>) outs(%init : !rows) -> !rows
  %out = linalg.div ins(%sum, %c : !rows, !rows) outs(%c : !rows) -> !rows
  return %out : !rows
}

// -----

// Sizes pass through arithmetic on whole tensors, so asking for one keeps no tensor of pairs.
// CHECK-LABEL: @arithmetic_on_tensors
//   CHECK-NOT: tensor<70x?xf32>
//       CHECK: kred.reduce
//   CHECK-NOT: tensor<70x?xf32>
!pairs = tensor<70x?xf32>
func.func @arithmetic_on_tensors(%x: tensor<70x3xf32>, %y: tensor<3x?xf32>, %init: tensor<70xf32>, %n: index) -> (tensor<70xf32>, index) {
  %c1 = arith.constant 1 : index
  %true = arith.constant true
  %zero = arith.constant 0.0 : f32
  %pairs = tensor.empty(%n) : !pairs
  %zeros = linalg.fill ins(%zero : f32) outs(%pairs : !pairs) -> !pairs
  %s = linalg.matmul ins(%x, %y : tensor<70x3xf32>, tensor<3x?xf32>) outs(%zeros : !pairs) -> !pairs
  %e = math.exp %s : !pairs
  %less = arith.cmpf olt, %s, %zeros : !pairs
  %k = arith.select %less, %e, %s : tensor<70x?xi1>, !pairs
  %other = tensor.empty(%c1) : !pairs
  %chosen = arith.select %true, %k, %other : !pairs
  %out = linalg.reduce { arith.addf } ins(%chosen : !pairs) outs(%init : tensor<70xf32>) dimensions = [1]
  %columns = tensor.dim %chosen, %c1 : !pairs
  return %out, %columns : tensor<70xf32>, index
}
