#include "SweepTile.h"

#include "Expansion.h"
#include "Folds.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace kred;

SweepArguments::SweepArguments(const Tiling &tiling, ValueRange buffers, ArrayRef<Index> numbers,
                               bool isMasked)
    : inputs(buffers.take_front(tiling.op->getNumOperands())), packed(buffers[inputs.size()]),
      scratch(buffers[inputs.size() + 1]),
      fields(buffers.slice(inputs.size() + 2, tiling.fields.size())),
      sideOutputs(buffers.drop_front(inputs.size() + 2 + fields.size()).drop_back(isMasked)),
      masks(isMasked ? buffers.back() : Value()),
      order(tiling.isUnordered() ? buffers.back() : Value()), firstRow(numbers[0]),
      groups(numbers[1]), firstColumn(numbers[2]), steps(tiling.isMap() ? Index(1) : numbers[3]),
      rows(numbers[4]), inputRows(numbers.drop_front(5)) {}

void SweepArguments::prefetch(Emitter &emitter, Value slice, const Index &point,
                              const Index &feature, int64_t count) const {
  constexpr int64_t kCacheLineBits = 512;
  auto [argument, start] = FeatureSlice::match(slice);
  int64_t line = kCacheLineBits / getElementTypeOrSelf(slice).getIntOrFloatBitWidth();
  for (int64_t offset = 0; offset < count; offset += line)
    emitPrefetch(emitter, inputs[argument.getArgNumber()],
                 point * getWidth(argument) + feature + start + offset);
}

SweepTile::SweepTile(Emitter &emitter, const Tiling &tiling, const SweepArguments &arguments,
                     Index group, Index firstStep)
    : FormulaTile(emitter, tiling.op, tiling.staging), tiling(tiling), arguments(arguments),
      group(std::move(group)), firstStep(std::move(firstStep)), stage(tiling.stage),
      rowsInLanes(stage.schedule == Schedule::Rows) {}

SmallVector<SmallVector<PackArray>> SweepTile::getStates() const {
  return tiling.getStates(emitter, arguments.fields, group * stage.parts, stage.parts);
}

Pack SweepTile::countLanes(VectorType type, size_t parts) const {
  return Pack(emitter, {}).generate(parts, [&](size_t part) {
    auto lanes = llvm::map_to_vector(llvm::seq(stage.lanes), [&](int64_t lane) {
      return APInt(type.getElementTypeBitWidth(), part * stage.lanes + lane);
    });
    return emitter.constant(DenseElementsAttr::get(type, lanes));
  });
}

PackArray SweepTile::getScratch(int64_t slot) {
  return scratch((tiling.staging.slotCount + slot) * stage.tile);
}

Pack SweepTile::getUnorderedColumn(const Index &step, VectorType type) {
  return loadBroadcast(emitter, type.getNumElements(), arguments.order, getColumn(step))
      .cast<arith::ExtSIOp>(type.getElementType());
}

Pack SweepTile::getColumns(const Pack &numbers, const Index &firstPart) {
  auto type = cast<VectorType>(numbers.getType());
  if (isUnordered()) {
    VectorType narrow = type.clone(emitter.builder.getI32Type());
    Value all = emitter.integer(type.clone(emitter.builder.getI1Type()), -1);
    Pack columns = numbers.generate(numbers.size(), [&](size_t part) {
      return emitter.create<vector::GatherOp>(narrow, arguments.order,
                                              materialize(emitter, getColumn(0)), numbers[part],
                                              all, emitter.integer(narrow, 0));
    });
    return columns.cast<arith::ExtSIOp>(type.getElementType());
  }
  if (rowsInLanes)
    return numbers + splatIndex(emitter, getColumn(0), type);
  Index first = arguments.firstColumn + firstStep * stage.groupLanes() + firstPart * stage.lanes;
  return numbers * stage.groupLanes() + countLanes(type, numbers.size()) +
         splatIndex(emitter, first, type);
}

void SweepTile::emitStaged(ArrayRef<Value> values) {
  const TiledFold *fold = tiling.findFold(values[0].getDefiningOp());
  if (!fold)
    FormulaTile::emitStaged(values);
  else if (fold->isExpanded())
    emitExpansion(*this, *fold);
  else
    emitDirectFold(*this, *fold);
}

Pack SweepTile::evaluate(const Index &step, function_ref<Pack(FormulaEmitter &)> compute,
                         const PackArray *columns) {
  auto loader = [&](BlockArgument argument, const Index &feature) {
    if (columns && op.getRole(argument) == Role::J)
      return columns->load(feature);
    return loadOperand(argument, feature, step);
  };
  return emitStep(step, scratch(0).zero(), loader, {},
                  [&](const Index &, FormulaEmitter &formula, const Packs &) {
                    return Packs{compute(formula)};
                  })[0];
}

Pack SweepTile::addShare(Operation *fold, const Index &step, const Index &part,
                         const Index &feature, const Pack &total, const PackArray *columns) {
  llvm::SaveAndRestore narrowed(onlyPart, std::optional(part));
  std::optional<PackArray> own = columns ? std::optional(columns->part(part)) : std::nullopt;
  return evaluate(
      step, [&](FormulaEmitter &formula) { return formula.addShare(fold, feature, total); },
      own ? &*own : nullptr);
}

Pack SweepTile::computeTerm(Value term, const Index &step, Value value, const Pack &pack) {
  return evaluate(step, [&](FormulaEmitter &formula) {
    formula.define(value, pack);
    return filter(formula.get(term, 0), step);
  });
}

Pack SweepTile::filter(const Pack &term, const Index &step) {
  if (!arguments.masks)
    return term;
  Builder &builder = emitter.builder;
  Pack bits(emitter, emitLoad(emitter, VectorType::get(1, builder.getI64Type()), arguments.masks,
                              firstStep + step));
  Pack counts = bits.generate(stage.parts, [&](size_t part) {
    Pack own = (bits >> static_cast<int>(part * stage.lanes))
                   .cast<arith::TruncIOp>(builder.getIntegerType(stage.lanes));
    return emitter.create<vector::BitCastOp>(VectorType::get(stage.lanes, builder.getI1Type()),
                                             own[0]);
  });
  return select(counts, term, neutral);
}

Packs SweepTile::emitSteps(const Packs &initial, StepBody body) {
  Range steps(0, {stage.tile, arguments.steps - firstStep});
  return emitLoop(emitter, steps, initial, [&](const Index &step, const Packs &carried) {
    Operation *loop = emitter.builder.getInsertionBlock()->getParentOp();
    hoisted.clear();
    if (!rowsInLanes && !std::exchange(prefetched, true))
      prefetchNextBlock(step);
    auto loader = [&](BlockArgument argument, const Index &feature) {
      return load(argument, feature, step, loop);
    };
    return emitStep(step, scratch(0).zero(), loader, carried, body);
  });
}

/// Packing alone would leave the memory idle while rows are swept, and the core idle while it
/// waits for the next columns. So the first rows each fetch a share of them.
void SweepTile::prefetchNextBlock(const Index &step) {
  constexpr int64_t kSharingRows = 8;
  Index turn = group - quotient(emitter, group, kSharingRows) * kSharingRows;
  for (Value argument : llvm::make_first_range(tiling.packed)) {
    if (isWide(argument))
      continue;
    int64_t perStep = stage.groupLanes() * getWidth(argument),
            share = llvm::divideCeilSigned(perStep, kSharingRows);
    arguments.prefetch(emitter, argument, arguments.firstColumn,
                       (arguments.steps + firstStep + step) * perStep + turn * share, share);
  }
}

PackArray SweepTile::scratch(const Index &at) const {
  int64_t size = stage.groupLanes();
  PackArray packs(emitter, arguments.scratch, at * size, stage.lanes, size, stage.parts,
                  stage.lanes);
  return onlyPart ? packs.part(*onlyPart) : packs;
}

PackArray SweepTile::getPacked(const Index &number) const {
  int64_t size = tiling.packedWidth * stage.lanes;
  PackArray features(emitter, arguments.packed, number * (stage.parts * size), stage.lanes,
                     stage.lanes, stage.parts, size);
  return onlyPart ? features.part(*onlyPart) : features;
}

Pack SweepTile::broadcastScratch(const Index &at) const {
  return loadBroadcast(emitter, stage.lanes, arguments.scratch, at);
}

PackArray SweepTile::stagedFeatures(Value value, const Index &step) const {
  return scratch(step * countSlots(value) + tiling.staging.slots.lookup(value) * stage.tile);
}

Pack SweepTile::load(BlockArgument argument, const Index &feature, const Index &step,
                     Operation *loop) {
  // LLVM cannot tell that the loop's stores leave the operands alone, so we hoist their loads.
  Role role = op.getRole(argument);
  if (role == Role::J || role == Role::Pair || !feature.isConstant())
    return loadOperand(argument, feature, step);
  std::pair<Value, int64_t> key(argument, feature.offset);
  if (hoisted.contains(key))
    return hoisted[key];
  if (static_cast<int64_t>(hoisted.size()) * stage.parts >= tiling.target.vectorRegisters / 2)
    return loadOperand(argument, feature, step);
  OpBuilder::InsertionGuard guard(emitter.builder);
  emitter.builder.setInsertionPoint(loop);
  return hoisted[key] = loadOperand(argument, feature, step);
}

Pack SweepTile::loadOperand(BlockArgument argument, const Index &feature, const Index &step) {
  if (tiling.packed.contains(argument))
    return getPacked(rowsInLanes ? group : firstStep + step)
        .load(feature + tiling.packed.lookup(argument));
  Role role = op.getRole(argument);
  Index row = 0;
  if (role == Role::Pair)
    row = getPairNumber(step);
  else if (role != Role::Param)
    row = role == Role::I ? getRow() : getColumn(step);
  return loadElement(argument, row * getWidth(argument) + feature);
}

Pack SweepTile::loadElement(BlockArgument argument, const Index &at) {
  return loadBroadcast(emitter, stage.lanes, arguments.inputs[argument.getArgNumber()], at);
}
