// RUN: kred-opt %s --convert-kred-to-affine | FileCheck %s

// A very wide formula is a loop over blocks of features, with two chains in each.
// CHECK-LABEL: @stage0_sweep
// CHECK: affine.for %{{.*}} = 0 to 10000 step 128
// CHECK-NEXT: affine.for %{{.*}} step 2
// CHECK-COUNT-2: math.fma
// CHECK-NOT: math.fma
// CHECK: affine.yield
func.func @kernel(%xs: tensor<?x10000xf32>, %ys: tensor<?x10000xf32>, %ps: tensor<1xf32>) -> tensor<?x1xf32> {
  %out = kred.reduce over(i = [?], j = [?])
      i(%x = %xs : tensor<?x10000xf32>) j(%y = %ys : tensor<?x10000xf32>) param(%p = %ps : tensor<1xf32>)
      into [#kred.reducer<sum>] -> tensor<?x1xf32> {
    %d = kred.sqdist %x, %y : tensor<10000xf32>
    kred.yield %d : tensor<1xf32>
  }
  return %out : tensor<?x1xf32>
}
