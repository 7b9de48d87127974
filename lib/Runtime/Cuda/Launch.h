// Launches the kernels of one stage.

#ifndef KRED_RUNTIME_CUDA_LAUNCH_H
#define KRED_RUNTIME_CUDA_LAUNCH_H

#include "Grid.h"
#include "PlanQueue.h"
#include "kred/Runtime/DeviceAbi.h"

namespace kred::cuda {

/// The fractions of the call's work at which a part of it starts and ends.
struct Portion {
  Portion slice(double first, double end) const {
    return {from + (to - from) * first, from + (to - from) * end};
  }

  double from, to;
};

/// The words up to the work list. It allocates the scratch memory and the fields.
Words startWords(Queue &queue, const Stage &stage, const Grid &grid, const StageWords &fixed);

/// How the tasks are cut into launches changes no bit of the result.
void launchTasks(const PlanRun &run, const Plan &plan, size_t number, const Grid &grid,
                 Portion portion, Words &words);

} // namespace kred::cuda

#endif // KRED_RUNTIME_CUDA_LAUNCH_H
