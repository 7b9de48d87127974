// RUN: kred-opt %s --split-input-file --convert-kred-to-linalg --verify-diagnostics

func.func @tangent_outside_of_a_rule(%xs: tensor<?x1xf32>) -> tensor<?x1xf32> {
  %out = kred.reduce over(i = [?], j = []) i(%x = %xs : tensor<?x1xf32>)
      into [#kred.reducer<map>] -> tensor<?x1xf32> {
    // expected-error @below {{has no value outside of a rule for a derivative}}
    %t = kred.tangent %x : tensor<1xf32>
    kred.yield %t : tensor<1xf32>
  }
  return %out : tensor<?x1xf32>
}

// -----

func.func @whole_operand_without_gather(%xs: tensor<2x2xf32>) -> tensor<4xf32> {
  %out = kred.reduce over(i = [], j = []) whole(%x = %xs : tensor<2x2xf32>)
      into [#kred.reducer<map>] -> tensor<4xf32> {
    // expected-error @below {{cannot read a whole operand; only 'kred.gather' can}}
    %flat = tensor.collapse_shape %x [[0, 1]] : tensor<2x2xf32> into tensor<4xf32>
    kred.yield %flat : tensor<4xf32>
  }
  return %out : tensor<4xf32>
}

// -----

func.func @formula_op_outside_of_a_formula(%x: tensor<3xf32>) -> tensor<1xf32> {
  // expected-error @below {{can be converted only in the formula of a 'kred.reduce'}}
  %sum = kred.sum %x : tensor<3xf32>
  return %sum : tensor<1xf32>
}

// -----

// expected-error @below {{the 'kred.like' of result #0 must be the position of a float argument}}
func.func @like_no_argument(%ps: tensor<?x1xf32>) -> (tensor<?x1xf32> {kred.like = 1}) {
  %out = kred.reduce over(i = [], j = [], batch = 1) param(%p = %ps : tensor<?x1xf32>)
      into [#kred.reducer<map>] -> tensor<?x1xf32> {
    kred.yield %p : tensor<1xf32>
  }
  return %out : tensor<?x1xf32>
}

// -----

// expected-error @below {{this kred reads format version 1, not 2; a newer kred may read it}}
module attributes {kred.version = 2} {
}

// -----

// expected-error @below {{'kred.version' must be an integer}}
module attributes {kred.version = "1"} {
}
