// Passes from linalg on tensors to the kred dialect.

#ifndef KRED_INTEROP_RAISING_TD
#define KRED_INTEROP_RAISING_TD

include "mlir/Pass/PassBase.td"

def ConvertLinalgToKred : Pass<"convert-linalg-to-kred"> {
  let summary = "Raise reductions of M×N tensors to kred.reduce";
  let description = [{
    Follows the operands of each `linalg` reduction back through indexing maps and reshapes. If
    every tensor that has both a kept axis i and the reduced axis j is computed from tensors that
    have only one of them, the chain becomes one `kred.reduce`, and those tensors are never made.
    A softmax that weights a sum becomes `softmax_sum`, and a log-sum-exp becomes `logsumexp`.

    Each reduction that stays gets a remark that says why.
  }];
  let options = [
    Option<"minPoints", "min-points", "int64_t", "64", "The least static size of i and of j">,
    Option<"maxWidth", "max-width", "int64_t", "1024", "The most features of a value in a formula">
  ];
  let dependentDialects = [
    "::kred::KredDialect", "::mlir::arith::ArithDialect", "::mlir::linalg::LinalgDialect",
    "::mlir::math::MathDialect", "::mlir::tensor::TensorDialect"
  ];
}

def MakeKernel : Pass<"kred-make-kernel", "::mlir::ModuleOp"> {
  let summary = "Turn a raised function into a kernel's source IR";
  let description = [{
    Takes a module of one function, as `convert-linalg-to-kred` leaves it. The ops around its
    `kred.reduce` ops become maps or vanish, and batch axes are left to the kernel's caller.

    Arguments and results keep their positions and the order of their elements. Their shapes become
    the batch axes, then the rows if they have any, then one axis of features. The pass fails, and
    says why, if the function has no such form.
  }];
  let dependentDialects = [
    "::kred::KredDialect", "::mlir::arith::ArithDialect", "::mlir::math::MathDialect"
  ];
}

#endif // KRED_INTEROP_RAISING_TD
