#include "Tiling.h"

#include "../Emit/StepSet.h"
#include "Centring.h"
#include "FeatureSums.h"
#include "kred/Conversion/Passes.h"

using namespace mlir;
using namespace kred;

/// Whether some term of several features takes more than one operation for each. The results in
/// between then need as many registers as the accumulators. The features of a quotient gain more
/// from sharing its inverse.
static bool hasDeepTerms(ReduceOp op, ArrayRef<Value> apart) {
  auto isArithmetic = [](Value value) {
    Operation *inner = value.getDefiningOp();
    return inner && getWidth(value) > 1 && inner->hasTrait<OpTrait::Elementwise>();
  };
  return llvm::any_of(op.getBody()->getTerminator()->getOperands(), [&](Value term) {
    if (llvm::is_contained(apart, term))
      return false;
    if (getWidth(term) >= kLeastProductWidth)
      if (std::optional<Leaves> leaves = Leaves::find(term); leaves && leaves->operations <= 1)
        return false;
    return isArithmetic(term) && !term.getDefiningOp<arith::DivFOp>() &&
           llvm::any_of(term.getDefiningOp()->getOperands(), isArithmetic);
  });
}

static SmallVector<Value> getTerms(ArrayRef<FeatureSum> sums) {
  SmallVector<Value> terms;
  for (const FeatureSum &sum : sums)
    terms.append(sum.getTerms());
  return terms;
}

static int64_t countColumnFeatures(ArrayRef<Reduction> reductions, ArrayRef<FeatureSum> apart) {
  int64_t width = 0;
  for (const Reduction &reduction : reductions)
    width += reduction.reducer.getKeep() == Keep::J ? reduction.getWidth() : 0;
  for (const FeatureSum &sum : apart)
    width -= sum.width;
  return width;
}

Tiling::Tiling(ReduceOp op, const Target &target, Schedule schedule, bool wideIndices)
    : StageOp(op, wideIndices), target(target), featureSums(FeatureSum::choose(*this, target)),
      columnWidth(countColumnFeatures(sideReductions, featureSums)),
      temporaries(columnWidth > 0 || hasDeepTerms(op, getTerms(featureSums)) ? 1 : 0),
      // A loop whose accumulators take over half the registers has no room left for shared terms.
      staging(op, target.vectorRegisters / 2 / kParts / (1 + temporaries),
              isTwoSided(op) ? Staging::Joining::SameWidth : Staging::Joining::None,
              /*shortens=*/true, getTerms(featureSums)) {
  bool indexed = isIndexed(op);
  if (isMap() || indexed || isTwoSided(op) || op.findRanges() || stage.helper != Pruning::Dense)
    schedule = Schedule::Rows;
  if (!indexed)
    chooseFolds();
  // For few rows, a product takes one vector of them. Packing the columns would cost more.
  stage.schedule = folds.empty() ? schedule : Schedule::Rows;
  stage.lanes = indexed ? 1 : target.vectorBytes / bytesOf(floatType);

  FormulaCost cost(op);
  stage.pairCost = cost.executed;
  for (const Reduction &reduction : sideReductions)
    stage.pairCost += 4 * reduction.getWidth();
  for (auto [number, reduction] : llvm::enumerate(rowReductions)) {
    const FeatureSum *sum = findFeatureSum(number);
    const Reducer &reducer = *reducers.emplace_back(Reducer::create(
        {reduction.reducer, sum ? sum->getPaddedWidth(stage.lanes) : reduction.getWidth(),
         floatType, indexType, op.getAccumulation()}));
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

  if (stage.schedule == schedule)
    chooseParts(cost);
  chooseTile();
  layOutProducts();
  stage.packedBytes = packedWidth * bytesOf(floatType);
}

const TiledFold *Tiling::findFold(Operation *inner) const {
  const auto *found = llvm::find_if(folds, [&](const TiledFold &fold) { return fold.op == inner; });
  return found == folds.end() ? nullptr : found;
}

const FeatureSum *Tiling::findFeatureSum(size_t rowReduction) const {
  const auto *found =
      llvm::find_if(featureSums, [&](const FeatureSum &sum) { return sum.row == rowReduction; });
  return found == featureSums.end() ? nullptr : found;
}

/// Whether the op's one result is the least of the distance or of its root, or the place of that.
static bool findsNearest(ReduceOp op, Operation &distance) {
  Reduction reduction = op.getReductions()[0];
  Value term = reduction.terms[0];
  if (auto root = term.getDefiningOp<math::SqrtOp>())
    term = root.getOperand();
  return term == distance.getResult(0) && !reduction.reducer.getInfo().takesK &&
         !reduction.reducer.getInfo().greatest;
}

void Tiling::chooseFolds() {
  // Each is a few hundred instructions to compile.
  constexpr size_t kMostFolds = 16;
  for (Operation &inner : op.getBody()->without_terminator()) {
    std::optional<TiledFold> fold = TiledFold::choose(&inner);
    if (!fold || folds.size() == kMostFolds)
      continue;
    // Screening comes after all staging. Nothing staged may depend on the distance, or have taken
    // the slot of a value that the distance reads.
    if (fold->expansion == Expansion::Screened && staging.loops.front()[0] != inner.getResult(0) &&
        staging.loops.back()[0] != inner.getResult(0))
      fold->expansion = Expansion::None;
    for (Operation *link = &inner; fold->expansion == Expansion::Screened && !isa<YieldOp>(link);
         link = *link->user_begin())
      if (!link->hasOneUse() || (link != &inner && staging.slots.contains(link->getResult(0))))
        fold->expansion = Expansion::None;
    fold->hasFavourites = fold->expansion == Expansion::Screened && findsNearest(op, inner);
    folds.push_back(*fold);
  }
}

/// More parts overlap more chains and share each broadcast, but multiply the code and the buffers.
void Tiling::chooseParts(const FormulaCost &cost) {
  constexpr int64_t kLargeCode = 400, kLargeBuffers = 1 << 13;
  int64_t features = packedWidth + columnWidth;
  for (const Reducer::Field &field : fields)
    features += field.width;
  for (Operation &inner : op.getBody()->without_terminator())
    features = std::max(features, countSlots(inner.getResult(0)));
  // Bounds take one step, and have chains enough of their own.
  if (!isMap() && stage.helper != Pruning::Bounds && stage.lanes > 1 &&
      cost.emitted <= kLargeCode && features <= kLargeBuffers)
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
  // A wide sum adds to its totals once a tile, which costs as much as several steps.
  bool hasWideSums = !featureSums.empty() || llvm::any_of(rowReductions, [](const Reduction &own) {
    return own.getWidth() >= kLeastProductWidth && !own.reducer.getInfo().compares;
  });
  if (stage.schedule == Schedule::Rows && (hasWideSums || !folds.empty()))
    steps = std::max(steps, std::min(kStepsInSet, kL2Share / stepBytes));
  stage.tile = std::clamp<int64_t>(steps, 1, longest);
  if (!folds.empty()) {
    constexpr int64_t kAllStepsTogether = 12;
    stage.tile = std::min(stage.tile, kStepsInSet);
    stage.tile -= stage.tile > kAllStepsTogether ? stage.tile % kAllStepsTogether : 0;
  }
  stage.scratchBytes = stage.tile * (scratchBytes + columnWidth * vectorBytes);
}

void Tiling::layOutProducts() {
  int64_t floats = stage.scratchBytes / bytesOf(floatType), working = 0;
  for (FeatureSum &sum : featureSums) {
    sum.totalsAt = std::exchange(floats, floats + FeatureSums::countTileFloats(sum, stage));
    working = std::max(working, FeatureSums::countWorkingFloats(sum, stage));
  }
  workingAt = std::exchange(floats, floats + working);
  for (TiledFold &fold : folds) {
    if (!fold.isExpanded())
      continue;
    fold.packedAt = packedWidth;
    fold.scratchAt = floats;
    CentredLayout layout(fold, stage);
    packedWidth = layout.packedEnd;
    floats = llvm::divideCeilSigned(layout.scratchEnd, stage.lanes) * stage.lanes;
  }
  stage.scratchBytes = floats * bytesOf(floatType);

  // Each task centres the columns, and adds its column sums to the totals of the call.
  constexpr int64_t kForCentring = 512, kForColumnSums = 1024, kMostBytes = 16 << 20;
  if (hasExpansions() || !featureSums.empty())
    stage.wantedRows =
        std::min(featureSums.empty() ? kForCentring : kForColumnSums,
                 kMostBytes / (packedWidth * bytesOf(floatType) + stage.laneStateBytes() + 1));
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
