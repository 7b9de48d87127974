// Cuts a stage into the tasks of a grid, by a rough model of time that no GPU has calibrated.

#ifndef KRED_RUNTIME_CUDA_GRID_H
#define KRED_RUNTIME_CUDA_GRID_H

#include "kred/Runtime/Plan.h"

namespace kred::cuda {

/// The pairs of one launch.
struct Pairs {
  int64_t items, rows, columns;
};

/// Whether the columns schedule would be clearly faster than this stage of the rows schedule.
bool prefersColumns(const Stage &stage, Pairs pairs);

struct Grid {
  Grid(const Stage &stage, Pairs pairs, int64_t multiprocessors);
  /// For tasks that come from a list.
  Grid(const Stage &stage, int64_t tasks);

  /// Of all the fields of one block.
  int64_t stateBytes;
  int64_t rowBlocks = 1, splits = 1, columnsPerSplit = 1, tasks;
  /// So many blocks at a time bound the memory that they keep to themselves.
  int64_t mostBlocks = 1;

private:
  void limitBlocks(const Stage &stage);
};

} // namespace kred::cuda

#endif // KRED_RUNTIME_CUDA_GRID_H
