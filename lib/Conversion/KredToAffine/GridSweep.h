// The function that sweeps a grid on a CPU, line by line, with vectors along each.

#ifndef KRED_CONVERSION_KREDTOAFFINE_GRIDSWEEP_H
#define KRED_CONVERSION_KREDTOAFFINE_GRIDSWEEP_H

#include "../Grid/GridStage.h"
#include "kred/Runtime/Target.h"

namespace kred {

/// Before the op's function.
void emitGridSweep(GridStage &grid, const Target &target, size_t stageNumber);

} // namespace kred

#endif // KRED_CONVERSION_KREDTOAFFINE_GRIDSWEEP_H
