// RUN: kred-opt %s --split-input-file --verify-diagnostics

func.func @floats(%a: tensor<?x1xf32>, %r: tensor<?x4xf32>) {
  // expected-error @below {{operand #1 holds ranges, so it must be 'tensor<?x4xi64>'}}
  %out = kred.reduce over(i = [?], j = [1]) i(%x = %a : tensor<?x1xf32>) ranges(%b = %r : tensor<?x4xf32>)
      into [#kred.reducer<sum>] -> tensor<?x1xf32> {
    kred.yield %x : tensor<1xf32>
  }
  return
}

// -----

func.func @twice(%a: tensor<?x1xf32>, %r: tensor<?x4xi64>) {
  // expected-error @below {{has ranges twice}}
  %out = kred.reduce over(i = [?], j = [1]) i(%x = %a : tensor<?x1xf32>) ranges(%b = %r : tensor<?x4xi64>)
      swapped_ranges(%c = %r : tensor<?x4xi64>) into [#kred.reducer<sum>] -> tensor<?x1xf32> {
    kred.yield %x : tensor<1xf32>
  }
  return
}

// -----

func.func @map(%a: tensor<?x1xf32>, %r: tensor<?x4xi64>) {
  // expected-error @below {{has ranges, so it needs one axis each for i and j}}
  %out = kred.reduce over(i = [?], j = []) i(%x = %a : tensor<?x1xf32>) ranges(%b = %r : tensor<?x4xi64>)
      into [#kred.reducer<map>] -> tensor<?x1xf32> {
    kred.yield %x : tensor<1xf32>
  }
  return
}

// -----

func.func @read(%a: tensor<?x1xf32>, %r: tensor<?x4xi64>) {
  // expected-error @below {{cannot read its ranges}}
  %out = kred.reduce over(i = [?], j = [1]) i(%x = %a : tensor<?x1xf32>) ranges(%b = %r : tensor<?x4xi64>)
      into [#kred.reducer<sum>] -> tensor<?x4xf32> {
    %v = arith.sitofp %b : tensor<4xi64> to tensor<4xf32>
    kred.yield %v : tensor<4xf32>
  }
  return
}
