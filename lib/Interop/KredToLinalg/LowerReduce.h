// One kred.reduce as upstream ops.

#ifndef KRED_INTEROP_KREDTOLINALG_LOWERREDUCE_H
#define KRED_INTEROP_KREDTOLINALG_LOWERREDUCE_H

#include "kred/Dialect/Kred/IR/Kred.h"

namespace kred::tolinalg {

/// Inserts the ops before `op`, and returns the values that replace its results. On failure it
/// reports why, and has changed nothing.
///
/// Bufferization relies on this: the ops write only to tensors that they make, never read a tensor
/// after updating it, and give results that share no memory. So all may bufferize in place.
mlir::FailureOr<llvm::SmallVector<mlir::Value>> lowerReduce(ReduceOp op);

} // namespace kred::tolinalg

#endif // KRED_INTEROP_KREDTOLINALG_LOWERREDUCE_H
