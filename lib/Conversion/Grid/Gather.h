// Reads a row of an array for each lane.

#ifndef KRED_CONVERSION_GRID_GATHER_H
#define KRED_CONVERSION_GRID_GATHER_H

#include "GridArray.h"

namespace kred {

/// The row that some coordinates name, or 0 where they are outside the array.
struct Place {
  Pack row, isInside;
};

/// One feature, or 0 outside. With several lanes, the array must not be empty.
Pack gatherRows(const GridArray &array, const Place &place, int64_t feature);

} // namespace kred

#endif // KRED_CONVERSION_GRID_GATHER_H
