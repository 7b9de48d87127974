// Chooses the values of a formula that pass through scratch memory, a tile at a time.

#ifndef KRED_CONVERSION_STAGES_STAGING_H
#define KRED_CONVERSION_STAGES_STAGING_H

#include "kred/Dialect/Kred/IR/Kred.h"

namespace kred {

/// A value is staged when:
/// - it feeds a math function after a long chain of its own: short chains overlap better;
/// - several loops need it, and it costs more than a load;
/// - it comes from or goes into a loop over features;
/// - its loop would grow too large to compile quickly.
struct Staging {
  /// Which terms one loop computes.
  enum class Joining { None, SameWidth, All };

  /// What the features of a term wider than `chunk` share is kept out of the reducer's loops.
  /// Without `shortens`, neither a long chain nor a large loop is cut.
  /// The terms in `apart` have Leaves, and are computed by other means. Only the numbers that they
  /// broadcast are staged for them.
  Staging(ReduceOp op, int64_t chunk, Joining joining, bool shortens,
          llvm::ArrayRef<mlir::Value> apart = {});

  /// The values that each loop over the tile stores, in program order.
  llvm::SmallVector<llvm::SmallVector<mlir::Value>> loops;
  /// The first slot of each staged value. Dead values' slots are reused.
  llvm::DenseMap<mlir::Value, int64_t> slots;
  int64_t slotCount = 0;
};

/// The slots that a staged value takes: its features, then any that its op works in.
int64_t countSlots(mlir::Value value);

struct FormulaCost {
  explicit FormulaCost(ReduceOp op);

  /// Roughly, the instructions that a pair executes, and those that the code holds.
  int64_t executed = 1, emitted = 1;
};

} // namespace kred

#endif // KRED_CONVERSION_STAGES_STAGING_H
