// Bytecode keeps the attribute that gives the version of the text.
// RUN: kred-opt %s --emit-bytecode | kred-opt | FileCheck %s

// CHECK: module attributes {kred.version = 1 : i64}
// CHECK: into [#kred.reducer<argkmin, k = 2, keep = j, skip_nan>]
module attributes {kred.version = 1} {
  func.func @kernel(%xs: tensor<?x1xf64>) -> tensor<3x2xi64> {
    %out = kred.reduce over(i = [?], j = [3]) i(%x = %xs : tensor<?x1xf64>)
        into [#kred.reducer<argkmin, k = 2, keep = j, skip_nan>] -> tensor<3x2xi64> {
      kred.yield %x : tensor<1xf64>
    }
    return %out : tensor<3x2xi64>
  }
}
