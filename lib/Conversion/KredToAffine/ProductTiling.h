// Which parts of a kred.reduce run as matrix products on a CPU, and in what shape.

#ifndef KRED_CONVERSION_KREDTOAFFINE_PRODUCTTILING_H
#define KRED_CONVERSION_KREDTOAFFINE_PRODUCTTILING_H

#include "../Emit/Transposition.h"
#include "../Stages/Stages.h"
#include "../Stages/Staging.h"
#include "kred/Dialect/Kred/Analysis/Products.h"

namespace kred {

/// A wide sum over features, for several steps at once. Each feature that is loaded then serves
/// several pairs.
struct TiledFold {
  /// None if the op is no such sum, or its terms take too many registers.
  static std::optional<TiledFold> choose(mlir::Operation *op);

  bool isExpanded() const { return expansion != Expansion::None; }
  /// The steps that share the registers.
  int64_t countSteps(const Target &target, int64_t parts) const;

  mlir::Operation *op;
  int64_t width;
  Leaves leaves;
  Expansion expansion = Expansion::None;
  Distance distance = {};
  /// It is screened, and the op is a plain search for the nearest column. See Favourites.
  bool hasFavourites = false;
  /// If it is expanded: where its own packed features and its own scratch memory start.
  int64_t packedAt = 0, scratchAt = 0;
};

/// The features of a fold are summed in blocks, which bounds the error and keeps a block of packed
/// rows in the L1 cache. The size depends on the formula alone, so a pair gets the same bits in
/// every sweep. Terms that are all positive take shorter blocks.
int64_t chooseFeatureBlock(int64_t width, bool isShort);

/// A wide sum over the rows, with features in the lanes. A sum over the columns joins it if the two
/// share their differences.
struct FeatureSum {
  static llvm::SmallVector<FeatureSum, 1> choose(const StageOp &op, const Target &target);

  int64_t getPaddedWidth(int64_t lanes) const { return chunks * vectors * lanes; }
  llvm::SmallVector<mlir::Value> getTerms() const;

  /// Positions among the reductions that keep j and those that keep i. The second may be absent.
  size_t side;
  std::optional<size_t> row;
  mlir::Value columnTerm, rowTerm;
  int64_t width;
  Leaves leaves;
  /// The features come in `chunks` of so many `vectors`, and `rows` share the registers.
  int64_t chunks = 1, vectors = 1, rows = 1;
  /// In the scratch memory.
  int64_t totalsAt = 0;
};

} // namespace kred

#endif // KRED_CONVERSION_KREDTOAFFINE_PRODUCTTILING_H
