// The part of each line of a grid that needs no boundary test along it.

#ifndef KRED_CONVERSION_GRID_INTERIOR_H
#define KRED_CONVERSION_GRID_INTERIOR_H

#include "Points.h"

namespace kred {

/// Of indices. It is empty if the end is not past the beginning.
struct Interval {
  Interval(Emitter &emitter, const Index &length)
      : begin(toPack(emitter, 0)), end(toPack(emitter, length)) {}

  void narrow(const Pack &from, const Pack &to) {
    begin = greater(begin, from);
    end = lesser(end, to);
  }
  Pack contains(const Pack &at) const { return (at >= begin) & (at < end); }

  Pack begin, end;
};

/// An offset so large that it leaves every array, but safe to add to.
Pack limitOffset(const Pack &offset);

/// It is the same for all lines. It is empty if an array is, or is too large for the lanes.
Interval findInterior(const GridContext &context);

} // namespace kred

#endif // KRED_CONVERSION_GRID_INTERIOR_H
