#include "Tiling.h"

#include "kred/Conversion/Passes.h"

using namespace mlir;
using namespace kred;

/// Whether some term of several features takes more than one operation for each. The results in
/// between then need as many registers as the accumulators. The features of a quotient gain more
/// from sharing its inverse.
static bool hasDeepTerms(ReduceOp op) {
  auto isArithmetic = [](Value value) {
    Operation *inner = value.getDefiningOp();
    return inner && getWidth(value) > 1 && inner->hasTrait<OpTrait::Elementwise>();
  };
  return llvm::any_of(op.getBody()->getTerminator()->getOperands(), [&](Value term) {
    return isArithmetic(term) && !term.getDefiningOp<arith::DivFOp>() &&
           llvm::any_of(term.getDefiningOp()->getOperands(), isArithmetic);
  });
}

Tiling::Tiling(ReduceOp op, const Target &target, Schedule schedule, bool wideIndices)
    : StageOp(op, wideIndices), target(target),
      temporaries(isTwoSided(op) || hasDeepTerms(op) ? 1 : 0),
      // A loop whose accumulators take over half the registers has no room left for shared terms.
      staging(op, target.vectorRegisters / 2 / kParts / (1 + temporaries),
              isTwoSided(op) ? Staging::Joining::SameWidth : Staging::Joining::None,
              /*shortens=*/true) {
  bool indexed = isIndexed(op);
  stage.schedule =
      isMap() || indexed || isTwoSided(op) || op.findRanges() ? Schedule::Rows : schedule;
  stage.lanes = indexed ? 1 : target.vectorBytes / bytesOf(floatType);

  FormulaCost cost(op);
  stage.pairCost = cost.executed;
  for (const Reduction &reduction : sideReductions) {
    columnWidth += reduction.reducer.getKeep() == Keep::J ? reduction.getWidth() : 0;
    stage.pairCost += 4 * reduction.getWidth();
  }
  for (const Reduction &reduction : rowReductions) {
    const Reducer &reducer = *reducers.emplace_back(Reducer::create(
        {reduction.reducer, reduction.getWidth(), floatType, indexType, op.getAccumulation()}));
    llvm::append_range(fields, reducer.getFields());
    stage.pairCost += reducer.getStepCost();
    stage.mergeCost += reducer.getMergeCost();
  }
  for (const Reducer::Field &field : fields)
    stage.fields.push_back({bytesOf(field.element), field.width});

  Role inLanes = stage.schedule == Schedule::Rows ? Role::I : Role::J;
  for (BlockArgument argument : op.getBody()->getArguments()) {
    if (argument.use_empty() || op.getRole(argument) == Role::Param)
      continue;
    if (op.getRole(argument) == inLanes && !indexed)
      packed[argument] = std::exchange(packedWidth, packedWidth + getWidth(argument));
    else
      stage.streamedBytes += getWidth(argument) * bytesOf(floatType);
  }
  stage.packedBytes = packedWidth * bytesOf(floatType);

  chooseParts(cost);
  chooseTile();
}

/// More parts overlap more chains and share each broadcast, but multiply the code and the buffers.
void Tiling::chooseParts(const FormulaCost &cost) {
  constexpr int64_t kLargeCode = 400, kLargeBuffers = 1 << 13;
  int64_t features = packedWidth + columnWidth;
  for (const Reducer::Field &field : fields)
    features += field.width;
  for (Operation &inner : op.getBody()->without_terminator())
    features = std::max(features, countSlots(inner.getResult(0)));
  if (!isMap() && stage.lanes > 1 && cost.emitted <= kLargeCode && features <= kLargeBuffers)
    stage.parts = kParts;
}

/// A tile's scratch memory, and its packed columns, should take about half of the L1 cache.
void Tiling::chooseTile() {
  constexpr int64_t kL1Share = 18 << 10, kL2Share = 256 << 10, kShortTile = 16;
  int64_t longest = isMap() ? 1 : kMaxPlainTerms;
  for (const auto &reducer : reducers) {
    slotCount = std::max(slotCount, reducer->getScratchSlots());
    longest = std::min(longest, reducer->getMaxSteps());
  }
  slotCount += staging.slotCount;
  int64_t vectorBytes = stage.lanes * bytesOf(floatType), packBytes = stage.parts * vectorBytes;
  int64_t scratchBytes = slotCount * packBytes + columnWidth * vectorBytes;
  int64_t stepBytes =
      std::max(packBytes,
               scratchBytes + (stage.schedule == Schedule::Columns ? packedWidth * packBytes : 0));
  // Short tiles spend more on their set-up than the L2 cache would cost them.
  int64_t steps = std::max(kL1Share / stepBytes, std::min(kShortTile, kL2Share / stepBytes));
  stage.tile = std::clamp<int64_t>(steps, 1, longest);
  stage.scratchBytes = stage.tile * (scratchBytes + columnWidth * vectorBytes);
}

int64_t Tiling::getChunk(int64_t packs) const {
  int64_t forAccumulators = target.vectorRegisters * 3 / 4;
  return std::clamp<int64_t>(forAccumulators / (stage.parts * (packs + temporaries)), 1, 8);
}

SmallVector<SmallVector<PackArray>> Tiling::getStates(Emitter &emitter, ValueRange memory,
                                                      const Index &vector, int64_t parts) const {
  SmallVector<SmallVector<PackArray>> states;
  auto next = memory.begin();
  for (const auto &reducer : reducers) {
    SmallVector<PackArray> &state = states.emplace_back();
    for (const Reducer::Field &field : reducer->getFields()) {
      int64_t size = field.width * stage.lanes;
      state.emplace_back(emitter, *next++, vector * size, stage.lanes, stage.lanes, parts, size);
    }
  }
  return states;
}
