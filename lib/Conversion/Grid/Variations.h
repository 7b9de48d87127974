// How the values of a formula vary over its grid.

#ifndef KRED_CONVERSION_GRID_VARIATIONS_H
#define KRED_CONVERSION_GRID_VARIATIONS_H

#include "kred/Dialect/Kred/IR/Kred.h"

namespace kred {

/// Lanes of 32 bits serve only while every axis is shorter than this.
constexpr int64_t kMostNarrowLength = int64_t{1} << 27;

/// One feature of a value.
struct Feature {
  /// The same feature where it is computed: before any extract, concat or broadcast.
  Feature trace() const;

  mlir::Value value;
  int64_t position = 0;
};

/// The leading static axes of a shape that are unrolled. The last axis never is.
size_t countPlaneAxes(llvm::ArrayRef<int64_t> shape);

struct Variation {
  bool isAlong(size_t axis) const { return (axes >> axis & 1) != 0; }

  /// A bit for each axis that it may vary along, other than those of the planes.
  uint32_t axes = 0;
  /// If not negative, it is the index of this axis plus something that does not vary.
  int shiftOf = -1;
  /// The greatest magnitude of an integer, while the axes are under kMostNarrowLength.
  double bound = std::numeric_limits<double>::infinity();
};

/// A coordinate that is an index plus an offset, perhaps under a boundary rule.
struct Shift {
  size_t axis;
  Feature unconfined;
  std::optional<Boundary> rule;
  /// The size that the rule is for.
  Feature size;
};

class Variations {
public:
  explicit Variations(ReduceOp op);

  Variation get(Feature feature) const;
  std::optional<Shift> matchShift(Feature coordinate) const;
  /// The last coordinate, if the points of a line meet consecutive rows.
  std::optional<Shift> matchContiguous(mlir::Value coordinates) const;
  /// Whether the integers that vary along a line all fit in 32 bits.
  bool areNarrow() const { return narrow; }

  size_t planeAxes, lastAxis;

private:
  Variation infer(Feature feature) const;

  ReduceOp op;
  llvm::DenseMap<std::pair<mlir::Value, int64_t>, Variation> known;
  bool narrow = true;
};

} // namespace kred

#endif // KRED_CONVERSION_GRID_VARIATIONS_H
