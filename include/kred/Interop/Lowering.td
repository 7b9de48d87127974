// Passes from kred to upstream dialects.

#ifndef KRED_INTEROP_LOWERING_TD
#define KRED_INTEROP_LOWERING_TD

include "mlir/Pass/PassBase.td"

def ConvertKredToLinalg : Pass<"convert-kred-to-linalg"> {
  let summary = "Rewrite each `kred.reduce` in upstream dialects, in linear memory";
  let description = [{
    The result holds `linalg`, `scf`, `tensor`, `arith` and `math` ops on tensors, and no attribute
    of kred's. A reduction of a narrow formula becomes a `linalg.generic` over all pairs. Any other
    becomes `scf.for` loops that update its state in place. No tensor has an element for each pair.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::linalg::LinalgDialect", "::mlir::math::MathDialect",
    "::mlir::scf::SCFDialect", "::mlir::tensor::TensorDialect"
  ];
}

#endif // KRED_INTEROP_LOWERING_TD
