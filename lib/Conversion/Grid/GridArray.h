// An array on a grid, in memory. Its rows are counted in row-major order.

#ifndef KRED_CONVERSION_GRID_GRIDARRAY_H
#define KRED_CONVERSION_GRID_GRIDARRAY_H

#include "../Emit/Loops.h"

namespace kred {

/// In bytes.
constexpr int64_t kCacheLine = 64;

using Position = llvm::SmallVector<Index, 4>;

/// Consecutive points of a line: so many vectors of so many lanes.
struct Run {
  int64_t size() const { return lanes * parts; }

  int64_t lanes = 1, parts = 1;
};

/// The row that some coordinates name, or 0 where they are outside the array.
struct Place {
  Pack row, isInside;
};

struct GridArray {
  /// The coordinates, of this type, are those of the leading axes.
  Place locate(mlir::VectorType type, llvm::ArrayRef<Pack> coordinates) const;
  Index getRow(llvm::ArrayRef<Index> position) const;
  Index countRows() const;
  int64_t getElementBytes() const;
  /// In elements.
  Index getAddress(const Index &row) const;
  /// Fetches what later runs will touch. The hardware falls behind with gathers and masked loads.
  void prefetch(const Index &firstRow, Run run, bool isContiguous = true) const;
  /// One feature of consecutive rows.
  Pack load(const Index &firstRow, int64_t feature, Run run) const;
  /// All the features of consecutive rows. A run of several parts may bypass the cache, and then
  /// needs a fence before another thread reads it.
  void store(const Index &firstRow, llvm::ArrayRef<Pack> features, Run run) const;
  void storeInCache(const Index &firstRow, llvm::ArrayRef<Pack> features, Run run) const;

  Emitter *emitter;
  mlir::Value memory;
  Index base;
  Position shape;
  int64_t width;
};

/// Between an index and a pack of one `index`, for arithmetic that Index lacks.
inline Pack toPack(Emitter &emitter, const Index &index) {
  return {emitter, materialize(emitter, index)};
}
/// The pack is a scalar, or a vector of integers.
Index toIndex(const Pack &pack, int64_t lane = 0);
/// Adds to each lane its place in the run.
Pack countFrom(const Pack &start, Run run);

} // namespace kred

#endif // KRED_CONVERSION_GRID_GRIDARRAY_H
