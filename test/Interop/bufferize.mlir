// RUN: kred-opt %s --one-shot-bufferize="bufferize-function-boundaries allow-return-allocs-from-loops" \
// RUN:   | FileCheck %s --implicit-check-not=kred --implicit-check-not=tensor --implicit-check-not=memref.copy
// RUN: kred-opt %s --one-shot-bufferize="copy-before-write allow-return-allocs-from-loops" \
// RUN:   | FileCheck %s --check-prefix=COPYING --implicit-check-not=kred

// COPYING: linalg.generic {{.*}} outs(%{{.*}} : memref<?x1xf32>, memref<?x1xf32>)

// CHECK-LABEL: @operand_and_result_are_then_written_in_place
// CHECK-SAME: (%[[XS:[^:]*]]:
// CHECK: linalg.generic {{.*}} outs(%[[SUM:[^,]*]],
// CHECK: memref.load %[[XS]]
// CHECK: memref.store %{{.*}}, %[[XS]]
// CHECK: memref.store %{{.*}}, %[[SUM]]
func.func @operand_and_result_are_then_written_in_place(%xs: tensor<?x1xf32>, %at: index, %v: f32)
    -> (tensor<?x1xf32>, tensor<?x1xf32>) {
  %sum = kred.reduce over(i = [?], j = [?])
      i(%x = %xs : tensor<?x1xf32>) j(%y = %xs : tensor<?x1xf32>)
      into [#kred.reducer<sum>] -> tensor<?x1xf32> {
    %zero = arith.constant dense<0.0> : tensor<1xf32>
    %less = arith.cmpf olt, %x, %y : tensor<1xf32>
    %term = arith.select %less, %y, %zero : tensor<1xi1>, tensor<1xf32>
    %twice = arith.addf %term, %term : tensor<1xf32>
    kred.yield %twice : tensor<1xf32>
  }
  %a = tensor.insert %v into %xs[%at, %at] : tensor<?x1xf32>
  %b = tensor.insert %v into %sum[%at, %at] : tensor<?x1xf32>
  return %a, %b : tensor<?x1xf32>, tensor<?x1xf32>
}

// The loop asks the analysis about every alias of what it yields, the op's own result among them.
// CHECK-LABEL: @loop_yields_an_alias_of_the_result
// CHECK: scf.for
// CHECK: linalg.generic {{.*}} outs(%[[MAX:[^ ]*]] :
// CHECK: memref.store %{{.*}}, %[[MAX]]
func.func @loop_yields_an_alias_of_the_result(%start: tensor<4x1xf32>, %n: index, %v: f32) -> f32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %end = scf.for %step = %c0 to %n step %c1 iter_args(%xs = %start) -> tensor<4x1xf32> {
    %max = kred.reduce over(i = [4], j = [4]) j(%y = %xs : tensor<4x1xf32>)
        into [#kred.reducer<max>] -> tensor<4x1xf32> {
      kred.yield %y : tensor<1xf32>
    }
    %next = tensor.insert %v into %max[%c0, %c0] : tensor<4x1xf32>
    scf.yield %next : tensor<4x1xf32>
  }
  %last = tensor.extract %end[%c1, %c0] : tensor<4x1xf32>
  return %last : f32
}
