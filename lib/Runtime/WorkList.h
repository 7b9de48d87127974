// Cuts the pairs of a stage into tasks, and tasks into blocks.

#ifndef KRED_RUNTIME_WORKLIST_H
#define KRED_RUNTIME_WORKLIST_H

#include "kred/Runtime/Plan.h"

namespace kred {

/// The numbers of a sweep that describe its block.
constexpr size_t kBlockNumbers = 5;

struct Span {
  int64_t end() const { return first + count; }

  int64_t first, count;
};

/// Some rows of one batch item, against some columns. It has a state to itself.
struct Task {
  int64_t item;
  Span rows, columns;
};

/// The list that covers every pair. It follows from the sizes and the thread count alone, so the
/// results never depend on timing.
///
/// When rows are too few to occupy the threads, consecutive tasks share their rows and split the
/// columns into segments. A second wave then merges their states, in order.
///
/// A stage with ranges or side outputs has no segments. The tasks of the second kind each write,
/// for one block, `shareBytes` for each column and `pairBytes` for each pair.
struct DenseWorkList {
  DenseWorkList(const Stage &stage, int64_t items, int64_t rows, int64_t columns,
                int availableThreads, int64_t shareBytes, int64_t pairBytes);

  int64_t size() const { return items * rowBlocks * segments; }
  Task operator[](int64_t number) const;
  /// Ranges leave only so much of the work.
  void lowerCost(double left);

  int64_t items, rows, columns;
  int threads = 1;
  int64_t rowsPerTask = 1, rowBlocks = 1;
  int64_t columnsPerTask = 1, segments = 1;
  /// One call of `sweep`: short enough to stay in cache, and to leave Ctrl-C a chance.
  int64_t columnsPerBlock = 1;
  /// Roughly, the instructions of the whole list.
  double cost = 0;

  /// Fewer instructions than this are done before a worker would have woken up.
  static constexpr int64_t kLeastPerThread = 400'000;
  static constexpr int64_t kMostRows = 256;
  /// With side outputs: the tasks that a thread should find in each round.
  static constexpr int64_t kTasksPerRound = 4;
};

} // namespace kred

#endif // KRED_RUNTIME_WORKLIST_H
