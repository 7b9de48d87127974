#include "GridKernel.h"

#include "../Emit/Warp.h"
#include "../Grid/GridBody.h"
#include "../Stages/Stages.h"
#include "Scatter.h"
#include "kred/Runtime/DeviceAbi.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace kred;

void kred::emitGridKernel(gpu::GPUModuleOp module, GridStage &grid, size_t stageNumber) {
  constexpr int64_t kThreads = 256;
  ReduceOp op = grid.op;
  grid.stage.lanes = grid.stage.threads = kThreads;
  KernelBuilder kernel(module, getStageSymbol(stageNumber, "sweep"), op.getLoc(), kThreads);
  Emitter &emitter = kernel.emitter;

  // The words are those of StageWords, and a grid has no use for some.
  Index task = kernel.addNumber() + kernel.getBlock(), points = kernel.addNumber();
  kernel.addNumber();
  Index rowBlocks = kernel.addNumber();
  kernel.addNumber();
  kernel.addNumber();
  Index innerItems = kernel.addNumber(), phase = kernel.addNumber();
  kernel.addAddress(grid.floatType);
  Index point = takeRemainder(emitter, task, rowBlocks) * kThreads + getThreadInBlock(emitter);
  Index inner = takeRemainder(emitter, task, innerItems);
  auto addArray = [&](Type element) {
    DeviceArray item = kernel.addArray(element).get({task, inner});
    kernel.addNumber();
    return GridArray{&emitter, item.memory, item.base, {}, 0};
  };
  GridContext context{emitter, grid, {}, {}};
  for (Value input : op.getInputs())
    context.inputs.push_back(addArray(getElementTypeOrSelf(input)));
  auto outputs = llvm::map_to_vector<0>(grid.outputs, [&](const GridStage::Output &output) {
    return addArray(grid.scatters(output) ? emitter.builder.getI64Type() : grid.floatType);
  });
  context.readShapes([&] { return kernel.addNumber(); });

  int64_t words = countScatterWords(bytesOf(grid.floatType));
  auto scatter = [&](Points &, const GridArray &sums, ArrayRef<GridBody::Scattered> taps) {
    for (const GridBody::Scattered &tap : taps) {
      emitIf(emitter, any(tap.place.isInside), [&] {
        Index first = sums.base + toIndex(tap.place.row) * (sums.width * words);
        for (int64_t c = 0; c < sums.width; ++c)
          addToScatter({&emitter, sums.memory, first + c * words}, tap.features[c], phase);
      });
    }
  };
  emitIf(emitter, isLess(emitter, point, points), [&] {
    GridBody body(context, outputs, scatter);
    Index along = takeRemainder(emitter, point, body.getShape().back());
    Position position = body.findLine(point);
    position.back() = along;
    if (!body.hasInterior())
      return body.emit(position, Run(), Zone());
    Pack isInner = body.findInterior().contains(toPack(emitter, along)) & body.isInner(position);
    emitIf(emitter, isInner[0], [&] { body.emit(position, Run(), {true, true}); });
    emitIf(emitter, (isInner ^ -1)[0], [&] { body.emit(position, Run(), Zone()); });
  });
}
