#include "ThreadTile.h"

#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace kred;

RowOperands::RowOperands(const Task &task) : task(task) {
  Emitter &emitter = task.emitter;
  task.ifHasRows([&] {
    for (Value argument : llvm::make_first_range(task.layout.packed))
      emitLoop(emitter, getWidth(argument), [&](const Index &c) {
        getPacked(argument).store(c, read(cast<BlockArgument>(argument), c));
      });
  });
  prologueEnd = &*std::prev(emitter.builder.getInsertionPoint());
}

PackArray RowOperands::getPacked(Value argument) const {
  int64_t parts = task.layout.stage.parts;
  return task.getScratch(task.layout.packed.lookup(argument) * parts, parts, parts);
}

Pack RowOperands::read(BlockArgument argument, const Index &feature) const {
  const DeviceArray &array = task.inputs[argument.getArgNumber()].data;
  if (ReduceOp(task.layout.op).getRole(argument) == Role::Param)
    return array.load(feature);
  return Pack(task.emitter, {}).generate(task.layout.stage.parts, [&](size_t part) {
    return array.load(task.getRow(static_cast<int64_t>(part)) * getWidth(argument) + feature)[0];
  });
}

Pack RowOperands::load(BlockArgument argument, const Index &feature) {
  if (task.layout.packed.contains(argument))
    return getPacked(argument).load(feature);
  constexpr size_t kMostRegisters = 80;
  std::pair<Value, int64_t> key(argument, feature.offset);
  if (!feature.isConstant() || (!held.contains(key) && registers >= kMostRegisters))
    return read(argument, feature);
  Pack &pack = held[key];
  if (!pack) {
    OpBuilder::InsertionGuard guard(task.emitter.builder);
    task.emitter.builder.setInsertionPoint(prologueEnd);
    pack = read(argument, feature);
    registers += pack.size() * pack.getBitWidth() / 32;
  }
  return pack;
}

void Slab::fill(const Task &task) const {
  Emitter &emitter = task.emitter;
  const Layout &layout = task.layout;
  if (layout.shared.empty())
    return;
  // Until all are done with the last slab.
  emitter.create<gpu::BarrierOp>();
  for (const auto &entry : layout.shared) {
    int64_t width = getWidth(entry.first);
    DeviceArray source = task.inputs[cast<BlockArgument>(entry.first).getArgNumber()].data;
    source = task.isOrdered() ? source : source.from(first * width);
    emitLoop(emitter, {task.thread, count * width, layout.stage.threads}, [&](const Index &at) {
      Index column = at, feature = takeRemainder(emitter, column, width);
      Index from = task.isOrdered() ? task.getColumn(first + column) * width + feature : at;
      memory.store(column * layout.sharedWidth + feature + entry.second, source.load(from));
    });
  }
  emitter.create<gpu::BarrierOp>();
}

ThreadTile::ThreadTile(const Task &task, RowOperands &rowOperands, const Slab &slab,
                       Index firstStep, int64_t steps)
    : FormulaTile(task.emitter, task.layout.op, task.layout.staging), task(task),
      layout(task.layout), rowOperands(rowOperands), slab(slab), firstStep(std::move(firstStep)),
      steps(steps) {
  if (layout.countStaged() > 0 && !layout.stagesInMemory)
    stagedRegisters = emitter.allocateOnStack(layout.floatType, layout.countStaged());
}

/// All the steps go through a loop over features together, so each load serves several pairs.
void ThreadTile::emitStagedValues() {
  llvm::SaveAndRestore together(span, steps);
  FormulaTile::emitStagedValues();
}

PackArray ThreadTile::stagedFeatures(Value value, const Index &step) const {
  int64_t parts = layout.stage.parts, stride = layout.tile * parts;
  Index first = step * parts + layout.staging.slots.lookup(value) * stride;
  if (layout.stagesInMemory)
    return task.getScratch(first + layout.packedWidth * parts, stride, span * parts);
  return {emitter, stagedRegisters, first, 1, stride, span * parts, 1};
}

PackArray ThreadTile::getScratch(int64_t slot) {
  int64_t parts = layout.stage.parts;
  Value &registers = slotRegisters[slot];
  if (!registers)
    registers = emitter.allocateOnStack(layout.floatType, steps * parts);
  return {emitter, registers, 0, 1, parts, parts, 1};
}

int64_t ThreadTile::getChunk(int64_t packs) const {
  int64_t accumulators = layout.joinsSums ? kMaxUnrolledWidth : kMaxUnrolledWidth / 2;
  return std::max<int64_t>(1, accumulators / packs);
}

Index ThreadTile::getPlace(const Index &step) const {
  Index place = (firstStep + step) * layout.team + task.lane;
  return layout.isCooperative ? minimum(emitter, place, slab.count - 1) : place;
}

Pack ThreadTile::getColumns(const Pack &numbers, const Index &) {
  auto splat = [&](const Index &index) {
    return splatIndex(emitter, index, cast<VectorType>(numbers.getType()));
  };
  Pack columns = numbers * layout.team + splat(slab.first + firstStep * layout.team + task.lane);
  Pack own = columns;
  if (task.isOrdered()) {
    Pack place(emitter, emitter.create<vector::ExtractOp>(columns[0], 0).getResult());
    Index at(place.cast<arith::IndexCastOp>(emitter.builder.getIndexType())[0]);
    own = splat(task.getColumn(minimum(emitter, at, slab.first + slab.count - 1)));
  }
  return layout.isCooperative ? select(columns < splat(slab.first + slab.count), own, -1) : own;
}

Packs ThreadTile::emitSteps(const Packs &initial, StepBody body) {
  int64_t run = std::min(steps, layout.unrolled);
  auto emitRun = [&](const Index &first, Packs carried) {
    for (int64_t step = 0; step < run; step += span)
      carried = emitFrom(first + step, carried, body);
    return carried;
  };
  return run == steps ? emitRun(0, initial)
                      : emitLoop(emitter, {0, Index(steps), run}, initial, emitRun);
}

Packs ThreadTile::emitFrom(const Index &step, const Packs &carried, StepBody body) {
  int64_t parts = layout.stage.parts;
  Pack zero =
      Pack(emitter, emitter.integer(VectorType::get(1, layout.floatType), 0)).spread(span * parts);
  auto load = [&](BlockArgument argument, const Index &feature) {
    Role role = op.getRole(argument);
    if (role == Role::Pair)
      return loadElement(argument, getPairNumber(step));
    if (role != Role::J) {
      Pack rows = rowOperands.load(argument, feature);
      return rows.size() == 1
                 ? rows
                 : zero.generate(zero.size(), [&](size_t part) { return rows[part % parts]; });
    }
    Packs columns;
    for (int64_t next = 0; next < span; ++next)
      columns.push_back(loadColumn(argument, feature, step + next));
    return span == 1
               ? columns[0]
               : zero.generate(zero.size(), [&](size_t part) { return columns[part / parts][0]; });
  };
  return emitStep(step, zero, load, carried, body);
}

Pack ThreadTile::loadColumn(BlockArgument argument, const Index &feature, const Index &step) {
  if (!layout.shared.contains(argument))
    return loadElement(argument, getColumn(step) * getWidth(argument) + feature);
  DeviceArray column = slab.memory.from(getPlace(step) * layout.sharedWidth);
  Index at = feature + layout.shared.lookup(argument);
  if (!at.isConstant())
    return column.load(at);
  // The features of one vector all make the same load, which CSE then shares.
  int64_t within = at.offset % layout.loadWidth;
  Value vector = emitter.create<vector::LoadOp>(
      VectorType::get(layout.loadWidth, layout.floatType), column.memory,
      materialize(emitter, column.base + at - within), /*nontemporal=*/false,
      llvm::MaybeAlign(layout.loadWidth * bytesOf(layout.floatType)));
  return {emitter, emitter.create<vector::ShuffleOp>(vector, vector, ArrayRef(within)).getResult()};
}

Pack ThreadTile::loadElement(BlockArgument argument, const Index &at) {
  return task.inputs[argument.getArgNumber()].data.load(at);
}

Index ThreadTile::countRows(BlockArgument argument) const {
  return task.inputs[argument.getArgNumber()].rows;
}
