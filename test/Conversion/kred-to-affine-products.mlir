// RUN: kred-opt %s --kred-to-affine="target=avx512 remarks=true" --verify-diagnostics | FileCheck %s

// A dot product takes 4 vectors by 6 steps at once.
// CHECK-LABEL: @stage0_sweep
// CHECK: affine.for %{{.*}} = 0 to 64
// CHECK-COUNT-24: math.fma
// CHECK-NEXT: affine.yield
func.func @kernel(%xs: tensor<?x64xf32>, %ys: tensor<?x64xf32>) -> tensor<?x1xf32> {
  %out = kred.reduce over(i = [?], j = [?])
      i(%x = %xs : tensor<?x64xf32>) j(%y = %ys : tensor<?x64xf32>)
      into [#kred.reducer<sum>] -> tensor<?x1xf32> {
    // expected-remark @below {{stage 0: dot product of 64 features: computed directly in register tiles of 4 vector(s) by 6 step(s)}}
    %d = kred.dot %x, %y : tensor<64xf32>
    kred.yield %d : tensor<1xf32>
  }
  return %out : tensor<?x1xf32>
}
