// Reads a row of an array for each lane.

#ifndef KRED_CONVERSION_GRID_GATHER_H
#define KRED_CONVERSION_GRID_GATHER_H

#include "Stencil.h"

namespace kred {

/// One feature, or 0 outside. With several lanes, the array must not be empty.
Pack gatherRows(const GridArray &array, const Place &place, int64_t feature);
/// The same for each tap of a stencil.
Packs gatherTaps(const TwoRuns &runs, const Stencil &stencil);

} // namespace kred

#endif // KRED_CONVERSION_GRID_GATHER_H
