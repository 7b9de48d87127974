// RUN: kred-opt %s --kred-regroup-products | FileCheck %s

// CHECK-LABEL: @weight_joins_row
// CHECK: %[[P:.*]] = arith.mulf %arg5, %arg3 : tensor<32xf32>
// CHECK: kred.dot %[[P]], %arg4
func.func @weight_joins_row(%xs: tensor<?x32xf32>, %ys: tensor<?x32xf32>, %ws: tensor<32xf32>) -> tensor<?x1xf32> {
  %out = kred.reduce over(i = [?], j = [?])
      i(%x = %xs : tensor<?x32xf32>) j(%y = %ys : tensor<?x32xf32>) param(%w = %ws : tensor<32xf32>)
      into [#kred.reducer<sum>] -> tensor<?x1xf32> {
    %p = arith.mulf %x, %y : tensor<32xf32>
    %d = kred.dot %p, %w : tensor<32xf32>
    kred.yield %d : tensor<1xf32>
  }
  return %out : tensor<?x1xf32>
}

// CHECK-LABEL: @number_stays_in_dot
// CHECK: %[[P:.*]] = arith.mulf {{.*}} : tensor<32xf32>
// CHECK: %[[D:.*]] = kred.dot %[[P]]
// CHECK: kred.yield %[[D]]
func.func @number_stays_in_dot(%xs: tensor<?x32xf32>, %ys: tensor<?x32xf32>, %as: tensor<?x1xf32>, %bs: tensor<?x1xf32>) -> tensor<?x1xf32> {
  %out = kred.reduce over(i = [?], j = [?])
      i(%x = %xs : tensor<?x32xf32>, %a = %as : tensor<?x1xf32>) j(%y = %ys : tensor<?x32xf32>, %b = %bs : tensor<?x1xf32>)
      into [#kred.reducer<sum>] -> tensor<?x1xf32> {
    %s = arith.addf %a, %b : tensor<1xf32>
    %w = kred.broadcast %s : tensor<32xf32>
    %p = arith.mulf %w, %x : tensor<32xf32>
    %d = kred.dot %p, %y : tensor<32xf32>
    kred.yield %d : tensor<1xf32>
  }
  return %out : tensor<?x1xf32>
}

// CHECK-LABEL: @mask_moves_to_number
// CHECK: %[[M:.*]] = arith.cmpf
// CHECK: %[[S:.*]] = arith.select %[[M]], {{.*}} tensor<1xf32>
// CHECK: %[[B:.*]] = kred.broadcast %[[S]]
// CHECK: %[[P:.*]] = arith.mulf %[[B]]
// CHECK: %[[G:.*]] = arith.select %{{.*}}, %[[P]], %{{.*}} {kred.guard}
// CHECK: kred.yield %[[G]]
func.func @mask_moves_to_number(%as: tensor<?x1xf32>, %ys: tensor<?x32xf32>, %bs: tensor<?x1xf32>) -> tensor<?x32xf32> {
  %out = kred.reduce over(i = [?], j = [?])
      i(%a = %as : tensor<?x1xf32>) j(%y = %ys : tensor<?x32xf32>, %b = %bs : tensor<?x1xf32>)
      into [#kred.reducer<sum>] -> tensor<?x32xf32> {
    %zero = arith.constant dense<0.0> : tensor<32xf32>
    %s = arith.addf %a, %b : tensor<1xf32>
    %c = arith.cmpf olt, %a, %b : tensor<1xf32>
    %m = kred.broadcast %c : tensor<32xi1>
    %w = kred.broadcast %s : tensor<32xf32>
    %p = arith.mulf %y, %w : tensor<32xf32>
    %t = arith.select %m, %p, %zero : tensor<32xi1>, tensor<32xf32>
    kred.yield %t : tensor<32xf32>
  }
  return %out : tensor<?x32xf32>
}
