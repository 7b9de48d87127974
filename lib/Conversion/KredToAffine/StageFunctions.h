// The functions of a stage. Stage, in Plan.h, gives their arguments.

#ifndef KRED_CONVERSION_KREDTOAFFINE_STAGEFUNCTIONS_H
#define KRED_CONVERSION_KREDTOAFFINE_STAGEFUNCTIONS_H

#include "Tiling.h"

namespace kred {

/// Appends them to the builder's block, leaving out those that would do nothing.
void emitStageFunctions(mlir::OpBuilder &builder, Tiling &tiling, size_t stage);

/// The body of a sweep.
void emitSweep(Emitter &emitter, const Tiling &tiling, mlir::ValueRange buffers,
               llvm::ArrayRef<Index> numbers, bool isMasked);

} // namespace kred

#endif // KRED_CONVERSION_KREDTOAFFINE_STAGEFUNCTIONS_H
