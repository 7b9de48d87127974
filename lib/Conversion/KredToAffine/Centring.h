// Prepares the points of an expanded distance: their offsets from a centre, and those offsets'
// squared norms. Rows and columns go through the same arithmetic, so a pair gets the same bits when
// a backward pass exchanges them.

#ifndef KRED_CONVERSION_KREDTOAFFINE_CENTRING_H
#define KRED_CONVERSION_KREDTOAFFINE_CENTRING_H

#include "Tiling.h"

namespace kred {

/// Where those are kept. Each vector of packed rows has its offsets times -2, its norms, and a copy
/// of the centre and of the weights' roots. A tile of columns is centred into the scratch memory.
struct CentredLayout {
  CentredLayout(const TiledFold &fold, const Stage &stage);

  /// The vectors that the features fill.
  int64_t vectors;
  /// Among the packed features.
  int64_t rowOffsets, rowNorms, favourite, centre, scales, packedEnd;
  /// In the scratch memory.
  int64_t columnOffsets, columnNorms, greatestNorm, normsTimesZero, scratchEnd;
};

/// A norm is NaN if it is so large or so small that the expansion could overflow or underflow.
class Centring {
public:
  Centring(Emitter &emitter, const Tiling &tiling, const TiledFold &fold, mlir::ValueRange inputs,
           mlir::Value packed);

  /// Comes after the rows themselves are packed. `numbers` are those of `pack`.
  void packRows(llvm::ArrayRef<Index> numbers) const;
  void centreColumns(const Index &first, const Index &count, mlir::Value scratch) const;

private:
  using Storer = llvm::function_ref<void(const Index &feature, const Pack &)>;

  Pack loadVector(mlir::Value memory, const Index &at) const;
  Pack loadPoint(mlir::Value slice, const Index &point, const Index &feature) const;
  Pack computeScale(const Index &feature) const;
  void chooseCentre(const Index &rows, const Index &columns) const;
  /// Gives the offsets to `store`, and returns the norm.
  Pack centre(mlir::Value slice, const Index &point, Storer store) const;

  Emitter &emitter;
  const Tiling &tiling;
  const TiledFold &fold;
  CentredLayout layout;
  mlir::ValueRange inputs;
  mlir::Value packed;
  int64_t lanes;
  Pack zero;
};

} // namespace kred

#endif // KRED_CONVERSION_KREDTOAFFINE_CENTRING_H
