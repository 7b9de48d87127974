// Arithmetic on coordinates: from floats, and across the boundary of an axis.

#ifndef KRED_CONVERSION_EMIT_COORDINATES_H
#define KRED_CONVERSION_EMIT_COORDINATES_H

#include "Loops.h"
#include "kred/Dialect/Kred/IR/Kred.h"

namespace kred {

/// kred.floor_index and kred.confine.
Pack floorIndex(const Pack &x, mlir::Type integer);
Pack confine(Boundary rule, const Pack &coordinate, const Pack &size);

/// The length after which a rule other than clamp repeats. `size` must be positive.
Pack getPeriod(Boundary rule, const Pack &size);
/// From 0 up to `period`, which must be positive. It divides only for numbers far out.
Pack floorModulo(const Pack &number, const Pack &period);

} // namespace kred

#endif // KRED_CONVERSION_EMIT_COORDINATES_H
