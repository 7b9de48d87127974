#include "Layout.h"

#include "../Emit/FormulaEmitter.h"
#include "kred/Conversion/Passes.h"
#include "kred/Runtime/DeviceAbi.h"

using namespace mlir;
using namespace kred;

namespace {

constexpr int64_t kMostThreads = 4 * kWarp;
/// The elements of state that a thread keeps in registers.
constexpr int64_t kMostInRegisters = 48;
/// The global memory that one block's threads may keep to themselves.
constexpr int64_t kBlockBytes = 4 << 20;

bool hasOnlyNarrowSums(ArrayRef<Reduction> reductions) {
  int64_t width = 0;
  for (const Reduction &reduction : reductions)
    width += reduction.reducer.getKind() == ReducerKind::Sum ? reduction.getWidth() : kMaxWidth;
  return !reductions.empty() && width <= kMaxUnrolledWidth;
}

bool hasOneLongList(const StageOp &lowered) {
  constexpr int64_t kLongestInThread = 16;
  return lowered.rowReductions.size() == 1 && lowered.sideReductions.empty() &&
         lowered.rowReductions[0].reducer.getK() > kLongestInThread;
}

int64_t fit(int64_t budget, int64_t each, int64_t most) {
  return static_cast<int64_t>(
      llvm::bit_floor<uint64_t>(std::clamp<int64_t>(budget / std::max<int64_t>(each, 1), 1, most)));
}

auto getOperands(ReduceOp op, Role role) {
  return llvm::filter_to_vector(op.getBody()->getArguments(), [&](BlockArgument argument) {
    return !argument.use_empty() && op.getRole(argument) == role && holdsFloats(argument);
  });
}

} // namespace

Layout::Layout(ReduceOp op, Schedule schedule, bool wideIndices)
    : StageOp(op, wideIndices), joinsSums(hasOnlyNarrowSums(rowReductions)),
      isCooperative(hasOneLongList(*this)),
      staging(op, joinsSums ? kMaxUnrolledWidth : kMaxUnrolledWidth / 2,
              joinsSums ? Staging::Joining::All : Staging::Joining::None, /*shortens=*/false) {
  FormulaCost cost(op);
  stage.pairCost = cost.executed;
  addReducers();
  for (Value value : llvm::make_first_range(staging.slots)) {
    auto contract = value.getDefiningOp<ContractOp>();
    stagesInMemory |=
        isWide(value) || countSlots(value) > getWidth(value) || (contract && isLooped(contract));
  }
  // The lanes of a warp merge their states by shuffles, from registers.
  bool splitsRows = schedule == Schedule::Columns && !isMap() && !isIndexed(op) &&
                    !stage.stateInMemory && !stagesInMemory && !stage.isListed();
  stage.schedule = isCooperative || splitsRows ? Schedule::Columns : Schedule::Rows;
  team = stage.schedule == Schedule::Columns ? kWarp : 1;
  if (team == 1 && !isMap() && !isIndexed(op))
    for (Value argument : getOperands(op, Role::I))
      if (isWide(argument))
        packed[argument] = std::exchange(packedWidth, packedWidth + getWidth(argument));

  int64_t code = cost.emitted + std::min(stage.pairCost - cost.executed, 4 * kMostInRegisters);
  if (!isMap() && !isIndexed(op) && !isCooperative) {
    // Listed tasks seldom have the rows for more.
    if (!stage.isListed())
      chooseParts(code);
    chooseTile(code);
  }
  placeColumns();
  chooseThreads();
}

void Layout::addReducers() {
  auto createAll = [&](bool inRegisters) {
    groups.clear();
    fields.clear();
    Reducer::Holder holder = isCooperative ? Reducer::Holder::Warp : Reducer::Holder::Thread;
    int64_t width = 0;
    for (const Reduction &reduction : rowReductions) {
      if (groups.empty() || !joinsSums)
        groups.emplace_back();
      width = (joinsSums ? width : 0) + reduction.getWidth();
      groups.back().reducer = Reducer::create({reduction.reducer, width, floatType, indexType,
                                               op.getAccumulation(), holder, inRegisters});
      llvm::append_range(groups.back().terms, reduction.terms);
      llvm::append_range(groups.back().results, reduction.results);
    }
    for (const Group &group : groups)
      llvm::append_range(fields, group.reducer->getFields());
  };
  createAll(/*inRegisters=*/true);
  int64_t elements = 0;
  for (const Reducer::Field &field : fields) {
    elements += field.width;
    stage.fields.push_back({bytesOf(field.element), field.width});
  }
  stage.stateInMemory =
      elements > kMostInRegisters || llvm::any_of(rowReductions, [](const Reduction &reduction) {
        return reduction.getWidth() > kMaxUnrolledWidth;
      });
  if (stage.stateInMemory)
    createAll(/*inRegisters=*/false);
  for (const Group &group : groups) {
    stage.pairCost += group.reducer->getStepCost();
    stage.mergeCost += group.reducer->getMergeCost();
  }
}

/// The rows of a thread share each load of a column, and overlap their chains.
void Layout::chooseParts(int64_t code) {
  constexpr int64_t kRegisters = 64, kCode = 320, kSmallBuffers = 1 << 10;
  int64_t registers =
      stage.stateInMemory ? kMaxUnrolledWidth * bytesOf(floatType) / 4 : stage.laneStateBytes() / 4;
  for (Value argument : getOperands(op, Role::I))
    registers += std::min(getWidth(argument), kMaxUnrolledWidth) * bytesOf(floatType) / 4;
  if (stage.laneStateBytes() / 4 + packedWidth + staging.slotCount <= kSmallBuffers)
    stage.parts = std::min(fit(kRegisters, registers, kParts), fit(kCode, code, kParts));
}

/// A tile that has scratch values is unrolled whole, which keeps them in registers.
void Layout::chooseTile(int64_t code) {
  constexpr int64_t kCode = 768, kScratchRegisters = 64, kStagedInMemory = 1 << 10;
  constexpr int64_t kMostUnrolled = 16, kLongestTile = 64, kLongestSharedTile = 16;
  int64_t slots = stagesInMemory ? 0 : staging.slotCount, reducerSlots = 0;
  tile = team == 1 ? kLongestTile : kLongestSharedTile;
  if (isUnordered())
    tile = std::min(tile, Pruning::kLeaf);
  for (const Group &group : groups) {
    reducerSlots = std::max(reducerSlots, group.reducer->getScratchSlots());
    tile = std::min(tile, group.reducer->getMaxSteps());
  }
  if (staging.slotCount + reducerSlots == 0) {
    unrolled = fit(kCode, code * stage.parts, kMostUnrolled / 2);
    return;
  }
  // A loop over features keeps up to four totals for each pair of the tile.
  bool sumsFeatures = llvm::any_of(op.getBody()->without_terminator(), [](Operation &inner) {
    return llvm::any_of(inner.getOperands(), isWide) && !isWide(inner.getResult(0));
  });
  slots += reducerSlots + (sumsFeatures || stagesInMemory ? 3 : 0);
  tile = unrolled =
      std::min({fit(2 * kCode, code * stage.parts, kMostUnrolled),
                fit(kScratchRegisters, slots * stage.parts * bytesOf(floatType) / 4, kMostUnrolled),
                fit(kStagedInMemory, staging.slotCount * stage.parts, kMostUnrolled)});
}

/// Operands that are too wide for shared memory are read where they are.
void Layout::placeColumns() {
  constexpr int64_t kUsualBytes = 8 << 10, kMostBytes = 44 << 10, kLoadBytes = 16;
  int64_t bytes = bytesOf(floatType), widest = kLoadBytes / bytes;
  auto operands = getOperands(op, Role::J);
  llvm::sort(operands, [](BlockArgument a, BlockArgument b) {
    return std::pair(getWidth(a), a.getArgNumber()) < std::pair(getWidth(b), b.getArgNumber());
  });
  for (Value argument : isMap() ? decltype(operands)() : operands) {
    int64_t start =
        isWide(argument) ? llvm::divideCeilSigned(sharedWidth, widest) * widest : sharedWidth;
    if ((start + getWidth(argument) + 2 * widest) * bytes * team * unrolled > kMostBytes)
      break;
    shared[argument] = start;
    sharedWidth = start + getWidth(argument);
  }
  if (shared.empty()) {
    slab = int64_t{1} << 40;
    return;
  }
  loadWidth = std::min(static_cast<int64_t>(llvm::bit_ceil<uint64_t>(sharedWidth)), widest);
  // An odd stride puts the columns of a warp's lanes in different banks.
  sharedWidth = (llvm::divideCeilSigned(sharedWidth, loadWidth) | (team > 1)) * loadWidth;
  int64_t stepBytes = sharedWidth * bytes * team;
  tile = std::max(unrolled, fit(2 * kUsualBytes, stepBytes, tile));
  slab = std::max<int64_t>(1, kUsualBytes / (stepBytes * tile)) * tile * team;
}

void Layout::chooseThreads() {
  int64_t scratchBytes =
      (packedWidth * stage.parts + (stagesInMemory ? countStaged() : 0)) * bytesOf(floatType);
  int64_t most = stage.helper == Pruning::Dense ? kMostThreads : kPrunedRows;
  stage.threads =
      std::max(team, fit(kBlockBytes, scratchBytes + stage.laneStateBytes() * stage.parts, most));
  stage.lanes = stage.threads / team;
  stage.tile = tile * team;
  stage.scratchBytes = scratchBytes * stage.threads;
}
