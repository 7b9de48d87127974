// Adds the terms of a grid's scatter to a task's totals, on a CPU.

#ifndef KRED_CONVERSION_KREDTOAFFINE_GRIDSCATTER_H
#define KRED_CONVERSION_KREDTOAFFINE_GRIDSCATTER_H

#include "../Grid/GridBody.h"

namespace kred {

/// A total is a double, or in f64 two of them. With several lanes, there must be a row.
void scatterToTotals(Points &points, const GridArray &totals,
                     llvm::ArrayRef<GridBody::Scattered> taps, Run run);

} // namespace kred

#endif // KRED_CONVERSION_KREDTOAFFINE_GRIDSCATTER_H
