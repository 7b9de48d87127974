#include "GridSweep.h"

#include "../Grid/GridBody.h"
#include "../Stages/Stages.h"
#include "../Stages/Staging.h"
#include "GridScatter.h"
#include "kred/Conversion/Passes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"

using namespace mlir;
using namespace kred;

namespace {

using RunEmitter = function_ref<void(const Pack &at, Run, Zone)>;

/// Covers as much of a line from `low` to `high` as vectors can, and returns where that ends.
/// `address` is that of the result at `low`. With it, vectors may overlap.
Pack emitVectors(const Stage &stage, const Pack &low, Pack high, const Pack &isInner,
                 const std::optional<Index> &address, RunEmitter emitRun) {
  Emitter &emitter = low.getEmitter();
  Run wide{stage.lanes, stage.parts}, vector{stage.lanes, 1};
  high = address ? select(high - low < vector.size(), low, high)
                 : low + ((high - low) & -vector.size());
  Pack done = low, resume = low, lastOfHead = low;
  if (wide.parts > 1) {
    // It stores whole cache lines, and single vectors cover what lies before them.
    int64_t line = kCacheLine / emitter.target.vectorBytes * vector.size();
    Pack from = address ? low + ((0 - toPack(emitter, *address)) & (line - 1)) : low;
    Pack span = select(isInner, greater(high - from, 0) & -wide.size(), 0);
    done = select(span > 0, from + span, low);
    resume = select(span > 0, done + ((low - from) & -vector.size()), done);
    lastOfHead = greater(from - vector.size(), low);
    emitLoop(emitter, {toIndex(from), toIndex(from + span), wide.size()},
             [&](const Index &at) { emitRun(toPack(emitter, at), wide, {true, true}); });
  }
  emitLoop(emitter, {toIndex(resume), toIndex(high), vector.size()}, [&](const Index &number) {
    Pack at = toPack(emitter, number);
    Pack inHead = lesser(low + (at - resume), lastOfHead);
    emitRun(select(at < done, inHead, lesser(at, high - vector.size())), vector, {true, false});
  });
  return high;
}

void emitLines(const GridContext &context, ArrayRef<GridArray> outputs, const Index &first,
               const Index &count) {
  Emitter &emitter = context.emitter;
  Run current;
  auto scatter = [&](Points &points, const GridArray &totals, ArrayRef<GridBody::Scattered> taps) {
    scatterToTotals(points, totals, taps, current);
  };
  GridBody body(context, outputs, scatter);
  Interval interior = body.findInterior();
  const Index &length = body.getShape().back();
  Index firstLine = first, lastLine = first + count - 1;
  takeRemainder(emitter, firstLine, length);
  takeRemainder(emitter, lastLine, length);

  emitLoop(emitter, {firstLine, lastLine + 1}, [&](const Index &line) {
    Position position = body.findLine(line);
    auto emitRun = [&](const Pack &at, Run run, Zone zone) {
      position.back() = toIndex(at);
      body.emit(position, current = run, zone);
    };
    Pack start = toPack(emitter, first - product(emitter, line, length));
    Pack begin = greater(start, 0), isInner = body.isInner(position);
    Pack end = lesser(start + toPack(emitter, count), toPack(emitter, length));
    Pack low = lesser(greater(interior.begin, begin), end), high = low;
    position.back() = toIndex(low);
    if (body.hasInterior())
      high = emitVectors(context.grid.stage, low, lesser(greater(interior.end, low), end), isInner,
                         body.findAddress(position), emitRun);
    auto emitEdges = [&](Zone zone) {
      emitLoop(emitter, {toIndex(begin), toIndex(end - (high - low))}, [&](const Index &number) {
        Pack at = toPack(emitter, number);
        emitRun(select(at < low, at, at + (high - low)), Run(), zone);
      });
    };
    if (!body.foldsLines())
      return emitEdges(Zone());
    emitIf(emitter, isInner[0], [&] { emitEdges({false, true}); });
    emitIf(emitter, (isInner ^ -1)[0], [&] { emitEdges(Zone()); });
  });
}

/// Inputs never change, and each read of one is guarded or is safe wherever its operands are known.
/// So reads may leave a loop too, which upstream's pass would not allow.
void hoistInvariants(func::FuncOp function, size_t inputs) {
  auto isFree = [&](Operation *op) {
    if (isa<affine::AffineLoadOp, affine::AffineVectorLoadOp, memref::LoadOp, vector::LoadOp,
            vector::MaskedLoadOp, vector::GatherOp>(op))
      return llvm::is_contained(function.getArguments().take_front(inputs), op->getOperand(0));
    // These divide by a period, which is positive.
    return isa<scf::IfOp, arith::RemSIOp, affine::AffineApplyOp>(op) ||
           (op->getNumRegions() == 0 && isPure(op));
  };
  function.walk([&](LoopLikeOpInterface loop) {
    moveLoopInvariantCode(
        loop.getLoopRegions(),
        [&](Value value, Region *) { return loop.isDefinedOutsideOfLoop(value); },
        [&](Operation *op, Region *) {
          return !op->walk([&](Operation *inner) {
                      return isFree(inner) ? WalkResult::advance() : WalkResult::interrupt();
                    }).wasInterrupted();
        },
        [&](Operation *op, Region *) { loop.moveOutOfLoop(op); });
  });
}

/// Such a scatter tries `TwoRuns`, which takes one vector at a time.
bool scattersAcrossImage(const GridStage &grid) {
  auto varies = [&](const GridStage::Tap &tap) {
    int64_t axes = getWidth(tap.coordinates);
    return axes > 1 &&
           grid.variations->get({tap.coordinates, axes - 1}).isAlong(grid.variations->lastAxis);
  };
  return grid.floatType.isF32() && llvm::any_of(grid.outputs, [&](const GridStage::Output &output) {
           return grid.scatters(output) && llvm::any_of(output.taps, varies);
         });
}

} // namespace

void kred::emitGridSweep(GridStage &grid, const Target &target, size_t stageNumber) {
  // Several vectors share the addresses of a cheap formula. A costly one has no registers to spare.
  constexpr int64_t kCheap = 100;
  ReduceOp op = grid.op;
  grid.stage.lanes = target.vectorBytes / bytesOf(grid.floatType);
  bool isContiguous = llvm::all_of(op.getOps<GatherOp>(), [&](GatherOp gather) {
    return !grid.variations->get({gather}).isAlong(grid.variations->lastAxis) ||
           grid.variations->matchContiguous(gather.getCoordinates());
  });
  isContiguous &= target.hasAvx512 || !scattersAcrossImage(grid);
  grid.stage.parts = isContiguous && FormulaCost(op).emitted <= kCheap ? kParts : 1;

  OpBuilder builder(op->getParentOp());
  auto function = func::FuncOp::create(builder, op.getLoc(), getStageSymbol(stageNumber, "sweep"),
                                       builder.getFunctionType({}, {}));
  Block *entry = function.addEntryBlock();
  Emitter emitter(entry, op.getLoc(), target);
  auto addArray = [&](Type element) {
    Value memory =
        entry->addArgument(MemRefType::get({ShapedType::kDynamic}, element), op.getLoc());
    return GridArray{&emitter, memory, 0, {}, 0};
  };
  auto addNumber = [&] { return Index(entry->addArgument(builder.getIndexType(), op.getLoc())); };
  GridContext context{emitter, grid, {}, {}};
  for (Value input : op.getInputs())
    context.inputs.push_back(addArray(getElementTypeOrSelf(input)));
  auto outputs = llvm::map_to_vector<0>(grid.outputs, [&](const GridStage::Output &output) {
    return addArray(grid.scatters(output) ? builder.getF64Type() : grid.floatType);
  });
  Index first = addNumber(), count = addNumber();
  context.readShapes(addNumber);
  function.setType(builder.getFunctionType(entry->getArgumentTypes(), {}));
  emitLines(context, outputs, first, count);
  if (grid.stage.parts > 1)
    emitter.create<LLVM::CallIntrinsicOp>(builder.getStringAttr("llvm.x86.sse.sfence"),
                                          ValueRange());
  emitter.create<func::ReturnOp>();
  hoistInvariants(function, context.inputs.size());
}
