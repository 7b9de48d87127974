// Moves wide points from features in the lanes to points in the lanes.

#ifndef KRED_CONVERSION_EMIT_TRANSPOSITION_H
#define KRED_CONVERSION_EMIT_TRANSPOSITION_H

#include "Loops.h"

namespace kred {

/// Where vector number `vector` starts, among features in the lanes. A vector that would pass the
/// end moves back and repeats some features, so none needs a mask.
Index getFirstFeature(Emitter &emitter, const Index &vector, int64_t width, int64_t lanes);

/// `points` gives the start in `memory` of each lane's point. The width is at least their number.
void transposePoints(Emitter &emitter, mlir::Value memory, llvm::ArrayRef<Index> points,
                     int64_t width, const PackArray &features);

} // namespace kred

#endif // KRED_CONVERSION_EMIT_TRANSPOSITION_H
