// An inverted scatter: the sum of the terms that go to each point of its target.

#ifndef KRED_CONVERSION_GRID_PREIMAGES_H
#define KRED_CONVERSION_GRID_PREIMAGES_H

#include "Interior.h"

namespace kred {

class Preimages {
public:
  explicit Preimages(const GridContext &context);

  /// Whether lines go to lines. If not, there is no interior to find.
  bool hasInterior() const;
  /// Whether a rule applies across lines.
  bool foldsLines() const;
  /// The part of a line of the target in which each tap has one preimage along it, and that lies in
  /// the interior of the op's own line.
  Interval findInterior() const;
  Pack isInner(const Position &line) const;
  /// For each feature.
  Packs sum(const Position &target, Run run, Zone zone) const;

private:
  /// One coordinate of a tap: `offset`, plus an index if there is a shift.
  struct Coordinate {
    bool folds() const { return shift && shift->rule; }

    std::optional<Shift> shift;
    Index offset, size;
  };
  /// A tap in one plane.
  struct Source {
    mlir::Value term;
    Position plane;
    llvm::SmallVector<Coordinate, 4> coordinates;
  };

  /// The targets onto which its rule folds nothing.
  Interval findUnfolded(const Coordinate &coordinate) const;

  using Body = llvm::function_ref<Packs(const Index &, const Packs &)>;
  /// Visits the indices whose coordinate is `target`, in an order that depends on nothing else.
  Packs forEach(const Coordinate &coordinate, const Index &target, const Packs &initial,
                Body body) const;

  const GridContext &context;
  Emitter &emitter;
  const GridStage::Output &output;
  llvm::SmallVector<Source, 0> sources;
};

} // namespace kred

#endif // KRED_CONVERSION_GRID_PREIMAGES_H
