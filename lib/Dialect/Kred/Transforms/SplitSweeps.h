// Shares the reducers of one kred.reduce between two.

#ifndef KRED_DIALECT_KRED_TRANSFORMS_SPLITSWEEPS_H
#define KRED_DIALECT_KRED_TRANSFORMS_SPLITSWEEPS_H

#include "kred/Dialect/Kred/IR/Kred.h"

namespace kred {

/// Gives the reducers that `leaves` picks a copy of the op, unless it picks all or none. The
/// formulas may keep dead ops.
void splitSweep(ReduceOp op, llvm::function_ref<bool(ReducerAttr)> leaves);

} // namespace kred

#endif // KRED_DIALECT_KRED_TRANSFORMS_SPLITSWEEPS_H
