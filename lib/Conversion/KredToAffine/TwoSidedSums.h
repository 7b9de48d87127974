// Sums over j and sums over i from one sweep, as a backward pass needs.

#ifndef KRED_CONVERSION_KREDTOAFFINE_TWOSIDEDSUMS_H
#define KRED_CONVERSION_KREDTOAFFINE_TWOSIDEDSUMS_H

#include "FeatureSums.h"

namespace kred {

/// Rows are in the lanes. A tile's column sums stay as vectors in the scratch memory while all the
/// groups of rows go by, and only then are their lanes added up. Wide sums go to FeatureSums.
class TwoSidedSums {
public:
  TwoSidedSums(Emitter &emitter, const Tiling &tiling, const SweepArguments &arguments);

  /// Before the first group of a tile.
  void start(const Index &firstStep) const;
  /// Adds one group's terms, to both sides.
  void add(SweepTile &tile) const;
  /// After the last group of a tile.
  void flush(const Index &firstStep) const;

private:
  struct ColumnSum {
    mlir::Value term;
    /// By feature, then by step.
    PackArray vectors;
    mlir::Value output;
  };

  void addJointly(SweepTile &tile, int64_t width, const Index &diversion) const;
  void addValidLanes(SweepTile &tile, const Index &validRows) const;

  Emitter &emitter;
  const Tiling &tiling;
  const Stage &stage;
  const SweepArguments &arguments;
  PackArray vectors;
  llvm::SmallVector<ColumnSum> columnSums;
  llvm::SmallVector<FeatureSums, 0> featureSums;
};

} // namespace kred

#endif // KRED_CONVERSION_KREDTOAFFINE_TWOSIDEDSUMS_H
