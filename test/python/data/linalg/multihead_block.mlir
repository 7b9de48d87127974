#map = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map1 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, 0)>
#map3 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
module {
  func.func @main(%arg0: tensor<3x70x12xf32>, %arg1: tensor<12x8xf32>, %arg2: tensor<12x8xf32>, %arg3: tensor<12x8xf32>, %arg4: tensor<8x12xf32>) -> tensor<3x70x12xf32> {
    %cst = arith.constant 0.000000e+00 : f32
    %c0_i64 = arith.constant 0 : i64
    %cst_0 = arith.constant 0xFF800000 : f32
    %cst_1 = arith.constant 2.000000e+00 : f32
    %collapsed = tensor.collapse_shape %arg0 [[0, 1], [2]] : tensor<3x70x12xf32> into tensor<210x12xf32>
    %0 = tensor.empty() : tensor<210x8xf32>
    %1 = linalg.fill ins(%cst : f32) outs(%0 : tensor<210x8xf32>) -> tensor<210x8xf32>
    %2 = linalg.matmul ins(%collapsed, %arg1 : tensor<210x12xf32>, tensor<12x8xf32>) outs(%1 : tensor<210x8xf32>) -> tensor<210x8xf32>
    %expanded = tensor.expand_shape %2 [[0, 1], [2, 3]] output_shape [3, 70, 2, 4] : tensor<210x8xf32> into tensor<3x70x2x4xf32>
    %3 = tensor.empty() : tensor<3x2x70x4xf32>
    %transposed = linalg.transpose ins(%expanded : tensor<3x70x2x4xf32>) outs(%3 : tensor<3x2x70x4xf32>) permutation = [0, 2, 1, 3] 
    %4 = linalg.matmul ins(%collapsed, %arg2 : tensor<210x12xf32>, tensor<12x8xf32>) outs(%1 : tensor<210x8xf32>) -> tensor<210x8xf32>
    %expanded_2 = tensor.expand_shape %4 [[0, 1], [2, 3]] output_shape [3, 70, 2, 4] : tensor<210x8xf32> into tensor<3x70x2x4xf32>
    %5 = linalg.matmul ins(%collapsed, %arg3 : tensor<210x12xf32>, tensor<12x8xf32>) outs(%1 : tensor<210x8xf32>) -> tensor<210x8xf32>
    %expanded_3 = tensor.expand_shape %5 [[0, 1], [2, 3]] output_shape [3, 70, 2, 4] : tensor<210x8xf32> into tensor<3x70x2x4xf32>
    %transposed_4 = linalg.transpose ins(%expanded_3 : tensor<3x70x2x4xf32>) outs(%3 : tensor<3x2x70x4xf32>) permutation = [0, 2, 1, 3] 
    %6 = tensor.empty() : tensor<3x2x4x70xf32>
    %transposed_5 = linalg.transpose ins(%expanded_2 : tensor<3x70x2x4xf32>) outs(%6 : tensor<3x2x4x70xf32>) permutation = [0, 2, 3, 1] 
    %collapsed_6 = tensor.collapse_shape %transposed [[0, 1], [2], [3]] : tensor<3x2x70x4xf32> into tensor<6x70x4xf32>
    %collapsed_7 = tensor.collapse_shape %transposed_5 [[0, 1], [2], [3]] : tensor<3x2x4x70xf32> into tensor<6x4x70xf32>
    %7 = tensor.empty() : tensor<6x70x70xf32>
    %8 = linalg.fill ins(%cst : f32) outs(%7 : tensor<6x70x70xf32>) -> tensor<6x70x70xf32>
    %9 = linalg.batch_matmul ins(%collapsed_6, %collapsed_7 : tensor<6x70x4xf32>, tensor<6x4x70xf32>) outs(%8 : tensor<6x70x70xf32>) -> tensor<6x70x70xf32>
    %expanded_8 = tensor.expand_shape %9 [[0, 1], [2], [3]] output_shape [3, 2, 70, 70] : tensor<6x70x70xf32> into tensor<3x2x70x70xf32>
    %10 = tensor.empty() : tensor<3x2x70x70xf32>
    %11 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%expanded_8 : tensor<3x2x70x70xf32>) outs(%10 : tensor<3x2x70x70xf32>) {
    ^bb0(%in: f32, %out: f32):
      %32 = arith.divf %in, %cst_1 : f32
      linalg.yield %32 : f32
    } -> tensor<3x2x70x70xf32>
    %12 = tensor.empty() : tensor<3x2x70xi64>
    %13 = linalg.fill ins(%c0_i64 : i64) outs(%12 : tensor<3x2x70xi64>) -> tensor<3x2x70xi64>
    %14 = tensor.empty() : tensor<3x2x70xf32>
    %15 = linalg.fill ins(%cst_0 : f32) outs(%14 : tensor<3x2x70xf32>) -> tensor<3x2x70xf32>
    %16:2 = linalg.generic {indexing_maps = [#map, #map1, #map1], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%11 : tensor<3x2x70x70xf32>) outs(%15, %13 : tensor<3x2x70xf32>, tensor<3x2x70xi64>) {
    ^bb0(%in: f32, %out: f32, %out_16: i64):
      %32 = linalg.index 3 : index
      %33 = arith.index_cast %32 : index to i64
      %34 = arith.maximumf %in, %out : f32
      %35 = arith.cmpf ogt, %in, %out : f32
      %36 = arith.select %35, %33, %out_16 : i64
      linalg.yield %34, %36 : f32, i64
    } -> (tensor<3x2x70xf32>, tensor<3x2x70xi64>)
    %expanded_9 = tensor.expand_shape %16#0 [[0], [1], [2, 3]] output_shape [3, 2, 70, 1] : tensor<3x2x70xf32> into tensor<3x2x70x1xf32>
    %17 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%11, %expanded_9 : tensor<3x2x70x70xf32>, tensor<3x2x70x1xf32>) outs(%10 : tensor<3x2x70x70xf32>) {
    ^bb0(%in: f32, %in_16: f32, %out: f32):
      %32 = arith.subf %in, %in_16 : f32
      linalg.yield %32 : f32
    } -> tensor<3x2x70x70xf32>
    %18 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%17 : tensor<3x2x70x70xf32>) outs(%10 : tensor<3x2x70x70xf32>) {
    ^bb0(%in: f32, %out: f32):
      %32 = math.exp %in : f32
      linalg.yield %32 : f32
    } -> tensor<3x2x70x70xf32>
    %19 = tensor.empty() : tensor<3x2x70x1xf32>
    %20 = linalg.fill ins(%cst : f32) outs(%19 : tensor<3x2x70x1xf32>) -> tensor<3x2x70x1xf32>
    %21 = linalg.generic {indexing_maps = [#map, #map2], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%18 : tensor<3x2x70x70xf32>) outs(%20 : tensor<3x2x70x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %32 = arith.addf %in, %out : f32
      linalg.yield %32 : f32
    } -> tensor<3x2x70x1xf32>
    %22 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%18, %21 : tensor<3x2x70x70xf32>, tensor<3x2x70x1xf32>) outs(%10 : tensor<3x2x70x70xf32>) {
    ^bb0(%in: f32, %in_16: f32, %out: f32):
      %32 = arith.divf %in, %in_16 : f32
      linalg.yield %32 : f32
    } -> tensor<3x2x70x70xf32>
    %collapsed_10 = tensor.collapse_shape %22 [[0, 1], [2], [3]] : tensor<3x2x70x70xf32> into tensor<6x70x70xf32>
    %collapsed_11 = tensor.collapse_shape %transposed_4 [[0, 1], [2], [3]] : tensor<3x2x70x4xf32> into tensor<6x70x4xf32>
    %23 = tensor.empty() : tensor<6x70x4xf32>
    %24 = linalg.fill ins(%cst : f32) outs(%23 : tensor<6x70x4xf32>) -> tensor<6x70x4xf32>
    %25 = linalg.batch_matmul ins(%collapsed_10, %collapsed_11 : tensor<6x70x70xf32>, tensor<6x70x4xf32>) outs(%24 : tensor<6x70x4xf32>) -> tensor<6x70x4xf32>
    %expanded_12 = tensor.expand_shape %25 [[0, 1], [2], [3]] output_shape [3, 2, 70, 4] : tensor<6x70x4xf32> into tensor<3x2x70x4xf32>
    %26 = tensor.empty() : tensor<3x70x2x4xf32>
    %transposed_13 = linalg.transpose ins(%expanded_12 : tensor<3x2x70x4xf32>) outs(%26 : tensor<3x70x2x4xf32>) permutation = [0, 2, 1, 3] 
    %collapsed_14 = tensor.collapse_shape %transposed_13 [[0, 1], [2, 3]] : tensor<3x70x2x4xf32> into tensor<210x8xf32>
    %27 = tensor.empty() : tensor<210x12xf32>
    %28 = linalg.fill ins(%cst : f32) outs(%27 : tensor<210x12xf32>) -> tensor<210x12xf32>
    %29 = linalg.matmul ins(%collapsed_14, %arg4 : tensor<210x8xf32>, tensor<8x12xf32>) outs(%28 : tensor<210x12xf32>) -> tensor<210x12xf32>
    %expanded_15 = tensor.expand_shape %29 [[0, 1], [2]] output_shape [3, 70, 12] : tensor<210x12xf32> into tensor<3x70x12xf32>
    %30 = tensor.empty() : tensor<3x70x12xf32>
    %31 = linalg.generic {indexing_maps = [#map3, #map3, #map3], iterator_types = ["parallel", "parallel", "parallel"]} ins(%arg0, %expanded_15 : tensor<3x70x12xf32>, tensor<3x70x12xf32>) outs(%30 : tensor<3x70x12xf32>) {
    ^bb0(%in: f32, %in_16: f32, %out: f32):
      %32 = arith.addf %in, %in_16 : f32
      linalg.yield %32 : f32
    } -> tensor<3x70x12xf32>
    return %31 : tensor<3x70x12xf32>
  }
}
