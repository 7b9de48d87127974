// Evaluates a grid's formula at a run of points.

#ifndef KRED_CONVERSION_GRID_POINTS_H
#define KRED_CONVERSION_GRID_POINTS_H

#include "../Emit/FormulaEmitter.h"
#include "Gather.h"
#include "GridStage.h"

namespace kred {

/// What the code of a stage works on.
struct GridContext {
  /// Gives each input its shape. `takeLength` gives the next of the stage's lengths.
  void readShapes(llvm::function_ref<Index()> takeLength);
  const GridArray &getInput(mlir::Value argument) const {
    return inputs[llvm::cast<mlir::BlockArgument>(argument).getArgNumber()];
  }
  /// The first point of each plane.
  llvm::SmallVector<Position, 0> getPlanes() const;

  Emitter &emitter;
  const GridStage &grid;
  llvm::SmallVector<GridArray, 0> inputs;
  /// The lengths of the op's own axes.
  Position space;
};

/// Where a run lies. In an *inner* line of an inverted scatter, each shift across lines has exactly
/// one preimage.
struct Zone {
  bool isInterior = false, isInner = false;
};

/// In the *interior* of a line, no shift along it leaves its array, so such a gather is a plain
/// load. Elsewhere the run is one point.
class Points {
public:
  Points(const GridContext &context, Position first, Run run = {}, bool isInterior = false);
  Points(const Points &) = delete;
  Points &operator=(const Points &) = delete;

  Pack get(Feature feature) {
    return (isInterior ? all : one).get(feature.value, feature.position);
  }
  /// An integer at the first point.
  Index getIndex(Feature feature) { return toIndex(one.get(feature.value, feature.position)); }
  /// The pack has one lane if the coordinates do not vary along the line.
  Place locate(const GridArray &array, mlir::Value coordinates);
  TwoRuns findRuns(const GridArray &array, const Stencil &stencil);
  /// Whether the plane alone makes the feature 0.
  bool isZero(Feature feature);

private:
  /// These give the loaders and the indexers of the two emitters.
  struct Callbacks {
    Pack operator()(mlir::Value value, const Index &feature) const;
    Pack operator()(FormulaEmitter &, mlir::Operation *op, const Index &feature) const;

    Points &points;
    bool isForAll;
  };

  Pack load(Feature feature, bool isForAll);
  Pack gather(GatherOp op, int64_t feature, bool isForAll);
  /// Reads the other gathers of its stencil too.
  Pack gatherWithNeighbours(GatherOp op);
  Place locate(const GridArray &array, mlir::Value coordinates, int64_t axes, bool isForAll);
  /// Null unless it follows from the plane.
  mlir::TypedAttr fold(Feature feature);
  Pack spread(const Pack &single) const;
  mlir::VectorType getType(mlir::Type element, bool isForAll) const;

  const GridContext &context;
  Emitter &emitter;
  const Variations &variations;
  Position first;
  Run run;
  bool isInterior;
  mlir::Type laneInteger;
  Callbacks forOne{*this, false}, forAll{*this, true};
  /// For the first point, and for the run.
  FormulaEmitter one, all;
  llvm::DenseMap<std::pair<mlir::Value, int64_t>, mlir::TypedAttr> folded;
  llvm::DenseSet<mlir::Value> prefetched;
  llvm::DenseMap<mlir::Value, Pack> neighbours;
};

} // namespace kred

#endif // KRED_CONVERSION_GRID_POINTS_H
