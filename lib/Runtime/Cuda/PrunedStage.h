// Runs a stage on a GPU by way of its helpers. The host makes their work lists, and waits.

#ifndef KRED_RUNTIME_CUDA_PRUNEDSTAGE_H
#define KRED_RUNTIME_CUDA_PRUNEDSTAGE_H

#include "Launch.h"

namespace kred::cuda {

/// Returns false if the stage must still run dense, as it always must in a rehearsal.
bool queuePruned(const PlanRun &run, const Plan &plan, size_t number, const Buffers &views,
                 const List<int64_t> &batch, Portion portion);

} // namespace kred::cuda

#endif // KRED_RUNTIME_CUDA_PRUNEDSTAGE_H
