// RUN: kred-opt %s --split-input-file --verify-diagnostics

func.func @not_a_vector(%m: tensor<2x2xf32>) {
  // expected-error @below {{must be feature vector of floats}}
  %0 = kred.sum %m : tensor<2x2xf32>
  return
}

// -----

func.func @extract(%v: tensor<3xf32>) {
  // expected-error @below {{takes 2 features from position 2 of a vector of width 3}}
  %0 = kred.extract %v[2] : tensor<3xf32> -> tensor<2xf32>
  return
}

// -----

func.func @concat(%v: tensor<3xf32>) {
  // expected-error @below {{joins 6 features into a vector of width 5}}
  %0 = kred.concat %v, %v : tensor<3xf32>, tensor<3xf32> -> tensor<5xf32>
  return
}

// -----

func.func @contract_depth(%v: tensor<3xf32>) {
  // expected-error @below {{needs widths that are multiples of the depth, 2}}
  %0 = kred.contract %v, %v depth 2 : tensor<3xf32>, tensor<3xf32> -> tensor<1xf32>
  return
}

// -----

func.func @contract_result(%v: tensor<3xf32>) {
  // expected-error @below {{gives a 3 by 3 matrix, not a vector of width 3}}
  %0 = kred.contract %v, %v depth 1 : tensor<3xf32>, tensor<3xf32> -> tensor<3xf32>
  return
}

// -----

func.func @gather_coordinates(%a: tensor<?x3xf32>, %c: tensor<2xi64>) {
  // expected-error @below {{needs one coordinate for each of the 1 axes}}
  %0 = kred.gather %a[%c] : tensor<?x3xf32>, tensor<2xi64> -> tensor<3xf32>
  return
}

// -----

func.func @gather_width(%a: tensor<?x3xf32>, %c: tensor<1xi64>) {
  // expected-error @below {{must give the source's width}}
  %0 = kred.gather %a[%c] : tensor<?x3xf32>, tensor<1xi64> -> tensor<1xf32>
  return
}

// -----

func.func @permute_shape(%v: tensor<6xf32>) {
  // expected-error @below {{needs positive sizes whose product is the width, 6}}
  %0 = kred.permute %v shape [-2, -3] axes [1, 0] : tensor<6xf32>
  return
}

// -----

func.func @permute_axes(%v: tensor<6xf32>) {
  // expected-error @below {{must list each of the 2 axes once}}
  %0 = kred.permute %v shape [2, 3] axes [1, -1] : tensor<6xf32>
  return
}

// -----

func.func @warping_result(%v: tensor<6xf32>, %g: tensor<1xf32>) {
  // expected-error @below {{gives a vector of width 13}}
  %0 = kred.soft_dtw_gradient %v, %v, %g : tensor<6xf32>, tensor<6xf32> -> tensor<12xf32>
  return
}

// -----

func.func @warping_table(%v: tensor<5000xf32>, %g: tensor<1xf32>) {
  // expected-error @below {{has a table past the limit of 16777216 cells}}
  %0 = kred.soft_dtw %v, %v, %g : tensor<5000xf32>, tensor<5000xf32> -> tensor<1xf32>
  return
}

// -----

func.func @sizes(%a: tensor<?x?x1xf32>) {
  %out = kred.reduce over(i = [2], j = []) whole(%x = %a : tensor<?x?x1xf32>) into [#kred.reducer<map>] -> tensor<2x1xf32> {
    // expected-error @below {{must give one length for each of the 2 axes}}
    %n = kred.size %x : tensor<?x?x1xf32> -> tensor<1xi64>
    %v = arith.sitofp %n : tensor<1xi64> to tensor<1xf32>
    kred.yield %v : tensor<1xf32>
  }
  return
}
