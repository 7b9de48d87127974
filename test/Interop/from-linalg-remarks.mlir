// RUN: kred-opt %s --convert-linalg-to-kred --verify-diagnostics -o %t
// RUN: sed '/@below/d' %s | kred-opt | diff - %t

#i = affine_map<(i, j) -> (i)>
#j = affine_map<(i, j) -> (j)>
#ij = affine_map<(i, j) -> (i, j)>
#outer = {indexing_maps = [#i, #j, #ij], iterator_types = ["parallel", "parallel"]}
!pairs = tensor<70x90xf32>
!rows = tensor<70xf32>
!columns = tensor<90xf32>

func.func @plain_matmul(%a: !pairs, %b: tensor<90x4xf32>, %init: tensor<70x4xf32>) -> tensor<70x4xf32> {
  // expected-remark @below {{not raised: a tensor cannot be recomputed for each pair: it is an input}}
  %0 = linalg.matmul ins(%a, %b : !pairs, tensor<90x4xf32>) outs(%init : tensor<70x4xf32>) -> tensor<70x4xf32>
  return %0 : tensor<70x4xf32>
}

func.func @pairs_are_returned(%x: tensor<70x3xf32>, %y: tensor<3x90xf32>, %init: !rows) -> (!pairs, !rows) {
  %zeros = arith.constant dense<0.0> : !pairs
  // expected-remark @below {{not raised: it reduces 3 terms, and min-points is 64}}
  %0 = linalg.matmul ins(%x, %y : tensor<70x3xf32>, tensor<3x90xf32>) outs(%zeros : !pairs) -> !pairs
  // expected-remark @below {{not raised: an op that stays needs its tensor of pairs}}
  %1 = linalg.reduce { arith.addf } ins(%0 : !pairs) outs(%init : !rows) dimensions = [1]
  return %0, %1 : !pairs, !rows
}

func.func @softmax_is_returned(%scores: !pairs) -> !pairs {
  // expected-remark @below {{not raised: an op that stays needs the whole softmax}}
  %0 = linalg.softmax dimension(1) ins(%scores : !pairs) outs(%scores : !pairs) -> !pairs
  return %0 : !pairs
}

func.func @features_outnumber_columns(%x: tensor<70x128xf32>, %y: tensor<128x90xf32>, %init: !rows) -> !rows {
  %zeros = arith.constant dense<0.0> : !pairs
  // expected-remark @below {{it is an input}}
  %0 = linalg.matmul ins(%x, %y : tensor<70x128xf32>, tensor<128x90xf32>) outs(%zeros : !pairs) -> !pairs
  // expected-remark @below {{not raised: it needs 128 features, and may have 1 to 90}}
  %1 = linalg.reduce { arith.addf } ins(%0 : !pairs) outs(%init : !rows) dimensions = [1]
  return %1 : !rows
}

func.func @dynamic_features(%x: tensor<70x?xf32>, %y: tensor<?x90xf32>, %init: !rows) -> !rows {
  %zeros = arith.constant dense<0.0> : !pairs
  // expected-remark @below {{it is an input}}
  %0 = linalg.matmul ins(%x, %y : tensor<70x?xf32>, tensor<?x90xf32>) outs(%zeros : !pairs) -> !pairs
  // expected-remark @below {{not raised: it needs a dynamic number of features}}
  %1 = linalg.reduce { arith.addf } ins(%0 : !pairs) outs(%init : !rows) dimensions = [1]
  return %1 : !rows
}

func.func @nothing_is_kept(%x: !rows, %init: tensor<f32>) -> tensor<f32> {
  // expected-remark @below {{not raised: it keeps no axis as long as min-points, 64}}
  %0 = linalg.reduce { arith.addf } ins(%x : !rows) outs(%init : tensor<f32>) dimensions = [0]
  return %0 : tensor<f32>
}

func.func @convolution(%x: tensor<159xf32>, %w: !columns, %init: !rows) -> !rows {
  // expected-remark @below {{not raised: an indexing map takes a slice or a window}}
  %0 = linalg.conv_1d ins(%x, %w : tensor<159xf32>, !columns) outs(%init : !rows) -> !rows
  return %0 : !rows
}

func.func @buffers(%a: memref<70x90xf32>, %out: memref<70xf32>) {
  // expected-remark @below {{not raised: it is not on tensors}}
  linalg.reduce { arith.addf } ins(%a : memref<70x90xf32>) outs(%out : memref<70xf32>) dimensions = [1]
  return
}

func.func @unknown_function(%x: !rows, %y: !columns, %init: !rows) -> !rows {
  %empty = tensor.empty() : !pairs
  %pairs = linalg.generic #outer ins(%x, %y : !rows, !columns) outs(%empty : !pairs) {
  ^bb0(%a: f32, %b: f32, %unused: f32):
    %0 = arith.remf %a, %b : f32
    linalg.yield %0 : f32
  } -> !pairs
  // expected-remark @below {{a formula cannot hold 'arith.remf'}}
  %out = linalg.reduce { arith.addf } ins(%pairs : !pairs) outs(%init : !rows) dimensions = [1]
  return %out : !rows
}

func.func @side_effect(%x: !rows, %y: !columns, %init: !rows) -> !rows {
  %empty = tensor.empty() : !pairs
  %pairs = linalg.generic #outer ins(%x, %y : !rows, !columns) outs(%empty : !pairs) {
  ^bb0(%a: f32, %b: f32, %unused: f32):
    %ordered = arith.cmpf ord, %a, %b : f32
    cf.assert %ordered, "NaN"
    %0 = arith.mulf %a, %b : f32
    linalg.yield %0 : f32
  } -> !pairs
  // expected-remark @below {{'linalg.generic' has side effects}}
  %out = linalg.reduce { arith.addf } ins(%pairs : !pairs) outs(%init : !rows) dimensions = [1]
  return %out : !rows
}

func.func @unknown_reducer(%x: !rows, %y: !columns, %init: !rows) -> !rows {
  %empty = tensor.empty() : !pairs
  %pairs = linalg.generic #outer ins(%x, %y : !rows, !columns) outs(%empty : !pairs) {
  ^bb0(%a: f32, %b: f32, %unused: f32):
    %0 = arith.mulf %a, %b : f32
    linalg.yield %0 : f32
  } -> !pairs
  // expected-remark @below {{a reduction is no sum, product, minimum or maximum of floats}}
  %out = linalg.reduce { arith.divf } ins(%pairs : !pairs) outs(%init : !rows) dimensions = [1]
  return %out : !rows
}

func.func @half_precision(%x: tensor<70xf16>, %y: tensor<90xf16>, %init: tensor<70xf16>) -> tensor<70xf16> {
  %empty = tensor.empty() : tensor<70x90xf16>
  %pairs = linalg.generic #outer ins(%x, %y : tensor<70xf16>, tensor<90xf16>) outs(%empty : tensor<70x90xf16>) {
  ^bb0(%a: f16, %b: f16, %unused: f16):
    %0 = arith.mulf %a, %b : f16
    linalg.yield %0 : f16
  } -> tensor<70x90xf16>
  // expected-remark @below {{a formula computes in f32 or f64}}
  %out = linalg.reduce { arith.addf } ins(%pairs : tensor<70x90xf16>) outs(%init : tensor<70xf16>) dimensions = [1]
  return %out : tensor<70xf16>
}

func.func @mixed_precision(%x: tensor<70x3xf16>, %y: tensor<3x90xf16>, %init: !rows) -> !rows {
  %zeros = arith.constant dense<0.0> : !pairs
  // expected-remark @below {{not raised: it reduces 3 terms}}
  %0 = linalg.matmul ins(%x, %y : tensor<70x3xf16>, tensor<3x90xf16>) outs(%zeros : !pairs) -> !pairs
  // expected-remark @below {{not raised: it mixes types}}
  %1 = linalg.reduce { arith.addf } ins(%0 : !pairs) outs(%init : !rows) dimensions = [1]
  return %1 : !rows
}

func.func @softmax_on_buffers(%a: memref<70x90xf32>, %out: memref<70x90xf32>) {
  // expected-remark @below {{not raised: it is not on tensors}}
  linalg.softmax dimension(1) ins(%a : memref<70x90xf32>) outs(%out : memref<70x90xf32>)
  return
}

func.func @floor_of_a_logarithm(%x: !rows, %y: !columns, %init: !rows) -> !rows {
  %empty = tensor.empty() : !pairs
  %pairs = linalg.generic #outer ins(%x, %y : !rows, !columns) outs(%empty : !pairs) {
  ^bb0(%a: f32, %b: f32, %unused: f32):
    %0 = arith.mulf %a, %b : f32
    %1 = math.log10 %0 : f32
    linalg.yield %1 : f32
  } -> !pairs
  %floors = linalg.floor ins(%pairs : !pairs) outs(%empty : !pairs) -> !pairs
  // expected-remark @below {{not raised: a formula's 'log2' or 'log10' is not exact enough}}
  %out = linalg.reduce { arith.addf } ins(%floors : !pairs) outs(%init : !rows) dimensions = [1]
  return %out : !rows
}
