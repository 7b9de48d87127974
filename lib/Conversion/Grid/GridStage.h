// The stages of a kred.reduce that is a grid.

#ifndef KRED_CONVERSION_GRID_GRIDSTAGE_H
#define KRED_CONVERSION_GRID_GRIDSTAGE_H

#include "Variations.h"
#include "kred/Runtime/Plan.h"

namespace kred {

/// One stage sweeps the op's own grid, for its maps and scatters. But a scatter whose coordinates
/// are shifts of the indices is *inverted*: a stage of its own sweeps the target, and gathers.
struct GridStage {
  /// A term, and for a scatter the place that it goes to.
  struct Tap {
    mlir::Value term, coordinates;
  };
  struct Output {
    mlir::Value result;
    /// Null for a map.
    mlir::BlockArgument like;
    llvm::SmallVector<Tap, 1> taps;
  };

  /// Scatters that a later op only adds up become one output, and that op is `absorbed`.
  static llvm::SmallVector<GridStage, 1> split(ReduceOp op,
                                               llvm::DenseSet<mlir::Operation *> &absorbed);

  bool scatters(const Output &output) const { return output.like && !stage.isInverted; }
  /// The axes of an operand, without its batch and its width.
  llvm::ArrayRef<int64_t> getShape(mlir::BlockArgument argument) const;

  ReduceOp op;
  mlir::Type floatType;
  std::shared_ptr<const Variations> variations;
  /// Those that scatter come last.
  llvm::SmallVector<Output, 1> outputs;
  /// Everything but the buffers. A back end adds its lanes.
  Stage stage;
};

} // namespace kred

#endif // KRED_CONVERSION_GRID_GRIDSTAGE_H
