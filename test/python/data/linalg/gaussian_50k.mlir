#map = affine_map<(d0, d1, d2) -> (d0, 0, d2)>
#map1 = affine_map<(d0, d1, d2) -> (0, d1, d2)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map3 = affine_map<(d0, d1, d2) -> (d0, d1)>
#map4 = affine_map<(d0, d1) -> (d0, d1)>
module {
  func.func @main(%arg0: tensor<50000x3xf32>, %arg1: tensor<50000x3xf32>, %arg2: tensor<50000x2xf32>) -> tensor<50000x2xf32> {
    %c2_i64 = arith.constant 2 : i64
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 5.000000e-01 : f32
    %expanded = tensor.expand_shape %arg0 [[0], [1, 2]] output_shape [50000, 1, 3] : tensor<50000x3xf32> into tensor<50000x1x3xf32>
    %expanded_1 = tensor.expand_shape %arg1 [[0, 1], [2]] output_shape [1, 50000, 3] : tensor<50000x3xf32> into tensor<1x50000x3xf32>
    %0 = tensor.empty() : tensor<50000x50000x3xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map1, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded, %expanded_1 : tensor<50000x1x3xf32>, tensor<1x50000x3xf32>) outs(%0 : tensor<50000x50000x3xf32>) {
    ^bb0(%in: f32, %in_2: f32, %out: f32):
      %12 = arith.subf %in, %in_2 : f32
      linalg.yield %12 : f32
    } -> tensor<50000x50000x3xf32>
    %2 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%1 : tensor<50000x50000x3xf32>) outs(%0 : tensor<50000x50000x3xf32>) {
    ^bb0(%in: f32, %out: f32):
      %12 = math.fpowi %in, %c2_i64 : f32, i64
      linalg.yield %12 : f32
    } -> tensor<50000x50000x3xf32>
    %3 = tensor.empty() : tensor<50000x50000xf32>
    %4 = linalg.fill ins(%cst : f32) outs(%3 : tensor<50000x50000xf32>) -> tensor<50000x50000xf32>
    %5 = linalg.generic {indexing_maps = [#map2, #map3], iterator_types = ["parallel", "parallel", "reduction"]} ins(%2 : tensor<50000x50000x3xf32>) outs(%4 : tensor<50000x50000xf32>) {
    ^bb0(%in: f32, %out: f32):
      %12 = arith.addf %in, %out : f32
      linalg.yield %12 : f32
    } -> tensor<50000x50000xf32>
    %6 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%5 : tensor<50000x50000xf32>) outs(%3 : tensor<50000x50000xf32>) {
    ^bb0(%in: f32, %out: f32):
      %12 = arith.negf %in : f32
      linalg.yield %12 : f32
    } -> tensor<50000x50000xf32>
    %7 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%6 : tensor<50000x50000xf32>) outs(%3 : tensor<50000x50000xf32>) {
    ^bb0(%in: f32, %out: f32):
      %12 = arith.divf %in, %cst_0 : f32
      linalg.yield %12 : f32
    } -> tensor<50000x50000xf32>
    %8 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%7 : tensor<50000x50000xf32>) outs(%3 : tensor<50000x50000xf32>) {
    ^bb0(%in: f32, %out: f32):
      %12 = math.exp %in : f32
      linalg.yield %12 : f32
    } -> tensor<50000x50000xf32>
    %9 = tensor.empty() : tensor<50000x2xf32>
    %10 = linalg.fill ins(%cst : f32) outs(%9 : tensor<50000x2xf32>) -> tensor<50000x2xf32>
    %11 = linalg.matmul ins(%8, %arg2 : tensor<50000x50000xf32>, tensor<50000x2xf32>) outs(%10 : tensor<50000x2xf32>) -> tensor<50000x2xf32>
    return %11 : tensor<50000x2xf32>
  }
}
