module attributes {kred.version = 1 : i64} {
  func.func @kernel(%arg0: tensor<?x1xf32> {kred.name = "x"}, %arg1: tensor<?x1xf32> {kred.name = "y"}) -> tensor<?x1xf32> attributes {kred.tolerance = 1.000000e-03 : f64} {
    %0 = kred.reduce over(i = [?], j = [?])
        i(%x = %arg0 : tensor<?x1xf32>)
        j(%y = %arg1 : tensor<?x1xf32>)
        into [#kred.reducer<sum>] -> tensor<?x1xf32> {
      %1 = kred.sqdist %x, %y : tensor<1xf32>
      %2 = arith.negf %1 : tensor<1xf32>
      %3 = math.exp %2 : tensor<1xf32>
      kred.yield %3 : tensor<1xf32>
    }
    return %0 : tensor<?x1xf32>
  }
}
