#map = affine_map<(d0, d1, d2) -> (d0, 0, d2)>
#map1 = affine_map<(d0, d1, d2) -> (0, d1, d2)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map3 = affine_map<(d0, d1, d2) -> (d0, d1)>
#map4 = affine_map<(d0, d1) -> (d0, d1)>
#map5 = affine_map<(d0, d1) -> (d0)>
#map6 = affine_map<(d0) -> (d0)>
#map7 = affine_map<(d0, d1) -> (d1)>
module {
  func.func @main(%arg0: tensor<?x3xf32>, %arg1: tensor<?x3xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
    %c2_i64 = arith.constant 2 : i64
    %c0 = arith.constant 0 : index
    %cst = arith.constant 0.000000e+00 : f32
    %c0_i64 = arith.constant 0 : i64
    %cst_0 = arith.constant 0x7F800000 : f32
    %dim = tensor.dim %arg0, %c0 : tensor<?x3xf32>
    %expanded = tensor.expand_shape %arg0 [[0], [1, 2]] output_shape [%dim, 1, 3] : tensor<?x3xf32> into tensor<?x1x3xf32>
    %dim_1 = tensor.dim %arg1, %c0 : tensor<?x3xf32>
    %expanded_2 = tensor.expand_shape %arg1 [[0, 1], [2]] output_shape [1, %dim_1, 3] : tensor<?x3xf32> into tensor<1x?x3xf32>
    %0 = tensor.empty(%dim, %dim_1) : tensor<?x?x3xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map1, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%expanded, %expanded_2 : tensor<?x1x3xf32>, tensor<1x?x3xf32>) outs(%0 : tensor<?x?x3xf32>) {
    ^bb0(%in: f32, %in_3: f32, %out: f32):
      %18 = arith.subf %in, %in_3 : f32
      linalg.yield %18 : f32
    } -> tensor<?x?x3xf32>
    %2 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%1 : tensor<?x?x3xf32>) outs(%0 : tensor<?x?x3xf32>) {
    ^bb0(%in: f32, %out: f32):
      %18 = math.fpowi %in, %c2_i64 : f32, i64
      linalg.yield %18 : f32
    } -> tensor<?x?x3xf32>
    %3 = tensor.empty(%dim, %dim_1) : tensor<?x?xf32>
    %4 = linalg.fill ins(%cst : f32) outs(%3 : tensor<?x?xf32>) -> tensor<?x?xf32>
    %5 = linalg.generic {indexing_maps = [#map2, #map3], iterator_types = ["parallel", "parallel", "reduction"]} ins(%2 : tensor<?x?x3xf32>) outs(%4 : tensor<?x?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %18 = arith.addf %in, %out : f32
      linalg.yield %18 : f32
    } -> tensor<?x?xf32>
    %6 = tensor.empty(%dim) : tensor<?xi64>
    %7 = linalg.fill ins(%c0_i64 : i64) outs(%6 : tensor<?xi64>) -> tensor<?xi64>
    %8 = tensor.empty(%dim) : tensor<?xf32>
    %9 = linalg.fill ins(%cst_0 : f32) outs(%8 : tensor<?xf32>) -> tensor<?xf32>
    %10:2 = linalg.generic {indexing_maps = [#map4, #map5, #map5], iterator_types = ["parallel", "reduction"]} ins(%5 : tensor<?x?xf32>) outs(%9, %7 : tensor<?xf32>, tensor<?xi64>) {
    ^bb0(%in: f32, %out: f32, %out_3: i64):
      %18 = linalg.index 1 : index
      %19 = arith.index_cast %18 : index to i64
      %20 = arith.minimumf %in, %out : f32
      %21 = arith.cmpf olt, %in, %out : f32
      %22 = arith.select %21, %19, %out_3 : i64
      linalg.yield %20, %22 : f32, i64
    } -> (tensor<?xf32>, tensor<?xi64>)
    %11 = linalg.generic {indexing_maps = [#map6, #map6], iterator_types = ["parallel"]} ins(%10#0 : tensor<?xf32>) outs(%8 : tensor<?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %18 = math.sqrt %in : f32
      linalg.yield %18 : f32
    } -> tensor<?xf32>
    %12 = tensor.empty(%dim_1) : tensor<?xi64>
    %13 = linalg.fill ins(%c0_i64 : i64) outs(%12 : tensor<?xi64>) -> tensor<?xi64>
    %14 = tensor.empty(%dim_1) : tensor<?xf32>
    %15 = linalg.fill ins(%cst_0 : f32) outs(%14 : tensor<?xf32>) -> tensor<?xf32>
    %16:2 = linalg.generic {indexing_maps = [#map4, #map7, #map7], iterator_types = ["reduction", "parallel"]} ins(%5 : tensor<?x?xf32>) outs(%15, %13 : tensor<?xf32>, tensor<?xi64>) {
    ^bb0(%in: f32, %out: f32, %out_3: i64):
      %18 = linalg.index 0 : index
      %19 = arith.index_cast %18 : index to i64
      %20 = arith.minimumf %in, %out : f32
      %21 = arith.cmpf olt, %in, %out : f32
      %22 = arith.select %21, %19, %out_3 : i64
      linalg.yield %20, %22 : f32, i64
    } -> (tensor<?xf32>, tensor<?xi64>)
    %17 = linalg.generic {indexing_maps = [#map6, #map6], iterator_types = ["parallel"]} ins(%16#0 : tensor<?xf32>) outs(%14 : tensor<?xf32>) {
    ^bb0(%in: f32, %out: f32):
      %18 = math.sqrt %in : f32
      linalg.yield %18 : f32
    } -> tensor<?xf32>
    return %11, %17 : tensor<?xf32>, tensor<?xf32>
  }
}
