// Calls one stage's functions on a few rows, with memory of its own.

#ifndef KRED_RUNTIME_PRUNING_CALLER_H
#define KRED_RUNTIME_PRUNING_CALLER_H

#include "../Memory.h"
#include "kred/Runtime/Plan.h"

namespace kred {

class Caller {
public:
  /// There is room for `rows`, a multiple of a group's.
  Caller(const Stage &stage, int64_t rows)
      : stage(stage), rows(rows), used(rows),
        buffers(stage.inputs.size() + 3 + stage.fields.size()),
        others(stage.fields.size() + std::max<size_t>(2, stage.outputs.size())) {}

  Status allocate(Workspace &workspace) {
    void **next = &buffers[stage.inputs.size()];
    List<int64_t> sizes{rows * stage.packedBytes, stage.scratchBytes};
    for (const Stage::Field &field : stage.fields)
      sizes.push_back(rows * field.width * field.elementBytes);
    for (int64_t bytes : sizes) {
      char *memory = nullptr;
      if (Status status = workspace.allocate(bytes, memory); status.failed())
        return status;
      *next++ = memory;
    }
    std::copy_n(&buffers[stage.inputs.size() + 2], stage.fields.size(), others.begin());
    return {};
  }

  void *&input(size_t number) { return buffers[number]; }
  void *&packed() { return buffers[stage.inputs.size()]; }
  /// The caller's numbers of the columns, which decide ties.
  void *&order() { return buffers.back(); }
  void *&output(size_t number) { return others[stage.fields.size() + number]; }

  /// Later calls leave out the groups past these rows.
  void useRows(int64_t count) { used = divideUp(count, stage.groupLanes()) * stage.groupLanes(); }

  void pack(int64_t first, int64_t count) {
    const int64_t numbers[] = {first, count, rows / stage.lanes, first + count, 1};
    if (stage.pack)
      stage.pack(buffers.data(), numbers);
  }
  void init() { callOnVectors(stage.init); }
  void sweep(int64_t firstColumn, int64_t columns) {
    const int64_t numbers[] = {0, used / stage.groupLanes(), firstColumn, columns, used};
    stage.sweep(buffers.data(), numbers);
  }
  /// These two write to the outputs.
  void finish(int64_t count) {
    const int64_t numbers[] = {0, count};
    stage.finish(others.data(), numbers);
  }
  void findLimits() { callOnVectors(stage.limits); }

private:
  void callOnVectors(StageFunction function) {
    int64_t vectors = used / stage.lanes;
    function(others.data(), &vectors);
  }

  const Stage &stage;
  int64_t rows, used;
  List<void *> buffers, others;
};

} // namespace kred

#endif // KRED_RUNTIME_PRUNING_CALLER_H
