// What the compiler adds to a kernel so that the runtime can skip pairs.

#ifndef KRED_DIALECT_KRED_TRANSFORMS_PRUNING_H
#define KRED_DIALECT_KRED_TRANSFORMS_PRUNING_H

#include "kred/Dialect/Kred/IR/Kred.h"
#include "kred/Runtime/Plan.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace kred {

/// On a kernel's function: the share of each row's sum of magnitudes that may be skipped.
constexpr llvm::StringLiteral kToleranceAttr = "kred.tolerance";

/// Whether some of the op's pairs might not matter, and its points can be ordered in space.
bool mayPrune(ReduceOp op);

/// Puts the helpers of each op that may be pruned after it. Nothing reads their results.
void addPruningHelpers(mlir::func::FuncOp function, bool forGpu);
/// Copies into a stage what a helper's attributes say. For a sweep, it returns the positions of the
/// results that it gives, among those of the op that it helps.
llvm::ArrayRef<int64_t> describeHelper(ReduceOp op, Stage &stage);

} // namespace kred

#endif // KRED_DIALECT_KRED_TRANSFORMS_PRUNING_H
