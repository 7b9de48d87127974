// The work list of a stage with ranges, as its kernel reads it.

#ifndef KRED_RUNTIME_CUDA_TASKLIST_H
#define KRED_RUNTIME_CUDA_TASKLIST_H

#include "../Bands.h"
#include "Queue.h"

namespace kred::cuda {

/// DeviceAbi.h gives the layout.
struct TaskList {
  /// The arrays of `part` are the stage's, and its ranges are in host memory.
  Status build(const Stage &stage, const BatchPart &part, BandCache &cache, Progress &progress);

  int64_t tasks = 0;
  Words words;
};

} // namespace kred::cuda

#endif // KRED_RUNTIME_CUDA_TASKLIST_H
