// What both back ends do to a kernel's function: each kred.reduce becomes a stage of a plan.

#ifndef KRED_CONVERSION_STAGES_STAGES_H
#define KRED_CONVERSION_STAGES_STAGES_H

#include "kred/Dialect/Kred/IR/Kred.h"
#include "kred/Runtime/Plan.h"
#include "mlir/IR/BuiltinOps.h"

namespace kred {

inline int64_t bytesOf(mlir::Type element) { return element.getIntOrFloatBitWidth() / 8; }

/// A kred.reduce and its stage.
struct StageOp {
  StageOp(ReduceOp op, bool wideIndices);

  bool isMap() const { return ReduceOp(op).getJShape().empty(); }
  /// Whether its columns come in any order, with the caller's numbers beside them.
  bool isUnordered() const {
    return stage.helper != Pruning::Bounds && stage.rule == Pruning::Compare;
  }
  /// The elements in a row of a result that keeps i.
  int64_t getRowSize(mlir::Value result) const;

  ReduceOp op;
  mlir::Type floatType, indexType;
  /// Everything but the buffers and the functions.
  Stage stage;
  /// Those that keep i, and the others.
  llvm::SmallVector<Reduction> rowReductions, sideReductions;
  /// For a helper of pruning: which results it gives, of the last op that is none.
  llvm::ArrayRef<int64_t> gives;
};

struct GridStage;

/// Checks the module's function, and replaces it by a plan and by what `emit` makes of each op. A
/// grid goes to `emitGrid`, perhaps as several stages.
mlir::LogicalResult lowerStages(mlir::ModuleOp module,
                                llvm::function_ref<StageOp(ReduceOp, size_t number)> emit,
                                llvm::function_ref<void(GridStage &, size_t number)> emitGrid);

} // namespace kred

#endif // KRED_CONVERSION_STAGES_STAGES_H
