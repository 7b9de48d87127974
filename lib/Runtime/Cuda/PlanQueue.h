// Queues the stages of a plan, over all the slices of a call.

#ifndef KRED_RUNTIME_CUDA_PLANQUEUE_H
#define KRED_RUNTIME_CUDA_PLANQUEUE_H

#include "../Bands.h"
#include "../Slice.h"
#include "Queue.h"

namespace kred::cuda {

/// By the buffer that holds the ranges, the rows, the columns, and whether they are swapped.
using BandCaches = Table<std::array<int64_t, 4>, BandCache>;

struct PlanRun {
  Queue &queue;
  const Variants &variants;
  /// Its results are in device memory.
  const Invocation &call;
  const List<View> &arguments;
  bool foldScales;
  /// Set by the GPU if a buffer that the plan assumes to be normal is not.
  char *abnormal;
  Progress &progress;
  /// The caller waits for the GPU. Sweeps are then cut short enough to ask it often.
  bool waits;
  BandCaches &bands;
  /// Null unless stages may be pruned.
  const Plan *hostPlan = nullptr;
};

/// `plan` is the variant in the rows schedule.
void queuePlan(const PlanRun &run, const Plan &plan);

} // namespace kred::cuda

#endif // KRED_RUNTIME_CUDA_PLANQUEUE_H
