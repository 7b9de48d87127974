// The loops of a FeatureSum.

#ifndef KRED_CONVERSION_KREDTOAFFINE_FEATURESUMS_H
#define KRED_CONVERSION_KREDTOAFFINE_FEATURESUMS_H

#include "SweepTile.h"

#include <numeric>

namespace kred {

/// A group's share of the sums gathers in the scratch memory, one chunk of features at a time, and
/// then joins the tile's totals and the rows' state. That state is laid out by chunk, then by row.
class FeatureSums {
public:
  /// The floats of scratch memory that a sum keeps for a whole tile, and those that it works in.
  static int64_t countTileFloats(const FeatureSum &sum, const Stage &stage);
  static int64_t countWorkingFloats(const FeatureSum &sum, const Stage &stage);
  /// Writes the results of `rows` rows from the state of one vector.
  static void finishRows(Emitter &emitter, const FeatureSum &sum, int64_t lanes,
                         const PackArray &state, mlir::Value output, const Index &firstRow,
                         const Range &rows);

  FeatureSums(Emitter &emitter, const Tiling &tiling, const SweepArguments &arguments,
              const FeatureSum &sum);

  // As those of TwoSidedSums.
  void start(const Index &firstStep) const;
  void add(SweepTile &tile) const;
  void flush(const Index &firstStep) const;

private:
  /// Of one group and one chunk.
  struct Block {
    SweepTile &tile;
    Index chunk, firstRow, rows;
    llvm::SmallVector<Index> features;
  };

  PackArray getVectors(int64_t at) const;
  /// A copy of one of `columnSlices`, whose own strides would collide in the cache.
  PackArray getColumns(int64_t slice, const Index &chunk) const;
  PackArray getRowState(const Block &block, const Index &row) const;
  /// Of `columnSums`, and of `rowSums`, which follow them.
  int64_t countWorkingVectors() const {
    return (stage.tile + (sum.row ? stage.groupLanes() : 0)) * sum.vectors;
  }
  int64_t countChains() const { return std::gcd<int64_t>(countWorkingVectors(), 4); }
  Pack loadFeatures(mlir::Value slice, const Index &point, const Index &feature) const;
  Pack loadNumber(const Block &block, mlir::Value number, const Index &step,
                  const Index &row) const;
  void prefetchAtOnce(const Block &block, const Index &first) const;
  void prefetch(const Block &block, const Index &first, const Index &step) const;
  void sweep(const Block &block, bool skipsGuards) const;
  void sweepRows(const Block &block, const Index &first, int64_t count, bool skipsGuards) const;
  mlir::Value hasNan() const;

  Emitter &emitter;
  const Tiling &tiling;
  const Stage &stage;
  const SweepArguments &arguments;
  const FeatureSum &sum;
  llvm::SmallVector<mlir::Value> columnSlices;
  /// Each by step or by row, then by vector.
  PackArray totals, columnSums, rowSums;
};

} // namespace kred

#endif // KRED_CONVERSION_KREDTOAFFINE_FEATURESUMS_H
