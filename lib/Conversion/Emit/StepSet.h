// A set of a tile's steps is the bits of one integer. Adding to it takes no branch, and no store
// whose address later loads would have to wait for.

#ifndef KRED_CONVERSION_EMIT_STEPSET_H
#define KRED_CONVERSION_EMIT_STEPSET_H

#include "Loops.h"

namespace kred {

constexpr int64_t kStepsInSet = 64;

Pack noSteps(Emitter &emitter);
/// Adds the step if the mask is set in any lane.
Pack addStepIfAny(const Pack &steps, const Index &step, const Pack &mask);
Index countSteps(const Pack &steps);
/// Removes the lowest step from a set that is not empty.
Index takeStep(Pack &steps);
/// Calls `body` with each step, in rising order.
Packs forEachIn(const Pack &steps, Packs initial,
                llvm::function_ref<Packs(const Index &, const Packs &)> body);

} // namespace kred

#endif // KRED_CONVERSION_EMIT_STEPSET_H
