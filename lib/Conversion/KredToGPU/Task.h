// What one thread of a stage's kernel works on: its rows, its arrays and its states.

#ifndef KRED_CONVERSION_KREDTOGPU_TASK_H
#define KRED_CONVERSION_KREDTOGPU_TASK_H

#include "KernelBuilder.h"
#include "Layout.h"

namespace kred {

/// One for each of the layout's groups.
using States = llvm::SmallVector<llvm::SmallVector<PackArray>>;

class Task {
public:
  struct Buffer {
    /// Of this task's batch item.
    DeviceArray data;
    Index rows;
  };

  /// Declares the kernel's words. A task of a merge has split 0.
  Task(KernelBuilder &kernel, const Layout &layout, bool merges);

  /// Rows past the last repeat it.
  Index getRow(int64_t part) const { return clampedRows[part]; }
  /// Whether its rows and spans count places in an order, not the caller's numbers.
  bool isOrdered() const { return layout.stage.helper != Pruning::Dense; }
  Index getColumn(const Index &place) const;
  /// The same for all threads of a team.
  void ifHasRows(llvm::function_ref<void()> then) const;
  /// Emits `body` for each run of the task's columns. They are the same for the whole block.
  void forEachSpan(llvm::function_ref<void(const Index &first, const Index &end)> body) const;
  /// This thread's share of the scratch memory, from float number `at` on.
  PackArray getScratch(const Index &at, int64_t stride, int64_t parts) const;

  States allocateStates() const;
  /// Where the task of another split of the same rows leaves its states.
  States getStatesOfSplit(const Index &other) const;
  /// The states that a sweep works on.
  States getWorkingStates() const;

  // These take states where the layout has them: in registers or in memory.
  void init(const States &states) const;
  void copy(const States &from, const States &to) const;
  void merge(const States &states, const States &others) const;
  /// Leaves in each thread of a team the states of them all.
  void mergeTeam(const States &states) const;
  void finish(const States &states) const;

  Emitter &emitter;
  const Layout &layout;
  /// With a list, `rows` is the end of this task's.
  Index rows, splits, phase;
  Index split, thread;
  /// The thread's place in its team.
  Index lane;
  llvm::SmallVector<Buffer> inputs, outputs, sideOutputs;

private:
  Index readIndex(const DeviceArray &array, const Index &at) const;
  States getStatesAt(const Index &slot) const;
  States makeStates(llvm::function_ref<PackArray(size_t field)> make) const;
  /// Calls `body` for each element of each field.
  void forEachElement(const States &a, const States &b,
                      llvm::function_ref<void(const PackArray &, const PackArray &)> body) const;

  Index block, rowBlocks, firstRow, columns, columnsPerSplit;
  DeviceArray list, rowOrder, columnOrder;
  /// Where this task's spans start and end in the list.
  Index firstSpan, spansEnd;
  /// The number of the task that sweeps split 0 of these rows.
  Index firstSplit;
  llvm::SmallVector<Index> clampedRows;
  DeviceArray scratch;
  llvm::SmallVector<DeviceArray> fields;
};

} // namespace kred

#endif // KRED_CONVERSION_KREDTOGPU_TASK_H
