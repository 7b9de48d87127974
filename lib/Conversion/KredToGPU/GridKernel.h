// The kernel that sweeps a grid on a GPU, with a thread for each point.

#ifndef KRED_CONVERSION_KREDTOGPU_GRIDKERNEL_H
#define KRED_CONVERSION_KREDTOGPU_GRIDKERNEL_H

#include "../Grid/GridStage.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace kred {

void emitGridKernel(mlir::gpu::GPUModuleOp module, GridStage &grid, size_t stageNumber);

} // namespace kred

#endif // KRED_CONVERSION_KREDTOGPU_GRIDKERNEL_H
