// A tile of squared distances, from the centred points' norms and dot products.

#ifndef KRED_CONVERSION_KREDTOAFFINE_EXPANSION_H
#define KRED_CONVERSION_KREDTOAFFINE_EXPANSION_H

#include "SweepTile.h"

namespace kred {

/// Stages the distances. If they are to be screened, it stages lower bounds.
void emitExpansion(SweepTile &tile, const TiledFold &fold);

/// How far above its lower bound a distance of this tile may lie.
Pack getSlack(SweepTile &tile, const TiledFold &fold);

/// Comes after all staging. Computes directly the distances whose terms could change the state of
/// the op's one reducer. The others keep their bounds, and lose with those as well.
void screenExpansion(SweepTile &tile, const TiledFold &fold);

} // namespace kred

#endif // KRED_CONVERSION_KREDTOAFFINE_EXPANSION_H
