#include "Task.h"

#include "../Emit/Warp.h"
#include "../Stages/FormulaTile.h"
#include "kred/Runtime/DeviceAbi.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace kred;

Task::Task(KernelBuilder &kernel, const Layout &layout, bool merges)
    : emitter(kernel.emitter), layout(layout), thread(getThreadInBlock(emitter)),
      block(kernel.getBlock()), list{}, rowOrder{}, columnOrder{}, scratch{} {
  Index number = kernel.addNumber() + block;
  for (Index *word : {&rows, &columns, &rowBlocks, &splits, &columnsPerSplit})
    *word = kernel.addNumber();
  Index innerItems = kernel.addNumber();
  phase = kernel.addNumber();
  scratch = kernel.addAddress(layout.floatType);
  for (const Reducer::Field &field : layout.fields)
    fields.push_back(kernel.addAddress(field.element));

  if (layout.stage.isListed()) {
    list = kernel.addAddress(emitter.builder.getI64Type());
    if (isOrdered())
      for (DeviceArray *order : {&rowOrder, &columnOrder})
        *order = kernel.addAddress(emitter.builder.getI32Type());
    Index at = number * (sizeof(ListedTask) / sizeof(int64_t));
    for (Index *word : {&number, &firstRow, &rows, &firstSpan, &spansEnd})
      *word = readIndex(list, std::exchange(at, at + 1));
    splits = 1;
  } else {
    Index rowBlock = takeRemainder(emitter, number, rowBlocks);
    split = merges ? 0 : takeRemainder(emitter, number, splits);
    firstSplit = product(emitter, product(emitter, number, splits), rowBlocks) + rowBlock;
    firstRow = rowBlock * layout.stage.groupLanes();
  }
  Index inner = takeRemainder(emitter, number, innerItems);
  auto addBuffer = [&](Type element) {
    return Buffer{kernel.addArray(element).get({number, inner}), kernel.addNumber()};
  };
  for (Value input : layout.op->getOperands())
    inputs.push_back(addBuffer(getElementTypeOrSelf(input)));
  for (const Reduction &reduction : layout.rowReductions)
    for (Value result : reduction.results)
      outputs.push_back(addBuffer(getElementTypeOrSelf(result)));
  for (const Reduction &reduction : layout.sideReductions)
    sideOutputs.push_back(addBuffer(reduction.reducer.getKeep() == Keep::Scatter
                                        ? emitter.builder.getI64Type()
                                        : layout.floatType));

  Index team = thread;
  lane = takeRemainder(emitter, team, layout.team);
  firstRow = firstRow + team * layout.stage.parts;
  for (int64_t part = 0; part < layout.stage.parts; ++part) {
    Index place = minimum(emitter, firstRow + part, rows - 1);
    clampedRows.push_back(isOrdered() ? readIndex(rowOrder, place) : place);
  }
}

Index Task::readIndex(const DeviceArray &array, const Index &at) const {
  Value word = emitLoad(emitter, array.getElementType(), array.memory, at);
  return Index(emitter.create<arith::IndexCastOp>(emitter.builder.getIndexType(), word));
}

Index Task::getColumn(const Index &place) const {
  return isOrdered() ? readIndex(columnOrder, place) : place;
}

void Task::forEachSpan(function_ref<void(const Index &, const Index &)> body) const {
  if (layout.stage.isListed())
    return emitLoop(emitter, {firstSpan, spansEnd, 2}, [&](const Index &at) {
      Index first = readIndex(list, at);
      body(first, first + readIndex(list, at + 1));
    });
  Index first = product(emitter, split, columnsPerSplit);
  body(first, minimum(emitter, first + columnsPerSplit, columns));
}

void Task::ifHasRows(function_ref<void()> then) const {
  emitIf(emitter, isLess(emitter, firstRow, rows), then);
}

PackArray Task::getScratch(const Index &at, int64_t stride, int64_t parts) const {
  int64_t threads = layout.stage.threads;
  return scratch
      .from(block * (layout.stage.scratchBytes / bytesOf(layout.floatType)) + at * threads + thread)
      .asPacks(stride * threads, parts, threads);
}

States Task::makeStates(function_ref<PackArray(size_t)> make) const {
  States states;
  size_t field = 0;
  for (const Layout::Group &group : layout.groups) {
    states.emplace_back();
    for (size_t count = group.reducer->getFields().size(); count > 0; --count)
      states.back().push_back(make(field++));
  }
  return states;
}

States Task::allocateStates() const {
  int64_t parts = layout.stage.parts;
  return makeStates([&](size_t field) {
    auto [element, width] = layout.fields[field];
    return PackArray(emitter, emitter.allocateOnStack(element, width * parts), 0, 1, parts, parts,
                     1);
  });
}

States Task::getStatesAt(const Index &slot) const {
  int64_t parts = layout.stage.parts, threads = layout.stage.threads;
  return makeStates([&](size_t field) {
    return fields[field]
        .from(slot * (layout.fields[field].width * parts * threads) + thread)
        .asPacks(parts * threads, parts, threads);
  });
}

States Task::getStatesOfSplit(const Index &other) const {
  return getStatesAt(firstSplit + product(emitter, rowBlocks, other));
}

States Task::getWorkingStates() const {
  if (!layout.stage.stateInMemory)
    return allocateStates();
  // With one split no state outlives its block, so each launch reuses the same memory.
  Value own = materialize(emitter, firstSplit + product(emitter, rowBlocks, split));
  return getStatesAt(Index(emitter.create<arith::SelectOp>(isLess(emitter, 1, splits), own,
                                                           materialize(emitter, block))));
}

void Task::forEachElement(const States &a, const States &b,
                          function_ref<void(const PackArray &, const PackArray &)> body) const {
  llvm::SaveAndRestore unrolling(emitter.unrolls, !layout.stage.stateInMemory);
  const Reducer::Field *field = layout.fields.begin();
  for (auto [first, second] : llvm::zip_equal(a, b))
    for (size_t number = 0; number < first.size(); ++number)
      emitLoop(emitter, field++->width, [&, &first = first, &second = second](const Index &at) {
        body(first[number].from(at), second[number].from(at));
      });
}

void Task::init(const States &states) const {
  llvm::SaveAndRestore unrolling(emitter.unrolls, !layout.stage.stateInMemory);
  for (auto [group, state] : llvm::zip_equal(layout.groups, states))
    group.reducer->init(emitter, state);
}

void Task::copy(const States &from, const States &to) const {
  forEachElement(from, to, [](const PackArray &a, const PackArray &b) { b.store(0, a.load()); });
}

void Task::merge(const States &states, const States &others) const {
  llvm::SaveAndRestore unrolling(emitter.unrolls, !layout.stage.stateInMemory);
  for (auto [group, state, other] : llvm::zip_equal(layout.groups, states, others))
    group.reducer->merge(emitter, state, other);
}

void Task::mergeTeam(const States &states) const {
  if (layout.team == 1 || layout.isCooperative)
    return;
  States others = allocateStates();
  emitLoop(emitter, llvm::Log2_64(kWarp), [&](const Index &round) {
    Pack shift(emitter, materialize(emitter, round));
    Index bit(apply<arith::ShLIOp>(shift.likeInteger(1), shift)[0]);
    forEachElement(states, others, [&](const PackArray &own, const PackArray &other) {
      other.store(0, shuffle(own.load(), Shuffle::Across, bit));
    });
    merge(states, others);
  });
}

void Task::finish(const States &states) const {
  llvm::SaveAndRestore unrolling(emitter.unrolls, !layout.stage.stateInMemory);
  ArrayRef<Buffer> rest = outputs;
  auto finishGroup = [&](const Layout::Group &group, State state) {
    group.reducer->finish(emitter, state, [&](size_t result, Index position, const Pack &value) {
      if (layout.joinsSums)
        result = locateFeature(group.results, position.offset);
      const DeviceArray &output = rest[result].data;
      Pack widened = value.cast<arith::ExtSIOp>(output.getElementType());
      for (int64_t part = 0; part < layout.stage.parts; ++part)
        emitIf(emitter, isLess(emitter, firstRow + part, rows), [&] {
          Index row = isOrdered() ? getRow(part) : firstRow + part;
          output.store(row * layout.getRowSize(group.results[result]) + position,
                       widened.getPart(part));
        });
    });
    rest = rest.drop_front(group.results.size());
  };
  emitIf(emitter, isLess(emitter, lane, layout.isCooperative ? kWarp : 1), [&] {
    for (auto [group, state] : llvm::zip_equal(layout.groups, states))
      finishGroup(group, state);
  });
}
