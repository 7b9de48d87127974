#map = affine_map<(d0, d1, d2) -> (d0, 0, d2)>
#map1 = affine_map<(d0, d1, d2) -> (d1, d2)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map3 = affine_map<(d0, d1, d2) -> (d0, d1)>
#map4 = affine_map<(d0, d1) -> (d0, d1)>
#map5 = affine_map<(d0, d1) -> (d0)>
module {
  func.func @main(%arg0: tensor<70x3xf32>, %arg1: tensor<90x3xf32>) -> tensor<70xf32> {
    %cst = arith.constant 0.000000e+00 : f32
    %expanded = tensor.expand_shape %arg0 [[0], [1, 2]] output_shape [70, 1, 3] : tensor<70x3xf32> into tensor<70x1x3xf32>
    %0 = tensor.empty() : tensor<70x90x3xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map1, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded, %arg1 : tensor<70x1x3xf32>, tensor<90x3xf32>) outs(%0 : tensor<70x90x3xf32>) {
    ^bb0(%in: f32, %in_0: f32, %out: f32):
      %11 = arith.subf %in, %in_0 : f32
      linalg.yield %11 : f32
    } -> tensor<70x90x3xf32>
    %2 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%1 : tensor<70x90x3xf32>) outs(%0 : tensor<70x90x3xf32>) {
    ^bb0(%in: f32, %out: f32):
      %11 = math.absf %in : f32
      linalg.yield %11 : f32
    } -> tensor<70x90x3xf32>
    %3 = tensor.empty() : tensor<70x90xf32>
    %4 = linalg.fill ins(%cst : f32) outs(%3 : tensor<70x90xf32>) -> tensor<70x90xf32>
    %5 = linalg.generic {indexing_maps = [#map2, #map3], iterator_types = ["parallel", "parallel", "reduction"]} ins(%2 : tensor<70x90x3xf32>) outs(%4 : tensor<70x90xf32>) {
    ^bb0(%in: f32, %out: f32):
      %11 = arith.addf %in, %out : f32
      linalg.yield %11 : f32
    } -> tensor<70x90xf32>
    %6 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%5 : tensor<70x90xf32>) outs(%3 : tensor<70x90xf32>) {
    ^bb0(%in: f32, %out: f32):
      %11 = arith.negf %in : f32
      linalg.yield %11 : f32
    } -> tensor<70x90xf32>
    %7 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%6 : tensor<70x90xf32>) outs(%3 : tensor<70x90xf32>) {
    ^bb0(%in: f32, %out: f32):
      %11 = math.exp %in : f32
      linalg.yield %11 : f32
    } -> tensor<70x90xf32>
    %8 = tensor.empty() : tensor<70xf32>
    %9 = linalg.fill ins(%cst : f32) outs(%8 : tensor<70xf32>) -> tensor<70xf32>
    %10 = linalg.generic {indexing_maps = [#map4, #map5], iterator_types = ["parallel", "reduction"]} ins(%7 : tensor<70x90xf32>) outs(%9 : tensor<70xf32>) {
    ^bb0(%in: f32, %out: f32):
      %11 = arith.addf %in, %out : f32
      linalg.yield %11 : f32
    } -> tensor<70xf32>
    return %10 : tensor<70xf32>
  }
}
