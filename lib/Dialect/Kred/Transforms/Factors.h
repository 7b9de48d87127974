// The factors of a product of feature vectors.

#ifndef KRED_DIALECT_KRED_TRANSFORMS_FACTORS_H
#define KRED_DIALECT_KRED_TRANSFORMS_FACTORS_H

#include "kred/Dialect/Kred/IR/Kred.h"

namespace kred {

struct Factors {
  /// How far below a value it looks.
  static constexpr int kDeepest = 6;

  void add(mlir::Value value, int depth = 0) {
    mlir::Operation *op = value.getDefiningOp();
    if (matchSplat(value) || llvm::isa_and_nonnull<BroadcastOp>(op)) {
      numbers.push_back(value);
    } else if (depth < kDeepest &&
               llvm::isa_and_nonnull<mlir::arith::MulFOp, mlir::arith::NegFOp>(op)) {
      isNegated ^= llvm::isa<mlir::arith::NegFOp>(op);
      for (mlir::Value operand : op->getOperands())
        add(operand, depth + 1);
    } else {
      vectors.push_back(value);
    }
  }

  /// Those that are the same for all features, and the others.
  llvm::SmallVector<mlir::Value> numbers, vectors;
  bool isNegated = false;
};

} // namespace kred

#endif // KRED_DIALECT_KRED_TRANSFORMS_FACTORS_H
