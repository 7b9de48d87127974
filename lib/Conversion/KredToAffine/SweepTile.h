// The loops over the steps of one tile, for one group of state.

#ifndef KRED_CONVERSION_KREDTOAFFINE_SWEEPTILE_H
#define KRED_CONVERSION_KREDTOAFFINE_SWEEPTILE_H

#include "../Stages/FormulaTile.h"
#include "Tiling.h"

namespace kred {

/// The arguments of `sweep`, by name.
struct SweepArguments {
  SweepArguments(const Tiling &tiling, mlir::ValueRange buffers, llvm::ArrayRef<Index> numbers,
                 bool isMasked);

  /// Fetches `count` features of a point into the L2 cache. The point may lie past the end.
  void prefetch(Emitter &emitter, mlir::Value slice, const Index &point, const Index &feature,
                int64_t count) const;

  mlir::ValueRange inputs;
  mlir::Value packed, scratch;
  mlir::ValueRange fields, sideOutputs;
  /// Null but in `masked_sweep`.
  mlir::Value masks;
  /// Null unless the columns are unordered.
  mlir::Value order;
  Index firstRow, groups, firstColumn, steps, rows;
  llvm::ArrayRef<Index> inputRows;
};

/// Both schedules are the same but for which side is packed into lanes and which is broadcast.
class SweepTile final : public FormulaTile {
public:
  SweepTile(Emitter &emitter, const Tiling &tiling, const SweepArguments &arguments, Index group,
            Index firstStep);

  llvm::SmallVector<llvm::SmallVector<PackArray>> getStates() const;
  /// 0, 1, 2... across the lanes and the parts.
  Pack countLanes(mlir::VectorType type, size_t parts) const;

  PackArray getScratch(int64_t slot) override;
  Pack getColumns(const Pack &numbers, const Index &firstPart) override;
  bool isUnordered() const override { return tiling.isUnordered(); }
  Pack getUnorderedColumn(const Index &step, mlir::VectorType type) override;

  PackArray stagedFeatures(mlir::Value value, const Index &step) const override;
  Pack loadElement(mlir::BlockArgument argument, const Index &at) override;
  Index getColumn(const Index &step) const override {
    return arguments.firstColumn + firstStep + step;
  }

  // For the matrix products, which have rows in the lanes.
  Emitter &getEmitter() const { return emitter; }
  Index countSteps() const { return minimum(emitter, stage.tile, arguments.steps - firstStep); }
  /// The packed features of the group.
  PackArray getPacked() const { return getPacked(group); }
  /// One float of the scratch memory, in every lane.
  Pack broadcastScratch(const Index &at) const;
  /// FormulaEmitter::addShare, for one part. With `columns`, the j operand comes from there.
  Pack addShare(mlir::Operation *fold, const Index &step, const Index &part, const Index &feature,
                const Pack &total, const PackArray *columns = nullptr);
  /// What a reducer would get of a term of width 1, if `value` were `pack`.
  Pack computeTerm(mlir::Value term, const Index &step, mlir::Value value, const Pack &pack);

  const Tiling &tiling;
  const SweepArguments &arguments;
  const Index group, firstStep;
  /// In a masked sweep, what the current reducer gets for a pair that does not count.
  double neutral = 0;

private:
  void emitStaged(llvm::ArrayRef<mlir::Value> values) override;
  Pack filter(const Pack &term, const Index &step) override;
  Packs emitSteps(const Packs &initial, StepBody body) override;
  int64_t getChunk(int64_t packs) const override { return tiling.getChunk(packs); }
  Index countRows(mlir::BlockArgument argument) const override {
    return arguments.inputRows[argument.getArgNumber()];
  }
  Index getRow() const override { return arguments.firstRow + group; }

  /// Emits what `compute` asks of the formula, in a loop of the caller's.
  Pack evaluate(const Index &step, llvm::function_ref<Pack(FormulaEmitter &)> compute,
                const PackArray *columns = nullptr);
  PackArray getPacked(const Index &number) const;
  void prefetchNextBlock(const Index &step);
  /// The scratch memory, from pack number `at` on.
  PackArray scratch(const Index &at) const;
  Pack load(mlir::BlockArgument argument, const Index &feature, const Index &step,
            mlir::Operation *loop);
  Pack loadOperand(mlir::BlockArgument argument, const Index &feature, const Index &step);

  const Stage &stage;
  bool rowsInLanes;
  /// While it is set, packs have just this part.
  std::optional<Index> onlyPart;
  bool prefetched = false;
  /// The features loaded before the current loop over steps.
  llvm::DenseMap<std::pair<mlir::Value, int64_t>, Pack> hoisted;
};

} // namespace kred

#endif // KRED_CONVERSION_KREDTOAFFINE_SWEEPTILE_H
