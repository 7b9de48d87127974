// RUN: kred-opt %s --kred-differentiate="mode=vjp wrt=0" | FileCheck %s

// The transpose of a permutation is its inverse.
// CHECK: kred.permute %cotangent shape [3, 4, 2, 5] axes [2, 0, 3, 1]
// CHECK-NOT: kred.permute
func.func @kernel(%a: tensor<?x120xf32>, %b: tensor<?x1xf32>) -> tensor<?x120xf32> {
  %out = kred.reduce over(i = [?], j = [?]) i(%x = %a : tensor<?x120xf32>) j(%y = %b : tensor<?x1xf32>)
      into [#kred.reducer<sum>] -> tensor<?x120xf32> {
    %p = kred.permute %x shape [2, 3, 5, 4] axes [1, 3, 0, 2] : tensor<120xf32>
    kred.yield %p : tensor<120xf32>
  }
  return %out : tensor<?x120xf32>
}
