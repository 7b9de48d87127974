// What a stage of a grid does at a run of points, on any target.

#ifndef KRED_CONVERSION_GRID_GRIDBODY_H
#define KRED_CONVERSION_GRID_GRIDBODY_H

#include "Preimages.h"

namespace kred {

class GridBody {
public:
  /// The features of one tap, and where they go. `place` has one lane if all go to the same row.
  struct Scattered {
    mlir::Value coordinates;
    Place place;
    Packs features;
  };
  using Scatterer =
      llvm::function_ref<void(Points &, const GridArray &target, llvm::ArrayRef<Scattered>)>;

  /// `arrays` are those of the stage's outputs, and need no shape.
  GridBody(const GridContext &context, llvm::ArrayRef<GridArray> arrays, Scatterer scatter);

  /// The axes that the stage sweeps: those of one plane.
  llvm::ArrayRef<Index> getShape() const;
  /// The position of a line, and 0 along it.
  Position findLine(Index line) const;
  bool hasInterior() const { return !preimages || preimages->hasInterior(); }
  bool foldsLines() const { return preimages && preimages->foldsLines(); }
  Interval findInterior() const;
  /// The address, in elements, of a point's first result. Null if it scatters.
  std::optional<Index> findAddress(const Position &position) const;
  Pack isInner(const Position &line) const;
  void emit(const Position &first, Run run, Zone zone) const;

private:
  const GridContext &context;
  llvm::SmallVector<GridArray, 0> outputs;
  Scatterer scatter;
  std::optional<Preimages> preimages;
};

} // namespace kred

#endif // KRED_CONVERSION_GRID_GRIDBODY_H
