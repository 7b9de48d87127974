// RUN: kred-opt %s --split-input-file --verify-diagnostics

func.func @unknown_role(%a: tensor<?x3xf32>) {
  // expected-error @below {{expected 'i', 'j', 'param', 'whole', 'ij', 'ranges' or 'into'}}
  %out = kred.reduce over(i = [?], j = [1]) row(%x = %a : tensor<?x3xf32>) into [#kred.reducer<sum>] -> tensor<?x3xf32> {
    kred.yield %x : tensor<3xf32>
  }
  return
}

// -----

func.func @missing_role(%a: tensor<3xf32>) {
  // expected-error @below {{needs one role and one region argument for each operand}}
  %out = "kred.reduce"(%a) <{batchRank = 0 : i32, iShape = array<i64>, jShape = array<i64>,
                             roles = [], reducers = [#kred.reducer<map>]}> ({
  ^bb0(%x: tensor<3xf32>):
    kred.yield %x : tensor<3xf32>
  }) : (tensor<3xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @region_argument(%a: tensor<3xf32>) {
  // expected-error @below {{region argument #0 must be 'tensor<3xf32>'}}
  %out = "kred.reduce"(%a) <{batchRank = 0 : i32, iShape = array<i64>, jShape = array<i64>,
                             roles = [#kred.role<param>], reducers = [#kred.reducer<map>]}> ({
  ^bb0(%x: tensor<1xf32>):
    kred.yield %x : tensor<1xf32>
  }) : (tensor<3xf32>) -> tensor<1xf32>
  return
}

// -----

func.func @negative_size(%a: tensor<?x3xf32>) {
  // expected-error @below {{has a negative size in j}}
  %out = kred.reduce over(i = [?], j = [-2]) i(%x = %a : tensor<?x3xf32>) into [#kred.reducer<sum>] -> tensor<?x3xf32> {
    kred.yield %x : tensor<3xf32>
  }
  return
}

// -----

func.func @unsized_axis(%a: tensor<?x3xf32>) {
  // expected-error @below {{has a dynamic j axis but no operand to give its size}}
  %out = kred.reduce over(i = [?], j = [?]) i(%x = %a : tensor<?x3xf32>) into [#kred.reducer<sum>] -> tensor<?x3xf32> {
    kred.yield %x : tensor<3xf32>
  }
  return
}

// -----

func.func @too_many_batch_axes(%a: tensor<?x3xf32>) {
  // expected-error @below {{has more than 32 batch axes}}
  %out = kred.reduce over(i = [?], j = [1], batch = 33) i(%x = %a : tensor<?x3xf32>) into [#kred.reducer<sum>] -> tensor<?x3xf32> {
    kred.yield %x : tensor<3xf32>
  }
  return
}

// -----

func.func @dynamic_width(%a: tensor<?x?xf32>) {
  // expected-error @below {{operand #0 must end in a static width}}
  %out = kred.reduce over(i = [?], j = [1]) i(%x = %a : tensor<?x?xf32>) into [#kred.reducer<sum>] -> tensor<?x3xf32> {
    %c = kred.iota : tensor<3xf32>
    kred.yield %c : tensor<3xf32>
  }
  return
}

// -----

func.func @whole_without_axes(%a: tensor<3xf32>) {
  // expected-error @below {{operand #0 is whole, so it needs an axis to index}}
  %out = kred.reduce over(i = [2], j = [1]) whole(%x = %a : tensor<3xf32>) into [#kred.reducer<sum>] -> tensor<?x3xf32> {
    kred.yield %x : tensor<3xf32>
  }
  return
}

// -----

func.func @operand_rank(%a: tensor<3xf32>) {
  // expected-error @below {{operand #0 has the role 'i', so it must be 'tensor<?x3xf32>', not 'tensor<3xf32>'}}
  %out = kred.reduce over(i = [?], j = [1]) i(%x = %a : tensor<3xf32>) into [#kred.reducer<sum>] -> tensor<?x3xf32> {
    kred.yield %x : tensor<3xf32>
  }
  return
}

// -----

func.func @no_yield(%a: tensor<?x3xf32>) {
  // expected-error @below {{must end in 'kred.yield'}}
  %out = kred.reduce over(i = [?], j = [1]) i(%x = %a : tensor<?x3xf32>) into [#kred.reducer<sum>] -> tensor<?x3xf32> {
    llvm.unreachable
  }
  return
}

// -----

func.func @no_reducer(%a: tensor<?x3xf32>) {
  // expected-error @below {{needs a reducer}}
  %out = kred.reduce over(i = [?], j = [1]) i(%x = %a : tensor<?x3xf32>) into [] -> tensor<?x3xf32> {
    kred.yield %x : tensor<3xf32>
  }
  return
}

// -----

func.func @term_count(%a: tensor<?x3xf32>) {
  // expected-error @below {{yields 1 terms, but its reducers take 2}}
  %out = kred.reduce over(i = [?], j = [1]) i(%x = %a : tensor<?x3xf32>) into [#kred.reducer<softmax_sum>] -> tensor<?x3xf32> {
    kred.yield %x : tensor<3xf32>
  }
  return
}

// -----

func.func @result_count(%a: tensor<?x3xf32>) {
  // expected-error @below {{has 1 results, but its reducers give 2}}
  %out = kred.reduce over(i = [?], j = [1]) i(%x = %a : tensor<?x3xf32>) into [#kred.reducer<min_argmin>] -> tensor<?x3xf32> {
    kred.yield %x : tensor<3xf32>
  }
  return
}

// -----

func.func @map_that_reduces(%a: tensor<?x3xf32>) {
  // expected-error @below {{'map' must keep every axis}}
  %out = kred.reduce over(i = [?], j = [1]) i(%x = %a : tensor<?x3xf32>) into [#kred.reducer<map>] -> tensor<?x3xf32> {
    kred.yield %x : tensor<3xf32>
  }
  return
}

// -----

func.func @integer_terms(%a: tensor<?x3xf32>) {
  // expected-error @below {{'sum' needs terms of one float type}}
  %out = kred.reduce over(i = [?], j = [1]) i(%x = %a : tensor<?x3xf32>) into [#kred.reducer<sum>] -> tensor<?x3xf32> {
    %c = kred.index <i> : tensor<1xi64>
    kred.yield %c : tensor<1xi64>
  }
  return
}

// -----

func.func @wide_exponent(%a: tensor<?x3xf32>) {
  // expected-error @below {{'logsumexp' needs an exponent of width 1, not 3}}
  %out = kred.reduce over(i = [?], j = [1]) i(%x = %a : tensor<?x3xf32>) into [#kred.reducer<logsumexp>] -> tensor<?x3xf32> {
    kred.yield %x : tensor<3xf32>
  }
  return
}

// -----

func.func @result_type(%a: tensor<?x3xf32>) {
  // expected-error @below {{result #0 must be 'tensor<?x2x3xi64>', not 'tensor<?x3xf32>'}}
  %out = kred.reduce over(i = [?], j = [1]) i(%x = %a : tensor<?x3xf32>) into [#kred.reducer<argkmin, k = 2>] -> tensor<?x3xf32> {
    kred.yield %x : tensor<3xf32>
  }
  return
}

// -----

func.func @scatter_target(%a: tensor<?x3xf32>) {
  // expected-error @below {{scatters like operand #0, which is no whole operand}}
  %out = kred.reduce over(i = [?], j = [1]) i(%x = %a : tensor<?x3xf32>) into [#kred.reducer<sum, keep = scatter, like = 0>] -> tensor<?x3xf32> {
    kred.yield %x, %x : tensor<3xf32>, tensor<3xf32>
  }
  return
}

// -----

func.func @scatter_coordinates(%a: tensor<?x3xf32>) {
  // expected-error @below {{must yield the coordinates of a scatter as 'tensor<1xi64>'}}
  %out = kred.reduce over(i = [2], j = [1]) whole(%x = %a : tensor<?x3xf32>) into [#kred.reducer<sum, keep = scatter, like = 0>] -> tensor<?x3xf32> {
    %c = kred.iota : tensor<3xf32>
    kred.yield %c, %c : tensor<3xf32>, tensor<3xf32>
  }
  return
}

// -----

func.func @side_effect(%a: tensor<?x3xf32>) {
  %out = kred.reduce over(i = [?], j = [1]) i(%x = %a : tensor<?x3xf32>) into [#kred.reducer<sum>] -> tensor<?x3xf32> {
    // expected-error @below {{cannot be in a formula: it has a region or side effects}}
    %m = memref.alloc() : memref<1xf32>
    kred.yield %x : tensor<3xf32>
  }
  return
}

// -----

func.func @scalar_in_formula(%a: tensor<?x3xf32>) {
  %out = kred.reduce over(i = [?], j = [1]) i(%x = %a : tensor<?x3xf32>) into [#kred.reducer<sum>] -> tensor<?x3xf32> {
    // expected-error @below {{must give one 1-D tensor of a static width}}
    %c = arith.constant 1.0 : f32
    kred.yield %x : tensor<3xf32>
  }
  return
}

// -----

func.func @index_of_a_parameter(%a: tensor<?x3xf32>) {
  %out = kred.reduce over(i = [?], j = [1]) i(%x = %a : tensor<?x3xf32>) into [#kred.reducer<sum>] -> tensor<?x3xf32> {
    // expected-error @below {{is of i or of j}}
    %c = kred.index <param> : tensor<1xi64>
    kred.yield %x : tensor<3xf32>
  }
  return
}

// -----

func.func @index_width(%a: tensor<?x3xf32>) {
  %out = kred.reduce over(i = [?], j = [1]) i(%x = %a : tensor<?x3xf32>) into [#kred.reducer<sum>] -> tensor<?x3xf32> {
    // expected-error @below {{must give one coordinate for each of the 1 axes}}
    %c = kred.index <i> : tensor<2xi64>
    kred.yield %x : tensor<3xf32>
  }
  return
}

// -----

func.func @dynamic_pairs(%a: tensor<?x3xf32>) {
  // expected-error @below {{has an array indexed by 'ij', so j needs static axes}}
  %out = kred.reduce over(i = [?], j = []) ij(%x = %a : tensor<?x3xf32>) into [#kred.reducer<map>] -> tensor<?x1xf32> {
    kred.yield %x : tensor<1xf32>
  }
  return
}

// -----

func.func @other_pairs(%a: tensor<?x3xf32>) {
  // expected-error @below {{has the role 'ij', so it must be 'tensor<?x4xf32>'}}
  %out = kred.reduce over(i = [?], j = [4]) ij(%x = %a : tensor<?x3xf32>) into [#kred.reducer<sum>] -> tensor<?x1xf32> {
    kred.yield %x : tensor<1xf32>
  }
  return
}

// -----

func.func @wide_pairs(%a: tensor<?x3xf32>) {
  // expected-error @below {{a map that keeps 'ij' needs a term of width 1}}
  %out = kred.reduce over(i = [?], j = [4]) i(%x = %a : tensor<?x3xf32>) into [#kred.reducer<map, keep = ij>] -> tensor<?x4x3xf32> {
    kred.yield %x : tensor<3xf32>
  }
  return
}
