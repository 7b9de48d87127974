// RUN: kred-opt %s | kred-opt | FileCheck %s
// RUN: kred-opt %s --mlir-print-op-generic | kred-opt | FileCheck %s

// CHECK-LABEL: @names_and_batches
// CHECK: kred.reduce over(i = [?], j = [?], batch = 1)
// CHECK-NEXT: i(%x = %arg0 : tensor<?x?x3xf64>)
// CHECK-NEXT: j(%y = %arg1 : tensor<?x?x3xf64>)
// CHECK-NEXT: into [#kred.reducer<kmin_argkmin, k = 4, skip_nan>] -> (tensor<?x?x4xf64>, tensor<?x?x4xi64>)
func.func @names_and_batches(%a: tensor<?x?x3xf64> {kred.name = "x"}, %b: tensor<?x?x3xf64> {kred.name = "y"}) {
  %out:2 = kred.reduce over(i = [?], j = [?], batch = 1)
      i(%0 = %a : tensor<?x?x3xf64>) j(%1 = %b : tensor<?x?x3xf64>)
      into [#kred.reducer<kmin_argkmin, skip_nan, k = 4>] -> (tensor<?x?x4xf64>, tensor<?x?x4xi64>) {
    %d = kred.dot %0, %1 : tensor<3xf64>
    kred.yield %d : tensor<1xf64>
  }
  return
}

// A whole backward pass is one op.
// CHECK-LABEL: @results_on_every_side
// CHECK: [#kred.reducer<sum>, #kred.reducer<sum, keep = j>, #kred.reducer<sum, keep = none>]
func.func @results_on_every_side(%xs: tensor<?x3xf32>, %ys: tensor<?x3xf32>) {
  %out:3 = kred.reduce over(i = [?], j = [?])
      i(%x = %xs : tensor<?x3xf32>) j(%y = %ys : tensor<?x3xf32>)
      into [#kred.reducer<sum>, #kred.reducer<sum, keep = j>, #kred.reducer<sum, keep = none>]
      -> (tensor<?x3xf32>, tensor<?x3xf32>, tensor<1xf32>) {
    %d = kred.sqdist %x, %y : tensor<3xf32>
    kred.yield %y, %x, %d : tensor<3xf32>, tensor<3xf32>, tensor<1xf32>
  }
  return
}

// CHECK-LABEL: @stencil_and_its_transpose
// CHECK: over(i = [?, ?], j = [3, 3])
// CHECK: whole(%[[IMAGE:.*]] = %arg0 : tensor<?x?x1xf32>)
// CHECK: #kred.reducer<sum, keep = scatter, like = 1>
// CHECK: kred.index <j> : tensor<2xi64>
// CHECK: kred.gather %[[IMAGE]][
func.func @stencil_and_its_transpose(%a: tensor<?x?x1xf32>) {
  %out:2 = kred.reduce over(i = [?, ?], j = [3, 3])
      i(%pixel = %a : tensor<?x?x1xf32>) whole(%image = %a : tensor<?x?x1xf32>)
      into [#kred.reducer<sum>, #kred.reducer<sum, keep = scatter, like = 1>]
      -> (tensor<?x?x1xf32>, tensor<?x?x1xf32>) {
    %i = kred.index <i> : tensor<2xi64>
    %j = kred.index <j> : tensor<2xi64>
    %at = arith.addi %i, %j : tensor<2xi64>
    %v = kred.gather %image[%at] : tensor<?x?x1xf32>, tensor<2xi64> -> tensor<1xf32>
    kred.yield %v, %pixel, %at : tensor<1xf32>, tensor<1xf32>, tensor<2xi64>
  }
  return
}

// CHECK-LABEL: @formula_ops
// CHECK: kred.contract %arg0, %arg1 depth 3 : tensor<6xf32>, tensor<3xf32> -> tensor<2xf32>
// CHECK: kred.extract %arg0[4] : tensor<6xf32> -> tensor<2xf32>
// CHECK: kred.permute %arg0 shape [2, 3] axes [1, 0] : tensor<6xf32>
// CHECK: kred.soft_dtw %arg0, %arg1, %{{.*}} : tensor<6xf32>, tensor<3xf32> -> tensor<1xf32>
func.func @formula_ops(%m: tensor<6xf32>, %v: tensor<3xf32>) {
  %0 = kred.contract %m, %v depth 3 : tensor<6xf32>, tensor<3xf32> -> tensor<2xf32>
  %1 = kred.extract %m[4] : tensor<6xf32> -> tensor<2xf32>
  %2 = kred.concat %0, %1 : tensor<2xf32>, tensor<2xf32> -> tensor<4xf32>
  %3 = kred.max %2 : tensor<4xf32>
  %4 = kred.broadcast %3 : tensor<5xf32>
  %5 = kred.iota : tensor<5xf32>
  %6 = kred.rsqrt %5 : tensor<5xf32>
  %7 = kred.permute %m shape [2, 3] axes [1, 0] : tensor<6xf32>
  %8 = kred.soft_dtw %m, %v, %3 : tensor<6xf32>, tensor<3xf32> -> tensor<1xf32>
  %9 = kred.soft_dtw_gradient %m, %v, %3 : tensor<6xf32>, tensor<3xf32> -> tensor<10xf32>
  return
}
