// A kernel of format version 1, with every op and every reducer. Neither it nor its bytecode may
// change: test/python/test_versions.py checks that kred still reads them.

module attributes {kred.version = 1} {
  func.func @kernel(%xs: tensor<?x4xf64> {kred.name = "x", kred.role = #kred.role<i>},
                    %ys: tensor<?x4xf64> {kred.name = "y"},
                    %gs: tensor<1xf64> {kred.name = "gamma"},
                    %blocks: tensor<?x4xi64> {kred.name = "blocks"}) -> (
        tensor<?x1xf64>, tensor<?x1xf64>, tensor<?x1xf64>, tensor<?x1xf64>, tensor<?x1xi64>,
        tensor<?x1xi64>, tensor<?x1xf64>, tensor<?x1xi64>, tensor<?x1xf64>, tensor<?x1xi64>,
        tensor<?x2xf64>, tensor<?x2xi64>, tensor<?x2xf64>, tensor<?x2xi64>, tensor<?x2xf64>,
        tensor<?x2xi64>, tensor<?x2xf64>, tensor<?x2xi64>, tensor<?x1xf64>, tensor<?x1xf64>,
        tensor<?x1xf64>, tensor<?x1xf64>, tensor<?x1xf64>, tensor<?x1xf64>, tensor<?x1xf64>,
        tensor<?x1xf64>, tensor<?x1xf64>, tensor<?x1xf64>, tensor<?x1xf64>, tensor<?x1xf64>,
        tensor<?x26xf64>, tensor<?x4xf64> {kred.like = 1, kred.name = "scattered"}, tensor<?x2xf64>,
        tensor<?x4xf64>)
      attributes {kred.accumulate = #kred.accumulate<kahan>} {
    %all:30 = kred.reduce over(i = [?], j = [?])
        i(%x = %xs : tensor<?x4xf64>) j(%y = %ys : tensor<?x4xf64>)
        into [
        #kred.reducer<sum>, #kred.reducer<prod>, #kred.reducer<min>, #kred.reducer<max, skip_nan>,
        #kred.reducer<argmin>, #kred.reducer<argmax>, #kred.reducer<min_argmin>,
        #kred.reducer<max_argmax>, #kred.reducer<kmin, k = 2>,
        #kred.reducer<argkmin, k = 2, skip_nan>, #kred.reducer<kmin_argkmin, k = 2>,
        #kred.reducer<kmax, k = 2>, #kred.reducer<argkmax, k = 2>,
        #kred.reducer<kmax_argkmax, k = 2>, #kred.reducer<logsumexp>,
        #kred.reducer<weighted_logsumexp>, #kred.reducer<softmax_sum>,
        #kred.reducer<logsumexp_parts>, #kred.reducer<weighted_logsumexp_parts>,
        #kred.reducer<softmax_sum_parts>] -> (
        tensor<?x1xf64>, tensor<?x1xf64>, tensor<?x1xf64>, tensor<?x1xf64>, tensor<?x1xi64>,
        tensor<?x1xi64>, tensor<?x1xf64>, tensor<?x1xi64>, tensor<?x1xf64>, tensor<?x1xi64>,
        tensor<?x2xf64>, tensor<?x2xi64>, tensor<?x2xf64>, tensor<?x2xi64>, tensor<?x2xf64>,
        tensor<?x2xi64>, tensor<?x2xf64>, tensor<?x2xi64>, tensor<?x1xf64>, tensor<?x1xf64>,
        tensor<?x1xf64>, tensor<?x1xf64>, tensor<?x1xf64>, tensor<?x1xf64>, tensor<?x1xf64>,
        tensor<?x1xf64>, tensor<?x1xf64>, tensor<?x1xf64>, tensor<?x1xf64>, tensor<?x1xf64>) {
      %d = kred.sqdist %x, %y : tensor<4xf64>
      %dot = kred.dot %x, %y : tensor<4xf64>
      kred.yield
        %d, %d, %d, %d, %d, %d, %d, %d, %d, %d, %d, %d, %d, %d, %d, %d, %dot, %d, %dot, %d, %d,
        %dot, %d, %dot :
        tensor<1xf64>, tensor<1xf64>, tensor<1xf64>, tensor<1xf64>, tensor<1xf64>, tensor<1xf64>,
        tensor<1xf64>, tensor<1xf64>, tensor<1xf64>, tensor<1xf64>, tensor<1xf64>, tensor<1xf64>,
        tensor<1xf64>, tensor<1xf64>, tensor<1xf64>, tensor<1xf64>, tensor<1xf64>, tensor<1xf64>,
        tensor<1xf64>, tensor<1xf64>, tensor<1xf64>, tensor<1xf64>, tensor<1xf64>, tensor<1xf64>
    }
    %features = kred.reduce over(i = [?], j = [])
        i(%x = %xs : tensor<?x4xf64>) param(%gamma = %gs : tensor<1xf64>)
        into [#kred.reducer<map>] -> tensor<?x26xf64> {
      %sum = kred.sum %x {kred.name = "total"} : tensor<4xf64>
      %min = kred.min %x : tensor<4xf64>
      %max = kred.max %x : tensor<4xf64>
      %iota = kred.iota : tensor<2xf64>
      %two = kred.extract %x[1] : tensor<4xf64> -> tensor<2xf64>
      %product = kred.contract %x, %iota depth 2 : tensor<4xf64>, tensor<2xf64> -> tensor<2xf64>
      %transposed = kred.permute %x shape [2, 2] axes [1, 0] : tensor<4xf64>
      %warp = kred.soft_dtw %x, %two, %gamma : tensor<4xf64>, tensor<2xf64> -> tensor<1xf64>
      %slopes = kred.soft_dtw_gradient %x, %two, %gamma
          : tensor<4xf64>, tensor<2xf64> -> tensor<7xf64>
      %root = kred.rsqrt %x : tensor<4xf64>
      %fixed = kred.stop_gradient %sum : tensor<1xf64>
      %repeated = kred.broadcast %fixed : tensor<3xf64>
      %tangent = kred.tangent %max : tensor<1xf64>
      %forward = kred.with_derivative %min, %tangent : tensor<1xf64>
      %cotangent = kred.cotangent %max : tensor<1xf64>
      %backward = kred.with_cotangent %max, %cotangent : tensor<1xf64>
      %joined = kred.concat %sum, %forward, %backward, %two, %product, %transposed, %warp, %slopes,
          %root, %repeated : tensor<1xf64>, tensor<1xf64>, tensor<1xf64>, tensor<2xf64>,
          tensor<2xf64>, tensor<4xf64>, tensor<1xf64>, tensor<7xf64>, tensor<4xf64>, tensor<3xf64>
          -> tensor<26xf64>
      kred.yield %joined : tensor<26xf64>
    }
    %indexed:2 = kred.reduce over(i = [?], j = [2])
        ij(%nearest = %all#11 : tensor<?x2xi64>) whole(%y = %ys : tensor<?x4xf64>)
        into [#kred.reducer<sum, keep = scatter, like = 1>, #kred.reducer<map, keep = ij>]
        -> (tensor<?x4xf64>, tensor<?x2xf64>) {
      %row = kred.gather %y[%nearest] : tensor<?x4xf64>, tensor<1xi64> -> tensor<4xf64>
      %slot = kred.index <j> : tensor<1xi64>
      %number = arith.sitofp %slot : tensor<1xi64> to tensor<1xf64>
      kred.yield %row, %nearest, %number : tensor<4xf64>, tensor<1xi64>, tensor<1xf64>
    }
    %sparse = kred.reduce over(i = [?], j = [?])
        i(%x = %xs : tensor<?x4xf64>) j(%y = %ys : tensor<?x4xf64>)
        ranges(%block = %blocks : tensor<?x4xi64>)
        into [#kred.reducer<sum, keep = j>] -> tensor<?x4xf64> {
      %difference = arith.subf %x, %y : tensor<4xf64>
      kred.yield %difference : tensor<4xf64>
    }
    return
        %all#0, %all#1, %all#2, %all#3, %all#4, %all#5, %all#6, %all#7, %all#8, %all#9, %all#10,
        %all#11, %all#12, %all#13, %all#14, %all#15, %all#16, %all#17, %all#18, %all#19, %all#20,
        %all#21, %all#22, %all#23, %all#24, %all#25, %all#26, %all#27, %all#28, %all#29, %features,
        %indexed#0, %indexed#1, %sparse :
        tensor<?x1xf64>, tensor<?x1xf64>, tensor<?x1xf64>, tensor<?x1xf64>, tensor<?x1xi64>,
        tensor<?x1xi64>, tensor<?x1xf64>, tensor<?x1xi64>, tensor<?x1xf64>, tensor<?x1xi64>,
        tensor<?x2xf64>, tensor<?x2xi64>, tensor<?x2xf64>, tensor<?x2xi64>, tensor<?x2xf64>,
        tensor<?x2xi64>, tensor<?x2xf64>, tensor<?x2xi64>, tensor<?x1xf64>, tensor<?x1xf64>,
        tensor<?x1xf64>, tensor<?x1xf64>, tensor<?x1xf64>, tensor<?x1xf64>, tensor<?x1xf64>,
        tensor<?x1xf64>, tensor<?x1xf64>, tensor<?x1xf64>, tensor<?x1xf64>, tensor<?x1xf64>,
        tensor<?x26xf64>, tensor<?x4xf64>, tensor<?x2xf64>, tensor<?x4xf64>
  }
}
