// How one kred.reduce is laid out in registers and memory on one target.

#ifndef KRED_CONVERSION_KREDTOAFFINE_TILING_H
#define KRED_CONVERSION_KREDTOAFFINE_TILING_H

#include "../Reducers/Reducer.h"
#include "ProductTiling.h"
#include "llvm/ADT/MapVector.h"

namespace kred {

struct Tiling : StageOp {
  Tiling(ReduceOp op, const Target &target, Schedule schedule, bool wideIndices);

  /// How many features' accumulators fit in registers, at `packs` for each.
  int64_t getChunk(int64_t packs) const;
  /// Each reducer's state, given the arrays of all fields. It starts at vector number `vector`.
  llvm::SmallVector<llvm::SmallVector<PackArray>>
  getStates(Emitter &emitter, mlir::ValueRange memory, const Index &vector, int64_t parts) const;
  /// Emits a remark on each matrix product.
  void explain(size_t stageNumber) const;
  /// These two are null if there is none.
  const TiledFold *findFold(mlir::Operation *inner) const;
  const FeatureSum *findFeatureSum(size_t rowReduction) const;
  bool hasExpansions() const { return llvm::any_of(folds, std::mem_fn(&TiledFold::isExpanded)); }

  const Target &target;
  llvm::SmallVector<TiledFold, 1> folds;
  llvm::SmallVector<FeatureSum, 1> featureSums;
  /// One for each reduction that keeps i.
  llvm::SmallVector<std::unique_ptr<Reducer>> reducers;
  llvm::SmallVector<Reducer::Field> fields;

  /// The operands that vary across lanes, and where each starts among the packed features.
  llvm::MapVector<mlir::Value, int64_t> packed;
  int64_t packedWidth = 0;

  /// The features of the results that keep j and are no FeatureSum.
  int64_t columnWidth;
  /// The packs that each feature of a term needs, besides its accumulators.
  int64_t temporaries;
  /// The scratch memory holds the staged values, then the reducers' slots, then the column sums
  /// twice, then what the matrix products need.
  Staging staging;
  int64_t slotCount = 0;
  /// Where the FeatureSums work, in turn.
  int64_t workingAt = 0;

private:
  void chooseFolds();
  void chooseParts(const FormulaCost &cost);
  void chooseTile();
  void layOutProducts();
};

} // namespace kred

#endif // KRED_CONVERSION_KREDTOAFFINE_TILING_H
