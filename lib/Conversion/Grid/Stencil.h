// Taps that move together, as the four of a bilinear sample do, and so can share one test.

#ifndef KRED_CONVERSION_GRID_STENCIL_H
#define KRED_CONVERSION_GRID_STENCIL_H

#include "GridArray.h"
#include "Variations.h"

namespace kred {

/// Taps whose coordinates differ by small constants.
struct Stencil {
  using Offsets = llvm::SmallVector<int64_t, 3>;
  struct Tap {
    /// Its place among the coordinates that were grouped.
    size_t number;
    /// From the corner, so none is negative.
    Offsets offsets;
  };

  static llvm::SmallVector<Stencil, 0> group(llvm::ArrayRef<mlir::Value> coordinates);

  /// The corner is `bases` plus `corner`.
  llvm::SmallVector<Feature, 3> bases;
  Offsets corner;
  /// The greatest offset along each axis.
  Offsets extent;
  llvm::SmallVector<Tap, 0> taps;
};

/// Where a map moves its points little, a vector of them lands on consecutive rows but for an
/// occasional step. So the runs through the first lane and through the last usually hold them all.
struct TwoRuns {
  /// `bases` are the stencil's, in one vector each.
  TwoRuns(const GridArray &array, const Stencil &stencil, llvm::ArrayRef<Pack> bases);

  /// Whether a run of this array is worth the test.
  static bool suit(const GridArray &array, Run run);
  /// From the corner's row to a tap's.
  Index getStep(llvm::ArrayRef<int64_t> offsets) const;
  /// For where the runs do not hold. Called there, it costs the usual path nothing.
  Place locate(const Stencil::Tap &tap) const;

  const GridArray &array;
  /// The coordinates of the stencil's corner.
  Packs corner;
  /// Whether every lane is on a run, and all the taps of both runs are inside the array. An i1.
  Pack hold;
  /// The corner's row at the first lane of each run.
  std::array<Index, 2> starts;
  Pack isOnFirst;
};

} // namespace kred

#endif // KRED_CONVERSION_GRID_STENCIL_H
