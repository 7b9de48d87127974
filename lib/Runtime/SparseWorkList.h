// Cuts the pairs of a stage with ranges into tasks.

#ifndef KRED_RUNTIME_SPARSEWORKLIST_H
#define KRED_RUNTIME_SPARSEWORKLIST_H

#include "Bands.h"
#include "View.h"

namespace kred {

/// Some rows of one band; or several low bands, which share a group of lanes by masks.
struct SparseTask {
  Span rows;
  const Band *bands;
  int64_t bandCount;
  /// Those that the bands refer to.
  const Span *spans;
};

/// Every row is in one task, which has all its columns.
class SparseWorkList {
public:
  /// `dense` is the list that would cover all pairs, and gives the sizes of tasks.
  SparseWorkList(const Stage &stage, const DenseWorkList &dense, const View &ranges);

  Status build(const List<int64_t> &batch, Progress &progress);

  int64_t size() const { return ends.empty() ? 0 : ends.back(); }
  /// The batch item, and the task.
  std::pair<int64_t, const SparseTask &> operator[](int64_t number) const;

  /// Roughly, the instructions of the whole list.
  double cost = 0;

private:
  struct Pattern {
    List<SparseTask> tasks;
    double cost = 0;
  };

  Pattern cut(const Bands &bands) const;

  const Stage &stage;
  const View &ranges;
  int64_t items, rowsPerTask;
  BandCache cache;
  Table<const Bands *, Pattern> patterns;
  /// For each item, its tasks and where their numbers end.
  List<const Pattern *> ofItem;
  List<int64_t> ends;
};

/// The columns that any band of a task meets, a run at a time, with the rows that meet each.
class MaskedRuns {
public:
  static constexpr int64_t kLongest = 512;

  MaskedRuns(const SparseTask &task, int64_t longest);

  /// An empty one is the end.
  Span next();
  /// For each column of the last run, a bit for each row of the task.
  uint64_t *getMasks() { return masks; }

private:
  struct Cursor {
    const Span *next, *end;
    uint64_t rows;
  };

  static constexpr int64_t kMostBands = 64;

  int64_t longest, count = 0;
  /// The columns before this one are done.
  int64_t done = 0;
  Cursor cursors[kMostBands];
  uint64_t masks[kLongest];
};

} // namespace kred

#endif // KRED_RUNTIME_SPARSEWORKLIST_H
