// Interval arithmetic on a formula.

#ifndef KRED_DIALECT_KRED_TRANSFORMS_PRUNING_INTERVALS_H
#define KRED_DIALECT_KRED_TRANSFORMS_PRUNING_INTERVALS_H

#include "kred/Dialect/Kred/Transforms/Expr.h"

namespace kred {

/// It holds whatever a kernel would compute, in any precision and with any fusing of products.
/// Both ends are NaN if the value may be NaN, or if nothing is known of it. For a mask, `low` is
/// set where it must hold and `high` where it may.
struct Interval {
  /// The greatest magnitude.
  Expr getSize() const;

  Expr low, high;
};

/// Appends to a formula the intervals of an op's terms, given those of its operands.
llvm::SmallVector<Interval> boundTerms(ReduceOp op, llvm::ArrayRef<Interval> operands);

} // namespace kred

#endif // KRED_DIALECT_KRED_TRANSFORMS_PRUNING_INTERVALS_H
