#map = affine_map<(d0, d1, d2) -> (d0, 0, d2)>
#map1 = affine_map<(d0, d1, d2) -> (0, d1, d2)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map3 = affine_map<(d0, d1, d2) -> (d0, d1)>
#map4 = affine_map<(d0, d1) -> (d0, d1)>
module {
  func.func @main(%arg0: tensor<?x3xf32>, %arg1: tensor<?x3xf32>, %arg2: tensor<?x2xf32>) -> tensor<?x2xf32> {
    %c2_i64 = arith.constant 2 : i64
    %c0 = arith.constant 0 : index
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 5.000000e-01 : f32
    %dim = tensor.dim %arg0, %c0 : tensor<?x3xf32>
    %expanded = tensor.expand_shape %arg0 [[0], [1, 2]] output_shape [%dim, 1, 3] : tensor<?x3xf32> into tensor<?x1x3xf32>
    %dim_1 = tensor.dim %arg1, %c0 : tensor<?x3xf32>
    %expanded_2 = tensor.expand_shape %arg1 [[0, 1], [2]] output_shape [1, %dim_1, 3] : tensor<?x3xf32> into tensor<1x?x3xf32>
    %0 = tensor.empty(%dim, %dim_1) : tensor<?x?x3xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map1, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded, %expanded_2 : tensor<?x1x3xf32>, tensor<1x?x3xf32>) outs(%0 : tensor<?x?x3xf32>) {
    ^bb0(%in: f32, %in_4: f32, %out: f32):
      %13 = arith.subf %in, %in_4 : f32
      linalg.yield %13 : f32
    } -> tensor<?x?x3xf32>
    %2 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%1 : tensor<?x?x3xf32>) outs(%0 : tensor<?x?x3xf32>) {
    ^bb0(%in: f32, %out: f32):
      %13 = math.fpowi %in, %c2_i64 : f32, i64
      linalg.yield %13 : f32
    } -> tensor<?x?x3xf32>
    %3 = tensor.empty(%dim, %dim_1) : tensor<?x?xf32>
    %4 = linalg.fill ins(%cst : f32) outs(%3 : tensor<?x?xf32>) -> tensor<?x?xf32>
    %5 = linalg.generic {indexing_maps = [#map2, #map3], iterator_types = ["parallel", "parallel", "reduction"]} ins(%2 : tensor<?x?x3xf32>) outs(%4 : tensor<?x?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %13 = arith.addf %in, %out : f32
      linalg.yield %13 : f32
    } -> tensor<?x?xf32>
    %6 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%5 : tensor<?x?xf32>) outs(%3 : tensor<?x?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %13 = arith.negf %in : f32
      linalg.yield %13 : f32
    } -> tensor<?x?xf32>
    %7 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%6 : tensor<?x?xf32>) outs(%3 : tensor<?x?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %13 = arith.divf %in, %cst_0 : f32
      linalg.yield %13 : f32
    } -> tensor<?x?xf32>
    %8 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%7 : tensor<?x?xf32>) outs(%3 : tensor<?x?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %13 = math.exp %in : f32
      linalg.yield %13 : f32
    } -> tensor<?x?xf32>
    %dim_3 = tensor.dim %arg2, %c0 : tensor<?x2xf32>
    %9 = arith.cmpi eq, %dim_1, %dim_3 : index
    cf.assert %9, "mismatching contracting dimension for torch.aten.mm"
    %10 = tensor.empty(%dim) : tensor<?x2xf32>
    %11 = linalg.fill ins(%cst : f32) outs(%10 : tensor<?x2xf32>) -> tensor<?x2xf32>
    %12 = linalg.matmul ins(%8, %arg2 : tensor<?x?xf32>, tensor<?x2xf32>) outs(%11 : tensor<?x2xf32>) -> tensor<?x2xf32>
    return %12 : tensor<?x2xf32>
  }
}
