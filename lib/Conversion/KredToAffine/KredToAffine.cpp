// Turns a kernel's function into tile functions for a CPU.

#include "GridSweep.h"
#include "StageFunctions.h"

#include "kred/Conversion/Passes.h"
#include "kred/Dialect/Kred/Transforms/Passes.h"
#include "kred/Dialect/Kred/Transforms/Pruning.h"
#include "kred/Runtime/Settings.h"

namespace kred {
#define GEN_PASS_DEF_CONVERTKREDTOAFFINE
#include "kred/Conversion/Passes.h.inc"
} // namespace kred

using namespace mlir;
using namespace kred;

namespace {

struct ConvertKredToAffinePass : kred::impl::ConvertKredToAffineBase<ConvertKredToAffinePass> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(convert(getOperation())))
      signalPassFailure();
  }

  LogicalResult convert(ModuleOp module) {
    const Target *target = findTarget(targetName.getValue());
    if (!target)
      return emitError(module.getLoc()) << "unknown target '" << targetName << "'";
    if (target->isGpu())
      return emitError(module.getLoc()) << "the target 'cuda' needs convert-kred-to-gpu";
    Schedule schedule = Schedule::Rows;
    if (Status status = parseSchedule(scheduleName.getValue(), schedule); status.failed())
      return emitError(module.getLoc(), status.message);
    for (auto function : module.getOps<func::FuncOp>())
      for (ReduceOp op : function.getOps<ReduceOp>())
        if (isTwoSided(op) && !canShareSweep(op))
          return op.emitOpError() << "keeps both sides; run kred-split-sweeps first";
    for (auto function : module.getOps<func::FuncOp>())
      if (pruned)
        addPruningHelpers(function, /*forGpu=*/false);
    auto emit = [&](ReduceOp op, size_t number) -> StageOp {
      if (transposed && isTwoSided(op) && !isIndexed(op))
        op.swapSides();
      Tiling tiling(op, *target, schedule, wideIndices);
      if (remarks)
        tiling.explain(number);
      OpBuilder builder(op->getParentOp());
      emitStageFunctions(builder, tiling, number);
      return static_cast<StageOp &>(tiling);
    };
    return lowerStages(module, emit, [&](GridStage &grid, size_t number) {
      emitGridSweep(grid, *target, number);
    });
  }
};

} // namespace
