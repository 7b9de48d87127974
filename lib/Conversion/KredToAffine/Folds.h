// The loops of a TiledFold: sums over features, for a tile of pairs in registers.

#ifndef KRED_CONVERSION_KREDTOAFFINE_FOLDS_H
#define KRED_CONVERSION_KREDTOAFFINE_FOLDS_H

#include "SweepTile.h"

namespace kred {

/// One vector of pairs.
struct PairVector {
  Index step, part;
};

/// How to compute one sum over features.
struct FoldRecipe {
  int64_t block;
  /// Adds a feature's share to a total.
  llvm::function_ref<Pack(const PairVector &, const Index &feature, const Pack &total)> add;
  /// What a sum starts from, in place of 0.
  llvm::function_ref<Pack(const PairVector &)> seed = nullptr;
};

/// Stages the sums of the whole tile.
void emitFold(SweepTile &tile, const TiledFold &fold, const FoldRecipe &recipe);
/// The same, by the formula.
void emitDirectFold(SweepTile &tile, const TiledFold &fold);
/// By the formula, for columns of the lanes' own. `columns` holds the one j operand.
Pack computeFold(SweepTile &tile, const TiledFold &fold, const PackArray &columns);
/// Computes by the formula the vectors that `isWanted` picks, and gives each to `take`.
void redoFold(SweepTile &tile, const TiledFold &fold,
              llvm::function_ref<Pack(const Index &step)> isWanted,
              llvm::function_ref<void(const PairVector &, const Pack &)> take);

} // namespace kred

#endif // KRED_CONVERSION_KREDTOAFFINE_FOLDS_H
