// Runs a stage by way of its helpers, which skip the pairs that cannot matter.

#ifndef KRED_RUNTIME_PRUNING_PRUNING_H
#define KRED_RUNTIME_PRUNING_PRUNING_H

#include "../Slice.h"
#include "../Worker.h"

namespace kred {

bool isLargeEnoughToPrune(int64_t rows, int64_t columns);

/// Whether the call should compile the helpers and make an estimate.
Status choosePruning(const Invocation &call, bool onGpu, bool &prunes);

/// Leaves `isDone` clear if the stage has no helpers, or if a sample shows that pruning would not
/// pay.
Status runPruned(const Plan &plan, const BoundStage &bound, const Buffers &views,
                 const Invocation &call, Progress &progress, bool &isDone);

} // namespace kred

#endif // KRED_RUNTIME_PRUNING_PRUNING_H
