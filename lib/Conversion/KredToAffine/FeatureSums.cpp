#include "FeatureSums.h"

#include "../Emit/WideSum.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace kred;

int64_t FeatureSums::countTileFloats(const FeatureSum &sum, const Stage &stage) {
  auto slices = static_cast<int64_t>(sum.leaves.getSlices(Role::J).size());
  return stage.tile * (1 + slices) * sum.getPaddedWidth(stage.lanes);
}

int64_t FeatureSums::countWorkingFloats(const FeatureSum &sum, const Stage &stage) {
  return (stage.tile + stage.groupLanes()) * sum.vectors * stage.lanes;
}

void FeatureSums::finishRows(Emitter &emitter, const FeatureSum &sum, int64_t lanes,
                             const PackArray &state, Value output, const Index &firstRow,
                             const Range &rows) {
  emitLoop(emitter, rows, [&](const Index &row) {
    emitLoop(emitter, sum.chunks, [&](const Index &chunk) {
      for (int64_t v = 0; v < sum.vectors; ++v) {
        Pack total = WideSum::load(state, (chunk * lanes + row) * sum.vectors + v).value();
        emitStore(emitter, total[0], output,
                  (firstRow + row) * sum.width +
                      getFirstFeature(emitter, chunk * sum.vectors + v, sum.width, lanes));
      }
    });
  });
}

FeatureSums::FeatureSums(Emitter &emitter, const Tiling &tiling, const SweepArguments &arguments,
                         const FeatureSum &sum)
    : emitter(emitter), tiling(tiling), stage(tiling.stage), arguments(arguments), sum(sum),
      columnSlices(sum.leaves.getSlices(Role::J)), totals(getVectors(sum.totalsAt)),
      columnSums(getVectors(tiling.workingAt)), rowSums(columnSums.from(stage.tile * sum.vectors)) {
}

PackArray FeatureSums::getVectors(int64_t at) const {
  return {emitter, arguments.scratch, at, stage.lanes, stage.lanes, 1, 0};
}

PackArray FeatureSums::getColumns(int64_t slice, const Index &chunk) const {
  return totals.from((chunk + (slice + 1) * sum.chunks) * (stage.tile * sum.vectors));
}

void FeatureSums::start(const Index &firstStep) const {
  emitLoop(emitter, sum.chunks * stage.tile * sum.vectors,
           [&](const Index &at) { totals.fill(at, 0.0); });
  for (int64_t slice = 0; slice < static_cast<int64_t>(columnSlices.size()); ++slice) {
    emitLoop(emitter, {0, {stage.tile, arguments.steps - firstStep}}, [&](const Index &step) {
      emitLoop(emitter, sum.chunks, [&](const Index &chunk) {
        for (int64_t v = 0; v < sum.vectors; ++v)
          getColumns(slice, chunk)
              .store(step * sum.vectors + v,
                     loadFeatures(columnSlices[slice], arguments.firstColumn + firstStep + step,
                                  getFirstFeature(emitter, chunk * sum.vectors + v, sum.width,
                                                  stage.lanes)));
      });
    });
  }
}

Pack FeatureSums::loadFeatures(Value slice, const Index &point, const Index &feature) const {
  auto [argument, start] = FeatureSlice::match(slice);
  return {emitter,
          emitLoad(emitter, totals.zero().getType(), arguments.inputs[argument.getArgNumber()],
                   point * getWidth(argument) + start + feature)};
}

Pack FeatureSums::loadNumber(const Block &block, Value number, const Index &step,
                             const Index &row) const {
  if (auto argument = dyn_cast<BlockArgument>(number)) {
    Role role = ReduceOp(tiling.op).getRole(argument);
    Index point = role == Role::I ? block.firstRow + row : block.tile.getColumn(step);
    return block.tile.loadElement(argument, role == Role::Param ? 0 : point);
  }
  Pack pack = block.tile.broadcastScratch(
      (step * countSlots(number) + tiling.staging.slots.lookup(number) * stage.tile) *
          stage.groupLanes() +
      row);
  return getElementTypeOrSelf(number).isInteger(1) ? pack != 0.0 : pack;
}

/// The rows' state, and the next rows' features.
void FeatureSums::prefetchAtOnce(const Block &block, const Index &first) const {
  for (Value slice : sum.leaves.getSlices(Role::I))
    for (int64_t row = 0; row < sum.rows; ++row)
      arguments.prefetch(emitter, slice, block.firstRow + first + sum.rows + row, block.features[0],
                         sum.vectors * stage.lanes);
  if (!sum.row)
    return;
  PackArray state = getRowState(block, first);
  for (int64_t at = 0; at < 2 * sum.vectors * sum.rows; at += 2)
    state.prefetch(at, 0);
}

PackArray FeatureSums::getRowState(const Block &block, const Index &row) const {
  Index part = row, lane = takeRemainder(emitter, part, stage.lanes);
  return block.tile.getStates()[sum.row.value_or(0)][0].part(part).from(
      (block.chunk * stage.lanes + lane) * (2 * sum.vectors));
}

/// The same, a little at each step.
void FeatureSums::prefetch(const Block &block, const Index &first, const Index &step) const {
  Index turn = step, row = takeRemainder(emitter, turn, sum.rows);
  int64_t pace = llvm::divideCeilSigned((sum.vectors + 1) * stage.lanes * sum.rows, stage.tile);
  for (Value slice : sum.leaves.getSlices(Role::I))
    arguments.prefetch(emitter, slice, block.firstRow + first + sum.rows + row,
                       block.features[0] + turn * pace, 1);
  if (sum.row)
    getRowState(block, first)
        .prefetch(
            0, step * llvm::divideCeilSigned(2 * sum.vectors * stage.lanes * sum.rows, stage.tile));
}

void FeatureSums::sweepRows(const Block &block, const Index &first, int64_t count,
                            bool skipsGuards) const {
  // By value, row and vector.
  using Loaded = DenseMap<std::tuple<Value, int64_t, int64_t>, Pack>;
  Loaded resident;
  for (Value slice : sum.leaves.getSlices(Role::I)) {
    for (int64_t row = 0; row < count; ++row) {
      Index point = block.firstRow + first + row;
      for (auto [v, feature] : llvm::enumerate(block.features))
        resident[{slice, row, v}] = loadFeatures(slice, point, feature);
    }
  }

  // A long burst of prefetches would stall, and a short loop has no time for their addresses.
  constexpr int64_t kLongestBurst = 8;
  bool prefetches = count > 1 && sum.chunks > 1;
  bool isShort = sum.rows * sum.vectors <= kLongestBurst;
  if (prefetches && isShort)
    prefetchAtOnce(block, first);

  Pack zero = totals.zero();
  Packs ofRows(sum.row ? count * sum.vectors : 0, zero);
  ofRows = emitLoop(emitter, block.tile.countSteps(), ofRows, [&](const Index &step, Packs next) {
    if (prefetches && !isShort)
      prefetch(block, first, step);
    Loaded loaded;
    for (int64_t v = 0; v < sum.vectors; ++v) {
      Pack total = columnSums.load(step * sum.vectors + v);
      for (int64_t row = 0; row < count; ++row) {
        auto load = [&](Value value, const Index &) -> Pack {
          bool isNumber = sum.leaves.broadcasts.contains(value);
          if (!isNumber && !sum.leaves.slices.contains(value))
            return {};
          if (auto found = resident.find({value, row, v}); found != resident.end())
            return found->second;
          Pack &pack = loaded[{value, isNumber ? row : -1, isNumber ? -1 : v}];
          const Value *slice = llvm::find(columnSlices, value);
          if (pack)
            return pack;
          if (isNumber)
            return pack = loadNumber(block, skipBroadcast(value), step, first + row);
          if (slice == columnSlices.end())
            return pack = loadFeatures(value, 0, block.features[v]);
          return pack = getColumns(slice - columnSlices.begin(), block.chunk)
                            .load(step * sum.vectors + v);
        };
        FormulaEmitter formula(zero, load, nullptr);
        formula.skipsGuards = skipsGuards;
        total = accumulate(total, formula.get(sum.columnTerm, 0));
        if (sum.row) {
          Pack &own = next[row * sum.vectors + v];
          own = accumulate(own, formula.get(sum.rowTerm, 0));
        }
      }
      columnSums.store(step * sum.vectors + v, total);
    }
    return next;
  });
  for (auto [number, own] : llvm::enumerate(ofRows))
    rowSums.store(first * sum.vectors + static_cast<int64_t>(number), own);
}

void FeatureSums::sweep(const Block &block, bool skipsGuards) const {
  // The sums past the last step and row are zero too, for `hasNan`.
  emitLoop(emitter, {0, Index(countWorkingVectors()), countChains()}, [&](const Index &at) {
    for (int64_t chain = 0; chain < countChains(); ++chain)
      columnSums.fill(at + chain, 0.0);
  });
  Index whole = 0;
  if (skipsGuards && sum.rows > 1) {
    whole = quotient(emitter, block.rows, sum.rows) * sum.rows;
    emitLoop(emitter, {0, whole, sum.rows},
             [&](const Index &first) { sweepRows(block, first, sum.rows, skipsGuards); });
  }
  emitLoop(emitter, {whole, block.rows},
           [&](const Index &row) { sweepRows(block, row, 1, skipsGuards); });
}

/// A sum of the sums is NaN if any is. If it only overflows both ways, the guards do no harm.
Value FeatureSums::hasNan() const {
  return anyIsNan(emitLoop(emitter, {0, Index(countWorkingVectors()), countChains()},
                           Packs(countChains(), totals.zero()), [&](const Index &at, Packs next) {
                             for (int64_t chain = 0; chain < countChains(); ++chain)
                               next[chain] = next[chain] + columnSums.load(at + chain);
                             return next;
                           }));
}

void FeatureSums::add(SweepTile &tile) const {
  Index before = tile.group * stage.groupLanes(), steps = tile.countSteps();
  Index rows = minimum(emitter, arguments.rows - before, stage.groupLanes());
  emitLoop(emitter, sum.chunks, [&](const Index &chunk) {
    Block block{tile, chunk, arguments.firstRow + before, rows, {}};
    for (int64_t v = 0; v < sum.vectors; ++v)
      block.features.push_back(
          getFirstFeature(emitter, chunk * sum.vectors + v, sum.width, stage.lanes));
    sweep(block, /*skipsGuards=*/true);
    if (llvm::any_of(sum.getTerms(), hasGuards))
      emitIf(emitter, seldom(emitter, hasNan()), [&] { sweep(block, /*skipsGuards=*/false); });

    PackArray ofChunk = totals.from(chunk * (stage.tile * sum.vectors));
    emitLoop(emitter, steps * sum.vectors,
             [&](const Index &at) { ofChunk.store(at, ofChunk.load(at) + columnSums.load(at)); });
    if (!sum.row)
      return;
    PackArray states = tile.getStates()[*sum.row][0];
    int64_t size = stage.lanes * sum.vectors;
    emitLoop(emitter, stage.parts, [&](const Index &part) {
      emitLoop(emitter, {0, {size, rows * sum.vectors - part * size}}, [&](const Index &at) {
        WideSum::load(states.part(part), chunk * size + at)
            .plus(rowSums.load(part * size + at))
            .store(states.part(part), chunk * size + at);
      });
    });
  });
}

void FeatureSums::flush(const Index &firstStep) const {
  emitLoop(emitter, {0, {stage.tile, arguments.steps - firstStep}}, [&](const Index &step) {
    emitLoop(emitter, sum.chunks, [&](const Index &chunk) {
      for (int64_t v = 0; v < sum.vectors; ++v)
        emitStore(emitter, totals.load((chunk * stage.tile + step) * sum.vectors + v)[0],
                  arguments.sideOutputs[sum.side],
                  (firstStep + step) * sum.width +
                      getFirstFeature(emitter, chunk * sum.vectors + v, sum.width, stage.lanes));
    });
  });
}
