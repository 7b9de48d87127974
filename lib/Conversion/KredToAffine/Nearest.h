// The nearest column of each row, by a screened distance.

#ifndef KRED_CONVERSION_KREDTOAFFINE_NEAREST_H
#define KRED_CONVERSION_KREDTOAFFINE_NEAREST_H

#include "SweepTile.h"

namespace kred {

/// Most tiles can be settled by their bounds alone. Each row keeps a favourite column, unchecked,
/// which a tile either cannot reach or clearly beats. Only the last favourite of a sweep is
/// computed directly. A tile with a close call goes to the reducer as usual.
class Favourites {
public:
  /// `tile` stands for its group.
  Favourites(SweepTile &tile, const TiledFold &fold);

  /// Before the first tile of a sweep.
  void clear() const;
  /// Comes after the staging. Gives an i1: whether the reducer must see this tile.
  mlir::Value update() const;
  /// After the last tile. Hands the favourites to the reducer.
  void settle() const;

private:
  SweepTile &tile;
  const TiledFold &fold;
  PackArray record;
};

} // namespace kred

#endif // KRED_CONVERSION_KREDTOAFFINE_NEAREST_H
