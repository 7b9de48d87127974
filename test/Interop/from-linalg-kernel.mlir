// RUN: kred-opt %s --split-input-file --kred-make-kernel --kred-verify-kernel --verify-diagnostics | FileCheck %s

// The batch goes, a vector gains a width, and the op after the sweep becomes a map.
//      CHECK: module attributes {kred.version = 1 : i64}
// CHECK-NEXT: @batched(%{{.*}}: tensor<?x1xf32> {kred.name = "x"}, %{{.*}}: tensor<?x1xf32>) -> tensor<?x1xf32>
// CHECK-NEXT: kred.reduce over(i = [?], j = [?])
//      CHECK: kred.reduce over(i = [?], j = [])
//      CHECK: math.sqrt
func.func @batched(%x: tensor<?x?xf32> {kred.name = "x"}, %y: tensor<?x?x1xf32>) -> tensor<?x?x1xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %b = tensor.dim %x, %c0 : tensor<?x?xf32>
  %m = tensor.dim %x, %c1 : tensor<?x?xf32>
  %points = tensor.expand_shape %x [[0], [1, 2]] output_shape [%b, %m, 1] : tensor<?x?xf32> into tensor<?x?x1xf32>
  %0 = kred.reduce over(i = [?], j = [?], batch = 1)
      i(%xi = %points : tensor<?x?x1xf32>) j(%yj = %y : tensor<?x?x1xf32>)
      into [#kred.reducer<min>] -> tensor<?x?x1xf32> {
    %d = kred.sqdist %xi, %yj : tensor<1xf32>
    kred.yield %d : tensor<1xf32>
  }
  %1 = linalg.sqrt ins(%0 : tensor<?x?x1xf32>) outs(%0 : tensor<?x?x1xf32>) -> tensor<?x?x1xf32>
  return %1 : tensor<?x?x1xf32>
}

// -----

// expected-error @below {{cannot make a kernel of a function that returns nothing of a 'kred.reduce'}}
func.func @not_raised(%x: tensor<70x3xf32>) -> tensor<70x3xf32> {
  return %x : tensor<70x3xf32>
}

// -----

// expected-error @below {{cannot make a kernel unless the module holds one 'func.func'}}
module {
  func.func private @declared()
}

// -----

func.func @transposed_argument(%xt: tensor<3x70xf32>) -> tensor<70x3xf32> {
  %empty = tensor.empty() : tensor<70x3xf32>
  %x = linalg.transpose ins(%xt : tensor<3x70xf32>) outs(%empty : tensor<70x3xf32>) permutation = [1, 0]
  // expected-error @below {{the axes of argument #0 are not in the order batch, rows, features}}
  %0 = kred.reduce over(i = [70], j = [70]) i(%xi = %x : tensor<70x3xf32>) j(%xj = %x : tensor<70x3xf32>)
      into [#kred.reducer<sum>] -> tensor<70x3xf32> {
    %d = arith.subf %xi, %xj : tensor<3xf32>
    kred.yield %d : tensor<3xf32>
  }
  return %0 : tensor<70x3xf32>
}

// -----

func.func @transposed_result(%x: tensor<70x3xf32>) -> tensor<3x70xf32> {
  %0 = kred.reduce over(i = [70], j = [70]) i(%xi = %x : tensor<70x3xf32>) j(%xj = %x : tensor<70x3xf32>)
      into [#kred.reducer<sum>] -> tensor<70x3xf32> {
    %d = arith.subf %xi, %xj : tensor<3xf32>
    kred.yield %d : tensor<3xf32>
  }
  %empty = tensor.empty() : tensor<3x70xf32>
  %1 = linalg.transpose ins(%0 : tensor<70x3xf32>) outs(%empty : tensor<3x70xf32>) permutation = [1, 0]
  // expected-error @below {{result #0: its axes are not in the order batch, rows, features}}
  return %1 : tensor<3x70xf32>
}

// -----

func.func @total(%x: tensor<70x3xf32>) -> tensor<3xf32> {
  %0 = kred.reduce over(i = [70], j = [70]) i(%xi = %x : tensor<70x3xf32>) j(%xj = %x : tensor<70x3xf32>)
      into [#kred.reducer<sum>] -> tensor<70x3xf32> {
    %d = arith.subf %xi, %xj : tensor<3xf32>
    kred.yield %d : tensor<3xf32>
  }
  %zeros = arith.constant dense<0.0> : tensor<3xf32>
  %1 = linalg.reduce { arith.addf } ins(%0 : tensor<70x3xf32>) outs(%zeros : tensor<3xf32>) dimensions = [0]
  // expected-error @below {{result #0: it does not keep the rows of a 'kred.reduce'}}
  return %1 : tensor<3xf32>
}

// -----

func.func @slice(%x: tensor<70x3xf32>) -> tensor<9x3xf32> {
  %0 = kred.reduce over(i = [70], j = [70]) i(%xi = %x : tensor<70x3xf32>) j(%xj = %x : tensor<70x3xf32>)
      into [#kred.reducer<sum>] -> tensor<70x3xf32> {
    %d = arith.subf %xi, %xj : tensor<3xf32>
    kred.yield %d : tensor<3xf32>
  }
  %1 = tensor.extract_slice %0[0, 0] [9, 3] [1, 1] : tensor<70x3xf32> to tensor<9x3xf32>
  // expected-error @below {{result #0: it comes from 'tensor.extract_slice'}}
  return %1 : tensor<9x3xf32>
}

// -----

func.func @assertion(%x: tensor<70x3xf32>, %ok: i1) -> tensor<70x3xf32> {
  // expected-error @below {{an assertion that does not follow from the sizes that kred checks}}
  cf.assert %ok, "bad"
  %0 = kred.reduce over(i = [70], j = [70]) i(%xi = %x : tensor<70x3xf32>) j(%xj = %x : tensor<70x3xf32>)
      into [#kred.reducer<sum>] -> tensor<70x3xf32> {
    %d = arith.subf %xi, %xj : tensor<3xf32>
    kred.yield %d : tensor<3xf32>
  }
  return %0 : tensor<70x3xf32>
}

// -----

// expected-error @below {{never reads the elements of argument #1}}
func.func @unused(%x: tensor<70x3xf32>, %y: f32) -> tensor<70x3xf32> {
  %0 = kred.reduce over(i = [70], j = [70]) i(%xi = %x : tensor<70x3xf32>) j(%xj = %x : tensor<70x3xf32>)
      into [#kred.reducer<sum>] -> tensor<70x3xf32> {
    %d = arith.subf %xi, %xj : tensor<3xf32>
    kred.yield %d : tensor<3xf32>
  }
  return %0 : tensor<70x3xf32>
}

// -----

// CHECK: @keeps_its_accumulation({{.*}} attributes {kred.accumulate = #kred.accumulate<float64>}
func.func @keeps_its_accumulation(%x: tensor<70x3xf32>) -> tensor<70x3xf32>
    attributes {kred.accumulate = #kred.accumulate<float64>} {
  %0 = kred.reduce over(i = [70], j = [70]) i(%xi = %x : tensor<70x3xf32>) j(%xj = %x : tensor<70x3xf32>)
      into [#kred.reducer<sum>] -> tensor<70x3xf32> {
    %d = arith.subf %xi, %xj : tensor<3xf32>
    kred.yield %d : tensor<3xf32>
  }
  return %0 : tensor<70x3xf32>
}
