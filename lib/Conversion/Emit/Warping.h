// The loop nests of kred.soft_dtw and of its gradient.

#ifndef KRED_CONVERSION_EMIT_WARPING_H
#define KRED_CONVERSION_EMIT_WARPING_H

#include "FormulaEmitter.h"

namespace kred {

inline bool isWarping(mlir::Operation *op) { return mlir::isa<SoftDtwOp, SoftDtwGradientOp>(op); }

/// The packs of memory that the op needs besides its result.
int64_t countWorkingCells(mlir::Operation *op);

/// Writes the result to the start of `memory`, and works in the rest. The operands must be in
/// memory.
void emitWarping(mlir::Operation *op, FormulaEmitter &formula, const PackArray &memory);

} // namespace kred

#endif // KRED_CONVERSION_EMIT_WARPING_H
