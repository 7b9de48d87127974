// RUN: kred-opt %s --kred-add-ranges | FileCheck %s
// RUN: kred-opt %s --kred-add-ranges --kred-differentiate="wrt=0,1" --kred-optimize | FileCheck %s --check-prefix=BACK
// RUN: kred-opt %s --kred-add-ranges --kred-to-affine | FileCheck %s --check-prefix=CPU
// RUN: not kred-opt %s --kred-add-ranges --kred-add-ranges 2>&1 | FileCheck %s --check-prefix=TWICE

// CHECK-LABEL: @only_the_pairs_are_restricted
// CHECK-SAME: %[[RANGES:[^ ]*]]: tensor<?x4xi64> {kred.name = "ranges", kred.role = #kred.role<ranges>}
// CHECK: kred.reduce over(i = [?], j = [?])
// CHECK: ranges(%ranges = %[[RANGES]] : tensor<?x4xi64>)
// CHECK: kred.reduce over(i = [?], j = [])
// CHECK-NOT: ranges(

// The sweep for the second side has its rows and columns the other way round.
// BACK: swapped_ranges(
// BACK-NOT: keep = j

// CPU: func.func @stage0_short_sweep
// CPU: func.func @stage0_masked_sweep
// CPU-NOT: @stage0_merge

// TWICE: has an argument for its ranges already
module attributes {kred.version = 1} {
  func.func @only_the_pairs_are_restricted(%a: tensor<?x1xf64>, %b: tensor<?x1xf64>) -> tensor<?x1xf64> {
    %sum = kred.reduce over(i = [?], j = [?]) i(%x = %a : tensor<?x1xf64>) j(%y = %b : tensor<?x1xf64>)
        into [#kred.reducer<sum>] -> tensor<?x1xf64> {
      %v = arith.mulf %x, %y : tensor<1xf64>
      kred.yield %v : tensor<1xf64>
    }
    %out = kred.reduce over(i = [?], j = []) i(%s = %sum : tensor<?x1xf64>)
        into [#kred.reducer<map>] -> tensor<?x1xf64> {
      %v = math.exp %s : tensor<1xf64>
      kred.yield %v : tensor<1xf64>
    }
    return %out : tensor<?x1xf64>
  }
}
