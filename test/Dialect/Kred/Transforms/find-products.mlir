// RUN: kred-opt %s --kred-find-products | FileCheck %s

// CHECK-LABEL: @smooth
// CHECK: kred.sqdist {{.*}}kred.expansion = "checked"
func.func @smooth(%xs: tensor<?x32xf32>, %ys: tensor<?x32xf32>, %ws: tensor<32xf32>) -> tensor<?x1xf32> {
  %out = kred.reduce over(i = [?], j = [?])
      i(%x = %xs : tensor<?x32xf32>) j(%y = %ys : tensor<?x32xf32>) param(%w = %ws : tensor<32xf32>)
      into [#kred.reducer<sum>] -> tensor<?x1xf32> {
    %d = kred.sqdist %x, %y : tensor<32xf32>
    %t = math.exp %d : tensor<1xf32>
    kred.yield %t : tensor<1xf32>
  }
  return %out : tensor<?x1xf32>
}

// CHECK-LABEL: @ranked
// CHECK: kred.sqdist {{.*}}kred.expansion = "screened"
func.func @ranked(%xs: tensor<?x32xf32>, %ys: tensor<?x32xf32>, %ws: tensor<32xf32>) -> tensor<?x1xi64> {
  %out = kred.reduce over(i = [?], j = [?])
      i(%x = %xs : tensor<?x32xf32>) j(%y = %ys : tensor<?x32xf32>) param(%w = %ws : tensor<32xf32>)
      into [#kred.reducer<argmin>] -> tensor<?x1xi64> {
    %d = kred.sqdist %x, %y : tensor<32xf32>
    %t = math.sqrt %d : tensor<1xf32>
    kred.yield %t : tensor<1xf32>
  }
  return %out : tensor<?x1xi64>
}

// CHECK-LABEL: @ranked_after_a_wave
// CHECK: kred.sqdist {{.*}}kred.expansion = "none"
func.func @ranked_after_a_wave(%xs: tensor<?x32xf32>, %ys: tensor<?x32xf32>, %ws: tensor<32xf32>) -> tensor<?x1xi64> {
  %out = kred.reduce over(i = [?], j = [?])
      i(%x = %xs : tensor<?x32xf32>) j(%y = %ys : tensor<?x32xf32>) param(%w = %ws : tensor<32xf32>)
      into [#kred.reducer<argmin>] -> tensor<?x1xi64> {
    %d = kred.sqdist %x, %y : tensor<32xf32>
    %t = math.sin %d : tensor<1xf32>
    kred.yield %t : tensor<1xf32>
  }
  return %out : tensor<?x1xi64>
}

// CHECK-LABEL: @jump
// CHECK: kred.sqdist {{.*}}kred.expansion = "none"
func.func @jump(%xs: tensor<?x32xf32>, %ys: tensor<?x32xf32>, %ws: tensor<32xf32>) -> tensor<?x1xf32> {
  %out = kred.reduce over(i = [?], j = [?])
      i(%x = %xs : tensor<?x32xf32>) j(%y = %ys : tensor<?x32xf32>) param(%w = %ws : tensor<32xf32>)
      into [#kred.reducer<sum>] -> tensor<?x1xf32> {
    %d = kred.sqdist %x, %y : tensor<32xf32>
    %t = math.floor %d : tensor<1xf32>
    kred.yield %t : tensor<1xf32>
  }
  return %out : tensor<?x1xf32>
}

// CHECK-LABEL: @loose
// CHECK: kred.sqdist {{.*}}kred.expansion = "loose"
func.func @loose(%xs: tensor<?x32xf32>, %ys: tensor<?x32xf32>, %ws: tensor<32xf32>) -> tensor<?x1xi64> {
  %out = kred.reduce over(i = [?], j = [?])
      i(%x = %xs : tensor<?x32xf32>) j(%y = %ys : tensor<?x32xf32>) param(%w = %ws : tensor<32xf32>)
      into [#kred.reducer<argmin>] -> tensor<?x1xi64> {
    %t = kred.sqdist %x, %y {loose} : tensor<32xf32>
    kred.yield %t : tensor<1xf32>
  }
  return %out : tensor<?x1xi64>
}

// CHECK-LABEL: @weighted
// CHECK: kred.dot {{.*}}kred.expansion = "checked"
func.func @weighted(%xs: tensor<?x32xf32>, %ys: tensor<?x32xf32>, %ws: tensor<32xf32>) -> tensor<?x1xf32> {
  %out = kred.reduce over(i = [?], j = [?])
      i(%x = %xs : tensor<?x32xf32>) j(%y = %ys : tensor<?x32xf32>) param(%w = %ws : tensor<32xf32>)
      into [#kred.reducer<sum>] -> tensor<?x1xf32> {
    %d = arith.subf %y, %x : tensor<32xf32>
    %s = arith.mulf %w, %d : tensor<32xf32>
    %t = kred.dot %s, %d : tensor<32xf32>
    kred.yield %t : tensor<1xf32>
  }
  return %out : tensor<?x1xf32>
}

// CHECK-LABEL: @no_distance
// CHECK-NOT: kred.expansion
func.func @no_distance(%xs: tensor<?x32xf32>, %ys: tensor<?x32xf32>, %ws: tensor<32xf32>) -> tensor<?x1xf32> {
  %out = kred.reduce over(i = [?], j = [?])
      i(%x = %xs : tensor<?x32xf32>) j(%y = %ys : tensor<?x32xf32>) param(%w = %ws : tensor<32xf32>)
      into [#kred.reducer<sum>] -> tensor<?x1xf32> {
    %t = kred.dot %x, %y : tensor<32xf32>
    kred.yield %t : tensor<1xf32>
  }
  return %out : tensor<?x1xf32>
}
