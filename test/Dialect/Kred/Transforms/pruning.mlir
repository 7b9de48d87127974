// RUN: kred-opt %s --kred-derive-bounds | FileCheck %s --check-prefix=BOUNDS
// RUN: kred-opt %s --kred-set-tolerance=tolerance=0.25 --kred-differentiate="wrt=0" | FileCheck %s --check-prefix=TOL
// RUN: kred-opt %s --convert-kred-to-affine=pruned | FileCheck %s --check-prefix=EXACT
// RUN: kred-opt %s --kred-set-tolerance=tolerance=0.25 --convert-kred-to-affine=pruned | FileCheck %s --check-prefix=CPU
// RUN: kred-opt %s --kred-set-tolerance=tolerance=0.25 --convert-kred-to-gpu=pruned | FileCheck %s --check-prefix=GPU
// RUN: not kred-opt %s --kred-set-tolerance=tolerance=-1 2>&1 | FileCheck %s --check-prefix=BAD

// BOUNDS: func.func @near({{.*}}, %arg3: tensor<?x2xf64>) -> (tensor<?x1xf64>, tensor<?x1xf64>)
// BOUNDS: into [#kred.reducer<min>, #kred.reducer<max>]

// TOL: kred.tolerance = 2.5

// With no tolerance, no term of this sum can be skipped.
// EXACT: @stage0_sweep
// EXACT-NOT: @stage1_sweep

// The sweep, the bounds and the probe. A GPU leaves the bounds to the host.
// CPU: @stage3_sweep
// GPU: @stage2_sweep
// GPU-NOT: @stage3_sweep

// BAD: the tolerance must be from 0 up to 1
module attributes {kred.version = 1} {
  func.func @near(%a: tensor<?x2xf64>, %b: tensor<?x2xf64>) -> tensor<?x1xf64> {
    %sum = kred.reduce over(i = [?], j = [?]) i(%x = %a : tensor<?x2xf64>) j(%y = %b : tensor<?x2xf64>)
        into [#kred.reducer<sum>] -> tensor<?x1xf64> {
      %d = kred.sqdist %x, %y : tensor<2xf64>
      %n = arith.negf %d : tensor<1xf64>
      %v = math.exp %n : tensor<1xf64>
      kred.yield %v : tensor<1xf64>
    }
    return %sum : tensor<?x1xf64>
  }
}
