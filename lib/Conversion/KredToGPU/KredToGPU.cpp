// Turns a kernel's function into GPU kernels: for each stage, a sweep and a merge.

#include "GridKernel.h"
#include "Scatter.h"
#include "ThreadTile.h"

#include "kred/Conversion/Passes.h"
#include "kred/Dialect/Kred/Transforms/Pruning.h"
#include "kred/Runtime/DeviceAbi.h"
#include "kred/Runtime/Settings.h"

namespace kred {
#define GEN_PASS_DEF_CONVERTKREDTOGPU
#include "kred/Conversion/Passes.h.inc"
} // namespace kred

using namespace mlir;
using namespace kred;

namespace {

/// Maps that keep both indices, and scatters.
void storeSide(const Task &task, ThreadTile &tile, const Reduction &reduction,
               const Task::Buffer &output) {
  Emitter &emitter = task.emitter;
  int64_t width = reduction.getWidth(), words = countScatterWords(bytesOf(task.layout.floatType));
  tile.setTerms(reduction.terms);
  tile.forEachChunk(width, 1, [&](const Index &first, int64_t count) {
    tile.forEachStep({}, [&](const Step &step, const Packs &) {
      if (reduction.reducer.getKeep() == Keep::Pair) {
        output.data.store(tile.getPairNumber(step.number), step.term(0, 0));
        return Packs();
      }
      Value coordinate = emitter.create<vector::ExtractOp>(step.term(1, 0)[0], 0);
      Pack row = Pack(emitter, coordinate).cast<arith::IndexCastOp>(emitter.builder.getIndexType());
      Value isInside = unsignedLess(row, Pack(emitter, materialize(emitter, output.rows)))[0];
      for (int64_t c = 0; c < count; ++c) {
        Pack term = step.term(0, first + c);
        emitIf(emitter, isInside, [&] {
          addToScatter(output.data.from((Index(row[0]) * width + first + c) * words), term,
                       task.phase);
        });
      }
      return Packs();
    });
  });
}

void sweepSlab(const Task &task, RowOperands &rowOperands, const Slab &slab, const States &states) {
  Emitter &emitter = task.emitter;
  const Layout &layout = task.layout;
  auto sweepTile = [&](const Index &firstStep, int64_t steps) {
    ThreadTile tile(task, rowOperands, slab, firstStep, steps);
    tile.emitStagedValues();
    for (auto [group, state] : llvm::zip_equal(layout.groups, states)) {
      tile.setTerms(group.terms, layout.joinsSums);
      group.reducer->step(emitter, tile, state);
    }
    for (auto [reduction, output] : llvm::zip_equal(layout.sideReductions, task.sideOutputs))
      storeSide(task, tile, reduction, output);
  };
  Index tiled = 0;
  if (layout.tile > 1) {
    tiled = quotient(emitter, slab.count, layout.tile * layout.team) * layout.tile;
    emitLoop(emitter, {0, tiled, layout.tile},
             [&](const Index &step) { sweepTile(step, layout.tile); });
  }
  // Lanes that share a state must all take the last step, even those with no column.
  Index own = layout.isCooperative ? slab.count : slab.count - task.lane;
  emitLoop(emitter, {tiled, quotient(emitter, own + (layout.team - 1), layout.team)},
           [&](const Index &step) { sweepTile(step, 1); });
}

bool hasMerge(const Layout &layout) {
  return !layout.isMap() && !layout.fields.empty() && !layout.stage.isListed();
}

void emitSweep(KernelBuilder &kernel, const Layout &layout) {
  Emitter &emitter = kernel.emitter;
  Task task(kernel, layout, /*merges=*/false);
  DeviceArray shared = layout.shared.empty()
                           ? DeviceArray{}
                           : kernel.addShared(layout.floatType, layout.slab * layout.sharedWidth);
  States states = task.getWorkingStates();
  RowOperands rowOperands(task);
  task.ifHasRows([&] { task.init(states); });
  auto sweep = [&](const Slab &slab) {
    slab.fill(task);
    task.ifHasRows([&] { sweepSlab(task, rowOperands, slab, states); });
  };
  if (layout.isMap()) {
    sweep({shared, 0, 1});
  } else {
    task.forEachSpan([&](const Index &first, const Index &end) {
      emitLoop(emitter, {first, end, layout.slab}, [&](const Index &column) {
        sweep({shared, column, minimum(emitter, end - column, layout.slab)});
      });
    });
  }
  task.ifHasRows([&] {
    task.mergeTeam(states);
    emitIf(emitter, isLess(emitter, task.splits, 2), [&] { task.finish(states); });
    if (hasMerge(layout) && !layout.stage.stateInMemory)
      emitIf(emitter, isLess(emitter, 1, task.splits),
             [&] { task.copy(states, task.getStatesOfSplit(task.split)); });
  });
}

/// The threads of a team share out the splits, unless they share a state.
void emitMerge(KernelBuilder &kernel, const Layout &layout) {
  Task task(kernel, layout, /*merges=*/true);
  task.ifHasRows([&] {
    kred::Range splits(1, task.splits);
    States states = task.getWorkingStates();
    if (!layout.stage.stateInMemory) {
      task.init(states);
      splits = layout.isCooperative ? kred::Range(task.splits)
                                    : kred::Range(task.lane, task.splits, layout.team);
    }
    emitLoop(kernel.emitter, splits,
             [&](const Index &split) { task.merge(states, task.getStatesOfSplit(split)); });
    task.mergeTeam(states);
    task.finish(states);
  });
}

struct ConvertKredToGPUPass : kred::impl::ConvertKredToGPUBase<ConvertKredToGPUPass> {
  using Base::Base;

  void runOnOperation() override {
    if (failed(convert(getOperation())))
      signalPassFailure();
  }

  LogicalResult convert(ModuleOp module) {
    Schedule schedule = Schedule::Rows;
    if (Status status = parseSchedule(scheduleName.getValue(), schedule); status.failed())
      return emitError(module.getLoc(), status.message);
    for (auto function : module.getOps<func::FuncOp>())
      for (ReduceOp op : function.getOps<ReduceOp>())
        if (isTwoSided(op))
          return op.emitOpError() << "keeps both sides; run kred-split-sweeps first";
    for (auto function : module.getOps<func::FuncOp>())
      if (pruned)
        addPruningHelpers(function, /*forGpu=*/true);

    gpu::GPUModuleOp kernels = addGpuModule(module);
    auto emit = [&](ReduceOp op, size_t number) -> StageOp {
      Layout layout(op, schedule, wideIndices);
      auto define = [&](const char *name, auto emit) {
        KernelBuilder kernel(kernels, getStageSymbol(number, name), op.getLoc(),
                             layout.stage.threads);
        if (layout.stage.helper != Pruning::Dense)
          kernel.preferRegisters();
        emit(kernel, layout);
      };
      define("sweep", emitSweep);
      if (hasMerge(layout))
        define("merge", emitMerge);
      return static_cast<StageOp &>(layout);
    };
    return lowerStages(module, emit, [&](GridStage &grid, size_t number) {
      emitGridKernel(kernels, grid, number);
    });
  }
};

} // namespace
